"""Move ahead of an innermost loop the invariant checks that open its trips: trivial unswitching. Linear in the graph.

A check is a branch to a block that goes nowhere. One that fails would have failed on the first trip, before any effect.
"""

from lowtide.analysis.invariance import Invariance
from lowtide.analysis.loops import Loop, loops_of
from lowtide.ir import cfg, ops
from lowtide.ir.graph import Block, Graph
from lowtide.ir.module import Function
from lowtide.opt.context import Context


def hoist_checks(function: Function, context: Context) -> bool:
    graph = function.body
    if not any(block.terminator.op == ops.UNREACHABLE for block in graph.blocks):
        return False
    loops, changed = loops_of(graph), False
    for loop in loops.inner_first:
        entries = loop.entries()
        if loop.children or len(entries) != 1 or not cfg.can_redirect(entries[0]):
            continue
        entry = entries[0]
        for block, failure in _opening_checks(loop, Invariance(loop, loops)):
            if not context.fuel.spend():
                break
            entry, changed = _move_check(graph, block, failure, loop.header, entry), True
    return changed


def _opening_checks(loop: Loop, invariance: Invariance) -> list[tuple[Block, Block]]:
    """Each block that ends with such a check, in order, with where it goes if that fails."""
    found: list[tuple[Block, Block]] = []
    block = loop.header
    while block.terminator.op == ops.BRANCH and not any(ops.TRAITS[node.op] & ops.EFFECT for node in block.body):
        failure, passed = block.succs if block.succs[0].terminator.op == ops.UNREACHABLE else block.succs[::-1]
        if failure.terminator.op != ops.UNREACHABLE or len(failure.preds) > 1 or failure.phis or len(passed.preds) > 1:
            break
        needed = [x for node in [block.terminator, *failure.body] for x in node.inputs]
        if not all(map(invariance.holds, needed)) or not invariance.loops.contains(loop, passed):
            break
        found.append((block, failure))
        block = passed
    return found


def _move_check(graph: Graph, block: Block, failure: Block, header: Block, entry: Block) -> Block:
    """Put a check on the edge from `entry` to the header, and give the block that then leads into the loop."""
    branch, fails_if_true = block.terminator, block.succs[0] is failure
    condition, probability, line = branch.inputs[0], branch.probability, branch.line
    onward = cfg.split_edge(graph, header, header.place_of(entry))
    test = cfg.split_edge(graph, onward, 0)
    cfg.jump_only_to(graph, block, block.succs[fails_if_true])
    cfg.reopen(graph, test)
    graph.terminate(test, ops.BRANCH, [condition], [failure, onward] if fails_if_true else [onward, failure])
    test.terminator.aux, test.terminator.line = probability, line
    return onward
