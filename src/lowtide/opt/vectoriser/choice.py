"""Choose the loops to vectorise, and say why each was or was not.

It takes innermost loops that end with their only test. A loop's size is bounded, so the pass is linear.
"""

from collections.abc import Callable
from typing import Final

from lowtide.analysis.aliasing import Aliasing
from lowtide.analysis.dominators import dominators_of
from lowtide.analysis.invariance import varying_in
from lowtide.analysis.loops import Loop, Loops, innermost_loops
from lowtide.ir import cfg, ops
from lowtide.ir.attributes import SourceLine
from lowtide.ir.graph import Node
from lowtide.ir.module import Function
from lowtide.ir.monitor import Remark
from lowtide.opt.context import Context

LARGEST: Final = 160  # nodes, which bounds every recursion in the vectoriser
MOST_BLOCKS: Final = 12
FLOATS_IN_ORDER: Final = "it accumulates floats, which would round differently in another order"


class Refusal(Exception):
    """Why a loop is left as it is."""


def vectorise_loops(function: Function, context: Context) -> None:
    graph = function.body
    loops = innermost_loops(graph) if context.module.processor.vector_costs else []
    if context.remark is not None:
        _explain_the_others(function, loops, context.remark)
    count, aliasing = graph.block_count, Aliasing(graph)
    for loop in loops:
        line = loop.latches[0].terminator.line
        try:
            done, reason = True, _vectorise(function, loop, aliasing, context)
        except Refusal as refusal:
            done, reason = False, str(refusal)
        if context.remark is not None:
            context.remark(_remark(function, loop, done, reason, line))
    if graph.block_count > count:
        cfg.remove_unreachable(graph)


def _remark(function: Function, loop: Loop, done: bool, reason: str, line: SourceLine | None) -> Remark:
    return Remark("vectorise", function, f"the loop at {loop.header}", done, reason, line, loop.header)


def _explain_the_others(function: Function, candidates: list[Loop], tell: Callable[[Remark], None]) -> None:
    for loop in Loops(dominators_of(function.body)).inner_first:
        if loop.children or not candidates:
            reason = "it holds another loop" if loop.children else "the target has no vectors"
            tell(_remark(function, loop, False, reason, loop.latches[0].terminator.line))


def _vectorise(function: Function, loop: Loop, aliasing: Aliasing, context: Context) -> str:
    if function.attributes & {"optsize", "minsize", "cold"}:
        raise Refusal("the function is to be small")
    _check_shape(loop)
    varying = varying_in(loop.own_blocks, LARGEST)
    if varying is None:
        raise Refusal("it is too large")
    if any(node.type.is_packed for node in varying):
        raise Refusal("it works on vectors already")
    if any(_accumulates_in_order(phi, varying) for phi in loop.header.phis if phi.type.is_float):
        raise Refusal(FLOATS_IN_ORDER)
    from lowtide.opt.vectoriser.vector_loop import VectorLoop

    return VectorLoop(context.builder(function), loop, varying, aliasing).build(context.fuel)


def _accumulates_in_order(phi: Node, varying: dict[Node, None]) -> bool:
    """The commonest reason to refuse a loop of floats, which is worth finding before any analysis."""
    reached = [user for user in phi.uses if user.op in (ops.FADD, ops.FSUB, ops.FMUL) and not user.flags & ops.REASSOC]
    for node in reached:
        if node in varying and not (node.op == ops.PHI and node.block is phi.block):
            if node in phi.inputs:
                return True
            reached += [user for user in node.uses if user.op in (ops.PHI, ops.SELECT) and user not in reached]
    return False


def _check_shape(loop: Loop) -> None:
    blocks, latch = loop.own_blocks, loop.latches[0]
    if latch.terminator.flags & ops.KEEP_ROLLED:
        raise Refusal("its metadata says not to")
    if len(blocks) > MOST_BLOCKS:
        raise Refusal("it has too many branches")
    for block in blocks:
        for node in block.body:
            if node.op not in (ops.LOAD, ops.STORE):
                raise Refusal(f"it has an operation that must keep its place: {ops.NAMES[node.op]}")
    exits = [block for block in blocks if any(succ not in blocks for succ in block.succs)]
    if exits != loop.latches or len(exits) > 1:
        raise Refusal("it does not end with its only test")
    if len(loop.header.preds) > 2 or not cfg.can_redirect(loop.entries()[0]):
        raise Refusal("it has several ways in")
    for index, block in enumerate(blocks):
        if block.terminator.op not in (ops.JUMP, ops.BRANCH) or (index and not set(block.preds) <= set(blocks[:index])):
            raise Refusal("it has a switch, or a cycle within it")
    if not any(block.body for block in blocks) and len(loop.header.phis) < 2:
        raise Refusal("it only counts")
