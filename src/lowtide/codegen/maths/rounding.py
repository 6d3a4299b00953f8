"""Round to a whole number, where the processor has no instruction for it. The results are exact."""

from lowtide.codegen.maths.reals import Real
from lowtide.ir import ops


def in_current_mode(x: Real) -> Real:
    """A sum with a large enough number has no bits left for a fraction, and larger numbers are whole already."""
    large = x.like(2.0**x.fraction_bits)
    signed = large.with_sign_of(x)
    return x.unless(abs(x).below(large), (x + signed - signed).with_sign_of(x))


def floor(x: Real) -> Real:
    near = in_current_mode(x)
    return near.unless(near.above(x), near - 1).with_sign_of(x)


def ceil(x: Real) -> Real:
    near = in_current_mode(x)
    return near.unless(near.below(x), near + 1).with_sign_of(x)


def towards_zero(x: Real) -> Real:
    return floor(abs(x)).with_sign_of(x)


def half_away(x: Real) -> Real:
    a = abs(x)
    below = a.apply(ops.FLOOR)
    return below.unless(x.like(0.5).compare(ops.FOLE, a - below), below + 1).with_sign_of(x)


def half_even(x: Real) -> Real:
    """Only a tie is rounded otherwise than away from zero, and half of a tie is no tie."""
    away = half_away(x)
    return away.unless(abs(away - x).equals(0.5), half_away(x * 0.5) * 2)
