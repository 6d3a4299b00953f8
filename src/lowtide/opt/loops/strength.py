"""Reduce strength in small loops: a product of a counter becomes a counter, and `carry_loads.py` is applied.

A product that an address can scale by for nothing is left alone. A loop's size is bounded, so the pass is linear.
"""

from typing import Final

from lowtide.analysis.aliasing import Aliasing
from lowtide.analysis.evolution import ScalarEvolution
from lowtide.analysis.loops import Loop, innermost_loops, loops_of
from lowtide.ir import ops
from lowtide.ir.builder import Builder
from lowtide.ir.fuel import Fuel
from lowtide.ir.graph import Block, Node, latest
from lowtide.ir.module import Function
from lowtide.ir.queries import calls_in
from lowtide.ir.types import I64, PTR
from lowtide.opt.context import Context
from lowtide.opt.loops.carry_loads import carry_load
from lowtide.opt.loops.expander import Expander
from lowtide.opt.loops.small_loop import SmallLoop, small_loop

RARE: Final = 0.01
MOST_COUNTERS: Final = 4  # new ones, each of which takes a register, and perhaps another for its step


def reduce_strength(function: Function, context: Context) -> bool:
    graph = function.body
    candidates = [loop for loop in innermost_loops(graph) if loop.header.phis]
    if not candidates:
        return False
    builder, loops, aliasing, changed = context.builder(function), loops_of(graph), Aliasing(graph), False
    for loop in candidates:
        if _loads_and_then_stores(loop) and (small := small_loop(loop)):
            changed |= carry_load(builder, small, ScalarEvolution(loop, loops), aliasing, context.fuel)
    # A new counter may point into an object that `aliasing` holds to be private, so these come second.
    for loop in candidates:
        if not any(map(_needs_its_registers, loop.own_blocks)) and (small := small_loop(loop)):
            if any(node.op == ops.MUL for node in small.varying):
                changed |= _replace_products(builder, small, ScalarEvolution(loop, loops), context.fuel)
            changed |= _count_in_lanes(builder, small, context.fuel)
    return changed


def _count_in_lanes(b: Builder, loop: SmallLoop, fuel: Fuel) -> bool:
    """Step the vector of a counter's values as it is, and do not make it from the counter again on each trip."""
    changed = False
    for phi in list(loop.header.phis):
        following = loop.next(phi)
        if following.op != ops.ADD or following.inputs[0] is not phi or following.inputs[1].op != ops.CONST:
            continue
        for splat in [user for user in phi.uses if user.op == ops.SPLAT and len(user.uses) == 1]:
            lanes = splat.uses[0]
            offsets = lanes.inputs[lanes.inputs[0] is splat] if lanes.op == ops.ADD else splat
            if offsets.op == ops.LANES and fuel.spend():
                counter = b.graph.phi(loop.header, lanes.type, [])
                first = b.add(b.broadcast(loop.first(phi), lanes.type), offsets)
                b.graph.set_inputs(counter, loop.phi_inputs(first, b.add(counter, following.inputs[1].value)))
                b.graph.replace(lanes, counter)
                changed = True
    return changed


def _loads_and_then_stores(loop: Loop) -> bool:
    """Whether a loop is one block that opens with a load, has a store, and has no other effect."""
    kinds = [node.op for node in loop.header.body] if len(loop.own_blocks) == 1 else []
    return set(kinds) == {ops.LOAD, ops.STORE} and kinds[0] == ops.LOAD


def _needs_its_registers(block: Block) -> bool:
    """Whether a block often makes a call, across which a register is worth more than a product."""
    return block.terminator.op == ops.INVOKE or (bool(calls_in(block)) and not _is_rare(block))


def _is_rare(block: Block) -> bool:
    """Whether the only edge into a block is known to be unlikely."""
    way_in = block.preds[0].terminator
    if len(block.preds) > 1 or way_in.op != ops.BRANCH or way_in.probability is None:
        return False
    return (way_in.probability if way_in.block.succs[0] is block else 1 - way_in.probability) < RARE


def _replace_products(b: Builder, loop: SmallLoop, evolution: ScalarEvolution, fuel: Fuel) -> bool:
    """Give each of the first few affine products a phi of its own."""
    expander, index = Expander(b), evolution.index(evolution.root)
    changes: list[tuple[Node, Node, Node]] = []
    for node in loop.computed():
        if node.op == ops.MUL and len(changes) < MOST_COUNTERS and not node.type.is_vector:
            whole = _with_its_terms(node, loop)
            found = evolution.of(whole, loop.header)
            form = found.form
            if form.has(index) and evolution.is_affine(form, evolution.root) and not found.assumptions and fuel.spend():
                step = expander.value(form.coefficient(index), I64 if whole.type is PTR else whole.type)
                changes.append((whole, expander.value(form.without(index), whole.type), step))
    for old, start, step in changes:
        if old.op != ops.DEAD:
            counter = b.graph.phi(loop.header, old.type, [])
            following = b.offset(counter, latest(step)) if old.type is PTR else b.add(counter, latest(step))
            b.graph.set_inputs(counter, loop.phi_inputs(latest(start), following))
            b.graph.replace(old, counter)
    return bool(changes)


def _with_its_terms(node: Node, loop: SmallLoop) -> Node:
    """The product, with whatever scales it or adds an invariant to it and is its only use."""
    while len(node.uses) == 1 and (user := node.uses[0]).op in (ops.ADD, ops.PTRADD, ops.SHL):
        other = user.inputs[user.inputs[0] is node]
        if other in loop.varying or (user.op == ops.SHL and other is user.inputs[0]):
            break
        node = user
    return node
