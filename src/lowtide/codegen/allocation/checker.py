"""Check an allocation by running it symbolically. Nothing here is shared with the allocator.

The state says which locations hold the current value of each original register. Every operand must
be in one of them, on every path. A constant is also in a location of its own, the complement of its
name, and rematerialising it is a copy from there.
"""

from lowtide.codegen import machine as m
from lowtide.codegen.constraints import ANY_REGISTER, Constraint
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
    """The check of one function's allocation. Make it before allocation, and call `check` after."""

    def __init__(self, machine: MachineFunction, banks: list[list[int]]) -> None:
        self._machine = machine
        self._banks = banks
        self._allocatable = {register for bank in banks for register in bank}
        self._before = {i: (list(i.defs), list(i.uses)) for block in machine.blocks for i in block.instrs}
        if len(self._before) < sum(len(block.instrs) for block in machine.blocks):
            raise AllocationError("one instruction stands in two places, though its operands are changed in place")
        self._constants = {instr for instr in self._before if instr.form.is_constant and not instr.uses}

    def check(self, rematerialised: dict[Instr, Instr]) -> None:
        entry = self._machine.blocks[0]
        at_start: dict[MachineBlock, Where] = {entry: {}}
        stale = {entry}
        while stale:
            for block in self._machine.blocks:
                if block not in stale:
                    continue
                stale.remove(block)
                at_end = self._run(block, at_start[block], rematerialised)
                for succ in block.succs:
                    old = at_start.get(succ, at_end)
                    met = {name: both for name, held in old.items() if (both := held & at_end.get(name, frozenset()))}
                    if met != at_start.get(succ):
                        at_start[succ] = met
                        stale.add(succ)

    def _run(self, block: MachineBlock, where: Where, rematerialised: dict[Instr, Instr]) -> Where:
        state = State(where)
        for instr in block.instrs:
            if instr in rematerialised:
                [name], _ = self._before[rematerialised[instr]]
                state.overwrite(instr.defs[0], state.names_in(~name))
            elif instr.form is m.COPY:
                state.overwrite(instr.defs[0], [*self._copied(instr, state), *self._constant(instr.uses[0])])
                for location in instr.clobbers:
                    state.overwrite(location, [])
            elif instr.form is m.PARALLEL:
                defs, uses = self._before[instr]
                held = [state.where.get(use, frozenset()) | self._constant(use) for use in uses]
                for name, locations in zip(defs, held, strict=True):
                    state.define(name, locations)
            else:
                self._step(instr, state, block)
        return state.where

    def _copied(self, copy: Instr, state: State) -> list[int]:
        """The values that a copy carries whole. Neither it nor a spill slot may be too narrow."""
        source, classes = copy.uses[0], self._machine.classes
        size = copy.size if source < FIRST_VIRTUAL else min(copy.size, classes[source].size)
        return [name for name in state.names_in(source) if name < 0 or classes[name].size <= size]

    def _constant(self, name: int) -> frozenset[int]:
        """The location that a register always has if it is never allocated, as a zero register is not."""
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
            own = [~name] if instr in self._constants and name >= FIRST_VIRTUAL else []
            state.define(name, frozenset(instr.defs[index : index + 1] + own))

    def _check_constraints(self, instr: Instr, block: MachineBlock) -> None:
        form, declared = instr.form, instr.declared_uses()
        if form.takes_slots:
            return
        pairs = [*zip(instr.defs, form.operands.defs, strict=False), *zip(instr.uses, declared, strict=False)]
        for location, constraint in pairs:
            if complaint := self._complaint(location, constraint, instr.size):
                raise AllocationError(f"in {block}, {instr} {complaint}")
        if any(use >= FIRST_VIRTUAL for use in instr.uses[len(declared) :]):
            raise AllocationError(f"in {block}, {instr} cannot reach a spill slot")
        if len(set(instr.defs)) < len(instr.defs):
            raise AllocationError(f"in {block}, {instr} has two results in one register")
        if _overwrites_too_soon(instr):
            raise AllocationError(f"in {block}, {instr} overwrites an operand before it reads it")

    def _complaint(self, location: int, constraint: Constraint, size: int) -> str:
        wanted = constraint.register_class.holding(size)
        if location >= FIRST_VIRTUAL:
            if not constraint.may_be_slot:
                return "cannot reach a spill slot"
            return "reads past its spill slot" if self._machine.classes[location].size < wanted.size else ""
        if constraint.register != ANY_REGISTER:
            return "" if location == constraint.register else f"needs register {constraint.register}"
        is_member = location in self._banks[wanted.bank] and wanted.admits(location)
        return "" if is_member or location not in self._allocatable else f"has {location} outside its class"


def _overwrites_too_soon(instr: Instr) -> bool:
    """Whether an early result, or the copy that a tie needs, destroys an operand that is still to be read."""
    constraints, uses = instr.form.operands.defs, list(instr.uses)
    for result, operand in [] if instr.tied_operand_may_swap() else instr.form.ties:
        if instr.defs[result] != uses[operand] and instr.defs[result] in uses:
            return True
        uses[operand] = instr.defs[result]
    return any(constraint.is_early and to in uses for to, constraint in zip(instr.defs, constraints, strict=False))
