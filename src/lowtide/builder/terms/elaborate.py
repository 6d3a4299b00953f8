"""Turn one definition's terms into STG: name each intermediate value, and check the types that are known."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Final

from lowtide.builder.mistakes import counted
from lowtide.builder.terms import operators, types
from lowtide.builder.terms.context import Branching, Context, Goal, Outcome
from lowtide.builder.terms.emitter import (
    VOID,
    Callee,
    Operand,
    Pending,
    Result,
    known_function,
    new_variable,
    shape_of,
)
from lowtide.builder.terms.matching import Matcher
from lowtide.builder.terms.terms import Term, Var
from lowtide.builder.terms.types import ANY, BOOL, FUNCTION, NEVER, NONE, Type
from lowtide.frontends.stg import syntax as s
from lowtide.frontends.stg.primops import PRIMOPS
from lowtide.frontends.stg.spelling import POINTER
from lowtide.frontends.stg.syntax import Variable

_HAVE_THEIR_OWN_TERMS: Final = ("tagToEnum#", "dataToTag#", "catch#", "raise#", "raiseIO#")


class Elaborator(Context):
    """Has a method for each form of term."""

    def _form(self, term: object, goal: Goal) -> Outcome:
        if isinstance(term, Term):
            return _FORMS[term._form](self, goal, *term._parts)
        assert isinstance(term, (list, tuple))
        return self._list(goal, term) if isinstance(term, list) else self._tuple(goal, term)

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
        parts = goal.type.parts if goal.type and len(goal.type.parts) == len(items) else [ANY] * len(items)
        operands = []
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
                self.fail(f"'{callee.name}' takes {counted(count, 'argument')}, not {len(arguments)}")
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

    def _if(self, goal: Goal, condition: object, if_true: object, if_false: object) -> Outcome:
        test = yield self.operand(condition, Goal(BOOL, what="a condition"))
        return Branching(self.choose(test, (yield self.branch(if_true, goal)), (yield self.branch(if_false, goal))))

    def _match(self, goal: Goal, subject: object, cases: Sequence[tuple[object, ...]]) -> Outcome:
        return Branching((yield Matcher(self, goal).match(subject, cases)))

    def _do(self, goal: Goal, *terms: object) -> Outcome:
        for term in terms[:-1]:
            self.force((yield self.result(term, Goal(NONE, is_ignored=True))))
        outcome: Result | Branching = yield self._compute(terms[-1], goal)
        return outcome

    def _lazy(self, goal: Goal, term: object) -> Outcome:
        return self._compute(term, goal)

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
            self.fail(f"'{name}' takes {counted(count, 'argument')}, not {len(arguments)}")
        atoms = yield self._arguments(arguments, [types.BY_REP[rep] for rep in primop.arguments], f"'{name}'")
        fields = [Variable("r", (rep,)) for rep in primop.results]
        self.take_apart(Pending(s.Primitive(name, atoms), ANY, primop.results), None, fields)
        operands = [Operand(variable, types.BY_REP[variable.shape[0]]) for variable in fields]
        return self._pack(operands) if len(operands) > 1 else operands[0] if operands else Operand(VOID, NONE)


_FORMS: Final[dict[str, Callable[..., Outcome]]] = {
    "cons": Elaborator._cons,
    "operator": Elaborator._operator,
    "conversion": Elaborator._conversion,
    "claim": Elaborator._claim,
    "call": Elaborator._call,
    "lambda": Elaborator._lambda,
    "let": Elaborator._let,
    "letrec": Elaborator._letrec,
    "if": Elaborator._if,
    "match": Elaborator._match,
    "do": Elaborator._do,
    "lazy": Elaborator._lazy,
    "throw": Elaborator._throw,
    "try": Elaborator._try,
    "primitive": Elaborator._primitive,
    "strict": Elaborator._lazy,  # `value` is where the two differ
}
