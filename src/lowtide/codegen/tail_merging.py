"""Let blocks that seldom run, and end in the same instructions, share one copy of those.

It costs at most one more jump on each such path. Blocks are grouped by their last instruction, and each group's common
tail becomes a block that is then the successor of a new group, so the work is linear.
"""

from typing import Final

from lowtide.codegen import machine as m
from lowtide.codegen.machine import Instr, MachineBlock, MachineFunction
from lowtide.ir.fuel import Fuel

SELDOM: Final = 0.1  # in one run of the function
SHORTEST_LAST_TAIL: Final = 2  # of those that end in no jump, and so gain one


def merge_tails(machine: MachineFunction, fuel: Fuel) -> list[MachineBlock]:
    """Merge what can be, and give the new blocks."""
    pending = (
        [] if machine.calls_setjmp else [x for x in machine.blocks if x.frequency < SELDOM and _may_share(x, machine)]
    )
    tails: list[MachineBlock] = []
    if len(pending) < 2:
        return tails
    next_id = max([block.id for block in machine.blocks]) + 1
    while len(pending) > 1:
        groups: dict[tuple[object, ...], list[MachineBlock]] = {}
        for block in pending:
            if len(block.instrs) > 1:
                groups.setdefault((block.has_frame, *block.succs, block.instrs[-2].key()), []).append(block)
        pending = []
        for group in groups.values():
            length = _common_length(group) if len(group) > 1 else 0
            if length >= (1 if group[0].succs else SHORTEST_LAST_TAIL) and fuel.spend():
                tails.append(_split_off(group, length, next_id + len(tails)))
                pending += group
    machine.blocks += tails
    return tails


def _may_share(block: MachineBlock, machine: MachineFunction) -> bool:
    last = block.instrs[-1].form
    if last is not m.JUMP and last is not m.STOP:
        return False
    return block.has_frame == block.entered_with_frame and not (machine.has_assembly and block.has_assembly())


def _common_length(group: list[MachineBlock]) -> int:
    """How many instructions before their terminators the blocks have in common."""
    length, most = 0, min([len(block.instrs) for block in group]) - 1
    while length < most:
        key = group[0].instrs[-2 - length].key()
        if any(block.instrs[-2 - length].key() != key for block in group):
            break
        length += 1
    is_cut = any(len(block.instrs) > length + 1 and _binds_the_next(block.instrs[-2 - length]) for block in group)
    return 0 if is_cut else length


def _binds_the_next(instr: Instr) -> bool:
    """Whether an instruction may start a sequence that a linker rewrites as a whole, as for a thread-local variable."""
    return instr.address is not None and bool(instr.address.symbol and instr.address.mode)


def _split_off(group: list[MachineBlock], length: int, id_: int) -> MachineBlock:
    model = group[0]
    tail = MachineBlock(id_, sum([block.frequency for block in group]), model.loop_depth)
    tail.instrs, tail.succs, tail.chances = model.instrs[-1 - length :], model.succs, model.chances
    tail.has_frame = tail.entered_with_frame = model.has_frame
    for block in group:
        block.instrs[-1 - length :] = [Instr(m.JUMP, [], [])]
        block.succs, block.chances = [tail], [1.0]
    return tail
