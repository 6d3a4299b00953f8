"""Expand the portable intrinsics on floats, for the default environment. `strict_floats.py` has the others."""

from collections.abc import Callable
from functools import partial
from typing import Final

from lowtide.frontends.llvm.vector_intrinsics import FLOAT_EXTREMES
from lowtide.ir import idioms, ops, vectors
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.intrinsic import Intrinsic, Leaves, converting, lanewise
from lowtide.ir.types import F16, F32, F64, F80, F128, I32, I64, SHORT_FLOATS, Type

_ROUNDINGS: Final = "floor ceil trunc round roundeven rint nearbyint".split()
_ELEMENTARY: Final = "sin cos tan asin acos atan sinh cosh tanh exp exp2 exp10 log log2 log10 pow atan2".split()
_INTEGER_POWERS: Final = {F32: "__powisf2", F64: "__powidf2", F80: "__powixf2", F128: "__powitf2"}


def library_call(name: str, shape: str) -> Intrinsic:
    def expand(b: Builder, *operands: Node) -> Node:
        return idioms.call_maths(b, name, *operands)

    return lanewise(shape, expand)


def _function(name: str, may_approximate: bool = False) -> Intrinsic:
    def expand(b: Builder, *operands: Node) -> Node:
        return idioms.maths(b, name, *operands, may_approximate=may_approximate)

    return lanewise("F F -> F" if name in ("pow", "atan2") else "F -> F", expand, takes_vectors=True)


def _sine_and_cosine(may_approximate: bool) -> Intrinsic:
    def expand(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
        leaves = vectors.assemble(b.graph, result.leaves()[: result.leaf_count // 2], arguments[0])
        values = [idioms.maths(b, name, x, may_approximate=may_approximate) for name in ("sin", "cos") for x in leaves]
        return vectors.scalars(b.graph, values)

    return Intrinsic("F -> {F,F}", expand)


def _round_to_integer(name: str) -> Intrinsic:
    """What is out of range gives any value, but not poison."""

    def expand(b: Builder, x: Node, result: Type) -> Node:
        if x.type is not F32 and x.type is not F64:
            return b.resize(idioms.call_maths(b, name, x, result=I64), result, True)
        whole = b.convert(ops.FPTOSI, idioms.maths(b, "rint" if name.endswith("rint") else "round", x), I64)
        return b.resize(b.unary(ops.FREEZE, whole), result, True)

    return converting("F -> I", expand)


def _integer_power(b: Builder, x: Node, exponent: Node) -> Node:
    wide = b.convert(ops.FPEXT, x, F32) if x.type in SHORT_FLOATS else x
    arguments = [wide, b.resize(exponent, I32, signed=True)]
    return b.convert(ops.FPTRUNC, b.call_library(_INTEGER_POWERS[wide.type], wide.type, arguments, True)[0], x.type)


def _two_results(shape: str, expand: Callable[[Builder, Node], tuple[Node, Node]]) -> Intrinsic:
    def each_lane(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
        pairs = [expand(b, x) for x in arguments[0]]
        return [first for first, _ in pairs] + [second for _, second in pairs]

    return Intrinsic(shape, each_lane)


def _multiply_and_add(b: Builder, x: Node, y: Node, z: Node, flags: int = ops.CONTRACT) -> Node:
    return b.binary(ops.FADD, b.binary(ops.FMUL, x, y, flags), z, flags)


def _fused_multiply_and_add(b: Builder, x: Node, y: Node, z: Node) -> Node:
    """Compute `x * y + z` with one rounding.

    Short floats go through double, where their product is exact. The sum is rounded to odd, and so makes no false tie.
    """
    type_ = x.type
    if type_ not in SHORT_FLOATS:
        return idioms.maths(b, "fma", x, y, z)
    x, y, z = [resize_float(b, operand, F64) for operand in (x, y, z)]
    return resize_float(b, _sum_rounded_to_odd(b, b.binary(ops.FMUL, x, y), z), type_)


def _sum_rounded_to_odd(b: Builder, x: Node, y: Node) -> Node:
    """The sum of two doubles if that is exact, and otherwise whichever of its two neighbours is odd."""
    sum_, zero = b.binary(ops.FADD, x, y), idioms.float_const(b, F64, 0)
    from_y = b.binary(ops.FSUB, sum_, x)
    from_x = b.binary(ops.FSUB, sum_, from_y)
    error = b.binary(ops.FADD, b.binary(ops.FSUB, x, from_x), b.binary(ops.FSUB, y, from_y))  # Knuth's TwoSum
    went_outwards = b.binary(ops.FOLT, b.binary(ops.FMUL, error, sum_), zero)
    truncated = b.sub(b.to_bits(sum_), b.resize(went_outwards, I64))
    return b.from_bits(b.or_(truncated, b.resize(b.binary(ops.FONE, error, zero), I64)), F64)


def _canonicalise(b: Builder, x: Node) -> Node:
    """Quieten a NaN, by multiplying by a one that is hidden so that the product is not simplified away."""
    return b.binary(ops.FMUL, x, idioms.hidden(b, idioms.float_const(b, x.type, 1.0)))


def resize_float(b: Builder, x: Node, type_: Type) -> Node:
    return b.convert(ops.FPEXT if type_.bits > x.type.bits else ops.FPTRUNC, x, type_)


# The forms for a call that has the flag `afn`.
APPROXIMATIONS: Final[dict[str, Intrinsic]] = {
    **{name: _function(name, may_approximate=True) for name in _ELEMENTARY},
    "sincos": _sine_and_cosine(may_approximate=True),
}
ON_FLOATS: Final[dict[str, Intrinsic]] = {
    **{name: _function(name) for name in _ROUNDINGS + _ELEMENTARY},
    **{name: _round_to_integer(name) for name in ("lround", "llround", "lrint", "llrint")},
    **{name: lanewise("F F -> F", FLOAT_EXTREMES[name], takes_vectors=True) for name in ("minimum", "maximum")},
    "minnum": lanewise("F F -> F", FLOAT_EXTREMES["min"], takes_vectors=True),
    "maxnum": lanewise("F F -> F", FLOAT_EXTREMES["max"], takes_vectors=True),
    "minimumnum": lanewise("F F -> F", lambda b, x, y: idioms.extreme_number(b, True, x, y)),
    "maximumnum": lanewise("F F -> F", lambda b, x, y: idioms.extreme_number(b, False, x, y)),
    "fma": lanewise("F F F -> F", _fused_multiply_and_add, takes_vectors=True),
    "ldexp": library_call("ldexp", "F N -> F | F i32 -> F"),
    "frexp": _two_results("F -> {F,N}", lambda b, x: idioms.split_float(b, "frexp", x, I32)),
    "modf": _two_results("F -> {F,F}", lambda b, x: idioms.split_float(b, "modf", x, x.type)),
    "sincos": _sine_and_cosine(may_approximate=False),
    "powi": lanewise("F n -> F", _integer_power),
    "fmuladd": lanewise("F F F -> F", _multiply_and_add, takes_vectors=True),
    "sqrt": lanewise("F -> F", lambda b, x: b.unary(ops.FSQRT, x), takes_vectors=True),
    "fabs": lanewise("F -> F", lambda b, x: b.unary(ops.FABS, x), takes_vectors=True),
    "copysign": lanewise("F F -> F", idioms.copy_sign, takes_vectors=True),
    "canonicalize": lanewise("F -> F", _canonicalise),
    "is.fpclass": lanewise("F c -> B", lambda b, x, classes: idioms.is_in_float_class(b, x, classes.value)),
    "fptosi.sat": converting("F -> I", lambda b, x, result: idioms.saturating_to_integer(b, True, x, result)),
    "fptoui.sat": converting("F -> I", lambda b, x, result: idioms.saturating_to_integer(b, False, x, result)),
    "convert.to.fp16": lanewise("float -> i16 | double -> i16", lambda b, x: b.to_bits(resize_float(b, x, F16))),
    "convert.from.fp16": converting(
        "i16 -> float | i16 -> double", lambda b, x, result: resize_float(b, b.from_bits(x, F16), result)
    ),
    **dict.fromkeys(["get.rounding", "flt.rounds"], lanewise("-> i32", lambda b: b.pinned(ops.ROUNDING_MODE, I32, []))),
}

# For a call that has the flag `reassoc`.
REASSOCIATED: Final = {
    "fmuladd": lanewise("F F F -> F", partial(_multiply_and_add, flags=ops.CONTRACT | ops.REASSOC), takes_vectors=True)
}
