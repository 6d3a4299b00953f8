"""Give loops a regular shape, and rotate them so that the test comes last.

A rotated loop runs its body whenever it is entered, which is what lets loads be hoisted out of it, and
takes one branch a trip. Linear in the graph.
"""

from typing import Final

from lowtide.analysis.loops import Loop, Loops, loops_of
from lowtide.ir import cfg, ops
from lowtide.ir.graph import Block, Graph
from lowtide.ir.module import Function
from lowtide.opt.context import Context
from lowtide.opt.duplicate import Duplicator, can_duplicate

LARGEST_HEADER: Final = 8
SELDOM: Final = 0.1  # a loop that goes round less often than this only tries something again


def find_loops(graph: Graph) -> Loops | None:
    """The loops, if there are any. Each that can have a preheader is given one."""
    if len(graph.blocks) < 2:
        return None
    loops = loops_of(graph)
    count = len(graph.blocks)
    for loop in loops.inner_first:
        entries = loop.entries()
        if preheader(loop) is None and all(map(cfg.can_redirect, entries)):
            if len(entries) == 1:
                cfg.split_edge(graph, loop.header, loop.header.preds.index(entries[0]))
            else:
                cfg.gather_edges(graph, entries, loop.header)
    if len(graph.blocks) > count:
        return loops_of(graph)
    return loops if loops.inner_first else None


def preheader(loop: Loop) -> Block | None:
    """The one block that leads into the loop, if it leads nowhere else."""
    entries = loop.entries()
    return entries[0] if len(entries) == 1 and entries[0].terminator.op == ops.JUMP else None


def rotate_loops(function: Function, context: Context) -> None:
    """Copy the header for the way in. What is left of it is reached only from the loop's end."""
    graph = function.body
    loops = find_loops(graph)
    if loops is None:
        return
    chosen = [
        (loop.header, entry) for loop in loops.inner_first if (entry := preheader(loop)) and _tests_first(loop, loops)
    ]
    for loop in loops.inner_first:  # the header's branch is about to be the one that closes the loop
        if any(latch.terminator.flags & ops.KEEP_ROLLED for latch in loop.latches):
            loop.header.terminator.flags = ops.KEEP_ROLLED
    duplicator = Duplicator(graph)
    copies = [duplicator.copy(header, [entry]) for header, entry in chosen if context.fuel.spend()]
    if copies:
        duplicator.repair()


def _tests_first(loop: Loop, loops: Loops) -> bool:
    header = loop.header
    if header.terminator.op != ops.BRANCH or len(header.body) > LARGEST_HEADER or not can_duplicate(header):
        return False

    def exits(block: Block) -> bool:
        return any(not loops.contains(loop, succ) for succ in block.succs)

    inside = [succ for succ in header.succs if loops.contains(loop, succ)]
    chance = header.terminator.aux
    if chance is not None and (chance if inside[0] is header.succs[0] else 1 - chance) < SELDOM:
        return False
    return exits(header) and len(inside[0].preds) == 1 and not all(map(exits, loop.latches))
