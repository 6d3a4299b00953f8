"""Collect the conditions that are known in each block, from the branches that dominate it.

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

INTEGER_COMPARISONS: Final = frozenset([ops.EQ, ops.NE, ops.ULT, ops.ULE, ops.SLT, ops.SLE])

Comparison = tuple[int, Node, Node]


class BranchFact:
    """The known value of a node that a branch or a switch has tested.

    `condition` is `value` here. With `among`, `value` says whether it is one of those values.
    """

    __slots__ = ("condition", "among", "value")

    def __init__(self, condition: Node, value: int, among: list[int] | None = None) -> None:
        self.condition = condition
        self.value = value
        self.among = among

    def comparison(self) -> Comparison:
        """The comparison that is true here: the condition, which must be one, or its negation."""
        op, (x, y) = self.condition.op, self.condition.inputs
        return (op, x, y) if self.value else (ops.NEGATED[op], y, x)


class BranchFacts:
    """The facts that hold in each block of a graph, and along each edge."""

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
            return (consequences(end.inputs[0], int(succ is pred.succs[0])) + known)[:MOST_FACTS]
        if end.op == ops.SWITCH and len(end.cases) <= MOST_CASES:
            is_case = succ is not pred.succs[0]
            values = [value for value, index in end.cases.items() if (pred.succs[index] is succ) == is_case]
            is_single = is_case and len(values) == 1
            fact = (
                BranchFact(end.inputs[0], values[0]) if is_single else BranchFact(end.inputs[0], int(is_case), values)
            )
            return [fact, *known[: MOST_FACTS - 1]]
        return known


def consequences(condition: Node, value: int) -> list[BranchFact]:
    """What follows from a condition's having a value: that fact, and then those about the conditions that it joins."""
    facts = [BranchFact(condition, value)]
    for fact in facts:
        node = fact.condition
        if len(facts) > MOST_CONSEQUENCES or node.type is not I1:
            continue
        if node.op == (ops.AND if fact.value else ops.OR):
            facts += [BranchFact(operand, fact.value) for operand in node.inputs]
        elif node.op == ops.SELECT:  # `a && b` is `select a, b, false`, and `a || b` is `select a, true, b`
            first, if_true, if_false = node.inputs
            if if_false.is_const(not fact.value):
                facts += [BranchFact(first, 1), BranchFact(if_true, fact.value)]
            elif if_true.is_const(not fact.value):
                facts += [BranchFact(first, 0), BranchFact(if_false, fact.value)]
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
