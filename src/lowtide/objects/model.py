"""The contents of an object file, in terms that belong to no file format.

A relocation's kind is a name, such as "absolute64" or "call26", that says what a field holds. A section's kind says
how its contents are used. An `ObjectFormat` maps both to its own numbers and names, and writes the same items either
as an object or as assembly text.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from typing import Final, NamedTuple

from lowtide.ir.attributes import SourceLine
from lowtide.support.errors import Place

TEMPORARY: Final = ".L"  # the prefix of a name that stays out of the symbol table
# Those of the temporary labels that lie within a function, or within debugging information. Others start something.
INTERIOR: Final = (".LA", ".LB", ".LE", ".LF", ".LV", ".Ldebug")
VERBATIM: Final = "\1"  # the prefix of a name that is not to be mangled
MACH_O: Final = "Mach-O"

# Workers send their sections back pickled, and a class that mypyc has compiled must say how to remake itself.
Recipe = tuple[Callable[..., object], tuple[object, ...]]

# Two bases for a word, besides labels: the start of the linked image, and that of the symbol's section there.
IMAGE_BASE, SECTION_START = "\0image", "\0section"

# Fills in the field at an offset in some code, given the distance from there to its destination.
Patch = Callable[[bytearray, int, int], None]


class Item:
    __slots__ = ()


class Label(Item):
    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = name

    def __reduce__(self) -> Recipe:
        return Label, (self.name,)


class Fixup:
    """A field that is to be filled in from the address of `symbol`, in the way that `kind` names."""

    __slots__ = ("addend", "kind", "offset", "symbol")

    def __init__(self, offset: int, kind: str, symbol: str, addend: int) -> None:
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

    def refer(self, kind: str, symbol: str, addend: int = 0) -> None:
        """Note that the field which comes next names a symbol."""
        self.fixups.append(Fixup(len(self.data), kind, symbol, addend))

    def __reduce__(self) -> Recipe:
        return _code, (bytes(self.data), self.fixups, self.lines)


def _code(data: bytes, fixups: list[Fixup], lines: list[str]) -> Code:
    code = Code()
    code.data, code.fixups, code.lines = bytearray(data), fixups, lines
    return code


class Text(Code):
    """Assembly from the input, which only an assembler can encode.

    `size` bounds its bytes, and is zero if it has only comments. `places` has the source of each line.
    """

    __slots__ = ("places", "size")

    def __init__(self, lines: list[str], size: int, places: list[Place | None]) -> None:
        super().__init__()
        self.lines = lines
        self.size = size
        self.places = places

    def __reduce__(self) -> Recipe:
        return Text, (self.lines, self.size, self.places)


class Branch(Item):
    """A jump whose short form reaches from `reach[0]` to `reach[1]` bytes, counting from its own start.

    Forms that have no text may be shared, and then their fixups name no symbol.
    """

    def __init__(self, target: str, short: Code, long: Code, reach: tuple[int, int]) -> None:
        self.target = target
        self.short = short
        self.long = long
        self.reach = reach
        self.chosen = short
        self.distance = 0  # to its target, once it is relaxed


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
    """Data that holds `symbol + addend - base`. A base is in the word's section or the symbol's; "." is the word."""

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
    def __init__(self, source: SourceLine, ends_prologue: bool = False) -> None:
        self.source = source
        self.ends_prologue = ends_prologue  # a breakpoint on the function goes here

    def __reduce__(self) -> Recipe:
        return Line, (self.source, self.ends_prologue)


class ProcedureStart(Item):
    def __init__(self, name: str, personality: str | None = None, exception_table: str | None = None) -> None:
        self.name = name
        self.personality = personality  # or the label of a pointer to it, if the format `points_at_personality`
        self.exception_table = exception_table

    def __reduce__(self) -> Recipe:
        return ProcedureStart, (self.name, self.personality, self.exception_table)


class ProcedureEnd(Item):
    def __init__(self, name: str) -> None:
        self.name = name

    def __reduce__(self) -> Recipe:
        return ProcedureEnd, (self.name,)


class Machine(NamedTuple):
    """What every object format needs to know of an instruction set."""

    big_endian: bool
    patches: Mapping[str, Patch]  # for the relative kinds of relocation, which need no linker within one section
    padding: Callable[[int], bytes]  # gives so many bytes of code that does nothing
    code_unit: int  # every instruction's size is a multiple of this
    return_address: int  # its DWARF register number
    initial_unwind: tuple[Unwind, ...]  # the state of the stack on entry to a function


class SectionKind(Enum):
    CODE = auto()
    READ_ONLY = auto()
    RELOCATED = auto()  # read-only once the loader has filled in its addresses
    DATA = auto()
    ZEROS = auto()
    LARGE_READ_ONLY = auto()  # these three may lie beyond the reach of a relative address
    LARGE_DATA = auto()
    LARGE_ZEROS = auto()
    THREAD_DATA = auto()
    THREAD_ZEROS = auto()
    CONSTRUCTORS = auto()
    FIRST_CONSTRUCTORS = auto()
    DESTRUCTORS = auto()
    EXCEPTION_TABLES = auto()
    UNWIND_TABLES = auto()
    DEBUGGING = auto()
    NOTES = auto()
    COMMENTS = auto()
    EXECUTABLE_STACK = auto()  # it is empty, and asks for that


# A section of these kinds has a size, but takes no room in the file.
ONLY_ZEROS: Final = (SectionKind.ZEROS, SectionKind.LARGE_ZEROS, SectionKind.THREAD_ZEROS)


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
        kind: str = "untyped",
        visibility: str = "default",
        size: int = 0,
        common_alignment: int = 0,
        alias_of: tuple[str, int] | None = None,
    ) -> None:
        self.binding = binding  # or "local" or "weak"
        self.kind = kind  # or "function", "object", "thread_object", or "indirect_function" for an ifunc
        self.visibility = visibility
        self.size = size
        self.common_alignment = common_alignment  # not zero for a common symbol
        self.alias_of = alias_of
        # No worker makes an entry that has either of these.
        self.retained = False  # by the linker, even if nothing refers to it
        self.place: Place | None = None  # for a format's refusals

    @property
    def is_plain(self) -> bool:
        """Whether an undefined symbol is just what the linker would assume of a name."""
        return (self.binding, self.kind, self.visibility) == ("global", "untyped", "default")

    def __reduce__(self) -> Recipe:
        return SymbolEntry, (self.binding, self.kind, self.visibility, self.size, self.common_alignment, self.alias_of)


class ObjectFormat(ABC):
    """A file format, as one instruction set uses it."""

    name: str
    has_large_sections = False  # whether its linkers put the large kinds of section beyond all others
    has_offset_table = True  # whether its linkers make a table of addresses, for code to load them from
    keeps_weak_text_apart = False  # whether its assembler needs each weak definition to start a section
    points_at_personality = False  # whether its unwind tables name a pointer to that routine, in place of the routine

    def mangle(self, symbol: str) -> str:
        """The name that a symbol or a label has in the file, and so in the text of an instruction."""
        return symbol

    @abstractmethod
    def section_name(self, kind: SectionKind, suffix: str) -> str:
        """The usual section for a kind of contents, or with a suffix one that the linker can treat apart from it."""

    @abstractmethod
    def section_kind(self, name: str) -> SectionKind | None:
        """The kind of contents that linkers expect in a section of this name, if they expect any."""

    @abstractmethod
    def write_object(self, file: "ObjectFile") -> bytes: ...

    @abstractmethod
    def write_assembly(self, file: "ObjectFile") -> str: ...


class ObjectFile:
    def __init__(self, machine: Machine, format_: ObjectFormat, source_name: str) -> None:
        self.machine = machine
        self.format = format_
        self.source_name = source_name
        self.sections: dict[tuple[str, str | None], Section] = {}  # by name and comdat
        self.symbols: dict[str, SymbolEntry] = {}  # any other name is a temporary label, or a plain undefined symbol
        self.executes_stack = False
        self.exports: list[str] = []  # from a DLL
        self.linker_options: list[str] = []
        self.source_files: dict[str, int] = {}  # their numbers in the line table
        self.protections: frozenset[str] = frozenset()  # those of control flow that all of its code keeps to
        self.preface: list[Text] = []  # it comes before every section, and starts in the one for code

    def texts(self) -> list[Text]:
        """All the assembly that is from the input, in order."""
        return self.preface + [x for section in self.sections.values() for x in section.items if isinstance(x, Text)]

    def source_file_number(self, path: str) -> int:
        return self.source_files.setdefault(path, len(self.source_files) + 1)

    def section(self, kind: SectionKind, suffix: str = "", group: str | None = None) -> Section:
        """The format's own section for a kind of contents, which is added on first use."""
        return self.named_section(self.format.section_name(kind, suffix), kind, group)

    def named_section(self, name: str, kind: SectionKind, group: str | None = None) -> Section:
        if (name, group) not in self.sections:
            self.sections[name, group] = Section(name, kind, group)
        return self.sections[name, group]
