"""Find dominators, by the iterative algorithm of Cooper, Harvey and Kennedy."""

from lowtide.ir.cfg import reverse_post_order
from lowtide.ir.graph import NOWHERE, Block, Graph


class DominatorTree:
    """The dominator tree of some blocks in reverse post-order. The lists are indexed by block id, up to `count`."""

    def __init__(self, order: list[Block], count: int) -> None:
        self.order = order
        self.rank = rank = [-1] * count  # the place in `order`, or -1 if unreachable
        self.parent = [NOWHERE] * count
        self.depth = [0] * count
        self._size = [1] * count  # of each subtree, whose pre-order numbers start at `_first`
        self._first = [-1] * count
        for index, block in enumerate(order):
            rank[block.id] = index
        self.retreating_edges: list[tuple[Block, Block]] = []  # each cycle has one; they are in the order of their ends
        self._find_parents()
        self._number_tree()
        self.is_reducible = all(self.dominates(header, latch) for latch, header in self.retreating_edges)
        if not self.is_reducible:  # or else one round was enough
            while self._find_parents():
                pass
            self._number_tree()

    def _find_parents(self) -> bool:
        """Make one round, and say whether it changed any merge's immediate dominator.

        A climb stops where it meets an earlier one, so a wide merge is linear.
        """
        rank, parent, changed = self.rank, self.parent, False
        climbed_for = [NOWHERE] * len(rank)  # the merge whose climb last passed each block
        self.retreating_edges = []
        for block in self.order:
            preds = block.preds
            if len(preds) == 1:
                parent[block.id] = preds[0]
                continue
            best = NOWHERE
            for other in preds:
                if rank[other.id] >= rank[block.id]:
                    self.retreating_edges.append((other, block))
                if parent[other.id] is NOWHERE and rank[other.id]:  # it is unreachable, or yet to be met
                    continue
                while other is not best and best is not NOWHERE:
                    if rank[other.id] < rank[best.id]:
                        climbed_for[best.id] = block
                        best = parent[best.id]
                    elif climbed_for[other.id] is block:
                        other = best
                    else:
                        climbed_for[other.id] = block
                        other = parent[other.id]
                best = other
            if parent[block.id] is not best:
                parent[block.id], changed = best, True
        return changed

    def _number_tree(self) -> None:
        parent, first, depth, below_entry = self.parent, self._first, self.depth, self.order[1:]
        self._size = size = [1] * len(parent)
        for block in reversed(below_entry):
            size[parent[block.id].id] += size[block.id]
        free = [1] * len(parent)
        first[self.order[0].id] = 0
        for block in below_entry:
            own = block.id
            above = parent[own].id
            first[own] = number = free[above]
            free[own] = number + 1
            free[above] = number + size[own]
            depth[own] = depth[above] + 1

    def dominates(self, above: Block, below: Block) -> bool:
        """A block that was made after the analysis is taken to be below none."""
        first = self._first
        return below.id < len(first) and 0 <= first[below.id] - first[above.id] < self._size[above.id]

    def preorder_number(self, block: Block) -> int:
        return self._first[block.id]

    def common_dominator(self, a: Block, b: Block) -> Block:
        if self.depth[a.id] > self.depth[b.id]:
            a, b = b, a
        while not self.dominates(a, b):
            a = self.parent[a.id]
        return a

    def frontiers(self) -> list[list[Block]]:
        """The dominance frontier of each block: the merges where its dominance ends."""
        frontiers: list[list[Block]] = [[] for _ in self.rank]
        for block in self.order:
            if len(block.preds) > 1:
                stop = self.parent[block.id]
                for runner in block.preds:
                    while runner is not stop and self.rank[runner.id] >= 0:
                        frontier = frontiers[runner.id]
                        if frontier and frontier[-1] is block:
                            break
                        frontier.append(block)
                        runner = self.parent[runner.id]
        return frontiers


class Dominators(DominatorTree):
    """The dominator tree of a graph's reachable blocks."""

    def __init__(self, graph: Graph) -> None:
        super().__init__(reverse_post_order(graph), graph.block_count)
        self._succs = [block.succs.copy() for block in self.order]

    def is_current(self, graph: Graph) -> bool:
        if len(self.rank) != graph.block_count or self.order[0] is not graph.entry:
            return False
        return [block.succs for block in self.order] == self._succs


def dominators_of(graph: Graph) -> Dominators:
    """The graph's dominators, reused while its edges stand: comparing those costs a tenth of finding them again."""
    known = graph.dominators_memo
    if not isinstance(known, Dominators) or not known.is_current(graph):
        known = graph.dominators_memo = Dominators(graph)
    return known
