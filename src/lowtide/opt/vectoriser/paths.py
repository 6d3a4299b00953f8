"""The paths through a loop's body, as values: the vector loop takes them all, and selects among their results."""

from lowtide.ir import ops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Block, Node
from lowtide.ir.types import I1
from lowtide.opt.loops.small_loop import SmallLoop


class Paths:
    def __init__(self, builder: Builder, loop: SmallLoop) -> None:
        self._b = builder
        self._loop = loop
        self._conditions: dict[Block, Node] = {}  # under which each block runs, unless it always does
        open_edges = len(loop.header.succs)
        for block in loop.blocks[1:]:
            open_edges -= len(block.preds)
            if open_edges:  # some edge leaps over it
                self._conditions[block] = self._any_edge_to(block)
            open_edges += len(block.succs)

    def always_reach(self, block: Block) -> bool:
        return block not in self._conditions

    def as_select(self, node: Node) -> Node:
        """For a phi where paths meet. Any other node is given as it is."""
        if node.op != ops.PHI or node.block is self._loop.header or node not in self._loop.varying:
            return node
        b, value = self._b, node.inputs[-1]
        for pred, operand in zip(node.block.preds[:-1], node.inputs, strict=False):
            edge = self._edge(pred, node.block)
            is_negated = edge.op == ops.XOR and edge.inputs[1].is_const(1)
            value = b.select(edge.inputs[0], value, operand) if is_negated else b.select(edge, operand, value)
        return value

    def _any_edge_to(self, block: Block) -> Node:
        condition = self._edge(block.preds[0], block)
        for pred in block.preds[1:]:
            condition = self._b.or_(condition, self._edge(pred, block))
        return condition

    def _edge(self, pred: Block, succ: Block) -> Node:
        """A select joins the tests, since one in a block that is not reached may be poison."""
        b, before = self._b, self._conditions.get(pred)
        if len(pred.succs) == 1:
            return before or b.const(I1, 1)
        test = pred.terminator.inputs[0]
        test = test if succ is pred.succs[0] else b.xor(test, 1)
        return test if before is None else b.select(before, test, b.const(I1, 0))
