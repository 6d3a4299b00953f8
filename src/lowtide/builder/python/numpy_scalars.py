"""NumPy's functions of scalars. They are found by name, so that NumPy need not be imported."""

import math
from functools import partial
from typing import Any, Final

from lowtide.builder.builder import Builder
from lowtide.builder.failed_checks import ZERO_DIVISOR
from lowtide.builder.python import c_maths
from lowtide.builder.python.arithmetic import binary, both_ways, unary
from lowtide.builder.python.built_ins import Function, number_attribute, scale_for
from lowtide.builder.python.conversions import (
    cast,
    convert,
    converted,
    integer,
    numeric,
    operand,
    require,
    truth,
)
from lowtide.builder.python.items import (
    Group,
    Item,
    Number,
    kind_of,
    numpy_number,
    scalar_of,
)
from lowtide.builder.python.kinds import (
    COMPLEX,
    INTEGER,
    PYTHON_TYPES,
    REAL,
    Known,
    Origin,
    Scalar,
    category_of,
    inexact_type,
    promote,
)
from lowtide.builder.python.math_module import NEVER_NEGATIVE, TESTS, gcd, ldexp
from lowtide.builder.types import Type, boolean, f64, i64
from lowtide.builder.values import Value
from lowtide.support.errors import InputError

_ZERO, _RELATIVE, _ABSOLUTE = Known(0), Known(1e-5), Known(1e-8)


def construct(type_: Type, b: Builder, x: Item) -> Item:
    return converted(b, x, Scalar(type_, Origin.NUMPY), "a NumPy scalar type", wraps=True)


def _common(b: Builder, name: str, items: tuple[Item, ...], is_inexact: bool = False) -> list[Value]:
    """Convert a NumPy function's arguments to the type in which it works."""
    kinds = [scalar_of(item, f"`numpy.{name}`") for item in items]
    type_ = promote(kinds[0], kinds[-1])
    if category_of(type_) == COMPLEX:
        raise InputError(f"`numpy.{name}` is supported only for real numbers")
    if is_inexact and type_.size == 1:
        raise InputError(f"`numpy.{name}` of {kinds[0]} would be a float16: convert the argument to a wider type")
    return [operand(b, numeric(item, name), inexact_type(type_) if is_inexact else type_) for item in items]


def _inexact_unary(name: str, method: str, b: Builder, x: Item) -> Item:
    kind = scalar_of(x, f"`numpy.{name}`")
    if kind.category == COMPLEX and method in c_maths.COMPLEX_FUNCTIONS:
        return numpy_number(c_maths.call(b, f"c{method}", cast(b, numeric(x, name), kind.type)))
    return numpy_number(getattr(b, method)(*_common(b, name, (x,), is_inexact=True)), method in NEVER_NEGATIVE)


def _inexact_binary(name: str, method: str, b: Builder, x: Item, y: Item) -> Item:
    return numpy_number(getattr(b, method)(*_common(b, name, (x, y), is_inexact=True)), method in NEVER_NEGATIVE)


def _numpy_rounding(name: str, b: Builder, item: Item) -> Item:
    [x] = _common(b, name, (item,))
    return numpy_number(getattr(b, name)(x) if category_of(x.type) == REAL else x)


def _round(b: Builder, item: Item, decimals: Item = _ZERO) -> Item:
    [x], scale = _common(b, "round", (item,)), scale_for(decimals)
    return numpy_number(b.round(x * scale) / scale if category_of(x.type) == REAL else x)


def _fmod(b: Builder, first: Item, second: Item) -> Item:
    x, y = _common(b, "fmod", (first, second))
    if category_of(x.type) == INTEGER:
        require(b, y != 0, ZERO_DIVISOR, "division by zero")
    return numpy_number(b.remainder(x, y))


def _logaddexp(b: Builder, first: Item, second: Item) -> Item:
    x, y = _common(b, "logaddexp", (first, second), is_inexact=True)
    return numpy_number(b.select(x == y, x + math.log(2), b.max(x, y) + b.log1p(b.exp(-abs(x - y)))))


def _heaviside(b: Builder, item: Item, at_zero: Item) -> Item:
    x, y = _common(b, "heaviside", (item, at_zero), is_inexact=True)
    return numpy_number(b.select(x == 0, y, b.select(x != x, x, (x > 0).to(x.type))))


def _isclose(b: Builder, first: Item, second: Item, rtol: Item = _RELATIVE, atol: Item = _ABSOLUTE) -> Item:
    x, y = _common(b, "isclose", (first, second), is_inexact=True)
    relative, absolute = (convert(b, each, x.type, "a tolerance") for each in (rtol, atol))
    return numpy_number((x == y) | (b.isfinite(y) & (abs(x - y) <= absolute + relative * abs(y))))


def _divisibility(name: str, b: Builder, first: Item, second: Item) -> Item:
    x, y = _common(b, name, (first, second))
    if category_of(x.type) != INTEGER:
        raise InputError(f"`numpy.{name}` takes integers")
    divisor = gcd(b, x, y)
    return numpy_number(divisor if name == "gcd" else abs(x) // b.select(divisor == 0, 1, divisor) * abs(y))


def _where(b: Builder, condition: Item, first: Item, second: Item) -> Item:
    return numpy_number(b.select(b.const(truth(b, condition), boolean), *_common(b, "where", (first, second))))


def _phase(b: Builder, z: Item) -> Item:
    return _inexact_binary("angle", "atan2", b, *(number_attribute(b, z, part) for part in ("imag", "real")))


def _reciprocal(b: Builder, x: Item) -> Item:
    if scalar_of(x, "`numpy.reciprocal`").category < REAL:
        raise InputError("`numpy.reciprocal` of an integer would be rounded: write `1 / x`")
    return _numpy_operator("/", b, Known(1), x)


def _numpy_test(name: str, b: Builder, item: Item) -> Item:
    return numpy_number(getattr(b, name)(convert(b, item, f64, f"`numpy.{name}`")))


def _numpy_extreme(name: str, b: Builder, first: Item, second: Item) -> Item:
    """`minimum` and `maximum` give a NaN if either is one, and `fmin` and `fmax` only if both are."""
    x, y = _common(b, name, (first, second))
    if x.type is boolean:
        return numpy_number(x & y if "min" in name else x | y)
    is_first = x < y if "min" in name else x > y
    if category_of(x.type) == REAL:
        is_first |= b.isnan(y if name[0] == "f" else x)
    return numpy_number(b.select(is_first, x, y))


def _clip(b: Builder, x: Item, low: Item, high: Item) -> Item:
    if len({promote(scalar_of(x, "`numpy.clip`"), scalar_of(each, "`numpy.clip`")) for each in (low, high)}) > 1:
        raise InputError("the bounds of `numpy.clip` must be of one type")
    return _numpy_extreme("minimum", b, _numpy_extreme("maximum", b, _as_numpy(b, x), low), high)


def _sign(b: Builder, item: Item) -> Item:
    [x] = _common(b, "sign", (item,))
    return numpy_number(b.select(x != x, x, (x > 0).to(x.type) - (x < 0).to(x.type)))


def _as_numpy(b: Builder, x: Item) -> Item:
    return numpy_number(cast(b, numeric(x, "a NumPy function"), scalar_of(x, "a NumPy function").type))


def _numpy_operator(symbol: str, b: Builder, x: Item, y: Item) -> Item:
    are_python = all(scalar_of(each, "a NumPy function").origin is Origin.PYTHON for each in (x, y))
    return binary(b, symbol, _as_numpy(b, x) if are_python else x, y)


def _logical(symbol: str, b: Builder, x: Item, y: Item) -> Item:
    return binary(b, symbol, construct(boolean, b, x), construct(boolean, b, y))


def _angle(name: str, factor: float, b: Builder, x: Item) -> Item:
    return numpy_number(_common(b, name, (x,), is_inexact=True)[0] * factor)


_SAME_NAMES: Final = "sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh".split()
_INVERSES: Final = "sin cos tan sinh cosh tanh".split()
_OPERATORS: Final = {
    **{"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "floor_divide": "//", "remainder": "%"},
    **{"power": "**", "bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^", "left_shift": "<<"},
    **{"right_shift": ">>", "equal": "==", "not_equal": "!=", "less": "<", "less_equal": "<="},
    **{"greater": ">", "greater_equal": ">="},
}
NUMPY: Final[dict[str, Function]] = {
    **{name: partial(_inexact_unary, name, name) for name in _SAME_NAMES},
    **{f"arc{name}": partial(_inexact_unary, f"arc{name}", f"a{name}") for name in _INVERSES},
    **{name: partial(_inexact_binary, name, name) for name in ("hypot", "copysign")},
    **{name: partial(_numpy_rounding, name) for name in ("floor", "ceil", "trunc")},
    **{name: partial(_numpy_test, name) for name in TESTS},
    **{name: partial(_numpy_extreme, name) for name in ("minimum", "maximum", "fmin", "fmax")},
    **{name: partial(_numpy_operator, symbol) for name, symbol in _OPERATORS.items()},
    **{f"logical_{name}": partial(_logical, symbol) for name, symbol in (("and", "&"), ("or", "|"), ("xor", "^"))},
    **{name: partial(_angle, name, math.pi / 180) for name in ("radians", "deg2rad")},
    **{name: partial(_angle, name, 180 / math.pi) for name in ("degrees", "rad2deg")},
    "arctan2": partial(_inexact_binary, "arctan2", "atan2"),
    "rint": partial(_inexact_unary, "rint", "round"),
    **dict.fromkeys(["round", "around"], _round),
    **{name: partial(_divisibility, name) for name in ("gcd", "lcm")},
    "fmod": _fmod,
    "logaddexp": _logaddexp,
    "heaviside": _heaviside,
    "isclose": _isclose,
    "where": _where,
    "angle": _phase,
    "reciprocal": _reciprocal,
    "divmod": lambda b, x, y: Group((_numpy_operator("//", b, x, y), _numpy_operator("%", b, x, y))),
    "ldexp": lambda b, x, n: numpy_number(ldexp(b, _common(b, "ldexp", (x,), is_inexact=True)[0], n)),
    "nextafter": lambda b, x, y: numpy_number(c_maths.call(b, "nextafter", *_common(b, "nextafter", (x, y), True))),
    "signbit": lambda b, x: numpy_number(b.bitcast(convert(b, x, f64, "`numpy.signbit`"), i64) < 0),
    "isnat": lambda b, x: numpy_number(integer(b, x, "a time") == i64._least),
    "sign": _sign,
    "clip": _clip,
    "fabs": lambda b, x: numpy_number(abs(_common(b, "fabs", (x,), is_inexact=True)[0]), is_natural=True),
    "absolute": lambda b, x: unary(b, "abs", _as_numpy(b, x)),
    "negative": lambda b, x: unary(b, "-", _as_numpy(b, x)),
    "invert": lambda b, x: unary(b, "~", _as_numpy(b, x)),
    "logical_not": lambda b, x: unary(b, "~", construct(boolean, b, x)),
    "square": lambda b, x: binary(b, "**", _as_numpy(b, x), Known(2)),
    "conjugate": lambda b, x: number_attribute(b, _as_numpy(b, x), "conjugate"),
    "real": lambda b, x: number_attribute(b, x, "real"),
    "imag": lambda b, x: number_attribute(b, x, "imag"),
}


def with_origins_known(function: Function, b: Builder, *items: Item) -> Item:
    """Call one of NumPy's functions. It is called both ways if the type that it works in depends on an origin."""
    is_wide = all(isinstance(kind := kind_of(x), Scalar) and kind.type in PYTHON_TYPES[1:] for x in items)
    for n, x in enumerate(items):
        if isinstance(x, Number) and x.is_python is not None and not is_wide:
            before, after = items[:n], items[n + 1 :]
            return both_ways(b, x, partial(_with_one_replaced, function, b, before, after))
    return function(b, *items)


def _with_one_replaced(function: Function, b: Builder, before: Any, after: Any, x: Item) -> Item:
    return with_origins_known(function, b, *before, x, *after)
