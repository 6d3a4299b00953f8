"""The SSE and SSE2 intrinsics. Front ends write the rest of those sets as plain vector IR.

Most on floats are expanded as ordinary operations. The rest are one instruction each.
"""

from collections.abc import Callable
from typing import Final

from lowtide.ir import idioms, ops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.intrinsic import Intrinsic, Leaves, instruction, lanewise
from lowtide.ir.types import F32, F64, I32, VOID, Type, integer
from lowtide.support.errors import InputError

_BYTES, _WORDS, _DOUBLE_WORDS, _QUAD_WORDS = "<16xi8>", "<8xi16>", "<4xi32>", "<2xi64>"
_SINGLES, _DOUBLES = "<4xfloat>", "<2xdouble>"

FORM_NAMES: Final[dict[str, str]] = {}  # for each intrinsic that is an INTRINSIC node
_ON_TWO_VECTORS: Final = [
    ("x86.sse2.packsswb.128", "PACKSSWB", _WORDS, _BYTES),
    ("x86.sse2.packuswb.128", "PACKUSWB", _WORDS, _BYTES),
    ("x86.sse2.packssdw.128", "PACKSSDW", _DOUBLE_WORDS, _WORDS),
    ("x86.sse2.pavg.b", "PAVGB", _BYTES, _BYTES),
    ("x86.sse2.pavg.w", "PAVGW", _WORDS, _WORDS),
    ("x86.sse2.pmulh.w", "PMULHW", _WORDS, _WORDS),
    ("x86.sse2.pmulhu.w", "PMULHUW", _WORDS, _WORDS),
    ("x86.sse2.pmadd.wd", "PMADDWD", _WORDS, _DOUBLE_WORDS),
    ("x86.sse2.psad.bw", "PSADBW", _BYTES, _QUAD_WORDS),
]

# For each immediate, an opcode and whether the operands change places. The next sixteen differ only in signalling.
_PREDICATES: Final[list[tuple[int, bool] | None]] = [
    (ops.FOEQ, False),
    (ops.FOLT, False),
    (ops.FOLE, False),
    (ops.FUNO, False),
    (ops.FUNE, False),
    (ops.FULE, True),
    (ops.FULT, True),
    (ops.FORD, False),
    (ops.FUEQ, False),
    (ops.FULT, False),
    (ops.FULE, False),
    None,  # never
    (ops.FONE, False),
    (ops.FOLE, True),
    (ops.FOLT, True),
    None,  # always
]
_TESTS: Final = [
    ("eq", ops.FOEQ, False),
    ("neq", ops.FUNE, False),
    ("lt", ops.FOLT, False),
    ("le", ops.FOLE, False),
    ("gt", ops.FOLT, True),
    ("ge", ops.FOLE, True),
]


def _lowest_lane(shape: str, expand: Callable[..., Node]) -> Intrinsic:
    """An intrinsic that computes only its lowest lane, and takes the others from its first operand."""
    return Intrinsic(shape, lambda b, arguments, _: [expand(b, *(xs[0] for xs in arguments)), *arguments[0][1:]])


def _sign_mask(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    [[x]] = arguments
    return [b.resize(b.cast(b.is_negative(b.to_bits(x)), integer(x.type.lanes)), result)]


# Floats.


def _compare(b: Builder, x: Node, y: Node, predicate: Node) -> Node:
    if predicate.value >= 2 * len(_PREDICATES):
        raise InputError(f"there is no comparison {predicate.value}")
    comparison = _PREDICATES[predicate.value % len(_PREDICATES)]
    if comparison is None:
        return b.const(x.type, -1 if predicate.value & 4 else 0)
    op, swap = comparison
    verdict = b.binary(op, y, x) if swap else b.binary(op, x, y)
    return b.from_bits(b.resize(verdict, integer(x.type.lane.bits), signed=True), x.type)


def _test(vector: str, op: int, swap: bool) -> Intrinsic:
    return lanewise(
        f"{vector} {vector} -> i32", lambda b, x, y: b.resize(b.binary(op, y, x) if swap else b.binary(op, x, y), I32)
    )


def _reciprocal(b: Builder, x: Node) -> Node:
    """The exact reciprocal, where the instruction promises only twelve bits."""
    return b.binary(ops.FDIV, idioms.float_const(b, x.type, 1.0), x)


def _rounded(b: Builder, x: Node) -> Node:
    """Round to a whole number in the current mode: a sum this large has no bits left for a fraction."""
    large = idioms.float_const(b, x.type, 2.0 ** (23 if x.type is F32 else 52))
    shift = idioms.copy_sign(b, large, x)
    whole = b.binary(ops.FSUB, b.binary(ops.FADD, x, shift), shift)
    return b.select(b.binary(ops.FOLT, b.unary(ops.FABS, x), large), whole, x)


def _to_integer(shape: str, rounds: bool) -> Intrinsic:
    """An intrinsic that converts the lowest lane. A NaN, or whatever is out of range, gives the least integer."""

    def expand(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
        x, limit = _rounded(b, arguments[0][0]) if rounds else arguments[0][0], 1 << result.bits - 1
        fits = b.binary(ops.FOLT, b.unary(ops.FABS, x), idioms.float_const(b, x.type, float(limit)))
        return [b.select(fits, b.convert(ops.FPTOSI, x, result), b.const(result, limit))]

    return Intrinsic(shape, expand)


def _for_floats(type_: Type) -> dict[str, Intrinsic]:
    """The intrinsics that SSE has for singles, or SSE2 for doubles."""
    family, letter, vector = ("x86.sse", "s", _SINGLES) if type_ is F32 else ("x86.sse2", "d", _DOUBLES)
    operations: list[tuple[str, str, Callable[..., Node]]] = [
        ("min", f"{vector} {vector}", lambda b, x, y: idioms.minimum(b, ops.FOLT, x, y)),
        ("max", f"{vector} {vector}", lambda b, x, y: idioms.maximum(b, ops.FOLT, x, y)),
        ("cmp", f"{vector} {vector} c", _compare),
    ]
    if type_ is F32:
        operations += [
            ("rcp", vector, _reciprocal),
            ("rsqrt", vector, lambda b, x: _reciprocal(b, b.unary(ops.FSQRT, x))),
        ]
    table = {f"movmsk.p{letter}": Intrinsic(f"{vector} -> i32", _sign_mask, takes_vectors=True)}
    for name, operands, expand in operations:
        table[f"{name}.p{letter}"] = lanewise(f"{operands} -> {vector}", expand, takes_vectors=True)
        table[f"{name}.s{letter}"] = _lowest_lane(f"{operands} -> {vector}", expand)
    for name, op, swap in _TESTS:
        table[f"comi{name}.s{letter}"] = table[f"ucomi{name}.s{letter}"] = _test(vector, op, swap)
    for name, rounds in (("cvt", True), ("cvtt", False)):
        table[f"{name}s{letter}2si"] = _to_integer(f"{vector} -> i32", rounds)
        table[f"{name}s{letter}2si64"] = _to_integer(f"{vector} -> i64", rounds)
    return {f"{family}.{name}": intrinsic for name, intrinsic in table.items()}


# Integers.


def _one_instruction(name: str, form: str, shape: str) -> dict[str, Intrinsic]:
    """An intrinsic that is one instruction. Its second operand is a vector, or the count for a shift."""

    def expand(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
        return [b.graph.pure(ops.INTRINSIC, result, [operand for [operand] in arguments], aux=name)]

    FORM_NAMES[name] = form
    return {name: Intrinsic(shape, expand, takes_vectors=True)}


def _for_integers() -> dict[str, Intrinsic]:
    table: dict[str, Intrinsic] = {}
    for name, letters in (("psll", "wdq"), ("psrl", "wdq"), ("psra", "wd")):
        for letter, vector in zip(letters, (_WORDS, _DOUBLE_WORDS, _QUAD_WORDS), strict=False):
            form = (name + letter).upper()
            table |= _one_instruction(f"x86.sse2.{name}.{letter}", form, f"{vector} {vector} -> {vector}")
            table |= _one_instruction(f"x86.sse2.{name}i.{letter}", form, f"{vector} i32 -> {vector}")
    for name, form, given, result in _ON_TWO_VECTORS:
        table |= _one_instruction(name, form, f"{given} {given} -> {result}")
    return table


def _store_marked_bytes(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    [values], [marks], [address] = arguments
    b.pinned(ops.MASKED_STORE, VOID, [address, values, b.is_negative(marks)], 1)
    return []


INTRINSICS: Final[dict[str, Intrinsic]] = {
    **_for_floats(F32),
    **_for_floats(F64),
    **_one_instruction("x86.sse2.cvtps2dq", "CVTPS2DQ", f"{_SINGLES} -> {_DOUBLE_WORDS}"),
    **_one_instruction("x86.sse2.cvtpd2dq", "CVTPD2DQ", f"{_DOUBLES} -> {_DOUBLE_WORDS}"),
    **_one_instruction("x86.sse2.cvttps2dq", "CVTTPS2DQ", f"{_SINGLES} -> {_DOUBLE_WORDS}"),
    **_one_instruction("x86.sse2.cvttpd2dq", "CVTTPD2DQ", f"{_DOUBLES} -> {_DOUBLE_WORDS}"),
    **_one_instruction("x86.sse2.cvtpd2ps", "CVTPD2PS", f"{_DOUBLES} -> {_SINGLES}"),
    "x86.sse2.cvtsd2ss": _lowest_lane(
        f"{_SINGLES} {_DOUBLES} -> {_SINGLES}", lambda b, _, x: b.convert(ops.FPTRUNC, x, F32)
    ),
    **_for_integers(),
    "x86.sse2.pmovmskb.128": Intrinsic(f"{_BYTES} -> i32", _sign_mask, takes_vectors=True),
    "x86.sse2.maskmov.dqu": Intrinsic(f"{_BYTES} {_BYTES} ptr -> void", _store_marked_bytes, takes_vectors=True),
    **instruction("x86.sse.ldmxcsr", "ptr -> void", "LDMXCSR"),
    **instruction("x86.sse.stmxcsr", "ptr -> void", "STMXCSR"),
    **instruction("x86.sse.sfence", "-> void", "SFENCE"),
    **instruction("x86.sse2.lfence", "-> void", "LFENCE"),
    **instruction("x86.sse2.mfence", "-> void", "MFENCE"),
    **instruction("x86.sse2.clflush", "ptr -> void", "CLFLUSH"),
    **instruction("x86.sse2.pause", "-> void", "PAUSE"),
}
