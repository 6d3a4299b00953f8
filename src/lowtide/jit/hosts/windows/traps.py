"""Install the vectored exception handler, and give each thread its reserve and its timer."""

import ctypes
from collections.abc import Mapping
from ctypes import byref, c_bool, c_int, c_size_t, c_uint, c_void_p
from functools import partial
from typing import Any, Final

from lowtide.jit.hosts.interface import Load, Traps, Undo
from lowtide.jit.hosts.windows.loading import HOST, kernel
from lowtide.jit.loader.process import PAGE_SIZE, LinkError
from lowtide.jit.traps.state import RESERVE_SIZE

_NO_INDEX: Final = 0xFFFFFFFF
_SYSTEM_PAGES: Final = 3  # at a stack's end, besides those that are guaranteed to a handler

_add_handler: Final = kernel("AddVectoredExceptionHandler", c_void_p, c_uint, c_void_p)
_new_index: Final = kernel("TlsAlloc", c_uint)
_stack_limits: Final = kernel("GetCurrentThreadStackLimits", None, c_void_p, c_void_p)
_guarantee_stack: Final = kernel("SetThreadStackGuarantee", c_int, c_void_p)
_create_timer: Final = kernel("CreateThreadpoolTimer", c_void_p, c_void_p, c_void_p, c_void_p)


def _for_an_ending_thread(name: str, *parameters: Any) -> Any:
    """A function of the kernel that keeps the GIL, and saves no error code, which such a thread would leak."""
    return ctypes.PYFUNCTYPE(None, *parameters)((name, ctypes.CDLL("kernel32")))


_set_value: Final = _for_an_ending_thread("TlsSetValue", c_uint, c_void_p)
_set_timer: Final = _for_an_ending_thread("SetThreadpoolTimer", c_void_p, c_void_p, c_uint, c_uint)
_wait_for_timer: Final = _for_an_ending_thread("WaitForThreadpoolTimerCallbacks", c_void_p, c_int)
_close_timer: Final = _for_an_ending_thread("CloseThreadpoolTimer", c_void_p)


class _WindowsTraps(Traps):
    def __init__(self, process: Any, symbols: Mapping[str, int], load: Load) -> None:
        super().__init__(process, symbols, load)
        process.thread_key = _new_index()
        if process.thread_key == _NO_INDEX or not _add_handler(1, symbols["lowtide.on_exception"]):
            raise LinkError("error: this process has no thread-local index or exception handler to spare")
        self._set_waiting = ctypes.PYFUNCTYPE(None, c_void_p, c_bool)(symbols["lowtide.set_waiting"])

    def install_handlers(self) -> None:
        """Nothing replaces a vectored handler, and the guard itself keeps the one for Ctrl-C in place."""

    def prepare_thread(self, thread: Any) -> Undo:
        """The reserve is the part of the stack that Windows opens when it reports an overflow."""
        low, high = c_size_t(), c_size_t()
        _stack_limits(byref(low), byref(high))
        size = min(RESERVE_SIZE, (high.value - low.value) // 8) // PAGE_SIZE * PAGE_SIZE
        _guarantee_stack(byref(c_uint(size)))
        HOST.c_library._resetstkoflw()  # under Wine, a stack's guard page is otherwise below the guaranteed part
        thread.reserve, thread.reserve_size = low.value, size + _SYSTEM_PAGES * PAGE_SIZE
        return partial(self._release_thread, thread)

    def _release_thread(self, thread: Any) -> None:
        """A stop may have been sent just as its last call ended."""
        thread.has_timer = False
        self._set_waiting(ctypes.addressof(thread), False)

    def close_reserve(self, thread: Any) -> None:
        """It is closed from the start."""

    def set_this_thread(self, address: int | None) -> None:
        _set_value(self.process.thread_key, address)

    def is_main_thread(self) -> bool:
        return bool(ctypes.pythonapi._PyOS_IsMainThread())

    def create_timer(self, address: int) -> int | None:
        timer: int | None = _create_timer(self.symbols["lowtide.on_timer"], address, None)
        return timer

    def delete_timer(self, timer: int) -> None:
        _set_timer(timer, None, 0, 0)
        _wait_for_timer(timer, True)
        _close_timer(timer)


TRAPS: Final = _WindowsTraps
