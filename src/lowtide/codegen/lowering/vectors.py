"""Packed operations that no target selects as they are."""

from lowtide.ir import lanes, ops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.types import I32, PACKED


def build(b: Builder, node: Node) -> Node:
    """Interleave the even lanes with the odd ones. The next round of expansion builds those in the same way."""
    graph = b.graph
    simpler = lanes.simplified(graph, node)
    if simpler is not None:
        return simpler
    return lanes.interleave(graph, lanes.build(graph, node.inputs[::2]), lanes.build(graph, node.inputs[1::2]))


def select(b: Builder, node: Node) -> Node:
    condition, left, right = node.inputs
    mask = lanes.build(b.graph, [b.resize(condition, I32, signed=True)] * PACKED[I32].lanes)
    arms = [lanes.cast(b.graph, arm, mask.type) for arm in (left, right)]
    return lanes.cast(b.graph, b.graph.pure(ops.VSELECT, mask.type, [mask, *arms]), node.type)
