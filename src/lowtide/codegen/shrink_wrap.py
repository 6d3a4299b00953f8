"""Let a function's quick exits run with no frame.

The blocks that need the frame, and all that can follow them, are the framed region; the prologue goes
wherever that is entered. Allocation decides which blocks need it, so the work comes in two halves.
"""

from typing import Final

from lowtide.codegen import machine as m
from lowtide.codegen.machine import FIRST_VIRTUAL, Instr, MachineBlock, MachineFunction
from lowtide.ir.fuel import Fuel
from lowtide.ir.walks import reachable

MOST_PROLOGUES: Final = 3
LARGEST_EXIT: Final = 6


def _touches_frame(block: MachineBlock) -> bool:
    for instr in block.instrs:
        if instr.form.is_call or instr.form.needs_frame:
            return True
        if instr.address is not None and instr.address.frame is not None:
            return True
    return False


def _needs_frame(block: MachineBlock, preserved: frozenset[int]) -> bool:
    """The same for allocated code, which may also name a spill slot or a preserved register."""
    if _touches_frame(block):
        return True
    for instr in block.instrs:
        for location in instr.defs + instr.uses:
            if location in preserved or location >= FIRST_VIRTUAL:
                return True
        if instr.clobbers and not preserved.isdisjoint(instr.clobbers):
            return True
    return False


def _region(seeds: list[MachineBlock]) -> set[MachineBlock]:
    """Grow the region until it is entered only at blocks that have one predecessor."""
    return set(reachable(seeds, _drawn_in_by))


def _drawn_in_by(block: MachineBlock) -> list[MachineBlock]:
    """The neighbours that must be in the region if this block is."""
    is_no_entry = len(block.preds) > 1 or block.clauses is not None or block.labels
    return block.succs + block.preds if is_no_entry else block.succs


def _entries(machine: MachineFunction, region: set[MachineBlock]) -> list[MachineBlock] | None:
    moves_stack = machine.needs_frame_pointer or machine.pops_arguments
    # The copies at an entry must not follow a return point, and the jump to one needs the frame's spill area.
    if machine.blocks[0] in region or moves_stack or machine.return_points():
        return None
    entries = [block for block in machine.blocks if block in region and not region.issuperset(block.preds)]
    is_worthwhile = len(entries) <= MOST_PROLOGUES and sum(block.frequency for block in entries) < 1 - 1e-4
    return entries if is_worthwhile else None


def separate_quick_exits(machine: MachineFunction, fuel: Fuel) -> None:
    """Give the quick paths returns of their own, and the framed region its own registers, before allocation.

    Otherwise an argument that outlives a call would go to a preserved register on entry.
    """
    may_gain = len(machine.blocks) > 1 and (machine.makes_calls or machine.objects) and not fuel.is_spent
    if not may_gain or machine.calls_setjmp or _touches_frame(machine.blocks[0]):
        return
    seeds = [block for block in machine.blocks if _touches_frame(block)]
    if not seeds or not fuel.spend():
        return
    _copy_shared_exits(machine, seeds)
    region = _region(seeds)
    entries = _entries(machine, region)
    if not entries:
        return
    early = {name for instr in machine.blocks[0].instrs if not instr.form.is_constant for name in instr.defs}
    early -= {name for block in machine.blocks[1:] for instr in block.instrs for name in instr.defs}
    renamed: dict[int, int] = {}
    for block in machine.blocks:
        for instr in block.instrs if block in region else []:
            for index, name in enumerate(instr.uses):
                if name >= FIRST_VIRTUAL and name in early:
                    renamed[name] = renamed.get(name) or machine.new_register(machine.classes[name])
                    instr.uses[index] = renamed[name]
    for block in entries:
        block.instrs.insert(0, Instr(m.PARALLEL, list(renamed.values()), list(renamed)))
        block.instrs[0].stays = True  # coalescing it would undo all this


def _copy_shared_exits(machine: MachineFunction, seeds: list[MachineBlock]) -> None:
    slow, count = reachable(seeds, lambda block: block.succs), len(machine.blocks)
    for block in [block for block in machine.blocks if not block.succs and block in slow]:
        quick = [pred for pred in block.preds if pred not in slow]
        is_small = len(block.instrs) <= LARGEST_EXIT and not block.labels
        if quick and is_small and not _touches_frame(block) and not block.has_assembly():
            twin = MachineBlock(len(machine.blocks), sum(pred.frequency for pred in quick), 0)
            twin.instrs = [instr.copy() for instr in block.instrs]
            block.frequency = max(block.frequency - twin.frequency, block.frequency / 1000)
            for pred in quick:
                pred.succs[pred.succs.index(block)] = twin
            machine.blocks.append(twin)
    if len(machine.blocks) > count:
        machine.link_blocks()


def mark_frameless_blocks(machine: MachineFunction, preserved: frozenset[int], fuel: Fuel) -> None:
    """Mark the blocks that can run with no frame, now that registers are allocated."""
    if len(machine.blocks) == 1 or fuel.is_spent or _needs_frame(machine.blocks[0], preserved):
        return
    region = _region([block for block in machine.blocks if _needs_frame(block, preserved)])
    if region and _entries(machine, region) and fuel.spend():
        for block in machine.blocks:
            block.has_frame = block in region
