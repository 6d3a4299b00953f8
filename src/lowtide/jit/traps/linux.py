"""What catching traps needs to know of Linux and glibc: their structures, and a thread's stack and timer."""

import ctypes
import mmap
import os
import struct
from _thread import get_ident, get_native_id
from ctypes import byref, c_int, c_size_t, c_ulong, c_void_p
from signal import SIGRTMAX, SIGRTMIN
from typing import Any, Final

from lowtide.builder.types import FixedArray, Struct, i32, i64, ptr, u64
from lowtide.jit.loader.process import PAGE_SIZE

SIGNAL_ACTION: Final = Struct("sigaction", handler=u64, mask=FixedArray(u64, 16), flags=i32, restorer=ptr)
SIGNAL_INFO: Final = Struct("siginfo_t", number=i32, error=i32, code=i32, place=u64)  # a fault's `code` is positive
TIME: Final = Struct("timespec", seconds=i64, nanoseconds=i64)
TIMER_SETTING: Final = Struct("itimerspec", interval=TIME, first=TIME)
JUMP_BUFFER: Final = FixedArray(u64, 40)
MUTEX: Final = FixedArray(u64, 6)

SA_SIGINFO, SA_ONSTACK, SA_RESETHAND = 4, 1 << 27, -1 << 31
SIG_DFL, SIG_IGN = 0, 1
MONOTONIC_CLOCK: Final = 1
ERRNO_LOCATION: Final = "__errno_location"
REAL_TIME_SIGNALS: Final = range(SIGRTMAX - 4, SIGRTMIN, -1)  # emulators and debuggers keep the highest

_SIGEV_THREAD_ID, _SS_DISABLE = 4, 2
_LARGEST_STACK: Final = 1 << 30  # for a main thread with no limit
_SIGNAL_STACK_SIZE: Final = 1 << 17
_PROCESS: Final = ctypes.CDLL(None)


def libc(name: str, result: Any, *parameters: Any) -> Any:
    """A function of the C library. It keeps the GIL, and saves no `errno`, which an ending thread would leak."""
    return ctypes.PYFUNCTYPE(result, *parameters)((name, _PROCESS))


_get_attributes: Final = libc("pthread_getattr_np", c_int, c_ulong, c_void_p)
_get_stack: Final = libc("pthread_attr_getstack", c_int, c_void_p, c_void_p, c_void_p)
_destroy_attributes: Final = libc("pthread_attr_destroy", c_int, c_void_p)
_uname: Final = libc("uname", c_int, c_void_p)
_sigaltstack: Final = libc("sigaltstack", c_int, c_void_p, c_void_p)
_timer_create: Final = libc("timer_create", c_int, c_int, c_void_p, c_void_p)
delete_timer: Final = libc("timer_delete", c_int, c_void_p)


def is_main_thread() -> bool:
    return get_native_id() == os.getpid()


def stack_bounds() -> tuple[int, int]:
    """The lowest address of this thread's stack, whose page is then mapped, and its size. Both are 0 if unknown."""
    attributes, start, size = ctypes.create_string_buffer(128), c_size_t(), c_size_t()
    if _get_attributes(get_ident(), attributes):
        return 0, 0
    _get_stack(attributes, byref(start), byref(size))
    _destroy_attributes(attributes)
    end = start.value + size.value
    lowest = -(-max(start.value, end - _LARGEST_STACK) // PAGE_SIZE) * PAGE_SIZE
    # The main thread's stack grows when it is touched. A system call touches it with no risk of a fault.
    return (0, 0) if _uname(lowest) else (lowest, end - lowest)


def create_timer(signal: int) -> int | None:
    """A timer that sends a signal to this thread, or None if the process may have no more."""
    event, timer = struct.pack("8xiii44x", signal, _SIGEV_THREAD_ID, get_native_id()), c_size_t()
    return None if _timer_create(MONOTONIC_CLOCK, event, byref(timer)) else timer.value


class _StackDescription(ctypes.Structure):
    _fields_ = (("start", c_size_t), ("flags", c_int), ("size", c_size_t))


def _signal_stack() -> _StackDescription:
    _sigaltstack(None, byref(current := _StackDescription()))
    return current


class SignalStack:
    """Gives this thread a stack for signal handlers, unless it has one. A full stack has no room for them."""

    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, _SIGNAL_STACK_SIZE, mmap.MAP_PRIVATE)
        self._start = ctypes.addressof(ctypes.c_char.from_buffer(self._memory))
        if _signal_stack().flags & _SS_DISABLE:
            _sigaltstack(byref(_StackDescription(self._start, 0, _SIGNAL_STACK_SIZE)), None)

    def close(self) -> None:
        if _signal_stack().start == self._start:
            _sigaltstack(byref(_StackDescription(0, _SS_DISABLE, 0)), None)
        self._memory.close()
