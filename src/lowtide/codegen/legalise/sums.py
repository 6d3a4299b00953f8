"""Recognise what PARTIAL_SUMS add up, for the targets whose instructions add neighbouring lanes as they widen them."""

from typing import Final

from lowtide.ir import idioms, ops, vectors
from lowtide.ir.arithmetic import fits_signed, signed
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.types import I1, Type
from lowtide.rules.matching import RuleTable

# The ways to write the distance between two bytes.
_DISTANCES: Final = RuleTable("""
(abs (sub (zext x:i8) (zext y:i8)))                                   => (distance x y)
(select (slt d@(sub (zext x:i8) (zext y:i8)) 0) (sub 0 d) d)          => (distance x y)
(select (slt d@(sub a@(zext x:i8) b@(zext y:i8)) 0) (sub b a) d)      => (distance x y)
(sub (umax x:i8 y) (umin x y))                                        => (distance x y)
(sub ({smax umax} a@(zext x:i8) b@(zext y:i8)) ({smin umin} a b))     => (distance x y)
(select ({ult ule} x:i8 y) (sub y x) (sub x y))                       => (distance x y)
(select ({ult ule} x:i8 y) (sub b@(zext y) a@(zext x)) (sub a b))     => (distance x y)
""")


def distance_between(x: Node) -> list[Node] | None:
    """The two vectors of unsigned bytes whose distance this is, if it is one."""
    for rule in _DISTANCES.candidates(x):
        if bindings := rule.match(x):
            return [bindings[argument.slot] for argument in rule.result.arguments]
    return None


def narrowed(b: Builder, x: Node, lane: Type, is_signed: bool) -> Node | None:
    """The same numbers in narrower lanes, if they evidently fit there."""
    if x.op == ops.CONST:
        fits = fits_signed(signed(x.value, x.type.lane.bits), lane.bits) if is_signed else x.value <= lane.mask
        return b.const(x.type.with_lane(lane), x.value) if fits else None
    if x.op != ops.ZEXT and not (x.op == ops.SEXT and is_signed):
        return None
    [source] = x.inputs
    needs_sign_bit = is_signed and x.op == ops.ZEXT
    if source.type.lane is I1 or source.type.lane.bits + needs_sign_bit > lane.bits:
        return None
    return b.resize(source, lane, signed=x.op == ops.SEXT)


def with_lanes(b: Builder, sums: Node, count: int) -> Node:
    """So many lanes with the same total: by adding some together, or by adding zeros."""
    if sums.type.lanes >= count:
        return idioms.sum_slices(b, sums, count)
    return vectors.shuffle(b.graph, sums, b.const(sums.type, 0), [min(n, sums.type.lanes) for n in range(count)])
