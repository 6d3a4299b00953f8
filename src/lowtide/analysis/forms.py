"""Polynomials with integer coefficients, which are the language of scalar evolution and dependence analysis.

Their arithmetic is that of the integers, and never wraps. A variable is one of three things:

    a Node        its value, read as signed. This is called a symbol
    an Index      the number of a loop's current trip, from zero
    a Quotient    a trip count that is no polynomial, as when a counter steps by two

A condition is a form too: it holds when the form is at least zero.
"""

from typing import Final

from lowtide.analysis.loops import Loop
from lowtide.ir.graph import Node


class Index:
    """The number of a loop's current trip. A loop that a transformation makes has no `loop` in the graph."""

    __slots__ = ("depth", "id", "loop")

    def __init__(self, id_: int, depth: int, loop: Loop | None = None) -> None:
        self.id = id_  # negative, so that it is no node's
        self.depth = depth  # its bounds may have only indices of a lesser depth
        self.loop = loop

    def __repr__(self) -> str:
        return f"t{-self.id}" if self.loop is None else f"t.{self.loop.header}"


class Quotient:
    """`numerator // divisor`. The numerator has no index, and fits in 64 unsigned bits if its loop is entered."""

    __slots__ = ("divisor", "id", "numerator")

    def __init__(self, id_: int, numerator: "Form", divisor: int) -> None:
        self.id = id_
        self.numerator = numerator
        self.divisor = divisor

    def __repr__(self) -> str:
        return f"(({self.numerator}) / {self.divisor})"


Variable = Node | Index | Quotient
Monomial = tuple[Variable, ...]  # a product, in the order of the ids


class Form:
    """An immutable polynomial: `constant`, plus each monomial of `terms` times its coefficient, which is not zero.

    It remembers the lists that it gives, so those must not be changed.
    """

    __slots__ = ("_indices", "_key", "_symbols", "constant", "terms")

    def __init__(self, constant: int = 0, terms: dict[Monomial, int] | None = None) -> None:
        self.constant = constant
        self.terms: dict[Monomial, int] = {} if terms is None else terms
        self._symbols: list[Node] | None = None
        self._indices: list[Index] | None = None
        self._key: frozenset[tuple[Monomial, int]] | None = None

    @staticmethod
    def of(variable: Variable) -> "Form":
        return Form(0, {(variable,): 1})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Form) and self.constant == other.constant and self.terms == other.terms

    def __hash__(self) -> int:
        return hash(self.key()) ^ hash(self.constant)

    def key(self) -> frozenset[tuple[Monomial, int]]:
        """What it shares with the forms that differ from it only by a constant."""
        key = self._key
        if key is None:
            key = self._key = frozenset(self.terms.items())
        return key

    def __repr__(self) -> str:
        parts = []
        for monomial, factor in self.terms.items():
            names = [f"v{x.id}" if isinstance(x, Node) else repr(x) for x in monomial]
            parts.append("*".join(names if factor == 1 else [str(factor), *names]))
        if self.constant or not parts:
            parts.append(str(self.constant))
        return " + ".join(parts)

    # Arithmetic.

    def __add__(self, other: "Form | int") -> "Form":
        return Form(self.constant + other, self.terms) if isinstance(other, int) else self.plus(other, 1)

    def __sub__(self, other: "Form | int") -> "Form":
        return Form(self.constant - other, self.terms) if isinstance(other, int) else self.plus(other, -1)

    def __neg__(self) -> "Form":
        return self * -1

    def __mul__(self, other: "Form | int") -> "Form":
        if isinstance(other, int):
            return self if other == 1 else ZERO.plus(self, other)
        if not other.terms:
            return self * other.constant
        terms = dict((self * other.constant).terms)
        for right, right_factor in other.terms.items():
            _add_term(terms, right, self.constant * right_factor)
            for left, left_factor in self.terms.items():
                _add_term(terms, tuple(sorted(left + right, key=_id_of)), left_factor * right_factor)
        return Form(self.constant * other.constant, terms)

    def plus(self, other: "Form", times: int) -> "Form":
        """This form plus a multiple of another."""
        terms = self.terms.copy()
        for monomial, factor in other.terms.items():
            total = terms.get(monomial, 0) + factor * times
            if total:
                terms[monomial] = total
            elif monomial in terms:
                del terms[monomial]
        return Form(self.constant + other.constant * times, terms)

    def divided_by(self, divisor: int) -> "Form | None":
        """The quotient, rounded down, if the divisor divides every coefficient."""
        if any(factor % divisor for factor in self.terms.values()):
            return None
        return Form(self.constant // divisor, {x: factor // divisor for x, factor in self.terms.items()})

    # Taking it apart.

    @property
    def is_constant(self) -> bool:
        return not self.terms

    @property
    def is_zero(self) -> bool:
        return not self.terms and not self.constant

    @property
    def degree(self) -> int:
        degree = 0
        for monomial in self.terms:
            if len(monomial) > degree:
                degree = len(monomial)
        return degree

    def variables(self) -> list[Variable]:
        found: list[Variable] = []
        for monomial in self.terms:
            for variable in monomial:
                if variable not in found:
                    found.append(variable)
        return found

    def symbols(self) -> list[Node]:
        symbols = self._symbols
        if symbols is None:
            symbols = self._symbols = [variable for variable in self.variables() if isinstance(variable, Node)]
        return symbols

    def indices(self) -> list[Index]:
        """The indices that it has, outermost first."""
        indices = self._indices
        if indices is None:
            indices = self._indices = [variable for variable in self.variables() if isinstance(variable, Index)]
            if len(indices) > 1:
                indices.sort(key=_depth_of)
        return indices

    def has(self, variable: Variable) -> bool:
        for monomial in self.terms:
            if variable in monomial:
                return True
        return False

    def coefficient(self, variable: Variable) -> "Form":
        """The `c` in `c * variable + self.without(variable)`. It has the variable itself only if that is squared."""
        constant, terms = 0, {}
        for monomial, factor in self.terms.items():
            if variable in monomial:
                if len(monomial) == 1:
                    constant = factor
                else:
                    place = monomial.index(variable)
                    terms[monomial[:place] + monomial[place + 1 :]] = factor
        return Form(constant, terms)

    def without(self, variable: Variable) -> "Form":
        """Its value when the variable is zero."""
        return Form(self.constant, {x: factor for x, factor in self.terms.items() if variable not in x})

    def substituted(self, variable: Variable, value: "Form") -> "Form":
        """Its value when the variable is `value`, which may itself have the variable."""
        if not self.has(variable):
            return self
        rest, stride = self.without(variable), self.coefficient(variable)
        return rest + stride.substituted(variable, value) * value if stride.terms else rest.plus(value, stride.constant)

    def replaced(self, values: "dict[Variable, Form]") -> "Form":
        """Its value when several variables are substituted at once."""
        total = Form(self.constant)
        for monomial, factor in self.terms.items():
            product = Form(factor)
            for variable in monomial:
                product *= values[variable] if variable in values else Form.of(variable)
            total += product
        return total


ZERO: Final = Form()


def _add_term(terms: dict[Monomial, int], monomial: Monomial, factor: int) -> None:
    total = terms.get(monomial, 0) + factor
    if total:
        terms[monomial] = total
    else:
        terms.pop(monomial, None)


def _id_of(variable: Variable) -> int:
    return variable.id


def _depth_of(index: Index) -> int:
    return index.depth
