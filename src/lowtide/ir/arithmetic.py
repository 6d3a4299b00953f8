"""Arithmetic on constants. Every constant is held as its unsigned bit pattern, floats included.

A fold takes the result type, the first operand's type and two operands. It gives None where the
result is better left to the machine: division by zero, NaNs, and formats that Python lacks.
"""

import math
import struct
from collections.abc import Callable
from typing import Final

from lowtide.ir.types import BF16, F16, F32, F64, Type

Fold = Callable[[Type, Type, int, int], int | None]

_FORMATS: Final = {F16: "<e", F32: "<f", F64: "<d"}


def signed(value: int, bits: int) -> int:
    return value - (1 << bits) if value >> (bits - 1) else value


def fits_signed(value: int, bits: int) -> bool:
    return -(1 << bits - 1) <= value < 1 << bits - 1


def is_power_of_two(value: int) -> bool:
    return value > 0 and not value & (value - 1)


def trailing_zeros(value: int, bits: int) -> int:
    return (value & -value).bit_length() - 1 if value else bits


def reciprocal(divisor: int, precision: int, least_shift: int) -> tuple[int, int]:
    """The least m and s for which `x * m >> s` is `x // divisor` whenever x is at most 2**precision."""
    shift = least_shift
    while -(1 << shift) % divisor << precision >= 1 << shift:
        shift += 1
    return -(-(1 << shift) // divisor), shift


def decode_float(type_: Type, pattern: int) -> float | None:
    if type_ is BF16:
        return decode_float(F32, pattern << 16)
    if type_ not in _FORMATS:
        return None
    return float(struct.unpack(_FORMATS[type_], pattern.to_bytes(type_.bits // 8, "little"))[0])


def encode_float(type_: Type, value: float) -> int:
    """Round `value` to the type. The wide formats hold every double exactly."""
    if type_ is BF16:
        return encode_float(F32, _nearest_bfloat(value)) >> 16
    if type_ not in _FORMATS:
        return _widen_double(type_, encode_float(F64, value))
    try:
        packed = struct.pack(_FORMATS[type_], value)
    except OverflowError:
        packed = struct.pack(_FORMATS[type_], math.copysign(math.inf, value))
    return int.from_bytes(packed, "little")


def _nearest_bfloat(value: float) -> float:
    if not abs(value) < 2.0**128:
        return value
    last_place = 2.0 ** max(math.frexp(value)[1] - 8, -133)
    return math.copysign(round(value / last_place) * last_place, value)


def _widen_double(type_: Type, pattern: int) -> int:
    exponent, fraction = pattern >> 52 & 0x7FF, pattern & (1 << 52) - 1
    significand = fraction | 1 << 52 if exponent else fraction
    shift = 53 - significand.bit_length()
    if exponent == 0x7FF:
        exponent = 0x7FFF
    elif significand:
        exponent = max(exponent, 1) - shift - 1023 + 16383
    significand <<= shift
    # The 80-bit format stores its leading one; the 128-bit one implies it.
    fraction = significand << 11 if type_.bits == 80 else significand << 60 & (1 << 112) - 1
    return pattern >> 63 << type_.bits - 1 | exponent << type_.bits - 16 | fraction


def unsigned_fold(function: Callable[[int, int], int]) -> Fold:
    return lambda result, _, a, b: int(function(a, b)) & result.mask


def signed_fold(function: Callable[[int, int], int]) -> Fold:
    return lambda result, of, a, b: int(function(signed(a, of.bits), signed(b, of.bits))) & result.mask


def width_fold(function: Callable[[int, int, int], int]) -> Fold:
    """Make a fold whose function also takes the width. A shift by the width or more is poison: any result will do."""
    return lambda result, of, a, b: function(a, b, of.bits) & result.mask


def saturating_fold(function: Callable[[int, int], int], is_signed: bool) -> Fold:
    def fold(result: Type, of: Type, a: int, b: int) -> int | None:
        if is_signed:
            a, b = signed(a, of.bits), signed(b, of.bits)
        least = -(1 << of.bits - 1) if is_signed else 0
        return max(least, min(function(a, b), least + of.mask)) & result.mask

    return fold


def division_fold(is_signed: bool, remainder: bool) -> Fold:
    def fold(result: Type, of: Type, a: int, b: int) -> int | None:
        if not b:
            return None
        if is_signed:
            a, b = signed(a, of.bits), signed(b, of.bits)
        quotient = abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
        return (a - quotient * b if remainder else quotient) & result.mask

    return fold


def float_fold(function: Callable[[float, float], float]) -> Fold:
    """Make a fold that computes in double. Rounding again is exact for the basic operations on narrower types."""

    def fold(result: Type, of: Type, a: int, b: int) -> int | None:
        x, y = decode_float(of, a), decode_float(of, b)
        if x is None or y is None:
            return None
        try:
            value = function(x, y)
        except (ArithmeticError, ValueError):
            return None
        if result.is_integer:
            return int(value) & result.mask
        return None if math.isnan(value) else encode_float(result, value)

    return fold


def rounding_fold(to_whole: Callable[[float], int]) -> Fold:
    """A result keeps its operand's sign, even if it is zero."""
    return float_fold(lambda x, _: math.copysign(to_whole(x), x))


def integer_to_float_fold(is_signed: bool) -> Fold:
    def fold(result: Type, of: Type, a: int, _: int) -> int | None:
        value = signed(a, of.bits) if is_signed else a
        exact = abs(value) <= 1 << 53 or (result is F64 and of.bits <= 128)
        return encode_float(result, float(value)) if exact else None

    return fold
