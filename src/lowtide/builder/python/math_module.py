"""The functions of `math` and `cmath`, which raise where C's give a NaN or an infinity."""

import cmath
import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Final

from lowtide.builder import types
from lowtide.builder.builder import Builder
from lowtide.builder.complex_numbers import complex128
from lowtide.builder.failed_checks import BAD_VALUE, OVERFLOW
from lowtide.builder.python import c_maths
from lowtide.builder.python.arithmetic import binary, float_remainder
from lowtide.builder.python.built_ins import Function, to_whole, total
from lowtide.builder.python.conversions import (
    convert,
    integer,
    require,
)
from lowtide.builder.python.items import (
    Group,
    Item,
    python_number,
    scalar_of,
)
from lowtide.builder.python.kinds import (
    NONE,
    REAL,
    Known,
)
from lowtide.builder.types import f64, i64, u64
from lowtide.builder.values import Value
from lowtide.support.errors import InputError

_DOMAINS: Final[dict[str, Callable[[Value], Value]]] = {
    "sqrt": lambda x: ~(x < 0),
    **dict.fromkeys(["log", "log2", "log10"], lambda x: ~(x <= 0)),
    "log1p": lambda x: ~(x <= -1),
    **dict.fromkeys(["sin", "cos", "tan"], lambda x: abs(x) != math.inf),
    **dict.fromkeys(["asin", "acos"], lambda x: ~(abs(x) > 1)),
    "acosh": lambda x: ~(x < 1),
    "atanh": lambda x: ~(abs(x) >= 1),
}
_LARGEST_EXPONENT: Final = 709.782712893384  # whose `exp` is finite
_MAY_OVERFLOW: Final = ("exp2", "expm1", "sinh", "cosh", "gamma", "lgamma")
NEVER_NEGATIVE: Final = ("sqrt", "exp", "exp2", "cosh", "hypot")
_ALWAYS_DEFINED: Final = ("atan", "tanh", "asinh", "erf", "erfc", "cbrt", "exp")
TESTS: Final = ("isnan", "isinf", "isfinite")
_ZERO, _ONE, _RELATIVE = Known(0), Known(1), Known(1e-9)


def _real(b: Builder, name: str, x: Item) -> Value:
    return convert(b, x, f64, f"`math.{name}`")


def _math_unary(name: str, b: Builder, item: Item) -> Item:
    x, kind = _real(b, name, item), scalar_of(item, name)
    if name in _DOMAINS and not (name == "sqrt" and kind.is_natural and kind.category == REAL):
        require(b, _DOMAINS[name](x), BAD_VALUE, "math domain error")
    if name in ("gamma", "lgamma"):
        is_pole = (x <= 0) & (b.floor(x) == x)
        require(b, ~is_pole if name == "gamma" else ~is_pole | b.isinf(x), BAD_VALUE, "math domain error")
    if name == "exp":
        require(b, ~(x > _LARGEST_EXPONENT) | (x == math.inf), OVERFLOW, "math range error")
    result = getattr(b, name)(x)
    if name in _MAY_OVERFLOW:
        require(b, ~b.isinf(result) | b.isinf(x), OVERFLOW, "math range error")
    return python_number(result, name in NEVER_NEGATIVE)


def _log(b: Builder, x: Item, base: Item | None = None) -> Item:
    """A logarithm to a base is often truncated to an integer, so it is the C library's to the last bit."""
    if base is None:
        return _math_unary("log", b, x)
    logarithms = []
    for value in _real(b, "log", x), _real(b, "log", base):
        require(b, _DOMAINS["log"](value), BAD_VALUE, "math domain error")
        logarithms.append(python_number(c_maths.call(b, "log", value)))
    return binary(b, "/", *logarithms)


def _math_binary(name: str, b: Builder, first: Item, second: Item) -> Item:
    x, y = _real(b, name, first), _real(b, name, second)
    if name in ("remainder", "nextafter"):
        result = c_maths.call(b, name, x, y)
    else:
        result = float_remainder(b, x, y) if name == "fmod" else getattr(b, name)(x, y)
    if name in ("pow", "fmod", "remainder"):
        require(b, ~b.isnan(result) | b.isnan(x) | b.isnan(y), BAD_VALUE, "math domain error")
    if name == "pow":
        is_fine = ~b.isinf(result) | b.isinf(x) | b.isinf(y)
        require(b, is_fine | (x != 0), BAD_VALUE, "math domain error")
        require(b, is_fine, OVERFLOW, "math range error")
    return python_number(result, name in NEVER_NEGATIVE)


def _fabs(b: Builder, x: Item) -> Item:
    return python_number(abs(_real(b, "fabs", x)), is_natural=True)


def _hypot(b: Builder, x: Item, *others: Item) -> Item:
    return reduce(partial(_math_binary, "hypot", b), others, x) if others else _fabs(b, x)


def _dist(b: Builder, p: Item, q: Item) -> Item:
    if not (isinstance(p, Group) and isinstance(q, Group) and len(p.items) == len(q.items) > 0):
        raise InputError("`math.dist` takes two tuples of one length")
    gaps = (_real(b, "dist", x) - _real(b, "dist", y) for x, y in zip(p.items, q.items, strict=True))
    return _hypot(b, *map(python_number, gaps))


def _isclose(b: Builder, first: Item, second: Item, *, rel_tol: Item = _RELATIVE, abs_tol: Item = _ZERO) -> Item:
    x, y, relative, absolute = (_real(b, "isclose", each) for each in (first, second, rel_tol, abs_tol))
    require(b, ~((relative < 0) | (absolute < 0)), BAD_VALUE, "tolerances must be non-negative")
    gap = abs(x - y)
    is_near = (gap <= abs(relative * x)) | (gap <= abs(relative * y)) | (gap <= absolute)
    return python_number((x == y) | (b.isfinite(x) & b.isfinite(y) & is_near))


def ldexp(b: Builder, x: Value, exponent: Item) -> Value:
    count = integer(b, exponent, "the exponent of `ldexp`")
    return c_maths.call(b, "ldexp", x, b.max(b.min(count, types.i32._most), types.i32._least).to(types.i32))


def _ldexp(b: Builder, item: Item, exponent: Item) -> Item:
    result = ldexp(b, x := _real(b, "ldexp", item), exponent)
    require(b, ~b.isinf(result) | b.isinf(x), OVERFLOW, "math range error")
    return python_number(result)


def _frexp(b: Builder, x: Item) -> Item:
    exponent = b.var(types.i32)
    fraction = c_maths.call(b, "frexp", _real(b, "frexp", x), exponent.address)
    power = b.select(b.isfinite(fraction), exponent.to(i64), 0)  # which C leaves open otherwise
    return Group((python_number(fraction), python_number(power)))


def _modf(b: Builder, item: Item) -> Item:
    whole = b.trunc(x := _real(b, "modf", item))
    return Group((python_number(b.copysign(b.select(b.isinf(x), 0.0, x - whole), x)), python_number(whole)))


# Integers. A result that is too large raises, since no use of these functions wants it wrapped.


def gcd(b: Builder, first: Value, second: Value) -> Value:
    x, y = (b.var(abs(each).to(types.Integer(8 * each.type.size, False))) for each in (first, second))
    with b.while_(lambda: y != 0):
        remainder = x % y
        x.set(y)
        y.set(remainder)
    return x.to(first.type)


def _lcm(b: Builder, x: Value, y: Value) -> Value:
    return abs(b.checked_mul(b.quotient(x, b.max(gcd(b, x, y), 1)), y))


def _of_integers(name: str, combine: Callable[..., Value], b: Builder, first: Item, *others: Item) -> Item:
    numbers = [abs(integer(b, each, f"an argument of `math.{name}`")) for each in (first, *others)]
    return python_number(reduce(partial(combine, b), numbers), is_natural=True)


def _arrangements(name: str, b: Builder, items: Item, chosen: Item = NONE) -> Item:
    """Count the ways to choose some items: in order for `perm` and `factorial`, and in none for `comb`."""
    n, k = (integer(b, x, f"an argument of `math.{name}`") for x in (items, items if chosen == NONE else chosen))
    require(b, (n >= 0) & (k >= 0), BAD_VALUE, f"`math.{name}` takes no negative numbers")
    count = b.var((k <= n).to(i64))
    with b.for_range(b.select(k > n, 0, b.min(k, n - k) if name == "comb" else k)) as taken:
        ways = count.to(types.u128) * (n - taken).to(types.u128)
        ways = ways // (taken + 1).to(types.u128) if name == "comb" else ways
        require(b, ways <= i64._most, OVERFLOW, f"the result of `math.{name}` has more than 64 bits")
        count.set(ways.to(i64))
    return python_number(count.get(), is_natural=True)


def _isqrt(b: Builder, item: Item) -> Item:
    x = integer(b, item, "the argument of `math.isqrt`")
    require(b, x >= 0, BAD_VALUE, "the argument of `math.isqrt` must not be negative")
    root = b.sqrt(x.to(f64)).to(i64)  # which rounding can make too large by one, and never too small
    return python_number(root - ((root * root).to(u64) > x.to(u64)).to(i64), is_natural=True)


def _scaled(factor: float, b: Builder, x: Item) -> Item:
    return python_number(convert(b, x, f64, "a function of angles") * factor)


# Complex numbers.


def _complex(b: Builder, name: str, z: Item) -> Value:
    return convert(b, z, complex128, f"`cmath.{name}`")


def _cmath_unary(name: str, b: Builder, item: Item) -> Item:
    z = _complex(b, name, item)
    result = c_maths.call(b, f"c{name}", z)
    require(b, ~c_maths.is_nan(b, result) | c_maths.is_nan(b, z), BAD_VALUE, "math domain error")
    is_fine = ~c_maths.is_infinite(b, result) | c_maths.is_infinite(b, z)
    has_poles = name in ("log", "atan", "atanh")
    require(b, is_fine, *((BAD_VALUE, "math domain error") if has_poles else (OVERFLOW, "math range error")))
    return python_number(result)


def _phase(b: Builder, item: Item) -> Item:
    z = _complex(b, "phase", item)
    return python_number(b.atan2(z.imag, z.real))


def _rect(b: Builder, length: Item, angle: Item) -> Item:
    parts = [_real(b, "rect", length) * _real(b, "rect", _math_unary(name, b, angle)) for name in ("cos", "sin")]
    return python_number(b.const(parts, complex128))


MATH: Final[dict[object, Function]] = {
    **{getattr(math, x): partial(_math_unary, x) for x in (*_DOMAINS, *_MAY_OVERFLOW, *_ALWAYS_DEFINED, *TESTS)},
    **{getattr(math, x): partial(_math_binary, x) for x in ("pow", "fmod", "remainder", "atan2")},
    **{getattr(math, x): partial(to_whole, x) for x in ("floor", "ceil", "trunc")},
    math.log: _log,
    math.hypot: _hypot,
    math.copysign: partial(_math_binary, "copysign"),
    math.nextafter: partial(_math_binary, "nextafter"),
    math.dist: _dist,
    math.isclose: _isclose,
    math.ldexp: _ldexp,
    math.frexp: _frexp,
    math.modf: _modf,
    math.prod: lambda b, whole, *, start=_ONE: total("math.prod", "*", b, whole, start),
    math.gcd: partial(_of_integers, "gcd", gcd),
    math.lcm: partial(_of_integers, "lcm", _lcm),
    math.perm: partial(_arrangements, "perm"),
    math.comb: lambda b, n, k: _arrangements("comb", b, n, k),
    math.factorial: lambda b, n: _arrangements("factorial", b, n),
    math.isqrt: _isqrt,
    math.fabs: _fabs,
    math.degrees: partial(_scaled, 180 / math.pi),
    math.radians: partial(_scaled, math.pi / 180),
    **{getattr(cmath, x): partial(_cmath_unary, x) for x in c_maths.COMPLEX_FUNCTIONS},
    cmath.phase: _phase,
    cmath.polar: lambda b, z: Group((python_number(abs(_complex(b, "polar", z))), _phase(b, z))),
    cmath.rect: _rect,
}
