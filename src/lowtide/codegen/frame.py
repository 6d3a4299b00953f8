"""Lay out the frame, and turn allocated code into instructions that can be encoded."""

from abc import ABC, abstractmethod
from typing import Final

from lowtide.codegen import machine as m
from lowtide.codegen.machine import FIRST_VIRTUAL, FrameObject, Instr, MachineBlock, MachineFunction
from lowtide.codegen.stg_convention import SPILL_AREA
from lowtide.ir.attributes import STG
from lowtide.ir.fuel import Fuel
from lowtide.ir.layout import align_up
from lowtide.ir.types import Type
from lowtide.objects.model import Unwind
from lowtide.support.errors import InputError

LARGEST_FRAME: Final = (1 << 31) - (1 << 20)
PAGE: Final = 4096  # the least that a stack's guard may be
SHORT_OFFSETS: Final = 80  # bytes of locals that every target reaches with its shortest instructions
WORD: Final = 8


def unwind(directive: str, *operands: int) -> Instr:
    instr = Instr(m.UNWIND, [], [])
    instr.unwind = Unwind(directive, operands)
    return instr


def copies_for_ties(instr: Instr) -> list[Instr]:
    """The copies that put each tied operand in its result's register. The instruction then names that register."""
    copies = []
    for result, operand in instr.form.ties:
        to, source = instr.defs[result], instr.uses[operand]
        if to != source:
            size = instr.form.operands.defs[result].register_class.holding(instr.size).size
            copies.append(Instr(m.COPY, [to], [source], size))
            instr.uses[operand] = to
    return copies


class Frame(ABC):
    """One function's stack frame, which each target lays out and builds.

    The locals start at an aligned address, with the spill slots and the small objects first. Of those, the most used
    come first, since a short offset takes fewer bytes.

    A stack protector changes that order: its guard is at the top, with the arrays directly below it.
    """

    def __init__(self, machine: MachineFunction, fuel: Fuel) -> None:
        self.machine = machine
        self.fuel = fuel  # for the target's last touches, which are made at every level
        convention = machine.function.signature.convention
        self.uses_spill_area = convention == STG  # for its locals; see Note [Return points]
        self.defined: set[int] = set()
        self.clobbered: set[int] = set()
        must_pop = machine.pops_arguments and machine.stack_arguments_size > 0  # which is an epilogue's work
        defs: list[int] = []
        clobbers: tuple[int, ...] = ()  # the latest, which most calls repeat
        for block in machine.blocks:
            block.has_frame = (block.has_frame or must_pop) and not self.uses_spill_area
            for instr in block.instrs:
                defs += instr.defs
                if instr.clobbers and instr.clobbers != clobbers:
                    clobbers = instr.clobbers
                    self.clobbered.update(clobbers)
        self.defined.update(defs)
        self.saved = sorted((self.defined | self.clobbered) & machine.preserved)
        if "naked" not in machine.function.attributes:
            self.prepare_saves()
        for name in sorted(self.defined):
            if name >= FIRST_VIRTUAL:
                self.spill_slot(name)
        self.locals_size = self._place_locals()
        if "naked" in machine.function.attributes:
            self._go_without()
        largest, limit = (SPILL_AREA - 32, "16 KiB") if self.uses_spill_area else (LARGEST_FRAME, "2 GiB")
        if self.locals_size + machine.outgoing_size > largest:
            raise InputError(
                f"the frame of {machine.function} is too large: the limit is {limit}", machine.function.place
            )

    def _go_without(self) -> None:
        """Give a naked function no prologue and no epilogue. Its own assembly must save what it changes."""
        function = self.machine.function
        if self.locals_size or any(instr.form.is_call for block in self.machine.blocks for instr in block.instrs):
            raise InputError(
                f"{function} is naked, so it can make no calls and keep nothing on the stack", function.place
            )
        for block in self.machine.blocks:
            block.has_frame = False

    def prepare_saves(self) -> None:  # noqa: B027
        """Amend `saved`, and make any frame objects that saving needs, before the locals are placed."""

    def locals_grow_downwards(self) -> bool:
        """Whether the locals are addressed from above, so that their offsets are negative."""
        return False

    def _place_locals(self) -> int:
        machine, size, downwards = self.machine, 0, self.locals_grow_downwards()
        items = [*machine.spill_slots.values(), *machine.objects]
        if not items:
            return 0
        if len(items) > 1 and sum([item.size for item in items]) > SHORT_OFFSETS:
            uses = self._count_uses()
            items.sort(key=lambda item: uses.get(item, 0), reverse=True)
        items.sort(key=lambda item: min(max(item.size, WORD), PAGE))
        items.sort(key=lambda item: item.height, reverse=downwards)
        for item in items:
            item.offset = -align_up(size + item.size, item.alignment) if downwards else align_up(size, item.alignment)
            size = -item.offset if downwards else item.offset + item.size
        return size

    def _count_uses(self) -> dict[FrameObject, int]:
        """How many instructions name each object of the frame."""
        slots, uses = self.machine.spill_slots, dict[FrameObject, int]()
        for block in self.machine.blocks:
            for instr in block.instrs:
                if instr.address is not None and instr.address.frame is not None:
                    uses[instr.address.frame] = uses.get(instr.address.frame, 0) + 1
                if slots:
                    for name in instr.defs + instr.uses if instr.form is m.COPY else instr.uses:
                        if name in slots:
                            uses[slots[name]] = uses.get(slots[name], 0) + 1
        return uses

    def spill_slot(self, name: int) -> FrameObject:
        """The spill slot of a virtual register. One that is undefined, and never stored, may overlap others."""
        slots = self.machine.spill_slots
        if name not in slots:
            size = self.machine.classes[name].size
            slots[name] = FrameObject(size, size)
        return slots[name]

    def needs_probes(self, size: int) -> bool:
        return size >= PAGE and "probe-stack" in self.machine.function.attributes

    def handed_over(self, leaving: Instr) -> tuple[int, int]:
        """The bytes of stack arguments that a return or a tail call passes on, and how far it raises the stack."""
        passed = leaving.stack_given_up
        return passed, self.machine.stack_arguments_size - passed if self.machine.pops_arguments else 0

    @abstractmethod
    def locate(self, item: FrameObject) -> tuple[int, int]:
        """The base register for part of the frame, and the offset from it."""

    @abstractmethod
    def dwarf_register(self, register: int, type_: Type) -> int | None:
        """DWARF's number for where a value is that the allocator put in a register, if a debugger can read it."""

    def from_top(self, item: FrameObject) -> int | None:
        """How far part of the frame is from the canonical frame address, if that is fixed and the target says."""
        return None

    def unreliable_registers(self, block: MachineBlock) -> frozenset[int]:
        """The registers that may not hold what the allocator had in them, at some instruction of a finished block."""
        return frozenset()

    @abstractmethod
    def prologue(self) -> list[Instr]: ...

    @abstractmethod
    def epilogue(self, leaving: Instr) -> list[Instr]:
        """Take the frame down, and then return or jump."""

    @abstractmethod
    def unwind_state(self, has_frame: bool) -> list[Unwind]:
        """The directives that describe the stack afresh, where framed and frameless blocks meet."""

    @abstractmethod
    def finish(self, instrs: list[Instr]) -> list[Instr]:
        """Make one block's code encodable: expand its copies, and resolve its tied operands and frame addresses."""

    def leave(self, leaving: Instr) -> list[Instr]:
        """The instructions for a return or a tail call itself, once there is no frame."""
        return [leaving]

    def after_layout(self) -> None:  # noqa: B027
        """Make any last change to the code that depends on which branches fall through."""

    def build(self) -> None:
        for block in self.machine.blocks:
            instrs = self.finish(block.instrs)
            if not block.has_frame and instrs[-1].form.leaves:
                instrs[-1:] = self.leave(instrs[-1])
            elif block.has_frame and instrs[-1].form.leaves and not block.succs:
                *epilogue, leaving = self.epilogue(instrs[-1])
                if m.UNWIND in [instr.form for instr in epilogue]:
                    epilogue.insert(0, unwind("remember_state"))
                    block.restores_unwind_state = True
                for instr in epilogue:
                    instr.line = leaving.line
                instrs[-1:] = [*epilogue, leaving]
            for pred in block.preds:
                block.entered_with_frame |= pred.has_frame
            block.instrs = self.prologue() + instrs if block.has_frame and not block.entered_with_frame else instrs
