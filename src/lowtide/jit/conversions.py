"""Convert between Python's objects and native bytes, and refuse an argument that does not suit its type.

A native entry converts the usual arguments itself, and leaves everything else to this module.
"""

import ctypes
import keyword
import numbers
import operator
import struct
from collections import namedtuple
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, Final, SupportsIndex

from lowtide.builder import types
from lowtide.builder.array_types import C_ORDER, FORTRAN_ORDER, Absent, ComplexPair, NamedTupleType, Shaped
from lowtide.builder.mistakes import counted
from lowtide.builder.types import Compound, Float, Integer, Pointer, Signature, Span, Type, machine_form
from lowtide.jit.buffers import as_integers, buffer_address, check_elements, must_be_writable, needs_writable_memory
from lowtide.jit.failures import ArgumentError, RangeError
from lowtide.jit.ir_types import InferredPointer
from lowtide.jit.native import Native
from lowtide.jit.shadows import Shadow, shadow_of

CTYPES_FUNCTION: Final[Any] = ctypes.CFUNCTYPE(None).__base__
_CTYPES_POINTERS: Final = (
    ctypes._Pointer,
    CTYPES_FUNCTION,
    ctypes.c_void_p,
    ctypes.c_char_p,
    type(ctypes.byref(ctypes.c_int())),
)


class Encoder:
    """Converts the arguments of one call. `held` keeps alive whatever the bytes point at."""

    def __init__(self, make_callback: Callable[[Callable[..., object], Signature, str], Native]) -> None:
        self._make_callback = make_callback
        self.held: list[object] = []
        self.suitable_dtypes: list[tuple[Type, object]] = []  # each with the type of element that it was checked for
        self._shadows: list[tuple[Shadow, str]] = []

    def close(self) -> None:
        """Let go of the buffers, which a traceback must not keep locked."""
        self.held.clear()

    def check_unwritten(self) -> None:
        """After the call, raise if the code has written to the copy of a read-only buffer."""
        for shadow, what in self._shadows:
            if shadow.was_written():
                raise ArgumentError(f"{what} must be writable: this buffer is read-only, so a copy of it was changed")

    def original_address(self, address: int) -> int:
        """Where a pointer would point if no buffer had been copied."""
        for shadow, _ in self._shadows:
            if 0 <= address - shadow.address <= shadow.size:
                return address - shadow.address + shadow.original
        return address

    def encode(self, type_: Type, value: object, what: str) -> bytes:
        if isinstance(type_, Integer):
            return _integer(type_, value, what)
        if isinstance(type_, Float):
            return _float(type_, value, what)
        if isinstance(type_, (Pointer, Signature)):
            return _integer(types.u64, self._address(type_, value, what), what)
        if isinstance(type_, Span):
            address, size = self._buffer(type_, type_._pointer, value, what)
            return struct.pack("Qq", address, size // types.check_type(type_.element, "an array's element").size)
        if isinstance(type_, Shaped):
            return self._shaped(type_, value, what)
        if isinstance(type_, ComplexPair) and isinstance(value, numbers.Complex):
            return _float(type_.part, value.real, what) + _float(type_.part, value.imag, what)
        if types.is_aggregate(type_):
            return self._aggregate(type_, value, what)
        if isinstance(type_, Absent):
            return bytes(type_.size)
        if not (isinstance(value, SupportsIndex) or getattr(value, "dtype", None) == "bool") or value not in (0, 1):
            raise _refusal(what, type_, value)
        return bytes([bool(value)])

    def _aggregate(self, type_: Type, value: Any, what: str) -> bytes:
        members, names = types.members(type_), list(type_._fields) if isinstance(type_, Compound) else []
        if getattr(getattr(value, "dtype", None), "names", None) and not value.shape:  # one of NumPy's records
            value = {name: value[name].tolist() for name in value.dtype.names}
        if isinstance(value, Mapping) and names and set(value) == set(names):
            value = [value[name] for name in names]
        if not isinstance(value, Sequence) or isinstance(value, str) or len(value) != len(members):
            form = f"a tuple or a dict of {', '.join(names)}" if names else f"a sequence of {len(members)}"
            form = "a number" if isinstance(type_, ComplexPair) else form
            raise _refusal(what, f"{type_}, as {form}", value)
        data = bytearray(type_.size)
        for index, ((offset, member), part) in enumerate(zip(members, value, strict=True)):
            data[offset : offset + member.size] = self.encode(
                member, part, f"{names[index] if names else index!r} of {what}"
            )
        return bytes(data)

    def _address(self, type_: Pointer | Signature, value: Any, what: str) -> int:
        if value is None or isinstance(value, int):
            return value or 0
        self.held.append(value)
        if isinstance(value, ctypes.c_char_p) and isinstance(type_, Pointer) and isinstance(value._objects, bytes):
            return self._place(type_, memoryview(value._objects), what)
        if isinstance(value, _CTYPES_POINTERS):
            pointee = getattr(value, "_obj", None)  # of `byref`
            if isinstance(value, ctypes._Pointer) and value:
                pointee = value.contents
            if isinstance(type_, Pointer) and pointee is not None:
                check_elements(type_, type_, memoryview(pointee), what)
            return pointer_address(value)
        if isinstance(type_, Signature):
            return self._function(type_, value, what).address
        if isinstance(value, Native) and type_.element is None:
            return value.address
        if isinstance(value, str) and type_.element in (None, types.u8, types.i8) and not must_be_writable(type_):
            value = value.encode(errors="surrogateescape")
        if isinstance(value, numbers.Integral):  # one of NumPy's, which is also a buffer
            return int(value)
        return self._buffer(type_, type_, value, what)[0]

    def _function(self, signature: Signature, value: object, what: str) -> Native:
        if isinstance(value, Native):
            check_agreement(value, signature, what)
            return value
        if not callable(value):
            raise _refusal(what, f"a function {signature}", value)
        callback = self._make_callback(value, signature, what)
        self.held.append(callback)
        return callback

    def _view(self, type_: Type, pointer: Pointer, value: Any, what: str) -> memoryview:
        """Check that something is a buffer whose elements suit a pointer, and that it may be written if need be."""
        try:
            if isinstance(value, numbers.Number):  # NumPy's are buffers, but are never meant as such
                raise TypeError
            view = memoryview(as_integers(value))
        except (TypeError, ValueError, BufferError):
            raise _refusal(what, f"a buffer, such as a NumPy array, for its {type_}", value) from None
        check_elements(type_, pointer, view, what)
        if view.readonly and must_be_writable(pointer):
            hint = "" if isinstance(pointer, InferredPointer) else f": if it is only read, say Const[{pointer.element}]"
            raise ArgumentError(f"{what} must be writable, and this buffer is read-only{hint}")
        if pointer.element is not None and hasattr(value, "dtype") and types.is_aggregate(pointer.element):
            if view.itemsize == pointer.element.size:
                self.suitable_dtypes.append((pointer.element, value.dtype))
        return view

    def _buffer(self, type_: Type, pointer: Pointer, value: Any, what: str) -> tuple[int, int]:
        """Check a buffer, and give the address to pass for it and its size."""
        view = self._view(type_, pointer, value, what)
        if not view.c_contiguous:
            hint = f": an NDArray[{pointer.element}, {view.ndim}] takes any strides" if isinstance(type_, Span) else ""
            raise ArgumentError(f"{what} must be contiguous in C's order, and this buffer is strided{hint}")
        return self._place(pointer, view, what), view.nbytes

    def _shaped(self, type_: Shaped, value: Any, what: str) -> bytes:
        view = self._view(type_, type_._pointer, value, what)
        if view.ndim != type_.ndim or view.itemsize != type_.element.size or view.suboffsets:
            found = f"{counted(view.ndim, 'dimension')} and elements of {counted(view.itemsize, 'byte')}"
            raise ArgumentError(f"{what} must be {type_}, but it has {found}")
        if not {C_ORDER: view.c_contiguous, FORTRAN_ORDER: view.f_contiguous}.get(type_.order, True):
            raise ArgumentError(f"{what} must be contiguous in the order {type_.order!r}, for its {type_}")
        self.held.append(view)
        return struct.pack(f"Q{2 * view.ndim}q", buffer_address(view), *view.shape or (), *view.strides or ())

    def _place(self, pointer: Pointer, view: memoryview, what: str) -> int:
        """The address of a buffer, or of a copy if it is read-only and might be written."""
        self.held.append(view)
        if not (view.readonly and needs_writable_memory(pointer)):
            return buffer_address(view)
        shadow = shadow_of(view)
        self._shadows.append((shadow, what))
        return shadow.address


def pointer_address(pointer: Any) -> int:
    """Where a ctypes pointer points. Compiled code is already guarded, so it skips a function's C entry."""
    return getattr(pointer, "_direct_address", 0) or ctypes.cast(pointer, ctypes.c_void_p).value or 0


def check_agreement(function: Native, wanted: Signature, what: str) -> None:
    """Refuse a function of the wrong type. If either type is from IR, signs and pointees are not compared."""
    given = function._signature
    if given is None or given == wanted:
        return
    if machine_form(given) != machine_form(wanted) or given.convention == wanted.convention == "c":
        raise ArgumentError(f"{what} must be a function {wanted}, not {given}")


def _refusal(what: str, wanted: object, value: object) -> ArgumentError:
    return ArgumentError(f"{what} must be {wanted}, not {type(value).__name__}")


def _integer(type_: Integer, value: Any, what: str) -> bytes:
    try:
        number = operator.index(as_integers(value))
    except TypeError:
        raise _refusal(what, f"an integer ({type_})", value) from None
    if not type_._least <= number <= type_._most:
        shown = number if number.bit_length() < 256 else f"a number of {number.bit_length()} bits"
        raise RangeError(f"{what} must be from {type_._least} to {type_._most} ({type_}), not {shown}")
    return number.to_bytes(type_.size, "little", signed=number < 0)


def _float(type_: Float, value: Any, what: str) -> bytes:
    try:
        return bytes(ctypes.c_float(value) if type_ is types.f32 else ctypes.c_double(value))
    except TypeError:
        raise _refusal(what, f"a real number ({type_})", value) from None
    except OverflowError:
        raise RangeError(f"{what} is too large for {type_}") from None


@lru_cache(256)
def _tuple_type(name: str, fields: tuple[str, ...]) -> Any:
    return namedtuple(name if name.isidentifier() and not keyword.iskeyword(name) else "Record", fields, rename=True)


def tuple_class(type_: Type) -> Any:
    """The class of tuple in which an aggregate reaches Python."""
    if isinstance(type_, NamedTupleType):
        return type_.python_class
    if isinstance(type_, Compound) and not isinstance(type_, types.Tuple):
        return _tuple_type(str(type_), tuple(type_._fields))
    return tuple


def decode(type_: Type, data: bytes, relocate: Callable[[int], int] = int) -> Any:
    """Convert native bytes. A pointer becomes an int, a struct a named tuple, and a fixed array a tuple."""
    if isinstance(type_, Pointer):
        return relocate(int.from_bytes(data[:8], "little"))
    if isinstance(type_, Float):
        return struct.unpack_from("f" if type_ is types.f32 else "d", data)[0]
    if types.is_aggregate(type_):
        parts = [decode(member, data[at : at + member.size], relocate) for at, member in types.members(type_)]
        return complex(*parts) if isinstance(type_, ComplexPair) else tuple.__new__(tuple_class(type_), parts)
    if type_ is types.boolean:
        return bool(data[0] & 1)
    return int.from_bytes(data[: type_.size], "little", signed=isinstance(type_, Integer) and type_.signed is not False)
