"""What the nodes of inline assembly carry: a template, and a constraint for each operand.

Note [Inline assembly]
An ASSEMBLY's inputs are the leaves of its input operands and the addresses of its indirect ones, in order. Its RESULTs
are the leaves of its direct outputs. ASSEMBLY_GOTO is the same as a terminator. It goes on to its first successor, or
to one more for each label. No successor has another predecessor, and each opens with RESULTs of its own.

Constraints keep LLVM's letters, and only code generation gives them a meaning. By then inlining has shown which
operands are constants.
"""

from typing import Final, NamedTuple

from lowtide.ir.types import PTR, VOID, Type
from lowtide.support.errors import Place

OUTPUT: Final = "output"
INPUT: Final = "input"
LABEL: Final = "label"

# A statement's attributes.
KEYWORDS: Final = ("sideeffect", "alignstack", "inteldialect")
DEFINES_NAME: Final = "defines-name"  # its template has a label that is not local, so a copy would not assemble
GLOBAL_REGISTER: Final = "global-register"  # it reads or writes a register variable, whose register must be reserved

NO_OPERAND: Final = -1


class AssemblyOperand(NamedTuple):
    """One operand. Each alternative has codes, of which any will do: a letter, `{register}`, or a tie's number."""

    role: str
    alternatives: tuple[tuple[str, ...], ...]
    type: Type  # of the value, even if that is indirect
    is_indirect: bool = False  # the node has its address
    is_early: bool = False  # it is written before all the inputs are read

    @property
    def is_result(self) -> bool:
        return self.role == OUTPUT and not self.is_indirect

    @property
    def is_argument(self) -> bool:
        return self.role == INPUT or self.is_indirect

    @property
    def argument_type(self) -> Type:
        return PTR if self.is_indirect else self.type

    def constraint(self) -> str:
        """Its constraint, as LLVM spells it."""
        role = "=" if self.role == OUTPUT else "!" if self.role == LABEL else ""
        marks = ("*" if self.is_indirect else "") + ("&" if self.is_early else "")
        return role + marks + "|".join(map("".join, self.alternatives))


class Placeholder(NamedTuple):
    """A gap in a template, for an operand. With NO_OPERAND, the modifier is "uid", "comment" or "private"."""

    operand: int
    modifier: str


class Template(NamedTuple):
    """Some assembly text, as it was written and cut at its placeholders."""

    text: str
    pieces: tuple[str | Placeholder, ...]
    place: Place | None


class InlineAssembly:
    """One statement of inline assembly. See Note [Inline assembly]."""

    def __init__(
        self,
        template: Template,
        operands: list[AssemblyOperand],
        clobbers: list[str],
        attributes: frozenset[str],
        result: Type,
    ) -> None:
        self.template = template
        self.operands = operands
        self.clobbers = clobbers  # the names of registers, and "memory"
        self.attributes = attributes  # those above, and "readnone" or "readonly"
        self.result = result  # one direct output's type, or a struct of several

    def constraints(self) -> str:
        """Its constraints and clobbers, as LLVM spells them."""
        return ",".join([x.constraint() for x in self.operands] + [f"~{{{name}}}" for name in self.clobbers])

    def arguments(self) -> list[tuple[Type, Type]]:
        """The type of each argument, and if that is indirect the type that it points at."""
        return [(x.argument_type, x.type if x.is_indirect else VOID) for x in self.operands if x.is_argument]

    @property
    def is_pure(self) -> bool:
        """Whether it does nothing but compute its results, from its inputs and perhaps from memory."""
        attributes = self.attributes
        return "sideeffect" not in attributes and ("readnone" in attributes or "readonly" in attributes)
