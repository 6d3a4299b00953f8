"""Lay out the frame, and write the prologue and the epilogues.

From the top down: the stack arguments, the saved registers, the frame record, the locals and the
outgoing arguments. A function that makes calls has a frame record, which x29 points at and the
unwinder starts from. The locals are addressed from sp, unless the function moves it.
"""

from lowtide.codegen.frame import unwind
from lowtide.codegen.machine import Address, FrameObject, Instr, MachineFunction, based
from lowtide.ir.fuel import Fuel
from lowtide.ir.layout import align_up
from lowtide.ir.requests import BRANCH_TARGETS, SIGNED_RETURNS, value_of
from lowtide.ir.types import Type
from lowtide.objects.model import Unwind
from lowtide.targets.aarch64.immediates import is_access_offset
from lowtide.targets.aarch64.instructions import INSTRUCTIONS
from lowtide.targets.aarch64.macros import add_offset, make, move, move_constant, probe
from lowtide.targets.aarch64.peepholes import pair_accesses
from lowtide.targets.aarch64.registers import (
    ADDRESS_SCRATCH,
    CYCLE_SCRATCH,
    DWARF_SP,
    FP,
    LR,
    MEMORY_SCRATCH,
    SP,
    ZR,
    V,
)
from lowtide.targets.risc.frame import RiscFrame

_PACIASP, _AUTIASP, _AUTIA1716 = 25, 29, 12  # hints, so that a processor without them does nothing


class AArch64Frame(RiscFrame):
    def __init__(self, machine: MachineFunction, fuel: Fuel) -> None:
        super().__init__(machine, fuel)
        self.instructions, self.first_float, self.memory_scratch = INSTRUCTIONS, V[0], MEMORY_SCRATCH
        self._has_record = machine.makes_calls or machine.needs_frame_pointer
        signing = value_of(machine.function.attributes, SIGNED_RETURNS)
        self._signs_return = self._has_record and signing not in (None, "none")
        # A call is said to clobber the half-preserved registers when they might hold quads. That needs no saving,
        # but a jump into STG code, which clobbers the preserved integers too, really does lose them.
        loses_all = any(register < V[0] and register in self.clobbered for register in self.saved)
        kept = ([FP, LR] if self._has_record else []) + [x for x in self.saved if loses_all or x in self.defined]
        banks = [r for r in kept if r < V[0]], [r for r in kept if r >= V[0]]
        self._pairs = [bank[start : start + 2] for bank in banks for start in range(0, len(bank), 2)]
        self._saved_size = 16 * len(self._pairs)
        self._outgoing = align_up(machine.outgoing_size, 16)
        self._locals_size = self._outgoing + align_up(self.locals_size, 16)

    def prepare_saves(self) -> None:
        """Save the scratch registers too, in a convention that preserves them."""
        if MEMORY_SCRATCH in self.machine.preserved:
            self.defined.update(V[30:])
            self.saved = sorted({*self.saved, *V[30:]})

    def locals_grow_downwards(self) -> bool:
        return SP in self.defined

    def locate(self, item: FrameObject) -> tuple[int, int]:
        if item is self.machine.outgoing:
            return SP, 0
        if self.uses_spill_area:
            return SP, self._outgoing + item.offset
        if item is self.machine.incoming:
            return (FP, self._saved_size) if self._has_record else (SP, self._saved_size + self._locals_size)
        return (FP, item.offset) if SP in self.defined else (SP, self._outgoing + item.offset)

    def dwarf_register(self, register: int, type_: Type) -> int | None:
        return DWARF_SP if register == SP else None if register == ZR else register

    def from_top(self, item: FrameObject) -> int | None:
        base, offset = self.locate(item)
        return offset - self._saved_size - (self._locals_size if base == SP else 0)

    def prologue(self) -> list[Instr]:
        code = [
            _transfer("ST", pair, SP, based(16 * index) if index else based(-self._saved_size, "pre"))
            for index, pair in enumerate(self._pairs)
        ]
        if code:
            code.insert(1, unwind("def_cfa_offset", self._saved_size))
        if self._has_record:
            code += [*move(FP, SP), unwind("def_cfa_register", FP)]
        code += [unwind("offset", register, offset) for register, offset in self._saved_places()]
        if self.needs_probes(self._locals_size):
            code += [*move_constant(ADDRESS_SCRATCH, self._locals_size), *probe()]
        if self._locals_size:
            code += add_offset(SP, SP, -self._locals_size)
            code += [] if self._has_record else [unwind("def_cfa_offset", self._saved_size + self._locals_size)]
        return self._toggle_signature(_PACIASP) + code

    def _toggle_signature(self, hint: int) -> list[Instr]:
        """Sign the return address or authenticate it, and tell the unwinder so."""
        return [make("HINT", [], [], immediate=hint), unwind("negate_ra_state")] if self._signs_return else []

    def _saved_places(self) -> list[tuple[int, int]]:
        """Each saved register, with its offset from the caller's stack pointer."""
        return [
            (register, 16 * index + 8 * half - self._saved_size)
            for index, pair in enumerate(self._pairs)
            for half, register in enumerate(pair)
        ]

    def epilogue(self, leaving: Instr) -> list[Instr]:
        passed, shift = self.handed_over(leaving)
        if passed or shift:
            return [*self._hand_over(passed, shift), *self.leave(leaving)]
        code = []
        if self._locals_size or SP in self.defined:
            code += move(SP, FP) if self._has_record else add_offset(SP, SP, self._locals_size)
            code += [] if self._has_record else [unwind("def_cfa_offset", self._saved_size)]
        for index, pair in reversed(list(enumerate(self._pairs))):
            code.append(_transfer("LD", pair, SP, based(16 * index) if index else based(self._saved_size, "post")))
        if self._pairs:
            code += [unwind(state.directive, *state.operands) for state in self._saved_state(has_frame=False)]
        return [*code, *self._toggle_signature(_AUTIASP), *self.leave(leaving)]

    def leave(self, leaving: Instr) -> list[Instr]:
        """Jump through x16 where branch targets are checked, since only it and x17 may lead to a function's entry."""
        if leaving.form.name != "TAIL_CALL_indirect" or BRANCH_TARGETS not in self.machine.function.attributes:
            return [leaving]
        callee, leaving.uses[0] = leaving.uses[0], ADDRESS_SCRATCH
        return [*move(ADDRESS_SCRATCH, callee), leaving]

    def _hand_over(self, size: int, shift: int) -> list[Instr]:
        """Move the outgoing arguments up to `shift` bytes above where this function's began, and sp with them.

        They may land on the saved registers, so those are read first.
        """
        top = CYCLE_SCRATCH
        code = [*add_offset(top, *self.locate(self.machine.incoming)), unwind("def_cfa", top, 0)]
        code += [
            _transfer("LD", pair, top, based(16 * index - self._saved_size)) for index, pair in enumerate(self._pairs)
        ]
        code += [unwind("restore", register) for register, _ in self._saved_places()]
        if self._signs_return:  # sp is not yet what it was signed with, so this checks x17 against x16
            code += [*move(ADDRESS_SCRATCH, top), unwind("def_cfa", ADDRESS_SCRATCH, 0), *move(top, LR)]
            code += [make("HINT", [], [], immediate=_AUTIA1716), *move(LR, top), unwind("negate_ra_state")]
            code += [*move(top, ADDRESS_SCRATCH), unwind("def_cfa", top, 0)]
        for offset in reversed(range(0, size, 16)):
            step = min(size - offset, 16)  # what lies past the last argument may be the caller's
            code += self.materialise(make("FLDR", [MEMORY_SCRATCH], [SP], step, address=based(offset)))
            code += self.materialise(make("FSTR", [], [MEMORY_SCRATCH, top], step, address=based(shift + offset)))
        return code + add_offset(SP, top, shift)

    def unwind_state(self, has_frame: bool) -> list[Unwind]:
        return self._saved_state(has_frame) + ([Unwind("negate_ra_state")] if self._signs_return else [])

    def _saved_state(self, has_frame: bool) -> list[Unwind]:
        """Tell the unwinder where the caller's registers are, inside the frame or outside it."""
        places = self._saved_places()
        if not has_frame:
            return [Unwind("def_cfa", (DWARF_SP, 0)), *(Unwind("restore", (register,)) for register, _ in places)]
        top = (FP, self._saved_size) if self._has_record else (DWARF_SP, self._saved_size + self._locals_size)
        return [Unwind("def_cfa", top), *(Unwind("offset", place) for place in places)]

    def reclaim(self, size: int) -> list[Instr]:
        return add_offset(SP, SP, -size) if SP in self.defined else add_offset(SP, FP, -self._locals_size)

    def finish(self, instrs: list[Instr]) -> list[Instr]:
        return pair_accesses(super().finish(instrs), self.fuel)

    def move(self, to: int, source: int, size: int) -> list[Instr]:
        return move(to, source) if to < V[0] else [make("MOV_vector", [to], [source])]

    def within_reach(self, access: Instr, address: Address) -> list[Instr]:
        if is_access_offset(address.offset, access.size):
            return [access]
        near = 0 if address.offset % access.size else address.offset & 0xFFF
        code = add_offset(ADDRESS_SCRATCH, access.uses[-1], address.offset - near)
        access.uses[-1], access.address = ADDRESS_SCRATCH, based(near)
        return [*code, access]


def _transfer(direction: str, registers: list[int], base: int, address: Address) -> Instr:
    """Save or restore one or two registers of a bank."""
    name = ("F" if registers[0] >= V[0] else "") + direction + ("P" if len(registers) == 2 else "R")
    defs, uses = (list(registers), [base]) if direction == "LD" else ([], [*registers, base])
    return make(name, defs, uses, address=address)
