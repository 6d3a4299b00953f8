"""Find a buffer's address, and check that its elements have the type that a pointer needs."""

import ctypes
import mmap
import operator
import sys
from typing import Any, Final

from lowtide.builder import types
from lowtide.builder.array_types import Record
from lowtide.builder.types import Compound, FixedArray, Integer, Pointer, Type
from lowtide.jit.failures import ArgumentError
from lowtide.jit.formats import scalars_of
from lowtide.jit.ir_types import InferredPointer, ReadPointer

# The letters of the buffer protocol's formats, by the builder's name for each type.
_LETTERS: Final = {
    **{"i8": "bc", "i16": "h", "i32": "i", "i64": "qn", "u8": "Bc", "u16": "H", "u32": "I", "u64": "QNP"},
    **{"f16": "e", "f32": "f", "f64": "d", "long double": "g", "boolean": "?"},
}
_LONG_BITS: Final = 8 * ctypes.sizeof(ctypes.c_long)
_LETTERS[f"i{_LONG_BITS}"] += "l"
_LETTERS[f"u{_LONG_BITS}"] += "L"
_NAMES: Final = {letter: name for name, letters in _LETTERS.items() for letter in letters}
FIRST_LETTER: Final = ord("?")
WRITABLE, WITH_FORMAT, STRIDED, CONTIGUOUS = 0x1, 0x4, 0x18, 0x38  # the flags of a request for a buffer

_get_buffer: Final = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p, ctypes.c_int)(
    ("PyObject_GetBuffer", ctypes.pythonapi)
)
_release_buffer: Final = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyBuffer_Release", ctypes.pythonapi))


def buffer_address(view: memoryview) -> int:
    """The address of a buffer's first element. ctypes alone can find only that of a writable one."""
    record = (ctypes.c_size_t * 10)()
    _get_buffer(view, record, STRIDED)
    address: int = record[0]
    _release_buffer(record)
    return address


def as_integers(value: Any) -> Any:
    """View NumPy's datetimes and timedeltas, which no buffer can hold, as the integers that they are."""
    dtype = getattr(value, "dtype", None)
    if getattr(dtype, "kind", None) not in ("M", "m", "V"):
        return value
    plain = _without_times(dtype)
    return value if plain is dtype else value.view(plain)


def _without_times(dtype: Any) -> Any:
    make = sys.modules["numpy"].dtype
    if dtype.subdtype is not None:
        base = _without_times(dtype.base)
        return dtype if base is dtype.base else make((base, dtype.shape))
    if dtype.names is None:
        return make(f"{dtype.byteorder}i8") if dtype.kind in "Mm" else dtype
    formats, offsets = zip(*(dtype.fields[name][:2] for name in dtype.names), strict=True) if dtype.names else ((), ())
    plain = list(map(_without_times, formats))
    if all(map(operator.is_, plain, formats)):
        return dtype
    return make({"names": dtype.names, "formats": plain, "offsets": offsets, "itemsize": dtype.itemsize})


def letters_for(element: Type | None) -> str:
    """The one-letter formats of the buffers that hold a type."""
    if element is None:
        return "".join(_NAMES)
    if isinstance(element, Integer) and element.signed is None:
        return _LETTERS.get(str(element), "") + _LETTERS.get(f"u{element.bits}", "")
    if types.is_address(element):
        return _LETTERS["u64"]
    return "" if types.is_aggregate(element) else _LETTERS.get(str(element), "")


def letter_mask(element: Type | None) -> int:
    """The same letters as a set of bits, counted from `FIRST_LETTER`."""
    return sum({1 << ord(letter) - FIRST_LETTER for letter in letters_for(element)})


def must_be_writable(pointer: Pointer) -> bool:
    """Whether a read-only buffer is refused outright."""
    return pointer.writable and (pointer.element is not None or isinstance(pointer, InferredPointer))


def needs_writable_memory(pointer: Pointer) -> bool:
    """Whether a read-only buffer must be refused or copied. `Const` is no proof, since a cast undoes it."""
    return must_be_writable(pointer) or not isinstance(pointer, ReadPointer)


def check_elements(type_: Type, pointer: Pointer, view: memoryview, what: str) -> None:
    """Refuse a buffer whose items are not what a pointer points at. `type_` and `what` word the error."""
    format_ = "".join(view.format.split(":")[::2]).lstrip("@=<")  # less the names of fields, and the mark of the order
    if "O" in format_ or not _holds(view, format_, pointer):
        held = "Python objects" if "O" in format_ else _NAMES.get(format_, f"the format '{view.format}'")
        why = "as the function accesses it" if isinstance(pointer, InferredPointer) else f"for its {type_}"
        raise ArgumentError(f"{what} must be a buffer of {pointer.element or 'plain data'}, {why}, not of {held}")


def _holds(view: memoryview, format_: str, pointer: Pointer) -> bool:
    element = pointer.element
    if element is None or not element.size or isinstance(element, Record):  # which was made from this buffer's dtype
        return True
    if ">" in format_ or "!" in format_:
        return False
    is_untyped = format_ == "c" or (format_ == "B" and isinstance(view.obj, (bytes, bytearray, mmap.mmap)))
    if isinstance(pointer, InferredPointer):
        letter = format_.removeprefix("Z")  # a complex number is a pair of floats
        return is_untyped or letter not in _NAMES or letter in letters_for(element)
    if view.nbytes % element.size:
        return False
    while isinstance(element, FixedArray):
        element = element.element
    if is_untyped:
        return element.size == 1 or isinstance(element, Compound)
    if view.itemsize != element.size:
        return False
    given, wanted = sorted(scalars_of(view)), _scalars(element, 0)
    return len(given) == len(wanted) and all(
        offset == place and letter in letters_for(type_)
        for (offset, letter), (place, type_) in zip(given, wanted, strict=True)
    )


def _scalars(type_: Type, start: int) -> list[tuple[int, Type]]:
    """The offset and the type of each scalar in a value that lies at `start`."""
    members = types.members(type_)
    return [scalar for offset, member in members for scalar in _scalars(member, start + offset)] or [(start, type_)]
