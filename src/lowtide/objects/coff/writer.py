"""Write a COFF object file for x86-64."""

import struct
from typing import Final

from lowtide.objects import dwarf
from lowtide.objects.assemble import Assembly, Image
from lowtide.objects.coff.sections import Plan
from lowtide.objects.model import TEMPORARY, Fixup, SectionKind, SymbolEntry
from lowtide.support.errors import InputError

_AMD64: Final = 0x8664
_MOST_SECTIONS: Final = 0xFEFF
_FILE_HEADER: Final = struct.Struct("<HHIIIHH")
_SECTION_HEADER: Final = struct.Struct("<8s8xIIIIHHI")
_RELOCATION: Final = struct.Struct("<IIH")
_SYMBOL: Final = struct.Struct("<8sIHHBB")

# The number of each kind of relocation, and the size of its field.
_RELATIVE, _IN_SECTION = 4, 11
_RELOCATIONS: Final = {
    "absolute64": (1, 8),
    "absolute32": (2, 4),
    "image32": (3, 4),
    "relative32": (_RELATIVE, 4),
    "call32": (_RELATIVE, 4),
    "section32": (_IN_SECTION, 4),
}

_HAS_DATA, _READ, _WRITE = 0x40, 0x40000000, 0x80000000
_COMDAT, _MANY_RELOCATIONS = 0x1000, 0x01000000
_FLAGS: Final = {
    SectionKind.CODE: 0x20000020 | _READ,
    SectionKind.READ_ONLY: _HAS_DATA | _READ,
    SectionKind.RELOCATED: _HAS_DATA | _READ,
    SectionKind.UNWIND_TABLES: _HAS_DATA | _READ,
    SectionKind.ZEROS: 0x80 | _READ | _WRITE,
    SectionKind.DEBUGGING: _HAS_DATA | _READ | 0x02000000,
    SectionKind.NOTES: 0xA00,  # for the linker alone
}
_ANY, _ASSOCIATIVE = 2, 5  # how a comdat is chosen
_EXTERNAL, _STATIC, _WEAK_EXTERNAL = 2, 3, 105  # a symbol's classes
_FUNCTION: Final = 0x20
_ABSOLUTE: Final = 0xFFFF
_SEARCH_ALIAS: Final = 3


def write_object(plan: Plan) -> bytes:
    assembly = Assembly(plan.file)
    for section in [*plan.sections, *plan.directives(with_commons=True)]:
        if section.name != ".debug_line":
            assembly.add(section)
    if (lines := dwarf.line_section(plan.file, assembly.procedures)) is not None:
        assembly.add(lines)
    if len(assembly.images) > _MOST_SECTIONS:
        raise InputError(f"this module needs {len(assembly.images)} sections, and COFF has room for {_MOST_SECTIONS}")
    assembly.resolve()
    return _Writer(plan, assembly).write()


class _Writer:
    def __init__(self, plan: Plan, assembly: Assembly) -> None:
        self._plan = plan
        self._assembly = assembly
        self._strings = bytearray(4)  # which opens with its size
        self._symbols = bytearray()
        self._symbol_numbers: dict[str | Image, int] = {}
        self._numbers = {image.section: number for number, image in enumerate(assembly.images, 1)}

    def write(self) -> bytes:
        images = self._assembly.images
        names = [self._section_name(image.section.name) for image in images]  # first, so that their offsets are small
        self._write_symbols()
        headers: list[bytes] = []
        parts: list[bytes | bytearray] = []
        end = _FILE_HEADER.size + _SECTION_HEADER.size * len(images)
        for image, name in zip(images, names, strict=True):
            relocations = self._relocations(image)
            data = b"" if image.section.kind is SectionKind.ZEROS else image.data.ljust(image.size, b"\0")
            places = end if data else 0, end + len(data) if relocations else 0
            count = min(len(image.relocations), 0xFFFF)
            headers.append(_SECTION_HEADER.pack(name, image.size, *places, 0, count, 0, self._flags(image)))
            parts += [data, relocations]
            end += len(data) + len(relocations)
        self._strings[:4] = len(self._strings).to_bytes(4, "little")
        header = _FILE_HEADER.pack(_AMD64, len(images), 0, end, len(self._symbols) // _SYMBOL.size, 0, 0)
        return b"".join([header, *headers, *parts, self._symbols, self._strings])

    def _string(self, text: bytes) -> int:
        self._strings += text + b"\0"
        return len(self._strings) - len(text) - 1

    def _section_name(self, name: str) -> bytes:
        text = name.encode(errors="surrogateescape")
        field = text if len(text) <= 8 else b"/%d" % self._string(text)
        if len(field) > 8:
            raise InputError("the names of this module's sections are too long for COFF")
        return field

    def _selection(self, image: Image) -> int:
        section, plan = image.section, self._plan
        return (
            _ASSOCIATIVE
            if section in plan.follows
            else _ANY
            if section in plan.leaders or section in plan.by_name
            else 0
        )

    def _flags(self, image: Image) -> int:
        section = image.section
        if image.size >= 1 << 31:
            raise InputError(f"'{section.name}' is too large for COFF: the limit is 2 GiB")
        is_read_only = section.name.startswith(".CRT$")
        flags = _FLAGS.get(SectionKind.READ_ONLY if is_read_only else section.kind, _HAS_DATA | _READ | _WRITE)
        flags |= (_COMDAT if self._selection(image) else 0) | section.alignment.bit_length() << 20
        return flags | (_MANY_RELOCATIONS if len(image.relocations) >= 0xFFFF else 0)

    # Symbols.

    def _write_symbols(self) -> None:
        plan, images = self._plan, self._assembly.images
        entries = {name: entry for name, entry in plan.file.symbols.items() if not name.startswith(TEMPORARY)}
        for name in [fixup.symbol for image in images for fixup in image.relocations]:
            if name not in entries and name not in self._assembly.labels:
                entries[name] = SymbolEntry()
        for image in images:  # a comdat's leader must be the next symbol of its section
            section = image.section
            followed = self._numbers[plan.follows[section]] if section in plan.follows else 0
            count, selection = min(len(image.relocations), 0xFFFF), self._selection(image)
            details = struct.pack("<IH6xHB3x", image.size & 0xFFFFFFFF, count, followed, selection)
            self._symbol_numbers[image] = self._symbol(section.name, 0, self._numbers[section], 0, _STATIC, details)
            if leader := plan.leaders.get(section):
                self._symbol_numbers[leader] = self._named_symbol(leader, leader, entries.pop(leader))
        defaults = plan.default_names()
        for name, entry in entries.items():
            number = self._named_symbol(defaults.get(name, name), name, entry)
            if name in defaults:
                number = self._symbol(name, 0, 0, 0, _WEAK_EXTERNAL, struct.pack("<II10x", number, _SEARCH_ALIAS))
            self._symbol_numbers[name] = number

    def _named_symbol(self, name: str, label: str, entry: SymbolEntry) -> int:
        if label in self._assembly.labels:
            image, value = self._assembly.labels[label]
            section = self._numbers[image.section]
        else:
            section, value = _ABSOLUTE if name != label else 0, max(entry.size, 1) if entry.common_alignment else 0
        type_ = _FUNCTION if entry.kind == "function" else 0
        return self._symbol(name, value, section, type_, _STATIC if entry.binding == "local" else _EXTERNAL)

    def _symbol(self, name: str, value: int, section: int, type_: int, class_: int, details: bytes = b"") -> int:
        text, number = name.encode(errors="surrogateescape"), len(self._symbols) // _SYMBOL.size
        field = text if len(text) <= 8 else struct.pack("<4xI", self._string(text))
        self._symbols += _SYMBOL.pack(field, value % (1 << 32), section, type_, class_, bool(details)) + details
        return number

    # Relocations.

    def _relocations(self, image: Image) -> bytes:
        """The section's table. Each addend goes into its field."""
        count = len(image.relocations)
        records = [_RELOCATION.pack(count + 1, 0, 0)] if count >= 0xFFFF else []
        records += [self._relocation(image, x) for x in sorted(image.relocations, key=lambda fixup: fixup.offset)]
        return b"".join(records)

    def _relocation(self, image: Image, fixup: Fixup) -> bytes:
        if fixup.kind not in _RELOCATIONS:
            raise InputError(f"COFF has no relocation for a reference to '{fixup.symbol}' that is {fixup.kind}")
        number, size = _RELOCATIONS[fixup.kind]
        if fixup.kind == "absolute32" and image.section.kind is SectionKind.DEBUGGING:
            number = _IN_SECTION
        target: str | Image = fixup.symbol
        addend = fixup.addend + (size if number == _RELATIVE else 0)  # which counts from the field's end
        if fixup.symbol not in self._symbol_numbers:
            target, offset = self._assembly.labels[fixup.symbol]
            addend += offset
        image.data[fixup.offset : fixup.offset + size] = (addend % (1 << 8 * size)).to_bytes(size, "little")
        return _RELOCATION.pack(fixup.offset, self._symbol_numbers[target], number)
