"""Write a small ELF shared library, for what only the system's dynamic linker can do. Its addresses are its offsets."""

import os
import struct
from collections.abc import Sequence
from typing import Final

from lowtide.ir.layout import align_up
from lowtide.jit.loader import object_file as elf

HEADERS_SIZE: Final = 64 + 4 * 56  # with room for three segments, and the stack's
LOAD, DYNAMIC, TLS = 1, 2, 7  # a segment's types
CODE, DATA = 5, 6  # and its access

_STACK: Final = 0x6474E551
_GLOBAL: Final = 0x10
_CONTENTS, _STRINGS, _DYNAMIC_SYMBOLS = 1, 3, 11  # a section's types
_SYMBOL: Final = struct.Struct("<IBxHQQ")


class SharedLibrary:
    def __init__(self) -> None:
        self._body = bytearray(HEADERS_SIZE)
        self._strings = bytearray(1)
        self._symbols = bytearray(_SYMBOL.size)
        self._section_table = self._section_count = 0

    @property
    def size(self) -> int:
        return len(self._body)

    def add(self, data: bytes | bytearray, alignment: int = 8) -> int:
        """Append some bytes, and give their address."""
        start = align_up(self.size, alignment)
        self._body += bytes(start - self.size) + data
        return start

    def add_string(self, text: str) -> int:
        start = len(self._strings)
        self._strings += os.fsencode(text) + b"\0"
        return start

    def add_symbol(self, name: str, kind: int, section: int = 0, address: int = 0, size: int = 0) -> int:
        """Add a global symbol, and give its index. One in no section is undefined."""
        self._symbols += _SYMBOL.pack(self.add_string(name), _GLOBAL | kind, section, address, size)
        return len(self._symbols) // _SYMBOL.size - 1

    def add_dynamic_tables(
        self, tags: Sequence[tuple[int, int]], sections: Sequence[tuple[str, int, int, int]] = ()
    ) -> tuple[int, int]:
        """Write the symbols and strings, and give the address and the size of the dynamic segment.

        Each of `sections` is a name, flags, an address and a size. They are numbered from one.
        """
        names = list(map(self.add_string, [*(section[0] for section in sections), ".dynsym", ".dynstr"]))
        count = len(self._symbols) // _SYMBOL.size
        chains = [0, *range(count - 1)]  # there is one bucket, which runs from the last symbol to the first
        hashes = self.add(struct.pack(f"<{3 + count}I", 1, count, count - 1, *chains))
        symbols, strings = self.add(self._symbols), self.add(self._strings)
        rows = [(_CONTENTS, flags, at, at, size, 0, 0, 1, 0) for _, flags, at, size in sections]
        rows.append((_DYNAMIC_SYMBOLS, elf.LOADED, symbols, symbols, len(self._symbols), len(rows) + 2, 1, 8, 24))
        rows.append((_STRINGS, elf.LOADED, strings, strings, len(self._strings), 0, 0, 1, 0))
        headers = [elf.SECTION_HEADER.pack(name, *row) for name, row in zip(names, rows, strict=True)]
        self._section_table = self.add(bytes(elf.SECTION_HEADER.size) + b"".join(headers))
        self._section_count = len(rows) + 1
        tags = [*tags, (elf.HASH, hashes), (elf.SYMTAB, symbols), (elf.SYMENT, _SYMBOL.size)]
        tags += [(elf.STRTAB, strings), (elf.STRSZ, len(self._strings)), (0, 0)]
        return self.add(b"".join(struct.pack("<QQ", *tag) for tag in tags)), 16 * len(tags)

    def finish(self, machine: int, segments: Sequence[tuple[int, int, int, int, int]]) -> bytes:
        """Each segment is a type, an access, an address, a size and an alignment."""
        segments = [*segments, (_STACK, DATA, 0, 0, 16)]  # without which every stack would be made executable
        tables = 64, 56, len(segments), elf.SECTION_HEADER.size, self._section_count, self._section_count - 1
        headers = struct.pack("<16sHHIQQQI6H", b"\x7fELF\2\1\1", 3, machine, 1, 0, 64, self._section_table, 0, *tables)
        for type_, access, start, size, alignment in segments:
            headers += struct.pack("<IIQQQQQQ", type_, access, start, start, start, size, size, alignment)
        return headers + self._body[len(headers) :]
