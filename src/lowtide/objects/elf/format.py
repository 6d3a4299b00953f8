"""ELF, as the code generator sees an object format."""

from lowtide.objects.elf import assembly, sections, writer
from lowtide.objects.elf.processor import ElfProcessor
from lowtide.objects.model import ObjectFile, ObjectFormat, SectionKind


class Elf(ObjectFormat):
    def __init__(self, processor: ElfProcessor) -> None:
        self._processor = processor
        self.name = "ELF"
        self.has_large_sections = processor.has_large_sections
        self.points_at_personality = True

    def section_name(self, kind: SectionKind, suffix: str) -> str:
        return sections.name_for(kind, suffix)

    def section_kind(self, name: str) -> SectionKind | None:
        return sections.kind_of(name)

    def write_object(self, file: ObjectFile) -> bytes:
        return writer.write_object(file, self._processor)

    def write_assembly(self, file: ObjectFile) -> str:
        return assembly.write_assembly(file, self._processor)
