"""Generate the calls of macOS that POSIX does not settle, or that it lacks."""

from typing import Any, Final

from lowtide.builder.builder import Builder
from lowtide.builder.module import Module
from lowtide.builder.types import FixedArray, Pointer, Struct, i16, i32, i64, ptr, u16, u32, u64
from lowtide.builder.values import Value
from lowtide.jit.hosts.darwin.traps import SIGNALS
from lowtide.jit.hosts.posix.code import SIGNATURES, Context, PosixCode

_EVENT: Final = Struct("kevent", identity=u64, filter=i16, flags=u16, options=u32, data=i64, user=ptr)
_TIMER_FILTER, _ADD, _DELETE = -7, 1, 2
_BLOCK_SIGNALS, _ALL_SIGNALS, _INTERRUPTED = 1, 0xFFFFFFFF, 4
_MACHINE_CONTEXT: Final = 48  # where a `ucontext_t` points at the registers
_THREAD_STACK_SIZE: Final = 8 << 20  # as on Linux; the default is a sixteenth of that


class _DarwinCode(PosixCode):
    signals = SIGNALS
    context = Context(program_counter=272, stack_pointer=264, first_argument=16, link_register=256)
    monotonic_clock = 8  # CLOCK_UPTIME_RAW, since CLOCK_MONOTONIC counts only microseconds
    errno_location = "__error"
    signatures = SIGNATURES | {
        "__assert_rtn": (None, [ptr, ptr, u32, ptr]),
        "kevent": (i32, [i32, ptr, i32, ptr, i32, ptr]),
        "mach_task_self": (u32, []),
        "os_unfair_lock_lock": (None, [ptr]),
        "os_unfair_lock_unlock": (None, [ptr]),
        "pthread_attr_init": (i32, [ptr]),
        "pthread_attr_setstacksize": (i32, [ptr, u64]),
        "pthread_sigmask": (i32, [i32, ptr, ptr]),
        "semaphore_create": (i32, [u32, ptr, i32, i32]),
        "semaphore_signal": (i32, [u32]),
        "semaphore_wait": (i32, [u32]),
    }

    def registers(self, context: Value) -> Any:
        return context.to(Pointer(Pointer(u64)))[_MACHINE_CONTEXT // 8]

    def may_be_a_fault(self, info: Any) -> Any:
        """The code does not say: that of a trap is zero, and that of a signal which was sent may be a fault's."""
        return info.number != 0

    def start_thread(self, b: Builder, function: Value, argument: Value) -> Any:
        attributes = b.var(FixedArray(u64, 8)).address
        self.call("pthread_attr_init", attributes)
        self.call("pthread_attr_setstacksize", attributes, _THREAD_STACK_SIZE)
        return self.call("pthread_create", b.var(u64).address, attributes, function, argument) == 0

    def lock(self, lock: Value) -> None:
        self.call("os_unfair_lock_lock", lock)

    def unlock(self, lock: Value) -> None:
        self.call("os_unfair_lock_unlock", lock)

    # Mach's semaphores, since `sem_init` always fails.

    def start_semaphore(self, semaphore: Value) -> None:
        self.call("semaphore_create", self.call("mach_task_self"), semaphore, 0, 0)

    def wait(self, semaphore: Value) -> None:
        self.call("semaphore_wait", semaphore.to(Pointer(u32))[0])

    def post(self, semaphore: Value) -> None:
        self.call("semaphore_signal", semaphore.to(Pointer(u32))[0])

    def set_timer(self, b: Builder, thread: Any, milliseconds: Any) -> None:
        event = b.var(_EVENT)
        event.identity, event.filter, event.data = thread.identity, _TIMER_FILTER, milliseconds
        event.flags = b.select(milliseconds != 0, b.const(_ADD, u16), _DELETE)
        self.call("kevent", thread.timer.to(u64).to(i32), event.address, 1, None, 0, None)

    def define_handlers(self, process: Any) -> None:
        super().define_handlers(process)
        module = self.module
        with module.define(module.declare("lowtide.pass_on_timers", ptr, [u64])) as b:
            queue, event = b.parameters[0].to(i32), b.var(_EVENT)
            self.call("pthread_sigmask", _BLOCK_SIGNALS, b.var(b.const(_ALL_SIGNALS, u32)).address, None)
            with b.while_(True):
                with b.if_(self.call("kevent", queue, None, 0, event.address, 1, None) > 0):
                    self.call("pthread_kill", event.identity, process.stop_signal)
                with b.elif_(lambda: self.errno()[0] != _INTERRUPTED):
                    b.ret(None)
        with module.define(module.declare("__assert_fail", None, [ptr, ptr, u32, ptr])) as b:  # which the guard calls
            condition, file, line, function = b.parameters
            self.call("__assert_rtn", function, file, line, condition)


def chain_module() -> Module:
    return _DarwinCode(Module("chain")).define_chain()


CODE: Final = _DarwinCode
