"""Give an inlined copy of a function scopes, variables and points of its own."""

from lowtide.debugging.table import (
    Binding,
    Bindings,
    LexicalScope,
    Piece,
    Point,
    Substitution,
    VariableTable,
    scope_of,
    table_of,
)
from lowtide.ir import ops
from lowtide.ir.attributes import SourceLine
from lowtide.ir.graph import Graph, Node


def note_inlining(caller: Graph, callee: Graph, call: Node, copies: dict[Node, Node]) -> None:
    """`copies` has what stands for each node of the callee. A callee without variables becomes part of the call."""
    table = table_of(caller)
    at_call = table.points.get(call)
    outer = () if at_call is None else at_call.state
    if callee.debug is None:
        for copy in [copy for old, copy in copies.items() if old.pinned]:
            copy.line, table.points[copy] = call.line, Point(call.line, False, outer)
        return
    _Inlining(table, table_of(callee), call.line, copies).run(outer, at_call is not None and at_call.in_loop)


class _Inlining:
    def __init__(
        self, table: VariableTable, source: VariableTable, call: SourceLine | None, copies: dict[Node, Node]
    ) -> None:
        self._table = table
        self._source = source
        self._copies = copies
        body = LexicalScope(source.scope.function, scope_of(call) or table.scope, call, source.scope.variables)
        self._scopes = {source.scope: body}
        self._pieces: dict[Piece, Piece] = {}
        self._bindings: dict[Bindings, Bindings] = {}
        self._substitution = Substitution(table, self._copy_of)

    def run(self, outer: tuple[Bindings, ...], in_loop: bool) -> None:
        table, source, copies = self._table, self._source, self._copies
        table.units |= source.units
        homes = self._of_pieces(source.homes)
        computed = {piece: home for piece, home in homes.items() if home.value.in_slot() is None}
        table.homes |= {piece: home for piece, home in homes.items() if piece not in computed}
        if computed:  # an address that the caller computes is a value like any other
            outer = (*outer, Bindings(computed))
        for old, copy in copies.items():
            if old.pinned:
                copy.line = self._line(old.line)
            point = source.points.get(old)
            if point is not None and copy.op == old.op and copy.pinned == old.pinned:
                new = Point(self._line(point.line), point.floats, (*outer, *map(self._of_bindings, point.state)))
                new.follower = None if point.follower is None else copies.get(point.follower)
                new.in_loop = in_loop or point.in_loop
                table.add_point(copy, new)
            elif old.pinned:
                table.points[copy] = Point(copy.line, False, outer)

    def _copy_of(self, node: Node) -> Node | None:
        return node if ops.TRAITS[node.op] & ops.CONSTANT else self._copies.get(node)

    def _scope(self, innermost: LexicalScope) -> LexicalScope:
        if innermost not in self._scopes:
            parent = self._scopes[self._source.scope]
            for old in reversed(innermost.outwards()):
                if old not in self._scopes:
                    self._scopes[old] = LexicalScope(old.function, parent, old.call, old.variables)
                parent = self._scopes[old]
        return self._scopes[innermost]

    def _line(self, line: SourceLine | None) -> SourceLine | None:
        if line is None:
            return None
        return SourceLine(line.file, line.line, line.column, self._scope(scope_of(line) or self._source.scope))

    def _piece(self, old: Piece) -> Piece:
        if old not in self._pieces:
            self._pieces[old] = Piece(old.variable, self._scope(old.scope), old.offset, old.size, old.whole)
        return self._pieces[old]

    def _of_pieces(self, pieces: dict[Piece, Binding]) -> dict[Piece, Binding]:
        return {self._piece(piece): binding for piece, binding in self._substitution.of_pieces(pieces).items()}

    def _of_bindings(self, bindings: Bindings) -> Bindings:
        if bindings not in self._bindings:
            self._bindings[bindings] = Bindings(self._of_pieces(bindings.of))
        return self._bindings[bindings]
