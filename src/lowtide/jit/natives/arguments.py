"""Find the kinds of a native function's arguments, and make the arrays that it returns."""

from collections.abc import Iterator, Sequence
from typing import Any

from lowtide.builder.python import objects
from lowtide.builder.python.annotations import suits
from lowtide.builder.python.kinds import ArrayKind, Kind, TupleKind, check_size, numpy_name
from lowtide.builder.python.source import Source
from lowtide.builder.types import Struct
from lowtide.jit.failures import ArgumentError
from lowtide.support.errors import InputError


def argument_kinds(source: Source, arguments: Sequence[object]) -> tuple[Kind, ...]:
    if len(objects.time_units(tuple(arguments))) > 1:
        raise ArgumentError(
            f"the times that {source.name} is given must have one unit, since it takes them as integers"
        )
    kinds = []
    for name, value in zip(source.parameters, arguments, strict=True):
        what = f"the argument '{name}' of {source.name}"
        try:
            given, wanted = objects.kind_of_object(value), objects.kind_of_annotation(source.annotations.get(name))
            if given is None:
                raise ArgumentError(f"{what} cannot be {objects.describe(value)}")
            check_size(given)
        except (InputError, RecursionError) as error:
            raise ArgumentError(
                f"{what} is not supported: {getattr(error, 'cause', 'it is nested too deeply')}"
            ) from None
        kinds.append(given if wanted is None else _as_annotated(given, wanted, what))
    return tuple(kinds)


def _as_annotated(given: Kind, wanted: Kind, what: str) -> Kind:
    """An array keeps its own kind, which says whether it is contiguous."""
    if isinstance(wanted, ArrayKind) and isinstance(wanted.type.element, Struct):
        return wanted  # the conversion compares the layouts
    if isinstance(given, TupleKind) and isinstance(wanted, TupleKind) and len(given.items) == len(wanted.items):
        items = tuple(_as_annotated(*pair, what) for pair in zip(given.items, wanted.items, strict=True))
        return TupleKind(items, given.python_class if wanted.python_class is tuple else wanted.python_class)
    if not suits(given, wanted):
        expected, found = (each.type if isinstance(each, ArrayKind) else each for each in (wanted, given))
        raise ArgumentError(f"{what} must be {expected}, as its annotation says, not {found}")
    return given if isinstance(given, ArrayKind) else wanted


def pattern_of(value: Any) -> object:
    """What the entry tells apart among arguments of one kind: their classes and dtypes."""
    return type(value), tuple(map(pattern_of, value)) if isinstance(value, tuple) else getattr(value, "dtype", None)


def with_arrays(result: Any, kind: Kind | None, owners: Sequence[object]) -> Any:
    """Put NumPy's arrays in the place of a result's pointers, shapes and strides. Each is a view of some owner."""
    if isinstance(kind, TupleKind):
        items = [with_arrays(*pair, owners) for pair in zip(result, kind.items, strict=True)]
        return tuple.__new__(kind.python_class, items)
    if not isinstance(kind, ArrayKind):
        return result
    arrays, element = list(_arrays_in(tuple(owners))), kind.type.element
    for each in arrays:
        is_same_place = (each.__array_interface__["data"][0], each.shape) == result[:2]
        has_same_steps = all(x == y or n < 2 for x, y, n in zip(each.strides, result.strides, each.shape, strict=False))
        if is_same_place and has_same_steps and objects.element_type(each.dtype) == element:
            return each
    view = objects.numpy().asarray(_View(result, element.size, kind.type._pointer.writable, arrays))
    return view.view(numpy_name(element))


def _arrays_in(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple):
        for item in value:
            yield from _arrays_in(item)
    elif objects.is_numpy(value, "ndarray"):
        yield value


class _View:
    """Describes some memory to NumPy, and keeps alive the arrays that may own it."""

    def __init__(self, parts: Any, size: int, is_writable: bool, owners: list[object]) -> None:
        self.owners = owners
        self.__array_interface__ = {
            "version": 3,
            "typestr": f"|V{size}",
            "data": (parts.data, not is_writable),
            "shape": parts.shape,
            "strides": parts.strides,
        }
