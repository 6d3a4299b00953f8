"""Variables that Python and compiled code share: a library's as ctypes objects, and buffers that stand for one."""

from functools import lru_cache
from typing import Any, NoReturn

from lowtide.api.conversions import ArgumentError, check_elements, ctypes_type
from lowtide.api.types import FixedArray, Float, Integer, Pointer, Type, u8
from lowtide.loader.process import PAGE_SIZE


class _Strict:
    """ctypes takes an assignment to any attribute, and keeps it to itself."""

    _owner: object = None

    def __setattr__(self, name: str, value: object) -> None:
        if not hasattr(type(self), name):
            raise ArgumentError(f"this variable has no '{name}': a scalar has `value`, a struct fields, an array items")
        super().__setattr__(name, value)


class _Constant:
    def __setattr__(self, key: object, value: object) -> NoReturn:
        raise ArgumentError("this variable is constant")

    __setitem__ = __setattr__


@lru_cache(256)
def _guarded(shape: Any, guard: type) -> Any:
    return type(shape)(shape.__name__, (guard, shape), {})


def view(address: int, size: int, type_: Type | None, constant: bool, owner: object) -> Any:
    """A constant is copied, since a write to the real one, through a buffer, would end the process."""
    shape = ctypes_type(type_) if type_ is not None and type_.alignment <= 8 else ctypes_type(u8) * size
    if constant:
        return _guarded(shape, _Constant).from_buffer_copy(shape.from_address(address))
    variable = _guarded(shape, _Strict).from_address(address)
    variable._owner = owner
    return variable


def check_stand_in(name: str, given: object, size: int, type_: Type | None) -> None:
    """Whether what `symbols` gives for a variable can hold it."""
    what = f"the symbol '{name}'"
    if isinstance(given, int) and 0 <= given < PAGE_SIZE:
        raise ArgumentError(f"{what} is a variable, and {given} is no address: give a buffer that holds its value")
    if not isinstance(given, memoryview):
        return
    if given.nbytes < size:
        raise ArgumentError(f"{what} needs {size} bytes, and this buffer has {given.nbytes}")
    while isinstance(type_, FixedArray):
        type_ = type_.element
    if isinstance(type_, (Integer, Float)) and 1 < type_.size <= 8 and given.itemsize > 1:
        check_elements(type_, Pointer(type_), given, what)
