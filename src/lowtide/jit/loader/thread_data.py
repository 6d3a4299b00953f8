"""Load an image's thread-local data through the system's dynamic linker, which alone can give each thread a copy.

It is handed a shared library with no code: just the data's initial image, and two words to fill in
for each variable. Compiled code then reaches its variables exactly as a shared library's code does.
"""

import ctypes
import os
import struct
import tempfile
from collections.abc import Sequence
from typing import Final

from lowtide.ir.layout import align_up
from lowtide.jit.loader import object_file as elf
from lowtide.jit.loader.process import PAGE_SIZE, LinkError, c_function

_HEADERS_SIZE: Final = 64 + 4 * 56
_LOAD, _DYNAMIC, _TLS, _STACK = 1, 2, 7, 0x6474E551
_GLOBAL_THREAD_LOCAL: Final = 0x16

_dlclose: Final = c_function("dlclose", ctypes.c_int, ctypes.c_void_p)


class ThreadData:
    """Loaded thread-local data. `slots` has the two words through which code reaches each variable."""

    def __init__(
        self,
        image: bytes,
        alignment: int,
        variables: Sequence[int | str],
        libraries: Sequence[ctypes.CDLL],
        elf_machine: int,
        relocations: Sequence[int],
    ) -> None:
        """Each variable is an offset into the image, or the name of one that the process or a library defines."""
        file = _SharedLibrary(variables, [library._name for library in libraries], relocations)
        try:
            with tempfile.NamedTemporaryFile(prefix="lowtide-", suffix=".so") as stream:
                stream.write(file.finish(image, alignment, elf_machine))
                stream.flush()
                self._handle = ctypes.CDLL(stream.name)._handle
        except OSError as error:
            raise LinkError(f"error: cannot set up thread-local data: {error}") from None
        base = ctypes.c_size_t.from_address(self._handle).value  # a handle is a `link_map`, which opens with this
        self.slots = ctypes.string_at(base + _HEADERS_SIZE, 16 * len(variables))

    def close(self) -> None:
        _dlclose(self._handle)


class _SharedLibrary:
    """Writes an ELF library of one writable segment: headers, slots, the dynamic tables and the initial image."""

    def __init__(self, variables: Sequence[int | str], needed: Sequence[str], relocations: Sequence[int]) -> None:
        self._body = bytearray(_HEADERS_SIZE + 16 * len(variables))
        self._strings = bytearray(1)
        symbols, table = bytearray(24), bytearray()
        for index, variable in enumerate(variables):
            symbol, addend = (len(symbols) // 24, 0) if isinstance(variable, str) else (0, variable)
            if isinstance(variable, str):
                symbols += struct.pack("<IB19x", self._string(variable), _GLOBAL_THREAD_LOCAL)
            for word, number in enumerate(relocations):
                table += elf.RELOCATION.pack(_HEADERS_SIZE + 16 * index + 8 * word, number, symbol, addend)
        tags = [(elf.NEEDED, self._string(name)) for name in needed]
        count = len(symbols) // 24
        tags += [(elf.HASH, self._add(struct.pack("<II", 1, count) + bytes(4 + 4 * count)))]
        tags += [(elf.SYMTAB, self._add(symbols)), (elf.SYMENT, 24)]
        tags += [(elf.STRTAB, self._add(self._strings)), (elf.STRSZ, len(self._strings))]
        tags += [(elf.RELA, self._add(table)), (elf.RELASZ, len(table)), (elf.RELAENT, 24), (0, 0)]
        self._dynamic = self._add(b"".join(struct.pack("<QQ", *tag) for tag in tags)), 16 * len(tags)

    def finish(self, image: bytes, alignment: int, elf_machine: int) -> bytes:
        start = self._add(image, alignment)
        segments = [
            (_LOAD, 0, len(self._body), PAGE_SIZE),
            (_DYNAMIC, *self._dynamic, 8),
            (_TLS, start, len(image), alignment),
            (_STACK, 0, 0, 16),  # without which every stack would be made executable
        ]
        headers = struct.pack(
            "<16sHHIQQQIHHH6x", b"\x7fELF\2\1\1", 3, elf_machine, 1, 0, 64, 0, 0, 64, 56, len(segments)
        )
        for type_, offset, size, aligned in segments:
            headers += struct.pack("<IIQQQQQQ", type_, 6, offset, offset, offset, size, size, aligned)
        return headers + self._body[_HEADERS_SIZE:]

    def _string(self, text: str) -> int:
        start = len(self._strings)
        self._strings += os.fsencode(text) + b"\0"
        return start

    def _add(self, data: bytes | bytearray, alignment: int = 8) -> int:
        start = align_up(len(self._body), alignment)
        self._body += bytes(start - len(self._body)) + data
        return start
