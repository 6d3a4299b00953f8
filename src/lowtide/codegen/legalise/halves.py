"""Shuffle on a processor that can move lanes cheaply only within each half of a register, or a half as a whole.

The shuffle becomes moves of whole halves and shuffles within them. Those are nodes, so the parts of one interleaved
access share them.
"""

from typing import Final

from lowtide.ir import vectors
from lowtide.ir.graph import Graph, Node
from lowtide.ir.types import Type
from lowtide.ir.vectors import Source

MOST_HALVES: Final = 4  # that one half of the result may draw on

Lanes = list[Source | None]


def shuffle_by_halves(graph: Graph, part: Type, sources: Lanes) -> Node | None:
    """The vector of these lanes of others of its type, if it can be made well in two steps."""
    count = part.lanes // 2
    halves = [sources[:count], sources[count:]]
    needs = [_halves_needed(half, count) for half in halves]
    sides = [{side for _, side in needed} for needed in needs]
    if not all(needs) or sides == [{0}, {1}]:
        return None
    if all(len(own) == 1 for own in sides):
        shuffled = [_in_both_halves(graph, part, half) for half in halves]
        return _of_halves(graph, part, [(vector, min(own)) for vector, own in zip(shuffled, sides, strict=True)])
    if not len(needs[0]) == len(needs[1]) <= MOST_HALVES:
        return None
    low, high = [
        [None if x is None else (needed.index((x[0], x[1] // count)), x[1] % count) for x in half]
        for half, needed in zip(halves, needs, strict=True)
    ]
    if low != high:
        return None
    brought = [_of_halves(graph, part, list(pair)) for pair in zip(*needs, strict=True)]
    return _in_both_halves(graph, part, [None if x is None else (brought[x[0]], x[1]) for x in low])


def _halves_needed(lanes: Lanes, count: int) -> list[Source]:
    """Each vector that some lanes come from, and which half of it, in an order that other shuffles will have too."""
    needed = {(source[0], source[1] // count) for source in lanes if source is not None}
    return sorted(needed, key=lambda half: (half[0].id, half[1]))


def _of_halves(graph: Graph, part: Type, halves: list[Source]) -> Node:
    count = part.lanes // 2
    return vectors.gather(graph, part.lane, [(x, side * count + n) for x, side in halves for n in range(count)])


def _in_both_halves(graph: Graph, part: Type, lanes: Lanes) -> Node:
    """Make the same shuffle within each half."""
    count = len(lanes)
    sources = [None if x is None else (x[0], start + x[1] % count) for start in (0, count) for x in lanes]
    return vectors.gather(graph, part.lane, sources)
