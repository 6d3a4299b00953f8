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
LONGEST_GLANCE: Final = 24  # nodes
FIRST_PAGE: Final = 4096  # within this many bytes of null, any access faults

INTEGER_COMPARISONS: Final = frozenset([ops.EQ, ops.NE, ops.ULT, ops.ULE, ops.SLT, ops.SLE])
JOINS: Final = frozenset([ops.AND, ops.OR, ops.SELECT])  # of conditions

Comparison = tuple[int, Node, Node]


class BranchFact:
    """The known value of a node that a branch or a switch has tested.

    `condition` is `value` here. With `among`, `value` says whether it is one of those values.
    """

    __slots__ = ("among", "condition", "fixed", "value")

    def __init__(self, condition: Node, value: int, among: list[int] | None = None) -> None:
        self.condition = condition
        self.value = value
        self.among = among
        self.fixed: Node | None = None  # the operand that it shows to equal a constant
        if condition.op == (ops.EQ if value else ops.NE) and among is None and condition.inputs[1].op == ops.CONST:
            self.fixed = condition.inputs[0]

    def comparison(self) -> Comparison:
        """The comparison that is true here: the condition, which must be one, or its negation."""
        op, (x, y) = self.condition.op, self.condition.inputs
        return (op, x, y) if self.value else (ops.NEGATED[op], y, x)


class BranchFacts:
    """The facts that hold in each block of a graph, and along each edge. They are found as they are asked for."""

    def __init__(self, dominators: Dominators) -> None:
        self._dominators = dominators
        self._within: list[list[BranchFact] | None] = [None] * len(dominators.rank)

    def within(self, block: Block) -> list[BranchFact]:
        """The nearest facts that hold throughout a block."""
        dominators, known = self._dominators, self._within[block.id]
        unknown = []
        while known is None:
            unknown.append(block)
            block = dominators.parent[block.id]
            known = [] if block is NOWHERE else self._within[block.id]
        while unknown:
            parent, block = block, unknown.pop()
            if parent is not NOWHERE and len(parent.succs) > 1 and self._is_only_way_in(parent, block):
                known = self._with_edge(known, parent, block)
            self._within[block.id] = known
        return known

    def on_edge(self, pred: Block, succ: Block) -> list[BranchFact]:
        return self._with_edge(self.within(pred), pred, succ)

    def _is_only_way_in(self, parent: Block, block: Block) -> bool:
        for pred in block.preds:
            if pred is not parent and not self._dominators.dominates(block, pred):
                return False
        return True

    def _with_edge(self, known: list[BranchFact], pred: Block, succ: Block) -> list[BranchFact]:
        end = pred.terminator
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
    if condition.op not in JOINS:
        return facts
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
        if fact.condition is node and fact.among is None:
            return fact.value
        if fact.fixed is node:
            return fact.condition.inputs[1].value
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


class Tested:
    """The values that some terminators have tested. Their facts can bear only on what is computed from one of these."""

    def __init__(self) -> None:
        self._values: set[Node] = set()

    def add(self, subject: Node) -> None:
        """Note a terminator's operand, the conditions that it joins, and what those compare."""
        pending = [subject]
        for node in pending:
            if node.op != ops.CONST and node not in self._values:
                self._values.add(node)
                if node.op in JOINS or node.op in INTEGER_COMPARISONS:
                    pending += node.inputs

    def may_bear_on(self, subject: Node, block: Block) -> bool:
        """Whether a value may be known in a block, or along some edge into it."""
        pending = [subject]
        for node in pending:
            if node in self._values or len(pending) > LONGEST_GLANCE:
                return True
            if not node.pinned:
                pending += node.inputs
            elif node.op == ops.PHI and node.block is block:
                return True
        return False
