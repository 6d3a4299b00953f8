"""Find the kinds of Python's and NumPy's objects, and those that annotations name. NumPy is never imported here."""

import array
import sys
import typing
from collections import namedtuple
from enum import Enum
from functools import lru_cache
from mmap import mmap
from types import BuiltinFunctionType, FunctionType
from typing import Any, Final

from lowtide.builder import types
from lowtide.builder.array_types import ANY_ORDER, C_ORDER, FORTRAN_ORDER, Record, UnalignedPointer
from lowtide.builder.arrays import NDArray
from lowtide.builder.complex_numbers import complex64, complex128
from lowtide.builder.python.kinds import (
    PYTHON_CLASSES,
    PYTHON_TYPES,
    ArrayKind,
    Kind,
    Known,
    Origin,
    RecordKind,
    Scalar,
    TupleKind,
    an_instance,
    is_number_type,
)
from lowtide.builder.python.source import Translated
from lowtide.builder.types import Const, FixedArray, Integer, Span, Struct, Tuple, Type
from lowtide.support.errors import InputError

# By the letter that NumPy has for each kind of dtype, and the size.
_NUMBER_TYPES: Final[dict[tuple[str, int], Type]] = {
    **{(letter, size): Integer(8 * size, letter == "i") for letter in "iu" for size in (1, 2, 4, 8)},
    **{("b", 1): types.boolean, ("f", 4): types.f32, ("f", 8): types.f64, ("c", 8): complex64, ("c", 16): complex128},
    **{("M", 8): types.i64, ("m", 8): types.i64},
}
_FORMAT_KINDS: Final = {"?": "b", "f": "f", "d": "f"} | dict.fromkeys("bhilqn", "i") | dict.fromkeys("BHILQN", "u")
_BUFFERS: Final = (bytes, bytearray, memoryview, array.array, mmap)


def numpy() -> Any:
    """NumPy, if the program has imported it. If not, nothing can be one of its objects."""
    return sys.modules.get("numpy")


def is_numpy(value: object, class_name: str) -> bool:
    return numpy() is not None and isinstance(value, getattr(numpy(), class_name))


def number_type_named(value: object) -> Type | None:
    """The type that one of NumPy's scalar classes stands for, if that is what this is."""
    if not (numpy() and isinstance(value, type) and value in numpy().sctypeDict.values()):
        return None
    dtype = numpy().dtype(value)
    return None if dtype.kind in "Mm" else _NUMBER_TYPES.get((dtype.kind, dtype.itemsize))


@lru_cache(256)
def element_type(dtype: Any) -> Type | None:
    """The type for a dtype, if there is one. A record leaves out the fields that have none."""
    if dtype.hasobject or not dtype.itemsize:
        return None
    if dtype.subdtype is not None:
        type_, shape = element_type(dtype.subdtype[0]), dtype.subdtype[1]
        for length in reversed(shape):
            type_ = type_ and FixedArray(type_, length)
        return type_
    if dtype.names is None:
        return _NUMBER_TYPES.get((dtype.kind, dtype.itemsize)) if dtype.isnative else None
    fields = {name: (dtype.fields[name][1], element_type(dtype[name])) for name in dtype.names}
    return Record("record", {name: (at, type_) for name, (at, type_) in fields.items() if type_}, dtype.itemsize)


def time_units(value: Any) -> set[tuple[str, int]]:
    """The units of all the datetimes and timedeltas in an argument."""
    if isinstance(value, tuple):
        return set().union(*map(time_units, value))
    dtype = value.dtype if is_numpy(value, "ndarray") or is_numpy(value, "generic") else value
    if not is_numpy(dtype, "dtype"):
        return set()
    if dtype.names is not None:
        return time_units(tuple(dtype[name].base for name in dtype.names))
    return {numpy().datetime_data(dtype)} if dtype.kind in "Mm" else set()


def kind_of_object(value: Any) -> Kind | None:
    """The kind of an argument, or None if it can be no argument."""
    if is_numpy(value, "generic") and not isinstance(value, str):
        type_ = element_type(value.dtype)
        if isinstance(type_, Record):
            return RecordKind(UnalignedPointer(Const(type_)))
        return None if type_ is None else Scalar(type_, Origin.NUMPY)
    for python_class, type_ in zip(PYTHON_CLASSES, PYTHON_TYPES, strict=True):
        if isinstance(value, python_class):
            return Scalar(type_, Origin.PYTHON)
    if isinstance(value, tuple):
        items = [kind for item in value if (kind := kind_of_object(item)) is not None]
        return TupleKind(tuple(items), tuple_class(value)) if len(items) == len(value) else None
    if isinstance(value, _BUFFERS):
        with memoryview(value) as view:
            type_ = _NUMBER_TYPES.get((_FORMAT_KINDS.get(view.format.lstrip("@"), ""), view.itemsize))
            return _array_kind(type_, view.ndim, not view.readonly, view, Origin.PYTHON)
    if numpy() and type(value) in (numpy().ndarray, numpy().recarray, numpy().memmap):
        return _array_kind(element_type(value.dtype), value.ndim, value.flags.writeable, value.flags, Origin.NUMPY)
    is_constant = isinstance(value, (Translated, BuiltinFunctionType, type, Enum)) or is_numpy(value, "ufunc")
    return Known(value) if value is None or type(value) is str or is_constant else None


def tuple_class(value: tuple[object, ...]) -> type:
    return type(value) if hasattr(value, "_fields") else tuple


def _array_kind(element: Type | None, ndim: int, is_writable: bool, flags: Any, origin: Origin) -> Kind | None:
    if element is None or not ndim:
        return None
    order = C_ORDER if flags.c_contiguous else FORTRAN_ORDER if flags.f_contiguous else ANY_ORDER
    return ArrayKind(_array_type(element, is_writable, ndim, order), origin)


@lru_cache(256)
def _array_type(element: Type, is_writable: bool, ndim: int, order: str) -> NDArray:
    return NDArray(element if is_writable else Const(element), ndim, order)


def describe(value: Any) -> str:
    """Say what an object that has no kind is, and how to give it one."""
    if isinstance(value, tuple):
        return f"a tuple that holds {describe(next(item for item in value if kind_of_object(item) is None))}"
    if numpy() and type(value) is numpy().ndarray:
        return f"an array of {value.dtype}" if value.ndim else "an array of no dimensions: pass its `item()`"
    if isinstance(value, list) or (hasattr(value, "__array__") and not is_numpy(value, "generic")):
        return f"{an_instance(value)}: make it an array, with `numpy.asarray`"
    return an_instance(value) + (": decorate it with `native`" if isinstance(value, FunctionType) else "")


def kind_of_annotation(annotation: Any) -> Kind | None:
    """The kind that an annotation fixes, or None if it leaves that to the argument, as `numpy.ndarray` does."""
    if isinstance(annotation, Type):
        return kind_of_type(annotation)
    if any(annotation is each for each in PYTHON_CLASSES):
        return Scalar(PYTHON_TYPES[PYTHON_CLASSES.index(annotation)], Origin.PYTHON)
    if (type_ := number_type_named(annotation)) is not None:
        return Scalar(type_, Origin.NUMPY)
    if typing.get_origin(annotation) is tuple:
        items = [kind_of_annotation(item) for item in typing.get_args(annotation)]
        return TupleKind(tuple(filter(None, items))) if items and all(items) else None
    return None


def kind_of_type(type_: Type) -> Kind:
    """The kind for one of the builder's types."""
    if is_number_type(type_):
        return Scalar(type_, Origin.NUMPY)
    if isinstance(type_, Span):
        type_ = NDArray(type_.element if type_._pointer.writable else Const(type_.element), 1, C_ORDER)
    if isinstance(type_, NDArray) and (is_number_type(type_.element) or isinstance(type_.element, Struct)):
        return ArrayKind(type_, Origin.NUMPY)
    if isinstance(type_, (Struct, FixedArray)):
        items = tuple(kind_of_type(member) for _, member in types.members(type_))
        return TupleKind(items, tuple if isinstance(type_, (Tuple, FixedArray)) else _class_for(type_))
    raise InputError(f"a native function has no values of {type_}")


@lru_cache(256)
def _class_for(struct: Struct) -> Any:
    make: Any = namedtuple
    return make(str(struct) if str(struct).isidentifier() else "Record", list(struct.fields), rename=True)
