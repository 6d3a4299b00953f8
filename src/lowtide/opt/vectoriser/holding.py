"""Hold a nest's invariant loads: make each once, ahead of the nest, where the first trip is sure to make it.

The version tests that no store overlaps them. Until that has passed, a load that follows a store in the source may be
stale, so nothing is read through it or on the strength of it.
"""

from lowtide.analysis.invariance import needed_by
from lowtide.analysis.loops import Loop
from lowtide.ir import ops
from lowtide.ir.graph import Block, Node
from lowtide.ir.walks import reachable
from lowtide.opt.vectoriser.tree import negation
from lowtide.opt.vectoriser.versioning import Version


def hold_loads(version: Version) -> dict[Node, Node]:
    """Gives the value from ahead of the nest for each load that is held, and for each node that only those feed."""
    holder, evolution = _Holder(version), version.nest.evolution
    holder.hold_own_loads()
    if evolution.root.children:
        holder.hold_descriptors()
    held = holder.held
    if held:
        holder.hold_reloads()
        for node in version.varying:
            if not node.pinned and not evolution.varies(node, evolution.root):
                held[node] = version.rebuilt(node, held)
    return held


def leads_into_loop(block: Block, loop: Loop) -> bool:
    """Whether a block is the header of a loop directly inside another, or only jumps to it."""
    return any(child.header is block or [child.header] == block.succs for child in loop.children)


class _Holder:
    def __init__(self, version: Version) -> None:
        self._version = version
        self._evolution = evolution = version.nest.evolution
        self._root = evolution.root
        self._loops = evolution.loops
        self._blocks = self._root.blocks()
        self._stored = {node.inputs[0] for block in self._blocks for node in block.body if node.op == ops.STORE}
        self._copies: dict[tuple[object, ...], Node] = {}
        self._stale: set[Node] = set()
        self._gates: list[Node] = []  # the conditions on the way so far that the version does not yet test
        self.held: dict[Node, Node] = {}

    def _hold(self, node: Node, value: Node) -> None:
        self.held[node] = value
        self._evolution.hold_still(node, value)

    def _is_known(self, node: Node) -> bool:
        """Whether a value is the same throughout, and is sure to be what the source computes on its first trip."""
        if self._evolution.varies(node, self._root):
            return False
        return self._stale.isdisjoint(needed_by([node], self._version.varying))

    def _try_load(self, load: Node, follows_store: bool) -> None:
        """Hold a load that is sure to be made if the gates are passed, unless its address or its value may change."""
        version, address = self._version, load.inputs[0]
        if load in self.held or address in self._stored or not self._is_known(address):
            return
        if _place(load) not in self._copies:
            while self._gates:
                version.require_before_loading(version.rebuilt(self._gates.pop(0), self.held))
            self._copies[_place(load)] = version.load_ahead(load, version.rebuilt(address, self.held))
        self._hold(load, self._copies[_place(load)])
        if follows_store:
            self._stale.add(load)

    def hold_own_loads(self) -> None:
        """Take those that the outermost loop itself makes, before it can end a trip."""
        root, loops, has_stored = self._root, self._loops, False
        ends = [x for x in self._blocks if x in root.latches or not all(loops.contains(root, y) for y in x.succs)]
        for block in root.own_blocks:
            for node in block.body if all(loops.dominators.dominates(block, end) for end in ends) else []:
                if node.op == ops.LOAD:
                    self._try_load(node, has_stored)
                has_stored |= node.op == ops.STORE
            has_stored = bool(self._stored)

    def hold_descriptors(self) -> None:
        """Take the pointers and sizes that inner loops need, as in `m->data[i * m->width + j]`.

        This follows the first trip. Where a loop may be skipped, the version tests that it is not before loading more.
        """
        wanted, block, has_stored = self._descriptors(), self._root.header, False
        seen: set[Block] = set()
        while any(load not in self.held for load in wanted) and block not in seen:
            seen.add(block)
            for node in block.body:
                if node in wanted:
                    self._try_load(node, has_stored)
                has_stored |= node.op == ops.STORE
            block = self._onward(block) or block

    def _descriptors(self) -> list[Node]:
        """The loads that addresses and the ends of loops are computed from."""
        varying, loops = self._version.varying, self._loops
        roots = [x.inputs[0] for block in self._blocks for x in block.body if x.op in (ops.LOAD, ops.STORE)]
        for block in self._blocks:
            if any(loops.dominators.dominates(succ, block) for succ in block.succs if loops.contains(self._root, succ)):
                roots += block.terminator.inputs
        needed = reachable(roots, lambda x: [y for y in x.inputs if y in varying] if x in varying else [])
        return [x for x in needed if x.op == ops.LOAD and x in varying and not x.type.is_float]

    def _onward(self, block: Block) -> Block | None:
        """The next block that is sure to run, past the rest of an inner loop's trips. Its condition becomes a gate."""
        loops, loop, end = self._loops, self._loops.innermost[block.id], block.terminator
        assert loop is not None
        if end.op == ops.JUMP:
            return block.succs[0]
        exits = [(x, y) for x in loop.blocks() for y in x.succs if not loops.contains(loop, y)]
        if loop is not self._root and [x for x, _ in exits] == loop.latches == [block]:
            return exits[0][1]
        ways = [succ for succ in block.succs if leads_into_loop(succ, loop)]
        if end.op != ops.BRANCH or len(ways) != 1 or not self._is_known(end.inputs[0]):
            return None
        test = end.inputs[0]
        self._gates.append(test if ways[0] is block.succs[0] else negation(self._version.nest.builder, test))
        return ways[0]

    def hold_reloads(self) -> None:
        """Take the other loads of a place that is held, and the phis that only merge such loads.

        Rotation makes such a phi of `image->width` in `x < image->width`, if the loop's stores may alias that.
        """
        for load in [x for block in self._blocks for x in block.body if x.op == ops.LOAD and x not in self.held]:
            if _place(load) in self._copies:
                self._hold(load, self._copies[_place(load)])
        varying, b = self._version.varying, self._version.nest.builder
        for phi in [x for block in self._blocks for x in block.phis if not x.type.is_float]:
            web = reachable([phi], lambda x: x.inputs if x.op == ops.PHI and x in varying else [])
            loads = [x for x in web if x.op != ops.PHI or x not in varying]
            places = {_place(x) if x.op == ops.LOAD else () for x in loads}
            copy = self._copies.get(places.pop()) if len(places) == 1 else None
            if copy is not None:
                for earlier in [x for x in loads if x not in varying]:
                    self._version.require_test(b.binary(ops.EQ, earlier, copy))
                self._hold(phi, copy)


def _place(load: Node) -> tuple[object, ...]:
    return load.inputs[0], load.type
