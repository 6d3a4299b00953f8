"""The table of the builder's opcodes. A new operation is one row here, and a method that records it."""

from collections.abc import Callable
from typing import Final

from lowtide.builder.instructions import Expansion, Instruction, Opcode, Operand
from lowtide.ir import coroutines, idioms, ops, vectors
from lowtide.ir.attributes import Clauses
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.types import I1, I8, I32, PTR, VOID, StructType, Type

Leaves = list[list[Node]]


def _lanewise(combine: Callable[..., Node]) -> Expansion:
    """Apply a function of the builder and some scalars to each lane of the operands. A scalar has one lane."""
    return lambda b, _, operands: [combine(b, *lane) for lane in zip(*operands, strict=True)]


def _unary(op: int, cmm: str) -> Opcode:
    return Opcode(ops.NAMES[op], _lanewise(lambda b, x: b.unary(op, x)), cmm)


def _binary(op: int, cmm: str, flags: int = 0) -> Opcode:
    def expand(b: Builder, _: Instruction, operands: Leaves) -> list[Node]:
        [x], [y] = operands
        return [b.binary(op, x, y, flags)]

    return Opcode(f"{ops.NAMES[op]}.{flags}", expand, cmm)


def _extreme(name: str, choose: Callable[[Builder, int, Node, Node], Node], less: int) -> Opcode:
    return Opcode(name, _lanewise(lambda b, x, y: choose(b, less, x, y)))


def _maths(name: str) -> Opcode:
    expand = _lanewise(lambda b, *operands: idioms.maths(b, name, *operands, may_approximate=True))
    return Opcode(name, expand, maths=name)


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


def _is_scalar(type_: Type) -> bool:
    return bool(type_.bits) and not type_.is_vector


def _load(b: Builder, instruction: Instruction, operands: Leaves) -> list[Node]:
    type_, [[address]] = instruction.type, operands
    alignment = b.graph.layout.alignment(type_.lane)
    return [b.load(type_, address, alignment)] if _is_scalar(type_) else b.load_leaves(type_, address, alignment)


def _store(b: Builder, instruction: Instruction, operands: Leaves) -> list[Node]:
    type_, ([address], leaves) = instruction.operands[1].type, operands
    alignment = b.graph.layout.alignment(type_.lane)
    if _is_scalar(type_):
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


def _rotation(name: str, left: bool) -> Opcode:
    return Opcode(name, _lanewise(lambda b, x, count: idioms.funnel_shift(b, left, x, x, count)))


def _overflows(kind: str, is_signed: bool) -> Opcode:
    expand = _lanewise(lambda b, x, y: idioms.overflowing(b, ops.BY_NAME[kind], is_signed, x, y)[1])
    return Opcode(f"{'signed' if is_signed else 'unsigned'} overflowing_{kind}", expand)


def _saturating(kind: str, is_signed: bool) -> Opcode:
    def expand(b: Builder, x: Node, y: Node) -> Node:
        if kind != "mul" or not is_signed:
            return idioms.saturating(b, ops.BY_NAME[kind], is_signed, x, y)
        product, wrapped = idioms.overflowing(b, ops.MUL, True, x, y)
        return b.select(wrapped, b.xor(b.ashr(b.xor(x, y), x.type.lane.bits - 1), x.type.mask >> 1), product)

    return Opcode(f"{'signed' if is_signed else 'unsigned'} saturating_{kind}", _lanewise(expand))


def _shuffle(b: Builder, _: Instruction, operands: Leaves) -> list[Node]:
    [x], [y], *picks = operands
    return [vectors.shuffle(b.graph, x, y, [pick.value for [pick] in picks])]


def _effect(name: str, op: int, aux: object = None, aligned: bool = True) -> Opcode:
    """An opcode that is one pinned node. If it is `aligned`, it accesses one scalar of its own size."""

    def expand(b: Builder, instruction: Instruction, operands: Leaves) -> list[Node]:
        inputs, type_ = [leaves[0] for leaves in operands], instruction.type
        alignment = (type_.bits or inputs[-1].type.bits) // 8 if aligned else 0
        node = b.pinned(op, type_, inputs, alignment, aux)
        return [node] if type_.bits else []

    return Opcode(name, expand)


def _allocate(b: Builder, instruction: Instruction, operands: Leaves) -> list[Node]:
    return [b.pinned(ops.ALLOCA, instruction.type, list(operands[0]), instruction.immediate(1))]


def _begin(b: Builder, _: Instruction, operands: Leaves) -> list[Node]:
    frame, [promise] = operands
    coroutines.mark(b, coroutines.DESCRIBE, VOID, [promise, b.const(I32, 0)])
    coroutines.mark(b, coroutines.BEGIN, PTR, list(frame))
    return []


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
INTEGER_COMPARISONS: Final = (EQ, NE, SLT, SLE, ULT, ULE)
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

# These give their condition back, each with the probability that a branch on it is told to expect.
LIKELY: Final = Opcode("likely", _lanewise(lambda b, condition: condition))
UNLIKELY: Final = Opcode("unlikely", LIKELY.expand)
HINTS: Final = {LIKELY: 0.9995, UNLIKELY: 0.0005}

# Values of any type.
SELECT: Final = Opcode("select", _select)  # condition, if true, if false
EXTRACT: Final = Opcode("extract", _extract)  # struct, the field's position
# An array's length. For a collected one, a second operand is the shift from the count that it holds.
LENGTH: Final = Opcode("length", lambda b, _, operands: operands[0][1:])

# Memory. The address comes first. A vector is aligned only as its lanes are.
OFFSET: Final = Opcode("offset", _lanewise(Builder.offset), "add")  # address, bytes
LOAD: Final = Opcode("load", _load)
STORE: Final = Opcode("store", _store)  # address, value
CLEAR: Final = Opcode("clear", _clear)  # address, bytes
MOVE: Final = Opcode("move", _move)  # destination, source, bytes

# Bits, and integers that do not wrap. The last two tables are by the operation, and by whether it is signed.
CTPOP: Final = _unary(ops.CTPOP, "popcnt")
CTLZ: Final = _unary(ops.CTLZ, "clz")
CTTZ: Final = _unary(ops.CTTZ, "ctz")
BSWAP: Final = Opcode("bswap", _lanewise(lambda b, x: x if x.type.lane.bits == 8 else b.unary(ops.BSWAP, x)), "bswap")
ROTL: Final = _rotation("rotate_left", left=True)
ROTR: Final = _rotation("rotate_right", left=False)
_KINDS: Final = [(kind, is_signed) for kind in ("add", "sub", "mul") for is_signed in (False, True)]
OVERFLOWS: Final = {key: _overflows(*key) for key in _KINDS}
SATURATING: Final = {key: _saturating(*key) for key in _KINDS}

# Functions of floats, by their names in C; and the operators that may be reordered, by those that may not.
MATHS: Final = {
    name: _maths(name)
    for name in """floor ceil trunc roundeven fma exp exp2 expm1 log log2 log10 log1p pow sin cos tan asin acos atan
    atan2 sinh cosh tanh asinh acosh atanh erf erfc cbrt hypot tgamma lgamma""".split()
} | {"copysign": Opcode("copysign", _lanewise(idioms.copy_sign), maths="copysign")}
REASSOCIATED: Final = {
    symbol: _binary(op, ops.NAMES[op], ops.REASSOC | ops.CONTRACT)
    for symbol, op in (("+", ops.FADD), ("-", ops.FSUB), ("*", ops.FMUL))
}

# Vectors. The opcodes above work on them too, lane by lane.
SPLAT: Final = Opcode("splat", lambda b, instruction, operands: [b.broadcast(operands[0][0], instruction.type)])
BUILD: Final = Opcode("build", lambda b, _, operands: [vectors.build(b.graph, [x for [x] in operands])])
LANE: Final = Opcode("lane", lambda b, _, operands: [vectors.lane(b.graph, operands[0][0], operands[1][0].value)])
SHUFFLE: Final = Opcode("shuffle", _shuffle)  # two vectors, and then each pick
ANY: Final = Opcode("any", _lanewise(lambda b, mask: b.graph.pure(ops.ANY, I1, [mask])))
REINTERPRET: Final = Opcode("reinterpret", lambda b, instruction, operands: [b.cast(operands[0][0], instruction.type)])

# Atomics, by C's names of the orderings and the graph's of the updates. The address comes first.
_ORDERS: Final = {"relaxed": "monotonic"} | {name: name for name in ("acquire", "release", "acq_rel", "seq_cst")}
ATOMIC_LOADS: Final = {name: _effect(f"{name} atomic_load", ops.ORDERED_LOAD, x) for name, x in _ORDERS.items()}
ATOMIC_STORES: Final = {name: _effect(f"{name} atomic_store", ops.ORDERED_STORE, x) for name, x in _ORDERS.items()}
FENCES: Final = {name: _effect(f"{name} fence", ops.FENCE, x, aligned=False) for name, x in _ORDERS.items()}
ATOMIC_UPDATES: Final = {
    kind: _effect(f"atomic {kind}", ops.ATOMIC_UPDATE, kind)
    for kind in "xchg add sub and or xor min max umin umax fadd fsub fmin fmax".split()
}
COMPARE_EXCHANGE: Final = _effect("compare_exchange", ops.COMPARE_EXCHANGE)  # address, expected, new

# The stack, for locals of run-time size.
STACK_SAVE: Final = _effect("local_array", ops.STACK_SAVE, aligned=False)
STACK_RESTORE: Final = _effect("stack_restore", ops.STACK_RESTORE, aligned=False)
ALLOCATE: Final = Opcode("allocate", _allocate)  # bytes, alignment

# Generators.
BEGIN: Final = Opcode("begin", _begin)  # the frame, the promise
SUSPEND: Final = Opcode("yield_", lambda b, _, operands: [b.binary(ops.EQ, coroutines.suspend(b), coroutines.RESUMED)])
FRAME: Final = Opcode("frame")  # gives room for the frame of a generator

# Calls and exceptions.
CALL: Final = Opcode("call")
CALL_LIBRARY: Final = Opcode("call_library", _call_library)  # a C function of scalars that never throws or calls back
CHECK: Final = Opcode("check")  # a condition that must hold, and then the arguments for `lowtide_check_failed`
PARALLEL: Final = Opcode("parallel_range")  # for a chunk's number, and for the call, until the loop is outlined
TRAP: Final = Opcode("trap", _trap)
LANDING_PAD: Final = Opcode("landing_pad", _landing_pad)  # the types that it catches, with null for all
TYPE_ID: Final = Opcode("type_id", _lanewise(lambda b, x: b.graph.constant(ops.TYPE_ID, I32, 0, x.symbol)))

# Terminators. The block has their successors, in the order that is given here.
JUMP: Final = Opcode("jump")
ROLLED_JUMP: Final = Opcode("rolled_jump")  # back to the start of a loop that is not worth making larger
BRANCH: Final = Opcode("branch")  # condition; to one if true, and another if false
SWITCH: Final = Opcode("switch")  # subject, each case's value; to the default, and each case
INVOKE: Final = Opcode("invoke")  # a call; to where it returns, and where it throws
TAIL_CALL: Final = Opcode("tail_call")
RETURN: Final = Opcode("return")
RESUME: Final = Opcode("resume")  # what a landing pad gave
UNREACHABLE: Final = Opcode("unreachable")


def probability(condition: Operand) -> float | None:
    """How likely a condition is to hold, if a hint says so."""
    return HINTS.get(condition.opcode) if isinstance(condition, Instruction) else None
