"""When may a loop's accesses be done for several trips at once?

The vector loop keeps the body's order, and does each access for all its lanes before the next. That is wrong only
if an access touches what an earlier one in the body touches on a later trip of the same group, and one is a store.
A store that is delayed must not touch what the accesses that overtake it do, on any trip of the group.
"""

from typing import Final

from lowtide.analysis.aliasing import Aliasing
from lowtide.ir import ops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.types import I64
from lowtide.opt.loops.accesses import Access
from lowtide.opt.vectoriser.refusal import Refusal

MOST_CHECKS: Final = 10


class _Hazard:
    """The distances from `first` to `second` that are not safe: those strictly between `low` and `high`.

    If their strides differ, the bounds are for one trip, and have yet to be widened for the rest.
    """

    def __init__(self, first: Access, second: Access, low: int, high: int) -> None:
        self.first = first
        self.second = second
        self.low = low
        self.high = high


def overlap_checks(
    b: Builder, accesses: list[Access], delayed_until: dict[Access, Access], width: int, trips: Node, aliasing: Aliasing
) -> list[Node]:
    """Conditions that must all hold, for `trips` trips to be made `width` at a time."""
    hazards: dict[tuple[object, ...], _Hazard] = {}
    for index, second in enumerate(accesses):
        for first in accesses[:index]:
            if _may_conflict(first, second, aliasing):
                is_overtaken = accesses.index(delayed_until.get(first, first)) >= index
                _note(hazards, first, second, range(1 - width if is_overtaken else 1, width))
    if len(hazards) > MOST_CHECKS:
        raise Refusal(f"it would take {len(hazards)} checks to see that its accesses do not overlap")
    return [_is_clear(b, hazard, trips) for hazard in hazards.values()]


def _may_conflict(first: Access, second: Access, aliasing: Aliasing) -> bool:
    """Tags settle it only where a load is what moves up: see Note [Tags and changes of type]."""
    if not first.is_store:
        return second.is_store and aliasing.may_feed(second.region, first.region)
    is_hoisted = not second.is_store and not second.stride
    return (aliasing.may_feed if is_hoisted else aliasing.may_overlap)(first.region, second.region)


def _note(hazards: dict[tuple[object, ...], _Hazard], first: Access, second: Access, unsafe: range) -> None:
    """Pairs whose distances differ only by constants share one hazard.

    `unsafe` is how many trips after the second the first may not touch the same bytes.
    """
    low, high, stride = -second.size, first.size, first.stride
    if stride == second.stride:
        if first.base == second.base:
            if any(low < second.offset - first.offset - trip * stride < high for trip in unsafe):
                raise Refusal("a trip touches memory that a trip just before it writes or reads")
            return
        ends = unsafe[0] * stride, unsafe[-1] * stride
        low, high = low + min(ends), high + max(ends)
    hazard = hazards.setdefault((first.base, stride, second.base, second.stride), _Hazard(first, second, low, high))
    shift = hazard.second.offset - hazard.first.offset - (second.offset - first.offset)
    hazard.low, hazard.high = min(hazard.low, low + shift), max(hazard.high, high + shift)


def _is_clear(b: Builder, hazard: _Hazard, trips: Node) -> Node:
    first, second = hazard.first, hazard.second
    low, span = b.const(I64, hazard.low + 1), b.const(I64, hazard.high - hazard.low - 1)
    if first.stride != second.stride:
        last = b.add(trips, -1)
        low = b.add(low, b.mul(last, min(first.stride, 0) - max(second.stride, 0)))
        span = b.add(span, b.mul(last, abs(first.stride) + abs(second.stride)))
    distance = b.sub(b.to_bits(second.start), b.to_bits(first.start))
    return b.binary(ops.ULE, span, b.sub(distance, low))
