"""As much of C++'s exceptions as the builder's `throw` and `catch` need: a type is caught only by its own name.

They are raised as GCC's are, so each kind runs the other's destructors on its way. There is no search: the first frame
with a landing pad is unwound to, and one that only tidies up raises the exception afresh.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Final

from lowtide.builder.builder import Builder
from lowtide.builder.module import Module
from lowtide.builder.types import FixedArray, Pointer, Signature, Struct, Type, boolean, i32, i64, ptr, u8, u32, u64
from lowtide.jit.hosts.windows.unwinder import FRAME, RECORD, each_frame, new_context

_TYPE: Final = Struct("type_info", table=ptr, name=ptr)
# What the unwinder knows. The thrown value follows it.
_EXCEPTION: Final = Struct(
    "_Unwind_Exception", kind=u64, delete=Signature(None, [i32, ptr]), private=FixedArray(u64, 6)
)
# What comes before that. The type is where libstdc++ has it.
_HEADER: Final = Struct(
    "Header", thrown=Pointer(_TYPE), outer=ptr, catches=i64, is_rethrown=boolean, spare=FixedArray(u64, 6)
)
_SITE: Final = Struct("CallSite", start=u32, size=u32, pad=u32)
_Exception, _Cursor = Pointer(_EXCEPTION), Pointer(Pointer(u8))

_OWN, _GCCS = int.from_bytes(b"Lowtide\0"), int.from_bytes(b"GNUCC++\0")  # the kinds
_THROWN: Final = 0x20474343  # GCC's code
_IS_UNWINDING, _IS_TARGET = 0x66, 0x20  # a record's flags
_SEARCH_ON: Final = 1
_CAUGHT_BY_ANOTHER_LANGUAGE: Final = 1
_TERMINATE: Final = Signature(None)


def build() -> Module:
    return _Generator().module


def _header(exception: Any) -> Any:
    return exception.to(Pointer(_HEADER)) - 1


class _Generator:
    """Each `_define` method builds one function or a few. It gives the one that others call."""

    def __init__(self) -> None:
        module = self.module = Module("exceptions", checks=False)
        module.variable("_ZTIx", _TYPE, initial=(None, module.string("x")), constant=True)
        self._unknown = module.variable("unknown", _TYPE, initial=(None, module.string("")), export=False)
        self._caught: Any = module.variable("caught", _Exception, thread_local=True, export=False)  # the innermost
        self._allocate = self._define_allocate()
        self._read_number = self._define_read_number()
        self._find_pad = self._define_find_pad(self._define_matches())
        self._define_personality()
        self._define_throw(self._define_raise(self._define_catch()))

    @contextmanager
    def _function(self, name: str, result: Type | None, *parameters: Type) -> Iterator[Builder]:
        with self.module.define(self.module.declare(name, result, parameters)) as b:
            yield b

    def _define_allocate(self) -> Any:
        with self._function("delete", None, i32, ptr) as b:
            self.module.declare("free", None, [ptr])(_header(b.parameters[1]))
        delete = b.function
        with self._function("__cxa_allocate_exception", _Exception, u64) as b:
            size = _HEADER.size + _EXCEPTION.size + b.parameters[0]
            exception = (self.module.declare("calloc", Pointer(_HEADER), [u64, u64])(1, size) + 1).to(_Exception)
            exception.kind, exception.delete = _OWN, delete
            b.ret(exception + 1)
        return b.function

    # The exception table, as `codegen/exception_table.py` writes it.

    def _define_read_number(self) -> Any:
        """Read a LEB128, and move the cursor on."""
        with self._function("read_number", i64, _Cursor, boolean) as b:
            (cursor, is_signed), number, shift = b.parameters, b.var(0), b.var(0)
            with b.while_(True):
                byte = cursor[0][0].to(i64)
                cursor[0] += 1
                number.set(number | (byte & 0x7F) << shift)
                shift.set(shift + 7)
                with b.if_(byte < 0x80):
                    b.ret(b.select(is_signed & (byte >= 0x40), number - (b.const(1, i64) << shift), number))
        return b.function

    def _define_matches(self) -> Any:
        """Whether an entry of the table of types stops an exception."""
        with self._function("matches", boolean, Pointer(i32), _Exception) as b:
            entry, exception = b.parameters
            with b.if_(entry[0] == 0):
                b.ret(True)
            wanted = (entry.to(Pointer(u8)) + entry[0]).to(Pointer(Pointer(_TYPE)))[0]
            compare = self.module.declare("strcmp", i32, [ptr, ptr])
            has_type = (exception.kind == _OWN) | (exception.kind == _GCCS)
            b.ret(b.all(has_type, lambda: compare(wanted.name, _header(exception).thrown.name) == 0))
        return b.function

    def _define_find_pad(self, matches: Any) -> Any:
        """Give where an exception lands in a frame, or zero, and store the selector."""
        with self._function("find_pad", u64, Pointer(FRAME), _Exception, Pointer(i64)) as b:
            frame, exception, selector = b.parameters
            start, cursor = frame.image + frame.entry[0].to(u64), b.var(frame.exception_table + 2)
            to_types = self._read_number(cursor.address, False)
            types = (cursor + to_types).to(Pointer(i32))
            cursor.set(cursor + 1)
            to_actions = self._read_number(cursor.address, False)
            actions, pad, action = cursor + to_actions, b.var(0, u64), b.var(0)
            with b.while_(lambda: (cursor < actions) & (pad == 0)):
                site = cursor.to(Pointer(_SITE))
                cursor.set(cursor + _SITE.size)
                action.set(self._read_number(cursor.address, False))
                with b.if_((frame.pc - 1 - start - site.start.to(u64) < site.size.to(u64)) & (site.pad != 0)):
                    pad.set(start + site.pad.to(u64))
            selector[0] = 0
            with b.if_((pad == 0) | (action == 0)):
                b.ret(pad)
            cursor.set(actions + (action - 1))
            with b.while_(True):  # a landing pad's actions lie side by side, and a clean-up is the last
                selector[0] = self._read_number(cursor.address, True)
                is_caught = b.all(selector[0] > 0, lambda: matches(types - selector[0], exception))
                with b.if_(is_caught | (selector[0] == 0)):
                    b.ret(pad)
                with b.if_(self._read_number(cursor.address, True) == 0):
                    b.ret(0)
        return b.function

    def _define_personality(self) -> None:
        parameters = Pointer(RECORD), u64, ptr, Pointer(FRAME)
        with self._function("__gxx_personality_seh0", i32, *parameters) as b:
            record, establisher, _, frame = b.parameters
            with b.if_((record.code == _THROWN) & (record.flags & _IS_TARGET != 0)):
                frame.context.rdx = record.details[3]
            with b.if_((record.code != _THROWN) | (record.flags & _IS_UNWINDING != 0)):
                b.ret(_SEARCH_ON)
            exception, selector = record.details[0].to(_Exception), b.var(i64)
            pad = self._find_pad(frame, exception, selector.address)
            with b.if_(pad != 0):
                record.count = 4
                for index, word in enumerate([establisher, pad, selector.to(u64)], 1):
                    record.details[index] = exception.private[index] = word  # for GCC's frames on the way
                unwind = self.module.declare("RtlUnwindEx", None, [u64, u64, ptr, ptr, ptr, ptr])
                unwind(establisher, pad, record, exception, new_context(b), frame.history)
            b.ret(_SEARCH_ON)
        personality = b.function
        with self._function("__gxx_personality_v0", i32, *parameters) as b:  # for IR that was written for no system
            b.ret(personality(*b.parameters))

    # Throwing and catching.

    def _define_catch(self) -> Any:
        caught = self._caught
        with self._function("__cxa_end_catch", None) as b:
            exception = caught.get()
            header = _header(exception)
            header.catches -= 1
            with b.if_(header.catches == 0):
                caught.set(header.outer.to(_Exception))
                with b.if_(~header.is_rethrown):
                    exception.delete(0, exception)
        with self._function("__cxa_current_exception_type", ptr) as b:
            b.ret(caught.get())  # which is only ever compared with null
        with self._function("__cxa_begin_catch", ptr, _Exception) as b:
            exception = b.var(b.parameters[0])
            with b.if_(exception.kind != _OWN):
                copy = self._allocate(8) - 1
                _header(copy).thrown = self._unknown.address
                with b.if_(exception.kind == _GCCS):
                    (copy + 1).to(Pointer(u64))[0] = (exception + 1).to(Pointer(u64))[0]
                    _header(copy).thrown = _header(exception).thrown
                exception.delete(_CAUGHT_BY_ANOTHER_LANGUAGE, exception)
                exception.set(copy)
            header = _header(exception)
            with b.if_(header.catches == 0):
                header.outer = caught.get()
                caught.set(exception)
            header.catches, header.is_rethrown = header.catches + 1, False
            b.ret(exception + 1)
        return b.function

    def _define_raise(self, begin_catch: Any) -> Any:
        """Windows would walk on blindly through code with a collector, so first make sure that there is a pad."""
        module = self.module
        on_terminate: Any = module.variable("on_terminate", _TERMINATE, export=False)
        with self._function("terminate", None) as b:
            module.declare("dprintf", i32, [i32, ptr, ...])(2, "lowtide: an exception was thrown, and not caught\n")
            module.declare("abort", None)()
        terminate = b.function
        with self._function("_ZSt13set_terminatePFvvE", _TERMINATE, _TERMINATE) as b:
            earlier = on_terminate.get()
            on_terminate.set(b.parameters[0])
            b.ret(b.select(earlier.to(boolean), earlier, terminate))
        with self._function("_Unwind_Resume", None, _Exception) as b:
            [exception], selector, file = b.parameters, b.var(i64), b.var(ptr)
            file_of = module.declare("RtlPcToFileHeader", ptr, [u64, ptr])
            with each_frame(module, b) as frame:
                is_compiled = frame.handler.to(boolean) & ~file_of(frame.pc, file.address).to(boolean)
                with b.if_(b.all(is_compiled, lambda: self._find_pad(frame.address, exception, selector.address) != 0)):
                    module.declare("RaiseException", None, [u32, u32, u32, ptr])(
                        _THROWN, 0, 1, b.var(exception).address
                    )
            begin_catch(exception)
            b.select(on_terminate.to(boolean), on_terminate.get(), terminate)()
        return b.function

    def _define_throw(self, raise_: Any) -> None:
        with self._function("__cxa_throw", None, _Exception, Pointer(_TYPE), ptr) as b:
            exception = b.parameters[0] - 1
            _header(exception).thrown = b.parameters[1]
            raise_(exception)
        with self._function("__cxa_rethrow", None):
            _header(self._caught.get()).is_rethrown = True
            raise_(self._caught.get())
