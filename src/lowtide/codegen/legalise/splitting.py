"""Split each node that involves vectors into legal ones, or failing that into scalars. See Note [Legal vectors].

The legal nodes are built beside the old, on the old scalars. Only at the end are the scalars that came out of old
vectors replaced, after which no old vector is needed. Linear in the number of legal nodes.
"""

from functools import reduce
from typing import Final

from lowtide.codegen.legalise.accesses import Accesses
from lowtide.codegen.legalise.halves import shuffle_by_halves
from lowtide.codegen.legalise.parts import Parts, Regrouper, part_count
from lowtide.ir import idioms, ops, vectors
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.layout import store_size
from lowtide.ir.processor import Processor, vector_cost
from lowtide.ir.types import F128, I1, I8, I32, I64, Type, integer, vector

MASK_SEARCH: Final = 16  # nodes, for the comparison that a mask comes from

_ARRIVING: Final = frozenset([ops.PARAM, ops.RESULT])
_MASKED: Final = frozenset([ops.MASKED_LOAD, ops.MASKED_STORE, ops.COMPRESS_STORE, ops.GATHER, ops.SCATTER])
_RESIZING: Final = frozenset([ops.ZEXT, ops.SEXT, ops.TRUNC])
_UNCHANGED: Final = frozenset([ops.PTRTOINT, ops.INTTOPTR, ops.FREEZE])
_ON_MASKS: Final = frozenset([ops.AND, ops.OR, ops.XOR, ops.SELECT])


def split_vectors(builder: Builder, processor: Processor, unaligned_access: bool) -> None:
    _Splitter(builder, processor, unaligned_access).run()
    builder.graph.vectors_are_legal = True


class _Splitter:
    def __init__(self, builder: Builder, processor: Processor, unaligned_access: bool) -> None:
        self._b = builder
        self._graph = builder.graph
        self._processor = processor
        self._regrouper = Regrouper(builder, processor)
        self._accesses = Accesses(builder, processor, self._operand, unaligned_access)
        self._parts: dict[Node, Parts] = {}
        self._scalars: list[tuple[Node, Node]] = []  # each that came out of a vector, and its replacement

    def run(self) -> None:
        graph = self._graph
        live = graph.sweep()
        old = sorted([node for node in live if _is_split(node)], key=lambda node: node.id)
        phis = [node for node in old if node.op == ops.PHI]
        for phi in phis:
            part = self._natural(phi)
            new = [graph.phi(phi.block, part, []) for _ in range(part_count(phi.type, part))]
            self._parts[phi] = Parts(phi.type, new)
        for node in _operands_first(old):
            self._split(node)
        for phi in phis:
            new = self._parts[phi].nodes
            for operand in phi.inputs:
                for own, value in zip(new, self._operand(operand, new[0].type), strict=True):
                    graph.add_input(own, value)
        for node in live:
            if _passes_vectors_on(node):
                graph.set_inputs(node, self._passed_on(node))
        for scalar, replacement in self._scalars:
            graph.replace(scalar, replacement)
        for node in old:
            if node.pinned and node.op not in _ARRIVING and node.op != ops.PHI:
                graph.replace(node, graph.undef(node.type))
        graph.sweep()

    def _passed_on(self, node: Node) -> list[Node]:
        """The inputs of a call, a return or an intrinsic, whose vectors are whole, or of a barrier, which takes any."""
        inputs: list[Node] = []
        for x in node.inputs:
            if not x.type.is_vector:
                inputs.append(x)
            else:  # a convention may pass more in one register than the processor prefers to compute with
                part = self._natural(x) if node.op == ops.BARRIER else x.type
                inputs += self._regrouper.as_type(self._whole(x), part)
        return inputs

    def _split(self, node: Node) -> None:
        op = node.op
        if op in _ARRIVING:
            self._parts[node] = Parts(node.type, [node])
        elif op == ops.STORE or op == ops.ORDERED_STORE:
            self._accesses.store(node)
        elif op in _MASKED:
            if loaded := self._accesses.masked(node):
                self._parts[node] = loaded
        elif not node.type.is_vector:
            self._scalars.append((node, self._to_scalar(node)))
        elif op != ops.PHI and op != ops.SPLAT:
            self._parts[node] = self._to_vector(node)

    def _to_scalar(self, node: Node) -> Node:
        if node.op == ops.INTRINSIC:
            return self._graph.pure_like(node, self._passed_on(node))
        [x] = node.inputs
        if node.op == ops.LANE:
            return self._regrouper.scalar(self._whole(x), node.index)
        return self._any(x) if node.op == ops.ANY else self._as_bits(x, node.type)

    def _to_vector(self, node: Node) -> Parts:
        op, type_, inputs = node.op, node.type, node.inputs
        if op == ops.LOAD or op == ops.ORDERED_LOAD:
            return self._accesses.load(node)
        if op == ops.BUILD:
            return Parts(type_, list(inputs))
        if op == ops.SHUFFLE:
            return self._shuffle(node)
        if op == ops.BITCAST:
            return self._cast(inputs[0], type_)
        if op == ops.INTRINSIC:
            return Parts(type_, [self._graph.pure_like(node, self._passed_on(node))])
        if op == ops.OPAQUE:
            parts = self._whole(inputs[0]).nodes
            return Parts(type_, [idioms.hidden(self._b.before(node), part) for part in parts])
        if op == ops.PARTIAL_SUMS:
            scalars, count = self._operand(inputs[0], type_.lane), type_.lanes
            return Parts(type_, [reduce(self._b.add, scalars[index::count]) for index in range(count)])
        return self._lane_by_lane(node)

    # Operands.

    def _widest(self, node: Node) -> Type:
        """The lanes that decide how a value is split. For a mask, those of the comparison that it comes from."""
        pending = [node]
        for value in pending:
            if value.type.lane is not I1:
                return value.type.lane
            if len(pending) < MASK_SEARCH:
                pending += [x for x in value.inputs if x.type.is_vector and x not in pending]
        return I8 if node.type.lanes > 8 else I32

    def _natural(self, node: Node) -> Type:
        return self._regrouper.part_type(node.type, self._widest(node))

    def _operand(self, node: Node, part: Type) -> list[Node]:
        """The parts of a vector, of the given type. A constant or a splat is made afresh for each."""
        graph, count = self._graph, part_count(node.type, part)
        if node.op == ops.UNDEF:
            return [graph.undef(part)] * count
        if node.op == ops.SPLAT or node.op == ops.CONST:
            scalar = vectors.lane(graph, node, 0)
            return [self._regrouper.built(part, [scalar] * part.lanes) if part.is_vector else scalar] * count
        parts = self._parts.get(node) or Parts(node.type, vectors.scalars(graph, [node]))
        return self._regrouper.as_type(parts, part)

    def _whole(self, node: Node) -> Parts:
        """A vector in whatever parts it has."""
        return self._parts.get(node) or Parts(node.type, self._operand(node, self._natural(node)))

    # Lane by lane.

    def _lane_by_lane(self, node: Node) -> Parts:
        op, type_, regrouper = node.op, node.type, self._regrouper
        if not self._has(node):
            return Parts(type_, [self._like(node, type_.lane, xs) for xs in self._columns(node, None)])
        if op in _RESIZING:
            [x] = node.inputs
            whole = self._whole(x)
            is_cut_for_it = x.op == ops.LOAD and whole.lanes > 1
            parts = regrouper.resized(
                whole.nodes if is_cut_for_it else self._operand(x, self._natural(x)), type_.lane, op
            )
            return Parts(type_, parts[: part_count(type_, parts[0].type)])
        lanes = [x.type.lane for x in (node, *node.inputs) if x.type.lane is not I1] or [self._widest(node)]
        widest = max(lanes, key=lambda lane: lane.bits)
        part = regrouper.part_type(type_, widest)
        return Parts(type_, [self._on_parts(node, part, xs) for xs in self._columns(node, widest)])

    def _has(self, node: Node) -> bool:
        """Whether the processor can do a node's operation on vectors."""
        op, source, result = node.op, node.inputs[0].type.lane, node.type.lane
        if not self._processor.vector_bits or node.pinned:
            return False
        if op in _UNCHANGED or op == ops.PTRADD or (result is I1 and op in _ON_MASKS):
            return True
        if op in _RESIZING:
            return source is not I1 and result is not I1
        return vector_cost(self._processor, node) is not None

    def _columns(self, node: Node, widest: Type | None) -> list[list[Node]]:
        """The operands for each part of a node, or with no `widest` for each of its scalars."""
        rows = [
            self._operand(x, x.type.lane if widest is None else self._regrouper.part_type(x.type, widest))
            for x in node.inputs
        ]
        return [list(column) for column in zip(*rows, strict=True)]

    def _like(self, node: Node, type_: Type, inputs: list[Node]) -> Node:
        if node.pinned:
            return self._b.before(node).pinned(node.op, type_, inputs)
        return self._graph.pure(node.op, type_, inputs, node.flags, node.aux)

    def _on_parts(self, node: Node, part: Type, inputs: list[Node]) -> Node:
        b, op = self._b, node.op
        if op == ops.PTRTOINT or op == ops.INTTOPTR:
            return inputs[0]
        if op == ops.PTRADD:
            return b.add(inputs[0], inputs[1])
        if op == ops.SELECT:
            mask, x, y = inputs
            if part.lane is I1:
                return _select_masks(b, mask, x, y)
            if mask.type is part and x.is_const(-1) and y.is_const(0):
                return mask
        if ops.TRAITS[op] & ops.COMPARES and all(x.op == ops.CONST for x in inputs):  # its verdict must fill the lane
            verdict = self._graph.fold(op, I1, [vectors.lane(self._graph, x, 0) for x in inputs])
            if verdict is not None:
                return b.const(part, -verdict.value)
        return self._like(node, part, inputs)

    # Across lanes.

    def _shuffle(self, node: Node) -> Parts:
        graph, regrouper, picks, count = self._graph, self._regrouper, node.picks, node.inputs[0].type.lanes
        operands = [self._whole(x) for x in node.inputs]
        if all(parts.lanes == 1 for parts in operands):
            scalars = operands[0].nodes + operands[1].nodes
            return Parts(node.type, [graph.undef(node.type.lane) if n is None else scalars[n] for n in picks])
        widest = self._widest(node)
        part, source = regrouper.part_type(node.type, widest), regrouper.part_type(operands[0].type, widest)
        rows = [regrouper.as_type(parts, source) for parts in operands]
        sources = [
            None if pick is None else (rows[pick // count][pick % count // source.lanes], pick % count % source.lanes)
            for pick in picks
        ]
        sources += [None] * (-len(picks) % part.lanes)
        starts = range(0, len(sources), part.lanes)
        return Parts(node.type, [self._gathered(part, sources[start : start + part.lanes]) for start in starts])

    def _gathered(self, part: Type, sources: list[vectors.Source | None]) -> Node:
        """One part, from lanes of others of one type."""
        graph, regrouper = self._graph, self._regrouper
        origins = list(dict.fromkeys([source[0] for source in sources if source is not None]))
        if moved := self._moved(part, sources):
            return moved
        if len(origins) > max(vectors.MOST_SOURCES, part.lanes // 4):
            lanes = [graph.undef(part.lane) if x is None else self._lane_of(x) for x in sources]
            return regrouper.built(part, lanes)
        if self._processor.shuffles_by_halves and part.bits == self._processor.vector_bits and len(origins) > 1:
            if origins[0].type is part and (shuffled := shuffle_by_halves(graph, part, sources)):
                return shuffled
        lanes_needed = max(part.lanes, origins[0].type.lanes)
        widened = {x: regrouper.mask_as_integers(regrouper.regrouped([x], lanes_needed)[0]) for x in origins}
        sources = [None if source is None else (widened[source[0]], source[1]) for source in sources]
        result = vectors.gather(graph, part.lane, sources + [None] * (lanes_needed - part.lanes))
        return regrouper.regrouped([self._b.is_negative(result) if part.lane is I1 else result], part.lanes)[0]

    def _lane_of(self, source: vectors.Source) -> Node:
        origin, index = source
        return self._regrouper.scalar(Parts(origin.type, [origin]), index)

    def _moved(self, part: Type, sources: list[vectors.Source | None]) -> Node | None:
        """The part, if it is an aligned run of another's lanes, or is joined from whole ones."""
        known = [(source, place) for place, source in enumerate(sources) if source is not None]
        if not known:
            return self._graph.undef(part)
        (origin, index), place = known[0]
        if origin.type.lanes < part.lanes:
            half = vector(part.lane, part.lanes // 2)
            low, high = self._moved(half, sources[: half.lanes]), self._moved(half, sources[half.lanes :])
            return None if low is None or high is None else self._regrouper.joined(low, high)
        start = index - place
        if start < 0 or start % part.lanes or any(source != (origin, start + n) for source, n in known):
            return None
        return self._regrouper.regrouped([origin], part.lanes)[start // part.lanes]

    def _any(self, mask: Node) -> Node:
        b, regrouper, parts = self._b, self._regrouper, self._whole(mask)
        if parts.lanes == 1 or mask.type.lanes % parts.lanes:
            return reduce(b.or_, regrouper.scalars(parts))
        merged = reduce(b.or_, parts.nodes)
        if self._processor.vector_costs.get((ops.SIGNS, I8, "")) == 1 and (signs := self._signs([merged])):
            return b.binary(ops.NE, signs, 0)
        while merged.type.bits > 64 and merged.type.lanes > 2:
            merged = b.or_(*regrouper.regrouped([merged], merged.type.lanes // 2))
        if merged.type.bits > 64:
            return b.binary(ops.NE, b.or_(regrouper.lane(merged, 0), regrouper.lane(merged, 1)), 0)
        return b.binary(ops.NE, b.cast(merged, integer(merged.type.bits)), 0)

    def _signs(self, masks: list[Node]) -> Node | None:
        """An i64 with a bit for each lane of the parts of a mask, if the processor can make one."""
        b, costs = self._b, self._processor.vector_costs
        if (ops.SIGNS, masks[0].type.lane, "") not in costs:
            if (ops.SIGNS, I8, "") not in costs:
                return None
            masks = self._regrouper.resized(masks, I8, ops.SEXT)
        lanes = masks[0].type.lanes
        pieces = [b.and_(self._graph.pure(ops.SIGNS, I64, [mask]), (1 << lanes) - 1) for mask in masks]
        return reduce(b.or_, [b.shl(piece, index * lanes) for index, piece in enumerate(pieces)])

    # Casts.

    def _as_bits(self, x: Node, type_: Type) -> Node:
        """A vector's bits as a scalar."""
        b, parts = self._b, self._whole(x)
        is_whole_register = type_ is F128 and self._processor.vector_bits > 0 and x.type.lane is not I1
        if parts.lanes > 1 and x.type.lane is I1:
            if x.type.lanes <= 64 and (signs := self._signs(parts.nodes)):
                return b.from_bits(signs, type_)
        elif (parts.lanes > 1 or is_whole_register) and _fills_a_register(x.type, type_):
            return self._graph.pure(ops.BITCAST, type_, self._operand(x, self._natural(x)))
        elif parts.lanes > 1 and x.type.bits > 64 and not x.type.bits % 64:
            parts = self._cast(x, vector(I64, x.type.bits // 64))
        return b.reinterpret(self._regrouper.scalars(parts), [type_])[0]

    def _cast(self, x: Node, type_: Type) -> Parts:
        """A vector of the same bits as another, or as a scalar."""
        b, regrouper = self._b, self._regrouper
        if type_.lane is I1 and x.type.is_integer and self._processor.has_mask_registers and type_.lanes <= 64:
            bits = x if type_.lanes in (8, 16, 32) else b.resize(x, I64)
            mask = self._graph.pure(ops.BITCAST, vector(I1, bits.type.bits), [bits])
            return Parts(type_, regrouper.as_type(Parts(type_, [mask]), regrouper.part_type(type_, I8)))
        if not self._processor.vector_bits or type_.lane is I1 or x.type.lane is I1:
            scalars = self._operand(x, x.type.lane) if x.type.is_vector else [x]
            return Parts(type_, b.reinterpret(scalars, type_.scalars()))
        part = regrouper.part_type(type_, type_.lane)
        if x.type.is_vector:
            sources = self._operand(x, self._natural(x))
        elif _fills_a_register(type_, x.type):
            sources = [x]
        elif x.type.bits > 64 and not x.type.bits % 64:
            words = vector(I64, x.type.bits // 64)
            split = Parts(words, b.reinterpret([x], words.scalars()))
            sources = regrouper.as_type(split, regrouper.part_type(words, I64))
        else:
            return Parts(type_, b.reinterpret([x], type_.scalars()))
        return Parts(type_, [self._cast_part(source, part) for source in sources])

    def _cast_part(self, x: Node, part: Type) -> Node:
        is_safe_to_fold = not x.inputs or (x.op == ops.BITCAST and x.inputs[0].type.is_vector) or x.type is part
        return vectors.cast(self._graph, x, part) if is_safe_to_fold else self._graph.pure(ops.BITCAST, part, [x])


def _is_split(node: Node) -> bool:
    return node.op == ops.INTRINSIC or vectors.involves_vectors(node)


def _passes_vectors_on(node: Node) -> bool:
    for operand in node.inputs:
        if operand.type.is_vector:
            return not _is_split(node)
    return False


def _select_masks(b: Builder, mask: Node, x: Node, y: Node) -> Node:
    """A SELECT of masks as logic, which nothing simplifies after this."""
    if y.op == ops.CONST:
        return b.or_(b.xor(mask, 1), x) if y.value else b.and_(mask, x)
    if x.op == ops.CONST:
        return b.or_(mask, y) if x.value else b.and_(b.xor(mask, 1), y)
    return b.or_(b.and_(mask, x), b.and_(b.xor(mask, 1), y))


def _fills_a_register(vector_type: Type, scalar: Type) -> bool:
    """Whether one instruction at most moves a scalar's bits to or from a vector of the same width."""
    return scalar is F128 or (store_size(scalar) in (2, 4, 8) and not vector_type.lanes & vector_type.lanes - 1)


def _operands_first(nodes: list[Node]) -> list[Node]:
    """The nodes, each after the vectors that it takes, unless it is a phi."""
    order: list[Node] = []
    waiting = set(nodes)
    for root in nodes:
        stack = [(root, False)]
        while stack:
            node, is_ready = stack.pop()
            if is_ready:
                order.append(node)
            elif node in waiting:
                waiting.remove(node)
                stack.append((node, True))
                stack += [(x, False) for x in node.inputs if x.type.is_vector and node.op != ops.PHI]
    return order
