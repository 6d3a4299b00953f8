"""Choose the calls to inline. Functions are visited callees first, so a callee is already optimised.

Growth is bounded by the size of the caller and by how deeply inlined code is inlined again.
"""

from typing import Final

from lowtide.analysis.dominators import dominators_of
from lowtide.analysis.frequencies import Frequencies
from lowtide.analysis.loops import Loops
from lowtide.analysis.tail_calls import is_guaranteed
from lowtide.ir import cfg, ops
from lowtide.ir.graph import Node
from lowtide.ir.module import Function
from lowtide.ir.monitor import Remark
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
    chosen, optional = [], []
    for block in graph.blocks:
        for call in calls_in(block):
            if obstacle := _obstacle(call, function, context):
                _remark(call, function, False, obstacle, context)
            elif call_is(call, "alwaysinline"):
                _remark(call, function, True, "it is marked alwaysinline", context)
                chosen.append(call)
            else:
                optional.append(call)
    if optional and context.level and "optnone" not in function.attributes and "inline" not in context.disabled:
        chosen += _worthwhile(optional, function, context)
    if not chosen:
        return
    depths = [_summary(call, context).depth + 1 for call in chosen if _summary(call, context).size > TINY]
    context.inlining_depths[function] = max([context.inlining_depths.get(function, 0), *depths])
    Splicer(function, context).inline(chosen)
    cfg.remove_unreachable(graph)


def summarise(function: Function, context: Context) -> None:
    graph = function.body
    nodes = graph.sweep()
    frame_size = sum(slot.value for slot in graph.slots)
    depth = context.inlining_depths.get(function, 0)
    context.summaries[function] = Summary(sum(map(_size, nodes)), frame_size, depth, _obstacle_in(function, nodes))


def _obstacle_in(callee: Function, nodes: list[Node]) -> str:
    if callee.is_interposable:
        return "the linker may choose another definition"
    if callee.labels:
        return "the address of one of its blocks is taken"
    if callee.body.calls_setjmp:
        return "it calls setjmp"
    for node in nodes:
        if node.op in _TIED_TO_THE_FRAME:
            return "it looks at its own frame"
        if node.op == ops.CALL and is_guaranteed(node):
            return "it makes a guaranteed tail call"
        if node.op == ops.ALLOCA and "alwaysinline" not in callee.attributes:
            return "its frame has no fixed size"
    return ""


def _size(node: Node) -> int:
    if node.op in (ops.CALL, ops.INVOKE):
        return 3 + len(node.inputs)
    if node.op == ops.SWITCH:
        return 2 + len(node.block.succs)
    is_displacement = node.op == ops.PTRADD and node.inputs[1].op == ops.CONST
    return int(node.op not in _FREE and not is_displacement)


def _summary(call: Node, context: Context) -> Summary:
    return context.summaries[call.inputs[0].aux]


def _obstacle(call: Node, caller: Function, context: Context) -> str:
    """Why the call cannot be inlined, or nothing if it can."""
    callee = callee_of(call)
    if callee is None:
        return "the callee is not known"
    if not callee.has_body:
        return "it has no body here"
    if call_is(call, "noinline"):
        return "it is marked noinline"
    if callee is caller or callee not in context.summaries:
        return "it may lead back to the caller"
    if callee.personality and caller.personality and callee.personality is not caller.personality:
        return "it has another personality"
    if not call.aux.signature.agrees_with(callee.signature):
        return "the call does not match its signature"
    return context.summaries[callee].obstacle


def _remark(call: Node, caller: Function, done: bool, reason: str, context: Context) -> None:
    if context.remark is not None and (done or call not in context.refused_calls):
        context.refused_calls.add(call)
        callee = callee_of(call)
        subject = "an indirect call" if callee is None else f"the call to {callee}"
        context.remark(Remark("inline", caller, subject, done, reason, call.line))


def _worthwhile(calls: list[Node], caller: Function, context: Context) -> list[Node]:
    """The smallest callees go first, until the caller is full."""
    graph = caller.body
    frequencies = Frequencies(Loops(dominators_of(graph))).of if len(graph.blocks) > 1 else [1.0] * graph.block_count
    room = LARGEST_CALLER - 3 * sum(len(block.body) + 1 for block in graph.blocks) // 2
    frame_room = LARGEST_FRAME
    chosen = []
    for call in sorted(calls, key=lambda call: _summary(call, context).size):
        summary = _summary(call, context)
        growth = summary.size - _size(call)
        if growth <= TINY:
            allowance, why = TINY, "any call"
        elif growth > room or summary.frame_size > frame_room:
            allowance, why = TINY, "a caller that is full" if growth > room else "a caller whose frame is full"
        elif summary.depth >= DEEPEST:
            allowance, why = TINY, "code that is inlined so deeply already"
        else:
            allowance, why = _allowance(call, caller, frequencies[call.block.id], context)
        done = growth <= allowance and context.fuel.spend()
        if context.remark is not None:
            _remark(call, caller, done, f"it adds {growth} and the limit is {allowance} for {why}", context)
        if done:
            chosen.append(call)
            room, frame_room = room - growth, frame_room - summary.frame_size
    return chosen


def _allowance(call: Node, caller: Function, frequency: float, context: Context) -> tuple[int, str]:
    """How much the call may add to the caller, and for what kind of call that is."""
    callee = call.inputs[0].aux
    if callee.is_local and not callee.retained and context.mention_counts.get(callee) == 1:
        return ONLY_CALL if frequency > 0.001 else USUAL, "the only call of a local function"
    if context.level < 2 or caller.attributes & _FOR_SIZE:
        return TINY, "-O1" if context.level < 2 else "a caller that is to be small"
    if frequency < 0.002 or call_is(call, "cold"):
        return TINY, "a cold call"
    allowance = IN_LOOP if frequency > 2 else HINTED if call_is(call, "inlinehint") else USUAL
    for argument, param in zip(call.inputs[1:], callee.body.params, strict=True):
        if argument.op in (ops.CONST, ops.ADDRESS) or split_offset(argument)[0].op == ops.SLOT:
            allowance += 3 * min(len(param.uses), 6)
    return allowance, "a call in a loop" if frequency > 2 else "a call outside loops"
