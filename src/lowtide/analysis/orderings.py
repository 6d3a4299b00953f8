"""Prove that one integer is at most another, from the branches taken and from how each is computed.

The search starts from the question, as in Bodík, Gupta and Sarkar's ABCD. Each step trades one side for a bound of it,
and a phi is passed by induction over the edges into its block. Values are read as signed or as unsigned integers, and a
step that needs a sum not to wrap proves that first. A question takes a bounded number of steps, and an answer holds
wherever neither side is poison.
"""

from typing import Final

from lowtide.analysis.bits import possible_bits
from lowtide.analysis.branch_facts import (
    FIRST_PAGE,
    INTEGER_COMPARISONS,
    BranchFact,
    BranchFacts,
    Comparison,
    consequences,
    was_dereferenced,
)
from lowtide.analysis.dominators import Dominators
from lowtide.ir import ops
from lowtide.ir.arithmetic import signed
from lowtide.ir.graph import Block, Node
from lowtide.ir.queries import is_never_null
from lowtide.ir.types import I1, PTR

MOST_STEPS: Final = 120
DEEPEST_PROOF: Final = 12
WIDEST_PHI: Final = 4
DEEPEST_INVARIANT: Final = 8

Value = tuple[Node | None, bool]  # a node, and whether it is read as signed
ZERO: Final[Value] = (None, False)

_SHRINKING: Final = frozenset([ops.AND, ops.LSHR, ops.UDIV, ops.UREM])  # each gives at most its first operand


class Orderings:
    """Answers questions about one graph, for as long as its edges stand."""

    def __init__(self, dominators: Dominators, null_faults: bool) -> None:
        self.dominators = dominators
        self.facts = BranchFacts(dominators)
        self._null_faults = null_faults
        self._bits: dict[Node, int] = {}
        self._hypotheses: dict[tuple[Value, Value], int] = {}
        self._steps = 0
        self._depth = 0

    def holds(self, comparison: Comparison, block: Block, succ: Block | None = None) -> bool:
        """Whether a comparison is true at the end of a block, or on its edge to a successor."""
        op, left, right = comparison
        facts = self.facts.within(block) if succ is None else self.facts.on_edge(block, succ)
        self._steps = MOST_STEPS
        if left.type is PTR and op == ops.NE and (left.is_const(0) or right.is_const(0)):
            return self._is_non_null(left if right.is_const(0) else right, block, facts, [])
        if not left.type.is_integer or left.type is I1 or op == ops.EQ:
            return False
        x, y = (left, _is_signed(op)), (right, _is_signed(op))
        if op == ops.NE:
            return self._at_most(x, 1, y, facts) or self._at_most(y, 1, x, facts)
        return self._at_most(x, _gap_of(op), y, facts)

    def never_wraps(self, sum_: Node, block: Block) -> bool:
        """Whether a sum, as it is used in a block, has no signed wrap."""
        self._steps = MOST_STEPS
        facts, (least, greatest) = self.facts.within(block), self._step_range(sum_.inputs[1], True)
        return self._cannot_overflow(sum_, greatest, True, facts) and self._cannot_underflow(sum_, least, True, facts)

    def is_defined_above(self, node: Node, block: Block, depth: int = DEEPEST_INVARIANT) -> bool:
        """Whether a value is computed only from what comes before a block, and so is the same on each edge into it."""
        if node.pinned:
            return node.block is not block and self.dominators.dominates(node.block, block)
        return depth > 0 and all(self.is_defined_above(x, block, depth - 1) for x in node.inputs)

    def _at_most(self, x: Value, gap: int, y: Value, facts: list[BranchFact]) -> bool:
        """Whether `x + gap <= y`, in arithmetic that never wraps."""
        (x_low, x_high), (y_low, y_high) = self._range(x), self._range(y)
        if x_high + gap <= y_low or x_low + gap > y_high:
            return x_high + gap <= y_low
        if x_low == x_high:
            x, gap = ZERO, gap + x_low
        if y_low == y_high:
            y, gap = ZERO, gap - y_low
        if (x, y) in self._hypotheses and gap <= self._hypotheses[x, y]:
            return True
        if self._steps <= 0 or self._depth == DEEPEST_PROOF:
            return False
        self._steps -= 1
        self._depth += 1
        if x[0] is y[0]:
            found = gap <= 0 and self._may_read_as(x, y[1], facts)
        else:
            found = (
                self._by_facts(x, gap, y, facts)
                or self._by_upper_bound(x, gap, y, facts)
                or self._by_lower_bound(x, gap, y, facts)
                or self._by_induction(x, gap, y)
                or (x_low < x_high < y_high >> 1 and y[0] is not None and self._at_most(ZERO, x_high + gap, y, facts))
            )
        self._depth -= 1
        return found

    def _range(self, value: Value) -> tuple[int, int]:
        node, is_signed = value
        if node is None:
            return 0, 0
        if node.op == ops.CONST:
            number = signed(node.value, node.type.bits) if is_signed else node.value
            return number, number
        if node not in self._bits:
            self._bits[node] = possible_bits(node)
        least, greatest = _limits(node, is_signed)
        return (0, self._bits[node]) if self._bits[node] <= greatest else (least, greatest)

    def _may_read_as(self, value: Value, is_signed: bool, facts: list[BranchFact]) -> bool:
        """Whether a value is at most its own node read another way. Only a negative one is less as signed."""
        return value[1] or not is_signed or self._at_most(ZERO, 0, (value[0], True), facts)

    # The steps.

    def _by_facts(self, x: Value, gap: int, y: Value, facts: list[BranchFact]) -> bool:
        subject = x[0] or y[0]
        for fact in facts:
            condition = fact.condition
            if condition.op in INTEGER_COMPARISONS and fact.among is None:
                first, last = condition.inputs
                if first is subject or last is subject or (first.op == ops.ADD and first.inputs[0] is subject):
                    if self._by_fact(x, gap, y, fact.comparison(), facts):
                        return True
        return False

    def _by_fact(self, x: Value, gap: int, y: Value, known: Comparison, facts: list[BranchFact]) -> bool:
        op, left, right = known
        if op == ops.EQ or op == ops.NE:
            return self._by_equality(x, gap, y, known, facts)
        is_signed, slack = _is_signed(op), _gap_of(op)
        low, high = (left, is_signed), (right, is_signed)
        if x[0] is None:
            if right is y[0]:
                return self._at_most(x, gap - slack, low, facts) and self._may_read_as(high, y[1], facts)
            if left is y[0] and y[1] and not is_signed and gap <= 0:  # as unsigned, a negative value would be too great
                return self._at_most(high, -slack - (left.type.mask >> 1), ZERO, facts)
            return False
        if left.op == ops.ADD and left.inputs[0] is x[0]:
            step = self._step_range(left.inputs[1], is_signed)
            if step[0] <= 0 or not self._cannot_overflow(left, step[1], is_signed, facts):
                return False
            slack += step[0]
        elif left is not x[0]:
            return False
        return self._at_most(high, gap - slack, y, facts) and self._may_read_as(x, is_signed, facts)

    def _by_equality(self, x: Value, gap: int, y: Value, known: Comparison, facts: list[BranchFact]) -> bool:
        """Trade a value for its equal, or make an ordering strict by an inequality."""
        op, left, right = known
        subject = x if x[0] is not None else y
        if subject[0] is not left and subject[0] is not right:
            return False
        other = (right if subject[0] is left else left, subject[1])
        rest = [fact for fact in facts if left not in fact.condition.inputs or right not in fact.condition.inputs]
        if op == ops.EQ:
            return self._at_most(other, gap, y, rest) if x[0] is not None else self._at_most(x, gap, other, rest)
        low, high = self._range(other)
        if x[0] is None or y[0] is None:
            is_at_edge = low == high == (gap - 1 if x[0] is None else 1 - gap)
        else:
            is_at_edge = gap == 1 and other == y
        return is_at_edge and self._at_most(x, gap - 1, y, facts)

    def _by_upper_bound(self, x: Value, gap: int, y: Value, facts: list[BranchFact]) -> bool:
        node, is_signed = x
        if node is None or not node.inputs:
            return False
        op, first, last = node.op, node.inputs[0], node.inputs[-1]
        if op == ops.ADD:
            least, greatest = self._step_range(last, is_signed)
            return self._at_most((first, is_signed), gap + greatest, y, facts) and self._cannot_underflow(
                node, least, is_signed, facts
            )
        if op == ops.SUB:
            least = self._range((last, is_signed))[0]
            if least < 0 or not self._at_most((first, is_signed), gap - least, y, facts):
                return False
            return _has_no_wrap(node, is_signed) or self._at_most((last, is_signed), 0, (first, is_signed), facts)
        if op == ops.UREM and self._at_most((last, False), gap - 1, y, facts):
            return True
        if op == ops.AND and self._at_most((last, False), gap, y, facts):
            return True
        if op in _SHRINKING or op == ops.ZEXT or (op == ops.SEXT and is_signed):
            return self._at_most((first, op == ops.SEXT), gap, y, facts)
        if op == ops.SELECT:
            return self._at_most((node.inputs[1], is_signed), gap, y, consequences(first, 1) + facts) and self._at_most(
                (last, is_signed), gap, y, consequences(first, 0) + facts
            )
        return False

    def _by_lower_bound(self, x: Value, gap: int, y: Value, facts: list[BranchFact]) -> bool:
        node, is_signed = y
        if node is None or not node.inputs:
            return False
        op, first, last = node.op, node.inputs[0], node.inputs[-1]
        if op == ops.ADD:
            least, greatest = self._step_range(last, is_signed)
            if last.op != ops.CONST and least < 0 and self._at_most(ZERO, 0, (last, True), facts):
                least = 0
            return self._at_most(x, gap - least, (first, is_signed), facts) and self._cannot_overflow(
                node, greatest, is_signed, facts
            )
        if op == ops.SUB and x[0] is None and (_has_no_wrap(node, is_signed) or not is_signed):
            return self._at_most((last, is_signed), gap, (first, is_signed), facts)
        if op == ops.ZEXT or op == ops.SEXT:
            return self._at_most(x, gap, (first, op == ops.SEXT and is_signed), facts)
        if op in (ops.ASHR, ops.SREM) and x[0] is None and gap <= 0:
            return self._at_most(ZERO, 0, (first, True), facts)
        if op == ops.SELECT:
            return self._at_most(x, gap, (node.inputs[1], is_signed), consequences(first, 1) + facts) and self._at_most(
                x, gap, (last, is_signed), consequences(first, 0) + facts
            )
        return False

    def _step_range(self, step: Node, is_signed: bool) -> tuple[int, int]:
        """What a sum may add to its first operand. A large unsigned constant is taken as a subtraction."""
        return self._range((step, is_signed or step.op == ops.CONST))

    def _cannot_overflow(self, sum_: Node, greatest_step: int, is_signed: bool, facts: list[BranchFact]) -> bool:
        if greatest_step <= 0 or _has_no_wrap(sum_, is_signed):
            return True
        return self._at_most((sum_.inputs[0], is_signed), greatest_step - _limits(sum_, is_signed)[1], ZERO, facts)

    def _cannot_underflow(self, sum_: Node, least_step: int, is_signed: bool, facts: list[BranchFact]) -> bool:
        if least_step >= 0 or (is_signed and _has_no_wrap(sum_, True)):
            return True
        return self._at_most(ZERO, _limits(sum_, is_signed)[0] - least_step, (sum_.inputs[0], is_signed), facts)

    def _by_induction(self, x: Value, gap: int, y: Value) -> bool:
        """Prove it on each edge into the block of a phi, given that it held when the block was last entered."""
        nodes = [node for node in (x[0], y[0]) if node is not None]
        for block in [node.block for node in nodes if node.op == ops.PHI]:
            if len(block.preds) <= WIDEST_PHI and (x, y) not in self._hypotheses:
                if all(_is_phi_of(node, block) or self.is_defined_above(node, block) for node in nodes):
                    self._hypotheses[x, y] = gap
                    found = all(
                        self._at_most(_along(x, block, i), gap, _along(y, block, i), self.facts.on_edge(pred, block))
                        for i, pred in enumerate(block.preds)
                    )
                    del self._hypotheses[x, y]
                    return found
        return False

    def _is_non_null(self, pointer: Node, block: Block, facts: list[BranchFact], assumed: list[Node]) -> bool:
        """No object is within a page of null on either side, so a short step from one does not reach it."""
        if is_never_null(pointer) or pointer in assumed or (pointer.op == ops.CONST and pointer.value):
            return True
        for fact in facts:
            test = fact.condition
            if test.op == (ops.NE if fact.value else ops.EQ) and test.inputs[0] is pointer:
                if fact.among is None and test.inputs[1].is_const(0):
                    return True
        base = pointer
        if pointer.op == ops.PTRADD and pointer.inputs[1].op == ops.CONST:
            if abs(signed(pointer.inputs[1].value, 64)) < FIRST_PAGE // 8:
                base = pointer.inputs[0]
        if self._null_faults and was_dereferenced(base, block, self.dominators):
            return True
        if pointer.op != ops.PHI or len(pointer.inputs) > WIDEST_PHI or len(assumed) == WIDEST_PHI:
            return False
        return all(
            self._is_non_null(x, pred, self.facts.on_edge(pred, pointer.block), [*assumed, pointer])
            for pred, x in zip(pointer.block.preds, pointer.inputs, strict=True)
        )


def _is_signed(comparison: int) -> bool:
    return comparison == ops.SLT or comparison == ops.SLE


def _gap_of(comparison: int) -> int:
    """The least by which the right operand of a true ordering exceeds the left."""
    return int(comparison == ops.SLT or comparison == ops.ULT)


def _limits(node: Node, is_signed: bool) -> tuple[int, int]:
    mask = node.type.mask
    return (~(mask >> 1), mask >> 1) if is_signed else (0, mask)


def _has_no_wrap(node: Node, is_signed: bool) -> bool:
    return bool(node.flags & (ops.NSW if is_signed else ops.NUW))


def _is_phi_of(node: Node, block: Block) -> bool:
    return node.op == ops.PHI and node.block is block


def _along(value: Value, block: Block, entry: int) -> Value:
    """A value as it is on one of the edges into a block."""
    node = value[0]
    return (node.inputs[entry], value[1]) if node is not None and _is_phi_of(node, block) else value
