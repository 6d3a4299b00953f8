"""A loop's values for several trips at once, with a lane for each trip."""

from lowtide.ir import idioms, ops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Block, Node
from lowtide.ir.packer import Pack, Packer
from lowtide.ir.types import I64, PTR
from lowtide.opt.loops.recurrences import Extension, Recurrence, Recurrences
from lowtide.opt.vectoriser.body import Body
from lowtide.opt.vectoriser.carried import Carried, Flag
from lowtide.opt.vectoriser.refusal import NEEDS_THE_TRIP_BEFORE, Refusal


class Values:
    def __init__(
        self, builder: Builder, block: Block, width: int, recurrences: Recurrences, body: Body, carried: Carried
    ) -> None:
        """Their phis go in `block`, which is the vector loop."""
        self._b = builder
        self._packer = Packer(builder)
        self._block = block
        self._width = width
        self._loop = recurrences.loop
        self._recurrences = recurrences
        self._body = body
        self._carried = carried
        self._packs: dict[Node, Pack] = {}
        self.extended: list[Extension] = []  # what must not wrap, for them to be right
        for phi, kind in carried.reductions.items():
            firsts = [self._loop.first(phi), *[self._neutral(phi, kind)] * (width - 1)]
            self._packs[phi] = self._phi(self._packer.pack(firsts))

    def define(self, load: Node, pack: Pack) -> None:
        self._packs[load] = pack

    def of(self, node: Node) -> Pack:
        node = self._body.plain(node)
        if node not in self._packs:
            self._packs[node] = self._pack(node)
        return self._packs[node]

    def finish(self, trips: Node) -> list[Node]:
        """Close the cycles, once every load is defined. Gives what each phi of the header is after so many trips."""
        for phi in self._carried.reductions:
            self._packer.feed(self._packs[phi], self.of(self._loop.next(phi)))
        return [self._after(phi, trips) for phi in self._loop.header.phis]

    def _pack(self, node: Node) -> Pack:
        steady = self._recurrences.of(node)
        if steady is not None:
            self.extended += steady.extended
            return self._counter(steady)
        if node.op == ops.PHI:
            return self._delayed(node)
        if node.pinned:  # a load that is yet to come, which a delayed value needs
            raise Refusal(NEEDS_THE_TRIP_BEFORE)
        return self._packer.apply(node.op, node.type, [self.of(x) for x in node.inputs], node.flags)

    def _splat(self, value: Node) -> Pack:
        return self._packer.pack([value] * self._width)

    def _phi(self, first: Pack) -> Pack:
        phi = self._packer.phi(self._block, first.element, first.count)
        self._packer.feed(phi, first)
        return phi

    def _counter(self, steady: Recurrence) -> Pack:
        b, packer = self._b, self._packer
        if steady.stride == 0:
            return self._splat(steady.start)
        if steady.start.type is PTR:
            raise Refusal("it steps pointers")
        phi = self._phi(packer.pack([steady.at(b, b.const(I64, lane)) for lane in range(self._width)]))
        packer.feed(phi, packer.apply(ops.ADD, phi.element, [phi, self._splat(b.mul(steady.step, self._width))]))
        return phi

    def _delayed(self, node: Node) -> Pack:
        """The last lane of the round before, and then all but the last of this one."""
        phi, latest = self._phi(self._splat(self._loop.first(node))), self.of(self._loop.next(node))
        self._packer.feed(phi, latest)
        return self._packer.permute([phi, latest], list(range(self._width - 1, 2 * self._width - 1)))

    def _neutral(self, phi: Node, kind: str) -> Node:
        """A start for the other lanes of a reduction that does not change its result."""
        if phi.type.is_float:
            return idioms.float_const(self._b, phi.type, -0.0 if kind == "fadd" else 1.0)
        return self._b.const(phi.type, kind == "mul") if kind in ("add", "xor", "mul") else self._loop.first(phi)

    def _after(self, phi: Node, trips: Node) -> Node:
        carried, steady = self._carried, self._recurrences.of(phi)
        if steady is not None:
            return steady.at(self._b, trips)
        if phi in carried.flags:
            return self._b.select(self._was_set(carried.flags[phi]), carried.flags[phi].value, self._loop.first(phi))
        last = self.of(self._loop.next(phi))
        if phi in carried.reductions:
            return self._packer.reduce(last, carried.reductions[phi])
        return self._packer.scalar(last, self._width - 1)

    def _was_set(self, flag: Flag) -> Node:
        """The masks of its condition are gathered as they come, at whatever width that is."""
        packer, mask = self._packer, self.of(flag.condition)
        hits = Pack(mask.held, mask.count, mask.parts)
        phi = self._phi(packer.constant(hits, 0))
        so_far = packer.apply(ops.OR, phi.element, [phi, hits])
        packer.feed(phi, so_far)
        return self._b.binary(ops.NE, packer.reduce(so_far, "or"), 0)
