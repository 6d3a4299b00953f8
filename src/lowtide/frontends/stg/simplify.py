"""Inline small functions, and choose the alternative of a case whose constructor is known.

What is boxed only to be taken apart again is then never made. The program is copied, since one may serve many compiles.
Linear, as each binding may grow only in proportion to its size.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Final

from lowtide.frontends.stg import syntax as s
from lowtide.frontends.stg.spelling import POINTER
from lowtide.frontends.stg.syntax import Atom, Construct, Expression, Lambda, Variable
from lowtide.frontends.stg.tidy import drop_closures
from lowtide.frontends.stg.trampoline import Steps, run
from lowtide.ir.fuel import Fuel
from lowtide.support.errors import Place

LARGEST_INLINED: Final = 16  # expressions
LEAST_GROWTH: Final = 48  # that a binding is allowed, in expressions, besides twice its own size
LONGEST_PREAMBLE: Final = 32  # of a scrutinee: the lets and the cases of one alternative that lead to its value

Scope = dict[Variable, Atom]  # what stands for each variable, in one copy of some code


def simplify(program: s.Program, fuel: Fuel) -> s.Program:
    simplifier = _Simplifier(program, fuel)
    bindings = [(name, simplifier.top_level(x) if isinstance(x, Lambda) else x) for name, x in program.bindings]
    return replace(program, bindings=bindings)


def _parts(code: Lambda) -> Iterator[Expression]:
    """All the expressions in a closure's code, and in that of the closures which it makes."""
    pending = [code.body]
    for part in pending:
        yield part
        if isinstance(part, s.Case):
            pending += [part.scrutinee, *(alternative.body for alternative in part.alternatives)]
        elif isinstance(part, (s.Let, s.Join)):
            pending += [part.body, *(made.body if isinstance(made, Lambda) else made for _, made in part.bindings)]


def _size_if_inlined(name: Variable, code: Lambda) -> int | None:
    """The size of a function, unless it is large or recursive, or has code that is better not copied."""
    size = 0
    for size, part in enumerate(_parts(code), 1):
        makes_code = isinstance(part, s.Let) and any(isinstance(made, Lambda) for _, made in part.bindings)
        is_recursive = isinstance(part, s.Apply) and part.function is name
        if size > LARGEST_INLINED or makes_code or is_recursive or isinstance(part, s.ForeignCall):
            return None
    return size if code.parameters else None


def _move_to(call: Place | None, inlined: Expression) -> None:
    """Give a call's place to the code that stands for it, where that came from another file, such as the prelude."""
    for part in _parts(Lambda([], inlined)):
        if not isinstance(part, (s.Let, s.Join)) and call and part.place and part.place.file != call.file:
            part.place = call


def _have_shapes_of(atoms: list[Atom], variables: list[Variable]) -> bool:
    return list(map(s.shape_of, atoms)) == [variable.shape for variable in variables]


def _last_of_preamble(scrutinee: Expression) -> s.Let | s.Alternative | None:
    """The part of a scrutinee whose body gives its value on every path, if that is not the whole of it."""
    last: s.Let | s.Alternative | None = None
    for _ in range(LONGEST_PREAMBLE):
        if isinstance(scrutinee, s.Let):
            last = scrutinee
        elif isinstance(scrutinee, s.Case) and len(scrutinee.alternatives) == 1:
            last = scrutinee.alternatives[0]
        else:
            break
        scrutinee = last.body
    return last


class _Simplifier:
    def __init__(self, program: s.Program, fuel: Fuel) -> None:
        self._fuel = fuel
        self._known = {name: made for name, made in program.bindings if isinstance(made, Construct)}
        self._inlinable = {
            name: (made, size)
            for name, made in program.bindings
            if isinstance(made, Lambda) and (size := _size_if_inlined(name, made))
        }
        self._room = 0  # for the binding in hand to grow in
        self._has_changed = False

    def top_level(self, code: Lambda) -> Lambda:
        self._room, self._has_changed = LEAST_GROWTH + 2 * len(list(_parts(code))), False
        simplified = run(self._closure(code, {}))
        if not self._has_changed:
            return code
        drop_closures(simplified)
        return simplified

    def _may_change(self) -> bool:
        allowed = self._fuel.spend()
        self._has_changed |= allowed
        return allowed

    # Copying.

    def _bind(self, variables: list[Variable], scope: Scope) -> list[Variable]:
        copies = [replace(variable) for variable in variables]
        scope.update(zip(variables, copies, strict=True))
        return copies

    def _atoms(self, atoms: list[Atom], scope: Scope) -> list[Atom]:
        return [scope.get(atom, atom) if isinstance(atom, Variable) else atom for atom in atoms]

    def _closure(self, code: Lambda, scope: Scope) -> Steps[Lambda]:
        parameters = self._bind(code.parameters, scope)
        return Lambda(parameters, (yield self._expression(code.body, scope)), code.updatable)

    def _expression(self, expression: Expression, scope: Scope) -> Steps[Expression]:
        simplified: Expression
        if isinstance(expression, s.Case):
            simplified = yield self._case(expression, scope)
        elif isinstance(expression, (s.Let, s.Join)):
            simplified = yield self._let(expression, scope)
        elif isinstance(expression, s.Apply):
            simplified = yield self._apply(expression, scope)
        else:
            simplified = replace(expression, arguments=self._atoms(expression.arguments, scope))
            if isinstance(simplified, s.ForeignCall):
                [simplified.target] = self._atoms([simplified.target], scope)
        return simplified

    def _let(self, let: s.Let | s.Join, scope: Scope) -> Steps[Expression]:
        names, bindings = self._bind([name for name, _ in let.bindings], scope), []
        for name, (_, made) in zip(names, let.bindings, strict=True):
            copy = yield self._closure(made, scope) if isinstance(made, Lambda) else self._expression(made, scope)
            bindings.append((name, copy))
        self._known |= {name: made for name, made in bindings if isinstance(made, Construct)}
        return type(let)(bindings, (yield self._expression(let.body, scope)))

    # Rewriting.

    def _apply(self, call: s.Apply, scope: Scope) -> Steps[Expression]:
        function, *arguments = self._atoms([call.function, *call.arguments], scope)
        if not isinstance(function, Variable):
            return s.Values([function], call.place)
        if function in self._inlinable:
            code, size = self._inlinable[function]
            if size <= self._room and _have_shapes_of(arguments, code.parameters) and self._may_change():
                self._room -= size
                del self._inlinable[function]  # within its own copy, or mutual recursion would take all the room
                inlined: Expression = yield self._expression(
                    code.body, dict(zip(code.parameters, arguments, strict=True))
                )
                self._inlinable[function] = code, size
                _move_to(call.place, inlined)
                return inlined
        return s.Apply(function, arguments, call.place)

    def _case(self, case: s.Case, scope: Scope) -> Steps[Expression]:
        """Simplify a case. The preamble of its scrutinee goes ahead of it, so that it meets the value."""
        scrutinee: Expression = yield self._expression(case.scrutinee, scope)
        last = _last_of_preamble(scrutinee)
        if last is None or not self._may_change():
            chosen: Expression = yield self._alternatives(case, scrutinee, scope)
            return chosen
        last.body = yield self._alternatives(case, last.body, scope)
        return scrutinee

    def _alternatives(self, case: s.Case, value: Expression, scope: Scope) -> Steps[Expression]:
        made = self._constructed(value) if case.binder.shape == POINTER else None
        chosen = made and self._match(made, case.alternatives)
        [binder] = self._bind([case.binder], scope)
        if made and chosen and self._may_change():
            self._known[binder] = made
            scope.update(zip(chosen.fields, made.arguments, strict=False))
            if isinstance(value, s.Apply):
                scope[case.binder] = value.function
            body: Expression = yield self._expression(chosen.body, scope)
            return body if isinstance(value, s.Apply) else s.Let([(binder, made)], body)
        alternatives = []
        for each in case.alternatives:
            fields = self._bind(each.fields, scope)
            alternatives.append(replace(each, fields=fields, body=(yield self._expression(each.body, scope))))
        return s.Case(value, binder, alternatives, case.place)

    def _constructed(self, value: Expression) -> Construct | None:
        if isinstance(value, s.Apply) and not value.arguments:
            return self._known.get(value.function)
        return value if isinstance(value, Construct) else None

    def _match(self, made: Construct, alternatives: list[s.Alternative]) -> s.Alternative | None:
        """The alternative that a constructor takes. A pattern of another type is left for the code to meet."""
        for each in alternatives:
            if each.pattern is None:
                return None if each.fields else each
            if not isinstance(each.pattern, s.Constructor) or each.pattern.type is not made.constructor.type:
                return None
            if each.pattern is made.constructor:
                return each if not each.fields or _have_shapes_of(made.arguments, each.fields) else None
        return None
