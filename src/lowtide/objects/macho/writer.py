"""Write a relocatable 64-bit Mach-O file."""

import struct
from typing import Final

from lowtide.ir.arithmetic import fits_signed
from lowtide.ir.layout import align_up
from lowtide.objects import dwarf
from lowtide.objects.assemble import Assembly, Image, Procedure
from lowtide.objects.macho import sections
from lowtide.objects.macho.atoms import Atoms, mangle, symbol_of
from lowtide.objects.macho.processor import MachOProcessor
from lowtide.objects.macho.sections import Specifier
from lowtide.objects.model import (
    INTERIOR,
    TEMPORARY,
    Bytes,
    Fixup,
    Label,
    ObjectFile,
    Section,
    SectionKind,
    SymbolEntry,
    Unwind,
    Word,
)
from lowtide.support.errors import InputError

_MAGIC, _OBJECT, _SUBSECTIONS_VIA_SYMBOLS = 0xFEEDFACF, 1, 0x2000
_SYMTAB, _DYSYMTAB, _SEGMENT, _BUILD_VERSION = 0x2, 0xB, 0x19, 0x32  # load commands
_HEADER_SIZE, _COMMANDS_SIZE, _SECTION_SIZE = 32, 200, 80  # the commands' size is less the segment's sections
_MACOS, _ALL_ACCESS, _SOME_INSTRUCTIONS = 1, 7, 0x400
_EXTERNAL, _IN_SECTION, _PRIVATE_EXTERNAL = 0x1, 0xE, 0x10  # a symbol's type
_NO_DEAD_STRIP, _WEAK_REFERENCE, _WEAK_DEFINITION = 0x20, 0x40, 0x80  # and its description
_UNSIGNED: Final = 0  # the type of relocation for a plain address
_PLAIN: Final = SymbolEntry()


def write_object(file: ObjectFile, processor: MachOProcessor) -> bytes:
    atoms, assembly = Atoms(file), Assembly(file)
    line_table = sections.parse(sections.name_for(SectionKind.DEBUGGING, "line"))
    atoms.by_section.pop(line_table, None)  # it is made below, with what the file has put there
    for members in atoms.by_section.values():
        for atom in members:
            assembly.add(atom)
    lines = dwarf.line_section(file, assembly.procedures)
    for table in [*_unwind_tables(file, assembly.procedures, processor), *([lines] if lines else [])]:
        atoms.add(table)
        assembly.add(table)
    assembly.resolve()
    return _Writer(assembly, atoms, processor).write()


def _unwind_tables(file: ObjectFile, procedures: list[Procedure], processor: MachOProcessor) -> list[Section]:
    """A compact entry for each function, which sends the unwinder on to DWARF's if there is a frame.

    The compact encodings cannot describe Lowtide's frames, which keep saved registers above the frame record.
    """
    compact, framed = Section(sections.COMPACT_UNWIND, SectionKind.DEBUGGING, alignment=8), []
    for procedure in procedures:
        has_frame = procedure.start.personality or any(isinstance(event, Unwind) for _, event in procedure.events)
        if has_frame:
            framed.append(procedure)
        entry = struct.pack("<IIQQ", procedure.size, processor.see_dwarf if has_frame else processor.frameless, 0, 0)
        compact.items += [Word(8, dwarf.start_label(procedure.start.name)), Bytes(entry)]
    frames = dwarf.unwind_section(file, framed, pointer_size=8)
    frames.items.insert(0, Label(TEMPORARY + "tmp0"))  # which distances are counted from, by a name that linkers know
    return [compact, frames] if framed else [compact] if procedures else []


class _Output:
    """One section of the file. All lie in one space of addresses."""

    def __init__(self, specifier: Specifier, number: int, images: list[Image]) -> None:
        self.specifier = specifier
        self.number = number
        self.images = images
        self.alignment = max([image.section.alignment for image in images])
        self.address = self.size = 0


class _Writer:
    def __init__(self, assembly: Assembly, atoms: Atoms, processor: MachOProcessor) -> None:
        self._assembly = assembly
        self._processor = processor
        self._flags = _SUBSECTIONS_VIA_SYMBOLS if atoms.are_separable else 0
        images = {image.section: image for image in assembly.images}
        in_order = sorted(atoms.by_section, key=lambda specifier: specifier.is_zero_fill)
        self._outputs = [
            _Output(specifier, number, [images[atom] for atom in atoms.by_section[specifier]])
            for number, specifier in enumerate(in_order, 1)
        ]
        self._places: dict[Image, tuple[_Output, int]] = {}  # each atom's section and address
        self._symbol_numbers: dict[str, int] = {}  # by the name in the file
        self._strings = bytearray(1)

    def write(self) -> bytes:
        self._give_addresses()
        symbols, counts = self._symbol_table()
        relocations = [self._relocations(output) for output in self._outputs]
        contents = self._contents()
        start = _HEADER_SIZE + _COMMANDS_SIZE + _SECTION_SIZE * len(self._outputs)
        padding = bytes(-len(contents) % 8)
        at = start + len(contents) + len(padding)
        headers = []
        for output, entries in zip(self._outputs, relocations, strict=True):
            headers.append(_section_header(output, start, at, len(entries) // 8))
            at += len(entries)
        self._strings += bytes(-len(self._strings) % 8)
        extent = max([output.address + output.size for output in self._outputs], default=0)
        segment = struct.pack("<16x4Q4I", 0, extent, start, len(contents), _ALL_ACCESS, _ALL_ACCESS, len(headers), 0)
        local, defined, undefined = counts
        commands = [
            _command(_SEGMENT, b"".join([segment, *headers])),
            _command(_BUILD_VERSION, struct.pack("<4I", _MACOS, self._processor.oldest_system << 16, 0, 0)),
            _command(_SYMTAB, struct.pack("<4I", at, sum(counts), at + len(symbols), len(self._strings))),
            _command(_DYSYMTAB, struct.pack("<6I48x", 0, local, local, defined, local + defined, undefined)),
        ]
        fields = _MAGIC, self._processor.cpu_type, 0, _OBJECT, len(commands), start - _HEADER_SIZE, self._flags
        return b"".join(
            [struct.pack("<7I4x", *fields), *commands, contents, padding, *relocations, symbols, self._strings]
        )

    def _give_addresses(self) -> None:
        end = 0
        for output in self._outputs:
            output.address = end = align_up(end, output.alignment)
            for image in output.images:
                self._places[image] = output, align_up(end, image.section.alignment)
                end = self._places[image][1] + image.size
            output.size = end - output.address
            if end >> 31 and not output.specifier.is_zero_fill:
                raise InputError("this object is too large for Mach-O: the limit is 2 GiB")

    def _contents(self) -> bytearray:
        contents = bytearray()
        for output in self._outputs:
            for image in [] if output.specifier.is_zero_fill else output.images:
                contents += bytes(self._places[image][1] - len(contents))
                contents += image.data.ljust(image.size, b"\0")
        return contents

    def _locate(self, label: str) -> tuple[_Output, int]:
        """A label's section, and its address."""
        image, offset = self._assembly.labels[label]
        output, address = self._places[image]
        return output, address + offset

    # Symbols.

    def _symbol_table(self) -> tuple[bytes, list[int]]:
        """The table, and how many of its symbols are local, defined and undefined, which is their order."""
        labels, entries = self._assembly.labels, self._assembly.file.symbols
        names = [fixup.symbol for image in self._assembly.images for fixup in image.relocations]
        names += [name for name, entry in entries.items() if entry.common_alignment]
        by_mangled = {mangle(name): name for name in [*names, *labels] if not name.startswith(INTERIOR)}
        groups: list[list[str]] = [[], [], []]
        for mangled, name in by_mangled.items():
            is_local = name not in entries or entries[name].binding == "local"
            groups[2 if name not in labels else 0 if is_local else 1].append(mangled)
        table: list[bytes] = []
        for mangled in [*groups[0], *sorted(groups[1]), *sorted(groups[2])]:
            self._symbol_numbers[mangled] = len(table)
            table.append(struct.pack("<IBBHQ", len(self._strings), *self._describe(by_mangled[mangled])))
            self._strings += mangled.encode(errors="surrogateescape") + b"\0"
        return b"".join(table), list(map(len, groups))

    def _describe(self, name: str) -> tuple[int, int, int, int]:
        """A symbol's type, section, description and value."""
        entry = self._assembly.file.symbols.get(name, _PLAIN)
        scope = _EXTERNAL | (_PRIVATE_EXTERNAL if entry.visibility == "hidden" else 0)
        if entry.common_alignment:
            return scope, 0, entry.common_alignment.bit_length() - 1 << 8, max(entry.size, 1)
        if name not in self._assembly.labels:
            return _EXTERNAL, 0, _WEAK_REFERENCE if entry.binding == "weak" else 0, 0
        output, address = self._locate(name)
        description = (_WEAK_DEFINITION if entry.binding == "weak" else 0) | (_NO_DEAD_STRIP if entry.retained else 0)
        is_local = entry is _PLAIN or entry.binding == "local"
        return _IN_SECTION | (0 if is_local else scope), output.number, description, address

    def _from_symbol(self, image: Image, offset: int) -> tuple[int, int]:
        """A place in an atom, as the number of the atom's symbol and an offset from that."""
        symbol = symbol_of(image.section)
        assert symbol is not None, image.section.name
        return self._symbol_numbers[mangle(symbol)], offset - self._assembly.labels[symbol][1]

    def _target(self, fixup: Fixup) -> tuple[int, int]:
        """What a fixup points at, as a symbol's number and an addend."""
        if not fixup.symbol.startswith(INTERIOR):
            return self._symbol_numbers[mangle(fixup.symbol)], fixup.addend
        image, offset = self._assembly.labels[fixup.symbol]
        return self._from_symbol(image, offset + fixup.addend)

    # Relocations.

    def _relocations(self, output: _Output) -> bytes:
        """A section's relocations, last first as linkers expect. This also puts the addends of data in their places."""
        entries = []
        for image in reversed(output.images):
            start = self._places[image][1] - output.address
            for fixup in sorted(image.relocations, key=lambda fixup: -fixup.offset):
                is_instruction = fixup.kind in self._processor.relocations
                infos = self._for_instruction(fixup) if is_instruction else self._for_word(image, fixup)
                entries += [struct.pack("<II", start + fixup.offset, info) for info in infos]
        return b"".join(entries)

    def _for_instruction(self, fixup: Fixup) -> list[int]:
        type_, is_relative = self._processor.relocations[fixup.kind]
        symbol, addend = self._target(fixup)
        if not fits_signed(addend, 24):
            raise InputError("the code is too large for Mach-O: a label must be within 8 MB of its function's start")
        before = [_info(self._processor.addend, addend & 0xFFFFFF, 4, is_symbol=False)] if addend else []
        return [*before, _info(type_, symbol, 4, is_relative)]

    def _for_word(self, image: Image, fixup: Fixup) -> list[int]:
        size, kind = int(fixup.kind[-2:]) // 8, image.section.kind
        if kind is SectionKind.DEBUGGING and fixup.symbol in self._assembly.labels:  # which is never cut up or linked
            output, value = self._locate(fixup.symbol)
            value += fixup.addend - (output.address if size == 4 else 0)
            infos = [_info(_UNSIGNED, output.number, size, is_symbol=False)] if size == 8 else []
        elif kind is SectionKind.UNWIND_TABLES and size == 4:  # a personality routine
            value, infos = 0, [_info(self._processor.pointer_to_got, self._target(fixup)[0], size, is_relative=True)]
        else:
            symbol, value = self._target(fixup)
            infos = [_info(_UNSIGNED, symbol, size)]
            if fixup.kind.startswith("relative"):
                base, offset = self._from_symbol(image, fixup.offset)
                value, infos = value - offset, [_info(self._processor.subtractor, base, size), *infos]
        image.data[fixup.offset : fixup.offset + size] = (value % (1 << 8 * size)).to_bytes(size, "little")
        return infos


def _info(type_: int, target: int, size: int, is_relative: bool = False, is_symbol: bool = True) -> int:
    """The second word of a relocation. Its target is the number of a symbol, or else of a section."""
    return type_ << 28 | is_symbol << 27 | size.bit_length() - 1 << 25 | is_relative << 24 | target


def _command(number: int, body: bytes) -> bytes:
    return struct.pack("<II", number, 8 + len(body)) + body


def _section_header(output: _Output, contents_at: int, relocations_at: int, relocation_count: int) -> bytes:
    specifier = output.specifier
    has_code = any(image.section.kind is SectionKind.CODE for image in output.images)
    return struct.pack(
        "<16s16sQQ5I12x",
        specifier.section.encode(),
        specifier.segment.encode(),
        output.address,
        output.size,
        0 if specifier.is_zero_fill else contents_at + output.address,
        output.alignment.bit_length() - 1,
        relocations_at if relocation_count else 0,
        relocation_count,
        specifier.flags | (_SOME_INSTRUCTIONS if has_code else 0),
    )
