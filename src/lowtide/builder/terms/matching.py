"""Compile nested patterns to flat cases, by backtracking: each body appears once, and to fail is to jump.

The rows are cut into runs that agree on whether they test their first column. A run that does becomes one case.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from lowtide.builder.mistakes import counted, place_of
from lowtide.builder.terms import types
from lowtide.builder.terms.context import Context, Goal, encode_text
from lowtide.builder.terms.emitter import Operand, Result, new_variable, shape_of
from lowtide.builder.terms.terms import Term, Var, construction
from lowtide.builder.terms.types import ANY, NEVER, Type
from lowtide.frontends.stg import syntax as s
from lowtide.frontends.stg.spelling import POINTER
from lowtide.frontends.stg.syntax import Constructor, Expression, Literal, Rep, Variable
from lowtide.frontends.stg.trampoline import Steps


@dataclass(frozen=True)
class _Row:
    """One case: the patterns that are left to match, and the variables that the others have bound."""

    patterns: list[Any]
    guard: list[object]  # one term, or none
    body: object
    bound: list[tuple[Var, Result]]


@dataclass(frozen=True)
class _Test:
    """The outermost layer of a pattern."""

    head: Constructor | Literal
    type: Type
    fields: list[Type]
    parts: Sequence[object]


@dataclass(frozen=True)
class _Rest:
    """What is left of a pattern that is a list or a string."""

    items: Sequence[object]
    start: int


class _Failure:
    """The join point that a failed match jumps to."""

    def __init__(self) -> None:
        self.point = Variable("otherwise", POINTER)
        self.is_used = False

    def jump(self) -> Expression:
        self.is_used = True
        return s.Apply(self.point, [])


def _matches_anything(pattern: object) -> bool:
    return pattern is ... or pattern is None or isinstance(pattern, Var)


class Matcher:
    """Compiles one `match`."""

    def __init__(self, context: Context, goal: Goal) -> None:
        self._context = context
        self._goal = goal

    def match(self, subject: Any, cases: Sequence[tuple[Any, ...]]) -> Steps[Expression]:
        e, failure, columns = self._context, _Failure(), []
        rows = [_Row([pattern], guard, body, []) for pattern, *guard, body in cases]
        width = len(subject) if isinstance(subject, tuple) else 0
        if width and all(x is ... or (isinstance(x, tuple) and len(x) == width) for x, *_ in cases):
            rows = [
                replace(row, patterns=list(x) if x is not ... else [...] * width) for row in rows for x in row.patterns
            ]
            for part in subject:
                columns.append(e.name((yield e.value(part, None, "the subject"))))
        else:
            columns.append((yield e.operand(subject)))
        expression: Expression = yield self._rows(columns, rows, failure)
        if not failure.is_used:
            return expression
        place = place_of(e.site)
        message = Literal(Rep.WORD, encode_text(f"{os.path.basename(place.file)}:{place.line}: no case matches"))
        return s.Join([(failure.point, s.Lambda([], e.call("error", [message], NEVER).expression))], expression)

    def _rows(self, columns: list[Operand], rows: list[_Row], failure: _Failure) -> Steps[Expression]:
        if columns:
            runs = [list(run) for _, run in groupby(rows, lambda row: _matches_anything(row.patterns[0]))]
        else:
            runs = [[row] for row in rows]
        pieces = []
        for position, run in enumerate(runs, 1):
            following, mark = failure if position == len(runs) else _Failure(), self._context.mark()
            expression = yield self._run(columns, run, following) if columns else self._body(run[0], following)
            pieces.append((self._context.close(mark, expression), following))
            if not following.is_used:
                break
        whole: Expression = pieces.pop()[0]
        for expression, following in reversed(pieces):
            whole = s.Join([(following.point, s.Lambda([], whole))], expression)
        return whole

    def _body(self, row: _Row, failure: _Failure) -> Steps[Expression]:
        e, seen = self._context, set[Var]()
        for variable, _ in row.bound:
            if variable in seen:
                e.fail(f"'{variable.name}' is bound twice in one pattern")
            seen.add(variable)
        with e.binding(row.bound):
            guard = (yield e.operand(row.guard[0], Goal(types.BOOL, what="a guard"))) if row.guard else None
            body: Expression = yield e.branch(row.body, self._goal)
        return body if guard is None else e.choose(guard, body, failure.jump())

    def _run(self, columns: list[Operand], rows: list[_Row], failure: _Failure) -> Steps[Expression]:
        e, subject = self._context, columns[0]
        if _matches_anything(rows[0].patterns[0]):
            if any(row.patterns[0] is None for row in rows):
                e.check(subject, types.NONE, "what this pattern matches")
            rest = []
            for row in rows:
                bound = [(row.patterns[0], subject)] if isinstance(row.patterns[0], Var) else []
                rest.append(replace(row, patterns=row.patterns[1:], bound=row.bound + bound))
            expression: Expression = yield self._rows(columns[1:], rest, failure)
            return expression
        groups: dict[object, tuple[_Test, list[_Row]]] = {}
        for row in rows:
            test = self._test(row.patterns[0], subject.type)
            if not types.agree(test.type, subject.type):
                e.fail(f"a pattern for {test.type} cannot match {subject.type}")
            subject = replace(subject, type=test.type) if subject.type in (ANY, NEVER) else subject
            key = test.head.value if isinstance(test.head, Literal) else test.head
            groups.setdefault(key, (test, []))[1].append(replace(row, patterns=[*test.parts, *row.patterns[1:]]))
        scrutinee, alternatives = e.name(e.coerce(subject, subject.type, subject.type.shape, "")), []
        for test, chosen in groups.values():
            shapes = test.head.fields if isinstance(test.head, Constructor) else []
            names = [part.name if isinstance(part, Var) else "field" for part in test.parts]
            fields = list(map(new_variable, names, test.fields, shapes))
            body = yield self._rows([*map(Operand, fields, test.fields), *columns[1:]], chosen, failure)
            alternatives.append(s.Alternative(test.head, fields, body))
        family = len(test.head.type.constructors) if isinstance(test.head, Constructor) else 0
        if len(alternatives) != family:
            alternatives.append(s.Alternative(None, [], failure.jump()))
        return s.Case(e.expression(scrutinee), new_variable("_", subject.type, shape_of(scrutinee)), alternatives)

    def _test(self, pattern: Any, subject: Type) -> _Test:
        e, list_ = self._context, subject if subject.element else types.LIST
        if isinstance(pattern, str):
            list_, pattern = types.STR, [ord(character) for character in pattern]
            list_ = subject if subject.element == types.INT else list_
        if isinstance(pattern, (list, _Rest)):
            items, start = (pattern, 0) if isinstance(pattern, list) else (pattern.items, pattern.start)
            if start == len(items):
                return _Test(e.builtins.constructor("Nil"), list_, [], [])
            return self._cons(list_, [items[start], _Rest(items, start + 1)])
        if isinstance(pattern, tuple) and len(pattern) > 1:
            known = subject.parts if len(subject.parts) == len(pattern) else (ANY,) * len(pattern)
            return _Test(e.builtins.tuple(len(pattern)), Type("tuple", known), list(known), pattern)
        if isinstance(pattern, (int, float)):
            constant = e.name(e.constant(pattern, subject))
            assert isinstance(constant.atom, Literal)
            return _Test(constant.atom, constant.type, [], [])
        if isinstance(pattern, Term) and pattern._form == "cons":
            return self._cons(list_, pattern._parts)
        head, parts = construction(pattern)
        if head is None:
            e.fail("a pattern is a variable, `...`, a constant, or a constructor, `cons`, list or tuple of patterns")
        e.look_up(head)
        if len(parts) != (count := len(head._fields)):
            e.fail(f"'{head._name}' has {counted(count, 'field')}, not {len(parts)}")
        return _Test(head._made, head._type, head._fields, parts)

    def _cons(self, list_: Type, parts: Sequence[object]) -> _Test:
        return _Test(self._context.builtins.constructor("Cons"), list_, [list_.element or ANY, list_], parts)
