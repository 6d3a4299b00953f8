"""Decide a comparison or a switch from the facts that `branch_facts.py` has collected."""

from typing import Final

from lowtide.analysis.branch_facts import BranchFact, Comparison
from lowtide.ir import ops
from lowtide.ir.graph import Node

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

_ENOUGH_RELEVANCE: Final = 2


def decide(comparison: Node, left: Node, right: Node, facts: list[BranchFact]) -> int | None:
    """The outcome of an integer comparison of these operands, if the facts settle it.

    Each fact is tried alone, and then all together, which is slower, if enough of them bear on the question.
    """
    op = comparison.op
    if op not in _OUTCOMES:
        return None
    subject = left if right.op == ops.CONST else right if left.op == ops.CONST else None
    source, relevance = None if subject is None else _sole_operand(subject), 0
    for fact in facts:
        condition = fact.condition
        if fact.among is not None:
            if condition is left and (op == ops.EQ or op == ops.NE) and subject is left:
                if (right.value in fact.among) != fact.value:
                    return int(op == ops.NE)
            if fact.value and (condition is subject or condition is source):
                relevance += _ENOUGH_RELEVANCE
        elif condition.op in _OUTCOMES:
            x, y = condition.inputs
            if x is subject or y is subject or (x is left and y is right) or (x is right and y is left):
                known = fact.comparison()
                if _implies(known, (op, left, right)):
                    return 1
                if _implies(known, (ops.NEGATED[op], right, left)):
                    return 0
                relevance += (x is subject or y is subject) and known[0] != ops.NE  # it takes two of these
            elif x is source or y is source or (x.op == ops.AND and x.inputs[0] is source):
                relevance += _ENOUGH_RELEVANCE
    if relevance < _ENOUGH_RELEVANCE or not left.type.is_integer:
        return None
    from lowtide.analysis.branch_ranges import outcome  # with the lattice, a millisecond that small modules are spared

    _, _, may, must = outcome(comparison, [left, right], facts, 1)
    return must if may == must else None


def _sole_operand(node: Node) -> Node:
    """The one value that a node is computed from, if there is one, and otherwise the node."""
    inputs = node.inputs
    has_one = len(inputs) == 1 or (len(inputs) == 2 and inputs[1].op == ops.CONST)
    return inputs[0] if has_one and not node.pinned else node


def decide_switch(cases: dict[int, int], subject: Node, facts: list[BranchFact]) -> int | None:
    """A value that leads where the subject must, if earlier switches settle that."""
    for fact in facts:
        values = fact.among
        if values and fact.condition is subject:
            if fact.value and len({cases.get(value, 0) for value in values}) == 1:
                return values[0]
            if not fact.value and len(cases) <= len(values) and all(value in values for value in cases):
                no_case = min(set(range(len(cases) + 1)).difference(cases))
                return no_case if no_case <= subject.type.mask else None
    return None


def _implies(known: Comparison, wanted: Comparison) -> bool:
    """Whether one comparison being true makes another true."""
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
    """A comparison with a constant, as a wrapping range: its subject, the first value that passes, and how many do."""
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
