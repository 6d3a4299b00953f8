"""The lattice of constant propagation: for each type, the ranges of its unsigned bit patterns.

None is the top, a value that nothing has reached. A range of one pattern is a constant, and the range
of all of them is the bottom.
"""

from lowtide.ir import ops
from lowtide.ir.graph import Node
from lowtide.ir.types import Type

Range = tuple[int, int]  # both ends included


def everything(type_: Type) -> Range:
    return 0, type_.mask


def meet(a: Range | None, b: Range) -> Range:
    return b if a is None else (min(a[0], b[0]), max(a[1], b[1]))


def transfer(node: Node, operands: list[Range]) -> Range:
    """The range of a pure node, from those of its inputs."""
    op, source = node.op, node.inputs[0].type
    (low, high), (other_low, other_high) = operands[0], operands[-1]
    if op == ops.SELECT:
        return operands[2 - low] if low == high else meet(operands[1], operands[2])
    fold = ops.FOLDS[op]
    if low == high and other_low == other_high and fold is not None:
        value = fold(node.type, source, low, other_low)
        if value is not None:
            return value, value
    positive = high <= source.mask >> 1 and other_high <= source.mask >> 1
    if op in (ops.ZEXT, ops.TRUNC) or (op == ops.SEXT and positive):
        result = low, high
    elif op == ops.ADD:
        result = low + other_low, high + other_high
    elif op == ops.MUL:
        result = low * other_low, high * other_high
    elif op == ops.AND:
        result = 0, min(high, other_high)
    elif op in (ops.EQ, ops.NE) and (high < other_low or other_high < low):
        result = (0, 0) if op == ops.EQ else (1, 1)
    elif op == ops.ULT or (op == ops.SLT and positive):
        result = int(high < other_low), int(low < other_high)
    else:
        return everything(node.type)
    return result if result[1] <= node.type.mask else everything(node.type)
