"""COFF, as the code generator sees an object format."""

from lowtide.objects.coff import assembly, sections, writer
from lowtide.objects.model import ObjectFile, ObjectFormat, SectionKind


class Coff(ObjectFormat):
    """MinGW's tools and Microsoft's differ over start-up lists and comdats."""

    def __init__(self, for_mingw: bool) -> None:
        self._for_mingw = for_mingw
        self.name = "COFF"
        self.has_offset_table = False
        self.keeps_weak_text_apart = for_mingw  # or GNU as would give references to it the wrong addend

    def section_name(self, kind: SectionKind, suffix: str) -> str:
        return sections.name_for(kind, suffix, self._for_mingw)

    def section_kind(self, name: str) -> SectionKind | None:
        return sections.kind_of(name)

    def write_object(self, file: ObjectFile) -> bytes:
        return writer.write_object(sections.Plan(file, self._for_mingw))

    def write_assembly(self, file: ObjectFile) -> str:
        return assembly.write_assembly(sections.Plan(file, self._for_mingw), self._for_mingw)
