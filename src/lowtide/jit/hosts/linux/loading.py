"""Memory, symbols and unwind tables on Linux."""

import ctypes
import os
import struct
from collections.abc import Sequence
from ctypes import c_int, c_long, c_size_t, c_ulong, c_void_p
from functools import cache, partial
from typing import Any, Final

from lowtide.jit.hosts.interface import Undo
from lowtide.jit.hosts.posix.loading import PosixHost, c_function, last_error

_DONT_NEED, _NO_HUGE_PAGES = 4, 15
_MOVE_TO_FIXED_ADDRESS: Final = 3
_AT_HWCAP, _AT_HWCAP2 = 16, 26
_HAS_SECOND_ARGUMENT: Final = 1 << 62

_madvise: Final = c_function("madvise", c_int, c_void_p, c_size_t, c_int)
_mremap: Final = c_function("mremap", c_long, c_void_p, c_size_t, c_size_t, c_int, c_void_p)
_auxiliary_value: Final = c_function("getauxval", c_ulong, c_ulong)
_IfuncResolver: Final = ctypes.PYFUNCTYPE(c_void_p, c_ulong, c_void_p)
_GLIBC: Final = ctypes.CDLL("libc.so.6")


@cache
def _of_libgcc(name: str, parameter_count: int) -> Any:
    """A procedure of GCC's run-time library that takes addresses, or None if this machine lacks it."""
    try:
        return ctypes.CFUNCTYPE(None, *[c_void_p] * parameter_count)((name, ctypes.CDLL("libgcc_s.so.1")))
    except (OSError, AttributeError):
        return None


def _replace_pages(start: int, size: int, place: int) -> None:
    if _mremap(start, size, size, _MOVE_TO_FIXED_ADDRESS, place) == -1:
        raise last_error()


class _Linux(PosixHost):
    private_and_anonymous = 0x22
    library_suffix = ".so"

    def __init__(self) -> None:
        self.replace_pages = _replace_pages
        self.support_libraries = {
            "libm.so.6": ("",),
            "libgcc_s.so.1": ("__", "_Unwind_"),
            "libatomic.so.1": ("__atomic_",),
            "libstdc++.so.6": ("_Z", "__cxa_", "__gxx_", "__dynamic_cast", "__once_proxy"),
        }

    def map_slab(self, size: int) -> int:
        start = self.map(size)
        _madvise(start, size, _NO_HUGE_PAGES)  # or its first page would cost megabytes
        ctypes.memset(start, 0, 1)  # pieces of a mapping merge again only if it had been written to before it was split
        return start

    def discard(self, start: int, size: int) -> bool:
        return not _madvise(start, size, _DONT_NEED)

    def flush_instructions(self, start: int, size: int) -> None:
        if flush := _of_libgcc("__clear_cache", 2):
            flush(start, start + size)

    def look_up(self, library: ctypes.CDLL, name: str) -> int | None:
        """A library also answers for the C library, whose variables the executable may have taken over."""
        address = super().look_up(library, name)
        return None if address is None or address == super().look_up(_GLIBC, name) else address

    def register_unwind_tables(self, sections: Sequence[tuple[str, int, int]], base: int) -> list[Undo]:
        register = _of_libgcc("__register_frame", 1)
        tables = [address for name, address, _ in sections if name == ".eh_frame" and register is not None]
        for table in tables:
            register(table)
        return [partial(_of_libgcc("__deregister_frame", 1), table) for table in tables]

    def resolve_ifunc(self, resolver: int) -> int:
        """Call a resolver with the processor's features, as glibc does on AArch64. One for x86-64 takes nothing."""
        hwcap = _auxiliary_value(_AT_HWCAP)
        features = struct.pack("3Q", 24, hwcap, _auxiliary_value(_AT_HWCAP2))  # which opens with its own size
        return _IfuncResolver(resolver)(hwcap | _HAS_SECOND_ARGUMENT, features) or 0

    def perf_map(self) -> int:
        return os.open(f"/tmp/perf-{os.getpid()}.map", os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW, 0o600)


HOST: Final = _Linux()
