"""Rewrite a function by the facts that propagation has found. Linear.

Note [Facts and merges]
A fact may rest on no-wrap flags. Replacing one value can make its user equal to another node, which then
stands for both and keeps only the flags that they share. A fact of that node is not one of its new users.
So all changes are worked out first, and each node is parted from its users before anything can merge.
"""

from typing import Final

from lowtide.analysis.lattice import (
    ANY_POINTER,
    ELSEWHERE,
    LOW,
    MAY,
    MUST,
    ONLY_NULL,
    Fact,
    Number,
    is_single,
    may_be,
    symbols_in,
)
from lowtide.analysis.propagation import Propagation
from lowtide.analysis.tail_calls import is_guaranteed, tail_call_in
from lowtide.ir import cfg, ops
from lowtide.ir.builder import Builder
from lowtide.ir.fuel import Fuel
from lowtide.ir.graph import Graph, Node
from lowtide.ir.queries import calls_in, results_of
from lowtide.ir.walks import reachable
from lowtide.opt.control import set_cases

_UNSIGNED_FORMS: Final = {ops.SDIV: ops.UDIV, ops.SREM: ops.UREM, ops.ASHR: ops.LSHR}
_HAS_CHEAPER_FORM: Final = frozenset([ops.AND, ops.SEXT, *_UNSIGNED_FORMS])


def use_facts(found: Propagation, builder: Builder, fuel: Fuel) -> bool:
    graph = found.graph
    changes = [(node, better) for node, better in _replacements(found, builder) if fuel.spend()]
    changed = bool(changes)
    switches: list[tuple[Node, Number]] = []
    for block in graph.blocks:
        for call in calls_in(block):
            changed |= _call_directly(call, found, fuel)
        end = block.terminator
        if end.op == ops.SWITCH and isinstance(known := found.fact(end.inputs[0]), tuple) and not is_single(known):
            switches.append((end, known))
    graph.replace_together(changes)
    for switch, known in switches:
        changed |= _drop_cases(graph, switch, known, found, fuel)
    if switches:
        cfg.remove_unreachable(graph)
    return changed


def _replacements(found: Propagation, builder: Builder) -> list[tuple[Node, Node]]:
    changes = []
    for node in found.nodes:
        fact = found.facts[node.id]
        if fact is not None and fact is not ANY_POINTER:
            better = _only_value(found.graph, node, fact)
            if better is None and node.op in _HAS_CHEAPER_FORM and not node.pinned:
                better = _cheaper_form(builder, node, found)
            if better is not None:
                changes.append((node, better))
    if any(node.op == ops.RESULT or node.op == ops.PHI for node, _ in changes):
        kept = _results_of_tail_calls(found.graph)
        return [(node, better) for node, better in changes if node not in kept]
    return changes


def _only_value(graph: Graph, node: Node, fact: Fact) -> Node | None:
    if isinstance(fact, tuple):
        return graph.const(node.type, fact[MUST]) if is_single(fact) else None
    if len(fact) > 1 or ELSEWHERE in fact:
        return None
    return graph.const(node.type, 0) if fact == ONLY_NULL else graph.address(symbols_in(fact)[0])


def _results_of_tail_calls(graph: Graph) -> set[Node]:
    """The results of tail calls, and the phis that return them. Replacing one would spoil the tail call."""
    calls = [tail_call_in(block) for block in graph.blocks]
    calls += [node for block in graph.blocks for node in block.body if node.op == ops.CALL and is_guaranteed(node)]
    results = [result for call in calls if call is not None for result in results_of(call)]
    return set(reachable(results, lambda node: [user for user in node.uses if user.op == ops.PHI]))


def _cheaper_form(builder: Builder, node: Node, found: Propagation) -> Node | None:
    first, last = node.inputs[0], node.inputs[-1]
    x, y = found.fact(first), found.fact(last)
    if not isinstance(x, tuple) or not isinstance(y, tuple) or not node.type.is_integer:
        return None
    if node.op == ops.AND:
        return None if x[MAY] & ~y[MUST] else first
    if x[LOW] < 0 or y[LOW] < 0:
        return None
    if node.op == ops.SEXT:  # one of a sum that cannot wrap is better moved inside the sum, or the counter
        is_counter = first.op == ops.PHI and any(x.flags & ops.NSW and first in x.inputs for x in first.inputs)
        return None if first.flags & ops.NSW or is_counter else builder.resize(first, node.type)
    return builder.binary(_UNSIGNED_FORMS[node.op], first, last)


def _call_directly(call: Node, found: Propagation, fuel: Fuel) -> bool:
    """Make a call direct, if its pointer can only be one function or null."""
    pointer = None if call.inputs[0].op == ops.ADDRESS else found.fact(call.inputs[0])
    if pointer is not None and not isinstance(pointer, tuple) and ELSEWHERE not in pointer:
        symbols = symbols_in(pointer)
        if len(symbols) == 1 and fuel.spend():
            found.graph.set_input(call, 0, found.graph.address(symbols[0]))
            return True
    return False


def _drop_cases(graph: Graph, switch: Node, known: Number, found: Propagation, fuel: Fuel) -> bool:
    """Remove the cases that a switch's subject cannot be.

    If the others are all that it can be, the default is unreachable.
    """
    block, subject = switch.block, switch.inputs[0]
    taken, default = found.exits[block.id], block.succs[0]
    cases = {value: block.succs[index] for value, index in switch.cases.items() if may_be(subject.type, known, value)}
    is_unreachable = not default.body and default.terminator.op == ops.UNREACHABLE
    if not taken or (len(cases) == len(switch.cases) and (default in taken or is_unreachable)) or not fuel.spend():
        return False
    if default not in taken:
        default = graph.new_block()
        graph.terminate(default, ops.UNREACHABLE, [], [])
        default.preds.append(block)
    set_cases(graph, switch, default, cases)
    return True
