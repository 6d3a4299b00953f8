"""Fully unroll small loops that make a few trips, known in advance. Their indices become constants.

The loop is simulated on constants, which finds both how many trips it makes and what would be left of each. The trips
are then peeled off, and the clean-up finds that the rest of the loop is never reached: a wrong count could cost space,
but not change the program. A loop whose first trip is special, as with Rust's `step_by`, has only that one peeled.

Where a counter starts from a variable, as in `j = i; j < i + 3`, scalar evolution gives the count. That one is proved,
and so it decides each copy's test.
"""

from typing import Final

from lowtide.analysis.costs import CostModel
from lowtide.analysis.dominators import Dominators, dominators_of
from lowtide.analysis.loops import Loop, Loops, innermost_loops, loops_of
from lowtide.ir import cfg, ops
from lowtide.ir.graph import Block, Node
from lowtide.ir.module import Function
from lowtide.ir.queries import split_offset
from lowtide.ir.types import I1, I64
from lowtide.opt.context import Context
from lowtide.opt.control import clean_up
from lowtide.opt.duplicate import Duplicator, can_duplicate
from lowtide.opt.loops.remarks import remark_on_loop
from lowtide.opt.loops.small_loop import SmallLoop, has_one_cycle, has_one_way_in, may_grow, small_loop
from lowtide.opt.simplify import simplify
from lowtide.support.wording import counted

MOST_TRIPS: Final = 16
LARGEST: Final = 160  # nodes in all the copies, less those that become constants
FEW_TRIPS: Final = 4
LARGEST_FOR_FEW: Final = 240
LARGEST_PEELED: Final = 80
MOST_BLOCKS: Final = 16
DEEPEST_NEST: Final = 2
CALL_PENALTY: Final = 16  # beside a call, the loop costs little

Known = tuple[Node | None, int]  # a constant, or an offset from a pointer that the loop does not change


def unroll_loops(function: Function, context: Context) -> bool:
    graph, costs, changed = function.body, context.costs, False
    for _ in range(DEEPEST_NEST if may_grow(function) else 0):
        changed |= _join_latches(function, context)
        loops = innermost_loops(graph)
        if not loops:
            break
        dominators = dominators_of(graph)
        proved = {loop: trips for loop in loops if (trips := _proved_trips(loop, loops_of(graph), costs))}
        counts = [(x, proved.get(x) or _trips_to_unroll(x, costs, dominators) or _trips_to_peel(x)) for x in loops]
        chosen = [(loop, trips) for loop, trips in counts if trips and context.fuel.spend()]
        if not chosen:
            break
        duplicator, verdicts = Duplicator(graph), []
        for loop, trips in chosen:
            reason = (
                "only its first trip differs" if _first_trip_flag(loop) else f"it makes only {counted(trips, 'trip')}"
            )
            remark_on_loop("unroll", function, loop, True, reason, context)
            goes_on_if = loop.latches[0].succs[0] is loop.header
            for trip in range(1, trips + 1):
                copies = _peel(loop, duplicator)
                if loop in proved:
                    verdicts.append((copies[loop.latches[0]].terminator, goes_on_if == (trip < trips)))
        duplicator.repair()
        for branch, verdict in verdicts:
            graph.set_input(branch, 0, graph.const(I1, verdict))
        clean_up(context.builder(function), context.fuel)
        changed = True
    return changed


def _join_latches(function: Function, context: Context) -> bool:
    """Give one back edge to each loop that has several, if its header's test shows that it makes few trips."""
    graph, changed = function.body, False
    for loop in innermost_loops(graph):
        if len(loop.latches) > 1 and _counts_to_a_few(loop) and all(map(cfg.can_redirect, loop.latches)):
            if context.fuel.spend():
                cfg.gather_edges(graph, loop.latches, loop.header)
                changed = True
    if changed:
        simplify(context.builder(function), context.fuel)
    return changed


def _counts_to_a_few(loop: Loop) -> bool:
    end = loop.header.terminator
    if end.op != ops.BRANCH or len(loop.own_blocks) >= MOST_BLOCKS or not ops.TRAITS[end.inputs[0].op] & ops.COMPARES:
        return False
    counter, limit = end.inputs[0].inputs
    return counter in loop.header.phis and limit.op == ops.CONST and 0 < limit.value <= MOST_TRIPS


def _peel(loop: Loop, duplicator: Duplicator) -> dict[Block, Block]:
    """Put a copy of the first trip ahead of the loop, and give each block's copy."""
    inside = set(loop.own_blocks)
    return {x: duplicator.copy(x, [pred for pred in x.preds if pred not in inside]) for x in loop.own_blocks}


def _proved_trips(loop: Loop, loops: Loops, costs: CostModel) -> int:
    """The few trips of a loop whose limit is a constant away from a variable start, or zero."""
    end = loop.latches[0].terminator
    if end.op != ops.BRANCH or end.flags & ops.KEEP_ROLLED or not has_one_way_in(loop):
        return 0
    starts = {_less_constant(x) for x in cfg.incoming(loop.header, loop.entries()[0]) if x.op != ops.CONST}
    if starts.isdisjoint(map(_less_constant, end.inputs[0].inputs)) or len(loop.own_blocks) > MOST_BLOCKS:
        return 0
    from lowtide.analysis.evolution import ScalarEvolution

    small = small_loop(loop) if _can_peel(loop) else None
    trips = None if small is None else ScalarEvolution(loop, loops).trips(loop)
    if small is None or trips is None or trips.test is not end.inputs[0] or trips.exit is not end.block:
        return 0
    if trips.assumptions or not trips.count.is_constant or not 0 < trips.count.constant <= FEW_TRIPS:
        return 0
    size = sum(_unrolled_size(node, costs) for node in small.computed())
    return trips.count.constant if size * trips.count.constant <= LARGEST else 0


def _less_constant(node: Node) -> Node:
    return node.inputs[0] if node.op == ops.ADD and node.inputs[1].op == ops.CONST else node


def _trips_to_unroll(loop: Loop, costs: CostModel, dominators: Dominators) -> int:
    """The number of trips, if the loop is worth unrolling, and otherwise zero."""
    exits = _counting_exits(loop, dominators) if len(loop.own_blocks) <= MOST_BLOCKS and has_one_way_in(loop) else []
    small = small_loop(loop) if exits and _can_peel(loop) else None
    if small is None:
        return 0
    phis, nodes, size = loop.header.phis, small.computed(), 0
    trip = _Trip(small, {phi: _fixed(small.first(phi)) for phi in phis})
    for trips in range(1, MOST_TRIPS + 1):
        exits = [end for end in exits if trip.value(end.inputs[0]) is not None]
        size += sum(_unrolled_size(node, costs) for node in nodes if trip.value(node) is None) if exits else 0
        if not exits or size > (LARGEST if trips > FEW_TRIPS else LARGEST_FOR_FEW):
            return 0
        if any(end.block.succs[trip.value(end.inputs[0]) == (None, 0)] not in loop.own_blocks for end in exits):
            return trips
        trip = _Trip(small, {phi: trip.value(small.next(phi)) for phi in phis})
    return 0


def _first_trip_flag(loop: Loop) -> bool:
    """Whether a flag of the header is a constant on the first trip, and the opposite on all the others."""
    for phi in loop.header.phis:
        if phi.type is I1 and len(phi.inputs) == 2 and all(x.op == ops.CONST for x in phi.inputs):
            return True
    return False


def _trips_to_peel(loop: Loop) -> int:
    """One, if a short loop would lose a flag by having its first trip done ahead of it, and otherwise zero."""
    is_short = _first_trip_flag(loop) and len(loop.own_blocks) <= MOST_BLOCKS
    small = small_loop(loop) if is_short and _can_peel(loop) else None
    return int(small is not None and len(small.computed()) <= LARGEST_PEELED)


def _counting_exits(loop: Loop, dominators: Dominators) -> list[Node]:
    """The exits to simulate: every trip meets them, and their limits are not arguments.

    There are none unless some phi starts at a constant or steps a pointer.
    """
    latch = loop.latches[0]
    back = loop.header.preds.index(latch)
    is_counted = any(x.inputs[1 - back].op == ops.CONST or x.inputs[back].op == ops.PTRADD for x in loop.header.phis)
    ends = [block.terminator for block in loop.own_blocks]
    if not is_counted or any(end.flags & ops.KEEP_ROLLED for end in ends):
        return []
    return [
        end
        for end in ends
        if end.op == ops.BRANCH
        and dominators.dominates(end.block, latch)
        and any(succ not in loop.own_blocks and succ.terminator.op != ops.UNREACHABLE for succ in end.block.succs)
        and not any(x.op == ops.PARAM and x.type.is_integer for x in end.inputs[0].inputs)
    ]


def _can_peel(loop: Loop) -> bool:
    return has_one_cycle(loop) and all(
        can_duplicate(block) or _invokes_within(block, loop) for block in loop.own_blocks
    )


def _invokes_within(block: Block, loop: Loop) -> bool:
    """Whether a block only calls, and goes on in the loop unless that throws. Its results are then copied with it."""
    if block.terminator.op != ops.INVOKE or block.label is not None or block.is_landing_pad:
        return False
    is_plain = all(node.op != ops.ASSEMBLY for node in block.body)
    return is_plain and [succ in loop.own_blocks for succ in block.succs] == [True, False]


def _unrolled_size(node: Node, costs: CostModel) -> int:
    """What one copy of a node counts for, given that indices become constants and the back edge goes."""
    if node.op == ops.BRANCH:
        return 0 if node.block in node.block.succs else 2 * costs.size(node)
    if node.op == ops.CALL or node.op == ops.INVOKE:
        return CALL_PENALTY
    return 0 if node.op == ops.PTRADD else costs.size(node)


def _fixed(node: Node) -> Known | None:
    """What is known of a value that the loop does not change."""
    if node.op == ops.CONST:
        return None, node.value
    base, offset = split_offset(node)
    return None if node.type.is_integer or node.type.is_float else (base, offset & I64.mask)


class _Trip:
    """What is known on one trip, given the header's phis."""

    def __init__(self, loop: SmallLoop, phis: dict[Node, Known | None]) -> None:
        self._varying = loop.varying
        self._values = phis

    def value(self, node: Node) -> Known | None:
        if node not in self._values:
            self._values[node] = self._folded(node) if node in self._varying else _fixed(node)
        return self._values[node]

    def _folded(self, node: Node) -> Known | None:
        fold = ops.FOLDS[node.op]
        if fold is None or node.pinned:
            return None
        first = self.value(node.inputs[0])
        last = None if first is None else self.value(node.inputs[-1])
        if first is None or last is None:
            return None
        # Offsets from a pointer can only be added to, or tested for equality with those from the same one.
        base = first[0]
        if node.op != ops.PTRADD and (base is not last[0] or (base is not None and node.op not in (ops.EQ, ops.NE))):
            return None
        result = fold(node.type, node.inputs[0].type, first[1], last[1])
        return None if result is None else (None if node.type is I1 else base, result)
