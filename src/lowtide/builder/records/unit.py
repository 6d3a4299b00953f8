"""The translation unit of a module with a collector, and the types that its values may have."""

from typing import Final, NamedTuple

from lowtide.builder.instructions import Address, Operand, word
from lowtide.builder.mistakes import mistake
from lowtide.builder.records.opcodes import OBJECT
from lowtide.builder.types import NEEDS_COLLECTOR, Type
from lowtide.builder.unit import Unit
from lowtide.frontends.cmm import expressions as e
from lowtide.ir import types as ir

CMM_TYPES: Final = {
    **{ir.integer(bits): e.BITS[bits] for bits in (8, 16, 32, 64)},
    **{ir.I1: e.BYTE, ir.PTR: e.WORD, ir.F32: e.FLOAT, ir.F64: e.DOUBLE, OBJECT: e.POINTER},
}


def check_scalar(type_: ir.Type) -> None:
    if type_ not in CMM_TYPES:
        raise mistake("in a module with a collector, a value is a scalar of up to 64 bits, a record or an array")


class InfoTable(NamedTuple):
    """What the collector is told of one type of record."""

    label: str
    name: str
    pointers: int
    others: int


class CollectedUnit(Unit):
    def __init__(self) -> None:
        super().__init__()
        self.records: dict[Type, InfoTable] = {}

    def bytes_and_length(self, content: str | bytes) -> tuple[Address, Operand]:
        data = content.encode(errors="surrogateescape") if isinstance(content, str) else content
        return self.string(data), word(len(data))


def collected(unit: Unit) -> CollectedUnit:
    """Check that a unit is that of a module with a collector."""
    if not isinstance(unit, CollectedUnit):
        raise mistake(NEEDS_COLLECTOR)
    return unit
