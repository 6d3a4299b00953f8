"""Memory, symbols and unwind tables on macOS."""

import ctypes
import struct
from collections.abc import Iterator, Sequence
from ctypes import c_int, c_size_t, c_uint32, c_void_p
from functools import cache, partial
from typing import Final

from lowtide.jit.hosts.darwin.finder import finder_code
from lowtide.jit.hosts.interface import EXECUTABLE, Undo
from lowtide.jit.hosts.posix.loading import PROCESS, PosixHost, c_function
from lowtide.objects.model import VERBATIM

_FIXED: Final = 0x10  # a flag for `mmap`
_ADD_FINDER: Final = "__unw_add_find_dynamic_unwind_sections"  # which came with macOS 14

_invalidate_instructions: Final = c_function("sys_icache_invalidate", None, c_void_p, c_size_t)
_register_frame: Final = c_function("__register_frame", None, c_void_p)
_deregister_frame: Final = c_function("__deregister_frame", None, c_void_p)
_image_header: Final = c_function("_dyld_get_image_header", c_size_t, c_uint32)


def _descriptions(start: int, size: int) -> Iterator[int]:
    """The address of each frame description in a section. Apple's unwinder takes them one at a time."""
    end = start + size
    while start < end:
        length, common_entry = struct.unpack("<II", ctypes.string_at(start, 8))
        if common_entry:
            yield start
        start += 4 + length


def _c_name(name: str) -> str:
    """A symbol as `dlsym` takes it. Apple's headers give some functions their mangled names."""
    return name.removeprefix(VERBATIM + "_")


class _Darwin(PosixHost):
    private_and_anonymous = 0x1002
    library_suffix = ".dylib"

    def __init__(self) -> None:
        self.support_libraries = {"libc++.1.dylib": ("_Z", "__cxa_", "__gxx_", "__dynamic_cast")}

    def discard(self, start: int, size: int) -> bool:
        """No advice is sure to leave zeros, so map new pages over these."""
        return self.map_at(start, size, _FIXED) == start

    def flush_instructions(self, start: int, size: int) -> None:
        _invalidate_instructions(start, size)

    def look_up(self, library: ctypes.CDLL, name: str) -> int | None:
        return super().look_up(library, _c_name(name))

    def look_up_in_process(self, name: str) -> int | None:
        return super().look_up_in_process(_c_name(name))

    def register_unwind_tables(self, sections: Sequence[tuple[str, int, int]], base: int) -> list[Undo]:
        _lend_a_header()
        frames = [at for name, start, size in sections if name == ".eh_frame" for at in _descriptions(start, size)]
        for frame in frames:
            _register_frame(frame)
        return [partial(_deregister_frame, frame) for frame in frames]


HOST: Final = _Darwin()


@cache
def _lend_a_header() -> None:
    """Let Python's Mach-O header stand for loaded code.

    The unwinder reads a frame's header to learn whether its pointers are signed, and crashes if it has none.
    """
    if hasattr(PROCESS, _ADD_FINDER):
        code, page = finder_code(_image_header(0)), HOST.map(HOST.page_size)
        ctypes.memmove(page, code, len(code))
        HOST.protect(page, HOST.page_size, EXECUTABLE)
        HOST.flush_instructions(page, len(code))
        c_function(_ADD_FINDER, c_int, c_void_p)(page)
