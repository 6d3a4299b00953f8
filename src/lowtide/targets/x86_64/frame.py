"""The frame, and the last touches to allocated code.

From the top down: the stack arguments, the return address, the saved registers, the locals and the
outgoing arguments. Everything is addressed from rsp, unless the stack moves or the function asks for
a frame pointer; then rbp is saved first, and the locals are addressed from it.

Spill slots of 32 or 64 bytes are aligned where rbp can be spared and the stack does not move: rsp is rounded down,
and only the stack arguments are addressed from rbp. Elsewhere they are unaligned, which AVX allows.
A function that cannot trust its caller's stack rounds rsp down too, and copies it to a base pointer if it may move.

STG code runs with rsp as it is at a C function's entry, eight bytes short of aligned, and its spill area
is above that. So rsp steps down by eight on the way there from C, and for each call from there to C.
"""

from typing import Final

from lowtide.codegen import machine as m
from lowtide.codegen.frame import Frame, copies_for_ties, unwind
from lowtide.codegen.machine import FIRST_VIRTUAL, Address, FrameObject, Instr, MachineFunction, based
from lowtide.codegen.stg_convention import PRESERVING_NOTHING
from lowtide.ir.fuel import Fuel
from lowtide.ir.layout import align_up
from lowtide.ir.requests import REALIGN_STACK
from lowtide.ir.types import F80, Type
from lowtide.objects.model import Unwind
from lowtide.support.errors import InputError
from lowtide.targets.x86_64 import peepholes
from lowtide.targets.x86_64.instructions import AVX_FORMS, FORMS
from lowtide.targets.x86_64.registers import (
    BASE_POINTER,
    CYCLE_SCRATCH,
    DWARF_NUMBERS,
    MEMORY_SCRATCH,
    R10,
    R11,
    RBP,
    RDI,
    RSP,
    XMM,
    K,
)
from lowtide.targets.x86_64.upper_halves import clear_upper_halves

_MOV: Final = FORMS["MOV"]
_STANDING_FOR_OTHERS: Final = frozenset([m.COPY, FORMS["CALL_indirect"], FORMS["TLS_CALL"]])


def make(name: str, defs: list[int], uses: list[int], immediate: int = 0, address: Address | None = None) -> Instr:
    return Instr(FORMS[name], defs, uses, 8, immediate, address)


def _by_bank(register: int, general: str, vector: str, mask: str) -> str:
    return general if register < XMM[0] else vector if register < K[0] else mask


def _with_aligned_stack(instr: Instr) -> list[Instr]:
    """An instruction of STG code. For a call to C, rsp steps down by eight."""
    if not instr.form.is_call:
        return [instr]
    if instr.address is not None and instr.address.has_base and instr.uses[-1] == RSP:  # its target is spilled
        instr.address.offset += 8
    return [make("SUB_i", [RSP], [RSP], 8), instr, make("ADD_i", [RSP], [RSP], 8)]


class X86Frame(Frame):
    def __init__(self, machine: MachineFunction, fuel: Fuel, has_avx: bool) -> None:
        self._is_untrusting = REALIGN_STACK in machine.function.attributes
        self._vector_saves: dict[int, FrameObject] = {}
        super().__init__(machine, fuel)
        self._has_avx = has_avx
        self._forms = AVX_FORMS if has_avx else FORMS
        self._alignment = self._affordable_alignment()
        self._is_rounded = self._is_untrusting or self._alignment > 16
        self._base = BASE_POINTER if self._is_untrusting and RSP in self.defined else RSP
        self._has_pointer = machine.needs_frame_pointer or self._is_rounded
        self._pushed = [RBP, *(r for r in self.saved if r != RBP)] if self._has_pointer else self.saved
        self._above = 8 + 8 * len(self._pushed)
        self._outgoing = align_up(machine.outgoing_size, self._alignment)
        below = self._outgoing + self.locals_size
        self._locals_start = self._outgoing
        if self.locals_grow_downwards():
            below = self._locals_start = align_up(below, 16)
        # From the stack arguments down to rsp, which is aligned wherever anything depends on it.
        self._depth = (
            align_up(self._above + below, 16) if below or machine.makes_calls or self._has_pointer else self._above
        )

    def prepare_saves(self) -> None:
        function = self.machine.function
        if self._is_untrusting and RSP in self.defined:
            if BASE_POINTER in self.defined or BASE_POINTER in self.clobbered:
                raise InputError(f"{function} has no register left to address its realigned frame", function.place)
            self.saved.append(BASE_POINTER)
        vectors = {register for register in self.saved if register in XMM}
        self.saved = [register for register in self.saved if register not in vectors]
        self.save_vectors(vectors)

    def save_vectors(self, saved: set[int]) -> None:
        """Vector registers cannot be pushed, so each has a slot. The scratch ones are lost in any call or spill."""
        machine = self.machine
        if machine.makes_calls or machine.spill_slots or max(self.defined, default=0) >= FIRST_VIRTUAL:
            saved |= machine.preserved & {CYCLE_SCRATCH, MEMORY_SCRATCH}
        self._vector_saves = {register: machine.new_object(16, 16) for register in sorted(saved)}

    def _move_vectors(self, is_save: bool) -> list[Instr]:
        """Save the vector registers that this function must preserve, or restore them."""
        code = []
        for register, slot in self._vector_saves.items():
            name, defs, uses = ("VSTORE", [], [register]) if is_save else ("VLOAD", [register], [])
            code.append(self._resolve(Instr(self._forms[name], defs, uses, 16), slot, 0))
        return code

    def locals_grow_downwards(self) -> bool:
        """They do where rbp addresses them, which it cannot if a wide spill slot makes rsp more aligned."""
        machine = self.machine
        is_plain = not self.uses_spill_area and not self._is_untrusting
        return machine.needs_frame_pointer and is_plain and self._affordable_alignment() == 16

    def _affordable_alignment(self) -> int:
        """The alignment to give rsp: that of the widest spill slot, if rbp can keep the old rsp."""
        machine = self.machine
        has_spare_pointer = machine.needs_frame_pointer or RBP not in self.defined | self.clobbered
        if not has_spare_pointer or RSP in self.defined or machine.function.signature.convention in PRESERVING_NOTHING:
            return 16
        return max([16, *[slot.alignment for slot in machine.spill_slots.values()]])

    def build(self) -> None:
        if self._has_avx:
            clear_upper_halves(self.machine)
        is_lent = CYCLE_SCRATCH in self.defined or MEMORY_SCRATCH in self.defined
        if is_lent and self.needs_probes(self._depth + self._alignment) and not self.uses_spill_area:
            for block in self.machine.blocks:  # a probe takes both, which are sure to be free only at the entry
                block.has_frame = True
        super().build()
        for block in [] if self.uses_spill_area else self.machine.blocks:
            if block.instrs[-1].form.leaves and block.succs:
                block.instrs.insert(-1, make("SUB_i", [RSP], [RSP], 8))
                block.succs[0].instrs.insert(0, make("ADD_i", [RSP], [RSP], 8))

    def dwarf_register(self, register: int, type_: Type) -> int | None:
        is_readable = register < K[0] and type_.bits <= 128 and type_ is not F80
        return DWARF_NUMBERS[register] if is_readable else None

    def from_top(self, item: FrameObject) -> int | None:
        base, offset = self.locate(item)
        return offset - 16 if base == RBP else offset - self._depth if self._alignment == 16 else None

    def prologue(self) -> list[Instr]:
        code = []
        for count, register in enumerate(self._pushed, 2):
            code.append(make("PUSH", [], [register]))
            if not self._has_pointer or register == RBP:
                code.append(unwind("def_cfa_offset", 8 * count))
            code.append(unwind("offset", DWARF_NUMBERS[register], -8 * count))
            if self._has_pointer and register == RBP:
                code += [make("MOV", [RBP], [RSP]), unwind("def_cfa_register", DWARF_NUMBERS[RBP])]
        size = self._depth - self._above
        reach = size + self._alignment - 16
        if self.needs_probes(reach):
            code += self._probe(reach)
        if size:
            code.append(make("SUB_i", [RSP], [RSP], size))
            code += [] if self._has_pointer else [unwind("def_cfa_offset", self._depth)]
        return code + self._round_stack() + self._move_vectors(is_save=True)

    def _round_stack(self) -> list[Instr]:
        code = [make("AND_i", [RSP], [RSP], -self._alignment)] if self._is_rounded else []
        return code if self._base == RSP else [*code, make("MOV", [self._base], [RSP])]

    def _probe(self, reach: int) -> list[Instr]:
        """Touch the new frame's pages. That takes r10 and r11, which may be in use: this need not be the entry."""
        probe = [make("MOV_unsigned", [R10], [], reach), make("PROBE", [], [])]
        if CYCLE_SCRATCH in self.machine.preserved:  # such a convention has a home area to put them in
            homes = {R10: self._above, R11: self._above + 8}
            before = [make("MOV_m", [], [register, RSP], address=based(at)) for register, at in homes.items()]
            after = [make("MOV", [register], [RSP], address=based(at)) for register, at in homes.items()]
        else:
            stash = {R10: CYCLE_SCRATCH, R11: MEMORY_SCRATCH}
            before = [copy for register, safe in stash.items() for copy in self._copy(safe, register, 8)]
            after = [copy for register, safe in stash.items() for copy in self._copy(register, safe, 8)]
        return before + probe + after

    def epilogue(self, leaving: Instr) -> list[Instr]:
        passed, shift = self.handed_over(leaving)
        if (passed or shift) and leaving.form is not FORMS["RET_i"]:
            return [*self._hand_over(passed, shift), leaving]
        return self._take_down(leaving)

    def _take_down(self, leaving: Instr) -> list[Instr]:
        code = self._move_vectors(is_save=False)
        if self._has_pointer:
            code.append(make("LEA", [RSP], [RBP], address=based(16 - self._above)))
        elif self._depth > self._above:
            code += [make("ADD_i", [RSP], [RSP], self._depth - self._above), unwind("def_cfa_offset", self._above)]
        for count, register in reversed(list(enumerate(self._pushed, 1))):
            code.append(make("POP", [register], []))
            if not self._has_pointer or register == RBP:
                code.append(unwind("def_cfa", DWARF_NUMBERS[RSP], 8 * count))
        return [*code, leaving]

    def _hand_over(self, size: int, shift: int) -> list[Instr]:
        """Move the outgoing arguments up to `shift` bytes above where this function's began.

        They may land on the saved registers and the return address, so those are read first.
        """
        top = self._resolve(make("LEA", [R10], []), self.machine.incoming, 0)
        code = [top, unwind("def_cfa", DWARF_NUMBERS[R10], 0)]
        code += [make("MOV", [r], [R10], address=based(-8 * count)) for count, r in enumerate(self._pushed, 2)]
        load, store = self._forms["FLOAD"], self._forms["FSTORE"]
        code.append(Instr(load, [CYCLE_SCRATCH], [R10], address=based(-8)))
        for offset in reversed(range(0, size, 8)):
            code.append(Instr(load, [MEMORY_SCRATCH], [RSP], address=based(offset)))
            code.append(Instr(store, [], [MEMORY_SCRATCH, R10], address=based(shift + offset)))
        code.append(Instr(store, [], [CYCLE_SCRATCH, R10], address=based(shift - 8)))
        return [*code, make("LEA", [RSP], [R10], address=based(shift - 8))]

    def unwind_state(self, has_frame: bool) -> list[Unwind]:
        numbers = [DWARF_NUMBERS[register] for register in self._pushed]
        if not has_frame:
            return [Unwind("def_cfa", (DWARF_NUMBERS[RSP], 8)), *(Unwind("restore", (number,)) for number in numbers)]
        places = [Unwind("offset", (number, -8 * count)) for count, number in enumerate(numbers, 2)]
        if self._has_pointer:
            return [Unwind("def_cfa", (DWARF_NUMBERS[RBP], 16)), *places]
        return [Unwind("def_cfa_offset", (self._depth,)), *places]

    def finish(self, instrs: list[Instr]) -> list[Instr]:
        if CYCLE_SCRATCH in self.defined:
            peepholes.exchange_registers(instrs, self.fuel)
        code: list[Instr] = []
        for instr in instrs:
            form = instr.form
            if form is m.COPY and instr.defs[0] < XMM[0] and instr.uses[0] < XMM[0]:  # as most copies are
                instr.form = _MOV
                code.append(instr)
            elif form in _STANDING_FOR_OTHERS or (form.ties and not instr.meets_ties()):
                for real in self._lowered(instr):
                    real.line = instr.line
                    code.append(real)
            else:
                code.append(instr)
        for instr in code:
            if instr.address is not None and instr.address.frame is not None:
                self._resolve(instr, instr.address.frame, instr.address.offset)
            elif instr.uses and instr.uses[-1] >= FIRST_VIRTUAL:
                self._resolve(instr, self.spill_slot(instr.uses.pop()), 0)
        if self.uses_spill_area:  # and so has no frame to take down first
            code = [real for instr in code for real in _with_aligned_stack(instr)]
            peepholes.jump_through_memory(code, self.fuel)
        return peepholes.simplify_flags(code, self.fuel)

    def _lowered(self, instr: Instr) -> list[Instr]:
        """The encodable instructions for a copy, a call or an instruction with tied operands."""
        form = instr.form
        if form is m.COPY:
            return self._copy(instr.defs[0], instr.uses[0], instr.size)
        if form.ties:
            instr = peepholes.untie(instr, self.fuel)
            code = []
            for copy in copies_for_ties(instr):
                code += self._lowered(copy)
            return [*code, instr]
        if form is FORMS["CALL_indirect"]:
            del instr.uses[1:]  # the arguments, so that the callee is the last operand
        if form is FORMS["TLS_CALL"]:
            argument = make("TLS_ARGUMENT", [RDI], [], address=instr.address)
            return [argument, make("TLS_CALL", [], [], address=Address(symbol="__tls_get_addr"))]
        return [instr]

    def _copy(self, to: int, source: int, size: int) -> list[Instr]:
        if to >= FIRST_VIRTUAL and source >= FIRST_VIRTUAL:
            return self._copy(MEMORY_SCRATCH, source, size) + self._copy(to, MEMORY_SCRATCH, size)
        if to >= FIRST_VIRTUAL:
            slot = self.spill_slot(to)
            name = _by_bank(source, "MOV_m", "VSTORE" if slot.size > 8 else "FSTORE", "KSTORE")
            return [Instr(self._forms[name], [], [source], slot.size, address=Address(0, slot))]
        if source >= FIRST_VIRTUAL:
            size = self.spill_slot(source).size
            name = _by_bank(to, "MOV", "VLOAD" if size > 8 else "FLOAD", "KMOV")
        elif source < XMM[0]:
            name = _by_bank(to, "MOV", "TO_SSE64", "TO_MASK")
        else:
            name = _by_bank(to, "FROM_SSE64", "FMOV", "KMOV")
        return [Instr(self._forms[name], [to], [source], size)]

    def locate(self, item: FrameObject) -> tuple[int, int]:
        if item is self.machine.outgoing:
            return RSP, -8 if self.uses_spill_area else 0
        if self.uses_spill_area:
            return RSP, 8 + self._outgoing + item.offset
        offset = self._depth if item is self.machine.incoming else self._locals_start + item.offset
        if self._has_pointer and (not self._is_rounded or item is self.machine.incoming):
            return RBP, offset + 16 - self._depth
        return self._base, offset

    def _resolve(self, instr: Instr, item: FrameObject, offset: int) -> Instr:
        """Give an instruction the real address of part of the frame."""
        (base, start), scale = self.locate(item), 0 if instr.address is None else instr.address.scale
        instr.address = based(start + offset, "" if instr.address is None else instr.address.mode)
        instr.address.scale = scale
        instr.uses.insert(len(instr.uses) - bool(scale), base)
        return instr
