"""Generate the guard's and the pool's calls of Windows, and the handlers. See Note [Stops without signals]."""

from signal import SIGFPE, SIGILL, SIGINT, SIGSEGV
from typing import Any, Final

from lowtide.builder.builder import Builder
from lowtide.builder.types import Pointer, Signature, Struct, boolean, i32, i64, ptr, u8, u32, u64
from lowtide.builder.values import Value
from lowtide.jit.hosts.interface import EXECUTABLE, READ_ONLY, SystemCode
from lowtide.jit.hosts.windows.loading import PROTECTIONS
from lowtide.jit.hosts.windows.unwinder import CONTEXT, RECORD, aligned, each_frame
from lowtide.jit.traps.exports import call_export
from lowtide.jit.traps.state import THREAD

_SIGNATURES: Final[dict[str, tuple[Any, list[Any]]]] = {
    "AcquireSRWLockExclusive": (None, [ptr]),
    "CloseHandle": (i32, [u64]),
    "CreateSemaphoreW": (ptr, [ptr, i32, i32, ptr]),
    "GetLastError": (u32, []),
    "GetSystemTimePreciseAsFileTime": (None, [ptr]),
    "ReleaseSRWLockExclusive": (None, [ptr]),
    "ReleaseSemaphore": (i32, [ptr, i32, ptr]),
    "RtlCaptureStackBackTrace": (None, [u32, u32, ptr, ptr]),
    "SetLastError": (None, [u32]),
    "SetThreadpoolTimer": (None, [ptr, ptr, u32, u32]),
    "Sleep": (None, [u32]),
    "SwitchToThread": (i32, []),
    "TlsGetValue": (ptr, [u64]),
    "VirtualProtect": (i32, [u64, u64, u32, ptr]),
    "WaitForSingleObject": (u32, [ptr, u32]),
    "__intrinsic_setjmp": (i32, [ptr, ptr]),
    "_beginthreadex": (u64, [ptr, u32, ptr, ptr, u32, ptr]),
    "_resetstkoflw": (i32, []),
    "longjmp": (None, [ptr, i32]),
    "signal": (u64, [i32, u64]),
}

_POINTERS: Final = Struct("EXCEPTION_POINTERS", record=Pointer(RECORD), context=ptr)
_STACK_OVERFLOW: Final = 0xC00000FD
# The signal that each code of an exception stands for.
_SIGNALS: Final = {
    **dict.fromkeys([0xC0000005, 0xC0000006, 0x80000002, _STACK_OVERFLOW], SIGSEGV),
    **dict.fromkeys([0xC0000094, 0xC0000095], SIGFPE),
    **dict.fromkeys([0xC000001D, 0xC0000096, 0x80000003], SIGILL),
}
_SEARCH_ON, _GO_ON = 0, -1  # what a handler gives
_LAST_ACTION: Final = 4  # of those for a signal, such as SIG_IGN, that are no function
_FOR_EVER: Final = 0xFFFFFFFF
_WORKER_STACK, _ONLY_RESERVED = 8 << 20, 0x10000
_TICKS_TO_1970: Final = 116_444_736_000_000_000  # of 100 nanoseconds


class _WindowsCode(SystemCode):
    signatures = _SIGNATURES

    def this_thread(self, process: Any) -> Any:
        return self.call("TlsGetValue", process.thread_key)

    def start_thread(self, b: Builder, function: Value, argument: Value) -> Any:
        handle = self.call("_beginthreadex", None, _WORKER_STACK, function, argument, _ONLY_RESERVED, None)
        with b.if_(handle != 0):
            self.call("CloseHandle", handle)
        return handle != 0

    def lock(self, lock: Value) -> None:
        self.call("AcquireSRWLockExclusive", lock)

    def unlock(self, lock: Value) -> None:
        self.call("ReleaseSRWLockExclusive", lock)

    def start_semaphore(self, semaphore: Value) -> None:
        semaphore.to(Pointer(ptr))[0] = self.call("CreateSemaphoreW", None, 0, (1 << 31) - 1, None)

    def wait(self, semaphore: Value) -> None:
        self.call("WaitForSingleObject", semaphore.to(Pointer(ptr))[0], _FOR_EVER)

    def post(self, semaphore: Value) -> None:
        self.call("ReleaseSemaphore", semaphore.to(Pointer(ptr))[0], 1, None)

    def sleep(self, microseconds: int) -> None:
        if microseconds < 1000:
            self.call("SwitchToThread")
        else:
            self.call("Sleep", microseconds // 1000)

    def now(self, b: Builder, process: Any) -> Any:
        time = b.var(i64)
        self.call("GetSystemTimePreciseAsFileTime", time.address)
        return (time - _TICKS_TO_1970) * 100

    def protect(self, b: Builder, start: Value, size: Value, access: Value) -> None:
        protection = b.select(access == EXECUTABLE, b.const(PROTECTIONS[EXECUTABLE], u32), PROTECTIONS[READ_ONLY])
        self.call("VirtualProtect", start, size, protection, b.var(u32).address)

    def set_reserve(self, thread: Any, is_open: bool) -> None:
        """Windows opens it unasked. It cannot be closed from close by, and then an outer call must try again."""
        if not is_open:
            thread.is_reserve_open = self.call("_resetstkoflw") == 0

    def set_timer(self, b: Builder, thread: Any, milliseconds: Any) -> None:
        due = b.var(milliseconds * -10_000)
        self.call("SetThreadpoolTimer", thread.timer, b.select(due == 0, None, due.address), milliseconds.to(u32), 0)

    def send_stop(self, process: Any, thread: Any) -> None:
        call_export(self.module, "lowtide.set_waiting", thread, thread.call.to(boolean))

    def stop_after_fault(self, process: Any, thread: Any, context: Value) -> None:
        call_export(self.module, "lowtide.on_stop", context)

    def save_registers(self, buffer: Value) -> Any:
        """With no frame to go back to, `longjmp` does not unwind."""
        return self.call("__intrinsic_setjmp", aligned(buffer), None)

    def restore_registers(self, buffer: Value) -> None:
        self.call("longjmp", aligned(buffer), 1)

    def restore_on_return(self, b: Builder, context: Value, buffer: Value) -> None:
        registers = context.to(Pointer(CONTEXT))
        registers.rsp = aligned(b.var(u8).address).to(u64) - 8  # the handler will have no more use for its stack
        registers.rcx, registers.rdx = aligned(buffer).to(u64), 1
        registers.rip = self.module.declare("longjmp", *_SIGNATURES["longjmp"]).to(u64)

    def program_counter(self, context: Value) -> Any:
        return context.to(Pointer(CONTEXT)).rip

    def stack_pointer(self, context: Value) -> Any:
        return context.to(Pointer(CONTEXT)).rsp

    def return_address(self, context: Value) -> Any:
        return self.stack_pointer(context).to(Pointer(u64))[0]

    def backtrace(self, addresses: Value, count: int) -> None:
        self.call("RtlCaptureStackBackTrace", 0, count, addresses, None)

    def define_stack_walk(self, visit: Value) -> Value:
        with self.module.define(self.module.declare("walk_stack", None, [ptr])) as b:
            with each_frame(self.module, b) as frame:
                with b.if_(~visit(b.parameters[0], frame.context.rip, frame.context.rsp)):
                    b.ret()
        return b.function

    # Handlers.

    def has_lost_a_handler(self, b: Builder, process: Any) -> Any:
        """Take the place of Python's handler for Ctrl-C, which is the first that is ever seen, and of no other.

        The only way to ask for a handler is to replace it.
        """
        own, python = self._on_interrupt().to(u64), process.handlers[0]
        present = self.call("signal", SIGINT, own)
        with b.if_((python.code == 0) & (present > _LAST_ACTION) & (present != own)):
            python.code = present
        with b.if_((present != own) & ((present != python.code) | (present == 0))):
            self.call("signal", SIGINT, present)
        return False

    def _on_interrupt(self) -> Value:
        return self.module.declare("on_interrupt", None, [i32])

    def define_handlers(self, process: Any) -> None:
        module = self.module
        with module.define(self._on_interrupt()) as b, b.if_(process.handlers[0].code != 0):
            process.handlers[0].code.to(Signature(None, [i32]))(*b.parameters)  # which puts itself back in place
            self.call("signal", SIGINT, b.function.to(u64))
            call_export(module, "lowtide.on_interrupt")
        with module.define(module.declare("lowtide.on_timer", None, [ptr, Pointer(THREAD), ptr])) as b:
            self.send_stop(process, b.parameters[1])
        with module.define(module.declare("lowtide.on_exception", i32, [Pointer(_POINTERS)])) as b:
            self._handle_exception(b, process, b.parameters[0].record, b.parameters[0].context)

    def _handle_exception(self, b: Builder, process: Any, record: Any, context: Value) -> None:
        signal, address = b.var(0, i32), b.var(0, u64)
        for code, number in _SIGNALS.items():
            with b.if_(record.code == code):
                signal.set(int(number))
        with b.if_(signal == 0):
            b.ret(_SEARCH_ON)
        last_error, thread = self.call("GetLastError"), self.this_thread(process).to(Pointer(THREAD))
        is_overflow = (record.code == _STACK_OVERFLOW) & thread.to(boolean)
        with b.if_(is_overflow):
            address.set(thread.reserve)
        with b.elif_(lambda: (record.count >= 2) & (record.details[1].to(i64) != -1)):
            address.set(record.details[1])
        is_caught = call_export(self.module, "lowtide.catch_fault", signal, address, context)
        with b.if_(is_overflow):
            thread.is_reserve_open = True
        self.call("SetLastError", last_error)
        b.ret(b.select(is_caught, b.const(_GO_ON, i32), _SEARCH_ON))


CODE: Final = _WindowsCode
