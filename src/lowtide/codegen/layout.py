"""Put the blocks in order, so that the likely successor follows, after Pettis and Hansen.

Before that, blocks that only jump are skipped, equal exits and tails are merged, and a computed goto is copied
into its predecessors, where each copy is predicted by itself. Afterwards, so is a short block that would
otherwise be jumped to.
"""

from typing import Final

from lowtide.codegen import machine as m
from lowtide.codegen.machine import MachineBlock, MachineFunction
from lowtide.codegen.tail_merging import merge_tails
from lowtide.ir.fuel import Fuel
from lowtide.ir.walks import reachable

COLD: Final = 0.004
LARGEST_DISPATCH: Final = 14
LARGEST_MERGED: Final = 24
LARGEST_TAIL: Final = 4
WARM: Final = 0.1


def lay_out(machine: MachineFunction, fuel: Fuel) -> None:
    _skip_jumps(machine, {})
    if len(machine.blocks) == 1 or fuel.is_spent:
        return
    _copy_dispatch(machine, fuel)
    _skip_jumps(machine, _twins(machine, fuel))
    if tails := merge_tails(machine, fuel):
        _forget_places(machine, tails)
        _skip_jumps(machine, {})
    if fuel.spend():
        machine.blocks = _ordered(machine.blocks)
        _copy_tails(machine, fuel)
        _align_loops(machine.blocks)


def _skip_jumps(machine: MachineFunction, instead: dict[MachineBlock, MachineBlock]) -> None:
    entry = machine.blocks[0]
    for block in reversed(machine.blocks):
        if block.instrs[0].form is m.JUMP and not block.labels and block.clauses is None and block is not entry:
            if _final(block.succs[0], instead) is not block:
                instead[block] = block.succs[0]
    for block in machine.blocks:
        block.succs = [_final(succ, instead) for succ in block.succs]
    reached = reachable([entry], lambda block: block.succs)
    machine.blocks = [block for block in machine.blocks if block in reached]
    machine.link_blocks()


def _final(block: MachineBlock, instead: dict[MachineBlock, MachineBlock]) -> MachineBlock:
    last = block
    while last in instead:
        last = instead[last]
    if last is not block:
        instead[block] = last
    return last


def _twins(machine: MachineFunction, fuel: Fuel) -> dict[MachineBlock, MachineBlock]:
    """For each short block that repeats another, that other one."""
    first: dict[tuple[object, ...], MachineBlock] = {}
    twins = {}
    for block in machine.blocks[1:]:
        if len(block.instrs) <= LARGEST_MERGED and len(block.succs) < 2 and not block.labels:
            key = (block.clauses, block.entered_with_frame, *block.succs, *(instr.key() for instr in block.instrs))
            if first.setdefault(key, block) is not block and fuel.spend():
                twins[block] = first[key]
                _forget_places(machine, [first[key]])
                first[key].frequency += block.frequency
    return twins


def _forget_places(machine: MachineFunction, shared: list[MachineBlock]) -> None:
    """Drop what a debugger would be told of blocks that now stand for several places in the source."""
    if machine.function.body.debug is not None:
        from lowtide.codegen.debugging.values import forget_places

        for block in shared:
            forget_places(block)


def _copy_dispatch(machine: MachineFunction, fuel: Fuel) -> None:
    for block in machine.blocks:
        is_computed_goto = len(block.succs) > 2 and block.instrs[-1].table is None
        if (
            is_computed_goto
            and not block.has_assembly()
            and len(block.instrs) <= LARGEST_DISPATCH
            and len(block.preds) * len(block.succs) < 1 << 20
        ):
            for pred in block.preds:
                if pred.instrs[-1].form is m.JUMP and pred.has_frame == block.has_frame and fuel.spend():
                    pred.instrs[-1:] = block.instrs
                    pred.succs, pred.chances = block.succs, block.chances


def _ordered(blocks: list[MachineBlock]) -> list[MachineBlock]:
    edges = []
    for block in blocks:
        last = block.instrs[-1].form
        if (
            last is m.JUMP or last.is_call or isinstance(last, m.TextForm)
        ):  # falling through here saves a whole instruction
            edges.append((block.frequency * 1.01, block, block.succs[0]))
        elif last.is_branch:
            pairs = zip(block.succs, block.chances, strict=True)
            edges += [(block.frequency * chance, block, succ) for succ, chance in pairs if succ.id > block.id]
    following: dict[MachineBlock, MachineBlock] = {}
    other_end = {block: block for block in blocks}  # of a chain's first or last block
    followed: set[MachineBlock] = set()
    for weight, pred, succ in sorted(edges, key=lambda edge: -edge[0]):
        is_detour = weight < COLD * max(pred.frequency, succ.frequency)
        if pred not in following and succ not in followed and other_end[pred] is not succ and not is_detour:
            following[pred] = succ
            followed.add(succ)
            head, tail = other_end[pred], other_end[succ]
            other_end[head], other_end[tail] = tail, head
    chains = []
    for block in blocks:
        if block not in followed:
            chains.append([block])
            while chains[-1][-1] in following:
                chains[-1].append(following[chains[-1][-1]])
    warm = set(reachable(blocks[:1], _warm_successors))
    chains[1:] = sorted(chains[1:], key=warm.isdisjoint)
    return [block for chain in chains for block in chain]


def _warm_successors(block: MachineBlock) -> list[MachineBlock]:
    """The successors that no unlikely branch leads to. What only the others reach is cold, even in a hot loop."""
    warm = []
    for succ, chance in zip(block.succs, block.chances, strict=True):
        is_likely = chance * len(block.succs) > COLD or succ.loop_depth < block.loop_depth
        if is_likely and succ.frequency >= COLD / 16:
            warm.append(succ)
    return warm


def _copy_tails(machine: MachineFunction, fuel: Fuel) -> None:
    """Duplicate tails: replace a jump by the few instructions there, if they return or branch to the next block."""
    blocks = machine.blocks
    for block, following in zip(blocks, [*blocks[1:], None], strict=True):
        tail = block.succs[0] if block.instrs[-1].form is m.JUMP and block.frequency > WARM else block
        if tail is block or tail is following or len(tail.instrs) > LARGEST_TAIL or tail.labels or tail.has_assembly():
            continue
        last = tail.instrs[-1].form
        is_plain = tail.has_frame == block.has_frame and not any(
            i.form is m.UNWIND or i.form.is_call for i in tail.instrs
        )
        if is_plain and (last.leaves or (last.is_branch and following in tail.succs)) and fuel.spend():
            block.instrs[-1:] = [instr.copy() for instr in tail.instrs]
            block.succs, block.chances = list(tail.succs), tail.chances
    machine.link_blocks()


def _align_loops(blocks: list[MachineBlock]) -> None:
    """Align a block that is jumped back to much more often than the padding before it would run."""
    placed: set[MachineBlock] = set()
    for index, block in enumerate(blocks):
        if index and block.frequency > 3:
            looping = sum(_flow(pred, block) for pred in block.preds if pred not in placed)
            block.aligned = looping > max(4 * _flow(blocks[index - 1], block), block.frequency / 2)
        placed.add(block)


def _flow(pred: MachineBlock, succ: MachineBlock) -> float:
    if len(pred.succs) > 2:
        return 0.0
    return sum(pred.frequency * chance for block, chance in zip(pred.succs, pred.chances, strict=True) if block is succ)
