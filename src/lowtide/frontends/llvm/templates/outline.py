"""Sort a body's lines into blocks, and note its edges and its slots, before any node is made."""

from lowtide.analysis.dominators import Dominators
from lowtide.frontends.llvm.templates.replay import Replayer
from lowtide.frontends.llvm.templates.variables import Field, Slot
from lowtide.ir.graph import Block


class Template:
    """What every line of one shape does. `at` is where a line's names start, and a result's name comes first.

    This base does nothing, as a blank line or a comment does.
    """

    def __init__(self) -> None:
        self.hole_count = 0
        self.varies = False  # it only stands for the templates of its lines, which differ
        self.heads_block = False  # it is a label, a phi or a landingpad

    def survey(self, outline: "Outline", at: int) -> None:
        """Note what a line does with blocks and slots."""

    def build(self, body: Replayer, at: int) -> None:
        """Make a line's nodes."""


class Stretch:
    """The lines of one block, from its label up to the next."""

    def __init__(self, block: Block, first_line: int, at: int) -> None:
        self.block = block
        self.first_line = first_line
        self.at = at
        self.templates: list[Template] = []
        self.length = 0  # up to its terminator, once that is found


class Outline:
    """The blocks of one body. Each has its edges for now, though no terminator."""

    def __init__(self, body: Replayer, finds_slots: bool) -> None:
        self.names = body.names
        self.other_names = body.names + body.locals.value_names()  # less each mention that leaves a slot a variable
        self.fields = body.fields
        self.finds_slots = finds_slots  # only until the entry block ends
        self.slots: list[Slot] = []
        self.stretch = Stretch(body.graph.entry, 0, 0)
        self.stretches = {body.graph.entry: self.stretch}
        self._body = body
        self._homes: dict[str, Block] = {}  # of the pointers to fields that are defined outside the entry block
        self._distant_uses: list[tuple[Block, Block]] = []  # such a home, and another block that uses the pointer

    def field_named(self, at: int) -> Field | None:
        """The field that one of the names points at, where that is the address of a plain access."""
        name = self.names[at]
        field = self.fields.get(name)
        if field is not None:
            self.other_names[at] = ""
            if name in self._homes and self._homes[name] is not self.stretch.block:
                self._distant_uses.append((self._homes[name], self.stretch.block))
        return field

    def name_field(self, at: int, field: Field) -> None:
        """Note the definition of a pointer to a field."""
        if self.names[at] in self.fields:
            self._body.fail("a value is defined twice")
        self.fields[self.names[at]], self.other_names[at] = field, ""
        if not self.finds_slots:
            self._homes[self.names[at]] = self.stretch.block

    def check_dominance(self, dominators: Dominators) -> None:
        """Check the uses of pointers to fields, which the table of locals never hears of."""
        for home, block in self._distant_uses:
            if dominators.rank[block.id] >= 0 and not dominators.dominates(home, block):
                self._body.fail("a pointer's definition does not dominate its use")

    def check_at_head(self) -> None:
        """Check the place of a phi or a landingpad. The parser cannot, as an access to a variable leaves no node."""
        for template in reversed(self.stretch.templates):
            if template.heads_block:
                return
            if type(template) is not Template:
                self._body.fail("a phi or a landingpad comes after another instruction")

    def open(self, name: str, at: int) -> None:
        """Note a label."""
        names, last = self._body.locals, self.stretch
        if not names.blocks and _are_blank(last.templates):
            names.blocks[name] = last.block
            return
        self._check(last)
        self.stretch = Stretch(names.block_named(name), last.first_line + len(last.templates), at)
        if self.stretches.setdefault(self.stretch.block, self.stretch) is not self.stretch:
            self._body.fail("a block is defined twice")

    def close(self, targets: list[str]) -> None:
        """Note a terminator."""
        names, stretch = self._body.locals, self.stretch
        if stretch.length:
            self._body.fail("a block has no label")
        if not names.blocks:
            names.blocks[names.name(None)] = stretch.block
        stretch.length, self.finds_slots = len(stretch.templates) + 1, False
        for name in dict.fromkeys(targets) if len(targets) > 1 else targets:
            succ = names.block_named(name)
            stretch.block.succs.append(succ)
            succ.preds.append(stretch.block)

    def finish(self) -> None:
        self._check(self.stretch)
        if len(self.stretches) < len(self._body.graph.blocks) or self._body.graph.entry.preds:
            self._body.fail("a block is not defined, or the entry is jumped to")

    def forget_edges(self) -> None:
        """Leave the edges for the terminators to make."""
        for block in self.stretches:
            block.preds, block.succs = [], []

    def _check(self, stretch: Stretch) -> None:
        if not stretch.length or not _are_blank(stretch.templates[stretch.length :]):
            self._body.fail("a block does not end with its terminator")


def _are_blank(templates: list[Template]) -> bool:
    for template in templates:
        if type(template) is not Template:
            return False
    return True
