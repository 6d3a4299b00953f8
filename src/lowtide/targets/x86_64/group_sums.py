"""Make sums and products of narrow values with the instructions that add neighbouring lanes as they widen them."""

from functools import reduce

from lowtide.codegen.legalise.sums import distance_between, narrowed, with_lanes
from lowtide.ir import ops, vectors
from lowtide.ir.arithmetic import is_power_of_two
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.processor import Processor
from lowtide.ir.types import I8, I16, I32, I64, Type, vector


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
    return with_lanes(b, b.resize(sums, lane, signed=True), node.type.lanes)


def word_product(b: Builder, node: Node, processor: Processor) -> Node | None:
    """A product of 32 bits whose factors are signed words is a sum of two such products, of which one is zero."""
    if node.type.lane is not I32 or node.type.lanes < 4 or not is_power_of_two(node.type.lanes):
        return None
    x, y = [narrowed(b, factor, I16, True) for factor in node.inputs]
    if x is None or y is None or any(user.op == ops.PARTIAL_SUMS for user in node.uses):
        return None
    words = [b.cast(factor, vector(I16, 2 * node.type.lanes)) for factor in (node.inputs[0], b.resize(y, I32))]
    return vectors.concatenate(b.graph, each_register(b, "PMADDWD", I32, words, processor))


def _of_bytes(b: Builder, x: Node, processor: Processor) -> Node | None:
    """Sum unsigned bytes, or the distances between them, in groups of eight."""
    if x.type.lanes < 16:
        return None
    while x.op == ops.ZEXT and x.inputs[0].type.lane.bits > 8:
        x = x.inputs[0]
    pair = distance_between(x)
    if pair is None and x.op == ops.ZEXT:
        bytes_ = b.resize(x.inputs[0], I8)
        pair = distance_between(bytes_) or [bytes_, b.const(bytes_.type, 0)]
    return None if pair is None else _by_register(b, "PSADBW", I64, pair, processor)


def _of_products(b: Builder, x: Node, processor: Processor) -> Node | None:
    """Sum products of bytes in fours, or of signed words in pairs. A word alone is its product with one."""
    if x.type.lane.bits < 32:
        return None
    factors = x.inputs if x.op == ops.MUL else [x, b.const(x.type, 1)]
    has_vnni = "avx512vnni" in processor.features or ("avxvnni" in processor.features and processor.vector_bits < 512)
    for first, second in (factors, factors[::-1]) if has_vnni and x.type.lanes >= 16 else ():
        unsigned, signed_ = narrowed(b, first, I8, False), narrowed(b, second, I8, True)
        if unsigned is not None and signed_ is not None:
            name = "PDPBUSD" if "avx512vnni" in processor.features else "PDPBUSD_vex"
            return _by_register(b, name, I32, [b.const(unsigned.type, 0), unsigned, signed_], processor)
    first_words, second_words = [narrowed(b, factor, I16, True) for factor in factors]
    # Two products of words may overflow 32 bits, which only a total of 32 bits forgives.
    if first_words is None or second_words is None or (x.type.lane is not I32 and x.op == ops.MUL):
        return None
    return _by_register(b, "PMADDWD", I32, [first_words, second_words], processor)


def _by_register(b: Builder, form: str, lane: Type, operands: list[Node], processor: Processor) -> Node:
    """Apply an instruction to each register's worth of its operands, and add up the results."""
    return reduce(b.add, each_register(b, form, lane, operands, processor))


def each_register(b: Builder, form: str, lane: Type, operands: list[Node], processor: Processor) -> list[Node]:
    whole = operands[0].type
    bits = min(whole.bits, processor.vector_bits)
    step, results = bits // whole.lane.bits, []
    for start in range(0, whole.lanes, step):
        inputs = [vectors.extract(b.graph, operand, start, step) for operand in operands]
        results.append(b.graph.pure(ops.INTRINSIC, vector(lane, bits // lane.bits), inputs, aux=form))
    return results
