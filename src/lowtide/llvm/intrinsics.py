"""LLVM's portable intrinsics. Most are expanded on the way in, which keeps the table of operations short."""

import re
from collections.abc import Callable, Mapping
from functools import partial, reduce
from typing import Final

from lowtide.ir import idioms, ops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.intrinsic import Expansion, Intrinsic, lanewise
from lowtide.ir.types import F16, F32, F64, F80, F128, I1, I32, I64, PTR, VOID, StructType, Type, scalar_of
from lowtide.llvm.value_parser import Value

Leaves = list[list[Node]]
Combine = Callable[[Builder, Node, Node], Node]

_TYPE_SUFFIX: Final = re.compile(r"\.(?:v\d+)?(?:[ifp]\d+)\w*(?:\..*)?$")


def find(name: str, extra: Mapping[str, Intrinsic]) -> Intrinsic | None:
    """Look an intrinsic up by its full name, among the portable ones and a target's."""
    name = name.removeprefix("llvm.")
    return extra.get(name) or _PORTABLE.get(_TYPE_SUFFIX.sub("", name))


def accepts(intrinsic: Intrinsic, arguments: list[Value], result: Type) -> bool:
    if intrinsic.shape == "*":
        return result is VOID
    words = intrinsic.shape.split()
    wanted = words[:-2]
    if len(arguments) != len(wanted):
        return False
    bound: dict[str, Type] = {"first": arguments[0][0] if arguments else VOID}
    pairs = [*zip(wanted, arguments, strict=True), (words[-1], (result, []))]
    return all(_fits(word, type_, leaves, bound) for word, (type_, leaves) in pairs)


def _fits(word: str, type_: Type, leaves: list[Node], bound: dict[str, Type]) -> bool:
    first, scalar = bound["first"], scalar_of(type_)
    if word in ("n", "c"):
        return type_.is_integer and (word == "n" or leaves[0].op == ops.CONST)
    if word == "E":
        return type_ is scalar_of(first)
    if word == "L":
        return scalar is first
    if word == "X":
        return type_.leaves() == [first, I32] and first in (F32, F64)
    if word == "O":
        fields = type_.fields if isinstance(type_, StructType) else []
        return len(fields) == 2 and fields[0] is first and _fits("B", fields[1], [], bound)
    if len(word) > 1:
        return type_.depth < 2 and repr(type_).replace(" ", "") == word
    kinds = {
        "I": scalar.is_integer,
        "F": scalar.is_float,
        "P": scalar is PTR,
        "B": scalar is I1,
        "T": bool(scalar.bits),
    }
    kinds["J"] = kinds["I"]
    return kinds[word] and bound.setdefault(word, type_) is type_ and type_.leaf_count == first.leaf_count


def _nothing(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    return [b.graph.undef(leaf) for leaf in result.leaves()]


def _first(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    return arguments[0]


def _effect(op: int, value: int = 0) -> Expansion:
    def expand(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
        node = b.pinned(op, result, [leaves[0] for leaves in arguments], value)
        return [] if result is VOID else [node]

    return expand


def _bulk(op: int) -> Expansion:
    """The alignment is left at one: the caller has the attributes that say more."""

    def expand(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
        destination, source, length, *rest = (leaves[0] for leaves in arguments)
        b.pinned(op, VOID, [destination, source, b.resize(length, I64)], 1, bool(rest[-1].value))
        return []

    return expand


def _frame_walk(op: int) -> Expansion:
    return lambda b, arguments, _: [b.pinned(op, PTR, [], min(arguments[0][0].value, 1 << 10))]


def _overflowing(op: int, is_signed: bool) -> Intrinsic:
    def expand(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
        pairs = [idioms.overflowing(b, op, is_signed, x, y) for x, y in zip(*arguments, strict=True)]
        return [value for value, _ in pairs] + [wrapped for _, wrapped in pairs]

    return Intrinsic("I I -> O", expand)


def _converting(shape: str, expand: Callable[..., Node]) -> Intrinsic:
    """Lane by lane, where the expansion also needs the result's scalar type."""
    return Intrinsic(
        shape, lambda b, arguments, result: [expand(b, *xs, scalar_of(result)) for xs in zip(*arguments, strict=True)]
    )


def _reduction(shape: str, combine: Combine) -> Intrinsic:
    return Intrinsic(shape, lambda b, arguments, _: [reduce(partial(combine, b), (x for xs in arguments for x in xs))])


def _binary(op: int) -> Combine:
    return lambda b, x, y: b.binary(op, x, y)


def _count_zeros(op: int) -> Intrinsic:
    return lanewise("I c -> I", lambda b, x, nonzero: b.unary(op, x, ops.NONZERO if nonzero.value else 0))


def _maths(name: str, shape: str) -> Intrinsic:
    return lanewise(shape, lambda b, *operands: idioms.call_maths(b, name, *operands))


def _round_to_integer(name: str) -> Intrinsic:
    return _converting("F -> I", lambda b, x, result: b.resize(idioms.call_maths(b, name, x, result=I64), result, True))


def _integer_power(b: Builder, x: Node, exponent: Node) -> Node:
    wide = b.convert(ops.FPEXT, x, F32) if x.type is F16 else x
    name = {F32: "__powisf2", F64: "__powidf2", F80: "__powixf2", F128: "__powitf2"}[wide.type]
    [power] = b.call_library(name, wide.type, [wide, b.resize(exponent, I32, signed=True)], pure=True)
    return b.convert(ops.FPTRUNC, power, x.type)


def _split_exponent(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    [[x]], cell = arguments, b.graph.slot(4, 4)
    [fraction] = b.call_library("frexpf" if x.type is F32 else "frexp", x.type, [x, cell])
    return [fraction, b.load(I32, cell, 4)]


def _type_id(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    return [b.graph.constant(ops.TYPE_ID, I32, 0, arguments[0][0].aux if arguments[0][0].op == ops.ADDRESS else None)]


def _set_jump(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    b.graph.calls_setjmp = True
    return [b.pinned(ops.SET_JUMP, I32, list(arguments[0]))]


def _mask_pointer(b: Builder, pointer: Node, mask: Node) -> Node:
    bits = b.to_bits(pointer)
    return b.offset(pointer, b.sub(b.and_(bits, b.resize(mask, I64)), bits))


_EXTREMES: Final[dict[str, Combine]] = {
    "smin": lambda b, x, y: idioms.minimum(b, ops.SLT, x, y),
    "smax": lambda b, x, y: idioms.maximum(b, ops.SLT, x, y),
    "umin": lambda b, x, y: idioms.minimum(b, ops.ULT, x, y),
    "umax": lambda b, x, y: idioms.maximum(b, ops.ULT, x, y),
}
_FLOAT_EXTREMES: Final[dict[tuple[str, str], Combine]] = {
    ("minnum", "fmin"): lambda b, x, y: idioms.float_extreme(b, True, x, y),
    ("maxnum", "fmax"): lambda b, x, y: idioms.float_extreme(b, False, x, y),
    ("minimum", "fminimum"): lambda b, x, y: idioms.strict_float_extreme(b, True, x, y),
    ("maximum", "fmaximum"): lambda b, x, y: idioms.strict_float_extreme(b, False, x, y),
}
_IGNORED: Final = """lifetime.start lifetime.end assume prefetch donothing sideeffect va_end invariant.end
    var.annotation experimental.noalias.scope.decl dbg.declare dbg.value dbg.label dbg.assign dbg.addr
    fake.use""".split()
_UNARY_MATHS: Final = """floor ceil trunc round roundeven rint nearbyint sin cos tan asin acos atan sinh cosh tanh
    exp exp2 exp10 log log2 log10""".split()


def _saturating(op: int, is_signed: bool) -> Intrinsic:
    return lanewise("I I -> I", lambda b, x, y: idioms.saturating(b, op, is_signed, x, y))


_PORTABLE: Final[dict[str, Intrinsic]] = {
    **dict.fromkeys(_IGNORED, Intrinsic("*", _nothing)),
    "invariant.start": Intrinsic("n ptr -> ptr", _nothing),
    "expect": Intrinsic("I I -> I", _first),
    "expect.with.probability": Intrinsic("I I double -> I", _first),
    "ssa.copy": Intrinsic("T -> T", _first),
    **dict.fromkeys(
        ["threadlocal.address", "launder.invariant.group", "strip.invariant.group"], Intrinsic("ptr -> ptr", _first)
    ),
    "is.constant": Intrinsic("T -> i1", lambda b, xs, _: [b.const(I1, all(x.op == ops.CONST for x in xs[0]))]),
    "objectsize": Intrinsic("ptr c c c -> n", lambda b, xs, result: [b.const(result, xs[1][0].value - 1)]),
    "ptrmask": lanewise("P I -> P", _mask_pointer),
    "load.relative": lanewise(
        "ptr n -> ptr",
        lambda b, p, n: b.offset(p, b.resize(b.load(I32, b.offset(p, b.resize(n, I64, True)), 4), I64, True)),
    ),
    # Memory and the stack.
    **dict.fromkeys(["memcpy", "memcpy.inline"], Intrinsic("ptr ptr n c -> void", _bulk(ops.MEMCPY))),
    **dict.fromkeys(["memset", "memset.inline"], Intrinsic("ptr i8 n c -> void", _bulk(ops.MEMSET))),
    "memmove": Intrinsic("ptr ptr n c -> void", _bulk(ops.MEMMOVE)),
    "stacksave": Intrinsic("-> ptr", _effect(ops.STACK_SAVE)),
    "stackrestore": Intrinsic("ptr -> void", _effect(ops.STACK_RESTORE)),
    "va_start": Intrinsic("ptr -> void", _effect(ops.VA_START)),
    "va_copy": Intrinsic("ptr ptr -> void", _effect(ops.VA_COPY)),
    "frameaddress": Intrinsic("c -> ptr", _frame_walk(ops.FRAME_ADDRESS)),
    "returnaddress": Intrinsic("c -> ptr", _frame_walk(ops.RETURN_ADDRESS)),
    "eh.sjlj.setjmp": Intrinsic("ptr -> i32", _set_jump),
    "eh.sjlj.longjmp": Intrinsic("ptr -> void", _effect(ops.LONG_JUMP)),
    "eh.typeid.for": Intrinsic("ptr -> i32", _type_id),
    "trap": Intrinsic("-> void", _effect(ops.TRAP)),
    "ubsantrap": Intrinsic("c -> void", lambda b, _, result: _effect(ops.TRAP)(b, [], result)),
    "debugtrap": Intrinsic("-> void", _effect(ops.TRAP, 1)),
    # Integers.
    **{name: lanewise("I I -> I", combine) for name, combine in _EXTREMES.items()},
    **{
        f"{sign}{name}.with.overflow": _overflowing(ops.BY_NAME[name], sign == "s")
        for sign in "su"
        for name in ("add", "sub", "mul")
    },
    **{
        f"{sign}{name}.sat": _saturating(ops.BY_NAME[name], sign == "s")
        for sign in "su"
        for name in ("add", "sub", "shl")
    },
    "abs": lanewise("I c -> I", lambda b, x, _: idioms.absolute(b, x)),
    "scmp": _converting("I I -> J", lambda b, x, y, result: idioms.compare_three_ways(b, ops.SLT, x, y, result)),
    "ucmp": _converting("I I -> J", lambda b, x, y, result: idioms.compare_three_ways(b, ops.ULT, x, y, result)),
    "ctpop": lanewise("I -> I", lambda b, x: b.unary(ops.CTPOP, x)),
    "ctlz": _count_zeros(ops.CTLZ),
    "cttz": _count_zeros(ops.CTTZ),
    "bswap": lanewise("I -> I", lambda b, x: x if x.type.bits % 16 else b.unary(ops.BSWAP, x)),
    "bitreverse": lanewise("I -> I", idioms.reverse_bits),
    "fshl": lanewise("I I I -> I", lambda b, x, y, n: idioms.funnel_shift(b, True, x, y, n)),
    "fshr": lanewise("I I I -> I", lambda b, x, y, n: idioms.funnel_shift(b, False, x, y, n)),
    # Floats.
    **{name: _maths(name, "F -> F") for name in _UNARY_MATHS},
    **{name: _maths(name, "F F -> F") for name in ("pow", "atan2")},
    **{name: _round_to_integer(name) for name in ("lround", "llround", "lrint", "llrint")},
    **{name: lanewise("F F -> F", combine) for (name, _), combine in _FLOAT_EXTREMES.items()},
    "minimumnum": lanewise("F F -> F", _FLOAT_EXTREMES["minnum", "fmin"]),
    "maximumnum": lanewise("F F -> F", _FLOAT_EXTREMES["maxnum", "fmax"]),
    "fma": _maths("fma", "F F F -> F"),
    "ldexp": _maths("ldexp", "F i32 -> F"),
    "frexp": Intrinsic("F -> X", _split_exponent),
    "powi": lanewise("F n -> F", _integer_power),
    "fmuladd": lanewise("F F F -> F", lambda b, x, y, z: b.binary(ops.FADD, b.binary(ops.FMUL, x, y), z)),
    "sqrt": lanewise("F -> F", lambda b, x: b.unary(ops.FSQRT, x)),
    "fabs": lanewise("F -> F", lambda b, x: b.unary(ops.FABS, x)),
    "copysign": lanewise("F F -> F", idioms.copy_sign),
    "canonicalize": lanewise("F -> F", lambda b, x: b.binary(ops.FMUL, x, idioms.float_const(b, x.type, 1.0))),
    "is.fpclass": lanewise("F c -> B", lambda b, x, classes: idioms.is_in_float_class(b, x, classes.value)),
    "fptosi.sat": _converting("F -> I", lambda b, x, result: idioms.saturating_to_integer(b, True, x, result)),
    "fptoui.sat": _converting("F -> I", lambda b, x, result: idioms.saturating_to_integer(b, False, x, result)),
    # Vectors.
    **{
        f"vector.reduce.{name}": _reduction("I -> E", _binary(ops.BY_NAME[name]))
        for name in "add mul and or xor".split()
    },
    **{f"vector.reduce.{name}": _reduction("I -> E", combine) for name, combine in _EXTREMES.items()},
    **{f"vector.reduce.{name}": _reduction("F -> E", combine) for (_, name), combine in _FLOAT_EXTREMES.items()},
    "vector.reduce.fadd": _reduction("F L -> F", _binary(ops.FADD)),
    "vector.reduce.fmul": _reduction("F L -> F", _binary(ops.FMUL)),
    "vector.reverse": Intrinsic("T -> T", lambda b, arguments, _: arguments[0][::-1]),
}
