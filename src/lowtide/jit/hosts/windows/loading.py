"""Memory, symbols and unwind tables on Windows."""

import ctypes
from collections.abc import Sequence
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint, c_void_p
from functools import partial
from typing import Any, Final

from lowtide.jit import hosts
from lowtide.jit.hosts.interface import EXECUTABLE, NO_ACCESS, READ_ONLY, WRITABLE, Host, Undo
from lowtide.objects.coff.unwind_tables import ENTRIES, ENTRY_SIZE

PROTECTIONS: Final = {NO_ACCESS: 1, READ_ONLY: 2, WRITABLE: 4, EXECUTABLE: 0x20}

_COMMIT, _RESERVE, _DECOMMIT, _RELEASE = 0x1000, 0x2000, 0x4000, 0x8000
_THIS_PROCESS: Final = -1
_TEXT_MODE: Final = 0x4000
_ctypes: Final[Any] = ctypes  # of which some names exist only on Windows

_KERNEL: Final = ctypes.CDLL("kernel32")
_C_LIBRARY: Final = ctypes.CDLL("ucrtbase")
# The C library's names for what others call by these.
_OTHER_NAMES: Final = {
    **{x: f"_{x}" for x in "close getpid hypotf isatty j0 j1 jn open read strdup unlink write y0 y1 yn".split()},
    **{"bcmp": "memcmp", "ldexpf": "scalbnf", "roundeven": "nearbyint", "roundevenf": "nearbyintf", "time": "_time64"},
    **{"_setjmp": "__intrinsic_setjmp", "__assert_fail": "_assert", "strcasecmp": "_stricmp"},
}
_TAKING_LONG_DOUBLE: Final = ("strtold", "wcstold", "nexttoward", "nexttowardf")  # besides those such as `cbrtl`


def kernel(name: str, result: Any, *parameters: Any) -> Any:
    return ctypes.CFUNCTYPE(result, *parameters, use_last_error=True)((name, _KERNEL))


_allocate: Final = kernel("VirtualAlloc", c_size_t, c_void_p, c_size_t, c_uint, c_uint)
_free: Final = kernel("VirtualFree", c_int, c_void_p, c_size_t, c_uint)
_protect: Final = kernel("VirtualProtect", c_int, c_void_p, c_size_t, c_uint, c_void_p)
_flush: Final = kernel("FlushInstructionCache", c_int, c_void_p, c_void_p, c_size_t)
_address_of: Final = kernel("GetProcAddress", c_void_p, c_void_p, c_char_p)
_add_table: Final = kernel("RtlAddFunctionTable", ctypes.c_bool, c_void_p, c_uint, c_size_t)
_delete_table: Final = kernel("RtlDeleteFunctionTable", ctypes.c_bool, c_void_p)
_switch_thread: Final = kernel("SwitchToThread", c_int)


def last_error() -> OSError:
    error: OSError = _ctypes.WinError(_ctypes.get_last_error())
    return error


def _takes_long_double(name: str) -> bool:
    """The C library's `long double` is a double, so it would misread MinGW's."""
    has_siblings = name.endswith("l") and hasattr(_C_LIBRARY, name[:-1]) and hasattr(_C_LIBRARY, name[:-1] + "f")
    return has_siblings or name in _TAKING_LONG_DOUBLE


class _Windows(Host):
    page_size = 4096
    c_library = _C_LIBRARY

    def __init__(self) -> None:
        self.support_libraries = {}
        self._run_exit_handlers: Any = None  # until some code has one

    def map(self, size: int) -> int:
        address: int = _allocate(None, size, _RESERVE | _COMMIT, PROTECTIONS[WRITABLE])
        if not address:
            raise last_error()
        return address

    def unmap(self, start: int, size: int) -> None:
        _free(start, 0, _RELEASE)

    def protect(self, start: int, size: int, access: int) -> None:
        if not _protect(start, size, PROTECTIONS[access], byref(c_uint())):
            raise last_error()

    def discard(self, start: int, size: int) -> bool:
        return bool(_free(start, size, _DECOMMIT) and _allocate(start, size, _COMMIT, PROTECTIONS[WRITABLE]))

    def flush_instructions(self, start: int, size: int) -> None:
        _flush(_THIS_PROCESS, start, size)

    def look_up(self, library: ctypes.CDLL, name: str) -> int | None:
        if library._handle == _C_LIBRARY._handle:
            name = "" if _takes_long_double(name) else _OTHER_NAMES.get(name, name)
        address: int | None = _address_of(library._handle, name.encode(errors="surrogateescape"))
        return address

    def look_up_in_process(self, name: str) -> int | None:
        """Only the kernel's names with a capital count: Wine's also has stubs, such as a `dprintf` that aborts."""
        address = self.look_up(_C_LIBRARY, name) or self.look_up(ctypes.pythonapi, name)
        return address or (None if name.islower() else self.look_up(_KERNEL, name))

    def supply(self, name: str) -> int | None:
        find = hosts.part("stand_ins").find
        address: int | None = find(name)
        if name == "__cxa_atexit":
            self._run_exit_handlers = ctypes.CFUNCTYPE(None, c_void_p)(find("__cxa_finalize"))
        return address

    def library_file(self, name: str) -> str:
        if name in ("c", "m"):
            return "ucrtbase.dll"
        return name if "/" in name or "\\" in name or name.lower().endswith((".dll", ".pyd")) else f"{name}.dll"

    def register_unwind_tables(self, sections: Sequence[tuple[str, int, int]], base: int) -> list[Undo]:
        tables = [(address, size // ENTRY_SIZE) for name, address, size in sections if name.startswith(ENTRIES)]
        return [partial(_delete_table, address) for address, count in tables if _add_table(address, count, base)]

    def at_exit(self, function: int, handle: int) -> None:
        ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p, c_void_p)(self.supply("__cxa_atexit") or 0)(function, None, handle)

    def run_exit_handlers(self, handle: int) -> None:
        if self._run_exit_handlers is not None:
            self._run_exit_handlers(handle)

    def yield_processor(self) -> None:
        _switch_thread()

    def zeroed_buffer(self, size: int) -> Any:
        import mmap

        return mmap.mmap(-1, size)

    def prepare_for_main(self) -> int:
        for descriptor in range(3):
            _C_LIBRARY._setmode(descriptor, _TEXT_MODE)
        _C_LIBRARY._initialize_narrow_environment()
        return ctypes.CFUNCTYPE(c_void_p)(("_get_initial_narrow_environment", _C_LIBRARY))() or 0


HOST: Final = _Windows()
