"""Load the guard, install the signal handlers, and set up each thread that calls compiled code.

The guard calls `_prepare` at a thread's first call, and whenever it finds that one of the handlers has been replaced.
"""

import ctypes
import os
import sys
from _thread import _local, get_ident
from collections.abc import Callable
from ctypes import byref, c_int, c_size_t, c_uint, c_void_p
from functools import cache
from mmap import PROT_EXEC, PROT_READ, PROT_WRITE
from typing import Any, Final

from lowtide.builder.types import Struct
from lowtide.jit.ctypes_types import ctypes_type
from lowtide.jit.generated import generated, load
from lowtide.jit.loader.process import PAGE_SIZE, LinkError, Resolver
from lowtide.jit.traps import code_map, linux
from lowtide.jit.traps.causes import raise_for
from lowtide.jit.traps.state import INTERRUPTS, PROCESS, SIGNALS, THREAD

_RESERVE_SIZE: Final = 1 << 16
_WIDE_DIVISIONS: Final = ("__divti3", "__modti3", "__udivti3", "__umodti3")  # which divide by zero for compiled code
_WIDE_DIVISION_SIZE: Final = 1024

_sigaction: Final = linux.libc("sigaction", c_int, c_int, c_void_p, c_void_p)
_sigaddset: Final = linux.libc("sigaddset", c_int, c_void_p, c_int)
_create_key: Final = linux.libc("pthread_key_create", c_int, c_void_p, c_void_p)
_set_specific: Final = linux.libc("pthread_setspecific", c_int, c_uint, c_void_p)
_mprotect: Final = linux.libc("mprotect", c_int, c_void_p, c_size_t, c_int)
_free: Final = linux.libc("free", None, c_void_p)


def _view(type_: Struct, address: int) -> Any:
    return ctypes_type(type_).from_address(address)


def _action(signal: int) -> Any:
    _sigaction(signal, None, byref(action := ctypes_type(linux.SIGNAL_ACTION)()))
    return action


@cache
def _code(function: str) -> bytes:
    return generated("lowtide.jit.traps.generate", function)


def _load(function: str, symbols: dict[str, int]) -> dict[str, int]:
    """Load for good what a function of `generate.py` builds, and give its addresses."""
    image = load(_code(function), symbols)
    image.keep_for_good()
    return image.addresses


class _Thread:
    """A thread's record, with its stack's reserve, its signal stack and its timer, for as long as the thread lasts."""

    def __init__(self, process: Any) -> None:
        self._process = process
        self._signal_stack = linux.SignalStack()
        self._address = code_map.allocate(THREAD.size)
        record = self._record = _view(THREAD, self._address)
        record.identity = get_ident()
        record.reserve, size = linux.stack_bounds()
        record.reserve_size = min(_RESERVE_SIZE, size // 8) // PAGE_SIZE * PAGE_SIZE
        self.renew()

    def renew(self) -> None:
        """Set what a forked child does not inherit."""
        timer = linux.create_timer(self._process.stop_signal)
        self._record.timer, self._record.has_timer, self._record.is_waiting = timer, timer is not None, False
        if linux.is_main_thread():
            self._process.main_thread = self._address

    def start(self) -> None:
        _set_specific(self._process.thread_key, self._address)
        _mprotect(self._record.reserve, self._record.reserve_size, 0)

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        # A forked child drops the records of the threads that it lacks, and has none of their timers.
        if is_finalizing() or not hasattr(self, "_record") or self._record.identity != get_ident():
            return
        record = self._record
        if self._process.main_thread == self._address:
            self._process.main_thread = None
        _mprotect(record.reserve, record.reserve_size, PROT_READ | PROT_WRITE)
        _set_specific(self._process.thread_key, None)
        if record.has_timer:
            linux.delete_timer(record.timer)
        self._signal_stack.close()
        _free(self._address)


class _Guard:
    """The generated code that all libraries share, and the state that goes with it."""

    def __init__(self) -> None:
        self.symbols = _load("guard_module", {})
        self._handlers: dict[tuple[int, int, int], int] = {}  # by the signal, handler and flags that each replaced
        self._threads = _local()
        self._hooks = self._prepare, raise_for
        self._state = _view(PROCESS, self.symbols["lowtide.process"])
        self._state.prepare, self._state.report = map(id, self._hooks)
        self._state.code_map = code_map.HEAD
        key = c_uint()
        free = [signal for signal in linux.REAL_TIME_SIGNALS if _action(signal).handler == linux.SIG_DFL]
        if not free or _create_key(byref(key), None):
            raise LinkError("error: this process has no real-time signal or thread-specific key to spare")
        self._state.thread_key, self._state.stop_signal = key.value, free[0]
        for name in _WIDE_DIVISIONS:
            if address := Resolver({}, []).find(name):
                code_map.add_range(address, _WIDE_DIVISION_SIZE, is_support=True)
        os.register_at_fork(after_in_child=self._after_fork)

    def _prepare(self) -> None:
        for signal, expected in zip(SIGNALS, self._state.handlers, strict=True):
            self._install(signal)
            action = _action(signal)
            expected.signal, expected.code, expected.flags = signal, action.handler, action.flags
        action = ctypes_type(linux.SIGNAL_ACTION)(self.symbols["lowtide.on_stop_signal"], flags=linux.SA_SIGINFO)
        _sigaction(self._state.stop_signal, byref(action), None)
        if not hasattr(self._threads, "current"):
            self._threads.current = _Thread(self._state)
        self._threads.current.start()

    def _install(self, signal: int) -> None:
        """Put a handler in front of the present one.

        Each handler that is replaced gets its own. So if it passes a signal back to the one that it replaced in turn,
        as `faulthandler` does, the signal goes on down the chain and not round it.
        """
        action = _action(signal)
        if signal in INTERRUPTS and action.handler in (linux.SIG_DFL, linux.SIG_IGN):
            return
        if action.handler not in self._handlers.values():
            key = signal, action.handler, action.flags
            if key not in self._handlers:
                addresses = _load("chain_module", self.symbols)
                ctypes.memmove(addresses["previous"], byref(action), ctypes.sizeof(action))
                self._handlers[key] = addresses["handler"]
            action.handler = self._handlers[key]
        action.flags = action.flags & ~linux.SA_RESETHAND | linux.SA_SIGINFO | linux.SA_ONSTACK
        _sigaddset(action.mask, self._state.stop_signal)
        _sigaction(signal, byref(action), None)

    def _after_fork(self) -> None:
        state = self._state
        if state.waiting or state.is_code_blocked or any(state.lock):
            ctypes.PYFUNCTYPE(None, c_int)(self.symbols["lowtide.protect_code"])(PROT_READ | PROT_EXEC)
        ctypes.memset(state.lock, 0, ctypes.sizeof(state.lock))
        state.waiting, state.main_thread, state.is_interrupted = 0, None, False
        if hasattr(self._threads, "current"):
            self._threads.current.renew()


_GUARDS: Final[list[_Guard]] = []  # all use the first; a lock in its place could be held during a fork


def guard_symbols() -> dict[str, int]:
    """The addresses of the guard's functions, which are loaded when they are first needed."""
    if not _GUARDS:
        _GUARDS.append(_Guard())
    return _GUARDS[0].symbols


@cache
def catch_what_cannot_unwind() -> None:
    """Raise a C++ exception that is thrown into code with a collector, whose frames the unwinder cannot pass."""
    ctypes.PYFUNCTYPE(None)(_load("terminate_module", guard_symbols())["install"])()
