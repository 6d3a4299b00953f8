"""Generate the guard that calls go through, and what the system's handlers call. See Note [Leaving compiled code].

That calls nothing that allocates, until it knows that the thread was in compiled code.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from signal import SIGSEGV
from typing import Any, Final

from lowtide.builder.builder import Builder
from lowtide.builder.module import Module
from lowtide.builder.types import FixedArray, Pointer, Signature, Struct, Type, boolean, i32, i64, ptr, u8, u64
from lowtide.builder.values import Value
from lowtide.jit import hosts
from lowtide.jit.c_api import call_c
from lowtide.jit.hosts.interface import EXECUTABLE, READ_ONLY, SystemCode
from lowtide.jit.traps.code_map import COMPILED, FOREIGN, LENGTH_BITS, SUPPORT, UNIT_BITS
from lowtide.jit.traps.exports import EXPORTS, call_export
from lowtide.jit.traps.stack_walk import define_divert_return
from lowtide.jit.traps.state import (
    ABORTED,
    CALL,
    FAULT,
    FREED,
    OUT_OF_STACK,
    PROCESS,
    RAISED,
    THREAD,
    THROWN,
)

_Thread, _Call = Pointer(THREAD), Pointer(CALL)
_Node: Final = Pointer(Struct("Node", range=u64, next=ptr))

_SHORT_GAP, _LONG_GAP = 1000, 20_000  # nanoseconds between calls
_PERIOD_BITS: Final = 22  # of a time in nanoseconds
_CHECKS_PER_PERIOD: Final = 32
_PATIENCE: Final = 50  # milliseconds; see Note [Stopping at a safe place]
_GRACE: Final = 1_000_000_000  # nanoseconds; see Note [Called back by a library]
_THROW_DEPTH: Final = 5  # the handler, two frames of `std::terminate`, `__cxa_throw`, and what called that
_LONGEST_INSTRUCTION: Final = 16
_NEAR: Final = 1 << 16  # bytes from a stack's end, within which a fault means that it has run out


def guard_module() -> Module:
    return _Generator().module


def terminate_module() -> Module:
    """A handler for C++'s `std::terminate`, which stops compiled code with the exception that found no `catch`."""
    module, handler_type = Module("terminate"), Signature(None)
    previous: Any = module.variable("previous", handler_type)
    process: Any = module.variable("lowtide.process", PROCESS, external=True)
    with module.define(handler := module.declare("handler", None)) as b:
        has_exception = call_c(module, "__cxa_current_exception_type").to(boolean)
        is_in_call = call_export(module, "lowtide.is_in_call")
        with b.if_(b.all(has_exception, lambda: b.any(is_in_call, lambda: call_export(module, "lowtide.threw_bare")))):
            with b.try_():
                call_c(module, "__cxa_rethrow")
            with b._catch_anything() as (is_value, payload):
                call_c(module, "__cxa_end_catch")  # since to terminate counts as a catch too
                report = THROWN, None, is_value.to(i64), payload
                with b.if_(is_in_call):
                    call_export(module, "lowtide.stop", *report)
                process.leave_unguarded(None, False, *report)
        previous.get()()
    with module.define(module.declare("install", None)):
        previous.set(module.declare("_ZSt13set_terminatePFvvE", handler_type, [handler_type])(handler))
    return module


class _Generator:
    """Each `_define` method builds one function. Those that others call keep it in an attribute."""

    def __init__(self) -> None:
        self.module = Module("guard")
        self._c = partial(call_c, self.module)
        self._system: SystemCode = hosts.part("code").CODE(self.module)
        self._process: Any = self.module.variable("lowtide.process", PROCESS)
        self._define_kind_of_code()
        self._define_protect_code()
        self._define_set_waiting()
        self._define_let_library_finish()
        self._define_resume()
        self._define_handlers_changed()
        self._define_raise_orphan()
        self._define_guard_with()
        self._define_guard()
        self._define_guard_for_c()
        self._define_stop()
        self._define_aborts()
        self._define_call_back()
        self._define_on_stop()
        self._define_wait_for_code()
        self._define_catch_fault()
        self._define_on_interrupt()
        self._system.define_handlers(self._process)

    @contextmanager
    def _function(self, name: str, result: Type | None = None, *parameters: Type) -> Iterator[Builder]:
        signature = EXPORTS.get(name, (result, parameters))
        with self.module.define(self.module.declare(name, *signature)) as b:
            yield b

    def _this_thread(self) -> Any:
        return self._system.this_thread(self._process).to(_Thread)

    def _current_call(self, b: Builder) -> tuple[Any, Any]:
        """This thread's record and its current call, either of which may be null."""
        thread, call = self._this_thread(), b.var(_Call)
        with b.if_(thread.to(boolean)):
            call.set(thread.call)
        return thread, call.get()

    def _has_interrupt(self, thread: Value) -> Any:
        return self._process.is_interrupted & (thread == self._process.main_thread)

    # The map of code.

    @contextmanager
    def _each_range(self, b: Builder) -> Iterator[tuple[Value, Value, Value]]:
        """Loop over the start, the size and the kind of each range of generated code."""
        node = b.var(self._process.code_map.to(_Node))
        with b.while_(lambda: node.next.to(boolean)):
            node.set(node.next.to(_Node))
            word = node.range
            start, length = word >> LENGTH_BITS + 1, word >> 1 & (1 << LENGTH_BITS) - 1
            yield start << UNIT_BITS, length << UNIT_BITS, (word & 1) + COMPILED

    def _define_kind_of_code(self) -> None:
        with self._function("lowtide.kind_of_code") as b:
            self._kind_of_code = b.function
            with self._each_range(b) as (start, size, kind), b.if_(b.parameters[0] - start < size):
                b.ret(kind)
            b.ret(FOREIGN)

    def _define_protect_code(self) -> None:
        """Set the access to all compiled code. The caller holds the lock."""
        with self._function("lowtide.protect_code") as b:
            self._protect_code = b.function
            [access], head = b.parameters, self._process.code_map.to(_Node)
            head.range = 1
            self._system.sleep(0)  # a system call, so that other processors see that before any range is read
            with self._each_range(b) as (start, size, kind), b.if_(kind == COMPILED):
                self._system.protect(b, start, size, access)
            head.range = 0
            self._process.is_code_blocked = access == READ_ONLY

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self._system.lock(self._process.lock.address)
        yield
        self._system.unlock(self._process.lock.address)

    def _define_set_waiting(self) -> None:
        """Start or end a thread's wait to come back to compiled code. See Note [Stopping at a safe place]."""
        with self._function("lowtide.set_waiting") as b:
            self._set_waiting = b.function
            (thread, is_waiting), process = b.parameters, self._process
            with b.if_(~(is_waiting | thread.is_waiting)):
                b.ret()
            with self._locked():
                process.waiting += is_waiting.to(i32) - thread.is_waiting.to(i32)
                thread.is_waiting = is_waiting
                with b.if_(is_waiting | (process.waiting == 0)):
                    self._protect_code(b.select(is_waiting, b.const(READ_ONLY, i32), EXECUTABLE))
                self._set_timer(b, thread, is_waiting)

    def _set_timer(self, b: Builder, thread: Value, is_on: object) -> None:
        """Start or stop the timer that keeps sending the thread its stop."""
        with b.if_(thread.has_timer):
            self._system.set_timer(b, thread, b.select(is_on, 2 * _PATIENCE, 0))

    def _define_let_library_finish(self) -> None:
        """Whether code that has raised must go on for now. See Note [Called back by a library]."""
        divert_return = define_divert_return(self._system, self._kind_of_code)
        with self._function("let_library_finish", boolean, _Thread, _Call) as b:
            self._let_library_finish = b.function
            thread, call = b.parameters
            with b.if_(call.deadline == 0):
                with b.if_(~b.all(call.cause == RAISED, thread.has_timer, lambda: divert_return(call.stack))):
                    b.ret(False)
                call.deadline = self._now(b) + _GRACE
            self._set_timer(b, thread, True)
            b.ret(self._now(b) < call.deadline)

    # Calls into compiled code, and back.

    def _define_resume(self) -> None:
        """Make a call the current one, once Python's handler has dealt with any interrupt."""
        with self._function("resume", None, _Thread, _Call) as b:
            self._resume = b.function
            thread, call = b.parameters
            thread.call = call
            with b.while_(lambda: self._has_interrupt(thread) & (call.cause == 0)):
                thread.call = None
                self._process.is_interrupted = False
                state = self._c("PyGILState_Ensure")
                with b.if_(self._c("PyErr_CheckSignals") != 0):
                    call.cause = RAISED
                self._c("PyGILState_Release", state)
                thread.call = call

    def _define_handlers_changed(self) -> None:
        """Whether something has replaced one of the signal handlers, as `signal.signal` and `faulthandler` do.

        To ask takes system calls. So a call does not ask if it follows another too closely for Python to have
        installed a handler in between, nor if it follows fairly closely and many have asked of late.
        """
        with self._function("handlers_changed", boolean, boolean) as b:
            self._handlers_changed = b.function
            [cannot_trap], process = b.parameters, self._process
            now, before = self._now(b), process.last_call
            process.last_call = now
            least_gap = b.select(process.checks < _CHECKS_PER_PERIOD, b.const(_SHORT_GAP, i64), _LONG_GAP)
            with b.if_(now >> _PERIOD_BITS != before >> _PERIOD_BITS):
                process.checks = 0
            with b.elif_(lambda: (now - before < least_gap) & (cannot_trap | ~process.was_check_partial)):
                b.ret(False)
            process.checks += 1
            process.was_check_partial = cannot_trap
            with b.if_(self._system.has_lost_a_handler(b, process)):
                b.ret(True)
            process.last_call = self._now(b)
            b.ret(False)

    def _now(self, b: Builder) -> Any:
        return self._system.now(b, self._process)

    def _define_guard(self) -> None:
        """Call `body(frame)`, perhaps without the GIL. If it is stopped, return with a Python exception set."""
        with self._function("lowtide.guard") as b:
            call_export(self.module, "lowtide.guard_with", b.var(CALL).address, *b.parameters)

    def _define_guard_with(self) -> None:
        """As the guard, but the caller gives the call's record, cleared."""
        with self._function("lowtide.guard_with") as b:
            (call, body, frame, releases_gil), process, c = b.parameters, self._process, self._c
            with b.if_(~self._this_thread().to(boolean) | self._handlers_changed(call.cannot_trap)):
                with b.if_(self._call_python(b, process.prepare, None)):
                    b.ret()
            thread = self._this_thread()
            outer, call.stack = thread.call, b.var(u8).address.to(u64)
            with b.if_(releases_gil):
                call.python_thread = c("PyEval_SaveThread")
            # What is used after the second return is used after the first too, so it keeps its place.
            with b.if_(self._system.save_registers(call.registers.address) == 0):
                self._resume(thread, call)
                with b.if_(call.cause == 0):
                    body(frame)
            thread.call = None
            self._set_waiting(thread, False)
            with b.if_(call.deadline != 0):
                self._set_timer(b, thread, False)
            with b.if_(thread.is_reserve_open):
                thread.is_reserve_open = False
                self._system.set_reserve(thread, is_open=False)
            with b.if_(call.python_thread.to(boolean)):
                c("PyEval_RestoreThread", call.python_thread)
            with b.if_(call.cause != 0):
                process.checks = 0  # a stopped call costs far more than a check
                with b.if_(call.cause != RAISED):
                    self._call_python(b, process.report, "iyLL", call.cause, call.message, call.a, call.b)
            with b.if_(process.orphan.to(boolean)):
                call_export(self.module, "lowtide.raise_orphan")
            thread.call = outer

    def _define_raise_orphan(self) -> None:
        """Raise here any mistake that a thread of C's has left, and give whether an exception is set."""
        with self._function("lowtide.raise_orphan") as b:
            report = b.atomic_exchange(b.address_of(self._process.address, "orphan"), None)
            with b.if_(~report.to(boolean)):
                b.ret(False)
            has_raised = self._call_python(b, self._process.report, "iyLL", *report[0])
            self.module.declare("free", None, [ptr])(report)
            b.ret(has_raised)

    def _call_python(self, b: Builder, function: Value, *arguments: object) -> Value:
        """Call a function unless an exception is already set, and give whether one is set afterwards."""
        c = self._c
        state = c("PyGILState_Ensure")
        with b.if_(~c("PyErr_Occurred").to(boolean)):
            c("Py_DecRef", c("PyObject_CallFunction", function, *arguments))
        has_raised: Value = c("PyErr_Occurred").to(boolean)
        c("PyGILState_Release", state)
        return has_raised

    def _define_guard_for_c(self) -> None:
        """As the guard, for a caller that may lack the GIL, and that may go on calling after an exception."""
        with self._function("lowtide.guard_for_c") as b:
            (body, frame, releases_gil), c = b.parameters, self._c
            with b.if_(~c("PyGILState_GetThisThreadState").to(boolean)):  # there is no one to raise to
                body(frame)
                b.ret()
            has_gil = c("PyGILState_Check") != 0
            with b.if_(~b.all(has_gil, lambda: c("PyErr_Occurred").to(boolean))):
                call_export(self.module, "lowtide.guard", body, frame, releases_gil & has_gil)

    def _define_stop(self) -> None:
        """Stop the current call, as when a check fails. If it cannot be, print the message and abort."""
        with self._function("lowtide.stop") as b:
            cause, message, first, second = b.parameters
            self._stop_any_call(b, cause, message, first, second)
            self._c("dprintf", 2, message, first, second)
            self._c("dprintf", 2, "\n")
            self._c("abort")

    def _stop_any_call(self, b: Builder, *report: object) -> None:
        _, call = self._current_call(b)
        with b.if_(call.to(boolean)):
            with b.if_(call.cause == 0):
                call.cause, call.message, call.a, call.b = report
            self._system.restore_registers(call.registers.address)
        with b.if_(self._is_bare_call(b, 1)):
            self._process.leave_unguarded(None, False, *report)

    def _is_bare_call(self, b: Builder, depth: int) -> Value:
        """Whether code with no guard can be left, and one of the nearest `depth` callers is compiled code."""
        trace, found = b.var(FixedArray(u64, depth + 1)), b.var(False)
        with b.if_(self._process.leave_unguarded.to(boolean)):
            self._system.backtrace(trace.address, depth + 1)
            with b.for_range(1, depth + 1) as index:
                found |= self._kind_of_code(trace[index]) == COMPILED
        return found.get()

    def _define_aborts(self) -> None:
        """Stand in for the C library's `abort` and for what its `assert` calls, and serve `terminate_module`."""
        with self._function("lowtide.is_in_call") as b:
            b.ret(self._current_call(b)[1].to(boolean))
        with self._function("lowtide.threw_bare") as b:
            b.ret(self._is_bare_call(b, _THROW_DEPTH))
        with self._function("lowtide.abort") as b:
            self._stop_any_call(b, ABORTED, None, 0, 0)
            self._c("abort")
        with self._function("lowtide.assert_fail") as b:
            condition, file, line, _ = b.parameters
            self._stop_any_call(b, ABORTED, condition, file.to(i64), line.to(i64))
            self._c("__assert_fail", *b.parameters)
        with self._function("lowtide.assert_rtn") as b:
            function, file, line, condition = b.parameters
            call_export(self.module, "lowtide.assert_fail", condition, file, line, function)

    def _define_call_back(self) -> None:
        """Give a frame's address to a Python handler. If that raises, stop the code that made the callback."""
        with self._function("lowtide.call_back") as b:
            (handler, frame), c = b.parameters, self._c
            with b.if_(c("Py_IsInitialized") == 0):  # a destructor may call back after Python has gone
                b.ret()
            thread, call = self._current_call(b)
            with b.if_(~call.to(boolean)):
                self._call_back_unguarded(b, handler, frame)
                b.ret()
            thread.call = None
            with b.if_((frame.to(u64) - thread.reserve < 2 * thread.reserve_size) & (call.cause == 0)):
                call.cause = OUT_OF_STACK
            with b.if_(b.all(call.cause == 0, lambda: self._call_python(b, handler, "K", frame))):
                call.cause = RAISED
            self._resume(thread, call)
            with b.if_((call.cause != 0) & (call.deadline == 0)):
                trace = b.var(Struct("Backtrace", here=u64, callback=u64, caller=u64))
                self._system.backtrace(trace.address, 3)
                with b.if_(self._kind_of_code(trace.caller) == COMPILED):
                    with b.if_(~self._let_library_finish(thread, call)):
                        self._system.restore_registers(call.registers.address)
                with b.elif_(lambda: ~thread.is_waiting):  # until it returns, the library that called gets zeros
                    self._system.send_stop(self._process, thread)

    def _call_back_unguarded(self, b: Builder, handler: Value, frame: Value) -> None:
        """An exception stops the code and is left for ctypes, or is unraisable if the thread is not Python's."""
        is_foreign = ~self._c("PyGILState_GetThisThreadState").to(boolean)
        state = self._c("PyGILState_Ensure")  # which keeps a foreign thread's state, and so its exception
        has_raised = self._call_python(b, handler, "K", frame)
        with b.if_(has_raised & is_foreign):
            self._c("PyErr_WriteUnraisable", None)
        self._c("PyGILState_Release", state)
        with b.if_(b.all(has_raised & ~is_foreign, lambda: self._is_bare_call(b, 2))):
            self._process.leave_unguarded(None, False, RAISED, None, 0, 0)

    # What the system's handlers call.

    def _define_on_stop(self) -> None:
        """Stop the current call if it has a reason to, now or when it is next in compiled code."""
        with self._function("lowtide.on_stop") as b:
            [context] = b.parameters
            thread, call = self._current_call(b)
            with b.if_(b.all(call.to(boolean), lambda: (call.cause != 0) | self._has_interrupt(thread))):
                is_safe = self._kind_of_code(self._system.program_counter(context)) == COMPILED
                self._set_waiting(thread, ~is_safe)
                with b.if_(is_safe):
                    self._resume(thread, call)
                    with b.if_(b.all(call.cause != 0, lambda: ~self._let_library_finish(thread, call))):
                        self._system.restore_on_return(b, context, call.registers.address)

    def _define_wait_for_code(self) -> None:
        """Deal with a fault on compiled code that is not executable. See Note [Stopping at a safe place]."""
        with self._function("wait_for_code", None, _Thread, ptr) as b:
            self._wait_for_code = b.function
            (thread, context), process = b.parameters, self._process
            deadline = self._now(b) + _PATIENCE * 1_000_000
            with b.while_(lambda: self._now(b) < deadline):
                with b.if_(b.all(thread.to(boolean), lambda: thread.is_waiting)):
                    self._set_waiting(thread, False)
                    self._system.stop_after_fault(process, thread, context)
                    b.ret()
                with b.if_(~process.is_code_blocked):
                    b.ret()
                self._system.sleep(1000)
            with self._locked():
                self._protect_code(EXECUTABLE)

    def _define_catch_fault(self) -> None:
        """Deal with a fault if it is Lowtide's, and say whether it was. Any bad access counts as SIGSEGV."""
        with self._function("lowtide.catch_fault") as b:
            signal, address, context = b.parameters
            pc, sp = self._system.program_counter(context), self._system.stack_pointer(context)
            thread, call = self._current_call(b)
            is_access = signal == SIGSEGV
            is_fetch = is_access & (address - pc < _LONGEST_INSTRUCTION)
            with b.if_(b.all(is_fetch, lambda: self._kind_of_code(address) == COMPILED)):
                self._wait_for_code(thread, context)
                b.ret(True)
            kind, leave = self._kind_of_code(pc), self._process.leave_unguarded
            is_overflow = b.all(is_access & thread.to(boolean), lambda: self._is_overflow(thread, address, sp))
            with b.if_(is_overflow & ~(call.to(boolean) & (kind == COMPILED))):
                with b.if_(self._open_reserve(b, thread, call)):
                    b.ret(True)
            with b.if_(~(call.to(boolean) | leave.to(boolean))):
                b.ret(False)
            with b.if_(kind == FOREIGN):
                is_out_of_stack = is_overflow | is_access & (address + _NEAR - sp < 2 * _NEAR) & ~call.to(boolean)
                with b.if_(b.any(is_out_of_stack, lambda: ~self._may_leave_library(b, context, call, is_fetch))):
                    b.ret(False)
            cause = b.select(is_overflow, b.const(OUT_OF_STACK, i32), FAULT)
            cause = b.select(is_fetch & (kind == SUPPORT), FREED, cause)
            with b.if_(~call.to(boolean)):
                b.ret(leave(context, is_fetch & (kind != COMPILED), cause, None, signal.to(i64), address.to(i64)))
            with b.if_(call.cause == 0):
                call.cause, call.a, call.b = cause, signal.to(i64), address.to(i64)
            self._system.restore_on_return(b, context, call.registers.address)
            b.ret(True)

    def _may_leave_library(self, b: Builder, context: Value, call: Value, is_wild_call: Value) -> Value:
        """A routine that has yet to make a frame, such as `memcpy` or `strlen`, has nothing to leave half done."""
        judge, has_guard = self._process.may_leave_library, call.to(boolean)
        return b.any(
            is_wild_call & has_guard,
            lambda: self._kind_of_code(self._system.return_address(context)) != FOREIGN,
            lambda: b.all(judge.to(boolean) & ~is_wild_call, lambda: judge(context, has_guard)),
        )

    def _is_overflow(self, thread: Value, address: Value, sp: Value) -> Value:
        """Whether the address or the stack pointer is at the stack's end. A signal with no room has no address."""
        is_known = thread.reserve != 0
        at_end = address + _NEAR - thread.reserve < thread.reserve_size + _NEAR
        is_full = (address == 0) & (sp - thread.reserve < thread.reserve_size + _NEAR // 8)
        return is_known & (at_end | is_full) | ~is_known & (address + _NEAR - sp < 2 * _NEAR)

    def _open_reserve(self, b: Builder, thread: Value, call: Value) -> Value:
        """Let code that cannot be left go on, and give whether it can. See Note [The stack's reserve]."""
        has_reserve = (thread.reserve_size != 0) & ~thread.is_reserve_open
        with b.if_(has_reserve):
            thread.is_reserve_open = True
            self._system.set_reserve(thread, is_open=True)
            with b.if_(call.to(boolean)):
                with b.if_(call.cause == 0):
                    call.cause = OUT_OF_STACK
                self._set_waiting(thread, True)
        return has_reserve

    def _define_on_interrupt(self) -> None:
        """Note that Python has a signal to handle, which may stop the main thread's call."""
        with self._function("lowtide.on_interrupt") as b:
            self._process.is_interrupted = True
            main = self._process.main_thread
            with b.if_(b.all(main.to(boolean), lambda: main.call.to(boolean))):
                self._system.send_stop(self._process, main)
