"""Linear sums of integers in exact arithmetic, for what is proved about a function's counted loops."""

from typing import NamedTuple

from lowtide.builder.instructions import Operand
from lowtide.builder.unit import BasicBlock
from lowtide.ir.types import Type


class CountedLoop(NamedTuple):
    """A loop whose index goes from `first` towards `last`, and has not reached it wherever `inside` dominates."""

    first: Operand
    last: Operand
    step: int
    is_signed: bool
    inside: BasicBlock

    @property
    def ascends(self) -> bool:
        return self.step > 0


class Term:
    """An integer that is no sum of others. Every integer here is taken as signed."""

    def __init__(self, number: int, low: int, high: int) -> None:
        self.number = number  # its bounds have only terms with lower numbers
        self.low = low
        self.high = high
        self.at_least: list[tuple[Sum, BasicBlock | None]] = []  # each with the block from which on it holds
        self.at_most: list[tuple[Sum, BasicBlock | None]] = []


class Sum:
    """A constant plus multiples of some terms, with the least and the most that it can be."""

    __slots__ = ("constant", "high", "low", "terms")

    def __init__(self, constant: int, terms: dict[Term, int] | None = None) -> None:
        self.constant = self.low = self.high = constant
        self.terms = terms or {}
        for term, n in self.terms.items():
            self.low += n * (term.low if n > 0 else term.high)
            self.high += n * (term.high if n > 0 else term.low)

    def plus(self, other: "Sum", times: int = 1) -> "Sum":
        terms = dict(self.terms)
        for term, n in other.terms.items():
            terms[term] = terms.get(term, 0) + times * n
            if not terms[term]:
                del terms[term]
        return Sum(self.constant + times * other.constant, terms)

    def shifted(self, amount: int) -> "Sum":
        return Sum(self.constant + amount, self.terms)

    def substituted(self, term: Term, value: "Sum") -> "Sum":
        rest = Sum(self.constant, {other: n for other, n in self.terms.items() if other is not term})
        return rest.plus(value, self.terms.get(term, 0))

    def fits(self, type_: Type) -> bool:
        return -(1 << type_.bits - 1) <= self.low and self.high < 1 << type_.bits - 1
