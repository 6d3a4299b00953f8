"""Find some valid place for each floating node, without touching the graph: the common dominator of its uses."""

from lowtide.analysis.dominators import Dominators
from lowtide.ir import ops
from lowtide.ir.graph import Block, Graph, Node
from lowtide.ir.queries import floating_inputs_first, is_floating


def list_blocks(graph: Graph) -> dict[Block, list[Node]]:
    """The reachable blocks, dominators first, each with all its nodes in an order that they could run in."""
    dominators = Dominators(graph)
    pinned = {block: [node for node in block.nodes() if node.op != ops.DEAD] for block in dominators.order}
    homed = _floating_by_home(pinned, dominators)
    listed: dict[Node, Node] = {}
    orders: dict[Block, list[Node]] = {}
    for block, nodes in pinned.items():
        order = orders[block] = []
        for node in nodes:
            wanted = [] if node.op == ops.PHI else homed[block] if node is block.terminator else node.inputs
            for operand in wanted:
                needed = floating_inputs_first(operand, listed)
                listed.update(zip(needed, needed, strict=True))
                order += needed
            order.append(node)
    return orders


def _floating_by_home(pinned: dict[Block, list[Node]], dominators: Dominators) -> dict[Block, list[Node]]:
    homes: dict[Node, Block] = {}
    found: dict[Node, Node] = {}

    def note_use(node: Node, block: Block) -> None:
        if is_floating(node):
            homes[node] = dominators.common_dominator(homes.get(node, block), block)

    for block, nodes in pinned.items():
        for node in nodes:
            for index, operand in enumerate(node.inputs):
                user = block.preds[index] if node.op == ops.PHI else block
                if user in pinned:
                    note_use(operand, user)
                    found.update((inner, inner) for inner in floating_inputs_first(operand, found))
    for node in reversed(found):
        for operand in node.inputs:
            note_use(operand, homes[node])
    homed: dict[Block, list[Node]] = {block: [] for block in pinned}
    for node in found:
        homed[homes[node]].append(node)
    return homed
