"""Modules and the symbols in them."""

from typing import Final, NamedTuple

from lowtide.ir.attributes import Signature, SourceLine
from lowtide.ir.graph import Graph
from lowtide.ir.layout import DataLayout
from lowtide.ir.processor import Processor
from lowtide.ir.types import VOID, Type
from lowtide.support.errors import Place


class Symbol:
    """Something with an address."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.linkage = "external"
        self.visibility = "default"
        self.dso_local = False
        self.may_be_replaced = False  # as the module is loaded, whatever its linkage says
        self.thread_local = False
        self.unnamed_address = False
        self.retained = False  # named by `llvm.used`, or initialised from outside
        self.section: str | None = None
        self.comdat: str | None = None
        self.alignment = 1
        self.place: Place | None = None

    def __repr__(self) -> str:
        return f"@{self.name}"

    @property
    def has_body(self) -> bool:
        return True

    @property
    def is_defined(self) -> bool:
        """Whether this module's object file defines it."""
        return self.has_body and self.linkage != "available_externally"

    @property
    def is_local(self) -> bool:
        return self.linkage in ("private", "internal")

    @property
    def is_discardable(self) -> bool:
        """Whether it may be dropped when nothing in the module mentions it."""
        optional = self.linkage in ("linkonce", "linkonce_odr", "available_externally") or not self.has_body
        return (self.is_local or optional) and not self.retained

    @property
    def is_interposable(self) -> bool:
        """Whether the linker may choose a definition that behaves differently."""
        return self.may_be_replaced or self.linkage in ("weak", "linkonce", "common", "extern_weak")

    @property
    def binds_locally(self) -> bool:
        """Whether it is sure to lie in the same executable or shared library, wherever that is loaded."""
        near = self.is_local or (self.dso_local and self.is_defined) or self.visibility != "default"
        return near and self.linkage != "extern_weak"


class Reference(NamedTuple):
    """`size` bytes of data that hold `symbol + addend`, less the address of `base` if there is one."""

    size: int
    symbol: Symbol
    addend: int = 0
    base: Symbol | None = None


class Data:
    """An initial value. Whatever lies past the end of `content` is zero."""

    def __init__(self) -> None:
        self.content = bytearray()
        self.references: dict[int, Reference] = {}

    def write(self, offset: int, content: bytes) -> None:
        self.content.extend(bytes(max(0, offset - len(self.content))))
        self.content[offset : offset + len(content)] = content

    def read(self, offset: int, size: int) -> bytes:
        return bytes(self.content[offset : offset + size]).ljust(size, b"\0")


class Variable(Symbol):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.size = 0
        self.declared_type: Type | None = None  # only for showing it to Python: its contents are bytes
        self.constant = False
        self.data: Data | None = None

    @property
    def has_body(self) -> bool:
        return self.data is not None


class Function(Symbol):
    def __init__(self, name: str, signature: Signature | None = None) -> None:
        super().__init__(name)
        self.signature = signature or Signature.of(VOID)
        self.attributes: frozenset[str] = frozenset()
        self.graph: Graph | None = None
        self.personality: Symbol | None = None
        self.labels: dict[str, Label] = {}
        self.prefix: Data | None = None  # what lies directly before its code
        self.source_line: SourceLine | None = None

    @property
    def has_body(self) -> bool:
        return self.graph is not None

    def prefixes(self) -> list[Data]:
        """Its own, and those of its return points."""
        return [data for data in (self.prefix, *(label.prefix for label in self.labels.values())) if data is not None]

    @property
    def body(self) -> Graph:
        assert self.graph is not None, f"{self} is only declared"
        return self.graph


class Alias(Symbol):
    """Another name for an address. If `indirect`, the target is a function that gives the address at load time."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.target: Symbol = self
        self.offset = 0
        self.indirect = False


class Label(Symbol):
    """The address of a block, for a computed goto."""

    def __init__(self, function: Function, name: str) -> None:
        super().__init__(name)
        self.linkage = "private"
        self.function = function
        self.prefix: Data | None = None  # set for a return point; see Note [Return points]


class Startup:
    """A function that runs before `main`, or after it."""

    def __init__(self, function: Symbol, priority: int, at_exit: bool) -> None:
        self.function: Final = function
        self.priority: Final = priority
        self.at_exit: Final = at_exit


class Module:
    def __init__(self, name: str, triple: str, layout: DataLayout) -> None:
        self.name = name
        self.triple = triple
        self.layout = layout
        self.processor = Processor()
        self.symbols: dict[str, Symbol] = {}
        self.startups: list[Startup] = []
        self.for_executable = False  # True if the front end promised that this is no shared library

    def functions(self) -> list[Function]:
        """The functions that have a body."""
        return [s for s in self.symbols.values() if isinstance(s, Function) and s.graph is not None]

    def library_function(self, name: str) -> Symbol:
        """A function of the C library or of the compiler's support library, declared on first use."""
        symbol = self.symbols.get(name)
        if symbol is None:
            symbol = self.symbols[name] = Function(name)
        return symbol

    def add_private(self, symbol: Symbol) -> None:
        """Add a symbol under its own name or, if that is taken, a like one."""
        stem, number = symbol.name, len(self.symbols)
        while symbol.name in self.symbols:
            symbol.name, number = f"{stem}.{number}", number + 1
        self.symbols[symbol.name] = symbol
