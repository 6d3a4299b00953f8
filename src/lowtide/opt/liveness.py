"""Drop the arguments, results and stores that nothing in the whole module needs.

Liveness flows backwards from the effects. An argument of a local function is needed only once its
parameter is, a returned value once some call's result is, and a store to a local variable once anything
else that is needed names the variable. So values that only go round a recursion are dead too. Linear.
"""

from collections import Counter

from lowtide.analysis.aliasing import is_plain_write, root_of
from lowtide.analysis.call_graph import implicit_mentions, is_closable
from lowtide.analysis.tail_calls import is_guaranteed
from lowtide.ir import ops
from lowtide.ir.attributes import CallSite, Parameter, Signature
from lowtide.ir.graph import Graph, Node
from lowtide.ir.module import Function, Symbol, Variable
from lowtide.ir.queries import call_is, calls_in
from lowtide.ir.types import VOID
from lowtide.opt.context import Context


class _Liveness:
    def __init__(self, context: Context) -> None:
        mentions = context.mentions
        closable = {symbol for symbol in mentions if is_closable(symbol)}
        self.functions: list[Function] = []
        exposed = {startup.function for startup in context.module.startups}
        for symbol, named in mentions.items():
            if isinstance(symbol, Function) and symbol.has_body and "optnone" not in symbol.attributes:
                if symbol in closable or not closable.isdisjoint(named):
                    self.functions.append(symbol)
                    exposed.update(implicit_mentions(symbol))
            else:
                exposed.update(named)
        closable -= exposed
        self.homes: dict[Node, Function] = {}  # of the calls and the stores below
        self.calls = self._find_calls(closable, Counter([x for named in mentions.values() for x in named]))
        self.stores: dict[Symbol, list[Node]] = {x: [] for x in mentions if x in closable and isinstance(x, Variable)}
        self.live: set[Node] = set()
        self.returns: dict[Function, list[Node]] = {function: [] for function in self.calls}  # while none is needed
        self._arguments: dict[Node, list[Node]] = {}  # by parameter

    def _find_calls(self, closable: set[Symbol], counts: dict[Symbol, int]) -> dict[Function, list[Node]]:
        """For the functions whose signatures may change: those that are only ever called, in the ordinary way."""
        calls: dict[Function, list[Node]] = {
            x: [] for x in self.functions if x in closable and not x.signature.variadic
        }
        for function in self.functions:
            for block in function.body.blocks:
                for call in calls_in(block):
                    callee = call.inputs[0].aux if call.inputs[0].op == ops.ADDRESS else None
                    if is_guaranteed(call):
                        calls.pop(function, None)
                    elif callee in calls and call.aux.signature.agrees_with(callee.signature):
                        if not call_is(call, "returns_twice"):
                            calls[callee].append(call)
                            self.homes[call] = function
        return {function: found for function, found in calls.items() if len(found) == counts[function]}

    def solve(self) -> None:
        pending: list[Node] = []
        for function in self.functions:
            self._find_roots(function, pending)
        live, arguments = self.live, self._arguments
        while pending:
            node = pending.pop()
            if node in live:
                continue
            live.add(node)
            if node.op == ops.RESULT:
                callee = node.inputs[0].inputs[0].aux if node.inputs[0] in self.homes else None
                for end in self.returns.pop(callee, []) if callee is not None else []:
                    pending += end.inputs
            elif node.inputs:
                pending += node.inputs
            elif node.op == ops.PARAM:
                pending += arguments.get(node, [])
            elif node.op == ops.ADDRESS:
                pending += self.stores.pop(node.aux, [])

    def _find_roots(self, function: Function, roots: list[Node]) -> None:
        for block in function.body.blocks:
            end = block.terminator
            for node in (*block.body, end):
                if node in self.homes and node.inputs[0].aux in self.calls:
                    for index, param in enumerate(node.inputs[0].aux.body.params):
                        self._arguments.setdefault(param, []).append(node.inputs[1 + index])
                elif node.op == ops.RETURN and function in self.calls:
                    self.returns[function].append(node)
                elif is_plain_write(node) and (root := root_of(node.inputs[0])).op == ops.ADDRESS:
                    self.stores.get(root.aux, roots).append(node)
                    self.homes[node] = function
                elif node is end or ops.TRAITS[node.op] & ops.EFFECT:
                    roots.append(node)


def drop_unneeded_values(context: Context) -> list[Function]:
    found = _Liveness(context)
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


def _reshape(function: Function, found: _Liveness) -> None:
    """A parameter goes if all its leaves are dead. Any other dead leaf is passed as undefined."""
    graph, has_result = function.body, function not in found.returns
    kept, leaves, start = [], [], 0
    for index, parameter in enumerate(function.signature.parameters):
        own = graph.params[start : start + parameter.type.leaf_count]
        start += len(own)
        if not found.live.isdisjoint(own):
            kept.append(index)
            leaves += own
    for call in found.calls[function]:
        home, site = found.homes[call].body, call.aux
        arguments = [call.inputs[1 + x.value] if x in found.live else home.undef(x.type) for x in leaves]
        home.set_inputs(call, [call.inputs[0], *arguments])
        call.aux = CallSite(_narrowed(site.signature, kept, has_result), site.attributes, site.inlined_by)
        _undefine(home, [] if has_result else list(call.uses))
    for end in found.returns.get(function, []):
        graph.set_inputs(end, [])
    function.signature = _narrowed(function.signature, kept, has_result)
    _undefine(graph, [param for param in graph.params if param not in leaves])
    graph.params = leaves
    for index, param in enumerate(leaves):
        param.value = index


def _narrowed(signature: Signature, kept: list[int], has_result: bool) -> Signature:
    parameters = tuple([signature.parameters[index] for index in kept])
    return Signature(signature.result if has_result else Parameter(VOID), parameters, None, signature.convention)


def _undefine(graph: Graph, nodes: list[Node]) -> None:
    for node in nodes:
        graph.replace(node, graph.undef(node.type))
