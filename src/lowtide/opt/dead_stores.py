"""Remove stores that nothing can read.

Those are the stores that every path overwrites before it reads them, those to a slot that no path reads
again, and all those to a slot that is never read. One walk backwards, which assumes the worst of a way
round a loop, and a bounded window keep the pass linear.
"""

from typing import Final

from lowtide.analysis.aliasing import Aliasing, Location, is_plain_write
from lowtide.analysis.captures import PointerUses
from lowtide.analysis.dominators import dominators_of
from lowtide.ir import ops
from lowtide.ir.graph import Block, Graph, Node
from lowtide.ir.module import Function
from lowtide.ir.queries import derived_uses
from lowtide.opt.context import Context

WINDOW: Final = 32
MOST_SLOTS: Final = 256  # that are followed one by one

# What lies ahead of a point: the places that are written before they are read, and the set of slots that may be read.
Ahead = tuple[list[Location], int]
_UNKNOWN: Final[Ahead] = [], -1


def remove_dead_stores(function: Function, context: Context) -> bool:
    graph = function.body
    dead = [store for slot in graph.slots for store in _stores_if_never_read(slot)]
    dead = [store for store in dict.fromkeys(dead + _DeadStoreSearch(graph).run()) if context.fuel.spend()]
    for store in dead:
        graph.remove(store)
    return bool(dead)


def _stores_if_never_read(slot: Node) -> list[Node]:
    uses = derived_uses(slot)
    is_only_written = all(is_plain_write(user) and user.inputs[1] is not pointer for user, pointer in uses)
    return [user for user, _ in uses] if is_only_written else []


class _DeadStoreSearch:
    """A walk backwards through the blocks that collects the stores which are overwritten or never read again."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._aliasing = Aliasing(graph)
        self._bits = {slot: 1 << min(index, MOST_SLOTS) for index, slot in enumerate(graph.slots)}
        self._exposed = 0  # the slots that any call, or any pointer, may reach
        self._given: dict[
            Node, int
        ] = {}  # the others that each call is lent, or that each phi or select may point into
        for slot, bit in self._bits.items():
            uses = PointerUses(slot)
            if uses.is_captured or graph.calls_setjmp:
                self._exposed |= bit
            for user in (*uses.loans, *uses.merges):
                self._given[user] = self._given.get(user, 0) | bit
        self._dead: list[Node] = []

    def run(self) -> list[Node]:
        ahead_of = [_UNKNOWN] * self._graph.block_count
        for block in reversed(dominators_of(self._graph).order):
            written, slots = ahead_of[block.succs[0].id] if block.succs else ([], 0)
            for succ in block.succs[1:]:
                others, more = ahead_of[succ.id]
                if written and written is not others:
                    written = [place for place in written if _is_covered(place, others)]
                slots |= more
            ahead_of[block.id] = self._through(block, written, slots)
        return self._dead

    def _through(self, block: Block, written: list[Location], slots: int) -> Ahead:
        """Step backwards through a block, noting its dead stores. Gives what lies ahead of its start."""
        aliasing = self._aliasing
        for node in (block.terminator, *reversed(block.body)):
            read = None
            if is_plain_write(node):
                place = aliasing.location(node)
                if _is_slot_outside(place, self._bits, slots) or _is_covered(place, written):
                    self._dead.append(node)
                    continue
                written = [place, *written[: WINDOW - 1]]
                if node.op == ops.MEMCPY or node.op == ops.MEMMOVE:
                    read = Location(node.inputs[1], place.size)
            elif node.op == ops.LOAD:
                read = aliasing.location(node)
            elif ops.TRAITS[node.op] & ops.EFFECT:
                reached = self._exposed | self._given.get(node, 0)
                written = [place for place in written if _is_slot_outside(place, self._bits, reached)]
                slots |= reached
            if read is not None:
                if written:
                    written = [place for place in written if not aliasing.may_overlap(place, read)]
                slots |= self._slots_behind(read.root)
        return written, slots

    def _slots_behind(self, root: Node) -> int:
        """The set of slots that a pointer may point into."""
        if root.op == ops.PARAM or root.op == ops.ADDRESS:
            return 0
        return -1 if root.op == ops.PTRADD else self._bits.get(root, self._exposed | self._given.get(root, 0))


def _is_slot_outside(place: Location, bits: dict[Node, int], slots: int) -> bool:
    return place.root in bits and not bits[place.root] & slots


def _is_covered(place: Location, written: list[Location]) -> bool:
    for other in written:
        if other.base is place.base and other.covers(place):
            return True
    return False
