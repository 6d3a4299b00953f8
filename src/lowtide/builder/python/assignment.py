"""Assign to an element of an array, to a record, or to a slice."""

from lowtide.builder import opcodes as op
from lowtide.builder import types
from lowtide.builder.array_types import C_ORDER
from lowtide.builder.arrays import View
from lowtide.builder.builder import Builder
from lowtide.builder.c_library import call_c
from lowtide.builder.failed_checks import BAD_VALUE, OTHER
from lowtide.builder.python.conversions import convert, require
from lowtide.builder.python.indexing import Place, as_byte, element
from lowtide.builder.python.items import (
    ArrayItem,
    Group,
    Item,
    RecordItem,
    kind_of,
)
from lowtide.builder.python.kinds import REAL, Origin, is_number_type
from lowtide.builder.types import Integer, Pointer, boolean, i64, u8
from lowtide.builder.values import Reference, Value
from lowtide.support.errors import InputError


def write(b: Builder, place: Place, origin: Origin, item: Item) -> None:
    pointer = (place.data if isinstance(place, View) else place.address).type
    assert isinstance(pointer, Pointer)
    if not pointer.writable:
        raise InputError("this array is read-only")
    if isinstance(place, View):
        if origin is Origin.PYTHON:
            raise InputError("a slice of a buffer cannot be assigned to: pass `numpy.asarray` of it")
        if isinstance(item, ArrayItem):
            _copy(b, place, item)
        else:
            _broadcast(b, place, item)
    elif is_number_type(place.type):
        _write_number(b, place, origin, item)
    else:
        _write_record(b, place, item)


def _write_number(b: Builder, place: Reference, origin: Origin, item: Item) -> None:
    kind, what = kind_of(item), f"an element of {place.type}"
    if origin is Origin.PYTHON and isinstance(place.type, Integer) and getattr(kind, "category", 0) == REAL:
        raise InputError(f"{what} cannot take {kind}")
    value = convert(b, item, place.type, what, wraps=origin is Origin.NUMPY and not types.is_signed(place.type))
    if place.type is boolean:
        as_byte(place).set(value.to(u8))
    else:
        place.set(value)


def _write_record(b: Builder, place: Reference, item: Item) -> None:
    if not (isinstance(item, RecordItem) and Reference(item.address).type == place.type):
        raise InputError(f"a record can be assigned only one of its own dtype, not {kind_of(item)}: assign its fields")
    b._body.do(op.MOVE, place.address._read(), item.address._read(), b.const(place.type.size, i64)._read())


def _broadcast(b: Builder, place: Place, item: Item) -> None:
    """Give every element one number, or what a tuple or an array has for the last axes. The two do not overlap."""
    if not isinstance(place, View):
        write(b, place, Origin.NUMPY, item)
        return
    length, has_axis = place.shape[0], _count_axes(item) >= len(place.shape)
    if has_axis:
        given = (
            item.view.shape[0] if isinstance(item, ArrayItem) else len(item.items if isinstance(item, Group) else ())
        )
        require(b, length == given, BAD_VALUE, "what is assigned to this slice has another shape")
    if has_axis and isinstance(item, Group):
        for at, each in enumerate(item.items):
            _broadcast(b, place.index(at, is_checked=False), each)
        return
    with b.for_range(length) as index:
        part = element(item, index) if has_axis and isinstance(item, ArrayItem) else item
        _broadcast(b, place.index(index, is_checked=False), part)


def _count_axes(item: Item) -> int:
    if not isinstance(item, Group):
        return len(item.view.shape) if isinstance(item, ArrayItem) else 0
    if any(isinstance(each, (ArrayItem, RecordItem)) for each in item.items):
        raise InputError("a tuple that is assigned to a slice can hold only numbers")
    return 1 + max(map(_count_axes, item.items), default=0)


def _copy(b: Builder, view: View, item: ArrayItem) -> None:
    """As in NumPy, an array that may overlap the slice is first copied aside."""
    source = item.view
    if item.origin is Origin.PYTHON or len(source.shape) > len(view.shape) or not is_number_type(view.element):
        raise InputError(f"{kind_of(ArrayItem(view))} cannot be assigned {kind_of(item)}: write a loop")
    (low, high), (its_low, its_high) = _extent(b, view), _extent(b, source)
    with b.if_((high <= its_low) | (its_high <= low)):
        _broadcast(b, view, item)
    with b.else_():
        memory = call_c(b, "malloc", source.size() * source.element.size + 1)
        require(b, memory.to(boolean), OTHER, "there is no memory for a copy of this array")
        aside = View(memory.to(Pointer(source.element)), source.shape, None, C_ORDER)
        _broadcast(b, aside, item)
        _broadcast(b, view, ArrayItem(aside))
        call_c(b, "free", memory)


def _extent(b: Builder, view: View) -> tuple[Value, Value]:
    """The address of a view's first byte, and of the one after its last."""
    low = high = view.data.to(i64)
    for length, stride in zip(view.shape, view.strides, strict=True):
        reach = (length - 1) * stride
        low, high = low + b.min(reach, 0), high + b.max(reach, 0)
    return low, high + view.element.size
