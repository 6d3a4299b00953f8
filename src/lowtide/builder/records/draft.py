"""A module of Cmm while it is being built. Each line is translated as it comes, so that a mistake is met at once."""

from typing import TYPE_CHECKING

from lowtide.builder.draft import Body, Call, Draft, Line
from lowtide.builder.mistakes import mistake
from lowtide.builder.records import text
from lowtide.builder.records.text import Statement
from lowtide.builder.types import NEEDS_COLLECTOR, Type
from lowtide.builder.values import Value, computed

if TYPE_CHECKING:
    from lowtide.builder.records.types import Record


class CmmBody(Body):
    def add(self, line: Line) -> None:
        if isinstance(line, Call):
            for type_ in (*(type_ for type_, _ in line.arguments), *filter(None, [line.signature.result])):
                text.type_name(type_._lowered)
        super().add(text.translate(line) if isinstance(line, str) else line)

    def slot(self, type_: Type) -> str:
        name = self.new_name()
        self.slots.append(f"{text.type_name(type_._lowered)} {name[1:]};")
        return name


class CmmDraft(Draft):
    def __init__(self) -> None:
        super().__init__()
        self.records: dict[Record, str] = {}  # with the stem of each one's label

    def info(self, record: "Record") -> str:
        record._is_fixed = True  # since code may now depend on its layout
        return self.records.setdefault(record, f"$record{len(self.records)}") + "_info"

    def emit(self, statement: str) -> None:
        self.body.add(Statement(statement))

    def define(self, type_: Type, expression: str) -> Value:
        name = self.body.new_name()
        self.body.add(text.define(name, type_._lowered, expression))
        return computed(self, type_, name)

    def call(self, type_: Type, call: str) -> Value:
        name = self.body.new_name()
        self.emit(f"({text.type_name(type_._lowered)} {name[1:]}) = {call};")
        return computed(self, type_, name)

    def bytes_and_length(self, content: str | bytes) -> str:
        data = content.encode(errors="surrogateescape") if isinstance(content, str) else content
        return f"{text.operand('ptr', self.string(data))}, {len(data)}"

    def fail_if(self, condition: str, cause: str) -> None:
        position = self.body.position
        where = f"{position.file}:{position.line}" if position else f"in '{self.body.name}'"
        self.emit(f"if ({condition}) (likely: False) {{ jump $fail({self.bytes_and_length(f'{where}: {cause}')}); }}")


def own(draft: Draft) -> CmmDraft:
    if not isinstance(draft, CmmDraft):
        raise mistake(NEEDS_COLLECTOR)
    return draft
