"""Read and change the places that Python's `=` assigns to: a frame's names, and an object's attributes or items."""

import ctypes
import sys
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from types import FrameType
from typing import Any, Final

from lowtide.builder.bytecode import Assignments, MemberStore, Path
from lowtide.builder.marks import is_number, plain
from lowtide.builder.values import Value

MOST_ITEMS: Final = 4096  # in a list or a dict that is watched, since it is copied at each statement
_MOST_ROWS: Final = 16
_MOST_BYTES: Final = 1 << 24  # likewise in a buffer
_ABSENT: Final = object()


class Namespace(ABC):
    can_hold_marks = True

    @abstractmethod
    def read(self) -> dict[Any, object]:
        """A copy of what it holds now."""

    @abstractmethod
    def write(self, key: Any, value: object) -> None: ...

    def spell(self, key: Any) -> str:
        """How the user's code names one of its places."""
        return str(key)


class Locals(Namespace):
    """The variables of a frame, with those that it shares with other functions."""

    def __init__(self, frame: FrameType) -> None:
        self._frame = frame

    def read(self) -> dict[Any, object]:
        return dict(self._frame.f_locals)

    def write(self, key: str, value: object) -> None:
        self._frame.f_locals[key] = value
        if sys.version_info < (3, 13):  # until then, `f_locals` was only a copy
            ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(self._frame), 0)


class Globals(Namespace):
    def __init__(self, scope: dict[str, object], names: Collection[str]) -> None:
        self._scope = scope
        self._names = names

    def read(self) -> dict[Any, object]:
        return {name: self._scope[name] for name in self._names if name in self._scope}

    def write(self, key: str, value: object) -> None:
        self._scope[key] = value


class Attribute(Namespace):
    def __init__(self, owner: object, spelling: str, name: str) -> None:
        self._owner = owner
        self._spelling = spelling
        self._name = name

    def read(self) -> dict[Any, object]:
        return {self._name: _plain_attribute(self._owner, self._name)}

    def write(self, key: str, value: object) -> None:
        with suppress(AttributeError):  # as of a frozen dataclass, whose list can still change
            setattr(self._owner, key, value)

    def spell(self, key: str) -> str:
        return f"{self._spelling}.{key}"


class Items(Namespace):
    def __init__(self, container: list[object] | dict[Any, object], spelling: str) -> None:
        self._container = container
        self._spelling = spelling

    def read(self) -> dict[Any, object]:
        return dict(enumerate(self._container) if isinstance(self._container, list) else self._container)

    def write(self, key: Any, value: object) -> None:
        self._container[key] = value

    def spell(self, key: object) -> str:
        return f"{self._spelling}[{key!r}]"


class Buffer(Namespace):
    """The contents of a NumPy array or the like, as one `bytes`."""

    can_hold_marks = False

    def __init__(self, owner: Any, spelling: str) -> None:
        self._owner = owner
        self._spelling = spelling

    def read(self) -> dict[Any, object]:
        try:
            with memoryview(self._owner) as view:
                return {self._spelling: view.tobytes()} if view.nbytes <= _MOST_BYTES else {}
        except (TypeError, ValueError):  # it is no buffer
            return {}

    def write(self, key: Any, value: object) -> None:
        raise TypeError("a buffer holds only plain numbers")


def members(frame: FrameType, assignments: Assignments) -> Iterator[tuple[Namespace, int]]:
    """The attributes and containers that some code of a frame may assign to, each with the offset of an assignment."""
    seen: set[tuple[int, str | None]] = set()
    for store in assignments.members:
        for path in store.candidates:
            owner = resolve(path, frame)
            if owner is not None and (id(owner), store.attribute) not in seen:
                seen.add((id(owner), store.attribute))
                for namespace in _namespaces(owner, ".".join(path), store):
                    yield namespace, store.offset


def arrays(frame: FrameType, paths: Iterable[Path]) -> Iterator[Namespace]:
    """Those of NumPy's arrays that some paths lead to."""
    for path in dict.fromkeys(paths):
        if hasattr(type(owner := resolve(path, frame)), "__array_interface__"):
            yield Buffer(owner, ".".join(path))


def numbers(frame: FrameType, paths: Iterable[Path]) -> Iterator[Namespace]:
    """Those of some attributes that hold numbers."""
    for path in paths:
        if is_number(resolve(path, frame)):
            yield Attribute(resolve(path[:1], frame), *path)


def _namespaces(owner: object, spelling: str, store: MemberStore) -> Iterator[Namespace]:
    if store.attribute is not None:
        if _plain_attribute(owner, store.attribute, _ABSENT) is not _ABSENT:
            yield Attribute(owner, spelling, store.attribute)
    elif isinstance(owner, (list, dict)) and len(owner) <= MOST_ITEMS:
        items = Items(owner, spelling)
        yield items
        for key, row in items.read().items():
            if isinstance(row, (list, dict)) and len(owner) * len(row) <= MOST_ITEMS:
                yield Items(row, items.spell(key))
    else:
        yield Buffer(owner, spelling)


def holders(frame: FrameType, paths: Iterable[Path]) -> Iterator[tuple[Namespace, Any, object]]:
    """The place that each path names, with what it holds. A small list or dict gives the places of its rows too."""
    for path in dict.fromkeys(paths):
        value, name = resolve(path, frame), path[-1]
        if len(path) > 1 and value is not None:
            yield Attribute(resolve(path[:-1], frame), ".".join(path[:-1]), name), name, value
        elif value is not None:
            yield Locals(frame) if name in frame.f_locals else Globals(frame.f_globals, path), name, value
        if isinstance(value, (list, dict)) and len(value) <= _MOST_ROWS:
            items = Items(value, ".".join(path))
            yield from ((items, key, row) for key, row in items.read().items() if type(row) in (list, set))


def resolve(path: Path, frame: FrameType) -> object:
    """The Python object that a path leads to, or None."""
    names = frame.f_locals
    found = plain(names[path[0]] if path[0] in names else frame.f_globals.get(path[0]))
    for attribute in path[1:]:
        found = plain(_plain_attribute(found, attribute))
    return None if isinstance(found, Value) else found


def _plain_attribute(owner: object, name: str, default: object = None) -> object:
    """An attribute, or the default if there is none or if reading it would run the user's code."""
    if hasattr(type(owner), "__getattr__") or isinstance(getattr(type(owner), name, None), property):
        return default
    return getattr(owner, name, default)
