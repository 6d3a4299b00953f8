"""Check an allocation by running it symbolically. Nothing here is shared with the allocator.

The state says which locations hold the current value of each original register. Every operand must
be in one of them, on every path. A constant is also in a location of its own, the complement of its
name, and making it again is a copy from there.
"""

from lowtide.codegen import machine as m
from lowtide.codegen.machine import FIRST_VIRTUAL, Instr, MachineBlock, MachineFunction

Where = dict[int, frozenset[int]]


class AllocationError(Exception):
    pass


class State:
    def __init__(self, where: Where) -> None:
        self.where = dict(where)
        self._held: dict[int, list[int]] = {}  # the reverse of `where`, with stale entries
        for name, locations in where.items():
            for location in locations:
                self._held.setdefault(location, []).append(name)

    def names_in(self, location: int) -> list[int]:
        return [name for name in set(self._held.get(location, [])) if location in self.where.get(name, ())]

    def overwrite(self, location: int, names: list[int]) -> None:
        for name in self.names_in(location):
            self.where[name] -= {location}
        self._held[location] = list(names)
        for name in names:
            self.where[name] = self.where.get(name, frozenset()) | {location}

    def define(self, name: int, locations: frozenset[int]) -> None:
        self.where[name] = locations
        for location in locations:
            self._held.setdefault(location, []).append(name)


class Checker:
    """Make it before allocation, and call `check` after."""

    def __init__(self, machine: MachineFunction, allocatable: set[int]) -> None:
        self._machine = machine
        self._allocatable = allocatable
        self._before = {i: (list(i.defs), list(i.uses)) for block in machine.blocks for i in block.instrs}
        if len(self._before) < sum(len(block.instrs) for block in machine.blocks):
            raise AllocationError("one instruction stands in two places, though its operands are changed in place")
        self._constants = {instr for instr in self._before if instr.form.is_constant and not instr.uses}

    def check(self, remade: dict[Instr, Instr]) -> None:
        entry = self._machine.blocks[0]
        at_start: dict[MachineBlock, Where] = {entry: {}}
        stale = {entry}
        while stale:
            for block in self._machine.blocks:
                if block not in stale:
                    continue
                stale.remove(block)
                at_end = self._run(block, at_start[block], remade)
                for succ in block.succs:
                    old = at_start.get(succ, at_end)
                    met = {name: both for name, held in old.items() if (both := held & at_end.get(name, frozenset()))}
                    if met != at_start.get(succ):
                        at_start[succ] = met
                        stale.add(succ)

    def _run(self, block: MachineBlock, where: Where, remade: dict[Instr, Instr]) -> Where:
        state = State(where)
        for instr in block.instrs:
            if instr in remade:
                [name], _ = self._before[remade[instr]]
                state.overwrite(instr.defs[0], state.names_in(~name))
            elif instr.form is m.COPY:
                state.overwrite(instr.defs[0], [*state.names_in(instr.uses[0]), *self._constant(instr.uses[0])])
            elif instr.form is m.PARALLEL:
                defs, uses = self._before[instr]
                held = [state.where.get(use, frozenset()) | self._constant(use) for use in uses]
                for name, locations in zip(defs, held, strict=True):
                    state.define(name, locations)
            else:
                self._step(instr, state, block)
        return state.where

    def _constant(self, name: int) -> frozenset[int]:
        """A register that is never allocated, such as a zero register, always holds itself."""
        return frozenset([name] if name < FIRST_VIRTUAL and name not in self._allocatable else [])

    def _step(self, instr: Instr, state: State, block: MachineBlock) -> None:
        defs, uses = self._before[instr]
        for name, location in zip(uses, instr.uses, strict=True):
            if location not in state.where.get(name, frozenset()) | self._constant(name):
                raise AllocationError(f"in {block}, {instr} does not find register {name} in {location}")
        for name, location in zip(defs + uses, instr.defs + instr.uses, strict=False):
            if name < FIRST_VIRTUAL and name != location:
                raise AllocationError(f"in {block}, {instr} has lost its fixed register {name}")
        self._check_constraints(instr, block)
        for location in (*instr.clobbers, *instr.defs):
            state.overwrite(location, [])
        for index, name in enumerate(defs):
            recipe = [~name] if instr in self._constants and name >= FIRST_VIRTUAL else []
            state.define(name, frozenset(instr.defs[index : index + 1] + recipe))

    def _check_constraints(self, instr: Instr, block: MachineBlock) -> None:
        form, uses = instr.form, instr.uses
        in_registers = instr.defs + (uses[:-1] if form.folds and instr.address is None else uses)
        if not form.takes_slots and any(location >= FIRST_VIRTUAL for location in in_registers):
            raise AllocationError(f"in {block}, {instr} cannot reach a spill slot")
        can_swap = form.commutes and instr.address is None
        exposed = uses if form.early else uses[1:] if form.tied and not can_swap and instr.defs[0] != uses[0] else []
        if any(location in exposed for location in instr.defs):
            raise AllocationError(f"in {block}, {instr} overwrites an operand before it reads it")
