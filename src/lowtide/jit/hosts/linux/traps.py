"""What catching traps needs to know of Linux and glibc: their structures, and a thread's stack and timer."""

import ctypes
import os
import struct
from _thread import get_ident, get_native_id
from ctypes import byref, c_int, c_size_t, c_ulong, c_void_p
from signal import SIGRTMAX, SIGRTMIN
from typing import Final

from lowtide.builder.types import FixedArray, Struct, i32, ptr, u64
from lowtide.jit.hosts.posix.traps import PosixTraps, Signals, libc
from lowtide.jit.loader.process import PAGE_SIZE

SIGNALS: Final = Signals(
    action=Struct("sigaction", handler=u64, mask=FixedArray(u64, 16), flags=i32, restorer=ptr),
    information=Struct("siginfo_t", number=i32, error=i32, code=i32, place=u64),
    stack=Struct("stack_t", start=u64, flags=i32, size=u64),
    takes_information=4,
    on_stack=1 << 27,
    resets=-1 << 31,
    stack_is_disabled=2,
    spare=range(SIGRTMAX - 4, SIGRTMIN, -1),  # emulators and debuggers keep the highest
)
MONOTONIC_CLOCK: Final = 1

_SIGEV_THREAD_ID: Final = 4
_LARGEST_STACK: Final = 1 << 30  # for a main thread with no limit

_get_attributes: Final = libc("pthread_getattr_np", c_int, c_ulong, c_void_p)
_get_stack: Final = libc("pthread_attr_getstack", c_int, c_void_p, c_void_p, c_void_p)
_destroy_attributes: Final = libc("pthread_attr_destroy", c_int, c_void_p)
_uname: Final = libc("uname", c_int, c_void_p)
_timer_create: Final = libc("timer_create", c_int, c_int, c_void_p, c_void_p)
_timer_delete: Final = libc("timer_delete", c_int, c_void_p)


class _LinuxTraps(PosixTraps):
    signals = SIGNALS
    code_module = "lowtide.jit.hosts.linux.code"

    def is_main_thread(self) -> bool:
        return get_native_id() == os.getpid()

    def stack_bounds(self) -> tuple[int, int]:
        attributes, start, size = ctypes.create_string_buffer(128), c_size_t(), c_size_t()
        if _get_attributes(get_ident(), attributes):
            return 0, 0
        _get_stack(attributes, byref(start), byref(size))
        _destroy_attributes(attributes)
        end = start.value + size.value
        lowest = -(-max(start.value, end - _LARGEST_STACK) // PAGE_SIZE) * PAGE_SIZE
        # The main thread's stack grows when it is touched. A system call touches it with no risk of a fault.
        return (0, 0) if _uname(lowest) else (lowest, end - lowest)

    def create_timer(self, address: int) -> int | None:
        event, timer = struct.pack("8xiii44x", self.process.stop_signal, _SIGEV_THREAD_ID, get_native_id()), c_size_t()
        return None if _timer_create(MONOTONIC_CLOCK, event, byref(timer)) else timer.value

    def delete_timer(self, timer: int) -> None:
        _timer_delete(timer)


TRAPS: Final = _LinuxTraps
