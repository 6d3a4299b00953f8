"""Decide which constants fit in which instructions, and encode them."""

from functools import lru_cache

from lowtide.ir.arithmetic import fits_signed


def is_arithmetic(value: int) -> bool:
    """Whether a value is an arithmetic immediate: twelve bits, perhaps shifted up by twelve."""
    return 0 <= value < 1 << 12 or not value & ~0xFFF000


@lru_cache(maxsize=1 << 12)
def logical_bits(value: int, width: int) -> int | None:
    """The N, immr and imms fields for a repeated, rotated run of ones; None for any other pattern."""
    value &= (1 << width) - 1
    while width > 2 and value >> width // 2 == value & (1 << width // 2) - 1:
        width //= 2
        value >>= width
    ones = value.bit_count()
    starts = value & ~(value << 1 | value >> width - 1)
    if starts.bit_count() != 1:
        return None
    rotation = (width - starts.bit_length() + 1) % width
    return (width == 64) << 12 | rotation << 6 | (-2 * width | ones - 1) & 0x3F


def float_bits(value: int, size: int) -> int | None:
    """The eight bits from which `fmov` makes a float with this pattern: a sign, three of exponent and four more."""
    zeros, repeats = (19, 5) if size == 4 else (48, 8)
    exponent = value >> zeros + 6 & (2 << repeats) - 1
    if value & (1 << zeros) - 1 or exponent not in (1 << repeats, (1 << repeats) - 1):
        return None
    return value >> 8 * size - 1 << 7 | value >> zeros & 0x7F


def is_scaled_offset(offset: int, size: int) -> bool:
    """Whether an offset is a multiple of the size that fits the unsigned field of a load or a store."""
    return 0 <= offset < size << 12 and not offset % size


def is_access_offset(offset: int, size: int) -> bool:
    """Whether a load or a store can reach an offset, in its scaled form or its unscaled one."""
    return is_scaled_offset(offset, size) or fits_signed(offset, 9)


def is_pair_offset(offset: int, size: int) -> bool:
    """Whether a load or a store of a pair can reach an offset."""
    return not offset % size and fits_signed(offset // size, 7)
