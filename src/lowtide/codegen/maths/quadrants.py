"""Reduce an angle to a whole number of quarter turns, and a remainder within `pi / 4` of zero.

A moderate angle has a multiple of `pi / 2` taken from it in several parts, after Cody and Waite. A huge one is
multiplied by just those bits of `2 / pi` that matter at its exponent, after Payne and Hanek.
"""

import math
from typing import Final, NamedTuple

from lowtide.codegen.maths import coefficients as c
from lowtide.codegen.maths.reals import Real, exact_product, exact_sum, in_parts, mul_add, nearest_whole, rarely
from lowtide.ir import idioms, ops, vectors
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.types import F32, F64, I32, I64, I128, vector

_TABLE: Final = (0, *c.TWO_OVER_PI)  # with a word before the point, for angles that have bits after theirs
_CHUNK: Final = 43  # bits of a fraction, which a double holds exactly


class Angle(NamedTuple):
    quadrant: Node  # an integer as wide as the floats, whose two low bits count
    remainder: Real
    low: Real  # what rounding took from the remainder

    def nodes(self) -> list[Node]:
        return [self.quadrant, self.remainder.node, self.low.node]

    def as_floats(self) -> "Angle":
        remainder = self.remainder.converted(F32)
        low = (self.remainder - remainder.converted(F64)).converted(F32)
        return Angle(remainder.b.resize(self.quadrant, I32), remainder, low)


def reduce_angle(a: Real) -> Angle:
    """Reduce an angle that is not negative."""
    if a.can_fuse:
        usual = _reduce_moderate(a, [a.fraction_bits + 1] * 3)
    elif a.is_double:
        usual = _reduce_moderate(a, [33, 33, 33, 53])
    else:
        usual = _reduce_moderate(a.converted(F64), [33, 53]).as_floats()

    def reduce_any() -> list[Node]:
        huge = _reduce_each_lane(a.converted(F64))
        return (huge if a.is_double else huge.as_floats()).nodes()

    quadrant, remainder, low = rarely(a.site, a.above(2.0 ** (20 if a.is_double else 16)), usual.nodes(), reduce_any)
    return Angle(quadrant, Real(a.site, remainder), Real(a.site, low))


def _reduce_moderate(a: Real, widths: list[int]) -> Angle:
    """Each part but the last is short enough that its product is exact, unless that is fused."""
    n, quadrant = nearest_whole(a, 2 / math.pi)
    first, *parts = in_parts(c.PI / 2, *widths)
    remainder, errors = mul_add(n, -first, a), []
    for part in parts:
        before, remainder = remainder, mul_add(n, -part, remainder)
        errors.append(mul_add(n, -part, before - remainder))
    low = sum(errors[1:], errors[0])
    if a.can_fuse:  # a difference that is less than the second product was not exact
        low = low.unless(abs(remainder).below(n * (2 * parts[0])), 0)
    return Angle(quadrant, remainder, low)


def _reduce_each_lane(a: Real) -> Angle:
    """Reduce doubles of any size. A vector goes through memory, so that one loop serves all of its lanes."""
    b, graph, type_ = a.b, a.b.graph, a.node.type
    if not type_.is_vector:
        return _reduce_huge(a)
    size = 8 * type_.lanes
    arrays = [graph.slot(size, 8) for _ in Angle._fields]
    b.store(arrays[0], a.node, 8)
    loop, done = graph.new_block(), graph.new_block()
    b.jump(loop)
    offset = graph.phi(loop, I64, [b.const(I64, 0)])
    angle = _reduce_huge(Real(a.site, b.at_end(loop).load(F64, b.offset(arrays[0], offset), 8)))
    for array, value in zip(arrays, angle.nodes(), strict=True):
        b.store(b.offset(array, offset), value, 8)
    following = b.add(offset, 8)
    b.branch(b.binary(ops.NE, following, size), loop, done, 0.75)
    graph.add_input(offset, following)
    quadrant = b.at_end(done).load(type_.with_lane(I64), arrays[0], 8)
    return Angle(quadrant, Real(a.site, b.load(type_, arrays[1], 8)), Real(a.site, b.load(type_, arrays[2], 8)))


def _reduce_huge(a: Real) -> Angle:
    b = a.b
    turns = _quarter_turns(b, a.bits())
    quadrant, fraction = b.resize(b.lshr(b.add(turns, 1 << 125), 126), I64), b.shl(turns, 2)
    top = b.ashr(fraction, 2 * _CHUNK)
    chunks = [top, *[b.and_(b.lshr(fraction, shift), (1 << _CHUNK) - 1) for shift in (_CHUNK, 0)]]
    first, second, third = [
        Real(a.site, b.convert(ops.SITOFP, b.resize(chunk, I64), F64)) * 2.0 ** ((2 - index) * _CHUNK - 128)
        for index, chunk in enumerate(chunks)
    ]
    high, low = exact_sum(first, second)
    high, low = exact_sum(high, low + third)
    quarter, quarter_low = in_parts(c.PI / 2, 53, 53)
    product, product_low = exact_product(high, quarter)
    remainder, low = exact_sum(product, mul_add(high, quarter_low, mul_add(low, quarter, product_low)))
    return Angle(quadrant, remainder.unless(a.equals(math.inf), math.nan), low)


def _quarter_turns(b: Builder, bits: Node) -> Node:
    """A double times `2 / pi`, modulo 4, as an i128 with two bits before its point."""
    table = b.graph.slot(8 * len(_TABLE), 8)
    b.store(table, vectors.constant(b.graph, vector(I64, len(_TABLE)), _TABLE), 8)
    exponent = b.sub(b.and_(b.lshr(bits, 52), 0x7FF), 1023 + 52)  # of the last place
    first_bit = idioms.maximum(b, ops.SLT, b.add(exponent, 64 - 2), b.const(I64, 0))  # earlier ones give whole turns
    start = b.offset(table, b.shl(b.lshr(first_bit, 6), 3))
    words = [b.load(I64, b.offset(start, 8 * index), 8) for index in range(4)]
    high, middle, low = [idioms.funnel_shift(b, True, words[n], words[n + 1], first_bit) for n in range(3)]
    significand = b.or_(b.and_(bits, (1 << 52) - 1), 1 << 52)
    top = b.shl(b.resize(b.mul(significand, high), I128), 64)
    carried = b.resize(b.binary(ops.UMULH, significand, low), I128)
    return b.add(b.add(top, b.mul(b.resize(significand, I128), b.resize(middle, I128))), carried)
