"""Prove that a function's loops end, because each counts its way to a test that leaves it."""

from lowtide.analysis.branch_facts import INTEGER_COMPARISONS
from lowtide.analysis.dominators import dominators_of
from lowtide.analysis.invariance import Invariance
from lowtide.analysis.loops import Loop, Loops
from lowtide.ir import ops
from lowtide.ir.graph import Graph, Node


def cycles_end(graph: Graph) -> bool:
    """Whether every cycle of a graph is a natural loop that is sure to end."""
    dominators = dominators_of(graph)
    for block in dominators.order:
        for succ in block.succs:
            if dominators.rank[succ.id] <= dominators.rank[block.id] and not dominators.dominates(succ, block):
                return False
    loops = Loops(dominators)
    return all(loop_ends(loop, loops) for loop in loops.inner_first)


def loop_ends(loop: Loop, loops: Loops) -> bool:
    """Whether a loop is sure to end, given that the cycles inside it do."""
    invariance = Invariance(loop, loops)
    for block in loop.own_blocks:
        end = block.terminator
        if end.op == ops.BRANCH and all(loops.dominators.dominates(block, latch) for latch in loop.latches):
            stays, test = [loops.contains(loop, succ) for succ in block.succs], end.inputs[0]
            if stays[0] != stays[1] and test.op in INTEGER_COMPARISONS:
                op = test.op if stays[0] else ops.NEGATED[test.op]
                left, right = test.inputs
                if _must_fail(op, left, right, invariance) or _must_fail(op, right, left, invariance):
                    return True
    return False


def _must_fail(op: int, counter: Node, bound: Node, invariance: Invariance) -> bool:
    """Whether a comparison of a counter with a bound must be false at last.

    A counter that may not wrap would turn to poison, on which no branch may depend. One that has an odd step takes
    every value, and so at last meets the bound, which fails any strict test.
    """
    loop = invariance.loop
    phi = counter.inputs[0] if counter.op == ops.ADD and counter.inputs[1].op == ops.CONST else counter
    if phi.op != ops.PHI or phi.block is not loop.header or not invariance.holds(bound):
        return False
    steps = [phi.inputs[phi.block.place_of(latch)] for latch in loop.latches]
    step = steps[0]
    if steps.count(step) < len(steps) or step.op != ops.ADD or step.inputs[0] is not phi:
        return False
    amount = step.inputs[1].value if step.inputs[1].op == ops.CONST else 0
    return bool((amount and step.flags) or (amount & 1 and op in (ops.NE, ops.ULT, ops.SLT)))
