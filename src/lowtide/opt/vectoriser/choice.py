"""Choose the loops to vectorise, and say why each was or was not.

It takes small loops that end with their only test. Most loops are refused here, at a glance, before the rest of the
vectoriser is even imported. A loop's size is bounded, so the pass is linear.
"""

from typing import Final

from lowtide.analysis.aliasing import Aliasing
from lowtide.analysis.loops import Loop, loops_of
from lowtide.ir import cfg, ops
from lowtide.ir.graph import Node
from lowtide.ir.module import Function
from lowtide.opt.context import Context
from lowtide.opt.loops.remarks import remark_on_loop
from lowtide.opt.loops.small_loop import has_one_cycle, has_one_way_in, may_grow, small_loop
from lowtide.opt.vectoriser.refusal import FLOATS_IN_ORDER, Refusal

NAME: Final = "vectorise"
MOST_BLOCKS: Final = 12
LONGEST_GLANCE: Final = 16

_ROUNDING: Final = (ops.FADD, ops.FSUB, ops.FMUL)


def vectorise_loops(function: Function, context: Context) -> bool:
    """Earlier loops go first, since a later one's vector form would add to the nodes that float on their results."""
    graph = function.body
    if len(graph.blocks) < 2 or not (function.processor.vector_costs or context.remark):
        return False
    count, aliasing, changed = graph.block_count, Aliasing(graph), False
    for loop in reversed(loops_of(graph).inner_first):
        try:
            done, reason = True, _vectorise(function, loop, aliasing, context)
        except Refusal as refusal:
            done, reason = False, str(refusal)
        changed |= done
        remark_on_loop(NAME, function, loop, done, reason, context)
    if graph.block_count > count:
        cfg.remove_unreachable(graph)
    return changed


def _vectorise(function: Function, loop: Loop, aliasing: Aliasing, context: Context) -> str:
    if loop.children:
        raise Refusal("it holds another loop")
    if not function.processor.vector_costs:
        raise Refusal("the target has no vectors")
    if not may_grow(function):
        raise Refusal("the function is to be small")
    _check_contents(loop)
    _check_shape(loop)
    if any(_accumulates_in_order(phi, loop) for phi in loop.header.phis if phi.type.is_float):
        raise Refusal(FLOATS_IN_ORDER)
    small = small_loop(loop)
    if small is None:
        raise Refusal("it is too large")
    if any(node.type.is_vector for node in small.computed()):
        raise Refusal("it works on vectors already")
    from lowtide.opt.vectoriser.vector_loop import VectorLoop

    return VectorLoop(context.builder(function), small, aliasing, context.costs).build(context.fuel)


def _check_contents(loop: Loop) -> None:
    blocks = loop.own_blocks
    if loop.latches[0].terminator.flags & ops.KEEP_ROLLED:
        raise Refusal("its metadata says not to")
    if len(blocks) > MOST_BLOCKS:
        raise Refusal("it has too many branches")
    for block in blocks:
        for node in block.body:
            if node.op not in (ops.LOAD, ops.STORE):
                raise Refusal(f"it has an operation that must keep its place: {ops.NAMES[node.op]}")
    if not any(block.body for block in blocks) and len(loop.header.phis) < 2:
        raise Refusal("it only counts")


def _check_shape(loop: Loop) -> None:
    blocks = loop.own_blocks
    exits = [block for block in blocks if any(succ not in blocks for succ in block.succs)]
    if exits != loop.latches or len(exits) > 1:
        raise Refusal("it does not end with its only test")
    if not has_one_way_in(loop):
        raise Refusal("it has several ways in")
    if not has_one_cycle(loop) or any(block.terminator.op not in (ops.JUMP, ops.BRANCH) for block in blocks):
        raise Refusal("it has a switch, or a cycle within it")


def _accumulates_in_order(phi: Node, loop: Loop) -> bool:
    """The commonest reason to refuse a loop of floats: a sum that comes back to the phi, perhaps as one of a choice."""
    pending = [phi.inputs[loop.header.preds.index(loop.latches[0])]]
    for node in pending:
        if node.op in _ROUNDING and phi in node.inputs and not node.flags & ops.REASSOC:
            return True
        is_choice = node.op == ops.SELECT or (node.op == ops.PHI and node.block in loop.own_blocks[1:])
        if is_choice and len(pending) < LONGEST_GLANCE:
            pending += node.inputs
    return False
