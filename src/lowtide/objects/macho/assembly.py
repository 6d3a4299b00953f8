"""Write the contents of a Mach-O file as assembly text, for LLVM's assembler."""

from lowtide.objects import dwarf, model
from lowtide.objects.assembly import Printer
from lowtide.objects.macho.atoms import Atoms, mangle
from lowtide.objects.macho.processor import MachOProcessor
from lowtide.objects.model import Label, ObjectFile, SectionKind, SymbolEntry
from lowtide.objects.text import plus, quote


def write_assembly(file: ObjectFile, processor: MachOProcessor) -> str:
    return _Printer(file).text(processor)


class _Printer(Printer):
    def __init__(self, file: ObjectFile) -> None:
        super().__init__(file)
        self._atoms = Atoms(file)
        self._section_starts: dict[str, str] = {}  # for each label of debugging information
        for section in file.sections.values():
            if section.kind is SectionKind.DEBUGGING and isinstance(section.items[0], Label):
                labels = [item.name for item in section.items if isinstance(item, Label)]
                self._section_starts |= dict.fromkeys(labels, labels[0])

    def text(self, processor: MachOProcessor) -> str:
        self.put(f".build_version macos, {processor.oldest_system}, 0")
        self.put_source_files()
        self.put_items(self.file.preface)
        defined: set[str] = set()
        for specifier, atoms in self._atoms.by_section.items():
            self.lines.append("")
            self.put(f".section {specifier}")
            for atom in atoms:
                self.put_items(atom.items)
                defined.update([item.name for item in atom.items if isinstance(item, Label)])
        self.lines.append("")
        for name, entry in self.file.symbols.items():
            if name in defined or entry.alias_of is not None or entry.common_alignment:
                self.put(*self._definition(self.name(name), entry))
            elif entry.binding == "weak":
                self.put(f".weak_reference {self.name(name)}")
        if self._atoms.are_separable:
            self.put(".subsections_via_symbols")
        return "\n".join(self.lines) + "\n"

    def _definition(self, name: str, entry: SymbolEntry) -> list[str]:
        directives = {
            "globl": entry.binding != "local",
            "private_extern": entry.binding != "local" and entry.visibility == "hidden",
            "weak_definition": entry.binding == "weak",
            "no_dead_strip": entry.retained,
        }
        lines = [f".{directive} {name}" for directive, applies in directives.items() if applies]
        if entry.common_alignment:
            lines.append(f".comm {name}, {max(entry.size, 1)}, {entry.common_alignment.bit_length() - 1}")
        if entry.alias_of is not None:
            lines.append(f".set {name}, {self.name(entry.alias_of[0])}{plus(entry.alias_of[1])}")
        return lines

    def name(self, symbol: str) -> str:
        return quote(mangle(symbol))

    def value(self, word: model.Word) -> str:
        base = word.base or self._section_starts.get(word.symbol)
        value = self.name(word.symbol) + plus(word.addend)
        return value if base is None else f"{value}-{base if base == '.' else self.name(base)}"

    def open_procedure(self, start: model.ProcedureStart) -> list[str]:
        if start.personality is None or start.exception_table is None:
            return [".cfi_startproc"]
        return [
            ".cfi_startproc",
            f".cfi_personality {dwarf.INDIRECT_RELATIVE:#x}, {self.name(start.personality)}",
            f".cfi_lsda {dwarf.WIDE_RELATIVE:#x}, {self.name(start.exception_table)}",
        ]

    def close_procedure(self, end: model.ProcedureEnd) -> list[str]:
        return [".cfi_endproc"]
