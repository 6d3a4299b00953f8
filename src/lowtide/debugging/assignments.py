"""Work out what each variable holds at each point, from the assignments in each block.

A variable keeps its value down the dominator tree, up to a merge where it would need a phi. It has none from there,
unless the graph has that phi. The cost is that of the assignments, times the variables that have a value at each.
"""

from collections.abc import Callable
from typing import Final, NamedTuple

from lowtide.analysis.dominators import dominators_of
from lowtide.debugging.table import Binding, Bindings, Piece, Point
from lowtide.ir.graph import Block, Graph
from lowtide.ir.walks import reachable

MOST_PIECES: Final = 200  # that have a value at once; past that, the one that was assigned longest ago loses its own


class Assignment(NamedTuple):
    piece: Piece
    binding: Binding | None


Event = Assignment | Point


def add_states(
    graph: Graph,
    events: dict[Block, list[Event]],
    phi_of: Callable[[Piece, Block], Binding | None] | None = None,
) -> None:
    """Add to the state of each point among the events, which are in order. `phi_of` gives the value at a merge."""
    dominators = dominators_of(graph)
    homes: dict[Piece, list[Block]] = {}
    for block in dominators.order:
        for event in events.get(block, []):
            if isinstance(event, Assignment):
                homes.setdefault(event.piece, []).append(block)
    if not homes:
        return
    overlapping = _overlapping(list(homes))
    merges = _merges(graph, homes, overlapping)
    at_end: dict[Block, Bindings] = {}
    for block in dominators.order:
        state = _State(at_end.get(dominators.parent[block.id]) or Bindings({}))
        for piece in merges.get(block, []):
            state.assign(piece, None if phi_of is None else phi_of(piece, block))
        for event in events.get(block, []):
            if isinstance(event, Point):
                if (bindings := state.share()).of:
                    event.state = (*event.state, bindings)
            else:
                for other in overlapping[event.piece]:
                    state.assign(other, None)
                state.assign(event.piece, event.binding)
        at_end[block] = state.share()


def _overlapping(pieces: list[Piece]) -> dict[Piece, list[Piece]]:
    """For each piece, the others of its variable that an assignment to it spoils."""
    by_variable: dict[tuple[object, object], list[Piece]] = {}
    for piece in pieces:
        by_variable.setdefault((piece.variable, piece.scope), []).append(piece)
    return {
        piece: [other for other in group if other is not piece and other.overlaps(piece)]
        for group in by_variable.values()
        for piece in group
    }


def _merges(
    graph: Graph, homes: dict[Piece, list[Block]], overlapping: dict[Piece, list[Piece]]
) -> dict[Block, list[Piece]]:
    """For each merge, the pieces whose value depends on the way into it."""
    frontiers = dominators_of(graph).frontiers()
    merges: dict[Block, list[Piece]] = {}
    for piece in homes:
        nearest = [
            merge for each in (piece, *overlapping[piece]) for home in homes[each] for merge in frontiers[home.id]
        ]
        for merge in reachable(nearest, lambda block: frontiers[block.id]):
            merges.setdefault(merge, []).append(piece)
    return merges


class _State:
    """Some bindings, which are copied before they change if they have been shared."""

    def __init__(self, bindings: Bindings) -> None:
        self._bindings = bindings
        self._is_shared = True

    def share(self) -> Bindings:
        self._is_shared = True
        return self._bindings

    def assign(self, piece: Piece, binding: Binding | None) -> None:
        if binding is None and piece not in self._bindings.of:
            return
        if self._is_shared:
            self._bindings, self._is_shared = Bindings(dict(self._bindings.of)), False
        pieces = self._bindings.of
        pieces.pop(piece, None)
        if binding is not None:
            pieces[piece] = binding
            if len(pieces) > MOST_PIECES:
                del pieces[next(iter(pieces))]
