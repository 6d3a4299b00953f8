"""Rewrite operations on vectors as those that the processor has, whatever the vectors' lengths.

An idiom is recognised only if the processor has its instruction. What it lacks is expanded in terms of other
operations on vectors, which may need the same. What is left after that is for `splitting` to scalarise.
"""

from collections.abc import Callable
from typing import Final

from lowtide.codegen.legalise.indices import legalise_indices
from lowtide.codegen.target import Target
from lowtide.ir import idioms, ops, vectors
from lowtide.ir.arithmetic import is_power_of_two, reciprocal
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Graph, Node
from lowtide.ir.processor import Processor, vector_cost
from lowtide.ir.types import I1, I8, I16, I32, integer, vector
from lowtide.opt.simplify import instantiate
from lowtide.rules.matching import RuleTable

IDIOMS: Final = RuleTable("""
(select ({slt sle ult ule} x y) x y)            => ({smin smin umin umin} x y)    if (is_integer x)
(select ({slt sle ult ule} y x) x y)            => ({smax smax umax umax} x y)    if (is_integer x)
(select (folt {x y} {y x}) x y)                 => ({fmin fmax} x y)
(select (slt x 0) (sub 0 x) x)                  => (abs x)
(select (slt {-1 0} x) x (sub 0 x))             => (abs x)
(select (ult a@(add x y) x) -1 a)               => (uadd_sat x y)
(select ({ult ule} x y) 0 (sub x y))            => (usub_sat x y)
(select ({ult ule} y x) (sub x y) 0)            => (usub_sat x y)
(select (slt (and (xor a@(add x y) x) (xor a y)) 0) (xor (ashr x (const c)) (const d)) a) => (sadd_sat x y)    if (all (== c (- (width x) 1)) (== d (- (sign_bit x) 1)))
(select (slt (and (xor a@(sub x y) x) (xor x y)) 0) (xor (ashr x (const c)) (const d)) a) => (ssub_sat x y)    if (all (== c (- (width x) 1)) (== d (- (sign_bit x) 1)))
(trunc (lshr (add (add (zext x) (zext y)) 1) 1)) => (uavg x y)    if (all (== (width x) (width self)) (== (width y) (width self)))
""")

EXPANSIONS: Final = RuleTable("""
({eq ne ult ule slt sle} x:ptr y)               => ({eq ne ult ule slt sle} (ptrtoint x) (ptrtoint y))
(ne x:i1 y)                                     => (xor x y)
(eq x:i1 y)                                     => (xor (xor x y) 1)
({ne sle ule fune fult fule fueq funo} x y)     => (xor ({eq slt ult foeq fole folt fone ford} y x) 1)
(ult x y)                                       => (slt (xor x (sign_bit x)) (xor y (sign_bit x)))    if (is_integer x)
(fone x y)                                      => (or (folt x y) (folt y x))
(ford x y)                                      => (and (foeq x x) (foeq y y))
(trunc:i1 x)                                    => (ne (and x 1) 0)
({zext sext} x:i1)                              => (select x {1 -1} 0)
(ashr x (const c))                              => (sub (xor (lshr x c) (>> (sign_bit x) c)) (>> (sign_bit x) c))    if (< c (width x))
(cttz x)                                        => (ctpop (and (xor x -1) (sub x 1)))    if (< 1 (width x))
(rotl x y)                                      => (or (shl x (and y (- (width x) 1))) (lshr x (and (sub 0 y) (- (width x) 1))))    if (< 1 (width x))
""")

# Expansions leave negated masks behind, and extended ones are cheaper to subtract than to reduce to one bit.
CLEAN_UPS: Final = RuleTable("""
(select (xor b 1) x y)                          => (select b y x)
(xor:i1 (xor b 1) 1)                            => b
(add x (select b 1 0))                          => (sub x (select b -1 0))
""")

_SHIFTS: Final = (ops.SHL, ops.LSHR, ops.ASHR)


def legalise_operations(b: Builder, target: Target) -> None:
    processor = target.processor
    if processor.vector_bits:
        legalise_indices(b)
        rewriter = _Rewriter(b.graph)
        rewriter.run(lambda node: _as_idiom(b, node, processor) or _extended_field(b, node))
        rewriter.run(lambda node: target.vector_idiom(b, node))
        rewriter.run(lambda node: vectors.simplified(b.graph, node) or _expanded(b, node, processor))
        rewriter.run(lambda node: _by_rule(b, node, CLEAN_UPS))


class _Rewriter:
    """Rewrites the pure nodes that involve vectors. Those that are live are found again only after a change."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._live: list[Node] | None = None

    def run(self, better: Callable[[Node], Node | None]) -> None:
        """Rewrite each, and then what that makes or touches, until none changes."""
        graph = self._graph
        pending = self._live = _on_vectors(graph.sweep()) if self._live is None else self._live
        while pending:
            seen = len(graph.touched)
            for node in pending:
                if node.uses and node.op != ops.DEAD and (replacement := better(node)) is not None:
                    graph.replace(node, replacement)
            if len(graph.touched) > seen:
                self._live = None
            pending = _on_vectors(list(dict.fromkeys(graph.touched[seen:])))


def _on_vectors(nodes: list[Node]) -> list[Node]:
    return [node for node in nodes if ops.TRAITS[node.op] & ops.PURE and vectors.involves_vectors(node)]


def _by_rule(b: Builder, node: Node, table: RuleTable) -> Node | None:
    for rule in table.candidates(node):
        bindings = rule.match(node)
        if bindings is not None:
            return instantiate(b, rule.result, bindings, node.type)
    return None


def _as_idiom(b: Builder, node: Node, processor: Processor) -> Node | None:
    idiom = _by_rule(b, node, IDIOMS)
    return idiom if idiom is not None and vector_cost(processor, idiom) is not None else None


def _extended_field(b: Builder, node: Node) -> Node | None:
    """Extend every second or fourth lane where it lies, as for one channel of some pixels. That needs no shuffle."""
    picked, wide, graph = node.inputs[0], node.type.lane, b.graph
    if node.op not in (ops.ZEXT, ops.SEXT) or picked.op != ops.SHUFFLE or graph.layout.big_endian:
        return None
    bits, first, count = picked.type.lane.bits, picked.picks[0], picked.inputs[0].type.lanes
    step = wide.bits // bits
    if bits not in (8, 16, 32) or wide.bits not in (16, 32, 64) or first is None or first >= step:
        return None
    length = step * node.type.lanes
    if length > 2 * count or picked.picks != tuple(range(first, length, step)):
        return None
    words = b.cast(vectors.shuffle(graph, picked.inputs[0], picked.inputs[1], range(length)), node.type)
    if node.op == ops.SEXT:
        return b.ashr(b.shl(words, wide.bits - bits * (first + 1)), wide.bits - bits)
    shifted = b.lshr(words, bits * first)
    return shifted if first == step - 1 else b.and_(shifted, (1 << bits) - 1)


def _expanded(b: Builder, node: Node, processor: Processor) -> Node | None:
    if vector_cost(processor, node) is not None or (node.op == ops.BITCAST and processor.has_mask_registers):
        return None
    if node.op in _SHIFTS and (widened := _wider_shift(b, node, processor)):
        return widened
    if node.op == ops.ROTL and (shuffled := _rotation_by_bytes(b, node, processor)):
        return shuffled
    expansion = _BY_OPCODE.get(node.op)
    return (None if expansion is None else expansion(b, node)) or _by_rule(b, node, EXPANSIONS)


# The expansions that take more than a line.


def _change_sign(b: Builder, node: Node) -> Node:
    bits, sign = b.to_bits(node.inputs[0]), 1 << node.type.lane.bits - 1
    return b.from_bits(b.xor(bits, sign) if node.op == ops.FNEG else b.and_(bits, ~sign), node.type)


def _to_float(b: Builder, node: Node) -> Node | None:
    """Convert narrow integers to floats by way of signed ones of 32 bits."""
    [x] = node.inputs
    if x.type.lane.bits >= 32:
        return None
    return b.convert(ops.SITOFP, b.resize(x, I32, signed=node.op == ops.SITOFP), node.type)


def _from_float(b: Builder, node: Node) -> Node | None:
    return b.resize(b.convert(ops.FPTOSI, node.inputs[0], I32), node.type) if node.type.lane.bits < 32 else None


def _shift(b: Builder, node: Node) -> Node | None:
    """Shift bytes in pairs, and clear what crossed between them; or shift left by constants with a product."""
    (x, amount), op, type_ = node.inputs, node.op, node.type
    if op == ops.SHL and amount.op == ops.LANES:
        powers = [1 << count % type_.lane.bits for count in vectors.values_of(amount)]
        return b.mul(x, vectors.constant(b.graph, type_, powers))
    if type_.lane is not I8 or type_.lanes < 4 or type_.lanes % 2:
        return None
    if amount.op == ops.SPLAT:
        wide = b.binary(op, b.resize(x, I16, signed=op == ops.ASHR), b.resize(amount, I16))
        return b.resize(wide, I8)
    if amount.op != ops.CONST or op == ops.ASHR:
        return None
    count = amount.value % 8
    moved = b.cast(b.binary(op, b.cast(x, vector(I16, type_.lanes // 2)), count), type_)
    return b.and_(moved, 0xFF << count if op == ops.SHL else 0xFF >> count)


def _wider_shift(b: Builder, node: Node, processor: Processor) -> Node | None:
    """Shift each lane by its own amount at twice the width, if the processor can."""
    lane, is_uniform = node.type.lane, node.inputs[1].op in (ops.CONST, ops.SPLAT)
    if is_uniform or lane.bits > 16 or (node.op, integer(2 * lane.bits), "") not in processor.vector_costs:
        return None
    x, amount = [b.resize(operand, integer(2 * lane.bits), signed=node.op == ops.ASHR) for operand in node.inputs]
    return b.resize(b.binary(node.op, x, amount), lane)


def _rotation_by_bytes(b: Builder, node: Node, processor: Processor) -> Node | None:
    """Rotate by whole bytes with a shuffle, if that is one instruction."""
    (x, amount), size, count = node.inputs, node.type.lane.bits // 8, node.type.bits // 8
    is_cheap = processor.vector_costs.get((ops.SHUFFLE, I8, ""), 1) == 1 or not amount.value % 32
    if amount.op != ops.CONST or amount.value % 8 or size < 2 or not is_cheap or b.graph.layout.big_endian:
        return None
    picks = [index - index % size + (index - amount.value // 8) % size for index in range(count)]
    return b.cast(vectors.rearrange(b.graph, b.cast(x, vector(I8, count)), picks), node.type)


def _product(b: Builder, node: Node) -> Node | None:
    """Multiply narrow lanes at twice their width."""
    lane, is_signed = node.type.lane, node.op == ops.SMULH
    if lane is I1 or lane.bits > (8 if node.op == ops.MUL else 16):
        return None
    x, y = [b.resize(operand, integer(2 * lane.bits), is_signed) for operand in node.inputs]
    return b.resize(b.lshr(b.mul(x, y), 0 if node.op == ops.MUL else lane.bits), lane)


def _division(b: Builder, node: Node) -> Node | None:
    x, divisor = node.inputs
    if divisor.op != ops.CONST or not 1 < divisor.value <= x.type.mask >> 1:
        return None
    quotient = _quotient(b, node.op in (ops.SDIV, ops.SREM), x, divisor.value)
    return quotient if node.op in (ops.SDIV, ops.UDIV) else b.sub(x, b.mul(quotient, divisor))


def _quotient(b: Builder, is_signed: bool, x: Node, divisor: int) -> Node:
    """Divide by a constant, after Granlund and Montgomery. A signed number is divided without its sign."""
    bits = x.type.lane.bits
    signs = b.ashr(x, bits - 1)
    if is_power_of_two(divisor):
        shift = divisor.bit_length() - 1
        return b.ashr(b.add(x, b.and_(signs, divisor - 1)), shift) if is_signed else b.lshr(x, shift)
    magnitude = b.sub(b.xor(x, signs), signs) if is_signed else x
    multiplier, shift = reciprocal(divisor, bits - is_signed, bits)
    high = b.binary(ops.UMULH, magnitude, multiplier)
    if multiplier >> bits:
        high = b.add(b.lshr(b.sub(magnitude, high), 1), high)
    quotient = b.lshr(high, shift - bits - (multiplier >> bits))
    return b.sub(b.xor(quotient, signs), signs) if is_signed else quotient


def _swap_bytes(b: Builder, node: Node) -> Node:
    size, count = node.type.lane.bits // 8, node.type.bits // 8
    bytes_ = b.cast(node.inputs[0], vector(I8, count))
    return b.cast(vectors.rearrange(b.graph, bytes_, [index ^ size - 1 for index in range(count)]), node.type)


def _count_ones(b: Builder, node: Node) -> Node:
    """Count each lane's set bits, by adding neighbouring fields of one bit, then of two, and so on."""
    [x], ones, bits = node.inputs, node.type.mask, node.type.lane.bits
    if bits == 1:
        return x
    x = b.sub(x, b.and_(b.lshr(x, 1), ones // 3))
    x = b.add(b.and_(x, ones // 5), b.and_(b.lshr(x, 2), ones // 5))
    x = b.and_(b.add(x, b.lshr(x, 4)), ones // 17)
    for distance in (8, 16, 32):
        if distance < bits:
            x = b.add(x, b.lshr(x, distance))
    return x if bits == 8 else b.and_(x, 0x7F)


def _mask_from_bits(b: Builder, node: Node) -> Node | None:
    """Cast an integer to a mask, by testing one of its bits in each lane."""
    [x], count = node.inputs, node.type.lanes
    if node.type.lane is not I1 or not x.type.is_integer or count > 32:
        return None
    type_ = vector(I8 if count <= 8 else I16 if count <= 16 else I32, count)
    bits = vectors.constant(b.graph, type_, [1 << index for index in range(count)])
    return b.binary(ops.EQ, b.and_(b.broadcast(b.resize(x, type_.lane), type_), bits), bits)


_BY_OPCODE: Final[dict[int, Callable[[Builder, Node], Node | None]]] = {
    **dict.fromkeys([ops.FNEG, ops.FABS], _change_sign),
    **dict.fromkeys([ops.SITOFP, ops.UITOFP], _to_float),
    **dict.fromkeys([ops.FPTOSI, ops.FPTOUI], _from_float),
    **dict.fromkeys(_SHIFTS, _shift),
    **dict.fromkeys([ops.MUL, ops.UMULH, ops.SMULH], _product),
    **dict.fromkeys([ops.UDIV, ops.SDIV, ops.UREM, ops.SREM], _division),
    ops.BSWAP: _swap_bytes,
    ops.CTPOP: _count_ones,
    ops.BITCAST: _mask_from_bits,
    ops.PARTIAL_SUMS: lambda b, node: idioms.sum_slices(b, node.inputs[0], node.type.lanes),
}
