"""Convert numbers between types as Python and NumPy do, with the checks that they make."""

import sys
from dataclasses import replace
from typing import Final

from lowtide.builder import checks, types
from lowtide.builder.builder import Builder
from lowtide.builder.complex_numbers import Complex
from lowtide.builder.failed_checks import BAD_VALUE, OVERFLOW, escape
from lowtide.builder.python.intervals import is_within
from lowtide.builder.python.items import (
    ArrayItem,
    Group,
    Item,
    Number,
    Numeric,
    kind_of,
    numpy_number,
    python_number,
    python_type,
    scalar_of,
)
from lowtide.builder.python.kinds import (
    BOOLEAN,
    COMPLEX,
    INTEGER,
    REAL,
    Known,
    Origin,
    Scalar,
    category_of,
    fits,
    numpy_name,
)
from lowtide.builder.types import Integer, Type, boolean, f64, i64
from lowtide.builder.values import Value, constant
from lowtide.support.errors import InputError

Truth = Value | bool

_EXACT_IN_A_FLOAT: Final = 1 << 53


def require(b: Builder, condition: Truth, kind: int, cause: str) -> None:
    """Stop with a message unless a condition holds. Python would raise here, so `checks=False` does not remove it."""
    if condition is not True:
        test = b.const(condition, boolean)._read()
        checks.require(b._unit, test, kind, checks.message(b._unit, escape(cause)))


def require_if(b: Builder, applies: Truth, condition: Value, kind: int, cause: str) -> None:
    if applies is not False:
        require(b, condition if applies is True else condition | ~applies, kind, cause)


def is_python(item: Item) -> Truth:
    if isinstance(item, Number) and item.kind.origin is not Origin.PYTHON:
        return False if item.is_python is None else item.is_python
    return True


def as_python(item: Number) -> Number:
    """What a number that may be either's is, supposing that it is Python's."""
    value = item.value if item.wide_part is None else item.wide_part
    return python_number(value, item.kind.is_natural)


def as_wide(item: Number) -> Number:
    """What a number of mixed origin is, supposing that it has Python's type."""
    assert item.wide_part is not None
    kind = Scalar(item.wide_part.type, Origin.EITHER, item.kind.is_natural)
    return Number(kind, item.wide_part, item.is_python)


def as_numpy(item: Number) -> Number:
    return numpy_number(item.value, item.kind.is_natural)


def numeric(item: Item, what: str) -> Numeric:
    scalar_of(item, what)
    assert isinstance(item, (Number, Known))
    return item


def _constant(b: Builder, value: complex, type_: Type) -> Value:
    if isinstance(value, int) and (not fits(value, type_) or abs(value) > sys.float_info.max):
        if type_ == i64 or not fits(value, types.i128):
            raise InputError("an int has 64 bits and a sign here, so this constant is too large: use numpy.uint64")
        require(b, False, OVERFLOW, f"the Python int {value} is out of bounds for {numpy_name(type_)}")
        value = 0
    if category_of(type_) < REAL:
        return constant(b._unit, type_, bool(value) if type_ is boolean else int(value.real))
    return b.const(value, python_type(type_)).to(type_)


def cast(b: Builder, item: Numeric, type_: Type) -> Value:
    """Convert as C does, to a category that is no lower. A constant must fit."""
    if isinstance(item, Known):
        return _constant(b, item.value, type_)
    if type_ == item.kind.type:
        return item.value
    if item.wide_part is None or not item.kind.needs_wide_part:
        return item.value.to(type_)
    return b.select(
        item.is_python if item.is_wide is None else item.is_wide, item.wide_part.to(type_), item.value.to(type_)
    )


def widest(b: Builder, item: Numeric) -> Value:
    """A number's value, in a type that holds it whoever's it is."""
    kind = scalar_of(item, "this")
    if kind.needs_wide_part:
        return cast(b, item, types.i128 if kind.type == types.u64 else python_type(kind.type))
    return cast(b, item, kind.type)


def _is_in_range(b: Builder, value: Value, least: int, most: int) -> Truth:
    source = value.type
    if not isinstance(source, Integer) or (least <= source._least and source._most <= most):
        return True
    if is_within(b, value, least if source.signed else max(least, 0), most):
        return True
    least, most = max(least, source._least), min(most, source._most)
    return (value - least).to(Integer(source.bits, False)) <= most - least


def operand(b: Builder, item: Numeric, type_: Type) -> Value:
    """Convert an operand to the type of its operation. A Python int must fit."""
    if isinstance(item, Number) and isinstance(type_, Integer) and item.kind.origin is not Origin.NUMPY:
        inside = type_ in item.kind.held_by or _is_in_range(b, as_python(item).value, type_._least, type_._most)
        if isinstance(inside, Value):
            require_if(b, is_python(item), inside, OVERFLOW, f"a Python int is out of bounds for {numpy_name(type_)}")
    return cast(b, item, type_)


def exactly(b: Builder, item: Numeric, type_: Type) -> Value:
    """Convert where paths meet. An integer that becomes a float must keep its value."""
    if scalar_of(item, "this").category == INTEGER and category_of(type_) >= REAL:
        if isinstance(item, Known):
            is_exact: Truth = abs(item.value) <= _EXACT_IN_A_FLOAT
        else:
            is_exact = _is_in_range(b, widest(b, item), -_EXACT_IN_A_FLOAT, _EXACT_IN_A_FLOAT)
        require(b, is_exact, OVERFLOW, "this integer is a float on another path, and a float cannot hold it")
    return cast(b, item, type_)


def truncate(b: Builder, x: Value, type_: Integer) -> Value:
    """Round a float towards zero, to an integer that must fit."""
    x, limit = x.to(f64), type_._most + 1.0
    if is_within(b, x, max(type_._least, types.i32._least) - 0.5, min(type_._most, types.i32._most) + 0.5):
        return x.to(types.i32).to(type_)  # which every processor converts in vectors
    with b.if_(b.unlikely(~(abs(x) < limit) if type_.signed else ~((x > -1) & (x < limit)))):
        require(b, x == x, BAD_VALUE, "cannot convert float NaN to integer")
        is_least = b.trunc(x) == type_._least if type_.signed and type_.bits < 64 else False
        require(b, is_least, OVERFLOW, f"this float is out of bounds for {numpy_name(type_)}")
    return x.to(type_)


def convert(b: Builder, item: Item, type_: Type, what: str, wraps: bool = False) -> Value:
    """Convert as `int(x)` or an assignment to an element does. If it `wraps`, NumPy's own integers need not fit."""
    item, kind = numeric(item, what), scalar_of(item, what)
    if type_ is boolean:
        return b.const(truth(b, item), boolean)
    if kind.category == COMPLEX and not isinstance(type_, Complex):
        raise InputError(f"{what} cannot take a complex number: take its `real`, its `imag` or its `abs`")
    if not isinstance(type_, Integer) or kind.category == BOOLEAN:
        return cast(b, item, type_)
    if kind.category == REAL:
        return truncate(b, widest(b, item), type_)
    if wraps or isinstance(item, Known):
        return operand(b, item, type_)
    value = widest(b, item)
    inside = _is_in_range(b, value, type_._least, type_._most)
    require(b, inside, OVERFLOW, f"this integer is out of bounds for {numpy_name(type_)}")
    return value.to(type_)


def integer(b: Builder, item: Item, what: str) -> Value:
    """Convert what must be an integer, such as a bound of a range."""
    kind = kind_of(item)
    if not isinstance(kind, Scalar) or kind.category > INTEGER:
        raise InputError(f"{what} must be an integer, not {kind}")
    return convert(b, item, i64, what)


def converted(b: Builder, item: Item, kind: Scalar, what: str, wraps: bool = False) -> Number:
    """Convert to a number of a given kind, as `convert` does."""
    given = scalar_of(item, what)
    is_natural = given.is_natural and given.category == kind.category and kind.type in (i64, f64, types.f32)
    is_natural &= not (wraps and given.type == types.u64)
    return Number(replace(kind, is_natural=is_natural), convert(b, item, kind.type, what, wraps))


def truth(b: Builder, item: Item) -> Truth:
    """Whether Python takes a value as true."""
    if isinstance(item, Number):
        value = widest(b, item)
        return value if value.type is boolean else value != 0
    if isinstance(item, Group):
        return bool(item.items)
    if isinstance(item, ArrayItem) and item.origin is Origin.PYTHON:
        return item.view.shape[0] != 0
    if isinstance(item, Known) and (item.value is None or type(item.value) in (bool, int, float, complex, str)):
        return bool(item.value)
    raise InputError(f"{kind_of(item)} is neither true nor false")
