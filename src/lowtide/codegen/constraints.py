"""Register classes, and the constraint that an instruction puts on each of its operands.

A form declares its results and then its operands, as in "int:0 = int int:slot". Each word is the name of a
register class, for any register of that class, or the name of one register. A modifier may follow it:

    :0, :1    on a result: it has the same register as that operand, which is copied there first if need be
    :early    on a result: it is written before all the operands are read, so it shares a register with none
    :slot     on an operand: it may be a spill slot instead

The registers of an address, and those of a call's arguments, come after the declared operands.
"""

from collections.abc import Mapping
from functools import cache
from typing import Final

from lowtide.ir.types import Type

# Every target has these two banks of registers. It may number more after them.
INTEGER_BANK: Final = 0
FLOAT_BANK: Final = 1

ANY_REGISTER: Final = -1
UNTIED: Final = -1


class RegisterClass:
    """The registers that a value may be in, and how many bytes of one it fills. Equal classes are one object."""

    def __init__(self, bank: int, size: int, members: frozenset[int] | None) -> None:
        self.bank: Final = bank
        self.size: Final = size
        self.members: Final = members  # None for the whole bank

    def __repr__(self) -> str:
        return f"bank {self.bank}, {self.size} bytes"

    def admits(self, register: int) -> bool:
        """Whether a register of its bank is a member."""
        return self.members is None or register in self.members

    def meet(self, other: "RegisterClass") -> "RegisterClass":
        """The class of a value that must suit both."""
        if other is self:
            return self
        assert self.bank == other.bank, (self, other)
        members = self.members or other.members
        if self.members and other.members:
            members = self.members & other.members
        return register_class(self.bank, max(self.size, other.size), members)

    def holding(self, size: int) -> "RegisterClass":
        """The class for an instruction of this size. Only float registers are used at several widths."""
        if size <= self.size or self.bank != FLOAT_BANK:
            return self
        return register_class(self.bank, size, self.members)


class ScaledClass(RegisterClass):
    """Float registers for an operand whose size is its instruction's over a divisor, or is fixed if that is zero."""

    def __init__(self, least_size: int, divisor: int, members: frozenset[int] | None) -> None:
        super().__init__(FLOAT_BANK, least_size, members)
        self._divisor: Final = divisor

    def holding(self, size: int) -> RegisterClass:
        return register_class(self.bank, max(self.size, size // self._divisor if self._divisor else 0), self.members)


@cache
def register_class(bank: int, size: int, members: frozenset[int] | None, /) -> RegisterClass:
    return RegisterClass(bank, size, members)


INTEGER: Final = register_class(INTEGER_BANK, 8, None)
FLOAT: Final = register_class(FLOAT_BANK, 8, None)
VECTOR: Final = register_class(FLOAT_BANK, 16, None)


def class_of(type_: Type) -> RegisterClass:
    if type_.is_vector:
        return VECTOR.holding(type_.bits // 8)
    if type_.is_float:
        return VECTOR if type_.bits > 64 else FLOAT
    return INTEGER


class Constraint:
    """Where one result or operand may be."""

    __slots__ = ("is_early", "may_be_slot", "register", "register_class", "tie")

    def __init__(self, register_class: RegisterClass, register: int = ANY_REGISTER) -> None:
        self.register_class = register_class
        self.register = register  # the one that it must be
        self.tie = UNTIED  # the index of the operand whose register a result takes
        self.is_early = False
        self.may_be_slot = False


class Operands:
    """The constraints on an instruction's results and operands, and what the allocator asks of them most often."""

    def __init__(self, defs: list[Constraint], uses: list[Constraint]) -> None:
        self.defs: Final = defs
        self.uses: Final = uses
        self.ties: Final = [(index, result.tie) for index, result in enumerate(defs) if result.tie != UNTIED]
        self.fixed_uses: Final = [index for index, use in enumerate(uses) if use.register != ANY_REGISTER]
        self.has_early_result: Final = any(result.is_early for result in defs)
        self.uses_integers: Final = all(use.register_class is INTEGER for use in uses)
        self.gives_any_integer: Final = [(x.register_class, x.register) for x in defs] == [(INTEGER, ANY_REGISTER)]


class Notation:
    """Reads declarations of operands, with one target's names for its classes and its registers."""

    def __init__(
        self, classes: Mapping[str, RegisterClass] | None = None, registers: Mapping[str, int] | None = None
    ) -> None:
        """A register is an integer one, unless `classes` has its name too."""
        self._classes = {"int": INTEGER, "float": FLOAT, "vec": VECTOR, **(classes or {})}
        self._registers = registers or {}
        self._known: dict[str, Operands] = {}

    def read(self, text: str) -> Operands:
        if text not in self._known:
            results, _, operands = text.rpartition("=")
            uses = [self._constraint(word, ["slot"]) for word in operands.split()]
            modifiers = ["early", *map(str, range(len(uses)))]
            self._known[text] = Operands([self._constraint(word, modifiers) for word in results.split()], uses)
        return self._known[text]

    def _constraint(self, word: str, modifiers: list[str]) -> Constraint:
        name, _, modifier = word.partition(":")
        if (name not in self._classes and name not in self._registers) or (modifier and modifier not in modifiers):
            raise ValueError(f"{word!r} is no constraint here")
        constraint = Constraint(self._classes.get(name, INTEGER), self._registers.get(name, ANY_REGISTER))
        constraint.tie = int(modifier) if modifier.isdigit() else UNTIED
        constraint.is_early = modifier == "early"
        constraint.may_be_slot = modifier == "slot"
        return constraint


NO_OPERANDS: Final = Operands([], [])
