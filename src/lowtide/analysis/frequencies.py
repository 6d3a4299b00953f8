"""Estimate how often each block runs, for one run of the function.

Branch weights are used where the front end gave them, and heuristics elsewhere. A loop's trip count
follows from the chance of getting from its header back to it, after Wu and Larus.
"""

from typing import Final

from lowtide.analysis.loops import Loops
from lowtide.ir import ops
from lowtide.ir.attributes import Cases
from lowtide.ir.graph import Block, Node
from lowtide.ir.queries import call_is
from lowtide.ir.types import PTR

COLD_WEIGHT: Final = 1 / 2000
EXIT_WEIGHT: Final = 1 / 16
MOST_TRIPS: Final = 1000.0
DEEPEST_NEST: Final = 12  # loops below this depth add nothing, which bounds the work and the numbers
LEAST: Final = 1e-9


class Frequencies:
    """The estimated frequency of each block, and probability of each edge."""

    def __init__(self, loops: Loops) -> None:
        self._loops = loops
        self._rank = loops.dominators.rank
        order = loops.dominators.order
        self.of = [0.0] * len(self._rank)  # by block id
        self.chances: list[list[float]] = [[]] * len(self._rank)  # by block id, one for each successor
        self._cold = [False] * len(self._rank)
        self._trips = [1.0] * len(self._rank)
        for block in reversed(order):
            self._cold[block.id] = self._is_cold(block)
        for block in order:
            self.chances[block.id] = self._chances(block) if len(block.succs) > 1 else [1.0] * len(block.succs)
        for loop in loops.inner_first:
            if loop.depth <= DEEPEST_NEST:
                self._spread(sorted(loop.blocks(), key=lambda block: self._rank[block.id]))
                back = sum(self.of_edge(latch, loop.header) for latch in loop.latches)
                self._trips[loop.header.id] = 1 / max(1 - back, 1 / MOST_TRIPS)
        self._spread(order)

    def of_edge(self, pred: Block, succ: Block) -> float:
        return self.of[pred.id] * self.chances[pred.id][pred.succs.index(succ)]

    def _spread(self, blocks: list[Block]) -> None:
        """Let one run of the first block flow along the forward edges."""
        arriving = {blocks[0].id: 1.0}
        for block in blocks:
            frequency = arriving.get(block.id, 0.0) * self._trips[block.id]
            frequency = self.of[block.id] = frequency if frequency > LEAST else LEAST
            chances, index = self.chances[block.id], 0
            for succ in block.succs:
                arriving[succ.id] = arriving.get(succ.id, 0.0) + frequency * chances[index]
                index += 1

    def _is_cold(self, block: Block) -> bool:
        if block.unlikely or block.terminator.op == ops.UNREACHABLE or block.terminator.op == ops.RESUME:
            return True
        for node in block.body:
            if node.op == ops.LANDING_PAD or (node.op == ops.CALL and call_is(node, "cold")):
                return True
        for succ in block.succs:
            if not self._cold[succ.id]:
                return False
        return bool(block.succs)

    def _chances(self, block: Block) -> list[float]:
        end = block.terminator
        if end.op == ops.BRANCH and end.probability is not None:
            return [end.probability, 1 - end.probability]
        if isinstance(end.aux, Cases):
            return _by_weights(end.aux, len(block.succs))
        loop = self._loops.innermost[block.id]
        weights = []
        for succ in block.succs:
            leaves = loop is not None and not self._loops.contains(loop, succ)
            usual = EXIT_WEIGHT if leaves else 1.0
            weights.append(COLD_WEIGHT if self._cold[succ.id] else usual)
        if end.op == ops.INVOKE:
            weights = [1.0, COLD_WEIGHT]
        elif end.op == ops.BRANCH and weights[0] == weights[1]:
            weights[0] *= _odds(end.inputs[0])
        total = sum(weights)
        return [weight / total for weight in weights]


def _by_weights(cases: Cases, count: int) -> list[float]:
    weights = [cases.weights.get(None, 0.0) + LEAST] + [LEAST] * (count - 1)
    for value, index in cases.items():
        weights[index] += cases.weights.get(value, 0.0)
    total = sum(weights)
    return [weight / total for weight in weights]


def _odds(condition: Node) -> float:
    """The odds that a condition is true. Values are seldom equal to null, zero or -1, and seldom negative."""
    if not ops.TRAITS[condition.op] & ops.COMPARES:
        return 1.0
    left, right = condition.inputs
    if condition.op in (ops.EQ, ops.NE) and left.op != ops.AND:
        if left.type is PTR or right.is_const(0) or right.is_const(-1):
            return 0.6 if condition.op == ops.EQ else 1 / 0.6
    elif condition.op == ops.SLT:
        if right.is_const(0) or right.is_const(1):
            return 0.6
        if left.is_const(0) or left.is_const(-1):
            return 1 / 0.6
    return 1.0
