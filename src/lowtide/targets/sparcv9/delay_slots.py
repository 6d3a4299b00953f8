"""Fill the delay slots of laid-out code.

A slot takes an earlier instruction that nothing in between depends on. Failing that, a conditional
branch takes the first instruction of one of its successors, and a way out takes the `restore`.
"""

from typing import Final

from lowtide.codegen import machine as m
from lowtide.codegen.emit import is_inverted
from lowtide.codegen.machine import Instr, MachineBlock, MachineFunction
from lowtide.ir.fuel import Fuel
from lowtide.targets.risc.forms import WordForm
from lowtide.targets.sparcv9.fields import ANNULS, UNLIKELY
from lowtide.targets.sparcv9.instructions import DELAYS, IMMOVABLE, SETS_FLAGS, TESTS_FLAGS, TOUCHES_MEMORY
from lowtide.targets.sparcv9.macros import make
from lowtide.targets.sparcv9.registers import ADDRESS_SCRATCH, FP, INS, LINK, OUTS, SP, WINDOW_SHIFT, ZERO

LOOK_BACK: Final = 6  # instructions
LOOK_AHEAD: Final = 3  # blocks
LONGEST_LOOK: Final = 200  # instructions of each

_FLAGS, _MEMORY = -1, -2  # these stand beside the registers in what an instruction reads and writes
_TARGET_REGISTERS: Final = {"CALL": 0, "CALL_indirect": 1, "RETURN": 0, "TAIL_CALL_indirect": 1}


def fill_delay_slots(machine: MachineFunction, has_locals: bool, fuel: Fuel) -> frozenset[int]:
    """Fill every slot. Gives the registers that one now writes on a path where they are dead."""
    blocks = machine.blocks
    for block in blocks:
        block.instrs = _fill_from_before(block.instrs, fuel)
    skipping = []
    written_early: set[int] = set()
    for block, following in zip(blocks, [*blocks[1:], None], strict=True):
        if block.instrs[-1].form.is_branch:
            branch, taken = block.instrs[-1], int(is_inverted(block, following))
            was_empty = branch.delayed is None
            if _fill_branch(block, taken, fuel):
                skipping.append((block.succs, taken))
            elif was_empty and branch.delayed is not None and not branch.immediate & ANNULS:
                written_early.update(branch.delayed.defs)
    _skip_first_instructions(machine, skipping)
    for block in machine.blocks:
        if block.instrs[-1].form.leaves and block.instrs[-1].delayed is None:
            _fill_exit(block.instrs, has_locals, fuel)
    return frozenset(written_early)


def _traits(instr: Instr) -> int:
    return instr.form.traits if isinstance(instr.form, WordForm) else IMMOVABLE


def _is_movable(instr: Instr) -> bool:
    return not _traits(instr) & (IMMOVABLE | DELAYS) and SP not in instr.defs


def _reads(instr: Instr) -> set[int]:
    """The registers that an instruction reads, and the flags if it does."""
    return {*instr.uses, _FLAGS} if _traits(instr) & TESTS_FLAGS else set(instr.uses)


def _writes(instr: Instr) -> set[int]:
    """What an instruction changes. A load counts as changing memory, which keeps all accesses in order."""
    traits = _traits(instr)
    others = [place for place, trait in ((_FLAGS, SETS_FLAGS), (_MEMORY, TOUCHES_MEMORY)) if traits & trait]
    return {*instr.defs, *others}


def _fill_from_before(instrs: list[Instr], fuel: Fuel) -> list[Instr]:
    """Fill a block's slots with earlier instructions. A branch's or an exit's may stay empty for now."""
    code: list[Instr] = []
    for instr in instrs:
        if instr.form.traits & DELAYS and instr.delayed is None:
            instr = instr.copy()  # the copies of a computed goto share theirs
            if instr.form.name != "TAIL_CALL":
                instr.delayed = _take_independent(code, instr, fuel)
            if instr.delayed is None and not instr.form.is_branch and not instr.form.leaves:
                instr.delayed = make("NOP", [], [])
        code.append(instr)
    return code


def _take_independent(code: list[Instr], jump: Instr, fuel: Fuel) -> Instr | None:
    """Remove and give an instruction that can move down into a jump's slot.

    Arguments and results are not read until the slot has run, but where to go is, and a call sets the link.
    """
    count = _TARGET_REGISTERS.get(jump.form.name)
    read = _reads(jump) if count is None else set(jump.uses[:count])
    written = {LINK} if jump.form.is_call else set()
    for index in reversed(range(max(len(code) - LOOK_BACK, 0), len(code))):
        candidate = code[index]
        if not _is_movable(candidate):
            break
        reads, writes = _reads(candidate), _writes(candidate)
        if not writes & (read | written) and not reads & written:
            return code.pop(index) if fuel.spend() else None
        read, written = read | reads, written | writes
    return None


def _fill_branch(block: MachineBlock, taken: int, fuel: Fuel) -> bool:
    """Fill a branch's slot from a successor. Say whether it repeats the target's first instruction, to be skipped."""
    branch, target, other = block.instrs[-1], block.succs[taken], block.succs[1 - taken]
    branch.immediate = UNLIKELY if block.chances[taken] < 0.5 else 0
    if branch.delayed is not None:
        return False
    if _can_spare_first(target) and fuel.spend():
        branch.delayed = target.instrs.pop(0)
        branch.immediate |= ANNULS
    elif _can_spare_first(other) and _is_harmless(other.instrs[0], target) and fuel.spend():
        branch.delayed = other.instrs.pop(0)
    elif len(target.preds) > 1 and target is not other and _is_movable(target.instrs[0]) and fuel.spend():
        branch.delayed = target.instrs[0]
        branch.immediate |= ANNULS
        return True
    else:
        branch.delayed = make("NOP", [], [])
    return False


def _can_spare_first(block: MachineBlock) -> bool:
    """Whether a block's first instruction may move to the end of its only predecessor."""
    return len(block.preds) == 1 and not block.labels and _is_movable(block.instrs[0])


def _is_harmless(instr: Instr, before: MachineBlock) -> bool:
    """Whether an instruction may run ahead of a block that does not want it. It must not trap or raise a flag."""
    if _traits(instr) & TOUCHES_MEMORY or instr.form.name.startswith(("F", "UDIV", "SDIV")):
        return False
    return all(_is_dead(name, before, LOOK_AHEAD) for name in instr.defs)


def _is_dead(register: int, block: MachineBlock, depth: int) -> bool:
    """Whether a register is sure to be written before it is read, from the start of a block."""
    for instr in block.instrs[:LONGEST_LOOK]:
        if register in instr.uses or (instr.delayed is not None and register in instr.delayed.uses):
            return False
        if register in instr.defs or register in instr.clobbers:
            return True
    if len(block.instrs) > LONGEST_LOOK or len(block.succs) > (2 if depth else 0):
        return False
    return all(_is_dead(register, succ, depth - 1) for succ in block.succs)


def _skip_first_instructions(machine: MachineFunction, edges: list[tuple[list[MachineBlock], int]]) -> None:
    """Split each edge's target after its first instruction, and lead the edge to the rest."""
    rests: dict[MachineBlock, MachineBlock] = {}
    first_id = max(block.id for block in machine.blocks) + 1
    for succs, index in edges:
        head = succs[index]
        if head not in rests:
            rest = rests[head] = MachineBlock(first_id + len(rests), head.frequency, head.loop_depth)
            rest.instrs, rest.succs, rest.chances = head.instrs[1:], head.succs, head.chances
            rest.entered_with_frame = True
            head.instrs, head.succs, head.chances = [head.instrs[0], Instr(m.JUMP, [], [])], [rest], [1.0]
        succs[index] = rests[head]
    machine.blocks = [part for block in machine.blocks for part in (block, rests.get(block)) if part is not None]
    machine.link_blocks()


def _fill_exit(code: list[Instr], has_locals: bool, fuel: Fuel) -> None:
    """Fill the slot of a return or a tail call, with the `restore` if there is one."""
    leaving = code.pop()
    name = leaving.form.name
    if code and code[-1].form.name == "RESTORE":
        restore = code.pop()
        last = code[-1] if code and _is_movable(code[-1]) else None
        if last and (merged := _as_restore(last)) and fuel.spend():
            restore = merged
            code.pop()
        elif last and name == "RETURN" and (moved := _in_callers_window(last, has_locals)) and fuel.spend():
            code[-1] = _with_slot(leaving, "RETURN_and_restore", moved)
            return
        code.append(_with_slot(leaving, "RETURN_from_window" if name == "RETURN" else name, restore))
    elif name == "TAIL_CALL":  # only a call reaches far enough, and it overwrites the return address
        code += [
            make("MOV", [ADDRESS_SCRATCH], [LINK]),
            _with_slot(leaving, name, make("MOV", [LINK], [ADDRESS_SCRATCH])),
        ]
    else:
        code.append(_with_slot(leaving, name, make("NOP", [], [])))


def _with_slot(leaving: Instr, name: str, delayed: Instr) -> Instr:
    """A way out of the function, in another form and with its slot filled."""
    jump = make(name, [], leaving.uses, address=leaving.address)
    jump.line, jump.delayed = leaving.line, delayed
    return jump


def _as_restore(instr: Instr) -> Instr | None:
    """The `restore` that also does a last addition or move, from the old window into the new, if one can."""
    operation, suffix, _ = instr.form.name.partition("_i")
    if operation not in ("ADD", "MOV") or instr.defs[0] not in INS:
        return None
    uses = instr.uses if operation == "ADD" else [ZERO, *instr.uses]
    return make("RESTORE" + suffix, [instr.defs[0] - WINDOW_SHIFT], uses, 8, instr.immediate)


def _in_callers_window(instr: Instr, has_locals: bool) -> Instr | None:
    """The same instruction after a `return`, which leaves it the globals, the floats and what were the ins."""
    if any(OUTS[0] <= name < INS[0] or name == FP for name in (*instr.defs, *instr.uses)):
        return None
    # An access might point into the frame, which a signal may now overwrite.
    if has_locals and _traits(instr) & TOUCHES_MEMORY:
        return None
    moved = instr.copy()
    moved.defs = [x - WINDOW_SHIFT if x in INS else x for x in instr.defs]
    moved.uses = [x - WINDOW_SHIFT if x in INS else x for x in instr.uses]
    return moved
