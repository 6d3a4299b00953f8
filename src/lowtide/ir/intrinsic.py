"""How an intrinsic is declared, by the LLVM reader for the portable ones and by a target for its own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Final

from lowtide.ir import ops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.types import VOID, Type

Expansion = Callable[[Builder, list[list[Node]], Type], list[Node]]

# For the printer: the intrinsic that each target's MACHINE operations come from.
INSTRUCTION_NAMES: Final[dict[str, str]] = {}


@dataclass(frozen=True)
class Intrinsic:
    """`expand` takes the leaves of each argument and the result type, and gives the result's leaves.

    `shape` is the types that it accepts, as "arguments -> result". Each word is a type with no spaces
    in it, such as `ptr` or `<4xi32>`, or one of these:

        I, J   an integer type or a vector of them; one letter is the same type each time
        F      the same for floats
        P      the same for pointers
        T      the same for any scalar
        L      a vector of the first argument's type
        X      the struct of the first argument's type and i32
        E      the element type of the first argument
        B      i1, or a vector of them
        O      the struct of I and B
        n      an integer scalar
        c      an integer constant

    The shape `*` takes any arguments and gives nothing.
    """

    shape: str
    expand: Expansion


def lanewise(shape: str, expand: Callable[..., Node]) -> Intrinsic:
    """An intrinsic that is `expand(builder, *operands)` in each lane. A scalar operand serves every lane."""

    def each_lane(builder: Builder, arguments: list[list[Node]], result: Type) -> list[Node]:
        return [
            expand(builder, *(leaves[lane % len(leaves)] for leaves in arguments)) for lane in range(result.leaf_count)
        ]

    return Intrinsic(shape, each_lane)


def instruction(name: str, shape: str, form: str) -> dict[str, Intrinsic]:
    """The table entry for an intrinsic that is one of a target's instructions, and gives nothing."""

    def expand(builder: Builder, arguments: list[list[Node]], result: Type) -> list[Node]:
        builder.pinned(ops.MACHINE, VOID, [operand for [operand] in arguments], aux=form)
        return []

    INSTRUCTION_NAMES[form] = name
    return {name: Intrinsic(shape, expand)}
