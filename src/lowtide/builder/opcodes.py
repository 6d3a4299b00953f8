"""The table of the builder's opcodes. A new operation is one row here, and a method that records it."""

from collections.abc import Callable
from typing import Final

from lowtide.builder.instructions import Expansion, Instruction, Opcode
from lowtide.ir import idioms, ops
from lowtide.ir.attributes import Clauses
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.types import I8, I32, PTR, VOID, StructType

Leaves = list[list[Node]]


def _lanewise(combine: Callable[..., Node]) -> Expansion:
    """Apply a function of the builder and some scalars to each lane of the operands. A scalar has one lane."""
    return lambda b, _, operands: [combine(b, *lane) for lane in zip(*operands, strict=True)]


def _unary(op: int, cmm: str) -> Opcode:
    return Opcode(ops.NAMES[op], _lanewise(lambda b, x: b.unary(op, x)), cmm)


def _binary(op: int, cmm: str, flags: int = 0) -> Opcode:
    return Opcode(f"{ops.NAMES[op]}.{flags}", _lanewise(lambda b, x, y: b.binary(op, x, y, flags)), cmm)


def _extreme(name: str, choose: Callable[[Builder, int, Node, Node], Node], less: int) -> Opcode:
    return Opcode(name, _lanewise(lambda b, x, y: choose(b, less, x, y)))


def _maths(name: str) -> Opcode:
    return Opcode(name, _lanewise(lambda b, *operands: idioms.maths(b, name, *operands)), maths=name)


def _conversion(op: int, cmm: str) -> Opcode:
    def expand(b: Builder, instruction: Instruction, operands: Leaves) -> list[Node]:
        return [b.convert(op, x, instruction.type.lane) for x in operands[0]]

    return Opcode(ops.NAMES[op], expand, cmm)


def _truncation(op: int, cmm: str) -> Opcode:
    """The result is frozen, so that a float out of range gives some integer, and nothing worse."""

    def expand(b: Builder, instruction: Instruction, operands: Leaves) -> list[Node]:
        return [b.unary(ops.FREEZE, b.convert(op, x, instruction.type.lane)) for x in operands[0]]

    return Opcode(ops.NAMES[op], expand, cmm)


def _select(b: Builder, _: Instruction, operands: Leaves) -> list[Node]:
    [condition], if_true, if_false = operands
    return [b.select(condition, x, y) for x, y in zip(if_true, if_false, strict=True)]


def _extract(b: Builder, instruction: Instruction, operands: Leaves) -> list[Node]:
    struct = instruction.operands[0].type
    assert isinstance(struct, StructType)
    start = sum(field.leaf_count for field in struct.fields[: instruction.immediate(1)])
    return operands[0][start : start + instruction.type.leaf_count]


def _load(b: Builder, instruction: Instruction, operands: Leaves) -> list[Node]:
    type_, [[address]] = instruction.type, operands
    alignment = b.graph.layout.alignment(type_)
    return [b.load(type_, address, alignment)] if type_.bits else b.load_leaves(type_, address, alignment)


def _store(b: Builder, instruction: Instruction, operands: Leaves) -> list[Node]:
    type_, ([address], leaves) = instruction.operands[1].type, operands
    alignment = b.graph.layout.alignment(type_)
    if type_.bits:
        b.store(address, leaves[0], alignment)
    else:
        b.store_leaves(type_, leaves, address, alignment)
    return []


def _clear(b: Builder, _: Instruction, operands: Leaves) -> list[Node]:
    [address], [size] = operands
    b.pinned(ops.MEMSET, VOID, [address, b.const(I8, 0), size], 1, False)
    return []


def _move(b: Builder, _: Instruction, operands: Leaves) -> list[Node]:
    b.pinned(ops.MEMMOVE, VOID, [leaves[0] for leaves in operands], 1, False)
    return []


def _call_library(b: Builder, instruction: Instruction, operands: Leaves) -> list[Node]:
    callee, *arguments = (leaves[0] for leaves in operands)
    return b.call_library(callee.symbol.name, instruction.type, arguments)


def _trap(b: Builder, _: Instruction, operands: Leaves) -> list[Node]:
    b.pinned(ops.TRAP, VOID, [])
    return []


def _landing_pad(b: Builder, _: Instruction, operands: Leaves) -> list[Node]:
    clauses = Clauses(tuple(type_.caught_type for [type_] in operands), cleanup=False)
    return b.results(b.pinned(ops.LANDING_PAD, VOID, [], aux=clauses), [PTR, I32])


# Integers. Arithmetic wraps, and a shift's count must be less than the width.
ADD: Final = _binary(ops.ADD, "add")
SUB: Final = _binary(ops.SUB, "sub")
MUL: Final = _binary(ops.MUL, "mul")
ADD_NSW: Final = _binary(ops.ADD, "add", ops.NSW)  # these four promise not to wrap
ADD_NUW: Final = _binary(ops.ADD, "add", ops.NUW)
SUB_NSW: Final = _binary(ops.SUB, "sub", ops.NSW)
SUB_NUW: Final = _binary(ops.SUB, "sub", ops.NUW)
SDIV: Final = _binary(ops.SDIV, "quot")
UDIV: Final = _binary(ops.UDIV, "divu")
SREM: Final = _binary(ops.SREM, "rem")
UREM: Final = _binary(ops.UREM, "modu")
AND: Final = _binary(ops.AND, "and")
OR: Final = _binary(ops.OR, "or")
XOR: Final = _binary(ops.XOR, "xor")
SHL: Final = _binary(ops.SHL, "shl")
ASHR: Final = _binary(ops.ASHR, "shra")
LSHR: Final = _binary(ops.LSHR, "shrl")
SMIN: Final = _extreme("smin", idioms.minimum, ops.SLT)
SMAX: Final = _extreme("smax", idioms.maximum, ops.SLT)
UMIN: Final = _extreme("umin", idioms.minimum, ops.ULT)
UMAX: Final = _extreme("umax", idioms.maximum, ops.ULT)

# Floats.
FADD: Final = _binary(ops.FADD, "fadd")
FSUB: Final = _binary(ops.FSUB, "fsub")
FMUL: Final = _binary(ops.FMUL, "fmul")
FDIV: Final = _binary(ops.FDIV, "fquot")
FNEG: Final = _unary(ops.FNEG, "fneg")
FABS: Final = _unary(ops.FABS, "fabs")
FSQRT: Final = _unary(ops.FSQRT, "fsqrt")
FREM: Final = _maths("fmod")
FMIN: Final = Opcode("fmin", _lanewise(lambda b, x, y: idioms.float_extreme(b, True, x, y)), maths="fmin")
FMAX: Final = Opcode("fmax", _lanewise(lambda b, x, y: idioms.float_extreme(b, False, x, y)), maths="fmax")

# Comparisons. For "greater", swap the operands.
EQ: Final = _binary(ops.EQ, "eq")
NE: Final = _binary(ops.NE, "ne")
SLT: Final = _binary(ops.SLT, "lt")
SLE: Final = _binary(ops.SLE, "le")
ULT: Final = _binary(ops.ULT, "ltu")
ULE: Final = _binary(ops.ULE, "leu")
FEQ: Final = _binary(ops.FOEQ, "feq")
FNE: Final = _binary(ops.FUNE, "fne")
FLT: Final = _binary(ops.FOLT, "flt")
FLE: Final = _binary(ops.FOLE, "fle")

# Conversions, to the instruction's type.
TRUNC: Final = _conversion(ops.TRUNC, "lobits")
ZEXT: Final = _conversion(ops.ZEXT, "zx")
SEXT: Final = _conversion(ops.SEXT, "sx")
PTRTOINT: Final = _conversion(ops.PTRTOINT, "zx")  # always to 64 bits
INTTOPTR: Final = _conversion(ops.INTTOPTR, "zx")  # always from 64 bits
BITCAST: Final = _conversion(ops.BITCAST, "cast")
FPEXT: Final = _conversion(ops.FPEXT, "f2f")
FPTRUNC: Final = _conversion(ops.FPTRUNC, "f2f")
SITOFP: Final = _conversion(ops.SITOFP, "i2f")
UITOFP: Final = _conversion(ops.UITOFP, "u2f")
FPTOSI: Final = _truncation(ops.FPTOSI, "f2i")
FPTOUI: Final = _truncation(ops.FPTOUI, "")

# Values of any type.
SELECT: Final = Opcode("select", _select)  # condition, if true, if false
EXTRACT: Final = Opcode("extract", _extract)  # struct, the field's position
# An array's length. For a collected one, a second operand is the shift from the count that it holds.
LENGTH: Final = Opcode("length", lambda b, _, operands: operands[0][1:])

# Memory. The address comes first.
OFFSET: Final = Opcode("offset", _lanewise(Builder.offset), "add")  # address, bytes
LOAD: Final = Opcode("load", _load)
STORE: Final = Opcode("store", _store)  # address, value
CLEAR: Final = Opcode("clear", _clear)  # address, bytes
MOVE: Final = Opcode("move", _move)  # destination, source, bytes

# Calls and exceptions.
CALL: Final = Opcode("call")
CALL_LIBRARY: Final = Opcode("call_library", _call_library)  # a C function of scalars that never throws or calls back
CHECK: Final = Opcode("check")  # a condition that must hold, and then the arguments for `lowtide_check_failed`
TRAP: Final = Opcode("trap", _trap)
LANDING_PAD: Final = Opcode("landing_pad", _landing_pad)  # the types that it catches, with null for all
TYPE_ID: Final = Opcode("type_id", _lanewise(lambda b, x: b.graph.constant(ops.TYPE_ID, I32, 0, x.symbol)))

# Terminators. The block has their successors, in the order that is given here.
JUMP: Final = Opcode("jump")
BRANCH: Final = Opcode("branch")  # condition; to one if true, and another if false
SWITCH: Final = Opcode("switch")  # subject, each case's value; to the default, and each case
INVOKE: Final = Opcode("invoke")  # a call; to where it returns, and where it throws
TAIL_CALL: Final = Opcode("tail_call")
RETURN: Final = Opcode("return")
RESUME: Final = Opcode("resume")  # what a landing pad gave
UNREACHABLE: Final = Opcode("unreachable")
