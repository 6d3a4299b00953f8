"""DWARF: unwind tables, and line tables."""

import struct
from typing import Final

from lowtide.objects.assemble import Procedure
from lowtide.objects.model import Bytes, Item, Line, Machine, ObjectFile, Section, SectionKind, Unwind, Word

INDIRECT_RELATIVE: Final = 0x9B  # pointer encodings: a signed four-byte distance to a pointer,
RELATIVE: Final = 0x1B  # or to the thing itself;
WIDE_RELATIVE: Final = 0x10  # and an eight-byte distance to that
DATA_UNIT: Final = -8


def uleb(value: int) -> bytes:
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])


def sleb(value: int) -> bytes:
    encoded = bytearray()
    while not -0x40 <= value < 0x40:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value & 0x7F])


def pack(machine: Machine, layout: str, *values: int) -> bytes:
    return struct.pack((">" if machine.big_endian else "<") + layout, *values)


def _length(items: list[Item]) -> int:
    length = 0
    for item in items:
        length += len(item.data) if isinstance(item, Bytes) else item.size if isinstance(item, Word) else 0
    return length


def _record(machine: Machine, body: list[Item], alignment: int = 1) -> list[Item]:
    """Put a record's length before its body, and pad it to an alignment."""
    length = _length(body)
    padding = bytes(-length % alignment)
    return [Bytes(pack(machine, "I", length + len(padding))), *body, Bytes(padding)]


# Unwind tables.

_PLAIN_DIRECTIVES: Final = {
    "undefined": 0x07,
    "restore": 0x06,
    "register": 0x09,
    "remember_state": 0x0A,
    "restore_state": 0x0B,
    "def_cfa": 0x0C,
    "def_cfa_register": 0x0D,
    "def_cfa_offset": 0x0E,
    "window_save": 0x2D,
    "negate_ra_state": 0x2D,  # no processor has both
}


def _directive(unwind: Unwind) -> bytes:
    if unwind.directive == "offset":
        register, offset = unwind.operands
        return (bytes([0x80 | register]) if register < 64 else b"\x05" + uleb(register)) + uleb(offset // DATA_UNIT)
    return bytes([_PLAIN_DIRECTIVES[unwind.directive]]) + b"".join(map(uleb, unwind.operands))


def _frame_program(machine: Machine, procedure: Procedure) -> bytes:
    program, reached = bytearray(), 0
    for offset, event in procedure.events:
        if isinstance(event, Unwind):
            step, reached = (offset - reached) // machine.code_unit, offset
            if step >= 64:
                program += pack(machine, "BB", 2, step) if step < 256 else pack(machine, "BI", 4, step)
            elif step:
                program.append(0x40 | step)
            program += _directive(event)
    return bytes(program)


def _common_entry(machine: Machine, personality: str | None, encoding: int) -> list[Item]:
    head = bytes(4) + b"\1" + (b"zR\0" if personality is None else b"zPLR\0")
    head += uleb(machine.code_unit) + sleb(DATA_UNIT) + uleb(machine.return_address)
    augmentation: list[Item] = [Bytes(bytes([1, encoding]))]
    if personality is not None:
        augmentation = [
            Bytes(bytes([7, INDIRECT_RELATIVE])),
            Word(4, personality, 0, "."),
            Bytes(bytes([encoding] * 2)),
        ]
    return _record(machine, [Bytes(head), *augmentation, Bytes(b"".join(map(_directive, machine.initial_unwind)))], 4)


def unwind_section(file: ObjectFile, procedures: list[Procedure], pointer_size: int = 4) -> Section:
    machine, kind = file.machine, SectionKind.UNWIND_TABLES
    encoding, layout = (RELATIVE, "IB") if pointer_size == 4 else (WIDE_RELATIVE, "QB")
    section = Section(file.format.section_name(kind, ""), kind, alignment=8)
    common: dict[str | None, int] = {}
    size = 0
    for procedure in procedures:
        start, entries = procedure.start, []
        if start.personality not in common:
            common[start.personality] = size
            entries = _common_entry(machine, start.personality, encoding)
        table: list[Item] = [] if start.exception_table is None else [Word(pointer_size, start.exception_table, 0, ".")]
        body = [
            Bytes(pack(machine, "I", size + _length(entries) + 4 - common[start.personality])),
            Word(pointer_size, start_label(start.name), 0, "."),
            Bytes(pack(machine, layout, procedure.size, _length(table))),
            *table,
            Bytes(_frame_program(machine, procedure)),
        ]
        entries += _record(machine, body, 4)
        section.items += entries
        size += _length(entries)
    return section


def start_label(procedure: str) -> str:
    """A name for a procedure's first byte that no other definition can take over."""
    return ".LF" + procedure


# Line tables, in DWARF 4.

_OPCODE_LENGTHS: Final = bytes([0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1])
_COPY, _ADVANCE_PC, _ADVANCE_LINE, _SET_FILE, _SET_COLUMN = (bytes([opcode]) for opcode in range(1, 6))
_SET_PROLOGUE_END: Final = b"\x0a"
LINE_TABLE: Final = ".Ldebug_line"  # the label of its start


def _string(text: str) -> bytes:
    return text.encode(errors="surrogateescape") + b"\0"


def _line_program(procedure: Procedure, file: ObjectFile) -> list[Item]:
    program = bytearray()
    reached, line = 0, 1
    for offset, event in procedure.events:
        if isinstance(event, Line):
            source = event.source
            program += _SET_FILE + uleb(file.source_file_number(source.file))
            program += _SET_COLUMN + uleb(source.column) + _ADVANCE_LINE + sleb(source.line - line)
            program += (
                _ADVANCE_PC + uleb(offset - reached) + (_SET_PROLOGUE_END if event.ends_prologue else b"") + _COPY
            )
            reached, line = offset, source.line
    program += _ADVANCE_PC + uleb(procedure.size - reached) + b"\0\1\1"
    return [Bytes(b"\0\x09\2"), Word(8, start_label(procedure.start.name)), Bytes(bytes(program))]


def line_section(file: ObjectFile, procedures: list[Procedure]) -> Section | None:
    """The line table, as an assembler would make it: after whatever the file has put in that section."""
    machine, kind = file.machine, SectionKind.DEBUGGING
    name = file.format.section_name(kind, "line")
    described = [p for p in procedures if any(isinstance(event, Line) for _, event in p.events)]
    opening = file.sections.get((name, None))
    if not described and opening is None:
        return None
    programs = [item for procedure in described for item in _line_program(procedure, file)]
    header = bytes([1, 1, 1, 0, 1, len(_OPCODE_LENGTHS) + 1]) + _OPCODE_LENGTHS + b"\0"
    header += b"".join(_string(path) + bytes(3) for path in file.source_files) + b"\0"
    table = _record(machine, [Bytes(pack(machine, "HI", 4, len(header)) + header), *programs])
    return Section(name, kind, items=table if opening is None else [*opening.items, *table])
