"""Refuse, in a few steps for each pinned node, the loops that are not worth lifting into a tree."""

from typing import Final

from lowtide.analysis.costs import CostModel
from lowtide.analysis.invariance import needed_by, varying_in
from lowtide.analysis.loops import Loop, Loops
from lowtide.ir import cfg, ops
from lowtide.ir.graph import Node
from lowtide.ir.queries import split_offset
from lowtide.ir.walks import reachable
from lowtide.opt.vectoriser.refusal import FLOATS_IN_ORDER, LARGE_SEARCH, SAME_ADDRESS, Refusal

MOST_BLOCKS: Final = 16  # for each loop
MOST_CASES: Final = 12
MOST_TOTALS: Final = 2  # that are kept in memory
LONGEST_GLANCE: Final = 24
# Lanes save nothing on a float sum that must keep its order, so a loop with one needs other work to pay for them.
LIGHT_TRIP: Final = 10  # a trip's cost, counting included
ORDERED_SUM_COST: Final = 4  # the most that each such sum adds to that
LARGEST_LIGHT_LOOP: Final = 100  # nodes

_MOVABLE: Final = frozenset([ops.LOAD, ops.STORE, ops.UDIV, ops.SDIV, ops.UREM, ops.SREM])
_ROUNDING: Final = frozenset([ops.FADD, ops.FSUB, ops.FMUL, ops.FMA])


def check_at_a_glance(root: Loop) -> None:
    """Refuse a nest that no tree can stand for."""
    nest = [root]
    for loop in nest:
        nest += loop.children
        if any(latch.terminator.flags & ops.KEEP_ROLLED for latch in loop.latches):
            raise Refusal("its metadata says not to")
        if len(loop.own_blocks) > MOST_BLOCKS:
            raise Refusal("it has too many branches")
        for block in loop.own_blocks:
            for node in block.body:
                if node.op not in _MOVABLE:
                    raise Refusal(f"it has an operation that must keep its place: {ops.NAMES[node.op]}")
            if block.terminator.op == ops.SWITCH:
                if len(block.terminator.cases) > MOST_CASES:
                    raise Refusal("it has too many branches")
            elif block.terminator.op != ops.JUMP and block.terminator.op != ops.BRANCH:
                raise Refusal(f"it has an operation that must keep its place: {ops.NAMES[block.terminator.op]}")
    if not all(map(cfg.can_redirect, root.entries())):
        raise Refusal("nothing can be put ahead of it")


def check_single_loop(loop: Loop, loops: Loops, costs: CostModel, is_frugal: bool) -> None:
    """Refuse an innermost loop that only counts, stores to one place, chases pointers, or sums floats in order."""
    blocks = loop.own_blocks
    if not any(block.body for block in blocks) and len(loop.header.phis) < 2:
        raise Refusal("it only counts")
    if loop.header.unlikely:
        raise Refusal("it is unlikely to run")
    motions = _Motions(loop, loops)
    still = [x for block in blocks for x in block.body if x.op == ops.STORE and motions.of(x.inputs[0]) == _STILL]
    if len(still) > (MOST_TOTALS if len(blocks) == 1 else 0):
        raise Refusal(SAME_ADDRESS)
    for block in blocks:
        if any(not loops.contains(loop, succ) for succ in block.succs):
            test = block.terminator.inputs[0]
            is_bound = any(x in loop.header.phis and x.type.is_integer for x in test.inputs)  # perhaps of a filter
            if motions.of(test) == _CARRIED and not (is_bound and block not in loop.latches):
                raise Refusal("it cannot tell ahead when it will end")
            if is_frugal and motions.of(test) == _STREAMED:
                raise Refusal(LARGE_SEARCH)
    if _only_sums_in_order(loop, costs):
        raise Refusal(FLOATS_IN_ORDER)


def _only_sums_in_order(loop: Loop, costs: CostModel) -> bool:
    """Whether a loop accumulates floats that may not be reassociated, and does little else."""
    phis = [phi for phi in loop.header.phis if phi.type.is_float]
    varying = varying_in(loop.own_blocks, LARGEST_LIGHT_LOOP) if phis else None
    if varying is None:
        return False
    sums = [phi for phi in phis if _is_rounded_each_trip(phi, loop, varying)]
    trip = needed_by([node for block in loop.own_blocks for node in block.nodes()], varying)
    return bool(sums) and sum(map(costs.throughput, trip)) <= LIGHT_TRIP + ORDERED_SUM_COST * len(sums)


def _is_rounded_each_trip(phi: Node, loop: Loop, varying: dict[Node, None]) -> bool:
    """Whether a phi's next value comes from strict arithmetic on the phi."""
    next_value = phi.inputs[loop.header.place_of(loop.latches[0])]
    needed = reachable([next_value], lambda x: x.inputs if x in varying and x not in loop.header.phis else [])
    return any(x in needed and x.op in _ROUNDING and not x.flags & ops.REASSOC for x in phi.uses)


# How a value moves from trip to trip. Each is harder to foresee than the last.
_STILL: Final = 0
_COUNTED: Final = 1
_STREAMED: Final = 2  # it needs a load whose address is counted
_CARRIED: Final = 3  # it needs the trip before, or a load whose address is loaded


class _Motions:
    """A quick guess at what scalar evolution would find, which errs towards hope."""

    def __init__(self, loop: Loop, loops: Loops) -> None:
        self._loop = loop
        self._loops = loops
        self._known: dict[Node, int] = {}

    def of(self, node: Node, depth: int = 0) -> int:
        if not node.inputs or (node.pinned and not self._loops.contains(self._loop, node.block)):
            return _STILL
        if node not in self._known:
            self._known[node] = _COUNTED
            if depth < LONGEST_GLANCE:
                self._known[node] = self._work_out(node, depth + 1)
        return self._known[node]

    def _work_out(self, node: Node, depth: int) -> int:
        if node.op == ops.PHI and node.block is self._loop.header:
            step = node.inputs[node.block.place_of(self._loop.latches[0])]
            if step.op == ops.LOAD:
                return _STREAMED if split_offset(step.inputs[0])[0] is not node else _CARRIED
            while step.op in (ops.ADD, ops.SUB, ops.PTRADD):
                moving = [x for x in step.inputs if x is node or self.of(x, depth) != _STILL]
                if len(moving) != 1:
                    break
                step = moving[0]
            return _COUNTED if step is node else _CARRIED
        motion = _STILL
        for operand in node.inputs:
            motion = max(motion, self.of(operand, depth))
        if node.op == ops.PHI:
            return max(motion, _COUNTED)
        return min(motion + 1, _CARRIED) if node.op == ops.LOAD and motion != _STILL else motion
