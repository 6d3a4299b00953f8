"""Infer functions' attributes, such as `readonly` and `noreturn`, and simplify calls by them. Linear.

Inference runs on the whole module if that has a cycle of calls, and on each function once it is optimised.
"""

from typing import Final

from lowtide.analysis.call_graph import callees_first, has_cycle, is_exact, is_plain
from lowtide.analysis.captures import signature_with_promises
from lowtide.analysis.effects import (
    has_no_side_effects,
    inferred_attributes,
    only_writes_arguments,
    termination_attributes,
)
from lowtide.analysis.tail_calls import is_guaranteed
from lowtide.ir import cfg, ops
from lowtide.ir.attributes import ONLY_WRITES_ARGUMENTS, CallSite, Signature
from lowtide.ir.fuel import Fuel
from lowtide.ir.graph import Graph, Node
from lowtide.ir.library import routine_called
from lowtide.ir.module import Function
from lowtide.ir.queries import all_calls, call_is, is_removable_call
from lowtide.ir.types import PTR
from lowtide.opt.context import Context
from lowtide.opt.control import demote_invoke

_READERS: Final = frozenset("memcmp bcmp strcmp strncmp strlen strnlen strspn strcspn".split())
_LENT: Final = frozenset(["nocapture", "readonly"])


def infer_effects(function: Function, context: Context) -> bool:
    if not context.mention_counts.get(function) and _constant_result(function) is None:  # nothing would ask
        return False
    changed = _add_inferred([function], context.fuel)
    if is_plain(function) and has_no_side_effects(function) and len(function.body.blocks) > 1:
        changed |= _return_constant_result(function, context)
    if context.mention_counts.get(function) and is_exact(function) and is_plain(function):
        changed |= _add_pointer_promises(function, context.fuel)
    return changed


def _add_pointer_promises(function: Function, fuel: Fuel) -> bool:
    """Note which pointers a function does not capture or write through, and whether it writes through no others."""
    signature, changed = signature_with_promises(function), False
    if signature is not None and fuel.spend():
        function.signature, changed = signature, True
    if only_writes_arguments(function) and fuel.spend():
        function.attributes, changed = function.attributes | {ONLY_WRITES_ARGUMENTS}, True
    return changed


def infer_effects_in_module(context: Context) -> list[Function]:
    functions = callees_first(context.mentions)
    if has_cycle(functions, context.mentions):
        _add_inferred([function for function in functions if "optnone" not in function.attributes], context.fuel)
    return []


def _add_inferred(functions: list[Function], fuel: Fuel) -> bool:
    changed = False
    for function, inferred in inferred_attributes(functions).items():
        found = inferred | termination_attributes(function, inferred)
        if not found <= function.attributes and fuel.spend():
            function.attributes |= found
            changed = True
    return changed


def _constant_result(function: Function) -> list[Node] | None:
    """The leaves of a function's result, if every return gives the same constants."""
    results = [block.terminator.inputs for block in function.body.blocks if block.terminator.op == ops.RETURN]
    if not results or results.count(results[0]) < len(results):
        return None
    return list(results[0]) if all(ops.TRAITS[value.op] & ops.CONSTANT for value in results[0]) else None


def _return_constant_result(function: Function, context: Context) -> bool:
    """Replace the body of a function that has no side effects with a return, if its result is constant."""
    graph, result = function.body, _constant_result(function)
    if result is None or function.labels or not context.fuel.spend():
        return False
    graph.entry = graph.new_block()
    graph.terminate(graph.entry, ops.RETURN, result, [])
    cfg.remove_unreachable(graph)
    return True


def use_effects(function: Function, context: Context) -> bool:
    """Simplify calls by the attributes that their callees have gained since the function was last simplified."""
    graph, fuel, changed = function.body, context.fuel, False
    for call in all_calls(graph):
        if call.op == ops.DEAD:  # it followed one that never returns
            continue
        callee = call.inputs[0].aux
        if isinstance(callee, Function) and callee.name in _READERS:
            changed |= _describe_reader(call, fuel)
        if call.op == ops.INVOKE and call_is(call, "nounwind") and fuel.spend():
            demote_invoke(graph, call)
            changed = True
        if call.op == ops.CALL and not call.uses and is_removable_call(call) and fuel.spend():
            graph.remove(call)
            changed = True
        if call.op != ops.DEAD and call_is(call, "noreturn") and not is_guaranteed(call):
            changed |= _end_after(graph, call, fuel)
    if changed:
        cfg.remove_unreachable(graph)
    return changed


def _describe_reader(call: Node, fuel: Fuel) -> bool:
    """Mark a call of the C library as one that only reads, and keeps no pointer. Front ends leave that unsaid."""
    site, signature = call.site, call.site.signature
    parameters = tuple([x.with_attributes(_LENT) if x.type is PTR else x for x in signature.parameters])
    if routine_called(call) not in _READERS or parameters == signature.parameters or not fuel.spend():
        return False
    signature = Signature(signature.result, parameters, signature.fixed_count, signature.convention)
    call.aux = CallSite(signature, site.attributes | {"readonly"}, site.inlined_by)
    return True


def _end_after(graph: Graph, call: Node, fuel: Fuel) -> bool:
    """Replace all that follows a call that never returns with `unreachable`."""
    block = call.block if call.op == ops.CALL else call.block.succs[0]
    lost = block.body[block.body.index(call) + 1 :] if call.op == ops.CALL else block.body
    if (lost or block.terminator.op != ops.UNREACHABLE) and fuel.spend():
        cfg.reopen(graph, block)
        for node in lost:
            graph.replace(node, graph.undef(node.type))
        graph.terminate(block, ops.UNREACHABLE, [], [])
        return True
    return False
