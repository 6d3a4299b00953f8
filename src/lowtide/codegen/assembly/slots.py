"""Work out the registers that one statement of inline assembly needs.

Note [Slots of assembly]
A slot is one register that a statement reads, writes or both. A tie is one slot that it does both to. So is an early
output, which is defined just ahead of the statement, as the clobbered registers are: no input can then share it.

The allocator fills the slots of a statement that has few. One that has many might fit in only a few ways, which the
allocator need not find, so its slots are pinned here. So are the outputs of a `goto`, which arrive in other blocks.

A register that is named but never allocated is staged: its value waits in an ordinary slot, and is copied across after
allocation, when no spill code can come between. If it holds what the function needs, another slot guards that.
"""

from typing import Final

from lowtide.codegen.allocation.greedy import allocatable
from lowtide.codegen.assembly.lowering import LoweredAssembly
from lowtide.codegen.assembly.syntax import MEMORY, REGISTER, Binding
from lowtide.codegen.constraints import ANY_REGISTER, INTEGER, UNTIED, RegisterClass
from lowtide.codegen.machine import MachineFunction
from lowtide.codegen.select import is_near
from lowtide.codegen.target import Target
from lowtide.ir import ops
from lowtide.ir.arithmetic import fits_signed
from lowtide.ir.assembly import GLOBAL_REGISTER
from lowtide.ir.graph import Node
from lowtide.ir.queries import results_of, split_offset
from lowtide.support.errors import InputError

FEW: Final = 7  # the allocator cannot fail to find so many registers, in classes that have so many

NO_RESULT: Final = -1


class Slot:
    """One register of a statement. See Note [Slots of assembly]."""

    def __init__(self, register_class: RegisterClass, source: Node | None = None, result: int = NO_RESULT) -> None:
        self.register_class = register_class
        self.source = source  # the value that it starts with
        self.result = result  # the index of the one that it ends with
        self.is_read = source is not None
        self.is_written = result != NO_RESULT
        self.pinned = ANY_REGISTER
        self.staged = ANY_REGISTER  # the register that the template sees, if that is another
        self.guards = ANY_REGISTER  # the register whose value it keeps
        self.index = 0  # among its instruction's uses, or if it is not read among its defs


class Memory:
    """An operand in memory: at an offset from a slot's register, or with no slot from a frame object or a symbol."""

    def __init__(self, base: Node, offset: int, slot: Slot | None) -> None:
        self.base = base
        self.offset = offset
        self.slot = slot


class Slots:
    """The slots of one statement, and the registers that it clobbers."""

    def __init__(self, node: Node, machine: MachineFunction, target: Target) -> None:
        assembly = node.assembly
        assert isinstance(assembly, LoweredAssembly), node
        self.assembly = assembly
        self.syntax = syntax = target.assembly_syntax()
        self._inputs = node.inputs
        self._used_results = {result.value for result in results_of(node)}
        self._tied = {binding.tie for binding in assembly.bindings}
        self._banks = allocatable(machine, target.registers.left_by(machine.function.attributes))
        self._usable = {register for bank in self._banks for register in bank}
        named = [syntax.register_named(name.lower()) for name in assembly.clobbers]
        self.touched = {register for register in named if register is not None}
        clobbers = self.touched & self._usable
        self.touched.update(*[binding.registers for binding in assembly.bindings])
        kept_scratch = machine.preserved - target.registers.preserved - self._usable  # by an unusual convention
        self.clobbers = tuple(sorted(clobbers | (self.touched & kept_scratch)))
        self._guarded = sorted(self.touched & {target.registers.frame_pointer, *syntax.guarded} - self._usable)
        if GLOBAL_REGISTER in assembly.attributes:
            kept = {*self._guarded, *target.registers.preserved} if node.inputs else set()
            if not self.touched.isdisjoint(self._usable | kept):
                raise InputError("a global variable cannot be in this register", assembly.template.place)
        self.all: list[Slot] = []
        self.of_operand: list[list[Slot]] = []
        self.memory: dict[int, Memory] = {}  # by operand
        self._bases: dict[Node, Slot] = {}
        for number, binding in enumerate(assembly.bindings):
            self.of_operand.append(self._in_registers(number, binding) if binding.kind == REGISTER else [])
            if binding.kind == MEMORY:
                is_tied = binding.tie != UNTIED
                self.memory[number] = self.memory[binding.tie] if is_tied else self._at(node.inputs[binding.inputs[0]])
        for register in self._guarded:
            guard = self._add(Slot(INTEGER))
            guard.is_read, guard.is_written, guard.guards = True, True, register
        for bank in range(len(self._banks)):
            self._pin_if_need_be(bank, node.op == ops.ASSEMBLY_GOTO)

    def _add(self, slot: Slot) -> Slot:
        self.all.append(slot)
        return slot

    def _in_registers(self, number: int, binding: Binding) -> list[Slot]:
        sources = [self._inputs[index] for index in binding.inputs]
        if binding.tie != UNTIED:
            for slot, source in zip(self.of_operand[binding.tie], sources, strict=True):
                slot.source, slot.is_read = source, True
            return self.of_operand[binding.tie]
        slots = [Slot(binding.register_class, source) for source in sources]
        slots += [Slot(binding.register_class, None, result) for result in binding.results]
        for slot in slots:
            slot.is_read |= self.assembly.operands[number].is_early
        for slot, register in zip(slots, binding.registers, strict=False):
            if register in self._usable:
                slot.pinned = register
            else:
                slot.staged = register
        is_wanted = bool(sources) or number in self._tied or not self._used_results.isdisjoint(binding.results)
        self.all += [slot for slot in slots if is_wanted or slot.staged == ANY_REGISTER]  # no other has a value to hold
        return slots

    def _at(self, address: Node) -> Memory:
        base, offset = split_offset(address)
        if not self.syntax.has_displacements or not fits_signed(offset, 24):
            base, offset = address, 0
        elif (base.op == ops.SLOT and not self._guarded) or (base.op == ops.ADDRESS and is_near(base.symbol)):
            return Memory(base, offset, None)
        if base not in self._bases:
            self._bases[base] = self._add(Slot(INTEGER, base))
        return Memory(base, offset, self._bases[base])

    def _pin_if_need_be(self, bank: int, is_goto: bool) -> None:
        order = self._banks[bank]
        slots = [slot for slot in self.all if slot.register_class.bank == bank]
        clobbered = [register for register in self.clobbers if register in order]
        choices = {slot: [register for register in order if slot.register_class.admits(register)] for slot in slots}
        self._check_named(slots)
        is_easy = len(slots) + len(clobbered) <= FEW and all(len(choices[slot]) >= FEW for slot in slots)
        if is_easy and not (is_goto and any(slot.is_written for slot in slots)):
            return
        read = {*clobbered, *[slot.pinned for slot in slots if slot.is_read]}
        written = {*clobbered, *[slot.pinned for slot in slots if slot.is_written]}
        unpinned = [slot for slot in slots if slot.pinned == ANY_REGISTER]
        for slot in sorted(unpinned, key=lambda slot: (len(choices[slot]), slot.is_read != slot.is_written)):
            taken = [own for own, is_needed in ((read, slot.is_read), (written, slot.is_written)) if is_needed]
            slot.pinned = next((r for r in choices[slot] if all(r not in own for own in taken)), ANY_REGISTER)
            if slot.pinned == ANY_REGISTER:
                raise InputError(
                    "this inline assembly needs more registers than there are", self.assembly.template.place
                )
            for own in taken:
                own.add(slot.pinned)

    def _check_named(self, slots: list[Slot]) -> None:
        """Refuse to give one register two values to start with, or two to end with."""
        sources: dict[int, Node] = {}
        written: set[int] = set()
        for slot in slots:
            register = max(slot.pinned, slot.staged)
            if register == ANY_REGISTER:
                continue
            is_given_two = slot.source is not None and sources.setdefault(register, slot.source) is not slot.source
            if is_given_two or (slot.is_written and register in written):
                raise InputError("two operands of this inline assembly name one register", self.assembly.template.place)
            if slot.is_written:
                written.add(register)
