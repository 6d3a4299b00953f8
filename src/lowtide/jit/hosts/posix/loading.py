"""Memory, symbols and start-up, as far as POSIX and the Itanium C++ ABI settle them."""

import ctypes
import os
from collections.abc import Callable
from ctypes import c_char_p, c_int, c_long, c_size_t, c_void_p
from typing import Any, Final

from lowtide.jit.hosts.interface import WRITABLE, Host

PROCESS: Final = ctypes.CDLL(None, use_errno=True)


def c_function(name: str, result: Any, *parameters: Any) -> Any:
    return ctypes.CFUNCTYPE(result, *parameters, use_errno=True)((name, PROCESS))


def last_error() -> OSError:
    return OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


_mmap: Final = c_function("mmap", c_long, c_void_p, c_size_t, c_int, c_int, c_int, c_long)
_mprotect: Final = c_function("mprotect", c_int, c_void_p, c_size_t, c_int)
_munmap: Final = c_function("munmap", c_int, c_void_p, c_size_t)
_dlsym: Final = c_function("dlsym", c_void_p, c_void_p, c_char_p)
_at_exit: Final = c_function("__cxa_atexit", c_int, c_void_p, c_void_p, c_void_p)
_run_exit_handlers: Final = c_function("__cxa_finalize", None, c_void_p)


class PosixHost(Host):
    page_size = os.sysconf("SC_PAGESIZE")
    c_library = PROCESS
    private_and_anonymous: int  # the flags for `mmap`. The number spares each `jit` the import of Python's module.
    library_suffix: str

    def map(self, size: int) -> int:
        address = self.map_at(0, size, 0)
        if address == -1:
            raise last_error()
        return address

    def map_at(self, start: int, size: int, flags: int) -> int:
        """As `mmap`, for zeroed and writable pages."""
        address: int = _mmap(start, size, WRITABLE, self.private_and_anonymous | flags, -1, 0)
        return address

    def unmap(self, start: int, size: int) -> None:
        _munmap(start, size)

    def protect(self, start: int, size: int, access: int) -> None:
        if _mprotect(start, size, access):
            raise last_error()

    def look_up(self, library: ctypes.CDLL, name: str) -> int | None:
        address: int | None = _dlsym(library._handle, name.encode(errors="surrogateescape"))
        return address

    def look_up_in_process(self, name: str) -> int | None:
        return PosixHost.look_up(self, PROCESS, name)

    def library_file(self, name: str) -> str:
        return name if "/" in name or self.library_suffix in name else f"lib{name}{self.library_suffix}"

    def at_exit(self, function: int, handle: int) -> None:
        _at_exit(function, None, handle)

    def run_exit_handlers(self, handle: int) -> None:
        _run_exit_handlers(handle)

    def yield_processor(self) -> None:
        os.sched_yield()

    def zeroed_buffer(self, size: int) -> Any:
        import mmap

        return mmap.mmap(-1, size, mmap.MAP_PRIVATE)

    def at_fork(self, **actions: Callable[[], object]) -> None:
        os.register_at_fork(**actions)

    def prepare_for_main(self) -> int:
        import signal

        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        return c_size_t.in_dll(PROCESS, "environ").value
