"""The frame on Windows, whose unwinder can undo only one prologue, of a fixed form, at a function's start.

Every push comes first. The saved vector registers lie directly below, since their places are given from a base that is
at most 240 bytes below rbp. That is set only afterwards, but as on Linux it points at its own saved value.
"""

from typing import Final

from lowtide.codegen import machine as m
from lowtide.codegen.frame import PAGE, unwind
from lowtide.codegen.machine import FIRST_VIRTUAL, Address, FrameObject, Instr, MachineFunction, based
from lowtide.ir.fuel import Fuel
from lowtide.ir.layout import align_up
from lowtide.objects.model import Unwind
from lowtide.targets.x86_64.encoding import FRAME_BASE
from lowtide.targets.x86_64.frame import X86Frame, make
from lowtide.targets.x86_64.instructions import FORMS
from lowtide.targets.x86_64.registers import CYCLE_SCRATCH, ENCODINGS, MEMORY_SCRATCH, R10, RBP, RCX, RSI, RSP, XMM
from lowtide.targets.x86_64.win64 import HOME_AREA

_SCRATCH: Final = (CYCLE_SCRATCH, MEMORY_SCRATCH)


class WindowsFrame(X86Frame):
    def __init__(self, machine: MachineFunction, fuel: Fuel, has_avx: bool) -> None:
        for block in machine.blocks:
            block.has_frame = True
        if machine.outgoing_size == HOME_AREA and not machine.makes_calls and not machine.needs_frame_pointer:
            machine.outgoing_size = 0  # a tail call's callee gets this function's own
        self._vectors: list[int] = []
        super().__init__(machine, fuel, has_avx)
        self._top = align_up(self._above, 16) + 16 * len(self._vectors)  # from the stack arguments to the lowest save
        if self._vectors:
            self._depth = self._top + align_up(self._depth - self._above, 16)
        self._has_handler = any(block.clauses is not None for block in machine.blocks)

    def save_vectors(self, saved: set[int]) -> None:
        """Save only those that are really lost. The allocator is told that a call may lose more than it does."""
        machine, lost = self.machine, set(self.defined)
        for instr in [instr for block in machine.blocks for instr in block.instrs if instr.clobbers]:
            if not instr.form.is_call:
                lost.update(instr.clobbers)
            elif RSI in instr.clobbers:  # so it is in another convention
                lost.update(XMM)
        if machine.spill_slots or machine.has_assembly or max(self.defined, default=0) >= FIRST_VIRTUAL:
            lost.update(_SCRATCH)
        self._vectors = sorted([register for register in machine.preserved & lost if register in XMM])

    def _move_vectors(self, is_save: bool) -> list[Instr]:
        code = []
        for index, register in enumerate(self._vectors):
            from_base = 16 * index + (0 if self._has_pointer else self._depth - self._top)
            base, offset = (RBP, from_base + 16 - self._top) if self._has_pointer else (RSP, from_base)
            if is_save:
                code.append(Instr(self._forms["VSTORE"], [], [register, base], 16, address=based(offset)))
                code.append(unwind("savexmm", ENCODINGS[register], from_base))
            else:
                code.append(Instr(self._forms["VLOAD"], [register], [base], 16, address=based(offset)))
        return code

    def prologue(self) -> list[Instr]:
        code = []
        for register in self._pushed:
            code += [make("PUSH", [], [register]), unwind("pushreg", register)]
        reach = self._depth - self._above + self._alignment - 16
        if reach >= PAGE:  # the stack grows only when its next page is touched
            code += self._probe(reach)
        described = self._top if self._has_pointer else self._depth
        if described > self._above:
            code += [
                make("SUB_i", [RSP], [RSP], described - self._above),
                unwind("stackalloc", described - self._above),
            ]
        if self._has_pointer:
            code += [make("LEA", [RBP], [RSP], address=based(self._top - 16)), unwind("setframe", RBP, self._top - 16)]
        code += self._move_vectors(is_save=True)
        if self._depth > described:
            code.append(make("SUB_i", [RSP], [RSP], self._depth - described))
        return code + self._round_stack()

    def epilogue(self, leaving: Instr) -> list[Instr]:
        """The unwinder takes a return address that is at an epilogue to be past every handler, so there is a `nop`."""
        code = [make("NOP", [], [])] if self._has_handler else []
        if leaving.form is FORMS["JMP_away"]:
            leaving.form = FORMS["JMP_away_marked"]
        if self.machine.pops_arguments:
            taking_down = super().epilogue(leaving)
        else:
            for offset in range(HOME_AREA, leaving.stack_given_up, 8):
                store = self._resolve(make("MOV_m", [], [R10]), self.machine.incoming, offset)
                code += [make("MOV", [R10], [RSP], address=based(offset)), store]
            taking_down = self._take_down(leaving)
        return code + [instr for instr in taking_down if instr.form is not m.UNWIND]

    def after_layout(self) -> None:
        """Wine's unwinder follows jumps to see whether it is in an epilogue, and would never leave an empty loop."""
        earlier = set()
        for block in self.machine.blocks:
            earlier.add(block)
            if block.instrs[0].form is m.JUMP and block.succs[0] in earlier:
                block.instrs.insert(0, make("NOP", [], []))

    def unwind_state(self, has_frame: bool) -> list[Unwind]:
        return []

    def _resolve(self, instr: Instr, item: FrameObject, offset: int) -> Instr:
        if instr.address is not None and instr.address.mode == FRAME_BASE:
            instr.address, offset = None, -self._top
        return super()._resolve(instr, item, offset)

    def _lowered(self, instr: Instr) -> list[Instr]:
        """Only the JIT's code calls to find a thread's variable, and its callee needs no home area."""
        if instr.form is not FORMS["TLS_CALL"]:
            return super()._lowered(instr)
        return [
            make("LEA", [RCX], [], address=instr.address),
            make("CALL", [], [], address=Address(symbol="__tls_get_addr")),
        ]
