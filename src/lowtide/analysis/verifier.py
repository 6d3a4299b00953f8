"""Check the graph's invariants. A failure is a fault of Lowtide's own, never of the input."""

from collections import Counter

from lowtide.analysis.dominators import Dominators
from lowtide.analysis.schemas import carries_what_it_should, is_well_typed
from lowtide.ir import ops
from lowtide.ir.graph import Block, Graph, Node
from lowtide.ir.queries import floating_inputs_first, is_floating, suspends

Point = tuple[Block, int]  # a value is ready after this many of the block's pinned nodes

_SUCCESSOR_COUNTS = {ops.JUMP: 1, ops.BRANCH: 2, ops.INVOKE: 2} | dict.fromkeys(
    [ops.RETURN, ops.RESUME, ops.UNREACHABLE, ops.TAIL_CALL], 0
)


class VerificationError(Exception):
    pass


def verify(graph: Graph) -> None:
    dominators = Dominators(graph)
    _require(set(dominators.order) == set(graph.blocks), "the listed blocks are not the reachable ones", graph.entry)
    _require(not graph.entry.preds, "the entry has predecessors", graph.entry)
    ready: dict[Node, Point] = dict.fromkeys([*graph.params, *graph.slots], (graph.entry, -1))
    for block in graph.blocks:
        _check_block(block)
        ready |= dict.fromkeys(block.phis, (block, -1))
        ready |= {node: (block, index) for index, node in enumerate([*block.body, block.terminator])}
    done = {node: node for node in ready}
    for user in [node for block in graph.blocks for node in block.nodes()]:
        for index, operand in enumerate(user.inputs):
            for node in floating_inputs_first(operand, done):
                _require(graph.is_interned(node), "a floating node is not interned", node)
                done[node] = node
                points = [_point(x, ready, graph) for x in node.inputs]
                ready[node] = max(points, key=lambda point: (dominators.depth[point[0].id], point[1]))
                _require(all(dominators.dominates(p[0], ready[node][0]) for p in points), "no place for", node)
            home, position = _point(operand, ready, graph)
            block, limit = (user.block.preds[index], 1 << 60) if user.op == ops.PHI else ready[user]
            in_time = position < limit if home is block else dominators.dominates(home, block)
            _require(in_time, f"{operand} does not dominate its use", user)
    recorded = Counter((node, user) for node in done for user in node.uses)
    for node in done:
        for checked in (node, *(operand for operand in node.inputs if operand not in done)):
            _require(carries_what_it_should(checked), f"{type(checked.aux).__name__} is carried by", checked)
            _require(is_well_typed(checked, graph.vectors_are_legal), "ill-typed", checked)
        _require(not is_floating(node) or bool(ops.TRAITS[node.op] & ops.PURE), "an impure node floats", node)
        for operand, count in Counter(node.inputs).items():
            is_constant = ops.TRAITS[operand.op] & ops.CONSTANT
            _require(bool(is_constant) or recorded[operand, node] == count, f"a use of {operand} is not recorded", node)


def _require(condition: bool, complaint: str, subject: object) -> None:
    if not condition:
        raise VerificationError(f"{complaint}: {subject}")


def _point(node: Node, ready: dict[Node, Point], graph: Graph) -> Point:
    if ops.TRAITS[node.op] & ops.CONSTANT:
        return graph.entry, -1
    _require(node in ready, "a used node is not in the graph", node)
    return ready[node]


def _check_block(block: Block) -> None:
    end = block.terminator
    _require(bool(ops.TRAITS[end.op] & ops.ENDS_BLOCK), "not a terminator", end)
    count = 1 if suspends(end) else _SUCCESSOR_COUNTS.get(end.op, len(set(block.succs)))
    _require(len(block.succs) == count, "wrong successors", block)
    _require(all(succ.preds.count(block) == 1 for succ in block.succs), "an edge is not mirrored once", block)
    _require(all(block in pred.succs for pred in block.preds), "an edge is not mirrored", block)
    for node in block.nodes():
        _require(node.block is block and node.op != ops.DEAD, "a node is out of place", node)
    for phi in block.phis:
        _require(len(phi.inputs) == len(block.preds), "a phi does not match its predecessors", phi)
    for index, node in enumerate(block.body):
        _require(not ops.TRAITS[node.op] & ops.ENDS_BLOCK and node.op != ops.PHI, "a node is out of place", node)
        if node.op == ops.RESULT:
            producer = node.inputs[0]
            beside = producer.block.succs[0] if producer.op == ops.INVOKE else producer.block
            is_beside = block.preds == [producer.block] if producer.op == ops.ASSEMBLY_GOTO else beside is block
            _require(is_beside, "a result has left its producer", node)
        _require(node.op != ops.LANDING_PAD or not index, "a landing pad is not first", node)
    if end.op == ops.ASSEMBLY_GOTO:
        _require(all(len(succ.preds) == 1 for succ in block.succs), "wrong successors", end)
    if end.op == ops.INVOKE:
        is_entered = block.succs[0].label is not None if suspends(end) else block.succs[1].is_landing_pad
        _require(len(block.succs[0].preds) == 1 and is_entered, "wrong successors", end)
