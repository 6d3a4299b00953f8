"""Plan the fast version of an innermost loop: the order of its statements, its stages, and whether it pays.

The plan is emitted to see what it costs. A refusal at any point leaves only blocks that nothing reaches.
"""

from functools import cached_property, reduce
from typing import Final

from lowtide.analysis.aliasing import Aliasing
from lowtide.analysis.costs import CostModel
from lowtide.analysis.forms import Form
from lowtide.ir import idioms, ops
from lowtide.ir.arithmetic import is_power_of_two
from lowtide.ir.graph import Node
from lowtide.ir.layout import next_power_of_two
from lowtide.ir.processor import held_lane
from lowtide.ir.queries import is_floating
from lowtide.ir.types import I1, I64, LANE_TYPES
from lowtide.ir.walks import reachable
from lowtide.opt.loops.expander import Expander
from lowtide.opt.vectoriser.canonical import (
    assume_unit_strides,
    carry_best_elements,
    count_pointers,
    drop_checks_of_counts,
    group_stores,
    hoist_carried_loads,
    keep_in_registers,
    leave_at_nans,
    narrow_choices,
    put_exits_first,
    stride_of,
)
from lowtide.opt.vectoriser.carried import classify
from lowtide.opt.vectoriser.emitter import FastVersion
from lowtide.opt.vectoriser.guards import simplify_guards
from lowtide.opt.vectoriser.memory import field_count
from lowtide.opt.vectoriser.narrowing import narrow
from lowtide.opt.vectoriser.overlaps import Overlaps
from lowtide.opt.vectoriser.recurrences import Reduction, Scan, Serial
from lowtide.opt.vectoriser.refusal import FLOATS_IN_ORDER, LARGE_SEARCH, NEEDS_THE_TRIP_BEFORE, Refusal
from lowtide.opt.vectoriser.selection import taking
from lowtide.opt.vectoriser.tree import (
    Access,
    Exit,
    Nest,
    Operation,
    Peel,
    Stage,
    Statement,
    accesses_in,
)
from lowtide.opt.vectoriser.versioning import Version

WORTH_WHILE: Final = 0.85  # a round's cost, over that of as many trips of the original, both apart from counting
WORTH_WHILE_IF_FRUGAL: Final = 0.55
WORTH_WHILE_IF_SERIAL: Final = 0.6  # if a round ends by taking its lanes one by one, which little else can overlap
COUNTING_COST: Final = 3
ROUND_COST: Final = 56  # about the most that interleaving may bring a round to
MOST_REGISTERS: Final = 4  # for one value
MOST_LANES_OF_SEARCH: Final = 64
FIRST_TRIES: Final = 4  # the trips of a search that are made before any vector is loaded
SHORT_RUN: Final = 3  # trips
NARROWEST_TAIL: Final = 64  # in bits
MOST_TESTS: Final = 12
ISSUE_WIDTH: Final = 5  # the simple instructions that could run while one waits for another
BRANCH_COST: Final = 2  # of one that the data decides, besides the instruction
BOUND_BY_MEMORY: Final = 32  # the cost of a trip, up to which alignment matters
PAGE: Final = 4096  # no system has a smaller one
LONG_ENOUGH_TO_ALIGN: Final = 16  # rounds


class SingleLoop:
    """The planning of one loop. If it `is_frugal`, the loop must gain more, and gets as little code as will do."""

    def __init__(self, nest: Nest, version: Version, aliasing: Aliasing, costs: CostModel, is_frugal: bool) -> None:
        self._is_frugal = is_frugal
        self._nest = nest
        self._version = version
        self._aliasing = aliasing
        self._costs = costs
        self._processor = costs.processor
        self._b = nest.builder
        self._loop = nest.root
        self._scalar_cost = self._work()
        leave_at_nans(nest, version)
        self._put_off = keep_in_registers(nest)
        count_pointers(nest)
        drop_checks_of_counts(nest, version)
        carry_best_elements(nest, version)
        narrow_choices(nest)
        simplify_guards(nest.builder, nest.root)
        narrow(nest, nest.root)
        self._written = accesses_in(nest.root.body)
        self._recurrences = classify(nest, version, nest.root, costs.processor)

    def plan(self) -> tuple[FastVersion, str]:
        """Gives the emitted version and a description of it, or raises Refusal."""
        loop, scalar_cost, wait = self._loop, self._scalar_cost, self._serial_latency() * ISSUE_WIDTH
        if wait > WORTH_WHILE * scalar_cost:
            raise Refusal(self._why_serial())
        self._check_some_access_suits()
        assume_unit_strides(self._nest, self._version)
        hoist_carried_loads(self._nest)
        self._keep_within_pages(put_exits_first(self._nest))
        group_stores(self._nest)
        overlaps = Overlaps(self._nest, self._version, self._aliasing, self._written, self._tallies())
        loop.stages = self._stages(overlaps)
        lanes = loop.stages[0].lanes
        overlaps.require(lanes)
        overlaps.require_alone(self._put_off)
        tests = self._version.count_tests(MOST_TESTS)
        self._leave_short_runs()
        fast = FastVersion(self._nest, self._version, self._processor)
        main = [each for each in fast.rounds if each.stage is loop.stages[0]]
        if not main:
            raise Refusal("it makes too few trips")
        cost = max(main[0].cost(self._costs) - COUNTING_COST, lanes * wait)
        comparison = f"{lanes} trips at once cost {cost}, against {lanes * scalar_cost}"
        worth_while = WORTH_WHILE_IF_FRUGAL if self._is_frugal else WORTH_WHILE_IF_SERIAL if wait else WORTH_WHILE
        if cost > worth_while * lanes * scalar_cost:
            raise Refusal(f"it would not pay: {comparison}")
        return fast, f"{comparison}; checks at run time: {tests}"

    def _leave_short_runs(self) -> None:
        """An inner loop may be over a point's coordinates. The plain version is quicker for so few trips."""
        nest, stop = self._nest, self._loop.stop
        if nest.evolution.root.parent is not None and stop is not None and not stop.is_constant and not nest.held:
            if not stop.indices() and all(map(nest.is_outside, stop.symbols())):
                count = Expander(self._b).value(stop)
                self._version.require_before_loading(self._b.binary(ops.ULT, self._b.const(I64, SHORT_RUN), count))

    def _stride(self, access: Access) -> Form | None:
        return stride_of(self._nest, access)

    # Costs.

    def _work(self) -> int:
        """What one trip of the original costs, apart from counting. What only some trips do counts half."""
        nest, body = self._nest, self._loop.body

        def cost(statements: list[Statement], others: list[Node]) -> int:
            roots = others + [x for statement in statements for x in _expressions(statement)]
            nodes = reachable(roots, lambda x: [] if x.pinned or not nest.sources(x) else x.inputs)
            pure = [x for x in nodes if (is_floating(x) and nest.sources(x)) or x in nest.forms]
            pinned = [self._costs.throughput(x.model) if isinstance(x, Operation) else 1 for x in statements]
            return sum(map(self._costs.throughput, pure)) + sum(pinned)

        guards = list(dict.fromkeys([x.guard for x in body if x.guard is not None and not isinstance(x, Exit)]))
        sure = [x for x in body if x.guard not in guards]
        nexts = [carried.next for carried in self._loop.carried]
        return (cost(sure, guards + nexts) + cost(body, nexts) + 1) // 2 + BRANCH_COST * len(guards)

    def _serial_latency(self) -> int:
        """How long each trip waits for the one before, however many lanes there are."""
        serial = [kind for kind in self._recurrences if isinstance(kind, Serial)]
        waits = dict.fromkeys([phi for kind in serial for phi in kind.phis], 0)
        phis = set(waits)

        def wait_for(node: Node) -> int:
            if node not in waits:
                needed = [wait_for(x) for x in node.inputs if not phis.isdisjoint(self._nest.sources(x))]
                waits[node] = max(needed, default=0) + self._costs.latency(node)
            return waits[node]

        return max([wait_for(carried.next) for kind in serial for carried in kind.carried], default=0)

    def _check_some_access_suits(self) -> None:
        """Accesses that go lane by lane gain nothing, so they need other work to pay for them."""
        strides = [(x, self._stride(x)) for x in self._written]
        apart = [x for x, y in strides if y and y.is_constant and abs(y.constant) > x.size and not field_count(x, y)]
        if 2 * len(apart) >= self._scalar_cost:
            raise Refusal("its elements are too far apart")

    def _why_serial(self) -> str:
        serial = [x for kind in self._recurrences if isinstance(kind, Serial) for x in kind.carried]
        rounds = all(x.phi.type.is_float and taking(self._nest, x) is None for x in serial)
        return FLOATS_IN_ORDER if rounds else NEEDS_THE_TRIP_BEFORE

    # Early exits and filters.

    def _keep_within_pages(self, speculated: list[Statement]) -> None:
        """Have the loop go through its stages once for each stretch in which no early load enters a new page."""
        limits = [limit for limit in dict.fromkeys(map(self._trips_in_page, speculated)) if limit is not None]
        self._loop.strip = reduce(self._lesser, limits) if limits else None

    def _lesser(self, x: Node, y: Node) -> Node:
        return idioms.minimum(self._b, ops.ULT, x, y)

    def _trips_in_page(self, statement: Statement) -> Node | None:
        """For how many trips a load stays in one page. Its first lane is one that the source reads, so it is safe."""
        b = self._b
        stride = self._stride(statement) if isinstance(statement, Access) and statement.guard is None else None
        if not isinstance(statement, Access) or stride is None or not stride.is_constant:
            raise Refusal("an early exit needs something that may fault after it")
        if stride.is_zero:
            return None
        if abs(stride.constant) != statement.size or not is_power_of_two(statement.size):
            raise Refusal("an early exit needs elements that are not side by side")
        offset, shift = b.and_(self._nest.expression(statement.address), PAGE - 1), statement.size.bit_length() - 1
        if stride.constant < 0:
            return b.add(b.lshr(offset, shift), 1)
        whole = b.lshr(b.sub(b.const(I64, PAGE), offset), shift)
        return idioms.maximum(b, ops.ULT, whole, b.const(I64, 1)) if statement.alignment < statement.size else whole

    def _tallies(self) -> dict[Node, Node]:
        """The phis that count some trips, with their first values. They are taken not to wrap."""
        found, stop = {}, self._loop.stop
        for kind in self._recurrences:
            phi, first = kind.carried[0].phi, kind.carried[0].first
            if isinstance(kind, Scan) and kind.condition and any(x.address.has(phi) for x in self._written):
                limit = 1 << min(phi.type.bits, 62) - 1
                if phi.type is not I64 and not (stop and self._version.require_below(stop + Form.of(first), limit)):
                    raise Refusal("its count may wrap")
                found[phi] = first
        return found

    # The stages.

    def _stages(self, overlaps: Overlaps) -> list[Stage]:
        """A main loop of a few registers' worth of trips, and then a masked tail or a narrower one."""
        loop = self._loop
        least, lanes = self._widths()
        count = loop.stop.constant if loop.stop is not None and loop.stop.is_constant else None
        while lanes > 1 and (not overlaps.allows(lanes) or (count is not None and count < lanes)):
            lanes //= 2
        if lanes < 2:
            raise Refusal("it makes too few trips" if overlaps.allows(2) else "a trip touches what a recent one does")
        least, may_mask = min(least, lanes), self._may_mask()
        if self._is_frugal:
            if loop.strip is not None:
                raise Refusal(LARGE_SEARCH)
            return [Stage(least), *([Stage(least, is_masked=True)] if may_mask else [])]
        is_search = any(isinstance(statement, Exit) and not statement.is_check for statement in loop.body)
        if loop.strip is not None and is_search:  # most searches end at once
            trips = self._b.const(I64, FIRST_TRIES)
            trips = trips if loop.stop is None else self._lesser(self._nest.expression(loop.stop), trips)
            loop.peel = Peel(self._b.binary(ops.NE, trips, 0), trips, Stage())
        elif loop.strip is None and may_mask and self._scalar_cost <= BOUND_BY_MEMORY:
            loop.peel = self._peel_to_align(lanes, least)
        if may_mask:
            is_far = lanes > 2 * least and loop.strip is None
            return [Stage(lanes), *([Stage(least)] if is_far else []), Stage(least, is_masked=True)]
        tails = [least] if least < lanes else []
        if least * self._lane_sizes[1] > NARROWEST_TAIL and least >= 8 and (not tails or least >= 32):
            tails.append(least // 2 if least < 32 else least // 4)
        return [Stage(x) for x in [lanes, *tails]] + ([] if loop.strip is None else [Stage()])

    def _widths(self) -> tuple[int, int]:
        """The lanes that fill a register with the narrowest elements, and those for the main loop to interleave."""
        bits, (narrowest, widest) = self._processor.vector_bits, self._lane_sizes
        if any(isinstance(kind, (Scan, Serial)) for kind in self._recurrences):
            return bits // widest, bits // widest
        lanes = least = min(bits // narrowest, MOST_REGISTERS * bits // widest)
        strides = [(self._stride(x), x.size) for x in self._written]
        if any(stride is None or stride.terms or abs(stride.constant) > 2 * size for stride, size in strides):
            return least, lanes
        most = bits // widest * (MOST_REGISTERS if bits > 128 else MOST_REGISTERS // 2)
        if any(isinstance(statement, Exit) for statement in self._loop.body):
            most = min(most, MOST_LANES_OF_SEARCH)
        while lanes < most and 2 * lanes * widest // bits * self._scalar_cost <= ROUND_COST:
            lanes *= 2
        if any(ops.NAMES[node.op] in ops.APPROXIMATE_MATHS for node in self._values):  # each is one long chain
            lanes = max(lanes, min(most, 2 * bits // widest))
        return least, lanes

    @cached_property
    def _values(self) -> list[Node]:
        """The values that will be vectors. A sum's terms count before they are widened."""
        nest, roots = self._nest, []
        for statement in self._loop.body:
            roots += [x for x in statement.reads() if isinstance(x, Node)] + statement.defines()
        for kind in self._recurrences:
            roots += kind.vector_values()
        pending = [x for x in dict.fromkeys(roots) if nest.sources(x)]
        for node in pending:
            if not node.pinned and not (node.op == ops.TRUNC and node.inputs[0] in nest.forms):
                pending += [x for x in node.inputs if nest.sources(x) and x not in pending]
        return pending

    @cached_property
    def _lane_sizes(self) -> tuple[int, int]:
        """The bits of the narrowest elements, and of the widest values."""
        nest, values = self._nest, self._values
        sizes = [next_power_of_two(node.type.bits) for node in values if node.type is not I1]
        moving = [8 * next_power_of_two(x.size) for x in self._written if nest.sources(x.address)]
        if not 0 < max(sizes + moving, default=0) <= 64 or not all(node.type in LANE_TYPES for node in values):
            raise Refusal("it has no values that suit vectors")
        return min(moving or sizes), max(sizes + moving)

    def _may_mask(self) -> bool:
        processor = self._processor
        if not processor.has_mask_registers or not all(kind.may_be_masked for kind in self._recurrences):
            return False
        for access in self._written:
            stride = self._stride(access)
            is_whole = stride is None or stride.is_constant and abs(stride.constant) in (0, access.size)
            if not (is_whole or (stride is not None and field_count(access, stride))):
                return False
        return all((ops.MASKED_LOAD, held_lane(x.value.type), "") in processor.vector_costs for x in self._written)

    def _peel_to_align(self, lanes: int, most: int) -> Peel | None:
        """A long loop first makes the trips that align one of its accesses, for choice a store, to whole registers.

        A sum of floats must not depend on where its terms lie.
        """
        b, loop, least_count = self._b, self._loop, lanes * LONG_ENOUGH_TO_ALIGN
        if any(isinstance(kind, Reduction) and kind.carried[0].phi.type.is_float for kind in self._recurrences):
            return None
        steady = [x for x in self._written if self._stride(x) == Form(x.size)]
        if not steady or loop.stop is None or (loop.stop.is_constant and loop.stop.constant < least_count):
            return None
        access = max(steady, key=lambda x: (x.size, x.is_store))
        stage, most = Stage(most, is_masked=True), min(most, self._processor.vector_bits // 8 // access.size)
        past = b.and_(b.lshr(self._nest.expression(access.address), access.size.bit_length() - 1), most - 1)
        is_long = b.binary(ops.ULE, b.const(I64, least_count), self._nest.expression(loop.stop))
        return Peel(is_long, b.sub(b.const(I64, most), past), stage)


def _expressions(statement: Statement) -> list[Node]:
    """Those that a statement needs, with the symbols of its address."""
    return [x for item in statement.reads() for x in (item.symbols() if isinstance(item, Form) else [item])]
