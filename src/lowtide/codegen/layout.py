"""Put the blocks in order, so that the likely successor follows, after Pettis and Hansen.

Before that, blocks that only jump are skipped, equal exits and tails are merged, and a computed goto is copied
into its predecessors, where each copy is predicted by itself. Afterwards, so is a short block that would
otherwise be jumped to.
"""

from operator import itemgetter
from typing import Final

from lowtide.codegen import machine as m
from lowtide.codegen.machine import MachineBlock, MachineFunction
from lowtide.codegen.tail_merging import merge_tails
from lowtide.ir.fuel import Fuel

COLD: Final = 0.004
LARGEST_DISPATCH: Final = 14
LARGEST_MERGED: Final = 24
LARGEST_TAIL: Final = 4
WARM: Final = 0.1


def lay_out(machine: MachineFunction, fuel: Fuel) -> None:
    if len(machine.blocks) > 1:
        _skip_jumps(machine, {})
    if len(machine.blocks) == 1 or fuel.is_spent:
        return
    has_copied, twins = _copy_dispatch(machine, fuel), _twins(machine, fuel)
    if has_copied or twins:
        _skip_jumps(machine, twins)
    if tails := merge_tails(machine, fuel):
        _forget_places(machine, tails)
        _skip_jumps(machine, {})
    if fuel.spend():
        machine.blocks = _ordered(machine.blocks)
        _copy_tails(machine, fuel)
        _align_loops(machine.blocks)


def _skip_jumps(machine: MachineFunction, instead: dict[MachineBlock, MachineBlock]) -> None:
    """Send edges past the blocks that only jump, or to those given instead. What is then unreachable is dropped."""
    entry = machine.blocks[0]
    for block in reversed(machine.blocks):
        block.preds = []
        if block.instrs[0].form is m.JUMP and not block.labels and block.clauses is None and block is not entry:
            if _final(block.succs[0], instead) is not block:
                instead[block] = block.succs[0]
    reached = [entry]
    for block in reached:
        index = 0
        for succ in block.succs:
            if succ in instead:
                succ = block.succs[index] = _final(succ, instead)
            if not succ.preds:
                reached.append(succ)
            succ.preds.append(block)
            index += 1
    machine.blocks = [block for block in machine.blocks if block.preds or block is entry]


def _final(block: MachineBlock, instead: dict[MachineBlock, MachineBlock]) -> MachineBlock:
    last = block
    while last in instead:
        last = instead[last]
    if last is not block:
        instead[block] = last
    return last


def _twins(machine: MachineFunction, fuel: Fuel) -> dict[MachineBlock, MachineBlock]:
    """For each short block that repeats another, that other one."""
    alike: dict[tuple[object, ...], list[MachineBlock]] = {}  # at a glance
    for block in machine.blocks[1:]:
        if len(block.succs) < 2 and len(block.instrs) <= LARGEST_MERGED and not block.labels:
            opening, succ = block.instrs[0], block.succs[0] if block.succs else None
            alike.setdefault((succ, len(block.instrs), opening.form, opening.immediate), []).append(block)
    twins = {}
    for group in [group for group in alike.values() if len(group) > 1]:
        first: dict[tuple[object, ...], MachineBlock] = {}
        for block in group:
            key = (block.clauses, block.entered_with_frame, *[instr.key() for instr in block.instrs])
            if (twin := first.setdefault(key, block)) is not block and fuel.spend():
                twins[block] = twin
                _forget_places(machine, [twin])
                twin.frequency += block.frequency
    return twins


def _forget_places(machine: MachineFunction, shared: list[MachineBlock]) -> None:
    """Drop what a debugger would be told of blocks that now stand for several places in the source."""
    if machine.function.body.debug is not None:
        from lowtide.codegen.debugging.values import forget_places

        for block in shared:
            forget_places(block)


def _copy_dispatch(machine: MachineFunction, fuel: Fuel) -> bool:
    """Copy each short computed goto into its predecessors, and say whether there were any."""
    has_copied = False
    for block in machine.blocks:
        if len(block.succs) <= 2 or block.instrs[-1].table is not None or len(block.instrs) > LARGEST_DISPATCH:
            continue
        if not block.has_assembly() and len(block.preds) * len(block.succs) < 1 << 20:
            for pred in block.preds:
                if pred.instrs[-1].form is m.JUMP and pred.has_frame == block.has_frame and fuel.spend():
                    pred.instrs[-1:] = block.instrs
                    pred.succs, pred.chances, has_copied = block.succs, block.chances, True
    return has_copied


def _falling_edges(blocks: list[MachineBlock]) -> list[tuple[float, MachineBlock, MachineBlock]]:
    """The edges that might fall through, the most often taken first."""
    edges = []
    for block in blocks:
        last = block.instrs[-1].form
        if last.is_branch:
            for way in (0, 1):
                if block.succs[way].id > block.id:
                    edges.append((block.frequency * block.chances[way], block, block.succs[way]))
        elif last is m.JUMP or last.is_call or isinstance(last, m.TextForm):
            edges.append((block.frequency * 1.01, block, block.succs[0]))  # which saves a whole instruction
    edges.sort(key=itemgetter(0), reverse=True)
    return edges


def _ordered(blocks: list[MachineBlock]) -> list[MachineBlock]:
    following: dict[MachineBlock, MachineBlock] = {}
    other_end: dict[MachineBlock, MachineBlock] = {}  # of a chain's first or last block, unless it is alone
    followed: set[MachineBlock] = set()
    for weight, pred, succ in _falling_edges(blocks):
        if pred in following or succ in followed or weight < COLD * pred.frequency or weight < COLD * succ.frequency:
            continue
        head, tail = other_end.get(pred, pred), other_end.get(succ, succ)
        if head is not succ:
            following[pred] = succ
            followed.add(succ)
            other_end[head], other_end[tail] = tail, head
    warm = _warm_blocks(blocks[0])
    order: list[MachineBlock] = []
    cold: list[MachineBlock] = []
    for block in blocks:
        if block not in followed:
            chain = [block]
            while chain[-1] in following:
                chain.append(following[chain[-1]])
            (cold if warm.isdisjoint(chain) else order).extend(chain)
    return order + cold


def _warm_blocks(entry: MachineBlock) -> set[MachineBlock]:
    """The blocks that are reached with no unlikely branch. The others are cold, even in a hot loop."""
    warm, pending = {entry}, [entry]
    for block in pending:
        index = 0
        for succ in block.succs:
            if succ not in warm and succ.frequency >= COLD / 16:
                if block.chances[index] * len(block.succs) > COLD or succ.loop_depth < block.loop_depth:
                    warm.add(succ)
                    pending.append(succ)
            index += 1
    return warm


def _copy_tails(machine: MachineFunction, fuel: Fuel) -> None:
    """Duplicate tails: replace a jump by the few instructions there, if they return or branch to the next block."""
    blocks, has_copied = machine.blocks, False
    for block, following in zip(blocks, [*blocks[1:], None], strict=True):
        if block.instrs[-1].form is not m.JUMP or block.frequency <= WARM or block.succs[0] is following:
            continue
        tail = block.succs[0]
        if tail is block or len(tail.instrs) > LARGEST_TAIL or tail.labels or tail.has_frame != block.has_frame:
            continue
        last = tail.instrs[-1].form
        if (last.leaves or (last.is_branch and following in tail.succs)) and _is_plain(tail) and fuel.spend():
            block.instrs[-1:] = [instr.copy() for instr in tail.instrs]
            block.succs, block.chances, has_copied = list(tail.succs), tail.chances, True
    if has_copied:
        machine.link_blocks()


def _is_plain(block: MachineBlock) -> bool:
    return not block.has_assembly() and not any(x.form is m.UNWIND or x.form.is_call for x in block.instrs)


def _align_loops(blocks: list[MachineBlock]) -> None:
    """Align a block that is jumped back to much more often than the padding before it would run."""
    placed: set[MachineBlock] = set()
    for index, block in enumerate(blocks):
        if index and block.frequency > 3:
            looping = 0.0
            for pred in block.preds:
                looping += 0.0 if pred in placed else _flow(pred, block)
            block.aligned = looping > block.frequency / 2 and looping > 4 * _flow(blocks[index - 1], block)
        placed.add(block)


def _flow(pred: MachineBlock, succ: MachineBlock) -> float:
    if len(pred.succs) > 2:
        return 0.0
    return sum([pred.frequency * chance for to, chance in zip(pred.succs, pred.chances, strict=True) if to is succ])
