"""Combine several branch facts into the range and the known bits of a value, as `lattice.py` holds them."""

from lowtide.analysis.branch_facts import INTEGER_COMPARISONS, BranchFact
from lowtide.analysis.lattice import (
    HIGH,
    LOW,
    MAY,
    MUST,
    Number,
    any_number,
    exactly,
    is_single,
    meet_numbers,
    number,
    unsigned_range,
)
from lowtide.analysis.transfer import transfer
from lowtide.ir import ops
from lowtide.ir.graph import Node
from lowtide.ir.types import Type


def known_number(node: Node, facts: list[BranchFact], depth: int) -> Number:
    """The range and bits of an integer, given some facts.

    Those that contradict hold only in dead code, where any will do.
    """
    type_ = node.type
    if node.op == ops.CONST:
        return exactly(type_, node.value)
    known = any_number(type_)
    if depth and not node.pinned and 0 < len(node.inputs) < 3 and all(x.type.is_integer for x in node.inputs):
        known = outcome(node, node.inputs, facts, depth - 1)
    for fact in reversed(facts):
        known = _narrowed(node, known, fact) or known
    return known


def outcome(operation: Node, operands: list[Node], facts: list[BranchFact], depth: int) -> Number:
    """What a pure operation would give for these operands."""
    found = transfer(operation, known_number(operands[0], facts, depth), known_number(operands[-1], facts, depth))
    return found if isinstance(found, tuple) else any_number(operation.type)


def _narrowed(node: Node, known: Number, fact: BranchFact) -> Number | None:
    condition, type_ = fact.condition, node.type
    if condition is node and fact.among is None:
        return exactly(type_, fact.value)
    if condition is node and fact.among and fact.value:
        hull = exactly(type_, min(fact.among))
        for value in fact.among:
            hull = meet_numbers(hull, exactly(type_, value))
        return hull
    if condition.op not in INTEGER_COMPARISONS or fact.among is not None:
        return None
    op, left, right = fact.comparison()
    if left is node or right is node:
        other = right if left is node else left
        bound = exactly(type_, other.value) if other.op == ops.CONST else any_number(type_)
        return _compared(type_, known, op, bound, is_below=left is node)
    masked, bits = condition.inputs
    if masked.op == ops.AND and masked.inputs[0] is node and masked.inputs[1].op == bits.op == ops.CONST:
        mask = masked.inputs[1].value
        if op == ops.EQ or (op == ops.NE and not bits.value and mask.bit_count() == 1):
            value = bits.value if op == ops.EQ else mask
            return number(type_, known[LOW], known[HIGH], known[MAY] & (value | ~mask), known[MUST] | value & mask)
    return None


def _compared(type_: Type, known: Number, op: int, bound: Number, is_below: bool) -> Number | None:
    """Narrow a number, given that its comparison with a bound is true. It is the left operand if `is_below`."""
    low, high, may, must = known
    gap = op == ops.SLT or op == ops.ULT
    if op == ops.EQ:
        return bound if is_single(bound) else None
    if op == ops.NE:
        if is_single(bound):
            low, high = low + (low == bound[LOW]), high - (high == bound[LOW])
    elif op == ops.SLT or op == ops.SLE:
        low, high = (low, min(high, bound[HIGH] - gap)) if is_below else (max(low, bound[LOW] + gap), high)
    else:
        least, greatest = unsigned_range(type_, bound)
        if is_below and greatest - gap <= type_.mask >> 1:
            low, high = max(low, 0), min(high, greatest - gap)
        elif not is_below and low >= 0:
            low = max(low, least + gap)
    return number(type_, low, high, may, must) if low <= high else None
