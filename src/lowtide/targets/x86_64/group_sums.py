"""Make PARTIAL_SUMS of narrow values with the instructions that add neighbouring lanes as they widen them."""

from functools import reduce
from typing import Final

from lowtide.ir import idioms, ops, vectors
from lowtide.ir.arithmetic import fits_signed, is_power_of_two, signed
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.processor import Processor
from lowtide.ir.types import I1, I8, I16, I32, I64, Type, vector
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


def grouped(b: Builder, node: Node, processor: Processor) -> Node | None:
    """Other partial sums with the same total as a node's, if one of the instructions will give them."""
    [x], lane = node.inputs, node.type.lane
    if lane.bits < 16 or x.type.lanes < 8 or not is_power_of_two(x.type.lanes):
        return None
    sums = _of_bytes(b, x, processor) or _of_products(b, x, processor)
    if sums is None:
        return None
    if sums.type.lane.bits > lane.bits:  # the sums of bytes are small, so the upper parts of their lanes are zero
        sums = b.cast(sums, vector(lane, sums.type.bits // lane.bits))
    sums, count = b.resize(sums, lane, signed=True), node.type.lanes
    if sums.type.lanes >= count:
        return idioms.sum_slices(b, sums, count)
    return vectors.shuffle(b.graph, sums, b.const(sums.type, 0), [min(n, sums.type.lanes) for n in range(count)])


def _of_bytes(b: Builder, x: Node, processor: Processor) -> Node | None:
    """Sum unsigned bytes, or the distances between them, in groups of eight."""
    if x.type.lanes < 16:
        return None
    while x.op == ops.ZEXT and x.inputs[0].type.lane.bits > 8:
        x = x.inputs[0]
    pair = _distance(x)
    if pair is None and x.op == ops.ZEXT:
        bytes_ = b.resize(x.inputs[0], I8)
        pair = _distance(bytes_) or [bytes_, b.const(bytes_.type, 0)]
    return None if pair is None else _by_register(b, "PSADBW", I64, pair, processor)


def _distance(x: Node) -> list[Node] | None:
    for rule in _DISTANCES.candidates(x):
        if bindings := rule.match(x):
            return [bindings[argument.slot] for argument in rule.result.arguments]
    return None


def _of_products(b: Builder, x: Node, processor: Processor) -> Node | None:
    """Sum products of bytes in fours, or of signed words in pairs. A word alone is its product with one."""
    if x.type.lane.bits < 32:
        return None
    factors = x.inputs if x.op == ops.MUL else [x, b.const(x.type, 1)]
    has_vnni = "avx512vnni" in processor.features or ("avxvnni" in processor.features and processor.vector_bits < 512)
    for first, second in (factors, factors[::-1]) if has_vnni and x.type.lanes >= 16 else ():
        unsigned, signed_ = _narrowed(b, first, I8, False), _narrowed(b, second, I8, True)
        if unsigned is not None and signed_ is not None:
            name = "PDPBUSD" if "avx512vnni" in processor.features else "PDPBUSD_vex"
            return _by_register(b, name, I32, [b.const(unsigned.type, 0), unsigned, signed_], processor)
    first_words, second_words = [_narrowed(b, factor, I16, True) for factor in factors]
    # Two products of words may overflow 32 bits, which only a total of 32 bits forgives.
    if first_words is None or second_words is None or (x.type.lane is not I32 and x.op == ops.MUL):
        return None
    return _by_register(b, "PMADDWD", I32, [first_words, second_words], processor)


def _narrowed(b: Builder, x: Node, lane: Type, is_signed: bool) -> Node | None:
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


def _by_register(b: Builder, form: str, lane: Type, operands: list[Node], processor: Processor) -> Node:
    """Apply an instruction to each register's worth of its operands, and add up the results."""
    whole = operands[0].type
    bits = min(whole.bits, processor.vector_bits)
    step, results = bits // whole.lane.bits, []
    for start in range(0, whole.lanes, step):
        inputs = [vectors.extract(b.graph, operand, start, step) for operand in operands]
        results.append(b.graph.pure(ops.INTRINSIC, vector(lane, bits // lane.bits), inputs, aux=form))
    return reduce(b.add, results)
