"""Find the records that need not be allocated: those that are only ever read, in the function that makes them.

A language that boxes its numbers makes many. Linear in the instructions.
"""

from lowtide.builder.instructions import Constant, Instruction, Operand
from lowtide.builder.records.opcodes import CHECK_NOT_NONE, CHECK_TYPE, LOAD_MEMBER, NEW
from lowtide.builder.records.unit import Fields
from lowtide.builder.unit import Body


def unescaped_records(body: Body) -> dict[Operand, Fields]:
    """The fields of each such record, by the instruction that makes it."""
    found: dict[Operand, Fields] = {}
    for block in body.blocks:
        for instruction in block.instructions:
            for position, operand in enumerate(instruction.operands):
                if operand in found and (position or not _only_reads(instruction, found[operand])):
                    del found[operand]
            if instruction.opcode is NEW:
                operands = instruction.operands
                found[instruction] = {instruction.immediate(at): operands[at + 1] for at in range(2, len(operands), 2)}
    return found


def _only_reads(instruction: Instruction, fields: Fields) -> bool:
    """Whether an instruction reads one of its record's fields, or is a check of it that is sure to pass."""
    if instruction.opcode is LOAD_MEMBER:
        field, index = fields.get(instruction.immediate(1)), instruction.operands[2]
        return field is not None and field.type is instruction.type and isinstance(index, Constant) and not index.bits
    if instruction.opcode is CHECK_TYPE:
        record, wanted = instruction.operands[:2]
        assert isinstance(record, Instruction)
        return record.operands[0] is wanted
    return instruction.opcode is CHECK_NOT_NONE
