"""What the page shows of a function: columns of lines, whatever language they are in.

Note [Names in listings]
The page knows nothing of nodes or instructions. Each line says which names it defines and uses, and a block's
label is a name like any other, as is the call, store or branch on a line of the input. A name means the same in the
next column, unless that column's `became` says otherwise, or it `renames` everything. From this alone the page follows
a value from the input to assembly.
"""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from lowtide.ir.attributes import SourceLine

Language = Literal["llvm", "stg", "cmm", "graph", "machine", "assembly"]
Kind = Literal["", "label", "phi", "pinned", "spill", "reload"]


class Line(NamedTuple):
    """One line of a column, with the names that it defines and uses."""

    text: str
    key: str  # unique in its column, and the same in the next for as long as the line lasts
    defines: tuple[str, ...] = ()
    uses: tuple[str, ...] = ()
    kind: Kind = ""
    origin: str = ""  # in the front end's source
    caption: str = ""  # for its box in a drawing


class Range(NamedTuple):
    """A stretch of lines, within one block, for which a register or a spill slot holds a value."""

    lane: int
    first: int
    last: int
    name: str


class ShownRemark(NamedTuple):
    """A remark as the page shows it. `name` is its call or loop, as the column before its pass has it."""

    stage: str
    subject: str
    done: bool
    reason: str
    origin: str
    name: str
    column: int


@dataclass
class Column:
    """A function as it is after one stage."""

    stage: str
    language: Language
    lines: list[Line]
    successors: dict[str, list[str]] = field(default_factory=dict)  # by label
    became: dict[str, list[str]] = field(default_factory=dict)  # by the names of the column before
    renames: bool = False
    lanes: list[str] = field(default_factory=list)
    ranges: list[Range] = field(default_factory=list)

    def blocks(self) -> list[list[Line]]:
        """The lines of each block, starting with its label."""
        blocks: list[list[Line]] = []
        for line in self.lines:
            if line.kind == "label" or not blocks:
                blocks.append([])
            blocks[-1].append(line)
        return blocks


@dataclass
class History:
    """All that happened to one function."""

    name: str
    columns: list[Column] = field(default_factory=list)
    idle: list[str] = field(default_factory=list)  # the stages that ran and changed nothing
    remarks: list[ShownRemark] = field(default_factory=list)

    def add(self, column: Column) -> None:
        """Add a column, unless it repeats the last. Most of its lines do, and those are shared to save memory."""
        earlier = self.columns[-1].lines if self.columns else []
        if earlier == column.lines and not column.ranges:
            self.idle.append(column.stage)
            return
        shared = {line: line for line in earlier}
        column.lines = [shared.get(line, line) for line in column.lines]
        self.columns.append(column)


def label_line(name: str, note: str = "") -> Line:
    return Line(f"{name}:  ; {note}" if note else f"{name}:", name, (name,), kind="label")


def origin_of(line: SourceLine | None) -> str:
    return "" if line is None else f"{line.file}:{line.line}:{line.column}"
