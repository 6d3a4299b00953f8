"""The circular functions, of an angle that `quadrants` has reduced, and their inverses."""

from collections.abc import Sequence

from lowtide.codegen.maths import coefficients as c
from lowtide.codegen.maths.quadrants import Angle
from lowtide.codegen.maths.reals import Real, in_parts, mul_add, polynomial
from lowtide.ir import ops
from lowtide.ir.graph import Node


def _is_even(x: Real, quadrant: Node) -> Node:
    return x.b.binary(ops.EQ, x.b.and_(quadrant, 1), 0)


def _sine(r: Real, quadrant: Node) -> Real:
    square = r * r
    sine = mul_add(square * r, polynomial(square, c.SIN_64 if r.is_double else c.SIN_32), r)
    cosine = mul_add(square, polynomial(square, c.COS_64 if r.is_double else c.COS_32), 1)
    return cosine.unless(_is_even(r, quadrant), sine).times_sign(r.b.shl(quadrant, r.node.type.lane.bits - 2))


def sin(x: Real, angle: Angle) -> Real:
    return _sine(angle.remainder, angle.quadrant).times_sign(x.bits())


def cos(x: Real, angle: Angle) -> Real:
    return _sine(angle.remainder, x.b.add(angle.quadrant, 1))


def tan(x: Real, angle: Angle) -> Real:
    r = angle.remainder
    square = r * r
    correction = mul_add(angle.low, square, angle.low)
    tangent = r + mul_add(square * r, polynomial(square, c.TAN_64 if x.is_double else c.TAN_32), correction)
    return (x.like(-1) / tangent).unless(_is_even(x, angle.quadrant), tangent).times_sign(x.bits())


# Inverses.


def _turned(quarters: Real, t: Real, square: Real, coefficients: Sequence[float]) -> Real:
    """So many quarter turns, plus `t + t square P(square)`."""
    high, low = in_parts(c.PI / 2, t.fraction_bits + 1, 53)
    return mul_add(quarters, high, t) + mul_add(t * square, polynomial(square, coefficients), quarters * low)


def _arc_tangent(quarters: Real, t: Real) -> Real:
    return _turned(quarters, t, t * t, c.ATAN_64 if t.is_double else c.ATAN_32)


def atan(x: Real) -> Real:
    a = abs(x)
    is_steep = a.above(1)
    return _arc_tangent(x.like(0).unless(is_steep, 1), a.unless(is_steep, x.like(-1) / a)).with_sign_of(x)


def atan2(y: Real, x: Real) -> Real:
    rise, run = abs(y), abs(x)
    is_steep = rise.above(run)
    slope = rise.unless(is_steep, -run) / run.unless(is_steep, rise)
    slope = slope.unless(rise.equals(run), x.like(1).unless(rise.equals(0), 0))  # of two infinities, or two zeros
    quarters = (1 - x.like(1).with_sign_of(x)).unless(is_steep, 1)
    return _arc_tangent(quarters, slope.times_sign(x.bits())).with_sign_of(y)


def _arc_sine(quarters: Real, t: Real, square: Real) -> Real:
    return _turned(quarters, t, square, c.ASIN_64 if t.is_double else c.ASIN_32)


def _half_angle(a: Real) -> tuple[Real, Real]:
    """Twice the sine of half the angle whose cosine is `a`, and the square of that sine."""
    square = mul_add(a, -0.5, 0.5)
    return (square * 4).apply(ops.FSQRT), square


def asin(x: Real) -> Real:
    a = abs(x)
    is_large, (chord, square) = a.above(0.5), _half_angle(a)
    quarters = x.like(0).unless(is_large, 1)
    return _arc_sine(quarters, a.unless(is_large, -chord), (a * a).unless(is_large, square)).with_sign_of(x)


def acos(x: Real) -> Real:
    a = abs(x)
    is_large, (chord, square) = a.above(0.5), _half_angle(a)
    quarters = x.like(1).unless(is_large, 1 - x.like(1).with_sign_of(x))
    return _arc_sine(quarters, (-x).unless(is_large, chord.with_sign_of(x)), (a * a).unless(is_large, square))
