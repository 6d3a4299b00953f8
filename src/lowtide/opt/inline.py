"""Choose the calls to inline. Functions are visited callees first, so a callee is already optimised.

Growth is bounded by the size of the caller and by how deeply inlined code is inlined again.
"""

import math
from typing import Final

from lowtide.ir import ops
from lowtide.ir.attributes import WIN64
from lowtide.ir.graph import Node
from lowtide.ir.module import Function
from lowtide.ir.monitor import Remark
from lowtide.ir.queries import all_calls, call_is, callee_of, direct_callee
from lowtide.ir.requests import protector_strength
from lowtide.opt.context import Context
from lowtide.opt.control import drop_dead_code
from lowtide.opt.inline_cost import Summary, frequencies_in

NAME: Final = "inline"

# How much a call may add, beyond what it costs itself and what its arguments would save. Of each pair, the
# second is for a callee that is brief.
TINY: Final = 3
USUAL: Final = 22, 50
HINTED: Final = 45, 75
IN_LOOP: Final = 40, 70
HINTED_IN_LOOP: Final = 70, 120
LARGEST_CALLEE: Final = 200  # whatever its arguments would save
ONLY_CALL: Final = 1500
MOST_ADDED: Final = 2000  # by all the copies of one callee, after which it counts as not brief
SELDOM_COPIED: Final = 600  # likewise, after which what is only likely to be saved does not count
LARGEST_CALLER: Final = 8000
DEEPEST: Final = 16
MOST_COPIED: Final = 24_000  # below that depth: a callee's size, times the depth of the inlining that has gone into it
LARGEST_FRAME: Final = 2048

# How often a call is made, in one run of its caller.
COLDEST_ONLY_CALL: Final = 0.001
COLD: Final = 0.002
REPEATED: Final = 2

_FOR_SIZE: Final = frozenset(["optsize", "minsize"])


def inline_calls(function: Function, context: Context) -> bool:
    graph = function.body
    chosen, optional = [], []
    for call in all_calls(graph):
        if obstacle := _obstacle(call, function, context):
            _remark(call, function, False, obstacle, context)
        elif call_is(call, "alwaysinline"):
            _remark(call, function, True, "it is marked alwaysinline", context)
            chosen.append(call)
        else:
            optional.append(call)
    if optional and context.level and "optnone" not in function.attributes and NAME not in context.disabled:
        chosen += _worthwhile(optional, function, context)
    if not chosen:
        return False
    depths = [_summary(call, context).depth + 1 for call in chosen if _summary(call, context).size > TINY]
    context.inlining_depths[function] = max([context.inlining_depths.get(function, 0), *depths])
    from lowtide.opt.splice import Splicer

    Splicer(function, context).inline(chosen)
    drop_dead_code(graph)
    return True


def summarise(function: Function, context: Context) -> None:
    context.summaries[function] = Summary(function, context.inlining_depths.get(function, 0), context.costs)


def suits_its_only_call(function: Function, context: Context) -> bool:
    """Whether a summarised function is sure to be small enough for that, and has nothing else against it."""
    summary = context.summaries[function]
    return not summary.obstacle and summary.size <= ONLY_CALL and summary.frame_size <= LARGEST_FRAME


def _summary(call: Node, context: Context) -> Summary:
    return context.summaries[direct_callee(call)]


def _obstacle(call: Node, caller: Function, context: Context) -> str:
    """The reason why a call cannot be inlined, or an empty string."""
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
    if not call.site.signature.agrees_with(callee.signature):
        return "the call does not match its signature"
    if not callee.processor.features <= caller.processor.features:
        return "it is compiled for features that the caller lacks"
    if callee.processor.argument_bits != caller.processor.argument_bits and _passes_wide_vectors(callee):
        return "its calls would pass vectors in other registers"
    if (callee.signature.convention == WIN64) != (caller.signature.convention == WIN64):
        if any(node.op in (ops.VA_ARG, ops.VA_COPY) for block in callee.body.blocks for node in block.body):
            return "its convention has another kind of va_list"
    if _mixes_environments(caller, callee, context.summaries[callee]):
        return "only one of the two is strictfp"
    if callee.body.slots and protector_strength(callee.attributes) and not protector_strength(caller.attributes):
        if not call_is(call, "alwaysinline"):
            return "it would lose its stack protector"
    return context.summaries[callee].obstacle


def _mixes_environments(caller: Function, callee: Function, summary: Summary) -> bool:
    """Whether inlining would let plain arithmetic move past a change of rounding mode. See Note [Strict floats]."""
    is_strict = "strictfp" in callee.attributes
    if is_strict == ("strictfp" in caller.attributes):
        return False
    has_no_other_copy = "alwaysinline" in callee.attributes and not callee.is_defined
    return (is_strict or summary.computes_floats()) and not has_no_other_copy


def _passes_wide_vectors(function: Function) -> bool:
    """Whether it makes a call whose convention depends on the width of the vector registers."""
    signatures = {call.site.signature for call in all_calls(function.body)}
    types = [parameter.type for signature in signatures for parameter in (signature.result, *signature.parameters)]
    return any(leaf.is_vector and (leaf.bits > 128 or leaf.lanes > 16) for type_ in types for leaf in type_.leaves())


def _remark(call: Node, caller: Function, done: bool, reason: str, context: Context) -> None:
    if context.remark is not None and (done or call not in context.refused_calls):
        context.refused_calls.add(call)
        callee = callee_of(call)
        subject = "an indirect call" if callee is None else f"the call to {callee}"
        context.remark(Remark(NAME, caller, subject, done, reason, call.line, call))


def _worthwhile(calls: list[Node], caller: Function, context: Context) -> list[Node]:
    """Choose the calls that are worth inlining, the smallest callees first, until the caller is full."""
    graph = caller.body
    frequencies: list[float] = []  # which are found only if they matter
    room = LARGEST_CALLER - 3 * sum(len(block.body) + 1 for block in graph.blocks) // 2
    frame_room = LARGEST_FRAME
    chosen = []
    for call in sorted(calls, key=lambda call: _summary(call, context).size):
        summary = _summary(call, context)
        growth = summary.size - context.costs.size(call)
        if growth <= TINY:
            allowance, why = TINY, "any call"
        elif growth > room or summary.frame_size > frame_room:
            allowance, why = TINY, "a caller that is full" if growth > room else "a caller whose frame is full"
        elif summary.depth >= DEEPEST and summary.depth * summary.size > MOST_COPIED:
            allowance, why = TINY, "code that is inlined so deeply already"
        else:
            if not frequencies:
                if context.remark is None and growth > _allowance(call, caller, math.inf, context)[0]:
                    continue
                frequencies = frequencies_in(graph)
            allowance, why = _allowance(call, caller, frequencies[call.block.id], context)
        done = growth <= allowance and context.fuel.spend()
        if context.remark is not None:
            _remark(call, caller, done, f"it adds {growth} and the limit is {allowance} for {why}", context)
        if done:
            chosen.append(call)
            summary.added += growth
            room, frame_room = room - growth, frame_room - summary.frame_size
    return chosen


def _allowance(call: Node, caller: Function, frequency: float, context: Context) -> tuple[int, str]:
    """How much the call may add to the caller, and for what kind of call that is."""
    callee = direct_callee(call)
    summary = _summary(call, context)
    if callee.is_local and not callee.retained and context.mention_counts.get(callee) == 1 and summary.added <= 0:
        return ONLY_CALL if frequency > COLDEST_ONLY_CALL else USUAL[0], "the only call of a local function"
    if context.level < 2 or caller.attributes & _FOR_SIZE:
        return TINY, "-O1" if context.level < 2 else "a caller that is to be small"
    if frequency < COLD or call_is(call, "cold"):
        return TINY, "a cold call"
    if summary.size > LARGEST_CALLEE:
        return IN_LOOP[1], "any call"
    limits, kind = USUAL, "a call outside loops"
    if call_is(call, "inlinehint"):
        limits, kind = (HINTED_IN_LOOP if frequency > REPEATED else HINTED), "a call with a hint"
    elif frequency > REPEATED:
        limits, kind = IN_LOOP, "a call in a loop"
    saved = summary.savings(call.inputs[1:])
    expected = (
        summary.added if call_is(call, "inlinehint") else 2 * summary.size * context.mention_counts.get(callee, 2)
    )
    if expected < SELDOM_COPIED:
        saved += summary.likely_savings(call.inputs[1:])
    lower, higher = limits[0] + saved, limits[1] + saved
    if summary.added > MOST_ADDED:
        return lower, f"{kind}, whose callee has been copied so much already"
    if not summary.seldom_calls():
        return lower, f"{kind}, whose callee makes calls of its own"
    return higher, kind
