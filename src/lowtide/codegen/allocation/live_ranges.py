"""Number a function's instructions, and note in the same walk all that the allocator needs of them.

Note [Positions]
Instructions are numbered in block order, with an empty place at the start of each block, and each
takes four positions. At the first its operands are read; at the second its results are written and
its clobbers happen; at the third it reads those operands that must not share a register with a result.
A live range is a sorted list of half-open segments. Its points are the positions that name it.
"""

from bisect import bisect_left, bisect_right
from typing import Final

from lowtide.codegen.machine import PARALLEL, Form, Instr, MachineBlock, MachineFunction

DEF: Final = 1
LATE_USE: Final = 2

BLOCK_START: Final = Instr(Form("BLOCK_START"), [], [])

Copy = tuple[float, int, int, int]  # its frequency, its position, its destination and its source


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

    def covers_any(self, positions: list[int]) -> bool:
        """Whether it covers one of some sorted positions."""
        at = 0
        for start in self.starts:
            index = bisect_left(positions, start)
            if index == len(positions):
                return False
            if positions[index] < self.ends[at]:
                return True
            at += 1
        return False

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
        at = 0
        for start in other.starts:
            end, index = other.ends[at], bisect_left(starts, start)
            joins_next = index < len(starts) and starts[index] == end
            if index and ends[index - 1] == start:
                if joins_next:
                    del starts[index], ends[index - 1]
                else:
                    ends[index - 1] = end
            elif joins_next:
                starts[index] = start
            else:
                starts.insert(index, start)
                ends.insert(index, end)
            at += 1

    def copy_window(self, source: "Segments", low: int, high: int) -> None:
        """Append what `source` has between two positions."""
        index = bisect_right(source.ends, low)
        while index < len(source.starts) and source.starts[index] < high and low < high:
            self.append(max(low, source.starts[index]), min(high, source.ends[index]))
            index += 1

    def follow(self, points: list[int]) -> None:
        """Append a segment from each definition to its last use, for a register that no edge carries."""
        starts, ends = self.starts, self.ends
        starts.append(points[0])
        reach = points[0]
        for point in points:
            if point > reach and point & 3 == DEF:
                ends.append(reach)
                starts.append(point)
            reach = point + 1
        ends.append(reach)


class Numbering:
    """The positions of a function's instructions. `code` and `block_at` are indexed by one divided by four."""

    def __init__(self, machine: MachineFunction) -> None:
        self.machine = machine
        self.code: list[Instr] = []
        self.block_at: list[MachineBlock] = []
        self.points: list[list[int]] = [[] for _ in machine.classes]  # by register, in order
        self.clobbers: dict[tuple[int, ...], list[int]] = {}  # where each set of registers is lost
        self.calls: list[int] = []
        self.moves: list[Copy] = []  # those of parallel moves
        self.staying_moves: list[Copy] = []  # but for these, which are not to be coalesced
        self.ties: list[Copy] = []  # those that tied operands imply
        for block in machine.blocks:
            self._add_block(block)

    def _add_block(self, block: MachineBlock) -> None:
        points, position = self.points, 4 * len(self.code)
        block.start = position
        for instr in block.instrs:
            position += 4
            form = instr.form
            if form.reads_late:
                self._add_constrained(instr, position, block.frequency)
            else:
                for register in instr.uses:
                    points[register].append(position)
                for register in instr.defs:
                    points[register].append(position + DEF)
                if form is PARALLEL:
                    self._add_moves(instr, position, block.frequency)
                elif form.is_call:
                    self.calls.append(position)
            if instr.clobbers:
                self.clobbers.setdefault(instr.clobbers, []).append(position + DEF)
        block.end = position + 4
        self.code.append(BLOCK_START)
        self.code += block.instrs
        self.block_at += [block] * (len(block.instrs) + 1)

    def _add_moves(self, move: Instr, position: int, frequency: float) -> None:
        copies, index = self.staying_moves if move.stays else self.moves, 0
        for to in move.defs:
            copies.append((frequency, position, to, move.uses[index]))
            index += 1

    def _add_constrained(self, instr: Instr, position: int, frequency: float) -> None:
        """Add an instruction that has an early or a tied result.

        A tied result is set from its operand before the others are read, unless they can change places.
        """
        form, uses, points = instr.form, instr.uses, self.points
        may_swap = instr.tied_operand_may_swap()
        for result, operand in form.ties:
            self.ties.append((frequency, position, instr.defs[result], uses[operand]))
            if may_swap:
                self.ties.append((frequency, position, instr.defs[result], uses[1 - operand]))
        late = uses
        if not form.operands.has_early_result:
            tied, late = uses[form.ties[0][1]], []
            for register in uses:
                if may_swap or register == tied:
                    points[register].append(position)
                    tied = tied if len(form.ties) == 1 else -1  # a second copy may come before it is read again
                else:
                    late.append(register)
        for register in instr.defs:
            points[register].append(position + DEF)
        for register in late:
            points[register].append(position + LATE_USE)
