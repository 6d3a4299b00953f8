"""Refuse, in a few steps for each pinned node, the loops that are not worth lifting into a tree."""

from typing import Final

from lowtide.analysis.loops import Loop
from lowtide.ir import cfg, ops
from lowtide.ir.queries import split_offset
from lowtide.opt.vectoriser.refusal import NEEDS_THE_TRIP_BEFORE, Refusal

MOST_BLOCKS: Final = 16  # for each loop

_MOVABLE: Final = frozenset([ops.LOAD, ops.STORE, ops.UDIV, ops.SDIV, ops.UREM, ops.SREM])


def check_at_a_glance(root: Loop) -> None:
    """Refuse a nest that no tree can stand for."""
    nest = [root]
    for loop in nest:
        nest += loop.children
        if any(latch.terminator.flags & ops.KEEP_ROLLED for latch in loop.latches):
            raise Refusal("its metadata says not to")
        if len(loop.own_blocks) > MOST_BLOCKS:
            raise Refusal("it has too many branches")
        for block in loop.own_blocks:
            for node in block.body:
                if node.op not in _MOVABLE:
                    raise Refusal(f"it has an operation that must keep its place: {ops.NAMES[node.op]}")
            if block.terminator.op != ops.JUMP and block.terminator.op != ops.BRANCH:
                raise Refusal(f"it has an operation that must keep its place: {ops.NAMES[block.terminator.op]}")
    if not all(map(cfg.can_redirect, root.entries())):
        raise Refusal("nothing can be put ahead of it")


def check_single_loop(loop: Loop) -> None:
    """Refuse an innermost loop that only counts, or that follows pointers."""
    header = loop.header
    if not any(block.body for block in loop.own_blocks) and len(header.phis) < 2:
        raise Refusal("it only counts")
    for phi, value in zip(header.phis, cfg.incoming(header, loop.latches[0]), strict=True):
        if value.op == ops.LOAD and split_offset(value.inputs[0])[0] is phi:
            raise Refusal(NEEDS_THE_TRIP_BEFORE)
