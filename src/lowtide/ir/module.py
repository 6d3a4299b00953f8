"""Modules, and the functions in them."""

from collections.abc import Callable
from typing import Final

from lowtide.ir.assembly import Template
from lowtide.ir.attributes import Signature, SourceLine
from lowtide.ir.graph import Graph
from lowtide.ir.layout import DataLayout
from lowtide.ir.processor import Processor
from lowtide.ir.symbols import Data, Label, Symbol
from lowtide.ir.types import VOID

_NO_PROCESSOR: Final = Processor()


class Function(Symbol):
    def __init__(self, name: str, signature: Signature | None = None) -> None:
        super().__init__(name)
        self.signature = signature or Signature.of(VOID)
        self.attributes: frozenset[str] = frozenset()
        self.processor = _NO_PROCESSOR  # the module's, with what its own attributes add; the driver sets it
        self.graph: Graph | None = None
        self.personality: Symbol | None = None
        self.labels: dict[str, Label] = {}
        self.prefix: Data | None = None  # what lies directly before its code
        self.source_line: SourceLine | None = None

    @property
    def has_body(self) -> bool:
        return self.graph is not None

    def prefixes(self) -> list[Data]:
        """The prefix data of the function and of its return points."""
        return [data for data in (self.prefix, *(label.prefix for label in self.labels.values())) if data is not None]

    @property
    def body(self) -> Graph:
        assert self.graph is not None, f"{self} is only declared"
        return self.graph


Deferred = dict[
    Function, Callable[[], None]
]  # functions that are yet to be given their graphs, and what gives each its


class LibraryFunction(Function):
    """A function that Lowtide itself calls. It is in no module's `symbols`: see Note [Library calls]."""

    def __init__(self, routine: str) -> None:
        super().__init__(routine)
        self.routine: Final = routine  # the library's name for it, whatever `name` the object file uses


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
        self.processor = _NO_PROCESSOR
        self.symbols: dict[str, Symbol] = {}
        self.library: dict[str, LibraryFunction] = {}  # by routine
        self.startups: list[Startup] = []
        self.assembly: list[Template] = []  # that lies outside every function, mostly a line in each
        self.linker_options: list[str] = []  # which only COFF can carry
        self.protections: frozenset[str] = frozenset()  # those of control flow that it asks for throughout
        self.for_executable = False  # True if the front end promised that this is no shared library
        self.is_position_dependent = False  # and True if also that all its addresses will be below 2 GB

    def functions(self) -> list[Function]:
        """The functions that have a body."""
        return [s for s in self.symbols.values() if isinstance(s, Function) and s.graph is not None]

    def library_function(self, name: str) -> LibraryFunction:
        """A function of the C library or of the compiler's support library, declared on first use."""
        function = self.library.get(name)
        if function is None:
            function = self.library[name] = LibraryFunction(name)
        return function

    def add_private(self, symbol: Symbol) -> None:
        """Add a symbol under its own name or, if that is taken, a like one."""
        stem, number = symbol.name, len(self.symbols)
        while symbol.name in self.symbols:
            symbol.name, number = f"{stem}.{number}", number + 1
        self.symbols[symbol.name] = symbol
