"""Walk the control-flow graph, and edit it in ways that keep edges and phis in step."""

from lowtide.ir import ops
from lowtide.ir.graph import OPEN, Block, Graph, Node
from lowtide.ir.types import VOID


def successors(block: Block) -> list[Block]:
    return block.succs


def reverse_post_order(graph: Graph) -> list[Block]:
    """The reachable blocks, each before its successors but for back edges. A first successor comes early."""
    order: list[Block] = []
    visits = [0] * graph.block_count  # this is `walks.post_order`, at half the cost
    pending = [graph.entry]
    while pending:
        block = pending.pop()
        count = visits[block.id]
        visits[block.id] = count + 1
        if count == 1:
            order.append(block)
        elif not count:
            pending.append(block)
            for succ in block.succs:
                if not visits[succ.id]:
                    pending.append(succ)
    order.reverse()
    return order


def incoming(block: Block, pred: Block) -> list[Node]:
    """What each phi of `block` takes along the edge from `pred`."""
    if not block.phis:
        return []
    index = block.place_of(pred)
    return [phi.inputs[index] for phi in block.phis]


def along_edge(values: list[Node], pred: Block, block: Block) -> list[Node]:
    """Some values as they are when `block` is entered from `pred`: each of its phis gives way to its input."""
    if not block.phis:
        return values
    index = block.place_of(pred)
    return [value.inputs[index] if value.op == ops.PHI and value.block is block else value for value in values]


def feed_phis(graph: Graph, block: Block, values: list[Node]) -> None:
    """Give the phis their inputs for the predecessor that was added last."""
    for phi, value in zip(block.phis, values, strict=True):
        graph.add_input(phi, value)


def drop_pred(graph: Graph, block: Block, pred: Block) -> None:
    index = block.place_of(pred)
    del block.preds[index]
    for phi in block.phis:
        graph.pop_input(phi, index)


def redirect(graph: Graph, pred: Block, old: Block, new: Block, values: list[Node]) -> None:
    """Turn the edge to `old` into one to `new`, whose phis take `values` along it."""
    drop_pred(graph, old, pred)
    pred.succs[pred.succs.index(old)] = new
    new.preds.append(pred)
    feed_phis(graph, new, values)


def reopen(graph: Graph, block: Block) -> None:
    """Remove a block's terminator and its outgoing edges."""
    for succ in block.succs:
        drop_pred(graph, succ, block)
    graph.remove(block.terminator)
    block.succs, block.terminator = [], OPEN


def jump_only_to(graph: Graph, block: Block, kept: Block) -> None:
    """Replace the terminator with a jump to one of its successors."""
    for succ in block.succs:
        if succ is not kept:
            drop_pred(graph, succ, block)
    old = block.terminator
    block.terminator = graph.new_node(ops.JUMP, old.type, [], block)
    block.terminator.line = old.line
    block.succs = [kept]
    graph.remove(old)


def swap_successors(branch: Node) -> None:
    branch.block.succs.reverse()
    if branch.probability is not None:
        branch.aux = 1 - branch.probability


def split_edge(graph: Graph, succ: Block, index: int) -> Block:
    """Put a new block on the edge from one of `succ.preds`."""
    pred, middle = succ.preds[index], graph.new_block()
    graph.terminate(middle, ops.JUMP, [], [])
    middle.preds, middle.succs = [pred], [succ]
    pred.succs[pred.succs.index(succ)] = middle
    succ.preds[index] = middle
    return middle


def gather_edges(graph: Graph, preds: list[Block], succ: Block) -> Block:
    """Route the edges from `preds` to `succ` through one new block."""
    middle = graph.new_block()
    chosen = set(preds)
    moved = [index for index, pred in enumerate(succ.preds) if pred in chosen]
    kept = [index for index, pred in enumerate(succ.preds) if pred not in chosen]
    middle.preds = [succ.preds[index] for index in moved]
    succ.preds = [succ.preds[index] for index in kept]
    for pred in preds:
        pred.succs[pred.succs.index(succ)] = middle
    graph.terminate(middle, ops.JUMP, [], [succ])
    for phi in succ.phis:
        inputs = phi.inputs
        if len(moved) == 1:
            inputs.append(inputs.pop(moved[0]))
        else:
            merged = graph.phi(middle, phi.type, [inputs[index] for index in moved])
            graph.set_inputs(phi, [*(inputs[index] for index in kept), merged])
    return middle


def move_ending(source: Block, destination: Block) -> None:
    """Hand a terminator and its edges to an open block, and leave `source` open."""
    destination.terminator, destination.succs = source.terminator, source.succs
    destination.terminator.block = destination
    for succ in source.succs:
        succ.replace_pred(source, destination)
    source.terminator, source.succs = OPEN, []


def split_before(graph: Graph, node: Node) -> Block:
    """Move a node and all that follows it to a new block, and leave the old one open."""
    graph.tidy()
    block, rest = node.block, graph.new_block()
    index = block.body.index(node)
    append_nodes(rest, block.body[index:])
    del block.body[index:]
    move_ending(block, rest)
    return rest


def append_nodes(block: Block, nodes: list[Node]) -> None:
    for node in nodes:
        if node.op != ops.DEAD:
            node.block = block
            block.body.append(node)


def can_redirect(pred: Block) -> bool:
    """Whether a block's edges can be moved. One to a label, a landing pad or its terminator's results cannot."""
    return pred.terminator.op not in (ops.INDIRECT, ops.INVOKE, ops.ASSEMBLY_GOTO)


def remove_unreachable(graph: Graph) -> None:
    is_reached = [False] * graph.block_count
    is_reached[graph.entry.id] = True
    found = [graph.entry]
    for block in found:
        for succ in block.succs:
            if not is_reached[succ.id]:
                is_reached[succ.id] = True
                found.append(succ)
    if len(found) == len(graph.blocks):
        return
    lost = [block for block in graph.blocks if not is_reached[block.id] and block.terminator is not OPEN]
    graph.blocks = [block for block in graph.blocks if is_reached[block.id]]
    remove_blocks(graph, lost)


def remove_blocks(graph: Graph, lost: list[Block]) -> None:
    """Take apart some blocks that no other leads to, and that are no longer listed in the graph."""
    is_lost = set(lost)
    for block in lost:
        for succ in block.succs:
            if succ not in is_lost:
                drop_pred(graph, succ, block)
    for block in lost:
        for node in block.nodes():
            if node.uses or node.type is not VOID:
                graph.replace(node, graph.undef(node.type))
            elif node.op != ops.DEAD:
                graph.remove(node)
        block.preds, block.succs, block.terminator = [], [], OPEN
