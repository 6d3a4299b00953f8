"""Write the contents of an ELF file as assembly text, for the GNU assembler."""

from typing import Final

from lowtide.objects import dwarf, model
from lowtide.objects.assembly import Printer, string
from lowtide.objects.elf import sections
from lowtide.objects.elf.processor import ElfProcessor
from lowtide.objects.model import ObjectFile, Section, SymbolEntry
from lowtide.objects.text import plus, quote

_SYMBOL_TYPES: Final = {"thread_object": "tls_object", "indirect_function": "gnu_indirect_function"}


def write_assembly(file: ObjectFile, processor: ElfProcessor) -> str:
    return _Printer(file, processor).text()


class _Printer(Printer):
    def __init__(self, file: ObjectFile, processor: ElfProcessor) -> None:
        super().__init__(file)
        self.processor = processor
        self.prefix = processor.type_prefix
        self.labels_here: set[str] = set()  # those of the section in hand

    def text(self) -> str:
        self.put(f".file {string(self.file.source_name)}", *self.processor.preamble)
        self.put_source_files()
        for name, entry in self.file.symbols.items():
            self.put(*self._declaration(quote(name), entry))
        self.put_items(self.file.preface)
        for section in [*self.file.sections.values(), *sections.notes(self.file, self.processor)]:
            self.lines.append("")
            self.put(self._section(section))
            self.labels_here = {item.name for item in section.items if isinstance(item, model.Label)}
            self.put_items(section.items)
        return "\n".join(self.lines) + "\n"

    def _declaration(self, name: str, entry: SymbolEntry) -> list[str]:
        lines = [] if entry.binding == "local" else [f".{'globl' if entry.binding == 'global' else 'weak'} {name}"]
        if entry.visibility != "default":
            lines.append(f".{entry.visibility} {name}")
        if entry.common_alignment:
            return [*lines, f".comm {name}, {entry.size}, {entry.common_alignment}"]
        if entry.kind != "untyped":
            lines.append(f".type {name}, {self.prefix}{_SYMBOL_TYPES.get(entry.kind, entry.kind)}")
        if entry.size:
            lines.append(f".size {name}, {entry.size}")
        if entry.alias_of is not None:
            lines.append(f".set {name}, {quote(entry.alias_of[0])}{plus(entry.alias_of[1])}")
        return lines

    def _section(self, section: Section) -> str:
        if section.kind is model.SectionKind.COMMENTS:
            return ".section .comment"  # the assembler has its own idea of its flags
        flags, type_ = sections.flags_of(section), sections.type_of(section)
        head = f'.section {string(section.name)}, "{flags}", {self.prefix}{type_}'
        return head + (", 1" if "M" in flags else "") + (f", {string(section.group)}, comdat" if section.group else "")

    def open_procedure(self, start: model.ProcedureStart) -> list[str]:
        if start.personality is None or start.exception_table is None:
            return [".cfi_startproc"]
        personality = f".cfi_personality {dwarf.INDIRECT_RELATIVE:#x}, {quote(start.personality)}"
        return [".cfi_startproc", personality, f".cfi_lsda {dwarf.RELATIVE:#x}, {quote(start.exception_table)}"]

    def close_procedure(self, end: model.ProcedureEnd) -> list[str]:
        return [".cfi_endproc", f".size {quote(end.name)}, .-{quote(end.name)}"]

    def value(self, word: model.Word) -> str:
        value, operator = quote(word.symbol) + plus(word.addend), self.processor.distance_operator
        if word.base is None:
            return value
        base = "." if word.base == "." else quote(word.base)
        if not operator or word.symbol in self.labels_here or (base != "." and word.base not in self.labels_here):
            return f"{value}-{base}"
        return f"{operator}{8 * word.size}({value}{'' if base == '.' else f'+(.-{base})'})"
