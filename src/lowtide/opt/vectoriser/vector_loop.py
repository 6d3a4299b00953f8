"""Build the vector form of one loop, to go ahead of the original."""

from typing import Final

from lowtide.analysis.aliasing import Aliasing
from lowtide.analysis.invariance import computed_in, varying_in
from lowtide.analysis.loops import Loop
from lowtide.ir import idioms, ops
from lowtide.ir.builder import Builder
from lowtide.ir.fuel import Fuel
from lowtide.ir.graph import Block, Node
from lowtide.ir.packer import NoPackedForm, Pack, Packer, cost_of
from lowtide.ir.types import I64, PTR, VECTOR_BITS
from lowtide.opt.loop_ahead import LoopAhead
from lowtide.opt.recurrences import Access, Recurrence
from lowtide.opt.vectoriser.body import Body
from lowtide.opt.vectoriser.carried import Carried
from lowtide.opt.vectoriser.choice import Refusal
from lowtide.opt.vectoriser.memory import Memory
from lowtide.opt.vectoriser.overlaps import overlap_checks

SMALL: Final = 20  # the cost of a trip, up to which the vector loop does two registers' worth at once
WORTH_WHILE: Final = 0.62  # the vector loop's cost, over that of as many trips of the original
LONGEST_STRIDE: Final = 1 << 20


class VectorLoop:
    def __init__(self, builder: Builder, loop: Loop, varying: dict[Node, None], aliasing: Aliasing) -> None:
        self._b = builder
        self._graph = builder.graph
        self._loop = loop
        self._varying = varying
        self._aliasing = aliasing
        self._packer = Packer(builder)
        self._ahead = LoopAhead(builder, loop, varying)
        self._recurrences = self._ahead.recurrences
        self._body = Body(builder, loop, self._recurrences)
        self._extended: dict[tuple[Recurrence, bool], None] = {}  # what must not wrap
        self._packs: dict[Node, Pack] = {}
        self._width = 0

    def build(self, fuel: Fuel) -> str:
        """Gives a description of what it did, or raises Refusal."""
        b, ahead, recurrences = self._b, self._ahead, self._recurrences
        accesses = self._accesses()
        counted = recurrences.least_trips(ahead.end.inputs[0], ahead.goes_on_if)
        if counted is None:
            raise Refusal("the number of its trips is not known when it starts")
        trips = counted[0]
        self._extended |= dict.fromkeys(counted[1].extended)
        carried = Carried(self._loop, recurrences, self._body)
        stored = [access.node.inputs[1] for access in accesses if access.node.op == ops.STORE]
        if any(map(carried.is_partial, stored)):
            raise Refusal("it stores a running total")
        memory = Memory(b, self._packer, accesses)
        known = {*carried.counters, *map(recurrences.next, [*carried.counters, *carried.reductions])}
        results = None if memory.reads_ahead else ahead.results(known)
        trips = b.add(trips, -1) if results is None else trips
        scalar_cost = self._cost(self._loop.own_blocks, self._varying)
        is_small = scalar_cost <= SMALL and all(abs(access.stride) in (0, access.size) for access in accesses)
        self._width = self._choose_width([*stored, *map(recurrences.next, carried.reductions)], trips, is_small)
        trips = b.and_(trips, -self._width)
        checks = overlap_checks(b, accesses, memory.delayed_until, self._width, trips, self._aliasing)
        try:
            more = self._fill(accesses, memory, carried, trips)
            resumed = self._values_after(carried, trips)
        except NoPackedForm as lack:
            raise Refusal(str(lack)) from None
        cost = self._cost([self._ahead.block], varying_in([self._ahead.block], 1 << 20) or {}) + 2
        comparison = f"{self._width} trips at once cost {cost}, against {self._width * scalar_cost}"
        if cost > WORTH_WHILE * self._width * scalar_cost or not fuel.spend():
            raise Refusal(f"it would not pay: {comparison}")
        checks += [self._stays_in_range(narrow, is_signed, trips) for narrow, is_signed in self._extended]
        nexts = dict(zip(map(recurrences.next, self._loop.header.phis), resumed, strict=True))
        finals = None if results is None else {x: nexts.get(x) or ahead.on_last_trip(x, trips) for x in results}
        ahead.join(checks, more, trips, resumed, finals)
        return f"{comparison}; checks at run time: {len(checks)}"

    # What the loop does.

    def _recurrence(self, node: Node) -> Recurrence | None:
        """For a value that is then relied on."""
        found = self._recurrences.of(node)
        if found is not None:
            self._extended |= dict.fromkeys(found.extended)
        return found

    def _accesses(self) -> list[Access]:
        """A load from one address is made once, ahead of the checks that show that no store changes it."""
        accesses: list[Access] = []
        stale: set[Node] = set()  # such loads that follow a store: nothing may be read through them before the checks
        for block, condition in self._body.conditions.items():
            if block.body and condition is not None:
                raise Refusal("it touches memory only on some trips")
            for node in block.body:
                address = self._recurrence(node.inputs[0])
                if address is None or address.stride is None or abs(address.stride) > LONGEST_STRIDE:
                    raise Refusal("an address does not move by a constant on each trip")
                accesses.append(Access(node, address.start, address.stride))
                if address.stride:
                    continue
                if node.op == ops.STORE or (stale and self._recurrences.varies(node.inputs[0])):
                    raise Refusal("every trip touches the same address")
                start = self._ahead.start
                start.body.append(self._graph.copy_node(node, [address.start], start))
                self._recurrences.hold_still(node, start.body[-1])
                if any(access.node.op == ops.STORE for access in accesses):
                    stale.add(node)
        return accesses

    def _cost(self, blocks: list[Block], varying: dict[Node, None]) -> int:
        return sum(cost_of(node, self._b.module.processor) for node in computed_in(blocks, varying))

    def _choose_width(self, roots: list[Node], trips: Node, is_small: bool) -> int:
        pending, widest = list(dict.fromkeys(map(self._body.plain, roots))), 0
        for node in pending:
            widest = max(widest, node.type.bits)
            if self._recurrences.of(node) is None and not node.pinned:
                pending += [x for x in map(self._body.plain, node.inputs) if x not in pending]
        if not 8 <= widest <= 64:
            raise Refusal("it has no values that suit vectors")
        least = max(VECTOR_BITS // (1 << (widest - 1).bit_length()), 2)
        width = 2 * least if is_small else least
        if trips.op == ops.CONST and trips.value % width:
            width = width if trips.value > 4 * width else least
        if trips.op == ops.CONST and trips.value < width:
            raise Refusal("it makes too few trips")
        return width

    # The vector loop.

    def _fill(self, accesses: list[Access], memory: Memory, carried: Carried, trips: Node) -> Node:
        """Gives the condition for another round. The counter is in bytes, where that suits the addresses."""
        b, packer, recurrences, width = self._b, self._packer, self._recurrences, self._width
        b.at_end(self._ahead.block)
        unit = min([access.stride & -access.stride for access in accesses if access.stride] or [1])
        counter = self._graph.phi(self._ahead.block, I64, [b.const(I64, 0)])
        following = b.add(counter, unit * width)
        self._graph.add_input(counter, following)
        for phi, kind in carried.reductions.items():
            self._packs[phi] = self._phi(phi, [recurrences.first(phi), *[self._neutral(phi, kind)] * (width - 1)])
        for access in accesses:
            node, distance = access.node, b.mul(counter, access.stride // unit)
            if node.op == ops.STORE:
                memory.store(access, distance, self._packed(node.inputs[1]))
            elif access.stride:
                self._packs[node] = memory.load(access, distance, width)
        for phi in carried.reductions:
            packer.feed(self._packs[phi], self._packed(recurrences.next(phi)))
        return b.binary(ops.NE, following, b.mul(trips, unit))

    def _neutral(self, phi: Node, kind: str) -> Node:
        """A start for the other lanes that does not change the result."""
        if phi.type.is_float:
            return idioms.float_const(self._b, phi.type, -0.0 if kind == "fadd" else 1.0)
        return self._b.const(phi.type, kind == "mul") if kind in ("add", "xor", "mul") else self._recurrences.first(phi)

    def _phi(self, like: Node, firsts: list[Node]) -> Pack:
        phi = self._packer.phi(self._ahead.block, like.type, self._width)
        self._packer.feed(phi, self._packer.pack(firsts))
        return phi

    def _packed(self, node: Node) -> Pack:
        node = self._body.plain(node)
        if node not in self._packs:
            self._packs[node] = self._pack(node)
        return self._packs[node]

    def _pack(self, node: Node) -> Pack:
        b, packer, width = self._b, self._packer, self._width
        steady = self._recurrence(node)
        if steady is not None and steady.stride == 0:
            return packer.pack([steady.start] * width)
        if steady is not None and node.type is not PTR:
            phi = self._phi(node, [steady.at(b, b.const(I64, lane)) for lane in range(width)])
            packer.feed(phi, packer.apply(ops.ADD, node.type, [phi, packer.pack([b.mul(steady.step, width)] * width)]))
            return phi
        if node.op == ops.PHI and steady is None:
            phi, latest = (
                self._phi(node, [self._recurrences.first(node)] * width),
                self._packed(self._recurrences.next(node)),
            )
            packer.feed(phi, latest)
            return packer.permute([phi, latest], list(range(width - 1, 2 * width - 1)))
        if node.pinned:
            raise Refusal("each trip needs a value from the one before" if node.op == ops.LOAD else "it steps pointers")
        return packer.apply(node.op, node.type, [self._packed(x) for x in node.inputs], node.flags)

    def _values_after(self, carried: Carried, trips: Node) -> list[Node]:
        """What each phi of the header is once the vector loop has made so many trips."""
        values = []
        for phi in self._loop.header.phis:
            if (steady := self._recurrences.of(phi)) is not None:
                values.append(steady.at(self._b, trips))
                continue
            last = self._packed(self._recurrences.next(phi))
            kind = carried.reductions.get(phi)
            values.append(
                self._packer.scalar(last, self._width - 1) if kind is None else self._packer.reduce(last, kind)
            )
        return values

    def _stays_in_range(self, narrow: Recurrence, is_signed: bool, trips: Node) -> Node:
        b = self._b
        wide = Recurrence(b.resize(narrow.start, I64, is_signed), b.resize(narrow.step, I64, signed=True))
        last = wide.at(b, b.add(trips, -1))
        fits = b.binary(ops.EQ, b.resize(b.resize(last, narrow.start.type), I64, is_signed), last)
        return b.and_(fits, b.binary(ops.ULT, trips, 1 << 31))
