"""Write the contents of an ELF file as assembly text, for the GNU assembler."""

from typing import Final

from lowtide.objects import dwarf, model
from lowtide.objects.elf import sections
from lowtide.objects.elf.processor import ElfProcessor
from lowtide.objects.model import Item, ObjectFile, Section, SymbolEntry
from lowtide.objects.text import TEXT_ENDS, TEXT_STARTS, plus, quote

_SYMBOL_TYPES: Final = {"thread_object": "tls_object", "indirect_function": "gnu_indirect_function"}
_ESCAPES: Final = [chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\' else f"\\{byte:03o}" for byte in range(256)]


def _string(data: bytes | str) -> str:
    raw = data.encode(errors="surrogateescape") if isinstance(data, str) else data
    return '"' + "".join(_ESCAPES[byte] for byte in raw) + '"'


def write_assembly(file: ObjectFile, processor: ElfProcessor) -> str:
    return _Printer(file, processor).text()


class _Printer:
    def __init__(self, file: ObjectFile, processor: ElfProcessor) -> None:
        self.file = file
        self.processor = processor
        self.prefix = processor.type_prefix
        self.lines = [f"\t.file {_string(file.source_name)}", *("\t" + line for line in processor.preamble)]
        self.labels_here: set[str] = set()  # those of the section in hand

    def text(self) -> str:
        self._put(*[f".file {number} {_string(path)}" for path, number in self.file.source_files.items()])
        for name, entry in self.file.symbols.items():
            self._put(*self._declaration(quote(name), entry))
        for text in self.file.preface:
            self._put(*self._item(text))
        for section in [*self.file.sections.values(), *sections.notes(self.file, self.processor)]:
            self.lines.append("")
            self._put(self._section(section))
            self.labels_here = {item.name for item in section.items if isinstance(item, model.Label)}
            for item in section.items:
                if isinstance(item, model.Label):
                    self.lines.append(f"{quote(item.name)}:")
                else:
                    self._put(*self._item(item))
        return "\n".join(self.lines) + "\n"

    def _put(self, *lines: str) -> None:
        self.lines += ["\t" + line for line in lines]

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
        head = f'.section {_string(section.name)}, "{flags}", {self.prefix}{type_}'
        return head + (", 1" if "M" in flags else "") + (f", {_string(section.group)}, comdat" if section.group else "")

    def _item(self, item: Item) -> list[str]:
        if isinstance(item, model.Text) and item.lines:
            return [TEXT_STARTS, *item.lines, TEXT_ENDS]
        if isinstance(item, model.Code):
            return item.lines
        if isinstance(item, model.Unwind):
            return [f".cfi_{item.directive} {', '.join(map(str, item.operands))}".rstrip()]
        if isinstance(item, model.Bytes):
            return [f".ascii {_string(item.data[start : start + 64])}" for start in range(0, len(item.data), 64)]
        if isinstance(item, model.Word):
            return [f".{item.size}byte {self._value(item)}"]
        if isinstance(item, model.Align):
            return [f".balign {item.alignment}"]
        if isinstance(item, model.Zeros):
            return [f".zero {item.count}"]
        if isinstance(item, model.Line):
            return self._location(item)
        if isinstance(item, model.ProcedureStart):
            if item.personality is None or item.exception_table is None:
                return [".cfi_startproc"]
            personality = f".cfi_personality {dwarf.INDIRECT_RELATIVE:#x}, {quote(item.personality)}"
            return [".cfi_startproc", personality, f".cfi_lsda {dwarf.RELATIVE:#x}, {quote(item.exception_table)}"]
        assert isinstance(item, model.ProcedureEnd)
        return [".cfi_endproc", f".size {quote(item.name)}, .-{quote(item.name)}"]

    def _value(self, word: model.Word) -> str:
        value, operator = quote(word.symbol) + plus(word.addend), self.processor.distance_operator
        if word.base is None:
            return value
        base = "." if word.base == "." else quote(word.base)
        if not operator or word.symbol in self.labels_here or (base != "." and word.base not in self.labels_here):
            return f"{value}-{base}"
        return f"{operator}{8 * word.size}({value}{'' if base == '.' else f'+(.-{base})'})"

    def _location(self, item: model.Line) -> list[str]:
        source, is_new = item.source, item.source.file not in self.file.source_files
        number = self.file.source_file_number(source.file)
        declaration = [f".file {number} {_string(source.file)}"] if is_new else []
        return [
            *declaration,
            f".loc {number} {source.line} {source.column}" + (" prologue_end" if item.ends_prologue else ""),
        ]
