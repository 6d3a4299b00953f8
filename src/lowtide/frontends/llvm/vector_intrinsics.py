"""Expand the portable intrinsics that work across lanes: reductions, rearrangements and masked accesses."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Final

from lowtide.ir import idioms, ops, vectors
from lowtide.ir.arithmetic import signed
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.intrinsic import Intrinsic, Leaves
from lowtide.ir.types import I1, I32, I64, PTR, VOID, Type
from lowtide.support.errors import InputError

Combine = Callable[[Builder, Node, Node], Node]


def _reduction(shape: str, combine: Combine) -> Intrinsic:
    """The intrinsic that combines the lanes in order, from the start value if there is one."""
    return Intrinsic(shape, lambda b, arguments, _: [reduce(partial(combine, b), (x for xs in arguments for x in xs))])


def _unordered_reduction(shape: str, combine: Combine) -> Intrinsic:
    """The intrinsic that combines the lanes in any order, and then the start value if there is one."""

    def expand(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
        leaves = [idioms.reduce_lanes(b, leaf, combine) for leaves in arguments for leaf in leaves]
        return [reduce(partial(combine, b), leaves)]

    return Intrinsic(shape, expand, takes_vectors=True)


def _integer_reduction(combine: Combine) -> Intrinsic:
    return _unordered_reduction("I -> E", combine)


def _sum(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    return [reduce(b.add, [idioms.sum_lanes(b, leaf) for leaf in arguments[0]])]


def _logical_reduction(op: int) -> Intrinsic:
    """AND or OR of all the lanes. That of a mask asks whether any lane is false, or true."""
    of_integers = _integer_reduction(_binary(op))

    def expand(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
        mask, flip = arguments[0][0], int(op == ops.AND)
        if result is not I1 or not mask.type.is_vector:
            return of_integers.expand(b, arguments, result)
        return [b.xor(b.graph.pure(ops.ANY, I1, [b.xor(mask, flip)]), flip)]

    return Intrinsic("I -> E", expand, takes_vectors=True)


def _binary(op: int) -> Combine:
    return lambda b, x, y: b.binary(op, x, y)


def _exactly(lanes: list[Node], result: Type) -> list[Node]:
    if len(lanes) != len(result.scalars()):
        raise InputError("the lanes do not fit")
    return lanes


def _extract(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    lanes, [start] = arguments
    return _exactly(lanes[start.value : start.value + len(result.scalars())], result)


def _insert(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    lanes, part, [start] = arguments
    return _exactly(lanes[: start.value] + part + lanes[start.value + len(part) :], result)


def _splice(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    first, second, [offset] = arguments
    start = signed(offset.value, offset.type.bits) % len(first)
    return first[start:] + second[:start]


def _interleave(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    return _exactly([x for pair in zip(*arguments, strict=True) for x in pair], result)


def _deinterleave(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    return _exactly(arguments[0][::2] + arguments[0][1::2], result)


def _first_set_lane(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    found = b.const(result, len(arguments[0]))
    for lane, x in reversed(list(enumerate(arguments[0]))):
        found = b.select(b.binary(ops.NE, x, 0), b.const(result, lane), found)
    return [found]


def _last_active(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    lanes, mask, [found] = arguments
    for x, chosen in zip(lanes, mask, strict=True):
        found = b.select(chosen, x, found)
    return [found]


def _active_lanes(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    start, end = (b.resize(x, I64) for [x] in arguments)
    left = b.select(b.binary(ops.ULT, start, end), b.sub(end, start), b.const(I64, 0))
    count = b.resize(idioms.minimum(b, ops.ULT, left, b.const(I64, result.lanes)), I32)
    numbers = vectors.constant(b.graph, result.with_lane(I32).leaves()[0], range(result.lanes))
    return [b.binary(ops.SLT, numbers, b.broadcast(count, result))]


def _addresses(b: Builder, pointers: list[Node], mask: list[Node], element: Type, compressed: bool) -> list[Node]:
    """The address of each lane of a masked access. Each lane has its own pointer, or else they follow one."""
    return pointers if len(pointers) == len(mask) else idioms.lane_addresses(b, pointers[0], mask, element, compressed)


def _operands_for(b: Builder, pointers: Node) -> tuple[list[Node], int | None]:
    """Those that say where a masked access is, and its `aux`. A gather has a base, indices and a scale."""
    return ([b.const(PTR, 0), b.to_bits(pointers)], 1) if pointers.type.is_vector else ([pointers], None)


def _masked_load(pointer: str, op: int) -> Intrinsic:
    """The intrinsic for a masked load, whose alignment is an argument only before LLVM 22."""

    def expand(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
        pointers, *_, mask, otherwise = arguments
        if not mask[0].type.is_vector:
            return idioms.load_where(b, mask, _addresses(b, pointers, mask, result.lane, False), otherwise)
        place, scale = _operands_for(b, pointers[0])
        loaded = b.pinned(op, result, [*place, *mask], 1, scale)
        is_done = otherwise[0].is_const(0) or otherwise[0].op == ops.UNDEF
        return [loaded if is_done else b.select(mask[0], loaded, otherwise[0])]

    return Intrinsic(f"{pointer} c B M -> M | {pointer} B M -> M", expand, takes_vectors=True)


def _expanding_load(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    pointers, *_, mask, otherwise = arguments
    return idioms.load_where(b, mask, _addresses(b, pointers, mask, result.lane, True), otherwise)


def _masked_store(pointer: str, op: int) -> Intrinsic:
    def expand(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
        values, pointers, *_, mask = arguments
        if mask[0].type.is_vector:
            place, scale = _operands_for(b, pointers[0])
            b.pinned(op, VOID, [*place, *values, *mask], 1, scale)
        else:
            idioms.store_where(b, mask, _addresses(b, pointers, mask, values[0].type, op == ops.COMPRESS_STORE), values)
        return []

    return Intrinsic(f"M {pointer} c B -> void | M {pointer} B -> void", expand, takes_vectors=True)


INTEGER_EXTREMES: Final[dict[str, Combine]] = {
    "smin": lambda b, x, y: idioms.minimum(b, ops.SLT, x, y),
    "smax": lambda b, x, y: idioms.maximum(b, ops.SLT, x, y),
    "umin": lambda b, x, y: idioms.minimum(b, ops.ULT, x, y),
    "umax": lambda b, x, y: idioms.maximum(b, ops.ULT, x, y),
}
FLOAT_EXTREMES: Final[dict[str, Combine]] = {
    "min": lambda b, x, y: idioms.float_extreme(b, True, x, y),
    "max": lambda b, x, y: idioms.float_extreme(b, False, x, y),
    "minimum": lambda b, x, y: idioms.extreme_or_nan(b, True, x, y),
    "maximum": lambda b, x, y: idioms.extreme_or_nan(b, False, x, y),
}
_INTEGER_REDUCTIONS: Final = INTEGER_EXTREMES | {n: _binary(ops.BY_NAME[n]) for n in "mul xor".split()}

# For a call that has the flag `reassoc`.
REASSOCIATED_REDUCTIONS: Final = {
    f"vector.reduce.{name}": _unordered_reduction("F V -> F", _binary(ops.BY_NAME[name])) for name in ("fadd", "fmul")
}

ACROSS_LANES: Final[dict[str, Intrinsic]] = {
    **{f"vector.reduce.{name}": _integer_reduction(combine) for name, combine in _INTEGER_REDUCTIONS.items()},
    **{f"vector.reduce.f{name}": _unordered_reduction("F -> E", combine) for name, combine in FLOAT_EXTREMES.items()},
    "vector.reduce.add": Intrinsic("I -> E", _sum, takes_vectors=True),
    "vector.reduce.and": _logical_reduction(ops.AND),
    "vector.reduce.or": _logical_reduction(ops.OR),
    "vector.reduce.fadd": _reduction("F V -> F", _binary(ops.FADD)),
    "vector.reduce.fmul": _reduction("F V -> F", _binary(ops.FMUL)),
    "vector.reverse": Intrinsic("T -> T", lambda b, arguments, _: arguments[0][::-1]),
    "vector.extract": Intrinsic("T c -> V", _extract),
    "vector.insert": Intrinsic("T V c -> T", _insert),
    "vector.splice": Intrinsic("T T c -> T", _splice),
    "vector.interleave2": Intrinsic("T T -> V", _interleave),
    "vector.deinterleave2": Intrinsic("T -> {V,V}", _deinterleave),
    "vector.extract.last.active": Intrinsic("T B E -> E", _last_active),
    "stepvector": Intrinsic("-> I", lambda b, _, result: [b.const(t, n) for n, t in enumerate(result.scalars())]),
    "cttz.elts": Intrinsic("I c -> n", _first_set_lane),
    "get.active.lane.mask": Intrinsic("n n -> B", _active_lanes, takes_vectors=True),
    "masked.load": _masked_load("ptr", ops.MASKED_LOAD),
    "masked.gather": _masked_load("P", ops.GATHER),
    "masked.expandload": Intrinsic("ptr c B M -> M | ptr B M -> M", _expanding_load),
    "masked.store": _masked_store("ptr", ops.MASKED_STORE),
    "masked.scatter": _masked_store("P", ops.SCATTER),
    "masked.compressstore": _masked_store("ptr", ops.COMPRESS_STORE),
}
