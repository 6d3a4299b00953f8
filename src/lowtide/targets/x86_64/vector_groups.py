"""Cut an argument or a result into pieces that fit registers, as LLVM does under any convention."""

from lowtide.ir.layout import next_power_of_two
from lowtide.ir.types import F128, I32, I64, SHORT_FLOATS, Type, VectorType, integer, vector

Group = tuple[Type, int, list[Type]]  # a lane type, how many lanes, and the types of their places


def groups(unit: Type, widest: int) -> list[Group]:
    """How a scalar or a vector travels: in registers of up to `widest` bits if it can fill them, else by lanes."""
    if not isinstance(unit, VectorType):
        if unit.is_integer and unit.bits > 64:
            count = next_power_of_two(unit.bits) // 64
            return [(integer(64 * count), 1, [I64] * count)]
        lane = (I32 if unit.bits <= 32 else I64) if unit.is_integer else unit
        return [(lane, 1, [lane])]
    element, count = unit.element, next_power_of_two(unit.count)
    if element.bits not in (8, 16, 32, 64) and element.bits < 64 and unit.count == count > 1:
        promoted = max(128 // count, next_power_of_two(element.bits), 8)
        element = integer(promoted) if count * promoted <= widest else element
    bits = count * element.bits
    is_short = element in SHORT_FLOATS and count < 8
    is_padded_too_far = unit.count != count and not 128 <= bits <= widest and not is_short
    if unit.count == 1 or element.bits not in (8, 16, 32, 64) or is_padded_too_far:
        return groups(unit.element, widest) * unit.count
    place = F128 if min(bits, widest) <= 128 else vector(I64, min(bits, widest) // 64)
    return [(element, unit.count, [place] * -(-bits // place.bits))]
