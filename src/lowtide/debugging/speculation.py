"""Take their lines from the nodes that now run when the source does not reach them, so no breakpoint stops there.

Those are the nodes that a pass has moved up out of their block, the arms of the selects that it has made, and whatever
only those need.
"""

from lowtide.analysis.dominators import dominators_of
from lowtide.debugging.table import Point, VariableTable
from lowtide.ir import ops
from lowtide.ir.graph import NOWHERE, Graph, Node
from lowtide.ir.queries import is_floating


def drop_speculated_lines(table: VariableTable, graph: Graph) -> None:
    selects = {node: None for node in graph.touched if node.op == ops.SELECT and node.id >= table.node_count}
    moved = {node: None for node, point in table.points.items() if _has_risen(node, point, table, graph)}
    for node in moved:
        node.line, table.points[node] = None, Point(None, False)
    pending = [operand for node in (*selects, *moved) for operand in node.inputs]
    for node in pending:  # which grows
        if is_floating(node) and node not in moved:
            if all(user in moved or (user in selects and user.inputs[0] is not node) for user in node.uses):
                moved[node], table.points[node] = None, Point(None, True)
                pending += node.inputs


def _has_risen(node: Node, point: Point, table: VariableTable, graph: Graph) -> bool:
    """Whether a pinned node has been hoisted. One that is in a new block below its old one has only been split off."""
    if point.block is node.block or point.block is NOWHERE or not ops.TRAITS[node.op] & ops.TRAPS:
        return False
    return node.block.id < table.block_count or dominators_of(graph).dominates(node.block, point.block)
