"""Put the allocator's choices into the code: name the registers, add spill code, and order the parallel moves."""

from bisect import bisect_right
from typing import Final

from lowtide.codegen import machine as m
from lowtide.codegen.abi import Registers
from lowtide.codegen.allocation.live_ranges import DEF, Numbering, Segments
from lowtide.codegen.allocation.pieces import UNASSIGNED, Piece, Value
from lowtide.codegen.constraints import RegisterClass
from lowtide.codegen.machine import FIRST_VIRTUAL, Instr

HOMES_TRIED: Final = 32


def copy(destination: int, source: int, register_class: RegisterClass) -> Instr:
    return Instr(m.COPY, [destination], [source], register_class.size)


class Rewriter:
    """Rewrites one function. A parallel move stays after its copies, with no operands, as a mark for the checker."""

    def __init__(self, numbering: Numbering, values: dict[int, Value], registers: Registers) -> None:
        self._numbering = numbering
        self._values = values
        self._registers = registers
        self._stores: dict[int, list[Instr]] = {}  # by the index of the instruction that they come before
        self._loads: dict[int, list[Instr]] = {}
        self._homes: dict[int, int] = {}
        self.rematerialised: dict[Instr, Instr] = {}  # each repeat of a constant, and its original

    def run(self, pieces: list[Piece], share_homes: bool) -> None:
        self._choose_homes(share_homes)
        for piece in pieces:
            if piece.register != UNASSIGNED and piece.value.whole is None:
                self._add_loads(piece)
                if piece.value.constant is None:
                    self._add_stores(piece)
        locations = list(range(len(self._numbering.machine.classes)))
        for name, value in self._values.items():
            locations[name] = UNASSIGNED if value.whole is None else value.whole.register
        for block in self._numbering.machine.blocks:
            instrs: list[Instr] = []
            for index, instr in enumerate(block.instrs, block.start // 4 + 1):
                if index in self._stores or index in self._loads:
                    instrs += self._stores.get(index, []) + self._loads.get(index, [])
                self._rewrite(instr, index, locations, instrs)
            block.instrs = instrs

    def _choose_homes(self, share: bool) -> None:
        """Give each split value a spill slot, named after the first value in it. Each tries to share the latest few."""
        homes: dict[RegisterClass, list[tuple[int, Segments]]] = {}
        for value in self._values.values():
            if value.whole is None and value.constant is None:
                alike = homes.setdefault(value.register_class, [])
                candidates = alike[-HOMES_TRIED:] if share else []
                home = next((home for home in candidates if not home[1].overlaps(value.live)), None)
                if home is None:
                    home = (value.name, Segments())
                    alike.append(home)
                home[1].absorb(value.live)
                self._homes[value.name] = home[0]

    def _add_loads(self, piece: Piece) -> None:
        constant = piece.value.constant
        for start in piece.live.starts:
            if start & 3 != DEF and start != self._numbering.block_at[start >> 2].start:
                if constant is None:
                    load = copy(piece.register, self._homes[piece.value.name], piece.value.register_class)
                else:
                    load = constant.copy()
                    load.defs, load.line, self.rematerialised[load] = [piece.register], None, constant
                self._loads.setdefault(start >> 2, []).append(load)

    def _add_stores(self, piece: Piece) -> None:
        """Spill a piece after its definitions, or wherever it ends and the value lives on: whichever runs less."""
        block_at, value = self._numbering.block_at, piece.value
        last_definitions = {
            (block_at[point >> 2], bisect_right(piece.live.ends, point)): point
            for point in piece.points
            if point & 3 == DEF
        }
        after_definitions = [(point >> 2) + 1 for point in last_definitions.values()]
        at_exits = [
            (end + 2) >> 2 for end in piece.live.ends if end != block_at[(end - 1) >> 2].end and value.live.covers(end)
        ]
        for index in min(after_definitions, at_exits, key=lambda places: sum(block_at[i].frequency for i in places)):
            store = copy(self._homes[value.name], piece.register, value.register_class)
            self._stores.setdefault(index, []).append(store)

    def _rewrite(self, instr: Instr, index: int, locations: list[int], out: list[Instr]) -> None:
        moved = self._moved_classes(instr) if instr.form is m.PARALLEL else []
        for operands in (instr.defs, instr.uses):
            at = 0
            for name in operands:
                operands[at] = locations[name] if locations[name] >= 0 else self._locate(name, index)
                at += 1
        if instr.form is m.PARALLEL:
            if instr.defs != instr.uses:
                out += self._in_order(instr, dict(zip(instr.defs, moved, strict=True)))
            instr.defs, instr.uses = [], []
        elif instr.form.is_constant and instr.defs[0] >= FIRST_VIRTUAL:  # it is made where it is used instead
            instr.form, instr.defs, instr.address = m.DEFINE, [], None
        out.append(instr)

    def _locate(self, name: int, index: int) -> int:
        register = self._values[name].register_at(index)
        return self._homes.get(name, name) if register == UNASSIGNED else register

    def _moved_classes(self, move: Instr) -> list[RegisterClass]:
        """For each copy of a parallel move, the wider class of its two ends. At least one end is virtual."""
        classes, moved = self._numbering.machine.classes, []
        for to, source in zip(move.defs, move.uses, strict=True):
            is_source = to < FIRST_VIRTUAL or classes[source].size > classes[to].size
            moved.append(classes[source if is_source else to])
        return moved

    def _in_order(self, move: Instr, classes: dict[int, RegisterClass]) -> list[Instr]:
        """Order the copies of a parallel move, whose classes are given by destination.

        A copy can go once nothing else reads its destination. What is left then is cycles.
        """
        sources = {to: source for to, source in zip(move.defs, move.uses, strict=True) if to != source}
        copies = []
        readers: dict[int, int] = {}
        for source in sources.values():
            readers[source] = readers.get(source, 0) + 1
        ready = [to for to in sources if to not in readers]
        while sources:
            if not ready:
                blocked = next(iter(sources))
                reader = next(to for to, source in sources.items() if source == blocked)
                scratch = sources[reader] = self._registers.scratch[classes[reader].bank]
                copies.append(copy(scratch, blocked, classes[reader]))
                ready.append(blocked)
            to = ready.pop()
            source = sources.pop(to)
            copies.append(copy(to, source, classes[to]))
            readers[source] = readers.get(source, 0) - 1
            if not readers[source] and source in sources:
                ready.append(source)
        for instr in copies:
            instr.line = move.line
        return copies
