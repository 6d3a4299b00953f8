"""The opcodes that arrays of any dimension and packed records add to those of `opcodes.py`."""

from typing import Final

from lowtide.builder.instructions import Instruction, Opcode
from lowtide.builder.opcodes import Leaves
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node


def _leaf(b: Builder, instruction: Instruction, operands: Leaves) -> list[Node]:
    return [operands[0][instruction.immediate(1)]]


def _load(b: Builder, instruction: Instruction, operands: Leaves) -> list[Node]:
    return b.load_leaves(instruction.type, operands[0][0], 1)


def _store(b: Builder, instruction: Instruction, operands: Leaves) -> list[Node]:
    b.store_leaves(instruction.operands[1].type, operands[1], operands[0][0], 1)
    return []


LEAF: Final = Opcode("leaf", _leaf)  # aggregate, the position of one of its scalars
EXTENT: Final = Opcode("extent", _leaf)  # the same, for the length of an axis, which is never negative
LOAD_UNALIGNED: Final = Opcode("load_unaligned", _load)
STORE_UNALIGNED: Final = Opcode("store_unaligned", _store)
