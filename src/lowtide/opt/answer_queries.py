"""Answer `llvm.is.constant` and `llvm.objectsize`, and drop the checks of `_FORTIFY_SOURCE` that cannot fail.

A question that has a definite answer gets it at once. "Unknown" must wait while inlining or unrolling may yet
tell more, but no longer, since a checked copy is an opaque call until then. The last pass answers all that are left,
at every level and with no fuel. Linear in the graph.
"""

from typing import Final

from lowtide.analysis.object_size import ObjectSize
from lowtide.ir import ops
from lowtide.ir.builder import Builder
from lowtide.ir.deferred import IS_CONSTANT, OBJECT_SIZE
from lowtide.ir.fuel import Fuel
from lowtide.ir.graph import Node
from lowtide.ir.library import routine_called
from lowtide.ir.module import Function
from lowtide.ir.queries import all_calls, results_of
from lowtide.ir.types import I1, I8, I32, I64, PTR, VOID
from lowtide.opt.context import Context
from lowtide.opt.control import clean_up

NAME: Final = "queries"

_AFTER_INLINING, _AFTER_UNROLLING, _AT_THE_END = range(3)
_UNCHECKED: Final = {"__memcpy_chk": ops.MEMCPY, "__memmove_chk": ops.MEMMOVE, "__memset_chk": ops.MEMSET}


def answer_after_inlining(function: Function, context: Context) -> bool:
    return _answer(function, context, _AFTER_INLINING)


def answer_after_unrolling(function: Function, context: Context) -> bool:
    return _answer(function, context, _AFTER_UNROLLING)


def answer_the_rest(function: Function, context: Context) -> bool:
    return _answer(function, context, _AT_THE_END)


def _answer(function: Function, context: Context, moment: int) -> bool:
    if IS_CONSTANT not in context.module.library and OBJECT_SIZE not in context.module.library:
        return False
    graph, b = function.body, context.builder(function)
    has_callers = bool(context.mention_counts.get(function)) and "noinline" not in function.attributes
    may_be_inlined = has_callers and moment != _AT_THE_END
    calls, changed, decides_code = all_calls(graph), False, False
    for call in calls:
        routine, answer = routine_called(call), None
        if routine == IS_CONSTANT:
            is_constant = call.inputs[1].op == ops.CONST
            if is_constant or not (may_be_inlined or moment == _AFTER_INLINING):
                answer, decides_code = b.const(I1, is_constant), True
        elif routine == OBJECT_SIZE:
            answer = _object_size(b, call, may_be_inlined)
        if answer is not None:
            _replace(b, call, answer)
            changed = True
    for call in calls:
        if call.op == ops.CALL and _is_needless_check(call) and context.fuel.spend():
            destination, source, length, _ = call.inputs[1:]
            op = _UNCHECKED[routine_called(call)]
            inputs = [destination, b.resize(source, I8) if op == ops.MEMSET else source, length]
            b.before(call).pinned(op, VOID, inputs, 1, False)
            _replace(b, call, destination)
            changed = True
    if changed:
        graph.tidy()
    if decides_code:  # what an answer rules out may name functions that do not exist, so this needs no fuel
        clean_up(b, Fuel())
    return changed


def _object_size(b: Builder, call: Node, may_be_inlined: bool) -> Node | None:
    """The answer, or None if it had better wait."""
    pointer, is_lower_bound, null_is_unknown, is_dynamic = call.inputs[1:]
    question = ObjectSize(b, bool(is_lower_bound.value), bool(null_is_unknown.value), bool(is_dynamic.value))
    answer = question.remaining(pointer)
    if answer is None and not (may_be_inlined and question.met_parameter):
        return b.const(I64, 0 if is_lower_bound.value else -1)
    return answer


def _is_needless_check(call: Node) -> bool:
    """Whether it is a checked copy or fill whose length is sure to fit, or whose destination has no known size."""
    op = _UNCHECKED.get(routine_called(call))
    if op is None or "musttail" in call.site.attributes or call.site.signature.result.type is not PTR:
        return False
    if [argument.type for argument in call.inputs[1:]] != [PTR, I32 if op == ops.MEMSET else PTR, I64, I64]:
        return False
    length, room = call.inputs[3:]
    fits = length is room or (length.op == room.op == ops.CONST and length.value <= room.value)
    return fits or (room.op == ops.CONST and room.value == I64.mask)


def _replace(b: Builder, call: Node, value: Node) -> None:
    for result in results_of(call):
        b.graph.replace(result, value)
    b.graph.remove(call)
