"""Load and store the parts of a vector. An access that the processor cannot mask goes lane by lane."""

from collections.abc import Callable
from typing import Final

from lowtide.codegen.legalise.parts import Parts, Regrouper
from lowtide.ir import idioms, ops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.layout import alignment_at, store_size
from lowtide.ir.processor import Processor, vector_cost
from lowtide.ir.types import I8, I32, I64, VOID, Type, vector

_CONVERSIONS: Final = frozenset([ops.ZEXT, ops.SEXT, ops.FPEXT, ops.SITOFP, ops.UITOFP])


class Accesses:
    def __init__(
        self,
        builder: Builder,
        processor: Processor,
        operand: Callable[[Node, Type], list[Node]],
        unaligned_access: bool,
    ) -> None:
        self._b = builder
        self._processor = processor
        self._regrouper = Regrouper(builder, processor)
        self._operand = operand  # gives the parts of a vector, of the type that is asked for
        self._unaligned_access = unaligned_access

    def _part_type(self, access: Node, type_: Type) -> Type:
        part = self._regrouper.part_type(type_, self._widened_lane(access) or type_.lane)
        return part if self._unaligned_access or access.value >= min(store_size(part), 16) else type_.lane

    def _widened_lane(self, access: Node) -> Type | None:
        """The lane that a load's only use widens it to, where it is best loaded a widened register at a time."""
        if access.op != ops.LOAD or len(access.uses) != 1 or (ops.ZEXT, I8, I32) not in self._processor.vector_costs:
            return None
        [user] = access.uses
        is_wider = user.op in _CONVERSIONS and access.type.lane.bits < user.type.lane.bits
        return user.type.lane if is_wider and user.type.lane.bits <= 64 else None

    def _piece(self, access: Node, offset: int, type_: Type, operands: list[Node]) -> Node:
        """Make an access of the same kind as another, so many bytes further on."""
        inputs = [self._b.offset(access.inputs[0], offset), *operands]
        return self._b.before(access).pinned(access.op, type_, inputs, alignment_at(access.value, offset), access.aux)

    # Whole vectors.

    def load(self, node: Node) -> Parts:
        part, count = self._part_type(node, node.type), node.type.lanes
        return Parts(node.type, [self._load(node, part, start, count - start) for start in range(0, count, part.lanes)])

    def _load(self, node: Node, part: Type, start: int, count: int) -> Node:
        """Load one part, but no more than `count` of its lanes."""
        if count <= 0:
            return self._b.graph.undef(part)
        if count >= part.lanes:
            return self._piece(node, start * store_size(part.lane), part, [])
        if part.lanes == 2:
            return self._regrouper.built(part, [self._load(node, part.lane, start, 1)])
        half = vector(part.lane, part.lanes // 2)
        low = self._load(node, half, start, count)
        return self._regrouper.joined(low, self._load(node, half, start + half.lanes, count - half.lanes))

    def store(self, node: Node) -> None:
        value = node.inputs[1]
        part = self._part_type(node, value.type)
        for index, own in enumerate(self._operand(value, part)):
            self._store(node, own, index * part.lanes, value.type.lanes - index * part.lanes)

    def _store(self, node: Node, value: Node, start: int, count: int) -> None:
        """Store one part, but no more than `count` of its lanes."""
        regrouper, half = self._regrouper, value.type.lanes // 2
        if count >= value.type.lanes:
            self._piece(node, start * store_size(value.type.lane), VOID, [value])
        elif count == 1:
            self._store(node, regrouper.lane(value, 0), start, 1)
        elif count > 0:
            self._store(node, regrouper.half(value, ops.LOW_HALF), start, count)
            self._store(node, regrouper.half(value, ops.HIGH_HALF), start + half, count - half)

    # Masked ones.

    def masked(self, node: Node) -> Parts | None:
        """Make any access that has a mask, and give the value if it is a load."""
        type_ = node.inputs[-2].type if node.type is VOID else node.type
        is_indexed = node.op in (ops.GATHER, ops.SCATTER)
        widest = node.inputs[1].type.lane if is_indexed and node.inputs[1].type.bits > type_.bits else type_.lane
        part = self._regrouper.part_type(type_, widest)
        if vector_cost(self._processor, node) is None or type_.lanes % part.lanes:
            return self._lane_by_lane(node, type_)
        b, address, loaded = self._b, node.inputs[0], []
        shapes = [vector(self._regrouper.part_type(x.type, type_.lane).lane, part.lanes) for x in node.inputs[1:]]
        for operands in zip(*map(self._operand, node.inputs[1:], shapes), strict=True):
            result = VOID if node.type is VOID else part
            alignment = min(node.value, store_size(part.lane))
            loaded.append(b.before(node).pinned(node.op, result, [address, *operands], alignment, node.aux))
            if node.op == ops.COMPRESS_STORE:
                chosen = b.and_(b.graph.pure(ops.SIGNS, I64, [operands[-1]]), (1 << part.lanes) - 1)
                address = b.offset(address, b.mul(b.unary(ops.CTPOP, chosen), store_size(part.lane)))
            elif not is_indexed:
                address = b.offset(address, store_size(part))
        return None if node.type is VOID else Parts(type_, loaded)

    def _lane_by_lane(self, node: Node, type_: Type) -> Parts | None:
        *others, mask = [self._operand(x, x.type.lane) for x in node.inputs[1:]]
        b, start = self._b.before(node), node.inputs[0]
        if node.op in (ops.GATHER, ops.SCATTER):
            addresses = [b.offset(start, b.mul(b.resize(x, I64, signed=True), node.index)) for x in others[0]]
        else:
            addresses = idioms.lane_addresses(b, start, mask, type_.lane, node.op == ops.COMPRESS_STORE)
        if node.type is VOID:
            idioms.store_where(b, mask, addresses, others[-1])
            return None
        return Parts(type_, idioms.load_where(b, mask, addresses, [b.const(type_.lane, 0)] * type_.lanes))
