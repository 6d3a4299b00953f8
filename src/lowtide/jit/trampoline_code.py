"""Build the trampolines that `trampolines.py` describes. Each function gives a module that defines `NAME`."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, Final

from lowtide.builder import types
from lowtide.builder.array_types import ANY_ORDER, ComplexPair, Shaped
from lowtide.builder.builder import Builder
from lowtide.builder.module import Module
from lowtide.builder.statements import Block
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
from lowtide.jit.buffers import (
    CONTIGUOUS,
    FIRST_LETTER,
    STRIDED,
    WITH_FORMAT,
    WRITABLE,
    letter_mask,
    letters_for,
    needs_writable_memory,
)
from lowtide.jit.c_api import call_c
from lowtide.jit.conversions import tuple_class
from lowtide.jit.frames import (
    ARGUMENT_GUIDES,
    CALLEE,
    FALLBACK,
    NAME,
    NONE,
    RESULT_GUIDE,
    TARGET,
    frame_type,
)
from lowtide.jit.traps.exports import call_export
from lowtide.jit.traps.state import THROWN

VIEW: Final = Struct(
    "Py_buffer",
    buf=ptr,
    obj=ptr,
    len=i64,
    itemsize=i64,
    readonly=i32,
    ndim=i32,
    format=Pointer(u8),
    shape=Pointer(i64),
    strides=Pointer(i64),
    rest=FixedArray(ptr, 2),
)

_Route = tuple[int, ...]  # the indices that lead from an entry's `self` to one of its guides


def entry(signature: Signature, release_gil: bool, catches: bool) -> Module:
    module = Module("entry")
    invoke = define_invoker(module, "invoke", signature, catches)
    with module.define(module.declare(NAME, ptr, [ptr, Pointer(ptr), i64, ptr])) as b:
        _EntryBuilder(module, b).build(signature, release_gil, invoke)
    return module


class _EntryBuilder:
    """Builds the body of an entry."""

    def __init__(self, module: Module, b: Builder) -> None:
        self._module = module
        self._b = b
        self._none = address_of(module, NONE)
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
            frame[f"argument{index}"] = self._argument(type_, objects[index], (ARGUMENT_GUIDES, index))
        frame.callee = python("PyLong_AsUnsignedLongLong", python("PyTuple_GetItem", self_, CALLEE)).to(signature)
        call_export(self._module, "lowtide.guard", invoke, frame.address, release_gil)
        for view in self._views:
            python("PyBuffer_Release", view.address)
        with b.if_(~self._succeeded()):
            b.ret(None)
        b.ret(self._box(frame.result if signature.result else None, (RESULT_GUIDE,)))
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

    def _follow(self, *route: int) -> Any:
        found = self._b.parameters[0]
        for index in route:
            found = self._python("PyTuple_GetItem", found, index)
        return found

    def _argument(self, type_: Type, source: Value, guide: _Route) -> object:
        b, python = self._b, self._python
        if isinstance(type_, Shaped):
            return self._shaped(type_, source, guide)
        if isinstance(type_, Span):
            view = self._new_view()
            self._get_buffer(view, type_._pointer, source, guide, CONTIGUOUS)
            return view.buf.to(type_._pointer), view.len // type_.element.size
        if isinstance(type_, Pointer):
            view = self._new_view()
            with b.if_(python("PyObject_CheckBuffer", source) != 0):
                self._get_buffer(view, type_, source, guide, CONTIGUOUS)
            with b.elif_(lambda: source != self._none):
                view.buf = self._number(u64, source).to(ptr)
            return view.buf.to(type_)
        if isinstance(type_, ComplexPair):
            number = python("PyComplex_AsCComplex", source)
            self._require(self._succeeded())
            return number.to(type_)
        if members := types.members(type_):
            self._require(python("PyTuple_Size", source) == len(members))
            return [
                self._argument(member, python("PyTuple_GetItem", source, index), (*guide, index))
                for index, (_, member) in enumerate(members)
            ]
        return self._number(type_, source).to(type_)

    def _shaped(self, type_: Shaped, source: Value, guide: _Route) -> Value:
        view, array = self._new_view(), self._b.var(type_)
        self._get_buffer(view, type_._pointer, source, guide, STRIDED, type_._pointer.writable)
        self._require((view.ndim == type_.ndim) & view.strides.to(boolean))
        if type_.order != ANY_ORDER:
            self._require(self._python("PyBuffer_IsContiguous", view.address, ord(type_.order)) != 0)
        words = array.address.to(Pointer(i64))
        words[0] = view.buf.to(i64)
        for axis in range(type_.ndim):
            words[1 + axis], words[1 + type_.ndim + axis] = view.shape[axis], view.strides[axis]
        return array

    def _number(self, type_: Type, source: Value) -> Value:
        name = "PyLong_AsUnsignedLongLong" if type_ == u64 or types.is_address(type_) else "PyLong_AsLongLong"
        number: Value = self._python("PyFloat_AsDouble" if isinstance(type_, Float) else name, source)
        self._require(self._succeeded())
        if type_.size < 8 and not isinstance(type_, Float):
            least, most = (type_._least, type_._most) if isinstance(type_, Integer) else (0, 1)
            self._require((number - least).to(u64) <= most - least)
        return number

    def _new_view(self) -> Variable:
        b, view = self._b, self._b.var(VIEW)
        following, earlier, self._fall_back = b.block(), self._fall_back, b.block()
        b.jump(following)
        b.enter(self._fall_back)
        self._python("PyBuffer_Release", view.address)  # which does nothing to one that was never taken
        b.jump(earlier)
        b.enter(following)
        self._views.append(view)
        return view

    def _get_buffer(
        self, view: Variable, pointer: Pointer, source: Value, guide: _Route, flags: int, writes: bool | None = None
    ) -> None:
        """Take a buffer whose elements suit a pointer: by its format if one letter can say, or else by its dtype."""
        flags |= WRITABLE if (needs_writable_memory(pointer) if writes is None else writes) else 0
        python = self._python
        if letters_for(pointer.element):
            self._require(python("PyObject_GetBuffer", source, view.address, flags | WITH_FORMAT) == 0)
            is_listed = has_listed_format(view, self._b.const(letter_mask(pointer.element), u64))
            # With no dimensions, it may be one of ctypes' pointers, whose buffer is the pointer itself.
            self._require(is_listed & (view.ndim != 0))
        else:
            dtype = python("PyObject_GetAttr", source, self._follow(*guide, 1))
            self._require(dtype.to(boolean))
            is_listed = python("PySequence_Contains", self._follow(*guide, 0), dtype) > 0
            python("Py_DecRef", dtype)
            self._require(is_listed)
            self._require(python("PyObject_GetBuffer", source, view.address, flags) == 0)

    def _box(self, result: Value | None, guide: _Route) -> object:
        if result is None:
            return self._python("Py_NewRef", self._none)
        type_ = result.type
        if isinstance(type_, ComplexPair):
            return self._python("PyComplex_FromDoubles", result.real.to(f64), result.imag.to(f64))
        if types.is_aggregate(type_):
            members = [result[name] for name in type_._fields] if isinstance(type_, Span) else result
            items = [self._box(member, (*guide, 1 + index)) for index, member in enumerate(members)]
            if tuple_class(type_) is tuple:
                return self._python("Py_BuildValue", f"({'N' * len(items)})", *items)
            return self._python("PyObject_CallFunction", self._follow(*guide, 0), f"(({'N' * len(items)}))", *items)
        if type_ is boolean:
            return self._python("PyBool_FromLong", result.to(i64))
        if isinstance(type_, Float):
            return self._python("PyFloat_FromDouble", result.to(f64))
        if isinstance(type_, Integer) and type_.signed is not False:
            return self._python("PyLong_FromLongLong", result.to(i64))
        return self._python("PyLong_FromUnsignedLongLong", result.to(u64))


def has_listed_format(view: Value, letters: Value) -> Value:
    """Test whether a buffer's format is one letter, which is in a mask."""
    format_ = view.format
    return ((letters >> format_[0] - FIRST_LETTER & 1) != 0) & (format_[1] == 0)


def define_invoker(module: Module, name: str, signature: Signature, catches: bool) -> Value:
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
    define_invoker(module, NAME, signature, catches=False)
    return module


def callback(signature: Signature) -> Module:
    module = Module("callback")
    with _through_frame(module, signature) as frame:
        call_export(module, "lowtide.call_back", address_of(module, TARGET), frame.address)
    return module


def c_entry(signature: Signature, release_gil: bool, catches: bool) -> Module:
    module = Module("c_entry")
    invoke = define_invoker(module, "invoke", signature, catches)
    with _through_frame(module, signature) as frame:
        frame.callee = address_of(module, TARGET).to(signature)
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


def address_of(module: Module, name: str) -> Value:
    return module.variable(name, u8, external=True).address.to(ptr)
