"""Find when a single loop's accesses may be made for several trips at once.

The fast version makes each access for all its lanes before the next. Where two keep their order, that is wrong only if
the second touches what the first does on a later trip of the same round, and one is a store. Two that move together
need only be far enough apart for that. Any others must touch ranges that do not overlap at all.
"""

from typing import Final

from lowtide.analysis.aliasing import Aliasing
from lowtide.analysis.forms import ZERO, Form
from lowtide.ir.graph import Node
from lowtide.opt.vectoriser.canonical import stride_of
from lowtide.opt.vectoriser.ranges import Ranges
from lowtide.opt.vectoriser.refusal import MAY_OVERLAP, Refusal
from lowtide.opt.vectoriser.tree import Access, Nest, accesses_in
from lowtide.opt.vectoriser.versioning import LARGEST_RANGE, Range, Version

LONGEST_TABLE: Final = 1 << 16  # elements, beyond which the range of a gather's index says too little
STALL: Final = 16  # trips' worth of time that a load waits if it straddles two stores


def _stalls(store: Access, load: Access, stride: int, lanes: int) -> bool:
    """Whether a load would need parts of two recent stores, which a processor cannot forward to it."""
    if not store.is_store or load.is_store or abs(stride) != store.size:
        return False
    trips_ago = (store.address.constant - load.address.constant) // stride
    return lanes < trips_ago < STALL and trips_ago % lanes != 0


class Overlaps:
    """`written` is the loop's accesses in the source's order. `tallies` are the first values of phis that count."""

    def __init__(
        self, nest: Nest, version: Version, aliasing: Aliasing, written: list[Access], tallies: dict[Node, Node]
    ) -> None:
        self._nest = nest
        self._version = version
        self._aliasing = aliasing
        self._written = written
        self._tallies = tallies
        self._strides = {access: stride_of(nest, access) for access in written}
        order = {access: place for place, access in enumerate(accesses_in(nest.root.body))}
        # The pairs that may conflict, in the source's order, and whether the fast version swaps them.
        self._pairs = [
            (first, second, order[first] > order[second])
            for place, second in enumerate(written)
            for first in written[:place]
            if self._may_conflict(first, second)
        ]
        self._held = [(x, y) for x in written if x.is_store for y in nest.held if self._may_feed(x, y)]

    def _may_conflict(self, first: Access, second: Access) -> bool:
        """Tags settle it only where a load is what moves up: see Note [Tags and changes of type]."""
        if not first.is_store:
            return second.is_store and self._may_feed(second, first)
        x, y = first.region, second.region
        return x is None or y is None or self._aliasing.may_overlap(x, y)

    def _may_feed(self, store: Access, load: Access) -> bool:
        x, y = store.region, load.region
        return x is None or y is None or self._aliasing.may_feed(x, y)

    def _shared_stride(self, first: Access, second: Access) -> int | None:
        stride = self._strides[first]
        return (
            stride.constant if stride is not None and stride.is_constant and stride == self._strides[second] else None
        )

    def allows(self, lanes: int) -> bool:
        """Whether the accesses that are a known distance apart allow so many trips at once, and gain by it."""
        for first, second, is_swapped in self._pairs:
            stride = self._shared_stride(first, second)
            if stride is not None and first.address.terms == second.address.terms:
                distance = second.address.constant - first.address.constant
                trips = range(1 - lanes if is_swapped else 1, lanes)
                if any(-second.size < distance - trip * stride < first.size for trip in trips):
                    return False
                if _stalls(first, second, stride, lanes) or _stalls(second, first, stride, lanes):
                    return False
        return True

    def require(self, lanes: int) -> None:
        """Have the version test what cannot be known."""
        unsafe: dict[Form, tuple[int, int]] = {}  # a distance must not lie strictly between these
        for first, second, is_swapped in self._pairs:
            stride, distance = self._shared_stride(first, second), second.address - first.address
            if stride is None:
                if is_swapped or not self._require_filter_behind(first, second):
                    self._require_apart(first, second)
            elif not distance.is_constant:
                ends = (1 - lanes if is_swapped else 1) * stride, (lanes - 1) * stride
                low, high = min(ends) - second.size - distance.constant, max(ends) + first.size - distance.constant
                known = unsafe.get(distance - distance.constant, (low, high))
                unsafe[distance - distance.constant] = min(low, known[0]), max(high, known[1])
        for distance, (low, high) in unsafe.items():
            self._version.require_outside(distance - (low + 1), Form(high - low - 1))
        self.require_held()

    def _require_filter_behind(self, load: Access, store: Access) -> bool:
        """A filter may work in place, since its store never catches up with its load. Says whether this is one."""
        nest, size = self._nest, Form(load.size)
        moving = [x for x in store.address.variables() if not (isinstance(x, Node) and nest.is_outside(x))]
        tallies = [phi for phi in self._tallies if moving == [phi]]
        if load.is_store or not tallies or store.size != load.size or store.address.coefficient(tallies[0]) != size:
            return False
        read, written = self._extent(load), self._extent(store)
        if read is None or written is None or self._shared_stride(load, load) != load.size or nest.root.stop is None:
            return False
        length = nest.root.stop * load.size
        self._version.require_outside(written[0] - load.address.without(nest.root.index) - 1, length)
        return self._version.require_below(length, LARGEST_RANGE)

    def require_held(self) -> None:
        for store, load in self._held:
            self._require_apart(store, load)

    def require_alone(self, stores: list[Access]) -> None:
        """See that no other access touches what these do, since they are made only after the loop."""
        for place, store in enumerate(stores):
            for other in [*self._written, *self._nest.held, *stores[:place]]:
                if self._may_conflict(store, other):
                    self._require_apart(store, other)

    def _require_apart(self, first: Access, second: Access) -> None:
        if first.address == second.address:
            raise Refusal("two trips may update the same element")
        x, y = self._extent(first), self._extent(second)
        if x is None or y is None:
            raise Refusal(MAY_OVERLAP)
        self._version.require_apart(x, y)

    def _extent(self, access: Access) -> Range | None:
        """The bytes that an access may touch. A filter's count, and a small index into a table, are bounded too."""
        nest, low, span = self._nest, access.address, ZERO
        index, stop = nest.root.index, nest.root.stop
        if stop is not None and not all(map(nest.is_outside, stop.symbols())):
            stop = None
        stride = low.coefficient(index)
        if stride.terms or (stride.constant and stop is None):
            return self._version.extent(access)
        if stride.constant and stop is not None:
            low = low.substituted(index, ZERO if stride.constant > 0 else stop - 1)
            span = (stop - 1) * abs(stride.constant)
        for symbol in [symbol for symbol in low.symbols() if not nest.is_outside(symbol)]:
            scale, first = low.coefficient(symbol), self._tallies.get(symbol)
            if not scale.is_constant or scale.constant < 0:
                return None
            if first is not None:
                if stop is None:
                    return None
                low, span = low.substituted(symbol, Form.of(first)), span + stop * scale
            else:
                least, greatest = Ranges(nest).interval(symbol)
                if greatest - least > LONGEST_TABLE:
                    return None
                low, span = low.substituted(symbol, Form(least)), span + scale * (greatest - least)
        return None if low.indices() else (low, low + span + access.size)
