"""About how many instructions a node takes, be it packed or scalar."""

from typing import Final

from lowtide.ir import lanes, ops
from lowtide.ir.graph import Node
from lowtide.ir.processor import Processor

_FIXED: Final = {
    **dict.fromkeys([ops.PHI, ops.PTRADD, ops.BITCAST, ops.TRUNC, ops.FREEZE, ops.JUMP, ops.UNREACHABLE], 0),
    **dict.fromkeys([ops.UDIV, ops.SDIV, ops.UREM, ops.SREM], 5),
    **dict.fromkeys([ops.FDIV, ops.FSQRT, ops.VDIV, ops.VSQRT], 8),
}


def cost_of(node: Node, processor: Processor) -> int:
    op = node.op
    if op in _FIXED:
        return _FIXED[op]
    if op in (ops.ZEXT, ops.SEXT):
        return 0 if node.inputs[0].op == ops.LOAD else 1
    return _packed_cost(node, processor) if ops.TRAITS[op] & ops.ON_LANES else 1


def _packed_cost(node: Node, processor: Processor) -> int:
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
    return processor.vector_costs.get((op, inputs[0].type.lane), 1)
