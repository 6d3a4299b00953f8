"""The portable intrinsics that work across the lanes of a vector: reductions, rearrangements and masked accesses."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial, reduce
from typing import Final

from lowtide.ir import idioms, ops
from lowtide.ir.arithmetic import signed
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.intrinsic import Intrinsic, Leaves
from lowtide.ir.layout import store_size
from lowtide.ir.packer import NoPackedForm, Packer
from lowtide.ir.types import I1, I64, Type, scalar_of
from lowtide.support.errors import InputError

Combine = Callable[[Builder, Node, Node], Node]


def _reduction(shape: str, combine: Combine) -> Intrinsic:
    """In order, from the start value if there is one."""
    return Intrinsic(shape, lambda b, arguments, _: [reduce(partial(combine, b), (x for xs in arguments for x in xs))])


def _integer_reduction(name: str, combine: Combine) -> Intrinsic:
    """By halves, if the lanes are packed."""

    def expand(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
        [lanes], packer = arguments, Packer(b)
        if result is not I1 and all(x.op == ops.LANE for x in lanes):
            with suppress(NoPackedForm):
                return [packer.reduce(packer.pack(lanes), name)]
        return [reduce(partial(combine, b), lanes)]

    return Intrinsic("I -> E", expand)


def _binary(op: int) -> Combine:
    return lambda b, x, y: b.binary(op, x, y)


def _exactly(lanes: list[Node], result: Type) -> list[Node]:
    if len(lanes) != result.leaf_count:
        raise InputError("the lanes do not fit")
    return lanes


def _extract(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    lanes, [start] = arguments
    return _exactly(lanes[start.value : start.value + result.leaf_count], result)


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
    return [b.binary(ops.ULT, b.const(I64, lane), left) for lane in range(result.leaf_count)]


def _addresses(b: Builder, pointers: list[Node], mask: list[Node], element: Type, packed: bool) -> list[Node]:
    """Each lane has its own pointer, or they follow one: all of them, or if `packed` only the chosen."""
    if len(pointers) == len(mask):
        return pointers
    addresses, size = list(pointers), b.const(I64, store_size(element))
    for chosen in mask[:-1]:
        addresses.append(b.offset(addresses[-1], b.select(chosen, size, b.const(I64, 0)) if packed else size))
    return addresses


def _masked_load(pointer: str, packed: bool = False) -> Intrinsic:
    """LLVM 22 has moved the alignment from an argument to an attribute."""

    def expand(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
        pointers, *_, mask, otherwise = arguments
        return idioms.load_where(b, mask, _addresses(b, pointers, mask, scalar_of(result), packed), otherwise)

    return Intrinsic(f"{pointer} c B M -> M | {pointer} B M -> M", expand)


def _masked_store(pointer: str, packed: bool = False) -> Intrinsic:
    def expand(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
        values, pointers, *_, mask = arguments
        idioms.store_where(b, mask, _addresses(b, pointers, mask, values[0].type, packed), values)
        return []

    return Intrinsic(f"M {pointer} c B -> void | M {pointer} B -> void", expand)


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
_INTEGER_REDUCTIONS: Final = INTEGER_EXTREMES | {n: _binary(ops.BY_NAME[n]) for n in "add mul and or xor".split()}

ACROSS_LANES: Final[dict[str, Intrinsic]] = {
    **{f"vector.reduce.{name}": _integer_reduction(name, combine) for name, combine in _INTEGER_REDUCTIONS.items()},
    **{f"vector.reduce.f{name}": _reduction("F -> E", combine) for name, combine in FLOAT_EXTREMES.items()},
    "vector.reduce.fadd": _reduction("F V -> F", _binary(ops.FADD)),
    "vector.reduce.fmul": _reduction("F V -> F", _binary(ops.FMUL)),
    "vector.reverse": Intrinsic("T -> T", lambda b, arguments, _: arguments[0][::-1]),
    "vector.extract": Intrinsic("T c -> V", _extract),
    "vector.insert": Intrinsic("T V c -> T", _insert),
    "vector.splice": Intrinsic("T T c -> T", _splice),
    "vector.interleave2": Intrinsic("T T -> V", _interleave),
    "vector.deinterleave2": Intrinsic("T -> {V,V}", _deinterleave),
    "vector.extract.last.active": Intrinsic("T B E -> E", _last_active),
    "stepvector": Intrinsic("-> I", lambda b, _, result: [b.const(t, n) for n, t in enumerate(result.leaves())]),
    "cttz.elts": Intrinsic("I c -> n", _first_set_lane),
    "get.active.lane.mask": Intrinsic("n n -> B", _active_lanes),
    "masked.load": _masked_load("ptr"),
    "masked.gather": _masked_load("P"),
    "masked.expandload": _masked_load("ptr", packed=True),
    "masked.store": _masked_store("ptr"),
    "masked.scatter": _masked_store("P"),
    "masked.compressstore": _masked_store("ptr", packed=True),
}
