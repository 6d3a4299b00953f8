"""The code of a module with a collector while it is being recorded. What Cmm cannot hold is refused at once."""

from typing import Final, NamedTuple

from lowtide.builder.draft import Body, Draft
from lowtide.builder.instructions import Address, Call, Instruction, Operand, Slot, word
from lowtide.builder.mistakes import mistake
from lowtide.builder.records.opcodes import OBJECT
from lowtide.builder.types import NEEDS_COLLECTOR, Type
from lowtide.frontends.cmm import expressions as e
from lowtide.ir import types as ir

CMM_TYPES: Final = {
    **{ir.integer(bits): e.BITS[bits] for bits in (8, 16, 32, 64)},
    **{ir.I1: e.BYTE, ir.PTR: e.WORD, ir.F32: e.FLOAT, ir.F64: e.DOUBLE, OBJECT: e.POINTER},
}


def check_scalar(type_: ir.Type) -> None:
    if type_ not in CMM_TYPES:
        raise mistake("in a module with a collector, a value is a scalar of up to 64 bits, a record or an array")


class CmmBody(Body):
    def check_type(self, type_: ir.Type) -> None:
        if type_ is not ir.VOID:
            check_scalar(type_)

    def slot(self, type_: Type) -> Slot:
        check_scalar(type_._lowered)
        return super().slot(type_)

    def append(self, instruction: Instruction) -> Instruction:
        for operand in instruction.operands:
            check_scalar(operand.type)
        if isinstance(instruction, Call) and instruction.fixed_count is not None:
            raise mistake("a module with a collector cannot call a variadic function")
        return super().append(instruction)


class InfoTable(NamedTuple):
    """What the collector is told of one type of record."""

    label: str
    name: str
    pointers: int
    others: int


class CmmDraft(Draft):
    def __init__(self) -> None:
        super().__init__()
        self.records: dict[Type, InfoTable] = {}

    def bytes_and_length(self, content: str | bytes) -> tuple[Address, Operand]:
        data = content.encode(errors="surrogateescape") if isinstance(content, str) else content
        return self.string(data), word(len(data))


def own(draft: Draft) -> CmmDraft:
    """The draft, which must be that of a module with a collector."""
    if not isinstance(draft, CmmDraft):
        raise mistake(NEEDS_COLLECTOR)
    return draft
