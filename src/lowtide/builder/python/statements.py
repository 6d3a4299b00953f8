"""Translate Python's statements. See Note [Kinds by iteration]."""

import ast
from collections.abc import Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from typing import Final, NamedTuple, NoReturn

from lowtide.builder.builder import Builder
from lowtide.builder.parallel import record_loop
from lowtide.builder.python import indexing
from lowtide.builder.python.annotations import as_annotated
from lowtide.builder.python.assignment import write
from lowtide.builder.python.expressions import Expressions, Linker
from lowtide.builder.python.flow import Names, Path, PathEnds, merge, pause
from lowtide.builder.python.items import Item, RecordItem, kind_of
from lowtide.builder.python.iteration import Iteration, iteration
from lowtide.builder.python.kinds import NO_TYPES, NONE, UNBOUND, Kind, Known, Origin, Scalar, check_size, join
from lowtide.builder.python.raising import Text
from lowtide.builder.python.reductions import reductions_of
from lowtide.builder.python.source import Source
from lowtide.builder.python.storage import Cell, pack
from lowtide.builder.values import Value
from lowtide.support.errors import InputError

_UNSUPPORTED: Final[dict[type, str]] = {
    **dict.fromkeys([ast.Try, ast.TryStar], "`try` is not supported: catch the exception in the Python caller"),
    **dict.fromkeys([ast.Import, ast.ImportFrom], "`import` is not supported here: move it outside the function"),
    **dict.fromkeys([ast.Global, ast.Nonlocal], "a name from outside is a constant: return the new value instead"),
    ast.FunctionDef: "a function inside another is not supported: move it outside, and decorate it with `native`",
    ast.ClassDef: "`class` is not supported here",
    ast.With: "`with` is not supported",
    ast.Match: "`match` is not supported: use `if` and `elif`",
    ast.Delete: "`del` is not supported",
}
_RESULT: Final = "the result"


class Assumptions:
    """The kinds that the walks of one function have found: of each loop's variables, and of the result."""

    def __init__(self) -> None:
        self._kinds: dict[object, Kind] = {}
        self.were_widened = False  # during this walk

    def widen(self, key: object, kind: Kind, what: str) -> Kind:
        """Give a kind that holds this one, and all that have been found for the same key."""
        found = self._kinds[key] = join([self._kinds.get(key, kind), kind], what)
        check_size(found)
        return found

    @property
    def result(self) -> Kind | None:
        """None until some path has been seen to return."""
        return self._kinds.get(_RESULT)


class _Loop(NamedTuple):
    node: ast.For | ast.While
    cells: dict[str, Cell]  # of the variables that one turn leaves for the next
    continues: list[Path]
    breaks: list[Path]
    is_parallel: bool


class Statements(Expressions):
    """Translates the body of one function, for one set of kinds of argument."""

    def __init__(self, b: Builder, source: Source, linker: Linker, names: Names, assumptions: Assumptions) -> None:
        super().__init__(b, source, linker, names)
        self._assumptions = assumptions
        self._result_kind = assumptions.result
        self._loops: list[_Loop] = []

    def translate(self) -> None:
        tree = self.source.tree
        with suppress(PathEnds):
            self._block(tree.body)
            if self._assumptions.result not in (None, NONE):
                raise self.source.refusal(f"'{tree.name}' can reach its end without a `return`", tree.body[-1])
            with self.at(tree):
                self._return(NONE)
        self.b.unreachable()

    def returned(self, item: Item) -> Item:
        """What the function gives for the value of a `return`."""
        return as_annotated(self.b, item, self.source.annotations.get("return"), _RESULT)

    def leave_with(self, result: Value) -> None:
        self.b.ret(result)

    def result_kind(self, found: Kind) -> Kind | None:
        """The kind that this walk gives, now that it has found one. The function's signature has already fixed it."""
        return self._result_kind

    def _block(self, statements: Sequence[ast.stmt]) -> None:
        for node in statements:
            with self.at(node):
                self._statement(node)

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Pass() | ast.AnnAssign(value=None):
                pass
            case ast.Expr():
                self.value(node.value)
            case ast.Assign():
                item = self.value(node.value)
                for target in node.targets:
                    self._assign(target, item)
            case ast.AnnAssign(value=ast.expr() as value):
                self._assign(node.target, self.value(value))
            case ast.AugAssign():
                self._update(node)
            case ast.If():
                self._if(node)
            case ast.While():
                self._while(node)
            case ast.For():
                self._for(node)
            case ast.Break() | ast.Continue():
                self._leave_turn(isinstance(node, ast.Break))
            case ast.Return():
                self._return(NONE if node.value is None else self.value(node.value))
            case ast.Raise():
                self._raise(node)
            case ast.Assert():
                self._assert(node)
            case _:
                raise InputError(_UNSUPPORTED.get(type(node), "this kind of statement is not supported"))

    # Assignments.

    def _assign(self, target: ast.expr, item: Item) -> None:
        with self.at(target):
            if isinstance(target, ast.Name):
                self.names[target.id] = item
            elif isinstance(target, (ast.Tuple, ast.List)):
                if any(isinstance(each, ast.Starred) for each in target.elts):
                    raise InputError("`*` is not supported in an assignment")
                for each, part in zip(target.elts, self.indexer.unpack(item, len(target.elts)), strict=True):
                    self._assign(each, part)
            else:
                write(self.b, *self._place(target), item)

    def _place(self, target: ast.expr) -> tuple[indexing.Place, Origin]:
        if isinstance(target, ast.Subscript):
            return self.indexer.place(self.value(target.value), self.keys(target.slice))
        assert isinstance(target, ast.Attribute)
        if not isinstance(whole := self.value(target.value), RecordItem):
            raise InputError(f"the attribute `{target.attr}` of {kind_of(whole)} cannot be assigned to")
        return self.indexer.place(whole, [Known(target.attr)])

    def _update(self, node: ast.AugAssign) -> None:
        if isinstance(node.target, ast.Name):
            item = self.operate(node.op, self.name(node.target.id), self.value(node.value))
            self.names[node.target.id] = item
        else:
            place, origin = self._place(node.target)
            write(self.b, place, origin, self.operate(node.op, indexing.read(place, origin), self.value(node.value)))

    # Branches and loops.

    def _follow(self, paths: list[Path], statements: Sequence[ast.stmt]) -> list[Path]:
        """Translate statements where some paths meet, and give the path that reaches their end, if any does."""
        if not statements:
            return paths
        with suppress(PathEnds):
            self.names = merge(self.b, paths)
            self._block(statements)
            return [pause(self.b, self.names)]
        return []

    def _if(self, node: ast.If) -> None:
        ends, rest = [], node
        while True:  # a long chain of `elif` needs no recursion
            if_true, if_false = self.branches(rest.test)
            ends += self._follow(if_true, rest.body)
            if not (if_false and len(rest.orelse) == 1 and isinstance(rest.orelse[0], ast.If)):
                break
            self.names, rest = merge(self.b, if_false), rest.orelse[0]
        self.names = merge(self.b, ends + self._follow(if_false, rest.orelse), self.source.liveness.after[node])

    def _open_loop(self, node: ast.For | ast.While, is_parallel: bool = False) -> _Loop:
        """Put what the loop may change, and is still to be read, in variables."""
        live, cells = self.source.liveness.at_head[node], {}
        for name in self.source.liveness.assigned_in(
            [node.test if isinstance(node, ast.While) else node.target, *node.body]
        ):
            item = self.names.pop(name, UNBOUND)
            if name in live:
                kind = kind_of(item)
                if isinstance(kind, Scalar) and self.source.liveness.is_counted_in(name, node):
                    kind = replace(kind, held_by=NO_TYPES)  # which would otherwise take a second walk to find
                cells[name] = Cell(self.b, self._assumptions.widen((node, name), kind, f"'{name}'"))
                cells[name].set(item)
        self._loops.append(_Loop(node, cells, [], [], is_parallel))
        self.indexer.loop_line = node.lineno
        return self._loops[-1]

    def _end_turn(self, loop: _Loop, ends: list[Path]) -> None:
        """Join the paths that go round again, and store their variables."""
        self._loops.pop()
        self.indexer.loop_line = self._loops[-1].node.lineno if self._loops else None
        try:
            names = merge(self.b, ends + loop.continues, loop.cells)
        except PathEnds:
            self.b.enter(self.b.block())  # which nothing reaches
            return
        for name, cell in loop.cells.items():
            item = names.get(name, UNBOUND)
            if self._assumptions.widen((loop.node, name), kind_of(item), f"'{name}'") == cell.kind:
                cell.set(item)
            else:
                self._assumptions.were_widened = True

    def _close_loop(self, loop: _Loop, finished: list[Path]) -> None:
        ends = self._follow(finished, loop.node.orelse) + loop.breaks
        self.names = merge(self.b, ends, self.source.liveness.after[loop.node])

    def _while(self, node: ast.While) -> None:
        b, loop, header = self.b, self._open_loop(node), self.b.block()
        b.jump(header)
        b.enter(header)
        self.names |= _read(loop)
        try:
            if_true, if_false = self.branches(node.test)
        except PathEnds:
            if_true, if_false = [], []
        self._end_turn(loop, self._follow(if_true, node.body))
        b.jump(header)
        self._close_loop(loop, if_false)

    def _for(self, node: ast.For) -> None:
        b, turns = self.b, iteration(self, node.iter)
        loop = self._open_loop(node, turns.is_parallel)
        outside = self.names
        with self._count(node, loop, turns) as index:
            self.names, ends = outside | _read(loop), []
            with suppress(PathEnds):
                self._assign(node.target, turns.item(index))
                ends = self._follow([pause(b, self.names)], node.body)
            self._end_turn(loop, ends)
        self._close_loop(loop, [pause(b, outside | _read(loop))])

    def _count(self, node: ast.For, loop: _Loop, turns: Iteration) -> AbstractContextManager[Value]:
        b, bounds = self.b, (turns.start, turns.stop, turns.step)
        if not turns.is_parallel:
            return b.for_range(*bounds)
        return contextmanager(record_loop)(b, *bounds, reductions_of(b, self.source, node, loop.cells))

    def _leave_turn(self, is_break: bool) -> NoReturn:
        loop = self._loops[-1]
        if is_break and loop.is_parallel:
            raise InputError("`break` cannot leave a parallel loop")
        (loop.breaks if is_break else loop.continues).append(pause(self.b, self.names))
        raise PathEnds

    # Leaving the function.

    def _return(self, given: Item) -> NoReturn:
        if any(loop.is_parallel for loop in self._loops):
            raise InputError("`return` cannot leave a parallel loop")
        item = self.returned(given)
        kind = self._assumptions.widen(_RESULT, kind_of(item), _RESULT)
        if kind == NONE and self._result_kind in (None, NONE):
            self.b.ret()
        elif kind == self.result_kind(kind):
            self.leave_with(pack(self.b, item, kind))
        else:
            self._assumptions.were_widened = True
            self.b.unreachable()
        raise PathEnds

    def _raise(self, node: ast.Raise) -> NoReturn:
        has_cause = node.cause is not None and not (isinstance(node.cause, ast.Constant) and node.cause.value is None)
        if node.exc is None or has_cause or (isinstance(node.exc, ast.Call) and node.exc.keywords):
            raise InputError("a `raise` takes an exception's class, and perhaps its arguments by position")
        raised, arguments = (node.exc.func, node.exc.args) if isinstance(node.exc, ast.Call) else (node.exc, [])
        found = self.value(raised)
        if not (isinstance(found, Known) and isinstance(found.value, type) and issubclass(found.value, BaseException)):
            raise InputError(f"a `raise` takes an exception's class, not {kind_of(found)}")
        self.raiser().record(found.value, list(map(self._exception_argument, arguments)))

    def _assert(self, node: ast.Assert) -> None:
        if not __debug__:
            return
        if_true, if_false = self.branches(node.test)
        with suppress(PathEnds):
            self.names = merge(self.b, if_false)
            self.raiser().record(AssertionError, [self._exception_argument(node.msg)] if node.msg else [])
        self.names = merge(self.b, if_true)

    def _exception_argument(self, node: ast.expr) -> Item | Text:
        if not isinstance(node, ast.JoinedStr):
            return self.value(node)
        parts = []
        for part in node.values:
            if not isinstance(part, ast.FormattedValue):
                parts.append((self.value(part), "", ""))
                continue
            form = part.format_spec.values if isinstance(part.format_spec, ast.JoinedStr) else []
            if not all(isinstance(each, ast.Constant) for each in form):
                raise InputError("a format in an f-string must be constant")
            conversion = f"!{chr(part.conversion)}" if part.conversion >= 0 else ""
            parts.append((self.value(part.value), conversion, "".join(map(ast.literal_eval, form))))
        return Text(parts)


def _read(loop: _Loop) -> Names:
    return {name: cell.get() for name, cell in loop.cells.items()}
