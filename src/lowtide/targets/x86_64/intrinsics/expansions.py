"""The intrinsics that are ordinary operations, which the optimiser then sees through. They need no feature."""

import re
from typing import Final

from lowtide.ir import ops, vectors
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.intrinsic import Expansion, Intrinsic, Leaves, unshaped, wrong_types
from lowtide.ir.types import I1, I32, I64, PTR, VOID, Type, integer, vector
from lowtide.support.errors import InputError

# For each of AVX's predicates, an opcode and whether the operands change places. Sixteen more differ in signalling.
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
_TESTS: Final = {"eq": 0, "lt": 1, "le": 2, "neq": 4, "ge": 13, "gt": 14}


def _compare_lowest(b: Builder, x: Node, y: Node, predicate: int) -> list[Node]:
    if predicate >= 2 * len(_PREDICATES):
        raise InputError(f"there is no comparison {predicate}")
    comparison = _PREDICATES[predicate % len(_PREDICATES)]
    if comparison is None:
        return [b.const(I32, predicate >> 2 & 1)]
    op, swap = comparison
    return [b.resize(b.binary(op, y, x) if swap else b.binary(op, x, y), I32)]


def _test(predicate: int) -> Intrinsic:
    return Intrinsic("F F -> i32", lambda b, xs, _: _compare_lowest(b, xs[0][0], xs[1][0], predicate))


def _sign_mask(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    [[x]] = arguments
    return [b.resize(b.cast(b.is_negative(b.to_bits(x)), integer(x.type.lanes)), result)]


# Memory.


def _chosen(b: Builder, mask: Node, count: int) -> Node:
    """The first lanes of a mask, which is given as one, as an integer, or as the signs of a vector."""
    if mask.type.is_integer:
        mask = b.cast(mask, vector(I1, mask.type.bits))
    if not mask.type.is_vector or mask.type.lanes < count:
        raise wrong_types()
    return _first(b, mask if mask.type.lane is I1 else b.is_negative(b.to_bits(mask)), count)


def _first(b: Builder, x: Node, count: int) -> Node:
    return vectors.extract(b.graph, x, 0, count)


def _load_marked(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    [address], [marks] = arguments
    return [b.pinned(ops.MASKED_LOAD, result, [address, _chosen(b, marks, result.lanes)], 1)]


def _store_marked(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    [address], [marks], [values] = arguments
    b.pinned(ops.MASKED_STORE, VOID, [address, values, _chosen(b, marks, values.type.lanes)], 1)
    return []


def _indexed(base: Node, indices: Node, values: Node, scale: Node) -> int:
    """Check the operands of a gather or a scatter, and give its number of lanes."""
    are_vectors = indices.type.is_vector and values.type.is_vector and values.type.lane.bits >= 32
    if base.type is not PTR or not are_vectors or indices.type.lane not in (I32, I64) or scale.op != ops.CONST:
        raise wrong_types()
    if scale.value not in (1, 2, 4, 8):
        raise InputError("the scale must be 1, 2, 4 or 8")
    return min(indices.type.lanes, values.type.lanes)


def _gather(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    """Gather. If there are fewer indices than lanes, the rest of the result is zero."""
    if len(arguments) != 5 or arguments[0][0].type is not result:
        raise wrong_types()
    [kept], [base], [indices], [mask], [scale] = arguments
    count = _indexed(base, indices, kept, scale)
    kept, mask = _first(b, kept, count), _chosen(b, mask, count)
    loaded = b.pinned(ops.GATHER, kept.type, [base, _first(b, indices, count), mask], 1, scale.value)
    picks = [min(lane, count) for lane in range(result.lanes)]
    return [vectors.shuffle(b.graph, b.select(mask, loaded, kept), b.const(kept.type, 0), picks)]


def _scatter(b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    if len(arguments) != 5 or result is not VOID:
        raise wrong_types()
    [base], [mask], [indices], [values], [scale] = arguments
    count = _indexed(base, indices, values, scale)
    operands = [base, _first(b, indices, count), _first(b, values, count), _chosen(b, mask, count)]
    b.pinned(ops.SCATTER, VOID, operands, 1, scale.value)
    return []


def _on_vectors(shapes: str, expand: Expansion) -> Intrinsic:
    return Intrinsic(shapes, expand, takes_vectors=True)


_SIGNED: Final = "<16xi8> <32xi8> <4xfloat> <8xfloat> <2xdouble> <4xdouble>".split()
_MARKED: Final = [
    (f"<{count}xi{bits}>", f"<{count}x{lane}>")
    for bits, lanes in ((32, ("i32", "float")), (64, ("i64", "double")))
    for count in (128 // bits, 256 // bits)
    for lane in lanes
]
# By a pattern for the names that `table` would give them.
_EXPANSIONS: Final[dict[str, Intrinsic]] = {
    **{rf"u?comi{name}\.s[sd]": _test(predicate) for name, predicate in _TESTS.items()},
    r"vcomi\.s[sd]": Intrinsic(
        "F F c c -> i32", lambda b, xs, _: _compare_lowest(b, xs[0][0], xs[1][0], xs[2][0].value)
    ),
    r"pmovmskb|movmsk\.p[sd]": _on_vectors("|".join([f"{x} -> i32" for x in _SIGNED]), _sign_mask),
    r"ldu\.dq": _on_vectors("ptr -> <16xi8> | ptr -> <32xi8>", lambda b, xs, result: [b.load(result, xs[0][0], 1)]),
    r"maskload\.\w+": _on_vectors("|".join([f"ptr {marks} -> {x}" for marks, x in _MARKED]), _load_marked),
    r"maskstore\.\w+": _on_vectors("|".join([f"ptr {marks} {x} -> void" for marks, x in _MARKED]), _store_marked),
    r"(mask\.)?gather(3(div|siv)\d|\.[dq])?\.\w+": unshaped(_gather),
    r"(mask\.)?scatter((div|siv)\d)?\.\w+": unshaped(_scatter),
}


def find_expansion(stem: str) -> Intrinsic | None:
    return next((intrinsic for pattern, intrinsic in _EXPANSIONS.items() if re.fullmatch(pattern, stem)), None)
