"""What catching traps needs to know of macOS: its structures, and a thread's stack and timer.

No timer there can signal a chosen thread. So all are in one kqueue, and a thread of Lowtide's passes their events on.
"""

import os
from _thread import get_ident
from ctypes import byref, c_int, c_size_t, c_void_p
from typing import Final

from lowtide.builder.types import FixedArray, Struct, i32, u32, u64
from lowtide.jit.hosts.posix.traps import PosixTraps, Signals, libc

_SIGEMT, _SIGURG = 7, 16  # there are no real-time signals, and nothing sends the first of these

SIGNALS: Final = Signals(
    action=Struct("sigaction", handler=u64, mask=FixedArray(u32, 1), flags=i32),
    information=Struct("siginfo_t", number=i32, error=i32, code=i32, sender=i32, user=u32, status=i32, place=u64),
    stack=Struct("stack_t", start=u64, size=u64, flags=i32),
    takes_information=0x40,
    on_stack=1,
    resets=4,
    stack_is_disabled=4,
    spare=(_SIGEMT, _SIGURG),
)

_is_main_thread: Final = libc("pthread_main_np", c_int)
_stack_end: Final = libc("pthread_get_stackaddr_np", c_size_t, c_size_t)
_stack_size: Final = libc("pthread_get_stacksize_np", c_size_t, c_size_t)
_create_queue: Final = libc("kqueue", c_int)
_create_thread: Final = libc("pthread_create", c_int, c_void_p, c_void_p, c_void_p, c_void_p)


class _DarwinTraps(PosixTraps):
    signals = SIGNALS
    code_module = "lowtide.jit.hosts.darwin.code"
    _queue, _queue_owner = -1, 0  # and the process that made it, since a forked child has no kqueues

    def is_main_thread(self) -> bool:
        return bool(_is_main_thread() == 1)

    def stack_bounds(self) -> tuple[int, int]:
        size: int = _stack_size(get_ident())
        return _stack_end(get_ident()) - size, size

    def create_timer(self, address: int) -> int | None:
        if self._queue_owner != os.getpid():
            queue = _create_queue()
            if queue < 0:
                return None
            if _create_thread(byref(c_size_t()), None, self.symbols["lowtide.pass_on_timers"], queue):
                os.close(queue)
                return None
            self._queue, self._queue_owner = queue, os.getpid()
        return self._queue

    def delete_timer(self, timer: int) -> None:
        """A thread's timer is in the queue only while it runs, which is during a call."""


TRAPS: Final = _DarwinTraps
