"""Spare a program the closures that it does not need. It is for front ends that name everything with `let`.

What is never used is dropped. Functions that are only called, and always with the same thing to be done
afterwards, become join points. Functions and constructors that capture nothing become static. Nearly linear.
"""

from collections.abc import Callable

from lowtide.frontends.stg import syntax as s
from lowtide.frontends.stg.free_variables import free_variables
from lowtide.frontends.stg.spelling import POINTER
from lowtide.frontends.stg.syntax import Atom, Construct, Expression, Lambda, Variable
from lowtide.frontends.stg.trampoline import Steps, run

Binding = tuple[Variable, Lambda | Construct]


def tidy(top: Lambda, new_symbol: Callable[[], str]) -> list[Binding]:
    """Tidy a top-level closure in place, and give the new top-level bindings that it needs."""
    drop_closures(top)
    floater = _Floater(free_variables(top), new_symbol)
    top.body = run(floater.expression(top.body))
    return floater.floated


def drop_closures(top: Lambda) -> None:
    """Drop what is never used, and make join points, in place."""
    run(_JoinFinder().closure(top))


class _Continuation:
    """What follows a closure's body, or a scrutinee. That of a join point's body is merged into another."""

    def __init__(self, owner: Lambda | s.Case) -> None:
        self._owner = owner
        self.merged_into = self

    def find(self) -> "_Continuation":
        found = self
        while found.merged_into is not found:
            found.merged_into = found.merged_into.merged_into
            found = found.merged_into
        return found

    def add_joins(self, bindings: list[tuple[Variable, Lambda]]) -> None:
        if isinstance(self._owner, Lambda):
            self._owner.body = s.Join(bindings, self._owner.body)
        else:
            self._owner.scrutinee = s.Join(bindings, self._owner.scrutinee)


class _JoinFinder:
    def __init__(self) -> None:
        self._arities: dict[Variable, int] = {}
        self._uses: dict[Variable, list[_Continuation | None]] = {}  # None for one that is not a saturated call

    def closure(self, code: Lambda) -> Steps[_Continuation]:
        continuation = _Continuation(code)
        code.body = yield self._expression(code.body, continuation)
        return continuation

    def _note(self, atoms: list[Atom], continuation: _Continuation | None = None) -> None:
        for atom in atoms:
            if isinstance(atom, Variable) and atom in self._uses:
                self._uses[atom].append(continuation)

    def _expression(self, expression: Expression, continuation: _Continuation) -> Steps[Expression]:
        if isinstance(expression, s.Let):
            tidied: Expression = yield self._let(expression, continuation)
            return tidied
        if isinstance(expression, s.Join):
            for _, code in expression.bindings:
                code.body = yield self._expression(code.body, continuation)
            expression.body = yield self._expression(expression.body, continuation)
        elif isinstance(expression, s.Case):
            expression.scrutinee = yield self._expression(expression.scrutinee, _Continuation(expression))
            for alternative in expression.alternatives:
                alternative.body = yield self._expression(alternative.body, continuation)
        else:
            self._note(expression.arguments)
            if isinstance(expression, s.Apply):
                count = len(s.arity_slots(expression.arguments))
                self._note(
                    [expression.function], continuation if count == self._arities.get(expression.function) else None
                )
        return expression

    def _let(self, let: s.Let, continuation: _Continuation) -> Steps[Expression]:
        codes = [(variable, made) for variable, made in let.bindings if isinstance(made, Lambda)]
        self._arities |= {variable: s.arity_of(code.parameters) for variable, code in codes}
        self._uses |= {variable: [] for variable, _ in let.bindings}
        body: Expression = yield self._expression(let.body, continuation)
        let.body = body
        outer_uses = self._take_uses(let)
        if not outer_uses:
            return body
        bodies: set[_Continuation] = set()
        for _, made in let.bindings:
            if isinstance(made, Lambda):
                bodies.add((yield self.closure(made)))
            else:
                self._note(made.arguments)
        inner_uses = self._take_uses(let)
        target = outer_uses.pop()
        if target is None or outer_uses or len(codes) < len(let.bindings) or not inner_uses <= bodies:
            return let
        is_in_place = target is continuation.find()
        if not all(code.parameters for _, code in codes) and (inner_uses or not is_in_place):
            return let  # a thunk might be run twice
        for each in bodies:
            each.merged_into = target
        if is_in_place:
            return s.Join(codes, let.body)
        target.add_joins(codes)
        return body

    def _take_uses(self, let: s.Let) -> set[_Continuation | None]:
        found = {use and use.find() for variable, _ in let.bindings for use in self._uses[variable]}
        self._uses |= {variable: [] for variable, _ in let.bindings}
        return found


class _Floater:
    def __init__(self, free: dict[Lambda, list[Variable]], new_symbol: Callable[[], str]) -> None:
        self._free = free
        self._new_symbol = new_symbol
        self.floated: list[Binding] = []

    def _float(self, bindings: list[Binding]) -> bool:
        """Make some bindings static if they capture nothing. A thunk stays, or its value might be kept for ever."""
        own = {variable for variable, _ in bindings}
        for _, made in bindings:
            held: list[Atom] = list(self._free[made]) if isinstance(made, Lambda) else made.arguments
            if isinstance(made, Lambda) and not made.parameters:
                return False
            if any(isinstance(atom, Variable) and atom.shape and not atom.symbol and atom not in own for atom in held):
                return False
        for variable, _ in bindings:
            variable.symbol = self._new_symbol()
        self.floated += bindings
        return True

    def expression(self, expression: Expression) -> Steps[Expression]:
        if isinstance(expression, (s.Let, s.Join)):
            has_gone = isinstance(expression, s.Let) and self._float(expression.bindings)
            for _, made in expression.bindings:
                if isinstance(made, Lambda):
                    made.body = yield self.expression(made.body)
            expression.body = yield self.expression(expression.body)
            return expression.body if has_gone else expression
        if isinstance(expression, s.Case):
            expression.scrutinee = yield self.expression(expression.scrutinee)
            for alternative in expression.alternatives:
                alternative.body = yield self.expression(alternative.body)
        elif isinstance(expression, Construct) and expression.arguments:
            constant = Variable("constant", POINTER, may_be_function=False)
            if self._float([(constant, expression)]):
                return s.Apply(constant, [])
        return expression
