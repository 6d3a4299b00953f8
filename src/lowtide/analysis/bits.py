"""Find which bits of an integer may be set, from a short look at the expression that computes it."""

from functools import reduce
from operator import or_
from typing import Final

from lowtide.ir import ops
from lowtide.ir.arithmetic import trailing_zeros
from lowtide.ir.attributes import NON_NEGATIVE
from lowtide.ir.graph import Node
from lowtide.ir.vectors import values_of

DEPTH: Final = 5


def possible_bits(node: Node, depth: int = DEPTH) -> int:
    """A mask of the bits that may be one. It is also an upper bound of the unsigned value, in each lane of a vector."""
    op, mask = node.op, node.type.mask
    if op == ops.CONST:
        return node.value
    if op == ops.LOAD or op == ops.RESULT:
        return mask
    if op == ops.LANES:
        return reduce(or_, values_of(node))
    if op == ops.SPLAT:
        return possible_bits(node.inputs[0], depth)
    if op == ops.PARAM and NON_NEGATIVE in node.parameter.attributes:
        return mask >> 1
    if not depth or op not in _UNDERSTOOD:
        return mask
    inputs = node.inputs
    if op == ops.SELECT:
        return possible_bits(inputs[1], depth - 1) | possible_bits(inputs[2], depth - 1)
    if op == ops.PHI:
        return _through_phi(node) if len(inputs) <= 4 else mask
    if op in (ops.CTPOP, ops.CTLZ, ops.CTTZ):
        return _up_to(node.type.lane.bits) & mask
    left = possible_bits(inputs[0], depth - 1)
    negative = left >> inputs[0].type.lane.bits - 1
    if op in (ops.ZEXT, ops.TRUNC):
        return left & mask
    if op == ops.SEXT:
        return left | mask & ~inputs[0].type.mask if negative else left
    if op in (ops.SHL, ops.LSHR, ops.ASHR):
        if op == ops.ASHR and negative:
            return mask
        if inputs[1].op != ops.CONST:
            return mask if op == ops.SHL else _up_to(left)
        count = min(inputs[1].value, node.type.lane.bits)
        return left << count & mask if op == ops.SHL else left >> count
    return _combine(node, left, possible_bits(inputs[1], depth - 1))


def is_non_negative(node: Node) -> bool:
    return not possible_bits(node) >> node.type.lane.bits - 1


def _combine(node: Node, left: int, right: int) -> int:
    op, bits, mask = node.op, node.type.lane.bits, node.type.mask
    if op == ops.AND:
        return left & right
    if op == ops.ADD:
        return _up_to(left + right) & mask & -1 << trailing_zeros(left | right, bits)
    if op == ops.MUL:
        return _up_to(left * right) & mask & -1 << trailing_zeros(left, bits) + trailing_zeros(right, bits)
    if op == ops.UDIV:
        return _up_to(left)
    if op == ops.UREM:
        return _up_to(min(left, right))
    return left | right


def _through_phi(phi: Node) -> int:
    bits = 0
    for operand in phi.inputs:
        if operand.op == ops.ADD and operand.flags & ops.NSW and operand.inputs[0] is phi:
            # Counting up from a non-negative start, without signed wrap, never sets the sign.
            step = operand.inputs[1]
            bits |= phi.type.mask >> 1 | (step.value if step.op == ops.CONST else phi.type.mask)
        else:
            bits |= possible_bits(operand, 0 if operand.op == ops.PHI else 1)
    return bits


def _up_to(bound: int) -> int:
    return (1 << bound.bit_length()) - 1


_UNDERSTOOD: Final = frozenset(
    ops.BY_NAME[name]
    for name in "select phi ctpop ctlz cttz zext sext trunc shl lshr ashr and or xor add mul udiv urem".split()
)
