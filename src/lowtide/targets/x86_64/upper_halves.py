"""Put `vzeroupper` before each call and each return that 256- or 512-bit code may reach.

Legacy SSE code runs slowly while the upper parts of the vector registers are in use. A call or a return that passes a
wide vector has that vector's size, and is left alone. Linear in the code.
"""

from typing import Final

from lowtide.codegen.machine import Instr, MachineBlock, MachineFunction
from lowtide.ir.walks import reachable
from lowtide.targets.x86_64.instructions import FORMS

_XMM_SIZE: Final = 16


def clear_upper_halves(machine: MachineFunction) -> None:
    wide = [block for block in machine.blocks if _has_wide_vectors(block)]
    seeds = [succ for block in wide if _ends_dirty(block, False) for succ in block.succs]
    entered_dirty = set(reachable(seeds, lambda block: block.succs if _ends_dirty(block, True) else []))
    for block in entered_dirty.union(wide):
        is_dirty, code = block in entered_dirty, []
        for instr in block.instrs:
            if is_dirty and _hands_over(instr):
                code.append(Instr(FORMS["VZEROUPPER"], [], []))
                code[-1].line = instr.line
            is_dirty = _is_dirty_after(instr, is_dirty)
            code.append(instr)
        block.instrs = code


def _has_wide_vectors(block: MachineBlock) -> bool:
    for instr in block.instrs:
        if instr.size > _XMM_SIZE:
            return True
    return False


def _hands_over(instr: Instr) -> bool:
    """Whether it goes to other code, and passes no wide vector."""
    return (instr.form.is_call or instr.form.leaves) and instr.size <= _XMM_SIZE


def _is_dirty_after(instr: Instr, is_dirty: bool) -> bool:
    return instr.size > _XMM_SIZE or (is_dirty and not _hands_over(instr))


def _ends_dirty(block: MachineBlock, is_dirty: bool) -> bool:
    for instr in block.instrs:
        is_dirty = _is_dirty_after(instr, is_dirty)
    return is_dirty
