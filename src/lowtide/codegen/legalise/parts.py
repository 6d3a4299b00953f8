"""Hold a vector as a list of legal values, and regroup those. See Note [Legal vectors]."""

from typing import Final

from lowtide.ir import ops, vectors
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.layout import next_power_of_two
from lowtide.ir.processor import Processor, held_lane
from lowtide.ir.types import I1, PTR, Type, integer, vector

WIDEST_FOR_LANE: Final = 128  # in bits; a lane of a wider vector is taken from one of its halves


class Parts:
    """The value of a vector of some `type`, as legal vectors of one type, or as its scalars.

    The last vector may have lanes to spare, which hold anything.
    """

    __slots__ = ("nodes", "type")

    def __init__(self, type_: Type, nodes: list[Node]) -> None:
        self.type = type_
        self.nodes = nodes

    @property
    def lanes(self) -> int:
        """The number of lanes in each part."""
        return self.nodes[0].type.lanes


class Regrouper:
    def __init__(self, builder: Builder, processor: Processor) -> None:
        self._b = builder
        self._graph = builder.graph
        self._processor = processor

    def part_type(self, type_: Type, widest: Type) -> Type:
        """The type of a vector's parts, for an operation whose widest lanes are `widest`."""
        processor = self._processor
        if not processor.vector_bits:
            return type_.lane
        lanes = min(next_power_of_two(type_.lanes), processor.vector_bits // widest.bits)
        is_integer_mask = type_.lane is I1 and not processor.has_mask_registers
        return vector(integer(widest.bits) if is_integer_mask else held_lane(type_), lanes)

    def as_type(self, parts: Parts, wanted: Type) -> list[Node]:
        """The same value as parts of another type, which `part_type` has given."""
        if not wanted.is_vector:
            return self.scalars(parts)
        if parts.lanes == 1:
            starts = range(0, len(parts.nodes), wanted.lanes)
            return [self.built(wanted, parts.nodes[start : start + wanted.lanes]) for start in starts]
        nodes = self.resized(parts.nodes, wanted.lane, ops.SEXT)
        return self.regrouped(nodes, wanted.lanes)[: part_count(parts.type, wanted)]

    # Lengths.

    def regrouped(self, nodes: list[Node], lanes: int) -> list[Node]:
        """Halve or join parts until each has so many lanes."""
        while nodes[0].type.lanes > lanes:
            nodes = [self.half(node, op) for node in nodes for op in (ops.LOW_HALF, ops.HIGH_HALF)]
        while nodes[0].type.lanes < lanes:
            even = [*nodes, self._graph.undef(nodes[0].type)]
            nodes = [self.joined(even[index], even[index + 1]) for index in range(0, len(nodes), 2)]
        return nodes

    def half(self, node: Node, op: int) -> Node:
        graph, type_ = self._graph, vector(node.type.lane, node.type.lanes // 2)
        start = 0 if op == ops.LOW_HALF else type_.lanes
        if node.op == ops.JOIN:
            return node.inputs[op == ops.HIGH_HALF]
        if node.op in (ops.UNDEF, ops.CONST, ops.LANES, ops.SPLAT):
            return vectors.extract(graph, node, start, type_.lanes)
        return graph.pure(op, type_, [node])

    def joined(self, low: Node, high: Node) -> Node:
        graph, type_ = self._graph, vector(low.type.lane, 2 * low.type.lanes)
        is_its_other_half = high.op == ops.HIGH_HALF and high.inputs == low.inputs
        if low.op == ops.LOW_HALF and (is_its_other_half or high.op == ops.UNDEF):
            return low.inputs[0]
        if all(vectors.is_constant(x) or x.op == ops.UNDEF for x in (low, high)):
            return vectors.shuffle(graph, low, high, range(type_.lanes))
        return graph.pure(ops.JOIN, type_, [low, high])

    # Widths.

    def resized(self, nodes: list[Node], lane: Type, extension: int) -> list[Node]:
        """Extend or truncate integers: in one step if the processor can, and else by factors of two."""
        bits, costs = self._processor.vector_bits, self._processor.vector_costs
        while nodes[0].type.lane is not lane:
            old = nodes[0].type.lane
            op = extension if old.bits < lane.bits else ops.TRUNC
            new = lane if (op, old, lane) in costs else integer(old.bits // 2 if op == ops.TRUNC else 2 * old.bits)
            lanes = min(next_power_of_two(len(nodes) * nodes[0].type.lanes), bits // max(old.bits, new.bits))
            nodes = [self._b.convert(op, node, new) for node in self.regrouped(nodes, lanes)]
        return nodes

    def mask_as_integers(self, mask: Node) -> Node:
        """A part of a mask, as integers with all their bits alike."""
        if mask.type.lane is not I1:
            return mask
        type_ = self._integers_for(mask.type)
        return self._b.select(mask, self._b.const(type_, -1), self._b.const(type_, 0))

    def _integers_for(self, mask: Type) -> Type:
        return mask.with_lane(integer(min(max(WIDEST_FOR_LANE // mask.lanes, 8), 64)))

    # Scalars.

    def scalars(self, parts: Parts) -> list[Node]:
        return [self.scalar(parts, index) for index in range(parts.type.lanes)]

    def scalar(self, parts: Parts, index: int) -> Node:
        node, index = parts.nodes[index // parts.lanes], index % parts.lanes
        if parts.lanes == 1:
            return node
        value = self.lane(self.mask_as_integers(node), index)
        if parts.type.lane is I1:
            return self._b.is_negative(value)
        return self._b.from_bits(value, PTR) if parts.type.lane is PTR else value

    def lane(self, node: Node, index: int) -> Node:
        """A lane of one part."""
        while node.type.bits > WIDEST_FOR_LANE or (node.op == ops.JOIN and node.type.lanes > 2):
            half = node.type.lanes // 2
            node, index = self.half(node, ops.HIGH_HALF if index >= half else ops.LOW_HALF), index % half
        if node.op == ops.SHUFFLE or node.op == ops.BITCAST:  # their operands may be too wide, or be scalars
            return self._graph.pure(ops.LANE, node.type.lane, [node], aux=index)
        return vectors.lane(self._graph, node, index)

    def built(self, type_: Type, scalars: list[Node]) -> Node:
        """Build one part from the scalars of its first lanes."""
        graph = self._graph
        if type_.lane is I1 and all(x.op == ops.CONST for x in scalars):
            return vectors.constant(graph, type_, [x.value for x in scalars] + [0] * (type_.lanes - len(scalars)))
        if type_.lane is I1:
            return self._b.is_negative(self.built(self._integers_for(type_), scalars))
        held = [self._held(x, type_.lane) for x in scalars] + [graph.undef(type_.lane)] * (type_.lanes - len(scalars))
        return self._joined_scalars(held)

    def _held(self, scalar: Node, lane: Type) -> Node:
        if scalar.op == ops.UNDEF:
            return self._graph.undef(lane)
        if scalar.type is I1:
            return self._b.resize(scalar, lane, signed=True)
        return self._b.to_bits(scalar) if scalar.type is PTR else scalar

    def _joined_scalars(self, scalars: list[Node]) -> Node:
        graph, type_ = self._graph, vector(scalars[0].type, len(scalars))
        defined = {x for x in scalars if x.op != ops.UNDEF}
        if all(x.op == ops.CONST for x in defined):
            return vectors.build(graph, scalars)
        if len(defined) == 1 and len(scalars) > 1 + sum(x.op == ops.UNDEF for x in scalars):
            return graph.pure(ops.SPLAT, type_, list(defined))
        if len(scalars) == 2:
            return graph.pure(ops.BUILD, type_, scalars)
        half = len(scalars) // 2
        return self.joined(self._joined_scalars(scalars[:half]), self._joined_scalars(scalars[half:]))


def part_count(type_: Type, part: Type) -> int:
    return -(-type_.lanes // part.lanes)
