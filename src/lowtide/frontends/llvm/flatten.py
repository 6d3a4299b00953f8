"""Do operations on structs, arrays and vectors in terms of their leaves."""

from bisect import bisect_right
from itertools import accumulate

from lowtide.ir import ops, vectors
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.types import I32, I64, PTR, ArrayType, SequenceType, StructType, Type


class Members:
    """Finds the members of aggregates among their leaves, in time that does not grow with a struct's length."""

    def __init__(self) -> None:
        self._starts: dict[StructType, list[int]] = {}

    def numbered(self, type_: Type, number: int) -> tuple[Type, int] | None:
        """A member's type and the linear index of its first leaf, if there is such a member."""
        if isinstance(type_, StructType) and number < len(type_.fields):
            return type_.fields[number], self._starts_of(type_)[number]
        if isinstance(type_, ArrayType) and number < type_.count:
            return type_.element, number * type_.element.leaf_count
        return None

    def holding(self, type_: Type, leaf: int) -> tuple[Type, int, int]:
        """The type and the number of the member that holds a leaf, and the leaf's index within it."""
        if isinstance(type_, SequenceType):
            return type_.element, leaf // type_.element.leaf_count, leaf % type_.element.leaf_count
        assert isinstance(type_, StructType)
        starts = self._starts_of(type_)
        number = bisect_right(starts, leaf) - 1
        return type_.fields[number], number, leaf - starts[number]

    def _starts_of(self, struct: StructType) -> list[int]:
        if struct not in self._starts:
            self._starts[struct] = [0, *accumulate(field.leaf_count for field in struct.fields)]
        return self._starts[struct]


def member_type(type_: Type, number: int) -> Type:
    if isinstance(type_, SequenceType):
        return type_.element
    assert isinstance(type_, StructType)
    return type_.fields[number]


def convert(builder: Builder, op: int, value: Node, scalar: Type) -> Node:
    """Convert one leaf. Pointers convert through i64."""
    if op == ops.PTRTOINT:
        return builder.resize(builder.convert(op, value, I64), scalar)
    if op == ops.INTTOPTR:
        return builder.convert(op, builder.resize(value, I64), PTR)
    return builder.convert(op, value, scalar)


def _is_lane(builder: Builder, index: Node, lane: int) -> Node:
    return builder.binary(ops.EQ, builder.resize(index, I64), lane)


def extract_lane(builder: Builder, leaves: list[Node], index: Node) -> Node:
    """An element of a vector, which may be flattened."""
    graph, first = builder.graph, leaves[0]
    if index.op == ops.CONST and first.type.is_vector:
        return vectors.lane(graph, first, index.value % first.type.lanes)
    if index.op == ops.CONST:
        return leaves[index.value % len(leaves)]
    chosen, *others = vectors.scalars(graph, leaves)
    for lane, other in enumerate(others, 1):
        chosen = builder.select(_is_lane(builder, index, lane), other, chosen)
    return chosen


def insert_lane(builder: Builder, leaves: list[Node], value: Node, index: Node) -> list[Node]:
    """The leaves of a vector, which may be flattened, with one element replaced."""
    graph, type_ = builder.graph, leaves[0].type
    if not type_.is_vector:
        return [builder.select(_is_lane(builder, index, lane), value, old) for lane, old in enumerate(leaves)]
    if index.op == ops.CONST:
        return [vectors.insert(graph, leaves[0], index.value % type_.lanes, value)]
    numbers = vectors.constant(graph, type_.with_lane(I32), range(type_.lanes))
    is_there = builder.binary(ops.EQ, numbers, builder.broadcast(builder.resize(index, I32), type_))
    return [builder.select(is_there, builder.broadcast(value, type_), leaves[0])]
