"""Widen loop counters to the width of an address, and take what does not change out of addresses.

A 32-bit counter that cannot wrap is extended on every trip to index an array. Counting in 64 bits
removes the extensions, and lets `p[k + i]` be computed as `(p + k)[i]`, whose base the scheduler
hoists. Each walk is bounded, so the pass is linear.
"""

from typing import Final

from lowtide.analysis.bits import is_non_negative
from lowtide.analysis.invariance import Invariance
from lowtide.ir import ops
from lowtide.ir.builder import Builder
from lowtide.ir.fuel import Fuel
from lowtide.ir.graph import Node, latest
from lowtide.ir.module import Function
from lowtide.ir.types import I32, I64
from lowtide.opt.context import Context
from lowtide.opt.loop_shape import find_loops
from lowtide.opt.simplify import simplify

MOST_DERIVED: Final = 64

_LINEAR: Final = frozenset([ops.ADD, ops.SUB, ops.MUL, ops.SHL])
_SIGNED_TESTS: Final = frozenset([ops.EQ, ops.NE, ops.SLT, ops.SLE])


def widen_counters(function: Function, context: Context) -> None:
    loops, builder = find_loops(function.body), context.builder(function)
    if loops is None:
        return
    for loop in loops.inner_first:
        for phi in list(loop.header.phis):
            if phi.op == ops.PHI and phi.type is I32:
                _widen(builder, phi, Invariance(loop, loops), context.fuel)
    simplify(builder, context.fuel)
    for loop in loops.inner_first:
        invariance = Invariance(loop, loops)
        for node in [node for block in loop.own_blocks for node in block.body if node.op in (ops.LOAD, ops.STORE)]:
            address = _regrouped(builder, node.inputs[0], invariance)
            if address is not None and context.fuel.spend():
                builder.graph.set_input(node, 0, address)


def _step_of(phi: Node, invariance: Invariance) -> Node | None:
    """The counter's next value, if every trip adds the same amount and none wraps."""
    latches = invariance.loop.latches
    steps = [operand for pred, operand in zip(phi.block.preds, phi.inputs, strict=True) if pred in latches]
    step = steps[0]
    if steps.count(step) < len(steps) or step.op != ops.ADD or not step.flags & ops.NSW or phi not in step.inputs:
        return None
    return step if invariance.holds(step.inputs[step.inputs[0] is phi]) else None


def _derived(phi: Node, invariance: Invariance) -> list[Node]:
    """The counter, and what is computed from it and from invariants with no signed wrap, inputs first."""
    found = [phi]
    for node in found:
        for user in node.uses:
            if user.op in _LINEAR and user.flags & ops.NSW and user not in found and len(found) < MOST_DERIVED:
                counts_bits = user.op == ops.SHL and user.inputs[1].op != ops.CONST
                if not counts_bits and all(x in found or invariance.holds(x) for x in user.inputs):
                    found.append(user)
    return found


def _widen(b: Builder, phi: Node, invariance: Invariance, fuel: Fuel) -> None:
    step = _step_of(phi, invariance)
    derived = [] if step is None else _derived(phi, invariance)
    extensions = [
        user
        for node in derived
        for user in node.uses
        if user.type is I64 and (user.op == ops.SEXT or (user.op == ops.ZEXT and is_non_negative(node)))
    ]
    if step is None or step not in derived or not extensions or not fuel.spend():
        return
    wide = {phi: b.graph.phi(phi.block, I64, [])}

    def widened(node: Node) -> Node:
        return wide.get(node) or b.resize(node, I64, signed=True)

    for node in derived[1:]:
        wide[node] = b.binary(node.op, widened(node.inputs[0]), widened(node.inputs[1]), ops.NSW)
    for operand in phi.inputs:
        b.graph.add_input(wide[phi], widened(operand))
    changes = [(extension, wide[extension.inputs[0]]) for extension in extensions]
    for test in dict.fromkeys(user for node in (phi, step) for user in node.uses if user.op in _SIGNED_TESTS):
        if all(x in wide or invariance.holds(x) for x in test.inputs):
            changes.append((test, b.binary(test.op, widened(test.inputs[0]), widened(test.inputs[1]))))
    changes += [(node, b.resize(wide[node], I32)) for node in (step, phi)]
    for old, new in changes:
        b.graph.replace(old, latest(new))


def _regrouped(b: Builder, address: Node, invariance: Invariance) -> Node | None:
    """The same address with its invariant terms added first, if they are not already."""
    fixed: list[Node] = []
    varying: list[Node] = []
    constant = 0
    is_mixed = False
    while address.op == ops.PTRADD and not invariance.holds(address) and len(fixed) + len(varying) < 4:
        address, distance = address.inputs
        if distance.op == ops.CONST:
            constant += distance.value
            continue
        for term in _terms(b, distance, invariance):
            is_mixed |= invariance.holds(term)
            (fixed if invariance.holds(term) else varying).append(term)
    if not is_mixed or len(varying) != 1 or not invariance.holds(address):
        return None
    for term in (*fixed, *varying):
        address = b.offset(address, term)
    return b.offset(address, constant)


def _terms(b: Builder, distance: Node, invariance: Invariance) -> list[Node]:
    """Distribute a constant factor over a sum that has one invariant side."""
    is_scaled = distance.op in (ops.SHL, ops.MUL) and distance.inputs[1].op == ops.CONST
    total = distance.inputs[0] if is_scaled else distance
    if total.op != ops.ADD or invariance.holds(total.inputs[0]) == invariance.holds(total.inputs[1]):
        return [distance]
    return [b.binary(distance.op, x, distance.inputs[1]) if is_scaled else x for x in total.inputs]
