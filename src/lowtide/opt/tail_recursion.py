"""Turn a function's tail calls to itself into a loop.

A call whose result is only combined with one more value counts too, if the order of the combining does
not matter: the loop carries an accumulator, which each real return then takes in. Needs promoted slots,
since a function whose frame a callee may see is left alone. Linear in the graph.
"""

from typing import Final

from lowtide.analysis.tail_calls import frame_is_private, is_guaranteed, last_call_in, returned_after, tail_call_in
from lowtide.ir import cfg, ops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Block, Graph, Node, latest
from lowtide.ir.module import Function
from lowtide.ir.queries import all_calls, callee_of, results_of
from lowtide.opt.context import Context

_IDENTITIES: Final = {ops.ADD: 0, ops.MUL: 1, ops.AND: -1, ops.OR: 0, ops.XOR: 0}
_ACCUMULATES_BY: Final = {op: op for op in _IDENTITIES} | {ops.SUB: ops.ADD, ops.SHL: ops.MUL}


def loop_tail_recursion(function: Function, context: Context) -> bool:
    graph = function.body
    calls = [call for block in graph.blocks if (call := last_call_in(block)) and _is_recursive(call, function)]
    if not calls or function.is_interposable or function.signature.variadic or not frame_is_private(graph):
        return False
    if "disable-tail-calls" in function.attributes:
        return False
    steps = _combining_steps(graph, calls)
    calls = [call for call in calls if (call in steps or tail_call_in(call.block)) and context.fuel.spend()]
    if not calls:
        return False
    header = _open_loop_at_entry(graph)
    if any(call in steps for call in calls):
        _accumulate(context.builder(function), calls, steps, header)
    else:
        for call in calls:
            _replace_with_back_edge(graph, call, header, [])
    cfg.remove_unreachable(graph)
    return True


def _accumulate(builder: Builder, calls: list[Node], steps: dict[Node, Node], header: Block) -> None:
    graph, first = builder.graph, latest(next(iter(steps.values())))
    op = _ACCUMULATES_BY[first.op]
    total = graph.phi(header, first.type, [graph.const(first.type, _IDENTITIES[op])])
    for call in calls:
        updated = builder.binary(op, total, _operand(builder, latest(steps[call]), call)) if call in steps else total
        _replace_with_back_edge(graph, call, header, [updated])
    for block in graph.blocks:
        if (end := block.terminator).op == ops.RETURN:
            graph.set_input(end, 0, builder.binary(op, total, end.inputs[0]))


def _is_recursive(call: Node, function: Function) -> bool:
    return callee_of(call) is function and call.site.signature.agrees_with(function.signature)


def _combining_steps(graph: Graph, calls: list[Node]) -> dict[Node, Node]:
    """For each call, the one operation between its result and the return. All must accumulate alike."""
    steps: dict[Node, Node] = {}
    by = None
    for call in calls:
        returned = returned_after(call.block) or []
        if len(returned) == 1 and len(call.uses) == 1 and call.uses[0].uses == returned:
            [step], [result] = returned, call.uses
            is_commutative = ops.TRAITS[step.op] & ops.COMMUTES
            if step.op in _ACCUMULATES_BY and (is_commutative or step.inputs[0] is result) and len(step.uses) == 1:
                by = by or _ACCUMULATES_BY[step.op]
                if by == _ACCUMULATES_BY[step.op]:
                    steps[call] = step
    # The accumulator would come between any other call and its return.
    return {} if steps and any(map(is_guaranteed, all_calls(graph))) else steps


def _operand(builder: Builder, step: Node, call: Node) -> Node:
    left, right = step.inputs
    other = right if left is call.uses[0] else left
    if step.op == ops.SHL:
        return builder.shl(builder.const(step.type, 1), other)
    return builder.negate(other) if step.op == ops.SUB else other


def _open_loop_at_entry(graph: Graph) -> Block:
    header, graph.entry = graph.entry, graph.new_block()
    graph.terminate(graph.entry, ops.JUMP, [], [header])
    for index, old in enumerate(graph.params):
        graph.params[index] = graph.copy_node(old, [])
        graph.replace(old, graph.phi(header, old.type, [graph.params[index]]))
    return header


def _replace_with_back_edge(graph: Graph, call: Node, header: Block, totals: list[Node]) -> None:
    cfg.reopen(graph, call.block)
    graph.terminate(call.block, ops.JUMP, [], [header])
    cfg.feed_phis(graph, header, call.inputs[1:] + totals)
    for result in results_of(call):
        graph.replace(result, graph.undef(result.type))
    graph.remove(call)
