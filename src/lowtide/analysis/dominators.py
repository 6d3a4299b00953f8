"""Block order and dominators, by the iterative algorithm of Cooper, Harvey and Kennedy."""

from lowtide.ir.graph import NOWHERE, Block, Graph


def reverse_postorder(graph: Graph) -> list[Block]:
    """The reachable blocks, each before its successors but for back edges. A first successor comes early."""
    order = []
    seen = bytearray(graph.block_count)
    seen[graph.entry.id] = 1
    stack = [(graph.entry, reversed(graph.entry.succs))]
    while stack:
        for succ in stack[-1][1]:
            if not seen[succ.id]:
                seen[succ.id] = 1
                stack.append((succ, reversed(succ.succs)))
                break
        else:
            order.append(stack.pop()[0])
    order.reverse()
    return order


def dominators_of(graph: Graph) -> "Dominators":
    """Most passes change no edge, and comparing the edges costs a tenth of working the tree out again."""
    known = graph.dominators_memo
    if not isinstance(known, Dominators) or not known.is_current(graph):
        known = graph.dominators_memo = Dominators(graph)
    return known


class Dominators:
    """The dominator tree of the reachable blocks. The lists are indexed by block id."""

    def __init__(self, graph: Graph) -> None:
        self.order = reverse_postorder(graph)
        self.rank = [-1] * graph.block_count  # the place in `order`, or -1 if unreachable
        for rank, block in enumerate(self.order):
            self.rank[block.id] = rank
        self.parent = [NOWHERE] * graph.block_count
        self.depth = [0] * graph.block_count
        self._first = [-1] * graph.block_count  # the subtree is numbered `_first` up to `_first + _size`
        self._size = [1] * graph.block_count
        self._number(self._immediate_dominators())
        self._succs = [block.succs.copy() for block in self.order]

    def is_current(self, graph: Graph) -> bool:
        if len(self.rank) != graph.block_count or self.order[0] is not graph.entry:
            return False
        return [block.succs for block in self.order] == self._succs

    def dominates(self, above: Block, below: Block) -> bool:
        return 0 <= self._first[below.id] - self._first[above.id] < self._size[above.id]

    def preorder_number(self, block: Block) -> int:
        return self._first[block.id]

    def common_dominator(self, a: Block, b: Block) -> Block:
        if self.depth[a.id] > self.depth[b.id]:
            a, b = b, a
        while not self.dominates(a, b):
            a = self.parent[a.id]
        return a

    def frontiers(self) -> list[list[Block]]:
        """For each block, the merges where its dominance ends."""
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

    def _immediate_dominators(self) -> list[int]:
        """By rank. A block's latest predecessor goes first, which keeps the climbs short."""
        rank, order = self.rank, self.order
        idom = [0] + [-1] * (len(order) - 1)
        again = True
        while again:
            changed = has_cycle = False
            for index in range(1, len(order)):
                preds = order[index].preds
                if len(preds) == 1:
                    idom[index] = rank[preds[0].id]
                    continue
                best = -1
                for other in sorted([rank[pred.id] for pred in preds], reverse=True):
                    has_cycle = has_cycle or other >= index
                    if other < 0 or idom[other] < 0:
                        continue
                    while best >= 0 and other != best:
                        if other > best:
                            other = idom[other]
                        else:
                            best = idom[best]
                    best = other
                if idom[index] != best:
                    idom[index], changed = best, True
            again = changed and has_cycle
        return idom

    def _number(self, idom: list[int]) -> None:
        order = self.order
        for index in range(len(order) - 1, 0, -1):
            parent = self.parent[order[index].id] = order[idom[index]]
            self._size[parent.id] += self._size[order[index].id]
        self._first[order[0].id] = 0
        free = [1] * len(order)
        for index in range(1, len(order)):
            block, above = order[index].id, idom[index]
            self._first[block] = free[above]
            free[index] = free[above] + 1
            free[above] += self._size[block]
            self.depth[block] = self.depth[order[above].id] + 1
