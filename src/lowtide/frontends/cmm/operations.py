"""The table of Cmm's operations and primitives: what each takes, and what it is in the graph.

The names are those that GHC's Cmm writes after `%`, with a few more. No operation gives poison: a shift
takes its count modulo the width, and a float that is out of an integer's range gives some integer.
"""

from collections.abc import Callable
from typing import Final, NamedTuple

from lowtide.ir import idioms, ops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.types import I8, I32, I64, VOID, Type


class Operator(NamedTuple):
    """What an operator takes, and how to build it in the graph.

    `operands` has a letter for each: an integer `i`, a float `f`, or either `x`, all of one width, or a count `n`.

    The result is of the first operand's type, or a word if it `compares`, or of any stated type if it `converts`.
    """

    operands: str
    build: Callable[[Builder, Type, list[Node]], Node]
    compares: bool = False
    converts: bool = False


def _unary(kind: str, op: int) -> Operator:
    return Operator(kind, lambda b, _, x: b.unary(op, x[0]))


def _binary(kind: str, op: int, swapped: bool = False) -> Operator:
    compares = bool(ops.TRAITS[op] & ops.COMPARES)
    left, right = (1, 0) if swapped else (0, 1)
    return Operator(2 * kind, lambda b, _, x: b.binary(op, x[left], x[right]), compares)


def _shift(op: int) -> Operator:
    return Operator("in", lambda b, type_, x: b.binary(op, x[0], b.and_(b.resize(x[1], type_), type_.bits - 1)))


def _conversion(kind: str, op: int) -> Operator:
    return Operator(kind, lambda b, type_, x: b.convert(op, x[0], type_), converts=True)


def _resize(is_signed: bool) -> Operator:
    return Operator("i", lambda b, type_, x: b.resize(x[0], type_, is_signed), converts=True)


def _truncate(b: Builder, type_: Type, x: list[Node]) -> Node:
    return b.resize(
        b.unary(ops.FREEZE, b.convert(ops.FPTOSI, x[0], type_ if type_.bits > 64 else I64)), type_, signed=True
    )


def _resize_float(b: Builder, type_: Type, x: list[Node]) -> Node:
    return b.convert(ops.FPEXT if type_.bits > x[0].type.bits else ops.FPTRUNC, x[0], type_)


_INTEGER: Final = {"add": ops.ADD, "sub": ops.SUB, "mul": ops.MUL, "mulhu": ops.UMULH, "mulhs": ops.SMULH,
                   "quot": ops.SDIV, "rem": ops.SREM, "divu": ops.UDIV, "modu": ops.UREM,
                   "and": ops.AND, "or": ops.OR, "xor": ops.XOR, "eq": ops.EQ, "ne": ops.NE,
                   "lt": ops.SLT, "le": ops.SLE, "ltu": ops.ULT, "leu": ops.ULE}  # fmt: skip
_FLOAT: Final = {"fadd": ops.FADD, "fsub": ops.FSUB, "fmul": ops.FMUL, "fquot": ops.FDIV,
                 "feq": ops.FOEQ, "fne": ops.FUNE, "flt": ops.FOLT, "fle": ops.FOLE}  # fmt: skip

OPERATORS: Final = {
    **{name: _binary("i", op) for name, op in _INTEGER.items()},
    **{name: _binary("f", op) for name, op in _FLOAT.items()},
    **{"g" + name[1:]: _binary("i", _INTEGER[name], swapped=True) for name in ("lt", "le", "ltu", "leu")},
    **{"fg" + name[2:]: _binary("f", _FLOAT[name], swapped=True) for name in ("flt", "fle")},
    "shl": _shift(ops.SHL),
    "shrl": _shift(ops.LSHR),
    "shra": _shift(ops.ASHR),
    "neg": Operator("i", lambda b, _, x: b.negate(x[0])),
    "com": Operator("i", lambda b, _, x: b.xor(x[0], -1)),
    "mulmayoflo": Operator("ii", lambda b, _, x: idioms.overflowing(b, ops.MUL, True, x[0], x[1])[1], compares=True),
    "popcnt": _unary("i", ops.CTPOP),
    "clz": _unary("i", ops.CTLZ),
    "ctz": _unary("i", ops.CTTZ),
    "bswap": Operator("i", lambda b, type_, x: x[0] if type_ is I8 else b.unary(ops.BSWAP, x[0])),
    "brev": Operator("i", lambda b, _, x: idioms.reverse_bits(b, x[0])),
    "fneg": _unary("f", ops.FNEG),
    "fabs": _unary("f", ops.FABS),
    "fsqrt": _unary("f", ops.FSQRT),
    "lobits": _resize(is_signed=False),
    "zx": _resize(is_signed=False),
    "sx": _resize(is_signed=True),
    "i2f": _conversion("i", ops.SITOFP),
    "u2f": _conversion("i", ops.UITOFP),
    "f2i": Operator("f", _truncate, converts=True),
    "f2f": Operator("f", _resize_float, converts=True),
    "cast": _conversion("x", ops.BITCAST),  # between an integer and a float of one width
}


class PrimitiveDefinition(NamedTuple):
    """What a primitive takes, and how to build it in the graph.

    `operands` is as an operator's, with `p` for an address. `build` is given the result's type.
    """

    operands: str
    build: Callable[[Builder, Type, list[Node]], Node | None]
    has_result: bool = False


def _bulk(op: int) -> PrimitiveDefinition:
    def build(b: Builder, _: Type, x: list[Node]) -> Node:
        source = b.resize(x[1], I8) if op == ops.MEMSET else x[1]
        return b.pinned(op, VOID, [x[0], source, b.resize(x[2], I64)], 1, False)

    return PrimitiveDefinition("pnn" if op == ops.MEMSET else "ppn", build)


def _fence(ordering: str) -> PrimitiveDefinition:
    return PrimitiveDefinition("", lambda b, _, x: b.pinned(ops.FENCE, VOID, [], aux=ordering))


def _atomic(op: int, operands: str, aux: str | None) -> PrimitiveDefinition:
    def build(b: Builder, result: Type, x: list[Node]) -> Node:
        accessed = x[-1].type if len(x) > 1 else result
        return b.pinned(op, VOID if op == ops.ORDERED_STORE else accessed, x, accessed.bits // 8, aux)

    return PrimitiveDefinition(operands, build, has_result=op != ops.ORDERED_STORE)


def _compare_memory(b: Builder, result: Type, x: list[Node]) -> Node:
    return b.resize(b.call_library("memcmp", I32, [x[0], x[1], b.resize(x[2], I64)])[0], result, signed=True)


PRIMITIVES: Final = {
    "memcpy": _bulk(ops.MEMCPY),
    "memmove": _bulk(ops.MEMMOVE),
    "memset": _bulk(ops.MEMSET),
    "memcmp": PrimitiveDefinition("ppn", _compare_memory, has_result=True),
    "read_barrier": _fence("acquire"),
    "write_barrier": _fence("release"),
    "touch": PrimitiveDefinition("x", lambda b, _, x: None),  # its operand is live, and so is not collected, until here
    "atomic_read": _atomic(ops.ORDERED_LOAD, "p", "seq_cst"),
    "atomic_write": _atomic(ops.ORDERED_STORE, "pi", "seq_cst"),
    "cmpxchg": _atomic(ops.COMPARE_EXCHANGE, "pii", None),
    "xchg": _atomic(ops.ATOMIC_UPDATE, "pi", "xchg"),
    **{f"fetch_{name}": _atomic(ops.ATOMIC_UPDATE, "pi", name) for name in ("add", "sub", "and", "nand", "or", "xor")},
}
