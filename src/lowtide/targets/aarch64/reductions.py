"""Rewrite sums and other reductions for the instructions that work across a vector's lanes."""

from typing import Final

from lowtide.codegen.legalise.sums import distance_between, narrowed, with_lanes
from lowtide.ir import ops, vectors
from lowtide.ir.arithmetic import is_power_of_two
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.types import I1, I8, I16, I32, integer, vector

_ACROSS: Final = {ops.ADD: "ADDV", ops.SMIN: "SMINV", ops.SMAX: "SMAXV", ops.UMIN: "UMINV", ops.UMAX: "UMAXV"}


def in_pairs(b: Builder, node: Node) -> Node | None:
    """PARTIAL_SUMS of narrow values, with neighbouring lanes added at each step of their widening."""
    [x], lane = node.inputs, node.type.lane
    narrow = _narrow_terms(b, x) if is_power_of_two(x.type.lanes) else None
    if narrow is None:
        return None
    sums, is_signed = narrow
    while sums.type.lane.bits < lane.bits and sums.type.lanes >= 4:
        bits = sums.type.lane.bits
        pairs = b.cast(sums, vector(integer(2 * bits), sums.type.lanes // 2))
        if is_signed:
            sums = b.add(b.ashr(b.shl(pairs, bits), bits), b.ashr(pairs, bits))
        else:
            sums = b.add(b.and_(pairs, (1 << bits) - 1), b.lshr(pairs, bits))
    return with_lanes(b, b.resize(sums, lane, is_signed), node.type.lanes)


def _narrow_terms(b: Builder, x: Node) -> tuple[Node, bool] | None:
    """The same numbers in narrower lanes, and whether they are signed there."""
    is_extension = (x.op == ops.ZEXT or x.op == ops.SEXT) and x.inputs[0].type.lane is not I1
    if pair := distance_between(x) or (distance_between(x.inputs[0]) if x.op == ops.ZEXT else None):
        return b.sub(b.binary(ops.UMAX, pair[0], pair[1]), b.binary(ops.UMIN, pair[0], pair[1])), False
    if is_extension:
        return x.inputs[0], x.op == ops.SEXT
    for lane, wide in ((I8, I16), (I16, I32)) if x.op == ops.MUL else ():
        for is_signed in (False, True):
            first, second = [narrowed(b, factor, lane, is_signed) for factor in x.inputs]
            if first is not None and second is not None and wide.bits < x.type.lane.bits:
                return b.mul(b.resize(first, wide, is_signed), b.resize(second, wide, is_signed)), is_signed
    return None


def across_lanes(b: Builder, node: Node) -> Node | None:
    """The LANE that ends a reduction by halves, as one instruction for all the steps within a register."""
    [last] = node.inputs
    if last.op not in _ACROSS or last.type.lanes != 2:
        return None
    whole = next((x for x, swapped in (last.inputs, last.inputs[::-1]) if _picks(swapped, x) == (1, 0)), None)
    if whole is None:
        return None
    while whole.op == last.op and whole.type.bits < 128 and (source := _halved(whole)):
        whole = source
    if whole.type.lanes < 4 or whole.type.bits < 64:
        return None
    name = _ACROSS[last.op] + ("_v" if whole.type.bits == 128 else "_half_v")
    return vectors.lane(b.graph, b.graph.pure(ops.INTRINSIC, last.type, [whole], aux=name), 0)


def _halved(step: Node) -> Node | None:
    """The vector whose two halves are a node's operands."""
    first, count = step.inputs[0], step.type.lanes
    source = first.inputs[0] if first.op == ops.SHUFFLE else first
    halves = {tuple(range(count)), tuple(range(count, 2 * count))}
    return source if source.type.lanes == 2 * count and {_picks(x, source) for x in step.inputs} == halves else None


def _picks(node: Node, source: Node) -> tuple[int | None, ...]:
    """Which lanes of a source a node is made of, if it is a shuffle of that alone."""
    return node.picks if node.op == ops.SHUFFLE and node.inputs == [source, source] else ()
