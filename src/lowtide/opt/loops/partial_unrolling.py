"""Partially unroll the smallest counted loops, where the test and the jump would be much of each trip.

A loop of four copies of the body goes ahead of the original, which makes the trips that are left:

    way in ─▶ unrolled loop ─▶ middle ─▶ exit
       └─────────────────────────┴─▶ original loop ─▶ exit

It takes innermost loops of one block that were not vectorised. Their size is bounded, so the pass is linear.
Users know it as `repeat`.
"""

from typing import Final

from lowtide.analysis.costs import CostModel
from lowtide.analysis.evolution import ScalarEvolution
from lowtide.analysis.loops import Loop, innermost_loops, loops_of
from lowtide.ir import cfg, ops
from lowtide.ir.builder import Builder
from lowtide.ir.fuel import Fuel
from lowtide.ir.graph import Block, Node
from lowtide.ir.module import Function
from lowtide.ir.types import I64
from lowtide.opt.context import Context
from lowtide.opt.loops.expander import Expander
from lowtide.opt.loops.small_loop import SmallLoop, may_grow, small_loop

COPIES: Final = 4
LARGEST: Final = 9  # instructions, about
MOST_NODES: Final = 64  # with those that take no instruction
SLOW: Final = 5  # the cost of a node beside which the test and the jump do not matter

# The chances that the branches are given.
ENOUGH_TRIPS: Final = 0.8
UNROLLED_GOES_ON: Final = 15 / 16
ORIGINAL_GOES_ON: Final = 0.75

# The branch is what the copies save, and the others mostly become part of an address.
_UNCOUNTED: Final = frozenset([ops.BRANCH, ops.SHL, ops.ZEXT, ops.SEXT])


def unroll_partially(function: Function, context: Context) -> bool:
    graph, changed = function.body, False
    candidates = [loop for loop in innermost_loops(graph) if _has_the_shape(loop)] if may_grow(function) else []
    if candidates:
        loops = loops_of(graph)
        for loop in candidates:
            if (small := small_loop(loop)) and _is_tiny(small.computed(), context.costs):
                changed |= _unroll(context.builder(function), small, ScalarEvolution(loop, loops), context.fuel)
    return changed


def _has_the_shape(loop: Loop) -> bool:
    """Whether a loop is one short block of loads and stores, which nothing forbids to unroll."""
    body, end = loop.header.body, loop.header.terminator
    if len(loop.own_blocks) > 1 or len(body) > LARGEST or end.op != ops.BRANCH or end.flags & ops.KEEP_ROLLED:
        return False
    return all(node.op in (ops.LOAD, ops.STORE) for node in body)


def _is_tiny(nodes: list[Node], costs: CostModel) -> bool:
    """Whether a trip is a few quick scalar instructions."""
    if len(nodes) > MOST_NODES or any(costs.throughput(node) >= SLOW or node.type.is_vector for node in nodes):
        return False
    return sum(costs.throughput(node) for node in nodes if node.op not in _UNCOUNTED) <= LARGEST


def _unroll(b: Builder, loop: SmallLoop, evolution: ScalarEvolution, fuel: Fuel) -> bool:
    counted = _least_trips(b, loop, evolution)
    if counted is None or not fuel.spend():
        return False
    graph, header, (least, counter) = b.graph, loop.header, counted
    block, trips = graph.new_block(), b.and_(least, -COPIES)
    on_last_trip = Expander(b, {evolution.index(evolution.root): b.add(trips, -1)})
    limit = on_last_trip.value(evolution.of(counter, header).form, counter.type)
    values = phis = [graph.phi(block, phi.type, [loop.first(phi)]) for phi in header.phis]
    copies: dict[Node, Node] = {}
    for _ in range(COPIES):
        copies = dict(zip(header.phis, values, strict=True))
        for node in header.body:
            copies[node] = graph.copy_node(node, [_rebuilt(b, loop, x, copies) for x in node.inputs], block)
            block.body.append(copies[node])
        values = [_rebuilt(b, loop, loop.next(phi), copies) for phi in header.phis]
    for phi, value in zip(phis, values, strict=True):
        graph.add_input(phi, value)
    _join(
        b, loop, block, b.binary(ops.NE, trips, 0), b.binary(ops.NE, _rebuilt(b, loop, counter, copies), limit), copies
    )
    return True


def _least_trips(b: Builder, loop: SmallLoop, evolution: ScalarEvolution) -> tuple[Node, Node] | None:
    """How many trips a loop is sure to make, in which 2**64 is zero, and an operand of its test that moves.

    Unlike scalar evolution's count it needs no assumptions, since it is only a lower bound: a counter that wraps may
    step over its limit and go round again. The operand does not come full circle in that many trips.
    """
    header, index = loop.header, evolution.index(evolution.root)
    for test, (op, left, right) in evolution.staying_tests(header)[:1]:
        low, high = evolution.of(left, header), evolution.of(right, header)
        rise, fall = low.form.coefficient(index), high.form.coefficient(index)
        if test is not header.terminator.inputs[0] or op == ops.EQ or rise.terms or fall.terms:
            return None
        if any(x.assumptions or not evolution.is_affine(x.form, evolution.root) for x in (low, high)):
            return None
        counter = left if rise.constant else right
        if op == ops.NE and rise.constant < fall.constant:
            low, high, rise, fall = high, low, fall, rise
        if rise.constant >= 0 >= fall.constant and rise != fall:  # one that ran away from the other could wrap first
            firsts = [Expander(b).value(x.form.without(index), left.type) for x in (low, high)]
            return _until_they_meet(b, op, firsts[0], firsts[1], (rise - fall).constant), counter
    return None


def _until_they_meet(b: Builder, op: int, low: Node, high: Node, closing: int) -> Node:
    """One trip for each time that `low op high` holds while the gap closes by a constant, and one more."""
    gap = b.resize(b.sub(b.to_bits(high), b.to_bits(low)), I64)
    if op == ops.NE:
        return b.add(b.binary(ops.UDIV, gap, closing), 1)
    steps = b.binary(ops.UDIV, b.add(gap, -1) if op in (ops.SLT, ops.ULT) else gap, closing)
    return b.select(b.binary(op, low, high), b.add(steps, 2), b.const(I64, 1))


def _rebuilt(b: Builder, loop: SmallLoop, node: Node, done: dict[Node, Node]) -> Node:
    """An expression of the loop's, with the values in `done` for its pinned nodes."""
    if node not in done and node in loop.varying:
        done[node] = b.graph.pure_like(node, [_rebuilt(b, loop, x, done) for x in node.inputs], node.flags)
    return done.get(node, node)


def _join(b: Builder, loop: SmallLoop, unrolled: Block, enters: Node, goes_on: Node, last: dict[Node, Node]) -> None:
    """Put the unrolled loop ahead of the original. `last` has the values of its last copy of the body."""
    graph, header, end = b.graph, loop.header, loop.header.terminator
    users = [user for node in loop.varying for user in node.uses if user.pinned and user.block is not header]
    beyond = header.succs[loop.goes_on_if]
    start, rest = cfg.split_edge(graph, header, loop.way_in), cfg.split_edge(graph, header, loop.way_in)
    middle, done = graph.new_block(), cfg.split_edge(graph, beyond, beyond.place_of(header))
    b.line = end.line
    cfg.reopen(graph, start)
    b.at_end(start).branch(enters, unrolled, rest, ENOUGH_TRIPS)
    b.at_end(unrolled).branch(goes_on, unrolled, middle, UNROLLED_GOES_ON)
    ways = (rest, done) if loop.goes_on_if else (done, rest)
    b.at_end(middle).branch(_rebuilt(b, loop, end.inputs[0], last), ways[0], ways[1], 0.5)
    end.aux = ORIGINAL_GOES_ON if loop.goes_on_if else 1 - ORIGINAL_GOES_ON
    end.flags = unrolled.terminator.flags = ops.KEEP_ROLLED
    results = [*header.phis, *header.body, *map(loop.next, header.phis)]
    merged = {
        node: graph.phi(done, node.type, [node, _rebuilt(b, loop, node, last)])
        for node in dict.fromkeys(results)
        if node in loop.varying and node.op != ops.STORE
    }
    for user in dict.fromkeys(users):
        for index, operand in enumerate(user.inputs):
            if operand in loop.varying:
                graph.set_input(user, index, _rebuilt(b, loop, operand, merged))
    for phi in header.phis:
        resumed = _rebuilt(b, loop, loop.next(phi), last)
        graph.set_input(phi, loop.way_in, graph.phi(rest, phi.type, [loop.first(phi), resumed]))
