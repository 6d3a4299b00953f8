"""Unroll the smallest counted loops four times, where the test and the jump would be much of each trip.

It takes innermost loops of one block that were not vectorised. Their size is bounded, so the pass is linear.
"""

from typing import Final

from lowtide.analysis.costs import CostModel
from lowtide.analysis.loops import Loop, innermost_loops
from lowtide.ir import ops
from lowtide.ir.builder import Builder
from lowtide.ir.fuel import Fuel
from lowtide.ir.graph import Node
from lowtide.ir.module import Function
from lowtide.opt.context import Context
from lowtide.opt.loops.small_loop import SmallLoop, may_grow, small_loop

COPIES: Final = 4
LARGEST: Final = 9  # instructions, about
MOST_NODES: Final = 64  # with those that take no instruction
SLOW: Final = 5  # the cost of a node beside which the test and the jump do not matter

# The branch is what the copies save, and the others mostly become part of an address.
_UNCOUNTED: Final = frozenset([ops.BRANCH, ops.SHL, ops.ZEXT, ops.SEXT])


def repeat_bodies(function: Function, context: Context) -> bool:
    changed = False
    for loop in innermost_loops(function.body) if may_grow(function) else []:
        if _has_the_shape(loop) and (small := small_loop(loop)) and _is_tiny(small.computed(), context.costs):
            changed |= _repeat(context.builder(function), small, context.fuel)
    return changed


def _has_the_shape(loop: Loop) -> bool:
    body, end = loop.header.body, loop.header.terminator
    if len(loop.own_blocks) > 1 or len(body) > LARGEST or end.op != ops.BRANCH or end.flags & ops.KEEP_ROLLED:
        return False
    return all(node.op in (ops.LOAD, ops.STORE) for node in body)


def _is_tiny(nodes: list[Node], costs: CostModel) -> bool:
    if len(nodes) > MOST_NODES or any(costs.throughput(node) >= SLOW or node.type.is_vector for node in nodes):
        return False
    return sum(costs.throughput(node) for node in nodes if node.op not in _UNCOUNTED) <= LARGEST


def _repeat(b: Builder, loop: SmallLoop, fuel: Fuel) -> bool:
    from lowtide.opt.loops.ahead import LoopAhead
    from lowtide.opt.loops.recurrences import Recurrences
    from lowtide.opt.loops.trips import count_trips

    graph, header, recurrences = b.graph, loop.header, Recurrences(b, loop)
    counted = count_trips(b, recurrences)
    if counted is None or counted.extended or not fuel.spend():
        return False
    ahead, trips = LoopAhead(b, recurrences), b.and_(counted.least, -COPIES)
    results = ahead.results({*header.phis, *header.body, *map(loop.next, header.phis)})
    assert results is not None, "every pinned value is known"
    block = ahead.block
    values = phis = [graph.phi(block, phi.type, [loop.first(phi)]) for phi in header.phis]
    copies: dict[Node, Node] = {}
    for _ in range(COPIES):
        copies = dict(zip(header.phis, values, strict=True))
        for node in header.body:
            copies[node] = graph.copy_node(node, [ahead.rebuilt(x, copies) for x in node.inputs], block)
            block.body.append(copies[node])
        values = [ahead.rebuilt(loop.next(phi), copies) for phi in header.phis]
    for phi, value in zip(phis, values, strict=True):
        graph.add_input(phi, value)
    finals = {node: ahead.rebuilt(node, copies) for node in results}
    more = b.binary(ops.NE, ahead.rebuilt(counted.counter, copies), ahead.on_last_trip(counted.counter, trips))
    ahead.join([], more, trips, values, finals)
    return True
