"""Notice when a recipe changes a list, a set, a dict or an iterator inside one of the builder's statements.

See Note [Python's assignments]. Only changes to what looks like data count: a container of variables, blocks or
syntax is one of a code generator's own tables.
"""

import operator
from array import array
from collections import deque
from enum import Enum
from typing import Any, Final, NamedTuple

from lowtide.builder.marks import Marked, is_number, plain
from lowtide.builder.namespaces import MOST_ITEMS, Namespace
from lowtide.builder.values import FunctionValue, Value, Variable

_ITERATORS: Final[tuple[type, ...]] = (type(iter([])), type(iter(())), type(iter(range(0))))
_LAST_ITEMS: Final = 256  # of a list, since each of a recipe's is copied at each statement
_ABSENT: Final = object()


def is_constant(value: object) -> bool:
    return is_number(value) or type(value) in (str, bytes)


def is_scalar(value: object) -> bool:
    """Whether it is a number or a Value. A variable or a function is more likely part of a generator's own tables."""
    return is_number(plain(value)) or (isinstance(value, Value) and not isinstance(value, (Variable, FunctionValue)))


def _is_member(value: object) -> bool:
    """Whether it is data in a set or a dict. An address that needs no code, such as a string's, is not."""
    if isinstance(value, Value):
        return is_scalar(value) and value._block is not None
    return is_constant(plain(value)) or isinstance(value, Enum) or _is_row(value)


def _is_row(value: object) -> bool:
    return isinstance(row := plain(value), (tuple, list)) and bool(row) and all(map(is_number, map(plain, row)))


class Change(NamedTuple):
    added: list[object]
    removed: list[object]
    keys: set[object] | None = None  # those of a dict that are affected


class Snapshot:
    """What the container in one place of a namespace held when a statement began."""

    def __init__(self, namespace: Namespace, key: object, container: Any) -> None:
        self.namespace = namespace
        self.key = key
        self.container = container
        self._start = max(len(container) - _LAST_ITEMS, 0) if isinstance(container, list) else 0
        self._before = self._contents()

    @staticmethod
    def can_take(value: Any) -> bool:
        if isinstance(value, (set, dict, deque, bytearray, array)):
            return len(value) <= MOST_ITEMS
        return isinstance(value, list) or (type(value) in _ITERATORS and value.__length_hint__() <= MOST_ITEMS)

    def _contents(self) -> Any:
        container = self.container
        if isinstance(container, dict):
            return dict(container)
        if isinstance(container, set):
            return {id(member): member for member in container}
        if type(container) in _ITERATORS:
            rebuild, arguments, *position = container.__reduce__()
            return list(arguments[0][position[0] or 0 :] if position else rebuild(*arguments))
        return container[self._start :] if isinstance(container, list) else list(container)

    def change(self) -> Change | None:
        """What has become of the data since, unless it is as it was, or its items have been marked one by one."""
        before, after = self._before, self._contents()
        if not isinstance(before, dict):
            return _change_of_sequence(before, after)
        added = {key: x for key, x in after.items() if not is_same(before.get(key, _ABSENT), x)}
        removed = {key: x for key, x in before.items() if key not in after}
        if isinstance(self.container, dict):
            added = {key: x for key, x in added.items() if key not in before or not isinstance(x, Marked)}
        items = [*added.values(), *removed.values()]
        if not items or not all(map(_is_member, items)):
            return None
        keys = {*added, *removed} if isinstance(self.container, dict) else None
        return Change(list(added.values()), list(removed.values()), keys)


def is_same(old: object, new: object) -> bool:
    old, new = plain(old), plain(new)
    return old is new or (is_constant(old) and type(old) is type(new) and bool(old == new))


def _change_of_sequence(before: list[object], after: list[object]) -> Change | None:
    if len(before) == len(after):
        is_reordered = not all(map(operator.is_, before, after)) and sorted(map(id, before)) == sorted(map(id, after))
        return Change(after, before) if is_reordered and all(map(is_number, after)) else None
    kept = next((n for n, pair in enumerate(zip(before, after, strict=False)) if not is_same(*pair)), None)
    kept = min(len(before), len(after)) if kept is None else kept
    added, removed = after[kept:], before[kept:]
    is_data = all(is_scalar(each) or _is_row(each) for each in added) and all(map(is_number, removed))
    return Change(added, removed) if is_data else None
