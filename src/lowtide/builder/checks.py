"""Record the checks that compiled code makes of indices and divisors. `failed_checks.py` says how one is reported.

A function that was built with `checks=False` has none.
"""

import os

from lowtide.builder import opcodes as op
from lowtide.builder.arithmetic import resize
from lowtide.builder.failed_checks import BAD_INDEX, OVERFLOW, ZERO_DIVISOR, escape
from lowtide.builder.instructions import Constant, Operand
from lowtide.builder.mistakes import user_line
from lowtide.builder.unit import Unit
from lowtide.ir import types as ir


def require(unit: Unit, condition: Operand, kind: int, text: str, *numbers: Operand) -> None:
    """Stop with a message unless a condition holds. Its text is a format, for up to two 64-bit numbers."""
    unit.body.do(op.CHECK, condition, Constant(ir.I32, kind), unit.string(text), *numbers)


def source_line(unit: Unit) -> str:
    """The position that `Builder.at` gave, or else the line of the user's Python, as part of a message."""
    position = unit.body.position
    if position is not None:
        return escape(f"{position.file}:{position.line}")
    file, line = user_line()
    return escape(f"{os.path.basename(file)}:{line}")  # with its folder, the code would differ from place to place


def message(unit: Unit, cause: str) -> str:
    """Put the present line and function before the cause of a failure."""
    return f"{source_line(unit)}: in '{escape(unit.body.shown_name)}': {cause}"


def is_inside(unit: Unit, index: Operand, length: Operand, may_be_end: bool = False) -> Operand:
    """Test an index of 64 bits or more against a length. A negative one is outside, as it is very large if unsigned."""
    body = unit.body
    return body.add(op.ULE if may_be_end else op.ULT, ir.I1, index, resize(body, length, index.type, signed=False))


def check_index(unit: Unit, index: Operand, signed: bool, length: Operand, may_be_end: bool) -> None:
    """If `may_be_end`, only the element's address is wanted, which as in C may be just past the last."""
    if not unit.body.has_checks:
        return
    condition = is_inside(unit, index, length, may_be_end)
    if index.type is ir.I64:
        cause, numbers = f"the index {'%lld' if signed else '%llu'}", [index, length]
    else:
        cause, numbers = "an index", [length]
    require(unit, condition, BAD_INDEX, message(unit, f"{cause} is outside an array of length %lld"), *numbers)


def check_divisor(unit: Unit, x: Operand, y: Operand, signed: bool, wants_remainder: bool) -> Operand:
    """Check a division of integers, and give the divisor to use.

    The least integer over -1 has no quotient. It has a remainder, zero, though the processor would trap on it.
    """
    body, type_ = unit.body, y.type
    if not body.has_checks or type_.is_vector:  # whose divisor is a positive constant
        return y
    if not isinstance(y, Constant) or not y.bits:
        require(unit, body.add(op.NE, ir.I1, y, Constant(type_, 0)), ZERO_DIVISOR, message(unit, "division by zero"))
    least = Constant(type_, 1 << type_.bits - 1)
    if not (signed and _may_equal(y, Constant(type_, -1)) and _may_equal(x, least)):
        return y
    is_usual = body.add(op.NE, ir.I1, y, Constant(type_, -1))
    if wants_remainder:
        return body.add(op.SELECT, type_, is_usual, y, Constant(type_, 1))
    fits = body.add(op.OR, ir.I1, is_usual, body.add(op.NE, ir.I1, x, least))
    require(unit, fits, OVERFLOW, message(unit, f"the least i{type_.bits} divided by -1 overflows"))
    return y


def _may_equal(operand: Operand, constant: Constant) -> bool:
    return not isinstance(operand, Constant) or operand.bits == constant.bits
