"""Make a native function callable from Python, and a Python function callable from native code."""

import ctypes
from _thread import _local
from collections.abc import Callable, Sequence
from contextlib import closing
from ctypes import c_char_p, c_int, c_void_p, py_object
from typing import Any, Final

from lowtide.builder.types import Signature, i32, ptr
from lowtide.jit import trampolines
from lowtide.jit.conversions import Encoder, decode
from lowtide.jit.failures import ArgumentError, check_arguments
from lowtide.jit.frames import NAME, TAKES_FRAME, frame_type
from lowtide.jit.guides import Dtypes, argument_guide, result_guide
from lowtide.jit.loader.image import Image
from lowtide.jit.native import Native

_FAST_CALL: Final = 0x82  # with keywords, so that the fallback may word their refusal
_MOST_DTYPES: Final = 8  # for one type of element
_CONSTRUCTOR: Final = Signature(None, [i32, ptr, ptr])  # as for `main`, though there are no arguments
_new_builtin: Final = ctypes.PYFUNCTYPE(py_object, c_void_p, py_object, c_void_p)(
    ("PyCFunction_NewEx", ctypes.pythonapi)
)


class _Thread(_local):
    """Tells a callback that raises how to stop its caller, if that has a collector and so can unwind its own stack."""

    interrupt: Callable[[BaseException], None] | None = None  # None for any other caller


THREAD: Final = _Thread()


class _MethodDefinition(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("code", c_void_p), ("flags", c_int), ("doc", c_char_p))


def make_builtin(name: str, entry: Image, *items: object) -> Callable[..., Any]:
    """Make a built-in function of an entry. The items open the tuple that is its `self`."""
    definition = _MethodDefinition(name.encode(errors="replace"), entry.addresses[NAME], _FAST_CALL, None)
    self_ = *items, definition, entry  # the last two only so that they outlive it
    builtin: Callable[..., Any] = _new_builtin(ctypes.addressof(definition), self_, None)
    return builtin


class Caller:
    """Calls a function with arguments that Python converts. `owner` keeps the function's code in memory."""

    def __init__(
        self, name: str, address: int, signature: Signature, release_gil: bool, throws: bool, owner: object
    ) -> None:
        self._name = name
        self._shown = f"{name}{signature}"
        self._address = address
        self._signature = signature
        self._release_gil = release_gil
        self._throws = throws
        self._owner = owner
        self._frame = frame_type(signature)
        self._dtypes: Dtypes = {}  # that the entry may take
        self._invokers: dict[bool, Callable[..., Any]] = {}

    def with_entry(self) -> Callable[..., Any]:
        """A native entry that falls back on this caller, or the caller itself if the signature allows no entry."""
        if not trampolines.has_entry(self._signature):
            return self
        signature = self._signature
        entry = trampolines.entry(signature, self._release_gil, self._throws)
        guides = tuple(argument_guide(type_, self._dtypes) for type_ in signature.parameters)
        return make_builtin(self._name, entry, self._address, self, guides, result_guide(signature.result))

    def _encode(self, encoder: Encoder, arguments: Sequence[object]) -> bytearray:
        frame = bytearray(self._frame.size)
        *fields, _, callee = self._frame._fields.values()
        for field, value in zip([*fields, callee], [*arguments, self._address], strict=True):
            what = f"argument {field.position + 1} of {self._name}"
            frame[field.offset : field.offset + field.type.size] = encoder.encode(field.type, value, what)
        for element, dtype in encoder.suitable_dtypes:
            if dtype not in (known := self._dtypes.setdefault(element, [])):
                known[:] = [dtype, *known[: _MOST_DTYPES - 1]]
        return frame

    def check(self, arguments: Sequence[object]) -> None:
        """Raise if some arguments cannot be converted."""
        with closing(Encoder(Callback)) as encoder:
            self._encode(encoder, arguments)

    def __call__(self, /, *arguments: object, **keywords: object) -> Any:
        signature, result = self._signature, self._frame._fields["result"]
        check_arguments(self._shown, len(signature.parameters), arguments, keywords)
        with closing(Encoder(Callback)) as encoder:
            frame = self._encode(encoder, arguments)
            self._invoker(self._throws or any(isinstance(x, Native) and x._throws for x in encoder.held))(frame)
            encoder.check_unwritten()
        return signature.result and decode(result.type, bytes(frame[result.offset :]), encoder.original_address)

    def _invoker(self, catches: bool) -> Callable[..., Any]:
        if catches not in self._invokers:
            entry, (address, owner) = trampolines.entry(TAKES_FRAME, self._release_gil, catches), self._frame_taker()
            # A frame is never refused, so the fallback's place is free to hold the invoker's code.
            self._invokers[catches] = make_builtin(self._name, entry, address, owner)
        return self._invokers[catches]

    def _frame_taker(self) -> tuple[int, object]:
        """The address of code that makes the call from a frame, and what keeps that code in memory."""
        image = trampolines.invoker(self._signature)
        return image.addresses[NAME], image


def call_constructor(address: int, throws: bool) -> None:
    """Call one of a module's constructors, so that its mistakes are exceptions too."""
    Caller("a constructor", address, _CONSTRUCTOR, False, throws, None).with_entry()(0, None, None)


class Callback(Native):
    """Machine code that calls a Python function, for as long as this object lives."""

    __slots__ = ("_image", "_type")

    def __init__(self, function: Callable[..., object], signature: Signature, name: str) -> None:
        if signature.variadic:
            raise ArgumentError(f"{name} is variadic, so a Python function cannot stand for it")
        frame = frame_type(signature)
        *fields, result, _ = frame._fields.values()
        latest = _local()  # what a result points at lasts until the thread's next call

        def handle(address: int) -> None:
            interrupt, THREAD.interrupt = THREAD.interrupt, None  # it is not for any code that the function calls
            try:
                answer(address)
            except BaseException as error:
                if interrupt is None:
                    raise
                interrupt(error)
            finally:
                THREAD.interrupt = interrupt

        def answer(address: int) -> None:
            data = ctypes.string_at(address, frame.size)
            value = function(*(decode(field.type, data[field.offset :]) for field in fields))
            if signature.result is not None:
                encoder = latest.encoder = Encoder(Callback)
                encoded = encoder.encode(result.type, value, f"the result of {name}")
                ctypes.memmove(address + result.offset, encoded, len(encoded))

        self._image = trampolines.callback(signature, handle)
        self._type = signature

    @property
    def address(self) -> int:
        return self._image.addresses[NAME]

    @property
    def _signature(self) -> Signature:
        return self._type
