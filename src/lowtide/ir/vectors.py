"""Take vectors apart, put them together and rearrange them, in the fewest nodes. See Note [Vectors]."""

from collections.abc import Sequence
from typing import Final

from lowtide.ir import ops
from lowtide.ir.graph import Graph, Node
from lowtide.ir.types import I1, Type, integer, vector

MOST_SOURCES: Final = 4  # of a vector that is built by shuffles, and not from its scalars

Picks = Sequence[int | None]
Source = tuple[Node, int]  # a vector, and the index of one of its lanes

_REGROUPING: Final = frozenset([ops.BITCAST, ops.JOIN, ops.LOW_HALF, ops.HIGH_HALF])
_LOGIC: Final = (ops.AND, ops.OR, ops.XOR)
_PASSING_ON: Final = frozenset(
    [ops.CALL, ops.INVOKE, ops.TAIL_CALL, ops.RETURN, ops.BARRIER, ops.MACHINE, ops.ASSEMBLY, ops.ASSEMBLY_GOTO]
)


def works_lane_by_lane(op: int) -> bool:
    """Whether an opcode computes each lane of a vector from the same lane of its operands."""
    return ops.TRAITS[op] & (ops.PURE | ops.ACROSS_LANES) == ops.PURE and op not in _REGROUPING


def involves_vectors(node: Node) -> bool:
    """Whether a node gives a vector, or is an operation on one. A call or a return that passes one on is not."""
    if node.type.is_vector:
        return True
    inputs = node.inputs
    return bool(inputs) and inputs[-1].type.is_vector and node.op not in _PASSING_ON


# Constants.


def constant(graph: Graph, type_: Type, values: Sequence[int]) -> Node:
    """The constant vector with these bit patterns in its lanes."""
    patterns = tuple([value & type_.mask for value in values])
    if patterns.count(patterns[0]) == len(patterns):
        return graph.const(type_, patterns[0])
    return graph.constant(ops.LANES, type_, 0, patterns)


def is_constant(node: Node) -> bool:
    return node.op == ops.CONST or node.op == ops.LANES


def values_of(node: Node) -> list[int]:
    """The bit pattern of each lane of a constant."""
    return [value or 0 for value in node.picks] if node.op == ops.LANES else [node.value] * node.type.lanes


def pattern_of(graph: Graph, node: Node) -> int:
    """The bits of a constant as one integer, which would lie in memory as the constant does."""
    values, bits = values_of(node), node.type.lane.bits
    return sum(value << n * bits for n, value in enumerate(values[::-1] if graph.layout.big_endian else values))


def from_pattern(graph: Graph, type_: Type, pattern: int) -> Node:
    """The constant of any type whose `pattern_of` this is."""
    values = [pattern >> n * type_.lane.bits for n in range(type_.lanes)]
    return constant(graph, type_, values[::-1] if graph.layout.big_endian else values)


def cast(graph: Graph, value: Node, type_: Type) -> Node:
    """The same bits as another type of the same width."""
    if value.op == ops.BITCAST:
        value = value.inputs[0]
    if value.type is type_:
        return value
    if value.op == ops.UNDEF:
        return graph.undef(type_)
    if is_constant(value):
        return from_pattern(graph, type_, pattern_of(graph, value))
    return graph.pure(ops.BITCAST, type_, [value])


# To and from scalars.


def splat(graph: Graph, scalar: Node, count: int) -> Node:
    type_ = vector(scalar.type, count)
    if scalar.op == ops.LANE:
        return rearrange(graph, scalar.inputs[0], [scalar.index] * count)
    return graph.undef(type_) if scalar.op == ops.UNDEF else graph.pure(ops.SPLAT, type_, [scalar])


def uniform_value(graph: Graph, value: Node) -> Node | None:
    """The scalar that is in every lane, if one evidently is."""
    return lane(graph, value, 0) if value.op == ops.CONST or value.op == ops.SPLAT else None


def lane(graph: Graph, value: Node, index: int) -> Node:
    type_ = value.type.lane
    while value.op == ops.SHUFFLE:
        source = _source(value, index)
        if source is None:
            return graph.undef(type_)
        value, index = source
    if value.op == ops.BITCAST and value.inputs[0].type.lanes == value.type.lanes:
        return cast(graph, lane(graph, value.inputs[0], index), type_)
    if value.op == ops.LANES:
        return graph.const(type_, value.picks[index] or 0)
    if value.op == ops.BUILD or value.op == ops.SPLAT:
        return value.inputs[index % len(value.inputs)]
    return graph.undef(type_) if value.op == ops.UNDEF else graph.pure(ops.LANE, type_, [value], aux=index)


def scalars(graph: Graph, leaves: Sequence[Node]) -> list[Node]:
    """The leaves of a value, with each vector taken apart. `assemble` of the result gives the same leaves again."""
    found: list[Node] = []
    for leaf in leaves:
        if leaf.op == ops.SHUFFLE:  # to look through it could give `build` more sources than it takes
            found += [graph.pure(ops.LANE, leaf.type.lane, [leaf], aux=index) for index in range(leaf.type.lanes)]
        elif leaf.type.is_vector:
            found += [lane(graph, leaf, index) for index in range(leaf.type.lanes)]
        else:
            found.append(leaf)
    return found


def assemble(graph: Graph, types: Sequence[Type], values: list[Node]) -> list[Node]:
    """Make leaves of these types from all their scalars."""
    leaves, start = [], 0
    for type_ in types:
        leaves.append(build(graph, values[start : start + type_.lanes]) if type_.is_vector else values[start])
        start += type_.lanes
    return leaves


def build(graph: Graph, values: list[Node]) -> Node:
    """The vector of these scalars. Those that are lanes of a few other vectors are shuffled out of them."""
    type_ = vector(values[0].type, len(values))
    defined = list(dict.fromkeys([x for x in values if x.op != ops.UNDEF]))
    if len(defined) < 2:
        return splat(graph, defined[0] if defined else values[0], type_.lanes)
    if all(x.op == ops.BITCAST and x.inputs[0].op == ops.LANE for x in values):  # as `lane` makes of a cast
        return cast(graph, build(graph, [x.inputs[0] for x in values]), type_)
    fixed = constant(graph, type_, [x.value if x.op == ops.CONST else 0 for x in values])
    if all(x.op == ops.CONST for x in defined):
        return fixed
    origins = {x.inputs[0] for x in defined if x.op == ops.LANE}
    others = [x for x in defined if x.op != ops.LANE and x.op != ops.CONST]
    if not origins or len(origins) + len(others) > min(MOST_SOURCES, max(2, type_.lanes // 2)):
        return graph.pure(ops.BUILD, type_, list(values))
    sources: list[Source | None] = []
    for index, x in enumerate(values):
        if x.op == ops.LANE:
            sources.append((x.inputs[0], x.index))
        else:
            sources.append((fixed if x.op == ops.CONST else splat(graph, x, type_.lanes), index))
    return gather(graph, type_.lane, sources)


def insert(graph: Graph, whole: Node, start: int, part: Node) -> Node:
    """A vector with a scalar, or the lanes of a shorter vector, in place of its own from `start` on."""
    count, end = whole.type.lanes, start + part.type.lanes
    if whole.op in (ops.UNDEF, ops.CONST, ops.LANES, ops.SPLAT, ops.BUILD) and not part.type.is_vector:
        values = scalars(graph, [whole])
        return build(graph, [*values[:start], part, *values[end:]])
    new = part if part.type.is_vector else splat(graph, part, count)
    offset = start if part.type.is_vector else 0
    return gather(graph, whole.type.lane, [(new, n - offset) if start <= n < end else (whole, n) for n in range(count)])


# Shuffles.


def shuffle(graph: Graph, first: Node, second: Node, picks: Picks) -> Node:
    """Make a vector of two or more picks, which count through the lanes of `first` and then those of `second`."""
    count, type_ = first.type.lanes, vector(first.type.lane, len(picks))
    sources = [None if pick is None else (first if pick < count else second, pick % count) for pick in picks]
    sources = [None if source is None or source[0].op == ops.UNDEF else source for source in sources]
    used = list(dict.fromkeys([source[0] for source in sources if source is not None]))
    if not used:
        return graph.undef(type_)
    first, second = used[0], used[-1]
    picks = [None if source is None else source[1] + count * (source[0] is not first) for source in sources]
    if first.type is type_ and all(pick is None or pick == index for index, pick in enumerate(picks)):
        return first
    if is_constant(first) and is_constant(second):
        values = values_of(first) + values_of(second)
        some = next(pick for pick in picks if pick is not None)
        return constant(graph, type_, [values[some if pick is None else pick] for pick in picks])
    if first is second and first.op == ops.SPLAT:
        return graph.pure(ops.SPLAT, type_, [first.inputs[0]])
    return graph.pure(ops.SHUFFLE, type_, [first, second], aux=tuple(picks))


def rearrange(graph: Graph, value: Node, picks: Picks) -> Node:
    return shuffle(graph, value, value, picks)


def extract(graph: Graph, value: Node, start: int, count: int) -> Node:
    """The vector of `count` neighbouring lanes of another, or the scalar if there is only one."""
    return lane(graph, value, start) if count == 1 else rearrange(graph, value, range(start, start + count))


def gather(graph: Graph, lane_type: Type, sources: Sequence[Source | None]) -> Node:
    """The vector of the given lanes of others, of any lengths. Each source after the first takes a shuffle."""
    origins = list(dict.fromkeys([source[0] for source in sources if source is not None]))
    if not origins:
        return graph.undef(vector(lane_type, len(sources)))
    result = origins[0]
    picks = [source[1] if source is not None and source[0] is result else None for source in sources]
    for origin in origins[1:]:
        count = max(result.type.lanes, origin.type.lanes)
        for index, source in enumerate(sources):
            if source is not None and source[0] is origin:
                picks[index] = count + source[1]
        result = shuffle(graph, padded(graph, result, count), padded(graph, origin, count), picks)
        picks = [None if pick is None else index for index, pick in enumerate(picks)]
    return rearrange(graph, result, picks)


def padded(graph: Graph, value: Node, count: int) -> Node:
    """The same vector, with undefined lanes after its own."""
    own = value.type.lanes
    return rearrange(graph, value, [index if index < own else None for index in range(count)])


def concatenate(graph: Graph, parts: Sequence[Node]) -> Node:
    """The lanes of several vectors, side by side."""
    if len(parts) == 1:
        return parts[0]
    halves = [concatenate(graph, parts[: len(parts) // 2]), concatenate(graph, parts[len(parts) // 2 :])]
    return gather(graph, parts[0].type.lane, [(half, n) for half in halves for n in range(half.type.lanes)])


def _source(shuffled: Node, index: int) -> Source | None:
    pick, count = shuffled.picks[index], shuffled.inputs[0].type.lanes
    return None if pick is None else (shuffled.inputs[pick // count], pick % count)


# Simplification.


def simplified(graph: Graph, node: Node) -> Node | None:
    """What a pure node that involves vectors comes to by folding, if that is something else."""
    result = _rebuilt(graph, node)
    return None if result is node else result


def _rebuilt(graph: Graph, node: Node) -> Node:
    op, inputs, first = node.op, node.inputs, node.inputs[0]
    if op == ops.LANE:
        return _bit_of_integer(graph, node) or lane(graph, first, node.index)
    if op == ops.BITCAST and (extended := _mask_with_zeros(graph, node)):
        return extended
    if op == ops.SPLAT:
        return graph.fold(op, node.type, inputs) or splat(graph, first, node.type.lanes)
    if op == ops.BUILD:
        return build(graph, inputs)
    if op == ops.SHUFFLE:
        return _composed(graph, node) or shuffle(graph, first, inputs[1], node.picks)
    if op == ops.BITCAST and (first.op != ops.SPLAT or first.type.lanes != node.type.lanes):
        return cast(graph, first, node.type)
    if op == ops.ANY:
        known = graph.const(node.type, any(values_of(first))) if is_constant(first) else uniform_value(graph, first)
        return known or node
    if node.pinned or not (op == ops.BITCAST or works_lane_by_lane(op)):
        return node
    if op == ops.SELECT and inputs[1].op == ops.MASKED_LOAD and inputs[1].inputs[1] is first and inputs[2].is_const(0):
        return inputs[1]  # which has zeros in the other lanes already
    if op in _LOGIC and (uncast := _before_casts(graph, node)):
        return uncast
    if op not in ops.ONLY_ON_VECTORS and all(x.op == ops.CONST or x.op == ops.SPLAT for x in inputs):
        return splat(graph, _in_lane(graph, node, 0), node.type.lanes)
    if all(map(is_constant, inputs)):
        return build(graph, [_in_lane(graph, node, index) for index in range(node.type.lanes)])
    return node


def _bit_of_integer(graph: Graph, node: Node) -> Node | None:
    """A lane of a mask that is cast from an integer, as that integer's bit."""
    [mask] = node.inputs
    if node.type is not I1 or mask.op != ops.BITCAST or not mask.inputs[0].type.is_integer or graph.layout.big_endian:
        return None
    [bits] = mask.inputs
    return graph.pure(ops.TRUNC, I1, [graph.pure(ops.LSHR, bits.type, [bits, graph.const(bits.type, node.index)])])


def _mask_with_zeros(graph: Graph, node: Node) -> Node | None:
    """The integer for a mask that is padded with zeros, as an extension of the mask's own."""
    [padded_] = node.inputs
    if padded_.op != ops.SHUFFLE or padded_.type.lane is not I1 or not node.type.is_integer or graph.layout.big_endian:
        return None
    mask, zeros = padded_.inputs
    count, picks = mask.type.lanes, padded_.picks
    is_padding = zeros.is_const(0) and all(pick is None or pick >= count for pick in picks[count:])
    if not is_padding or len(picks) <= count or picks[:count] != tuple(range(count)):
        return None
    return graph.pure(ops.ZEXT, node.type, [cast(graph, mask, integer(count))])


def _before_casts(graph: Graph, logic: Node) -> Node | None:
    """Logic on two casts from one type of integers, as a cast of the logic. C's headers do it all in 64-bit lanes."""
    first, second = logic.inputs
    if first.op != ops.BITCAST or second.op != ops.BITCAST or logic.type.lane.bits != 64:
        return None
    sources = [first.inputs[0], second.inputs[0]]
    type_ = sources[0].type
    is_worthwhile = type_ is sources[1].type and type_.is_vector and type_.lane.is_integer and type_.lane.bits > 1
    return cast(graph, graph.pure(logic.op, type_, sources), logic.type) if is_worthwhile else None


def _in_lane(graph: Graph, node: Node, index: int) -> Node:
    return graph.pure(node.op, node.type.lane, [lane(graph, x, index) for x in node.inputs], node.flags, node.aux)


def _composed(graph: Graph, node: Node) -> Node | None:
    """One shuffle for a shuffle of shuffles, if it has fewer sources; or as many, and few lanes, which are cheap."""
    operands = set(node.inputs)
    if all(x.op == ops.BUILD or x.op == ops.SPLAT or is_constant(x) for x in operands):
        values = [lane(graph, node, index) for index in range(node.type.lanes)]
        return build(graph, values) if all(x.op != ops.LANE for x in values) else None
    if all(x.op != ops.SHUFFLE for x in operands):
        return None
    sources = [_source(node, index) for index in range(node.type.lanes)]
    sources = [_source(*source) if source is not None and source[0].op == ops.SHUFFLE else source for source in sources]
    origins = {source[0] for source in sources if source is not None}
    is_one_shuffle = len(origins) <= 2 and len({origin.type for origin in origins}) <= 1
    is_better = len(origins) <= 1 or node.type.lanes <= 4 or node.type.lanes < node.inputs[0].type.lanes
    return gather(graph, node.type.lane, sources) if is_one_shuffle and is_better else None
