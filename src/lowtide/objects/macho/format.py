"""Mach-O, as the code generator sees an object format."""

from lowtide.objects.macho import assembly, atoms, sections, writer
from lowtide.objects.macho.processor import MachOProcessor
from lowtide.objects.model import MACH_O, ObjectFile, ObjectFormat, SectionKind


class MachO(ObjectFormat):
    def __init__(self, processor: MachOProcessor) -> None:
        self._processor = processor
        self.name = MACH_O

    def mangle(self, symbol: str) -> str:
        return atoms.mangle(symbol)

    def section_name(self, kind: SectionKind, suffix: str) -> str:
        return sections.name_for(kind, suffix)

    def section_kind(self, name: str) -> SectionKind | None:
        return sections.kind_of(name)

    def write_object(self, file: ObjectFile) -> bytes:
        return writer.write_object(file, self._processor)

    def write_assembly(self, file: ObjectFile) -> str:
        return assembly.write_assembly(file, self._processor)
