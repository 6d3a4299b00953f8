"""ELF's name, flags and type for each kind of section, and the notes that every object ends with."""

from typing import Final

from lowtide.objects.dwarf import pack
from lowtide.objects.elf.processor import ElfProcessor
from lowtide.objects.model import Align, Bytes, ObjectFile, Section, SectionKind
from lowtide.support.version import PRODUCER

# The flags and types are spelt as in assembly text.
_SECTIONS: Final = {
    SectionKind.CODE: (".text", "ax", "progbits"),
    SectionKind.READ_ONLY: (".rodata", "a", "progbits"),
    SectionKind.RELOCATED: (".data.rel.ro", "aw", "progbits"),
    SectionKind.DATA: (".data", "aw", "progbits"),
    SectionKind.ZEROS: (".bss", "aw", "nobits"),
    SectionKind.LARGE_READ_ONLY: (".lrodata", "al", "progbits"),
    SectionKind.LARGE_DATA: (".ldata", "awl", "progbits"),
    SectionKind.LARGE_ZEROS: (".lbss", "awl", "nobits"),
    SectionKind.THREAD_DATA: (".tdata", "awT", "progbits"),
    SectionKind.THREAD_ZEROS: (".tbss", "awT", "nobits"),
    SectionKind.CONSTRUCTORS: (".init_array", "aw", "init_array"),
    SectionKind.FIRST_CONSTRUCTORS: (".preinit_array", "aw", "preinit_array"),
    SectionKind.DESTRUCTORS: (".fini_array", "aw", "fini_array"),
    SectionKind.EXCEPTION_TABLES: (".gcc_except_table", "a", "progbits"),
    SectionKind.UNWIND_TABLES: (".eh_frame", "a", "progbits"),
    SectionKind.DEBUGGING: (".debug", "", "progbits"),
    SectionKind.NOTES: (".note", "a", "note"),
    SectionKind.COMMENTS: (".comment", "MS", "progbits"),
    SectionKind.EXECUTABLE_STACK: (".note.GNU-stack", "x", "progbits"),
}
# A name that starts with one of these decides its section's kind. Any other leaves that to the contents.
_DECISIVE: Final = ".text .data .bss .tdata .tbss .note .preinit_array .init_array .fini_array".split()
_KINDS_BY_NAME: Final = {name: kind for kind, (name, _, _) in _SECTIONS.items() if name in _DECISIVE}
_GNU_PROPERTIES: Final = 5  # NT_GNU_PROPERTY_TYPE_0


def name_for(kind: SectionKind, suffix: str) -> str:
    separator = "_" if kind is SectionKind.DEBUGGING else "."
    return _SECTIONS[kind][0] + (separator + suffix if suffix else "")


def kind_of(name: str) -> SectionKind | None:
    return _KINDS_BY_NAME.get("." + name[1:].partition(".")[0])


def flags_of(section: Section) -> str:
    return _SECTIONS[section.kind][1] + ("" if section.group is None else "G") + ("R" if section.retained else "")


def type_of(section: Section) -> str:
    return _SECTIONS[section.kind][2]


def notes(file: ObjectFile, processor: ElfProcessor) -> list[Section]:
    """The sections that say what made the file, whether its stack must be executable, and what protects its code."""
    found = [
        Section(".comment", SectionKind.COMMENTS, items=[Bytes(b"\0" + PRODUCER.encode() + b"\0")]),
        Section(".note.GNU-stack", SectionKind.EXECUTABLE_STACK if file.executes_stack else SectionKind.DEBUGGING),
    ]
    if bits := sum(processor.protection_bits.get(protection, 0) for protection in file.protections):
        property_ = pack(file.machine, "IIII", processor.protection_property, 4, bits, 0)
        note = pack(file.machine, "III", 4, len(property_), _GNU_PROPERTIES) + b"GNU\0" + property_
        found.append(Section(".note.gnu.property", SectionKind.NOTES, alignment=8, items=[Align(8), Bytes(note)]))
    return found
