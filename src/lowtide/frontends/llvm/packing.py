"""Keep the input's vectors in vector registers, where the processor allows. See Note [Packed values].

An instruction is first read lane by lane, as it is for any other shape. If all the lanes that it built
are alike, and the processor has their operations, they are built again as packed nodes.
"""

from collections.abc import Callable
from typing import Final

from lowtide.ir import lanes, ops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Block, Node
from lowtide.ir.packer import NoPackedForm, Pack, Packer
from lowtide.ir.queries import is_floating, split_offset
from lowtide.ir.types import I1, VECTOR_BITS, Type, VectorType

DEEPEST: Final = 12


class Packing:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self.packer = Packer(builder)
        self._packs: dict[tuple[Node, ...], Pack] = {}  # by the leaves that they stand for

    def suits(self, type_: VectorType) -> bool:
        return type_.count > 1 and self.packer.holds(type_.element, type_.count)

    def pack(self, leaves: list[Node]) -> Pack:
        return self._packs.get(tuple(leaves)) or self.packer.pack(leaves)

    def leaves(self, pack: Pack) -> list[Node]:
        """The pack is remembered for them, unless it may need values that they do not.

        That is so where the leaves have been read straight off a register's scalars, and its spare lanes hold others.
        Those need not be at hand everywhere that the leaves are.
        """
        leaves = self.packer.unpack(pack)
        is_full = pack.count >= pack.parts[0].type.lanes
        if is_full or any(lanes.lane(self._builder.graph, *pack.place(n)).op == ops.LANE for n in range(pack.count)):
            self._packs[tuple(leaves)] = pack
        return leaves

    def repacked(self, leaves: list[Node], first_new: int) -> list[Node]:
        """The result of an instruction whose nodes have ids from `first_new` up."""
        if tuple(leaves) not in self._packs and not _are_alike(leaves, first_new):
            return leaves
        try:
            return self.leaves(self._together(leaves, first_new, DEEPEST))
        except NoPackedForm:
            return leaves

    def _together(self, leaves: list[Node], first_new: int, depth: int) -> Pack:
        key = tuple(leaves)
        if key not in self._packs and depth and _are_alike(leaves, first_new):
            operands = [self._together(column, first_new, depth - 1) for column in _columns_of(leaves)]
            self._packs[key] = self.packer.apply(leaves[0].op, leaves[0].type, operands, leaves[0].flags)
        return self.pack(leaves)

    def reinterpret(self, leaves: list[Node], types: list[Type]) -> list[Node] | None:
        if leaves[0].type is not I1 or len(types) > 1 or tuple(leaves) not in self._packs:
            return self.packer.reinterpret(leaves, types, self._packs.get(tuple(leaves)))
        try:
            return [self._builder.from_bits(self.packer.signs(self.pack(leaves)), types[0])]
        except NoPackedForm:
            return None

    def phi(self, block: Block, type_: VectorType) -> tuple[list[Node], Callable[[list[Node]], None]]:
        """Its leaves, and the way to give it its next operand."""
        pack = self.packer.phi(block, type_.element, type_.count)
        return self.leaves(pack), lambda leaves: self.packer.feed(pack, self.pack(leaves))

    def shuffle(self, first: list[Node], second: list[Node], picks: list[int | None]) -> list[Node]:
        return self.leaves(self.packer.permute([self.pack(first), self.pack(second)], picks))

    # A vector that fills only part of a register is often a small struct, in the form that the ABI passes it.
    # Its lanes are accessed one by one unless a vector operation wants them, so that they can be promoted.

    def load(self, type_: VectorType, address: Node, alignment: int) -> list[Node]:
        if type_.element is I1 or (_is_short(type_) and split_offset(address)[0].op == ops.SLOT):
            return self._builder.load_leaves(type_, address, alignment)
        pack = self.packer.load(type_.element, type_.count, address, alignment)
        if not _is_short(type_):
            return self.leaves(pack)
        leaves = self._builder.load_leaves(type_, address, alignment)
        self._packs[tuple(leaves)] = pack
        return leaves

    def store(self, type_: VectorType, leaves: list[Node], address: Node, alignment: int) -> None:
        is_packed = (tuple(leaves) in self._packs and leaves[0].op == ops.LANE) or type_.count > 4
        if type_.element is I1 or (_is_short(type_) and not is_packed):
            self._builder.store_leaves(type_, leaves, address, alignment)
        else:
            self.packer.store(self.pack(leaves), address, alignment)


def _is_short(type_: VectorType) -> bool:
    return type_.element.bits * type_.count < VECTOR_BITS


def _are_alike(nodes: list[Node], first_new: int) -> bool:
    first = nodes[0]
    if not is_floating(first) or first.op == ops.LANE or nodes.count(first) == len(nodes):
        return False
    source = first.inputs[0].type
    return all(x.op == first.op and x.id >= first_new and not x.pinned and x.inputs[0].type is source for x in nodes)


def _columns_of(nodes: list[Node]) -> list[list[Node]]:
    """For each operand of some like operations, that of each. The graph may have commuted them differently."""
    rows = [node.inputs for node in nodes]
    if ops.TRAITS[nodes[0].op] & ops.COMMUTES:
        left, right = map(_kind, rows[0])
        rows = [[x, y] if _kind(x) is left or _kind(y) is right else [y, x] for x, y in rows]
    return [list(column) for column in zip(*rows, strict=True)]


def _kind(node: Node) -> object:
    return node.inputs[0] if node.op == ops.LANE else ops.NAMES[node.op]
