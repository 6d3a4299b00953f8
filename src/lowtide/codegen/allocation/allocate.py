"""The stages of register allocation, in order."""

from collections.abc import Callable

from lowtide.codegen.abi import Registers
from lowtide.codegen.allocation.coalesce import coalesce
from lowtide.codegen.allocation.greedy import Allocator, allocatable
from lowtide.codegen.allocation.live_ranges import Numbering
from lowtide.codegen.allocation.liveness import find_values
from lowtide.codegen.allocation.pieces import Split
from lowtide.codegen.allocation.rewrite import Rewriter
from lowtide.codegen.allocation.spill_code import drop_dead_spills, forward_reloads
from lowtide.codegen.machine import MachineFunction
from lowtide.ir.fuel import Fuel


def allocate_registers(
    machine: MachineFunction, registers: Registers, fuel: Fuel, check: bool, observer: Callable[[], None] | None = None
) -> None:
    """Allocate a function's registers. The observer sees the result with its PARALLELs, DEFINEs and KEEPs in place."""
    checker = None
    if check:
        from lowtide.codegen.allocation.checker import Checker

        checker = Checker(machine, allocatable(machine, registers))
    may_share = not machine.calls_setjmp  # a second return must find each spill slot as it was
    numbering = Numbering(machine)
    values = find_values(numbering)
    names = coalesce(numbering, values, fuel) if may_share and not fuel.is_spent else list(range(len(machine.classes)))
    allocator = Allocator(numbering, values, names, registers, fuel)
    allocator.run()
    rewriter = Rewriter(numbering, names, registers, marks_moves=check or observer is not None)
    rewriter.run(values, allocator.splits, allocator.pieces, may_share)
    if allocator.splits:
        _check_return_points(machine, list(allocator.splits.values()))
        if may_share:
            forward_reloads(machine, fuel)
            drop_dead_spills(machine, fuel)
    if checker is not None:
        checker.check(rewriter.rematerialised)
    if observer is not None:
        observer()
    for block in rewriter.marked:
        block.instrs = [instr for instr in block.instrs if not instr.form.takes_slots]


def _check_return_points(machine: MachineFunction, splits: list[Split]) -> None:
    """Check that no value crosses a return point, where its spill slot would be lost. See Note [Return points]."""
    points = [block.start for block in machine.return_points()]
    if points and any(split.constant is None and split.value.covers_any(points) for split in splits):
        raise LookupError("a value is live across a return point")
