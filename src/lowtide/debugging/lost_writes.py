"""Stop showing a variable that is in a slot, from where a pass has dropped a write to that or moved one away."""

from itertools import takewhile
from typing import Final

from lowtide.analysis.aliasing import is_plain_write, root_of
from lowtide.debugging.table import Binding, Bindings, Piece, Value, VariableTable
from lowtide.ir import cfg, ops
from lowtide.ir.graph import Graph, Node, latest
from lowtide.ir.walks import reachable

MOST_KEPT_IN_PART: Final = 16  # slots, for each pass; the variables in any others are shown nowhere


def note_writes(table: VariableTable, graph: Graph) -> None:
    table.writes = _writes(graph)
    table.bodies = {block: list(block.body) for block in {write.block for write in table.writes}}


def _writes(graph: Graph) -> dict[Node, Node]:
    writes = [node for block in graph.blocks for node in block.body if is_plain_write(node)] if graph.slots else []
    return {write: slot for write in writes if (slot := root_of(write.inputs[0])).op == ops.SLOT}


def find_lost_writes(table: VariableTable, graph: Graph) -> None:
    """A write is not lost if its whole block has gone, or if a new one there takes its place."""
    before = table.writes
    now = _writes(graph) if before else {}
    gone = [write for write in before if write not in now]
    if not gone:
        return
    blocks = set(graph.blocks)
    renewed = {(write.block, slot) for write, slot in now.items() if write not in before}
    lost: dict[Node, list[Node]] = {}
    for write in gone:
        slot = root_of(latest(before[write]))
        if write.block in blocks and (write.block, slot) not in renewed:
            lost.setdefault(slot, []).append(write)
    homes: dict[Node, dict[Piece, Binding]] = {}
    for piece, home in table.homes.items():
        if (place := home.value.in_slot()) is not None and place[0] in lost and not home.value.is_stale:
            homes.setdefault(place[0], {})[piece] = home.with_value(_twin(home.value))
    for value in table.values if lost else []:
        value.is_stale |= (place := value.in_slot()) is not None and place[0] in lost
    for slot, own in list(homes.items())[:MOST_KEPT_IN_PART]:
        table.values += [binding.value for binding in own.values()]
        _keep_ahead_of(lost[slot], Bindings(own), table)


def _twin(value: Value) -> Value:
    twin = Value(value.node)
    twin.base, twin.steps, twin.offset = value.base, value.steps, value.offset
    return twin


def _keep_ahead_of(writes: list[Node], bindings: Bindings, table: VariableTable) -> None:
    """Add some bindings to the points that none of the writes led to."""
    after = set(reachable([succ for write in writes for succ in write.block.succs], cfg.successors))
    ahead: set[Node] = set()
    own, homes = set(writes), {write.block for write in writes}
    for block in homes:
        ahead.update(takewhile(lambda node: node not in own, table.bodies.get(block, [])))
    for node, point in table.points.items():
        place = point.follower or node
        if place.pinned and place.op != ops.DEAD and place.block not in after:
            if place.block not in homes or place in ahead:
                point.state = (*point.state, bindings)
