"""Symbols: what has an address, and how it links. Functions, which have graphs, are in `module`."""

from typing import NamedTuple

from lowtide.ir.types import Type
from lowtide.support.errors import Place


class Symbol:
    """Something with an address."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.linkage = "external"
        self.visibility = "default"
        self.dll_storage = ""  # or "dllimport" or "dllexport", which only COFF heeds
        self.dso_local = False
        self.may_be_replaced = False  # as the module is loaded, whatever its linkage says
        self.thread_local = False
        self.has_static_tls = False  # it lies at a fixed distance from the thread pointer, even in a shared library
        self.unnamed_address = False
        self.retained = False  # named by `llvm.used`, or initialised from outside
        self.section: str | None = None
        self.has_own_section = False  # so that the linker can drop it alone, if it names no section
        self.is_far = False  # it may lie beyond the reach of a relative address, as the larger code models allow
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
    """A relocation: `size` bytes of data that hold `symbol + addend`, less the address of `base` if there is one."""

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
        self.described_as: list[object] = []  # for a debugger: the source's variables that lie in it
        self.data: Data | None = None

    @property
    def has_body(self) -> bool:
        return self.data is not None


class Alias(Symbol):
    """Another name for an address. If `indirect`, the target is a function that gives the address at load time."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.target: Symbol = self
        self.offset = 0
        self.indirect = False


class Label(Symbol):
    """The address of a block, for a computed goto."""

    def __init__(self, function: Symbol, name: str) -> None:
        super().__init__(name)
        self.linkage = "private"
        self.function = function
        self.prefix: Data | None = None  # set for a return point; see Note [Return points]
