"""The variables of a module with a collector: locals, fields and elements."""

from typing import NoReturn

from lowtide.builder import opcodes as op
from lowtide.builder.instructions import Operand, word
from lowtide.builder.mistakes import mistake
from lowtide.builder.records import opcodes as heap
from lowtide.builder.types import Type
from lowtide.builder.unit import Unit
from lowtide.builder.values import Variable, operand_of


class Unaddressed(Variable):
    """A variable that can be read and set, but has no address. See Note [No pointers into objects]."""

    __slots__ = ()

    @property
    def address(self) -> NoReturn:
        raise mistake("this has no address, since the collector may move it")

    def _assigned(self, value: object) -> Operand:
        return operand_of(self._unit, value, self.type, "what is assigned")


class Local(Unaddressed):
    """A local variable. Its operand is its slot, and the block that made it must dominate each use."""

    __slots__ = ()

    def _read(self) -> Operand:
        return self._unit.body.add(op.LOAD, self.type._lowered, super()._read())

    def set(self, value: object, /) -> None:
        self._unit.body.do(op.STORE, super()._read(), self._assigned(value))
        if self._unit.body.on_assignment is not None:
            self._unit.body.on_assignment(self)


class Member(Unaddressed):
    """A field or an element of the object that is its operand."""

    __slots__ = ("_place",)
    _place: tuple[Operand, Operand]

    def __init__(self, unit: Unit, type_: Type, whole: Operand, start: int, index: Operand) -> None:
        super().__init__(unit, type_, whole)
        object.__setattr__(self, "_place", (word(start), index))

    def _read(self) -> Operand:
        return self._unit.body.add(heap.LOAD_MEMBER, self.type._lowered, self._operand, *self._place)

    def set(self, value: object, /) -> None:
        self._unit.body.do(heap.STORE_MEMBER, self._operand, *self._place, self._assigned(value))


class ReadOnly(Unaddressed):
    """A part of an object that has been read, and cannot be assigned to."""

    __slots__ = ("_what",)
    _what: str

    def __init__(self, unit: Unit, type_: Type, value: Operand, what: str) -> None:
        super().__init__(unit, type_, value)
        object.__setattr__(self, "_what", what)

    def set(self, value: object, /) -> None:
        raise mistake(f"{self._what} cannot be changed")
