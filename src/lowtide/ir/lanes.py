"""Take packed values apart, put them together and rearrange them, in the fewest nodes.

Note [Packed values]
A vector of the input is a list of scalar leaves, as a struct is, so that calls, intrinsics and odd shapes
need no second case. Where the processor can do an operation on all lanes at once, the leaves are packed
into 128-bit nodes, and the result's leaves are LANEs of another. Packing the LANEs of one node gives that
node again, so a run of such operations never leaves the vector registers, and the LANEs between them die.
Packed operations have opcodes of their own: no rule or analysis of scalars ever meets one.
"""

from typing import Final

from lowtide.ir import ops
from lowtide.ir.graph import Graph, Node
from lowtide.ir.types import I8, I32, PACKED, Type

ANY_LANE: Final = 0xFF  # among a shuffle's picks
MOST_SOURCES: Final = 4

_ON_SCALARS: Final = {
    ops.BY_NAME["v" + name]: ops.BY_NAME[name] for name in "add sub mul and or xor shl lshr ashr".split()
}


def cast(graph: Graph, value: Node, type_: Type) -> Node:
    """The same bits as another type of the same width."""
    if value.op == ops.BITCAST:
        value = value.inputs[0]
    if value.op == ops.UNDEF:
        return graph.undef(type_)
    return value if value.type is type_ else graph.pure(ops.BITCAST, type_, [value])


def filled(graph: Graph, type_: Type, value: int) -> Node:
    """A constant with one value in every lane."""
    return graph.const(type_, type_.mask // type_.lane.mask * (value & type_.lane.mask))


def picks_of(shuffle: Node) -> list[int]:
    return list(shuffle.inputs[2].value.to_bytes(16, "little")[: shuffle.type.lanes])


def lane(graph: Graph, vector: Node, index: int) -> Node:
    """It does not look through a shuffle of whole vectors, or two shuffles of two would become one of four."""
    type_ = vector.type.lane
    source, place = vector, index
    if vector.op == ops.SHUFFLE:
        pick = picks_of(vector)[index]
        if pick == ANY_LANE:
            return graph.undef(type_)
        source, place = vector.inputs[pick // vector.type.lanes], pick % vector.type.lanes
        if source.op == ops.BUILD:
            source = vector
    elif vector.op == ops.BITCAST and vector.inputs[0].type.lanes == vector.type.lanes:
        source = vector.inputs[0]
    if source.op == ops.CONST:
        return graph.const(type_, source.value >> place * type_.bits)
    if source.op == ops.UNDEF or (source.op == ops.VSCALAR and place):
        return graph.undef(type_)
    if source.op in (ops.BUILD, ops.VSCALAR):
        return cast(graph, source.inputs[place], type_)
    return graph.pure(ops.LANE, type_, [vector, graph.const(I32, index)])


def build(graph: Graph, scalars: list[Node]) -> Node:
    """A packed value whose first lanes are these."""
    type_ = PACKED[scalars[0].type]
    constant = graph.const(type_, sum(x.value << n * x.type.bits for n, x in enumerate(scalars) if x.op == ops.CONST))
    others = list(dict.fromkeys([x for x in scalars if x.op not in (ops.CONST, ops.UNDEF, ops.LANE)]))
    vectors = {x.inputs[0] for x in scalars if x.op == ops.LANE}
    is_plain = not vectors and (len(others) > 1 or (bool(others) and any(x.op == ops.CONST for x in scalars)))
    if is_plain or len(vectors) > min(MOST_SOURCES, max(2, type_.lanes // 2)):
        return graph.pure(ops.BUILD, type_, scalars + [graph.undef(type_.lane)] * (type_.lanes - len(scalars)))
    rest = constant
    if others:
        rest = graph.pure(ops.VSCALAR, type_, others) if len(others) == 1 else build(graph, others)
    sources: list[tuple[Node, int] | None] = []
    for index, x in enumerate(scalars):
        if x.op == ops.LANE:
            sources.append((x.inputs[0], x.inputs[1].value))
        elif x.op == ops.CONST:
            sources.append((constant, index))
        else:
            sources.append(None if x.op == ops.UNDEF else (rest, others.index(x)))
    return gather(graph, type_, sources)


def gather(graph: Graph, type_: Type, sources: list[tuple[Node, int] | None]) -> Node:
    """A packed value whose first lanes are the given lanes of others. Each source after the first takes a shuffle."""
    sources = [None if source is None or source[0].op == ops.UNDEF else source for source in sources]
    vectors = list(dict.fromkeys([source[0] for source in sources if source is not None]))
    if not vectors:
        return graph.undef(type_)
    result = vectors[0]
    picks = [source[1] if source is not None and source[0] is result else ANY_LANE for source in sources]
    for vector in vectors[1:]:
        for index, source in enumerate(sources):
            if source is not None and source[0] is vector:
                picks[index] = type_.lanes + source[1]
        result = shuffle(graph, result, vector, picks)
        picks = [ANY_LANE if pick == ANY_LANE else index for index, pick in enumerate(picks)]
    return shuffle(graph, result, result, picks)


def shuffle(graph: Graph, first: Node, second: Node, picks: list[int]) -> Node:
    """The picks count through the lanes of `first` and then those of `second`."""
    type_ = first.type
    if first is second:
        picks = [pick if pick == ANY_LANE else pick % type_.lanes for pick in picks]
    if all(pick in (index, ANY_LANE) for index, pick in enumerate(picks)):
        return first
    if first.op == ops.CONST and second.op == ops.CONST:
        both, bits = first.value | second.value << type_.bits, type_.lane.bits
        return graph.const(
            type_, sum((both >> pick * bits & type_.lane.mask) << n * bits for n, pick in enumerate(picks))
        )
    pattern = graph.const(PACKED[I8], int.from_bytes(bytes(picks).ljust(16, bytes([ANY_LANE])), "little"))
    return graph.pure(ops.SHUFFLE, type_, [first, second, pattern])


def interleave(graph: Graph, first: Node, second: Node, half: int = 0) -> Node:
    """The lower or the upper halves of two values, a lane from each in turn."""
    count = first.type.lanes
    return gather(graph, first.type, [((first, second)[n % 2], half * count // 2 + n // 2) for n in range(count)])


def simplified(graph: Graph, node: Node) -> Node | None:
    """What a packed operation comes to now that its operands have changed, if that is something else."""
    result = _rebuilt(graph, node)
    return None if result is node else result


def _rebuilt(graph: Graph, node: Node) -> Node:
    op, first = node.op, node.inputs[0]
    if op == ops.LANE:
        return lane(graph, first, node.inputs[1].value)
    if op in (ops.BUILD, ops.VSCALAR):
        return build(graph, list(node.inputs))
    if op == ops.SHUFFLE:
        return _composed(graph, node) or shuffle(graph, first, node.inputs[1], picks_of(node))
    if op == ops.VSIGNS and first.op == ops.CONST:
        bits = first.type.lane.bits
        return graph.const(I32, sum((first.value >> (n + 1) * bits - 1 & 1) << n for n in range(first.type.lanes)))
    if op in _ON_SCALARS and node.type.lane.is_integer and first.op == node.inputs[1].op == ops.CONST:
        return _folded(graph, _ON_SCALARS[op], first, node.inputs[1])
    if op in (ops.VADD, ops.VOR, ops.VXOR) and node.type.lane.is_integer and node.inputs[1].is_const(0):
        return first
    return node


def _source(shuffled: Node, index: int) -> tuple[Node, int] | None:
    pick, count = picks_of(shuffled)[index], shuffled.type.lanes
    return None if pick == ANY_LANE else (shuffled.inputs[pick // count], pick % count)


def _composed(graph: Graph, node: Node) -> Node | None:
    """One shuffle for a shuffle of shuffles, if it has fewer sources; or as many, and wide lanes, which are cheap."""
    count, operands = node.type.lanes, node.inputs[:2]
    if all(x.op != ops.SHUFFLE for x in operands):
        return None
    sources = [_source(node, index) for index in range(count)]
    sources = [_source(*source) if source is not None and source[0].op == ops.SHUFFLE else source for source in sources]
    different = len({source[0] for source in sources if source is not None})
    is_better = different < len(set(operands)) or (count <= 4 and different == len(set(operands)))
    return gather(graph, node.type, sources) if is_better else None


def _folded(graph: Graph, op: int, x: Node, y: Node) -> Node:
    type_, results = x.type.lane, []
    for index in range(x.type.lanes):
        right = lane(graph, y, index) if y.type.is_packed else graph.const(type_, y.value)
        results.append(graph.pure(op, type_, [lane(graph, x, index), right]))
    return build(graph, results)
