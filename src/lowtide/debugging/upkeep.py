"""Drop from a function's table of variables whatever a pass may have made untrue, without knowing the pass.

A pass can do that in three ways:
- It runs a node on a path that did not have it, which `speculation.py` deals with.
- It copies a definition, so that the original no longer dominates a point that names it.
- It drops a write to a slot, or moves it to another block, which `lost_writes.py` deals with.

A copy that a pass has made of some code is known by its line. It may be of any trip of a loop, so it is given only the
variables that no loop changes.
"""

from functools import partial

from lowtide.analysis.dominators import dominators_of
from lowtide.analysis.loops import loops_of
from lowtide.debugging.lost_writes import find_lost_writes, note_writes
from lowtide.debugging.speculation import drop_speculated_lines
from lowtide.debugging.table import Bindings, Point, Substitution, VariableTable, table_of
from lowtide.ir import ops
from lowtide.ir.attributes import SourceLine
from lowtide.ir.graph import OPEN, Block, Graph, Node, latest
from lowtide.ir.queries import floating_inputs_first


def start_table(table: VariableTable, graph: Graph, is_checked: bool) -> None:
    """Give a new graph its table. `is_checked` says that each point is known to name only values that dominate it."""
    graph.debug, loops = table, loops_of(graph)
    for node, point in table.points.items():
        place = point.follower or node
        point.in_loop = place.pinned and loops.dominators.rank[place.block.id] >= 0 and loops.depth(place.block) > 0
    if not is_checked:
        _drop_what_does_not_dominate(table, _Dominance(graph))
    after_clean_up(graph)


def after_pass(graph: Graph) -> None:
    """Drop what a pass has made untrue. This must see what the pass has left, before that is simplified."""
    table = table_of(graph)
    graph.tidy()
    drop_speculated_lines(table, graph)
    if graph.block_count != table.block_count:
        dominance = _Dominance(graph)
        _give_copies_points(table, graph, dominance)
        _drop_what_does_not_dominate(table, dominance)
    table.follow_replacements()
    find_lost_writes(table, graph)


def after_clean_up(graph: Graph) -> None:
    """Note how things stand, to compare with after the next pass."""
    table = table_of(graph)
    table.follow_replacements()
    table.block_count, table.node_count = graph.block_count, graph.node_count
    note_writes(table, graph)
    for node, point in table.points.items():
        point.block = node.block


def _give_copies_points(table: VariableTable, graph: Graph, dominance: "_Dominance") -> None:
    nodes = [node for block in graph.blocks if block.terminator is not OPEN for node in (*block.body, block.terminator)]
    copies = [node for node in nodes if node.line is not None and node not in table.points]
    if not copies:
        return
    lines = {node.line for node in copies}
    states: dict[SourceLine | None, dict[tuple[Bindings, ...], None]] = {}
    for point in table.points.values():
        if point.line in lines and not point.floats:
            states.setdefault(point.line, {})[point.state] = None
    loops = loops_of(graph)
    new = {latest(x.node) for x in table.values if x.node is not None and x.node.op == ops.DEAD}

    def if_invariant(node: Node) -> Node | None:
        last = dominance.last_input(node)
        is_once = not last.pinned or (dominance.is_reached(last.block) and not loops.depth(last.block))
        return node if is_once and node not in new else None

    invariants = Substitution(table, if_invariant)
    kept = {line: invariants.of_state(_common(list(own))) for line, own in states.items()}
    for node in copies:
        table.points[node] = Point(node.line, False, kept.get(node.line, ()))


def _common(states: list[tuple[Bindings, ...]]) -> tuple[Bindings, ...]:
    """What some states agree on."""
    if len(states) == 1:
        return states[0]
    first, *others = [{item for bindings in state for item in bindings.of.items()} for state in states]
    agreed = first.intersection(*others)
    return (Bindings(dict([item for bindings in states[0] for item in bindings.of.items() if item in agreed])),)


def _drop_what_does_not_dominate(table: VariableTable, dominance: "_Dominance") -> None:
    by_block: dict[Block, Substitution] = {}
    for node, point in table.points.items():
        if point.state and node.pinned and node.op != ops.DEAD and dominance.is_reached(node.block):
            if node.block not in by_block:
                by_block[node.block] = Substitution(table, partial(dominance.if_it_dominates, node.block))
            point.state = by_block[node.block].of_state(point.state)
    if dominance.failed:
        nowhere = Substitution(table, lambda node: None if node in dominance.failed else node)
        for point in table.points.values():
            if point.floats:
                point.state = nowhere.of_state(point.state)


class _Dominance:
    def __init__(self, graph: Graph) -> None:
        self._dominators = dominators_of(graph)
        self._last_inputs: dict[Node, Node] = {}  # for a floating node, the deepest pinned one that it is computed from
        self.failed: set[Node] = set()

    def is_reached(self, block: Block) -> bool:
        return self._dominators.rank[block.id] >= 0

    def last_input(self, node: Node) -> Node:
        for floating in floating_inputs_first(node, self._last_inputs):
            inputs = [self._last_inputs.get(operand, operand) for operand in floating.inputs]
            self._last_inputs[floating] = max(inputs, key=self._depth)
        return self._last_inputs.get(node, node)

    def if_it_dominates(self, block: Block, node: Node) -> Node | None:
        last = self.last_input(node)
        if not last.pinned or self._dominators.dominates(last.block, block):
            return node
        self.failed.add(node)
        return None

    def _depth(self, node: Node) -> int:
        return self._dominators.depth[node.block.id] if node.pinned else -1
