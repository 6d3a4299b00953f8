"""Build the trampolines that `trampolines.py` describes. Each function gives a module that defines `NAME`."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, Final

from lowtide.builder import types
from lowtide.builder.builder import Block, Builder
from lowtide.builder.module import Module
from lowtide.builder.types import (
    FixedArray,
    Float,
    Integer,
    Pointer,
    Signature,
    Span,
    Struct,
    Type,
    boolean,
    f64,
    i32,
    i64,
    ptr,
    u8,
    u64,
)
from lowtide.builder.values import Reference, Value, Variable
from lowtide.jit.buffers import letters_for, needs_writable_memory
from lowtide.jit.c_api import call_c
from lowtide.jit.frames import CALLEE, FALLBACK, NAME, NONE, TARGET, frame_type
from lowtide.jit.traps.generate import call_export
from lowtide.jit.traps.state import THROWN

_VIEW: Final = Struct(
    "Py_buffer",
    buf=ptr,
    obj=ptr,
    len=i64,
    itemsize=i64,
    readonly=i32,
    ndim=i32,
    format=Pointer(u8),
    rest=FixedArray(ptr, 4),
)
_WRITABLE, _CONTIGUOUS_WITH_FORMAT = 0x1, 0x3C
_FIRST_LETTER: Final = ord("?")


def entry(signature: Signature, release_gil: bool, catches: bool) -> Module:
    module = Module("entry")
    invoke = _define_invoker(module, "invoke", signature, catches)
    with module.define(module.declare(NAME, ptr, [ptr, Pointer(ptr), i64, ptr])) as b:
        _EntryBuilder(module, b).build(signature, release_gil, invoke)
    return module


class _EntryBuilder:
    """Builds the body of an entry."""

    def __init__(self, module: Module, b: Builder) -> None:
        self._module = module
        self._b = b
        self._none = _address(module, NONE)
        self._views: list[Variable] = []
        self._fall_back: Block = b.block()  # it releases the views that have been taken so far

    def _python(self, name: str, *arguments: object) -> Any:
        return call_c(self._module, name, *arguments)

    def build(self, signature: Signature, release_gil: bool, invoke: Value) -> None:
        b, python = self._b, self._python
        self_, objects, count, keywords = b.parameters
        fallback = self._fall_back
        self._require((count == len(signature.parameters)) & ~keywords.to(boolean))
        frame = b.var(frame_type(signature))
        for index, type_ in enumerate(signature.parameters):
            frame[f"argument{index}"] = self._argument(type_, objects[index])
        frame.callee = python("PyLong_AsUnsignedLongLong", python("PyTuple_GetItem", self_, CALLEE)).to(signature)
        call_export(self._module, "lowtide.guard", invoke, frame.address, release_gil)
        for view in self._views:
            python("PyBuffer_Release", view.address)
        with b.if_(~self._succeeded()):
            b.ret(None)
        b.ret(self._box(frame.result if signature.result else None))
        b.enter(fallback)
        python("PyErr_Clear")
        b.ret(python("PyObject_Vectorcall", python("PyTuple_GetItem", self_, FALLBACK), objects, count, keywords))

    def _require(self, condition: Value) -> None:
        """Fall back on Python unless a condition holds."""
        following = self._b.block()
        self._b.branch(condition, following, self._fall_back)
        self._b.enter(following)

    def _succeeded(self) -> Value:
        error: Value = self._python("PyErr_Occurred")
        return ~error.to(boolean)

    def _argument(self, type_: Type, source: Value) -> object:
        b = self._b
        if isinstance(type_, Span):
            view = self._new_view()
            self._get_buffer(view, type_._pointer, source)
            return view.buf.to(type_._pointer), view.len // type_.element.size
        if isinstance(type_, Pointer):
            view = self._new_view()
            with b.if_(self._python("PyObject_CheckBuffer", source) != 0):
                self._get_buffer(view, type_, source)
            with b.elif_(lambda: source != self._none):
                view.buf = self._number(u64, source).to(ptr)
            return view.buf.to(type_)
        return self._number(type_, source).to(type_)

    def _number(self, type_: Type, source: Value) -> Value:
        name = "PyLong_AsUnsignedLongLong" if type_ == u64 or types.is_address(type_) else "PyLong_AsLongLong"
        number: Value = self._python("PyFloat_AsDouble" if isinstance(type_, Float) else name, source)
        self._require(self._succeeded())
        if type_.size < 8 and not isinstance(type_, Float):
            least, most = (type_._least, type_._most) if isinstance(type_, Integer) else (0, 1)
            self._require((number - least).to(u64) <= most - least)
        return number

    def _new_view(self) -> Variable:
        b, view = self._b, self._b.var(_VIEW)
        following, earlier, self._fall_back = b.block(), self._fall_back, b.block()
        b.jump(following)
        b.enter(self._fall_back)
        self._python("PyBuffer_Release", view.address)  # which does nothing to one that was never taken
        b.jump(earlier)
        b.enter(following)
        self._views.append(view)
        return view

    def _get_buffer(self, view: Variable, pointer: Pointer, source: Value) -> None:
        flags = _CONTIGUOUS_WITH_FORMAT | (_WRITABLE if needs_writable_memory(pointer) else 0)
        self._require(self._python("PyObject_GetBuffer", source, view.address, flags) == 0)
        letters = self._b.const(sum({1 << ord(letter) - _FIRST_LETTER for letter in letters_for(pointer.element)}), u64)
        format_ = view.format
        is_listed = (letters >> format_[0] - _FIRST_LETTER & 1) != 0
        # With no dimensions, it may be one of ctypes' pointers, whose buffer is the pointer itself.
        self._require(is_listed & (format_[1] == 0) & (view.ndim != 0))

    def _box(self, result: Value | None) -> object:
        if result is None:
            return self._python("Py_NewRef", self._none)
        type_ = result.type
        if type_ is boolean:
            return self._python("PyBool_FromLong", result.to(i64))
        if isinstance(type_, Float):
            return self._python("PyFloat_FromDouble", result.to(f64))
        if isinstance(type_, Integer) and type_.signed is not False:
            return self._python("PyLong_FromLongLong", result.to(i64))
        return self._python("PyLong_FromUnsignedLongLong", result.to(u64))


def _define_invoker(module: Module, name: str, signature: Signature, catches: bool) -> Value:
    """Define a function that makes the call which a frame describes, and leaves the result there."""
    with module.define(module.declare(name, None, [ptr])) as b:
        frame = b.parameters[0].to(Pointer(frame_type(signature)))
        *arguments, _, callee = Reference(frame)
        with b.try_() if catches else nullcontext():
            result = callee(*arguments)
            if result is not None:
                frame.result = result
        if catches:
            with b._catch_anything() as (is_value, payload):
                call_export(module, "lowtide.stop", THROWN, None, is_value.to(i64), payload)
    return b.function


def invoker(signature: Signature) -> Module:
    module = Module("invoker")
    _define_invoker(module, NAME, signature, catches=False)
    return module


def callback(signature: Signature) -> Module:
    module = Module("callback")
    with _through_frame(module, signature) as frame:
        call_export(module, "lowtide.call_back", _address(module, TARGET), frame.address)
    return module


def c_entry(signature: Signature, release_gil: bool, catches: bool) -> Module:
    module = Module("c_entry")
    invoke = _define_invoker(module, "invoke", signature, catches)
    with _through_frame(module, signature) as frame:
        frame.callee = _address(module, TARGET).to(signature)
        call_export(module, "lowtide.guard_for_c", invoke, frame.address, release_gil)
    return module


@contextmanager
def _through_frame(module: Module, signature: Signature) -> Iterator[Variable]:
    """Define a function that puts its arguments in a frame, and returns the result that is left there, or zero."""
    with module.define(module._declare(NAME, signature)) as b:
        frame = b.var(frame_type(signature))
        for index, argument in enumerate(b.parameters):
            frame[f"argument{index}"] = argument
        yield frame
        b.ret(frame.result if signature.result else None)


def _address(module: Module, name: str) -> Value:
    return module.variable(name, u8, external=True).address.to(ptr)
