"""Put the allocator's choices into the code: name the registers, add spill code, and order the parallel moves."""

from bisect import bisect_right
from typing import Final

from lowtide.codegen.abi import Registers
from lowtide.codegen.allocation.live_ranges import DEF, Numbering, Segments
from lowtide.codegen.allocation.pieces import UNASSIGNED, Piece, Split, Value, definitions
from lowtide.codegen.constraints import RegisterClass
from lowtide.codegen.machine import COPY, DEFINE, FIRST_VIRTUAL, PARALLEL, Instr, MachineBlock

HOMES_TRIED: Final = 32


def copy(destination: int, source: int, register_class: RegisterClass) -> Instr:
    return Instr(COPY, [destination], [source], register_class.size)


class Rewriter:
    """Rewrites one function. With `marks_moves`, a parallel move stays after its copies, with no operands."""

    def __init__(self, numbering: Numbering, names: list[int], registers: Registers, marks_moves: bool) -> None:
        self._numbering = numbering
        self._classes = numbering.machine.classes
        self._names = names
        self._registers = registers
        self._marks_moves = marks_moves
        self._locations = list(range(len(names)))  # by virtual register
        self._stores: dict[int, list[Instr]] = {}  # by the index of the instruction that they come before
        self._loads: dict[int, list[Instr]] = {}
        self.rematerialised: dict[Instr, Instr] = {}  # each repeat of a constant, and its original
        self.marked: dict[MachineBlock, None] = {}  # the blocks with instructions that only say what is live

    def run(self, values: dict[int, Value], splits: dict[int, Split], pieces: list[Piece], share_homes: bool) -> None:
        for name, value in values.items():
            if value.register != UNASSIGNED:
                self._locations[name] = value.register
        if splits:
            self._choose_homes([splits[name] for name in sorted(splits)], share_homes)
        self._locations[FIRST_VIRTUAL:] = [self._locations[name] for name in self._names[FIRST_VIRTUAL:]]
        if splits:
            self._add_spill_code(splits, pieces)
        for block in self._numbering.machine.blocks:
            self._rewrite(block)

    def _add_spill_code(self, splits: dict[int, Split], pieces: list[Piece]) -> None:
        for piece in pieces:
            if piece.register != UNASSIGNED:
                self._add_loads(piece, splits[piece.name])
                if splits[piece.name].constant is None:
                    self._add_stores(piece, splits[piece.name].value)
                self._rename(piece)
        for split in splits.values():
            instr = split.constant
            if instr is not None and self._locations[instr.defs[0]] >= FIRST_VIRTUAL:
                instr.form, instr.defs, instr.address = DEFINE, [], None  # it is made where it is used instead
        for index in sorted({*self._stores, *self._loads}, reverse=True):
            block = self._numbering.block_at[index]
            at = index - block.start // 4 - 1
            block.instrs[at:at] = self._stores.get(index, []) + self._loads.get(index, [])

    def _choose_homes(self, splits: list[Split], share: bool) -> None:
        """Give each split value a spill slot, named after the first value in it. Each tries to share the latest few."""
        homes: dict[RegisterClass, list[tuple[int, Segments]]] = {}
        for value in [split.value for split in splits if split.constant is None]:
            alike = homes.setdefault(self._classes[value.name], [])
            candidates = alike[-HOMES_TRIED:] if share else []
            home = next((home for home in candidates if not home[1].overlaps(value)), None)
            if home is None:
                home = (value.name, Segments())
                alike.append(home)
            home[1].absorb(value)
            self._locations[value.name] = home[0]

    def _add_loads(self, piece: Piece, split: Split) -> None:
        constant = split.constant
        for start in piece.starts:
            if start & 3 != DEF and start != self._numbering.block_at[start >> 2].start:
                if constant is None:
                    load = copy(piece.register, self._locations[piece.name], self._classes[piece.name])
                else:
                    load = constant.copy()
                    load.defs, load.line, self.rematerialised[load] = [piece.register], None, constant
                self._loads.setdefault(start >> 2, []).append(load)

    def _add_stores(self, piece: Piece, value: Value) -> None:
        """Spill a piece after its definitions, or wherever it ends and the value lives on: whichever runs less."""
        block_at = self._numbering.block_at
        last_definitions = {(block_at[x >> 2], bisect_right(piece.ends, x)): x for x in definitions(piece)}
        if not last_definitions:
            return
        after_definitions = [(point >> 2) + 1 for point in last_definitions.values()]
        at_exits = [(end + 2) >> 2 for end in piece.ends if end != block_at[(end - 1) >> 2].end and value.covers(end)]
        for index in min(after_definitions, at_exits, key=lambda places: sum([block_at[i].frequency for i in places])):
            store = copy(self._locations[piece.name], piece.register, self._classes[piece.name])
            self._stores.setdefault(index, []).append(store)

    def _rename(self, piece: Piece) -> None:
        """Give a piece of a split value a virtual register of its own, so that each has one location."""
        own = self._numbering.machine.new_register(self._classes[piece.name])
        self._names.append(own)
        self._locations.append(piece.register)
        for point in piece.points:
            instr = self._numbering.code[point >> 2]
            for operands in (instr.defs, instr.uses):
                for index, name in enumerate(operands):
                    if self._names[name] == piece.name:
                        operands[index] = own

    def _rewrite(self, block: MachineBlock) -> None:
        locations = self._locations
        instrs: list[Instr] = []
        for instr in block.instrs:
            if instr.form.takes_slots:
                if instr.form is PARALLEL:
                    self._add_copies(instr, instrs)
                    if not self._marks_moves:
                        continue
                    instr.defs, instr.uses = [], []
                self.marked[block] = None
            operands, index = instr.defs, 0
            for name in operands:
                operands[index] = locations[name]
                index += 1
            operands, index = instr.uses, 0
            for name in operands:
                operands[index] = locations[name]
                index += 1
            instrs.append(instr)
        block.instrs = instrs

    def _add_copies(self, move: Instr, instrs: list[Instr]) -> None:
        locations, copies, index = self._locations, [], 0
        for to in move.defs:
            source = move.uses[index]
            if locations[to] != locations[source]:
                copies.append(copy(locations[to], locations[source], self._moved_class(to, source)))
                copies[-1].line = move.line
                if locations[to] >= FIRST_VIRTUAL and locations[source] >= FIRST_VIRTUAL:
                    copies[-1].clobbers = tuple(set(self._registers.spare).difference(self._registers.scratch))
            index += 1
        instrs += copies if len(copies) < 2 else self._in_order(move, copies)

    def _moved_class(self, to: int, source: int) -> RegisterClass:
        """The wider class of a copy's two ends. At least one is virtual."""
        written, read = self._classes[self._names[to]], self._classes[self._names[source]]
        return read if to < FIRST_VIRTUAL or read.size > written.size else written

    def _in_order(self, move: Instr, copies: list[Instr]) -> list[Instr]:
        """Order the copies of a parallel move.

        A copy can go once nothing else reads its destination. What is left then is cycles.
        """
        pending, readers = {}, dict[int, int]()
        for instr in copies:
            pending[instr.defs[0]] = instr
            readers[instr.uses[0]] = readers.get(instr.uses[0], 0) + 1
        ready, ordered = [to for to in pending if to not in readers], []
        while pending:
            if not ready:
                ready.append(next(iter(pending)))
                ordered.append(self._set_aside(move, next(x for x in pending.values() if x.uses == ready)))
            ordered.append(pending.pop(ready.pop()))
            source = ordered[-1].uses[0]
            readers[source] = readers.get(source, 0) - 1
            if not readers[source] and source in pending:
                ready.append(source)
        return ordered

    def _set_aside(self, move: Instr, reader: Instr) -> Instr:
        """Break a cycle: have one of its copies read a scratch register, and give the copy that fills that."""
        index = [self._locations[source] for source in move.uses].index(reader.uses[0])
        saving = reader.copy()
        bank = self._moved_class(move.defs[index], move.uses[index]).bank
        saving.defs[0] = reader.uses[0] = self._registers.scratch[bank]
        return saving
