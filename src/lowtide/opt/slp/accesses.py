"""Find the stretches of loads and stores that no other effect interrupts, and merge adjacent accesses within them.

A vector load takes the place of the first of its scalars, and a vector store that of the last. So loads only move up
and stores down, which type-based aliasing permits: see Note [Tags and changes of type].
"""

from typing import Final

from lowtide.analysis.aliasing import Aliasing, Location
from lowtide.ir import ops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Block, Node
from lowtide.ir.layout import next_power_of_two
from lowtide.ir.queries import split_offset
from lowtide.ir.types import F32, F64, I8, I16, I32, I64, PTR, vector

LONGEST_STRETCH: Final = 400  # of accesses, which keeps the pass linear
ELEMENTS: Final = (I8, I16, I32, I64, PTR, F32, F64)

Stretch = list[Node]


def stretches_of(block: Block) -> list[Stretch]:
    """A block's stretches of at least two accesses."""
    found: list[Stretch] = [[]]
    for node in block.body:
        is_access = node.op == ops.LOAD or node.op == ops.STORE
        if found[-1] and (not is_access or len(found[-1]) == LONGEST_STRETCH):
            found.append([])
        if is_access:
            found[-1].append(node)
    return [stretch for stretch in found if len(stretch) > 1]


def adjacent_stores(stretch: Stretch) -> list[list[Node]]:
    """The runs of two or more stores of one type to consecutive addresses, each in order of address."""
    groups: dict[tuple[Node, object], dict[int, Node]] = {}
    for node in stretch:
        if node.op == ops.STORE and node.inputs[1].type in ELEMENTS:
            base, offset = split_offset(node.inputs[0])
            groups.setdefault((base, node.inputs[1].type), {})[offset] = node
    runs: list[list[Node]] = []
    for by_offset in groups.values():
        by_end: dict[int, list[Node]] = {}  # stores may overlap, so several runs may be open at once
        for offset in sorted(by_offset):
            store, run = by_offset[offset], by_end.pop(offset, [])
            if not run:
                runs.append(run)
            run.append(store)
            by_end[offset + store.inputs[1].type.bits // 8] = run
    return [run for run in runs if len(run) > 1]


class Accesses:
    """Merges the loads and stores of one function."""

    def __init__(self, builder: Builder, stretches: list[Stretch]) -> None:
        self._b = builder
        self._aliasing = Aliasing(builder.graph)
        self._stretches = {access: stretch for stretch in stretches for access in stretch}

    def can_merge_stores(self, stores: list[Node]) -> bool:
        """Whether each may move down to the last."""
        aliasing, moving = self._aliasing, []
        for node in self._from_first_to_last(stores):
            place = aliasing.location(node)
            conflicts = aliasing.may_feed if node.op == ops.LOAD else aliasing.may_overlap
            if node in stores:
                moving.append(place)
            elif any(conflicts(written, place) for written in moving):
                return False
        return True

    def merge_stores(self, stores: list[Node], value: Node) -> Node:
        """Store the vector of their values. The caller removes them."""
        last = self._from_first_to_last(stores)[-1]
        return self._listed(self._b.before(last).store(stores[0].inputs[0], value, stores[0].value), last)

    def vector_load(self, loads: list[Node]) -> tuple[Node, list[int]] | None:
        """One load that reads what all of these do, if there can be one, and the lane of each in it."""
        stretch, type_ = self._stretches.get(loads[0]), loads[0].type
        places, size = [self._aliasing.location(load) for load in loads], type_.bits // 8
        base, offsets = places[0].base, [place.offset for place in places]
        if stretch is None or type_ not in ELEMENTS or any(self._stretches.get(x) is not stretch for x in loads):
            return None
        if any(place.base is not base or (place.offset - offsets[0]) % size for place in places):
            return None
        count = max(2, next_power_of_two((max(offsets) - min(offsets)) // size + 1))
        lowest = self._lowest_of_run(loads[0], offsets, count) if count <= 2 * len(loads) else None
        if lowest is None:
            return None
        whole = Location(lowest.inputs[0], count * size)
        merged = self._existing(whole, loads) or self._new_load(whole, loads, lowest.value)
        return None if merged is None else (merged, [(offset - whole.offset) // size for offset in offsets])

    def _lowest_of_run(self, model: Node, offsets: list[int], count: int) -> Node | None:
        """The first of so many adjacent loads that include the offsets. A vector reads only what the scalars did."""
        base, size = self._aliasing.location(model).base, model.type.bits // 8
        loads = [node for node in self._stretches[model] if node.op == ops.LOAD and node.type is model.type]
        by_offset = {place.offset: x for x in loads if (place := self._aliasing.location(x)).base is base}
        for start in range(max(offsets) - (count - 1) * size, min(offsets) + 1, size):
            if all(start + index * size in by_offset for index in range(count)):
                return by_offset[start]
        return None

    def _existing(self, whole: Location, loads: list[Node]) -> Node | None:
        """A vector load that has been made already, no later than the last of the scalars."""
        stretch = self._stretches[loads[0]]
        for node in stretch[: max(map(stretch.index, loads))]:
            if node.op == ops.LOAD and node.type.lane is loads[0].type and node.type.bits == 8 * whole.size:
                if whole.covers(self._aliasing.location(node)) and self._read_alike([node, *loads]):
                    return node
        return None

    def _new_load(self, whole: Location, loads: list[Node], alignment: int) -> Node | None:
        first, b = self._from_first_to_last(loads)[0], self._b
        if not self._read_alike(loads) or self._would_stall(whole, first):
            return None
        type_ = vector(first.type, 8 * whole.size // first.type.bits)
        return self._listed(b.before(first).load(type_, b.offset(whole.base, whole.offset), alignment), first)

    def _read_alike(self, loads: list[Node]) -> bool:
        """Whether each would read the same if it moved up to the first."""
        aliasing, written = self._aliasing, []
        for node in self._from_first_to_last(loads):
            if node.op == ops.STORE:
                written.append(aliasing.location(node))
            elif node in loads and any(aliasing.may_feed(place, aliasing.location(node)) for place in written):
                return False
        return True

    def _would_stall(self, whole: Location, first: Node) -> bool:
        """Whether a load might have to wait for narrower stores, which a processor cannot forward to it.

        Stores that follow it count, since the code may run again, unless they fill it and so may be merged in turn.
        """
        stretch, aliasing = self._stretches[first], self._aliasing
        position, filled = stretch.index(first), 0
        for index, node in enumerate(stretch):
            if node.op == ops.STORE and (place := aliasing.location(node)).base is whole.base:
                if aliasing.may_overlap(place, whole) and not place.covers(whole):
                    if index < position:
                        return True
                    filled += place.size
        return whole.root.op == ops.SLOT or filled % whole.size != 0

    def _from_first_to_last(self, accesses: list[Node]) -> list[Node]:
        stretch = self._stretches[accesses[0]]
        positions = [stretch.index(access) for access in accesses]
        return [node for node in stretch[min(positions) : max(positions) + 1] if node.op != ops.DEAD]

    def _listed(self, access: Node, anchor: Node) -> Node:
        stretch = self._stretches[access] = self._stretches[anchor]
        stretch.insert(stretch.index(anchor), access)
        return access

    def unlist(self, access: Node) -> None:
        """Forget an access that is about to be removed."""
        if access in self._stretches:
            self._stretches.pop(access).remove(access)
