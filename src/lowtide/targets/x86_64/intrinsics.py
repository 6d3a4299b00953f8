"""The SSE and SSE2 intrinsics, expanded lane by lane. Front ends write the rest of those sets as plain vector IR."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Final

from lowtide.errors import InputError
from lowtide.ir import idioms, ops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.intrinsic import Intrinsic, Leaves, instruction, lanewise
from lowtide.ir.types import F32, F64, I8, I16, I32, I64, Type, integer, scalar_of

_BYTES, _WORDS, _DOUBLE_WORDS, _QUAD_WORDS = "<16xi8>", "<8xi16>", "<4xi32>", "<2xi64>"
_SINGLES, _DOUBLES = "<4xfloat>", "<2xdouble>"

# An opcode, and whether the operands change places.
_PREDICATES: Final = [
    (ops.FOEQ, False),
    (ops.FOLT, False),
    (ops.FOLE, False),
    (ops.FUNO, False),
    (ops.FUNE, False),
    (ops.FULE, True),
    (ops.FULT, True),
    (ops.FORD, False),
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
    """The other lanes are those of the first operand."""
    return Intrinsic(shape, lambda b, arguments, _: [expand(b, *(xs[0] for xs in arguments)), *arguments[0][1:]])


def _padded(b: Builder, lanes: list[Node], result: Type) -> list[Node]:
    return lanes + [b.const(scalar_of(result), 0)] * (result.leaf_count - len(lanes))


def _sign_mask(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    signs = [b.resize(b.lshr(b.to_bits(x), x.type.bits - 1), I32) for x in arguments[0]]
    return [reduce(b.or_, [b.shl(sign, lane) for lane, sign in enumerate(signs)])]


# Floats.


def _compare(b: Builder, x: Node, y: Node, predicate: Node) -> Node:
    if predicate.value >= len(_PREDICATES):
        raise InputError(f"comparison {predicate.value} needs AVX, which is not supported")
    op, swap = _PREDICATES[predicate.value]
    verdict = b.binary(op, y, x) if swap else b.binary(op, x, y)
    return b.from_bits(b.resize(verdict, integer(x.type.bits), signed=True), x.type)


def _test(vector: str, op: int, swap: bool) -> Intrinsic:
    return lanewise(
        f"{vector} {vector} -> i32", lambda b, x, y: b.resize(b.binary(op, y, x) if swap else b.binary(op, x, y), I32)
    )


def _reciprocal(b: Builder, x: Node) -> Node:
    """Exact, where the instruction promises only twelve bits."""
    return b.binary(ops.FDIV, idioms.float_const(b, F32, 1.0), x)


def _rounded(b: Builder, x: Node) -> Node:
    """To a whole number, in the current rounding mode: a sum this large has no bits left for a fraction."""
    large = idioms.float_const(b, x.type, 2.0 ** (23 if x.type is F32 else 52))
    shift = idioms.copy_sign(b, large, x)
    whole = b.binary(ops.FSUB, b.binary(ops.FADD, x, shift), shift)
    return b.select(b.binary(ops.FOLT, b.unary(ops.FABS, x), large), whole, x)


def _to_integers(shape: str, rounds: bool) -> Intrinsic:
    """A NaN, or whatever is out of range, gives the least integer."""

    def expand(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
        type_, lanes = scalar_of(result), []
        limit = 1 << type_.bits - 1
        for given in arguments[0][: result.leaf_count]:
            x = _rounded(b, given) if rounds else given
            fits = b.binary(ops.FOLT, b.unary(ops.FABS, x), idioms.float_const(b, x.type, float(limit)))
            lanes.append(b.select(fits, b.convert(ops.FPTOSI, x, type_), b.const(type_, limit)))
        return _padded(b, lanes, result)

    return Intrinsic(shape, expand)


def _to_singles(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    return _padded(b, [b.convert(ops.FPTRUNC, x, F32) for x in arguments[0]], result)


def _for_floats(type_: Type) -> dict[str, Intrinsic]:
    """What SSE has for singles and SSE2 for doubles."""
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
    table = {f"movmsk.p{letter}": Intrinsic(f"{vector} -> i32", _sign_mask)}
    for name, operands, expand in operations:
        table[f"{name}.p{letter}"] = lanewise(f"{operands} -> {vector}", expand)
        table[f"{name}.s{letter}"] = _lowest_lane(f"{operands} -> {vector}", expand)
    for name, op, swap in _TESTS:
        table[f"comi{name}.s{letter}"] = table[f"ucomi{name}.s{letter}"] = _test(vector, op, swap)
    for name, rounds in (("cvt", True), ("cvtt", False)):
        table[f"{name}s{letter}2si"] = _to_integers(f"{vector} -> i32", rounds)
        table[f"{name}s{letter}2si64"] = _to_integers(f"{vector} -> i64", rounds)
    return {f"{family}.{name}": intrinsic for name, intrinsic in table.items()}


# Integers.


def _shift(op: int, b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    """The count is a scalar, or the low 64 bits of a vector. One that is too large shifts everything out."""
    lanes, given = arguments
    type_ = lanes[0].type
    count = given[0] if len(given) == 1 else b.reinterpret(given[: len(given) // 2], [I64])[0]
    in_range = b.binary(ops.ULT, count, type_.bits)
    distance = b.select(in_range, b.resize(count, type_), b.const(type_, type_.bits - 1))
    shifted = [b.binary(op, x, distance) for x in lanes]
    return shifted if op == ops.ASHR else [b.select(in_range, x, b.const(type_, 0)) for x in shifted]


def _shifts() -> dict[str, Intrinsic]:
    table = {}
    for name, op, letters in (("psll", ops.SHL, "wdq"), ("psrl", ops.LSHR, "wdq"), ("psra", ops.ASHR, "wd")):
        for letter, vector in zip(letters, (_WORDS, _DOUBLE_WORDS, _QUAD_WORDS), strict=False):
            table[f"x86.sse2.{name}.{letter}"] = Intrinsic(f"{vector} {vector} -> {vector}", partial(_shift, op))
            table[f"x86.sse2.{name}i.{letter}"] = Intrinsic(f"{vector} i32 -> {vector}", partial(_shift, op))
    return table


def _pack(source: str, result: str, least: int, greatest: int) -> Intrinsic:
    def expand(b: Builder, arguments: Leaves, packed: Type) -> list[Node]:
        low, high = (b.const(arguments[0][0].type, limit) for limit in (least, greatest))
        clamped = [idioms.minimum(b, ops.SLT, idioms.maximum(b, ops.SLT, x, low), high) for xs in arguments for x in xs]
        return [b.resize(x, scalar_of(packed)) for x in clamped]

    return Intrinsic(f"{source} {source} -> {result}", expand)


def _average(b: Builder, x: Node, y: Node) -> Node:
    return b.resize(b.lshr(b.add(b.add(b.resize(x, I32), b.resize(y, I32)), 1), 1), x.type)


def _product(b: Builder, x: Node, y: Node, signed: bool) -> Node:
    return b.mul(b.resize(x, I32, signed), b.resize(y, I32, signed))


def _high_product(signed: bool) -> Intrinsic:
    return lanewise(
        f"{_WORDS} {_WORDS} -> {_WORDS}", lambda b, x, y: b.resize(b.lshr(_product(b, x, y, signed), 16), I16)
    )


def _multiply_and_add_pairs(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    products = [_product(b, x, y, signed=True) for x, y in zip(*arguments, strict=True)]
    return [b.add(even, odd) for even, odd in zip(products[::2], products[1::2], strict=True)]


def _sum_of_differences(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    distances = [idioms.absolute(b, b.sub(b.resize(x, I32), b.resize(y, I32))) for x, y in zip(*arguments, strict=True)]
    return [b.resize(reduce(b.add, half), I64) for half in (distances[:8], distances[8:])]


def _store_marked_bytes(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    values, marks, [address] = arguments
    addresses = [b.offset(address, lane) for lane in range(len(values))]
    idioms.store_where(b, [b.is_negative(mark) for mark in marks], addresses, values)
    return []


INTRINSICS: Final[dict[str, Intrinsic]] = {
    **_for_floats(F32),
    **_for_floats(F64),
    "x86.sse2.cvtps2dq": _to_integers(f"{_SINGLES} -> {_DOUBLE_WORDS}", rounds=True),
    "x86.sse2.cvtpd2dq": _to_integers(f"{_DOUBLES} -> {_DOUBLE_WORDS}", rounds=True),
    "x86.sse2.cvttps2dq": _to_integers(f"{_SINGLES} -> {_DOUBLE_WORDS}", rounds=False),
    "x86.sse2.cvttpd2dq": _to_integers(f"{_DOUBLES} -> {_DOUBLE_WORDS}", rounds=False),
    "x86.sse2.cvtpd2ps": Intrinsic(f"{_DOUBLES} -> {_SINGLES}", _to_singles),
    "x86.sse2.cvtsd2ss": _lowest_lane(
        f"{_SINGLES} {_DOUBLES} -> {_SINGLES}", lambda b, _, x: b.convert(ops.FPTRUNC, x, F32)
    ),
    **_shifts(),
    "x86.sse2.packsswb.128": _pack(_WORDS, _BYTES, -128, 127),
    "x86.sse2.packuswb.128": _pack(_WORDS, _BYTES, 0, I8.mask),
    "x86.sse2.packssdw.128": _pack(_DOUBLE_WORDS, _WORDS, -32768, 32767),
    "x86.sse2.pavg.b": lanewise(f"{_BYTES} {_BYTES} -> {_BYTES}", _average),
    "x86.sse2.pavg.w": lanewise(f"{_WORDS} {_WORDS} -> {_WORDS}", _average),
    "x86.sse2.pmulh.w": _high_product(signed=True),
    "x86.sse2.pmulhu.w": _high_product(signed=False),
    "x86.sse2.pmadd.wd": Intrinsic(f"{_WORDS} {_WORDS} -> {_DOUBLE_WORDS}", _multiply_and_add_pairs),
    "x86.sse2.psad.bw": Intrinsic(f"{_BYTES} {_BYTES} -> {_QUAD_WORDS}", _sum_of_differences),
    "x86.sse2.pmovmskb.128": Intrinsic(f"{_BYTES} -> i32", _sign_mask),
    "x86.sse2.maskmov.dqu": Intrinsic(f"{_BYTES} {_BYTES} ptr -> void", _store_marked_bytes),
    **instruction("x86.sse.ldmxcsr", "ptr -> void", "LDMXCSR"),
    **instruction("x86.sse.stmxcsr", "ptr -> void", "STMXCSR"),
    **instruction("x86.sse.sfence", "-> void", "SFENCE"),
    **instruction("x86.sse2.lfence", "-> void", "LFENCE"),
    **instruction("x86.sse2.mfence", "-> void", "MFENCE"),
    **instruction("x86.sse2.clflush", "ptr -> void", "CLFLUSH"),
    **instruction("x86.sse2.pause", "-> void", "PAUSE"),
}
