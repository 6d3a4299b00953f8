"""How an ABI describes the part of the C calling convention that LLVM IR leaves to a front end."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from lowtide.ir.layout import DataLayout
from lowtide.ir.types import Type


class Passing(NamedTuple):
    """How one argument or result appears in IR. By default it is passed unchanged."""

    recast: Type | None = None  # its bytes travel as a value of this type
    in_memory: bool = False  # a pointer to a copy travels, and for a result that is `sret`
    attribute: str = ""  # "inreg" if it is recast, or "byval" if it is in memory
    padded: bool = False  # an unused i64 goes before it


class CAbi(NamedTuple):
    """How an ABI classifies C's arguments and results."""

    extended_to: int  # a narrower integer is extended to this many bits by whoever passes or returns it
    result: Callable[[Type, DataLayout], Passing]
    # Given the types, how many are named in the prototype, and whether the result is in memory.
    arguments: Callable[[list[Type], int, bool, DataLayout], list[Passing]]
    names: Mapping[str, str] = {}  # its own for the symbols that the builder's code names, where they are not Linux's
    stream_function: str = ""  # what gives C's standard streams by number, if there is no `dprintf`
