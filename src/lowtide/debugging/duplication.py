"""Follow variables through the copying of blocks. See Note [Copy first, repair later]."""

from collections.abc import Callable, Sequence
from functools import partial

from lowtide.debugging.table import Point, Substitution, table_of
from lowtide.ir.graph import Block, Graph, Node


def note_copy(graph: Graph, block: Block, copy: Block) -> None:
    """Give a block's copy the same points, which still name the original's values."""
    points = table_of(graph).points
    for old, new in zip((*block.body, block.terminator), (*copy.body, copy.terminator), strict=True):
        if old in points:
            points[new] = Point(points[old].line, False, points[old].state)


def note_repair(
    graph: Graph,
    copied: set[Node],
    reaching: Callable[[Block, Node], Node | None],
    rebuilt: Sequence[tuple[Node, Node, Callable[[Node], Node | None]]],
) -> None:
    """Make each point name the values that reach it, in place of those that are `copied`.

    `rebuilt` has each floating node that was made again, the new node, and what reaches that. Any other
    has no place, and so loses those values.
    """
    table = table_of(graph)
    again = []
    for old, new, reaching_it in rebuilt:
        point = table.points.get(old)
        if point is not None and new.op == old.op:
            state = Substitution(table, reaching_it).of_state(point.state)
            again.append((old, new, twin := Point(point.line, True, state)))
            twin.in_loop = point.in_loop
    nowhere = Substitution(table, lambda node: None if node in copied else node)
    by_block: dict[Block, Substitution] = {}
    for node, point in table.points.items():
        if not point.floats and node.block not in by_block:
            by_block[node.block] = Substitution(table, partial(reaching, node.block))
        point.state = (nowhere if point.floats else by_block[node.block]).of_state(point.state)
    for old, new, point in again:
        if new is old:
            table.points[new].state = point.state
        else:
            table.add_point(new, point)
