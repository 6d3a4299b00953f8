"""Estimate what a node costs on the target's processor. Every pass that weighs a rewrite asks here.

There are three measures. Size is in instructions, and bounds the growth from inlining and unrolling. Throughput is the
node's share of a loop's trip, where independent work overlaps. Latency is how long a user waits for it, which is what
speculating it risks. A simple integer instruction costs one in each. The table below suits most processors, and
a target overrides rows of it in its `Processor`.
"""

from typing import Final

from lowtide.ir import ops, vectors
from lowtide.ir.arithmetic import is_power_of_two
from lowtide.ir.graph import Node
from lowtide.ir.processor import Cost, Processor, has_instruction, scalar_cost_table, vector_cost
from lowtide.ir.types import F64

_SIMPLE: Final = Cost(size=1, throughput=1, latency=1)
_USUAL: Final = scalar_cost_table(
    ("phi jump unreachable", Cost(0, 0, 0)),
    ("param slot result landing_pad return", Cost(0, 1, 0)),
    ("trunc freeze", Cost(0, 0, 1)),
    ("ptrtoint inttoptr", Cost(0, 1, 1)),
    ("ptradd bitcast", Cost(1, 0, 1)),
    ("udiv sdiv urem srem", Cost(1, 5, 7)),
    ("fdiv fsqrt", Cost(1, 8, 7)),
    ("ctpop", Cost(1, 1, 7)),
    (" ".join(ops.APPROXIMATE_MATHS), Cost(10, 24, 40)),
)
_MATHS_CALL: Final = Cost(4, 12, 20)  # of an exact function that the processor lacks
_CALL_SIZE: Final = 3  # besides the callee and the arguments
_SWITCH_SIZE: Final = 2  # besides the successors
_FLOAT_LATENCY: Final = 2
_SIGNED_SHIFT_LATENCY: Final = 3  # of a signed division by a power of two

_FREE_ON_VECTORS: Final = frozenset([ops.PHI, ops.BITCAST, ops.FREEZE, ops.PTRTOINT, ops.INTTOPTR])
_ONE_EACH: Final = frozenset([ops.LOAD, ops.STORE, ops.PTRADD, ops.SPLAT, ops.ANY, ops.PARTIAL_SUMS, ops.INTRINSIC])
_APPROXIMATIONS: Final = frozenset(ops.APPROXIMATE_MATHS.values())
_SCALARISING: Final = 3  # for each lane, besides the operation itself
# About how many instructions legalisation takes, where the processor lacks one of these on lanes up to so many bits.
_EXPANDED: Final = {
    ops.BY_NAME[name]: (cost, bits)
    for names, cost, bits in [
        ("fneg fabs", 1, 64),
        ("ne fune fult fule zext sext trunc", 2, 64),
        ("ult ule sle sitofp fptosi", 3, 32),
        ("fone fueq ford funo bswap", 3, 64),
        ("shl lshr ashr rotl", 3, 64),
        ("mul uitofp fptoui", 6, 16),
        ("udiv sdiv urem srem", 12, 32),
        ("floor ceil roundzero round roundeven rint nearbyint", 10, 64),
        ("ctpop", 14, 64),
    ]
    for name in names.split()
}


class CostModel:
    """The size, throughput and latency of nodes on one processor."""

    def __init__(self, processor: Processor) -> None:
        calls = [op for op in ops.EXACT_MATHS.values() if not has_instruction(processor, op, F64)]
        costs = {**_USUAL, **dict.fromkeys(calls, _MATHS_CALL), **processor.scalar_costs}
        by_opcode = [costs.get(op, _SIMPLE) for op in range(len(ops.NAMES))]
        self._sizes = [cost.size for cost in by_opcode]
        self._throughputs = [cost.throughput for cost in by_opcode]
        self._latencies = [cost.latency for cost in by_opcode]
        self.processor = processor

    def size(self, node: Node) -> int:
        op = node.op
        if op == ops.CALL or op == ops.INVOKE:
            return _CALL_SIZE + len(node.inputs)
        if op == ops.SWITCH:
            return _SWITCH_SIZE + len(node.block.succs)
        is_displacement = op == ops.PTRADD and node.inputs[1].op == ops.CONST
        return 0 if is_displacement else self._sizes[op]

    def throughput(self, node: Node) -> int:
        op = node.op
        if vectors.involves_vectors(node):
            return self._vector_throughput(node)
        if (op == ops.ZEXT or op == ops.SEXT) and node.inputs[0].op == ops.LOAD:
            return 0
        return self._throughputs[op]

    def latency(self, node: Node) -> int:
        op = node.op
        if (op == ops.SDIV or op == ops.SREM) and is_power_of_two(node.inputs[1].value):
            return _SIGNED_SHIFT_LATENCY
        return max(self._latencies[op], _FLOAT_LATENCY) if node.type.is_float else self._latencies[op]

    def _vector_throughput(self, node: Node) -> int:
        """An estimate of what legalisation will make of a node."""
        op, inputs = node.op, node.inputs
        if op in _FREE_ON_VECTORS or not inputs:
            return 0
        if op == ops.BUILD:
            return 2 * sum(x.op != ops.UNDEF for x in inputs) - 1
        if op == ops.LANE:
            return node.type.is_integer + (node.index > 0)
        if op == ops.SHUFFLE:
            return self._shuffle_throughput(node)
        registers = max(self._registers(x) for x in (node, *inputs))
        if op in _APPROXIMATIONS:
            return registers * self._throughputs[op]
        cost = 1 if op in _ONE_EACH or inputs[0].type.lane.bits == 1 else vector_cost(self.processor, node)
        if cost is None:
            cost, bits = _EXPANDED.get(op, (0, 0))
            has_plain_amount = len(inputs) == 1 or op == ops.MUL or inputs[1].op in (ops.CONST, ops.SPLAT)
            if inputs[0].type.lane.bits > bits or not (has_plain_amount or ops.TRAITS[op] & ops.COMPARES):
                return inputs[-1].type.lanes * (self._throughputs[op] + _SCALARISING)
        if op == ops.SELECT:
            cost = vector_cost(self.processor, node) or 1
            return registers if inputs[1].is_const(0) or inputs[2].is_const(0) else cost * registers
        return registers * (self._throughputs[op] if op == ops.FDIV or op == ops.FSQRT else cost)

    def _registers(self, node: Node) -> int:
        bits = self.processor.vector_bits
        return -(-node.type.bits // bits) if bits else node.type.lanes

    def _shuffle_throughput(self, node: Node) -> int:
        """The cost of a shuffle. Whole registers move free; of narrow lanes, only interleaving is always cheap."""
        picks, registers = [pick or 0 for pick in node.picks], self._registers(node)
        if picks == list(range(picks[0], picks[0] + len(picks))) and not picks[0] % len(picks):
            return 0
        is_cheap = node.type.lane.bits >= 32 or len(picks) < 3 or picks[2] == picks[0] + 1
        return registers * (1 if is_cheap else 3)
