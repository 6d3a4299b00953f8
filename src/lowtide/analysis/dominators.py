"""Find dominators, by the iterative algorithm of Cooper, Harvey and Kennedy."""

from lowtide.ir.cfg import reverse_post_order
from lowtide.ir.graph import NOWHERE, Block, Graph


class DominatorTree:
    """The dominator tree of any flow graph whose vertices are numbered in reverse post-order, from zero.

    It is given each vertex's predecessors. One that cannot be reached is left out, or numbered -1.
    """

    def __init__(self, predecessors: list[list[int]]) -> None:
        count = len(predecessors)
        self.parent = parent = _immediate_dominators(predecessors)
        self.size = size = [1] * count  # of each subtree, whose pre-order numbers start at `first`
        self.first = first = [0] * count
        self.depth = depth = [0] * count
        for vertex in range(count - 1, 0, -1):
            size[parent[vertex]] += size[vertex]
        free = [1] * count
        for vertex in range(1, count):
            above = parent[vertex]
            first[vertex] = free[above]
            free[vertex] = free[above] + 1
            free[above] += size[vertex]
            depth[vertex] = depth[above] + 1

    def dominates(self, above: int, below: int) -> bool:
        return 0 <= self.first[below] - self.first[above] < self.size[above]


def _immediate_dominators(predecessors: list[list[int]]) -> list[int]:
    """Each vertex's immediate dominator. A climb stops where it meets an earlier one, so a wide merge is linear."""
    parent = [0] + [-1] * (len(predecessors) - 1)
    climbed_for = [-1] * len(predecessors)  # the visit that last climbed through each vertex
    again, visit = True, 0
    while again:
        changed = has_cycle = False
        for vertex in range(1, len(predecessors)):
            preds = predecessors[vertex]
            if len(preds) == 1:
                parent[vertex] = preds[0]
                continue
            best = -1
            visit += 1
            for other in sorted(preds, reverse=True):
                has_cycle = has_cycle or other >= vertex
                if other < 0 or parent[other] < 0:
                    continue
                while best >= 0 and other != best:
                    if other < best:
                        climbed_for[best] = visit
                        best = parent[best]
                    elif climbed_for[other] == visit:
                        other = best
                    else:
                        climbed_for[other] = visit
                        other = parent[other]
                best = other
            if parent[vertex] != best:
                parent[vertex], changed = best, True
        again = changed and has_cycle
    return parent


def dominators_of(graph: Graph) -> "Dominators":
    """The graph's dominators, reused while its edges stand: comparing those costs a tenth of finding them again."""
    known = graph.dominators_memo
    if not isinstance(known, Dominators) or not known.is_current(graph):
        known = graph.dominators_memo = Dominators(graph)
    return known


class Dominators:
    """The dominator tree of a graph's reachable blocks. The lists are indexed by block id."""

    def __init__(self, graph: Graph) -> None:
        self.order = order = reverse_post_order(graph)
        self.rank = rank = [-1] * graph.block_count  # the place in `order`, or -1 if unreachable
        for index, block in enumerate(order):
            rank[block.id] = index
        tree = DominatorTree([[rank[pred.id] for pred in block.preds] for block in order])
        self.parent = [order[tree.parent[index]] if index > 0 else NOWHERE for index in rank]
        self.depth = _by_block(tree.depth, rank, 0)
        self._first = _by_block(tree.first, rank, -1)
        self._size = _by_block(tree.size, rank, 1)
        self._succs = [block.succs.copy() for block in order]

    def is_current(self, graph: Graph) -> bool:
        if len(self.rank) != graph.block_count or self.order[0] is not graph.entry:
            return False
        return [block.succs for block in self.order] == self._succs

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


def _by_block(by_rank: list[int], rank: list[int], if_unreachable: int) -> list[int]:
    values = [*by_rank, if_unreachable]  # which a rank of -1 finds
    return [values[index] for index in rank]
