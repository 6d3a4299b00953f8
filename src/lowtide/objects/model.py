"""What an object file is made of. The ELF writer and the assembly printer read the same items."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum

from lowtide.ir.attributes import SourceLine

TEMPORARY = ".L"  # the prefix of a name that stays out of the symbol table


@dataclass(frozen=True)
class RelocationKind:
    number: int
    # Fills the field in at an offset, given the distance from there to the target. Only for kinds
    # that are relative to the program counter, which need no linker within one section.
    patch: Callable[[bytearray, int, int], None] | None = None
    needs_symbol: bool = False  # true where a section and an offset will not do, as for a GOT entry
    implied_symbol: str = ""  # one that the linker looks for in the symbol table, though no relocation names it


@dataclass(frozen=True)
class Machine:
    """What the object format needs to know of a target."""

    elf_number: int
    big_endian: bool
    absolute: dict[int, RelocationKind]  # by size in bytes
    relative: dict[int, RelocationKind]
    padding: Callable[[int], bytes]  # so many bytes of code that does nothing
    code_unit: int
    return_address: int  # its DWARF register number
    initial_unwind: "tuple[Unwind, ...]"
    type_prefix: str = "@"  # in `.type f, @function`
    preamble: tuple[str, ...] = ()
    distance_operator: str = ""  # with a width after it, how assembly spells `symbol - .` where that will not do
    elf_flags: int = 0
    code_marker: str = ""  # a local symbol that tells the linker and other tools where instructions start


class Item:
    __slots__ = ()


class Label(Item):
    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = name


class Fixup:
    __slots__ = ("addend", "kind", "offset", "symbol")

    def __init__(self, offset: int, kind: RelocationKind, symbol: str, addend: int) -> None:
        self.offset = offset
        self.kind = kind
        self.symbol = symbol
        self.addend = addend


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


@dataclass
class Branch(Item):
    """A jump whose short form reaches from `reach[0]` to `reach[1]` bytes, counting from its own start."""

    target: str
    short: Code
    long: Code
    reach: tuple[int, int]


@dataclass
class Align(Item):
    alignment: int


@dataclass
class Bytes(Item):
    data: bytes


@dataclass
class Zeros(Item):
    count: int


@dataclass
class Word(Item):
    """`symbol + addend - base`. A base is in the word's section or the symbol's; "." is the word itself."""

    size: int
    symbol: str
    addend: int = 0
    base: str | None = None


@dataclass(unsafe_hash=True)
class Unwind(Item):
    """A call-frame directive, by its name in assembly less `.cfi_`. Registers are DWARF numbers."""

    directive: str
    operands: tuple[int, ...] = ()


@dataclass
class Line(Item):
    source: SourceLine


@dataclass
class ProcedureStart(Item):
    name: str
    personality: str | None = None  # the label of a pointer to it
    exception_table: str | None = None


@dataclass
class ProcedureEnd(Item):
    name: str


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


@dataclass
class Section:
    name: str
    kind: SectionKind
    group: str | None = None  # the comdat that it belongs to
    alignment: int = 1
    items: list[Item] = field(default_factory=list)

    def align(self, alignment: int) -> None:
        self.alignment = max(self.alignment, alignment)
        if alignment > 1:
            self.items.append(Align(alignment))


@dataclass
class SymbolEntry:
    binding: str = "global"  # or "local" or "weak"
    kind: str = "notype"  # or "function", "object", "tls_object" or "gnu_indirect_function"
    visibility: str = "default"
    size: int = 0
    common_alignment: int = 0  # not zero for a common symbol
    alias_of: tuple[str, int] | None = None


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
