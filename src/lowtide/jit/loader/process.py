"""Find symbols in the running process and in its shared libraries."""

import ctypes
import os
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, Final

from lowtide.ir.library import LIBRARY_PREFIX
from lowtide.jit import hosts
from lowtide.jit.hosts.interface import Host
from lowtide.support.errors import Error
from lowtide.support.locks import ReentrantLock

HOST: Final[Host] = hosts.part("loading").HOST  # every part of the JIT that asks the system for anything imports this
PAGE_SIZE: Final = HOST.page_size

# Held for a few steps at a time, while a record of the whole process changes. Python may have no GIL to do that.
RECORDS_LOCK: Final = ReentrantLock()
HOST.at_fork(before=RECORDS_LOCK.acquire, after_in_parent=RECORDS_LOCK.release, after_in_child=RECORDS_LOCK.release)


class LinkError(Error):
    """Code cannot be loaded, for want of a symbol, a library or memory."""


class SymbolError(LinkError):
    """Some of a module's imports cannot be bound. The caller may know which line names them."""

    def __init__(self, names: list[str], cause: str) -> None:
        super().__init__(f"error: {cause}")
        self.names = names
        self.cause = cause


def c_function(name: str, result: Any, *parameters: Any) -> Any:
    """A function of the C library, as a ctypes function with these types."""
    return ctypes.CFUNCTYPE(result, *parameters, use_errno=True)((name, HOST.c_library))


@cache
def _system_library(file: str) -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(file)
    except OSError:
        return None


def open_library(name: str, folders: Sequence[str] = ()) -> ctypes.CDLL:
    """Open a shared library for good, by its path, its file's name, or its short name as in `-lz`."""
    file = HOST.library_file(name)
    paths = [os.path.abspath(os.path.join(folder, file)) for folder in folders]
    try:
        return ctypes.CDLL(next(filter(os.path.exists, paths), file))
    except OSError as error:
        if file != name:  # the unversioned name is often absent, or is a script for the linker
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
        address = self.find_existing(name)
        return HOST.supply(name.removeprefix(LIBRARY_PREFIX)) if address is None else address

    def find_existing(self, name: str) -> int | None:
        """The same, but make no stand-in."""
        if name in self._symbols:
            return self._symbols[name]
        name = name.removeprefix(LIBRARY_PREFIX)
        for library in self.libraries:
            if address := HOST.look_up(library, name):
                return address
        return HOST.look_up_in_process(name) or self._find_support(name)

    def _find_support(self, name: str) -> int | None:
        for file, prefixes in HOST.support_libraries.items():
            library = _system_library(file) if name.startswith(prefixes) else None
            if library is not None and (address := HOST.look_up(library, name)):
                self.libraries.append(library)
                return address
        return None
