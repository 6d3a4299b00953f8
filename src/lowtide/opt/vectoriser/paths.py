"""The paths through one loop's body, as conditions. An inner loop counts as one block, which is its header."""

from lowtide.analysis.loops import Loop, Loops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Block, Node
from lowtide.ir.types import I1
from lowtide.opt.vectoriser.refusal import Refusal
from lowtide.opt.vectoriser.tree import both, choice

Edge = tuple[Block, Block]


class Paths:
    """`decided` gives the one way that some branches go. The exits of the outermost loop guard nothing after them."""

    def __init__(self, b: Builder, loops: Loops, loop: Loop, decided: dict[Block, Block], is_outermost: bool) -> None:
        self._b = b
        self._header = loop.header
        self._is_outermost = is_outermost
        self.blocks: list[Block] = []  # those that can be reached, each after its predecessors
        self.exits: list[Edge] = []
        self._owners: dict[Edge, Block] = {}  # the block or the inner loop that each edge leaves
        self._tests: dict[Edge, Node] = {}
        self._guards: dict[Block, Node | None] = {}
        self._successors: dict[Block, list[Block]] = {}
        children, rank = {child.header: child for child in loop.children}, loops.dominators.rank
        reached = {loop.header}
        for block in sorted([*loop.own_blocks, *children], key=lambda block: rank[block.id]):
            if block not in reached:
                continue
            child = children.get(block)
            if child is None:
                edges = [(block, succ) for succ in ([decided[block]] if block in decided else block.succs)]
            else:
                edges = [(x, y) for x in child.blocks() for y in x.succs if not loops.contains(child, y)]
                edges = [edge for edge in edges if loops.contains(loop, edge[1])]
            self.blocks.append(block)
            self._owners |= dict.fromkeys(edges, block)
            self.exits += [edge for edge in edges if not loops.contains(loop, edge[1])]
            inside = [succ for _, succ in edges if loops.contains(loop, succ)]
            if any(succ in self.blocks[1:] for succ in inside):
                raise Refusal("it has a cycle with several entries")
            self._successors[block] = inside if is_outermost else [succ for _, succ in edges]
            reached.update(inside)
        self._always_followed_by = self._post_dominators()

    def _post_dominators(self) -> dict[Block, set[Block]]:
        found: dict[Block, set[Block]] = {}
        for block in reversed(self.blocks):
            after = [found.get(succ, set()) for succ in self._successors[block]]
            found[block] = {block, *(set.intersection(*after) if after else [])}
        return found

    def successors(self, block: Block) -> list[Block]:
        return self._successors[block]

    def has_edge(self, pred: Block, succ: Block) -> bool:
        return (pred, succ) in self._owners

    def set_test(self, pred: Block, succ: Block, test: Node) -> None:
        """Say when an edge is taken, given that its block or its inner loop is reached."""
        is_only_way = self._is_outermost and self._successors[self._owners.get((pred, succ), pred)] == [succ]
        if not is_only_way:
            self._tests[pred, succ] = test

    def enter(self, block: Block) -> Node | None:
        """The condition under which a block runs, unless it always does. The edges to it must have their tests."""
        guard = None
        if block is not self._header:
            twin = next((x for x in self._guards if self._runs_with(x, block)), None)
            guard = self.any_edge(block.preds, block) if twin is None else self._guards[twin]
        self._guards[block] = guard = None if guard is None or guard.is_const(1) else guard
        return guard

    def _runs_with(self, earlier: Block, block: Block) -> bool:
        """Whether every path through either passes through the other."""
        if block not in self._always_followed_by[earlier]:
            return False
        avoiding = [] if earlier is self._header else [self._header]
        for x in avoiding:
            avoiding += [y for y in self._successors.get(x, []) if y is not earlier and y not in avoiding]
        return block not in avoiding

    def edge(self, pred: Block, succ: Block) -> Node:
        test = self._tests.get((pred, succ)) or self._b.const(I1, 1)
        return both(self._b, self._guards[self._owners[pred, succ]], test)

    def any_edge(self, preds: list[Block], succ: Block) -> Node:
        b, condition = self._b, self._b.const(I1, 0)
        for pred in reversed(preds):
            if self.has_edge(pred, succ):
                condition = choice(b, self.edge(pred, succ), b.const(I1, 1), condition)
        return condition
