"""The logarithms, and the inverse hyperbolic functions and powers, which are made from them.

Each writes its argument as `2^e (1 + f)`, where `e` is whole and `f` is from -1/4 to 1/2.
"""

import math
from collections.abc import Sequence
from fractions import Fraction

from lowtide.codegen.maths import coefficients as c
from lowtide.codegen.maths.exponentials import exp_of_sum, rough_exp
from lowtide.codegen.maths.reals import Real, exact_product, exact_sum, in_parts, mul_add, polynomial, rarely
from lowtide.ir import ops
from lowtide.ir.arithmetic import decode_float
from lowtide.ir.graph import Node
from lowtide.ir.types import F32, F64


def _split(x: Real) -> tuple[Real, Real]:
    """`e` and `f`. If the logarithm is infinite or a NaN then so is `e`, and it carries that into any result."""
    if x.has_on_vectors(ops.FMANTISSA):
        mantissa = x.apply(ops.FMANTISSA)
        return x.apply(ops.FEXPONENT) - mantissa.apply(ops.FEXPONENT), mantissa - 1

    def split_any() -> list[Node]:
        is_small, shift = x.below(1), x.fraction_bits + 1
        e, f = _split_normal(x.unless(is_small, x * 2.0**shift))
        e = e.unless(is_small, e - shift).unless(x.equals(0), -math.inf).unless(x.below(0), -math.nan)
        return [x.unless(x.below(math.inf), e).node, f.node]

    # One more in the exponent carries an infinity or a NaN into the sign, so one comparison finds them too.
    is_unusual = x.from_bits(x.b.add(x.bits(), 1 << x.fraction_bits)).compare(ops.FULT, 2.0 ** (2 - x.bias))
    exponent, fraction = rarely(x.site, is_unusual, [part.node for part in _split_normal(x)], split_any)
    return Real(x.site, exponent), Real(x.site, fraction)


def _split_normal(x: Real) -> tuple[Real, Real]:
    """Few processors convert vectors of i64, so a double's exponent is put in the low bits of a large double."""
    b, large = x.b, 2.0**x.fraction_bits
    if x.is_double:
        fields = b.add(x.bits(), x.pattern(1) - x.pattern(0.75))
        exponent = x.from_bits(b.or_(b.lshr(fields, x.fraction_bits), x.pattern(large))) - (large + x.bias)
    else:
        fields = b.sub(x.bits(), x.pattern(0.75))
        exponent = Real(x.site, b.convert(ops.SITOFP, b.ashr(fields, x.fraction_bits), F32))
    return exponent, x.from_bits(b.add(b.and_(fields, (1 << x.fraction_bits) - 1), x.pattern(0.75))) - 1


def _tail(f: Real, of_double: Sequence[float] = c.LOG_64) -> tuple[Real, Real]:
    """Two factors of `log(1 + f) - f`. For a double, a division is quicker than the terms that it saves."""
    if not f.is_double:
        return f * f, polynomial(f, c.LOG_32)
    s = f / (f + 2)
    square = s * s
    return s, mul_add(square, polynomial(square, of_double), -f)


def log(x: Real) -> Real:
    e, f = _split(x)
    first, second = _tail(f)
    return mul_add(e, math.log(2), mul_add(first, second, f))


def log2(x: Real) -> Real:
    """Most of `f / log 2` is `f` itself, whose sum with a small `e` is exact."""
    e, f = _split(x)
    first, second = _tail(f)
    return (e + f) + mul_add(f, float(1 / c.LOG_2 - 1), first * second * float(1 / c.LOG_2))


def log10(x: Real) -> Real:
    e, f = _split(x)
    first, second = _tail(f)
    high, low = in_parts(1 / c.LOG_10, x.fraction_bits + 1, 53)
    of_mantissa = mul_add(f, high, mul_add(first * second, high, f * low))
    high, low = in_parts(c.LOG_2 / c.LOG_10, x.fraction_bits - 11, 53)
    return mul_add(e, high, mul_add(e, low, of_mantissa))


def log1p(x: Real) -> Real:
    """The logarithm of the rounded sum, corrected by its derivative for what the rounding lost."""
    rounded = x + 1
    e, f = _split(rounded)
    correction = (x - (rounded - 1)) / rounded
    first, second = _tail(f)
    tail = mul_add(first, second, x.like(0).unless(correction.below(1), correction))
    return mul_add(e, math.log(2), f + tail).with_sign_of(x)


# Inverse hyperbolic functions.


def _log1p_unless_huge(a: Real, excess: Real) -> Real:
    """`log(1 + excess)`, or where `a` is so large that its square might overflow, `log(2 a)`."""
    is_huge = a.above(2.0 ** (a.fraction_bits + 8))
    logarithm = log1p(excess.unless(is_huge, a))
    return logarithm.unless(is_huge, logarithm + math.log(2))


def asinh(x: Real) -> Real:
    a = abs(x)
    return _log1p_unless_huge(a, mul_add(a, a / (mul_add(a, a, 1).apply(ops.FSQRT) + 1), a)).with_sign_of(x)


def acosh(x: Real) -> Real:
    t = x - 1
    return _log1p_unless_huge(x, t + mul_add(t, t, t + t).apply(ops.FSQRT)).unless(x.below(1), math.nan)


def atanh(x: Real) -> Real:
    a = abs(x).at_most(2)  # which is out of range, and stays so through rounding
    return (log1p(mul_add(a + a, a / (1 - a), a + a)) * 0.5).with_sign_of(x)


# Powers.


def power(x: Real, y: Real) -> Real:
    """`exp(y log |x|)`, mended where `x` is not positive or either is not finite."""
    if y.node.op == ops.CONST and (simple := _simple_power(x, decode_float(y.node.type.lane, y.node.value))):
        return simple
    b, a = x.b, abs(x)
    usual = _power_of_double(a, y) if x.is_double else _power_of_float(a, y)
    is_unusual = b.or_(x.compare(ops.FULE, 0), x.like(math.inf).compare(ops.FULE, a + abs(y)))
    return Real(x.site, rarely(x.site, is_unusual, [usual.node], lambda: [_any_power(x, y, usual).node])[0])


def _simple_power(x: Real, exponent: float | None) -> Real | None:
    if exponent == 0.5:
        return abs(x.apply(ops.FSQRT)).unless(x.equals(-math.inf), math.inf)
    if exponent == -1:
        return x.like(1) / x
    if exponent == 3:
        return x * x * x
    return x * x if exponent == 2 else None


def _power_of_float(a: Real, y: Real) -> Real:
    e, f = [part.converted(F64) for part in _split(a)]
    first, second = _tail(f, c.LOG_SHORT_64)
    return rough_exp(y.converted(F64) * mul_add(e, math.log(2), mul_add(first, second, f))).converted(F32)


def _power_of_double(a: Real, y: Real) -> Real:
    high, low = _long_logarithm(a)
    product, product_low = exact_product(y, high)
    return exp_of_sum(product, mul_add(y, low, product_low))


def _long_logarithm(x: Real) -> tuple[Real, Real]:
    """The logarithm in two doubles, to about 64 bits: `e log 2 + 2 s + 2/3 s^3 + ...`, for `s = f / (2 + f)`."""
    e, f = _split(x)
    divisor, divisor_low = exact_sum(f.like(2), f)
    s = f / divisor
    product, product_low = exact_product(s, divisor)
    twice_s_low = ((f - product) - mul_add(s, divisor_low, product_low)) * (1 - s)
    square, square_low = exact_product(s, s)
    cube, cube_low = exact_product(square, s)
    two_thirds, two_thirds_low = in_parts(Fraction(2, 3), 53, 53)
    term, term_low = exact_product(cube, two_thirds)
    term_low = mul_add(mul_add(square_low, s, cube_low), two_thirds, mul_add(cube, two_thirds_low, term_low))
    log_of_two, log_of_two_low = in_parts(c.LOG_2, 40, 53)
    total, first_error = exact_sum(e * log_of_two, s + s)
    total, second_error = exact_sum(total, term)
    low = mul_add(mul_add(square, square, square), twice_s_low, twice_s_low) + term_low
    low = mul_add(e, log_of_two_low, low) + (first_error + second_error)
    return exact_sum(total, mul_add(cube * square, polynomial(square, c.LOG_LONG_64), low))


def _any_power(x: Real, y: Real, magnitude: Real) -> Real:
    """C's special cases, given `|x|^y` for the rest."""
    b, a = x.b, abs(x)
    has_extreme_base = b.or_(a.equals(0), a.equals(math.inf))
    direction = y * (a - 1)
    limit = x.like(1).unless(direction.above(0), math.inf).unless(direction.below(0), 0)
    result = magnitude.unless(b.or_(has_extreme_base, abs(y).equals(math.inf)), limit)
    is_whole = _is_whole(y)
    result = result.with_sign_of(x).unless(b.or_(b.xor(is_whole, 1), _is_whole(y * 0.5)), result)
    result = result.unless(b.and_(x.below(0), b.xor(b.or_(is_whole, has_extreme_base), 1)), math.nan)
    return result.unless(x.compare(ops.FUNO, y), math.nan).unless(b.or_(x.equals(1), y.equals(0)), 1)


def _is_whole(y: Real) -> Node:
    large = 2.0**y.fraction_bits
    a = abs(y).at_most(large)
    return (a + large - large).equals(a)
