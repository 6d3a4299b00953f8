"""Expand the floating-point operations that the target has no instruction for."""

from typing import Final

from lowtide.codegen.lowering import bfloat
from lowtide.codegen.target import Abilities, RoundingField
from lowtide.ir import idioms, ops
from lowtide.ir.arithmetic import encode_float
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.types import BF16, F16, F32, F64, F80, F128, I32, I64, I128, SHORT_FLOATS, VOID, Type

# The support library's names for the machine modes.
_MODES: Final = {F16: "hf", F32: "sf", F64: "df", F80: "xf", F128: "tf", I32: "si", I64: "di", I128: "ti"}
_ARITHMETIC: Final = {ops.FADD: "add", ops.FSUB: "sub", ops.FMUL: "mul", ops.FDIV: "div"}
# Each comparison function gives an integer to test against zero. What a NaN gives decides which to use.
_COMPARISONS: Final = {
    ops.FOEQ: ("eq", ops.EQ),
    ops.FUNE: ("ne", ops.NE),
    ops.FOLT: ("lt", ops.SLT),
    ops.FOLE: ("le", ops.SLE),
    ops.FULT: ("ge", ops.SLT),
    ops.FULE: ("gt", ops.SLE),
    ops.FORD: ("unord", ops.EQ),
    ops.FUNO: ("unord", ops.NE),
}
TO_FLOAT: Final = (ops.SITOFP, ops.UITOFP)
TO_INTEGER: Final = (ops.FPTOSI, ops.FPTOUI)
_OTHERS: Final = (ops.FONE, ops.FUEQ, ops.FSQRT, ops.FNEG, ops.FABS, ops.FPEXT, ops.FPTRUNC)
OPCODES: Final = frozenset([*_ARITHMETIC, *_COMPARISONS, *TO_FLOAT, *TO_INTEGER, *_OTHERS])


def needs_expansion(node: Node, abilities: Abilities) -> bool:
    sides = (node.type, node.inputs[0].type)
    if F16 in sides and node.op in (ops.FPEXT, ops.FPTRUNC):
        return not any(type_ in abilities.converts_halves for type_ in sides)
    for type_ in sides:
        if type_.is_float:
            if type_ not in abilities.hard_floats:
                return True
        elif node.op in TO_FLOAT + TO_INTEGER and (
            type_ not in (I32, I64) or type_ in abilities.lacks.get(node.op, ())
        ):
            return True
    return False


def may_call(node: Node, abilities: Abilities) -> bool:
    sides = (node.type, node.inputs[0].type)
    return any(type_ not in abilities.hard_floats if type_.is_float else type_.bits > 64 for type_ in sides)


def expand(b: Builder, node: Node, abilities: Abilities) -> Node:
    op, x = node.op, node.inputs[0]
    if op in (ops.FNEG, ops.FABS):
        sign = 1 << x.type.bits - 1
        return b.from_bits(b.xor(b.to_bits(x), sign) if op == ops.FNEG else b.and_(b.to_bits(x), ~sign), x.type)
    if op in (ops.FPEXT, ops.FPTRUNC) and BF16 in (x.type, node.type):
        return bfloat.widen(b, x, node.type) if x.type is BF16 else bfloat.narrow(b, x)
    if op in TO_FLOAT and node.type is BF16:
        return bfloat.from_integer(b, op, x)
    if op in (ops.FPEXT, ops.FPTRUNC):
        if x.type is F16 and node.type is not F32:
            return b.convert(op, b.convert(op, x, F32), node.type)
        name = f"__{'extend' if op == ops.FPEXT else 'trunc'}{_MODES[x.type]}{_MODES[node.type]}2"
        return _call(b, abilities, name, node.type, x)
    if x.type in SHORT_FLOATS or node.type is F16:
        # A float has the precision to round twice, and an integer that it rounds overflows a half.
        inputs = [b.convert(ops.FPEXT, y, F32) if y.type.is_float else y for y in node.inputs]
        return b.convert(ops.FPTRUNC, b.graph.pure(op, F32 if node.type.is_float else node.type, inputs), node.type)
    if op in TO_FLOAT:
        return _to_float(b, op == ops.SITOFP, x, node.type, abilities)
    if op in TO_INTEGER:
        return _to_integer(b, op == ops.FPTOSI, x, node.type, abilities)
    if op == ops.FSQRT:
        return idioms.call_maths(b, "sqrt", x)
    y = node.inputs[1]
    if op in _ARITHMETIC:
        return _call(b, abilities, f"__{_ARITHMETIC[op]}{_MODES[x.type]}3", x.type, x, y)
    if op == ops.FONE:
        return b.and_(b.binary(ops.FORD, x, y), b.binary(ops.FUNE, x, y))
    if op == ops.FUEQ:
        return b.or_(b.binary(ops.FUNO, x, y), b.binary(ops.FOEQ, x, y))
    name, test = _COMPARISONS[op]
    return b.binary(test, _call(b, abilities, f"__{name}{_MODES[x.type]}2", I32, x, y), 0)


def rounding_mode(b: Builder, field: RoundingField) -> Node:
    """Read C's FLT_ROUNDS from the control register. The four modes, of two bits each, are a table in one constant."""
    if field.stores:
        cell = b.graph.slot(4, 4)
        b.pinned(ops.MACHINE, VOID, [cell], aux=field.reader)
        control = b.load(I32, cell, 4)
    else:
        control = b.resize(b.pinned(ops.MACHINE, I64, [], aux=field.reader), I32)
    table = sum([mode << 2 * index for index, mode in enumerate(field.modes)])
    return b.and_(b.lshr(b.const(I32, table), b.and_(b.lshr(control, field.shift - 1), 6)), 3)


def _call(b: Builder, abilities: Abilities, name: str, result: Type, *arguments: Node) -> Node:
    return abilities.call_float_support(b, name, result, arguments)


def _to_float(b: Builder, is_signed: bool, x: Node, result: Type, abilities: Abilities) -> Node:
    bits = x.type.bits
    if bits > 128:
        return _huge_to_float(b, is_signed, x, result)
    if bits > 64 or result not in abilities.hard_floats:
        wide = b.resize(x, I128 if bits > 64 else I64, is_signed)
        name = f"__float{'' if is_signed else 'un'}{_MODES[wide.type]}{_MODES[result]}"
        return _call(b, abilities, name, result, wide)
    if bits < 64:
        return b.convert(ops.SITOFP, b.resize(x, I32 if bits < 32 else I64, is_signed), result)
    plain = b.convert(ops.SITOFP, x, result)
    if result is F80:  # one sum, which is always exact: see Note [Strict floats]
        excess = b.from_bits(b.and_(b.resize(b.ashr(x, 63), I32), encode_float(F32, 2.0**64)), F32)
        return b.binary(ops.FADD, plain, b.convert(ops.FPEXT, excess, F80))
    half = b.convert(ops.SITOFP, b.or_(b.lshr(x, 1), b.and_(x, 1)), result)  # with the lost bit, for the rounding
    return b.select(b.is_negative(x), b.binary(ops.FADD, half, half), plain)


def _to_integer(b: Builder, is_signed: bool, x: Node, result: Type, abilities: Abilities) -> Node:
    if result.bits > 128:
        return _float_to_huge(b, x, result)
    if result.bits > 64 or x.type not in abilities.hard_floats:
        wide = I128 if result.bits > 64 else I64
        name = f"__fix{'' if is_signed else 'uns'}{_MODES[x.type]}{_MODES[wide]}"
        return b.resize(_call(b, abilities, name, wide, x), result)
    if result.bits < 64:
        return b.resize(b.convert(ops.FPTOSI, x, I32 if result.bits < 32 else I64), result)
    # One exact difference and one conversion, since a second would raise exceptions: see Note [Strict floats].
    is_large = b.binary(ops.FOLE, idioms.float_const(b, x.type, 2.0**63), x)
    narrow = F32 if x.type is F80 else x.type  # which is quicker to choose
    excess = b.select(is_large, idioms.float_const(b, narrow, 2.0**63), b.const(narrow, 0))
    low = b.convert(ops.FPTOSI, b.binary(ops.FSUB, x, b.convert(ops.FPEXT, excess, x.type)), I64)
    return b.xor(low, b.shl(b.resize(is_large, I64), 63))


def _huge_to_float(b: Builder, is_signed: bool, x: Node, result: Type) -> Node:
    """Convert an integer of more than 128 bits to a float.

    Convert the top 126 bits, with a last one that says whether any below them were set, and scale.
    """
    magnitude = idioms.absolute(b, x) if is_signed else x
    excess = b.sub(b.const(x.type, x.type.bits - 126), b.unary(ops.CTLZ, magnitude))
    shift = idioms.maximum(b, ops.SLT, excess, b.const(x.type, 0))
    top = b.lshr(magnitude, shift)
    top = b.or_(b.resize(top, I128), b.resize(b.binary(ops.NE, b.shl(top, shift), magnitude), I128))
    value = idioms.call_maths(b, "ldexp", b.convert(ops.UITOFP, top, result), b.resize(shift, I32))
    return b.select(b.is_negative(x), b.unary(ops.FNEG, value), value) if is_signed else value


def _float_to_huge(b: Builder, x: Node, result: Type) -> Node:
    """Convert a float to an integer of more than 128 bits: scale it down to fit 128, convert, and shift back."""
    exponent_bits = {F32: 8, F64: 11}.get(x.type, 15)
    magnitude = b.unary(ops.FABS, x)
    biased = b.resize(b.lshr(b.to_bits(magnitude), x.type.bits - 1 - exponent_bits), I32)
    shift = idioms.maximum(b, ops.SLT, b.sub(biased, (1 << exponent_bits - 1) + 120), b.const(I32, 0))
    top = b.convert(ops.FPTOUI, idioms.call_maths(b, "ldexp", magnitude, b.negate(shift)), I128)
    value = b.shl(b.resize(top, result), b.resize(shift, result))
    return b.select(b.is_negative(b.to_bits(x)), b.negate(value), value)
