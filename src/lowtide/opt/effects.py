"""Infer what functions may do, and let their callers gain by it. Linear.

Inference is optimistic among the functions that it is given, so it sees through recursion. It runs on
the whole module if that has a cycle of calls, and on each function once it is optimised.
"""

from typing import Final

from lowtide.analysis.aliasing import is_constant_memory, is_plain_write, root_of
from lowtide.analysis.call_graph import callees_first, is_exact, is_plain
from lowtide.analysis.tail_calls import is_guaranteed
from lowtide.ir import cfg, ops
from lowtide.ir.fuel import Fuel
from lowtide.ir.graph import Graph, Node
from lowtide.ir.module import Function
from lowtide.ir.queries import call_is, callee_of, calls_in, is_removable_call
from lowtide.opt.context import Context
from lowtide.opt.control import demote_invoke

_PROMISES: Final = frozenset(["nounwind", "readonly", "readnone", "willreturn"])
_READS: Final = _PROMISES - {"readnone"}
_WRITES: Final = _READS - {"readonly"}
_ONLY_NOUNWIND: Final = frozenset(["nounwind"])


def infer_effects(function: Function, context: Context) -> None:
    _infer([function], context)
    if is_plain(function) and _declared(function.attributes) >= _READS and len(function.body.blocks) > 1:
        _keep_only_the_result(function, context)


def infer_effects_in_module(context: Context) -> list[Function]:
    functions = callees_first(context.mentions)
    later = set(functions)
    for function in functions:
        later.remove(function)
        if not later.isdisjoint(context.mentions[function]):
            _infer([x for x in functions if "optnone" not in x.attributes], context)
            break
    return []


def _infer(functions: list[Function], context: Context) -> None:
    found = {function: _hopes(function) for function in functions}
    callers: dict[Function, list[Function]] = {function: [] for function in functions}
    for function in functions:
        found[function] = _promises_kept(function, found[function], callers)
    pending = list(functions)
    while pending:
        callee = pending.pop()
        for caller in callers[callee]:
            if not found[caller] <= (kept := found[callee] | _declared(callee.attributes)):
                found[caller] &= kept
                pending.append(caller)
    for function, promises in found.items():
        if is_exact(function) and is_plain(function):
            promises |= _ending(function, promises)
        if not promises <= function.attributes and context.fuel.spend():
            function.attributes |= promises


def _hopes(function: Function) -> frozenset[str]:
    """The copy that the linker keeps of an inexact function may not have been optimised as far."""
    if function.is_interposable:
        return frozenset()
    return (_PROMISES if is_exact(function) and is_plain(function) else _ONLY_NOUNWIND) - _declared(function.attributes)


def _declared(attributes: frozenset[str]) -> frozenset[str]:
    return attributes & _PROMISES | {"readonly"} if "readnone" in attributes else attributes & _PROMISES


def _promises_kept(
    function: Function, hopes: frozenset[str], callers: dict[Function, list[Function]]
) -> frozenset[str]:
    """If the callees that are in `callers` keep them too. That it returns is not hoped of a recursion."""
    may_write = "readonly" not in _declared(function.attributes)
    for block in function.body.blocks:
        if not block.succs and block.terminator.op != ops.RETURN:
            hopes -= {"willreturn"}
        for node in (*block.body, block.terminator):
            if not hopes:
                return hopes
            if node.op == ops.CALL or node.op == ops.INVOKE:
                callee = callee_of(node)
                kept = _declared(node.aux.attributes if callee is None else node.aux.attributes | callee.attributes)
                if callee in callers and not hopes <= kept:
                    callers[callee].append(function)
                    kept |= _PROMISES - {"willreturn"}
                hopes &= kept
            elif node.op == ops.LOAD or node.op == ops.RESUME or ops.TRAITS[node.op] & ops.EFFECT:
                hopes &= _promises_kept_by(node)
            if "readonly" not in hopes and may_write:
                hopes &= _ONLY_NOUNWIND  # that it returns is of use only if it does nothing else
    return hopes if "willreturn" not in hopes or _cycles_end(function.body) else hopes - {"willreturn"}


def _promises_kept_by(node: Node) -> frozenset[str]:
    if node.op == ops.LOAD:
        return _PROMISES if _is_own(node.inputs[0]) else _READS
    if is_plain_write(node):
        if root_of(node.inputs[0]).op != ops.SLOT:
            return _WRITES
        return _READS if node.op in (ops.MEMCPY, ops.MEMMOVE) and not _is_own(node.inputs[1]) else _PROMISES
    return frozenset() if node.op == ops.RESUME else _ONLY_NOUNWIND


def _is_own(address: Node) -> bool:
    root = root_of(address)
    return root.op == ops.SLOT or is_constant_memory(root)


def _cycles_end(graph: Graph) -> bool:
    if len(graph.blocks) == 1 and not graph.entry.succs:
        return True
    from lowtide.analysis.termination import cycles_end

    return cycles_end(graph)


def _ending(function: Function, promises: frozenset[str]) -> frozenset[str]:
    """A function that must make progress, and can make none but by returning, returns."""
    if not any(block.terminator.op == ops.RETURN for block in function.body.blocks):
        return frozenset(["noreturn"])
    is_idle = {"mustprogress", "readonly", "nounwind"} <= promises | _declared(
        function.attributes
    ) | function.attributes
    return frozenset(["willreturn"] if is_idle else [])


def _keep_only_the_result(function: Function, context: Context) -> None:
    """Of a function that does nothing else, if that is constant."""
    graph = function.body
    results = [block.terminator.inputs for block in graph.blocks if block.terminator.op == ops.RETURN]
    if not results or results.count(results[0]) < len(results) or function.labels:
        return
    if all(ops.TRAITS[value.op] & ops.CONSTANT for value in results[0]) and context.fuel.spend():
        graph.entry = graph.new_block()
        graph.terminate(graph.entry, ops.RETURN, list(results[0]), [])
        cfg.remove_unreachable(graph)


def use_effects(function: Function, context: Context) -> None:
    """Gain by the promises that callees have made since the function was last simplified."""
    graph, fuel, before = function.body, context.fuel, context.fuel.spent
    for call in [call for block in graph.blocks for call in calls_in(block)]:
        if call.op == ops.INVOKE and call_is(call, "nounwind") and fuel.spend():
            demote_invoke(context.builder(function), call)
        if call.op == ops.CALL and not call.uses and is_removable_call(call) and fuel.spend():
            graph.remove(call)
        if call.op != ops.DEAD and call_is(call, "noreturn") and not is_guaranteed(call):
            _end_after(graph, call, fuel)
    if fuel.spent > before:
        cfg.remove_unreachable(graph)


def _end_after(graph: Graph, call: Node, fuel: Fuel) -> None:
    block = call.block if call.op == ops.CALL else call.block.succs[0]
    lost = block.body[block.body.index(call) + 1 :] if call.op == ops.CALL else block.body
    if (lost or block.terminator.op != ops.UNREACHABLE) and fuel.spend():
        cfg.reopen(graph, block)
        for node in lost:
            graph.replace(node, graph.undef(node.type))
        graph.terminate(block, ops.UNREACHABLE, [], [])
