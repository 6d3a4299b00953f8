"""Scalar evolution: how the integers and pointers of a loop nest depend on the trips of its loops.

It changes nothing, and works on demand. Each answer is a form (see `forms.py`), such as `a + 8*n*i + 8*j` for
`&a[i * n + j]`. Whatever it cannot see through is a symbol of the form, so `is_affine` is the test of success.
Expressions are followed to a bounded depth, and forms have a bounded size.

Note [Forms and wrapping]
A value is congruent to its form, modulo the size of its type, wherever it is not poison. An extension or an
ordering needs more: that the value is the form itself. That follows from no-wrap flags, or is proved from guards and
trip counts, or else becomes an assumption: a condition that must hold on every trip. `ahead` turns assumptions into
conditions that can be tested once, before the nest. An answer that has assumptions means nothing unless they hold.
"""

from typing import Final

from lowtide.analysis.bits import possible_bits
from lowtide.analysis.branch_facts import INTEGER_COMPARISONS, Comparison, consequences
from lowtide.analysis.forms import Form, Index, Quotient
from lowtide.analysis.inequalities import Facts, strongest
from lowtide.analysis.invariance import Invariance
from lowtide.analysis.loops import Loop, Loops
from lowtide.ir import ops
from lowtide.ir.arithmetic import signed
from lowtide.ir.graph import NOWHERE, Block, Node
from lowtide.ir.queries import is_failure
from lowtide.ir.types import I1, PTR, Type

DEEPEST_EXPRESSION: Final = 40
MOST_TERMS: Final = 24
HIGHEST_DEGREE: Final = 5
MOST_GUARDS: Final = 12  # the dominators above the nest whose branches are looked at
MOST_FACTS: Final = 40

_ARITHMETIC: Final = frozenset([ops.ADD, ops.SUB, ops.MUL, ops.SHL, ops.PTRADD, ops.OR, ops.XOR])


class Evolution:
    """The form of a value, given some assumptions. If it `is_exact`, the form is the value itself, read as signed."""

    __slots__ = ("assumptions", "form", "is_exact")

    def __init__(self, form: Form, assumptions: list[Form], is_exact: bool) -> None:
        self.form = form
        self.assumptions = assumptions
        self.is_exact = is_exact


class Trips:
    """When a counted test ends its loop: on the trip whose index is `last`, unless another exit is taken sooner."""

    __slots__ = ("assumptions", "exit", "last", "test")

    def __init__(self, exit_: Block, test: Node, last: Form, assumptions: list[Form]) -> None:
        self.exit = exit_  # the block that branches on the test, which every whole trip passes through
        self.test = test  # that branch's condition, or one of several that it joins
        self.last = last  # never negative where the loop is entered; it may have the indices of outer loops
        self.assumptions = assumptions

    @property
    def count(self) -> Form:
        """How many times the header runs."""
        return self.last + 1


class ScalarEvolution:
    """The evolutions in one nest: `root` and the loops inside it. What is computed outside it has no indices."""

    def __init__(self, root: Loop, loops: Loops) -> None:
        self.root = root
        self.loops = loops
        self._variable_count = 0
        self._depth = 0
        self._stepping: list[Loop] = []  # the loop of each phi whose step is being worked out
        self._indices: dict[Loop, Index] = {}
        self._quotients: dict[tuple[Form, int], Quotient] = {}
        self._invariances: dict[Loop, Invariance] = {}
        self._held: dict[Node, Node] = {}
        self._evolutions: dict[Node, Evolution] = {}
        self._trips: dict[Loop, Trips | None] = {}
        self._facts: dict[Block, Facts] = {}
        self._facts_ahead: Facts | None = None

    # Variables.

    def index(self, loop: Loop) -> Index:
        """The variable for the number of a loop's current trip."""
        if loop not in self._indices:
            self._indices[loop] = self.new_index(loop.depth, loop)
        return self._indices[loop]

    def new_index(self, depth: int, loop: Loop | None = None) -> Index:
        """A variable for a loop that is not in the graph, or for a second trip of one that is."""
        self._variable_count += 1
        return Index(-self._variable_count, depth, loop)

    def hold_still(self, node: Node, value: Node) -> None:
        """Take a pinned node of the nest to equal a value from outside it, as a load does that nothing overwrites."""
        self._held[node] = value
        for memo in (self._invariances, self._evolutions, self._trips, self._facts):
            memo.clear()

    def varies(self, node: Node, loop: Loop) -> bool:
        """Whether a value of any type may change while a loop of the nest runs."""
        if loop not in self._invariances:
            self._invariances[loop] = Invariance(loop, self.loops, list(self._held))
        return not self._invariances[loop].holds(node)

    def is_affine(self, form: Form, loop: Loop) -> bool:
        """Whether a form moves by a fixed stride on each trip of the loop, and of each loop inside it."""
        for monomial in form.terms:
            if len(monomial) > 1 and sum([isinstance(x, Index) and x.depth >= loop.depth for x in monomial]) > 1:
                return False
        for symbol in form.symbols():
            if self.varies(symbol, loop):
                return False
        return True

    def is_invariant(self, form: Form, loop: Loop) -> bool:
        """Whether a form has one value throughout a run of the loop."""
        indices = form.indices()
        return (not indices or indices[-1].depth < loop.depth) and self.is_affine(form, loop)

    # Values.

    def of(self, node: Node, block: Block) -> Evolution:
        """The evolution of a value where a block of the nest uses it, in the indices of the loops around that."""
        found = self._evolution(node)
        while closed := [x for x in found.form.indices() if x.loop and not self.loops.contains(x.loop, block)]:
            index = closed[-1]
            trips = None if index.loop is None else self._whole_trips(index.loop)
            if trips is None:
                return _symbol(node)
            form = found.form.substituted(index, trips.last)
            found = Evolution(form, found.assumptions + trips.assumptions, found.is_exact)
        return found

    def _evolution(self, node: Node) -> Evolution:
        """In this form, the index of a loop that has ended is that of its last trip."""
        known = self._evolutions.get(node)
        if known is None:
            if self._depth == DEEPEST_EXPRESSION:
                return _symbol(node)
            self._depth += 1
            known = self._derive(node)
            self._depth -= 1
            if known is None or len(known.form.terms) > MOST_TERMS or known.form.degree > HIGHEST_DEGREE:
                known = _symbol(node)
            self._evolutions[node] = known
        return known

    def _derive(self, node: Node) -> Evolution | None:
        """The evolution of a node from those of its operands, or None if it is only a symbol."""
        op = node.op
        if not _is_counted_in(node.type):
            return None
        if op == ops.CONST:
            return Evolution(Form(signed(node.value, node.type.bits)), [], True)
        if node in self._held:
            return self._evolution(self._held[node])
        if op == ops.PHI and self.loops.contains(self.root, node.block):
            loop = self._loop_of(node.block)
            return self._counter(node, loop) if loop.header is node.block else self._after_guarded_loop(node)
        if op in _ARITHMETIC:
            return self._arithmetic(node)
        if op == ops.SELECT:
            return self._index_from_end(node) or self._broadcast_index(node)
        if op in (ops.SEXT, ops.ZEXT, ops.TRUNC, ops.PTRTOINT) and _is_counted_in(node.inputs[0].type):
            operand = self._evolution(node.inputs[0])
            if op == ops.SEXT or op == ops.ZEXT:
                return self._extension(operand, node.inputs[0].type, op == ops.SEXT)
            if not self.is_invariant(operand.form, self.root):
                return _wrapping(operand.form, operand.assumptions, node.type)
        return None

    def _arithmetic(self, node: Node) -> Evolution | None:
        op, (left, right) = node.op, node.inputs
        keeps_exact = bool(node.flags & ops.NSW) and op != ops.PTRADD
        if op == ops.SHL and (right.op != ops.CONST or right.value >= node.type.bits):
            return None
        if op == ops.OR or op == ops.XOR:
            keeps_exact = True
            if op == ops.OR and not possible_bits(left) & possible_bits(right):
                op = ops.ADD
            elif op == ops.OR or not right.is_const(-1):
                return None
        x, y = self._evolution(left), self._evolution(right)
        if op == ops.PTRADD and any(symbol.type is PTR for symbol in y.form.symbols()):
            y = _symbol(right)  # so that a pointer's form has one pointer, which is the one that it is derived from
        if op == ops.ADD or op == ops.PTRADD:
            form = x.form + y.form
        elif op == ops.SUB:
            form = x.form - y.form
        elif op == ops.XOR:
            form = -x.form - 1
        else:
            form = x.form * (y.form if op == ops.MUL else 1 << right.value)
        assumptions = strongest(x.assumptions + y.assumptions)
        if keeps_exact and x.is_exact and y.is_exact:
            return Evolution(form, assumptions, True)
        return _wrapping(form, assumptions, node.type)

    def _extension(self, narrow: Evolution, type_: Type, is_signed: bool) -> Evolution | None:
        """The evolution of an extended value. Nothing is assumed of an invariant, or of what could not be tested."""
        form, needed = _reading(narrow, type_, is_signed)
        if not needed:
            return Evolution(form, narrow.assumptions, True)
        if not self.is_affine(form, self.root):
            return None
        facts = self._facts_about(form)
        needed = facts.unproved(needed)
        if needed and not form.indices():
            return None
        return Evolution(form, strongest(narrow.assumptions + facts.assumptions + needed), True)

    def _index_from_end(self, select: Node) -> Evolution | None:
        """Assume that `i < 0 ? i + n : i`, which is how Python and its like index an array, is `i`."""
        test, wrapped, index = select.inputs
        if test.op != ops.SLT or test.inputs[0] is not index or not test.inputs[1].is_const(0) or wrapped.op != ops.ADD:
            return None
        found = self._evolution(index)
        if not found.form.indices() or not self.is_affine(found.form, self.root):
            return None
        if not self.is_invariant(self._evolution(wrapped).form - found.form, self.root):
            return None
        form, needed = _reading(found, index.type, is_signed=True)
        facts = self._facts_about(form)
        return Evolution(form, strongest(found.assumptions + facts.assumptions + facts.unproved([*needed, form])), True)

    def _broadcast_index(self, select: Node) -> Evolution | None:
        """Assume that `n > 1 ? i : j`, by which NumPy and its like repeat an array of one element, is `i`."""
        test, index = select.inputs[0], select.inputs[1]
        if test.op not in (ops.ULT, ops.SLT) or not test.inputs[0].is_const(1) or self.varies(test, self.root):
            return None
        found = self._evolution(index)
        if not found.form.indices() or not self.is_affine(found.form, self.root):
            return None
        conditions = self.conditions_for(test, True, self.root.header)
        if conditions is None:
            return None
        return Evolution(found.form, strongest(found.assumptions + conditions), found.is_exact)

    def _counter(self, phi: Node, loop: Loop) -> Evolution | None:
        """The evolution of a header's phi to which each trip adds the same amount."""
        firsts = [x for pred, x in zip(phi.block.preds, phi.inputs, strict=True) if pred not in loop.latches]
        nexts = [x for pred, x in zip(phi.block.preds, phi.inputs, strict=True) if pred in loop.latches]
        if nexts.count(nexts[0]) < len(nexts) or firsts.count(firsts[0]) < len(firsts):
            return None
        # While its next value is worked out, the phi is a symbol. What is learnt meanwhile is then forgotten.
        # One level down all the loop's phis are symbols, or those that feed each other would take exponential time.
        sizes = len(self._evolutions), len(self._trips), len(self._facts)
        for each in loop.header.phis if loop in self._stepping else [phi]:
            self._evolutions.setdefault(each, _symbol(each))
        self._stepping.append(loop)
        following = self.of(nexts[0], loop.latches[0])
        self._stepping.pop()
        self._forget_since(sizes)
        step = following.form - Form.of(phi)
        if not self.is_invariant(step, loop):
            return None
        first = self.of(firsts[0], loop.header)
        form = first.form + step * Form.of(self.index(loop))
        return Evolution(
            form, strongest(first.assumptions + following.assumptions), first.is_exact and following.is_exact
        )

    def _after_guarded_loop(self, phi: Node) -> Evolution | None:
        """Where a loop's exit meets the edge that skips the loop, assume that it is not skipped."""
        guard = self.loops.dominators.parent[phi.block.id]
        if len(phi.inputs) != 2 or guard not in phi.block.preds or guard.terminator.op != ops.BRANCH:
            return None
        way = 1 - phi.block.preds.index(guard)
        if self.loops.depth(phi.block.preds[way]) <= self.loops.depth(phi.block):
            return None
        entered = self.conditions_for(guard.terminator.inputs[0], guard.succs[1] is phi.block, guard)
        found = self.of(phi.inputs[way], phi.block)
        if entered is None or not all(self.is_invariant(condition, self.root) for condition in entered):
            return None
        if any(self.varies(x, self._loop_of(phi.block.preds[way])) for x in found.form.symbols()):
            return None
        return Evolution(found.form, strongest(found.assumptions + entered), found.is_exact)

    def _forget_since(self, sizes: tuple[int, int, int]) -> None:
        while len(self._evolutions) > sizes[0]:
            self._evolutions.popitem()
        while len(self._trips) > sizes[1]:
            self._trips.popitem()
        while len(self._facts) > sizes[2]:
            self._facts.popitem()

    def _loop_of(self, block: Block) -> Loop:
        loop = self.loops.innermost[block.id]
        assert loop is not None, block
        return loop

    # Trip counts.

    def trips(self, loop: Loop) -> Trips | None:
        """The count by the loop's own test: the last that can be counted, and for choice not one that is a check."""
        if loop not in self._trips:
            self._trips[loop] = found = None
            sizes = len(self._evolutions), len(self._trips), len(self._facts)
            exits = self.regular_exits(loop)[::-1]
            for block in [x for x in exits if not self.is_check(x)] or exits:
                found = found or self.trips_by(block)
            self._forget_since(sizes)
            self._trips[loop] = found
        return self._trips[loop]

    def regular_exits(self, loop: Loop) -> list[Block]:
        """The blocks that every whole trip passes through once, and whose branch may leave the loop."""
        loops, found = self.loops, []
        for block in loop.own_blocks:
            if block.terminator.op == ops.BRANCH and not all(loops.contains(loop, succ) for succ in block.succs):
                if all(loops.dominators.dominates(block, latch) for latch in loop.latches):
                    found.append(block)
        return found

    def staying_tests(self, block: Block) -> list[tuple[Node, Comparison]]:
        """The comparisons that must hold for one of the `regular_exits` not to leave, each with its node."""
        stays_if = self.loops.contains(self._loop_of(block), block.succs[0])
        facts = consequences(block.terminator.inputs[0], int(stays_if))
        return [(fact.condition, fact.comparison()) for fact in facts if _is_comparison(fact.condition)]

    def trips_by(self, block: Block) -> Trips | None:
        """The count by one of the `regular_exits`."""
        for test, comparison in self.staying_tests(block):
            found = self._count(block, test, comparison)
            if found is not None:
                return found
        return None

    def is_check(self, block: Block) -> bool:
        """Whether a block's exit from its loop is a failure that is not expected to happen."""
        return is_failure(block, int(self.loops.contains(self._loop_of(block), block.succs[0])))

    def _whole_trips(self, loop: Loop) -> Trips | None:
        """The count, if nothing else ends the loop without leaving the nest."""
        trips = self.trips(loop)
        if trips is None or trips.test is not trips.exit.terminator.inputs[0]:
            return None
        for block in loop.blocks():
            for succ in block.succs if block is not trips.exit else []:
                if self.loops.contains(self.root, succ) and not self.loops.contains(loop, succ):
                    return None
        return trips

    def _count(self, block: Block, test: Node, comparison: Comparison) -> Trips | None:
        """The first trip on which a comparison fails, as the gap between its operands closes."""
        op, left, right = comparison
        loop = self._loop_of(block)
        index, low, high = self.index(loop), self.of(left, block), self.of(right, block)
        closing = (low.form - high.form).coefficient(index)
        if op == ops.EQ or closing.terms or not (self.is_affine(low.form, loop) and self.is_affine(high.form, loop)):
            return None
        step = closing.constant
        if op == ops.NE:
            gap = high.form - low.form if step > 0 else low.form - high.form
            distance, in_range = _reading(_wrapping(gap.without(index), [], left.type), left.type, False)
            step = abs(step)
        else:
            distance, in_range = _difference(op, low, high, left.type)
            distance = distance.without(index) + step
        last = self._quotient(distance, step) if step > 0 else None
        if last is None:
            return None
        needed = [distance, *[x.without(index) for x in in_range], *[x.substituted(index, last) for x in in_range]]
        if op == ops.NE:
            needed.append(last * step - distance)
        if step > 1:
            needed.append(Form((1 << 64) - 1) - distance)
        facts = self._facts_on_entry(loop)
        needed = facts.unproved([distance]) + facts.given([distance, *_bounds_of_quotient(last)]).unproved(needed)
        assumptions = strongest(low.assumptions + high.assumptions + facts.assumptions + needed)
        return None if any(x.is_constant for x in assumptions) else Trips(block, test, last, assumptions)

    def _quotient(self, numerator: Form, divisor: int) -> Form | None:
        """A form divided by a constant and rounded down, if that can be expressed."""
        exact = numerator.divided_by(divisor)
        if exact is not None or not self.is_invariant(numerator, self.root):
            return exact
        if (numerator, divisor) not in self._quotients:
            self._variable_count += 1
            self._quotients[numerator, divisor] = Quotient(-self._variable_count, numerator, divisor)
        return Form.of(self._quotients[numerator, divisor])

    # Facts and conditions.

    def facts(self, block: Block) -> Facts:
        """What holds in a block of the nest: the ranges of the indices, and the tests on the way there."""
        chain, parent = [block], self.loops.dominators.parent
        while chain[-1] not in self._facts and chain[-1] is not self.root.header:
            chain.append(parent[chain[-1].id])
        for below in reversed(chain):
            if below not in self._facts:
                self._facts[below] = self._derive_facts(below)
        return self._facts[block]

    def facts_ahead(self) -> Facts:
        """What holds as the nest is entered."""
        facts = self._facts_ahead
        if facts is None:
            chain, parent = [self.root.header], self.loops.dominators.parent
            while len(chain) <= MOST_GUARDS and parent[chain[-1].id] is not NOWHERE:
                chain.append(parent[chain[-1].id])
            facts = self._facts_ahead = Facts()
            for block in reversed(chain[:-1]):
                facts = self._facts_ahead = self._with_guard(facts, block)
        return facts

    def _derive_facts(self, block: Block) -> Facts:
        loop = self._loop_of(block)
        if block is not loop.header:
            return self._facts_from_dominator(block)
        facts, trips = self._facts_on_entry(loop), self.trips(loop)
        if trips is None:
            return facts.inside(self.index(loop), None)
        facts = facts.assuming(trips.assumptions).given(_bounds_of_quotient(trips.last))
        return facts.inside(self.index(loop), trips.last)

    def _facts_on_entry(self, loop: Loop) -> Facts:
        return self.facts_ahead() if loop is self.root else self._facts_from_dominator(loop.header)

    def _facts_from_dominator(self, block: Block) -> Facts:
        """What holds as a block is first entered. The facts inside a loop that has ended are dropped."""
        above = self.loops.dominators.parent[block.id]
        if self.loops.contains(self._loop_of(above), block):
            return self._with_guard(self.facts(above), block)
        ended = self._loop_of(above)
        while ended.parent is not None and not self.loops.contains(ended.parent, block):
            ended = ended.parent
        return self._facts_on_entry(ended)

    def _facts_about(self, form: Form) -> Facts:
        """What holds wherever a value of this form is computed."""
        headers = [index.loop.header for index in form.indices() if index.loop is not None]
        return self.facts(headers[-1]) if headers else self.facts_ahead()

    def _with_guard(self, facts: Facts, block: Block) -> Facts:
        """Add what is learnt on the edge from a block's dominator, if that is the only way in."""
        dominators = self.loops.dominators
        guard = dominators.parent[block.id]
        if guard.terminator.op != ops.BRANCH or len(facts.conditions) > MOST_FACTS:
            return facts
        if any(pred.id >= len(dominators.rank) for pred in block.preds):  # another loop's change has added it
            return facts
        if not all(pred is guard or dominators.dominates(block, pred) for pred in block.preds):
            return facts
        for fact in consequences(guard.terminator.inputs[0], int(block is guard.succs[0])):
            if _is_comparison(fact.condition):
                facts = facts.given(self._implied_by(fact.comparison(), guard, facts))
        return facts

    def _implied_by(self, comparison: Comparison, block: Block, facts: Facts) -> list[Form]:
        """The conditions that follow from a comparison's holding, with no new assumptions."""
        op, left, right = comparison
        x, y = self.of(left, block), self.of(right, block)
        if not all(map(facts.proves, x.assumptions + y.assumptions)):
            return []
        implied = []
        if op in (ops.ULT, ops.ULE) and x.is_exact and not facts.unproved([y.form, *_reading(y, left.type, True)[1]]):
            implied.append(x.form)  # as unsigned, a negative value would be above `right`
        gap, in_range = _difference(op, x, y, left.type)
        if facts.given(implied).unproved(in_range):
            return implied
        if op == ops.NE:
            return [gap - 1] if facts.proves(gap) else [-gap - 1] if facts.proves(-gap) else []
        return [gap, -gap] if op == ops.EQ else [*implied, gap]

    def proves(self, conditions: list[Form], block: Block) -> bool:
        """Whether conditions hold in a block, with no assumptions."""
        facts = self.facts(block)
        return not facts.assumptions and not facts.unproved(conditions)

    def never_wraps(self, sum_: Node, block: Block) -> bool:
        """Whether a sum, as it is used in a block, has no signed wrap."""
        terms = [self.of(x, block) for x in sum_.inputs]
        (x, x_needs), (y, y_needs) = [_reading(term, sum_.type, True) for term in terms]
        in_range = [x + y + (sum_.type.mask >> 1) + 1, Form(sum_.type.mask >> 1) - x - y]
        return self.proves(terms[0].assumptions + terms[1].assumptions + x_needs + y_needs + in_range, block)

    def conditions_for(self, test: Node, verdict: bool, block: Block) -> list[Form] | None:
        """Conditions under which a test in a block has this verdict, if it is made of comparisons of integers."""
        found: list[Form] = []
        facts = consequences(test, int(verdict))
        for fact in facts:
            if _is_comparison(fact.condition):
                op, left, right = fact.comparison()
                x, y = self.of(left, block), self.of(right, block)
                gap, in_range = _difference(op, x, y, left.type)
                found += x.assumptions + y.assumptions + in_range
                if op == ops.NE:
                    found.append(gap - 1 if self._is_likely_positive(gap, block) else -gap - 1)
                else:
                    found += [gap, -gap] if op == ops.EQ else [gap]
            else:
                parts = [part.condition for part in consequences(fact.condition, fact.value)[1:]]
                if not parts or not all(any(other.condition is part for other in facts) for part in parts):
                    return None
        return strongest(found)

    def _is_likely_positive(self, form: Form, block: Block) -> bool:
        """Whether it is more likely so than negative, on the guess that symbols are large and positive."""
        invariant = [factor for monomial, factor in form.terms.items() if not Form(0, {monomial: 1}).indices()]
        return invariant[-1] > 0 if invariant else self.facts(block).proves(form) or form.constant > 0

    def ahead(self, conditions: list[Form], block: Block | None = None) -> list[Form] | None:
        """Invariant conditions under which these hold on every trip, less those that are known to hold already.

        With a block, they need hold only when that runs. Gives None if they cannot be tested, or would surely fail.
        """
        found: list[Form] = []
        pending: list[tuple[Form, Block | None]] = [(condition, block) for condition in strongest(conditions)]
        for condition, place in pending:
            facts = None if place is None else self.facts(place)
            if facts is None or not all(index in facts.bounds for index in condition.indices()):
                facts = self._facts_about(condition)
            least = facts.lowest(condition, found)
            if least is None:
                return None
            found.append(least)
            if condition.indices():  # the bounds that were used rest on these, which must hold without their help
                pending += [(x, None) for x in facts.assumptions if (x, None) not in pending]
        found = self.facts_ahead().unproved(found)
        return found if all(x.terms and self.is_invariant(x, self.root) for x in found) else None


def _is_counted_in(type_: Type) -> bool:
    return type_ is PTR or (type_.is_integer and type_ is not I1 and type_.bits <= 64)


def _is_comparison(node: Node) -> bool:
    return node.op in INTEGER_COMPARISONS and _is_counted_in(node.inputs[0].type)


def _symbol(node: Node) -> Evolution:
    return Evolution(Form.of(node), [], True)


def _wrapping(form: Form, assumptions: list[Form], type_: Type) -> Evolution:
    """The evolution of a value that may wrap. Its coefficients matter only modulo the size of the type."""
    mask, bits = type_.mask, type_.bits
    terms = {monomial: signed(factor & mask, bits) for monomial, factor in form.terms.items() if factor & mask}
    return Evolution(Form(signed(form.constant & mask, bits), terms), assumptions, not terms)


def _reading(value: Evolution, type_: Type, is_signed: bool) -> tuple[Form, list[Form]]:
    """The form of a value that is read as signed or as unsigned, and the conditions for the two to be equal."""
    form, least = value.form, ~(type_.mask >> 1) if is_signed else 0
    if value.is_exact and is_signed:
        return form, []
    if form.constant < least and all(isinstance(x, Index) for x in form.variables()):
        if form.is_constant or type_.bits < 32:  # a wider counter that starts below zero is not read until it is above
            form += 1 << type_.bits
    elif value.is_exact:
        return form, strongest([form])
    return form, strongest([form - least, Form(least + type_.mask) - form])


def _difference(op: int, left: Evolution, right: Evolution, type_: Type) -> tuple[Form, list[Form]]:
    """A form that is at least zero just when an ordering holds, given the conditions that come with it.

    For an equality, it is the right operand less the left.
    """
    is_signed = op != ops.ULT and op != ops.ULE
    (x, x_needs), (y, y_needs) = _reading(left, type_, is_signed), _reading(right, type_, is_signed)
    return y - x - int(op == ops.SLT or op == ops.ULT), x_needs + y_needs


def _bounds_of_quotient(last: Form) -> list[Form]:
    """The conditions that define the quotient in a trip count, if it has one."""
    for quotient in last.variables():
        if isinstance(quotient, Quotient):
            remainder = quotient.numerator - Form.of(quotient) * quotient.divisor
            return [remainder, Form(quotient.divisor - 1) - remainder]
    return []
