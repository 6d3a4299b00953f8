"""Write the contents of a COFF file as assembly text: for the GNU assembler under MinGW, and else for clang's."""

from typing import Final

from lowtide.objects import model
from lowtide.objects.assembly import Printer, string
from lowtide.objects.coff.sections import Plan
from lowtide.objects.model import IMAGE_BASE, SECTION_START, Item, Section, SectionKind, SymbolEntry
from lowtide.objects.text import plus, quote
from lowtide.support.errors import InputError

_FLAGS: Final = {
    SectionKind.CODE: "xr",
    SectionKind.READ_ONLY: "dr",
    SectionKind.RELOCATED: "dr",
    SectionKind.UNWIND_TABLES: "dr",
    SectionKind.ZEROS: "bw",
    SectionKind.DEBUGGING: "dr",
    SectionKind.NOTES: "yn",
}


def write_assembly(plan: Plan, for_mingw: bool) -> str:
    return _Printer(plan, for_mingw).text()


class _Printer(Printer):
    def __init__(self, plan: Plan, for_mingw: bool) -> None:
        super().__init__(plan.file)
        self._plan = plan
        self._for_mingw = for_mingw

    def text(self) -> str:
        self.put(f".file {string(self.file.source_name)}")
        self.put_source_files()
        for name, entry in self.file.symbols.items():
            self.put(*self._declaration(quote(name), entry, name in self._plan.weak))
        self.put_items(self.file.preface)
        for section in [*self._plan.sections, *self._plan.directives(with_commons=False)]:
            self.lines.append("")
            self.put(*self._section(section))
            if self._for_mingw:
                self._check_weak_labels(section)
            for item in section.items:
                self._put_item(item, section)
        return "\n".join(self.lines) + "\n"

    def _check_weak_labels(self, section: Section) -> None:
        for label in [item for item in section.items if isinstance(item, model.Label)][1:]:
            if label.name in self._plan.weak:
                raise InputError(f"in assembly text for MinGW, '{label.name}' is weak and so must start its section")

    def _put_item(self, item: Item, section: Section) -> None:
        if isinstance(item, model.Word) and item.size == 4:
            is_offset = item.base == SECTION_START or (item.base is None and section.kind is SectionKind.DEBUGGING)
            if is_offset or item.base == IMAGE_BASE:
                self.put(f"{'.secrel32' if is_offset else '.rva'} {quote(item.symbol)}{plus(item.addend)}")
                return
        self.put_items([item])

    def _declaration(self, name: str, entry: SymbolEntry, is_weak: bool) -> list[str]:
        if entry.common_alignment:
            return [f".comm {name}, {max(entry.size, 1)}, {entry.common_alignment.bit_length() - 1}"]
        lines = [] if entry.binding == "local" else [f".{'weak' if is_weak else 'globl'} {name}"]
        if entry.alias_of is not None:
            lines.append(f".set {name}, {quote(entry.alias_of[0])}{plus(entry.alias_of[1])}")
        return lines

    def _section(self, section: Section) -> list[str]:
        plan = self._plan
        if section.name in (".text", ".data", ".bss") and section.group is None:
            return [section.name]  # the assembler has its own idea of their flags
        flags = "dr" if section.name.startswith(".CRT$") else _FLAGS.get(section.kind, "dw")
        head = f'.section {quote(section.name)}, "{flags}"'
        if self._for_mingw:
            lines = [head, ".linkonce discard"] if section in plan.leaders or section in plan.by_name else [head]
        elif section in plan.leaders:
            lines = [f"{head}, discard, {quote(plan.leaders[section])}"]
        elif section in plan.follows:
            lines = [f"{head}, associative, {quote(plan.leaders[plan.follows[section]])}"]
        else:
            lines = [head]
        return [*lines, f".balign {section.alignment}"] if section.kind is SectionKind.UNWIND_TABLES else lines

    def open_procedure(self, start: model.ProcedureStart) -> list[str]:
        return []

    def close_procedure(self, end: model.ProcedureEnd) -> list[str]:
        return []

    def value(self, word: model.Word) -> str:
        value = quote(word.symbol) + plus(word.addend)
        return value if word.base is None else f"{value}-{'.' if word.base == '.' else quote(word.base)}"
