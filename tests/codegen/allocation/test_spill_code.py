"""A spill goes only if another overwrites it before anything could read it."""

import pytest

from lowtide.codegen import machine as m
from lowtide.codegen.allocation.spill_code import drop_dead_spills
from lowtide.codegen.machine import Form, Instr, MachineBlock, MachineFunction
from lowtide.ir.fuel import Fuel
from lowtide.ir.module import Function

R0, SLOT, OTHER_SLOT = 0, m.FIRST_VIRTUAL, m.FIRST_VIRTUAL + 1
BETWEEN = {
    "a rotation": (Instr(Form("ROTATE"), [R0], [R0]), False),
    "another slot's reload": (Instr(m.COPY, [R0], [OTHER_SLOT], 8), False),
    "a reload": (Instr(m.COPY, [R0], [SLOT], 8), True),
    "a copy to another slot": (Instr(m.COPY, [OTHER_SLOT], [SLOT], 8), True),
    "an operand in the slot": (Instr(Form("ADD"), [R0], [R0, SLOT]), True),
    "a call that may throw": (Instr(Form("CALL", traits=m.CALLS), [], []), True),
    "a branch": (Instr(Form("BRANCH", traits=m.BRANCHES), [], []), True),
}


@pytest.mark.parametrize("name", BETWEEN)
def test_two_spills_with_something_between(name: str) -> None:
    between, is_needed = BETWEEN[name]
    first, second = (Instr(m.COPY, [SLOT], [R0], 8) for _ in range(2))
    machine = MachineFunction(Function("f"), 0)
    machine.blocks = [MachineBlock(0, 1.0, 0)]
    machine.blocks[0].instrs = [first, between, second]
    drop_dead_spills(machine, Fuel(None))
    assert machine.blocks[0].instrs == ([first, between, second] if is_needed else [between, second])
