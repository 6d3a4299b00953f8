"""Copy from where the bytes came from, so that a temporary is no longer read, and `dead-stores` can remove it.

A copy of a copy reads the first one's source. A short copy of what has just been stored becomes stores of those values,
which builds a struct in place, and spares the processor a wide load that would wait for several narrow stores.
Walks are bounded, so the pass is linear.
"""

from typing import Final

from lowtide.analysis.aliasing import Aliasing, Location
from lowtide.analysis.dominators import dominators_of
from lowtide.analysis.memory import LONGEST_WALK, Walker, thread_memory
from lowtide.ir import ops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.layout import alignment_at, store_size
from lowtide.ir.module import Function
from lowtide.ir.types import Type, integer
from lowtide.opt.context import Context

LONGEST_SPLIT: Final = 64  # bytes
MOST_PIECES: Final = 8

Piece = tuple[int, Type, Node | None]  # an offset into a copy, a type, and the value there if it is known


def forward_copies(function: Function, context: Context) -> bool:
    graph = function.body
    copies = [node for block in graph.blocks for node in block.body if _is_fixed_copy(node)]
    if not copies:
        return False
    thread_memory(graph, dominators_of(graph))
    builder, search = context.builder(function), _Search(Aliasing(graph))
    split: list[tuple[Node, list[Piece]]] = []
    redirected: list[tuple[Node, Node, Location]] = []
    for copy in copies:
        if (found := search.original(copy, builder)) is not None:
            redirected.append((copy, found[0], found[1]))
        elif pieces := search.pieces(copy):
            split.append((copy, pieces))
    redirected = [plan for plan in redirected if context.fuel.spend()]
    split = [plan for plan in split if context.fuel.spend()]
    for copy, first, original in redirected:
        graph.scopes.pop(original.root, None)  # it is now read later than it was: see Note [Scopes]
        graph.set_input(copy, 1, builder.offset(original.base, original.offset))
        copy.value = min(copy.value, first.value)
    for copy, pieces in split:
        _split(builder, copy, pieces)
    return bool(redirected or split)


def _is_fixed_copy(node: Node) -> bool:
    return node.op == ops.MEMCPY and not node.aux and node.inputs[2].op == ops.CONST


class _Search:
    """Finds what last wrote the bytes that a copy reads."""

    def __init__(self, aliasing: Aliasing) -> None:
        self._aliasing = aliasing
        self._walker = Walker(aliasing)

    def _last_write(self, reader: Node, location: Location) -> Node:
        assert reader.state is not None
        self._walker.steps_left = LONGEST_WALK // 2
        return self._walker.last_write(reader.state, location)

    def original(self, copy: Node, b: Builder) -> tuple[Node, Location] | None:
        """An earlier copy that wrote all that this one reads, and where those bytes still are in its source."""
        read = Location(copy.inputs[1], copy.inputs[2].value)
        first = self._last_write(copy, read)
        if read.root.op != ops.SLOT or not _is_fixed_copy(first):
            return None
        written = self._aliasing.location(first)
        if not written.covers(read) or (read.offset - written.offset) % max(first.value, 1):
            return None
        original = Location(b.offset(first.inputs[1], read.offset - written.offset), read.size)
        if original.root.op not in (ops.SLOT, ops.PARAM, ops.ADDRESS):  # it may point into a slot whose life has ended
            return None
        is_intact = self._last_write(copy, original) is self._last_write(first, original)
        is_apart = not self._aliasing.may_overlap(original, self._aliasing.location(copy))
        return (first, original) if is_intact and is_apart else None

    def pieces(self, copy: Node) -> list[Piece]:
        """A short copy in pieces, if the values of most are known."""
        size, offset = copy.inputs[2].value, 0
        found: list[Piece] = []
        while offset < size <= LONGEST_SPLIT and len(found) < MOST_PIECES:
            found.append(self._piece(copy, offset, size - offset))
            offset += store_size(found[-1][1])
            if len(found) == 2 and found[0][2] is None and found[1][2] is None:
                break
        known = sum([value is not None for _, _, value in found])
        return found if offset == size and 2 * known >= len(found) else []

    def _piece(self, copy: Node, offset: int, room: int) -> Piece:
        """The value that was stored at an offset, or else the widest aligned integer to load there."""
        size = min(alignment_at(8, offset), 1 << room.bit_length() - 1)
        read = Location(copy.inputs[1], size)
        read.offset += offset
        store = self._last_write(copy, read)
        if store.op == ops.STORE:
            written, value = self._aliasing.location(store), store.inputs[1]
            is_exact = written.base is read.base and written.offset == read.offset and value.type.bits % 8 == 0
            if is_exact and written.size <= size:
                return offset, value.type, value
            if written.base is read.base and written.offset > read.offset:
                return self._piece(copy, offset, written.offset - read.offset)
        return offset, integer(8 * size), None


def _split(b: Builder, copy: Node, pieces: list[Piece]) -> None:
    destination, source, _ = copy.inputs
    b.before(copy)
    values = [x or b.load(type_, b.offset(source, at), alignment_at(copy.value, at)) for at, type_, x in pieces]
    for (at, _, _), value in zip(pieces, values, strict=True):
        b.store(b.offset(destination, at), value, alignment_at(copy.value, at))
    b.graph.remove(copy)
