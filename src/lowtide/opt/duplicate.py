"""Copy blocks for some of their predecessors, as jump threading and loop rotation do.

Note [Copy first, repair later]
A copy of a block starts out naming the very same inputs as the original. Each pinned value of the
original is then a variable with two definitions, and `repair` puts all of them back into SSA form at
once. A floating node has no place of its own, so it is rebuilt for each pinned node that uses it, from
the values that reach there.
"""

from lowtide.analysis.dominators import Dominators, dominators_of
from lowtide.ir import cfg, ops
from lowtide.ir.graph import Block, Graph, Node
from lowtide.opt.ssa import Renamer, Variable


def can_duplicate(block: Block) -> bool:
    return block.label is None and not block.is_landing_pad and block.terminator.op not in (ops.INVOKE, ops.INDIRECT)


class Duplicator:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._variables: dict[Node, Variable] = {}

    def copy(self, block: Block, preds: list[Block], only: Block | None = None) -> Block:
        """Give `preds` a copy of `block`. If `only` is given, the copy ends in a jump to that successor."""
        graph = self._graph
        copy = graph.new_block()
        copy.unlikely = block.unlikely
        for phi in block.phis:
            self._note(phi, graph.phi(copy, phi.type, []))
        for pred in preds:
            cfg.redirect(graph, pred, block, copy, cfg.incoming(block, pred))
        for node in block.body:
            copy.body.append(graph.copy_node(node, list(node.inputs), copy))
            self._note(node, copy.body[-1])
        end = block.terminator
        if only is None:
            graph.terminate(copy, end.op, list(end.inputs), list(block.succs)).aux = end.aux
        else:
            graph.terminate(copy, ops.JUMP, [], [only])
        copy.terminator.line = end.line
        for succ in copy.succs:
            cfg.feed_phis(graph, succ, cfg.incoming(succ, block))
        return copy

    def repair(self) -> None:
        graph = self._graph
        dominators = dominators_of(graph)
        renamer = Renamer(graph, dominators)
        affected, users = self._dependants()
        rebuilt = self._memos(dominators, renamer)
        for user in users:
            for index, operand in enumerate(user.inputs):
                block = user.block.preds[index] if user.op == ops.PHI else user.block
                if operand in affected and block in rebuilt:
                    value = self._rebuild(operand, block, affected, rebuilt[block], renamer)
                    if value is not operand:
                        graph.set_input(user, index, value)
        renamer.finish()
        cfg.remove_unreachable(graph)

    def _note(self, original: Node, copy: Node) -> None:
        variable = self._variables.get(original)
        if variable is None:
            variable = self._variables[original] = Variable(original.type, [original.block])
            variable.at_end[original.block] = original
        variable.homes.append(copy.block)
        variable.at_end[copy.block] = copy

    def _memos(self, dominators: Dominators, renamer: Renamer) -> dict[Block, dict[Node, Node]]:
        """A block in which no variable can change shares what has been rebuilt for its dominator."""
        homes = tuple(dict.fromkeys(home for variable in self._variables.values() for home in variable.homes))
        changing = {self._graph.entry, *homes, *renamer.iterated_frontier(homes)}
        memos: dict[Block, dict[Node, Node]] = {}
        for block in dominators.order:
            memos[block] = {} if block in changing else memos[dominators.parent[block.id]]
        return memos

    def _dependants(self) -> tuple[set[Node], list[Node]]:
        """The copied values with the floating nodes computed from them, and the pinned users of all these."""
        pending = list(self._variables)
        affected = set(pending)
        users: dict[Node, None] = {}
        for node in pending:
            for user in node.uses:
                if user.pinned:
                    users[user] = None
                elif user not in affected:
                    affected.add(user)
                    pending.append(user)
        return affected, list(users)

    def _rebuild(self, root: Node, block: Block, affected: set[Node], done: dict[Node, Node], renamer: Renamer) -> Node:
        stack = [root]
        while stack:
            node = stack[-1]
            if node in done:
                stack.pop()
            elif node.pinned:
                done[node] = renamer.read(self._variables[node], block)
            elif waiting := [x for x in node.inputs if x in affected and x not in done]:
                stack += waiting
            else:
                done[node] = self._graph.pure(node.op, node.type, [done.get(x, x) for x in node.inputs], node.flags)
        return done[root]
