"""Install the signal handlers, and give each thread a stack for them."""

import ctypes
import mmap
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from ctypes import byref, c_int, c_size_t, c_void_p
from functools import partial
from signal import SIGALRM, SIGBUS, SIGFPE, SIGILL, SIGINT, SIGSEGV, SIGTERM, SIGTRAP
from typing import Any, Final, NamedTuple

from lowtide.builder.types import Struct
from lowtide.jit.ctypes_types import ctypes_type
from lowtide.jit.hosts.interface import NO_ACCESS, WRITABLE, Load, Traps, Undo
from lowtide.jit.loader.process import PAGE_SIZE, LinkError
from lowtide.jit.traps.state import RESERVE_SIZE

TRAPS_OF_INSTRUCTIONS: Final = (SIGFPE, SIGILL, SIGTRAP)  # which code that is checked throughout never raises
FAULTS: Final = (*TRAPS_OF_INSTRUCTIONS, SIGSEGV, SIGBUS)
INTERRUPTS: Final = (SIGINT, SIGALRM, SIGTERM)  # whose Python handlers run at once, and may stop the code
SIGNALS: Final = (*FAULTS, *INTERRUPTS)
SIG_DFL, SIG_IGN = 0, 1

_SIGNAL_STACK_SIZE: Final = 1 << 17
_PROCESS: Final = ctypes.CDLL(None)


class Signals(NamedTuple):
    """A system's structures and numbers for signals."""

    action: Struct  # with a `handler`, a `mask` and `flags`
    information: Struct  # with a `code`, and a fault's `place`
    stack: Struct  # with a `start`, a `size` and `flags`
    takes_information: int  # SA_SIGINFO
    on_stack: int  # SA_ONSTACK
    resets: int  # SA_RESETHAND
    stack_is_disabled: int  # SS_DISABLE
    spare: Sequence[int]  # those that may serve as a thread's stop


def libc(name: str, result: Any, *parameters: Any) -> Any:
    """A function of the C library. It keeps the GIL, and saves no `errno`, which an ending thread would leak."""
    return ctypes.PYFUNCTYPE(result, *parameters)((name, _PROCESS))


_sigaction: Final = libc("sigaction", c_int, c_int, c_void_p, c_void_p)
_sigaddset: Final = libc("sigaddset", c_int, c_void_p, c_int)
_sigaltstack: Final = libc("sigaltstack", c_int, c_void_p, c_void_p)
_create_key: Final = libc("pthread_key_create", c_int, c_void_p, c_void_p)
_set_specific: Final = libc("pthread_setspecific", c_int, c_size_t, c_void_p)
_mprotect: Final = libc("mprotect", c_int, c_void_p, c_size_t, c_int)


class PosixTraps(Traps):
    signals: Signals
    code_module: str  # the system's `code`, whose `chain_module` builds a handler

    def __init__(self, process: Any, symbols: Mapping[str, int], load: Load) -> None:
        super().__init__(process, symbols, load)
        self._handlers: dict[tuple[int, int, int], int] = {}  # by the signal, handler and flags that each replaced
        key = c_size_t()
        free = [signal for signal in self.signals.spare if self._action(signal).handler == SIG_DFL]
        if not free or _create_key(byref(key), None):
            raise LinkError("error: this process has no signal or thread-specific key to spare")
        process.thread_key, process.stop_signal = key.value, free[0]

    @abstractmethod
    def stack_bounds(self) -> tuple[int, int]:
        """The lowest address of this thread's stack, whose page is then mapped, and its size. Both are 0 if unknown."""

    def _action(self, signal: int) -> Any:
        _sigaction(signal, None, byref(action := ctypes_type(self.signals.action)()))
        return action

    def install_handlers(self) -> None:
        for signal, expected in zip(SIGNALS, self.process.handlers, strict=True):
            self._install(signal)
            action = self._action(signal)
            expected.signal, expected.code, expected.flags = signal, action.handler, action.flags
        action = ctypes_type(self.signals.action)()
        action.handler, action.flags = self.symbols["lowtide.on_stop_signal"], self.signals.takes_information
        _sigaction(self.process.stop_signal, byref(action), None)

    def _install(self, signal: int) -> None:
        """Put a handler in front of the present one.

        Each handler that is replaced gets its own. So if it passes a signal back to the one that it replaced in turn,
        as `faulthandler` does, the signal goes on down the chain and not round it.
        """
        action, signals = self._action(signal), self.signals
        if signal in INTERRUPTS and action.handler in (SIG_DFL, SIG_IGN):
            return
        if action.handler not in self._handlers.values():
            key = signal, action.handler, action.flags
            if key not in self._handlers:
                addresses = self.load(self.code_module, "chain_module")
                ctypes.memmove(addresses["previous"], byref(action), ctypes.sizeof(action))
                self._handlers[key] = addresses["handler"]
            action.handler = self._handlers[key]
        action.flags = action.flags & ~signals.resets | signals.takes_information | signals.on_stack
        _sigaddset(action.mask, self.process.stop_signal)
        _sigaction(signal, byref(action), None)

    def prepare_thread(self, thread: Any) -> Undo:
        """Give this thread a stack for signal handlers, unless it has one. A full stack has no room for them."""
        thread.reserve, size = self.stack_bounds()
        thread.reserve_size = min(RESERVE_SIZE, size // 8) // PAGE_SIZE * PAGE_SIZE
        memory = mmap.mmap(-1, _SIGNAL_STACK_SIZE, mmap.MAP_PRIVATE)
        start = ctypes.addressof(ctypes.c_char.from_buffer(memory))
        if self._signal_stack().flags & self.signals.stack_is_disabled:
            self._set_signal_stack(start, 0)
        return partial(self._release_thread, thread, memory, start)

    def _release_thread(self, thread: Any, memory: mmap.mmap, start: int) -> None:
        _mprotect(thread.reserve, thread.reserve_size, WRITABLE)
        if self._signal_stack().start == start:
            self._set_signal_stack(0, self.signals.stack_is_disabled)
        memory.close()

    def _signal_stack(self) -> Any:
        _sigaltstack(None, byref(current := ctypes_type(self.signals.stack)()))
        return current

    def _set_signal_stack(self, start: int, flags: int) -> None:
        _sigaltstack(byref(ctypes_type(self.signals.stack)(start=start, size=_SIGNAL_STACK_SIZE, flags=flags)), None)

    def close_reserve(self, thread: Any) -> None:
        _mprotect(thread.reserve, thread.reserve_size, NO_ACCESS)

    def set_this_thread(self, address: int | None) -> None:
        _set_specific(self.process.thread_key, address)
