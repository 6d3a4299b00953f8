"""Lay out the frame, and write the prologue and the epilogues.

From the top down: the locals, the outgoing arguments, the homes of the six argument registers, and room
for the window. A function that needs none of it, and few registers, runs in its caller's window. STG code
runs in the window of the C function that entered it, and uses the offset table that that function found.
"""

from typing import Final

from lowtide.codegen.frame import unwind
from lowtide.codegen.machine import Address, FrameObject, Instr, MachineBlock, MachineFunction, based
from lowtide.ir.arithmetic import fits_signed
from lowtide.ir.fuel import Fuel
from lowtide.ir.layout import align_up
from lowtide.ir.types import F32, F64, Type
from lowtide.objects.model import Unwind
from lowtide.targets.risc.frame import RiscFrame
from lowtide.targets.sparcv9 import registers as r
from lowtide.targets.sparcv9.delay_slots import fill_delay_slots
from lowtide.targets.sparcv9.instructions import INSTRUCTIONS
from lowtide.targets.sparcv9.macros import (
    NEED_THE_OFFSET_TABLE,
    add_offset,
    find_offset_table,
    make,
    move_constant,
    probe,
)
from lowtide.targets.sparcv9.registers import ADDRESS_SCRATCH, BIAS, FP, INS, OUTS, SHADOWS, SP, ZERO

_RESERVED: Final = r.WINDOW_SIZE + r.ARGUMENT_HOMES
_ARGUMENTS: Final = BIAS + _RESERVED


class SparcFrame(RiscFrame):
    def __init__(self, machine: MachineFunction, fuel: Fuel) -> None:
        super().__init__(machine, fuel)
        self.instructions, self.first_float, self.memory_scratch = INSTRUCTIONS, r.FIRST_FLOAT, r.MEMORY_SCRATCH
        instrs = [instr for block in machine.blocks for instr in block.instrs]
        self._size = _RESERVED + align_up(machine.outgoing_size, 16) + align_up(self.locals_size, 16)
        self._names_symbols = any(instr.form in NEED_THE_OFFSET_TABLE for instr in instrs)
        needs_window = (
            machine.makes_calls
            or self._size > _RESERVED
            or self._names_symbols
            or (machine.pops_arguments and machine.stack_arguments_size > 0)
            or "frame-pointer" in machine.function.attributes
        )
        self._outs = None if self.uses_spill_area or needs_window else _move_to_the_outs(instrs, fuel)
        self._has_window = self._outs is None
        self._written_early: frozenset[int] = frozenset()  # in a delay slot, on a path that did not ask for it

    def locals_grow_downwards(self) -> bool:
        return not self.uses_spill_area

    def locate(self, item: FrameObject) -> tuple[int, int]:
        if item is self.machine.outgoing:
            return SP, _ARGUMENTS
        if self.uses_spill_area:
            return SP, _ARGUMENTS + align_up(self.machine.outgoing_size, 16) + item.offset
        if item is self.machine.incoming:
            return FP if self._has_window else SP, _ARGUMENTS
        return FP, BIAS + item.offset

    def dwarf_register(self, register: int, type_: Type) -> int | None:
        if register >= r.FIRST_FLOAT:  # see Note [Float registers]
            return {F32: register + 1, F64: register}.get(type_)
        if self._outs is None or not OUTS[0] <= register <= INS[-1] or register == SP:
            return register
        return self._outs.get(register)

    def unreliable_registers(self, block: MachineBlock) -> frozenset[int]:
        """Those that are written in a delay slot, and so sooner or later than the allocator had it."""
        moved = self._written_early.union(*[instr.delayed.defs for instr in block.instrs if instr.delayed is not None])
        return moved if self._outs is None else moved.union([old for old, new in self._outs.items() if new in moved])

    def prologue(self) -> list[Instr]:
        if not self._has_window:
            return []
        code = [*move_constant(ADDRESS_SCRATCH, self._size), *probe()] if self.needs_probes(self._size) else []
        code += add_offset(SP, SP, -self._size, "SAVE")
        code += [unwind("def_cfa_register", FP), unwind("window_save"), unwind("register", r.LINK, r.RETURN_ADDRESS)]
        return code + find_offset_table() if self._names_symbols else code

    def epilogue(self, leaving: Instr) -> list[Instr]:
        passed, shift = self.handed_over(leaving)
        if passed or shift:
            return [*self._hand_over(passed, shift), leaving]
        return [make("RESTORE", [ZERO], [ZERO, ZERO]), leaving] if self._has_window else [leaving]

    def _hand_over(self, size: int, shift: int) -> list[Instr]:
        """Move the outgoing arguments up to `shift` bytes above where this function's began, and %sp with them.

        They may land where the caller's window would be saved. So that window comes back first, and is
        lent this frame until they are in place.
        """
        top, carrier = r.CYCLE_SCRATCH, r.GLOBALS[3]
        code = [*add_offset(top, FP, shift), make("RESTORE", [SP], [SP, ZERO])]
        for offset in reversed(range(_ARGUMENTS, _ARGUMENTS + size, 8)):
            code += self.materialise(make("LDR", [carrier], [SP], address=based(offset)))
            code += self.materialise(make("STR", [], [carrier, top], address=based(offset)))
        return [*code, make("MOV", [SP], [top])]

    def unwind_state(self, has_frame: bool) -> list[Unwind]:
        return []  # every block has the frame

    def reclaim(self, size: int) -> list[Instr]:
        return add_offset(SP, SP, -size) if SP in self.defined else add_offset(SP, FP, -self._size)

    def finish(self, instrs: list[Instr]) -> list[Instr]:
        """Finish the code. After a call, find the offset table again if a `longjmp` may have spoilt the locals."""
        if self.machine.calls_setjmp and self._names_symbols:
            for index in reversed(range(len(instrs) - 1)):
                if instrs[index].form.is_call:
                    instrs[index + 1 : index + 1] = find_offset_table()
        return super().finish(instrs)

    def after_layout(self) -> None:
        self._written_early = fill_delay_slots(self.machine, self.locals_size > 0 or SP in self.defined, self.fuel)

    def move(self, to: int, source: int, size: int) -> list[Instr]:
        if to < r.FIRST_FLOAT:
            return [make("MOV", [to], [source])]
        code = [make("FMOV", [to], [source])]
        if size > 8 and to in SHADOWS and source in SHADOWS:
            code.append(make("FMOV", [SHADOWS[to]], [SHADOWS[source]]))
        return code

    def within_reach(self, access: Instr, address: Address) -> list[Instr]:
        if access.size > 8:
            return self._in_halves(access, address)
        if fits_signed(address.offset, 13):
            return [access]
        access.uses.append(ADDRESS_SCRATCH)
        access.address = based(0)
        access.address.scale = 1
        return [*move_constant(ADDRESS_SCRATCH, address.offset), access]

    def _in_halves(self, access: Instr, address: Address) -> list[Instr]:
        """Split a quad's access in two; see Note [Float registers].

        A double with no shadow is on its way to or from a slot that is quad-sized, and needs only one.
        """
        high, low = access.copy(), access.copy()
        high.size, low.size, low.address = 8, 8, based(address.offset + 8)
        operands = low.defs or low.uses
        if operands[0] not in SHADOWS:
            return self.materialise(high)
        operands[0] = SHADOWS[operands[0]]
        return self.materialise(high) + self.materialise(low)


def _move_to_the_outs(instrs: list[Instr], fuel: Fuel) -> dict[int, int] | None:
    """Rename a function's registers to do without a window, if they fit. Gives their new names."""
    used = {name for instr in instrs for name in (*instr.defs, *instr.uses) if OUTS[0] <= name <= INS[-1]}
    if len(used) > 6 or used & {SP, FP, r.RETURN_ADDRESS} or not fuel.spend():
        return None
    names = {name: name - r.WINDOW_SHIFT for name in used if name in INS}
    free = [name for name in OUTS[:6] if name not in names.values()]
    names |= zip(sorted(used - names.keys()), free, strict=False)
    for instr in instrs:
        instr.defs = [names.get(name, name) for name in instr.defs]
        instr.uses = [names.get(name, name) for name in instr.uses]
    return names
