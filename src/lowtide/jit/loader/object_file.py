"""Read back a relocatable ELF file that Lowtide wrote. Every host is 64-bit and little-endian."""

import struct
from typing import Final

from lowtide.support.errors import InputError

WRITABLE, LOADED, EXECUTABLE, PER_THREAD = 1, 2, 4, 0x400  # a section's flags
CONSTRUCTORS, DESTRUCTORS = 14, 15  # a section's types
OBJECT, FUNCTION, THREAD_OBJECT, INDIRECT_FUNCTION = 1, 2, 6, 10  # a symbol's kinds
NEEDED, PLTRELSZ, HASH, STRTAB, SYMTAB = 1, 2, 4, 5, 6  # the tags of a shared library's dynamic section
RELA, RELASZ, RELAENT, STRSZ, SYMENT, JMPREL = 7, 8, 9, 10, 11, 23
RELOCATION: Final = struct.Struct("<QIIq")  # offset, ELF number, symbol, addend

_SYMBOL_TABLE, _RELOCATIONS, _ZEROS, _EXTENDED_INDICES = 2, 4, 8, 18
_ABSOLUTE, _COMMON, _ESCAPE = 0xFFF1, 0xFFF2, 0xFFFF
_LOCAL, _WEAK = 0, 2
SECTION_HEADER: Final = struct.Struct("<IIQQQQIIQQ")


class Section:
    __slots__ = ("address", "alignment", "data", "flags", "header", "name", "relocations", "size", "type")

    def __init__(self, name: str, flags: int, size: int, alignment: int, type_: int = 0, data: bytes = b"") -> None:
        self.name = name
        self.flags = flags
        self.size = size
        self.alignment = max(alignment, 1)
        self.type = type_
        self.data = data  # whatever lies past its end is zero
        self.relocations: list[tuple[int, int, Symbol, int]] = []  # offset, ELF number, symbol, addend
        self.address = 0
        self.header = 0  # its offset in the file, unless the loader made the section


class Symbol:
    __slots__ = ("is_local", "is_weak", "kind", "name", "offset", "section", "size")

    def __init__(self, name: str, info: int, section: Section | None, offset: int, size: int) -> None:
        self.name = name
        self.kind = info & 15
        self.is_local = info >> 4 == _LOCAL
        self.is_weak = info >> 4 == _WEAK
        self.section = section  # None if it is not defined here
        self.offset = offset
        self.size = size


def _string(table: bytes, start: int) -> str:
    return table[start : table.index(0, start)].decode(errors="surrogateescape")


def machine_of(data: bytes) -> int:
    return int.from_bytes(data[18:20], "little")


def read_object(data: bytes) -> tuple[list[Section], list[Symbol]]:
    """Give the sections that belong in memory, with one more for each common symbol, and all the symbols."""
    start, count, names_index = struct.unpack_from("<Q12xHH", data, 40)
    count = count or SECTION_HEADER.unpack_from(data, start)[5]
    headers = list(SECTION_HEADER.iter_unpack(data[start : start + count * SECTION_HEADER.size]))
    contents = [b"" if type_ == _ZEROS else data[at : at + size] for _, type_, _, _, at, size, *_ in headers]
    sections = [
        Section(_string(contents[names_index], name), flags, size, alignment, type_, content)
        for (name, type_, flags, _, _, size, _, _, alignment, _), content in zip(headers, contents, strict=True)
    ]
    for index, section in enumerate(sections):
        section.header = start + index * SECTION_HEADER.size
        if section.name == ".note.GNU-stack" and section.flags & EXECUTABLE:
            raise InputError("a trampoline needs an executable stack, so it cannot run in this process")
    table = next(index for index, section in enumerate(sections) if section.type == _SYMBOL_TABLE)
    symbols = _read_symbols(contents[table], contents[headers[table][6]], sections)
    for header, content in zip(headers, contents, strict=True):
        if header[1] == _RELOCATIONS:
            sections[header[7]].relocations = [
                (offset, number, symbols[symbol], addend)
                for offset, number, symbol, addend in RELOCATION.iter_unpack(content)
            ]
    return [section for section in sections if section.flags & LOADED], symbols


def _read_symbols(table: bytes, names: bytes, sections: list[Section]) -> list[Symbol]:
    extended = next((section.data for section in sections if section.type == _EXTENDED_INDICES), b"")
    symbols: list[Symbol] = []
    for name, info, _, index, value, size in struct.iter_unpack("<IBBHQQ", table):
        home: Section | None = None
        if index == _COMMON:
            home, value = Section(".bss", LOADED | WRITABLE, size, value), 0
            sections.append(home)
        elif index == _ESCAPE:
            home = sections[struct.unpack_from("<I", extended, 4 * len(symbols))[0]]
        elif index not in (0, _ABSOLUTE):
            home = sections[index]
        symbols.append(Symbol(_string(names, name), info, home, value, size))
    return symbols
