"""Drop the arguments, results and stores that nothing in the whole module needs. Linear."""

from lowtide.analysis.liveness import Liveness
from lowtide.ir.attributes import CallSite, Parameter, Signature
from lowtide.ir.graph import Graph, Node
from lowtide.ir.module import Function
from lowtide.ir.types import VOID
from lowtide.opt.context import Context


def drop_unneeded_values(context: Context) -> list[Function]:
    found = Liveness(context.module, context.mentions)
    if not found.calls and not found.stores:
        return []
    found.solve()
    stores = [store for stores in found.stores.values() for store in stores]
    reshaped = [
        function
        for function in found.calls
        if not found.live.issuperset(function.body.params)
        or (function in found.returns and function.signature.result.type is not VOID)
    ]
    # It is one rewrite, for a dead value may still be loaded from, or divided by, until its last dead use has gone.
    if not (stores or reshaped) or not context.fuel.spend():
        return []
    changed = dict.fromkeys(reshaped)
    for store in stores:
        found.homes[store].body.remove(store)
        changed[found.homes[store]] = None
    for function in reshaped:
        _reshape(function, found)
        changed |= dict.fromkeys([found.homes[call] for call in found.calls[function]])
    for function in changed:
        function.body.sweep()
    return list(changed)


def _reshape(function: Function, found: Liveness) -> None:
    """Remove a function's dead parameters and result, from it and from its calls.

    A parameter goes if all its leaves are dead. Any other dead leaf is passed as undefined.
    """
    graph, has_result = function.body, function not in found.returns
    kept, leaves, lost, start = [], [], [], 0
    for index, parameter in enumerate(function.signature.parameters):
        own = graph.params[start : start + parameter.type.leaf_count]
        start += len(own)
        if not found.live.isdisjoint(own):
            kept.append(index)
            leaves += own
        else:
            lost += own
    for call in found.calls[function]:
        home, site = found.homes[call].body, call.site
        arguments = [call.inputs[1 + x.value] if x in found.live else home.undef(x.type) for x in leaves]
        home.set_inputs(call, [call.inputs[0], *arguments])
        call.aux = CallSite(_narrowed(site.signature, kept, has_result), site.attributes, site.inlined_by)
        _undefine(home, [] if has_result else list(call.uses))
    for end in found.returns.get(function, []):
        graph.set_inputs(end, [])
    function.signature = _narrowed(function.signature, kept, has_result)
    _undefine(graph, lost)
    graph.params = leaves
    for index, param in enumerate(leaves):
        param.value = index


def _narrowed(signature: Signature, kept: list[int], has_result: bool) -> Signature:
    parameters = tuple([signature.parameters[index] for index in kept])
    return Signature(signature.result if has_result else Parameter(VOID), parameters, None, signature.convention)


def _undefine(graph: Graph, nodes: list[Node]) -> None:
    for node in nodes:
        graph.replace(node, graph.undef(node.type))
