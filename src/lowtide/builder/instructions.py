"""The typed, immutable instructions that the builder records, and their operands.

A compile uses its graph up, and the graph of a call depends on the target. These outlive any number of
compiles, for any target. An instruction is its opcode, its type and its operands and nothing else: an
immediate, such as a field's position, is a constant operand. `opcodes.py` has the table of opcodes.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Final

from lowtide.builder.types import Signature
from lowtide.ir import types as ir
from lowtide.ir.attributes import SourceLine
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node


class Operand:
    """A value that an instruction can take. One of no subclass is a parameter."""

    __slots__ = ("type",)

    def __init__(self, type_: ir.Type) -> None:
        self.type: Final = type_


class Constant(Operand):
    """A scalar with a given bit pattern, or an aggregate that is all zero."""

    __slots__ = ("bits",)

    def __init__(self, type_: ir.Type, bits: int) -> None:
        super().__init__(type_)
        self.bits: Final = bits & type_.mask


class Address(Operand):
    """The address of a symbol."""

    __slots__ = ("name",)

    def __init__(self, name: str, type_: ir.Type = ir.PTR) -> None:
        super().__init__(type_)
        self.name: Final = name


class Slot(Operand):
    """The address of a local variable, which the optimiser turns into SSA values if it can."""

    __slots__ = ("contents",)

    def __init__(self, contents: ir.Type) -> None:
        super().__init__(ir.PTR)
        self.contents: Final = contents


class Aggregate(Operand):
    """A struct or an array that is made of other operands."""

    __slots__ = ("members",)

    def __init__(self, type_: ir.Type, members: Sequence[Operand]) -> None:
        super().__init__(type_)
        self.members: Final = tuple(members)


# It is given the leaves of each operand, and gives those of the result.
Expansion = Callable[[Builder, "Instruction", list[list[Node]]], list[Node]]


class Opcode:
    """An operation, and what each of the two walks makes of it.

    `expand` builds its nodes in the graph. In Cmm it is the operator `cmm`, or a call of the C library's
    `maths` function. Where a column is empty, that walk has a method for the opcode or does not support it.
    """

    __slots__ = ("cmm", "expand", "maths", "name")

    def __init__(self, name: str, expand: Expansion | None = None, cmm: str = "", maths: str = "") -> None:
        self.name: Final = name
        self.expand: Final = expand
        self.cmm: Final = cmm
        self.maths: Final = maths


class Instruction(Operand):
    """One operation. As an operand it stands for its result."""

    __slots__ = ("opcode", "operands", "position")

    def __init__(
        self, opcode: Opcode, type_: ir.Type, operands: tuple[Operand, ...], position: SourceLine | None
    ) -> None:
        super().__init__(type_)
        self.opcode: Final = opcode
        self.operands: Final = operands
        self.position: Final = position

    def with_operands(self, operands: tuple[Operand, ...]) -> "Instruction":
        return Instruction(self.opcode, self.type, operands, self.position)

    def immediate(self, index: int) -> int:
        """The value of an operand that must be a constant."""
        operand = self.operands[index]
        assert isinstance(operand, Constant)
        return operand.bits


class Call(Instruction):
    """A call, whose operands are the callee and the arguments. It is lowered by the target's calling convention.

    `signature` lists any variadic arguments too, and `fixed_count` is None unless the callee is variadic.
    """

    __slots__ = ("fixed_count", "signature")

    def __init__(
        self,
        opcode: Opcode,
        signature: Signature,
        fixed_count: int | None,
        operands: tuple[Operand, ...],
        position: SourceLine | None,
    ) -> None:
        super().__init__(opcode, ir.VOID if signature.result is None else signature.result._lowered, operands, position)
        self.signature: Final = signature
        self.fixed_count: Final = fixed_count

    def with_operands(self, operands: tuple[Operand, ...]) -> "Call":
        return Call(self.opcode, self.signature, self.fixed_count, operands, self.position)


def used_in(operands: Iterable[Operand]) -> Iterator[Operand]:
    """The instructions, parameters and slots among some operands, and within those that are aggregates."""
    for operand in operands:
        if isinstance(operand, Aggregate):
            yield from used_in(operand.members)
        elif not isinstance(operand, (Constant, Address)):
            yield operand


def word(value: int) -> Constant:
    """A 64-bit integer constant."""
    return Constant(ir.I64, value)
