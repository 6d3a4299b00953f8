"""Work out which value each register and spill slot holds, from the allocated code itself.

The allocator's own ranges are gone by then, and what follows it may have changed them. This is liveness, over
locations, with each live location carrying the name of the value that is wanted from it.
"""

from typing import Final, NamedTuple

from lowtide.codegen import machine as m
from lowtide.codegen.machine import FIRST_VIRTUAL, Instr, MachineBlock, MachineFunction

MOST_COALESCED: Final = 32


class Operands(NamedTuple):
    """The name of the value in each of an instruction's operands, or nothing where it has none."""

    defs: tuple[str, ...]
    uses: tuple[str, ...]


class Stretch(NamedTuple):
    """The lines for which a location holds a value, counted as in a listing, where a label has one."""

    location: int
    first: int
    last: int
    name: str


class Selected:
    """What the parallel moves and DEFINEs say, since allocation removes them."""

    def __init__(self) -> None:
        self.arrivals: dict[MachineBlock, list[int]] = {}  # the registers that are set as the block is entered
        self.passed: dict[MachineBlock, dict[str, str | None]] = {}  # what the block gives each phi; None is undefined

    def note(self, block: MachineBlock, names: dict[int, str]) -> list[Operands]:
        """Name the operands of a block's instructions. A fixed register is named after what is moved in or out."""

        def name(register: int, fixed: dict[int, str]) -> str:
            if register < FIRST_VIRTUAL:
                return fixed.get(register, "")
            return names.get(register) or f"%t{register - FIRST_VIRTUAL}"

        uses, defs = [], []
        fixed: dict[int, str] = {}
        passed = self.passed[block] = {}
        for instr in block.instrs:
            uses.append([name(register, fixed) for register in instr.uses])
            for index, register in enumerate(instr.defs):
                if register < FIRST_VIRTUAL:
                    fixed[register] = uses[-1][index] if instr.form is m.PARALLEL else ""
                elif instr.form is m.DEFINE:
                    passed[name(register, fixed)] = None
                elif instr.form is m.PARALLEL and instr.uses[index] >= FIRST_VIRTUAL:
                    passed[name(register, fixed)] = uses[-1][index]
        fixed = {}
        for instr in reversed(block.instrs):
            defs.append([name(register, fixed) for register in instr.defs])
            for register in instr.defs:
                fixed.pop(register, None)
            if instr.form is m.PARALLEL:
                fixed.update(zip(instr.uses, defs[-1], strict=True))
        first = block.instrs[0]
        self.arrivals[block] = [x for x in first.defs if x < FIRST_VIRTUAL] if first.form is m.DEFINE else []
        return [Operands(tuple(written), tuple(read)) for written, read in zip(reversed(defs), uses, strict=True)]

    def coalesced(self, defined: set[str]) -> dict[str, list[str]]:
        """Map each value that an instruction defines to the phis that it flows into with no instruction at all."""
        flows: dict[str | None, list[str]] = {}
        for passed in self.passed.values():
            for phi, source in passed.items():
                if phi not in defined:
                    flows.setdefault(source, []).append(phi)
        reached = {name: list(dict.fromkeys(flows[name])) for name in defined if name in flows}
        for phis in reached.values():
            for phi in phis:
                if len(phis) < MOST_COALESCED:
                    phis += [further for further in dict.fromkeys(flows.get(phi, [])) if further not in phis]
        return reached


class LiveLocations:
    """Finds the value in each location at each line of the allocated code."""

    def __init__(
        self, machine: MachineFunction, selected: Selected, known: dict[Instr, Operands], allocatable: set[int]
    ) -> None:
        self._selected = selected
        self._known = known
        self._allocatable = allocatable
        self._wanted: dict[MachineBlock, dict[int, str]] = {block: {} for block in machine.blocks}  # on entry
        self.inferred: dict[Instr, Operands] = {}  # for what the allocator added
        self.stretches: list[Stretch] = []
        pending = dict.fromkeys(machine.blocks)
        while pending:
            block = pending.popitem()[0]
            arriving, wanted = selected.arrivals.get(block, []), self._wanted[block]
            for location, first, _, name in self._walk(block, 0):
                # A reload on a back edge has no name until the loop's header has been seen.
                is_news = location not in wanted or (bool(name) and not wanted[location])
                if not first and is_news and location not in arriving:
                    wanted[location] = name
                    pending.update(dict.fromkeys(block.preds))
        label = 0
        for block in machine.blocks:
            self.stretches += self._walk(block, label)
            label += len(block.instrs) + 1

    def _walk(self, block: MachineBlock, label: int) -> list[Stretch]:
        """Walk a block backwards and give its live ranges. What it passes on lasts until the line after it."""
        line, passed = label + len(block.instrs), self._selected.passed.get(block, {})
        live: dict[int, tuple[int, str]] = {}  # its last line, and its value
        for succ in block.succs:
            for location, wanted in self._wanted[succ].items():
                if (given := passed.get(wanted, wanted)) is not None:
                    _note_use(live, location, line + 1, given)
        stretches = []
        scratch = {instr.defs[0] for instr in block.instrs if instr.form is m.COPY}  # which breaks a cycle of moves
        for instr in reversed(block.instrs):
            operands = self._operands(instr, live)
            for location, name in [*zip(instr.defs, operands.defs, strict=True), *((x, "") for x in instr.clobbers)]:
                if location in live:
                    last, wanted = live.pop(location)
                    stretches.append(Stretch(location, line, last, name or wanted))
            for location, name in zip(instr.uses, operands.uses, strict=True):
                if location >= FIRST_VIRTUAL or location in self._allocatable or location in scratch:
                    _note_use(live, location, line, name)
            line -= 1
        return stretches + [Stretch(location, label, last, name) for location, (last, name) in live.items()]

    def _operands(self, instr: Instr, live: dict[int, tuple[int, str]]) -> Operands:
        known = self._known.get(instr)
        if known is not None and (len(known.defs), len(known.uses)) == (len(instr.defs), len(instr.uses)):
            return known
        holders = [*instr.defs, *instr.uses] if instr.form is m.COPY else instr.defs
        defs = (next((live[location][1] for location in holders if location in live), ""),) * len(instr.defs)
        self.inferred[instr] = Operands(defs, defs if instr.form is m.COPY else ("",) * len(instr.uses))
        return self.inferred[instr]


def _note_use(live: dict[int, tuple[int, str]], location: int, line: int, name: str) -> None:
    """Keep a location's last line, and the name of its last use that has one."""
    last, known = live.get(location, (line, name))
    live[location] = last, known or name
