"""What an expression stands for while its function is being translated."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

from lowtide.builder.arrays import View
from lowtide.builder.python.kinds import (
    PYTHON_CLASSES,
    PYTHON_TYPES,
    ArrayKind,
    Kind,
    Known,
    Origin,
    PerhapsUnbound,
    RecordKind,
    Scalar,
    TupleKind,
    types_that_hold,
)
from lowtide.builder.types import Pointer, Type
from lowtide.builder.values import Value
from lowtide.support.errors import InputError


class Number(NamedTuple):
    """A number that the code computes. The middle fields are for one that may be either Python's or NumPy's."""

    kind: Scalar
    value: Value
    is_python: Value | None = None
    wide_part: Value | None = None  # its value if it has Python's type, where the kind's is narrower
    is_wide: Value | None = None  # whether it has, if that may be so even when it is NumPy's
    least: int = 0  # a lower bound, if its kind is natural
    most: float = math.inf  # an upper bound, unless it has wrapped
    was_tested: bool = False  # whether a test on the way here has shown that it is not negative


class Group(NamedTuple):
    """A tuple, or a named tuple."""

    items: tuple["Item", ...]
    python_class: Any = tuple


class ArrayItem(NamedTuple):
    view: View
    origin: Origin = Origin.NUMPY


class RecordItem(NamedTuple):
    """An element of a structured array. As in NumPy, it refers to the array's memory."""

    address: Value


class Guarded(NamedTuple):
    """What a variable holds, if it has been assigned."""

    item: "Item"
    is_bound: Value


Item = Number | Group | ArrayItem | RecordItem | Guarded | Known
Numeric = Number | Known


def is_constant_number(item: Item) -> bool:
    return isinstance(item, Known) and type(item.value) in PYTHON_CLASSES


def kind_of(item: Item) -> Kind:
    match item:
        case Number():
            return item.kind
        case Group():
            return TupleKind(tuple(map(kind_of, item.items)), item.python_class)
        case ArrayItem():
            return ArrayKind(item.view.type, item.origin)
        case RecordItem():
            assert isinstance(item.address.type, Pointer)
            return RecordKind(item.address.type)
        case Guarded():
            return PerhapsUnbound(kind_of(item.item))
    if not is_constant_number(item):
        return item
    value = item.value
    is_natural = not isinstance(value, complex) and value >= 0
    return Scalar(PYTHON_TYPES[PYTHON_CLASSES.index(type(value))], Origin.PYTHON, is_natural, types_that_hold(value))


def scalar_of(item: Item, what: str) -> Scalar:
    """The kind of an item that must be a number."""
    kind = kind_of(item)
    if not isinstance(kind, Scalar):
        hint = ": loop over its elements" if isinstance(kind, ArrayKind) else ""
        raise InputError(f"{what} takes numbers, not {kind}{hint}")
    return kind


def python_number(value: Value, is_natural: bool = False) -> Number:
    return Number(Scalar(value.type, Origin.PYTHON, is_natural), value)


def numpy_number(value: Value, is_natural: bool = False) -> Number:
    return Number(Scalar(value.type, Origin.NUMPY, is_natural), value)


def is_same_number(x: Item, y: Item) -> bool:
    """Whether two items differ at most in what is known of their lower bound."""
    if not (isinstance(x, Number) and isinstance(y, Number)):
        return False
    return x.value is y.value and x.is_python is y.is_python and x.kind.origin is y.kind.origin


def lower_bound(item: Item) -> float:
    """The least that an integer can be, unless it has wrapped. It is minus infinity if nothing is known."""
    if isinstance(item, Known):
        return int(item.value)
    return item.least if isinstance(item, Number) and item.kind.is_natural else -math.inf


def upper_bound(item: Item) -> float:
    """The most that an integer can be, unless it has wrapped. It is infinity if nothing is known."""
    return int(item.value) if isinstance(item, Known) else item.most if isinstance(item, Number) else math.inf


def at_least(number: Number, least: float) -> Number:
    """Note a lower bound of an integer, so that an index such as `i - 1` need not be counted from the end."""
    return number._replace(kind=replace(number.kind, is_natural=True), least=int(least)) if least >= 0 else number


def python_type(type_: Type) -> Type:
    """The type that Python has for a number of the same category."""
    return PYTHON_TYPES[Scalar(type_, Origin.PYTHON).category]
