"""Record the instructions for an operator or a conversion, given operands whose types already agree."""

import struct
from typing import Final

from lowtide.builder import opcodes as op
from lowtide.builder.instructions import Constant, Opcode, Operand
from lowtide.builder.mistakes import mistake
from lowtide.builder.types import Float, Integer, Type, boolean, f32, is_address, is_signed
from lowtide.builder.unit import Body
from lowtide.ir import types as ir

# Each operator's opcode for signed integers, for unsigned ones, and for floats.
_Opcodes = tuple[Opcode | None, Opcode | None, Opcode | None]
_ARITHMETIC: Final[dict[str, _Opcodes]] = {
    "+": (op.ADD, op.ADD, op.FADD),
    "-": (op.SUB, op.SUB, op.FSUB),
    "*": (op.MUL, op.MUL, op.FMUL),
    "/": (None, None, op.FDIV),
    "//": (op.SDIV, op.UDIV, None),
    "%": (op.SREM, op.UREM, None),
    "quotient": (op.SDIV, op.UDIV, None),
    "remainder": (op.SREM, op.UREM, op.FREM),
    "&": (op.AND, op.AND, None),
    "|": (op.OR, op.OR, None),
    "^": (op.XOR, op.XOR, None),
    "<<": (op.SHL, op.SHL, None),
    ">>": (op.ASHR, op.LSHR, None),
    "min": (op.SMIN, op.UMIN, op.FMIN),
    "max": (op.SMAX, op.UMAX, op.FMAX),
}
COMPARISONS: Final[dict[str, _Opcodes]] = {
    "==": (op.EQ, op.EQ, op.FEQ),
    "!=": (op.NE, op.NE, op.FNE),
    **dict.fromkeys(["<", ">"], (op.SLT, op.ULT, op.FLT)),
    **dict.fromkeys(["<=", ">="], (op.SLE, op.ULE, op.FLE)),
}
DIVISIONS: Final = ("//", "%", "quotient", "remainder")
_HINTS: Final = {"/": ": `//` rounds down, and `quotient` towards zero", "%": ": use `remainder`"}


def float_constant(type_: Float, value: float) -> Constant:
    """Round a Python float to a type. Raises OverflowError if it is too large."""
    return Constant(type_._lowered, int.from_bytes(struct.pack("<f" if type_ is f32 else "<d", value), "little"))


def binary(body: Body, operator: str, type_: Type, x: Operand, y: Operand) -> Operand:
    opcode = _opcode_for(operator, type_._lane)
    if operator in COMPARISONS:
        truth = x.type.with_lane(ir.I1)
        return body.add(opcode, truth, y, x) if operator in (">", ">=") else body.add(opcode, truth, x, y)
    if body.may_reassociate and x.type.lane.is_float:
        opcode = op.REASSOCIATED.get(operator, opcode)
    if operator in ("<<", ">>"):
        y = _shift_count(body, y)
    elif operator in ("//", "%") and is_signed(type_):
        return _floored(body, operator == "%", x, y)
    return body.add(opcode, x.type, x, y)


def divide(body: Body, operator: str, type_: Type, x: Operand, y: Operand, divisor: Operand) -> Operand:
    """Divide integers. `divisor` takes the place of `y`, and differs from it only if that is -1."""
    result = binary(body, operator, type_, x, divisor)
    if operator in ("%", "remainder"):
        body.remainders[result] = x, y
    return result


def _opcode_for(operator: str, type_: Type) -> Opcode:
    if type_ is boolean:
        is_allowed = operator in ("&", "|", "^", "==", "!=")
    else:
        is_allowed = isinstance(type_, (Integer, Float)) or (is_address(type_) and operator in COMPARISONS)
    signed, unsigned, floating = COMPARISONS.get(operator) or _ARITHMETIC[operator]
    opcode = floating if isinstance(type_, Float) else signed if is_signed(type_) else unsigned
    if not is_allowed or opcode is None:
        raise mistake(f"`{operator}` cannot take {type_}{_HINTS.get(operator, '') if is_allowed else ''}")
    return opcode


def _shift_count(body: Body, count: Operand) -> Operand:
    """Reduce a count modulo its type's width."""
    type_ = count.type
    if isinstance(count, Constant):
        return Constant(type_, count.bits % type_.lane.bits)
    return body.add(op.AND, type_, count, Constant(type_, type_.lane.bits - 1))


def _floored(body: Body, wants_remainder: bool, x: Operand, y: Operand) -> Operand:
    """Make Python's signed division, which rounds down, from the machine's, which rounds towards zero."""
    type_, truth, zero = x.type, x.type.with_lane(ir.I1), Constant(x.type, 0)
    if isinstance(y, Constant) and 0 < y.bits.bit_length() < type_.lane.bits:
        return _floored_by_constant(body, wants_remainder, x, y)
    remainder = body.add(op.SREM, type_, x, y)
    signs_differ = body.add(op.SLT, truth, body.add(op.XOR, type_, remainder, y), zero)
    was_rounded_up = body.add(op.AND, truth, signs_differ, body.add(op.NE, truth, remainder, zero))
    correction = body.add(op.SELECT, type_, was_rounded_up, y if wants_remainder else Constant(type_, -1), zero)
    return body.add(op.ADD, type_, remainder if wants_remainder else body.add(op.SDIV, type_, x, y), correction)


def _floored_by_constant(body: Body, wants_remainder: bool, x: Operand, y: Constant) -> Operand:
    """Divide by a positive constant. If x is negative, its quotient is the complement of that of its complement."""
    type_ = x.type
    if y.bits.bit_count() == 1:
        if wants_remainder:
            return body.add(op.AND, type_, x, Constant(type_, y.bits - 1))
        return body.add(op.ASHR, type_, x, Constant(type_, y.bits.bit_length() - 1))
    sign = body.add(op.ASHR, type_, x, Constant(type_, type_.lane.bits - 1))
    quotient = body.add(op.XOR, type_, body.add(op.UDIV, type_, body.add(op.XOR, type_, x, sign), y), sign)
    return body.add(op.SUB, type_, x, body.add(op.MUL, type_, quotient, y)) if wants_remainder else quotient


def convert(body: Body, x: Operand, source: Type, wanted: Type) -> Operand:
    """Convert a scalar, or each lane of a vector, as a cast in C does."""
    if source == wanted:
        return x
    old, new = source._lowered, wanted._lowered
    mixes_kinds = (is_address(source) and new.is_float) or (old.is_float and is_address(wanted))
    if old.depth or new.depth or old.lanes != new.lanes or mixes_kinds or wanted._is_collected:
        raise mistake(f"{source} cannot be converted to {wanted}")
    if wanted._lane is boolean:
        return binary(body, "!=", source, x, Constant(old, 0))
    if old is new:
        return x
    if is_address(source):
        return resize(body, body.add(op.PTRTOINT, ir.I64, x), new, signed=False)
    if is_address(wanted):
        return body.add(op.INTTOPTR, new, resize(body, x, ir.I64, is_signed(source)))
    if old.lane.is_float and new.lane.is_float:
        return body.add(op.FPEXT if old.bits < new.bits else op.FPTRUNC, new, x)
    if old.lane.is_float:
        return body.add(op.FPTOSI if is_signed(wanted) else op.FPTOUI, new, x)
    if new.lane.is_float:
        return body.add(op.SITOFP if is_signed(source) else op.UITOFP, new, x)
    return resize(body, x, new, is_signed(source))


def resize(body: Body, x: Operand, type_: ir.Type, signed: bool) -> Operand:
    """Truncate or extend an integer."""
    if x.type is type_:
        return x
    return body.add(op.TRUNC if type_.bits < x.type.bits else op.SEXT if signed else op.ZEXT, type_, x)
