"""Copy one function's blocks and nodes into another, for some arguments. Linear in what is copied."""

from lowtide.analysis.dominators import dominators_of
from lowtide.ir import ops
from lowtide.ir.attributes import CallSite, Scope
from lowtide.ir.graph import Block, Graph, Node
from lowtide.ir.types import VOID
from lowtide.opt.control import successor_index


class BodyCopy:
    """One copy of a body. An arm that the arguments rule out is left behind.

    `path` is the inlined calls that the copy comes in by, and `is_strict` says that its new function is `strictfp`.
    """

    def __init__(
        self, source: Graph, graph: Graph, arguments: list[Node], path: tuple[int, ...], is_strict: bool
    ) -> None:
        self._source = source
        self._graph = graph
        self._path = path
        self._is_strict = is_strict
        self._decided: dict[Block, Block] = {}  # the successor that is taken, where a condition has become constant
        self.values = dict(zip(source.params, arguments, strict=True))
        self.blocks: dict[Block, Block] = {}
        self.returns: dict[Block, list[Node]] = {}  # the copies that are left open, and the values that they give

    def make(self, start: Block) -> None:
        """Make the copy. The entry's nodes go at the end of an open block."""
        source, graph = self._source, self._graph
        for slot in source.slots:
            copy = self.values[slot] = graph.slot(slot.value, slot.slot_alignment)
            copy.flags, scope = slot.flags, source.scope_of(slot)
            graph.scopes[copy] = Scope(self._path + scope.calls, scope.number, scope.companions)
        if len(source.blocks) == 1:
            self._copy_block(source.entry, start, False)
            return
        dominators, reached = dominators_of(source), {source.entry}
        for old in dominators.order:
            if old in reached or not dominators.is_reducible:  # where only a later block may lead to it
                self._copy_block(old, start if old is source.entry else graph.new_block(), dominators.is_reducible)
                reached.update(self._succs(old))
        for old, new in self.blocks.items():
            self._copy_edges(old, new)

    def _copy_block(self, old: Block, new: Block, may_decide: bool) -> None:
        graph, values, end = self._graph, self.values, old.terminator
        self.blocks[old] = new
        new.unlikely |= old.unlikely
        for phi in old.phis:
            values[phi] = graph.phi(new, phi.type, [])
        for node in old.body:
            new.body.append(self._copy_pinned(node, self._inputs(node), new))
        inputs = self._inputs(end)
        if end.op == ops.RETURN:
            self.returns[new] = inputs
        elif may_decide and (end.op == ops.BRANCH or end.op == ops.SWITCH) and inputs[0].op == ops.CONST:
            self._decided[old] = old.succs[successor_index(end, inputs[0].value)]
            new.terminator = values[end] = graph.new_node(ops.JUMP, VOID, [], new)
            new.terminator.line = end.line
        else:
            new.terminator = self._copy_pinned(end, inputs, new)

    def _succs(self, old: Block) -> list[Block]:
        return [self._decided[old]] if old in self._decided else old.succs

    def _copy_edges(self, old: Block, new: Block) -> None:
        blocks, values = self.blocks, self.values
        for succ in self._succs(old):
            new.succs.append(blocks[succ])
        for index, pred in enumerate(old.preds):
            if pred in blocks and self._decided.get(pred, old) is old:
                new.preds.append(blocks[pred])
                for phi in old.phis:
                    operand = phi.inputs[index]
                    self._graph.add_input(values[phi], values.get(operand) or self._copy_floating(operand))

    def _copy_pinned(self, node: Node, inputs: list[Node], block: Block) -> Node:
        copy = self.values[node] = self._graph.copy_node(node, inputs, block)
        if node.op == ops.CALL or node.op == ops.INVOKE:
            site, attributes = node.site, node.site.attributes
            if "tail" in attributes:  # it may now see the caller's frame
                attributes -= {"tail"}
            if self._is_strict:
                attributes |= {"strictfp"}
            copy.aux = CallSite(site.signature, attributes, self._path + site.inlined_by)
        return copy

    def _inputs(self, node: Node) -> list[Node]:
        inputs = []
        for operand in node.inputs:
            inputs.append(self.values.get(operand) or self._copy_floating(operand))
        return inputs

    def _copy_floating(self, root: Node) -> Node:
        """Copy a constant, or a pure operation after those of its inputs that have no copy yet."""
        if not root.inputs:
            return self._copy_constant(root)
        graph, values, pending = self._graph, self.values, [root]
        while pending:
            node, height, inputs = pending[-1], len(pending), []
            for operand in node.inputs:
                copy = values.get(operand)
                if copy is not None:
                    inputs.append(copy)
                elif operand.inputs:
                    pending.append(operand)
                else:
                    inputs.append(self._copy_constant(operand))
            if len(pending) == height and pending.pop() not in values:
                values[node] = graph.pure(node.op, node.type, inputs, node.flags, node.aux)
        return values[root]

    def _copy_constant(self, node: Node) -> Node:
        copy = self.values[node] = self._graph.constant(node.op, node.type, node.value, node.aux)
        return copy
