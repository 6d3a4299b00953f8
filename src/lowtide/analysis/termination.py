"""Prove that a function's loops end, because each counts its way to a test that leaves it."""

from lowtide.analysis.branch_facts import Comparison
from lowtide.analysis.evolution import ScalarEvolution
from lowtide.analysis.forms import ZERO
from lowtide.analysis.loops import Loop, Loops, loops_of
from lowtide.ir import ops
from lowtide.ir.graph import Block, Graph


def cycles_end(graph: Graph) -> bool:
    """Whether every cycle of a graph is a natural loop that is sure to end."""
    loops = loops_of(graph)
    return loops.dominators.is_reducible and all(loop_ends(loop, loops) for loop in loops.inner_first)


def loop_ends(loop: Loop, loops: Loops) -> bool:
    """Whether a loop is sure to end, given that the cycles inside it do."""
    evolution = ScalarEvolution(loop, loops)
    for block in evolution.regular_exits(loop):
        if any(_must_fail(comparison, block, evolution) for _, comparison in evolution.staying_tests(block)):
            return True
    return False


def _must_fail(comparison: Comparison, block: Block, evolution: ScalarEvolution) -> bool:
    """Whether a comparison of a counter with a bound must be false at last.

    A counter that may not wrap would turn to poison, on which no branch may depend. One that has an odd step takes
    every value, and so at last meets the bound, which fails any strict test.
    """
    op, left, right = comparison
    loop, operands = evolution.root, [evolution.of(left, block), evolution.of(right, block)]
    if any(x.assumptions or not evolution.is_affine(x.form, loop) for x in operands):
        return False
    steps = [x.form.coefficient(evolution.index(loop)) for x in operands]
    for node, found, step in zip((left, right), operands, steps, strict=True):
        is_unsigned_step = node.op == ops.ADD and node.flags & ops.NUW and node.inputs[1].is_const(step.constant)
        if step.is_constant and step.constant and (found.is_exact or is_unsigned_step):
            return True
    step = steps[0] + steps[1]
    return ZERO in steps and step.is_constant and step.constant % 2 == 1 and op in (ops.NE, ops.ULT, ops.SLT)
