"""Rewrite a function by the facts that propagation has found. Linear."""

from typing import Final

from lowtide.analysis.lattice import ELSEWHERE, ONLY_NULL, Fact, Number, symbols_in
from lowtide.analysis.propagation import Propagation, may_be
from lowtide.analysis.tail_calls import is_guaranteed, tail_call_in
from lowtide.ir import cfg, ops
from lowtide.ir.builder import Builder
from lowtide.ir.fuel import Fuel
from lowtide.ir.graph import Graph, Node
from lowtide.ir.queries import results_of
from lowtide.opt.control import set_cases


def use_facts(found: Propagation, builder: Builder, fuel: Fuel) -> None:
    """Each change is worked out before any is made, since facts are about the graph as it was."""
    graph = found.graph
    changes: list[tuple[Node, Node]] = []
    kept: set[Node] | None = None
    for node in found.nodes:
        fact = found.facts[node.id]
        if fact is not None:
            better = _only_value(graph, node, fact)
            if better is None:
                if isinstance(fact, tuple) and node.op in _HAS_CHEAPER_FORM and not node.pinned:
                    better = _cheaper_form(builder, node, found)
            elif node.op == ops.RESULT or node.op == ops.PHI:
                kept = _results_of_tail_calls(graph) if kept is None else kept
                better = None if node in kept else better
            if better is not None and fuel.spend():
                changes.append((node, better))
        elif node.op == ops.CALL or node.op == ops.INVOKE:
            _call_directly(node, found, fuel)
    switches = [
        (node, known)
        for node in found.nodes
        if node.op == ops.SWITCH and isinstance(known := found.fact(node.inputs[0]), tuple) and known[0] != known[1]
    ]
    for node, better in changes:
        if node.op == ops.PARAM:
            graph.params[node.value] = graph.copy_node(node, [])
        graph.replace(node, better)
    for switch, known in switches:
        _drop_cases(builder, switch, known, found, fuel)
    if switches:
        cfg.remove_unreachable(graph)


def _only_value(graph: Graph, node: Node, fact: Fact) -> Node | None:
    if isinstance(fact, tuple):
        return graph.const(node.type, fact[3]) if fact[0] == fact[1] else None
    if len(fact) > 1 or ELSEWHERE in fact:
        return None
    return graph.const(node.type, 0) if fact == ONLY_NULL else graph.address(symbols_in(fact)[0])


def _results_of_tail_calls(graph: Graph) -> set[Node]:
    """With the phis that return them. A call whose result was replaced would no longer be a tail call."""
    calls = [tail_call_in(block) for block in graph.blocks]
    calls += [node for block in graph.blocks for node in block.body if node.op == ops.CALL and is_guaranteed(node)]
    pending = [result for call in calls if call is not None for result in results_of(call)]
    kept = set(pending)
    for node in pending:
        for user in node.uses:
            if user.op == ops.PHI and user not in kept:
                kept.add(user)
                pending.append(user)
    return kept


_UNSIGNED_FORMS: Final = {ops.SDIV: ops.UDIV, ops.SREM: ops.UREM, ops.ASHR: ops.LSHR}
_HAS_CHEAPER_FORM: Final = frozenset([ops.AND, ops.SEXT, *_UNSIGNED_FORMS])


def _cheaper_form(builder: Builder, node: Node, found: Propagation) -> Node | None:
    first, last = node.inputs[0], node.inputs[-1]
    x, y = found.fact(first), found.fact(last)
    if not isinstance(x, tuple) or not isinstance(y, tuple) or not node.type.is_integer:
        return None
    if node.op == ops.AND:
        return None if x[2] & ~y[3] else first
    if x[0] < 0 or y[0] < 0:
        return None
    if node.op == ops.SEXT:  # one of a sum that cannot wrap is better moved inside the sum, or the counter
        is_counter = first.op == ops.PHI and any(x.flags & ops.NSW and first in x.inputs for x in first.inputs)
        return None if first.flags & ops.NSW or is_counter else builder.resize(first, node.type)
    return builder.binary(_UNSIGNED_FORMS[node.op], first, last)


def _call_directly(call: Node, found: Propagation, fuel: Fuel) -> None:
    """A pointer that is one function or null must be the function, where it is called."""
    pointer = None if call.inputs[0].op == ops.ADDRESS else found.fact(call.inputs[0])
    if pointer is not None and not isinstance(pointer, tuple) and ELSEWHERE not in pointer:
        symbols = symbols_in(pointer)
        if len(symbols) == 1 and fuel.spend():
            found.graph.set_input(call, 0, found.graph.address(symbols[0]))


def _drop_cases(builder: Builder, switch: Node, known: Number, found: Propagation, fuel: Fuel) -> None:
    """Those that the subject cannot be. If the others are all that it can be, the default is unreachable."""
    graph, block, subject = builder.graph, switch.block, switch.inputs[0]
    taken, default = found.exits[block.id], block.succs[0]
    cases = {value: block.succs[index] for value, index in switch.aux.items() if may_be(subject.type, known, value)}
    is_unreachable = not default.body and default.terminator.op == ops.UNREACHABLE
    if not taken or (len(cases) == len(switch.aux) and (default in taken or is_unreachable)) or not fuel.spend():
        return
    if default not in taken:
        default = graph.new_block()
        graph.terminate(default, ops.UNREACHABLE, [], [])
        default.preds.append(block)
    set_cases(graph, switch, default, cases)
