"""What the branches on the way to an edge say about a condition.

Nothing is attached to the nodes, which float. Each block has a list of the few nearest facts that hold in
it, so the lists are linear in the graph and a question takes constant time.
"""

from typing import Final

from lowtide.analysis.dominators import Dominators
from lowtide.ir import ops
from lowtide.ir.graph import NOWHERE, Block, Node
from lowtide.ir.types import I1

MOST_FACTS: Final = 16
MOST_CONSEQUENCES: Final = 8  # of one branch
MOST_CASES: Final = 32
MOST_USES: Final = 32
FIRST_PAGE: Final = 4096  # within this many bytes of null, any access faults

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

_ENOUGH: Final = 2

INTEGER_COMPARISONS: Final = frozenset(_OUTCOMES)

Comparison = tuple[int, Node, Node]


class BranchFact:
    """`condition` is `value` here. With `among`, `value` says whether it is one of those values."""

    __slots__ = ("condition", "among", "value")

    def __init__(self, condition: Node, value: int, among: list[int] | None = None) -> None:
        self.condition = condition
        self.value = value
        self.among = among

    def comparison(self) -> Comparison:
        """The one that holds, given that the condition is a comparison."""
        op, (x, y) = self.condition.op, self.condition.inputs
        return (op, x, y) if self.value else (ops.NEGATED[op], y, x)


class BranchFacts:
    def __init__(self, dominators: Dominators) -> None:
        self._within: list[list[BranchFact]] = [[]] * len(dominators.rank)
        for block in dominators.order:
            parent = dominators.parent[block.id]
            if parent is not NOWHERE:
                is_only_way_in = all(pred is parent or dominators.dominates(block, pred) for pred in block.preds)
                self._within[block.id] = self.on_edge(parent, block) if is_only_way_in else self.within(parent)

    def within(self, block: Block) -> list[BranchFact]:
        """The nearest facts that hold throughout a block."""
        return self._within[block.id]

    def on_edge(self, pred: Block, succ: Block) -> list[BranchFact]:
        end, known = pred.terminator, self._within[pred.id]
        if end.op == ops.BRANCH:
            return (_consequences(end.inputs[0], int(succ is pred.succs[0])) + known)[:MOST_FACTS]
        if end.op == ops.SWITCH and len(end.cases) <= MOST_CASES:
            is_case = succ is not pred.succs[0]
            values = [value for value, index in end.cases.items() if (pred.succs[index] is succ) == is_case]
            is_single = is_case and len(values) == 1
            fact = (
                BranchFact(end.inputs[0], values[0]) if is_single else BranchFact(end.inputs[0], int(is_case), values)
            )
            return [fact, *known[: MOST_FACTS - 1]]
        return known


def _consequences(condition: Node, value: int) -> list[BranchFact]:
    facts = [BranchFact(condition, value)]
    for fact in facts:
        node = fact.condition
        if len(facts) > MOST_CONSEQUENCES or node.type is not I1:
            continue
        if node.op == (ops.AND if value else ops.OR):
            facts += [BranchFact(operand, value) for operand in node.inputs]
        elif node.op == ops.SELECT and node.inputs[1 + value].is_const(1 - value):
            facts += [BranchFact(node.inputs[0], value), BranchFact(node.inputs[2 - value], value)]
    return facts


def known_value(node: Node, facts: list[BranchFact]) -> int | None:
    if node.op == ops.CONST:
        return node.value
    for fact in facts:
        condition = fact.condition
        if fact.among is not None:
            continue
        if condition is node:
            return fact.value
        if condition.op == (ops.EQ if fact.value else ops.NE) and condition.inputs[0] is node:
            if condition.inputs[1].op == ops.CONST:
                return condition.inputs[1].value
    return None


def decide(comparison: Node, left: Node, right: Node, facts: list[BranchFact]) -> int | None:
    """The outcome of an integer comparison of these operands, if the facts settle it.

    Each fact is tried alone, and then all together, which is slower, if enough of them bear on the question.
    """
    op = comparison.op
    if op not in _OUTCOMES:
        return None
    subject = left if right.op == ops.CONST else right if left.op == ops.CONST else None
    stem, bearing = None if subject is None else _stem(subject), 0
    for fact in facts:
        condition = fact.condition
        if fact.among is not None:
            if condition is left and (op == ops.EQ or op == ops.NE) and subject is left:
                if (right.value in fact.among) != fact.value:
                    return int(op == ops.NE)
            if fact.value and (condition is subject or condition is stem):
                bearing += _ENOUGH
        elif condition.op in _OUTCOMES:
            x, y = condition.inputs
            if x is subject or y is subject or (x is left and y is right) or (x is right and y is left):
                known = fact.comparison()
                if _implies(known, (op, left, right)):
                    return 1
                if _implies(known, (ops.NEGATED[op], right, left)):
                    return 0
                bearing += (x is subject or y is subject) and known[0] != ops.NE  # it takes two of these
            elif x is stem or y is stem or (x.op == ops.AND and x.inputs[0] is stem):
                bearing += _ENOUGH
    if bearing < _ENOUGH or not left.type.is_integer:
        return None
    from lowtide.analysis.branch_ranges import outcome

    _, _, may, must = outcome(comparison, [left, right], facts, 1)
    return must if may == must else None


def _stem(node: Node) -> Node:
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


def was_dereferenced(pointer: Node, block: Block, dominators: Dominators) -> bool:
    """Whether every way to the end of a block loads or stores through it, so that it cannot be null."""
    addresses = [pointer]
    for address in addresses:
        for user in address.uses[:MOST_USES]:
            if user.op == ops.LOAD or user.op == ops.STORE:
                if user.inputs[0] is address and dominators.dominates(user.block, block):
                    return True
            elif user.op == ops.PTRADD and address is pointer:
                if user.inputs[1].op == ops.CONST and user.inputs[1].value < FIRST_PAGE:
                    addresses.append(user)
    return False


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
