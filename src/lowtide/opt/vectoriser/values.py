"""A loop's values for several trips at once, with a lane for each trip."""

from collections.abc import Callable
from typing import Final

from lowtide.ir import idioms, ops, vectors
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Block, Node
from lowtide.ir.types import I64, LANE_TYPES, PTR, vector
from lowtide.opt.loops.recurrences import Extension, Recurrence, Recurrences
from lowtide.opt.vectoriser.body import Body
from lowtide.opt.vectoriser.carried import Carried, Flag
from lowtide.opt.vectoriser.refusal import NEEDS_THE_TRIP_BEFORE, Refusal

_EXTREMES: Final = {"min": idioms.minimum, "max": idioms.maximum}


def _combining(kind: str) -> Callable[[Builder, Node, Node], Node]:
    if kind[1:] in _EXTREMES:
        return lambda b, x, y: _EXTREMES[kind[1:]](b, ops.SLT if kind[0] == "s" else ops.ULT, x, y)
    return lambda b, x, y: b.binary(ops.BY_NAME[kind], x, y)


class Values:
    def __init__(
        self, builder: Builder, block: Block, width: int, recurrences: Recurrences, body: Body, carried: Carried
    ) -> None:
        """Their phis go in `block`, which is the vector loop."""
        self._b = builder
        self._graph = builder.graph
        self._block = block
        self._width = width
        self._loop = recurrences.loop
        self._recurrences = recurrences
        self._body = body
        self._carried = carried
        self._vectors: dict[Node, Node] = {}
        self.extended: list[Extension] = []  # what must not wrap, for them to be right
        for phi, kind in carried.reductions.items():
            firsts = [self._loop.first(phi), *[self._neutral(phi, kind)] * (width - 1)]
            self._vectors[phi] = self._phi(vectors.build(self._graph, [_as_lane(x) for x in firsts]))

    def define(self, load: Node, value: Node) -> None:
        self._vectors[load] = value

    def of(self, node: Node) -> Node:
        node = self._body.plain(node)
        if node not in self._vectors:
            self._vectors[node] = self._vector(_as_lane(node))
        return self._vectors[node]

    def finish(self, trips: Node) -> list[Node]:
        """Close the cycles, once every load is defined. Gives what each phi of the header is after so many trips."""
        for phi in self._carried.reductions:
            self._graph.add_input(self._vectors[phi], self.of(self._loop.next(phi)))
        return [self._after(phi, trips) for phi in self._loop.header.phis]

    def _vector(self, node: Node) -> Node:
        steady = self._recurrences.of(node)
        if steady is not None:
            self.extended += steady.extended
            return self._counter(steady)
        if node.op == ops.PHI:
            return self._delayed(node)
        if node.pinned:  # a load that is yet to come, which a delayed value needs
            raise Refusal(NEEDS_THE_TRIP_BEFORE)
        return self._graph.pure(node.op, vector(node.type, self._width), [self.of(x) for x in node.inputs], node.flags)

    def _splat(self, value: Node) -> Node:
        return vectors.splat(self._graph, value, self._width)

    def _phi(self, first: Node) -> Node:
        return self._graph.phi(self._block, first.type, [first])

    def _counter(self, steady: Recurrence) -> Node:
        b = self._b
        if steady.stride == 0:
            return self._splat(steady.start)
        if steady.start.type is PTR:
            raise Refusal("it steps pointers")
        phi = self._phi(vectors.build(self._graph, [steady.at(b, b.const(I64, lane)) for lane in range(self._width)]))
        self._graph.add_input(phi, b.add(phi, self._splat(b.mul(steady.step, self._width))))
        return phi

    def _delayed(self, node: Node) -> Node:
        """The last lane of the round before, and then all but the last of this one."""
        phi, latest = self._phi(self._splat(self._loop.first(node))), self.of(self._loop.next(node))
        self._graph.add_input(phi, latest)
        return vectors.shuffle(self._graph, phi, latest, range(self._width - 1, 2 * self._width - 1))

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
            return idioms.reduce_lanes(self._b, last, _combining(carried.reductions[phi]))
        return vectors.lane(self._graph, last, self._width - 1)

    def _was_set(self, flag: Flag) -> Node:
        mask = self.of(flag.condition)
        phi = self._phi(self._b.const(mask.type, 0))
        so_far = self._b.or_(phi, mask)
        self._graph.add_input(phi, so_far)
        return self._graph.pure(ops.ANY, mask.type.lane, [so_far])


def _as_lane(node: Node) -> Node:
    if node.type not in LANE_TYPES:
        raise Refusal(f"vectors cannot hold {node.type}")
    return node
