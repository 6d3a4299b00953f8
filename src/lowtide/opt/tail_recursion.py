"""Turn a function's tail calls to itself into a loop.

Needs promoted slots: a function whose frame a callee may see is left alone. Linear in the graph.
"""

from lowtide.analysis.tail_calls import frame_is_private, tail_call_in
from lowtide.ir import cfg, ops
from lowtide.ir.graph import Block, Graph, Node
from lowtide.ir.module import Function
from lowtide.ir.queries import callee_of, results_of
from lowtide.opt.context import Context


def loop_tail_recursion(function: Function, context: Context) -> None:
    graph = function.body
    calls = [call for block in graph.blocks if (call := tail_call_in(block)) and _is_recursive(call, function)]
    if not calls or function.is_interposable or function.signature.variadic or not frame_is_private(graph):
        return
    calls = [call for call in calls if context.fuel.spend()]
    if calls:
        header = _open_loop_at_entry(graph)
        for call in calls:
            _replace_with_back_edge(graph, call, header)
        cfg.remove_unreachable(graph)


def _is_recursive(call: Node, function: Function) -> bool:
    return callee_of(call) is function and call.aux.signature.agrees_with(function.signature)


def _open_loop_at_entry(graph: Graph) -> Block:
    header, graph.entry = graph.entry, graph.new_block()
    graph.terminate(graph.entry, ops.JUMP, [], [header])
    for index, old in enumerate(graph.params):
        graph.params[index] = graph.copy_node(old, [])
        graph.replace(old, graph.phi(header, old.type, [graph.params[index]]))
    return header


def _replace_with_back_edge(graph: Graph, call: Node, header: Block) -> None:
    cfg.reopen(graph, call.block)
    graph.terminate(call.block, ops.JUMP, [], [header])
    cfg.feed_phis(graph, header, call.inputs[1:])
    for result in results_of(call):
        graph.replace(result, graph.undef(result.type))
    graph.remove(call)
