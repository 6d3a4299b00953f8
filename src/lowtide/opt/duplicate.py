"""Copy blocks for some of their predecessors, as jump threading and loop rotation do.

Note [Copy first, repair later]
A copy of a block starts out naming the very same inputs as the original. Each pinned value of the
original is then a variable with two definitions, and `repair` puts all of them back into SSA form at
once. A floating node has no place of its own, but it has an anchor: the last of the pinned values that it is
computed from. None of the others can change between there and a use. So it is rebuilt once for each
definition of its anchor, which keeps the work linear. A `freeze` must be one value for all its uses, and
so it becomes a variable itself.
"""

from functools import partial

from lowtide.analysis.dominators import dominators_of
from lowtide.ir import cfg, ops
from lowtide.ir.assembly import DEFINES_NAME
from lowtide.ir.graph import Block, Graph, Node
from lowtide.ir.queries import floating_inputs_first
from lowtide.opt.ssa import Renamer, Variable


def can_duplicate(block: Block) -> bool:
    if block.label is not None or block.is_landing_pad or not cfg.can_redirect(block):
        return False
    return not any(node.op == ops.ASSEMBLY and DEFINES_NAME in node.assembly.attributes for node in block.body)


class Duplicator:
    """Copies blocks, and then restores SSA form.

    From its making until `repair`, the graph may change only through `copy`.
    """

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._depths = dominators_of(graph).depth
        self._variables: dict[Node, Variable] = {}

    def copy(self, block: Block, preds: list[Block], only: Block | None = None) -> Block:
        """Give `preds` a copy of `block`. If `only` is given, the copy ends in a jump to that successor."""
        graph = self._graph
        copy = graph.new_block()
        copy.unlikely = block.unlikely
        for phi in block.phis:
            self.note(phi, graph.phi(copy, phi.type, []))
        for pred in preds:
            cfg.redirect(graph, pred, block, copy, cfg.incoming(block, pred))
        for node in block.body:
            copy.body.append(graph.copy_node(node, list(node.inputs), copy))
            self.note(node, copy.body[-1])
        end = block.terminator
        if only is None:
            graph.terminate(copy, end.op, list(end.inputs), list(block.succs)).aux = end.aux
        else:
            graph.terminate(copy, ops.JUMP, [], [only])
        copy.terminator.line = end.line
        if graph.debug is not None:
            from lowtide.debugging.duplication import note_copy

            note_copy(graph, block, copy)
        if end.op == ops.INVOKE:  # whose results name it
            self.note(end, copy.terminator)
        for succ in copy.succs:
            cfg.feed_phis(graph, succ, cfg.incoming(succ, block))
        return copy

    def repair(self) -> None:
        _Repair(self._graph, self._variables, self._depths).run()
        cfg.remove_unreachable(self._graph)

    def note(self, original: Node, copy: Node) -> None:
        """Note that a node in another block defines the same variable as an original."""
        variable = self._variables.get(original)
        if variable is None:
            variable = self._variables[original] = Variable(original.type, [original.block])
            variable.at_end[original.block] = original
        variable.homes.append(copy.block)
        variable.at_end[copy.block] = copy


class _Repair:
    """Rewrites each use of a copied value to the definition that reaches it."""

    def __init__(self, graph: Graph, variables: dict[Node, Variable], old_depths: list[int]) -> None:
        self._graph = graph
        self._variables = variables
        self._old_depths = old_depths  # in the dominator tree as it was before any copy
        self._dominators = dominators_of(graph)
        self._renamer = Renamer(graph, self._dominators)
        self._affected = set(variables)  # and the floating nodes that are computed from them
        self._anchors: dict[Node, Node] = {}
        self._rebuilt: dict[tuple[Node, Block], Node] = {}

    def run(self) -> None:
        uses: list[tuple[Node, int, Block]] = []
        for user in self._find_users():
            for index, operand in enumerate(user.inputs):
                if operand in self._affected:
                    block = user.block.preds[index] if user.op == ops.PHI else user.block
                    if self._dominators.rank[block.id] >= 0:
                        uses.append((user, index, block))
                        if not operand.pinned and operand not in self._anchors:
                            self._find_anchors(operand)
        for user, index, block in uses:
            value = self._value_in(user.inputs[index], block)
            if value is not user.inputs[index]:
                self._graph.set_input(user, index, value)
        self._renamer.finish()
        if self._graph.debug is not None:
            self._repair_debug_table()

    def _repair_debug_table(self) -> None:
        from lowtide.debugging.duplication import note_repair

        rebuilt = [
            (old, new, partial(self._reaching_beside, self._anchors[old].block, home))
            for (old, home), new in self._rebuilt.items()
            if old not in self._variables
        ]
        note_repair(self._graph, self._affected, self._reaching, rebuilt)

    def _reaching(self, block: Block, node: Node) -> Node | None:
        """What stands for any node in a block, if the repair has made that. This changes nothing."""
        if node not in self._affected:
            return node
        variable = self._variables.get(node) or self._variables.get(self._anchors.get(node, node))
        value = None if variable is None else self._renamer.peek(variable, block)
        return value if value is None or node in self._variables else self._rebuilt.get((node, value.block))

    def _reaching_beside(self, original: Block, home: Block, node: Node) -> Node | None:
        """The same for a floating node that was rebuilt for `home`, where only its anchor's block is sure to be."""
        is_sure = node not in self._affected or self._anchors.get(node, node).block is original
        return self._reaching(home, node) if is_sure else None

    def _find_users(self) -> list[Node]:
        """The pinned nodes that use a copied value, directly or through floating nodes."""
        pending = list(self._variables)
        users: dict[Node, None] = {}
        for node in pending:
            for user in node.uses:
                if user.pinned:
                    users[user] = None
                elif user not in self._affected:
                    self._affected.add(user)
                    pending.append(user)
        return list(users)

    def _find_anchors(self, root: Node) -> None:
        anchors = self._anchors
        for node in floating_inputs_first(root, anchors):
            anchor, deepest = node, -1
            for operand in node.inputs:
                value = anchors.get(operand, operand)
                if value.pinned and self._old_depths[value.block.id] > deepest:
                    anchor, deepest = value, self._old_depths[value.block.id]
            anchors[node] = anchor
            if node.op == ops.FREEZE and not node.flags & ops.DEFINED and anchor in self._variables:
                self._freeze_once(node, self._variables[anchor].homes)

    def _freeze_once(self, freeze: Node, homes: list[Block]) -> None:
        variable = Variable(freeze.type, homes)
        for home in [home for home in homes if self._dominators.rank[home.id] >= 0]:
            variable.at_end[home] = self._graph.pure(ops.FREEZE, freeze.type, [self._value_in(freeze.inputs[0], home)])
        self._variables[freeze] = variable

    def _value_in(self, root: Node, block: Block) -> Node:
        """The value that stands for an affected node at the end of a block."""
        if root in self._variables:
            return self._renamer.read(self._variables[root], block)
        rebuilt = self._rebuilt
        wanted = self._key(root, block)
        stack = [wanted]
        while stack:
            key = node, home = stack[-1]
            if key in rebuilt:
                stack.pop()
            elif node in self._variables:
                rebuilt[key] = self._renamer.read(self._variables[node], home)
            else:
                keys = {x: self._key(x, home) for x in node.inputs if x in self._affected}
                if waiting := [other for other in keys.values() if other not in rebuilt]:
                    stack += waiting
                else:
                    inputs = [rebuilt[keys[x]] if x in keys else x for x in node.inputs]
                    rebuilt[key] = self._graph.pure_like(node, inputs, node.flags)
        return rebuilt[wanted]

    def _key(self, node: Node, block: Block) -> tuple[Node, Block]:
        """A node, paired with the highest block in which it is sure to have the value that it has in `block`."""
        if node in self._variables:
            return node, block
        anchor = self._anchors[node]
        variable = self._variables.get(anchor)
        return node, (anchor if variable is None else self._renamer.read(variable, block)).block
