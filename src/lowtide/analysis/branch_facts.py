"""What the branches on the way to an edge say about a condition.

Nothing is attached to the nodes, which float: each question names its edge, and climbs a bounded way
up the dominator tree from there.
"""

from typing import Final

from lowtide.analysis.dominators import Dominators
from lowtide.ir import ops
from lowtide.ir.graph import NOWHERE, Block, Node
from lowtide.ir.types import I1

FURTHEST_CLIMB: Final = 16

# For each comparison of x with y, the outcomes that make it true: x is equal, or below or above y
# in each of the signed and the unsigned order.
_EQUAL, _BOTH_BELOW, _SIGNED_BELOW, _UNSIGNED_BELOW, _BOTH_ABOVE = 1, 2, 4, 8, 16
_OUTCOMES: Final = {
    ops.EQ: _EQUAL,
    ops.NE: _BOTH_BELOW | _SIGNED_BELOW | _UNSIGNED_BELOW | _BOTH_ABOVE,
    ops.ULT: _BOTH_BELOW | _UNSIGNED_BELOW,
    ops.ULE: _BOTH_BELOW | _UNSIGNED_BELOW | _EQUAL,
    ops.SLT: _BOTH_BELOW | _SIGNED_BELOW,
    ops.SLE: _BOTH_BELOW | _SIGNED_BELOW | _EQUAL,
}

Comparison = tuple[int, Node, Node]


class Fact:
    """`condition` is `value` here."""

    __slots__ = ("condition", "value")

    def __init__(self, condition: Node, value: int) -> None:
        self.condition = condition
        self.value = value


class BranchFacts:
    def __init__(self, dominators: Dominators) -> None:
        self._within: list[list[Fact]] = [[]] * len(dominators.rank)
        for block in dominators.order:
            parent = dominators.parent[block.id]
            if parent is not NOWHERE:
                is_only_way_in = all(pred is parent or dominators.dominates(block, pred) for pred in block.preds)
                self._within[block.id] = self.on_edge(parent, block) if is_only_way_in else self.within(parent)

    def within(self, block: Block) -> list[Fact]:
        """The nearest facts that hold throughout a block."""
        return self._within[block.id]

    def on_edge(self, pred: Block, succ: Block) -> list[Fact]:
        end, known = pred.terminator, self._within[pred.id]
        if end.op == ops.BRANCH:
            return (_consequences(end.inputs[0], int(succ is pred.succs[0])) + known)[:FURTHEST_CLIMB]
        if end.op == ops.SWITCH and len(end.aux) <= 32 and succ is not pred.succs[0]:
            values = [value for value, index in end.aux.items() if pred.succs[index] is succ]
            if len(values) == 1:
                return [Fact(end.inputs[0], values[0]), *known[: FURTHEST_CLIMB - 1]]
        return known


def _consequences(condition: Node, value: int) -> list[Fact]:
    facts = [Fact(condition, value)]
    for fact in facts:
        node = fact.condition
        if len(facts) > 8 or node.type is not I1:
            continue
        if node.op == (ops.AND if value else ops.OR):
            facts += [Fact(operand, value) for operand in node.inputs]
        elif node.op == ops.SELECT and node.inputs[1 + value].is_const(1 - value):
            facts += [Fact(node.inputs[0], value), Fact(node.inputs[2 - value], value)]
    return facts


def known_value(node: Node, facts: list[Fact]) -> int | None:
    if node.op == ops.CONST:
        return node.value
    for fact in facts:
        condition = fact.condition
        if condition is node:
            return fact.value
        if condition.op == (ops.EQ if fact.value else ops.NE) and condition.inputs[0] is node:
            if condition.inputs[1].op == ops.CONST:
                return condition.inputs[1].value
    return None


def decide(op: int, left: Node, right: Node, facts: list[Fact]) -> int | None:
    """The outcome of an integer comparison, if the facts settle it."""
    if op not in _OUTCOMES:
        return None
    for fact in facts:
        condition = fact.condition
        if condition.op in _OUTCOMES:
            x, y = condition.inputs
            if x is left or x is right or y is left or y is right:
                known = (condition.op, x, y) if fact.value else (ops.NEGATED[condition.op], y, x)
                if _implies(known, (op, left, right)):
                    return 1
                if _implies(known, (ops.NEGATED[op], right, left)):
                    return 0
    return None


def _implies(known: Comparison, wanted: Comparison) -> bool:
    (known_op, x, y), (wanted_op, left, right) = known, wanted
    if x is left and y is right:
        return not _OUTCOMES[known_op] & ~_OUTCOMES[wanted_op]
    if x is right and y is left:  # then `left < right` is `not (x <= y)`
        return not _OUTCOMES[known_op] & _OUTCOMES[ops.NEGATED[wanted_op]]
    have, want = _interval(known), _interval(wanted)
    if have is None or want is None or have[0] is not want[0]:
        return False
    return ((have[1] - want[1]) & x.type.mask) + have[2] <= want[2]


def _interval(comparison: Comparison) -> tuple[Node, int, int] | None:
    """A comparison with a constant as a subject, the first value that passes and how many do, wrapping round."""
    op, left, right = comparison
    if left.op != ops.CONST and right.op != ops.CONST:
        return None
    subject, bound = (left, right.value) if right.op == ops.CONST else (right, left.value)
    mask = left.type.mask
    if op in (ops.EQ, ops.NE):
        return (subject, bound, 1) if op == ops.EQ else (subject, bound + 1, mask)
    least = mask // 2 + 1 if op in (ops.SLT, ops.SLE) else 0
    below, inclusive = (bound - least) & mask, op in (ops.ULE, ops.SLE)
    if subject is left:
        return subject, least, below + inclusive
    return subject, bound + 1 - inclusive, mask - below + inclusive
