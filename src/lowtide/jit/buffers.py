"""Python's buffers: where one is, and whether its format holds a type."""

import ctypes
import math
import mmap
import re
from typing import Final

from lowtide.builder import types
from lowtide.builder.types import Compound, FixedArray, Integer, Pointer, Type
from lowtide.jit.failures import ArgumentError
from lowtide.jit.ir_types import InferredPointer

# The letters of the buffer protocol's formats, by the builder's name for each type.
_LETTERS: Final = {
    **{"i8": "bc", "i16": "h", "i32": "i", "i64": "lqn", "u8": "Bc", "u16": "H", "u32": "I", "u64": "LQNP"},
    **{"f16": "e", "f32": "f", "f64": "d", "long double": "g", "boolean": "?"},
}
_NAMES: Final = {letter: name for name, letters in _LETTERS.items() for letter in letters}

_get_buffer: Final = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p, ctypes.c_int)(
    ("PyObject_GetBuffer", ctypes.pythonapi)
)
_release_buffer: Final = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyBuffer_Release", ctypes.pythonapi))


def buffer_address(view: memoryview) -> int:
    """Of a contiguous buffer. ctypes alone can find only that of a writable one."""
    record = (ctypes.c_size_t * 10)()
    _get_buffer(view, record, 0)
    address: int = record[0]
    _release_buffer(record)
    return address


def letters_for(element: Type | None) -> str:
    """The one-letter formats of the buffers that hold a type."""
    if element is None:
        return "".join(_NAMES)
    if isinstance(element, Integer) and element.signed is None:
        return _LETTERS.get(str(element), "") + _LETTERS.get(f"u{element.bits}", "")
    if types.is_address(element):
        return _LETTERS["u64"]
    return "" if types.is_aggregate(element) else _LETTERS.get(str(element), "")


def must_be_writable(pointer: Pointer) -> bool:
    return pointer.writable and (pointer.element is not None or isinstance(pointer, InferredPointer))


def check_elements(type_: Type, pointer: Pointer, view: memoryview, what: str) -> None:
    format_ = re.sub(r":[^:]*:|[@=<]", "", view.format)  # less the names of fields, and the marks of native order
    if "O" in format_ or not _holds(view, format_, pointer):
        held = "Python objects" if "O" in format_ else _NAMES.get(format_, f"the format '{view.format}'")
        why = "as the function accesses it" if isinstance(pointer, InferredPointer) else f"for its {type_}"
        raise ArgumentError(f"{what} must be a buffer of {pointer.element or 'plain data'}, {why}, not of {held}")


def _holds(view: memoryview, format_: str, pointer: Pointer) -> bool:
    element = pointer.element
    if element is None or not element.size:
        return True
    if ">" in format_ or "!" in format_:
        return False
    is_untyped = format_ == "c" or (format_ == "B" and isinstance(view.obj, (bytes, bytearray, mmap.mmap)))
    if isinstance(pointer, InferredPointer) and (is_untyped or format_ not in _NAMES):
        return True
    if view.nbytes % element.size:
        return False
    while isinstance(element, FixedArray):
        element = element.element
    if is_untyped:
        return element.size == 1 or isinstance(element, Compound)
    if view.itemsize != element.size:
        return False
    scalars = _scalars(element)
    if set(format_) & set("&Xz"):  # ctypes' pointers, whose formats go on to describe what they point at
        return any(map(types.is_address, scalars))
    letters = _flatten(format_)
    return len(letters) == len(scalars) and all(x in letters_for(t) for x, t in zip(letters, scalars, strict=True))


def _flatten(format_: str) -> str:
    """A letter for each scalar of a format."""

    def repeat(match: re.Match[str]) -> str:
        return (match[2] or match[3]) * math.prod(map(int, re.findall(r"\d+", match[1])))

    count = 1
    while count:  # from the innermost outwards
        format_, count = re.subn(r"(\([\d,]+\)|\d+|(?=T))(?:T\{([a-zA-Z?]+)\}|([a-zA-SU-Z?]))", repeat, format_)
    return format_.replace("x", "")


def _scalars(type_: Type) -> list[Type]:
    return [scalar for _, member in types.members(type_) for scalar in _scalars(member)] or [type_]
