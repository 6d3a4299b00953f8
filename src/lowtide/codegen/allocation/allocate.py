"""The stages of register allocation, in order."""

from lowtide.codegen import machine as m
from lowtide.codegen.abi import Registers
from lowtide.codegen.allocation.coalesce import coalesce
from lowtide.codegen.allocation.greedy import Allocator, allocatable
from lowtide.codegen.allocation.live_ranges import Numbering
from lowtide.codegen.allocation.reloads import forward_reloads
from lowtide.codegen.allocation.rewrite import Rewriter
from lowtide.codegen.machine import MachineFunction
from lowtide.ir.fuel import Fuel


def allocate_registers(machine: MachineFunction, registers: Registers, fuel: Fuel, check: bool) -> None:
    checker = None
    if check:
        from lowtide.codegen.allocation.checker import Checker

        checker = Checker(machine, allocatable(machine, registers))
    numbering = Numbering(machine)
    points = numbering.points()
    live = {name: numbering.segments(own) for name, own in points.items() if name >= m.FIRST_VIRTUAL}
    if not fuel.is_spent and not machine.calls_setjmp:  # a second return must find each spill slot as it was
        coalesce(numbering, points, live, fuel)
        points = numbering.points()
    allocator = Allocator(numbering, points, live, registers, fuel)
    allocator.run()
    _check_return_points(machine, allocator)
    rewriter = Rewriter(numbering, allocator.values, registers)
    rewriter.run(allocator.pieces, share_homes=not machine.calls_setjmp)
    if not machine.calls_setjmp and any(value.whole is None for value in allocator.values.values()):
        forward_reloads(machine, fuel)
    allocator.unlink()
    if checker is not None:
        checker.check(rewriter.rematerialised)


def drop_marks(machine: MachineFunction) -> None:
    """Remove the instructions that only say what is live or what has been copied."""
    for block in machine.blocks:
        block.instrs = [instr for instr in block.instrs if instr.form not in (m.PARALLEL, m.DEFINE, m.KEEP)]


def _check_return_points(machine: MachineFunction, allocator: Allocator) -> None:
    """Check that no value crosses a return point, where its spill slot would be lost. See Note [Return points]."""
    points = machine.return_points()
    for value in allocator.values.values() if points else []:
        if value.whole is None and value.constant is None and any(value.live.covers(block.start) for block in points):
            raise LookupError("a value is live across a return point")
