"""Make masks, and ask about them."""

from lowtide.ir import idioms, ops, vectors
from lowtide.ir.arithmetic import is_power_of_two
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.processor import Processor
from lowtide.ir.types import I1, I8, I16, I32, I64, integer, vector


def leading_lanes(b: Builder, processor: Processor, count: Node, lanes: int) -> Node:
    """The mask of the first `count` lanes. The count is at least one, and at most all of them."""
    if processor.has_mask_registers and lanes <= 64 and is_power_of_two(lanes):
        if lanes == 64:
            return b.from_bits(b.lshr(b.const(I64, -1), b.and_(b.negate(count), 63)), vector(I1, lanes))
        return b.from_bits(b.xor(b.shl(b.const(I64, -1), count), -1), vector(I1, lanes))
    type_ = vector((I8 if lanes < 256 else I16) if processor.has_mask_registers else I32, lanes)
    numbers, limit = vectors.constant(b.graph, type_, range(lanes)), b.broadcast(b.resize(count, type_.lane), type_)
    return b.binary(ops.ULT if processor.has_mask_registers else ops.SLT, numbers, limit)


def any_lane(b: Builder, condition: Node) -> Node:
    """Whether a condition holds in some lane. It may be a scalar."""
    return b.graph.pure(ops.ANY, I1, [condition]) if condition.type.is_vector else condition


def count_lanes(b: Builder, mask: Node) -> Node:
    """In how many lanes a mask holds."""
    return b.resize(b.unary(ops.CTPOP, _as_bits(b, mask)), I64)


def first_lane(b: Builder, processor: Processor, mask: Node) -> Node:
    """The number of the first lane in which a mask of at most 64 lanes holds. There is one."""
    if any(op == ops.SIGNS for op, _, _ in processor.vector_costs):
        return b.unary(ops.CTTZ, _as_bits(b, mask), ops.NONZERO)
    type_ = mask.type.with_lane(I8)
    numbers = b.select(mask, vectors.constant(b.graph, type_, range(type_.lanes)), b.const(type_, -1))
    return b.resize(idioms.reduce_lanes(b, numbers, lambda b, x, y: idioms.minimum(b, ops.ULT, x, y)), I64)


def _as_bits(b: Builder, mask: Node) -> Node:
    return b.resize(b.cast(mask, integer(mask.type.lanes)), integer(max(mask.type.lanes, 64)))
