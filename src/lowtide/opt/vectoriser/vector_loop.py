"""Build the vector form of one loop, to go ahead of the original.

It is built to see what it costs. A refusal at any point leaves only blocks that nothing reaches.
"""

from typing import Final

from lowtide.analysis.aliasing import Aliasing
from lowtide.analysis.costs import CostModel
from lowtide.analysis.invariance import needed_by, varying_in
from lowtide.ir import ops
from lowtide.ir.builder import Builder
from lowtide.ir.fuel import Fuel
from lowtide.ir.graph import Node
from lowtide.ir.layout import next_power_of_two
from lowtide.ir.types import I64
from lowtide.opt.loops.accesses import Access
from lowtide.opt.loops.ahead import LoopAhead
from lowtide.opt.loops.recurrences import Extension, Recurrences
from lowtide.opt.loops.small_loop import SmallLoop
from lowtide.opt.loops.trips import count_trips
from lowtide.opt.vectoriser.body import Body
from lowtide.opt.vectoriser.carried import Carried
from lowtide.opt.vectoriser.memory import Memory
from lowtide.opt.vectoriser.overlaps import overlap_checks
from lowtide.opt.vectoriser.paths import Paths
from lowtide.opt.vectoriser.refusal import Refusal
from lowtide.opt.vectoriser.values import Values

SMALL: Final = 20  # the cost of a trip, up to which the vector loop does two registers' worth at once
WORTH_WHILE: Final = 0.62  # the vector loop's cost, over that of as many trips of the original
CLOSING_COST: Final = 2  # of the vector loop's test and branch
LONGEST_STRIDE: Final = 1 << 20
MOST_CHECKED_TRIPS: Final = 1 << 31  # below which the checks' own arithmetic cannot wrap


class VectorLoop:
    def __init__(self, builder: Builder, loop: SmallLoop, aliasing: Aliasing, costs: CostModel) -> None:
        self._costs = costs
        self._b = builder
        self._loop = loop
        self._aliasing = aliasing
        self._recurrences = Recurrences(builder, loop)
        self._ahead = LoopAhead(builder, self._recurrences)
        self._paths = Paths(builder, loop)
        self._body = Body(builder, self._paths, self._recurrences)
        self._extended: list[Extension] = []  # what must not wrap

    def build(self, fuel: Fuel) -> str:
        """Gives a description of what it did, or raises Refusal."""
        b, accesses = self._b, self._accesses()
        trips = self._least_trips()
        carried = Carried(b, self._recurrences, self._body)
        stored = [access.node.inputs[1] for access in accesses if access.is_store]
        if any(map(carried.is_partial, stored)):
            raise Refusal("it stores a running total")
        memory = Memory(b, accesses)
        results = None if memory.reads_ahead else self._results(carried)
        trips = b.add(trips, -1) if results is None else trips  # the original then makes the last

        scalar_cost = self._cost(self._loop.computed())
        is_small = scalar_cost <= SMALL and all(abs(access.stride) in (0, access.size) for access in accesses)
        width = self._choose_width(stored, carried, trips, is_small)
        trips = b.and_(trips, -width)
        checks = overlap_checks(b, accesses, memory.delayed_until, width, trips, self._aliasing)
        more, resumed = self._fill(accesses, memory, carried, width, trips)

        cost = self._vector_cost()
        comparison = f"{width} trips at once cost {cost}, against {width * scalar_cost}"
        if cost > WORTH_WHILE * width * scalar_cost:
            raise Refusal(f"it would not pay: {comparison}")
        if not fuel.spend():
            raise Refusal("the fuel has run out")
        checks += self._range_checks(trips, bool(checks))
        finals = None if results is None else self._finals(results, resumed, trips)
        self._ahead.join(checks, more, trips, resumed, finals)
        return f"{comparison}; checks at run time: {len(checks)}"

    # What the loop does.

    def _accesses(self) -> list[Access]:
        accesses: list[Access] = []
        has_stored = may_be_stale = False
        for block in self._loop.blocks:
            if block.body and not self._paths.always_reach(block):
                raise Refusal("it touches memory only on some trips")
            for node in block.body:
                access = self._access(node)
                accesses.append(access)
                if not access.stride:
                    # What such a load gives may be stale if it follows a store, so nothing is read through it early.
                    if access.is_store or (may_be_stale and self._recurrences.varies(node.inputs[0])):
                        raise Refusal("every trip touches the same address")
                    self._load_once(access)
                    may_be_stale = has_stored
                has_stored |= access.is_store
        return accesses

    def _access(self, node: Node) -> Access:
        address = self._recurrences.of(node.inputs[0])
        if address is None or address.stride is None or abs(address.stride) > LONGEST_STRIDE:
            raise Refusal("an address does not move by a constant on each trip")
        self._extended += address.extended
        return Access(node, address.start, address.stride)

    def _load_once(self, access: Access) -> None:
        """Ahead of the checks, which will show that no store changes it."""
        start = self._ahead.start
        start.body.append(self._b.graph.copy_node(access.node, [access.start], start))
        self._recurrences.hold_still(access.node, start.body[-1])

    def _least_trips(self) -> Node:
        counted = count_trips(self._b, self._recurrences)
        if counted is None:
            raise Refusal("the number of its trips is not known when it starts")
        self._extended += counted.extended
        return counted.least

    def _results(self, carried: Carried) -> list[Node] | None:
        """What is used after the loop, if the vector loop can give it all."""
        nexts = map(self._loop.next, [*carried.counters, *carried.reductions, *carried.flags])
        return self._ahead.results({*carried.counters, *nexts})

    def _finals(self, results: list[Node], resumed: list[Node], trips: Node) -> dict[Node, Node]:
        nexts = dict(zip(map(self._loop.next, self._loop.header.phis), resumed, strict=True))
        return {node: nexts.get(node) or self._ahead.on_last_trip(node, trips) for node in results}

    # The vector loop.

    def _choose_width(self, stored: list[Node], carried: Carried, trips: Node, is_small: bool) -> int:
        """As many trips as fill one register with its widest values, or two."""
        conditions = [flag.condition for flag in carried.flags.values()]
        widest = self._widest([*stored, *map(self._loop.next, carried.reductions), *conditions])
        if not 8 <= widest <= 64:
            raise Refusal("it has no values that suit vectors")
        least = self._costs.processor.vector_bits // next_power_of_two(widest)
        width = 2 * least if is_small else least
        if trips.op != ops.CONST:
            return width
        if trips.value < least:
            raise Refusal("it makes too few trips")
        return least if trips.value % width and trips.value <= 4 * width else width

    def _widest(self, roots: list[Node]) -> int:
        pending = list(dict.fromkeys(map(self._body.plain, roots)))
        for node in pending:
            if self._recurrences.of(node) is None and not node.pinned:
                pending += [x for x in map(self._body.plain, node.inputs) if x not in pending]
        return max([node.type.bits for node in pending], default=0)

    def _fill(
        self, accesses: list[Access], memory: Memory, carried: Carried, width: int, trips: Node
    ) -> tuple[Node, list[Node]]:
        """Gives the condition for another round, and what the header's phis are after the last."""
        b, block = self._b, self._ahead.block
        b.at_end(block)
        # The counter is in the largest unit that divides every stride, so that an address can scale it.
        unit = min([access.stride & -access.stride for access in accesses if access.stride], default=1)
        counter = b.graph.phi(block, I64, [b.const(I64, 0)])
        following = b.add(counter, unit * width)
        b.graph.add_input(counter, following)
        values = Values(b, block, width, self._recurrences, self._body, carried)
        for access in accesses:
            distance = b.mul(counter, access.stride // unit)
            if access.is_store:
                memory.store(access, distance, values.of(access.node.inputs[1]))
            elif access.stride:
                values.define(access.node, memory.load(access, distance, width))
        resumed = values.finish(trips)
        self._extended += values.extended
        return b.binary(ops.NE, following, b.mul(trips, unit)), resumed

    def _cost(self, nodes: list[Node]) -> int:
        return sum(map(self._costs.throughput, nodes))

    def _vector_cost(self) -> int:
        block = self._ahead.block
        varying = varying_in([block], self._b.graph.node_count)
        assert varying is not None
        return self._cost(needed_by(block.nodes(), varying)) + CLOSING_COST

    def _range_checks(self, trips: Node, may_overlap: bool) -> list[Node]:
        """That narrow counters do not wrap, and nor do the other checks.

        A span of memory that the loop really touches cannot. But a limit in memory may be one that a store is
        about to change, and so be of any size.
        """
        b, loop = self._b, self._loop
        checks = [extension.holds_for(b, trips) for extension in dict.fromkeys(self._extended)]
        is_limit_loaded = any(node.op == ops.LOAD for node in needed_by([loop.latch.terminator], loop.varying))
        if checks or (may_overlap and is_limit_loaded):
            checks.append(b.binary(ops.ULT, trips, MOST_CHECKED_TRIPS))
        return checks
