"""Turn one definition's terms into STG: name each intermediate value, and check the types that are known.

Note [Goals]
The branches of an `if_` or a `match` must all give their value in one form, bare or boxed. Where the context does
not say which, that is known only after the last of them. So each branch leaves a hole for its value, on the
list of a goal, and whoever opened the goal fills them all.

A term that is to be lazy is first elaborated as if it were not. If all that this made is cheap, it stays so, and
otherwise it is taken away to be the body of a thunk.
"""

import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Final, SupportsIndex

from lowtide.builder.mistakes import Site
from lowtide.builder.terms import operators, types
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
from lowtide.builder.terms.types import ANY, BOOL, FLOAT, FUNCTION, INT, NEVER, NONE, STR, Type
from lowtide.frontends.stg import syntax as s
from lowtide.frontends.stg.primops import PRIMOPS
from lowtide.frontends.stg.spelling import POINTER
from lowtide.frontends.stg.syntax import Atom, Expression, Literal, Rep, Shape, Variable
from lowtide.frontends.stg.trampoline import Steps

_MADE_ELSEWHERE: Final = ("variable", "global", "prelude")  # so a mistake is where one is used
_HAVE_THEIR_OWN_TERMS: Final = ("tagToEnum#", "dataToTag#", "catch#", "raise#", "raiseIO#")


@dataclass
class Goal:
    """See Note [Goals]."""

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
    """UTF-8, but with a long form for the zero, which would end it."""
    return text.encode(errors="surrogatepass").replace(b"\0", b"\xc0\x80")


class Elaborator(Emitter):
    def __init__(self, owner: object, is_lazy: bool, builtins: Builtins, site: Site) -> None:
        super().__init__(builtins, site)
        self.owner = owner
        self._is_lazy = is_lazy
        self._scope: dict[Var, list[Operand | Callee]] = {}

    # Goals.

    def branch(self, term: object, goal: Goal) -> Steps[Expression]:
        mark, site = self.mark(), self._site_of(term)
        outcome = yield self._compute(term, goal)
        if isinstance(outcome, Branching):
            return self.close(mark, outcome.expression)
        hole = s.Let([], s.Values([]))
        goal.holes.append((hole, outcome, site))
        return self.close(mark, hole)

    def fill(self, goal: Goal) -> tuple[Type, Shape]:
        results = [result for _, result, _ in goal.holes if type_of(result) != NEVER]
        type_ = goal.type or types.either([type_of(result) for result in results])
        is_boxed = goal.is_boxed or (goal.type is None and any(shape_of(result) == POINTER for result in results))
        shape, outer = POINTER if is_boxed else type_.shape, self.site
        known = goal.type or next((type_of(result) for result in results if type_of(result) != ANY), ANY)
        for hole, result, self.site in goal.holes:
            mark = self.mark()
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
        """The goal matters only if the term branches, or is a constant."""
        goal = goal or Goal()
        outcome: Result | Branching = yield self._compute(term, goal)
        return Pending(outcome.expression, *self.fill(goal)) if isinstance(outcome, Branching) else outcome

    def operand(self, term: object, goal: Goal | None = None) -> Steps[Operand]:
        return self.name((yield self.result(term, goal)))

    # Arguments, and laziness.

    def value(
        self, term: object, wanted: Type | None, what: str, is_boxed: bool = False, name: str = ""
    ) -> Steps[Result]:
        """For an argument, a field or a `let`. It is not pending."""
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
        """A variable with no type of its own takes that of its value."""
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
        if isinstance(term, (list, tuple)):
            outcome = yield (self._list if isinstance(term, list) else self._tuple)(goal, term)
        elif not isinstance(term, Term):
            outcome = self.constant(term, goal.type)
        elif term._form in _MADE_ELSEWHERE:
            outcome = self.look_up(term)
        else:
            outcome = yield getattr(self, f"_{term._form}")(goal, *term._parts)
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
        hint = ": make a function with `lambda_`" * callable(value) + ": `...` is only a pattern" * (value is ...)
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

    def _list(self, goal: Goal, items: Sequence[object]) -> Outcome:
        wanted, operands = (goal.type and goal.type.element) or ANY, []
        for item in items:
            operands.append((yield self._boxed(item, wanted, "an element")))
        type_ = types.list_of(types.either([operand.type for operand in operands])).shortened()
        whole = self.construct(self.builtins.constructor("Nil"), [], type_)
        for operand in reversed(operands):
            whole = self.construct(self.builtins.constructor("Cons"), [operand.atom, self.name(whole).atom], type_)
        return whole

    def _cons(self, goal: Goal, first: object, rest: object) -> Outcome:
        wanted = (goal.type and goal.type.element) or ANY
        head = yield self._boxed(first, wanted, "an element")
        tail = self.name((yield self.value(rest, None, "the rest of a list", is_boxed=True)))
        self.check(tail, types.list_of(wanted), "the rest of a list")
        type_ = types.either([types.list_of(head.type).shortened(), tail.type if tail.type.element else types.LIST])
        return self.construct(self.builtins.constructor("Cons"), [head.atom, self.name(self.box(tail)).atom], type_)

    def _tuple(self, goal: Goal, items: Sequence[object]) -> Outcome:
        if len(items) < 2:
            self.fail("a tuple needs two parts or more")
        parts, operands = (
            goal.type.parts if goal.type and len(goal.type.parts) == len(items) else [ANY] * len(items),
            [],
        )
        for item, wanted in zip(items, parts, strict=True):
            operands.append((yield self._boxed(item, wanted, "a part of a tuple")))
        return self._pack(operands)

    def _pack(self, operands: list[Operand]) -> Pending:
        atoms, type_ = [self.name(self.box(x)).atom for x in operands], Type("tuple", tuple(x.type for x in operands))
        return self.construct(self.builtins.tuple(len(atoms)), atoms, type_.shortened())

    def _operator(self, goal: Goal, symbol: str, *terms: object) -> Outcome:
        left = yield self.operand(terms[0])
        if len(terms) == 1:
            return operators.unary(self, symbol, left)
        if symbol == "+" and left.type.element:
            return operators.binary(self, symbol, left, self.name((yield self.value(terms[1], None, "", True))))
        return operators.binary(self, symbol, left, (yield self.operand(terms[1])))

    def _conversion(self, goal: Goal, term: object, wanted: Type) -> Outcome:
        return operators.convert(self, (yield self.operand(term)), wanted)

    def _claim(self, goal: Goal, term: object, claimed: Type) -> Outcome:
        result = yield self.result(term, Goal(claimed, what="this term"))
        if claimed == ANY:
            boxed = self.box(result)
            return Operand(self.name(boxed).atom, ANY) if not isinstance(boxed, Pending) else replace(boxed, type=ANY)
        return self.coerce(result, claimed, shape_of(result), "this term")

    def _call(self, goal: Goal, function: object, arguments: Sequence[object]) -> Outcome:
        callee = yield self.result(function)
        if isinstance(callee, Callee) and len(arguments) >= (count := len(callee.parameters)):
            if len(arguments) > count and (not count or not types.agree(callee.result, FUNCTION)):
                self.fail(f"'{callee.name}' takes {count} argument{'s' * (count != 1)}, not {len(arguments)}")
            call = callee.call((yield self._arguments(arguments[:count], callee.parameters, f"'{callee.name}'")))
            callee = Pending(call, callee.result, callee.result.shape, is_cheap=isinstance(call, s.Construct))
            if not (arguments := arguments[count:]):
                return callee
        self.check(callee, FUNCTION, "what is called")
        wanted, name, type_ = [ANY] * len(arguments), "this function", ANY
        if isinstance(callee, Callee):
            if not arguments:
                self.fail(f"'{callee.name}' takes arguments, and is given none")
            wanted, name, type_ = callee.parameters[: len(arguments)], f"'{callee.name}'", FUNCTION
        closure, atoms = self.name(callee).atom, []
        for position, (term, each) in enumerate(zip(arguments, wanted, strict=True), 1):
            atoms.append((yield self._boxed(term, each, f"argument {position} of {name}")).atom)
        assert isinstance(closure, Variable)
        return Pending(s.Apply(closure, atoms or [VOID]), type_, POINTER)

    def _lambda(self, goal: Goal, parameters: list[Var], body: object, result: Type) -> Outcome:
        callee = known_function("lambda", closure := Variable("lambda", POINTER), [x._type for x in parameters], result)
        self.let([(closure, (yield self.function(parameters, callee, body)))])
        return callee

    def _let(self, goal: Goal, variable: Var, term: object, body: object) -> Outcome:
        wanted = None if variable._type == ANY else variable._type
        value = yield self.value(term, wanted, f"'{variable.name}'", name=variable.name)
        with self.binding([(variable, value)]):
            outcome: Result | Branching = yield self._compute(body, goal)
        return outcome

    def _letrec(self, goal: Goal, variables: list[Var], terms: list[Any], body: object) -> Outcome:
        closures, bindings = [new_variable(x.name, x._type, POINTER) for x in variables], list[Any]()
        for variable, closure, term in zip(variables, closures, terms, strict=True):
            meaning: Operand | Callee = Operand(closure, variable._type)
            if isinstance(term, Term) and term._form == "lambda":
                meaning = known_function(variable.name, closure, [x._type for x in term._parts[0]], term._parts[2])
                self.check(meaning, variable._type, f"'{variable.name}'")
            self._scope.setdefault(variable, []).append(meaning)
        for variable, closure, term in zip(variables, closures, terms, strict=True):
            outer, self.site, meaning = self.site, self._site_of(term), self._scope[variable][-1]
            if isinstance(meaning, Callee):
                code = yield self.function(term._parts[0], meaning, term._parts[1])
            else:
                code = s.Lambda([], (yield self.body(term, Goal(variable._type, True, f"'{variable.name}'"))))
            bindings.append((closure, code))
            self.site = outer
        self.let(bindings)
        outcome: Result | Branching = yield self._compute(body, goal)
        for variable in variables:
            self._scope[variable].pop()
        return outcome

    def choose(self, condition: Result, if_true: Expression, if_false: Expression) -> s.Case:
        """The condition must have been named."""
        self.check(condition, BOOL, "a condition")
        false = self.builtins.constructor("False") if shape_of(condition) == POINTER else integer(0)
        alternatives = [s.Alternative(false, [], if_false), s.Alternative(None, [], if_true)]
        return s.Case(self.expression(condition), new_variable("_", BOOL, shape_of(condition)), alternatives)

    def _if(self, goal: Goal, condition: object, if_true: object, if_false: object) -> Outcome:
        test = yield self.operand(condition, Goal(BOOL, what="a condition"))
        return Branching(self.choose(test, (yield self.branch(if_true, goal)), (yield self.branch(if_false, goal))))

    def _match(self, goal: Goal, subject: object, cases: Sequence[tuple[object, ...]]) -> Outcome:
        from lowtide.builder.terms.matching import Matcher  # which needs this module

        return Branching((yield Matcher(self, goal).match(subject, cases)))

    def _do(self, goal: Goal, *terms: object) -> Outcome:
        for term in terms[:-1]:
            self.force((yield self.result(term, Goal(NONE, is_ignored=True))))
        outcome: Result | Branching = yield self._compute(terms[-1], goal)
        return outcome

    def _lazy(self, goal: Goal, term: object) -> Outcome:
        return self._compute(term, goal)

    _strict = _lazy  # `value` is where they differ

    def _throw(self, goal: Goal, term: object) -> Outcome:
        thrown = self.construct(self.builtins.constructor("Thrown"), [(yield self._boxed(term, ANY, "")).atom], ANY)
        return Pending(s.Primitive("raise#", [self.name(thrown).atom]), NEVER, POINTER)

    def _try(self, goal: Goal, body: object, variable: Var, handler: object) -> Outcome:
        inner = Goal(goal.type, True, goal.what, goal.is_ignored)
        action, recovery, exception, thrown = (Variable(x, POINTER) for x in ("action", "handler", "e", variable.name))
        attempt = s.Lambda([Variable("_", ())], (yield self.branch(body, inner)))
        mark = self.mark()
        with self.binding([(variable, Operand(thrown, ANY))]):
            handled = self.close(mark, (yield self.branch(handler, inner)))
        alternatives = [s.Alternative(self.builtins.constructor("Thrown"), [thrown], handled)]
        alternatives.append(s.Alternative(None, [], s.Primitive("raise#", [exception])))
        sort = s.Case(s.Apply(exception, []), Variable("_", POINTER), alternatives)
        self.let([(action, attempt), (recovery, s.Lambda([exception, Variable("_", ())], sort))])
        type_ = self.fill(inner)[0]
        return self.name(Pending(s.Primitive("catch#", [action, recovery]), ANY if type_ == NEVER else type_, POINTER))

    def _primitive(self, goal: Goal, name: str, arguments: Sequence[object]) -> Outcome:
        primop = PRIMOPS.get(name) if isinstance(name, str) else None
        if primop is None:
            self.fail(f"there is no primop {name!r}")
        if name in _HAVE_THEIR_OWN_TERMS or not {*primop.arguments, *primop.results} <= set(types.BY_REP):
            self.fail(f"'{name}' can be used only in STG's text")
        if len(arguments) != (count := len(primop.arguments)):
            self.fail(f"'{name}' takes {count} argument{'s' * (count != 1)}, not {len(arguments)}")
        atoms = yield self._arguments(arguments, [types.BY_REP[rep] for rep in primop.arguments], f"'{name}'")
        fields = [Variable("r", (rep,)) for rep in primop.results]
        self.take_apart(Pending(s.Primitive(name, atoms), ANY, primop.results), None, fields)
        operands = [Operand(variable, types.BY_REP[variable.shape[0]]) for variable in fields]
        return self._pack(operands) if len(operands) > 1 else operands[0] if operands else Operand(VOID, NONE)
