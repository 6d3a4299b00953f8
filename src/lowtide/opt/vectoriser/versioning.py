"""Give a nest two versions: a fast one, for when some tests ahead of it pass, and the plain original.

    way in ─▶ tests ─▶ fast version ─▶ exit
                └───────────┴─▶ plain version ─▶ exit

Overlap, wrap-around, strides and index checks all become such tests. The fast version is joined to the graph last,
so giving up at any point before that leaves only blocks that nothing reaches.
"""

from typing import Final

from lowtide.analysis.forms import Form
from lowtide.ir import cfg, ops
from lowtide.ir.arithmetic import signed
from lowtide.ir.graph import Block, Node
from lowtide.opt.loops.expander import Expander
from lowtide.opt.vectoriser.refusal import MAY_OVERLAP, Refusal
from lowtide.opt.vectoriser.tree import Access, Nest

LARGEST_RANGE: Final = 1 << 60  # of bytes, for which the test of an overlap cannot wrap
TEST_PASSES: Final = 0.99
GUESS_PASSES: Final = 0.7
PLAIN_GOES_ON: Final = 0.75

Range = tuple[Form, Form]  # the first byte, and the one after the last


class Version:
    """What the fast version of a nest requires."""

    def __init__(self, nest: Nest, varying: dict[Node, None]) -> None:
        self.nest = nest
        self.varying = varying  # the plain version's pinned nodes, and all that floats on them
        self._starts = [self._new_start()]  # the blocks of the loads that come before the tests
        self._gates: list[Node] = []  # what must hold for each of those blocks to go on to the next
        self._conditions: list[Form] = []
        self._required: set[Form] = set()
        self._tests: list[Node] = []
        self._guesses: list[Node] = []
        self._apart: dict[tuple[Form, ...], tuple[Range, Range]] = {}

    def _new_start(self) -> Block:
        graph = self.nest.builder.graph
        block = graph.new_block()
        graph.terminate(block, ops.UNREACHABLE, [], [])
        return block

    def require_before_loading(self, test: Node) -> None:
        """See that an i1 holds, before any further `load_ahead`."""
        self._gates.append(test)
        self._starts.append(self._new_start())

    def load_ahead(self, load: Node, address: Node) -> Node:
        """Make a load before the tests."""
        block = self._starts[-1]
        block.body.append(self.nest.builder.graph.copy_node(load, [address], block))
        return block.body[-1]

    def require(self, conditions: list[Form], block: Block | None = None) -> bool:
        """See that conditions of the graph's hold on every trip, or whenever a block runs. Says whether it could."""
        if self.has_required(conditions):
            return True
        ahead = self.nest.evolution.ahead(conditions, block)
        if ahead is not None:
            self._conditions += ahead
            self._required.update(conditions if block is None else [])
        return ahead is not None

    def has_required(self, conditions: list[Form]) -> bool:
        return self._required.issuperset(conditions)

    def require_below(self, form: Form, limit: int) -> bool:
        """See that a form of the tree's is below a limit, if it is invariant. Says whether it is."""
        is_invariant = not form.indices() and all(map(self.nest.is_outside, form.symbols()))
        for symbol in [x for x in form.symbols() if x.op == ops.CONST]:
            form = form.substituted(symbol, Form(signed(symbol.value, symbol.type.bits)))
        self._conditions += [Form(limit - 1) - form] if is_invariant else []
        return is_invariant

    def require_test(self, test: Node) -> None:
        """See that an i1 from outside the nest holds."""
        self._tests.append(test)

    def guess(self, test: Node) -> None:
        """Require a test that may well fail, so that the plain version is still worth improving."""
        self._guesses.append(test)
        self.require_test(test)

    def require_outside(self, offset: Form, size: Form) -> None:
        """See that an invariant does not lie from zero up to `size`, modulo the size of memory."""
        if not all(map(self.nest.is_outside, offset.symbols() + size.symbols())):
            raise Refusal(MAY_OVERLAP)
        b = self.nest.builder
        expander = Expander(b, dict(self.nest.ahead))
        self.require_test(b.binary(ops.ULE, expander.value(size), expander.value(offset)))

    def require_apart(self, first: Range, second: Range) -> None:
        """See that two ranges do not overlap. Pairs that differ only by constants share one test."""
        key = tuple([Form(0, end.terms) for end in (*first, *second)])
        if key[2:] + key[:2] in self._apart:
            first, second, key = second, first, key[2:] + key[:2]
        known = self._apart.get(key, (first, second))
        self._apart[key] = _hull(known[0], first), _hull(known[1], second)

    def extent(self, access: Access) -> Range | None:
        """The bytes that an access may touch in the whole nest, if they can be bounded before it starts."""
        if access.reference is None:
            return None
        assumed = list(access.reference.facts.assumptions)
        found = access.reference.extent(assumed)
        evolution = self.nest.evolution
        if found is None or not all(evolution.is_invariant(end, evolution.root) for end in found):
            return None
        return found if self.require(assumed) else None

    def tests(self) -> list[Node]:
        """All that is required, as conditions to branch on."""
        expander, conditions, overlaps = Expander(self.nest.builder, dict(self.nest.ahead)), list(self._conditions), []
        for (first, first_end), (second, second_end) in self._apart.values():
            sizes = first_end - first, second_end - second
            conditions += [Form(LARGEST_RANGE) - size for size in sizes]
            overlaps.append(expander.apart(first, sizes[0], second, sizes[1]))
        conditions = self.nest.evolution.facts_ahead().unproved(conditions)
        tests = [x for x in dict.fromkeys(expander.tests(conditions) + self._tests + overlaps) if not x.is_const(1)]
        if any(test.is_const(0) for test in tests):
            raise Refusal("a check that it needs at run time would always fail")
        return tests

    def count_tests(self, most: int) -> int:
        """How many tests it takes, or a Refusal if that is too many."""
        count = len(self.tests())
        if count > most:
            raise Refusal(f"it would take {count} checks at run time")
        return count

    # Joining.

    def join(self, entry: Block, end: Block, values: dict[Node, Node]) -> None:
        """Put in the fast version, which runs from `entry` to `end`. `values` are those of `expressions_after`."""
        nest, root = self.nest, self.nest.evolution.root
        b, graph, header = nest.builder, nest.builder.graph, root.header
        trips = nest.evolution.trips(root)
        uses = uses_after(self, trips.exit) if trips is not None and nest.results is not None else None
        b.line = nest.root.line
        plain = self._enter(entry)
        cfg.reopen(graph, end)
        b.at_end(end)
        if trips is None or uses is None or nest.results is None:
            b.jump(plain)
        else:
            [beyond] = [succ for succ in trips.exit.succs if not nest.evolution.loops.contains(root, succ)]
            done = cfg.split_edge(graph, beyond, beyond.place_of(trips.exit))
            if may_resume(nest):
                assert nest.root.stop is not None
                is_over = b.binary(ops.EQ, values[nest.root.reached], values[nest.expression(nest.root.stop)])
                b.branch(is_over, done, plain, 0.5)
            else:
                b.jump(done)
            merged = {x: graph.phi(done, x.type, [x, values[result]]) for x, result in nest.results.items()}
            for user, index in uses:
                graph.set_input(user, index, self.rebuilt(user.inputs[index], merged))
        way_in = header.place_of(plain)
        for phi, resumed in zip(header.phis, nest.resumed, strict=True) if may_resume(nest) else []:
            inputs = [values[resumed] if pred is end else phi.inputs[way_in] for pred in plain.preds]
            graph.set_input(phi, way_in, graph.phi(plain, phi.type, inputs))
        if not self._guesses:
            self._mark_plain()

    def _enter(self, entry: Block) -> Block:
        """Lead the way in through the tests. Gives the block ahead of the plain version, where those that fail go."""
        b, root = self.nest.builder, self.nest.evolution.root
        tests, plain = self.tests(), cfg.split_edge(b.graph, root.header, root.header.place_of(root.entries()[0]))
        for start in self._starts:
            cfg.reopen(b.graph, start)
        cfg.redirect(b.graph, plain.preds[0], plain, self._starts[0], [])
        b.at_end(self._starts[0])
        for gate, start in zip(self._gates, self._starts[1:], strict=True):
            b.branch(gate, start, plain, TEST_PASSES)
            b.at_end(start)
        for test in tests:
            passed = b.graph.new_block()
            b.branch(test, passed, plain, GUESS_PASSES if test in self._guesses else TEST_PASSES)
            b.at_end(passed)
        b.jump(entry)
        return plain

    def _mark_plain(self) -> None:
        """No later pass is to grow it, and where it makes only the last trips, it makes few."""
        loops = [self.nest.evolution.root]
        for loop in loops:
            loops += loop.children
            for latch in loop.latches:
                latch.terminator.flags |= ops.KEEP_ROLLED
                if latch.terminator.op == ops.BRANCH and len(loops) == 1:
                    latch.terminator.aux = PLAIN_GOES_ON if latch.succs[0] is loop.header else 1 - PLAIN_GOES_ON

    def rebuilt(self, node: Node, done: dict[Node, Node]) -> Node:
        """A value of the plain version's, with others for its pinned nodes."""
        if node not in done and node in self.varying:
            inputs = [self.rebuilt(x, done) for x in node.inputs]
            done[node] = self.nest.builder.graph.pure_like(node, inputs, node.flags)
        return done.get(node, node)


def may_resume(nest: Nest) -> bool:
    """Whether the fast version may leave some trips to the plain one."""
    return nest.results is None or (nest.root in nest.body and not nest.root.stages[-1].finishes)


def expressions_after(nest: Nest) -> list[Node]:
    """The expressions whose values `join` needs."""
    found = list((nest.results or {}).values())
    if may_resume(nest):
        found += [nest.root.reached, *nest.resumed]
        found += [] if nest.root.stop is None else [nest.expression(nest.root.stop)]
    return found


def uses_after(version: Version, exit_: Block) -> list[tuple[Node, int]] | None:
    """Where a nest's values are used after it is left from one block: each user, and which of its inputs.

    Gives None if some use may also follow another way out.
    """
    root, loops = version.nest.evolution.root, version.nest.evolution.loops
    ways = [(x, y) for x in root.blocks() for y in x.succs if not loops.contains(root, y)]
    users = [user for node in version.varying for user in node.uses if user.pinned and user not in version.varying]
    found = []
    for user in dict.fromkeys(users):
        for index, operand in enumerate(user.inputs):
            if operand in version.varying:
                place = user.block.preds[index] if user.op == ops.PHI else user.block
                if loops.contains(root, place) or len(ways) == 1:
                    after = [place if len(ways) > 1 else exit_]
                else:
                    after = [x for x, y in ways if _is_only_way_to(version, y, place)]
                if not after or (exit_ in after and len(after) > 1):
                    return None
                if exit_ in after:
                    found.append((user, index))
    return found


def _is_only_way_to(version: Version, beyond: Block, place: Block) -> bool:
    root, loops = version.nest.evolution.root, version.nest.evolution.loops
    return all(loops.contains(root, pred) for pred in beyond.preds) and loops.dominators.dominates(beyond, place)


def _hull(first: Range, second: Range) -> Range:
    low = first[0] if first[0].constant <= second[0].constant else second[0]
    return low, first[1] if first[1].constant >= second[1].constant else second[1]
