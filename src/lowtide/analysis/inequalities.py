"""Reason about conditions on forms: whether some can all hold, what follows from them, and how low a form can be.

The solver is Fourier-Motzkin elimination, with each product of variables taken as one more unknown. It gives up
on a large system, so a question takes bounded time, and its answers err only towards "it may be so".
"""

from math import gcd
from typing import Final

from lowtide.analysis.bits import possible_bits
from lowtide.analysis.forms import ZERO, Form, Index, Monomial, Quotient, Variable
from lowtide.ir import ops
from lowtide.ir.graph import Node

MOST_CONDITIONS: Final = 120
LARGEST_COUNT: Final = (1 << 64) - 1

Interval = tuple[int, int]  # the least and the greatest


def natural_interval(variable: Variable) -> Interval:
    """The values that a variable may have, by its type and its bits."""
    if isinstance(variable, Node):
        greatest = (variable.inputs[0] if variable.op == ops.SEXT else variable).type.mask >> 1
        bits = possible_bits(variable) if variable.type.is_integer else variable.type.mask
        return (0, bits) if bits <= greatest else (~greatest, greatest)
    return 0, LARGEST_COUNT // variable.divisor if isinstance(variable, Quotient) else LARGEST_COUNT


def interval_of(form: Form, known: dict[Variable, Interval]) -> Interval:
    """The values that a form may have. Variables that are not in `known` are added, with their natural intervals."""
    least = greatest = form.constant
    for monomial, factor in form.terms.items():
        low = high = factor
        for variable in monomial:
            if variable not in known:
                known[variable] = natural_interval(variable)
            first, last = known[variable]
            if low == high:
                low, high = (low * first, low * last) if (low > 0) == (first <= last) else (low * last, low * first)
            else:
                ends = [low * first, low * last, high * first, high * last]
                low, high = min(ends), max(ends)
        least, greatest = least + low, greatest + high
    return least, greatest


def tightened(condition: Form) -> Form:
    """The same condition on integers, with the least coefficients."""
    divisor = 0
    for factor in condition.terms.values():
        if factor == 1 or factor == -1:
            return condition
        divisor = gcd(divisor, factor)
    return condition if divisor < 2 else condition.divided_by(divisor) or condition


def strongest(conditions: list[Form]) -> list[Form]:
    """Equivalent conditions, of which no two differ only by a constant and none is plainly true."""
    if not conditions:
        return []
    found: dict[frozenset[tuple[Monomial, int]], Form] = {}
    for condition in conditions:
        if condition.terms or condition.constant < 0:
            condition = tightened(condition)
            rival = found.setdefault(condition.key(), condition)
            if condition.constant < rival.constant:
                found[condition.key()] = condition
    return list(found.values())


def may_all_hold(conditions: list[Form]) -> bool:
    """False only if no integers satisfy all the conditions."""
    while True:
        conditions = strongest(conditions)
        above: dict[Monomial, int] = {}  # how many conditions bound each unknown from above
        below: dict[Monomial, int] = {}
        for condition in conditions:
            if not condition.terms:
                return False
            for monomial, factor in condition.terms.items():
                counts = below if factor > 0 else above
                counts[monomial] = counts.get(monomial, 0) + 1
        if not conditions or len(conditions) > MOST_CONDITIONS:
            return True
        # An unknown that is bounded on one side only can always satisfy the conditions that have it.
        free = above.keys() ^ below.keys()
        bounded = [x for x in conditions if free.isdisjoint(x.terms)] if free else conditions
        if len(bounded) == len(conditions):
            conditions = _eliminated(conditions, _best_to_eliminate(conditions, above, below))
        else:
            conditions = bounded


def _best_to_eliminate(conditions: list[Form], above: dict[Monomial, int], below: dict[Monomial, int]) -> Monomial:
    """The unknown that adds the fewest conditions. One whose coefficients are all one loses nothing, and goes first."""
    costs = {monomial: count * below[monomial] for monomial, count in above.items()}
    for condition in conditions:
        for monomial, factor in condition.terms.items():
            if abs(factor) > 1:
                costs[monomial] += MOST_CONDITIONS
    return min(costs, key=costs.__getitem__)


def _eliminated(conditions: list[Form], unknown: Monomial) -> list[Form]:
    """The conditions without one unknown: each of its lower bounds must be at most each of its upper bounds."""
    kept = [x for x in conditions if unknown not in x.terms]
    uppers = [x for x in conditions if x.terms.get(unknown, 0) < 0]
    for lower in conditions:
        factor = lower.terms.get(unknown, 0)
        if factor > 0:
            kept += [(upper * factor).plus(lower, -upper.terms[unknown]) for upper in uppers]
    return kept


class Facts:
    """The conditions that hold at some place in a nest, provided that the `assumptions` do. It is immutable."""

    __slots__ = ("_intervals", "assumptions", "bounds", "conditions")

    def __init__(self) -> None:
        self.conditions: list[Form] = []
        self.assumptions: list[Form] = []
        self.bounds: dict[Index, tuple[Form, Form | None]] = {}  # each index's first value here, and its last
        self._intervals: dict[Variable, Interval] = {}

    def _copy(self) -> "Facts":
        facts = Facts()
        facts.conditions, facts.assumptions = list(self.conditions), self.assumptions
        facts.bounds, facts._intervals = dict(self.bounds), dict(self._intervals)
        return facts

    def given(self, conditions: list[Form]) -> "Facts":
        """These facts and some more."""
        if not conditions:
            return self
        facts = self._copy()
        for condition in conditions:
            if condition.terms:
                facts._learn(tightened(condition))
        return facts

    def assuming(self, assumptions: list[Form]) -> "Facts":
        """These facts and some more, which then become assumptions of whatever is proved from them."""
        facts = self.given(assumptions)
        if assumptions:
            facts.assumptions = strongest(self.assumptions + assumptions)
        return facts

    def inside(self, index: Index, last: Form | None, first: Form = ZERO) -> "Facts":
        """The facts within a loop whose index runs from `first` to `last`, which may be unknown."""
        facts = self._copy()
        facts.conditions.append(Form.of(index) - first)
        if last is not None:
            facts._learn(last - Form.of(index))
        facts.bounds[index] = first, last
        return facts

    def _learn(self, condition: Form) -> None:
        """Add a condition, and tighten the interval or the index's bound that it bears on."""
        self.conditions.append(condition)
        if len(condition.terms) == 1 and condition.degree == 1:
            [((variable,), factor)] = condition.terms.items()
            low, high = self._intervals.get(variable) or natural_interval(variable)
            limit = condition.constant
            self._intervals[variable] = (max(low, -limit), high) if factor > 0 else (low, min(high, limit))
        for index in condition.indices()[-1:]:
            if index in self.bounds:
                first, last = self.bounds[index]
                gain = condition - (Form.of(index) - first)
                if gain.is_constant and gain.constant < 0:
                    self.bounds[index] = first - gain, last
                elif last is not None and (gain := condition - (last - Form.of(index))).is_constant:
                    self.bounds[index] = first, last + min(gain.constant, 0)

    def interval(self, form: Form) -> Interval:
        return interval_of(form, self._intervals)

    def proves(self, condition: Form) -> bool:
        """Whether a condition follows from the facts."""
        least, greatest = self.interval(condition)
        if least >= 0 or greatest < 0:
            return least >= 0
        for known in self.conditions:
            if known.constant <= condition.constant and known.terms == condition.terms:
                return True
        return not may_all_hold(self.bearing_on([-condition - 1]))

    def unproved(self, conditions: list[Form]) -> list[Form]:
        """Those of some conditions that do not follow from the facts."""
        return [condition for condition in strongest(conditions) if not self.proves(condition)]

    def bearing_on(self, conditions: list[Form]) -> list[Form]:
        """The conditions, the facts that are linked to them by their unknowns, and the intervals of all those."""
        found, others = list(conditions), self.conditions
        unknowns: dict[Monomial, int] = {}  # as an ordered set
        for condition in found:
            count = len(unknowns)
            unknowns |= condition.terms
            if len(unknowns) > count:
                pending, others, known = others, [], unknowns.keys()
                for other in pending:
                    (others if known.isdisjoint(other.terms) else found).append(other)
        for monomial in unknowns:
            least, greatest = self.interval(Form(0, {monomial: 1}))
            found += [Form(-least, {monomial: 1}), Form(greatest, {monomial: -1})]
        return found

    def lowest(self, form: Form, assumed: list[Form], depth: int = 0) -> Form | None:
        """A lower bound of a form over all trips of the loops that are at least so deep, free of their indices.

        Where the sign of a stride is unknown, the likelier is taken, and that condition is added to `assumed`.
        """
        while (indices := form.indices()) and indices[-1].depth >= depth:
            index = indices[-1]
            stride = form.coefficient(index)
            if index not in self.bounds or stride.has(index):
                return None
            rises = self._sign_of(stride, assumed, depth)
            first, last = self.bounds[index]
            end = first if rises else last
            if rises is None or end is None:
                return None
            form = form.substituted(index, end)
        return form

    def highest(self, form: Form, assumed: list[Form], depth: int = 0) -> Form | None:
        """The upper bound that matches `lowest`."""
        negated = self.lowest(-form, assumed, depth)
        return None if negated is None else -negated

    def _sign_of(self, stride: Form, assumed: list[Form], depth: int) -> bool | None:
        """True if it is never negative, and False if it is never positive."""
        if self.proves(stride):
            return True
        if self.proves(-stride):
            return False
        rises = stride.terms[max(stride.terms, key=len)] > 0
        least = self.lowest(stride if rises else -stride, assumed, depth)
        if least is None:
            return None
        assumed.append(least)
        return rises
