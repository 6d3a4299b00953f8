"""Plan the fast version of an innermost loop: the order of its statements, its stages, and whether it pays.

The plan is emitted to see what it costs. A refusal at any point leaves only blocks that nothing reaches.
"""

from functools import reduce
from typing import Final

from lowtide.analysis.aliasing import Aliasing
from lowtide.analysis.costs import CostModel
from lowtide.analysis.forms import Form
from lowtide.analysis.invariance import needed_by
from lowtide.ir import idioms, ops
from lowtide.ir.arithmetic import is_power_of_two
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.layout import next_power_of_two
from lowtide.ir.processor import held_lane
from lowtide.ir.types import I1, I64, LANE_TYPES
from lowtide.opt.vectoriser.carried import classify
from lowtide.opt.vectoriser.emitter import FastVersion
from lowtide.opt.vectoriser.guards import simplify_guards
from lowtide.opt.vectoriser.memory import field_count, fields_of, fills_record
from lowtide.opt.vectoriser.narrowing import narrow
from lowtide.opt.vectoriser.overlaps import Overlaps
from lowtide.opt.vectoriser.recurrences import Reduction, Scan, Serial
from lowtide.opt.vectoriser.refusal import FLOATS_IN_ORDER, NEEDS_THE_TRIP_BEFORE, Refusal
from lowtide.opt.vectoriser.tree import Access, Exit, Nest, Source, Stage, Statement, accesses_in, choice
from lowtide.opt.vectoriser.versioning import Version

WORTH_WHILE: Final = 0.62  # a round's cost, over that of as many trips of the original
ROUND_COST: Final = 48  # about the most that interleaving may bring a round to
MOST_REGISTERS: Final = 4  # for one value
MOST_LANES_OF_SEARCH: Final = 64
MOST_TESTS: Final = 12
ISSUE_WIDTH: Final = 5  # the simple instructions that could run while one waits for another
BRANCH_COST: Final = 2  # of one that the data decides, besides the instruction
BOUND_BY_MEMORY: Final = 32  # the cost of a trip, up to which alignment matters
PAGE: Final = 4096  # no system has a smaller one
LONG_ENOUGH_TO_ALIGN: Final = 16  # rounds


class SingleLoop:
    def __init__(self, nest: Nest, version: Version, aliasing: Aliasing, costs: CostModel) -> None:
        self._nest = nest
        self._version = version
        self._aliasing = aliasing
        self._costs = costs
        self._processor = costs.processor
        self._b = nest.builder
        self._loop = nest.root
        simplify_guards(nest.builder, nest.root)
        narrow(nest, nest.root)
        self._written = accesses_in(nest.root.body)
        self._recurrences = classify(nest, version, nest.root, costs.processor)

    def plan(self) -> tuple[FastVersion, str]:
        """Gives the emitted version and a description of it, or raises Refusal."""
        loop, scalar_cost, wait = self._loop, self._scalar_cost(), self._serial_latency() * ISSUE_WIDTH
        if wait > WORTH_WHILE * scalar_cost:
            raise Refusal(self._why_serial())
        self._assume_unit_strides()
        self._put_exits_first()
        self._group_stores()
        overlaps = Overlaps(self._nest, self._version, self._aliasing, self._written, self._tallies())
        loop.stages = self._stages(scalar_cost, overlaps)
        lanes = loop.stages[0].lanes
        overlaps.require(lanes)
        tests = len(self._version.tests())
        if tests > MOST_TESTS:
            raise Refusal(f"it would take {tests} checks at run time")
        fast = FastVersion(self._nest, self._version, self._processor)
        main = [each for each in fast.rounds if each.stage is loop.stages[0]]
        if not main:
            raise Refusal("it makes too few trips")
        cost = max(main[0].cost(self._costs), lanes * wait)
        comparison = f"{lanes} trips at once cost {cost}, against {lanes * scalar_cost}"
        if cost > WORTH_WHILE * lanes * scalar_cost:
            raise Refusal(f"it would not pay: {comparison}")
        return fast, f"{comparison}; checks at run time: {tests}"

    def _stride(self, access: Access) -> Form | None:
        """How far an address moves on each trip, if that is always the same."""
        stride = access.address.coefficient(self._loop.index)
        is_affine = self._nest.sources(access.address) <= {self._loop.index} and not self._nest.sources(stride)
        return stride if is_affine else None

    # Costs.

    def _scalar_cost(self) -> int:
        """Of one trip of the original. What only some trips do counts half."""
        root, varying, throughput = self._nest.evolution.root, self._version.varying, self._costs.throughput
        dominates = self._nest.evolution.loops.dominators.dominates
        sure = [block for block in root.own_blocks if all(dominates(block, latch) for latch in root.latches)]
        always, ever = [
            sum(map(throughput, needed_by([x for block in blocks for x in block.nodes() if x.op != ops.PHI], varying)))
            for blocks in (sure, root.own_blocks)
        ]
        forks = [x for x in root.own_blocks if len(x.succs) > 1 and all(y in root.own_blocks for y in x.succs)]
        return (always + ever + 1) // 2 + BRANCH_COST * len(forks)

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

    def _why_serial(self) -> str:
        phis = [phi for kind in self._recurrences if isinstance(kind, Serial) for phi in kind.phis]
        return FLOATS_IN_ORDER if all(phi.type.is_float for phi in phis) else NEEDS_THE_TRIP_BEFORE

    # The statements.

    def _assume_unit_strides(self) -> None:
        """A stride that only run time knows is likely to be one element, unless it is a size of the loop's too."""
        nest, accesses = self._nest, self._written
        for access in accesses:
            stride = self._stride(access)
            if stride is not None and len(stride.terms) == stride.degree == 1 and not stride.constant:
                [factor], symbols = stride.terms.values(), stride.symbols()
                if symbols and factor in (1, access.size) and nest.evolution.root.parent is None:
                    unit = Form(access.size // factor)
                    if not (self._loop.stop or unit).has(symbols[0]) and nest.is_outside(symbols[0]):
                        self._version.require_test(self._b.binary(ops.EQ, symbols[0], unit.constant))
                        for each in accesses:
                            each.address = each.address.substituted(symbols[0], unit)

    def _put_exits_first(self) -> None:
        """Move after the last exit all that no exit needs. What is left runs for trips that the source may not make."""
        nest, body = self._nest, self._loop.body
        early: list[Statement] = []
        needed: set[Source] = set()
        for statement in reversed(body):
            if isinstance(statement, Exit) or not needed.isdisjoint(statement.defines()):
                early.insert(0, statement)
                pending = [x for item in statement.reads() for x in nest.sources(item)]
                for source in pending:
                    if source not in needed:
                        needed.add(source)
                        pending += [y for x in self._loop.carried if x.phi is source for y in nest.sources(x.next)]
        self._loop.body = _with_exits_joined(self._b, early) + [x for x in body if x not in early]
        limits = [self._trips_in_page(x) for x in early if not isinstance(x, Exit)]
        known = [limit for limit in dict.fromkeys(limits) if limit is not None]
        self._loop.strip = reduce(lambda x, y: idioms.minimum(self._b, ops.ULT, x, y), known) if known else None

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

    def _group_stores(self) -> None:
        """Put off the stores to the fields of a record until the last of them."""
        body = self._loop.body
        for access in self._written:
            stride = self._stride(access)
            if access.is_store and stride is not None and field_count(access, stride):
                fields = fields_of(access, stride, body)
                if fills_record(fields, stride) and access is max(fields, key=body.index):
                    body[:] = [y for x in body for y in (fields if x is access else [] if x in fields else [x])]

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

    def _stages(self, scalar_cost: int, overlaps: Overlaps) -> list[Stage]:
        """A main loop of a few registers' worth of trips, and then a masked tail or a narrower one."""
        loop, bits = self._loop, self._processor.vector_bits
        narrowest, widest = self._lane_sizes()
        least = min(bits // narrowest, MOST_REGISTERS * bits // widest)
        if any(isinstance(kind, (Scan, Serial)) for kind in self._recurrences):
            least = lanes = bits // widest
        else:
            lanes = least
            most = bits // widest * (MOST_REGISTERS if loop.stop is not None else 1)
            if any(isinstance(statement, Exit) for statement in loop.body):
                most = min(most, MOST_LANES_OF_SEARCH)
            while lanes < most and 2 * lanes * widest // bits * scalar_cost <= ROUND_COST:
                lanes *= 2
        count = loop.stop.constant if loop.stop is not None and loop.stop.is_constant else None
        while lanes > 1 and (not overlaps.allows(lanes) or (count is not None and count < lanes)):
            lanes //= 2
        if lanes < 2:
            raise Refusal("it makes too few trips" if overlaps.allows(2) else "a trip touches what the one before does")
        least = min(least, lanes)
        if self._may_mask():
            if loop.strip is None and scalar_cost <= BOUND_BY_MEMORY:
                loop.peel = self._peel_to_align(lanes, least)
            is_far = lanes > 2 * least and loop.strip is None
            return [Stage(lanes), *([Stage(least)] if is_far else []), Stage(least, is_masked=True)]
        tail = least if least < lanes else lanes // 2
        stages = [Stage(lanes)] + ([Stage(tail)] if tail >= 4 or (tail == 2 and lanes > 4) else [])
        return stages if loop.strip is None else [*stages, Stage()]

    def _lane_sizes(self) -> tuple[int, int]:
        """The bits of the narrowest elements, and of the widest values. A sum's terms count before they are widened."""
        nest, roots = self._nest, []
        for statement in self._loop.body:
            roots += [x for x in statement.reads() if isinstance(x, Node)] + statement.defines()
        for kind in self._recurrences:
            roots += kind.vector_values()
        pending = [x for x in dict.fromkeys(roots) if nest.sources(x)]
        for node in pending:
            if not node.pinned and not (node.op == ops.TRUNC and node.inputs[0] in nest.forms):
                pending += [x for x in node.inputs if nest.sources(x) and x not in pending]
        sizes = [next_power_of_two(node.type.bits) for node in pending if node.type is not I1]
        moving = [8 * next_power_of_two(x.size) for x in self._written if nest.sources(x.address)]
        if not 0 < max(sizes + moving, default=0) <= 64 or not all(node.type in LANE_TYPES for node in pending):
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

    def _peel_to_align(self, lanes: int, most: int) -> tuple[Node, Node] | None:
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
        most = min(most, self._processor.vector_bits // 8 // access.size)
        past = b.and_(b.lshr(self._nest.expression(access.address), access.size.bit_length() - 1), most - 1)
        is_long = b.binary(ops.ULE, b.const(I64, least_count), self._nest.expression(loop.stop))
        return is_long, b.sub(b.const(I64, most), past)


def _with_exits_joined(b: Builder, body: list[Statement]) -> list[Statement]:
    """The same statements, with one exit for each run of them."""
    joined: list[Statement] = []
    for statement in body:
        last = joined[-1] if joined else None
        if isinstance(statement, Exit) and isinstance(last, Exit) and last.guard and statement.guard:
            last.guard = choice(b, last.guard, b.const(I1, 1), statement.guard)
        else:
            joined.append(statement)
    return joined
