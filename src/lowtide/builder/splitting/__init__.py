"""Index-set splitting: give a counted loop an interior, in which its tests for the edges of an array are gone.

Note [The interior of a loop]
A stencil tests `j > 0` or `j + 1 < n`, wraps round by `(j + 1) % n` or a negative index, or clamps by `min` and `max`.
Away from the ends of the loop each such test has one answer. So the loop's body is copied with those answers in place,
and the indices for which they are all right are worked out ahead of it. The copy can then have lanes.

    ahead ─▶ again ─▶ the original, up to `stop` ─▶ is that the limit? ─▶ done
               ▲                                           │
               └──── stop = limit ◀── the interior ◀───────┘

The original makes the trips on both sides, and all of them if the interior is empty. Which tests to answer is a guess,
which only speed depends on.

edges     the sums that tests compare, the guess, and the conditions that make it true
interior  the copy of a loop's body, and how it is joined to the function
"""

from typing import Final

from lowtide.builder import opcodes as op
from lowtide.builder.instructions import Operand
from lowtide.builder.sums import CountedLoop
from lowtide.builder.unit import Body

TESTS: Final = frozenset([op.SLT, op.SLE, op.EQ, op.NE, op.ULT, op.ULE, op.SMIN, op.SMAX])


def split_loops(body: Body, loops: dict[Operand, CountedLoop]) -> None:
    """`loops` are those of a finished body, by their indices. A loop's size is bounded, so this is linear."""
    if body.names is None and (tested := _tested_indices(body, loops)):
        from lowtide.builder.splitting.interior import split

        split(body, loops, tested)


def _tested_indices(body: Body, loops: dict[Operand, CountedLoop]) -> set[Operand]:
    """The indices that are in some test, other than their loop's own or a check."""
    indices: dict[Operand, list[Operand]] = {index: [index] for index in loops}  # that each value is a sum of
    tests: dict[Operand, list[Operand]] = {}
    for block in body.blocks:
        for instruction in block.instructions if block.instructions[0] not in loops else ():
            opcode, operands = instruction.opcode, instruction.operands
            if opcode is op.CHECK:
                tests.pop(operands[0], None)
            elif instruction in body.remainders:
                tests[instruction] = indices.get(body.remainders[instruction][0], [])
            elif opcode in TESTS or opcode is op.ADD or opcode is op.SUB:
                if found := indices.get(operands[0], []) + indices.get(operands[1], []):
                    (tests if opcode in TESTS else indices)[instruction] = found[:8]
    return {index for found in tests.values() for index in found}
