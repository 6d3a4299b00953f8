"""Build a loop that makes several trips at once, and put it ahead of the original, which makes the rest.

    checks ─▶ vector loop ─▶ middle ─▶ exit
       └──────────────────────┴─▶ original loop ─▶ exit

The new blocks are joined to the graph last, so a refusal at any point leaves only unreachable code.
"""

from typing import Final

from lowtide.analysis.aliasing import Aliasing
from lowtide.analysis.invariance import computed_in, varying_in
from lowtide.analysis.loops import Loop
from lowtide.ir import cfg, idioms, ops
from lowtide.ir.builder import Builder
from lowtide.ir.fuel import Fuel
from lowtide.ir.graph import Block, Node
from lowtide.ir.packer import NoPackedForm, Pack, Packer, cost_of
from lowtide.ir.types import I1, I64, PTR, VECTOR_BITS
from lowtide.opt.recurrences import Recurrence, Recurrences
from lowtide.opt.vectoriser.body import Body
from lowtide.opt.vectoriser.carried import Carried
from lowtide.opt.vectoriser.choice import Refusal
from lowtide.opt.vectoriser.overlaps import Access, overlap_checks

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
        self._recurrences = Recurrences(builder, loop, varying)
        self._body = Body(builder, loop, self._recurrences)
        self._end = loop.latches[0].terminator
        self._goes_on_if = loop.latches[0].succs[0] is loop.header
        self._extended: dict[tuple[Recurrence, bool], None] = {}  # what must not wrap
        self._packs: dict[Node, Pack] = {}
        self._checks = self._block = loop.header  # until they are made
        self._width = 0

    def build(self, fuel: Fuel) -> str:
        """Gives a description of what it did, or raises Refusal."""
        b, recurrences = self._b, self._recurrences
        b.line = self._end.line
        accesses = self._accesses()
        counted = recurrences.least_trips(self._end.inputs[0], self._goes_on_if)
        if counted is None:
            raise Refusal("the number of its trips is not known when it starts")
        trips = counted[0]
        self._extended |= dict.fromkeys(counted[1].extended)
        carried = Carried(self._loop, recurrences, self._body)
        stored = [access.node.inputs[1] for access in accesses if access.node.op == ops.STORE]
        if any(map(carried.is_partial, stored)):
            raise Refusal("it stores a running total")
        results = self._results(carried)
        trips = b.add(trips, -1) if results is None else trips
        scalar_cost = self._cost(self._loop.own_blocks, self._varying)
        is_small = scalar_cost <= SMALL and all(abs(access.stride) in (0, access.size) for access in accesses)
        self._width = self._choose_width([*stored, *map(recurrences.next, carried.reductions)], trips, is_small)
        trips = b.and_(trips, -self._width)
        checks = overlap_checks(b, accesses, self._width, trips, self._aliasing)
        try:
            more = self._fill(accesses, carried, trips)
            resumed = self._values_after(carried, trips)
        except NoPackedForm as lack:
            raise Refusal(str(lack)) from None
        cost = self._cost([self._block], varying_in([self._block], 1 << 20) or {}) + 2
        comparison = f"{self._width} trips at once cost {cost}, against {self._width * scalar_cost}"
        if cost > WORTH_WHILE * self._width * scalar_cost or not fuel.spend():
            raise Refusal(f"it would not pay: {comparison}")
        checks += [self._stays_in_range(narrow, is_signed, trips) for narrow, is_signed in self._extended]
        self._join([b.binary(ops.NE, trips, 0), *checks], more, trips, resumed, results)
        return f"{comparison}; checks at run time: {len(checks)}"

    # What the loop does.

    def _unjoined_block(self) -> Block:
        block = self._graph.new_block()
        self._graph.terminate(block, ops.UNREACHABLE, [], [])
        return block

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
                if self._checks is self._loop.header:
                    self._checks = self._unjoined_block()
                self._checks.body.append(self._graph.copy_node(node, [address.start], self._checks))
                self._recurrences.hold_still(node, self._checks.body[-1])
                if any(access.node.op == ops.STORE for access in accesses):
                    stale.add(node)
        return accesses

    def _results(self, carried: Carried) -> list[Node] | None:
        """What is used after the loop, if the vector loop can give it all. If not, the original makes the last trip."""
        known = {*carried.counters, *map(self._recurrences.next, [*carried.counters, *carried.reductions])}
        found = dict.fromkeys([x for user in self._users_outside() for x in user.inputs if x in self._varying])
        pending = list(found)
        for node in pending:
            if node not in known:
                if node.pinned:
                    return None
                pending += [x for x in node.inputs if x in self._varying and x not in pending]
        return [node for node in pending if node in known]

    def _users_outside(self) -> list[Node]:
        blocks = self._loop.own_blocks
        users = [user for node in self._varying for user in node.uses if user.pinned and user.block not in blocks]
        return list(dict.fromkeys(users))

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

    def _fill(self, accesses: list[Access], carried: Carried, trips: Node) -> Node:
        """Gives the condition for another round. The counter is in bytes, where that suits the addresses."""
        b, packer, recurrences, width = self._b, self._packer, self._recurrences, self._width
        self._block = self._unjoined_block()
        b.at_end(self._block)
        unit = min([access.stride & -access.stride for access in accesses if access.stride] or [1])
        counter = self._graph.phi(self._block, I64, [b.const(I64, 0)])
        following = b.add(counter, unit * width)
        self._graph.add_input(counter, following)
        for phi, kind in carried.reductions.items():
            self._packs[phi] = self._phi(phi, [recurrences.first(phi), *[self._neutral(phi, kind)] * (width - 1)])
        for access in accesses:
            if access.stride:
                self._access(access, b.offset(access.start, b.mul(counter, access.stride // unit)))
        for phi in carried.reductions:
            packer.feed(self._packs[phi], self._packed(recurrences.next(phi)))
        return b.binary(ops.NE, following, b.mul(trips, unit))

    def _neutral(self, phi: Node, kind: str) -> Node:
        """A start for the other lanes that does not change the result."""
        if phi.type.is_float:
            return idioms.float_const(self._b, phi.type, -0.0 if kind == "fadd" else 1.0)
        return self._b.const(phi.type, kind == "mul") if kind in ("add", "xor", "mul") else self._recurrences.first(phi)

    def _phi(self, like: Node, firsts: list[Node]) -> Pack:
        phi = self._packer.phi(self._block, like.type, self._width)
        self._packer.feed(phi, self._packer.pack(firsts))
        return phi

    def _access(self, access: Access, address: Node) -> None:
        b, packer, node, width = self._b, self._packer, access.node, self._width
        if access.type is I1:
            raise NoPackedForm(node.op, I1)
        b.line = node.line
        value = None if node.op == ops.LOAD else self._packed(node.inputs[1])
        if abs(access.stride) == access.size:
            order: list[int | None] = list(range(width)[:: access.stride // access.size])
            address = b.offset(address, min(access.stride, 0) * (width - 1))
            if value is None:
                self._packs[node] = packer.permute(
                    [packer.load(node.type, width, address, node.value, node.aux)], order
                )
            else:
                packer.store(packer.permute([value], order), address, node.value, node.aux)
            return
        addresses = [b.offset(address, access.stride * lane) for lane in range(width)]
        if value is None:
            self._packs[node] = packer.pack([b.load(node.type, each, node.value) for each in addresses])
        else:
            for each, scalar in zip(addresses, packer.unpack(value), strict=True):
                b.store(each, scalar, node.value)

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

    # The way round it.

    def _stays_in_range(self, narrow: Recurrence, is_signed: bool, trips: Node) -> Node:
        b = self._b
        wide = Recurrence(b.resize(narrow.start, I64, is_signed), b.resize(narrow.step, I64, signed=True))
        last = wide.at(b, b.add(trips, -1))
        fits = b.binary(ops.EQ, b.resize(b.resize(last, narrow.start.type), I64, is_signed), last)
        return b.and_(fits, b.binary(ops.ULT, trips, 1 << 31))

    def _at_trip(self, node: Node, trip: Node) -> Node:
        steady = self._recurrences.of(node)
        assert steady is not None
        return steady.at(self._b, trip)

    def _join(
        self, checks: list[Node], more: Node, trips: Node, resumed: list[Node], results: list[Node] | None
    ) -> None:
        b, graph, loop, recurrences = self._b, self._graph, self._loop, self._recurrences
        header, latch, b.line = loop.header, loop.latches[0], self._end.line
        firsts, users = [recurrences.first(phi) for phi in header.phis], self._users_outside()
        way_in = header.preds.index(loop.entries()[0])
        start, rest, middle = (
            cfg.split_edge(graph, header, way_in),
            cfg.split_edge(graph, header, way_in),
            graph.new_block(),
        )
        if self._checks is not header:
            cfg.append_nodes(start, self._checks.body)
            self._checks.body = []
        for block in (start, self._block):
            cfg.reopen(graph, block)
        b.at_end(start)
        for check in checks:
            passed = graph.new_block()
            b.branch(check, passed, rest, 0.8 if check is checks[0] else 0.99)
            b.at_end(passed)
        b.jump(self._block)
        b.at_end(self._block).branch(more, self._block, middle, 15 / 16)
        self._end.aux, self._end.flags = 0.75 if self._goes_on_if else 0.25, ops.KEEP_ROLLED
        if results is None:
            b.at_end(middle).jump(rest)
        else:
            last, test, beyond = b.add(trips, -1), self._end.inputs[0], latch.succs[self._goes_on_if]
            done = cfg.split_edge(graph, beyond, beyond.preds.index(latch))
            verdict = b.binary(test.op, self._at_trip(test.inputs[0], last), self._at_trip(test.inputs[1], last))
            b.at_end(middle).branch(verdict, *((rest, done) if self._goes_on_if else (done, rest)), 0.5)
            finals = dict(zip(map(recurrences.next, header.phis), resumed, strict=True))
            merged = {x: graph.phi(done, x.type, [x, finals.get(x) or self._at_trip(x, last)]) for x in results}
            for user in users:
                graph.set_inputs(user, [self._rebuilt(x, merged) for x in user.inputs])
        for phi, first, value in zip(header.phis, firsts, resumed, strict=True):
            graph.set_input(phi, way_in, graph.phi(rest, phi.type, [first] * len(checks) + [value]))

    def _rebuilt(self, node: Node, done: dict[Node, Node]) -> Node:
        if node not in done and node in self._varying:
            done[node] = self._graph.pure(node.op, node.type, [self._rebuilt(x, done) for x in node.inputs], node.flags)
        return done.get(node, node)
