"""Give each loop one block that leads into it and nowhere else. Linear in the graph."""

from lowtide.analysis.loops import Loop, Loops, loops_of
from lowtide.ir import cfg, ops
from lowtide.ir.graph import Block, Graph


def loops_with_preheaders(graph: Graph) -> Loops | None:
    """Give a preheader to each loop that can have one, and return the loops, or None if there are none."""
    if len(graph.blocks) < 2:
        return None
    loops, count = loops_of(graph), len(graph.blocks)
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
    """The one block that leads into a loop and nowhere else, if there is one."""
    entries = loop.entries()
    return entries[0] if len(entries) == 1 and entries[0].terminator.op == ops.JUMP else None
