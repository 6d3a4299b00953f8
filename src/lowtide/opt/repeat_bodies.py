"""Unroll the smallest counted loops four times, where the test and the jump would be much of each trip.

It takes innermost loops of one block that were not vectorised. Their size is bounded, so the pass is linear.
"""

from typing import Final

from lowtide.analysis.invariance import computed_in, varying_in
from lowtide.analysis.loops import Loop, innermost_loops
from lowtide.ir import cfg, ops
from lowtide.ir.builder import Builder
from lowtide.ir.fuel import Fuel
from lowtide.ir.graph import Node
from lowtide.ir.module import Function
from lowtide.opt.context import Context

COPIES: Final = 4
LARGEST: Final = 9  # instructions, about
MOST_NODES: Final = 64

_FREE: Final = frozenset([ops.PHI, ops.PTRADD, ops.SHL, ops.ZEXT, ops.SEXT, ops.TRUNC, ops.BITCAST, ops.BRANCH])
_SLOW: Final = frozenset([ops.UDIV, ops.SDIV, ops.UREM, ops.SREM, ops.FDIV, ops.FSQRT])


def repeat_bodies(function: Function, context: Context) -> None:
    if function.attributes & {"optsize", "minsize", "cold"}:
        return
    for loop in innermost_loops(function.body):
        varying = varying_in([loop.header], MOST_NODES) if _has_the_shape(loop) else None
        if varying is not None and _is_small(computed_in([loop.header], varying)):
            _repeat(context.builder(function), loop, varying, context.fuel)


def _has_the_shape(loop: Loop) -> bool:
    block, end = loop.header, loop.header.terminator
    if len(loop.own_blocks) > 1 or len(block.preds) > 2 or end.op != ops.BRANCH or end.flags & ops.KEEP_ROLLED:
        return False
    return all(node.op in (ops.LOAD, ops.STORE) for node in block.body) and cfg.can_redirect(loop.entries()[0])


def _is_small(nodes: list[Node]) -> bool:
    if any(node.op in _SLOW or node.type.is_packed for node in nodes):
        return False
    return sum(node.op not in _FREE for node in nodes) <= LARGEST


def _repeat(b: Builder, loop: Loop, varying: dict[Node, None], fuel: Fuel) -> None:
    from lowtide.opt.loop_ahead import LoopAhead

    graph, header, ahead = b.graph, loop.header, LoopAhead(b, loop, varying)
    recurrences = ahead.recurrences
    counted = recurrences.least_trips(ahead.end.inputs[0], ahead.goes_on_if)
    if counted is None or counted[1].extended or not fuel.spend():
        return
    trips, block = b.and_(counted[0], -COPIES), ahead.block
    results = ahead.results({*header.phis, *header.body, *map(recurrences.next, header.phis)}) or []
    left = graph.phi(block, trips.type, [trips])
    values = phis = [graph.phi(block, phi.type, [recurrences.first(phi)]) for phi in header.phis]
    copies: dict[Node, Node] = {}
    for _ in range(COPIES):
        copies = dict(zip(header.phis, values, strict=True))
        for node in header.body:
            copies[node] = graph.copy_node(node, [ahead.rebuilt(x, copies) for x in node.inputs], block)
            block.body.append(copies[node])
        values = [ahead.rebuilt(recurrences.next(phi), copies) for phi in header.phis]
    for phi, value in zip([left, *phis], [b.add(left, -COPIES), *values], strict=True):
        graph.add_input(phi, value)
    finals = {node: ahead.rebuilt(node, copies) for node in results}
    ahead.join([], b.binary(ops.NE, left.inputs[1], 0), trips, values, finals)
