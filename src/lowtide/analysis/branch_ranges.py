"""What several branch facts say together: the range and the bits of a value, as `lattice.py` holds them."""

from lowtide.analysis.branch_facts import INTEGER_COMPARISONS, Fact
from lowtide.analysis.lattice import Number, any_number, exactly, meet_numbers, number
from lowtide.analysis.transfer import transfer, unsigned_range
from lowtide.ir import ops
from lowtide.ir.graph import Node
from lowtide.ir.types import Type


def known_number(node: Node, facts: list[Fact], depth: int) -> Number:
    """Of an integer. Facts that contradict each other hold only in dead code, and any of them will do there."""
    type_ = node.type
    if node.op == ops.CONST:
        return exactly(type_, node.value)
    known = any_number(type_)
    if depth and not node.pinned and 0 < len(node.inputs) < 3 and all(x.type.is_integer for x in node.inputs):
        known = outcome(node, node.inputs, facts, depth - 1)
    for fact in reversed(facts):
        known = _narrowed(node, known, fact) or known
    return known


def outcome(operation: Node, operands: list[Node], facts: list[Fact], depth: int) -> Number:
    """What a pure operation would give for these operands."""
    found = transfer(operation, known_number(operands[0], facts, depth), known_number(operands[-1], facts, depth))
    return found if isinstance(found, tuple) else any_number(operation.type)


def _narrowed(node: Node, known: Number, fact: Fact) -> Number | None:
    condition, type_ = fact.condition, node.type
    if condition is node and fact.holds_for is None:
        return exactly(type_, fact.value)
    if condition is node and fact.holds_for and fact.value:
        hull = exactly(type_, min(fact.holds_for))
        for value in fact.holds_for:
            hull = meet_numbers(hull, exactly(type_, value))
        return hull
    if condition.op not in INTEGER_COMPARISONS or fact.holds_for is not None:
        return None
    op, (left, right) = condition.op, condition.inputs if fact.value else condition.inputs[::-1]
    op = op if fact.value else ops.NEGATED[op]
    if left is node or right is node:
        other = right if left is node else left
        bound = exactly(type_, other.value) if other.op == ops.CONST else any_number(type_)
        return _compared(type_, known, op, bound, is_below=left is node)
    masked, bits = condition.inputs
    if masked.op == ops.AND and masked.inputs[0] is node and masked.inputs[1].op == bits.op == ops.CONST:
        mask = masked.inputs[1].value
        if op == ops.EQ or (op == ops.NE and not bits.value and mask.bit_count() == 1):
            value = bits.value if op == ops.EQ else mask
            return number(type_, known[0], known[1], known[2] & (value | ~mask), known[3] | value & mask)
    return None


def _compared(type_: Type, known: Number, op: int, bound: Number, is_below: bool) -> Number | None:
    """Given that it stands in a relation to the bound: on the left if `is_below`."""
    low, high, may, must = known
    gap = op == ops.SLT or op == ops.ULT
    if op == ops.EQ:
        return bound if bound[0] == bound[1] else None
    if op == ops.NE:
        if bound[0] == bound[1]:
            low, high = low + (low == bound[0]), high - (high == bound[0])
    elif op == ops.SLT or op == ops.SLE:
        low, high = (low, min(high, bound[1] - gap)) if is_below else (max(low, bound[0] + gap), high)
    else:
        least, greatest = unsigned_range(type_, bound)
        if is_below and greatest - gap <= type_.mask >> 1:
            low, high = max(low, 0), min(high, greatest - gap)
        elif not is_below and low >= 0:
            low = max(low, least + gap)
    return number(type_, low, high, may, must) if low <= high else None
