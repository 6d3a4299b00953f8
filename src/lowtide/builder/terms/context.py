"""What elaborating any term needs: goals, laziness, variables and constants.

Note [Goals]
The branches of an `if_` or a `match` must all give their value in one form, bare or boxed. Where the context does
not say which, that is known only after the last of them. So each branch leaves a hole for its value, on the
list of a goal, and whoever opened the goal fills them all.

A term that is to be lazy is first elaborated as if it were not. If all that this made is cheap, it stays so, and
otherwise it is taken away to be the body of a thunk.
"""

import operator
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Final, SupportsIndex

from lowtide.builder.mistakes import Site
from lowtide.builder.terms import types
from lowtide.builder.terms.emitter import (
    VOID,
    Builtins,
    Callee,
    Emitter,
    Operand,
    Pending,
    Result,
    integer,
    known_function,
    new_variable,
    shape_of,
    type_of,
)
from lowtide.builder.terms.terms import Global, Term, Var
from lowtide.builder.terms.types import ANY, BOOL, FLOAT, INT, NEVER, NONE, STR, Type
from lowtide.frontends.stg import syntax as s
from lowtide.frontends.stg.spelling import POINTER
from lowtide.frontends.stg.syntax import Atom, Expression, Literal, Rep, Shape, Variable
from lowtide.frontends.stg.trampoline import Steps

_MADE_ELSEWHERE: Final = ("variable", "global", "prelude")  # so a mistake is where one is used


@dataclass
class Goal:
    """What the branches of a term must all give, with a hole for the value of each. See Note [Goals]."""

    type: Type | None = None
    is_boxed: bool = False
    what: str = "this branch"
    is_ignored: bool = False
    holes: list[tuple[s.Let, Result, Site]] = field(default_factory=list)


@dataclass(frozen=True)
class Branching:
    """An expression whose values are in the holes of the goal that it was given."""

    expression: Expression


Outcome = Steps[Result | Branching]


def encode_text(text: str) -> bytes:
    """Encode as UTF-8, but with a long form for the zero, which would end it."""
    return text.encode(errors="surrogatepass").replace(b"\0", b"\xc0\x80")


class Context(Emitter, ABC):
    """The variables in scope, and the ways to elaborate a term that each form and the matcher of patterns use."""

    def __init__(self, owner: object, is_lazy: bool, builtins: Builtins, site: Site) -> None:
        super().__init__(builtins, site)
        self.owner = owner
        self._is_lazy = is_lazy
        self._scope: dict[Var, list[Operand | Callee]] = {}

    # Goals.

    def branch(self, term: object, goal: Goal) -> Steps[Expression]:
        """Elaborate one branch, and leave a hole for its value."""
        mark, site = self.mark(), self._site_of(term)
        outcome = yield self._compute(term, goal)
        if isinstance(outcome, Branching):
            return self.close(mark, outcome.expression)
        hole = s.Let([], s.Values([]))
        goal.holes.append((hole, outcome, site))
        return self.close(mark, hole)

    def fill(self, goal: Goal) -> tuple[Type, Shape]:
        """Choose the type and the form that a goal's branches give, and fill in their holes."""
        results = [result for _, result, _ in goal.holes if type_of(result) != NEVER]
        type_ = goal.type or types.either([type_of(result) for result in results])
        is_boxed = goal.is_boxed or (goal.type is None and any(shape_of(result) == POINTER for result in results))
        shape, outer = POINTER if is_boxed else type_.shape, self.site
        known = goal.type or next((type_of(result) for result in results if type_of(result) != ANY), ANY)
        for hole, result, site in goal.holes:
            self.site, mark = site, self.mark()
            if goal.is_ignored and type_of(result) not in (NONE, NEVER):
                self.force(result)
                result = Operand(VOID, NONE)
            self.check(result, known, goal.what)
            hole.body = self.close(mark, self.expression(self.coerce(result, type_, shape, goal.what)))
        self.site = outer
        return type_, shape

    def body(self, term: object, goal: Goal) -> Steps[Expression]:
        expression: Expression = yield self.branch(term, goal)
        self.fill(goal)
        return expression

    def result(self, term: object, goal: Goal | None = None) -> Steps[Result]:
        """Elaborate a term, and leave it pending. The goal matters only if the term branches, or is a constant."""
        goal = goal or Goal()
        outcome: Result | Branching = yield self._compute(term, goal)
        return Pending(outcome.expression, *self.fill(goal)) if isinstance(outcome, Branching) else outcome

    def operand(self, term: object, goal: Goal | None = None) -> Steps[Operand]:
        return self.name((yield self.result(term, goal)))

    # Arguments, and laziness.

    def value(
        self, term: object, wanted: Type | None, what: str, is_boxed: bool = False, name: str = ""
    ) -> Steps[Result]:
        """Elaborate an argument, a field or the value of a `let`, as a thunk if it is lazy. It is never pending."""
        is_boxed = is_boxed or (wanted is not None and wanted.shape == POINTER)
        form = term._form if isinstance(term, Term) else ""
        is_lazy = (is_boxed or wanted is None) and (form == "lazy" or (self._is_lazy and form != "strict"))
        mark = self.mark()
        result: Result = yield self.result(term, Goal(wanted, is_boxed, what))
        if wanted is not None:
            result = self.coerce(result, wanted, POINTER if is_boxed else wanted.shape, what)
        if is_lazy and not (self.is_cheap_since(mark) and getattr(result, "is_cheap", True)):
            thunk, body = new_variable(name or "thunk", type_of(result), POINTER), self.expression(self.box(result))
            self.let([(thunk, s.Lambda([], self.close(mark, body)))])
            return Operand(thunk, ANY if type_of(result) == NEVER else type_of(result))
        if form == "strict" and isinstance(result, Operand):
            return self.force(result, name)
        return result if isinstance(result, Callee) else self.name(result, name)

    def _boxed(self, term: object, wanted: Type, what: str) -> Steps[Operand]:
        return self.name((yield self.value(term, wanted, what, is_boxed=True)))

    def _arguments(self, terms: Sequence[object], wanted: Sequence[Type], name: str) -> Steps[list[Atom]]:
        atoms = []
        for position, (term, type_) in enumerate(zip(terms, wanted, strict=True), 1):
            atoms.append(self.name((yield self.value(term, type_, f"argument {position} of {name}"))).atom)
        return atoms

    # Variables.

    @contextmanager
    def binding(self, pairs: Sequence[tuple[Var, Result]]) -> Iterator[None]:
        """Put variables in scope. One with no type of its own takes that of its value."""
        for variable, result in pairs:
            if variable._type != ANY:
                result = self.coerce(result, variable._type, variable._type.shape, f"'{variable.name}'")
            self._scope.setdefault(variable, []).append(result if isinstance(result, Callee) else self.name(result))
        yield
        for variable, _ in pairs:
            self._scope[variable].pop()

    def function(self, parameters: list[Var], callee: Callee, body: object) -> Steps[s.Lambda]:
        mark, pairs = self.mark(), zip(parameters, callee.parameters, strict=True)
        variables = [new_variable(parameter.name, type_, type_.shape) for parameter, type_ in pairs]
        with self.binding(list(zip(parameters, map(Operand, variables, callee.parameters), strict=True))):
            expression = yield self.body(body, Goal(callee.result, what=f"the result of '{callee.name}'"))
        return s.Lambda(variables or [Variable("_", ())], self.close(mark, expression))

    # Terms.

    def _site_of(self, term: object) -> Site:
        return term._site if isinstance(term, Term) and term._form not in _MADE_ELSEWHERE else self.site

    def _compute(self, term: object, goal: Goal) -> Outcome:
        outer, self.site = self.site, self._site_of(term)
        outcome: Result | Branching
        if hasattr(term, "tolist"):  # NumPy's scalars and arrays
            term = term.tolist()
        if isinstance(term, Term) and term._form in _MADE_ELSEWHERE:
            outcome = self.look_up(term)
        elif isinstance(term, (Term, list, tuple)):
            outcome = yield self._form(term, goal)
        else:
            outcome = self.constant(term, goal.type)
        self.site = outer
        return outcome

    def constant(self, value: Any, wanted: Type | None) -> Result:
        if value is None:
            return Operand(VOID, NONE)
        if isinstance(value, bool):
            return Operand(integer(int(value)), BOOL)
        if isinstance(value, SupportsIndex):
            number = operator.index(value)
            if not -(1 << 63) <= number < 1 << 63:
                self.fail("an int has 64 bits, which cannot hold this constant")
            return self.constant(float(number), FLOAT) if wanted == FLOAT else Operand(integer(number), INT)
        if isinstance(value, float):
            return Operand(Literal(Rep.DOUBLE, float(value)), FLOAT)
        if isinstance(value, str):
            return self.call("unpack", [Literal(Rep.WORD, encode_text(value))], STR)
        hint = ": make a function with `lambda_`" if callable(value) else ""
        if value is ...:
            hint = ": `...` is only a pattern"
        self.fail(f"a Python {type(value).__name__} is not a term{hint}")

    def look_up(self, term: Term) -> Result:
        if isinstance(term, Var):
            if not self._scope.get(term):
                self.fail(f"the variable '{term.name}' is not bound here")
            return self._scope[term][-1]
        if not isinstance(term, Global):
            name, parameters, result = term._parts
            return known_function(name, self.builtins.variable(name), parameters, result)
        if term._owner is not self.owner:
            self.fail(f"'{term._name}' belongs to another module")
        return term._meaning

    def choose(self, condition: Result, if_true: Expression, if_false: Expression) -> s.Case:
        """Make the case that tests a condition, which must have been named."""
        self.check(condition, BOOL, "a condition")
        false = self.builtins.constructor("False") if shape_of(condition) == POINTER else integer(0)
        true = self.builtins.constructor("True") if shape_of(condition) == POINTER else None
        alternatives = [s.Alternative(false, [], if_false), s.Alternative(true, [], if_true)]
        return s.Case(self.expression(condition), new_variable("_", BOOL, shape_of(condition)), alternatives)

    @abstractmethod
    def _form(self, term: object, goal: Goal) -> Outcome:
        """Elaborate a list, a tuple, or a term that has parts."""
