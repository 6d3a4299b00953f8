"""Lift a nest out of the graph into a loop tree. See Note [The loop tree].

The nest itself is not changed. What the tree takes for granted becomes a requirement of its version: that counters do
not wrap, that index checks pass, and that inner loops are entered. A nest's size is bounded, and so is the time.
"""

from typing import Final

from lowtide.analysis.dependence import Reference
from lowtide.analysis.evolution import ScalarEvolution, Trips
from lowtide.analysis.forms import Form
from lowtide.analysis.invariance import varying_in
from lowtide.analysis.loops import Loop, Loops
from lowtide.ir import cfg, idioms, ops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Block, Node
from lowtide.ir.queries import is_failure
from lowtide.ir.types import I1, I64, PTR
from lowtide.ir.walks import post_order, reachable
from lowtide.opt.vectoriser.holding import hold_loads, leads_into_loop
from lowtide.opt.vectoriser.paths import Paths
from lowtide.opt.vectoriser.refusal import Refusal
from lowtide.opt.vectoriser.tree import Access, Carried, Exit, For, Nest, Operation, choice, negation, rebuilt
from lowtide.opt.vectoriser.versioning import Version, uses_after

MOST_NODES: Final = 300  # for each loop
LARGEST_NEST: Final = 900
DEEPEST_EXPRESSION: Final = 80  # so that whatever works on the tree may recurse


def lift(builder: Builder, root: Loop, loops: Loops) -> tuple[Nest, Version]:
    """The tree for a nest that has passed `check_at_a_glance`, and what that tree requires."""
    blocks = root.blocks()
    if len(root.entries()) > 1:
        cfg.gather_edges(builder.graph, root.entries(), root.header)
    count = len({loops.innermost[block.id] for block in blocks})
    varying = varying_in(blocks, min(MOST_NODES * count, LARGEST_NEST))
    if varying is None or _depth(varying) > DEEPEST_EXPRESSION:
        raise Refusal("it is too large")
    if any(node.type.is_vector or (node.op == ops.STORE and node.inputs[1].type.is_vector) for node in varying):
        raise Refusal("it works on vectors already")
    nest = Nest(builder, ScalarEvolution(root, loops), varying)
    version = Version(nest, varying)
    _Lifter(nest, version).run()
    return nest, version


def _depth(varying: dict[Node, None]) -> int:
    """Of the deepest expression. Those that meet at a phi count as one, since it may become a select."""
    depths: dict[Node, int] = {}
    for node in post_order(varying, lambda user: [x for x in user.inputs if x in varying]):
        is_leaf = node.pinned and node.op != ops.PHI
        depths[node] = 0 if is_leaf else 1 + max([depths.get(x, 0) for x in node.inputs], default=0)
    return max(depths.values())


def _is_failure(block: Block, beyond: Block) -> bool:
    return block.terminator.op == ops.BRANCH and is_failure(block, block.succs.index(beyond))


class _Lifter:
    def __init__(self, nest: Nest, version: Version) -> None:
        self._nest = nest
        self._version = version
        self._b = nest.builder
        self._evolution = evolution = nest.evolution
        self._loops = evolution.loops
        self._root = evolution.root
        self._trees: dict[Loop, For] = {}
        self._paths: dict[Loop, Paths] = {}
        self._held: dict[Node, Node] = {}
        self._values: dict[tuple[Node, Loop | None], Node] = {}
        self._verdicts: dict[Node, Node] = {}  # of the tests that the outermost loop is counted by

    def run(self) -> None:
        nest, root = self._nest, self._root
        self._hold_loads()
        counts = self._counts_of_root()
        trips = counts[0] if len(counts) == 1 and self._ends_trip(counts[0]) else None
        self._decide_branches(root, trips)
        paths = self._paths[root]
        if trips is not None and not paths.exits and self._may_finish(trips):
            nest.root.stop = self._form(trips.count, root.header)
        else:
            trips = None
            self._stop_short(counts)
        self._fill(nest.root, root)
        reached = Form.of(nest.root.reached)
        for phi in root.header.phis:
            form = nest.forms.get(self._value(phi, root.header))
            results = [carried.result for carried in nest.root.carried if carried.phi is phi]
            if form is not None:
                results = [nest.expression(form.substituted(nest.root.index, reached), phi.type)]
            nest.resumed.append(results[0] if results else self._value(phi, root.header))
        if trips is not None:
            nest.results = {}
            for user, index in uses_after(self._version, trips.exit) or []:
                self._note_result(user.inputs[index], nest.results)

    # The outermost loop.

    def _hold_loads(self) -> None:
        nest, self._held = self._nest, hold_loads(self._version)
        for node, value in self._held.items():
            nest.ahead[node] = value
            nest.note_invariant(value)
        nest.held = [self._access(node, None) for node in self._held if node.op == ops.LOAD]
        self._values.clear()

    def _counts_of_root(self) -> list[Trips]:
        evolution, root = self._evolution, self._root
        own = self._trips(root)
        if own is None:
            if root.children:
                raise Refusal("the number of its trips is not known when it starts")
            return []
        others = [x for x in evolution.regular_exits(root) if x is not own.exit and not evolution.is_check(x)]
        counts = [] if root.children else [evolution.trips_by(block) for block in others]
        return [own, *[x for x in counts if x is not None and self._version.require(x.assumptions)]]

    def _trips(self, loop: Loop) -> Trips | None:
        trips = self._evolution.trips(loop)
        if trips is None or self._version.require(trips.assumptions):
            return trips
        raise Refusal("its counter may wrap")

    def _ends_trip(self, trips: Trips) -> bool:
        """Whether nothing is done between a counted test and the next trip."""
        loop, block = self._loop_of(trips.exit), trips.exit
        if loop is None or trips.test is not block.terminator.inputs[0] or len(loop.latches) > 1:
            return False
        [latch] = loop.latches
        return latch is block or (latch.preds == [block] and not latch.body and len(latch.succs) == 1)

    def _may_finish(self, trips: Trips) -> bool:
        """Whether the tree can give all that is used after the nest. A single loop keeps no value just for that."""
        uses = uses_after(self._version, trips.exit)
        if uses is None or self._root.children:
            return uses is not None
        pending = list(dict.fromkeys([user.inputs[index] for user, index in uses]))
        for node in pending:
            if self._evolution.varies(node, self._root) and not self._is_result(node):
                if node.pinned:
                    return False
                pending += [x for x in node.inputs if x not in pending]
        return True

    def _is_result(self, node: Node) -> bool:
        """Whether it is a counter or the next value of a phi, so that a loop has it anyway when it ends."""
        header = self._root.header
        if node in cfg.incoming(header, self._root.latches[0]):
            return True
        return self._affine(node, header) is not None and not self._needs_a_later_value(node)

    def _needs_a_later_value(self, node: Node) -> bool:
        """Whether a value is computed in part from what comes after the nest, which is invariant but not yet there."""
        loops, root = self._loops, self._root
        blocks = [x.block for x in reachable([node], lambda x: [] if x.pinned else x.inputs) if x.pinned]
        return any(loops.dominators.dominates(root.header, x) and not loops.contains(root, x) for x in blocks)

    def _note_result(self, node: Node, results: dict[Node, Node]) -> None:
        if node in self._version.varying and node not in results:
            if node.pinned or self._is_result(node):
                results[node] = self._value(node, self._b.graph.entry)
            else:
                for operand in node.inputs:
                    self._note_result(operand, results)

    def _stop_short(self, counts: list[Trips]) -> None:
        """Make only the trips on which no counted test leaves."""
        nest, root, b = self._nest, self._root, self._b
        lasts = [self._form(trips.last, root.header) for trips in counts]
        for trips in counts:
            op = next(op for test, (op, _, _) in self._evolution.staying_tests(trips.exit) if test is trips.test)
            self._verdicts[trips.test] = b.const(I1, op == trips.test.op)
        self._values.clear()
        for last in lasts:
            if nest.root.stop is not None:
                last = Form.of(idioms.minimum(b, ops.ULT, nest.expression(nest.root.stop), nest.expression(last)))
            nest.root.stop = last

    # Control flow.

    def _decide_branches(self, loop: Loop, trips: Trips | None) -> None:
        """Find the paths through a loop, less the edges that its version never takes and its counted exit."""
        decided: dict[Block, Block] = {}
        for block in loop.own_blocks:
            if block.terminator.op == ops.BRANCH:
                inside = [succ for succ in block.succs if self._loops.contains(loop, succ)]
                way = inside[0] if trips is not None and block is trips.exit else self._sure_way(block, loop)
                if way is not None:
                    decided[block] = way
        self._paths[loop] = Paths(self._b, self._loops, loop, decided, loop is self._root)

    def _sure_way(self, block: Block, loop: Loop) -> Block | None:
        """The successor that the version can be made to take always: past a check, or into an inner loop."""
        evolution, root = self._evolution, self._root
        ways = [succ for succ in block.succs if self._loops.contains(root, succ)]
        is_check = len(ways) == 1
        if is_check:
            trips = evolution.trips(loop)
            if loop is root and (not evolution.is_check(block) or (trips is not None and trips.exit is block)):
                return None
        else:
            ways = [succ for succ in ways if leads_into_loop(succ, loop)]
        if len(ways) != 1:
            return None
        conditions = evolution.conditions_for(block.terminator.inputs[0], ways[0] is block.succs[0], block)
        if conditions is None:
            return None
        if not is_check and not all(evolution.is_invariant(x, root) for x in conditions):
            facts = evolution.facts(block)
            conditions = facts.unproved(conditions)
            if not all(evolution.is_invariant(x, root) for x in conditions):
                return None
            conditions += facts.assumptions
        return ways[0] if self._version.require(conditions, block) else None

    def _fill(self, tree: For, loop: Loop) -> None:
        paths, header = self._paths[loop], loop.header
        self._trees[loop], tree.line = tree, loop.latches[0].terminator.line
        for block in paths.blocks:
            guard = paths.enter(block)
            inner = self._loop_of(block)
            if inner is not None and inner is not loop:
                self._inner_loop(inner, guard, tree)
                continue
            for node in block.body:
                self._statement(node, guard, tree)
            if len(paths.successors(block)) > 1 or any(pred is block for pred, _ in paths.exits):
                for succ, test in zip(block.succs, self._tests(block.terminator), strict=True):
                    paths.set_test(block, succ, test)
            for pred, succ in paths.exits if loop is self._root else []:
                if pred is block and not (leaves := paths.edge(pred, succ)).is_const(0):
                    if loop.children:
                        raise Refusal("it may be left in the middle")
                    tree.body.append(Exit(leaves, block.terminator.line, _is_failure(block, succ)))
        for phi in header.phis:
            if self._value(phi, header) is phi:
                first = self._merged(phi, loop.entries(), loop.parent if loop is not self._root else None)
                next_ = self._merged(phi, loop.latches, loop)
                tree.carried.append(Carried(phi, first, next_, self._nest.placeholder(phi.type)))

    def _tests(self, end: Node) -> list[Node]:
        """When a branch or a switch goes to each of its successors."""
        b, value = self._b, self._value(end.inputs[0], end.block)
        if end.op == ops.BRANCH:
            return [value, negation(b, value)]
        never = b.const(I1, 0)
        tests, is_other = [never] * len(end.block.succs), never
        for case, way in end.cases.items():
            if way:
                is_case = b.binary(ops.EQ, value, case)
                tests[way], is_other = [is_case if x is never else b.or_(x, is_case) for x in (tests[way], is_other)]
        return [negation(b, is_other), *tests[1:]]

    def _inner_loop(self, loop: Loop, guard: Node | None, parent: For) -> None:
        trips = self._trips(loop)
        self._decide_branches(loop, trips if trips is not None and self._ends_trip(trips) else None)
        stop = None
        if self._paths[loop].exits:
            self._decide_branches(loop, None)
        elif trips is not None:
            stop = self._form(trips.count, loop.header)
        paths, outer = self._paths[loop], loop.parent
        assert outer is not None
        if any(not self._loops.contains(outer, succ) for _, succ in paths.exits) or not (stop or paths.exits):
            raise Refusal("it may be left in the middle")
        tree = For(self._evolution.index(loop), stop, self._nest.placeholder(I64), guard)
        parent.body.append(tree)
        self._fill(tree, loop)
        if stop is None:
            tree.goes_on = paths.any_edge(loop.latches, loop.header)
        for pred, succ in paths.exits if len(paths.exits) > 1 else []:
            self._paths[outer].set_test(pred, succ, self._last_value(tree, paths.edge(pred, succ)))

    # Statements.

    def _statement(self, node: Node, guard: Node | None, tree: For) -> None:
        if node.op == ops.LOAD or node.op == ops.STORE:
            if node not in self._held:
                tree.body.append(self._access(node, guard))
        else:
            tree.body.append(Operation(node, [self._value(x, node.block) for x in node.inputs], node, guard))

    def _access(self, node: Node, guard: Node | None) -> Access:
        evolution, block, is_store = self._evolution, node.block, node.op == ops.STORE
        found = evolution.of(node.inputs[0], block)
        form = found.form if self._version.require(found.assumptions, block) else Form.of(node.inputs[0])
        value = self._value(node.inputs[1], block) if is_store else node
        access = Access(is_store, self._form(form, block), value, node.value, guard)
        access.tag, access.line = node.tag, node.line
        is_needed = self._root.children or form.degree > 1  # a single loop's constant strides tell all
        if is_needed and evolution.is_affine(form, self._root):
            facts = evolution.facts(block)
            access.reference = Reference(form, access.size, list(facts.bounds), facts)
        return access

    # Expressions.

    def _loop_of(self, block: Block) -> Loop | None:
        return self._loops.innermost[block.id] if self._loops.contains(self._root, block) else None

    def _value(self, node: Node, block: Block) -> Node:
        """The expression for a value where a block uses it. Any block outside the nest stands for the code after it."""
        if node not in self._version.varying:
            return node
        key = node, self._loop_of(block)
        if key not in self._values:
            self._values[key] = self._verdicts.get(node) or self._held.get(node) or self._translated(node, block)
        return self._values[key]

    def _translated(self, node: Node, block: Block) -> Node:
        form = self._affine(node, block)
        if form is not None:
            return self._nest.expression(self._form(form, block), node.type)
        for loop, tree in self._trees.items():
            if not self._loops.contains(loop, block) and self._loop_of(block) is self._parent(loop):
                if self._ends_with(loop, node):
                    return self._last_value(tree, self._value(node, loop.header))
        if not node.pinned:
            return rebuilt(self._b, node, [self._value(x, block) for x in node.inputs])
        home = self._loop_of(node.block)
        assert home is not None
        if not self._loops.contains(home, block):  # it comes out of a loop that is not next to the block
            while (outer := self._parent(home)) is not None and not self._loops.contains(outer, block):
                home = outer
            return self._last_value(self._trees[home], self._value(node, home.header))
        if node.op == ops.PHI and node.block is not home.header:
            return self._merged(node, node.block.preds, home)
        return node

    def _parent(self, loop: Loop) -> Loop | None:
        return None if loop is self._root else loop.parent

    def _ends_with(self, loop: Loop, node: Node) -> bool:
        """Whether a value that a loop computes is the next of one of its phis."""
        if node not in cfg.incoming(loop.header, loop.latches[0]):
            return False
        return self._evolution.varies(node, loop)

    def _last_value(self, tree: For, value: Node) -> Node:
        """What an expression was on a loop's last trip."""
        for carried in tree.carried:
            if carried.next is value:
                return carried.result
        phi, result = self._nest.placeholder(value.type), self._nest.placeholder(value.type)
        tree.carried.append(Carried(phi, self._b.graph.undef(value.type), value, result))
        return result

    def _merged(self, phi: Node, preds: list[Block], loop: Loop | None) -> Node:
        """A select among what a phi takes from some of its predecessors, as a loop of the nest sees them."""
        if loop is None:
            return self._value(phi.inputs[phi.block.place_of(preds[0])], self._root.header)
        paths, value = self._paths[loop], None
        for pred in reversed(preds):
            if paths.has_edge(pred, phi.block):
                operand = self._value(phi.inputs[phi.block.place_of(pred)], loop.header)
                value = operand if value is None else choice(self._b, paths.edge(pred, phi.block), operand, value)
        return value or self._b.graph.undef(phi.type)

    def _affine(self, node: Node, block: Block) -> Form | None:
        """The form of a counter, or of a value that is as simple."""
        if not (node.type.is_integer or node.type is PTR) or node.type is I1:
            return None
        evolution = self._evolution
        found = evolution.of(node, block)
        form, indices = found.form, found.form.indices()
        if form.has(node) or not evolution.is_affine(form, (indices[-1].loop if indices else None) or self._root):
            return None
        if node.op == ops.PHI:
            return form if self._version.require(found.assumptions) else None
        return form if self._version.has_required(found.assumptions) else None

    def _form(self, form: Form, block: Block) -> Form:
        """A form of the graph's, with the tree's expressions as its symbols."""
        return self._nest.substituted_form(form, {symbol: self._value(symbol, block) for symbol in form.symbols()})
