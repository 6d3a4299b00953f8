"""Find the names that each part of a function may still read, so that only those need a kind where paths meet."""

import ast
from collections.abc import Iterable, Sequence

Live = frozenset[str]


def names_in(nodes: Iterable[ast.AST], context: type[ast.expr_context]) -> list[str]:
    """The names that some syntax reads, or assigns, without repeats."""
    found = (x.id for node in nodes for x in ast.walk(node) if isinstance(x, ast.Name) and isinstance(x.ctx, context))
    return list(dict.fromkeys(found))


class Liveness:
    """`after` has what is live after each `if` and each loop, and `at_head` what is before each turn of a loop."""

    def __init__(self, body: Sequence[ast.stmt]) -> None:
        self.after: dict[ast.stmt, Live] = {}
        self.at_head: dict[ast.stmt, Live] = {}
        self._loops: list[ast.stmt] = []
        before = None
        while before != self.at_head:  # each round takes what a loop's next turn reads from the round before
            before = dict(self.at_head)
            self._block(body, frozenset())

    def _block(self, statements: Sequence[ast.stmt], live: Live) -> Live:
        for statement in reversed(statements):
            self.after[statement] = live
            live = self._statement(statement, live)
        return live

    def _statement(self, node: ast.stmt, live: Live) -> Live:
        match node:
            case ast.If():
                return self._block(node.body, live).union(self._block(node.orelse, live), _reads(node.test))
            case ast.For() | ast.While():
                return self._loop(node, live)
            case ast.Break() | ast.Continue():
                return (self.after if isinstance(node, ast.Break) else self.at_head)[self._loops[-1]]
            case ast.Return() | ast.Raise():
                return frozenset(_reads(node))
            case ast.Assign():
                return live.difference(names_in(node.targets, ast.Store)).union(_reads(node))
            case ast.AnnAssign(target=ast.Name(id=name)) if node.value is not None:
                return (live - {name}).union(_reads(node.value))
            case ast.AugAssign(target=ast.Name(id=name)):
                return live.union([name], _reads(node))
        return live.union(_reads(node))

    def _loop(self, node: ast.For | ast.While, live: Live) -> Live:
        leaving = self._block(node.orelse, live)
        self._loops.append(node)
        turning = self._block(node.body, self.at_head.setdefault(node, leaving))
        self._loops.pop()
        if isinstance(node, ast.While):
            self.at_head[node] = leaving.union(turning, _reads(node.test))
            return self.at_head[node]
        self.at_head[node] = leaving.union(turning.difference(names_in([node.target], ast.Store)), _reads(node.target))
        return self.at_head[node].union(_reads(node.iter))


def _reads(node: ast.AST) -> list[str]:
    return names_in([node], ast.Load)
