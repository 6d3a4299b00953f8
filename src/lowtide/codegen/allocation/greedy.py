"""Give each piece a register: long ones first, evicting only lighter ones, and cutting up those that do not fit.

A piece that finds no room waits until all the others have had their turn, so that it is cut round what
is really there. It is then split into a hot region and the rest; failing that by block; and last of
all round single instructions. See Note [Pieces].
"""

from bisect import bisect_right
from heapq import heappop, heappush
from typing import TYPE_CHECKING, Final

from lowtide.codegen import machine as m
from lowtide.codegen.abi import Registers
from lowtide.codegen.allocation import pieces as stages
from lowtide.codegen.allocation.live_ranges import DEF, Numbering, Segments
from lowtide.codegen.allocation.pieces import UNASSIGNED, Occupancies, Piece, Value
from lowtide.codegen.machine import FIRST_VIRTUAL
from lowtide.ir.fuel import Fuel

if TYPE_CHECKING:
    from lowtide.codegen.allocation.regions import RegionSplitter

MOST_VICTIMS: Final = 12
MOST_EVICTIONS: Final = 4
SHORT: Final = 100  # positions
REGION_BUDGET: Final = 40  # blocks visited by region splitting, for each block of the function
LARGEST_REGION_BUDGET: Final = 120_000  # but for one more for each block
BLOCKS_FOR_A_LOAD: Final = 250  # that region splitting may visit, for each load a call that it might save
SAVING_COST: Final = 1.5  # of a preserved register's first use, in loads for each call of the function


def allocatable(machine: m.MachineFunction, registers: Registers) -> list[list[int]]:
    reserved = registers.frame_pointer if machine.needs_frame_pointer else UNASSIGNED
    return [[register for register in bank if register != reserved] for bank in registers.order]


class Allocator:
    def __init__(
        self,
        numbering: Numbering,
        points: dict[int, list[int]],
        live: dict[int, Segments],
        registers: Registers,
        fuel: Fuel,
    ) -> None:
        machine = numbering.machine
        blocks = len(machine.blocks)
        self._numbering = numbering
        self._fuel = fuel
        self._banks = allocatable(machine, registers)
        self._unsaved = set(registers.preserved)
        self._taken = Occupancies(numbering, points)
        self._calls: list[int] | None = None  # their positions, once a piece has to be split
        self._regions: RegionSplitter | None = None  # most functions never need it
        self._region_budget = min(REGION_BUDGET * blocks + 2000, LARGEST_REGION_BUDGET + blocks)
        self._queue: list[tuple[bool, float, int, Piece]] = []
        self._serial = 0
        self._in_order = fuel.is_spent
        self.values: dict[int, Value] = {}
        self.pieces: list[Piece] = []
        for name in sorted(points):
            if name >= FIRST_VIRTUAL:
                self._add_value(Value(name, machine.classes[name], live[name]), points[name])

    def run(self) -> None:
        while self._queue:
            waited, _, _, piece = heappop(self._queue)
            if self._take_free(piece) or (not waited and self._evict_for(piece)):
                continue
            if piece.stage == stages.SINGLE:
                raise LookupError(f"no register is left for {self._numbering.code[piece.points[0] >> 2]}")
            if waited:
                self._split(piece)
            else:
                self._enqueue(piece, waited=True)

    def unlink(self) -> None:
        """Break the cycles, so that the pieces are freed without the cyclic collector."""
        for value in self.values.values():
            value.whole, value.piece_at = None, {}

    def _add_value(self, value: Value, points: list[int]) -> None:
        for point in points:
            if point & 3 == DEF:
                value.definitions += 1
                instr = self._numbering.code[point >> 2]
                value.constant = instr if instr.form.is_constant and not instr.uses and value.definitions == 1 else None
        self.values[value.name] = value
        value.whole = self._new_piece(value, value.live, points, stages.WHOLE)
        self._enqueue(value.whole)

    def _new_piece(self, value: Value, live: Segments, points: list[int], stage: int) -> Piece:
        piece, block_at = Piece(value, live, points, stage), self._numbering.block_at
        for point in points:
            piece.cost += block_at[point >> 2].frequency
            if stage != stages.WHOLE:
                value.piece_at[point >> 2] = piece
        piece.weight = piece.cost / (piece.size + 100) * (1 if value.constant is None else 0.5)
        if stage == stages.SINGLE:
            piece.weight = float("inf")
        self.pieces.append(piece)
        return piece

    def _enqueue(self, piece: Piece, waited: bool = False) -> None:
        self._serial += 1
        priority = -piece.cost if waited else float(-piece.size)
        if self._in_order and not waited and piece.size < SHORT:
            priority = float(piece.points[0])  # after the long ones; this adds to the ends of the occupancies
        heappush(self._queue, (waited, priority, self._serial, piece))

    def _registers_for(self, piece: Piece) -> list[int]:
        register_class = piece.value.register_class
        bank = self._banks[register_class.bank]
        return bank if register_class.members is None else [r for r in bank if register_class.admits(r)]

    def _assign(self, piece: Piece, register: int) -> None:
        piece.register = register
        self._taken[register].add(piece)
        self._unsaved.discard(register)

    def _take_free(self, piece: Piece) -> bool:
        order, taken, live = self._registers_for(piece), self._taken, piece.live
        for register in self._hints(piece):
            if register in order and register not in self._unsaved and not taken[register].overlaps(live):
                self._assign(piece, register)
                return True
        for register in order:
            if not taken[register].overlaps(live):
                self._assign(piece, register)
                return True
        return False

    def _hints(self, piece: Piece) -> list[int]:
        """The registers that this piece is copied to or from, the most often first."""
        code, name = self._numbering.code, piece.value.name
        worth: dict[int, float] = {}
        for point in piece.points:
            index = point >> 2
            instr = code[index]
            if instr.form is not m.PARALLEL and not instr.form.ties:
                continue
            other = _copied_with(instr, name, point & 3 == DEF)
            if other == UNASSIGNED:
                continue
            register = other if other < FIRST_VIRTUAL else self.values[other].register_at(index)
            if register != UNASSIGNED:
                worth[register] = worth.get(register, 0.0) - self._numbering.block_at[index].frequency
        return sorted(worth, key=worth.__getitem__) if len(worth) > 1 else list(worth)

    def _evict_for(self, piece: Piece) -> bool:
        if piece.evictions >= MOST_EVICTIONS and piece.stage != stages.SINGLE:
            return False
        limit, chosen = piece.weight, UNASSIGNED
        victims: list[Piece] = []
        for register in self._registers_for(piece):
            lighter = self._taken[register].interference(piece, limit, MOST_VICTIMS)
            if lighter is not None:
                limit, chosen, victims = max(other.weight for other in lighter), register, lighter
        for victim in victims:
            self._taken[chosen].remove(victim)
            victim.register, victim.evictions = UNASSIGNED, victim.evictions + 1
            self._enqueue(victim)
        if victims:
            self._assign(piece, chosen)
        return bool(victims)

    def _split(self, piece: Piece) -> None:
        value = piece.value
        value.whole = None
        for point in piece.points:
            value.piece_at.pop(point >> 2, None)
        points = piece.points
        if piece.stage == stages.IN_BLOCK:
            self._spill(value, points)
            return
        while piece.stage < stages.LAST_REGION and (rest := self._carve_region(piece)) is not None:
            piece = rest
        for cluster in self._clusters(piece.points):
            if cluster[0] >> 2 == cluster[-1] >> 2:
                self._spill(value, cluster)
            else:
                self._enqueue(self._new_piece(value, _around(piece.live, cluster), cluster, stages.IN_BLOCK))

    def _carve_region(self, piece: Piece) -> Piece | None:
        """Give the best part of a piece to a register, and return the rest."""
        block_at, live = self._numbering.block_at, piece.live
        if self._fuel.is_spent or not piece.points:
            return None
        ends = zip(live.starts, live.ends, strict=True)
        span = sum(block_at[(end - 1) >> 2].id - block_at[start >> 2].id + 1 for start, end in ends)
        if span < 2 or span > min(self._region_budget, BLOCKS_FOR_A_LOAD * max(piece.cost, 1.0)):
            return None
        self._region_budget -= span
        if self._regions is None:
            from lowtide.codegen.allocation import regions

            self._regions = regions.RegionSplitter(self._numbering)
        order = self._registers_for(piece)
        found = self._regions.split(piece, [(r, self._taken[r], SAVING_COST * (r in self._unsaved)) for r in order])
        if found is None or not self._fuel.spend():
            return None
        register, inside, outside = found
        points = [point for point in piece.points if inside.covers(point)]
        self._assign(self._new_piece(piece.value, inside, points, piece.stage + 1), register)
        return Piece(
            piece.value, outside, [point for point in piece.points if not inside.covers(point)], piece.stage + 1
        )

    def _clusters(self, points: list[int]) -> list[list[int]]:
        """Divide points into runs that have no call or block boundary within them."""
        if self._calls is None:
            self._calls = [4 * index for index, instr in enumerate(self._numbering.code) if instr.form.is_call]
        clusters: dict[tuple[int, int], list[int]] = {}
        for point in points:
            key = self._numbering.block_at[point >> 2].id, bisect_right(self._calls, (point & ~3) - 1)
            clusters.setdefault(key, []).append(point)
        return list(clusters.values())

    def _spill(self, value: Value, points: list[int]) -> None:
        """Leave the value at home, and give it a register only round the instructions that cannot reach it there."""
        by_instruction: dict[int, list[int]] = {}
        for point in points:
            by_instruction.setdefault(point >> 2, []).append(point)
        for index, own in by_instruction.items():
            instr = self._numbering.code[index]
            if value.constant is not None:
                at_home = instr is value.constant
            else:
                is_one_use = len(own) == 1 and own[0] & 3 != DEF
                at_home = instr.form.takes_slots or (is_one_use and _may_read_slot(instr, value.name))
            if not at_home:
                self._enqueue(self._new_piece(value, _around(value.live, own), own, stages.SINGLE))


def _copied_with(instr: m.Instr, name: int, is_defined: bool) -> int:
    """The other end of the copy that a parallel move or a tie makes to or from a register, if there is one."""
    if instr.form is m.PARALLEL:
        if is_defined:
            return instr.uses[instr.defs.index(name)]
        return UNASSIGNED if instr.stays else instr.defs[instr.uses.index(name)]
    for result, operand in instr.form.ties:
        if name == (instr.defs[result] if is_defined else instr.uses[operand]):
            return instr.uses[operand] if is_defined else instr.defs[result]
    return UNASSIGNED


def _may_read_slot(instr: m.Instr, name: int) -> bool:
    declared, index = instr.declared_uses(), instr.uses.index(name)
    return index < len(declared) and declared[index].may_be_slot


def _around(live: Segments, points: list[int]) -> Segments:
    window = Segments()
    window.copy_window(live, points[0] if points[0] & 3 == DEF else points[0] & ~3, points[-1] + 1)
    return window
