"""The built-in functions that a native function may call, and the methods of numbers."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any, Final

from lowtide.builder import types
from lowtide.builder.builder import Builder
from lowtide.builder.complex_numbers import complex128
from lowtide.builder.failed_checks import BAD_VALUE
from lowtide.builder.python import indexing
from lowtide.builder.python.arithmetic import binary, both_ways, unary
from lowtide.builder.python.conversions import (
    cast,
    convert,
    converted,
    integer,
    numeric,
    require,
    truncate,
    truth,
    widest,
)
from lowtide.builder.python.flow import choose
from lowtide.builder.python.items import (
    ArrayItem,
    Group,
    Item,
    Number,
    kind_of,
    numpy_number,
    python_number,
    scalar_of,
)
from lowtide.builder.python.kinds import (
    COMPLEX,
    INTEGER,
    NONE,
    PYTHON_CLASSES,
    PYTHON_TYPES,
    REAL,
    Known,
    Origin,
    Scalar,
    general,
)
from lowtide.builder.python.storage import Cell, select
from lowtide.builder.types import boolean, f64, i64, u64
from lowtide.support.errors import InputError

Function = Callable[..., Item]  # it takes the builder, and then an item for each argument

_MOST_PLACES: Final = 22  # whose power of ten a float holds exactly
_ZERO, _SPACE, _NEWLINE = Known(0), Known(" "), Known("\n")


def _len(b: Builder, x: Item) -> Item:
    if isinstance(x, ArrayItem):
        return python_number(x.view.shape[0], is_natural=True)
    if not isinstance(x, Group):
        raise InputError(f"`len` takes an array or a tuple, not {kind_of(x)}")
    return Known(len(x.items))


def _fold(b: Builder, name: str, whole: Item, combine: Callable[[Item, Item], Item], start: Item | None) -> Item:
    """Combine the items of a tuple or of a row, from the left. Without a start there must be one at least."""
    if isinstance(whole, Group) and (whole.items or start is not None):
        return reduce(combine, whole.items if start is None else (start, *whole.items))
    if not (isinstance(whole, ArrayItem) and len(whole.view.shape) == 1):
        raise InputError(f"`{name}` takes a tuple or an array of one dimension, not {kind_of(whole)}")
    length = whole.view.shape[0]

    def from_first() -> Item:
        first = indexing.element(whole, 0) if start is None else combine(start, indexing.element(whole, 0))
        so_far = Cell(b, general(kind_of(first)))
        so_far.set(first)
        with b.for_range(1, length) as index:
            so_far.set(combine(so_far.get(), indexing.element(whole, index)))
        return so_far.get()

    if start is not None:
        return choose(b, length > 0, from_first, lambda: start)
    require(b, length > 0, BAD_VALUE, f"`{name}` is given an empty array")
    return from_first()


def total(name: str, symbol: str, b: Builder, whole: Item, start: Item) -> Item:
    return _fold(b, name, whole, partial(binary, b, symbol), start)


def _any_or_all(name: str, b: Builder, whole: Item) -> Item:
    def combine(so_far: Item, x: Item) -> Item:
        return binary(b, "&" if name == "all" else "|", so_far, _python_conversion(bool, b, x))

    return _fold(b, name, whole, combine, Known(name == "all"))


def extreme(name: str, b: Builder, first: Item, *others: Item) -> Item:
    """Give a `min` or a `max`. As in Python, the first of equals is kept, and so is a NaN that comes first."""

    def better(best: Item, x: Item) -> Item:
        kinds = scalar_of(best, f"`{name}`"), scalar_of(x, f"`{name}`")
        is_better = truth(b, binary(b, "<" if name == "min" else ">", x, best))
        result = select(b, is_better, x, best, f"the result of `{name}`")
        if name == "max" and isinstance(result, Number) and result.kind.type == i64:
            return result._replace(kind=replace(result.kind, is_natural=any(kind.is_natural for kind in kinds)))
        return result

    return _fold(b, name, Group((first, *others)) if others else first, better, None)


def _python_conversion(python_class: Any, b: Builder, x: Item) -> Item:
    if python_class is bool:
        answer = truth(b, x)
        return Known(answer) if isinstance(answer, bool) else python_number(answer)
    kind = Scalar(PYTHON_TYPES[PYTHON_CLASSES.index(python_class)], Origin.PYTHON)
    return converted(b, x, kind, f"`{python_class.__name__}`")


def _complex(b: Builder, real: Item, imag: Item | None = None) -> Item:
    if imag is None:
        return _python_conversion(complex, b, real)
    return python_number(b.const([convert(b, part, f64, "`complex`") for part in (real, imag)], complex128))


def to_whole(name: str, b: Builder, x: Item) -> Item:
    """Round to a Python int, in the way that one of the builder's methods does."""
    if scalar_of(x, f"`{name}`").category <= INTEGER:
        return _python_conversion(int, b, x)
    return python_number(truncate(b, getattr(b, name)(convert(b, x, f64, f"`{name}`")), i64))


def _divmod(b: Builder, x: Item, y: Item) -> Item:
    return Group((binary(b, "//", x, y), binary(b, "%", x, y)))


def scale_for(places: Item) -> float:
    """The power of ten by which to round to some decimal places."""
    if not (isinstance(places, Known) and type(places.value) is int and 0 <= places.value <= _MOST_PLACES):
        raise InputError(f"the places to round to must be a constant from 0 to {_MOST_PLACES}")
    return float(10**places.value)


def _round(b: Builder, item: Item, ndigits: Item = NONE) -> Item:
    if ndigits == NONE:
        return to_whole("round", b, item)
    scale, x = scale_for(ndigits), numeric(item, "`round`")
    kind = scalar_of(x, "`round`")
    if kind.category <= INTEGER:
        return unary(b, "+", x)
    if isinstance(x, Number) and x.is_python is not None:
        return both_ways(b, x, lambda each: _round(b, each, ndigits))
    value = convert(b, x, kind.type if kind.category == REAL else f64, "`round`")
    scaled = value * scale
    if kind.origin is Origin.NUMPY:
        return numpy_number(b.round(scaled) / scale)
    # Python rounds the exact product, so what the multiplication lost decides a seeming tie.
    lost, is_tie = b.fma(value, scale, -scaled), abs(scaled - b.round(scaled)) == 0.5
    whole = b.round(b.select(is_tie & (lost != 0), scaled + b.copysign(b.const(0.5, f64), lost), scaled))
    return python_number(b.select(abs(scaled) < 2.0**53, b.copysign(whole / scale, value), value))


def _pow(b: Builder, base: Item, exp: Item, mod: Item = NONE) -> Item:
    if mod == NONE:
        return binary(b, "**", base, exp)
    x, y, modulus = (integer(b, each, "an argument of `pow` with a modulus") for each in (base, exp, mod))
    require(b, (y >= 0) & (modulus > 0), BAD_VALUE, "`pow` needs a positive modulus, and no negative exponent")
    wide = modulus.to(types.u128)
    result, square, count = b.var((1 % modulus).to(types.u128)), b.var((x % modulus).to(types.u128)), b.var(y)
    with b.while_(lambda: count != 0):
        with b.if_(count & 1 != 0):
            result.set(result * square % wide)
        square.set(square * square % wide)
        count.set(count >> 1)
    return python_number(result.to(i64), is_natural=True)


def _print(b: Builder, *items: Item, sep: Item = _SPACE, end: Item = _NEWLINE, flush: Item = NONE) -> Item:
    def shown(item: Item, is_inner: bool = False) -> object:
        if isinstance(item, Known):
            return repr(item.value) if is_inner else item.value
        if isinstance(item, Number) and item.kind.category != COMPLEX:
            return widest(b, item)
        if isinstance(item, Group) and item.python_class is tuple:
            return tuple(shown(each, is_inner=True) for each in item.items)
        raise InputError(f"`print` takes real numbers, constant strings and tuples of those, not {kind_of(item)}")

    if not (isinstance(sep, Known) and isinstance(end, Known)):
        raise InputError("the `sep` and the `end` of `print` must each be a constant str")
    b.print(*map(shown, items), sep=sep.value, end=end.value)
    return NONE


BUILT_IN: Final[dict[object, Function]] = {
    len: _len,
    min: partial(extreme, "min"),
    max: partial(extreme, "max"),
    sum: lambda b, whole, start=_ZERO: total("sum", "+", b, whole, start),
    any: partial(_any_or_all, "any"),
    all: partial(_any_or_all, "all"),
    abs: lambda b, x: unary(b, "abs", x),
    pow: _pow,
    round: _round,
    divmod: _divmod,
    complex: _complex,
    print: _print,
    **{each: partial(_python_conversion, each) for each in (bool, int, float)},
}


def number_method(b: Builder, item: Item, name: str) -> Item | None:
    """Call a method of a number that takes no arguments. Gives None if it has no such method."""
    kind = scalar_of(item, f"`{name}`")
    if name == "conjugate":
        return number_attribute(b, item, name)
    if name == "item" and kind.origin is not Origin.PYTHON:
        return _python_conversion(PYTHON_CLASSES[kind.category], b, item)
    if name == "is_integer" and kind.category == REAL:
        x = convert(b, item, f64, "`is_integer`")
        return python_number(x - b.floor(x) == 0)
    if name in ("bit_count", "bit_length") and kind.category <= INTEGER:
        x = cast(b, numeric(item, name), u64) if kind.type == u64 else abs(integer(b, item, "this"))
        count = b.popcount(x) if name == "bit_count" else 64 - b.leading_zeros(x)
        return python_number(count.to(i64), is_natural=True)
    return None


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
