"""The machine code between Python and compiled functions, which is generated for each signature.

An *entry* is a built-in function of CPython's. It converts the usual arguments, calls, and converts the
result; at anything unusual it gives up, and hands its arguments to Python. An *invoker* then makes the
call from a frame: a struct of the callee, the arguments and the result. A *callback* goes the other way,
and fills in a frame for Python to read.

Note [Exceptions in callbacks]
A callback that raises leaves the exception set in its thread and returns zero, as every later callback
in that thread then does at once. The entry looks for an exception once the call has returned.
Code that has a collector would keep what it computed from the zero, in a thunk. But its stack can be
unwound, so the callback also interrupts it.
"""

from functools import lru_cache
from typing import Any, Final

from lowtide.builder import compiling, types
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
from lowtide.jit import host
from lowtide.jit.buffers import letters_for, must_be_writable
from lowtide.jit.loader.image import Image
from lowtide.jit.loader.process import Resolver

NAME: Final = "lowtide.bridge"
HANDLER: Final = "lowtide.handler"  # the Python callable that a callback gives its frame's address to
CALLEE, FALLBACK, ON_THROW = range(3)  # the items of the tuple that is an entry's `self`

# These are called by name, and `Py_buffer` is in the stable ABI, so no object's layout is assumed.
_C_API: Final[dict[str, tuple[Type | None, list[Any]]]] = {
    "PyBool_FromLong": (ptr, [i64]),
    "PyBuffer_Release": (None, [ptr]),
    "PyErr_Clear": (None, []),
    "PyErr_Occurred": (ptr, []),
    "PyErr_WriteUnraisable": (None, [ptr]),
    "PyEval_RestoreThread": (None, [ptr]),
    "PyEval_SaveThread": (ptr, []),
    "PyFloat_AsDouble": (f64, [ptr]),
    "PyFloat_FromDouble": (ptr, [f64]),
    "PyGILState_Ensure": (i32, []),
    "PyGILState_GetThisThreadState": (ptr, []),
    "PyGILState_Release": (None, [i32]),
    "PyLong_AsLongLong": (i64, [ptr]),
    "PyLong_AsUnsignedLongLong": (u64, [ptr]),
    "PyLong_FromLongLong": (ptr, [i64]),
    "PyLong_FromUnsignedLongLong": (ptr, [u64]),
    "PyObject_CallFunction": (ptr, [ptr, ptr, ...]),
    "PyObject_CheckBuffer": (i32, [ptr]),
    "PyObject_GetBuffer": (i32, [ptr, ptr, i32]),
    "PyObject_Vectorcall": (ptr, [ptr, ptr, i64, ptr]),
    "PyTuple_GetItem": (ptr, [ptr, i64]),
    "Py_DecRef": (None, [ptr]),
    "Py_IsInitialized": (i32, []),
    "Py_NewRef": (ptr, [ptr]),
}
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


def _python(module: Module, name: str, *arguments: object) -> Any:
    return module.declare(name, *_C_API[name])(*arguments)


def _compile(module: Module) -> bytes:
    """The code is little but calls, which the optimiser would only take time over."""
    return compiling.compile(module, level=0)


def load(data: bytes, handler: object = None) -> Image:
    return Image(data, host.loading(host.host()), Resolver({HANDLER: id(handler)}, []), handler)


def has_entry(signature: Signature) -> bool:
    """Whether an entry can convert all that a function takes and gives."""

    def is_simple(type_: Type) -> bool:
        pointer = type_._pointer if isinstance(type_, Span) else type_
        return bool(letters_for(pointer.element)) if isinstance(pointer, Pointer) else is_word(type_)

    def is_word(type_: Type | None) -> bool:
        return type_ is None or 0 < type_._lowered.bits <= 64

    return is_word(signature.result) and all(map(is_simple, signature.parameters))


@lru_cache(256)
def entry(signature: Signature, release_gil: bool, catches: bool) -> Image:
    module = Module("entry")
    with module.define(module.declare(NAME, ptr, [ptr, Pointer(ptr), i64, ptr])) as b:
        _Entry(module, b).build(signature, release_gil, catches)
    return load(_compile(module))


class _Entry:
    def __init__(self, module: Module, b: Builder) -> None:
        self._module = module
        self._b = b
        self._views: list[Variable] = []
        self._give_up: Block = b.block()  # it releases the views that have been taken so far

    def _python(self, name: str, *arguments: object) -> Any:
        return _python(self._module, name, *arguments)

    def build(self, signature: Signature, release_gil: bool, catches: bool) -> None:
        b, python = self._b, self._python
        self_, objects, count, keywords = b.parameters
        fallback = self._give_up
        self._require((count == len(signature.parameters)) & ~keywords.to(boolean))
        arguments = [self._argument(type_, objects[index]) for index, type_ in enumerate(signature.parameters)]
        callee = python("PyLong_AsUnsignedLongLong", python("PyTuple_GetItem", self_, CALLEE)).to(signature)
        thread = python("PyEval_SaveThread") if release_gil else None
        if catches:
            with b.try_():
                returned, result = b.block(), callee(*arguments)
                b.jump(returned)
            with b._catch_anything() as (is_value, payload):
                self._come_back(thread)
                b.ret(
                    python("PyObject_CallFunction", python("PyTuple_GetItem", self_, ON_THROW), "iL", is_value, payload)
                )
            b.enter(returned)
        else:
            result = callee(*arguments)
        self._come_back(thread)
        b.ret(self._box(result))
        b.enter(fallback)
        python("PyErr_Clear")
        b.ret(python("PyObject_Vectorcall", python("PyTuple_GetItem", self_, FALLBACK), objects, count, keywords))

    def _require(self, condition: Value) -> None:
        following = self._b.block()
        self._b.branch(condition, following, self._give_up)
        self._b.enter(following)

    def _succeeded(self) -> Value:
        error: Value = self._python("PyErr_Occurred")
        return ~error.to(boolean)

    def _come_back(self, thread: Value | None) -> None:
        """See Note [Exceptions in callbacks]."""
        if thread is not None:
            self._python("PyEval_RestoreThread", thread)
        for view in self._views:
            self._python("PyBuffer_Release", view.address)
        with self._b.if_(self._python("PyErr_Occurred").to(boolean)):
            self._b.ret(None)

    def _argument(self, type_: Type, source: Value) -> object:
        b = self._b
        if isinstance(type_, Span):
            view = self._new_view()
            self._take(view, type_._pointer, source)
            return view.buf.to(type_._pointer), view.len // type_.element.size
        if isinstance(type_, Pointer):
            view = self._new_view()
            with b.if_(self._python("PyObject_CheckBuffer", source) != 0):
                self._take(view, type_, source)
            with b.elif_(lambda: source != b.const(id(None), ptr)):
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
        following, earlier, self._give_up = b.block(), self._give_up, b.block()
        b.jump(following)
        b.enter(self._give_up)
        self._python("PyBuffer_Release", view.address)  # which does nothing to one that was never taken
        b.jump(earlier)
        b.enter(following)
        self._views.append(view)
        return view

    def _take(self, view: Variable, pointer: Pointer, source: Value) -> None:
        flags = _CONTIGUOUS_WITH_FORMAT | _WRITABLE * must_be_writable(pointer)
        self._require(self._python("PyObject_GetBuffer", source, view.address, flags) == 0)
        letters = self._b.const(sum({1 << ord(letter) - _FIRST_LETTER for letter in letters_for(pointer.element)}), u64)
        format_ = view.format
        is_listed = (letters >> format_[0] - _FIRST_LETTER & 1) != 0
        # With no dimensions, it may be one of ctypes' pointers, whose buffer is the pointer itself.
        self._require(is_listed & (format_[1] == 0) & (view.ndim != 0))

    def _box(self, result: Value | None) -> object:
        if result is None:
            return self._python("Py_NewRef", self._b.const(id(None), ptr))
        type_ = result.type
        if type_ is boolean:
            return self._python("PyBool_FromLong", result.to(i64))
        if isinstance(type_, Float):
            return self._python("PyFloat_FromDouble", result.to(f64))
        if isinstance(type_, Integer) and type_.signed is not False:
            return self._python("PyLong_FromLongLong", result.to(i64))
        return self._python("PyLong_FromUnsignedLongLong", result.to(u64))


def frame_type(signature: Signature) -> Struct:
    """The arguments come first, so that their fields are in the order of the parameters."""
    arguments = {f"argument{index}": type_ for index, type_ in enumerate(signature.parameters)}
    return Struct("frame", **arguments, result=signature.result or u8, callee=signature)


@lru_cache(256)
def invoker(signature: Signature) -> Image:
    module = Module("invoker")
    with module.define(module.declare(NAME, None, [Pointer(frame_type(signature))])) as b:
        *arguments, _, callee = Reference(b.parameters[0])
        result = callee(*arguments)
        if result is not None:
            b.parameters[0].result = result
    return load(_compile(module))


@lru_cache(256)
def callback(signature: Signature) -> bytes:
    """Code to load once for each handler. See Note [Exceptions in callbacks]."""
    module = Module("callback")
    handler = module.variable(HANDLER, u8, external=True).address
    with module.define(module._declare(NAME, signature)) as b:
        frame = b.var(frame_type(signature))
        for index, argument in enumerate(b.parameters):
            frame[f"argument{index}"] = argument
        with b.if_(_python(module, "Py_IsInitialized") != 0):  # a destructor may call back after Python has gone
            is_pythons = _python(module, "PyGILState_GetThisThreadState").to(boolean)
            state = _python(module, "PyGILState_Ensure")
            with b.if_(~_python(module, "PyErr_Occurred").to(boolean)):
                outcome = _python(module, "PyObject_CallFunction", handler, "K", frame.address)
                _python(module, "Py_DecRef", outcome)
                with b.if_(~(outcome.to(boolean) | is_pythons)):  # this thread has no Python caller to tell
                    _python(module, "PyErr_WriteUnraisable", None)
            _python(module, "PyGILState_Release", state)
        b.ret(frame.result if signature.result else None)
    return _compile(module)
