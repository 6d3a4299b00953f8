"""Give each piece a register: long ones first, evicting only lighter ones, and cutting up those that do not fit.

A piece that finds no room waits until all the others have had their turn, so that it is cut round what
is really there. It is then split into a hot region and the rest; failing that by block; and last of
all round single instructions. See Note [Pieces].

Note [Spare registers]
A target's scratch registers are needed only to break a cycle of copies, or to copy one spill slot to another. Those
that it calls spare are handed out last, to pieces that cross no clobber and no parallel move that might need them.
"""

from bisect import bisect_right
from heapq import heappop, heappush
from operator import attrgetter
from typing import TYPE_CHECKING, Final

from lowtide.codegen.abi import Registers
from lowtide.codegen.allocation.coalesce import note_partners
from lowtide.codegen.allocation.live_ranges import DEF, Numbering
from lowtide.codegen.allocation.pieces import (
    IN_BLOCK,
    LAST_REGION,
    SINGLE,
    UNASSIGNED,
    UNWEIGHED,
    WHOLE,
    Occupancy,
    Piece,
    Split,
    Value,
    definitions,
)
from lowtide.codegen.constraints import FLOAT_BANK, RegisterClass
from lowtide.codegen.machine import FIRST_VIRTUAL, Instr, MachineFunction
from lowtide.ir.fuel import Fuel

if TYPE_CHECKING:
    from lowtide.codegen.allocation.regions import RegionSplitter

MOST_VICTIMS: Final = 12
MOST_EVICTIONS: Final = 4
MANY_COPIES: Final = 8  # to and from the register that a piece is in, as an STG register has at every jump
AT_HOME: Final = 1e9  # the weight of such a piece, which would need all those moves anywhere else
WORTH_A_REGION: Final = 0.2  # the share of its value's cost that the rest must have, once a region is carved from it
SHORT: Final = 100  # positions
SAVING_COST: Final = 1.5  # of a preserved register's first use, in loads for each call of the function

_SIZE: Final = attrgetter("size")


def allocatable(machine: MachineFunction, registers: Registers) -> list[list[int]]:
    banks = [list(bank) for bank in registers.order]
    if machine.needs_frame_pointer and registers.frame_pointer in banks[0]:
        banks[0].remove(registers.frame_pointer)
    if not machine.has_assembly:  # which may name them
        banks[FLOAT_BANK] += registers.spare
    return banks


class Choice:
    """The registers that suit a piece, the cheapest first."""

    def __init__(self, registers: list[int]) -> None:
        self.registers = registers
        self._survivors: dict[int, Choice] = {}

    def surviving(self, number: int, clobbers: tuple[int, ...]) -> "Choice":
        """Those that are not among the function's numbered set of clobbers."""
        if number not in self._survivors:
            self._survivors[number] = Choice([register for register in self.registers if register not in clobbers])
        return self._survivors[number]


class Allocator:
    def __init__(
        self, numbering: Numbering, values: dict[int, Value], names: list[int], registers: Registers, fuel: Fuel
    ) -> None:
        self._numbering = numbering
        self._values = values
        self._names = names
        self._fuel = fuel
        self._idle = note_partners(numbering, values, names)
        self._banks = allocatable(numbering.machine, registers)
        self._choices: dict[RegisterClass, Choice] = {}
        self._clobbers = list(numbering.clobbers.items())
        self._spare = registers.spare
        self._unsaved = set(registers.preserved)
        self._taken: list[Occupancy | None] = [None] * FIRST_VIRTUAL  # most functions try only a few
        self._regions: RegionSplitter | None = None  # and never need this
        self._queue: list[Piece] = []  # the last is the next
        self._waiting: list[tuple[float, int, Piece]] = []
        self._serial = 0
        self.splits: dict[int, Split] = {}
        self.pieces: list[Piece] = []  # those of the splits

    def run(self) -> None:
        queue = self._queue
        self._enqueue(list(self._values.values()))
        while queue or self._waiting:
            if not queue:
                piece = heappop(self._waiting)[2]
                if not self._take_free(piece):
                    self._enqueue(self._split(piece))
                continue
            piece = queue.pop()
            if self._take_free(piece) or self._evict_for(piece):
                continue
            if piece.stage == SINGLE:
                raise LookupError(f"no register is left for {self._numbering.code[piece.points[0] >> 2]}")
            self._serial += 1
            heappush(self._waiting, (-piece.cost, self._serial, piece))

    def _enqueue(self, pieces: list[Piece]) -> None:
        for piece in pieces:
            piece.size = sum(piece.ends) - sum(piece.starts)
        pieces.sort(key=_in_order if self._fuel.is_spent else _SIZE, reverse=True)
        self._queue += reversed(pieces)

    # Taking a register.

    def _occupancy(self, register: int) -> Occupancy:
        taken = self._taken[register]
        if taken is None:
            is_spare = register in self._spare
            lost = self._needing_scratch() if is_spare else []
            for clobbers, positions in self._clobbers:
                if is_spare or register in clobbers:
                    lost += positions
            taken = self._taken[register] = Occupancy(self._numbering.points[register], lost)
        return taken

    def _needing_scratch(self) -> list[int]:
        """The positions of the parallel moves that may turn out to have a cycle, or to copy between spill slots."""
        names, seen, needy = self._names, set(), set()
        for _, position, to, source in self._numbering.moves + self._numbering.staying_moves:
            if names[to] != names[source]:
                if position in seen or min(to, source) >= FIRST_VIRTUAL:
                    needy.update([position, position + DEF])
                seen.add(position)
        return list(needy)

    def _choice_for(self, name: int) -> Choice:
        register_class = self._numbering.machine.classes[name]
        choice = self._choices.get(register_class)
        if choice is None:
            bank = self._banks[register_class.bank]
            admitted = bank if register_class.members is None else [r for r in bank if register_class.admits(r)]
            choice = self._choices[register_class] = Choice(admitted)
        return choice

    def _registers_for(self, piece: Piece) -> list[int]:
        """The registers of a piece's class that nothing clobbers while it lives."""
        choice, number = self._choice_for(piece.name), 0
        if piece.size > 4:
            for clobbers, positions in self._clobbers:
                if piece.covers_any(positions):
                    choice = choice.surviving(number, clobbers)
                number += 1
        return choice.registers

    def _take_free(self, piece: Piece) -> bool:
        order = self._registers_for(piece)
        for register in self._hints(piece, order) + order if piece.partners else order:
            if (self._taken[register] or self._occupancy(register)).take(piece):
                piece.register = register
                self._unsaved.discard(register)
                return True
        return False

    def _hints(self, piece: Piece, order: list[int]) -> list[int]:
        """The registers that a piece is copied to or from and may have, the most often first."""
        worth: dict[int, float] = {}
        for point, register in piece.partners.items():
            if register in self.splits:
                other = self.splits[register].piece_at.get(point >> 2)
                register = UNASSIGNED if other is None else other.register
            elif register >= FIRST_VIRTUAL:
                register = self._values[register].register
            if register in order and register not in self._unsaved:
                worth[register] = worth.get(register, 0.0) - self._numbering.block_at[point >> 2].frequency
        return sorted(worth, key=worth.__getitem__) if len(worth) > 1 else list(worth)

    def _assign(self, piece: Piece, register: int) -> None:
        if not self._occupancy(register).take(piece):
            raise LookupError(f"register {register} has no room for a piece that was cut to fit it")
        piece.register = register
        self._unsaved.discard(register)

    # Evicting.

    def _weigh(self, piece: Piece) -> float:
        if piece.weight == UNWEIGHED:
            if piece.stage == WHOLE:
                self._settle_points(piece)
            block_at = self._numbering.block_at
            for point in piece.points:
                piece.cost += block_at[point >> 2].frequency
            constant = self._constant(piece) if piece.stage == WHOLE else self.splits[piece.name].constant
            piece.weight = piece.cost / (piece.size + 100) * (1 if constant is None else 0.5)
            if piece.stage == SINGLE:
                piece.weight = float("inf")
            elif (
                len(piece.partners) >= MANY_COPIES
                and list(piece.partners.values()).count(piece.register) >= MANY_COPIES
            ):
                piece.weight = AT_HOME
        return piece.weight

    def _settle_points(self, value: Value) -> None:
        """Put a coalesced value's points in order, without those of its copies to itself."""
        if value.name in self._idle:
            positions = self._idle[value.name]
            idle = {*positions, *[position + DEF for position in positions]}.difference(value.partners)
            value.points = [point for point in value.points if point not in idle]
        value.points.sort()

    def _constant(self, value: Value) -> Instr | None:
        """The instruction that rematerialises a value, if one can."""
        found = None
        for point in value.points:
            if point & 3 == DEF:
                instr = self._numbering.code[point >> 2]
                if found is not None or not instr.form.is_constant or instr.uses:
                    return None
                found = instr
        return found

    def _evict_for(self, piece: Piece) -> bool:
        limit, chosen = self._weigh(piece), UNASSIGNED
        if piece.evictions >= MOST_EVICTIONS and piece.stage != SINGLE:
            return False
        victims: list[Piece] = []
        for register in self._registers_for(piece):
            others = self._occupancy(register).interference(piece, limit, MOST_VICTIMS)
            if others is not None:
                heaviest = max([self._weigh(other) for other in others])
                if heaviest < limit:
                    limit, chosen, victims = heaviest, register, others
        if not victims:
            return False
        for victim in victims:
            self._occupancy(chosen).remove(victim)
            victim.register, victim.evictions = UNASSIGNED, victim.evictions + 1
        self._assign(piece, chosen)
        self._enqueue(victims)
        return True

    # Splitting.

    def _split(self, piece: Piece) -> list[Piece]:
        """Cut a piece up, and give the parts that need a register."""
        if piece.stage == WHOLE:
            self.splits[piece.name] = Split(piece, self._constant(piece))
        split = self.splits[piece.name]
        for point in piece.points:
            split.piece_at.pop(point >> 2, None)
        if piece.stage == IN_BLOCK:
            return self._spill(split, piece.points)
        parts = []
        for cluster in self._clusters(self._carve_regions(split, piece)):
            if cluster[0] >> 2 == cluster[-1] >> 2:
                parts += self._spill(split, cluster)
            else:
                parts.append(self._around(split, cluster, IN_BLOCK))
        return parts

    def _cut(self, split: Split, points: list[int], stage: int) -> Piece:
        """Make a piece that has some of a value's points, and as yet no segments."""
        piece, partners = Piece(split.value.name, points, stage), split.value.partners
        for point in points:
            split.piece_at[point >> 2] = piece
            if point in partners:
                piece.partners[point] = partners[point]
        self.pieces.append(piece)
        return piece

    def _around(self, split: Split, points: list[int], stage: int) -> Piece:
        piece = self._cut(split, points, stage)
        piece.copy_window(split.value, points[0] if points[0] & 3 == DEF else points[0] & ~3, points[-1] + 1)
        return piece

    def _carve_regions(self, split: Split, piece: Piece) -> list[int]:
        """Give the best parts of a piece to registers, and return the points that are left."""
        block_at = self._numbering.block_at
        if self._fuel.is_spent or block_at[piece.starts[0] >> 2].end >= piece.ends[-1]:
            return piece.points
        if self._regions is None:
            from lowtide.codegen.allocation import regions

            self._regions = regions.RegionSplitter(self._numbering)
        store = 1.0 if len(definitions(split.value)) > 1 else 0.0
        candidates = [
            (register, self._occupancy(register), SAVING_COST * (register in self._unsaved))
            for register in self._choice_for(piece.name).registers
        ]
        for stage in range(piece.stage + 1, LAST_REGION + 1):
            found = self._regions.split(piece, candidates, store) if piece.points else None
            if found is None or not self._fuel.spend():
                break
            register, inside, rest = found
            left = set(rest.points)
            region = self._cut(split, [point for point in piece.points if point not in left], stage)
            region.starts, region.ends = inside.starts, inside.ends
            region.size = sum(inside.ends) - sum(inside.starts)
            self._assign(region, register)
            piece = rest
            self._weigh(piece)
            if piece.cost < WORTH_A_REGION * split.value.cost:
                break
        return piece.points

    def _clusters(self, points: list[int]) -> list[list[int]]:
        """Divide points into runs that have no call or block boundary within them."""
        clusters: list[list[int]] = []
        calls, end = self._numbering.calls, 0
        for point in points:
            if point >= end:
                end, index = self._numbering.block_at[point >> 2].end, bisect_right(calls, (point & ~3) - 1)
                if index < len(calls):
                    end = min(end, calls[index] + 4)
                clusters.append([])
            clusters[-1].append(point)
        return clusters

    def _spill(self, split: Split, points: list[int]) -> list[Piece]:
        """Leave the value at home, and give it a register only round the instructions that cannot reach it there."""
        by_instruction: dict[int, list[int]] = {}
        for point in points:
            by_instruction.setdefault(point >> 2, []).append(point)
        pieces = []
        for index, own in by_instruction.items():
            instr = self._numbering.code[index]
            if split.constant is not None:
                at_home = instr is split.constant
            else:
                is_one_use = len(own) == 1 and own[0] & 3 != DEF
                at_home = instr.form.takes_slots or (is_one_use and self._may_read_slot(instr, split.value.name))
            if not at_home:
                pieces.append(self._around(split, own, SINGLE))
        return pieces

    def _may_read_slot(self, instr: Instr, name: int) -> bool:
        declared, index = instr.declared_uses(), [self._names[use] for use in instr.uses].index(name)
        return index < len(declared) and declared[index].may_be_slot


def _in_order(piece: Piece) -> int:
    """The priority of a piece with no fuel: the short ones go last, in order, which adds to the occupancies' ends."""
    return piece.size if piece.size >= SHORT else -piece.starts[0]
