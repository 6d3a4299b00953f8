"""Find the names that each part of a function may still read, so that only those need a kind where paths meet."""

import ast
from collections.abc import Iterable, Sequence

Live = frozenset[str]
_Names = dict[str, None]  # in the order of the source


class Liveness:
    """`after` has what is live after each `if` and each loop, and `at_head` what is before each turn of a loop."""

    def __init__(self, body: Sequence[ast.stmt]) -> None:
        self.after: dict[ast.stmt, Live] = {}
        self.at_head: dict[ast.stmt, Live] = {}
        self._found: dict[ast.AST, tuple[_Names, _Names]] = {}
        self._loops: list[ast.stmt] = []
        self._counters: set[tuple[str, ast.stmt]] = set()
        before = None
        while before != self.at_head:  # each round takes what a loop's next turn reads from the round before
            before = dict(self.at_head)
            self._block(body, frozenset())

    def _names(self, node: ast.AST) -> tuple[_Names, _Names]:
        """The names that some syntax reads, and those that it assigns."""
        if node not in self._found:
            reads, writes = self._found[node] = {}, {}
            if isinstance(node, ast.Name):
                (writes if isinstance(node.ctx, ast.Store) else reads)[node.id] = None
            else:
                for its_reads, its_writes in map(self._names, ast.iter_child_nodes(node)):
                    reads |= its_reads
                    writes |= its_writes
        return self._found[node]

    def _reads(self, node: ast.AST) -> _Names:
        return self._names(node)[0]

    def assigned_in(self, nodes: Iterable[ast.AST]) -> _Names:
        return {name: None for node in nodes for name in self._names(node)[1]}

    def is_counted_in(self, name: str, loop: ast.stmt) -> bool:
        """Whether a loop updates a name by a constant, as in `n += 1`."""
        return (name, loop) in self._counters

    def _block(self, statements: Sequence[ast.stmt], live: Live) -> Live:
        for statement in reversed(statements):
            self.after[statement] = live
            live = self._statement(statement, live)
        return live

    def _statement(self, node: ast.stmt, live: Live) -> Live:
        match node:
            case ast.If():
                return self._block(node.body, live).union(self._block(node.orelse, live), self._reads(node.test))
            case ast.For() | ast.While():
                return self._loop(node, live)
            case ast.Break() | ast.Continue():
                return (self.after if isinstance(node, ast.Break) else self.at_head)[self._loops[-1]]
            case ast.Return() | ast.Raise():
                return frozenset(self._reads(node))
            case ast.Assign():
                return live.difference(self.assigned_in(node.targets)).union(self._reads(node))
            case ast.AnnAssign(target=ast.Name(id=name)) if node.value is not None:
                return (live - {name}).union(self._reads(node.value))
            case ast.AugAssign(target=ast.Name(id=name)):
                self._counters.update((name, loop) for loop in self._loops if isinstance(node.value, ast.Constant))
                return live.union([name], self._reads(node))
        return live.union(self._reads(node))

    def _loop(self, node: ast.For | ast.While, live: Live) -> Live:
        leaving = self._block(node.orelse, live)
        self._loops.append(node)
        turning = self._block(node.body, self.at_head.setdefault(node, leaving))
        self._loops.pop()
        if isinstance(node, ast.While):
            self.at_head[node] = leaving.union(turning, self._reads(node.test))
            return self.at_head[node]
        self.at_head[node] = leaving.union(
            turning.difference(self.assigned_in([node.target])), self._reads(node.target)
        )
        return self.at_head[node].union(self._reads(node.iter))
