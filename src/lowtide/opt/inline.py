"""Choose the calls to inline. Functions are visited callees first, so a callee is already optimised.

Growth is bounded by the size of the caller and by how deeply inlined code is inlined again.
"""

from typing import Final

from lowtide.analysis.dominators import Dominators
from lowtide.analysis.frequencies import Frequencies
from lowtide.analysis.loops import Loops
from lowtide.analysis.tail_calls import is_guaranteed
from lowtide.ir import cfg, ops
from lowtide.ir.graph import Node
from lowtide.ir.module import Function
from lowtide.ir.queries import call_is, callee_of, calls_in, split_offset
from lowtide.opt.context import Context, Summary
from lowtide.opt.splice import Splicer

# Sizes are roughly in machine instructions, after taking off what the call itself costs.
TINY: Final = 3
USUAL: Final = 30
HINTED: Final = 55
IN_LOOP: Final = 70
ONLY_CALL: Final = 1500
LARGEST_CALLER: Final = 8000
DEEPEST: Final = 16
LARGEST_FRAME: Final = 2048

_FREE: Final = frozenset([ops.RESULT, ops.PHI, ops.JUMP, ops.RETURN, ops.UNREACHABLE, ops.PARAM, ops.SLOT, ops.TRUNC,
                          ops.PTRTOINT, ops.INTTOPTR, ops.FREEZE, ops.LANDING_PAD])  # fmt: skip
_FOR_SIZE: Final = frozenset(["optsize", "minsize"])
_TIED_TO_THE_FRAME: Final = frozenset([ops.VA_START, ops.FRAME_ADDRESS, ops.RETURN_ADDRESS, ops.INDIRECT])


def inline_calls(function: Function, context: Context) -> None:
    graph = function.body
    calls = [call for block in graph.blocks for call in calls_in(block) if _is_possible(call, function, context)]
    if not calls:
        return
    chosen = [call for call in calls if call_is(call, "alwaysinline")]
    if context.level and "optnone" not in function.attributes:
        chosen += _worthwhile([call for call in calls if not call_is(call, "alwaysinline")], function, context)
    depths = [_summary(call, context).depth + 1 for call in chosen if _summary(call, context).size > TINY]
    context.inlining_depths[function] = max([context.inlining_depths.get(function, 0), *depths])
    Splicer(function, context).inline(chosen)
    cfg.remove_unreachable(graph)


def summarise(function: Function, context: Context) -> None:
    graph = function.body
    nodes = graph.sweep()
    inlinable = not (function.is_interposable or function.labels or graph.calls_setjmp)
    for node in nodes:
        if node.op in _TIED_TO_THE_FRAME or (node.op == ops.CALL and is_guaranteed(node)):
            inlinable = False
        elif node.op == ops.ALLOCA and "alwaysinline" not in function.attributes:
            inlinable = False
    frame_size = sum(slot.value for slot in graph.slots)
    depth = context.inlining_depths.get(function, 0)
    context.summaries[function] = Summary(sum(map(_size, nodes)), frame_size, depth, inlinable)


def _size(node: Node) -> int:
    if node.op in (ops.CALL, ops.INVOKE):
        return 3 + len(node.inputs)
    if node.op == ops.SWITCH:
        return 2 + len(node.block.succs)
    is_displacement = node.op == ops.PTRADD and node.inputs[1].op == ops.CONST
    return int(node.op not in _FREE and not is_displacement)


def _summary(call: Node, context: Context) -> Summary:
    return context.summaries[call.inputs[0].aux]


def _is_possible(call: Node, caller: Function, context: Context) -> bool:
    callee = callee_of(call)
    if callee is None or callee is caller or callee not in context.summaries or call_is(call, "noinline"):
        return False
    if callee.personality and caller.personality and callee.personality is not caller.personality:
        return False
    return context.summaries[callee].inlinable and call.aux.signature.agrees_with(callee.signature)


def _worthwhile(calls: list[Node], caller: Function, context: Context) -> list[Node]:
    """The smallest callees go first, until the caller is full."""
    graph = caller.body
    frequencies = Frequencies(Loops(Dominators(graph))).of if len(graph.blocks) > 1 else [1.0] * graph.block_count
    room = LARGEST_CALLER - 3 * sum(len(block.body) + 1 for block in graph.blocks) // 2
    frame_room = LARGEST_FRAME
    chosen = []
    for call in sorted(calls, key=lambda call: _summary(call, context).size):
        summary = _summary(call, context)
        growth = summary.size - _size(call)
        fits = growth <= room and summary.frame_size <= frame_room and summary.depth < DEEPEST
        if growth <= TINY or (fits and growth <= _allowance(call, caller, frequencies[call.block.id], context)):
            if context.fuel.spend():
                chosen.append(call)
                room, frame_room = room - growth, frame_room - summary.frame_size
    return chosen


def _allowance(call: Node, caller: Function, frequency: float, context: Context) -> int:
    callee = call.inputs[0].aux
    if callee.is_local and not callee.retained and context.mention_counts.get(callee) == 1:
        return ONLY_CALL if frequency > 0.001 else USUAL
    if context.level < 2 or frequency < 0.002 or call_is(call, "cold") or caller.attributes & _FOR_SIZE:
        return TINY
    allowance = IN_LOOP if frequency > 2 else HINTED if call_is(call, "inlinehint") else USUAL
    for argument, param in zip(call.inputs[1:], callee.body.params, strict=True):
        if argument.op in (ops.CONST, ops.ADDRESS) or split_offset(argument)[0].op == ops.SLOT:
            allowance += 3 * min(len(param.uses), 6)
    return allowance
