"""The exponentials, and the hyperbolic and error functions, which are made from them.

Each writes `exp(x)` as `2^n exp(r)`, where `n` is whole and `r` is within `log(2) / 2` of zero.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Final

from lowtide.codegen.maths import coefficients as c
from lowtide.codegen.maths.reals import (
    Real,
    exact_product,
    horner,
    in_parts,
    mul_add,
    nearest_whole,
    polynomial,
    rarely,
)
from lowtide.ir import ops
from lowtide.ir.graph import Node

_LOG_2: Final = math.log(2)


class _Reduced:
    """An exponent as `n` times the logarithm of 2, plus a remainder of `head + low`, of which the head is exact."""

    def __init__(self, x: Real, log_of_two: Fraction = c.LOG_2) -> None:
        self.n, self._bits = nearest_whole(x, float(1 / log_of_two))
        high, low = in_parts(log_of_two, 40 if x.is_double else 15, 53)
        self.head = x - self.n if log_of_two == 1 else mul_add(self.n, -high, x)
        self.low = self.n * -low
        self.remainder = self.head if log_of_two == 1 else mul_add(self.n, -low, self.head)

    def tail(self) -> Real:
        """`exp(head + low) - 1 - head`."""
        r = self.remainder
        return mul_add(r * r, polynomial(r, _coefficients(r)), self.low)

    def power(self, multiple: int) -> Real:
        """2 to the power of a multiple of `n`, which must give a normal float."""
        n, b = self.n, self.n.b
        one = b.const(self._bits.type, n.pattern(1))
        field = b.shl(self._bits, n.fraction_bits + abs(multiple).bit_length() - 1)
        return n.from_bits(b.add(one, field) if multiple > 0 else b.sub(one, field))

    def scale(self, x: Real) -> Real:
        """`x * 2^n`, rounded once. The power is applied in two halves, since it may not be a float itself."""
        if x.has_on_vectors(ops.FSCALE):
            return x.apply(ops.FSCALE, self.n)
        biased = x.b.add(self._bits, 2 * x.bias)
        half = x.b.lshr(biased, 1)
        first, second = [x.from_bits(x.b.shl(part, x.fraction_bits)) for part in (half, x.b.sub(biased, half))]
        return x * first * second

    def scale_within_range(self, x: Real) -> Real:
        """`x * 2^n` where that is a normal float, by adding to its exponent."""
        return x.from_bits(x.b.add(x.bits(), x.b.shl(self._bits, x.fraction_bits)))


def _coefficients(x: Real) -> Sequence[float]:
    return c.EXP_64 if x.is_double else c.EXP_32


def _expm1_near_zero(r: Real, coefficients: Sequence[float]) -> Real:
    return mul_add(r * r, polynomial(r, coefficients), r)


def _range(x: Real) -> float:
    """A power of two beyond which every result has overflowed, or has underflowed to zero."""
    return x.bias + x.fraction_bits + 8


def _clamped(x: Real, limit: float) -> Real:
    return x.at_most(limit).at_least(-limit)


def _exponential(x: Real, log_of_base: Fraction) -> Real:
    """A power of any base. Unless an instruction scales it, the usual path is only for results that are normal."""
    log_of_two = c.LOG_2 / log_of_base

    def unscaled(exponent: Real) -> tuple[_Reduced, Real]:
        reduced = _Reduced(exponent, log_of_two)
        r = reduced.remainder if log_of_base == 1 else reduced.remainder * float(log_of_base)
        return reduced, mul_add(mul_add(polynomial(r, _coefficients(x)), r, 1), r, 1)

    def of_any() -> list[Node]:
        reduced, near_one = unscaled(_clamped(x, _range(x) * float(log_of_two)))
        return [reduced.scale(near_one).node]

    if x.has_on_vectors(ops.FSCALE):
        return Real(x.site, of_any()[0])
    reduced, near_one = unscaled(x)
    is_extreme = x.like((x.bias - 3) * float(log_of_two)).compare(ops.FULT, abs(x))
    return Real(x.site, rarely(x.site, is_extreme, [reduced.scale_within_range(near_one).node], of_any)[0])


def exp(x: Real) -> Real:
    return _exponential(x, Fraction(1))


def exp2(x: Real) -> Real:
    return _exponential(x, c.LOG_2)


def exp10(x: Real) -> Real:
    return _exponential(x, c.LOG_10)


def rough_exp(x: Real) -> Real:
    """The exponential of a double, as precisely as a float needs it, and only over a float's range."""
    reduced = _Reduced(_clamped(x, 128))
    return (_expm1_near_zero(reduced.remainder, c.EXP_32) + 1) * reduced.power(1)


def exp_of_sum(high: Real, low: Real) -> Real:
    """The exponential of a number that is held in two floats."""
    limit = _range(high) * _LOG_2
    reduced = _Reduced(_clamped(high, limit))
    r = reduced.head + (reduced.low + low.like(0).unless(abs(high).below(limit), low))
    return reduced.scale(_expm1_near_zero(r, _coefficients(r)) + 1)


def expm1(x: Real) -> Real:
    """`2^n (exp(r) - 2^-n)`. A second reduction, of a lesser argument, gives a `2^-n` that cannot underflow."""
    flat = (x.fraction_bits + 4) * _LOG_2
    bounded = x.at_least(-flat)
    reduced, lesser = _Reduced(bounded.at_most(_range(x) * _LOG_2)), _Reduced(bounded.at_most(2 * flat))
    return reduced.scale((1 - lesser.power(-1)) + reduced.head + reduced.tail()).with_sign_of(x)


def _moderate_expm1(x: Real) -> Real:
    """`exp(x) - 1`, where `exp(x)` is a normal float."""
    reduced = _Reduced(x)
    power = reduced.power(1)
    return mul_add(reduced.tail(), power, mul_add(reduced.head, power, power - 1))


# Hyperbolic functions.


def tanh(x: Real) -> Real:
    a = abs(x).at_most(20 if x.is_double else 10)
    t = _moderate_expm1(a + a)
    return (t / (t + 2)).with_sign_of(x)


def _hyperbolic(x: Real, is_odd: bool) -> Real:
    """`(exp |x| +- exp -|x|) / 2`, from the even and odd parts of one polynomial, with no division."""
    a = abs(x)
    reduced, lesser = _Reduced(a.at_most(_range(x) * _LOG_2)), _Reduced(a.at_most(x.fraction_bits * _LOG_2))
    r, coefficients = reduced.remainder, _coefficients(x)
    square = r * r
    cosh_tail = square * horner(square, coefficients[0::2])
    sinh_tail = mul_add(square * r, horner(square, coefficients[1::2]), reduced.low)
    inverse = lesser.power(-2)
    plus, minus = mul_add(inverse, 0.5, 0.5), mul_add(inverse, -0.5, 0.5)
    of_cosh, of_sinh = (minus, plus) if is_odd else (plus, minus)
    return reduced.scale(mul_add(reduced.head, of_sinh, of_cosh) + mul_add(cosh_tail, of_cosh, sinh_tail * of_sinh))


def sinh(x: Real) -> Real:
    return _hyperbolic(x, is_odd=True).with_sign_of(x)


def cosh(x: Real) -> Real:
    return _hyperbolic(x, is_odd=False)


# Error functions.


def erf(x: Real) -> Real:
    """One formula serves the whole range, since `log(erfc(x))` is nearly a parabola."""
    a = abs(x).at_most(6 if x.is_double else 4)
    exponent = mul_add(a, polynomial(a, c.ERF_64 if x.is_double else c.ERF_32), a)
    return _moderate_expm1(-exponent).with_sign_of(x)


def erfc(x: Real) -> Real:
    """`exp(-x^2) (1 + p) / (1 + 2 x)`, with the square and the quotient in extra precision."""
    a = abs(x).at_most(27.3 if x.is_double else 10.25)
    t = mul_add(a / (a + 3), 2, -1)
    p = polynomial(t, c.ERFC_64 if x.is_double else c.ERFC_32)
    square, square_low = exact_product(a, -a)
    reduced = _Reduced(square)
    q = _expm1_near_zero(reduced.head + (reduced.low + square_low), _coefficients(x))
    excess, inverse = mul_add(p, q, q) + p, a.like(1) / mul_add(a, 2, 1)
    estimate = mul_add(excess, inverse, inverse)
    product, product_low = exact_product(estimate, a + a)
    residual = ((1 - estimate.at_least(product)) + excess - estimate.at_most(product)) - product_low
    result = reduced.scale(mul_add(residual, inverse, estimate))
    return result.unless(x.below(0), 2 - result)
