"""Add nodes to a graph. Readers, passes and lowerings all build through here."""

from collections.abc import Sequence

from lowtide.ir import ops, vectors
from lowtide.ir.attributes import CallSite, Signature, SourceLine
from lowtide.ir.graph import Block, Graph, Node, is_safe_division
from lowtide.ir.layout import alignment_at, store_size
from lowtide.ir.module import Module
from lowtide.ir.types import F16, I1, I16, I64, PTR, VOID, Type, integer, vector

Operand = Node | int


def _as_lanes(whole: Type, offset: int, part: Type) -> Type | None:
    """The vector that a value is best seen as, for an access to a part of it to be one to some of its lanes."""
    size = part.lane.bits
    if not whole.is_vector or size < 8 or whole.bits % size or 8 * offset % size or part.bits == whole.bits:
        return None
    lanes = vector(part.lane, whole.bits // size)
    return lanes if lanes.is_vector else None


class Builder:
    """A cursor in a graph: pinned nodes go at the end of its block, or ahead of one node."""

    def __init__(self, module: Module, graph: Graph) -> None:
        self.module = module
        self.graph = graph
        self.block = graph.entry
        self.line: SourceLine | None = None
        self._anchor: Node | None = None

    def at_end(self, block: Block) -> "Builder":
        self.block, self._anchor = block, None
        return self

    def before(self, node: Node) -> "Builder":
        """Build ahead of a pinned node. The block's body shows it after `Graph.tidy`."""
        self.block, self.line = node.block, node.line
        self._anchor = None if node is node.block.terminator else node
        return self

    # Pure values. A Python integer stands for a constant of the other operand's type.

    def const(self, type_: Type, value: int) -> Node:
        return self.graph.const(type_, value)

    def unary(self, op: int, x: Node, flags: int = 0) -> Node:
        return self.graph.pure(op, x.type, [x], flags)

    def binary(self, op: int, x: Node, y: Operand, flags: int = 0) -> Node:
        right = self.graph.const(x.type, y) if isinstance(y, int) else y
        traits = ops.TRAITS[op]
        if traits & ops.TRAPS and not is_safe_division(op, right):
            return self.pinned(op, x.type, [x, right])
        return self.graph.pure(op, x.type.with_lane(I1) if traits & ops.COMPARES else x.type, [x, right], flags)

    def add(self, x: Node, y: Operand) -> Node:
        return self.binary(ops.ADD, x, y)

    def sub(self, x: Node, y: Operand) -> Node:
        return self.binary(ops.SUB, x, y)

    def mul(self, x: Node, y: Operand) -> Node:
        return self.binary(ops.MUL, x, y)

    def and_(self, x: Node, y: Operand) -> Node:
        return self.binary(ops.AND, x, y)

    def or_(self, x: Node, y: Operand) -> Node:
        return self.binary(ops.OR, x, y)

    def xor(self, x: Node, y: Operand) -> Node:
        return self.binary(ops.XOR, x, y)

    def shl(self, x: Node, y: Operand) -> Node:
        return x if y == 0 else self.binary(ops.SHL, x, y)

    def lshr(self, x: Node, y: Operand) -> Node:
        return x if y == 0 else self.binary(ops.LSHR, x, y)

    def ashr(self, x: Node, y: Operand) -> Node:
        return x if y == 0 else self.binary(ops.ASHR, x, y)

    def negate(self, x: Node) -> Node:
        return self.sub(self.const(x.type, 0), x)

    def is_negative(self, x: Node) -> Node:
        return self.binary(ops.SLT, x, 0)

    def select(self, condition: Node, if_true: Node, if_false: Node) -> Node:
        if if_true.type.is_vector:
            condition = self.broadcast(condition, if_true.type)
        return self.graph.pure(ops.SELECT, if_true.type, [condition, if_true, if_false])

    def offset(self, pointer: Node, distance: Operand) -> Node:
        if distance == 0:
            return pointer
        step = self.const(pointer.type.with_lane(I64), distance) if isinstance(distance, int) else distance
        return self.graph.pure(ops.PTRADD, pointer.type, [pointer, step])

    def convert(self, op: int, x: Node, type_: Type) -> Node:
        """Convert a scalar, or each lane of a vector, to a scalar type or to the lanes of a vector type."""
        type_ = x.type.with_lane(type_.lane)
        return x if x.type is type_ else self.graph.pure(op, type_, [x])

    def broadcast(self, x: Node, like: Type) -> Node:
        """A scalar in each lane of a vector of that shape. A value of that shape already is left as it is."""
        return x if x.type.lanes == like.lanes else vectors.splat(self.graph, x, like.lanes)

    def resize(self, x: Node, type_: Type, signed: bool = False) -> Node:
        """Truncate or extend an integer."""
        extend = ops.SEXT if signed else ops.ZEXT
        return self.convert(ops.TRUNC if type_.lane.bits < x.type.lane.bits else extend, x, type_)

    def to_bits(self, x: Node) -> Node:
        """Reinterpret any scalar as the integer of the same width."""
        return self.convert(ops.PTRTOINT if x.type.lane is PTR else ops.BITCAST, x, integer(x.type.lane.bits))

    def from_bits(self, x: Node, type_: Type) -> Node:
        """The value whose bit pattern is the low bits of `x`: lane by lane if that is a vector, and else whole."""
        if type_.is_vector and not x.type.is_vector:
            return self.cast(self.resize(x, integer(type_.bits)), type_)
        bits = self.resize(x, integer(type_.lane.bits))
        return self.convert(ops.INTTOPTR if type_.lane is PTR else ops.BITCAST, bits, type_)

    def cast(self, x: Node, type_: Type) -> Node:
        """The same bits as another type of the same width, as a store and a load would give."""
        if x.type is type_:
            return x
        if type_.lane is PTR:
            return self.convert(ops.INTTOPTR, self.cast(x, type_.with_lane(I64)), PTR)
        return vectors.cast(self.graph, self.to_bits(x) if x.type.lane is PTR else x, type_)

    def filled(self, byte: Node, type_: Type) -> Node:
        """What a load of `type_` gives from memory that is filled with one byte."""
        if type_.is_vector:
            return self.broadcast(self.filled(byte, type_.lane), type_)
        bits = integer(8 * store_size(type_))
        return self.from_bits(self.mul(self.resize(byte, bits), bits.mask // 0xFF), type_)

    def reinterpret(self, values: list[Node], types: list[Type]) -> list[Node]:
        """Lay `values` side by side as memory would, and read the same bits back as `types`."""
        if len(values) == len(types) == 1 and values[0].type.bits == types[0].bits:
            return [self.cast(values[0], types[0])]
        if len(values) == 1 and values[0].type.is_vector and set(types) == {F16}:  # a vector, though it is flattened
            words = self.cast(values[0], vector(I16, len(types)))
            return [self.cast(x, F16) for x in vectors.scalars(self.graph, [words])]
        if len(types) == 1 and types[0].is_vector and all(x.type is F16 for x in values):
            return [self.cast(vectors.build(self.graph, [self.to_bits(x) for x in values]), types[0])]
        if self.graph.layout.big_endian:
            return self._regroup(values[::-1], types[::-1])[::-1]
        return self._regroup(values, types)

    def extract(self, whole: Node, offset: int, type_: Type) -> Node:
        """What a load of `type_` would give, `offset` bytes into where `whole` was stored."""
        if whole.type is type_:
            return whole
        if whole.type.bits == type_.bits and (whole.type.is_vector or type_.is_vector):
            return self.cast(whole, type_)
        if lanes := _as_lanes(whole.type, offset, type_):
            return vectors.extract(self.graph, self.cast(whole, lanes), 8 * offset // type_.lane.bits, type_.lanes)
        return self.from_bits(self.lshr(self._stored_bits(whole), self._bit_position(whole.type, offset, type_)), type_)

    def insert(self, whole: Node, offset: int, part: Node) -> Node:
        """What `whole` would become if `part` were stored `offset` bytes into it."""
        if lanes := _as_lanes(whole.type, offset, part.type):
            changed = vectors.insert(self.graph, self.cast(whole, lanes), 8 * offset // part.type.lane.bits, part)
            return self.cast(changed, whole.type)
        old, shift = self._stored_bits(whole), self._bit_position(whole.type, offset, part.type)
        new = self._stored_bits(part)
        merged = self.or_(self.and_(old, ~(new.type.mask << shift)), self.shl(self.resize(new, old.type), shift))
        return self.from_bits(merged, whole.type)

    def _stored_bits(self, x: Node) -> Node:
        return self.resize(self.cast(x, integer(x.type.bits)), integer(8 * store_size(x.type)))

    def _bit_position(self, whole: Type, offset: int, part: Type) -> int:
        return 8 * (store_size(whole) - store_size(part) - offset if self.graph.layout.big_endian else offset)

    def _regroup(self, values: list[Node], types: list[Type]) -> list[Node]:
        results = []
        index = used = 0
        for type_ in types:
            whole, filled = integer(type_.bits), 0
            if not used and values[index].type is type_:
                results.append(values[index])
                index += 1
                continue
            bits: Node | None = None
            while bits is None or filled < whole.bits:
                source = self.cast(values[index], integer(values[index].type.bits))
                part = self.shl(self.resize(self.lshr(source, used), whole), filled)
                bits = part if bits is None else self.or_(bits, part)
                taken = min(source.type.bits - used, whole.bits - filled)
                filled, used = filled + taken, used + taken
                if used == source.type.bits:
                    index, used = index + 1, 0
            results.append(self.from_bits(bits, type_))
        return results

    # Pinned nodes.

    def pinned(self, op: int, type_: Type, inputs: list[Node], value: int = 0, aux: object = None) -> Node:
        node = self.graph.new_node(op, type_, inputs, self.block)
        node.value, node.aux, node.line = value, aux, self.line
        if self._anchor is None:
            self.block.body.append(node)
        else:
            self.graph.insert_before(self._anchor, node)
        return node

    def load(self, type_: Type, address: Node, alignment: int) -> Node:
        return self.pinned(ops.LOAD, type_, [address], alignment)

    def store(self, address: Node, value: Node, alignment: int) -> Node:
        return self.pinned(ops.STORE, VOID, [address, value], alignment)

    def load_leaves(self, type_: Type, address: Node, alignment: int, ordering: str | None = None) -> list[Node]:
        """Load a value of any type. `ordering` is an atomic one, or "volatile"."""
        op = ops.LOAD if ordering is None else ops.ORDERED_LOAD
        leaves = []
        for offset, accessed, held in self.graph.layout.pieces(type_):
            value = self.pinned(op, accessed, [self.offset(address, offset)], alignment_at(alignment, offset), ordering)
            leaves += self.reinterpret([value], held)
        return leaves

    def store_leaves(
        self, type_: Type, leaves: list[Node], address: Node, alignment: int, ordering: str | None = None
    ) -> None:
        op, start = ops.STORE if ordering is None else ops.ORDERED_STORE, 0
        for offset, accessed, held in self.graph.layout.pieces(type_):
            [value] = self.reinterpret(leaves[start : start + len(held)], [accessed])
            self.pinned(op, VOID, [self.offset(address, offset), value], alignment_at(alignment, offset), ordering)
            start += len(held)

    def copy_memory(self, destination: Node, source: Node, size: int, alignment: int) -> Node:
        return self.pinned(ops.MEMCPY, VOID, [destination, source, self.const(I64, size)], alignment, False)

    def results(self, producer: Node, types: list[Type]) -> list[Node]:
        return [self.pinned(ops.RESULT, type_, [producer], index) for index, type_ in enumerate(types)]

    def call(self, site: CallSite, callee: Node, arguments: Sequence[Node]) -> list[Node]:
        node = self.pinned(ops.CALL, VOID, [callee, *arguments], aux=site)
        return self.results(node, site.signature.result.type.leaves())

    def call_library(self, name: str, result: Type, arguments: Sequence[Node], pure: bool = False) -> list[Node]:
        signature = Signature.of(result, *(argument.type for argument in arguments))
        attributes = frozenset(["nounwind", "readnone", "willreturn"] if pure else ["nounwind"])
        callee = self.graph.address(self.module.library_function(name))
        return self.call(CallSite(signature, attributes), callee, arguments)

    # Terminators.

    def terminate(self, op: int, inputs: list[Node], succs: list[Block], aux: object = None) -> Node:
        node = self.graph.terminate(self.block, op, inputs, succs)
        node.aux, node.line = aux, self.line
        return node

    def jump(self, target: Block) -> None:
        self.terminate(ops.JUMP, [], [target])

    def branch(self, condition: Node, if_true: Block, if_false: Block, probability: float | None = None) -> None:
        if if_true is if_false:
            self.jump(if_true)
        else:
            self.terminate(ops.BRANCH, [condition], [if_true, if_false], probability)
