"""What a target says about inline assembly, and the bindings that it makes for its constraints."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Final

from lowtide.codegen.constraints import FLOAT_BANK, INTEGER, INTEGER_BANK, UNTIED, RegisterClass, register_class
from lowtide.codegen.select import Selector
from lowtide.ir.assembly import Placeholder, Template
from lowtide.ir.graph import Node
from lowtide.ir.layout import next_power_of_two
from lowtide.ir.symbols import Symbol
from lowtide.ir.types import F32, F64, F128, I1, I64, PTR, Type, integer, vector
from lowtide.objects.model import TEMPORARY
from lowtide.objects.text import quote

# The kinds of binding.
REGISTER: Final = "register"
MEMORY: Final = "memory"
CONSTANT: Final = "constant"
DESTINATION: Final = "destination"
SPECIAL: Final = "special"  # a place that the allocator does not know, such as the flags: see `AssemblySyntax.send`
FLAG: Final = "@"  # before its condition, in the name of a SPECIAL output that the flags give

_SLASHED_COMMENT: Final = r'("(?:[^"\\\n]|\\.)*"|(?s:/\*.*?\*/))|//.*'


class Binding:
    """Where one operand is. `inputs` and `results` are indices among those of the lowered node."""

    def __init__(self, kind: str, types: tuple[Type, ...] = (), name: str = "", value: int = 0) -> None:
        self.kind = kind
        self.types = types  # the legal type of the value in each of its registers
        self.name = name  # whatever the target needs to say
        self.value = value  # a constant, or its offset from `symbol`; or the index of a destination's successor
        self.symbol: Symbol | None = None
        self.register_class: RegisterClass = INTEGER
        self.registers: tuple[int, ...] = ()  # if the constraint names them
        self.tie = UNTIED  # the number of the output whose place this input has
        self.inputs: list[int] = []
        self.results: list[int] = []

    @property
    def size(self) -> int:
        """The bytes of its first register that it fills."""
        return self.types[0].bits // 8


def bits_of(type_: Type) -> int:
    return sum([leaf.bits for leaf in type_.leaves()])


def in_registers(types: tuple[Type, ...], class_: RegisterClass, named: tuple[int, ...] = ()) -> Binding:
    binding = Binding(REGISTER, types)
    binding.register_class, binding.registers = class_, named
    return binding


def in_integers(type_: Type, members: frozenset[int] | None = None, named: tuple[int, ...] = ()) -> Binding | None:
    """Bind a value of any type to one integer register or to two, if it fits."""
    bits = bits_of(type_)
    types = (I64, I64) if bits > 64 else (type_ if type_ is PTR else integer(max(next_power_of_two(bits), 8)),)
    if not 0 < bits <= 128 or 0 < len(named) < len(types):
        return None
    return in_registers(types, register_class(INTEGER_BANK, 8, members), named[: len(types)])


def in_floats(
    type_: Type, widest: int, members: frozenset[int] | None = None, named: tuple[int, ...] = ()
) -> Binding | None:
    """Bind a value of any type to a float or vector register of at most `widest` bits, if it fits."""
    bits = next_power_of_two(bits_of(type_))
    if not type_.leaf_count or bits > widest:
        return None
    is_legal_vector = type_.is_vector and type_.bits == bits >= 128 and type_.lane not in (I1, PTR)
    if not type_.is_float and not is_legal_vector:
        type_ = F32 if bits <= 32 else F64 if bits == 64 else F128 if bits == 128 else vector(I64, bits // 64)
    return in_registers((type_,), register_class(FLOAT_BANK, max(bits // 8, 8), members), named)


class AssemblySyntax(ABC):
    """One target's constraints, and the way that its assembler spells operands. `is_intel` asks for another dialect."""

    comment: str  # starts one anywhere in a line
    assembler_flags: tuple[str, ...]
    is_for_clang = False  # whose assembler is Apple's; any other is GNU's
    temporary = TEMPORARY  # the prefix of a label that stays out of the symbol table
    immediates: Mapping[str, Callable[[int], bool]]  # the range of each letter for constants, beside `i` and `n`
    symbol_codes: tuple[str, ...] = ()  # beside `i` and `s`
    memory_codes: tuple[str, ...] = ()  # beside `m` and `o`
    has_displacements = False  # whether any instruction can add any offset to a register, or name a symbol
    guarded: tuple[
        int, ...
    ] = ()  # beside the frame pointer: registers that the function needs, if they are not allocated

    @abstractmethod
    def register_named(self, name: str) -> int | None:
        """The register that has a name in lower case, or that holds the part which has it."""

    @abstractmethod
    def bind(self, code: str, type_: Type) -> Binding | None:
        """The place that a code other than one for constants or memory gives to a value, if it can hold that."""

    @abstractmethod
    def spell_register(self, binding: Binding, registers: list[int], modifier: str, is_intel: bool) -> str | None:
        """Spell a REGISTER or a SPECIAL operand. This and the next two give None if the modifier does not apply."""

    @abstractmethod
    def spell_memory(self, base: int | str, offset: int, modifier: str, is_intel: bool) -> str | None:
        """Spell the memory at an offset from a register or a symbol."""

    @abstractmethod
    def spell_constant(self, text: str, modifier: str, is_intel: bool) -> str | None:
        """Spell a number, or a symbol and an offset, as an immediate."""

    def spell_symbol(self, name: str) -> str:
        """Spell a symbol or a label."""
        return quote(name)

    def arrange(self, bindings: list[Binding], clobbers: list[str]) -> bool:
        """Settle whatever depends on all of a statement's bindings. Says whether they can all be met."""
        return True

    def needs_call_frame(self, touched: set[int]) -> bool:
        """Whether a statement that names these registers needs the frame of a function that makes calls."""
        return False

    def send(self, selector: Selector, bindings: list[Binding], inputs: list[Node]) -> None:  # noqa: B027
        """Select the instructions that put the SPECIAL inputs in their places."""

    def fetch(self, selector: Selector, bindings: list[Binding], wanted: dict[int, int]) -> None:  # noqa: B027
        """Select the instructions that take the SPECIAL outputs into virtual registers, given by result."""

    def preamble(self, is_intel: bool, attributes: frozenset[str]) -> list[str]:
        """The directives to put before a statement in a function with these attributes."""
        return []

    def lines(self, text: str, is_intel: bool) -> list[str]:
        """The lines to give the GNU assembler, for text that may have been written for LLVM's."""
        return re.sub(_SLASHED_COMMENT, r"\1", text).split("\n")

    def surround(self, text: str, bindings: list[Binding], registers: list[list[int]], is_intel: bool) -> str:
        """A filled template, with any instructions that Lowtide cannot encode and that its operands need."""
        return text

    def is_blank(self, template: Template) -> bool:
        """Whether a template has nothing but comments, so that it needs no assembler."""
        parts = [x if isinstance(x, str) else self._stand_in(x) for x in template.pieces]
        return bool(re.fullmatch(rf"(?m)(?:^[ \t]*#.*|[\s;]|(?s:/\*.*?\*/)|(?://|{self.comment}).*)*+", "".join(parts)))

    def _stand_in(self, placeholder: Placeholder) -> str:
        return self.comment if placeholder.modifier == "comment" else "operand"
