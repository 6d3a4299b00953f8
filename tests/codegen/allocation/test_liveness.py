"""Live ranges agree with a search from each use, on random flow graphs that may be irreducible."""

import random

import pytest

from lowtide.codegen import machine as m
from lowtide.codegen.allocation.live_ranges import DEF, Numbering
from lowtide.codegen.allocation.liveness import BATCH, find_values
from lowtide.codegen.constraints import INTEGER
from lowtide.codegen.machine import Instr, MachineBlock, MachineFunction
from lowtide.ir.module import Function


def function_with(blocks: int, values: int) -> tuple[MachineFunction, list[int]]:
    machine = MachineFunction(Function("f"), 0)
    machine.blocks = [MachineBlock(index, 1.0, 0) for index in range(blocks)]
    return machine, [machine.new_register(INTEGER) for _ in range(values)]


def numbered(machine: MachineFunction) -> Numbering:
    for block in machine.blocks:
        block.instrs.append(Instr(m.JUMP, [], []))
    machine.link_blocks()
    return Numbering(machine)


def live_positions(numbering: Numbering, name: int) -> set[int]:
    points = numbering.points[name]
    live, pending = {point for point in points if point & 3 == DEF}, [point for point in points if point & 3 != DEF]
    for position in pending:
        if position not in live:
            live.add(position)
            block = numbering.block_at[position >> 2]
            pending += [pred.end - 1 for pred in block.preds] if position == block.start else [position - 1]
    return live


@pytest.mark.parametrize(("seed", "values"), [*enumerate([3, 10, 30] * 5), (0, BATCH + 500)])
def test_random_graphs(seed: int, values: int) -> None:
    rng, (machine, names) = random.Random(seed), function_with(12 if values < BATCH else 3, values)
    for block in machine.blocks:
        block.succs = rng.sample(machine.blocks[1:], rng.randrange(3))
        for _ in range(3):
            defs, uses = rng.sample(names, values // 10 + rng.randrange(2)), rng.choices(names, k=values // 3)
            block.instrs.append(Instr(m.KEEP, defs, uses))
    numbering = numbered(machine)
    for name, value in find_values(numbering).items():
        segments = list(zip(value.starts, value.ends, strict=True))
        assert [x for start, end in segments for x in range(start, end)] == sorted(live_positions(numbering, name))


def test_too_many_holes_are_filled_in() -> None:
    machine, names = function_with(601, 300)
    for index in range(0, 600, 2):  # each exit is a hole in every range
        machine.blocks[index].succs = machine.blocks[index + 1 : index + 3]
    machine.blocks[0].instrs.append(Instr(m.DEFINE, list(names), []))
    machine.blocks[-1].instrs.append(Instr(m.KEEP, [], list(names)))
    for value in find_values(numbered(machine)).values():
        assert (value.starts, value.ends) == ([4 + DEF], [machine.blocks[-1].start + 5])
