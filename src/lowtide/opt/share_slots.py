"""Let frame slots that are never in use at once share their memory. Bounded searches keep it linear.

Note [Scopes]
Lifetime markers never enter the graph, where they would be in every pass's way. They are read once,
into a note for each slot of the others that it is alive with. That stays true, since no pass moves a
store to a slot past another access, drops one for writing what is there already, or lets a load cross a
write to its object. The slots that an inlined call brings live only during that call: they may overlap
those of any other call, and no slot of the caller's own. The exceptions are the transformation of a
nest and the forwarding of a copy. They drop the notes of the slots that they access, which are then alive throughout.
"""

from operator import or_
from typing import Final

from lowtide.analysis.dataflow import solve
from lowtide.ir import cfg, ops
from lowtide.ir.attributes import Scope
from lowtide.ir.graph import Block, Graph, Node, latest
from lowtide.ir.layout import align_up
from lowtide.ir.module import Function
from lowtide.opt.context import Context

MOST_MARKED: Final = 4096  # slots; beyond that the bit sets would grow quadratically
CELLS_TRIED: Final = 32
STRICTEST_ALIGNMENT: Final = 16


def note_scopes(function: Function, context: Context) -> bool:
    """Turn the lifetime markers into scopes, which changes no code. Needs the blocks as they were read."""
    graph = function.body
    if not graph.lifetime_markers:
        return False
    markers, graph.lifetime_markers = graph.lifetime_markers, []
    numbers = {slot: number for number, slot in enumerate(dict.fromkeys(latest(slot) for _, slot, _ in markers))}
    if not 1 < len(numbers) <= MOST_MARKED or any(slot.op != ops.SLOT for slot in numbers):
        return False
    events: dict[Block, list[tuple[int, bool]]] = {}
    for block, slot, starts in markers:
        events.setdefault(block, []).append((numbers[latest(slot)], starts))
    companions = _companions(graph, events, len(numbers))
    for slot, number in numbers.items():
        if companions[number]:  # or else it never starts, and is alive throughout
            graph.scopes[slot] = Scope((), number, companions[number])
    return False


def _companions(graph: Graph, events: dict[Block, list[tuple[int, bool]]], count: int) -> list[int]:
    """For each slot, the set of slots that may be alive once it has started."""
    companions = [0] * count

    def flow(block: Block, alive: int) -> list[tuple[Block, int]]:
        for number, starts in events.get(block, ()):
            alive = alive | 1 << number if starts else alive & ~(1 << number)
            companions[number] |= alive if starts else 0
        return [(succ, alive) for succ in block.succs]

    solve(cfg.reverse_post_order(graph), {graph.entry: 0}, flow, or_)
    return companions


def share_slots(function: Function, context: Context) -> bool:
    """Merge the slots into one, in which those that are never alive together overlap.

    That hides which object is which, so it must come after all else.
    """
    graph = function.body
    slots = [slot for slot in graph.slots if slot.uses and slot.slot_alignment <= STRICTEST_ALIGNMENT]
    changed = False
    for flags in [] if graph.calls_setjmp else sorted({slot.flags for slot in slots}):
        changed |= _share(function, [slot for slot in slots if slot.flags == flags], context)
    return changed


def _share(function: Function, slots: list[Node], context: Context) -> bool:
    """Merge slots that have the same flags, which say where a stack protector wants them."""
    graph = function.body
    if len(slots) < 2:
        return False
    by_calls: dict[tuple[int, ...], list[Node]] = {}
    for slot in sorted(slots, key=lambda slot: -slot.value):
        by_calls.setdefault(graph.scope_of(slot).calls, []).append(slot)
    offsets: dict[Node, int] = {}
    ends: dict[tuple[int, ...], int] = {}
    for calls in sorted(by_calls):
        start = max([0, *(ends.get(calls[:depth], 0) for depth in range(len(calls)))])
        ends[calls] = overlap_slots(graph, by_calls[calls], start, offsets)
    size = max(ends.values())
    if size < sum(slot.value for slot in slots) and context.fuel.spend():
        builder, whole = context.builder(function), graph.slot(size, max(slot.slot_alignment for slot in slots))
        whole.flags = slots[0].flags
        for slot in slots:
            graph.replace(slot, builder.offset(whole, offsets[slot]))
        graph.slots = [slot for slot in graph.slots if slot.op != ops.DEAD]
        return True
    return False


def overlap_slots(graph: Graph, largest_first: list[Node], start: int, offsets: dict[Node, int]) -> int:
    """Lay out the slots of one function, and give their end. Those in one cell overlap."""
    cells: list[list[Node]] = []
    for slot in largest_first:
        scope = graph.scope_of(slot)
        for cell in cells[-CELLS_TRIED:]:
            if len(cell) < CELLS_TRIED and all(scope.is_apart_from(graph.scope_of(other)) for other in cell):
                cell.append(slot)
                break
        else:
            cells.append([slot])
    for cell in reversed(cells):
        start = align_up(start, max(slot.slot_alignment for slot in cell))
        offsets |= dict.fromkeys(cell, start)
        start += max(cell[0].value, 1)
    return start
