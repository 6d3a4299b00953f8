"""Reassociate the addresses in a loop, so that their invariant parts can be hoisted.

`p[k + i]` is computed as `(p + k)[i]`, whose base the scheduler hoists. Each walk is bounded, so it is linear.
"""

from typing import Final

from lowtide.analysis.invariance import Invariance
from lowtide.ir import ops
from lowtide.ir.builder import Builder
from lowtide.ir.fuel import Fuel
from lowtide.ir.graph import Node

MOST_TERMS: Final = 4


def regroup_addresses(b: Builder, invariance: Invariance, fuel: Fuel) -> bool:
    """Reassociate the addresses of a loop's own loads and stores, and say whether any changed."""
    changed = False
    for block in invariance.loop.own_blocks:
        for node in block.body:
            address = _regrouped(b, node.inputs[0], invariance) if node.op in (ops.LOAD, ops.STORE) else None
            if address is not None and fuel.spend():
                b.graph.set_input(node, 0, address)
                changed = True
    return changed


def _regrouped(b: Builder, address: Node, invariance: Invariance) -> Node | None:
    """The same address with its invariant terms added first, if they are not already."""
    fixed: list[Node] = []
    varying: list[Node] = []
    constant = 0
    while address.op == ops.PTRADD and not invariance.holds(address) and len(fixed) + len(varying) < MOST_TERMS:
        address, distance = address.inputs
        if distance.op == ops.CONST:
            constant += distance.value
            continue
        for term in _terms(b, distance, invariance):
            (fixed if invariance.holds(term) else varying).append(term)
    if not fixed or len(varying) != 1 or not invariance.holds(address):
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
