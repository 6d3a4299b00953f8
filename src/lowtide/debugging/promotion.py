"""Follow the variables that lived in slots, once those have been promoted to values."""

from typing import NamedTuple

from lowtide.debugging.assignments import Assignment, Event, add_states
from lowtide.debugging.steps import DEREFERENCE
from lowtide.debugging.table import Binding, Piece, Point, VariableTable, table_of
from lowtide.ir import ops
from lowtide.ir.graph import Block, Graph, Node, latest


class PromotedPart(NamedTuple):
    """A range of a slot's bytes that has become values."""

    slot: Node
    start: int
    end: int
    stores: list[Node]
    at_entry: dict[Block, Node]  # its value there, for the blocks that have needed it


def note_promotion(graph: Graph, parts: list[PromotedPart], stored: dict[Node, Node]) -> None:
    """Turn homes into assignments. `stored` has a part's value after each store, which must still be in its block."""
    table = table_of(graph)
    homes = _take_homes(table, {part.slot for part in parts})
    assigned: dict[Node, list[Assignment]] = {}
    part_of: dict[Piece, tuple[PromotedPart, Binding]] = {}
    for part in parts:
        for home, binding, offset in homes.get(part.slot, []):
            if (piece := _piece_in(home, binding, part.start - offset, part.end - part.start)) is not None:
                part_of[piece] = part, binding
                for store in part.stores:
                    assigned.setdefault(store, []).append(Assignment(piece, _bind(table, stored[store], binding)))

    def phi_of(piece: Piece, block: Block) -> Binding | None:
        part, home = part_of[piece]
        phi = part.at_entry.get(block)
        return None if phi is None else _bind(table, phi, home)

    table.follow_replacements()
    add_states(graph, _events(table, graph, assigned), phi_of)


def _take_homes(table: VariableTable, slots: set[Node]) -> dict[Node, list[tuple[Piece, Binding, int]]]:
    """Remove the homes that lie in some slots. Gives those that can be trusted, each with its offset."""
    homes: dict[Node, list[tuple[Piece, Binding, int]]] = {}
    for piece, binding in list(table.homes.items()):
        place = binding.value.in_slot()
        if place is not None and place[0] in slots:
            del table.homes[piece]
            if not binding.value.is_stale:
                homes.setdefault(place[0], []).append((piece, binding, place[1]))
    return homes


def _piece_in(home: Piece, binding: Binding, offset: int, size: int) -> Piece | None:
    """What some bytes of a home decide: those bytes of the variable, or all of it if they are its address."""
    if binding.steps:
        return home if binding.steps.startswith(DEREFERENCE) and (offset, size) == (0, 8) else None
    if offset < 0 or offset + size > home.size:
        return None
    return Piece(home.variable, home.scope, home.offset + offset, size, home.whole)


def _bind(table: VariableTable, node: Node, home: Binding) -> Binding:
    return Binding(table.value_of(latest(node)), home.steps.removeprefix(DEREFERENCE), bool(home.steps))


def _events(table: VariableTable, graph: Graph, assigned: dict[Node, list[Assignment]]) -> dict[Block, list[Event]]:
    """List each block's points and assignments. A floating node whose follower has gone takes the next effect."""
    ahead_of: dict[Node, list[Point]] = {}
    for point in table.points.values():
        if point.follower is not None:
            ahead_of.setdefault(point.follower, []).append(point)
    events: dict[Block, list[Event]] = {}
    for block in graph.blocks:
        own = events[block] = []
        waiting: list[Point] = []
        for node in (*block.body, block.terminator):
            own += ahead_of.get(node, [])
            waiting += ahead_of.get(node, [])
            if node in table.points:
                own.append(table.points[node])
            own += assigned.get(node, [])
            if waiting and ops.TRAITS[node.op] & (ops.EFFECT | ops.ENDS_BLOCK):
                for point in waiting:
                    point.follower = node
                waiting = []
    return events
