"""What an object file is made of. The ELF writer and the assembly printer read the same items."""

from collections.abc import Callable, Sequence
from enum import Enum
from typing import Final, NamedTuple

from lowtide.ir.attributes import SourceLine

TEMPORARY = ".L"  # the prefix of a name that stays out of the symbol table

# Workers send their sections back pickled, and a class that mypyc has compiled must say how to remake itself.
Recipe = tuple[Callable[..., object], tuple[object, ...]]


class RelocationKind:
    def __init__(
        self,
        number: int,
        patch: Callable[[bytearray, int, int], None] | None = None,
        needs_symbol: bool = False,
        implied_symbol: str = "",
    ) -> None:
        self.number: Final = number
        # Fills the field in at an offset, given the distance from there to the target. Only for kinds
        # that are relative to the program counter, which need no linker within one section.
        self.patch: Final = patch
        self.needs_symbol: Final = needs_symbol  # true where a section and an offset will not do, as for a GOT entry
        self.implied_symbol: Final = implied_symbol  # the linker looks for it, though no relocation names it
        if patch is not None:
            _PATCHING_KINDS[id(self)] = self

    def __reduce__(self) -> Recipe:
        if self.patch is None:
            return RelocationKind, (self.number, None, self.needs_symbol, self.implied_symbol)
        return _patching_kind, (id(self),)


# Each is made as its target is imported. A function cannot be pickled, but a forked worker has the same addresses.
_PATCHING_KINDS: Final[dict[int, RelocationKind]] = {}


def _patching_kind(address: int) -> RelocationKind:
    return _PATCHING_KINDS[address]


class Item:
    __slots__ = ()


class Label(Item):
    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = name

    def __reduce__(self) -> Recipe:
        return Label, (self.name,)


class Fixup:
    __slots__ = ("addend", "kind", "offset", "symbol")

    def __init__(self, offset: int, kind: RelocationKind, symbol: str, addend: int) -> None:
        self.offset = offset
        self.kind = kind
        self.symbol = symbol
        self.addend = addend

    def __reduce__(self) -> Recipe:
        return Fixup, (self.offset, self.kind, self.symbol, self.addend)


class Code(Item):
    """A run of instructions. `lines` is their text, and is filled in only when assembly is wanted."""

    __slots__ = ("data", "fixups", "lines")

    def __init__(self) -> None:
        self.data = bytearray()
        self.fixups: list[Fixup] = []
        self.lines: list[str] = []

    def refer(self, kind: RelocationKind, symbol: str, addend: int = 0) -> None:
        """Note that the field which comes next names a symbol."""
        self.fixups.append(Fixup(len(self.data), kind, symbol, addend))

    def __reduce__(self) -> Recipe:
        return _code, (bytes(self.data), self.fixups, self.lines)


def _code(data: bytes, fixups: list[Fixup], lines: list[str]) -> Code:
    code = Code()
    code.data, code.fixups, code.lines = bytearray(data), fixups, lines
    return code


class Branch(Item):
    """A jump whose short form reaches from `reach[0]` to `reach[1]` bytes, counting from its own start."""

    def __init__(self, target: str, short: Code, long: Code, reach: tuple[int, int]) -> None:
        self.target = target
        self.short = short
        self.long = long
        self.reach = reach


class Align(Item):
    def __init__(self, alignment: int) -> None:
        self.alignment = alignment

    def __reduce__(self) -> Recipe:
        return Align, (self.alignment,)


class Bytes(Item):
    def __init__(self, data: bytes) -> None:
        self.data = data

    def __reduce__(self) -> Recipe:
        return Bytes, (self.data,)


class Zeros(Item):
    def __init__(self, count: int) -> None:
        self.count = count

    def __reduce__(self) -> Recipe:
        return Zeros, (self.count,)


class Word(Item):
    """`symbol + addend - base`. A base is in the word's section or the symbol's; "." is the word itself."""

    def __init__(self, size: int, symbol: str, addend: int = 0, base: str | None = None) -> None:
        self.size = size
        self.symbol = symbol
        self.addend = addend
        self.base = base

    def __reduce__(self) -> Recipe:
        return Word, (self.size, self.symbol, self.addend, self.base)


class Unwind(Item):
    """A call-frame directive, by its name in assembly less `.cfi_`. Registers are DWARF numbers."""

    def __init__(self, directive: str, operands: tuple[int, ...] = ()) -> None:
        self.directive = directive
        self.operands = operands

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Unwind) and (self.directive, self.operands) == (other.directive, other.operands)

    def __hash__(self) -> int:
        return hash((self.directive, self.operands))

    def __reduce__(self) -> Recipe:
        return Unwind, (self.directive, self.operands)


class Line(Item):
    def __init__(self, source: SourceLine) -> None:
        self.source = source

    def __reduce__(self) -> Recipe:
        return Line, (self.source,)


class ProcedureStart(Item):
    def __init__(self, name: str, personality: str | None = None, exception_table: str | None = None) -> None:
        self.name = name
        self.personality = personality  # the label of a pointer to it
        self.exception_table = exception_table

    def __reduce__(self) -> Recipe:
        return ProcedureStart, (self.name, self.personality, self.exception_table)


class ProcedureEnd(Item):
    def __init__(self, name: str) -> None:
        self.name = name

    def __reduce__(self) -> Recipe:
        return ProcedureEnd, (self.name,)


class Machine(NamedTuple):
    """What the object format needs to know of a target."""

    elf_number: int
    big_endian: bool
    absolute: dict[int, RelocationKind]  # by size in bytes
    relative: dict[int, RelocationKind]
    padding: Callable[[int], bytes]  # so many bytes of code that does nothing
    code_unit: int
    return_address: int  # its DWARF register number
    initial_unwind: tuple[Unwind, ...]
    type_prefix: str = "@"  # in `.type f, @function`
    preamble: tuple[str, ...] = ()
    distance_operator: str = ""  # with a width after it, how assembly spells `symbol - .` where that will not do
    code_marker: str = ""  # a local symbol that tells the linker and other tools where instructions start


class SectionKind(Enum):
    """The value is the section's flags and type, as assembly spells them."""

    CODE = ("ax", "progbits")
    READ_ONLY = ("a", "progbits")
    DATA = ("aw", "progbits")
    ZEROS = ("aw", "nobits")
    THREAD_DATA = ("awT", "progbits")
    THREAD_ZEROS = ("awT", "nobits")
    CONSTRUCTORS = ("aw", "init_array")
    FIRST_CONSTRUCTORS = ("aw", "preinit_array")
    DESTRUCTORS = ("aw", "fini_array")
    NOTES = ("a", "note")
    STRINGS = ("MS", "progbits")
    UNLOADED = ("", "progbits")


class Section:
    def __init__(
        self, name: str, kind: SectionKind, group: str | None = None, alignment: int = 1, items: Sequence[Item] = ()
    ) -> None:
        self.name = name
        self.kind = kind
        self.group = group  # the comdat that it belongs to
        self.alignment = alignment
        self.items = list(items)
        self.retained = False  # by the linker, even if nothing refers to it

    @property
    def flags(self) -> str:
        """As assembly spells them."""
        return self.kind.value[0] + "G" * (self.group is not None) + "R" * self.retained

    def align(self, alignment: int) -> None:
        self.alignment = max(self.alignment, alignment)
        if alignment > 1:
            self.items.append(Align(alignment))

    def __reduce__(self) -> Recipe:
        return Section, (self.name, self.kind, self.group, self.alignment, self.items)


class SymbolEntry:
    def __init__(
        self,
        binding: str = "global",
        kind: str = "notype",
        visibility: str = "default",
        size: int = 0,
        common_alignment: int = 0,
        alias_of: tuple[str, int] | None = None,
    ) -> None:
        self.binding = binding  # or "local" or "weak"
        self.kind = kind  # or "function", "object", "tls_object" or "gnu_indirect_function"
        self.visibility = visibility
        self.size = size
        self.common_alignment = common_alignment  # not zero for a common symbol
        self.alias_of = alias_of

    @property
    def is_plain(self) -> bool:
        """Whether an undefined symbol is just what the linker would assume of a name."""
        return (self.binding, self.kind, self.visibility) == ("global", "notype", "default")

    def __reduce__(self) -> Recipe:
        return SymbolEntry, (self.binding, self.kind, self.visibility, self.size, self.common_alignment, self.alias_of)


class ObjectFile:
    def __init__(self, machine: Machine, source_name: str) -> None:
        self.machine = machine
        self.source_name = source_name
        self.sections: dict[tuple[str, str | None], Section] = {}
        self.symbols: dict[str, SymbolEntry] = {}  # any other name is a temporary label, or a plain undefined symbol

    def section(self, name: str, kind: SectionKind, group: str | None = None) -> Section:
        if (name, group) not in self.sections:
            self.sections[name, group] = Section(name, kind, group)
        return self.sections[name, group]
