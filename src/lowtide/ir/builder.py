"""A cursor that adds nodes to a block. Readers, passes and lowerings all build through it."""

from collections.abc import Sequence

from lowtide.ir import lanes, ops
from lowtide.ir.attributes import CallSite, Signature, SourceLine
from lowtide.ir.graph import Block, Graph, Node, is_safe_division
from lowtide.ir.layout import alignment_at, store_size
from lowtide.ir.module import Module
from lowtide.ir.types import I1, I64, PACKED, PTR, VOID, Type, integer

Operand = Node | int


def _is_lane_of(whole: Node, offset: int, type_: Type) -> bool:
    return whole.type.is_packed and type_ in PACKED and not 8 * offset % type_.bits


class Builder:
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
        self._anchor = None if node is node.block.end else node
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
        return self.graph.pure(op, I1 if traits & ops.COMPARES else x.type, [x, right], flags)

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
        return self.graph.pure(ops.SELECT, if_true.type, [condition, if_true, if_false])

    def offset(self, pointer: Node, distance: Operand) -> Node:
        if distance == 0:
            return pointer
        step = self.const(I64, distance) if isinstance(distance, int) else distance
        return self.graph.pure(ops.PTRADD, PTR, [pointer, step])

    def convert(self, op: int, x: Node, type_: Type) -> Node:
        return x if x.type is type_ else self.graph.pure(op, type_, [x])

    def resize(self, x: Node, type_: Type, signed: bool = False) -> Node:
        """Truncate or extend an integer."""
        extend = ops.SEXT if signed else ops.ZEXT
        return self.convert(ops.TRUNC if type_.bits < x.type.bits else extend, x, type_)

    def to_bits(self, x: Node) -> Node:
        """Any scalar as the integer of the same width."""
        return self.convert(ops.PTRTOINT if x.type is PTR else ops.BITCAST, x, integer(x.type.bits))

    def from_bits(self, x: Node, type_: Type) -> Node:
        """The scalar whose bit pattern is the low bits of `x`."""
        bits = self.resize(x, integer(type_.bits))
        return self.convert(ops.INTTOPTR if type_ is PTR else ops.BITCAST, bits, type_)

    def splat(self, byte: Node, type_: Type) -> Node:
        """What a load of `type_` gives from memory that is filled with one byte."""
        bits = integer(8 * store_size(type_))
        return self.from_bits(self.mul(self.resize(byte, bits), bits.mask // 0xFF), type_)

    def reinterpret(self, values: list[Node], types: list[Type]) -> list[Node]:
        """Lay `values` side by side as memory would, and read the same bits back as `types`."""
        if self.graph.layout.big_endian:
            return self._regroup(values[::-1], types[::-1])[::-1]
        return self._regroup(values, types)

    def extract(self, whole: Node, offset: int, type_: Type) -> Node:
        """What a load of `type_` would give, `offset` bytes into where `whole` was stored."""
        if whole.type is type_:
            return whole
        if _is_lane_of(whole, offset, type_):
            return lanes.lane(self.graph, lanes.cast(self.graph, whole, PACKED[type_]), 8 * offset // type_.bits)
        return self.from_bits(self.lshr(self._stored_bits(whole), self._bit_position(whole.type, offset, type_)), type_)

    def insert(self, whole: Node, offset: int, part: Node) -> Node:
        """What `whole` would become if `part` were stored `offset` bytes into it."""
        if _is_lane_of(whole, offset, part.type):
            vector = lanes.cast(self.graph, whole, PACKED[part.type])
            scalars = [lanes.lane(self.graph, vector, index) for index in range(vector.type.lanes)]
            scalars[8 * offset // part.type.bits] = part
            return lanes.cast(self.graph, lanes.build(self.graph, scalars), whole.type)
        old, shift = self._stored_bits(whole), self._bit_position(whole.type, offset, part.type)
        new = self._stored_bits(part)
        merged = self.or_(self.and_(old, ~(new.type.mask << shift)), self.shl(self.resize(new, old.type), shift))
        return self.from_bits(merged, whole.type)

    def _stored_bits(self, x: Node) -> Node:
        return self.resize(self.to_bits(x), integer(8 * store_size(x.type)))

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
                source = self.to_bits(values[index])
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
