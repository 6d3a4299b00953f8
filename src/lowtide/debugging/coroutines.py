"""Give each part of a split coroutine a table of variables. Those that outlive a suspension are in its frame."""

from lowtide.debugging.steps import add
from lowtide.debugging.table import Point, Substitution, Value, VariableTable, table_of
from lowtide.debugging.upkeep import start_table
from lowtide.ir import ops
from lowtide.ir.graph import Graph, Node


def note_part(whole: Graph, part: Graph, copies: dict[Node, Node], frame: Node, offsets: dict[Node, int]) -> None:
    """`copies` has what stands for the coroutine's nodes in the part, and `offsets` the slots that are in the frame."""
    source = table_of(whole)
    source.follow_replacements()
    table = VariableTable(next(iter(source.units)), source.scope)
    table.units |= source.units
    substitution = Substitution(table, lambda node: node if ops.TRAITS[node.op] & ops.CONSTANT else copies.get(node))
    for value in source.values:
        if value.node is not None and value.node in offsets:
            place = Value(None)
            place.base, place.offset = table.value_of(frame), offsets[value.node]
            place.steps, place.is_stale = add(offsets[value.node]), value.is_stale
            substitution.put(value, place)
    table.homes = substitution.of_pieces(source.homes)
    for old, point in source.points.items():
        if old in copies and (copies[old].op, copies[old].pinned) == (old.op, old.pinned):
            table.add_point(copies[old], Point(point.line, point.floats, substitution.of_state(point.state)))
    start_table(table, part, is_checked=False)
