"""Dependence analysis: on which pairs of trips may two accesses of a nest touch the same byte?

The difference of the two addresses is a form in two sets of indices. It is split into dimensions, which leaves
linear conditions, and a question about distances is then whether those can all hold. Accesses through different
pointers are not analysed: `extent` gives the ranges for a test at run time.

Note [Recovering dimensions]
`a[i*n + j]` is not linear in its unknowns. But a difference `n*rows + columns` can be zero only for the few values of
`rows` that the range of `columns` allows: just zero, if `columns` lies strictly between `-n` and `n`. Each value is one
case, and is linear. Any choice of `n` is sound, since the range is proved, or else is handed back as assumptions.
"""

from math import gcd
from typing import Final

from lowtide.analysis.evolution import ScalarEvolution
from lowtide.analysis.forms import Form, Index, Monomial
from lowtide.analysis.inequalities import Facts, may_all_hold, strongest
from lowtide.ir.graph import Node
from lowtide.ir.types import PTR

MOST_CASES: Final = 5
LEAST_ROW: Final = 8  # a constant stride is a row's if it is so many times the next
LARGEST_SPAN: Final = 1 << 62  # within which addresses that differ as integers also differ modulo 2**64

# How many trips of one loop the second access may come after the first: the least and the most, or None for no limit.
Distance = tuple[int | None, int | None]
LATER: Final[Distance] = (1, None)
SAME: Final[Distance] = (0, 0)
EARLIER: Final[Distance] = (None, -1)
ANY: Final[Distance] = (None, None)


class Reference:
    """An access of `size` bytes at an affine address, inside the loops of `indices`, which are outermost first.

    It runs only where the facts hold. Whoever uses an answer about it must see to those facts' assumptions.
    """

    __slots__ = ("address", "facts", "indices", "size")

    def __init__(self, address: Form, size: int, indices: list[Index], facts: Facts) -> None:
        self.address = address
        self.size = size
        self.indices = indices
        self.facts = facts

    @property
    def pointer(self) -> Node | None:
        """The pointer that its address is derived from."""
        return next((symbol for symbol in self.address.symbols() if symbol.type is PTR), None)

    def extent(self, assumed: list[Form], depth: int = 0) -> tuple[Form, Form] | None:
        """The first byte that it may touch in the loops that are at least so deep, and the one after the last."""
        low, high = self.facts.lowest(self.address, assumed, depth), self.facts.highest(self.address, assumed, depth)
        return None if low is None or high is None else (low, high + self.size)


class Dependence:
    """When two references may touch the same byte, provided that the `assumptions` hold.

    `indices` are those of the loops around both, less the outer ones in which they were taken to be on one trip.
    """

    def __init__(
        self, indices: list[Index], gaps: list[Form], cases: list[list[Form]], assumptions: list[Form]
    ) -> None:
        self.indices = indices
        self.assumptions = assumptions  # they have no indices
        self._gaps = gaps  # for each loop, the second reference's trip less the first's
        self._cases = cases  # the references meet only where all the conditions of some case hold
        self._answers: dict[tuple[Distance, ...], bool] = {}

    def may_have(self, distances: list[Distance]) -> bool:
        """Whether they may meet at these distances in the outermost loops, and any in the rest."""
        key = tuple(distances)
        if key not in self._answers:
            asked = []
            for gap, (least, most) in zip(self._gaps, distances, strict=False):
                if least is not None:
                    asked.append(gap - least)
                if most is not None:
                    asked.append(-gap + most)
            self._answers[key] = any(may_all_hold(case + asked) for case in self._cases)
        return self._answers[key]

    def directions(self) -> list[list[Distance]]:
        """The direction vectors, in which each loop has one of LATER, SAME and EARLIER."""
        found: list[list[Distance]] = [[]] if self.may_have([]) else []
        for _ in self.indices:
            found = [[*start, way] for start in found for way in (LATER, SAME, EARLIER) if self.may_have([*start, way])]
        return found


def dependence(evolution: ScalarEvolution, first: Reference, second: Reference, fixed: int = 0) -> Dependence:
    """Analyse two references that are on the same trip of their `fixed` outermost loops."""
    copies = {index: evolution.new_index(index.depth) for index in second.indices[fixed:]}
    shared = [x for x, y in zip(first.indices[fixed:], second.indices[fixed:], strict=False) if x is y]
    facts = _with_domain(evolution, _with_domain(evolution, Facts(), first, {}), second, copies)
    difference = first.address - _renamed(second.address, copies)
    splitter = _Splitter(facts)
    cases = splitter.cases(difference, 1 - first.size, second.size - 1)
    gaps = [Form.of(copies[index]) - Form.of(index) for index in shared]
    systems = [strongest(case + facts.conditions) for case in cases]
    return Dependence(shared, gaps, systems, strongest(splitter.assumed))


def _renamed(form: Form, copies: dict[Index, Index]) -> Form:
    for index in form.indices():
        if index in copies:
            form = form.substituted(index, Form.of(copies[index]))
    return form


def _with_domain(evolution: ScalarEvolution, facts: Facts, reference: Reference, copies: dict[Index, Index]) -> Facts:
    """Add the trips on which a reference runs. A fact about a value that varies would differ between two trips."""
    for index in reference.indices:
        first, last = reference.facts.bounds[index]
        if copies.get(index, index) not in facts.bounds:
            is_known = last is not None and _is_steady(evolution, last)
            facts = facts.inside(
                copies.get(index, index), _renamed(last, copies) if last and is_known else None, _renamed(first, copies)
            )
    conditions = [x for x in reference.facts.conditions if all(index in reference.indices for index in x.indices())]
    return facts.given([_renamed(x, copies) for x in conditions if _is_steady(evolution, x)])


def _is_steady(evolution: ScalarEvolution, form: Form) -> bool:
    return not any(evolution.varies(symbol, evolution.root) for symbol in form.symbols())


class _Splitter:
    """Splits a difference of addresses into dimensions. See Note [Recovering dimensions]."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self.assumed: list[Form] = []

    def cases(self, difference: Form, least: int, most: int) -> list[list[Form]]:
        """Sets of conditions, of which one holds whenever the difference is between these bounds."""
        unit = gcd(*difference.terms.values()) or 1
        least += (difference.constant - least) % unit
        most -= (most - difference.constant) % unit
        if least > most:
            return []
        whole = [[difference - least, -difference + most]]
        stride = _symbolic_stride(difference) or _constant_stride(difference)
        if stride is None:
            return whole
        rows = _quotient(difference, stride)
        columns, assumed = difference - rows * stride, [stride - 1]
        if columns.degree >= difference.degree > 1 and len(columns.terms) >= len(difference.terms):
            return whole
        highest_row = self._most_strides(-columns + most, stride, assumed)
        lowest_row = self._most_strides(columns - least, stride, assumed)
        if highest_row is None or lowest_row is None or highest_row + lowest_row >= MOST_CASES:
            return whole
        for side in (difference, -difference) if stride.terms else ():
            bound = self._facts.highest(side, assumed)
            if bound is not None:
                assumed.append(-bound + LARGEST_SPAN)
        self.assumed += self._facts.unproved(assumed)
        found = []
        for row in range(-lowest_row, highest_row + 1):
            found += [[rows - row, -rows + row, *case] for case in self.cases(columns + stride * row, least, most)]
        return found

    def _most_strides(self, form: Form, stride: Form, assumed: list[Form]) -> int | None:
        """The likely greatest value of `form // stride`. The condition for that is added to `assumed`."""
        greatest = self._facts.highest(form, assumed)
        if greatest is None:
            return None
        guess = _quotient(greatest, stride).constant if stride.terms else greatest.constant // stride.constant
        for count in range(guess - 1, guess + 2):
            condition = stride * (count + 1) - greatest - 1
            # Symbols are likely to be positive, and to be large beside any constant but a row's size.
            has_room = stride.is_constant and 2 * condition.constant >= stride.constant
            is_likely = has_room or any(factor > 0 for factor in condition.terms.values())
            if self._facts.proves(condition) or (is_likely and not self._facts.proves(-condition - 1)):
                assumed.append(condition)
                return count
        return None


def _leading(form: Form) -> Monomial:
    """The first of a form's terms of the highest degree."""
    return max(form.terms, key=len)


def _symbolic_stride(difference: Form) -> Form | None:
    """The likely size of the outermost dimension, if that is not a constant.

    It leads with the longest product of symbols that multiplies an index. Of the strides that do so, the innermost
    loop's is taken, since an outer loop's may be that of a diagonal.
    """
    strides = [difference.coefficient(index) for index in difference.indices()]
    strides = [stride for stride in strides if stride.terms and not stride.indices()]
    if not strides:
        return None
    leading = max(map(_leading, strides), key=len)
    stride = [stride for stride in strides if leading in stride.terms][-1]
    unit = gcd(*[factor for monomial, factor in difference.terms.items() if _divided(monomial, leading) is not None])
    scaled = (stride * unit).divided_by(stride.terms[leading])
    return Form(0, {leading: unit}) if scaled is None else scaled


def _constant_stride(difference: Form) -> Form | None:
    """The least of the large strides, if some are much larger than others."""
    if difference.degree > 1:
        return None
    sizes = sorted({abs(difference.coefficient(index).constant) for index in difference.indices()}, reverse=True)
    for larger, smaller in zip(sizes, sizes[1:], strict=False):
        if larger >= LEAST_ROW * smaller:
            return Form(larger)
    return None


def _divided(monomial: Monomial, divisor: Monomial) -> Monomial | None:
    """One product of variables divided by another, if it has all of that one's factors."""
    rest = list(monomial)
    for variable in divisor:
        if variable not in rest:
            return None
        rest.remove(variable)
    return tuple(rest)


def _quotient(form: Form, stride: Form) -> Form:
    """About `form / stride`: each term that the stride's leading one divides, with its coefficient rounded."""
    leading = _leading(stride) if stride.terms else ()
    unit, quotient = stride.terms.get(leading, stride.constant), Form()
    for monomial, factor in form.terms.items():
        rest, times = _divided(monomial, leading), (2 * factor + unit) // (2 * unit)
        if rest is not None and times:
            quotient += Form(0, {rest: times}) if rest else Form(times)
    return quotient
