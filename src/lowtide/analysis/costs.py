"""Estimate what a node costs on the target's processor. Every pass that weighs a rewrite asks here.

There are three measures. Size is in instructions, and bounds the growth from inlining and unrolling. Throughput is the
node's share of a loop's trip, where independent work overlaps. Latency is how long a user waits for it, which is what
speculating it risks. A simple integer instruction costs one in each. The table below suits most processors, and
a target overrides rows of it in its `Processor`.
"""

from typing import Final

from lowtide.ir import lanes, ops
from lowtide.ir.arithmetic import is_power_of_two
from lowtide.ir.graph import Node
from lowtide.ir.processor import Cost, Processor, scalar_cost_table

_SIMPLE: Final = Cost(size=1, throughput=1, latency=1)
_USUAL: Final = scalar_cost_table(
    ("phi jump unreachable", Cost(0, 0, 0)),
    ("param slot result landing_pad return", Cost(0, 1, 0)),
    ("trunc freeze", Cost(0, 0, 1)),
    ("ptrtoint inttoptr", Cost(0, 1, 1)),
    ("ptradd bitcast", Cost(1, 0, 1)),
    ("udiv sdiv urem srem", Cost(1, 5, 7)),
    ("fdiv fsqrt", Cost(1, 8, 7)),
    ("vdiv vsqrt", Cost(1, 8, 1)),
    ("ctpop", Cost(1, 1, 7)),
)
_CALL_SIZE: Final = 3  # besides the callee and the arguments
_SWITCH_SIZE: Final = 2  # besides the successors
_FLOAT_LATENCY: Final = 2
_SIGNED_SHIFT_LATENCY: Final = 3  # of a signed division by a power of two


class CostModel:
    """The size, throughput and latency of nodes on one processor."""

    def __init__(self, processor: Processor) -> None:
        costs = {**_USUAL, **processor.scalar_costs}
        by_opcode = [costs.get(op, _SIMPLE) for op in range(len(ops.NAMES))]
        self._sizes = [cost.size for cost in by_opcode]
        self._throughputs = [cost.throughput for cost in by_opcode]
        self._latencies = [cost.latency for cost in by_opcode]
        self._vector_costs = processor.vector_costs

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
        if (op == ops.ZEXT or op == ops.SEXT) and node.inputs[0].op == ops.LOAD:
            return 0
        if ops.TRAITS[op] & ops.ON_LANES and op not in _USUAL:
            return self._packed_throughput(node)
        return self._throughputs[op]

    def latency(self, node: Node) -> int:
        op = node.op
        if (op == ops.SDIV or op == ops.SREM) and is_power_of_two(node.inputs[1].value):
            return _SIGNED_SHIFT_LATENCY
        return max(self._latencies[op], _FLOAT_LATENCY) if node.type.is_float else self._latencies[op]

    def _packed_throughput(self, node: Node) -> int:
        op, inputs = node.op, node.inputs
        if op == ops.BUILD:
            return 2 * sum(x.op != ops.UNDEF for x in inputs) - 1
        if op == ops.VSCALAR:  # a float is in a vector register already
            return int(node.type.lane.is_integer)
        if op == ops.LANE:
            return node.type.is_integer + (inputs[1].value > 0)
        if op == ops.SHUFFLE and node.type.lanes > 4:  # of narrow lanes, only interleaving is cheap everywhere
            picks = lanes.picks_of(node)
            return 1 if picks[2] == picks[0] + 1 else 3
        if op == ops.VSELECT and (inputs[1].is_const(0) or inputs[2].is_const(0)):
            return 1
        return self._vector_costs.get((op, inputs[0].type.lane), 1)
