"""The allocator meets every kind of constraint, in random straight-line code that the checker then judges."""

import random

import pytest

from lowtide.codegen import machine as m
from lowtide.codegen.abi import Registers
from lowtide.codegen.allocation.allocate import allocate_registers
from lowtide.codegen.constraints import FLOAT, INTEGER_BANK, Notation, register_class
from lowtide.codegen.machine import Form, Instr, MachineBlock, MachineFunction
from lowtide.ir.fuel import Fuel
from lowtide.ir.module import Function

THIRD_BANK = 2
BANKS = (0, 1, 2, 3, 4, 5), (8, 9, 10), (12, 13, 14)
REGISTERS = Registers(BANKS, frozenset(), 7, (6, 11, 15), (0, 1), spare=(16, 11))
NOTATION = Notation(
    {"low": register_class(INTEGER_BANK, 8, frozenset([0, 1, 2])), "mask": register_class(THIRD_BANK, 8, None)}
)
SOURCES = ["int =", "float =", "vec =", "mask ="]
SHAPES = [
    "int int = int int:slot",
    "int:1 int:0 = int int int",
    "int:early = int int",
    "low = low int:slot",
    "vec:0 mask:2 = vec vec mask int",
    "float = vec:slot float",
    "mask = mask:slot mask",
]


@pytest.mark.parametrize("fuel", [0, None])
@pytest.mark.parametrize("seed", range(20))
def test_random_code(seed: int, fuel: int | None) -> None:
    rng, machine = random.Random(seed), MachineFunction(Function("f"), 0)
    machine.blocks = [MachineBlock(0, 1.0, 0)]
    code, values = machine.blocks[0].instrs, [[], [], []]
    for shape in SOURCES + rng.choices(SOURCES + SHAPES, k=60):
        operands = NOTATION.read(shape)
        uses = [rng.choice(values[use.register_class.bank]) for use in operands.uses]
        for name, use in zip(uses, operands.uses, strict=True):
            machine.constrain(name, use.register_class)
        defs = [machine.new_register(result.register_class) for result in operands.defs]
        for name in defs:
            values[machine.classes[name].bank].append(name)
        code.append(Instr(Form(shape, operands), defs, uses))
    code.append(Instr(m.STOP, [], []))
    allocate_registers(machine, REGISTERS, Fuel(fuel), check=True)
    assert any(instr.form is m.COPY for instr in machine.blocks[0].instrs)


@pytest.mark.parametrize("seed", range(20))
def test_spare_registers_are_left_free_for_parallel_moves(seed: int) -> None:
    rng, machine = random.Random(seed), MachineFunction(Function("f"), 0)
    entry, loop = machine.blocks = [MachineBlock(0, 1.0, 0), MachineBlock(1, 10.0, 1)]
    entry.succs = loop.succs = [loop]
    machine.link_blocks()
    carried, temporaries = ([machine.new_register(FLOAT) for _ in range(count)] for count in (rng.randrange(2, 8), 5))
    make, use = Form("MAKE", NOTATION.read("float =")), Form("USE", NOTATION.read("float float"))
    entry.instrs = [*(Instr(make, [name], []) for name in carried), Instr(m.JUMP, [], [])]
    loop.instrs = [Instr(make, [name], []) for name in temporaries]
    loop.instrs += [Instr(use, [], [name, rng.choice(carried)]) for name in temporaries]
    loop.instrs += [Instr(m.PARALLEL, list(carried), [*carried[1:], carried[0]]), Instr(m.JUMP, [], [])]
    allocate_registers(machine, REGISTERS, Fuel(), check=True)
    assert any(instr.form is make and instr.defs[0] in REGISTERS.spare for instr in loop.instrs)
