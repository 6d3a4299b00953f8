"""Widen loop counters to the width of an address, and then regroup the addresses.

A 32-bit counter that cannot wrap is extended on every trip to index an array. Counting in 64 bits removes the
extensions, and bares the sums that `addresses.py` takes apart. Each walk is bounded, so the pass is linear.
"""

from typing import Final

from lowtide.analysis.bits import is_non_negative
from lowtide.analysis.invariance import Invariance
from lowtide.analysis.loops import Loop
from lowtide.ir import ops
from lowtide.ir.builder import Builder
from lowtide.ir.fuel import Fuel
from lowtide.ir.graph import Node, latest
from lowtide.ir.module import Function
from lowtide.ir.types import I32, I64
from lowtide.opt.context import Context
from lowtide.opt.loops.addresses import regroup_addresses
from lowtide.opt.loops.preheaders import loops_with_preheaders
from lowtide.opt.simplify import simplify

MOST_DERIVED: Final = 64

_LINEAR: Final = frozenset([ops.ADD, ops.SUB, ops.MUL, ops.SHL])
_SIGNED_TESTS: Final = frozenset([ops.EQ, ops.NE, ops.SLT, ops.SLE])


def widen_counters(function: Function, context: Context) -> bool:
    loops = loops_with_preheaders(function.body)
    if loops is None:
        return False
    builder, changed = context.builder(function), False
    for loop in loops.inner_first:
        for phi in list(loop.header.phis):
            if phi.op == ops.PHI and phi.type is I32:
                changed |= _widen(builder, phi, Invariance(loop, loops), context.fuel)
    changed |= simplify(builder, context.fuel)
    for loop in loops.inner_first:
        changed |= regroup_addresses(builder, Invariance(loop, loops), context.fuel)
    return changed


def _next_value(phi: Node, loop: Loop) -> Node | None:
    """What a header's phi is on the next trip, if that is the same by every back edge."""
    nexts = [phi.inputs[phi.block.place_of(latch)] for latch in loop.latches]
    return nexts[0] if nexts.count(nexts[0]) == len(nexts) else None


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


def _extends(user: Node) -> bool:
    """Whether a node gives its operand's signed value as an i64."""
    return user.type is I64 and (user.op == ops.SEXT or (user.op == ops.ZEXT and is_non_negative(user.inputs[0])))


def _widen(b: Builder, phi: Node, invariance: Invariance, fuel: Fuel) -> bool:
    """Widen a phi whose next value is derived from it with no signed wrap, if some such value is extended."""
    step = _next_value(phi, invariance.loop)
    if step is None or not step.flags & ops.NSW:
        return False
    derived = _derived(phi, invariance)
    extensions = [user for node in derived for user in node.uses if _extends(user)]
    if step not in derived or not extensions or not fuel.spend():
        return False
    wide = {phi: b.graph.phi(phi.block, I64, [])}
    for node in derived[1:]:
        wide[node] = _on_wide_operands(b, node, wide, ops.NSW)
    for operand in phi.inputs:
        b.graph.add_input(wide[phi], wide.get(operand) or b.resize(operand, I64, signed=True))
    changes = [(extension, wide[extension.inputs[0]]) for extension in extensions]
    for test in dict.fromkeys([user for user in phi.uses + step.uses if user.op in _SIGNED_TESTS]):
        if all(x in wide or invariance.holds(x) for x in test.inputs):
            changes.append((test, _on_wide_operands(b, test, wide, 0)))
    changes += [(node, b.resize(wide[node], I32)) for node in (step, phi)]
    for old, new in changes:
        b.graph.replace(old, latest(new))
    return True


def _on_wide_operands(b: Builder, node: Node, wide: dict[Node, Node], flags: int) -> Node:
    """The same operation in 64 bits, on operands from `wide` or else sign-extended."""
    left, right = [wide.get(x) or b.resize(x, I64, signed=True) for x in node.inputs]
    return b.binary(node.op, left, right, flags)
