"""The built-in functions, and those of `math` and NumPy, that a native function may call."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, Final

from lowtide.builder import types
from lowtide.builder.builder import Builder
from lowtide.builder.complex_numbers import complex128
from lowtide.builder.failed_checks import BAD_VALUE, OVERFLOW
from lowtide.builder.instructions import Address
from lowtide.builder.opcodes import CALL_LIBRARY
from lowtide.builder.python import objects
from lowtide.builder.python.arithmetic import binary, both_ways, unary
from lowtide.builder.python.conversions import (
    cast,
    convert,
    converted,
    integer,
    numeric,
    operand,
    require,
    truncate,
    truth,
    widest,
)
from lowtide.builder.python.items import (
    ArrayItem,
    Group,
    Item,
    Number,
    is_constant_number,
    kind_of,
    numpy_number,
    python_number,
    scalar_of,
)
from lowtide.builder.python.kinds import (
    COMPLEX,
    INTEGER,
    PYTHON_CLASSES,
    PYTHON_TYPES,
    REAL,
    Known,
    Origin,
    Scalar,
    category_of,
    inexact_type,
    promote,
)
from lowtide.builder.python.storage import select
from lowtide.builder.types import Type, boolean, f64, i64, u64
from lowtide.builder.values import Value, compute
from lowtide.support.errors import InputError

Function = Callable[..., Item]  # it takes the builder, and then an item for each argument

# Built-in functions.


def _len(b: Builder, x: Item) -> Item:
    if isinstance(x, ArrayItem):
        return python_number(x.view.shape[0], is_natural=True)
    if not isinstance(x, Group):
        raise InputError(f"`len` takes an array or a tuple, not {kind_of(x)}")
    return Known(len(x.items))


def _extreme(name: str, symbol: str, b: Builder, first: Item, *others: Item) -> Item:
    """As in Python, the first of equals is kept, and so is a NaN that comes first."""
    if not others:
        if not (isinstance(first, Group) and first.items):
            raise InputError(f"`{name}` takes several numbers or a tuple, not {kind_of(first)}: write a loop")
        return _extreme(name, symbol, b, *first.items) if len(first.items) > 1 else first.items[0]

    def better(best: Item, x: Item) -> Item:
        kinds = scalar_of(best, f"`{name}`"), scalar_of(x, f"`{name}`")
        result = select(b, truth(b, binary(b, symbol, x, best)), x, best, f"the result of `{name}`")
        if name == "max" and isinstance(result, Number) and result.kind.type == i64:
            is_natural = any(kind.is_natural for kind in kinds)
            return result._replace(kind=Scalar(i64, result.kind.origin, is_natural, result.kind.always_fits))
        return result

    return reduce(better, others, first)


def _python_conversion(python_class: Any, b: Builder, x: Item) -> Item:
    if isinstance(x, Known) and python_class is float and isinstance(x.value, str):
        try:
            return Known(float(x.value))
        except ValueError as error:
            raise InputError(str(error)) from None
    if python_class is bool:
        answer = truth(b, x)
        return Known(answer) if isinstance(answer, bool) else python_number(answer)
    kind = Scalar(PYTHON_TYPES[PYTHON_CLASSES.index(python_class)], Origin.PYTHON, always_fits=False)
    return converted(b, x, kind, f"`{python_class.__name__}`")


def _complex(b: Builder, real: Item, imag: Item | None = None) -> Item:
    if imag is None:
        return _python_conversion(complex, b, real)
    return python_number(b.const([convert(b, part, f64, "`complex`") for part in (real, imag)], complex128))


def _to_whole(name: str, b: Builder, x: Item) -> Item:
    """Round to a Python int, in the way that one of the builder's methods does."""
    if scalar_of(x, f"`{name}`").category <= INTEGER:
        return _python_conversion(int, b, x)
    return python_number(truncate(b, getattr(b, name)(convert(b, x, f64, f"`{name}`")), i64))


def _divmod(b: Builder, x: Item, y: Item) -> Item:
    return Group((binary(b, "//", x, y), binary(b, "%", x, y)))


def _print(b: Builder, *items: Item) -> Item:
    def shown(item: Item) -> object:
        if isinstance(item, Known):
            return item.value
        if isinstance(item, Number) and item.kind.category != COMPLEX:
            return widest(b, item)
        raise InputError(f"`print` takes real numbers and constant strings, not {kind_of(item)}")

    b.print(*map(shown, items))
    return Known(None)


_BUILT_IN: Final[dict[object, Function]] = {
    len: _len,
    min: partial(_extreme, "min", "<"),
    max: partial(_extreme, "max", ">"),
    abs: lambda b, x: unary(b, "abs", x),
    pow: lambda b, x, y: binary(b, "**", x, y),
    round: partial(_to_whole, "round"),
    divmod: _divmod,
    complex: _complex,
    print: _print,
    **{each: partial(_python_conversion, each) for each in (bool, int, float)},
}

# The module `math`, which raises where C's functions give a NaN or an infinity.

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
_NEVER_NEGATIVE: Final = ("sqrt", "exp", "exp2", "cosh", "hypot")
_ALWAYS_DEFINED: Final = ("atan", "tanh", "asinh", "erf", "erfc", "cbrt", "exp")
_TESTS: Final = ("isnan", "isinf", "isfinite")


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
    return python_number(result, name in _NEVER_NEGATIVE)


def _log(b: Builder, x: Item, base: Item | None = None) -> Item:
    """A logarithm to a base is often truncated to an integer, so it is the C library's to the last bit."""
    if base is None:
        return _math_unary("log", b, x)
    logarithms = []
    for value in _real(b, "log", x), _real(b, "log", base):
        require(b, _DOMAINS["log"](value), BAD_VALUE, "math domain error")
        logarithms.append(python_number(compute(b._unit, CALL_LIBRARY, f64, Address("log"), value._read())))
    return binary(b, "/", *logarithms)


def _math_binary(name: str, b: Builder, first: Item, second: Item) -> Item:
    x, y = _real(b, name, first), _real(b, name, second)
    result = b.remainder(x, y) if name == "fmod" else getattr(b, name)(x, y)
    if name in ("pow", "fmod"):
        require(b, ~b.isnan(result) | b.isnan(x) | b.isnan(y), BAD_VALUE, "math domain error")
    if name == "pow":
        is_fine = ~b.isinf(result) | b.isinf(x) | b.isinf(y)
        require(b, is_fine | (x != 0), BAD_VALUE, "math domain error")
        require(b, is_fine, OVERFLOW, "math range error")
    return python_number(result, name in _NEVER_NEGATIVE)


def _hypot(b: Builder, x: Item, y: Item, *others: Item) -> Item:
    length = _math_binary("hypot", b, x, y)
    return _hypot(b, length, *others) if others else length


def _gcd(b: Builder, first: Item, second: Item) -> Item:
    x, y = (b.var(abs(integer(b, each, "an argument of `math.gcd`")).to(u64)) for each in (first, second))
    with b.while_(lambda: y != 0):
        remainder = x % y
        x.set(y)
        y.set(remainder)
    return python_number(x.to(i64), is_natural=True)


def _isqrt(b: Builder, item: Item) -> Item:
    x = integer(b, item, "the argument of `math.isqrt`")
    require(b, x >= 0, BAD_VALUE, "the argument of `math.isqrt` must not be negative")
    root = b.sqrt(x.to(f64)).to(i64)  # which rounding can make too large by one, and never too small
    return python_number(root - ((root * root).to(u64) > x.to(u64)).to(i64), is_natural=True)


def _scaled(factor: float, b: Builder, x: Item) -> Item:
    return python_number(convert(b, x, f64, "a function of angles") * factor)


_MATH: Final[dict[object, Function]] = {
    **{getattr(math, x): partial(_math_unary, x) for x in (*_DOMAINS, *_MAY_OVERFLOW, *_ALWAYS_DEFINED, *_TESTS)},
    **{getattr(math, x): partial(_math_binary, x) for x in ("pow", "fmod", "atan2", "copysign")},
    **{getattr(math, x): partial(_to_whole, x) for x in ("floor", "ceil", "trunc")},
    math.log: _log,
    math.hypot: _hypot,
    math.gcd: _gcd,
    math.isqrt: _isqrt,
    math.fabs: lambda b, x: python_number(abs(_real(b, "fabs", x)), is_natural=True),
    math.degrees: partial(_scaled, 180 / math.pi),
    math.radians: partial(_scaled, math.pi / 180),
}

# NumPy's functions of scalars. They are found by name, so that NumPy need not be imported.


def _construct(type_: Type, b: Builder, x: Item) -> Item:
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
    return numpy_number(getattr(b, method)(*_common(b, name, (x,), is_inexact=True)), method in _NEVER_NEGATIVE)


def _inexact_binary(name: str, method: str, b: Builder, x: Item, y: Item) -> Item:
    return numpy_number(getattr(b, method)(*_common(b, name, (x, y), is_inexact=True)), method in _NEVER_NEGATIVE)


def _numpy_rounding(name: str, b: Builder, item: Item) -> Item:
    [x] = _common(b, name, (item,))
    return numpy_number(getattr(b, name)(x) if category_of(x.type) == REAL else x)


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
    return binary(b, symbol, _construct(boolean, b, x), _construct(boolean, b, y))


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
_NUMPY: Final[dict[str, Function]] = {
    **{name: partial(_inexact_unary, name, name) for name in _SAME_NAMES},
    **{f"arc{name}": partial(_inexact_unary, f"arc{name}", f"a{name}") for name in _INVERSES},
    **{name: partial(_inexact_binary, name, name) for name in ("hypot", "copysign")},
    **{name: partial(_numpy_rounding, name) for name in ("floor", "ceil", "trunc", "round")},
    **{name: partial(_numpy_test, name) for name in _TESTS},
    **{name: partial(_numpy_extreme, name) for name in ("minimum", "maximum", "fmin", "fmax")},
    **{name: partial(_numpy_operator, symbol) for name, symbol in _OPERATORS.items()},
    **{f"logical_{name}": partial(_logical, symbol) for name, symbol in (("and", "&"), ("or", "|"), ("xor", "^"))},
    **{name: partial(_angle, name, math.pi / 180) for name in ("radians", "deg2rad")},
    **{name: partial(_angle, name, 180 / math.pi) for name in ("degrees", "rad2deg")},
    "arctan2": partial(_inexact_binary, "arctan2", "atan2"),
    "rint": partial(_inexact_unary, "rint", "round"),
    "sign": _sign,
    "clip": _clip,
    "fabs": lambda b, x: numpy_number(abs(_common(b, "fabs", (x,), is_inexact=True)[0]), is_natural=True),
    "absolute": lambda b, x: unary(b, "abs", _as_numpy(b, x)),
    "negative": lambda b, x: unary(b, "-", _as_numpy(b, x)),
    "invert": lambda b, x: unary(b, "~", _as_numpy(b, x)),
    "logical_not": lambda b, x: unary(b, "~", _construct(boolean, b, x)),
    "square": lambda b, x: binary(b, "**", _as_numpy(b, x), Known(2)),
    "conjugate": lambda b, x: number_attribute(b, _as_numpy(b, x), "conjugate"),
    "real": lambda b, x: number_attribute(b, x, "real"),
    "imag": lambda b, x: number_attribute(b, x, "imag"),
}


def _with_origins_known(function: Function, b: Builder, *items: Item) -> Item:
    """Call one of NumPy's functions. It is called both ways if the type that it works in depends on an origin."""
    is_wide = all(isinstance(kind := kind_of(x), Scalar) and kind.type in PYTHON_TYPES[1:] for x in items)
    for n, x in enumerate(items):
        if isinstance(x, Number) and x.is_python is not None and not is_wide:
            before, after = items[:n], items[n + 1 :]
            return both_ways(b, x, partial(_with_one_replaced, function, b, before, after))
    return function(b, *items)


def _with_one_replaced(function: Function, b: Builder, before: Any, after: Any, x: Item) -> Item:
    return _with_origins_known(function, b, *before, x, *after)


def find(callee: Any) -> Function | None:
    """The translation of a call of one of Python's or NumPy's functions, if there is one."""
    if (type_ := objects.number_type_named(callee)) is not None:
        return partial(_construct, type_)
    name = getattr(callee, "__name__", None)
    if not isinstance(name, str):
        return None
    if name in _NUMPY and getattr(objects.numpy(), name, None) is callee:
        return _NUMPY[name]
    return next((table[callee] for table in (_BUILT_IN, _MATH) if callee in table), None)


def call(b: Builder, callee: Any, function: Function, items: list[Item]) -> Item:
    """Translate a call with what `find` gave. One of Python's own functions of constants is computed now."""
    if callee in _BUILT_IN or callee in _MATH:
        if callee not in (print, pow, divmod) and all(map(is_constant_number, items)):
            try:
                return Known(callee(*(item.value for item in items if isinstance(item, Known))))
            except (ArithmeticError, TypeError, ValueError):
                pass  # the code raises it, or is refused
    elif callee.__name__ in _NUMPY:
        return _with_origins_known(function, b, *items)
    return function(b, *items)


def number_attribute(b: Builder, item: Item, name: str) -> Item:
    """Give a number's `real` or `imag`, or its conjugate."""
    x, kind = numeric(item, f"`{name}`"), scalar_of(item, f"`{name}`")
    if isinstance(x, Known):
        return Known(x.value.conjugate() if name == "conjugate" else getattr(x.value, name))
    if x.is_python is not None:
        return both_ways(b, x, lambda each: number_attribute(b, each, name))
    if kind.category == COMPLEX:
        value = x.value.conjugate() if name == "conjugate" else x.value[name]
    else:
        type_ = types.i64 if kind.type is boolean and kind.origin is Origin.PYTHON else kind.type
        value = cast(b, Known(0) if name == "imag" else x, type_)
    return python_number(value) if kind.origin is Origin.PYTHON else numpy_number(value)
