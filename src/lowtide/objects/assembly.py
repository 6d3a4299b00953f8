"""Write items as assembly text, in the directives that the assemblers of every format share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Final

from lowtide.objects import model
from lowtide.objects.model import Item, ObjectFile
from lowtide.objects.text import TEXT_ENDS, TEXT_STARTS, quote

_ESCAPES: Final = [chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\' else f"\\{byte:03o}" for byte in range(256)]


def string(data: bytes | str) -> str:
    raw = data.encode(errors="surrogateescape") if isinstance(data, str) else data
    return '"' + "".join(_ESCAPES[byte] for byte in raw) + '"'


class Printer(ABC):
    """Gathers the lines of one file. A format adds its own directives for sections and symbols."""

    def __init__(self, file: ObjectFile) -> None:
        self.file = file
        self.lines: list[str] = []

    @abstractmethod
    def value(self, word: model.Word) -> str:
        """The expression for what a word holds."""

    @abstractmethod
    def open_procedure(self, start: model.ProcedureStart) -> list[str]: ...

    @abstractmethod
    def close_procedure(self, end: model.ProcedureEnd) -> list[str]: ...

    def name(self, symbol: str) -> str:
        """Spell a symbol or a label."""
        return quote(symbol)

    def unwind(self, item: model.Unwind) -> list[str]:
        return [f".cfi_{item.directive} {', '.join(map(str, item.operands))}".rstrip()]

    def put(self, *lines: str) -> None:
        self.lines += ["\t" + line for line in lines]

    def put_source_files(self) -> None:
        """Declare the files that already have numbers in the line table."""
        self.put(*[f".file {number} {string(path)}" for path, number in self.file.source_files.items()])

    def put_items(self, items: Iterable[Item]) -> None:
        for item in items:
            if isinstance(item, model.Label):
                self.lines.append(f"{self.name(item.name)}:")
            else:
                self.put(*self._directives(item))

    def _directives(self, item: Item) -> list[str]:
        if isinstance(item, model.Text) and item.lines:
            return [TEXT_STARTS, *item.lines, TEXT_ENDS]
        if isinstance(item, model.Code):
            return item.lines
        if isinstance(item, model.Unwind):
            return self.unwind(item)
        if isinstance(item, model.Bytes):
            return [f".ascii {string(item.data[start : start + 64])}" for start in range(0, len(item.data), 64)]
        if isinstance(item, model.Word):
            return [f".{item.size}byte {self.value(item)}"]
        if isinstance(item, model.Align):
            return [f".balign {item.alignment}"]
        if isinstance(item, model.Zeros):
            return [f".zero {item.count}"]
        if isinstance(item, model.Line):
            return self._location(item)
        if isinstance(item, model.ProcedureStart):
            return self.open_procedure(item)
        assert isinstance(item, model.ProcedureEnd)
        return self.close_procedure(item)

    def _location(self, item: model.Line) -> list[str]:
        source, is_new = item.source, item.source.file not in self.file.source_files
        number = self.file.source_file_number(source.file)
        declaration = [f".file {number} {string(source.file)}"] if is_new else []
        return [
            *declaration,
            f".loc {number} {source.line} {source.column}" + (" prologue_end" if item.ends_prologue else ""),
        ]
