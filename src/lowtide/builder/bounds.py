"""Remove the checks that the bounds of a function's counted loops imply.

The builder knows two things that the optimiser does not: a length is never negative, and that of a collected array
survives a collection. Each integer is written as a linear sum of others. A sum is shown not to be negative by
putting a bound in the place of one term at a time, the latest first. Linear in the instructions.
"""

from typing import Final

from lowtide.builder import opcodes as op
from lowtide.builder.array_opcodes import EXTENT
from lowtide.builder.instructions import Constant, Instruction, Operand
from lowtide.builder.sums import CountedLoop, Sum, Term
from lowtide.builder.unit import BasicBlock, Body
from lowtide.ir.arithmetic import signed
from lowtide.ir.types import I1

_LONGEST_ARRAY: Final = 1 << 60
_MOST_TERMS: Final = 6
_MOST_STEPS: Final = 32  # of one proof


def remove_implied_checks(body: Body, loops: dict[Operand, CountedLoop]) -> None:
    """`loops` are those of a finished body, by their indices."""
    prover = _Prover(body, loops)
    for block in body.blocks:
        block.instructions = [new for each in block.instructions for new in prover.visit(each, block)]


class _Prover:
    def __init__(self, body: Body, loops: dict[Operand, CountedLoop]) -> None:
        self._body = body
        self._loops = loops
        self._sums: dict[Operand, Sum] = {}
        self._lengths: dict[object, Sum] = {}  # by the array, with the axis if it has several
        self._term_count = 0

    def visit(self, instruction: Instruction, block: BasicBlock) -> list[Instruction]:
        """Learn what an instruction computes, and give what is to take its place."""
        if instruction.opcode is op.CHECK:
            return self._simplify(instruction, block)
        if instruction.type.is_integer and (known := self._describe(instruction)) is not None:
            self._sums[instruction] = known
        return [instruction]

    def _simplify(self, check: Instruction, block: BasicBlock) -> list[Instruction]:
        condition, *report = check.operands
        if self._holds(condition, block):
            return []
        if isinstance(condition, Instruction) and condition.opcode is op.ULT:
            # Make it the signed test that a loop has, which the optimiser drops if the length proves to be the limit.
            if self._is_natural(self._sum(condition.operands[0]), block):
                test = Instruction(op.SLT, I1, condition.operands, check.position)
                return [test, Instruction(op.CHECK, check.type, (test, *report), check.position)]
        return [check]

    # What each integer is.

    def _new_term(self, low: int, high: int) -> Term:
        self._term_count += 1
        return Term(self._term_count, low, high)

    def _sum(self, operand: Operand) -> Sum:
        if isinstance(operand, Constant):
            return Sum(signed(operand.bits, operand.type.bits))
        if operand not in self._sums:
            half = 1 << operand.type.bits - 1
            self._sums[operand] = Sum(0, {self._new_term(-half, half - 1): 1})
        return self._sums[operand]

    def _describe(self, instruction: Instruction) -> Sum | None:
        opcode, operands, type_ = instruction.opcode, instruction.operands, instruction.type
        if instruction in self._loops:
            return self._index(self._loops[instruction])
        if opcode is op.LENGTH:
            return self._lengths.setdefault(operands[0], Sum(0, {self._new_term(0, _LONGEST_ARRAY): 1}))
        if opcode is EXTENT:
            axis = operands[0], instruction.immediate(1)
            return self._lengths.setdefault(axis, Sum(0, {self._new_term(0, _LONGEST_ARRAY): 1}))
        if opcode is op.ADD or opcode is op.SUB:
            total = self._sum(operands[0]).plus(self._sum(operands[1]), 1 if opcode is op.ADD else -1)
            return total if total.fits(type_) and len(total.terms) <= _MOST_TERMS else None
        if opcode is op.SMIN or opcode is op.SMAX:
            return self._extreme(opcode is op.SMIN, [self._sum(operand) for operand in operands])
        if opcode not in (op.SEXT, op.ZEXT, op.TRUNC, op.ASHR):
            return None
        x = self._sum(operands[0])
        if opcode is op.SEXT or (opcode is op.TRUNC and x.fits(type_)):
            return x
        if x.low < 0:
            return None
        if opcode is op.ZEXT:
            return x
        half = 1 << type_.bits - 1
        smaller = self._new_term(0, x.high) if opcode is op.ASHR else self._new_term(-half, half - 1)
        smaller.at_most = [(x, None)]
        return Sum(0, {smaller: 1})

    def _index(self, loop: CountedLoop) -> Sum | None:
        first, last = self._sum(loop.first), self._sum(loop.last)
        if not loop.is_signed and min(first.low, last.low) < 0:
            return None
        if loop.ascends:
            index = self._new_term(first.low, max(first.high, last.high))
            index.at_least, index.at_most = [(first, None)], [(last.shifted(-1), loop.inside)]
        else:
            index = self._new_term(min(first.low, last.low), first.high)
            index.at_least, index.at_most = [(last.shifted(1), loop.inside)], [(first, None)]
        return Sum(0, {index: 1})

    def _extreme(self, is_minimum: bool, choices: list[Sum]) -> Sum:
        choose = min if is_minimum else max
        term = self._new_term(choose(x.low for x in choices), choose(x.high for x in choices))
        (term.at_most if is_minimum else term.at_least).extend((x, None) for x in choices)
        return Sum(0, {term: 1})

    # Proofs.

    def _holds(self, condition: Operand, block: BasicBlock) -> bool:
        if not isinstance(condition, Instruction):
            return False
        if condition.opcode is op.OR:
            return any(self._holds(side, block) for side in condition.operands)
        if condition.opcode not in (op.ULT, op.ULE, op.NE):
            return False
        x, y = map(self._sum, condition.operands)
        gap = y.plus(x, -1)
        if condition.opcode is op.NE:
            return any(self._is_natural(Sum(-1).plus(gap, sign), block) for sign in (1, -1))
        spare = gap if condition.opcode is op.ULE else gap.shifted(-1)
        return self._is_natural(x, block) and self._is_natural(spare, block)

    def _is_natural(self, total: Sum, block: BasicBlock) -> bool:
        """Whether a sum is sure not to be negative in a block."""
        pending = [total]  # none is more than `total`
        for _ in range(_MOST_STEPS):
            if not pending:
                break
            total = pending.pop()
            if total.low >= 0:
                return True
            for term, times in sorted(total.terms.items(), key=lambda item: item[0].number):
                for bound, since in term.at_least if times > 0 else term.at_most:
                    if since is None or (since.number >= 0 and self._body.dominates(since, block)):
                        pending.append(total.substituted(term, bound))
        return False
