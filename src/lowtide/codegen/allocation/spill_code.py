"""Drop the needless reloads and spills that independent pieces leave behind."""

from lowtide.codegen import machine as m
from lowtide.codegen.constraints import INTEGER_BANK
from lowtide.codegen.machine import FIRST_VIRTUAL, MachineBlock, MachineFunction
from lowtide.ir.fuel import Fuel


def forward_reloads(machine: MachineFunction, fuel: Fuel) -> None:
    """Drop each reload of what an integer register still holds.

    What is known flows along branches into blocks with one predecessor.
    """
    at_start: dict[MachineBlock, dict[int, int]] = {}
    for block in machine.blocks:
        copies = at_start.pop(block, {})  # for a register, the slot that it equals
        kept = []
        for instr in block.instrs:
            if not copies and instr.form is not m.COPY:
                kept.append(instr)
                continue
            slot = max(instr.defs[0], instr.uses[0]) if instr.form is m.COPY else 0
            register = min(instr.defs[0], instr.uses[0]) if slot else 0
            is_spill_code = register < FIRST_VIRTUAL <= slot and machine.classes[slot].bank == INTEGER_BANK
            if is_spill_code and copies.get(register) == slot and fuel.spend():
                continue
            if copies:
                if is_spill_code and instr.uses[0] == slot:
                    holders = [other for other in copies if copies[other] == slot]
                    instr.uses[0] = holders[0] if holders and fuel.spend() else slot
                _forget(copies, instr.defs)
                _forget(copies, instr.clobbers)
            if is_spill_code:
                copies[register] = slot
            kept.append(instr)
        block.instrs = kept
        if copies and kept[-1].form.is_branch:
            at_start |= {succ: dict(copies) for succ in block.succs if len(succ.preds) == 1}


def drop_dead_spills(machine: MachineFunction, fuel: Fuel) -> None:
    """Drop each spill that a later one in its block overwrites unread, as along a chain of two-address instructions."""
    for block in machine.blocks:
        overwritten: set[int] = set()
        kept = []
        for instr in reversed(block.instrs):
            if instr.form is m.COPY and instr.defs[0] >= FIRST_VIRTUAL:
                if instr.defs[0] in overwritten and fuel.spend():
                    continue
                overwritten.add(instr.defs[0])
            if overwritten:
                overwritten.difference_update(instr.uses)
                if instr.form.is_branch or instr.form.is_call:
                    overwritten.clear()
            kept.append(instr)
        block.instrs = kept[::-1]


def _forget(copies: dict[int, int], written: list[int] | tuple[int, ...]) -> None:
    for location in written:
        if location < FIRST_VIRTUAL:
            copies.pop(location, None)
        else:
            for register in [register for register in copies if copies[register] == location]:
                del copies[register]
