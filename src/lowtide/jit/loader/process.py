"""Find symbols in the running process and in its shared libraries."""

import ctypes
import os
from _thread import RLock
from collections.abc import Mapping, Sequence
from ctypes import c_char_p, c_void_p
from functools import cache
from typing import Any, Final

from lowtide.ir.library import LIBRARY_PREFIX
from lowtide.support.errors import Error
from lowtide.support.host import require_linux

require_linux("running code in this process")  # every part of the JIT that asks the system for anything imports this

PAGE_SIZE: Final = os.sysconf("SC_PAGESIZE")

# Held for a few steps at a time, while a record of the whole process changes. Python may have no GIL to do that.
RECORDS_LOCK: Final = RLock()
os.register_at_fork(
    before=RECORDS_LOCK.acquire, after_in_parent=RECORDS_LOCK.release, after_in_child=RECORDS_LOCK.release
)

_PROCESS: Final = ctypes.CDLL(None, use_errno=True)

# What a C or C++ compiler would link with unasked, each with the prefixes of the names to look for there.
_SUPPORT: Final = {
    "libm.so.6": ("",),
    "libgcc_s.so.1": ("__", "_Unwind_"),
    "libatomic.so.1": ("__atomic_",),
    "libstdc++.so.6": ("_Z", "__cxa_", "__gxx_", "__dynamic_cast", "__once_proxy"),
}


class LinkError(Error):
    """Code cannot be loaded, for want of a symbol, a library or memory."""


class SymbolError(LinkError):
    """Some of a module's imports cannot be bound. The caller may know which line names them."""

    def __init__(self, names: list[str], cause: str) -> None:
        super().__init__(f"error: {cause}")
        self.names = names
        self.cause = cause


def c_function(name: str, result: Any, *parameters: Any) -> Any:
    """A function of this process, as a ctypes function with these types."""
    return ctypes.CFUNCTYPE(result, *parameters, use_errno=True)((name, _PROCESS))


_dlsym: Final = c_function("dlsym", c_void_p, c_void_p, c_char_p)


def _look_up(library: ctypes.CDLL | None, name: str) -> int | None:
    if library is None:
        return None
    address: int | None = _dlsym(library._handle, name.encode(errors="surrogateescape"))
    return address


@cache
def _system_library(file: str) -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(file)
    except OSError:
        return None


@cache
def support_procedure(name: str, parameter_count: int) -> Any:
    """A procedure of GCC's run-time library that takes addresses, or None if this machine lacks it."""
    address = Resolver({}, []).find(name)
    return None if address is None else ctypes.CFUNCTYPE(None, *[c_void_p] * parameter_count)(address)


def open_library(name: str, folders: Sequence[str] = ()) -> ctypes.CDLL:
    """Open a shared library for good, by its path, its file's name, or its short name as in `-lz`."""
    is_short = "/" not in name and ".so" not in name
    file = f"lib{name}.so" if is_short else name
    paths = [os.path.abspath(os.path.join(folder, file)) for folder in folders]
    try:
        return ctypes.CDLL(next(filter(os.path.exists, paths), file))
    except OSError as error:
        if is_short:  # the unversioned name is often absent, or is a script for the linker
            from ctypes.util import find_library

            if versioned := find_library(name):
                return open_library(versioned)
        raise LinkError(f"error: cannot open the library '{name}': {error}") from None


class Resolver:
    """Finds a symbol among the given ones, then in the given libraries, the process and the support libraries."""

    def __init__(self, symbols: Mapping[str, int], libraries: Sequence[ctypes.CDLL]) -> None:
        self._symbols = symbols
        self.libraries = list(libraries)  # the support libraries join these once they have been of use

    def find(self, name: str) -> int | None:
        if name in self._symbols:
            return self._symbols[name]
        name = name.removeprefix(LIBRARY_PREFIX)
        for library in self.libraries:
            address = _look_up(library, name)
            # A library also answers for the C library, whose variables the executable may have taken over.
            if address is not None and address != _look_up(_system_library("libc.so.6"), name):
                return address
        return _look_up(_PROCESS, name) or self._find_support(name)

    def _find_support(self, name: str) -> int | None:
        for file, prefixes in _SUPPORT.items():
            library = _system_library(file) if name.startswith(prefixes) else None
            if library is not None and (address := _look_up(library, name)):
                self.libraries.append(library)
                return address
        return None
