"""Find the loops whose indices are tested. Most functions have none, and the rest is then not even imported."""

from typing import Final

from lowtide.builder import opcodes as op
from lowtide.builder.instructions import Operand
from lowtide.builder.sums import CountedLoop
from lowtide.builder.unit import Body

_JOINS: Final = frozenset([*op.INTEGER_COMPARISONS, *op.HINTS, op.ADD, op.SUB, op.AND, op.OR, op.XOR])
_MOST_INDICES: Final = 8


def split_loops(body: Body, loops: dict[Operand, CountedLoop]) -> None:
    """`loops` are those of a finished body, by their indices. A loop's size is bounded, so this is linear."""
    if body.names is None and (tested := _tested_indices(body, loops)):
        from lowtide.builder.splitting.interior import split

        split(body, loops, tested)


def _tested_indices(body: Body, loops: dict[Operand, CountedLoop]) -> set[Operand]:
    """The indices that decide some branch or choice, other than their own loop's."""
    sources: dict[Operand, list[Operand]] = {index: [index] for index in loops}  # of each sum, and each test of sums
    deciding: list[Operand] = [dividend for dividend, _ in body.remainders.values()]
    for block in body.blocks:
        for instruction in block.instructions if block.instructions[0] not in loops else ():
            opcode, operands = instruction.opcode, instruction.operands
            if opcode in _JOINS:
                if found := sources.get(operands[0], []) + sources.get(operands[-1], []):
                    sources[instruction] = found[:_MOST_INDICES]
            elif opcode is op.BRANCH or opcode is op.SELECT:
                deciding.append(operands[0])
            elif opcode is op.SMIN or opcode is op.SMAX:
                deciding += operands
    return {index for operand in deciding for index in sources.get(operand, ())}
