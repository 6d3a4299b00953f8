"""More rows of the table of opcodes."""

from typing import Final

from lowtide.builder.instructions import Instruction, Opcode
from lowtide.builder.opcodes import Leaves, _binary, _lanewise, _unary
from lowtide.ir import idioms, ops, vectors
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.types import I1


def _maths(name: str) -> Opcode:
    def expand(b: Builder, *operands: Node) -> Node:
        lanes = zip(*(vectors.scalars(b.graph, [x]) for x in operands), strict=True)
        return vectors.assemble(b.graph, [operands[0].type], [idioms.call_maths(b, name, *x) for x in lanes])[0]

    return Opcode(name, _lanewise(expand), maths=name)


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
