"""Give each floating node a block and a place in it: global code motion, after Click.

A node goes in the least frequent block between its inputs and its uses, as late as it can. Value
numbering has merged equal nodes on unrelated paths, and one block for them all would run it on paths
that never needed it; so a node is copied, one for each group of uses, where the copies run less often
in total. A load that only one way out of its block needs goes that way. Within a block, a value is computed just
before it is needed.
"""

from typing import Final

from lowtide.analysis.frequencies import Frequencies
from lowtide.analysis.loops import loops_of
from lowtide.ir import cfg, ops
from lowtide.ir.graph import Block, Graph, Node
from lowtide.ir.queries import has_return_points, is_floating

NARROW: Final = 16  # so few inputs may be searched
MANY_LOADS: Final = 6
WORTH_MOVING: Final = 0.9  # a move must bring the frequency down by at least this factor

Uses = list[tuple[Node, int]]  # each user, and the index of its input


class Schedule:
    """A block and a place for each floating node. `order` is each block's body with those in it, by block id."""

    def __init__(self, graph: Graph, may_copy: bool = True) -> None:
        self.graph = graph
        self.nodes = graph.sweep()
        self.loops = loops_of(graph)
        self.dominators = self.loops.dominators
        self.frequencies = Frequencies(self.loops)
        self._floating: list[list[Node]] = [[] for _ in range(graph.block_count)]
        # These are made afresh in each block that uses them, lest they cross a return point.
        self._of_constants: set[Node] | None = set() if has_return_points(graph) else None
        self.originals: dict[Node, Node] = {}  # of the copies that it has made
        self._places: dict[Node, dict[Node, list[int]]] = {}
        self._copies_left = len(self.nodes) if may_copy else 0
        for node in reversed(self._place_early()):
            self._place_late(node)
        self._places.clear()  # copies have since taken some of those places
        if may_copy and self._of_constants is None:
            for block in self.dominators.order:
                if block.body and block.terminator.op == ops.BRANCH:
                    self._sink_loads(block)
        self._listed = [False] * graph.node_count
        self.order: list[list[Node]] = [[]] * graph.block_count
        for block in graph.blocks:
            self.order[block.id] = self._order_within(block) if block.body or self._floating[block.id] else []

    def _place_early(self) -> list[Node]:
        """Put each floating node with its deepest input, and list them, inputs first."""
        depth, entry = self.dominators.depth, self.graph.entry
        seen = [False] * self.graph.node_count
        order, stack = [], []
        for root in self.nodes:
            if root.pinned or seen[root.id] or not root.inputs:
                continue
            stack.append(root)
            while stack:
                node, home = stack[-1], entry
                for operand in node.inputs:
                    if operand.pinned or seen[operand.id]:
                        if depth[operand.block.id] > depth[home.id]:
                            home = operand.block
                    elif operand.inputs:
                        stack.append(operand)
                        break
                else:
                    seen[node.id], node.block = True, home
                    order.append(stack.pop())
        if self._of_constants is not None:
            of_constants = self._of_constants
            for node in order:
                if all(ops.TRAITS[x.op] & ops.CONSTANT or x in of_constants for x in node.inputs):
                    of_constants.add(node)
        return order

    def _place_late(self, node: Node) -> None:
        if self._of_constants and node in self._of_constants:
            self._copy_for(node, list(self._uses_by_block(node).items()))
            return
        # A constant offset costs nothing where it is used, and a register if it is kept.
        stays = node.op == ops.PTRADD and node.inputs[1].op == ops.CONST
        if stays and node.inputs[0].op == ops.PHI and self._copies_left > 0 and self._step_apart(node):
            return
        earliest, common = node.block, node.uses[0].block
        for user in node.uses:
            if user.block is not common or user.op == ops.PHI:
                self._place_among(node, self._uses_by_block(node), stays)
                return
        if common is not earliest:
            node.block = common if stays else self._coldest(common, earliest)
        self._floating[node.block.id].append(node)

    def _uses_by_block(self, node: Node) -> dict[Block, Uses]:
        uses: dict[Block, Uses] = {}
        for user in node.uses if len(node.uses) == 1 else list(dict.fromkeys(node.uses)):
            for index in self._indices_of(node, user):
                uses.setdefault(user.block.preds[index] if user.op == ops.PHI else user.block, []).append((user, index))
        return uses

    def _place_among(self, node: Node, uses: dict[Block, Uses], stays: bool) -> None:
        """Place a node above all the blocks that use it, or else a copy above each group of them."""
        earliest, blocks = node.block, list(uses)
        if stays and self._of_constants is not None and len(blocks) > 1 and self._copies_left > 0:
            self._copy_for(node, list(uses.items()))  # the base is mostly `Sp` or `Hp`, which is then changed in place
            return
        common = self._above_all(blocks)
        node.block = common if stays else self._coldest(common, earliest)
        if common not in uses and self._copies_left > 0:
            groups = self._groups(blocks, common if stays else earliest, stays)
            frequency = self.frequencies.of
            if len(groups) > 1 and sum([frequency[x.id] for x in groups]) < WORTH_MOVING * frequency[node.block.id]:
                self._copy_for(
                    node, [(home, [use for block in group for use in uses[block]]) for home, group in groups.items()]
                )
                return
        self._floating[node.block.id].append(node)

    def _above_all(self, blocks: list[Block]) -> Block:
        common = blocks[0]
        for block in blocks[1:]:
            common = self.dominators.common_dominator(common, block)
        return common

    def _step_apart(self, step: Node) -> bool:
        """Give the accesses through a loop's next pointer their own copies of it, which fold into them.

        The step itself can then come last, and overwrite the pointer. Says whether there were any such accesses.
        """
        if step.inputs[0] not in step.uses:
            return False
        uses = self._uses_by_block(step)
        home = self._above_all([block for block, own in uses.items() if not all(map(_is_address, own))])
        accesses: list[tuple[Block, Uses]] = []
        others: Uses = []
        for block, own in uses.items():
            for use in own:
                if _is_address(use) and (block is home or not self.dominators.dominates(home, block)):
                    accesses.append((block, [use]))
                else:
                    others.append(use)
        if accesses:
            self._copy_for(step, [(home, others), *accesses])
        return bool(accesses)

    def _indices_of(self, node: Node, user: Node) -> list[int]:
        """Where a node is among its user's inputs. Those of a wide phi are listed once, and not searched each time."""
        inputs = user.inputs
        if len(inputs) <= NARROW and inputs.count(node) == 1:
            return [inputs.index(node)]
        places = self._places.get(user)
        if places is None:
            places = self._places[user] = {}
            for index, operand in enumerate(inputs):
                places.setdefault(operand, []).append(index)
        return places[node]

    def _coldest(self, latest: Block, earliest: Block) -> Block:
        """The least frequent block that a node may be hoisted to. Only leaving a loop can make one colder."""
        dominators, frequency = self.dominators, self.frequencies.of
        best, loop = latest, self.loops.innermost[latest.id]
        while loop is not None and not dominators.dominates(loop.header, earliest):
            outside = dominators.parent[loop.header.id]
            if frequency[outside.id] < WORTH_MOVING * frequency[best.id]:
                best = outside
            loop = self.loops.innermost[outside.id]
        return best

    def _groups(self, blocks: list[Block], earliest: Block, stays: bool) -> dict[Block, list[Block]]:
        """Group the using blocks under the fewest homes, none of which dominates another."""
        homes = [(block if stays else self._coldest(block, earliest), block) for block in blocks]
        homes.sort(key=lambda pair: self.dominators.preorder_number(pair[0]))
        groups: dict[Block, list[Block]] = {}
        current = homes[0][0]
        for home, block in homes:
            if not self.dominators.dominates(current, home):
                current = home
            groups.setdefault(current, []).append(block)
        return groups

    def _copy_for(self, node: Node, groups: list[tuple[Block, Uses]]) -> None:
        self._copies_left -= len(groups)
        for operand in node.inputs:
            if operand.uses:
                operand.uses.remove(node)
        for home, uses in groups:
            copy = self.graph.copy_node(node, list(node.inputs))
            copy.block, self.originals[copy] = home, node
            self._floating[home.id].append(copy)
            for user, index in uses:
                user.inputs[index] = copy
                copy.uses.append(user)

    def _sink_loads(self, block: Block) -> None:
        """Move each load that follows a block's last effect, and its address, to the one successor that needs it."""
        frequency, has_sunk = self.frequencies.of, False
        for load in reversed(block.body):
            if ops.TRAITS[load.op] & ops.EFFECT:
                break
            if load.op != ops.LOAD or (load.uses[0].block is block and load.uses[0].op != ops.PHI):
                continue
            for succ in block.succs:
                is_colder = len(succ.preds) == 1 and frequency[succ.id] < WORTH_MOVING * frequency[block.id]
                if is_colder and self._is_used_only_below(succ, load):
                    self._sink(load, succ)
                    has_sunk = True
                    break
        if has_sunk:
            block.body = [node for node in block.body if node.block is block]
            self._floating[block.id] = [node for node in self._floating[block.id] if node.block is block]

    def _sink(self, load: Node, succ: Block) -> None:
        block, load.block = load.block, succ
        succ.body.insert(0, load)
        pending = list(load.inputs)
        for node in pending:
            if is_floating(node) and node.block is block and self._is_used_only_below(succ, node):
                node.block = succ
                self._floating[succ.id].append(node)
                pending += node.inputs

    def _is_used_only_below(self, top: Block, node: Node) -> bool:
        if len(node.uses) > NARROW:
            return False
        for user in node.uses:
            if user.op != ops.PHI:
                if not self.dominators.dominates(top, user.block):
                    return False
                continue
            for index in self._indices_of(node, user):
                if not self.dominators.dominates(top, user.block.preds[index]):
                    return False
        return True

    def _order_within(self, block: Block) -> list[Node]:
        """Order a block's nodes. Effects keep their order, and a load waits for its first user or the next effect."""
        listed = self._listed
        order: list[Node] = []
        waiting: list[Node] = []
        for phi in block.phis:
            listed[phi.id] = True
        for node in block.body:
            if ops.TRAITS[node.op] & ops.TRAPS:
                waiting.append(node)
                continue
            for operand in node.inputs:
                if operand.block is block and not listed[operand.id]:
                    self._list(operand, order)
            if waiting:
                self._flush(waiting, order)
            listed[node.id] = True
            order.append(node)
        if len(waiting) > MANY_LOADS:  # all at once, they would use up the registers
            for node in block.terminator.inputs:
                for operand in node.inputs if node.block is block and not listed[node.id] else []:
                    if operand.block is block and not listed[operand.id]:
                        self._list(operand, order)
        if waiting:
            self._flush(waiting, order)
        steps = []  # by a constant, which go last: one is often a loop's counter, whose old value others still want
        for node in reversed(self._floating[block.id]):
            if listed[node.id]:
                continue
            if node.inputs[0].op == ops.PHI and _is_step(node):
                steps.append(node)
            else:
                self._list(node, order)
        for node in steps:
            if not listed[node.id]:
                self._list(node, order)
        return order

    def _list(self, root: Node, order: list[Node]) -> None:
        """List a node, after those of its inputs in its block that are not listed yet."""
        listed, block, stack = self._listed, root.block, [root]
        while stack:
            for operand in stack[-1].inputs:
                if operand.block is block and not listed[operand.id]:
                    stack.append(operand)
                    break
            else:
                listed[stack[-1].id] = True
                order.append(stack.pop())

    def _flush(self, waiting: list[Node], order: list[Node]) -> None:
        """List the loads, each followed by the chain of users that then need nothing more."""
        for node in waiting:
            while not self._listed[node.id]:
                self._list(node, order)
                user = node.uses[0]
                if len(node.uses) == 1 and not user.pinned and user.block is node.block and self._is_ready(user):
                    node = user
        waiting.clear()

    def _is_ready(self, node: Node) -> bool:
        for operand in node.inputs:
            if operand.block is node.block and not self._listed[operand.id]:
                return False
        return True


def _is_address(use: tuple[Node, int]) -> bool:
    return use[1] == 0 and (use[0].op == ops.LOAD or use[0].op == ops.STORE)


def _is_step(node: Node) -> bool:
    """Whether an operation on a phi has a constant operand, and goes to a phi."""
    return node.inputs[-1].op == ops.CONST and any(user.op == ops.PHI for user in node.uses)


def pin(graph: Graph, nodes: list[Node]) -> None:
    """Fix floating nodes where the scheduler would put them."""
    schedule = Schedule(graph, may_copy=False)
    for node in nodes:
        graph.pin(node)
    for block in graph.blocks:
        block.body = [node for node in schedule.order[block.id] if node.pinned]


def split_critical_edges(graph: Graph) -> None:
    """Make room on each edge for the copies of phis and of the allocator, and for entering a landing pad."""
    for block in list(graph.blocks):
        if len(block.preds) > 1 or block.phis or block.is_landing_pad:
            for index, pred in enumerate(block.preds):
                if len(pred.succs) > 1 and pred.terminator.op != ops.INDIRECT:
                    cfg.split_edge(graph, block, index)
