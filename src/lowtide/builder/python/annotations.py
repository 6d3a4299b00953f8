"""Convert an argument or a result to what its annotation says, or to what one of the builder's functions takes."""

from typing import Any

from lowtide.builder.builder import Builder
from lowtide.builder.python.conversions import cast, converted
from lowtide.builder.python.items import (
    ArrayItem,
    Group,
    Item,
    Number,
    kind_of,
    python_number,
    python_type,
)
from lowtide.builder.python.kinds import ArrayKind, Kind, Known, Origin, Scalar, TupleKind, is_number_type
from lowtide.builder.python.objects import kind_of_annotation
from lowtide.builder.types import Span, Type, i128, members, u64
from lowtide.support.errors import InputError


def suits(given: Kind, wanted: Kind) -> bool:
    """Whether a value may be converted for an annotation: a number to a category that is no lower, as mypy allows."""
    if isinstance(given, Scalar) and isinstance(wanted, Scalar):
        return given.category <= wanted.category
    if isinstance(given, TupleKind) and isinstance(wanted, TupleKind):
        return len(given.items) == len(wanted.items) and all(map(suits, given.items, wanted.items))
    return isinstance(given, ArrayKind) and isinstance(wanted, ArrayKind) and wanted.type._accepts(given.type)


def as_annotated(b: Builder, item: Item, annotation: Any, what: str) -> Item:
    wanted = kind_of_annotation(annotation)
    if wanted is None:
        return item
    if not suits(kind_of(item), wanted):
        raise InputError(f"{what} must be {wanted}, as its annotation says, not {kind_of(item)}")
    return _converted(b, item, wanted, what)


def _converted(b: Builder, item: Item, wanted: Kind, what: str) -> Item:
    if isinstance(item, Group) and isinstance(wanted, TupleKind):
        items = tuple(_converted(b, *pair, what) for pair in zip(item.items, wanted.items, strict=True))
        return Group(items, item.python_class if wanted.python_class is tuple else wanted.python_class)
    return converted(b, item, wanted, what) if isinstance(wanted, Scalar) else item


def builder_argument(b: Builder, item: Item, type_: Type, what: str) -> object:
    """What to pass to one of the builder's functions for a parameter of a given type."""
    item = as_annotated(b, item, type_, what)
    if isinstance(item, Group):
        return [builder_argument(b, x, member, what) for x, (_, member) in zip(item.items, members(type_), strict=True)]
    if isinstance(item, ArrayItem):
        return (item.view.data, item.view.size()) if isinstance(type_, Span) else item.view.value()
    assert isinstance(item, Number)
    return item.value


def for_python(b: Builder, item: Item) -> Item:
    """Put a result in a form that a call from Python can give."""
    if isinstance(item, Group) and item.items:
        return Group(tuple(for_python(b, each) for each in item.items), item.python_class)
    kind = kind_of(item)
    if isinstance(kind, Scalar) and isinstance(item, (Number, Known)):
        # A uint64 must be able to meet a negative int that another `return` gives.
        return python_number(cast(b, item, i128 if kind.type == u64 else python_type(kind.type)))
    if not (isinstance(item, ArrayItem) and item.origin is Origin.NUMPY and is_number_type(item.view.element)):
        raise InputError(f"Python can be given numbers, NumPy's arrays of numbers and tuples of those, but not {kind}")
    return item
