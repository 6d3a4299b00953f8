"""Find which values the whole module needs.

Liveness flows backwards from the effects. An argument of a local function is needed only once its
parameter is, a returned value once some call's result is, and a store to a local variable once anything
else that is needed names the variable. So values that only go round a recursion are dead too. Linear.
"""

from lowtide.analysis.aliasing import is_plain_write, root_of
from lowtide.analysis.call_graph import closed_part, mention_counts
from lowtide.analysis.tail_calls import is_guaranteed
from lowtide.ir import ops
from lowtide.ir.graph import Node
from lowtide.ir.module import Function, Module
from lowtide.ir.queries import all_calls, call_is, callee_of, direct_callee
from lowtide.ir.symbols import Symbol, Variable


class Liveness:
    """The liveness of a module's values.

    `returns` and `stores` hold what waits to be needed. Whatever `solve` leaves in them is dead.
    """

    def __init__(self, module: Module, mentions: dict[Symbol, list[Symbol]]) -> None:
        self._functions, private = closed_part(module, mentions)
        for symbol, named in mentions.items():
            if not isinstance(symbol, Function):
                private.difference_update(named)
        self.homes: dict[Node, Function] = {}  # of the calls and the stores below
        self.calls = self._find_calls(private, mention_counts(mentions))
        self.returns: dict[Function, list[Node]] = {function: [] for function in self.calls}
        self.stores: dict[Symbol, list[Node]] = {x: [] for x in mentions if x in private and isinstance(x, Variable)}
        self.live: set[Node] = set()
        self._arguments: dict[Node, list[Node]] = {}  # by parameter

    def solve(self) -> None:
        pending: list[Node] = []
        for function in self._functions:
            self._find_roots(function, pending)
        live = self.live
        while pending:
            node = pending.pop()
            if node in live:
                continue
            live.add(node)
            if node.op == ops.RESULT:
                if (call := node.inputs[0]) in self.homes:
                    for end in self.returns.pop(direct_callee(call), []):
                        pending += end.inputs
            elif node.inputs:
                pending += node.inputs
            elif node.op == ops.PARAM:
                pending += self._arguments.get(node, [])
            elif node.op == ops.ADDRESS:
                pending += self.stores.pop(node.symbol, [])

    def _find_calls(self, private: set[Symbol], counts: dict[Symbol, int]) -> dict[Function, list[Node]]:
        """The calls of each function whose signature may change, because it is only ever called in the ordinary way."""
        calls: dict[Function, list[Node]] = {}
        for function in self._functions:
            if function in private and not function.signature.variadic:
                calls[function] = []
        for function in self._functions:
            for call in all_calls(function.body):
                callee = callee_of(call)
                if is_guaranteed(call):
                    calls.pop(function, None)
                elif callee is not None and callee in calls and call.site.signature.agrees_with(callee.signature):
                    if not call_is(call, "returns_twice"):
                        calls[callee].append(call)
                        self.homes[call] = function
        return {function: found for function, found in calls.items() if len(found) == counts[function]}

    def _find_roots(self, function: Function, roots: list[Node]) -> None:
        """Add the nodes that are live in any case to `roots`, and file the rest under what would make them live."""
        for block in function.body.blocks:
            end = block.terminator
            for node in (*block.body, end):
                if node in self.homes and node.inputs[0].aux in self.calls:
                    for index, param in enumerate(direct_callee(node).body.params):
                        self._arguments.setdefault(param, []).append(node.inputs[1 + index])
                elif node.op == ops.RETURN and function in self.calls:
                    self.returns[function].append(node)
                elif is_plain_write(node) and (root := root_of(node.inputs[0])).op == ops.ADDRESS:
                    self.stores.get(root.symbol, roots).append(node)
                    self.homes[node] = function
                elif node is end or ops.TRAITS[node.op] & ops.EFFECT:
                    roots.append(node)
