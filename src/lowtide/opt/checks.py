"""Remove the checks that cannot fail: of an index for its bounds, a sum for overflow, or a pointer for null.

A check is a branch with one way that is not expected to be taken, a loop's test, or a select on a sign. `orderings.py`
decides most of them, and scalar evolution those that relate one counter of a loop to another. A test that opens each
trip, and can fail only on the first, is moved ahead of its loop. A question takes bounded time, so a round is linear.
"""

from functools import reduce
from typing import TYPE_CHECKING, Final

from lowtide.analysis.branch_facts import INTEGER_COMPARISONS, Comparison, known_value
from lowtide.analysis.loops import Loop, loops_of
from lowtide.analysis.orderings import Orderings
from lowtide.ir import cfg, ops
from lowtide.ir.graph import Block, Node
from lowtide.ir.module import Function
from lowtide.ir.queries import is_failure
from lowtide.ir.types import I1, PTR
from lowtide.opt.context import Context
from lowtide.opt.control import clean_up
from lowtide.opt.duplicate import Duplicator, can_duplicate

if TYPE_CHECKING:
    from lowtide.analysis.evolution import ScalarEvolution

MOST_ROUNDS: Final = 8
MOST_USERS: Final = 64
MOST_BLOCKS: Final = 16
LARGEST_HEADER: Final = 8

_MAY_SIMPLIFY: Final = frozenset([ops.SELECT, ops.UREM, ops.EQ, ops.NE])
_STEPPED: Final = frozenset([ops.PHI, ops.PTRADD])
_READ_A_SIGN: Final = frozenset([ops.SEXT, ops.SDIV, ops.SREM])

Place = tuple[Block, Block | None]  # the end of a block, or its edge to a successor


def remove_checks(function: Function, context: Context) -> bool:
    changed = False
    for _ in range(MOST_ROUNDS):
        if len(function.body.blocks) < 3:
            break
        checks = _Checks(function, context)
        if not checks.simplify_loops() and not checks.simplify_values():
            return checks.decide_branches() or changed
        clean_up(context.builder(function), context.fuel)
        changed = True
    return changed


def _comparison(test: Node, verdict: bool) -> Comparison:
    """The comparison that is true when a test has this verdict."""
    left, right = test.inputs
    return (test.op, left, right) if verdict else (ops.NEGATED[test.op], right, left)


def _is_sign_test(test: Node) -> bool:
    """Whether a node is `x < 0` or `x < 1`."""
    return test.op == ops.SLT and test.inputs[1].op == ops.CONST and test.inputs[1].value < 2


def _tested_values(block: Block) -> set[Node]:
    """What a block's branch compares, without constants, and without the steps that are added to counters."""
    return {x.inputs[0] if x.op == ops.ADD else x for x in block.terminator.inputs[0].inputs if x.op != ops.CONST}


def _has_its_sign_read(counter: Node) -> bool:
    for value in [counter, *[user for user in counter.uses if user.op == ops.ADD]]:
        for user in value.uses:
            if user.op in _READ_A_SIGN or _is_sign_test(user):
                return True
    return False


def _tests_a_flag(loop: Loop) -> bool:
    """Whether a header tests a flag that the trip before may set. Moved after that, it tells which arm was taken."""
    test = loop.header.terminator.inputs[0]
    flag = test.inputs[0] if test.op == ops.TRUNC else test
    [following] = cfg.along_edge([flag], loop.latches[0], loop.header)
    return following is not flag and following.op == ops.SELECT and any(x.op == ops.CONST for x in following.inputs[1:])


def _step_of(phi: Node, loop: Loop) -> Node | None:
    """The next value of a header's phi, if that adds a constant to it."""
    following = phi.inputs[loop.header.place_of(loop.latches[0])]
    is_counter = following.op == ops.ADD and following.inputs[0] is phi and following.inputs[1].op == ops.CONST
    return following if is_counter and phi.type.is_integer else None


class _Checks:
    """One round of the pass, on a graph whose edges do not change until its end."""

    def __init__(self, function: Function, context: Context) -> None:
        self._graph = function.body
        self._b = context.builder(function)
        self._fuel = context.fuel
        self._null_faults = "null_pointer_is_valid" not in function.attributes
        self._loops = loops_of(self._graph)
        self._orderings: Orderings | None = None
        self._evolutions: dict[Loop, ScalarEvolution] = {}

    @property
    def orderings(self) -> Orderings:
        self._orderings = self._orderings or Orderings(self._loops.dominators, self._null_faults)
        return self._orderings

    def simplify_loops(self) -> bool:
        """Make the changes after which more may be proved, and say whether there were any."""
        loops = self._loops.inner_first
        for step in (self._choose_on_back_edges, self._mark_counters):
            if sum(map(step, loops)):
                return True
        movable = [loop for loop in loops if self._can_peel_test(loop)]
        settled = [loop for loop in movable if self._back_edge_settles(loop) and self._fuel.spend()]
        flagged = [loop for loop in movable if _tests_a_flag(loop) and self._fuel.spend()]
        if settled or flagged:
            self._peel_tests(settled, flagged)
        return bool(settled or flagged)

    def simplify_values(self) -> bool:
        """Replace the values that have a simpler form wherever they are used."""
        changes = []
        for node in self._graph.nodes():
            if node.op in _MAY_SIMPLIFY and (simpler := self._simpler(node)) and self._fuel.spend():
                changes.append((node, simpler))
        self._graph.replace_together(changes)
        return bool(changes)

    def _simpler(self, node: Node) -> Node | None:
        first, last = node.inputs[0], node.inputs[-1]
        if node.op == ops.SELECT:
            place = self._place_of(node) if _is_sign_test(first) else None
            return last if place is not None and self._proves(first, False, *place) else None
        if node.op == ops.UREM:
            return self._simpler_remainder(first, last, node.block) if node.pinned else None
        if first.op == ops.PTRADD and first.flags & ops.IN_BOUNDS and last.is_const(0) and self._null_faults:
            return self._b.binary(node.op, first.inputs[0], last) if node.uses else None
        return None

    def _simpler_remainder(self, x: Node, divisor: Node, block: Block) -> Node | None:
        """A remainder needs no division if its operand is below the divisor, or is one more than that, as in a ring."""
        if self.orderings.holds((ops.ULT, x, divisor), block):
            return x
        if x.op == ops.ADD and x.inputs[1].is_const(1) and self.orderings.holds((ops.ULT, x.inputs[0], divisor), block):
            return self._b.select(self._b.binary(ops.EQ, x, divisor), self._b.const(x.type, 0), x)
        return None

    def decide_branches(self) -> bool:
        verdicts = []
        for block in self._loops.dominators.order:
            end = block.terminator
            if end.op == ops.BRANCH and end.inputs[0].op in INTEGER_COMPARISONS:
                verdict = self._expected_verdict(block)
                if verdict is not None and self._proves(end.inputs[0], verdict, block) and self._fuel.spend():
                    verdicts.append((end, verdict))
        for end, verdict in verdicts:
            self._graph.set_input(end, 0, self._graph.const(I1, verdict))
        return bool(verdicts)

    def _expected_verdict(self, block: Block) -> bool | None:
        """The way that a block's branch would always go, if it is a check that could be needless."""
        test = block.terminator.inputs[0]
        if (fails_if_false := is_failure(block, 1)) != is_failure(block, 0):
            return fails_if_false
        if test.op in (ops.EQ, ops.NE) and test.inputs[1].is_const(0) and test.inputs[0].op in _STEPPED:
            return test.op == ops.NE
        loop = self._loops.innermost[block.id]
        if loop is None or len(loop.own_blocks) == 1 or test.inputs[0].type is PTR:
            return None
        stays = [self._loops.contains(loop, succ) for succ in block.succs]
        return stays[0] if stays[0] != stays[1] and self._has_rival_exit(block, loop) else None

    def _has_rival_exit(self, block: Block, loop: Loop) -> bool:
        """Whether another of a loop's ways out tests one of the same values, and so may always be taken sooner."""
        tested = _tested_values(block)
        for other in loop.own_blocks[:MOST_BLOCKS]:
            if other is not block and other.terminator.op == ops.BRANCH and tested & _tested_values(other):
                if not all(self._loops.contains(loop, succ) for succ in other.succs):
                    return True
        return False

    def _place_of(self, node: Node) -> Place | None:
        """The last place that comes before every use of a floating node."""
        places: list[Place] = []
        found = [node]
        for value in found:
            for user in value.uses:
                if user.op == ops.PHI:
                    edges = zip(user.block.preds, user.inputs, strict=True)
                    places += [(pred, user.block) for pred, operand in edges if operand is value]
                elif user.pinned:
                    places.append((user.block, None))
                elif user not in found:
                    found.append(user)
            if len(found) + len(places) > MOST_USERS:
                return None
        if len(set(places)) < 2:
            return places[0] if places else None
        return reduce(self._loops.dominators.common_dominator, [block for block, _ in places]), None

    def _proves(self, test: Node, verdict: bool, block: Block, succ: Block | None = None) -> bool:
        if self.orderings.holds(_comparison(test, verdict), block, succ):
            return True
        evolution = self._evolution_for(test.inputs[0], block) if _is_sign_test(test) else None
        conditions = None if evolution is None else evolution.conditions_for(test, verdict, block)
        return evolution is not None and conditions is not None and evolution.proves(conditions, block)

    def _evolution_for(self, value: Node, block: Block) -> "ScalarEvolution | None":
        """The evolution of the loop that a value counts in, if that has a second counter which may bound it."""
        counter = value.inputs[0] if value.op == ops.ADD else value
        loop = self._loops.innermost[counter.block.id] if counter.op == ops.PHI else None
        if loop is None or loop.header is not counter.block or not self._loops.contains(loop, block):
            return None
        if _step_of(counter, loop) is None or sum([_step_of(x, loop) is not None for x in loop.header.phis]) < 2:
            return None
        from lowtide.analysis.evolution import ScalarEvolution

        if loop not in self._evolutions:
            self._evolutions[loop] = ScalarEvolution(loop, self._loops)
        return self._evolutions[loop]

    # Loops.

    def _choose_on_back_edges(self, loop: Loop) -> bool:
        """Where a phi's next value is a select on the loop's own test, take the arm that going round again implies."""
        header, changed = loop.header, False
        for phi in header.phis:
            for entry, select in enumerate(phi.inputs):
                if select.op == ops.SELECT and any(arm is phi for arm in select.inputs):
                    value = known_value(select.inputs[0], self.orderings.facts.on_edge(header.preds[entry], header))
                    if value is not None and self._fuel.spend():
                        self._graph.set_input(phi, entry, select.inputs[2 - value])
                        changed = True
        return changed

    def _mark_counters(self, loop: Loop) -> bool:
        """Note which of the counters whose signs matter never wrap."""
        changed = False
        for phi in loop.header.phis:
            step = _step_of(phi, loop)
            if step is not None and not step.flags & ops.NSW and _has_its_sign_read(phi):
                place = self._place_of(step)
                if place is not None and self._never_wraps(step, place[0]) and self._fuel.spend():
                    step.flags |= ops.NSW
                    self._graph.touched += [x for user in phi.uses for x in (user, *user.uses)]
                    changed = True
        return changed

    def _never_wraps(self, step: Node, block: Block) -> bool:
        if self.orderings.never_wraps(step, block):
            return True
        evolution = self._evolution_for(step, block)
        return evolution is not None and evolution.never_wraps(step, block)

    def _can_peel_test(self, loop: Loop) -> bool:
        """Whether a loop's header is small, and ends with a way out that can be copied ahead of the loop."""
        header = loop.header
        if header.terminator.op != ops.BRANCH or len(header.body) > LARGEST_HEADER or header in loop.latches:
            return False
        inside = [succ for succ in header.succs if self._loops.contains(loop, succ)]
        if len(inside) != 1 or len(inside[0].preds) > 1 or len(loop.latches) > 1:
            return False
        return can_duplicate(header) and all(map(cfg.can_redirect, loop.entries()))

    def _back_edge_settles(self, loop: Loop) -> bool:
        """Whether the header's test can leave the loop only on the first trip."""
        header, [latch] = loop.header, loop.latches
        test = header.terminator.inputs[0]
        if test.op not in INTEGER_COMPARISONS:
            return False
        if not all(x in header.phis or self.orderings.is_defined_above(x, header) for x in test.inputs):
            return False
        op, left, right = _comparison(test, self._loops.contains(loop, header.succs[0]))
        left, right = cfg.along_edge([left, right], latch, header)
        return self.orderings.holds((op, left, right), latch, header)

    def _put_loads_after_check(self, header: Block) -> None:
        """Keep loads out of a header that is to be copied, or each trip would load for the next one."""
        failure, passed = header.succs if header.succs[0].terminator.op == ops.UNREACHABLE else header.succs[::-1]
        if failure.succs or failure.phis or passed.phis or any(node.op != ops.LOAD for node in header.body):
            return
        reported = [x for node in failure.nodes() for x in node.inputs if not (x.pinned and x.block is failure)]
        if all(x in header.phis or self.orderings.is_defined_above(x, header) for x in reported):
            for load in header.body:
                load.block = passed
            header.body, passed.body = [], header.body + passed.body

    def _peel_tests(self, settled: list[Loop], flagged: list[Loop]) -> None:
        """Give each loop's way in its own copy of the header. Only the back edge then reaches the original."""
        graph = self._graph
        verdicts = [(x.header.terminator, self._loops.contains(x, x.header.succs[0])) for x in settled]
        for loop in settled:
            self._put_loads_after_check(loop.header)
        duplicator = Duplicator(graph)
        for loop in settled + flagged:
            duplicator.copy(loop.header, loop.entries())
        duplicator.repair()
        for branch, verdict in verdicts:
            graph.set_input(branch, 0, graph.const(I1, verdict))
