"""Load the guard, install the signal handlers, and set up each thread that calls compiled code.

The guard calls `_prepare` at a thread's first call, and whenever it finds that one of the handlers has been replaced.
"""

import ctypes
import sys
from _thread import _local, get_ident
from collections.abc import Callable
from ctypes import c_int, c_void_p
from functools import cache, partial
from typing import Any, Final

from lowtide.builder.types import Struct
from lowtide.jit import hosts
from lowtide.jit.ctypes_types import ctypes_type
from lowtide.jit.generated import generated, load
from lowtide.jit.hosts.interface import EXECUTABLE, Traps
from lowtide.jit.loader.image import Image
from lowtide.jit.loader.process import HOST, Resolver
from lowtide.jit.traps import code_map, rescue
from lowtide.jit.traps.causes import class_for, raise_for
from lowtide.jit.traps.state import PROCESS, THREAD

_WIDE_DIVISIONS: Final = ("__divti3", "__modti3", "__udivti3", "__umodti3")  # which divide by zero for compiled code
_WIDE_DIVISION_SIZE: Final = 1024
_GENERATOR: Final = "lowtide.jit.traps.generate"

_GUARD_TYPE: Final = ctypes.PYFUNCTYPE(None, c_void_p, c_void_p, ctypes.c_bool)
_free: Final = ctypes.PYFUNCTYPE(None, c_void_p)(("free", HOST.c_library))


def _view(type_: Struct, address: int) -> Any:
    return ctypes_type(type_).from_address(address)


@cache
def _code(module: str, function: str) -> bytes:
    return generated(module, function)


def _load(symbols: dict[str, int], module: str, function: str) -> dict[str, int]:
    """Load for good what a module's function builds, and give its addresses."""
    image = load(_code(module, function), symbols)
    image.keep_for_good()
    return image.addresses


class _Thread:
    """A thread's record, with its stack's reserve and its timer, for as long as the thread lasts."""

    def __init__(self, system: Traps) -> None:
        self._system = system
        self._process = system.process
        self._address = code_map.allocate(THREAD.size)
        record = _view(THREAD, self._address)
        record.identity = get_ident()
        self._release = system.prepare_thread(record)
        self._record = record
        self.renew()

    def renew(self) -> None:
        """Set what a forked child does not inherit."""
        timer = self._system.create_timer(self._address)
        self._record.timer, self._record.has_timer, self._record.is_waiting = timer, timer is not None, False
        if self._system.is_main_thread():
            self._process.main_thread = self._address

    def start(self) -> None:
        self._system.set_this_thread(self._address)
        self._system.close_reserve(self._record)

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        # A forked child drops the records of the threads that it lacks, and has none of their timers.
        if is_finalizing() or not hasattr(self, "_record") or self._record.identity != get_ident():
            return
        record = self._record
        if self._process.main_thread == self._address:
            self._process.main_thread = None
        self._system.set_this_thread(None)
        if record.has_timer:
            self._system.delete_timer(record.timer)
        self._release()
        _free(self._address)


class _Guard:
    """The generated code that all libraries share, and the state that goes with it."""

    def __init__(self) -> None:
        self.symbols = _load({}, _GENERATOR, "guard_module")
        self._threads = _local()
        self._hooks = self._prepare, raise_for, class_for
        self._state = _view(PROCESS, self.symbols["lowtide.process"])
        self._state.prepare, self._state.report, self._state.classify = map(id, self._hooks)
        self._state.code_map = code_map.HEAD
        self._system: Traps = hosts.part("traps").TRAPS(self._state, self.symbols, partial(_load, self.symbols))
        for name in _WIDE_DIVISIONS:
            if address := Resolver({}, []).find_existing(name):
                code_map.add_range(address, _WIDE_DIVISION_SIZE, is_support=True)
        HOST.at_fork(after_in_child=self._after_fork)
        rescue.when_wanted(self._load_rescue)

    def _load_rescue(self) -> None:
        if (part := hosts.optional_part("rescue")) is not None:
            part.load_rescue(partial(_load, self.symbols))

    def _prepare(self) -> None:
        self._system.install_handlers()
        if not hasattr(self._threads, "current"):
            self._threads.current = _Thread(self._system)
        self._threads.current.start()

    def _after_fork(self) -> None:
        state = self._state
        if state.waiting or state.is_code_blocked or any(state.lock):
            ctypes.PYFUNCTYPE(None, c_int)(self.symbols["lowtide.protect_code"])(EXECUTABLE)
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


def before_bare_calls(throws: bool = False, image: Image | None = None) -> None:
    """Be ready for C to call compiled code by its address. An empty call puts the handlers in place."""
    if image is not None:
        code_map.retire_when_dropped(image)
    rescue.want()
    symbols = guard_symbols()
    _GUARD_TYPE(symbols["lowtide.guard"])(symbols["lowtide.is_in_call"], None, False)
    if throws and hosts.optional_part("rescue") is not None:
        catch_what_cannot_unwind()


@cache
def catch_what_cannot_unwind() -> None:
    """Raise a C++ exception that finds no `catch`: in a bare call, or since code with a collector cannot be unwound."""
    ctypes.PYFUNCTYPE(None)(_load(guard_symbols(), _GENERATOR, "terminate_module")["install"])()
