"""Where each register is live.

Note [Positions]
Instructions are numbered in block order, with an empty place at the start of each block, and each
takes four positions. At the first its operands are read; at the second its results are written and
its clobbers happen; at the third it reads those operands that must not share a register with a result.
A live range is a sorted list of half-open segments. Its points are the positions that name it.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from typing import Final

from lowtide.codegen import machine as m
from lowtide.codegen.machine import Instr, MachineBlock, MachineFunction

DEF: Final = 1
LATE_USE: Final = 2

# Many values that span many blocks would cost their product. Once the walks have visited so many blocks
# for each instruction, a value that needs more than a short one is taken to be live throughout.
WALK_BUDGET: Final = 10
LEAST_WALK_BUDGET: Final = 100_000
SHORT_WALK: Final = 32

_NONE: Final[list[int]] = []
BLOCK_START: Final = Instr(m.Form("BLOCK_START"), [], [])


class Segments:
    __slots__ = ("ends", "starts")

    def __init__(self) -> None:
        self.starts: list[int] = []
        self.ends: list[int] = []

    def append(self, start: int, end: int) -> None:
        """Add a segment that starts no earlier than the last."""
        ends = self.ends
        if not ends or start > ends[-1]:
            self.starts.append(start)
            ends.append(end)
        elif end > ends[-1]:
            ends[-1] = end

    def covers(self, position: int) -> bool:
        index = bisect_right(self.ends, position)
        return index < len(self.starts) and self.starts[index] <= position

    def overlaps(self, other: "Segments") -> bool:
        """Whether two live ranges interfere. It is quickest when `other` has fewer segments."""
        starts, ends = self.starts, self.ends
        at = 0
        for start in other.starts:
            index = bisect_right(ends, start)
            if index == len(starts):
                return False
            if starts[index] < other.ends[at]:
                return True
            at += 1
        return False

    def absorb(self, other: "Segments") -> None:
        """Take in segments that overlap none of these."""
        starts, ends = self.starts, self.ends
        for start, end in zip(other.starts, other.ends, strict=True):
            first, last = bisect_left(ends, start), bisect_right(starts, end)
            if first < last:
                start, end = min(start, starts[first]), max(end, ends[last - 1])
            starts[first:last], ends[first:last] = [start], [end]

    def copy_window(self, source: "Segments", low: int, high: int) -> None:
        """Append what `source` has between two positions."""
        index = bisect_right(source.ends, low)
        while index < len(source.starts) and source.starts[index] < high and low < high:
            self.append(max(low, source.starts[index]), min(high, source.ends[index]))
            index += 1


class Numbering:
    """The positions of a function's instructions. `code` and `block_at` are indexed by one divided by four."""

    def __init__(self, machine: MachineFunction) -> None:
        self.machine = machine
        self.code: list[Instr] = []
        self.block_at: list[MachineBlock] = []
        for block in machine.blocks:
            block.start = 4 * len(self.code)
            self.code += [BLOCK_START, *block.instrs]
            self.block_at += [block] * (len(block.instrs) + 1)
            block.end = 4 * len(self.code)
        self._budget = WALK_BUDGET * len(self.code) + LEAST_WALK_BUDGET
        # No value may seem to cross one of these. See Note [Return points].
        self._must_be_exact = bool(machine.return_points())
        self._closed_ends: list[int] = []
        self._clobbers: dict[tuple[int, ...], list[int]] = defaultdict(list)  # where each set of registers is lost
        for index, instr in enumerate(self.code):
            if instr.clobbers:
                self._clobbers[instr.clobbers].append(4 * index + DEF)

    def points(self) -> dict[int, list[int]]:
        """The positions that name each register, in order."""
        points: dict[int, list[int]] = defaultdict(list)
        position = 0
        for instr in self.code:
            early, late = instr.uses, _NONE
            if instr.form.ties or instr.form.operands.has_early_result:
                early, late = _early_and_late_uses(instr)
            for register in early:
                points[register].append(position)
            for register in instr.defs:
                points[register].append(position + DEF)
            for register in late:
                points[register].append(position + LATE_USE)
            position += 4
        return points

    def fixed_segments(self, register: int, points: list[int]) -> Segments:
        """The live range of a physical register. A clobber is a definition that nothing uses."""
        for registers, positions in self._clobbers.items():
            if register in registers:
                points = sorted(points + positions)
        return _local_segments(points)

    def segments(self, points: list[int]) -> Segments:
        """The live range of a virtual register, by walking back from each use to the definitions that reach it."""
        block_at = self.block_at
        if points[0] & 3 == DEF and block_at[points[0] >> 2] is block_at[points[-1] >> 2]:
            return _local_segments(points)
        spans: list[tuple[int, int]] = []
        last_def: dict[MachineBlock, int] = {}
        entered: dict[MachineBlock, None] = {}
        for point in points:
            block = block_at[point >> 2]
            if point & 3 == DEF:
                last_def[block] = point
            elif block not in last_def:
                entered[block] = None
            spans.append((last_def.get(block, block.start), point + 1))
        pending = list(entered)
        left: set[MachineBlock] = set()
        for block in pending:
            self._budget -= 1
            if self._budget < 0 and len(left) > SHORT_WALK and not self._must_be_exact:
                return self._from_the_entry(points[-1])
            for pred in block.preds:
                if pred not in left:
                    left.add(pred)
                    spans.append((last_def.get(pred, pred.start), pred.end))
                    if pred not in last_def and pred not in entered:
                        pending.append(pred)
        return _joined(spans)

    def _from_the_entry(self, last_point: int) -> Segments:
        """A quick, conservative live range: from the entry up to where no later block can come back."""
        if not self._closed_ends:
            furthest = 0
            for block in self.machine.blocks:
                furthest = max(furthest, block.end, *[pred.end for pred in block.preds])
                if furthest == block.end:
                    self._closed_ends.append(block.end)
        result = Segments()
        result.append(0, self._closed_ends[bisect_right(self._closed_ends, last_point)])
        return result


def _joined(spans: list[tuple[int, int]]) -> Segments:
    result, reach = Segments(), -1
    spans.sort()
    for start, end in spans:
        if start > reach:
            result.starts.append(start)
            result.ends.append(end)
            reach = end
        elif end > reach:
            result.ends[-1] = reach = end
    return result


def _early_and_late_uses(instr: Instr) -> tuple[list[int], list[int]]:
    """The operands that are read before an instruction's results are written, and those that are read after.

    A tied result is set from its operand before the others are read, unless they can change places.
    """
    uses = instr.uses
    if instr.form.operands.has_early_result:
        return _NONE, uses
    if instr.tied_operand_may_swap():
        return uses, _NONE
    _, first = instr.form.ties[0]
    tied = uses[first]
    if len(instr.form.ties) > 1:
        return [tied], uses[:first] + uses[first + 1 :]
    return [use for use in uses if use == tied], [use for use in uses if use != tied]  # it may be read twice


def _local_segments(points: list[int]) -> Segments:
    result = Segments()
    starts, ends = result.starts, result.ends
    for point in points:
        if not ends or (point & 3 == DEF and point > ends[-1]):
            starts.append(point)
            ends.append(point + 1)
        else:
            ends[-1] = point + 1
    return result
