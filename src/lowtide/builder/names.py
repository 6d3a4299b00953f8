"""The names that a debugger shows for a function's values. Each position holds those in force there, as its context."""

from typing import Final, NamedTuple

from lowtide.builder.instructions import Operand
from lowtide.builder.types import Type
from lowtide.ir.attributes import SourceLine


class Named(NamedTuple):
    type: Type
    operand: Operand
    is_variable: bool  # the operand is then its slot


class Names:
    """What each name stands for. It never changes, since positions share it."""

    def __init__(self, named: dict[str, Named]) -> None:
        self.named: Final = named


def names_at(position: SourceLine | None) -> Names | None:
    context = None if position is None else position.context
    return context if isinstance(context, Names) else None
