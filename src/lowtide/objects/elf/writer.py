"""Write a relocatable ELF64 file, in either byte order."""

from typing import Final

from lowtide.ir.layout import align_up
from lowtide.objects import dwarf
from lowtide.objects.assemble import Assembly, Image
from lowtide.objects.elf import sections
from lowtide.objects.elf.processor import ElfProcessor
from lowtide.objects.model import TEMPORARY, Fixup, ObjectFile, SectionKind, SymbolEntry

_FILE_HEADER_SIZE: Final = 64
_SECTION_TYPES: Final = {"progbits": 1, "note": 7, "nobits": 8, "init_array": 14, "fini_array": 15, "preinit_array": 16}
_SYMBOL_TABLE, _STRING_TABLE, _RELOCATIONS, _GROUP, _EXTENDED_INDICES = 2, 3, 4, 17, 18
_SECTION_FLAGS: Final = {
    "w": 1,
    "a": 2,
    "x": 4,
    "M": 0x10,
    "S": 0x20,
    "G": 0x200,
    "T": 0x400,
    "R": 0x200000,
    "l": 0x10000000,
}
_INFO_IS_A_SECTION: Final = 0x40
_BINDINGS: Final = {"local": 0, "global": 1, "weak": 2}
_KINDS: Final = {
    "untyped": 0,
    "object": 1,
    "function": 2,
    "section": 3,
    "file": 4,
    "thread_object": 6,
    "indirect_function": 10,
}
_VISIBILITIES: Final = {"default": 0, "hidden": 2, "protected": 3}
_RESERVED, _ABSOLUTE, _COMMON, _ESCAPE = 0xFF00, 0xFFF1, 0xFFF2, 0xFFFF


def write_object(file: ObjectFile, processor: ElfProcessor) -> bytes:
    assembly = Assembly(file)
    for section in [*file.sections.values(), *sections.notes(file, processor)]:
        if section.name != ".debug_line":
            assembly.add(section)
    if assembly.procedures and processor.has_dwarf_unwinding:
        assembly.add(dwarf.unwind_section(file, assembly.procedures))
    if (lines := dwarf.line_section(file, assembly.procedures)) is not None:
        assembly.add(lines)
    assembly.resolve()
    return _Writer(assembly, processor).write()


class _Header:
    def __init__(
        self,
        name: str,
        type_: int,
        data: bytes | bytearray = b"",
        flags: int = 0,
        link: int = 0,
        info: int = 0,
        alignment: int = 1,
        entry_size: int = 0,
        size: int = 0,
    ) -> None:
        self.name = name
        self.type = type_
        self.data = data
        self.flags = flags
        self.link = link
        self.info = info
        self.alignment = alignment
        self.entry_size = entry_size
        self.size = size  # of a section with no data


class _Writer:
    """Writes one file. Its sections come in this order: null, symbols, strings, groups, images and the rest."""

    def __init__(self, assembly: Assembly, processor: ElfProcessor) -> None:
        self.processor = processor
        self.assembly = assembly
        self.machine = assembly.file.machine
        self.strings = bytearray(1)
        self.symbols = bytearray()
        self.symbol_sections: list[int] = []
        self.symbol_numbers: dict[str | Image, int] = {}
        self.groups: dict[str, list[int]] = {
            i.section.group: [] for i in assembly.images if i.section.group is not None
        }
        self.numbers = {image: 3 + len(self.groups) + index for index, image in enumerate(assembly.images)}

    def write(self) -> bytes:
        first_global = self._write_symbols()
        images = [self._image_header(image) for image in self.assembly.images]
        rest: list[_Header] = []
        for image in self.assembly.images:
            members = [] if image.section.group is None else self.groups[image.section.group]
            members.append(self.numbers[image])
            if image.relocations:
                members.append(3 + len(self.groups) + len(images) + len(rest))
                rest.append(self._relocation_header(image))
        groups = [
            _Header(".group", _GROUP, self._words([1, *members]), 0, 1, self.symbol_numbers[name], 4, 4)
            for name, members in self.groups.items()
        ]
        if any(self.symbol_sections):
            rest.append(_Header(".symtab_shndx", _EXTENDED_INDICES, self._words(self.symbol_sections), 0, 1, 0, 4, 4))
        symbols = _Header(".symtab", _SYMBOL_TABLE, self.symbols, 0, 2, first_global, 8, 24)
        return self._file(
            [_Header("", 0), symbols, _Header(".strtab", _STRING_TABLE, self.strings), *groups, *images, *rest]
        )

    def _words(self, values: list[int]) -> bytes:
        return dwarf.pack(self.machine, f"{len(values)}I", *values)

    def _string(self, text: str) -> int:
        if not text:
            return 0
        offset = len(self.strings)
        self.strings += text.encode(errors="surrogateescape") + b"\0"
        return offset

    def _goes_by_section(self, fixup: Fixup) -> bool:
        """Whether a relocation names a section and an offset, in place of a temporary label."""
        is_temporary = fixup.symbol.startswith(TEMPORARY) and fixup.symbol in self.assembly.labels
        return is_temporary and fixup.kind in self.processor.address_relocations

    def _number_of(self, fixup: Fixup) -> int:
        return self.processor.address_relocations.get(fixup.kind) or self.processor.symbol_relocations[fixup.kind]

    def _write_symbols(self) -> int:
        assembly = self.assembly
        entries = {name: entry for name, entry in assembly.file.symbols.items() if not name.startswith(TEMPORARY)}
        named = [f.symbol for image in assembly.images for f in image.relocations if not self._goes_by_section(f)]
        implied = self.processor.implied_symbols
        named += [implied[f.kind] for image in assembly.images for f in image.relocations if f.kind in implied]
        for name in named:
            plain = SymbolEntry("local" if name in assembly.labels else "global")
            entries.setdefault(name, assembly.file.symbols.get(name, plain))
        self._symbol("", "", SymbolEntry("local"), 0, 0)
        self._symbol("", assembly.file.source_name, SymbolEntry("local", "file"), -_ABSOLUTE, 0)
        for image, number in self.numbers.items():
            self._symbol(image, "", SymbolEntry("local", "section"), number, 0)
            if self.processor.code_marker and image.section.kind is SectionKind.CODE:
                self._symbol("", self.processor.code_marker, SymbolEntry("local"), number, 0)
        for index, name in enumerate(self.groups):
            if name not in entries:
                self._symbol(name, name, SymbolEntry("local"), 3 + index, 0)
        first_global = len(self.symbol_sections) + sum(entry.binding == "local" for entry in entries.values())
        for name, entry in sorted(entries.items(), key=lambda pair: pair[1].binding != "local"):
            if name in assembly.labels:
                image, offset = assembly.labels[name]
                self._symbol(name, name, entry, self.numbers[image], offset)
            else:
                self._symbol(name, name, entry, -_COMMON if entry.common_alignment else 0, entry.common_alignment)
        return first_global

    def _symbol(self, key: str | Image, name: str, entry: SymbolEntry, section: int, value: int) -> None:
        """Add a symbol to the table. A negative section stands for one of the reserved numbers."""
        self.symbol_numbers[key] = len(self.symbol_sections)
        self.symbol_sections.append(section if section >= _RESERVED else 0)
        info = _BINDINGS[entry.binding] << 4 | _KINDS[entry.kind]
        number = _ESCAPE if section >= _RESERVED else abs(section)
        fields = self._string(name), info, _VISIBILITIES[entry.visibility], number, value % (1 << 64), entry.size
        self.symbols += dwarf.pack(self.machine, "IBBHQQ", *fields)

    def _image_header(self, image: Image) -> _Header:
        section = image.section
        letters, type_ = sections.flags_of(section), sections.type_of(section)
        flags = sum(map(_SECTION_FLAGS.__getitem__, letters))
        entry_size = 8 if type_.endswith("array") else 1 if "S" in letters else 0
        return _Header(
            section.name, _SECTION_TYPES[type_], image.data, flags, 0, 0, section.alignment, entry_size, image.size
        )

    def _relocation_header(self, image: Image) -> _Header:
        data = bytearray()
        for fixup in sorted(image.relocations, key=lambda fixup: fixup.offset):
            target, offset = self.assembly.labels[fixup.symbol] if self._goes_by_section(fixup) else (fixup.symbol, 0)
            info = self.symbol_numbers[target] << 32 | self._number_of(fixup)
            data += dwarf.pack(self.machine, "QQQ", fixup.offset, info, (fixup.addend + offset) % (1 << 64))
        flags = _INFO_IS_A_SECTION | (0 if image.section.group is None else _SECTION_FLAGS["G"])
        return _Header(".rela" + image.section.name, _RELOCATIONS, data, flags, 1, self.numbers[image], 8, 24)

    def _file(self, headers: list[_Header]) -> bytes:
        names = [self._string(header.name) for header in headers]
        if len(headers) >= _RESERVED:
            headers[0].size = len(headers)
        parts: list[bytes | bytearray] = []  # they are joined once, since a section may be very large
        end, table = _FILE_HEADER_SIZE, bytearray()
        for name, header in zip(names, headers, strict=True):
            start = align_up(end, min(header.alignment, 64))
            parts += [bytes(start - end), header.data]
            end = start + len(header.data)
            offset, size = start if header.type else 0, header.size or len(header.data)
            fields = header.link, header.info, header.alignment if header.type else 0, header.entry_size
            table += dwarf.pack(self.machine, "IIQQQQIIQQ", name, header.type, header.flags, 0, offset, size, *fields)
        file_header = self._file_header(align_up(end, 8), 0 if headers[0].size else len(headers))
        return b"".join([file_header, *parts, bytes(-end % 8), table])

    def _file_header(self, table_offset: int, section_count: int) -> bytes:
        uses_gnu = any(entry.kind == "indirect_function" for entry in self.assembly.file.symbols.values())
        uses_gnu |= any(image.section.retained for image in self.assembly.images)
        identity = b"\x7fELF" + bytes([2, 2 if self.machine.big_endian else 1, 1, 3 if uses_gnu else 0]) + bytes(8)
        fields = 1, self.processor.number, 1, 0, 0, table_offset, 0, _FILE_HEADER_SIZE, 0, 0, 64, section_count, 2
        return identity + dwarf.pack(self.machine, "HHIQQQIHHHHHH", *fields)
