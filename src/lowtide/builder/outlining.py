"""Move some blocks of a finished function into a function of their own. Linear in the instructions.

The new function takes a pointer to a struct of all that the blocks use from outside, and one integer. A variable that
they only read is in the struct by value, so that it can stay in a register in both functions. Any other is there by
its address.
"""

from typing import Final, NamedTuple

from lowtide.builder import opcodes as op
from lowtide.builder.instructions import Aggregate, Instruction, Operand, Slot, used_in, word
from lowtide.builder.mistakes import Site, mistake
from lowtide.builder.types import Signature, ptr, u64
from lowtide.builder.unit import BasicBlock, Body
from lowtide.ir import types as ir

OUTLINED: Final = Signature(None, [ptr, u64])


class Region(NamedTuple):
    """The blocks that were made from `entry` on, and before `after`. One jump enters them, and one leaves."""

    entry: BasicBlock
    after: BasicBlock
    parameter: Instruction  # which stands for the integer
    private: frozenset[Operand]  # variables from outside, of which the new function has a copy to itself
    site: Site

    def has(self, block: BasicBlock) -> bool:
        return self.entry.serial <= block.serial < self.after.serial


def outline(body: Body, region: Region, name: str) -> tuple[Body, Slot]:
    """Give the new function, and the slot of its struct. That is filled in just before `region.after`."""
    inside = [block for block in body.blocks if region.has(block)]
    outside = [block for block in body.blocks if not region.has(block)]
    _check_edges(body, region)
    captured, copied = _captures(region, _instructions(inside), _instructions(outside))
    [before] = region.entry.predecessors
    jump = before.instructions.pop()
    body.block, body.position = before, jump.position
    fields = [*captured, *(body.add(op.LOAD, slot.contents, slot) for slot in copied)]
    environment = Slot(ir.StructType([field.type for field in fields]))
    body.do(op.STORE, environment, Aggregate(environment.contents, fields))
    body.jump(region.after, region.after)
    body.order_blocks(region.site)

    new = Body(name, OUTLINED, exported=False, has_checks=body.has_checks)
    new.position = new.first_position = jump.position
    whole = new.add(op.LOAD, environment.contents, new.parameters[0])
    parts = [new.add(op.EXTRACT, field.type, whole, word(n)) for n, field in enumerate(fields)]
    replacements: dict[Operand, Operand] = dict(zip(captured, parts, strict=False))
    for slot, part in zip(copied, parts[len(captured) :], strict=True):
        new.do(op.STORE, slot, part)
    replacements[region.parameter] = new.parameters[1]
    _copy_blocks(inside, region, new, replacements)
    return new, environment


def _check_edges(body: Body, region: Region) -> None:
    crossings = [
        successor
        for block in body.blocks
        for successor in block.successors or ()
        if region.has(block) != region.has(successor)
    ]
    if sorted(block.serial for block in crossings) != [region.entry.serial, region.after.serial]:
        raise mistake("a jump cannot enter or leave a parallel loop", region.site)


def _instructions(blocks: list[BasicBlock]) -> list[Instruction]:
    return [instruction for block in blocks for instruction in block.instructions]


def _captures(
    region: Region, inside: list[Instruction], outside: list[Instruction]
) -> tuple[list[Operand], list[Slot]]:
    """What the region needs from outside as it is, and the variables whose contents it needs."""
    shared = {x for each in outside for x in used_in(each.operands) if isinstance(x, Slot)} - region.private
    defined, is_only_read = set(inside), dict[Operand, bool]()
    for instruction in inside:
        if instruction.opcode is op.STORE and instruction.operands[0] in shared:
            cause = "a parallel loop cannot set a variable from outside it: make it inside, or name it in `reduce`"
            raise mistake(cause, region.site)
        for x in used_in(instruction.operands):
            if x in shared or not (isinstance(x, Slot) or x in defined):
                is_read = isinstance(x, Slot) and instruction.opcode is op.LOAD and instruction.type is x.contents
                is_only_read[x] = is_read and is_only_read.get(x, True)
    copied = [x for x, is_read in is_only_read.items() if is_read and isinstance(x, Slot)]
    return [x for x, is_read in is_only_read.items() if not is_read], copied


def _copy_blocks(inside: list[BasicBlock], region: Region, new: Body, replacements: dict[Operand, Operand]) -> None:
    def replace(operand: Operand) -> Operand:
        if isinstance(operand, Aggregate):
            return Aggregate(operand.type, list(map(replace, operand.members)))
        return replacements.get(operand, operand)

    copies = {block: new.new_block() for block in (*inside, region.after)}
    new.jump(copies[region.entry], copies[region.after])
    for block in inside:
        copies[block].successors = [copies[successor] for successor in block.successors or ()]
        for instruction in block.instructions:
            if instruction is not region.parameter:
                replacements[instruction] = twin = instruction.with_operands(tuple(map(replace, instruction.operands)))
                copies[block].instructions.append(twin)
    new.finish(region.site)
