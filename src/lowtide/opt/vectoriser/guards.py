"""Spare a loop's accesses their masks, where several paths through it touch the same address."""

from typing import Final

from lowtide.analysis.forms import Form
from lowtide.ir import ops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.opt.vectoriser.tree import Access, Exit, For, accesses_in, choice

MOST_TESTS: Final = 12

_ALWAYS: Final = (1 << (1 << MOST_TESTS)) - 1


class _TooManyTests(Exception):
    pass


class _TruthTables:
    """Gives a condition as an integer, with a bit for each way in which the tests that it joins may come out."""

    def __init__(self) -> None:
        self._known: dict[Node, int] = {}
        self._tests = 0

    def of(self, node: Node | None) -> int:
        if node is None:
            return _ALWAYS
        if node not in self._known:
            self._known[node] = self._table(node)
        return self._known[node]

    def _table(self, node: Node) -> int:
        if node.op == ops.CONST:
            return _ALWAYS * node.value
        if node.op == ops.SELECT:
            test, if_true, if_false = map(self.of, node.inputs)
            return test & if_true | ~test & if_false
        if node.op == ops.OR:
            return self.of(node.inputs[0]) | self.of(node.inputs[1])
        if node.op == ops.XOR:
            return self.of(node.inputs[0]) ^ self.of(node.inputs[1])
        if self._tests == MOST_TESTS:
            raise _TooManyTests
        self._tests += 1
        return _ALWAYS // ((1 << (1 << self._tests - 1)) + 1)


def simplify_guards(b: Builder, loop: For) -> None:
    """Needs a loop with none inside it."""
    tables = _TruthTables()
    try:
        _merge_stores(b, loop, tables)
        _unguard_loads(loop, tables)
    except _TooManyTests:
        pass


def _merge_stores(b: Builder, loop: For, tables: _TruthTables) -> None:
    """Join a store to a later one at the same address, if no trip that makes it does anything in between."""
    for store in [x for x in accesses_in(loop.body) if x.is_store]:
        for later in loop.body[loop.body.index(store) + 1 :]:
            if store.guard is None or later.guard is None or tables.of(store.guard) & tables.of(later.guard):
                break
            if isinstance(later, Access) and later.is_store and later.address == store.address:
                if later.value.type is store.value.type and later.tag is store.tag:
                    either = choice(b, store.guard, b.const(store.guard.type, 1), later.guard)
                    later.guard = None if tables.of(either) == _ALWAYS else either
                    later.value = choice(b, store.guard, store.value, later.value)
                    later.alignment, later.reference = min(later.alignment, store.alignment), None
                    loop.body.remove(store)
                    break


def _unguard_loads(loop: For, tables: _TruthTables) -> None:
    """A load needs no mask if every trip that gets past the exits touches its address, one way or another."""
    touched: dict[tuple[Form, int], int] = {}
    for access in accesses_in(loop.body):
        key = access.address, access.size
        touched[key] = touched.get(key, 0) | tables.of(access.guard)
    for statement in reversed(loop.body):
        if isinstance(statement, Exit):
            break
        if isinstance(statement, Access) and not statement.is_store:
            if touched[statement.address, statement.size] == _ALWAYS:
                statement.guard = None
