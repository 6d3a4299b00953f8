"""Expand the constrained float intrinsics, which see the rounding mode and raise exactly their exceptions.

Note [Strict floats]
Float nodes are pure, so they float, fold and merge as if the rounding mode never changed and nobody read the flags.
A constrained operation is the same nodes, with each operand and result passed through an OPAQUE. Those are effects, so
it happens at run time, once, and between the effects that it was written between. Whatever it expands to, here or in
lowering, must raise no exception of its own, not even in the unchosen arm of a select. A `strictfp` function has
no other float arithmetic, and the inliner keeps it so.

For some targets clang drops `FENV_ACCESS`, and writes plain instructions. There, a function that itself calls the likes
of `fesetround` is taken to be `strictfp`, and each of its float results passes through an OPAQUE.
"""

from functools import partial
from typing import Final

from lowtide.frontends.llvm.float_intrinsics import ON_FLOATS, library_call, resize_float
from lowtide.frontends.llvm.predicates import FLOAT_PREDICATES
from lowtide.ir import idioms, ops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.intrinsic import Intrinsic, Leaves, converting, lanewise
from lowtide.ir.types import F32, F128, I1, I32, Type
from lowtide.support.errors import InputError

_INFINITY: Final = 0x7F800000  # of a float
_ORDERINGS: Final = (ops.FOLT, ops.FOLE, ops.FULT, ops.FULE)


def find_strict(stem: str, notes: tuple[str, ...]) -> Intrinsic | None:
    """A constrained intrinsic, or the form for `strictfp` functions of a plain one, if that needs a form of its own."""
    if stem in ("constrained.fcmp", "constrained.fcmps"):
        return _comparison(stem.endswith("s"), notes)
    name = stem.removeprefix("constrained.")
    plain = _QUIET.get(name) if name == stem else _CONSTRAINABLE.get(name)
    return None if plain is None else _constrained(plain)


def _constrained(plain: Intrinsic) -> Intrinsic:
    def expand(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
        operands = [[idioms.hidden(b, x) for x in leaves] for leaves in arguments]
        return [idioms.hidden(b, x) for x in plain.expand(b, operands, result)]

    return Intrinsic(plain.shape, expand)


def _comparison(signals: bool, notes: tuple[str, ...]) -> Intrinsic:
    """The constrained `fcmp` or `fcmps`.

    Its predicate is the first of its metadata strings. One that `signals` raises invalid for a quiet NaN too.
    """
    if not notes or notes[0] not in FLOAT_PREDICATES:
        raise InputError("expected a predicate as its third argument")
    op, swap = FLOAT_PREDICATES[notes[0]]

    def expand(b: Builder, x: Node, y: Node) -> Node:
        if signals and "fpexcept.ignore" not in notes:
            _raise_invalid_if(b, b.binary(ops.FUNO, x, y))
        return _compare_quietly(b, op, y, x) if swap else _compare_quietly(b, op, x, y)

    return _constrained(lanewise("F F -> B", expand))


def _raise_invalid_if(b: Builder, condition: Node) -> None:
    """Raise the invalid exception if a condition holds, by multiplying zero by infinity, or else by zero."""
    factor = b.from_bits(b.and_(b.resize(condition, I32, signed=True), _INFINITY), F32)
    idioms.hidden(b, b.binary(ops.FMUL, factor, 0))


def _compare_quietly(b: Builder, op: int, x: Node, y: Node) -> Node:
    """Compare floats, and raise nothing for a quiet NaN.

    The processors' comparisons are quiet, but the support library's orderings of `fp128` must be given no NaN.
    """
    if x.type is not F128 or op not in _ORDERINGS:
        return b.binary(op, x, y)
    unordered, zero = b.binary(ops.FUNO, x, y), b.const(F128, 0)
    verdict = b.binary(op, b.select(unordered, zero, x), b.select(unordered, zero, y))
    return b.select(unordered, b.const(I1, op in (ops.FULT, ops.FULE)), verdict)


def _extreme(least: bool, nan_wins: bool, b: Builder, x: Node, y: Node) -> Node:
    """Take a minimum or a maximum by ordering the operands as integers, which raises nothing and puts -0 below +0."""
    is_less = b.binary(ops.SLT, _ordinal(b, x), _ordinal(b, y))
    chosen = b.select(is_less, x, y) if least else b.select(is_less, y, x)
    x_is_nan, y_is_nan = b.binary(ops.FUNO, x, x), b.binary(ops.FUNO, y, y)
    gives_nan = b.or_(x_is_nan, y_is_nan) if nan_wins else b.and_(x_is_nan, y_is_nan)
    zero = b.const(x.type, 0)
    quietened = b.binary(ops.FMUL, b.select(x_is_nan, x, zero), b.select(y_is_nan, y, zero))
    return b.select(gives_nan, quietened, b.select(x_is_nan, y, b.select(y_is_nan, x, chosen)))


def _ordinal(b: Builder, x: Node) -> Node:
    """A signed integer that rises with the float."""
    bits = b.to_bits(x)
    return b.xor(bits, b.lshr(b.ashr(bits, x.type.bits - 1), 1))


def _arithmetic(name: str) -> Intrinsic:
    return lanewise("F F -> F", lambda b, x, y: b.binary(ops.BY_NAME[name], x, y))


def _conversion(name: str, shape: str) -> Intrinsic:
    return converting(shape, lambda b, x, result: b.convert(ops.BY_NAME[name], x, result))


# Those whose plain expansions raise too much, or may move.
_QUIET: Final[dict[str, Intrinsic]] = {
    **{
        name: lanewise("F F -> F", partial(_extreme, name.startswith("min"), not name.endswith("num")))
        for name in "minnum maxnum minimumnum maximumnum minimum maximum".split()
    },
    "canonicalize": ON_FLOATS["canonicalize"],
}
_CONSTRAINABLE: Final[dict[str, Intrinsic]] = {
    **{name: plain for name, plain in ON_FLOATS.items() if "." not in name},
    **_QUIET,
    **{name: _arithmetic(name) for name in ("fadd", "fsub", "fmul", "fdiv")},
    **{name: _conversion(name, "F -> I") for name in ("fptosi", "fptoui")},
    **{name: _conversion(name, "I -> F") for name in ("sitofp", "uitofp")},
    **dict.fromkeys(["fptrunc", "fpext"], converting("F -> G", resize_float)),
    "frem": library_call("fmod", "F F -> F"),
}
