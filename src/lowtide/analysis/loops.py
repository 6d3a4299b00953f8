"""Find natural loops and their nesting. A cycle with several entries is no loop here, and is left as it is."""

from lowtide.analysis.dominators import Dominators, dominators_of
from lowtide.ir.graph import Block, Graph


class Loop:
    """A natural loop: a header, and the blocks that reach its back edges without passing it."""

    def __init__(self, header: Block, latches: list[Block]) -> None:
        self.header = header
        self.latches = latches
        self.parent: Loop | None = None
        self.children: list[Loop] = []
        self.depth = 1
        self.own_blocks: list[Block] = []  # those that are in no inner loop, in reverse postorder

    def nest(self) -> list["Loop"]:
        """This loop and all those inside it, outermost first."""
        nest = [self]
        for loop in nest:
            nest.extend(loop.children)
        return nest

    def blocks(self) -> list[Block]:
        return [block for loop in self.nest() for block in loop.own_blocks]

    def entries(self) -> list[Block]:
        latches = set(self.latches)
        return [pred for pred in self.header.preds if pred not in latches]


class Loops:
    """The loop forest of a graph."""

    def __init__(self, dominators: Dominators) -> None:
        self.dominators = dominators
        self.innermost: list[Loop | None] = [None] * len(dominators.rank)  # by block id
        self.inner_first: list[Loop] = []
        self._outermost: dict[Loop, Loop] = {}
        latches: dict[Block, list[Block]] = {}
        for pred, header in dominators.retreating_edges:
            if dominators.is_reducible or dominators.dominates(header, pred):
                latches.setdefault(header, []).append(pred)
        for header in reversed(latches):
            self._collect(Loop(header, latches[header]))
        for loop in reversed(self.inner_first):
            if loop.parent is not None:
                loop.depth = loop.parent.depth + 1
        if not self.inner_first:
            return
        for block in dominators.order:
            home = self.innermost[block.id]
            if home is not None:
                home.own_blocks.append(block)

    def depth(self, block: Block) -> int:
        loop = self.innermost[block.id]
        return 0 if loop is None else loop.depth

    def contains(self, loop: Loop, block: Block) -> bool:
        """Whether a block is in a loop, or in one inside it.

        Blocks that were made after the analysis count as outside.
        """
        inner = self.innermost[block.id] if 0 <= block.id < len(self.innermost) else None
        while inner is not None and inner.depth > loop.depth:
            inner = inner.parent
        return inner is loop

    def _collect(self, loop: Loop) -> None:
        self.inner_first.append(loop)
        self.innermost[loop.header.id] = loop
        stack = list(loop.latches)
        while stack:
            block = stack.pop()
            inner = self.innermost[block.id]
            if inner is None:
                if self.dominators.rank[block.id] >= 0:
                    self.innermost[block.id] = loop
                    stack.extend(block.preds)
                continue
            inner = self._root(inner)
            if inner is not loop:
                inner.parent = self._outermost[inner] = loop
                loop.children.append(inner)
                stack.extend(inner.header.preds)

    def _root(self, loop: Loop) -> Loop:
        root = loop
        while root in self._outermost:
            root = self._outermost[root]
        if root is not loop:
            self._outermost[loop] = root
        return root


def loops_of(graph: Graph) -> Loops:
    """The graph's loops, which are reused with its dominators for as long as the edges stand."""
    dominators = dominators_of(graph)
    known = graph.loops_memo
    if not isinstance(known, Loops) or known.dominators is not dominators:
        known = graph.loops_memo = Loops(dominators)
    return known


def innermost_loops(graph: Graph) -> list[Loop]:
    if len(graph.blocks) < 2:
        return []
    return [loop for loop in loops_of(graph).inner_first if not loop.children]
