"""Find the live range of each virtual register.

One that is defined and used in a single block needs only its points. The others go through a bit-vector dataflow
problem, a batch at a time so that the vectors stay short. A segment then starts or ends wherever two neighbouring
blocks differ, so nothing is spent on each block that a value merely passes through.
"""

from typing import Final

from lowtide.codegen.allocation.live_ranges import DEF, Numbering
from lowtide.codegen.allocation.pieces import Value
from lowtide.codegen.machine import FIRST_VIRTUAL

BATCH: Final = 2048  # values

# Many values with many holes would cost their product. Past so many for each instruction, the holes are filled in.
HOLE_BUDGET: Final = 4
LEAST_HOLE_BUDGET: Final = 50_000


def find_values(numbering: Numbering) -> dict[int, Value]:
    """Each virtual register that the code names, with its live range."""
    block_at, values, crossing = numbering.block_at, {}, []
    name = FIRST_VIRTUAL
    for points in numbering.points[FIRST_VIRTUAL:]:
        if points:
            value = values[name] = Value(name, points)
            if points[0] & 3 == DEF and points[-1] < block_at[points[0] >> 2].end:
                value.follow(points)
            else:
                crossing.append(value)
        name += 1
    budget = HOLE_BUDGET * len(block_at) + LEAST_HOLE_BUDGET
    for first in range(0, len(crossing), BATCH):
        batch = _Batch(numbering, crossing[first : first + BATCH])
        batch.solve()
        if len(batch.values) * len(numbering.machine.blocks) > budget:
            holes = batch.count_holes()
            # No value may seem to cross a return point. See Note [Return points].
            if holes > budget and not numbering.machine.return_points():
                batch.fill_holes()
            else:
                budget -= holes
        batch.make_segments()
    return values


class _Batch:
    """The liveness of some values, each of which has one bit. The lists are indexed by block id."""

    def __init__(self, numbering: Numbering, values: list[Value]) -> None:
        self.values = values
        self._blocks = numbering.machine.blocks
        self._block_at = numbering.block_at
        self._live_in = [0] * len(self._blocks)
        self._live_out = [0] * len(self._blocks)

    def solve(self) -> None:
        """Go backwards through the blocks that have changed, round and round until none has."""
        blocks, live_in, live_out = self._blocks, self._live_in, self._live_out
        defined, stale = [0] * len(blocks), bytearray(len(blocks))
        bit = 1
        for value in self.values:
            end = 0
            for point in value.points:
                if point & 3 == DEF:
                    block = self._block_at[point >> 2]
                    defined[block.id] |= bit
                    end = block.end
                elif point >= end:
                    block = self._block_at[point >> 2]
                    live_in[block.id] |= bit
                    stale[block.id], end = 1, block.end
            bit <<= 1
        index = stale.rfind(1)
        while index >= 0:
            stale[index], live = 0, live_in[index]
            for pred in blocks[index].preds:
                old = live_out[pred.id]
                new = old | live
                if new != old:
                    live_out[pred.id] = new
                    live_in[pred.id] |= new & ~defined[pred.id]
                    stale[pred.id] = 1
            index = stale.rfind(1, 0, index)
            if index < 0:
                index = stale.rfind(1)

    def count_holes(self) -> int:
        return sum([(out & ~live).bit_count() for out, live in zip(self._live_out, self._live_in[1:], strict=False)])

    def fill_holes(self) -> None:
        """Take each value to be live from the first block boundary where it is, up to the last."""
        live_in, live_out = self._live_in, self._live_out
        later = [0] * (len(live_in) + 1)
        for index in reversed(range(len(live_in))):
            later[index] = later[index + 1] | live_in[index] | live_out[index]
        earlier = 0
        for index in range(len(live_in)):
            live_in[index] |= earlier & later[index]
            earlier |= live_in[index] | live_out[index]
            live_out[index] |= earlier & later[index + 1]

    def make_segments(self) -> None:
        before = 0
        for block in self._blocks:
            if self._live_in[block.id] != before:
                self._cross(block.start, before, self._live_in[block.id])
            before = self._live_out[block.id]
        self._cross(self._blocks[-1].end, before, 0)
        bit = 1
        for value in self.values:
            self._within_blocks(value, bit)
            value.starts.sort()
            value.ends.sort()
            bit <<= 1

    def _cross(self, boundary: int, before: int, after: int) -> None:
        """Start or end a segment for each value that is live on only one side of a boundary."""
        values, differing = self.values, before ^ after
        while differing:
            index = differing.bit_length() - 1
            bit = 1 << index
            differing ^= bit
            if after & bit:
                values[index].starts.append(boundary)
            else:
                values[index].ends.append(boundary)

    def _within_blocks(self, value: Value, bit: int) -> None:
        """Start a segment at each definition, and end one at each last use."""
        starts, ends = value.starts, value.ends
        end = reach = 0
        dies = False  # in the block in hand
        for point in value.points:
            if point >= end:
                if dies:
                    ends.append(reach)
                block = self._block_at[point >> 2]
                end, dies = block.end, not self._live_out[block.id] & bit
                if not self._live_in[block.id] & bit:
                    starts.append(point)
            elif point > reach and point & 3 == DEF:
                ends.append(reach)
                starts.append(point)
            reach = point + 1
        if dies:
            ends.append(reach)
