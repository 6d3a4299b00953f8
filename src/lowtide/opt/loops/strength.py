"""The last touches to small loops: stored values are carried, and products of a counter become counters.

A product that an address can scale by for nothing is left alone. A loop's size is bounded, so the pass is linear.
"""

from collections.abc import Callable
from typing import Final

from lowtide.analysis.aliasing import Aliasing
from lowtide.analysis.loops import Loop, innermost_loops
from lowtide.ir import ops
from lowtide.ir.builder import Builder
from lowtide.ir.fuel import Fuel
from lowtide.ir.graph import Block, Node, latest
from lowtide.ir.module import Function
from lowtide.ir.queries import calls_in
from lowtide.opt.context import Context
from lowtide.opt.loops.small_loop import SmallLoop, small_loop

RARE: Final = 0.01
MOST_COUNTERS: Final = 4  # new ones, each of which takes a register, and perhaps another for its step


def reduce_strength(function: Function, context: Context) -> bool:
    loops = [loop for loop in innermost_loops(function.body) if loop.header.phis]
    if not loops:
        return False
    builder, aliasing, changed = context.builder(function), Aliasing(function.body), False
    for loop in loops:
        if _loads_and_then_stores(loop) and (small := small_loop(loop)):
            from lowtide.opt.loops.carry_loads import carry_load

            changed |= carry_load(builder, small, aliasing, context.fuel)
    # A new counter may point into an object that `aliasing` holds to be private, so these come second.
    for loop in loops:
        if not any(map(_needs_its_registers, loop.own_blocks)) and (small := small_loop(loop)):
            if any(node.op == ops.MUL for node in small.varying):
                changed |= _replace_products(builder, small, context.fuel)
    return changed


def _loads_and_then_stores(loop: Loop) -> bool:
    """In one block, with no other effect."""
    kinds = [node.op for node in loop.header.body] if len(loop.own_blocks) == 1 else []
    return set(kinds) == {ops.LOAD, ops.STORE} and kinds[0] == ops.LOAD


def _needs_its_registers(block: Block) -> bool:
    """Across a call, a register is worth more than a product."""
    return block.terminator.op == ops.INVOKE or (bool(calls_in(block)) and not _is_rare(block))


def _is_rare(block: Block) -> bool:
    way_in = block.preds[0].terminator
    if len(block.preds) > 1 or way_in.op != ops.BRANCH or way_in.probability is None:
        return False
    return (way_in.probability if way_in.block.succs[0] is block else 1 - way_in.probability) < RARE


def _replace_products(b: Builder, loop: SmallLoop, fuel: Fuel) -> bool:
    from lowtide.opt.loops.recurrences import Recurrences, advanced

    recurrences = Recurrences(b, loop)
    changes: list[tuple[Node, Node, Node]] = []
    for node in loop.computed():
        if node.op == ops.MUL and len(changes) < MOST_COUNTERS:
            whole = _with_its_terms(node, recurrences.varies)
            steady = recurrences.of(whole)
            if steady is not None and not steady.extended and fuel.spend():
                changes.append((whole, steady.start, steady.step))
    for old, start, step in changes:
        if old.op != ops.DEAD:
            counter = b.graph.phi(loop.header, old.type, [])
            b.graph.set_inputs(counter, loop.phi_inputs(latest(start), advanced(b, counter, latest(step))))
            b.graph.replace(old, counter)
    return bool(changes)


def _with_its_terms(node: Node, varies: Callable[[Node], bool]) -> Node:
    """The product, with whatever scales it or adds an invariant to it and is its only use."""
    while len(node.uses) == 1 and (user := node.uses[0]).op in (ops.ADD, ops.PTRADD, ops.SHL):
        other = user.inputs[user.inputs[0] is node]
        if varies(other) or (user.op == ops.SHL and other is user.inputs[0]):
            break
        node = user
    return node
