"""Rotate loops so that the test comes last.

The header is copied for the way in, and what is left of it is reached only from the loop's end. A rotated loop
runs its body whenever it is entered, which is what lets loads be hoisted out of it, and takes one branch a trip.
Linear in the graph.
"""

from typing import Final

from lowtide.analysis.loops import Loop, Loops
from lowtide.ir import ops
from lowtide.ir.graph import Block
from lowtide.ir.module import Function
from lowtide.ir.queries import is_failure
from lowtide.opt.context import Context
from lowtide.opt.duplicate import Duplicator, can_duplicate
from lowtide.opt.loops.preheaders import loops_with_preheaders, preheader

LARGEST_HEADER: Final = 8
SELDOM: Final = 0.1  # a back edge that is less likely than this is a retry, and not worth a copy of the header


def rotate_loops(function: Function, context: Context) -> bool:
    loops = loops_with_preheaders(function.body)
    if loops is None:
        return False
    chosen: list[tuple[Block, Block]] = []
    for loop in loops.inner_first:
        for latch in loop.latches:  # the header's branch is about to be the one that closes the loop
            loop.header.terminator.flags |= latch.terminator.flags & ops.KEEP_ROLLED
        entry = preheader(loop)
        if entry is not None and _tests_first(loop, loops) and context.fuel.spend():
            chosen.append((loop.header, entry))
    if chosen:
        duplicator = Duplicator(function.body)
        for header, entry in chosen:
            duplicator.copy(header, [entry])
        duplicator.repair()
    return bool(chosen)


def _tests_first(loop: Loop, loops: Loops) -> bool:
    """Whether a loop has its exit test in a header that is worth copying, and not at every latch."""
    header = loop.header
    if header.terminator.op != ops.BRANCH or len(header.body) > LARGEST_HEADER or not can_duplicate(header):
        return False
    if not _is_exiting(header, loop, loops) or all(_has_own_test(latch, loop, loops) for latch in loop.latches):
        return False
    stays_if, chance = loops.contains(loop, header.succs[0]), header.terminator.probability
    if chance is not None and (chance if stays_if else 1 - chance) < SELDOM:
        return False
    return len(header.succs[0 if stays_if else 1].preds) == 1


def _has_own_test(latch: Block, loop: Loop, loops: Loops) -> bool:
    """Whether a latch may leave the loop, and not only when a check fails."""
    if latch.terminator.op == ops.BRANCH and latch is not loop.header:
        if is_failure(latch, int(latch.succs[0] is loop.header)):
            return False
    return _is_exiting(latch, loop, loops)


def _is_exiting(block: Block, loop: Loop, loops: Loops) -> bool:
    """Whether a block has a successor outside the loop."""
    return not all(loops.contains(loop, succ) for succ in block.succs)
