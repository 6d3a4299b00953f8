"""Walk any directed graph, given as a function from a vertex to its successors.

Blocks of every kind, expressions and the call graph all use these. Each is linear, and none recurses.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

Vertex = TypeVar("Vertex")


def reachable(roots: Iterable[Vertex], successors: Callable[[Vertex], Iterable[Vertex]]) -> dict[Vertex, None]:
    """The roots and all that they lead to, as an ordered set, breadth first."""
    found = dict.fromkeys(roots)
    pending = list(found)
    for vertex in pending:
        for successor in successors(vertex):
            if successor not in found:
                found[successor] = None
                pending.append(successor)
    return found


def post_order(roots: Iterable[Vertex], successors: Callable[[Vertex], Sequence[Vertex]]) -> list[Vertex]:
    """The vertices that the roots lead to, each after its successors, except round a cycle.

    The roots are searched in order. Successors are searched from last to first, so that in the reverse of this
    order a vertex's first successor comes soonest.
    """
    order: list[Vertex] = []
    is_open: dict[Vertex, bool] = {}  # for each vertex that has been met: whether it is still on the path
    pending = list(roots)[::-1]
    while pending:
        vertex = pending.pop()
        if vertex not in is_open:
            is_open[vertex] = True
            pending.append(vertex)
            for successor in successors(vertex):
                if successor not in is_open:
                    pending.append(successor)
        elif is_open[vertex]:
            is_open[vertex] = False
            order.append(vertex)
    return order


def strong_components(roots: Iterable[Vertex], successors: Callable[[Vertex], Sequence[Vertex]]) -> list[list[Vertex]]:
    """The strongly connected components that the roots lead to, each after those that it leads to (Kosaraju)."""
    order = post_order(roots, successors)
    unplaced = predecessors(order, successors)
    components = []
    for first in reversed(order):
        component, pending = [], [first]
        for vertex in pending:
            if vertex in unplaced:
                component.append(vertex)
                pending += unplaced.pop(vertex)
        if component:
            components.append(component)
    return components[::-1]


def predecessors(
    vertices: list[Vertex], successors: Callable[[Vertex], Sequence[Vertex]]
) -> dict[Vertex, list[Vertex]]:
    """Each vertex's predecessors. Every successor must be among the vertices."""
    found: dict[Vertex, list[Vertex]] = {vertex: [] for vertex in vertices}
    for vertex in vertices:
        for successor in successors(vertex):
            found[successor].append(vertex)
    return found
