"""What the allocator hands registers to.

Note [Pieces]
A value has a home, which is its spill slot, and pieces, which are stretches of its life in a register. It starts as
its own only piece, and most stay so. Wherever no piece covers it, it is at home. A piece that starts at anything but a
definition loads the value from home, and one that holds a definition stores it there; nothing passes from piece to
piece. A constant needs no home, since it is rematerialised. A piece covers both ends of an edge or neither, so all of
this happens within blocks.
"""

from bisect import bisect_left, bisect_right
from typing import Final

from lowtide.codegen.allocation.live_ranges import DEF, Segments
from lowtide.codegen.machine import Instr

UNASSIGNED: Final = -1
UNWEIGHED: Final = -1.0
BEYOND: Final = (1 << 30) - 1  # every position

# How far a piece has been cut down. Each stage is tried once.
WHOLE: Final = 0
LAST_REGION: Final = 3  # the stages up to here may be split round their interference
IN_BLOCK: Final = 4
SINGLE: Final = 5  # round one instruction: it must have a register


class Piece(Segments):
    """A stretch of a value's life that is to be spent in one register."""

    __slots__ = ("cost", "evictions", "name", "partners", "points", "register", "size", "stage", "weight")

    def __init__(self, name: int, points: list[int], stage: int = WHOLE) -> None:
        self.starts, self.ends = [], []
        self.name = name  # its value's
        self.points = points
        self.stage = stage
        self.partners: dict[int, int] = {}  # by point, the register that it is copied to or from there
        self.register = UNASSIGNED
        self.size = 0
        self.cost = 0.0  # of reaching home at every point; it is found with the weight
        self.weight = UNWEIGHED  # that cost, for each position held; only a piece that competes needs it
        self.evictions = 0


Value = Piece  # a virtual register, as the one piece that is the whole of its life


class Split:
    """A value that has been split, and where it is at each point of its life."""

    __slots__ = ("constant", "piece_at", "value")

    def __init__(self, value: Value, constant: Instr | None) -> None:
        self.value = value
        self.constant = constant  # the instruction that rematerialises it, if one can
        self.piece_at: dict[int, Piece] = {}  # by the index of each instruction that has it in a register


def definitions(piece: Piece) -> list[int]:
    return [point for point in piece.points if point & 3 == DEF]


class Occupancy:
    """One register's segments: those of its pieces, and those where the code names or clobbers the register itself.

    The latter may overlap each other. The lists end with a segment that lies beyond all the code.
    """

    __slots__ = ("_owners", "ends", "starts")

    def __init__(self, points: list[int], clobbers: list[int]) -> None:
        fixed = Segments()
        if points:
            fixed.follow(points)
        self.starts = sorted([*fixed.starts, *clobbers, BEYOND])
        self.ends = sorted([*fixed.ends, *[position + 1 for position in clobbers], BEYOND])
        self._owners: dict[int, Piece] = {}  # by the start of each segment that a piece has

    def take(self, piece: Piece) -> bool:
        """Add a piece if there is room for it, and say whether there was."""
        starts, ends = self.starts, self.ends
        at = index = 0
        for start in piece.starts:
            index = bisect_right(ends, start, index)
            if starts[index] < piece.ends[at]:
                return False
            at += 1
        while True:  # from the last segment, whose place is known, back to the first
            at -= 1
            start = piece.starts[at]
            # Assigning to a slice moves the rest several times faster than `insert` does.
            starts[index:index], ends[index:index] = (start,), (piece.ends[at],)
            self._owners[start] = piece
            if not at:
                return True
            index = bisect_right(ends, piece.starts[at - 1], 0, index)

    def remove(self, piece: Piece) -> None:
        for start in piece.starts:
            index = bisect_left(self.starts, start)
            del self.starts[index], self.ends[index], self._owners[start]

    def interference(self, piece: Piece, limit: float, most: int) -> list[Piece] | None:
        """The pieces that interfere with one, if there are at most so many and none is known to weigh `limit`."""
        found: list[Piece] = []
        at = 0
        for start in piece.starts:
            index, end = bisect_right(self.ends, start), piece.ends[at]
            while self.starts[index] < end:
                other = self._owners.get(self.starts[index])
                if other is None or other.weight >= limit:
                    return None
                if other not in found:
                    if len(found) == most:
                        return None
                    found.append(other)
                index += 1
            at += 1
        return found
