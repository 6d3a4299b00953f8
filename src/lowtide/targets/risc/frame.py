"""Finish allocated code: expand its copies and macros, and bring its addresses within reach."""

from abc import abstractmethod

from lowtide.codegen import machine as m
from lowtide.codegen.frame import Frame, copies_for_ties
from lowtide.codegen.machine import FIRST_VIRTUAL, Address, FrameObject, Instr, based
from lowtide.targets.risc.forms import InstructionSet, Macro


class RiscFrame(Frame):
    """The part of building a frame that is the same on each load-store target."""

    instructions: InstructionSet
    first_float: int
    memory_scratch: int  # carries eight bytes from one spill slot to another

    @abstractmethod
    def move(self, to: int, source: int, size: int) -> list[Instr]:
        """Copy at least `size` bytes between two registers of one bank."""

    @abstractmethod
    def within_reach(self, access: Instr, address: Address) -> list[Instr]:
        """Make an access at any offset from its base, through the address scratch register if need be."""

    @abstractmethod
    def reclaim(self, size: int) -> list[Instr]:
        """Put the stack pointer back after a callee has taken its arguments off the stack."""

    def build(self) -> None:
        for block in self.machine.blocks:
            last = block.instrs[-1]
            if last.form.is_call and last.stack_given_up:
                for succ in block.succs:
                    succ.instrs[:0] = self.reclaim(last.stack_given_up)
        super().build()

    def finish(self, instrs: list[Instr]) -> list[Instr]:
        code: list[Instr] = []
        for instr in instrs:
            steps = self.materialise(instr)
            if instr.form.is_call and instr.stack_given_up and instr is not instrs[-1]:
                steps += self.reclaim(instr.stack_given_up)
            for step in steps:
                step.line = instr.line
            code += steps
        return code

    def materialise(self, instr: Instr) -> list[Instr]:
        """Turn an allocated instruction into ones that can be encoded."""
        form, address = instr.form, instr.address
        if address is not None and address.frame is not None:
            base, offset = self.locate(address.frame)
            instr.uses.append(base)
            instr.address = address = based(offset + address.offset)
        if form is m.COPY:
            steps = self._copy(instr.defs[0], instr.uses[0], instr.size)
        elif copies := copies_for_ties(instr):
            steps = [*copies, instr]
        elif isinstance(form, Macro):
            steps = form.expand(instr)
        elif address is not None and address.has_base and not address.symbol and not address.scale:
            return self.within_reach(instr, address)
        else:
            return [instr]
        return [final for step in steps for final in self.materialise(step)]

    def _copy(self, to: int, source: int, size: int) -> list[Instr]:
        """Copy between any two locations, of which either may be a spill slot."""
        if to < FIRST_VIRTUAL and source < FIRST_VIRTUAL:
            return self.move(to, source, size)
        if to < FIRST_VIRTUAL or source < FIRST_VIRTUAL:
            slot = self.spill_slot(max(to, source))
            return [self._transfer(min(to, source), slot, 0, slot.size, is_load=to < FIRST_VIRTUAL)]
        return [
            self._transfer(self.memory_scratch, self.spill_slot(name), offset, 8, is_load=name == source)
            for offset in range(0, min(self.spill_slot(to).size, self.spill_slot(source).size), 8)
            for name in (source, to)
        ]

    def _transfer(self, register: int, slot: FrameObject, offset: int, size: int, is_load: bool) -> Instr:
        """Load or store a register at an offset in a spill slot."""
        name = ("F" if register >= self.first_float else "") + ("LDR" if is_load else "STR")
        defs, uses = ([register], []) if is_load else ([], [register])
        return self.instructions.make(name, defs, uses, size, address=Address(offset, slot))
