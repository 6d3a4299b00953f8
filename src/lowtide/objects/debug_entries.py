"""DWARF's debugging information entries, before they are encoded. Tags and attributes go by their names."""

from collections.abc import Callable
from typing import Final, NamedTuple

from lowtide.objects.dwarf_names import OPERATIONS
from lowtide.objects.model import Recipe


class Ref(NamedTuple):
    """The name of one of a unit's entries. Unlike the entry, it is cheap to make and to send back from a worker."""

    unit: int
    name: str


Position = tuple[str, int]  # in code: a label, and an offset from it
Extent = tuple[Position, Position]


class Ranges(NamedTuple):
    """Some stretches of one function's code. `base` is the label of its start."""

    base: str
    extents: list[Extent]


class Relocated(NamedTuple):
    """An expression that may hold the addresses of symbols. `symbols` has each with the offset of its eight bytes."""

    steps: bytes
    symbols: tuple[tuple[int, str], ...] = ()

    def then(self, other: "Relocated") -> "Relocated":
        moved = [(len(self.steps) + offset, name) for offset, name in other.symbols]
        return Relocated(self.steps + other.steps, (*self.symbols, *moved))


def address_of(symbol: str, steps: bytes) -> Relocated:
    """An expression that starts from a symbol's address."""
    return Relocated(bytes([OPERATIONS["addr"]]) + bytes(8) + steps, ((1, symbol),))


class LocationList(NamedTuple):
    """An expression for each of some stretches of one function's code."""

    base: str
    places: list[tuple[Extent, Relocated]]


# A flag, a number, a string or a file's path, an expression, or one of the above.
Attribute = bool | int | str | bytes | Ref | Ranges | LocationList | Relocated


class Entry:
    """One entry. It lies within `parent`, or at the top of the unit, unless it is among another's `children`."""

    def __init__(
        self,
        tag: str,
        attributes: dict[str, Attribute],
        children: list["Entry | Ref"] | None = None,
        parent: Ref | None = None,
    ) -> None:
        self.tag = tag
        self.attributes = attributes
        self.children: list[Entry | Ref] = children or []
        self.parent = parent

    def __reduce__(self) -> Recipe:
        return Entry, (self.tag, self.attributes, self.children, self.parent)


class Unit:
    """The entries of one source, each made by `describe` if the object file turns out to need it.

    The one with an empty name is the compile unit. Its children are wanted even if nothing refers to them.
    """

    def __init__(self, describe: Callable[[str], Entry | None]) -> None:
        self.describe: Final = describe
        self.key: Final = id(self)  # which is only looked up, and is the same in a forked worker

    def ref(self, name: str) -> Ref:
        return Ref(self.key, name)


class GlobalVariable(NamedTuple):
    """A variable of the source that lies in a symbol, at the address that `steps` lead to from the symbol's."""

    unit: Unit
    name: str
    steps: bytes
