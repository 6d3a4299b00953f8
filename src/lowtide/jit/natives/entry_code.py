"""Build the entry of native functions, which follows a plan that `plans.py` makes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Final

from lowtide.builder import values
from lowtide.builder.array_types import ANY_ORDER
from lowtide.builder.builder import Builder
from lowtide.builder.complex_numbers import complex64, complex128
from lowtide.builder.module import Module
from lowtide.builder.types import FixedArray, Pointer, Struct, Type, boolean, f32, f64, i8, i16, i32, i64, ptr, u8, u64
from lowtide.builder.values import Value
from lowtide.jit import trampoline_code
from lowtide.jit.buffers import STRIDED, WITH_FORMAT
from lowtide.jit.c_api import call_c
from lowtide.jit.frames import NAME, NONE, TAKES_FRAME, frame_type
from lowtide.jit.natives import plans
from lowtide.jit.trampoline_code import VIEW, has_listed_format
from lowtide.jit.traps.exports import call_export
from lowtide.jit.traps.state import CALL

_EQUAL: Final = 2  # `Py_EQ`

# One call: the next step, the buffers that have been taken, and the frame.
_CALL: Final = Struct(
    "Call",
    step=Pointer(plans.STEP),
    dtype_name=ptr,
    view_count=i64,
    views=FixedArray(VIEW, plans.MOST_ARRAYS),
    frame=FixedArray(u8, plans.LARGEST_FRAME),
)


def entry(catches: bool) -> Module:
    return _Generator(catches).module


class _Generator:
    def __init__(self, catches: bool) -> None:
        self.module = Module("native_entry", checks=False)
        self._python = partial(call_c, self.module)
        self._none = trampoline_code.address_of(self.module, NONE)
        self._invoke = trampoline_code.define_invoker(self.module, "invoke", TAKES_FRAME, catches)
        self._define_take()
        self._define_give()
        self._define_is_current()
        self._define_entry()

    @contextmanager
    def _function(self, name: str, result: Type, *parameters: Type) -> Iterator[Builder]:
        with self.module.define(self.module.declare(name, result, parameters, export=name == NAME)) as b:
            yield b

    @staticmethod
    def _next_step(call: Value) -> tuple[Any, Value]:
        """Give the next step, and its place in the frame."""
        step = call.step
        call.step = step + 1
        return step, call.frame.address.to(Pointer(u8)) + step.offset

    def _define_take(self) -> None:
        """Convert one argument, and say whether it suited its step."""
        with self._function("take", boolean, Pointer(_CALL), ptr) as b:
            self._take, (call, source), python = b.function, b.parameters, self._python
            step, place = self._next_step(call)
            with b.if_(step.action == plans.CONSTANT):
                b.ret(source == step.object)
            python("Py_DecRef", python_class := python("PyObject_Type", source))
            with b.if_(python_class != step.object):
                b.ret(False)
            with b.switch(step.action):
                with b.case(plans.ARRAY):
                    self._take_array(b, call, step, source, place.to(Pointer(i64)))
                with b.case(plans.TUPLE):
                    with b.if_(python("PyTuple_Size", source) != step.size):
                        b.ret(False)
                    with b.for_range(step.size) as n, b.if_(~self._take(call, python("PyTuple_GetItem", source, n))):
                        b.ret(False)
                    b.ret(True)
                with b.case(plans.BOOLEAN):
                    place[0] = (python("PyObject_IsTrue", source) > 0).to(u8)
                with b.case(plans.INTEGER):
                    number = python("PyLong_AsLongLong", source)
                    with b.if_((number < step.least) | (number > step.most)):
                        b.ret(False)
                    _store_by_size(b, step, place, number, i64, i32, i16, i8)
                with b.case(plans.UNSIGNED):
                    index = python("PyNumber_Index", source)
                    with b.if_(index.to(boolean)):
                        place.to(Pointer(u64))[0] = python("PyLong_AsUnsignedLongLong", index)
                        python("Py_DecRef", index)
                with b.case(plans.FLOAT):
                    _store_by_size(b, step, place, python("PyFloat_AsDouble", source), f64, f32)
                with b.case(plans.COMPLEX):
                    _store_by_size(b, step, place, python("PyComplex_AsCComplex", source), complex128, complex64)
            b.ret(~python("PyErr_Occurred").to(boolean))

    def _take_array(self, b: Builder, call: Value, step: Value, source: Value, words: Value) -> None:
        python, view, has_dtype = self._python, b.address_of(call.views, call.view_count), step.dtype.to(boolean)
        with b.if_(has_dtype):
            dtype = python("PyObject_GetAttr", source, call.dtype_name)
            is_same = b.any(
                dtype == step.dtype, lambda: python("PyObject_RichCompareBool", dtype, step.dtype, _EQUAL) > 0
            )
            python("Py_DecRef", dtype)
            with b.if_(~is_same):
                b.ret(False)
        flags = b.select(has_dtype, b.const(STRIDED, i32), STRIDED | WITH_FORMAT)
        with b.if_(python("PyObject_GetBuffer", source, view, flags) != 0):
            b.ret(False)
        call.view_count += 1
        with b.if_((view.ndim.to(i64) != step.size) | ((view.readonly != 0) & (step.most != 0))):
            b.ret(False)
        with b.if_(b.all(~has_dtype, lambda: ~has_listed_format(view, step.letters.to(u64)))):
            b.ret(False)
        words[0] = view.buf.to(i64)
        with b.for_range(step.size) as axis:
            words[1 + axis], words[1 + step.size + axis] = view.shape[axis], view.strides[axis]
        # A version for any strides leaves a contiguous array to one that is faster.
        is_contiguous = python("PyBuffer_IsContiguous", view, step.least.to(i8)) != 0
        b.ret(is_contiguous != (step.least == ord(ANY_ORDER)))

    def _define_give(self) -> None:
        """Make the object for a result. Its numbers have Python's own widths."""
        with self._function("give", ptr, Pointer(_CALL)) as b:
            self._give, [call], python = b.function, b.parameters, self._python
            step, place = self._next_step(call)
            words, floats = place.to(Pointer(i64)), place.to(Pointer(f64))
            makers: dict[int, Callable[[], object]] = {
                plans.CONSTANT: lambda: python("Py_NewRef", step.object),
                plans.BOOLEAN: lambda: python("PyBool_FromLong", (place[0] & 1).to(i64)),
                plans.INTEGER: lambda: python("PyLong_FromLongLong", words[0]),
                plans.FLOAT: lambda: python("PyFloat_FromDouble", floats[0]),
                plans.COMPLEX: lambda: python("PyComplex_FromDoubles", floats[0], floats[1]),
            }
            with b.switch(step.action):
                with b.case(plans.UNSIGNED):  # in 128 bits, since it may be a negative int instead
                    with b.if_(words[1] < 0):
                        b.ret(python("PyLong_FromLongLong", words[0]))
                    b.ret(python("PyLong_FromUnsignedLongLong", words[0].to(u64)))
                for action, make in makers.items():
                    with b.case(action):
                        b.ret(make())
            whole = python("PyTuple_New", step.size)
            with b.for_range(step.size) as n:
                item = self._give(call)
                with b.if_(~(item.to(boolean) & whole.to(boolean))):  # there is no memory
                    python("Py_DecRef", item)
                    python("Py_DecRef", whole)
                    b.ret(None)
                python("PyTuple_SetItem", whole, n, item)
            with b.if_(step.object == self._none):
                b.ret(whole)
            b.ret(python("PyObject_CallFunction", step.object, "(N)", whole))

    def _define_is_current(self) -> None:
        """Whether each name that the code takes as constant still has its value."""
        with self._function("is_current", boolean, ptr) as b:
            self._is_current, python = b.function, self._python
            for which, getter in (
                (plans.CONSTANT_ITEMS, "PyDict_GetItem"),
                (plans.CONSTANT_ATTRIBUTES, "PyObject_GetAttr"),
            ):
                rows = python("PyTuple_GetItem", b.parameters[0], which)
                with b.for_range(python("PyTuple_Size", rows)) as n:
                    row = python("PyTuple_GetItem", rows, n)
                    holder, key, value = (python("PyTuple_GetItem", row, column) for column in range(3))
                    found = python(getter, holder, key)
                    if which == plans.CONSTANT_ATTRIBUTES:
                        python("Py_DecRef", found)
                    with b.if_(found != value):
                        b.ret(False)
            b.ret(True)

    def _define_entry(self) -> None:
        with self._function(NAME, ptr, ptr, Pointer(ptr), i64, ptr) as b:
            (self_, objects, count, keywords), python = b.parameters, self._python
            plan = python("PyBytes_AsString", python("PyTuple_GetItem", self_, plans.PLAN_BYTES)).to(
                Pointer(plans.PLAN)
            )
            call = values.new_variable(b._unit, _CALL)  # which is too large to clear
            call.step, call.dtype_name, call.view_count = plan.first.address, plan.dtype_name, 0
            suits = b.var((count == plan.argument_count) & ~keywords.to(boolean))
            with b.for_range(count) as n, b.if_(suits):
                suits.set(self._take(call.address, objects[n]))
            suits.set(b.all(suits, lambda: self._is_current(self_)))
            with b.if_(suits):
                outer = b.var(frame_type(TAKES_FRAME))
                outer.argument0, outer.callee = call.frame.address, plan.callee.to(TAKES_FRAME)
                record, releases_gil = b.var(CALL), plan.releases_gil != 0
                record.cannot_trap = plan.cannot_trap != 0
                call_export(
                    self.module, "lowtide.guard_with", record.address, self._invoke, outer.address, releases_gil
                )
            with b.for_range(call.view_count) as n:
                python("PyBuffer_Release", b.address_of(call.views, n))
            with b.if_(suits):
                with b.if_(python("PyErr_Occurred").to(boolean)):
                    b.ret(None)
                b.ret(self._give(call.address))
            python("PyErr_Clear")
            fallback = python("PyTuple_GetItem", self_, plans.FALLBACK)
            b.ret(python("PyObject_Vectorcall", fallback, objects, count, keywords))


def _store_by_size(b: Builder, step: Value, place: Value, number: Value, *types: Type) -> None:
    """Store a number as whichever of some types has the step's size."""
    for type_ in types:
        with b.if_(step.size == type_.size):
            place.to(Pointer(type_))[0] = number.to(type_)
