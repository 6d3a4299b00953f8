"""Expand LLVM's portable intrinsics as they are read, which keeps the table of operations short."""

import re
from typing import Final

from lowtide.frontends.llvm.float_intrinsics import APPROXIMATIONS, ON_FLOATS, REASSOCIATED
from lowtide.frontends.llvm.strict_floats import find_strict
from lowtide.frontends.llvm.vector_intrinsics import ACROSS_LANES, INTEGER_EXTREMES, REASSOCIATED_REDUCTIONS
from lowtide.ir import deferred, idioms, ops
from lowtide.ir.attributes import Signature
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.intrinsic import Expansion, Intrinsic, Leaves, converting, lanewise
from lowtide.ir.library import WRITE_TRAMPOLINE
from lowtide.ir.types import I1, I32, I64, PTR, VOID, Type
from lowtide.support.errors import InputError

MOST_FRAMES: Final = 1024

_TYPE_SUFFIX: Final = re.compile(r"\.(?:v\d+)?(?:[ifp]|bf)\d.*", re.DOTALL)


def find(name: str, notes: tuple[str, ...]) -> Intrinsic:
    """Look a portable intrinsic up by its full name.

    `notes` has the call's metadata strings, and then "nsz", "afn", "reassoc" and "strictfp" if they apply to it.
    """
    name = name.removeprefix("llvm.")
    stem = _TYPE_SUFFIX.sub("", name).removeprefix("experimental.")
    if "nsz" in notes and stem in ("minimumnum", "maximumnum"):  # which then need not order zeros
        stem = stem[:3] + "num"
    strict = find_strict(stem, notes) if "strictfp" in notes or stem.startswith("constrained.") else None
    approximation = APPROXIMATIONS.get(stem) if "afn" in notes and "strictfp" not in notes else None
    reordered = (REASSOCIATED.get(stem) or REASSOCIATED_REDUCTIONS.get(stem)) if "reassoc" in notes else None
    found = strict or approximation or reordered or _PORTABLE.get(stem)
    if stem.startswith("coro."):
        from lowtide.frontends.llvm.coroutine_intrinsics import COROUTINES

        found = COROUTINES.get(stem)
    if found is None:
        raise InputError("this intrinsic is not supported")
    return found


def _nothing(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    return [b.graph.undef(scalar) for scalar in result.scalars()]


def _first(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    return arguments[0]


def _effect(op: int, value: int = 0) -> Expansion:
    def expand(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
        node = b.pinned(op, result, [leaves[0] for leaves in arguments], value)
        return [] if result is VOID else [node]

    return expand


def _bulk(op: int, second: str, flags: int = 0) -> Intrinsic:
    """The intrinsic for a copy or a fill.

    The alignment is left at one: the caller has the attributes that say more. GHC still passes it as a number.
    """

    def expand(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
        destination, source, length, *rest = (leaves[0] for leaves in arguments)
        is_volatile = bool(rest[-1].value or flags)  # so that no pass rebuilds it without its flags
        b.pinned(op, VOID, [destination, source, b.resize(length, I64)], 1, is_volatile).flags = flags
        return []

    return Intrinsic(f"ptr {second} n c -> void | ptr {second} n c c -> void", expand)


def _frame_walk(op: int) -> Intrinsic:
    def expand(b: Builder, depth: Node) -> Node:
        if depth.value > MOST_FRAMES:
            raise InputError(f"more than {MOST_FRAMES} frames up is not supported")
        return b.pinned(op, PTR, [], depth.value)

    return lanewise("c -> ptr", expand)


def _overflowing(op: int, is_signed: bool) -> Intrinsic:
    def expand(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
        pairs = [idioms.overflowing(b, op, is_signed, x, y) for x, y in zip(*arguments, strict=True)]
        return [value for value, _ in pairs] + [wrapped for _, wrapped in pairs]

    return Intrinsic("I I -> {I,B}", expand)


def _count_zeros(op: int) -> Intrinsic:
    """The intrinsic for `ctlz` or `cttz`. GHC leaves the second argument out."""

    def expand(b: Builder, x: Node, nonzero: Node | None = None) -> Node:
        return b.unary(op, x, ops.NONZERO if nonzero is not None and nonzero.value else 0)

    return lanewise("I c -> I | I -> I", expand, takes_vectors=True)


def _type_id(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    return [b.graph.constant(ops.TYPE_ID, I32, 0, arguments[0][0].aux if arguments[0][0].op == ops.ADDRESS else None)]


def _set_jump(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    b.graph.calls_setjmp = True
    return [b.pinned(ops.SET_JUMP, I32, list(arguments[0]))]


def _mask_pointer(b: Builder, pointer: Node, mask: Node) -> Node:
    bits = b.to_bits(pointer)
    return b.offset(pointer, b.sub(b.and_(bits, b.resize(mask, I64)), bits))


def _load_relative(b: Builder, table: Node, offset: Node) -> Node:
    """Add a table's address to the offset that it holds. The sum is of integers, as it points outside the table."""
    distance = b.load(I32, b.offset(table, b.resize(offset, I64, signed=True)), 4)
    return b.from_bits(b.add(b.to_bits(table), b.resize(distance, I64, signed=True)), PTR)


def _object_size(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    return [b.resize(deferred.ask_object_size(b, [leaf for [leaf] in arguments]), result, signed=True)]


def _side_effect(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    b.pinned(ops.BARRIER, VOID, [])
    return []


def _clear_cache(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    return b.call_library("__clear_cache", VOID, [pointer for [pointer] in arguments])


def _init_trampoline(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    b.module.library_function(WRITE_TRAMPOLINE).signature = Signature.of(VOID, PTR, PTR, PTR)
    return b.call_library(WRITE_TRAMPOLINE, VOID, [pointer for [pointer] in arguments])


def _lifetime(starts: bool) -> Intrinsic:
    """The intrinsic for a lifetime marker. The pointer comes last, with or without a size before it."""

    def expand(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
        b.graph.lifetime_markers += [(b.block, pointer, starts) for leaves in arguments[-1:] for pointer in leaves]
        return []

    return Intrinsic("*", expand)


def _saturating(op: int, is_signed: bool) -> Intrinsic:
    return lanewise("I I -> I", lambda b, x, y: idioms.saturating(b, op, is_signed, x, y), takes_vectors=True)


_IGNORED: Final = """assume prefetch donothing va_end invariant.end
    var.annotation noalias.scope.decl dbg.declare dbg.value dbg.label dbg.assign dbg.addr fake.use""".split()
_IDENTITIES: Final = """ssa.copy arithmetic.fence threadlocal.address launder.invariant.group strip.invariant.group
    preserve.static.offset""".split()

_PORTABLE: Final[dict[str, Intrinsic]] = {
    **dict.fromkeys(_IGNORED, Intrinsic("*", _nothing)),
    **dict.fromkeys(_IDENTITIES, Intrinsic("T -> T", _first)),
    **dict.fromkeys(["annotation", "ptr.annotation"], Intrinsic("T _ _ _ -> T | T _ _ _ _ -> T", _first)),
    **dict.fromkeys(
        ["allow.runtime.check", "allow.ubsan.check", "public.type.test"],
        Intrinsic("-> i1 | _ -> i1", lambda b, arguments, _: [b.const(I1, 1)]),
    ),
    "sideeffect": Intrinsic("*", _side_effect),
    "lifetime.start": _lifetime(starts=True),
    "lifetime.end": _lifetime(starts=False),
    "invariant.start": Intrinsic("n ptr -> ptr | ptr -> ptr", _nothing),
    "expect": Intrinsic("I I -> I", _first),
    "expect.with.probability": Intrinsic("I I double -> I", _first),
    "is.constant": Intrinsic("_ -> i1", lambda b, xs, _: [deferred.ask_is_constant(b, xs[0])]),
    "objectsize": Intrinsic("ptr c c c -> n", _object_size),
    "ptrmask": lanewise("P I -> P", _mask_pointer),
    "load.relative": lanewise("ptr n -> ptr", _load_relative),
    # Memory and the stack.
    "memcpy": _bulk(ops.MEMCPY, "ptr"),
    "memcpy.inline": _bulk(ops.MEMCPY, "ptr", ops.IN_LINE),
    "memset": _bulk(ops.MEMSET, "i8"),
    "memset.inline": _bulk(ops.MEMSET, "i8", ops.IN_LINE),
    "memmove": _bulk(ops.MEMMOVE, "ptr"),
    "stacksave": Intrinsic("-> ptr", _effect(ops.STACK_SAVE)),
    "stackrestore": Intrinsic("ptr -> void", _effect(ops.STACK_RESTORE)),
    "va_start": Intrinsic("ptr -> void", _effect(ops.VA_START)),
    "va_copy": Intrinsic("ptr ptr -> void", _effect(ops.VA_COPY)),
    "frameaddress": _frame_walk(ops.FRAME_ADDRESS),
    "returnaddress": _frame_walk(ops.RETURN_ADDRESS),
    "eh.sjlj.setjmp": Intrinsic("ptr -> i32", _set_jump),
    "eh.sjlj.longjmp": Intrinsic("ptr -> void", _effect(ops.LONG_JUMP)),
    "eh.typeid.for": Intrinsic("ptr -> i32", _type_id),
    "clear_cache": Intrinsic("ptr ptr -> void", _clear_cache),
    "init.trampoline": Intrinsic("ptr ptr ptr -> void", _init_trampoline),
    "adjust.trampoline": Intrinsic("ptr -> ptr", _first),
    "trap": Intrinsic("-> void", _effect(ops.TRAP)),
    "ubsantrap": Intrinsic("c -> void", lambda b, _, result: _effect(ops.TRAP)(b, [], result)),
    "debugtrap": Intrinsic("-> void", _effect(ops.TRAP, 1)),
    # Integers.
    **{name: lanewise("I I -> I", combine, takes_vectors=True) for name, combine in INTEGER_EXTREMES.items()},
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
    "abs": lanewise("I c -> I", lambda b, x, _: idioms.absolute(b, x), takes_vectors=True),
    "scmp": converting("I I -> J", lambda b, x, y, result: idioms.compare_three_ways(b, ops.SLT, x, y, result)),
    "ucmp": converting("I I -> J", lambda b, x, y, result: idioms.compare_three_ways(b, ops.ULT, x, y, result)),
    "ctpop": lanewise("I -> I", lambda b, x: b.unary(ops.CTPOP, x), takes_vectors=True),
    "ctlz": _count_zeros(ops.CTLZ),
    "cttz": _count_zeros(ops.CTTZ),
    "bswap": lanewise("W -> W", lambda b, x: b.unary(ops.BSWAP, x), takes_vectors=True),
    "bitreverse": lanewise("I -> I", idioms.reverse_bits),
    "fshl": lanewise("I I I -> I", lambda b, x, y, n: idioms.funnel_shift(b, True, x, y, n), takes_vectors=True),
    "fshr": lanewise("I I I -> I", lambda b, x, y, n: idioms.funnel_shift(b, False, x, y, n), takes_vectors=True),
    **ON_FLOATS,
    **ACROSS_LANES,
}
