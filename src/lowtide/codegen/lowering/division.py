"""Divide with no divide instruction: by constants, after Granlund and Montgomery, and on very wide integers."""

from lowtide.analysis.bits import possible_bits
from lowtide.ir import cfg, idioms, ops
from lowtide.ir.arithmetic import is_power_of_two, reciprocal, signed, trailing_zeros
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.types import I32, I64, I128, integer


def by_constant(b: Builder, op: int, x: Node, divisor: Node) -> Node:
    """Divide an integer of 32, 64 or 128 bits by a constant that is not zero, or take the remainder, by multiplying."""
    if op in (ops.UDIV, ops.UREM):
        if x.type is I128 and divisor.value <= I64.mask and not is_power_of_two(divisor.value):
            return _by_one_word(b, x, divisor.value)[op == ops.UREM]
        quotient = _unsigned(b, x, divisor.value)
    else:
        value = signed(divisor.value, x.type.bits)
        quotient = _signed(b, x, abs(value))
        quotient = b.negate(quotient) if value < 0 else quotient
    return quotient if op in (ops.UDIV, ops.SDIV) else b.sub(x, b.mul(quotient, divisor))


def needs_high_product(op: int, divisor: Node) -> bool:
    """Whether `by_constant` would use the high half of a 64-bit product."""
    bits, is_signed = divisor.type.bits, op in (ops.SDIV, ops.SREM)
    value = abs(signed(divisor.value, bits)) if is_signed else divisor.value
    if is_power_of_two(value) or value >> bits - 1:
        return False
    return bits >= 64 or (not is_signed and reciprocal(value, bits, bits)[0] >> 32 != 0)


def _unsigned(b: Builder, x: Node, divisor: int) -> Node:
    if is_power_of_two(divisor):
        return b.lshr(x, divisor.bit_length() - 1)
    if divisor >> x.type.bits - 1:
        return b.resize(b.binary(ops.ULE, b.const(x.type, divisor), x), x.type)
    multiplier, shift = reciprocal(divisor, x.type.bits, x.type.bits)
    if x.type is I32:
        wide = b.resize(x, I64)
        if multiplier >> 32:
            return b.resize(b.binary(ops.UMULH, wide, multiplier << 64 - shift), I32)
        return b.resize(b.lshr(b.mul(wide, multiplier), shift), I32)
    bits, twos = x.type.bits, trailing_zeros(divisor, x.type.bits)
    if multiplier >> bits and twos:  # dividing by those first leaves a shorter dividend, and so a shorter multiplier
        x, (multiplier, shift) = b.lshr(x, twos), reciprocal(divisor >> twos, bits - twos, bits)
    high = _high_product(b, False, x, multiplier)
    if multiplier >> bits:  # the multiplier's extra bit stands for adding x, which is done without overflow
        return b.lshr(b.add(b.lshr(b.sub(x, high), 1), high), shift - bits - 1)
    return b.lshr(high, shift - bits)


def _by_one_word(b: Builder, x: Node, divisor: int) -> tuple[Node, Node]:
    """The quotient and the remainder of an unsigned i128, for a divisor that fits in 64 bits.

    The high word is first brought below the divisor, by taking whole multiples of that out of its weight.
    """
    high, whole = b.lshr(x, 64), b.const(I128, 0)
    if possible_bits(x) >> 64 >= divisor:
        multiples, rest = divmod(1 << 64, divisor)
        whole, x = b.mul(high, multiples), b.add(b.mul(high, rest), b.and_(x, I64.mask))
    quotient, remainder = _two_words_by_one(b, x, divisor)
    return b.add(whole, b.resize(quotient, I128)), b.resize(remainder, I128)


def _two_words_by_one(b: Builder, x: Node, divisor: int) -> tuple[Node, Node]:
    """Divide an i128 whose quotient fits in an i64, after Möller and Granlund: an estimate, and two corrections."""
    shift = 64 - divisor.bit_length()
    scaled, normal = b.shl(x, shift), b.const(I64, divisor << shift)
    estimate = b.add(b.mul(b.lshr(scaled, 64), I128.mask // normal.value & I64.mask), scaled)
    quotient = b.resize(b.lshr(estimate, 64), I64)
    remainder = b.sub(b.resize(scaled, I64), b.mul(quotient, normal))
    less = b.sub(remainder, normal)
    is_one_more = b.binary(ops.ULE, less, b.resize(estimate, I64))
    remainder = b.select(is_one_more, less, remainder)
    is_two_more = b.binary(ops.ULE, normal, remainder)
    remainder = b.select(is_two_more, b.sub(remainder, normal), remainder)
    quotient = b.add(b.add(quotient, b.resize(is_one_more, I64)), b.resize(is_two_more, I64))
    return quotient, b.lshr(remainder, shift)


def _high_product(b: Builder, is_signed: bool, x: Node, multiplier: int) -> Node:
    if x.type is I64:
        return b.binary(ops.SMULH if is_signed else ops.UMULH, x, multiplier)
    wide, y = integer(2 * x.type.bits), b.const(x.type, multiplier)
    high = b.resize(b.lshr(b.mul(b.resize(x, wide), b.resize(y, wide)), x.type.bits), x.type)
    if is_signed:  # a negative operand has been taken for 2**bits more than it is
        high = b.sub(b.sub(high, b.and_(b.ashr(x, x.type.bits - 1), y)), b.and_(b.ashr(y, x.type.bits - 1), x))
    return high


def _signed(b: Builder, x: Node, divisor: int) -> Node:
    bits = x.type.bits
    if divisor == 1:
        return x
    if is_power_of_two(divisor):
        shift = divisor.bit_length() - 1
        bias = b.lshr(b.ashr(x, bits - 1) if shift > 1 else x, bits - shift)
        return b.ashr(b.add(x, bias), shift)
    multiplier, shift = reciprocal(divisor, bits - 1, bits)
    if x.type is I32:
        floor = b.resize(b.ashr(b.mul(b.resize(x, I64, signed=True), multiplier), shift), I32)
    else:
        high = _high_product(b, True, x, multiplier)
        floor = b.ashr(b.add(high, x) if multiplier >> bits - 1 else high, shift - bits)
    return b.add(floor, b.lshr(x, bits - 1))


def by_loop(b: Builder, node: Node) -> Node:
    """Do long division, a bit on each trip. The quotient shifts in as the dividend shifts out."""
    graph, (x, y), bits = b.graph, node.inputs, node.type.bits
    is_signed = node.op in (ops.SDIV, ops.SREM)
    start, loop = node.block, graph.new_block()
    rest = cfg.split_before(graph, node)
    b.at_end(start).jump(loop)
    divisor = idioms.absolute(b, y) if is_signed else y
    firsts = [idioms.absolute(b, x) if is_signed else x, b.const(x.type, 0), b.const(I32, bits)]
    digits, partial, count = (graph.phi(loop, first.type, [first]) for first in firsts)
    shifted = b.or_(b.shl(partial, 1), b.lshr(digits, bits - 1))
    fits = b.or_(b.is_negative(partial), b.binary(ops.ULE, divisor, shifted))
    quotient = b.or_(b.shl(digits, 1), b.resize(fits, x.type))
    remainder = b.select(fits, b.sub(shifted, divisor), shifted)
    b.at_end(loop).branch(b.binary(ops.NE, count, 1), loop, rest)
    cfg.feed_phis(graph, loop, [quotient, remainder, b.add(count, -1)])
    result, sign = (quotient, b.xor(x, y)) if node.op in (ops.UDIV, ops.SDIV) else (remainder, x)
    return b.select(b.is_negative(sign), b.negate(result), result) if is_signed else result
