"""The last touches to innermost loops: products of a counter become counters, and stored values are carried.

A product that an address can scale by for nothing is left alone. A loop's size is bounded, so the pass is linear.
"""

from collections.abc import Callable
from typing import Final

from lowtide.analysis.aliasing import Aliasing
from lowtide.analysis.invariance import computed_in, varying_in
from lowtide.analysis.loops import Loop, innermost_loops
from lowtide.ir import cfg, ops
from lowtide.ir.builder import Builder
from lowtide.ir.fuel import Fuel
from lowtide.ir.graph import Block, Node, latest
from lowtide.ir.module import Function
from lowtide.ir.queries import calls_in
from lowtide.opt.context import Context

LARGEST: Final = 160
RARE: Final = 0.01
MOST_COUNTERS: Final = 4  # new ones, each of which takes a register, and perhaps another for its step


def reduce_strength(function: Function, context: Context) -> None:
    builder, aliasing = context.builder(function), Aliasing(function.body)
    for loop in innermost_loops(function.body):
        if len(loop.header.preds) == 2 and loop.header.phis and cfg.can_redirect(loop.entries()[0]):
            if any(node.op == ops.STORE for node in loop.header.body):
                from lowtide.opt.carry_loads import carry_loads

                carry_loads(builder, loop, aliasing, context.fuel)
                builder.graph.tidy()
            _replace_products(builder, loop, context.fuel)


def _replace_products(b: Builder, loop: Loop, fuel: Fuel) -> None:
    blocks, header = loop.own_blocks, loop.header
    if any(block.terminator.op == ops.INVOKE or (calls_in(block) and not _is_rare(block)) for block in blocks):
        return  # where a register is worth more than a product
    varying = varying_in(blocks, LARGEST) or {}
    if not any(node.op == ops.MUL for node in varying):
        return
    from lowtide.opt.recurrences import Recurrences, advanced

    recurrences = Recurrences(b, loop, varying)
    changes: list[tuple[Node, Node, Node]] = []
    for node in computed_in(blocks, varying):
        if node.op == ops.MUL and len(changes) < MOST_COUNTERS:
            whole = _widest(node, recurrences.varies)
            steady = recurrences.of(whole)
            if steady is not None and not steady.extended and fuel.spend():
                changes.append((whole, steady.start, steady.step))
    is_back_first = header.preds[0] is loop.latches[0]
    for old, start, step in changes:
        if old.op != ops.DEAD:
            counter = b.graph.phi(header, old.type, [])
            inputs = [latest(start), advanced(b, counter, latest(step))]
            b.graph.set_inputs(counter, inputs[::-1] if is_back_first else inputs)
            b.graph.replace(old, counter)


def _is_rare(block: Block) -> bool:
    way_in = block.preds[0].terminator
    if len(block.preds) > 1 or way_in.op != ops.BRANCH or way_in.aux is None:
        return False
    return bool((way_in.aux if way_in.block.succs[0] is block else 1 - way_in.aux) < RARE)


def _widest(node: Node, varies: Callable[[Node], bool]) -> Node:
    """The product, with whatever scales it or adds an invariant to it and is its only use."""
    while len(node.uses) == 1 and (user := node.uses[0]).op in (ops.ADD, ops.PTRADD, ops.SHL):
        other = user.inputs[user.inputs[0] is node]
        if varies(other) or (user.op == ops.SHL and other is user.inputs[0]):
            break
        node = user
    return node
