"""Expand bit operations into shifts, masks and multiplication, for the targets and widths that lack them."""

from lowtide.ir import ops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.layout import align_up
from lowtide.ir.types import I8, I32, integer


def at_full_width(b: Builder, node: Node) -> Node:
    """Do an operation on an odd or a narrow integer at 32 bits, or at a multiple of 64."""
    op, x, bits = node.op, node.inputs[0], node.type.bits
    wide = I32 if bits < 32 else integer(align_up(bits, 64))
    spare, is_signed = wide.bits - bits, op in (ops.SDIV, ops.SREM, ops.ASHR)
    if op == ops.ROTL:
        return rotate(b, node)
    if len(node.inputs) == 2:
        result = b.binary(op, b.resize(x, wide, is_signed), b.resize(node.inputs[1], wide, op in (ops.SDIV, ops.SREM)))
    elif op == ops.CTTZ:
        result = b.unary(op, b.or_(b.resize(x, wide), 1 << bits), ops.NONZERO)
    else:
        result = b.unary(op, b.resize(x, wide), node.flags)
        if op == ops.CTLZ:
            result = b.add(result, -spare)
        elif op == ops.BSWAP:
            result = b.lshr(result, spare)
    return b.resize(result, node.type)


def rotate(b: Builder, node: Node) -> Node:
    (x, count), last = node.inputs, node.type.bits - 1
    return b.or_(b.shl(x, b.and_(count, last)), b.lshr(x, b.and_(b.negate(count), last)))


def population_count(b: Builder, node: Node) -> Node:
    x, ones = node.inputs[0], node.type.mask // 0xFF
    x = b.sub(x, b.and_(b.lshr(x, 1), ones * 0x55))
    x = b.add(b.and_(x, ones * 0x33), b.and_(b.lshr(x, 2), ones * 0x33))
    return b.lshr(b.mul(b.and_(b.add(x, b.lshr(x, 4)), ones * 0x0F), ones), node.type.bits - 8)


def leading_zeros(b: Builder, node: Node) -> Node:
    x = node.inputs[0]
    for step in range(node.type.bits.bit_length() - 1):
        x = b.or_(x, b.lshr(x, 1 << step))
    return b.unary(ops.CTPOP, b.xor(x, -1))


def trailing_zeros(b: Builder, node: Node) -> Node:
    x = node.inputs[0]
    return b.unary(ops.CTPOP, b.and_(b.xor(x, -1), b.add(x, -1)))


def swap_bytes(b: Builder, node: Node) -> Node:
    return b.reinterpret(b.reinterpret(node.inputs, [I8] * (node.type.bits // 8))[::-1], [node.type])[0]


def high_product(b: Builder, node: Node) -> Node:
    x, y = node.inputs
    if node.op == ops.SMULH:
        corrections = b.add(b.and_(b.ashr(x, 63), y), b.and_(b.ashr(y, 63), x))
        return b.sub(b.binary(ops.UMULH, x, y), corrections)
    x_low, x_high, y_low, y_high = b.and_(x, I32.mask), b.lshr(x, 32), b.and_(y, I32.mask), b.lshr(y, 32)
    first = b.add(b.mul(x_high, y_low), b.lshr(b.mul(x_low, y_low), 32))
    second = b.add(b.mul(x_low, y_high), b.and_(first, I32.mask))
    return b.add(b.add(b.mul(x_high, y_high), b.lshr(first, 32)), b.lshr(second, 32))


def remainder(b: Builder, node: Node) -> Node:
    x, y = node.inputs
    return b.sub(x, b.mul(b.binary(ops.UDIV if node.op == ops.UREM else ops.SDIV, x, y), y))


BY_OPCODE = {
    ops.ROTL: rotate,
    ops.CTPOP: population_count,
    ops.CTLZ: leading_zeros,
    ops.CTTZ: trailing_zeros,
    ops.BSWAP: swap_bytes,
    ops.UMULH: high_product,
    ops.SMULH: high_product,
    ops.UREM: remainder,
    ops.SREM: remainder,
}
