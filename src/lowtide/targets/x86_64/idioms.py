"""Find the operations on vectors that together are one instruction, before legalisation takes them apart."""

from lowtide.ir import ops, vectors
from lowtide.ir.arithmetic import fits_signed, is_power_of_two, signed
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.processor import Processor
from lowtide.ir.types import F16, F32, I16, I32, I64, vector
from lowtide.targets.x86_64.group_sums import each_register, grouped, word_product


def idiom_for(b: Builder, node: Node, processor: Processor) -> Node | None:
    if node.op == ops.PARTIAL_SUMS:
        return grouped(b, node, processor)
    if node.op == ops.BUILD:
        return _from_halves(b, node, processor) if "f16c" in processor.features else None
    if node.type.lane is I64:
        return _signed_product(b, node, processor) if "sse4.1" in processor.features else None
    return word_product(b, node, processor) if processor.vector_costs[ops.MUL, I32, ""] > 1 else None


def _signed_product(b: Builder, node: Node, processor: Processor) -> Node | None:
    """A product of 64 bits whose factors are their own low halves, with their signs extended."""
    x, y = map(_before_extension, node.inputs)
    if x is None or y is None or not is_power_of_two(node.type.lanes):
        return None
    return vectors.concatenate(b.graph, each_register(b, "PMULDQ", I64, [x, y], processor))


def _before_extension(factor: Node) -> Node | None:
    """A value with the same low 32 bits in each lane, if a factor has only their sign above them."""
    if factor.op == ops.ASHR and factor.inputs[1].is_const(32):
        shifted = factor.inputs[0]
        return shifted.inputs[0] if shifted.op == ops.SHL and shifted.inputs[1].is_const(32) else factor
    is_small = vectors.is_constant(factor) and all(fits_signed(signed(n, 64), 32) for n in vectors.values_of(factor))
    return factor if is_small else None


def _from_halves(b: Builder, node: Node, processor: Processor) -> Node | None:
    """The floats of a vector of `half`, which is flattened and so is converted lane by lane."""
    count = node.type.lanes
    is_conversion = node.type.lane is F32 and all(x.op == ops.FPEXT and x.inputs[0].type is F16 for x in node.inputs)
    if not is_conversion or count not in (4, 8, 16) or node.type.bits > max(processor.vector_bits, 256):
        return None
    words = vectors.build(b.graph, [b.cast(x.inputs[0], I16) for x in node.inputs])
    return b.graph.pure(ops.INTRINSIC, vector(F32, count), [words], aux="CVTPH2PS")
