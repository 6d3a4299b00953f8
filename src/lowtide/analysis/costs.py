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
from lowtide.ir.types import F64, Type

_SIMPLE: Final = Cost(size=1, throughput=1, latency=1)
_USUAL: Final = scalar_cost_table(
    ("phi jump unreachable", Cost(0, 0, 0)),
    ("param slot result landing_pad return", Cost(0, 1, 0)),
    ("trunc freeze", Cost(0, 0, 1)),
    ("ptrtoint inttoptr", Cost(0, 1, 1)),
    ("ptradd bitcast", Cost(1, 0, 1)),
    ("udiv sdiv urem srem", Cost(1, 5, 7)),
    ("fdiv fsqrt", Cost(1, 8, 7)),
    ("ctpop", Cost(1, 10, 7)),
    (" ".join(ops.APPROXIMATE_MATHS), Cost(10, 24, 40)),
)
_MATHS_CALL: Final = Cost(4, 12, 20)  # of an exact function that the processor lacks
_CALL_SIZE: Final = 3  # besides the callee and the arguments
_SWITCH_SIZE: Final = 2  # besides the successors
_FLOAT_LATENCY: Final = 2
_SIGNED_SHIFT_LATENCY: Final = 3  # of a signed division by a power of two

_FREE_ON_VECTORS: Final = frozenset([ops.PHI, ops.BITCAST, ops.FREEZE, ops.PTRTOINT, ops.INTTOPTR])
_ONE_EACH: Final = frozenset([ops.LOAD, ops.STORE, ops.PTRADD, ops.ANY, ops.PARTIAL_SUMS, ops.INTRINSIC])
_APPROXIMATIONS: Final = frozenset(ops.APPROXIMATE_MATHS.values())
_UNDER_MASK: Final = frozenset([ops.MASKED_LOAD, ops.MASKED_STORE, ops.COMPRESS_STORE, ops.GATHER, ops.SCATTER])
_EXTREMES: Final = {ops.SLT: ops.SMIN, ops.SLE: ops.SMIN, ops.ULT: ops.UMIN, ops.ULE: ops.UMIN, ops.FOLT: ops.FMIN}
_MASKING: Final = 8  # for each lane of an access that the processor cannot mask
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
        self._sizes, self._throughputs, self._latencies = [[simple] * len(ops.NAMES) for simple in _SIMPLE]
        for op, cost in costs.items():
            self._sizes[op], self._throughputs[op], self._latencies[op] = cost
        self.processor = processor

    def size(self, node: Node) -> int:
        op = node.op
        if op == ops.CALL or op == ops.INVOKE:
            return _CALL_SIZE + len(node.inputs)
        if op == ops.SWITCH:
            return _SWITCH_SIZE + len(node.block.succs)
        if op == ops.ASSEMBLY or op == ops.ASSEMBLY_GOTO:
            return len([line for line in node.assembly.template.text.replace(";", "\n").split("\n") if line.strip()])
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

    # Vectors. Each figure is an estimate of what legalisation will make of a node.

    def _vector_throughput(self, node: Node) -> int:
        op, inputs = node.op, node.inputs
        if op in _FREE_ON_VECTORS or not inputs:
            return 0
        if op == ops.BUILD:
            return 2 * sum(x.op != ops.UNDEF for x in inputs) - 1
        if op == ops.LANE:
            return node.type.is_integer + (node.index > 0)
        if op == ops.SHUFFLE:
            return self._shuffle_throughput(node)
        if op == ops.SPLAT:
            return 1
        registers = max(self._registers(x) for x in (node, *inputs))
        if op in _UNDER_MASK:
            return self._masked_throughput(node, registers)
        if op == ops.SELECT:
            return registers * self._select_throughput(node)
        if op == ops.MUL and _is_dot_product(node):
            return registers
        if op in _APPROXIMATIONS:
            return registers * self._throughputs[op]
        cost = 1 if op in _ONE_EACH or inputs[0].type.lane.bits == 1 else vector_cost(self.processor, node)
        if cost is None:
            cost, bits = _EXPANDED.get(op, (0, 0))
            has_plain_amount = len(inputs) == 1 or op == ops.MUL or inputs[1].op in (ops.CONST, ops.SPLAT)
            if inputs[0].type.lane.bits > bits or not (has_plain_amount or ops.TRAITS[op] & ops.COMPARES):
                return inputs[-1].type.lanes * (self._throughputs[op] + _SCALARISING)
        return registers * (self._throughputs[op] if op == ops.FDIV or op == ops.FSQRT else cost)

    def _registers(self, node: Node) -> int:
        bits = self.processor.vector_bits
        return -(-node.type.bits // bits) if bits else node.type.lanes

    def _masked_throughput(self, node: Node, registers: int) -> int:
        """The cost of a masked access. A gather or a scatter is no quicker than as many loads or stores."""
        cost, lanes = vector_cost(self.processor, node), node.inputs[-1].type.lanes
        if cost is None:
            return lanes * (_SCALARISING + 1 if node.inputs[-1].is_const(1) else _MASKING)
        return registers * cost + (lanes * 2 if node.op == ops.GATHER or node.op == ops.SCATTER else 0)

    def _select_throughput(self, node: Node) -> int:
        """The cost for one register. A minimum or a maximum may be one instruction with its comparison."""
        test, if_true, if_false = node.inputs
        extreme = _EXTREMES.get(test.op)
        if if_true in test.inputs and if_false in test.inputs and extreme is not None:
            if (extreme, node.type.lane, "") in self.processor.vector_costs:
                return 0
        return 1 if if_true.is_const(0) or if_false.is_const(0) else vector_cost(self.processor, node) or 1

    def _shuffle_throughput(self, node: Node) -> int:
        """The cost of a shuffle, by how many registers each of its own draws on. Whole registers move free."""
        lane, picks, total = node.type.lane, node.picks, 0
        count = max(2, self.processor.vector_bits // max(lane.bits, 8))
        for start in range(0, len(picks), count):
            part = [(place, pick) for place, pick in enumerate(picks[start : start + count]) if pick is not None]
            shifts = {pick - place for place, pick in part}
            sources = len({pick // count for _, pick in part})
            if len(shifts) <= 1:
                total += any(shift % min(count, len(picks)) for shift in shifts)
            elif lane.bits >= 32:
                total += max(1, sources - 1)
            else:
                total += self._narrow_shuffle_throughput([pick for _, pick in part], lane, sources, len(shifts))
        return total

    def _narrow_shuffle_throughput(self, picks: list[int], lane: Type, sources: int, shifts: int) -> int:
        """The cost of one register. Any processor can interleave, reverse, and take every second or fourth lane."""
        if len(picks) < 3 or (sources <= 2 and all(y == x + 1 for x, y in zip(picks, picks[2:], strict=False))):
            return 1
        has_any_order = self.processor.vector_costs.get((ops.SHUFFLE, lane, ""), 1) == 1
        steps = {y - x for x, y in zip(picks, picks[1:], strict=False)}
        if has_any_order or steps in ({0}, {2}, {4}):
            return 2 * sources - 1
        return (2 if steps == {-1} else shifts) * self.processor.vector_costs[ops.SHUFFLE, lane, ""]


def _is_dot_product(product: Node) -> bool:
    """Whether a product is of narrow integers and is only summed, which every processor with vectors does cheaply."""
    is_narrow = all(x.op in (ops.ZEXT, ops.SEXT) and x.inputs[0].type.lane.bits <= 16 for x in product.inputs)
    return is_narrow and [user.op for user in product.uses] == [ops.PARTIAL_SUMS]
