"""Generate what leaves compiled code that has no guard, and judges the C library. See Note [Leaving with no guard]."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from signal import SIGKILL
from typing import Any, Final

from lowtide.builder.builder import Builder
from lowtide.builder.module import Module
from lowtide.builder.types import FixedArray, Pointer, Struct, Type, boolean, f64, i32, i64, ptr, u64, u128
from lowtide.builder.values import Value
from lowtide.jit.c_api import call_c
from lowtide.jit.hosts.linux.code import CODE, TIMER_SETTING
from lowtide.jit.hosts.linux.rescue import MOST_ROUTINES
from lowtide.jit.hosts.linux.traps import MONOTONIC_CLOCK
from lowtide.jit.traps.code_map import FOREIGN
from lowtide.jit.traps.exports import call_export
from lowtide.jit.traps.rescue import ALWAYS, AT_ITS_START, BY_LONGJMP
from lowtide.jit.traps.state import FREED, LEAVE_UNGUARDED, MAY_LEAVE_LIBRARY, PROCESS, REPORT, THREAD
from lowtide.support.host import machine

# The offset in a `ucontext_t` of each register that a callee must keep, by its number in DWARF.
_KEPT: Final = {
    "x86_64": {3: 128, 6: 120, 12: 72, 13: 80, 14: 88, 15: 96},
    "aarch64": {n: 184 + 8 * n for n in range(19, 30)} | {64 + n: 480 + 16 * n for n in range(8, 16)},
}[machine()]
_CONTEXT: Final = FixedArray(u128, 320)  # room for a `ucontext_t`
_ROUTINE: Final = Struct("Routine", start=u64, rule=u64)
_EVENT: Final = Struct("sigevent", value=u64, signal=i32, manner=i32, rest=FixedArray(u64, 6))
_WALK: Final = Struct(
    "Walk",
    fault=u64,  # the program counter, before which the frames are a handler's
    frames=i64,  # those of a library so far, from that one on
    routine=u64,  # the start of the last of them
    has_met_code=boolean,
    goes_past_code=boolean,
    caller=u64,  # the first address outside compiled code after that, and the registers there
    stack=u64,
    kept=FixedArray(u64, len(_KEPT)),
)
_GO_ON, _END_OF_STACK = 0, 5
_LONGEST_WALK: Final = 10  # seconds


_SIGNATURES: Final[dict[str, tuple[Type | None, list[Type]]]] = {
    "Py_AddPendingCall": (i32, [ptr, ptr]),
    "PyThread_get_thread_ident": (u64, []),
    "PyThreadState_SetAsyncExc": (i32, [u64, ptr]),
    "_Unwind_GetGR": (u64, [ptr, i32]),
    "_Unwind_GetRegionStart": (u64, [ptr]),
    "free": (None, [ptr]),
    "getcontext": (i32, [ptr]),
    "malloc": (Pointer(REPORT), [u64]),
    "setcontext": (i32, [ptr]),
    "timer_create": (i32, [i32, ptr, ptr]),
    "timer_delete": (i32, [ptr]),
}


def rescue_module() -> Module:
    return _Generator().module


class _Generator:
    def __init__(self) -> None:
        self.module = Module("rescue")
        self._system = CODE(self.module)
        self._python = partial(call_c, self.module)
        self._process: Any = self.module.variable("lowtide.process", PROCESS, external=True)
        self._visit = self._define_visit()
        may_leave_library, leave = self._define_may_leave_library(), self._define_leave(self._define_landing())
        with self.module.define(self.module.declare("install", None)):
            self._process.may_leave_library, self._process.leave_unguarded = may_leave_library, leave

    def _c(self, name: str, *arguments: object) -> Any:
        if name not in _SIGNATURES:
            return self._system.call(name, *arguments)
        return self.module.declare(name, *_SIGNATURES[name])(*arguments)

    def _is_foreign(self, pc: Value) -> Any:
        return call_export(self.module, "lowtide.kind_of_code", pc) == FOREIGN

    def _define_visit(self) -> Value:
        """Define what the unwinder calls for each frame, from the innermost outwards."""
        with self.module.define(self.module.declare("visit", i32, [ptr, Pointer(_WALK)])) as b:
            frame, walk = b.parameters
            pc = self._c("_Unwind_GetIP", frame)
            with b.if_(~self._is_foreign(pc)):
                walk.has_met_code = True
                b.ret(b.select(walk.goes_past_code, b.const(_GO_ON, i32), _END_OF_STACK))
            with b.if_(~walk.has_met_code):
                with b.if_((pc == walk.fault) | (walk.frames > 0)):
                    walk.frames += 1
                    walk.routine = self._c("_Unwind_GetRegionStart", frame)
                b.ret(_GO_ON)
            walk.caller, walk.stack = pc, self._c("_Unwind_GetCFA", frame)
            for index, number in enumerate(_KEPT):
                walk.kept[index] = self._c("_Unwind_GetGR", frame, number)
            b.ret(_END_OF_STACK)
        return b.function

    # The C library.

    def _define_may_leave_library(self) -> Value:
        """Whether a fault is in a routine that compiled code called, and that can be left."""
        routines = self.module.variable("routines", FixedArray(_ROUTINE, MOST_ROUTINES))
        with self.module.define(self.module._declare("may_leave_library", MAY_LEAVE_LIBRARY)) as b:
            context, has_guard = b.parameters
            walk = b.var(_WALK)
            walk.fault = self._system.program_counter(context)
            with self._watchdog(b):
                self._c("_Unwind_Backtrace", self._visit.to(ptr), walk.address)
            with b.if_(walk.has_met_code & (walk.frames > 0)), b.for_range(MOST_ROUTINES) as index:
                with b.if_(routines[index].start == walk.routine):
                    rule = routines[index].rule
                    is_early = (rule == AT_ITS_START) & (walk.frames == 1)
                    b.ret((rule == ALWAYS) | is_early | (rule == BY_LONGJMP) & has_guard)
            b.ret(False)
        return b.function

    @contextmanager
    def _watchdog(self, b: Builder) -> Iterator[None]:
        """The unwinder allocates, so after a fault in `malloc` it may wait for ever. Then end the process after all."""
        event, timer, setting = b.var(_EVENT), b.var(ptr), b.var(TIMER_SETTING)
        event.signal, setting.first.seconds = SIGKILL, _LONGEST_WALK
        has_timer = self._c("timer_create", MONOTONIC_CLOCK, event.address, timer.address) == 0
        with b.if_(has_timer):
            self._c("timer_settime", timer, 0, setting.address, None)
        yield
        with b.if_(has_timer):
            self._c("timer_delete", timer)

    # Code with no guard.

    def _define_leave(self, landing: Value) -> Value:
        """Go back to whatever called compiled code: when a handler returns, or at once if there is no context."""
        places = self._system.context
        with self.module.define(self.module._declare("leave_unguarded", LEAVE_UNGUARDED)) as b:
            given, is_wild_call, *why = b.parameters
            context, walk = b.select(given.to(boolean), given, b.var(_CONTEXT).address), b.var(_WALK)
            registers = self._system.registers(context)
            with b.if_(~given.to(boolean)):
                self._c("getcontext", context)
            with b.elif_(lambda: is_wild_call):
                with b.if_(self._is_foreign(self._system.return_address(context))):  # C has called freed code
                    b.ret(b.all(why[0] == FREED, lambda: self._land(b, context, landing, why)))
                self._undo_call(context)
            walk.goes_past_code = True
            self._c("_Unwind_Backtrace", self._visit.to(ptr), walk.address)
            with b.if_(b.any(walk.caller == 0, lambda: ~self._land(b, context, landing, why))):
                b.ret(False)
            for index, offset in enumerate(_KEPT.values()):
                registers[offset // 8] = walk.kept[index]
            if places.link_register is None:
                walk.stack -= 8  # where the return address still is
            else:
                registers[places.link_register // 8] = walk.caller
            registers[places.stack_pointer // 8] = walk.stack
            with b.if_(~given.to(boolean)):
                self._c("setcontext", context)
            b.ret(True)
        return b.function

    def _land(self, b: Builder, context: Value, landing: Value, why: list[Value]) -> Any:
        """Make a context go on at the start of the landing, with a report, and give whether there was room for one."""
        places, registers = self._system.context, self._system.registers(context)
        report = self._c("malloc", REPORT.size)
        with b.if_(report.to(boolean)):
            report[0] = tuple(why)
            registers[places.first_argument // 8] = report.to(u64)
            registers[places.program_counter // 8] = landing.to(u64)
        return report.to(boolean)

    def _undo_call(self, context: Value) -> None:
        """Make it seem that a call of a bad address has faulted by itself, so that the unwinder can pass it."""
        places, registers = self._system.context, self._system.registers(context)
        registers[places.program_counter // 8] = self._system.return_address(context) - 1
        if places.link_register is None:
            registers[places.stack_pointer // 8] += 8

    def _define_landing(self) -> Value:
        """Define what returns in place of the compiled code, once it has seen to the exception."""
        python, process = self._python, self._process
        with self.module.define(pending := self.module.declare("raise_pending", i32, [ptr])) as b:
            b.ret(b.select(call_export(self.module, "lowtide.raise_orphan"), b.const(-1, i32), 0))
        zeros = Struct("Zeros", integer=i64, real=f64)
        with self.module.define(self.module.declare("landing", zeros, [Pointer(REPORT)])) as b:
            [report] = b.parameters
            with b.if_(~python("PyGILState_GetThisThreadState").to(boolean)):
                self._c("free", b.atomic_exchange(b.address_of(process.address, "orphan"), report))
                self._c("Py_AddPendingCall", pending, None)
                b.ret((0, 0.0))
            thread = self._system.this_thread(process).to(Pointer(THREAD))
            with b.if_(b.all(thread.to(boolean), lambda: thread.is_reserve_open)):
                thread.is_reserve_open = False
                self._system.set_reserve(thread, is_open=False)
            state = python("PyGILState_Ensure")
            with b.if_(~python("PyErr_Occurred").to(boolean)):
                self._raise_soon(b, report)
            python("PyGILState_Release", state)
            self._c("free", report)
            b.ret((0, 0.0))
        return b.function

    def _raise_soon(self, b: Builder, report: Value) -> None:
        """Have this thread raise as soon as it next runs Python. C sees nothing, and so cannot lose the exception."""
        python = self._python
        kind = b.var(python("PyObject_CallFunction", self._process.classify, "iyLL", *report[0]))
        with b.if_(~kind.to(boolean)):  # an earlier one was waiting, and has just been raised
            kind.set(python("Py_NewRef", python("PyErr_Occurred")))
            python("PyErr_Clear")
        self._c("PyThreadState_SetAsyncExc", self._c("PyThread_get_thread_ident"), kind)
        python("Py_DecRef", kind)
