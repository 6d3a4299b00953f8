"""Convert to and from `bfloat`, which is the top half of a float. No instruction or library call is needed.

A wider source is first rounded to odd, which keeps the second rounding from making an error of the first.
"""

from typing import Final

from lowtide.ir import idioms, ops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.types import BF16, F32, F64, I16, I32, Type

_QUIET: Final = 0x40
_GUARD_BITS: Final = 12  # those of a bfloat's significand, and enough more to round it


def widen(b: Builder, x: Node, result: Type) -> Node:
    return b.convert(ops.FPEXT, b.from_bits(b.shl(b.resize(b.to_bits(x), I32), 16), F32), result)


def narrow(b: Builder, x: Node) -> Node:
    """Round any wider float to the nearest bfloat, and a tie to the even one."""
    single = b.convert(ops.FPTRUNC, x, F32)
    bits = b.to_bits(single)
    if x.type is not F32:
        back = b.convert(ops.FPEXT, single, x.type)
        went_up = b.binary(ops.FOLT, b.unary(ops.FABS, x), b.unary(ops.FABS, back))
        bits = b.or_(b.sub(bits, b.resize(went_up, I32)), b.resize(b.binary(ops.FONE, x, back), I32))
    top = b.lshr(bits, 16)
    rounded = b.lshr(b.add(b.add(bits, 0x7FFF), b.and_(top, 1)), 16)
    return b.from_bits(b.resize(b.select(b.binary(ops.FUNO, single, single), b.or_(top, _QUIET), rounded), I16), BF16)


def from_integer(b: Builder, op: int, x: Node) -> Node:
    """Convert by way of a double, which holds a large integer exactly once its low bits are folded into one."""
    magnitude = idioms.absolute(b, x) if op == ops.SITOFP else x
    for dropped in (40, 80):
        if x.type.bits > dropped + _GUARD_BITS:
            low = (1 << dropped) - 1
            folded = b.and_(b.or_(x, b.add(b.and_(x, low), low)), ~low)
            x = b.select(b.binary(ops.ULT, magnitude, 1 << dropped + _GUARD_BITS), x, folded)
    return narrow(b, b.convert(op, x, F64))
