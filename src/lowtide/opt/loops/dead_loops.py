"""Remove loops that are sure to end, do nothing, and compute nothing that is used afterwards but a count of bits.

Only small innermost loops are looked at, so the pass is linear.
"""

from typing import Final

from lowtide.analysis.loops import Loop, Loops, loops_of
from lowtide.ir import cfg, ops
from lowtide.ir.graph import Block, Node
from lowtide.ir.module import Function
from lowtide.opt.context import Context
from lowtide.opt.loops.bit_counts import cleared_number, start_at_last_trip
from lowtide.opt.loops.remarks import remark_on_loop
from lowtide.opt.loops.small_loop import has_one_cycle

LARGEST_LOOP: Final = 16
MOST_VALUES: Final = 256


def remove_dead_loops(function: Function, context: Context) -> bool:
    graph = function.body
    if len(graph.blocks) < 3:
        return False
    loops, decided = loops_of(graph), []
    for loop in loops.inner_first:
        way_out = _only_exit(loop, loops)
        if way_out is not None and (x := cleared_number(loop)) is not None and context.fuel.spend():
            start_at_last_trip(context.builder(function), loop, x)
            decided.append(way_out)
            remark_on_loop("dead-loops", function, loop, True, "it counts bits", context)
        elif way_out is not None and _has_no_live_outs(loop, loops):
            from lowtide.analysis.termination import loop_ends

            if has_one_cycle(loop) and loop_ends(loop, loops) and context.fuel.spend():
                decided.append(way_out)
                remark_on_loop("dead-loops", function, loop, True, "it has no effect, and is sure to end", context)
    for block, succ in decided:
        cfg.jump_only_to(graph, block, succ)
    if decided:
        cfg.remove_unreachable(graph)
    return bool(decided)


def _only_exit(loop: Loop, loops: Loops) -> tuple[Block, Block] | None:
    """The one edge that leaves a loop, if the loop is small, is innermost and has no effects."""
    if loop.children or len(loop.own_blocks) > LARGEST_LOOP:
        return None
    exits = []
    for block in loop.own_blocks:
        if not cfg.can_redirect(block):
            return None
        for node in block.body:
            if ops.TRAITS[node.op] & ops.EFFECT:
                return None
        exits += [(block, succ) for succ in block.succs if not loops.contains(loop, succ)]
    return exits[0] if len(exits) == 1 else None


def _has_no_live_outs(loop: Loop, loops: Loops) -> bool:
    """Whether nothing that the loop computes is used outside it."""
    values: list[Node] = []
    for block in loop.own_blocks:
        values += block.phis + block.body
    seen = set(values)
    for value in values:
        for user in value.uses:
            if user.pinned and not loops.contains(loop, user.block):
                return False
            if not user.pinned and user not in seen:
                seen.add(user)
                values.append(user)
        if len(values) > MOST_VALUES:
            return False
    return True
