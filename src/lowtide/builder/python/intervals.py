"""Bound a number by how it is computed, so that `int(x * 1.2)` of a byte needs no check, and `i % 3` no sign.

An integer is read as signed. A float that has an interval is no NaN. Only a few instructions deep are looked at.
"""

import math
import operator
import struct
from typing import Final

from lowtide.builder import opcodes as op
from lowtide.builder.array_opcodes import EXTENT
from lowtide.builder.builder import Builder
from lowtide.builder.instructions import Constant, Instruction, Operand
from lowtide.builder.values import Value
from lowtide.ir.arithmetic import signed

Interval = tuple[float, float]

_DEEPEST: Final = 10
_SLACK: Final = 2.0**-20  # more than a float's rounding
_LARGEST: Final = 1e30  # which no float overflows
_ANYTHING: Final = -math.inf, math.inf
_ARITHMETIC: Final = {
    **{op.ADD: operator.add, op.SUB: operator.sub, op.MUL: operator.mul},
    **{op.FADD: operator.add, op.FSUB: operator.sub, op.FMUL: operator.mul, op.FDIV: operator.truediv},
}
_CONVERSIONS: Final = {op.ZEXT, op.SEXT, op.TRUNC, op.UITOFP, op.SITOFP, op.FPEXT, op.FPTRUNC, op.FPTOSI}
_ROUNDINGS: Final = {op.MATHS[name] for name in ("floor", "ceil", "trunc", "roundeven")}


def is_within(b: Builder, value: Value, least: float, most: float) -> bool:
    """Whether a signed integer or a float is sure to lie between two numbers."""
    low, high = _Bounder(b).of(value._operand, _DEEPEST)
    return least <= low and high <= most


class _Bounder:
    def __init__(self, b: Builder) -> None:
        self._loops = b._counted_loops
        self._known: dict[Operand, Interval] = {}

    def of(self, operand: Operand, depth: int) -> Interval:
        type_ = operand.type
        if operand not in self._known:
            low, high = _ANYTHING
            if isinstance(operand, Constant) and type_.is_float:
                data = operand.bits.to_bytes(type_.bits // 8, "little")
                low = high = struct.unpack("<f" if type_.bits == 32 else "<d", data)[0]
            elif isinstance(operand, Constant):
                low = high = signed(operand.bits, type_.bits)
            elif isinstance(operand, Instruction) and depth:
                low, high = self._derive(operand, depth - 1)
            half = _LARGEST if type_.is_float else 1 << type_.bits - 1
            if not -half <= low <= high < half:
                low, high = _ANYTHING if type_.is_float else (-half, half - 1)
            elif type_.is_float:
                low, high = low - abs(low) * _SLACK, high + abs(high) * _SLACK
            self._known[operand] = low, high
        return self._known[operand]

    def _derive(self, instruction: Instruction, depth: int) -> Interval:
        opcode, operands = instruction.opcode, instruction.operands
        if opcode is EXTENT:
            return 0, 1 << 60
        if (loop := self._loops.get(instruction)) is not None and loop.is_signed:
            ends = *self.of(loop.first, depth), *self.of(loop.last, depth)
            return (ends[0], max(ends)) if loop.ascends else (min(ends), ends[1])
        if opcode is op.SELECT:
            return self._choice(instruction, depth)
        if opcode in _ARITHMETIC:
            xs, ys = self.of(operands[0], depth), self.of(operands[1], depth)
            if _ANYTHING in (xs, ys) or (opcode is op.FDIV and ys[0] < 1 / _LARGEST and -1 / _LARGEST < ys[1]):
                return _ANYTHING
            corners = [_ARITHMETIC[opcode](x, y) for x in xs for y in ys]
            return min(corners), max(corners)
        if opcode is op.AND:
            highs = [high for low, high in (self.of(each, depth) for each in operands) if low >= 0]
            return (0, min(highs)) if highs else _ANYTHING
        if opcode is op.ASHR and isinstance(operands[1], Constant):
            low, high = self.of(operands[0], depth)
            return int(low) >> operands[1].bits, int(high) >> operands[1].bits
        return self._conversion(instruction, depth)

    def _conversion(self, instruction: Instruction, depth: int) -> Interval:
        opcode = instruction.opcode
        if opcode not in _ROUNDINGS and opcode not in _CONVERSIONS:
            return _ANYTHING
        [source] = instruction.operands
        low, high = self.of(source, depth)
        if opcode is op.ZEXT or opcode is op.UITOFP:
            return (low, high) if low >= 0 else (0, source.type.mask)
        if math.isinf(low) or not (opcode is op.FPTOSI or opcode in _ROUNDINGS):
            return low, high
        return (int(low), int(high)) if opcode is op.FPTOSI else (math.floor(low), math.ceil(high))

    def _choice(self, select: Instruction, depth: int) -> Interval:
        """The hull of the two arms, or less if they are an integer's `min` or `max`."""
        test, *arms = select.operands
        (x_low, x_high), (y_low, y_high) = (self.of(arm, depth) for arm in arms)
        if isinstance(test, Instruction) and test.opcode is op.SLT:
            for compared, choose in (test.operands, min), (test.operands[::-1], max):
                if all(map(_is_same, compared, arms)):
                    return choose(x_low, y_low), choose(x_high, y_high)
        return min(x_low, y_low), max(x_high, y_high)


def _is_same(x: Operand, y: Operand) -> bool:
    return x is y or (isinstance(x, Constant) and isinstance(y, Constant) and (x.type, x.bits) == (y.type, y.bits))
