"""Make the vector of a bundle of scalars: by one operation on the vectors of their operands, where they are alike."""

from typing import Final

from lowtide.ir import ops, vectors
from lowtide.ir.arithmetic import encode_float
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.processor import Processor, has_instruction
from lowtide.ir.queries import is_floating, split_offset
from lowtide.ir.types import LANE_TYPES, vector
from lowtide.opt.slp.accesses import Accesses

DEEPEST: Final = 24
MOST_BUNDLES: Final = 200  # for one seed
LOOK_AHEAD: Final = 2  # levels of operands, for the order of a commutative operation's

_ALTERNATING: Final = ({ops.ADD, ops.SUB}, {ops.FADD, ops.FSUB})
# The second operands that change nothing. Simplification has taken such operations out of some lanes.
_IDENTITIES: Final = {
    **dict.fromkeys([ops.ADD, ops.OR, ops.XOR, ops.SHL, ops.LSHR, ops.ASHR, ops.ROTL], 0),
    ops.MUL: 1,
    ops.AND: -1,
}


class Packer:
    """Builds the vectors for one seed, beside the scalars."""

    def __init__(self, builder: Builder, processor: Processor, accesses: Accesses) -> None:
        self._b = builder
        self._processor = processor
        self._graph = builder.graph
        self._accesses = accesses
        self._packed: dict[tuple[Node, ...], Node] = {}

    def pack(self, bundle: list[Node], depth: int = 0) -> Node:
        key = tuple(bundle)
        if key not in self._packed:
            may_go_on = len(set(bundle)) > 1 and depth < DEEPEST and len(self._packed) < MOST_BUNDLES
            packed = self._at_once(bundle, depth) if may_go_on else None
            self._packed[key] = packed or vectors.build(self._graph, bundle)
        return self._packed[key]

    def _at_once(self, bundle: list[Node], depth: int) -> Node | None:
        graph, opcodes = self._graph, {node.op for node in bundle}
        if opcodes == {ops.LOAD}:
            loaded = self._accesses.vector_load(bundle)
            return None if loaded is None else vectors.rearrange(graph, loaded[0], loaded[1])
        distinct = list(dict.fromkeys(bundle))
        if 2 * len(distinct) <= len(bundle):
            return vectors.rearrange(graph, self.pack(distinct, depth + 1), [distinct.index(x) for x in bundle])
        are_alike = len(opcodes) == 1 or opcodes in _ALTERNATING
        if not are_alike or not all(_can_widen(node, bundle[0]) for node in bundle):
            return self._with_identities(bundle, depth)
        operands = [self.pack(column, depth + 1) for column in _operand_bundles(bundle)]
        flags, type_ = bundle[0].flags, vector(bundle[0].type, len(bundle))
        for node in bundle:
            flags &= node.flags
        if len(opcodes) == 1:
            return graph.pure(bundle[0].op, type_, operands, flags)
        return self._alternating(operands[0], operands[1], [node.op in (ops.SUB, ops.FSUB) for node in bundle])

    def _alternating(self, x: Node, y: Node, subtracts: list[bool]) -> Node:
        """A sum in some lanes and a difference in the others. A float's product with 1 or -1 is exact."""
        b, type_ = self._b, x.type
        if type_.lane.is_integer:
            picks = [index + type_.lanes * is_difference for index, is_difference in enumerate(subtracts)]
            return vectors.shuffle(b.graph, b.add(x, y), b.sub(x, y), picks)
        ones = [encode_float(type_.lane, -1 if is_difference else 1) for is_difference in subtracts]
        signs = vectors.constant(b.graph, type_, ones)
        if has_instruction(self._processor, ops.FMA, type_):
            return b.graph.pure(ops.FMA, type_, [y, signs, x])
        return b.binary(ops.FADD, x, b.binary(ops.FMUL, y, signs))

    def _with_identities(self, bundle: list[Node], depth: int) -> Node | None:
        """The bundle as one operation with constants, if at least half of its lanes are that."""
        op = bundle[-1].op if bundle[-1].op in _IDENTITIES else bundle[0].op
        has_it = [node.op == op and op in _IDENTITIES and node.inputs[1].op == ops.CONST for node in bundle]
        if 2 * sum(has_it) < len(bundle):
            return None
        lanes, type_ = list(zip(bundle, has_it, strict=True)), vector(bundle[0].type, len(bundle))
        operand = self.pack([node.inputs[0] if has else node for node, has in lanes], depth + 1)
        values = [node.inputs[1].value if has else _IDENTITIES[op] for node, has in lanes]
        return self._graph.pure(op, type_, [operand, vectors.constant(self._graph, type_, values)])


def _can_widen(node: Node, model: Node) -> bool:
    """Whether a scalar operation has a form on vectors, and the same types of operands as another."""
    if not is_floating(node) or not (vectors.works_lane_by_lane(node.op) or node.op == ops.BITCAST):
        return False
    if ops.TRAITS[node.op] & ops.TRAPS and node.inputs[-1] not in model.inputs[-1:]:
        return False  # only one constant divisor is known to be safe
    types = [x.type for x in node.inputs]
    return types == [x.type for x in model.inputs] and all(type_ in LANE_TYPES for type_ in types)


def _operand_bundles(bundle: list[Node]) -> list[list[Node]]:
    """The bundle of each operand. Each lane that commutes takes the order that is more like its neighbour's."""
    rows = [list(node.inputs) for node in bundle]
    commutes = [bool(ops.TRAITS[node.op] & ops.COMMUTES) for node in bundle]
    fixed = commutes.index(False) if False in commutes else 0
    for index in [*range(fixed + 1, len(rows)), *range(fixed - 1, -1, -1)]:
        if commutes[index]:
            neighbour, row = rows[index - 1 if index > fixed else index + 1], rows[index]
            if _pairing(neighbour, row[::-1], LOOK_AHEAD) > _pairing(neighbour, row, LOOK_AHEAD):
                row.reverse()
    return [list(column) for column in zip(*rows, strict=True)]


def _pairing(first: list[Node], second: list[Node], depth: int) -> int:
    return sum([_likeness(x, y, depth) for x, y in zip(first, second, strict=False)])


def _likeness(x: Node, y: Node, depth: int) -> int:
    """How well two scalars would do as neighbouring lanes."""
    if x is y:
        return 3
    if x.op != y.op:
        return 0
    if x.op == ops.LOAD:
        (base, offset), (other_base, other_offset) = split_offset(x.inputs[0]), split_offset(y.inputs[0])
        return 1 if base is not other_base else 4 if 8 * abs(offset - other_offset) == x.type.bits else 2
    if x.pinned or not depth:
        return 1
    orders = [y.inputs, y.inputs[::-1]] if ops.TRAITS[y.op] & ops.COMMUTES else [y.inputs]
    return 1 + max([_pairing(x.inputs, order, depth - 1) for order in orders])
