"""Carry a loop's values from one trip to the next, when several trips are made at once.

With no lanes, each is just a phi. With lanes, each is sorted into the first of these kinds that fits:

    a delayed value   `previous = x`                   its next value does not need it
    a reduction       `total += x`                     each lane has a share, and the shares are combined at the end
    a polynomial      `hash = hash * 31 + x`           the same, but the shares are weighted by powers
    a flag            `if (x < 0) is_valid = 0`        it keeps its first value, unless some trip gives it one other
    a selection       `if (x > most) most = x, at = i` each lane keeps its best trip, and the best of those wins
    a scan            `sums[i] = total += x`           each lane needs the total of those before it
    a serial value    anything else                    it is worked out in scalars, one lane after another
"""

from collections.abc import Callable
from functools import partial

from lowtide.ir import ops
from lowtide.ir.graph import Node
from lowtide.ir.processor import Processor
from lowtide.opt.vectoriser.ranges import Ranges
from lowtide.opt.vectoriser.recurrences import (
    Delayed,
    Flag,
    Polynomial,
    Recurrence,
    Reduction,
    Scan,
    Serial,
    State,
    multiplier_of,
    step_of,
)
from lowtide.opt.vectoriser.selection import selection_of, taking
from lowtide.opt.vectoriser.tree import Carried, For, Nest, Source, walk
from lowtide.opt.vectoriser.values import Values
from lowtide.opt.vectoriser.versioning import Version


class Carrier:
    """The carried values of one loop. With no lanes their state is the values themselves, in order."""

    def __init__(self, nest: Nest, version: Version, loop: For, processor: Processor) -> None:
        self._loop = loop
        has_lanes = any(stage.lanes > 1 for stage in loop.stages)
        self._recurrences = classify(nest, version, loop, processor) if has_lanes else []

    def firsts(self, values: Values) -> State:
        return [_shaped(values, carried, carried.first) for carried in self._loop.carried]

    def resized(self, state: State, old: int, new: int) -> State:
        """The state for another number of lanes."""
        if old == new:
            return state
        if old == 1:
            firsts = dict(zip(self._loop.carried, state, strict=True))
            return [x for kind in self._recurrences for x in kind.spread([firsts[x] for x in kind.carried], new)]
        parts = zip(self._recurrences, self._parts(state), strict=True)
        if new > 1:
            return [x for kind, own in parts for x in kind.resized(own, new)]
        lasts = {x: y for kind, own in parts for x, y in zip(kind.carried, kind.gathered(own), strict=True)}
        return [lasts[carried] for carried in self._loop.carried]

    def _parts(self, state: State) -> list[State]:
        rest = iter(state)
        return [[next(rest) for _ in range(kind.size)] for kind in self._recurrences]

    def begin_trip(self, values: Values, before: Callable[[], State], has_lanes: bool) -> Callable[[], State]:
        """Define the phis for one copy of the body, and give a function for the state after it.

        The state `before` is asked for as late as may be, since it may be that after another jammed copy.
        """
        carried = self._loop.carried
        if not has_lanes:
            for place, each in enumerate(carried):
                values.defer(each.phi, partial(_item, before, place))
            return lambda: [_shaped(values, each, each.next) for each in carried]
        states = [partial(self._part, before, place) for place in range(len(self._recurrences))]
        for kind, state in zip(self._recurrences, states, strict=True):
            kind.begin_trip(values, state)
        pairs = list(zip(self._recurrences, states, strict=True))
        return lambda: [x for kind, state in pairs for x in kind.advanced(values, state())]

    def _part(self, state: Callable[[], State], place: int) -> State:
        return self._parts(state())[place]


def _item(state: Callable[[], State], place: int, _: Values) -> Node:
    return state()[place]


def _shaped(values: Values, carried: Carried, node: Node) -> Node:
    """A value for a phi, which is a vector if the lanes of a loop further out may come to differ in it."""
    return values.vector(node) if carried.phi in values.varying else values.of(node)


def classify(nest: Nest, version: Version, loop: For, processor: Processor) -> list[Recurrence]:
    """Sort the carried values of a loop that is to have lanes."""
    read: set[Source] = set()
    for statement in walk(loop.body):
        read.update(*map(nest.sources, statement.reads()))
    users = {x: [y for y in loop.carried if y is not x and x.phi in nest.sources(y.next)] for x in loop.carried}
    found: list[Recurrence] = []
    serial: list[Carried] = []
    # Those that nothing else needs come last, since a selection may claim them.
    pending = sorted(loop.carried, key=lambda carried: not users[carried])
    while pending:
        carried = pending[0]
        cycle = [carried]
        for each in cycle:
            cycle += [user for user in users[each] if user not in cycle]
        needs_itself = carried.phi in nest.sources(carried.next)
        kind: Recurrence | None = None
        if not any(carried in users[each] for each in cycle):
            if not needs_itself:
                kind = Delayed(nest, carried)
            else:
                is_private = all(x.phi not in read and not users[x] for x in users[carried]) and carried.phi not in read
                kind = _cyclic(nest, version, loop, processor, [carried, *users[carried]], is_private)
        if kind is None:
            serial.append(carried)
        else:
            found.append(kind)
        pending = [x for x in pending[1:] if kind is None or x not in kind.carried]
    return [*found, Serial(nest, serial)] if serial else found


def _cyclic(
    nest: Nest, version: Version, loop: For, processor: Processor, group: list[Carried], is_private: bool
) -> Recurrence | None:
    """The kind of the first of a group, which the others use. If it `is_private`, nothing else uses any of them."""
    carried, step = group[0], step_of(nest, group[0])
    if is_private and len(group) == 1:
        if step is not None:
            return Reduction(nest, carried, step, processor)
        if (multiplier := multiplier_of(nest, carried)) is not None:
            return Polynomial(nest, carried, multiplier)
        if (flag := _chosen_flag(nest, carried) or _computed_flag(nest, carried)) is not None:
            return flag
    selection = selection_of(nest, version, loop, group, processor) if is_private else None
    if selection is not None or not carried.phi.type.is_integer:
        return selection
    if step is None and isinstance(extreme := selection_of(nest, version, loop, [carried], processor), Reduction):
        step = extreme.step
    return None if step is None else Scan(nest, carried, step)


def _chosen_flag(nest: Nest, carried: Carried) -> Flag | None:
    """The flag, if a trip either keeps the value or gives it one invariant."""
    taken = taking(nest, carried)
    if taken is None or len(taken[1]) != 1 or nest.sources(taken[1][0]) or carried.phi in nest.sources(taken[0]):
        return None
    return Flag(nest, carried, taken[0], taken[1][0])


def _computed_flag(nest: Nest, carried: Carried) -> Flag | None:
    """The flag, if the value is zero or one and can change only one way, as a `bool` does in `is_valid &= x > 0`."""
    b, phi, ranges = nest.builder, carried.phi, Ranges(nest)
    if not all(0 <= low and high <= 1 for low, high in map(ranges.interval, (carried.first, carried.next))):
        return None
    nexts = [nest.substituted(carried.next, {phi: b.const(phi.type, value)}) for value in (0, 1)]
    for value in (0, 1):
        if ranges.interval(nexts[value]) == (value, value):
            return Flag(nest, carried, b.binary(ops.EQ, nexts[1 - value], value), b.const(phi.type, value))
    return None
