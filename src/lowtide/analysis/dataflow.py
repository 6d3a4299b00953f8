"""Solve a dataflow problem over any graph, in either direction.

Nodes are visited in the caller's order, the earliest first, so an acyclic graph takes one visit to each.
"""

from collections.abc import Callable, Iterable, Sequence
from heapq import heappop, heappush
from typing import TypeVar

Node = TypeVar("Node")
Fact = TypeVar("Fact")


def solve(
    order: Sequence[Node],
    start: dict[Node, Fact],
    flow: Callable[[Node, Fact], Iterable[tuple[Node, Fact]]],
    join: Callable[[Fact, Fact], Fact],
) -> dict[Node, Fact]:
    """The fact that arrives at each node which any reaches. `flow` gives what a node passes to its neighbours.

    A node with one source takes its latest fact, and one with several joins all that it was ever given.
    Every cycle has one of those, so this ends if joins can only go so far, even where `flow` is not monotonic.
    """
    rank = {node: position for position, node in enumerate(order)}
    facts = dict(start)
    only_source: dict[Node, Node] = {}
    queue = sorted(rank[node] for node in start)
    queued = set(queue)
    while queue:
        position = heappop(queue)
        queued.remove(position)
        node = order[position]
        for neighbour, fact in flow(node, facts[node]):
            if neighbour not in facts:
                only_source[neighbour] = node
            else:
                if only_source.get(neighbour) is not node:
                    only_source.pop(neighbour, None)
                    fact = join(facts[neighbour], fact)
                if fact == facts[neighbour]:
                    continue
            facts[neighbour] = fact
            if rank[neighbour] not in queued:
                queued.add(rank[neighbour])
                heappush(queue, rank[neighbour])
    return facts
