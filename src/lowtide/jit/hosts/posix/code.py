"""Generate the calls of POSIX that the guard and the pool make, and the signal handlers."""

from collections.abc import Iterator
from contextlib import contextmanager
from signal import SIGBUS, SIGSEGV
from typing import Any, Final, NamedTuple

from lowtide.builder.builder import Builder
from lowtide.builder.module import Module
from lowtide.builder.types import Pointer, Signature, Struct, i32, i64, ptr, u8, u32, u64
from lowtide.builder.values import Value
from lowtide.jit.hosts.interface import NO_ACCESS, WRITABLE, SystemCode
from lowtide.jit.hosts.posix.traps import INTERRUPTS, SIG_DFL, SIG_IGN, SIGNALS, TRAPS_OF_INSTRUCTIONS, Signals
from lowtide.jit.traps.exports import call_export
from lowtide.jit.traps.state import HANDLER

TIME: Final = Struct("timespec", seconds=i64, nanoseconds=i64)
SIGNATURES: Final[dict[str, tuple[Any, list[Any]]]] = {
    "_Unwind_Backtrace": (i32, [ptr, ptr]),
    "_Unwind_GetCFA": (u64, [ptr]),
    "_Unwind_GetIP": (u64, [ptr]),
    "_longjmp": (None, [ptr, i32]),
    "_setjmp": (i32, [ptr]),
    "backtrace": (i32, [ptr, i32]),
    "clock_gettime": (i32, [i32, ptr]),
    "mprotect": (i32, [u64, u64, i32]),
    "pthread_create": (i32, [ptr, ptr, ptr, ptr]),
    "pthread_getspecific": (ptr, [u64]),
    "pthread_kill": (i32, [u64, i32]),
    "raise": (i32, [i32]),
    "sigaction": (i32, [i32, ptr, ptr]),
    "signal": (u64, [i32, u64]),
    "usleep": (i32, [u32]),
}

_TAKES_SIGNAL: Final = Signature(None, [i32, ptr, ptr])
_GO_ON, _END_OF_STACK = 0, 5


class Context(NamedTuple):
    """Where a signal handler finds some of the interrupted code's registers, as offsets."""

    program_counter: int
    stack_pointer: int
    first_argument: int
    link_register: int | None  # or None, if a call pushes its return address


class PosixCode(SystemCode):
    signals: Signals
    context: Context
    monotonic_clock: int
    errno_location: str

    def registers(self, context: Value) -> Any:
        """The words that the offsets of `context` are into."""
        return context.to(Pointer(u64))

    def may_be_a_fault(self, info: Any) -> Any:
        """Whether the processor may have raised a signal, given its information."""
        return info.code > 0

    def errno(self) -> Any:
        return self.module.declare(self.errno_location, Pointer(i32))()

    def this_thread(self, process: Any) -> Any:
        return self.call("pthread_getspecific", process.thread_key)

    def start_thread(self, b: Builder, function: Value, argument: Value) -> Any:
        return self.call("pthread_create", b.var(u64).address, None, function, argument) == 0

    def sleep(self, microseconds: int) -> None:
        self.call("usleep", microseconds)

    def now(self, b: Builder, process: Any) -> Any:
        time = b.var(TIME)
        self.call("clock_gettime", self.monotonic_clock, time.address)
        return time.seconds * 1_000_000_000 + time.nanoseconds

    def protect(self, b: Builder, start: Value, size: Value, access: Value) -> None:
        self.call("mprotect", start, size, access)

    def set_reserve(self, thread: Any, is_open: bool) -> None:
        self.call("mprotect", thread.reserve, thread.reserve_size, WRITABLE if is_open else NO_ACCESS)

    def send_stop(self, process: Any, thread: Any) -> None:
        self.call("pthread_kill", thread.identity, process.stop_signal)

    def save_registers(self, buffer: Value) -> Any:
        return self.call("_setjmp", buffer)

    def restore_registers(self, buffer: Value) -> None:
        self.call("_longjmp", buffer, 1)

    def restore_on_return(self, b: Builder, context: Value, buffer: Value) -> None:
        """The system then restores the signal mask and the float modes."""
        places, registers = self.context, self.registers(context)
        spare_stack = b.var(u8).address.to(u64) >> 4 << 4  # the handler will have no more use for it
        registers[places.stack_pointer // 8] = spare_stack - (8 if places.link_register is None else 0)
        registers[places.first_argument // 8] = buffer.to(u64)
        registers[places.program_counter // 8] = self.module.declare("_longjmp", *SIGNATURES["_longjmp"]).to(u64)

    def program_counter(self, context: Value) -> Any:
        return self.registers(context)[self.context.program_counter // 8]

    def stack_pointer(self, context: Value) -> Any:
        return self.registers(context)[self.context.stack_pointer // 8]

    def return_address(self, context: Value) -> Any:
        link = self.context.link_register
        return self.stack_pointer(context).to(Pointer(u64))[0] if link is None else self.registers(context)[link // 8]

    def backtrace(self, addresses: Value, count: int) -> None:
        self.call("backtrace", addresses, count)

    def define_stack_walk(self, visit: Value) -> Value:
        module = self.module
        with module.define(each := module.declare("visit_context", i32, [ptr, ptr])) as b:
            context, state = b.parameters
            goes_on = visit(state, self.call("_Unwind_GetIP", context), self.call("_Unwind_GetCFA", context))
            b.ret(b.select(goes_on, b.const(_GO_ON, i32), _END_OF_STACK))
        with module.define(module.declare("walk_stack", None, [ptr])) as b:
            self.call("_Unwind_Backtrace", each.to(ptr), b.parameters[0])
        return b.function

    def has_lost_a_handler(self, b: Builder, process: Any) -> Any:
        action, is_lost = b.var(self.signals.action), b.var(False)
        with b.for_range(b.select(process.was_check_partial, len(TRAPS_OF_INSTRUCTIONS), 0), len(SIGNALS)) as index:
            expected = process.handlers.address.to(Pointer(HANDLER))[index]
            self.call("sigaction", expected.signal, None, action.address)
            with b.if_((action.handler != expected.code) | (action.flags != expected.flags)):
                is_lost.set(True)
        return is_lost.get()

    # Signal handlers. They call nothing that allocates, until they know that the thread was in compiled code.

    def _on_signal(self) -> Value:
        """Its last parameter is the action that the handler took the place of."""
        parameters = [i32, Pointer(self.signals.information), ptr, Pointer(self.signals.action)]
        return self.module.declare("lowtide.on_signal", None, parameters)

    def define_chain(self) -> Module:
        """Make this module a handler to load once for each one that it replaces, whose action goes in `previous`."""
        module = self.module
        previous = module.variable("previous", self.signals.action)
        with module.define(module.declare("handler", None, [i32, Pointer(self.signals.information), ptr])) as b:
            self._on_signal()(*b.parameters, previous.address)
        return module

    def define_handlers(self, process: Any) -> None:
        module = self.module
        with module.define(module.declare("lowtide.on_stop_signal", None, [i32, ptr, ptr])) as b, self._keeping_errno():
            call_export(module, "lowtide.on_stop", b.parameters[2])
        with module.define(self._on_signal()) as b, self._keeping_errno():
            signal, info, context, previous = b.parameters
            is_interrupt = b.any(*(signal == each for each in INTERRUPTS))
            is_fault = ~is_interrupt & self.may_be_a_fault(info)
            kind = b.select(signal == SIGBUS, b.const(SIGSEGV, i32), signal)
            with b.if_(~b.all(is_fault, lambda: call_export(module, "lowtide.catch_fault", kind, info.place, context))):
                self._pass_on(b, signal, info, context, previous)
            with b.if_(is_interrupt):
                call_export(module, "lowtide.on_interrupt")

    @contextmanager
    def _keeping_errno(self) -> Iterator[None]:
        errno = self.errno()
        saved = errno[0]
        yield
        errno[0] = saved

    def _pass_on(self, b: Builder, signal: Value, info: Value, context: Value, previous: Value) -> None:
        with b.if_(previous.handler <= SIG_IGN):
            self.call("sigaction", signal, previous, None)
            self.call("raise", signal)
        with b.else_():
            with b.if_((previous.flags & self.signals.resets) != 0):
                self.call("signal", signal, SIG_DFL)
            previous.handler.to(_TAKES_SIGNAL)(signal, info, context)
