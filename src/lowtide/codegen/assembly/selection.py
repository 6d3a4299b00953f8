"""Select inline assembly: one instruction, with copies into its slots and out. See Note [Slots of assembly]."""

from lowtide.codegen import machine as m
from lowtide.codegen.assembly.slots import Slot, Slots
from lowtide.codegen.assembly.syntax import REGISTER
from lowtide.codegen.assembly.template import AssemblyForm
from lowtide.codegen.constraints import ANY_REGISTER
from lowtide.codegen.machine import Instr, MachineFunction
from lowtide.codegen.select import Selector
from lowtide.codegen.target import Target
from lowtide.ir import ops
from lowtide.ir.graph import Node


def select_assembly(selector: Selector, target: Target, node: Node, wanted: dict[int, int]) -> None:
    """Select a statement. `wanted` has a virtual register for each result that is used, by its index."""
    machine, slots = selector.machine, Slots(node, selector.machine, target)
    assembly, is_goto = slots.assembly, node.op == ops.ASSEMBLY_GOTO
    frames = {
        x.base: selector.frame_object(x.base) for x in slots.memory.values() if not x.slot and x.base.op == ops.SLOT
    }
    makes_calls = "alignstack" in assembly.attributes or slots.syntax.needs_call_frame(slots.touched)
    machine.makes_calls |= makes_calls
    # A prologue must not come between a `goto` and the arrival of its results.
    form = AssemblyForm(slots, frames, m.NEEDS_FRAME if frames or makes_calls or is_goto else 0)
    slots.syntax.send(selector, assembly.bindings, node.inputs)
    registers = _fill_slots(selector, slots)
    size = max([8, *[binding.size for binding in assembly.bindings if binding.kind == REGISTER]])
    instr = Instr(form, [], [], size)
    for slot, register in registers.items():
        slot.index = len(instr.uses if slot.is_read else instr.defs)
        if slot.is_read:
            instr.uses.append(register)
        if slot.is_written:
            instr.defs.append(register)
    instr.uses += slots.clobbers
    instr.clobbers = slots.clobbers
    selector.code.append(instr)
    if not is_goto:
        _take_results(selector, slots, registers, wanted)


def arrive_from_assembly(selector: Selector, target: Target, goto: Node, wanted: dict[int, int]) -> None:
    """Take the results of a `goto`, at the start of one of its successors."""
    slots = Slots(goto, selector.machine, target)
    registers = {slot: slot.pinned for slot in slots.all if slot.is_written}
    selector.code.append(Instr(m.DEFINE, list(registers.values()), []))
    _take_results(selector, slots, registers, wanted)


def _fill_slots(selector: Selector, slots: Slots) -> dict[Slot, int]:
    """Give each slot its register, with the value that it starts with, and reserve those that start with none."""
    registers: dict[Slot, int] = {}
    copies: dict[int, Node] = {}
    for slot in slots.all:
        register, source = slot.pinned, slot.source
        if register == ANY_REGISTER and source is not None and not slot.is_written and not source.is_const(0):
            registers[slot] = selector.register(source)  # a zero might be given a register that some instructions lack
            selector.machine.constrain(registers[slot], slot.register_class)
            continue
        registers[slot] = selector.machine.new_register(slot.register_class) if register == ANY_REGISTER else register
        if source is not None:
            copies[registers[slot]] = source
    selector.assign(list(copies), list(copies.values()))
    reserved = [*[registers[slot] for slot in slots.all if slot.is_read and slot.source is None], *slots.clobbers]
    selector.code.append(Instr(m.DEFINE, [register for register in reserved if register not in copies], []))
    return registers


def _take_results(selector: Selector, slots: Slots, registers: dict[Slot, int], wanted: dict[int, int]) -> None:
    taken = [slot for slot in registers if slot.result in wanted]
    if taken:
        selector.code.append(Instr(m.PARALLEL, [wanted[slot.result] for slot in taken], [registers[x] for x in taken]))
    slots.syntax.fetch(selector, slots.assembly.bindings, wanted)


def copy_staged_registers(machine: MachineFunction) -> None:
    """Add the copies for staged and guarded registers to allocated code."""
    for block in machine.blocks:
        code = []
        for instr in block.instrs:
            form = instr.form
            before, after = _copies(form, instr) if isinstance(form, AssemblyForm) else ([], [])
            code += [*before, instr]
            if instr is not block.instrs[-1]:
                code += after
            elif after:
                for succ in block.succs:
                    succ.instrs[:0] = [copy.copy() for copy in after]
        block.instrs = code


def _copies(form: AssemblyForm, instr: Instr) -> tuple[list[Instr], list[Instr]]:
    before: list[Instr] = []
    after: list[Instr] = []
    for slot in form.slots.all:
        register, size = form.register_of(slot, instr), slot.register_class.size
        if slot.guards != ANY_REGISTER:  # the guards are the last slots
            before.insert(0, Instr(m.COPY, [register], [slot.guards], size))
            after.append(Instr(m.COPY, [slot.guards], [register], size))
        elif slot.staged != ANY_REGISTER:
            if slot.source is not None and slot.source.op != ops.UNDEF:
                before.append(Instr(m.COPY, [slot.staged], [register], size))
            if slot.is_written:
                after.append(Instr(m.COPY, [register], [slot.staged], size))
    for copy in (*before, *after):
        copy.line = instr.line
    return before, after
