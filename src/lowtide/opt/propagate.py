"""Optimistic propagation of constants and ranges, after Wegman and Zadeck.

Every value starts as unreached and every block as dead, and each falls down the lattice only when it
must. That finds constants which go round loops, and which no sequence of local rewrites would. A
value falls a bounded number of times, so the pass is linear.
"""

from typing import Final

from lowtide.ir import ops
from lowtide.ir.graph import Block, Node
from lowtide.ir.module import Function
from lowtide.opt.context import Context
from lowtide.opt.control import successor_index
from lowtide.opt.lattice import Range, everything, meet, transfer

FALLS_BEFORE_WIDENING: Final = 3


def propagate_constants(function: Function, context: Context) -> None:
    graph = function.body
    if not any(block.phis for block in graph.blocks):
        return
    nodes = graph.sweep()
    solver = _Solver(graph.node_count, nodes)
    solver.solve(graph.entry)
    for node in nodes:
        known = solver.ranges[node.id]
        if known is not None and known[0] == known[1] and node.op != ops.DEAD and context.fuel.spend():
            graph.replace(node, graph.const(node.type, known[0]))


class _Solver:
    def __init__(self, node_count: int, nodes: list[Node]) -> None:
        self.ranges: list[Range | None] = [None] * node_count
        self._falls = bytearray(node_count)
        self._queued = bytearray(node_count)
        self._edges: set[tuple[Block, Block]] = set()
        self._reached: set[Block] = set()
        self._pending: list[Node] = []
        for node in reversed(nodes):
            if node.op != ops.PHI and (node.pinned or not node.inputs):
                self.ranges[node.id] = everything(node.type) if node.type.bits else None
            elif not node.pinned:
                self._enqueue(node)

    def solve(self, entry: Block) -> None:
        self._reached.add(entry)
        self._enqueue(entry.terminator)
        while self._pending:
            batch, self._pending = self._pending, []
            for node in batch:
                self._queued[node.id] = 0
                if not node.pinned:
                    operands = [known for x in node.inputs if (known := self._range(x)) is not None]
                    if len(operands) == len(node.inputs):
                        self._lower(node, transfer(node, operands))
                elif node.block in self._reached:
                    if node.op == ops.PHI:
                        self._visit_phi(node)
                    else:
                        self._visit_terminator(node)

    def _enqueue(self, node: Node) -> None:
        if not self._queued[node.id]:
            self._queued[node.id] = 1
            self._pending.append(node)

    def _range(self, node: Node) -> Range | None:
        if node.op == ops.CONST:
            return node.value, node.value
        return everything(node.type) if ops.TRAITS[node.op] & ops.CONSTANT else self.ranges[node.id]

    def _lower(self, node: Node, new: Range) -> None:
        old = self.ranges[node.id]
        new = meet(old, new)
        if new == old:
            return
        self._falls[node.id] += 1
        self.ranges[node.id] = everything(node.type) if self._falls[node.id] > FALLS_BEFORE_WIDENING else new
        for user in node.uses:
            if not user.pinned or user.op in (ops.PHI, ops.BRANCH, ops.SWITCH):
                self._enqueue(user)

    def _visit_phi(self, phi: Node) -> None:
        if self.ranges[phi.id] == everything(phi.type):
            return
        merged: Range | None = None
        for pred, operand in zip(phi.block.preds, phi.inputs, strict=True):
            known = self._range(operand)
            if known is not None and (pred, phi.block) in self._edges:
                merged = meet(merged, known)
        if merged is not None:
            self._lower(phi, merged)

    def _visit_terminator(self, end: Node) -> None:
        succs = end.block.succs
        if end.op in (ops.BRANCH, ops.SWITCH):
            known = self._range(end.inputs[0])
            if known is None:
                return
            if known[0] == known[1]:
                succs = [succs[successor_index(end, known[0])]]
        for succ in succs:
            if (end.block, succ) not in self._edges:
                self._edges.add((end.block, succ))
                for phi in succ.phis:
                    self._enqueue(phi)
                if succ not in self._reached:
                    self._reached.add(succ)
                    self._enqueue(succ.terminator)
