"""How many trips a small loop is sure to make, if it ends with its only test.

It is a lower bound, since a counter that wraps may step over its limit and go round again. So nothing here
relies on a no-wrap flag, and whoever makes that many trips asks the loop's own test whether to make more.
"""

from typing import Final

from lowtide.ir import ops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.types import I64
from lowtide.opt.loops.recurrences import Extension, Recurrences

_COMPARISONS: Final = frozenset([ops.EQ, ops.NE, ops.SLT, ops.SLE, ops.ULT, ops.ULE])


class Trips:
    def __init__(self, least: Node, counter: Node, extended: list[Extension]) -> None:
        self.least = least  # an i64, in which 2**64 is zero
        self.counter = counter  # an operand of the test that moves, and does not come full circle before the last
        self.extended = extended  # what must not wrap, for that to be true


def count_trips(b: Builder, recurrences: Recurrences) -> Trips | None:
    loop = recurrences.loop
    test = loop.latch.terminator.inputs[0]
    if test.op not in _COMPARISONS or test.inputs[0].type.bits > 64:
        return None
    op, operands = (test.op, test.inputs) if loop.goes_on_if else (ops.NEGATED[test.op], test.inputs[::-1])
    left, right = recurrences.of(operands[0]), recurrences.of(operands[1])
    if op == ops.EQ or left is None or right is None:
        return None
    rise, fall, counter = left.stride, right.stride, operands[0 if left.stride else 1]
    if rise is None or fall is None:
        return None
    if op == ops.NE and rise < fall:
        left, right, rise, fall = right, left, fall, rise
    if rise < 0 or fall > 0 or rise == fall:  # neither side may run away from the other, or it could wrap first
        return None
    least = _until_they_meet(b, op, left.start, right.start, rise - fall)
    return Trips(least, counter, left.extended + right.extended)


def _until_they_meet(b: Builder, op: int, low: Node, high: Node, closing: int) -> Node:
    """One trip for each time that `low op high` holds while the gap closes by `closing`, and one more."""
    gap = b.resize(b.sub(b.to_bits(high), b.to_bits(low)), I64)
    if op == ops.NE:
        return b.add(b.binary(ops.UDIV, gap, closing), 1)
    if op in (ops.SLT, ops.ULT):
        gap = b.add(gap, -1)
    steps = gap if closing == 1 else b.binary(ops.UDIV, gap, closing)
    return b.select(b.binary(op, low, high), b.add(steps, 2), b.const(I64, 1))
