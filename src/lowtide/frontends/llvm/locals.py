"""Resolve the names inside one function: values and blocks, either of which may be used before it is defined."""

from collections import Counter
from typing import Final

from lowtide.analysis.dominators import Dominators, dominators_of
from lowtide.frontends.llvm.tokens import Tokens, name_of
from lowtide.frontends.llvm.value_parser import describe
from lowtide.ir import cfg, ops
from lowtide.ir.graph import NOWHERE, OPEN, Block, Graph, Node, latest
from lowtide.ir.module import Function
from lowtide.ir.monitor import Naming
from lowtide.ir.types import Type

FEW_LEAVES: Final = 64


class Local:
    """A named value, with its leaves and the block that defines it, which is NOWHERE while it has only been used."""

    __slots__ = ("block", "leaves", "name", "type")

    def __init__(self, name: str, type_: Type, leaves: list[Node], block: Block) -> None:
        self.name = name
        self.type = type_
        self.leaves = leaves
        self.block = block


class PendingPhi:
    """A phi that has been read, and is completed once all its block's predecessors are known."""

    def __init__(self, block: Block, leaves: list[Node], at: int) -> None:
        self.block = block
        self.leaves = leaves
        self.at = at
        self.incoming: dict[Block, tuple[list[Node], Local | None, int]] = {}  # a value, its name and its place


class Locals:
    """The symbol table of one function."""

    def __init__(self, tokens: Tokens, graph: Graph) -> None:
        self._tokens = tokens
        self._graph = graph
        self._values: dict[str, Local] = {}
        self.blocks: dict[str, Block] = {}
        self.first_mention: dict[Block, int] = {}
        self.written_as: dict[Block, Block] = {}  # for a block of our own, the one that phis name in its place
        self.phis: list[PendingPhi] = []
        self._distant_uses: list[tuple[Local, Block, int]] = []
        self._early_uses: list[tuple[Local, list[Node], int]] = []  # with the placeholders that they were given
        self._next_number = 0
        self._use_counts: dict[str, int] = {}
        self._newest: list[Node] | None = None  # what `changeable` has given, until it has a name
        self._made_for: dict[str, list[Node]] = {}

    def name(self, token: str | None) -> str:
        """The name that a definition takes. One without a name has the next number."""
        name = str(self._next_number) if token is None else name_of(token) if token[-1] == '"' else token[1:]
        if name.isdigit() and name.isascii() and len(name) < 12:
            self._next_number = int(name) + 1
        return name

    def define(self, name: str, type_: Type, leaves: list[Node], block: Block, at: int) -> None:
        local = self._values.get(name)
        if local is None:
            self._values[name] = Local(name, type_, leaves, block)
        elif local.block is not NOWHERE:
            self._tokens.fail(f"%{name} is defined twice", at)
        elif local.type is not type_:
            self._tokens.fail(f"%{name} is {describe(type_)}, but was used as {describe(local.type)}", at)
        else:
            local.leaves, local.block = leaves, block
        if leaves is self._newest:
            self._made_for[name], self._newest = leaves, None

    def use(self, name: str, type_: Type, block: Block | None, at: int) -> Local:
        """Note a use in `block`, which is None for an operand of a phi."""
        local = self._values.get(name)
        if local is None:
            placeholders = [self._graph.new_node(ops.FORWARD, leaf, []) for leaf in type_.leaves()]
            local = self._values[name] = Local(name, type_, placeholders, NOWHERE)
            self._early_uses.append((local, placeholders, at))
        elif local.type is not type_:
            self._tokens.fail(f"%{name} is {describe(local.type)}, not {describe(type_)}", at)
        if local.block is not block and block is not None and local.block is not self._graph.entry:
            self._distant_uses.append((local, block, at))
        return local

    def use_next(self, type_: Type, block: Block | None) -> Local:
        """Read a use."""
        at = self._tokens.at
        token = self._tokens.tokens[at]
        self._tokens.at = at + 1
        return self.use(name_of(token) if token[-1] == '"' else token[1:], type_, block, at)

    def value_names(self) -> list[str]:
        return list(self._values)

    def leaves_of(self, name: str) -> list[Node]:
        """The leaves of a value, or none if there is no such name. This does not count as a use."""
        return self._values[name].leaves if name in self._values else []

    def changeable(self, leaves: list[Node]) -> list[Node]:
        """A copy of the leaves of the operand just read. A long list that was made here, for a name that is used
        just once, is given as it is: otherwise filling an aggregate one member at a time would be quadratic."""
        if len(leaves) <= FEW_LEAVES:
            return leaves.copy()
        tokens = self._tokens.tokens
        if not self._use_counts:
            uses = [name_of(token) for at, token in enumerate(tokens) if token[:1] == "%" and tokens[at + 1] != "="]
            self._use_counts = Counter(uses)
        name = name_of(tokens[self._tokens.at - 1])
        is_spare = self._made_for.get(name) is leaves and self._use_counts.get(name) == 1
        self._newest = leaves if is_spare else leaves.copy()
        return self._newest

    def block(self) -> Block:
        """Read a mention of a block."""
        tokens = self._tokens
        token = tokens.tokens[tokens.at]
        if token[:1] != "%":
            tokens.expected("a block's name")
        block = self.block_named(name_of(token) if token[-1] == '"' else token[1:])
        self.first_mention.setdefault(block, tokens.at)
        tokens.at += 1
        return block

    def block_named(self, name: str) -> Block:
        block = self.blocks.get(name)
        if block is None:
            block = self.blocks[name] = self._graph.new_block()
        return block

    def finish(self) -> None:
        """Check what needs the whole function, and tie up the forward references."""
        fail, graph = self._tokens.fail, self._graph
        for name, block in self.blocks.items():
            if block.terminator is OPEN:
                fail(f"the block %{name} is not defined", self.first_mention.get(block, 0))
        for local, _, at in self._early_uses:
            if local.block is NOWHERE:
                fail(f"%{local.name} is not defined", at)
        if graph.entry.preds:
            fail("the entry block cannot be jumped to", self.first_mention[graph.entry])
        for phi in self.phis:
            self._complete(phi)
        if len(graph.blocks) == 1 and not self._early_uses:
            return
        dominators = dominators_of(graph)
        self._check_dominance(dominators)
        for local, placeholders, _ in self._early_uses:
            reached = dominators.rank[local.block.id] >= 0
            for placeholder, leaf in zip(placeholders, local.leaves, strict=True):
                graph.replace(placeholder, latest(leaf) if reached else graph.undef(leaf.type))
        if len(dominators.order) < len(graph.blocks):
            cfg.remove_unreachable(graph)

    def report(self, function: Function, naming: Naming) -> None:
        for name, local in self._values.items():
            for leaf in local.leaves:
                naming(function, name, leaf)
        for name, block in self.blocks.items():
            naming(function, name, block)

    def _complete(self, phi: PendingPhi) -> None:
        sources = [self.written_as.get(pred, pred) for pred in phi.block.preds]
        if set(sources) != phi.incoming.keys():
            self._tokens.fail("a phi needs a value for each predecessor of its block, and no others", phi.at)
        for pred, source in zip(phi.block.preds, sources, strict=True):
            values, local, at = phi.incoming[source]
            if local is not None and local.block is not pred:
                self._distant_uses.append((local, pred, at))
            for leaf, value in zip(phi.leaves, values, strict=True):
                self._graph.add_input(leaf, value)

    def _check_dominance(self, dominators: Dominators) -> None:
        for local, block, at in self._distant_uses:
            home = local.block
            if dominators.rank[block.id] >= 0 and (home is block or not dominators.dominates(home, block)):
                self._tokens.fail(f"the definition of %{local.name} does not dominate this use", at)
