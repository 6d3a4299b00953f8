"""What the allocator hands registers to.

Note [Pieces]
A value has a home, which is its spill slot, and pieces, which are stretches of its life in a register.
Wherever no piece covers it, it is at home. A piece that starts at anything but a definition loads the
value from home, and one that holds a definition stores it there; nothing passes from piece to piece. A
constant needs no home, since it is rematerialised. A piece covers both ends of an edge or neither, so all
of this happens within blocks.
"""

from bisect import bisect_left, bisect_right
from typing import Final

from lowtide.codegen.allocation.live_ranges import Numbering, Segments
from lowtide.codegen.constraints import RegisterClass
from lowtide.codegen.machine import Instr

UNASSIGNED: Final = -1

# How far a piece has been cut down. Each stage is tried once.
WHOLE: Final = 0
LAST_REGION: Final = 3  # the stages up to here may be split round their interference
IN_BLOCK: Final = 4
SINGLE: Final = 5  # round one instruction: it must have a register


class Value:
    """A virtual register, and where it is at each point of its life."""

    __slots__ = ("constant", "definitions", "live", "name", "piece_at", "register_class", "whole")

    def __init__(self, name: int, register_class: RegisterClass, live: Segments) -> None:
        self.name = name
        self.register_class = register_class
        self.live = live
        self.definitions = 0
        self.constant: Instr | None = None  # the instruction that rematerialises it, if one can
        self.whole: Piece | None = None  # until it is split
        self.piece_at: dict[int, Piece] = {}  # after that, by the index of each instruction that has it in a register

    def register_at(self, index: int) -> int:
        piece = self.whole or self.piece_at.get(index)
        return UNASSIGNED if piece is None else piece.register


class Piece:
    """A stretch of a value's life that is to be spent in one register."""

    __slots__ = ("cost", "evictions", "live", "points", "register", "size", "stage", "value", "weight")

    def __init__(self, value: Value, live: Segments, points: list[int], stage: int) -> None:
        self.value = value
        self.live = live
        self.points = points
        self.stage = stage
        self.register = UNASSIGNED
        self.size = sum(live.ends) - sum(live.starts)
        self.cost = 0.0  # of reaching home at every point
        self.weight = 0.0  # that cost, for each position held
        self.evictions = 0


class Occupancy(Segments):
    """One register's segments, each with its piece, or None where the code names the register itself."""

    __slots__ = ("owners",)

    def __init__(self, fixed: Segments) -> None:
        self.starts, self.ends = fixed.starts, fixed.ends
        self.owners: list[Piece | None] = [None] * len(self.starts)

    def add(self, piece: Piece) -> None:
        for start, end in zip(piece.live.starts, piece.live.ends, strict=True):
            index = bisect_left(self.starts, start)
            # Assigning to a slice moves the rest several times faster than `insert` does.
            self.starts[index:index], self.ends[index:index], self.owners[index:index] = [start], [end], [piece]

    def remove(self, piece: Piece) -> None:
        for start in piece.live.starts:
            index = bisect_left(self.starts, start)
            del self.starts[index], self.ends[index], self.owners[index]

    def interference(self, piece: Piece, limit: float, most: int) -> list[Piece] | None:
        """The pieces that interfere with one, if there are at most so many and each weighs less than `limit`."""
        found: list[Piece] = []
        for start, end in zip(piece.live.starts, piece.live.ends, strict=True):
            index = bisect_right(self.ends, start)
            while index < len(self.starts) and self.starts[index] < end:
                other = self.owners[index]
                if other is None or other.weight >= limit:
                    return None
                if other not in found:
                    if len(found) == most:
                        return None
                    found.append(other)
                index += 1
        return found


class Occupancies(dict[int, Occupancy]):
    """The occupancy of each register, worked out when it is first asked for, since most functions try only a few."""

    def __init__(self, numbering: Numbering, points: dict[int, list[int]]) -> None:
        super().__init__()
        self._numbering = numbering
        self._points = points

    def __missing__(self, register: int) -> Occupancy:
        self[register] = Occupancy(self._numbering.fixed_segments(register, self._points.get(register, [])))
        return self[register]
