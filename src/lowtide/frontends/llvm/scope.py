"""Hold what all the statements of one file share."""

from typing import TYPE_CHECKING, Final

from lowtide.frontends.llvm.arrays import Arrays
from lowtide.frontends.llvm.flatten import Members
from lowtide.frontends.llvm.metadata import Metadata
from lowtide.frontends.llvm.tokens import Source, Statement
from lowtide.ir.attributes import Parameter
from lowtide.ir.graph import Block
from lowtide.ir.intrinsic import CHANGES_ROUNDING, Finder, Intrinsic
from lowtide.ir.module import Function, Module
from lowtide.ir.symbols import Label, Symbol
from lowtide.ir.types import Type
from lowtide.support.errors import Place

if TYPE_CHECKING:
    from lowtide.frontends.llvm.debug_metadata import DebugMetadata

_SET_THE_ROUNDING_MODE: Final = ("fesetround", "fesetenv", "llvm.x86.sse.ldmxcsr", "llvm.aarch64.set.fpcr")


class Scope:
    """The symbols, types, attribute groups and metadata of one file."""

    def __init__(self, source: Source, module: Module, intrinsics: Finder) -> None:
        self.source = source
        self.module = module
        self._target_intrinsics = intrinsics
        self._intrinsics: dict[tuple[str, tuple[str, ...], frozenset[str]], Intrinsic] = {}
        self._no_builtins: dict[frozenset[str], list[str]] = {}
        self.metadata = Metadata(source)
        self.symbols: dict[str, Symbol] = {}  # by the name in the text, intrinsics included
        self.type_statements: dict[str, Statement] = {}
        self.named_types: dict[str, Type | None] = {}  # None while it is being read, or if it is opaque
        self.compound_types: dict[tuple[object, ...], Type] = {}  # so that `is` compares them too
        self.plain_parameters: dict[Type, Parameter] = {}  # most are, and they are slow to make
        self.arrays = Arrays(module.layout)
        self.members = Members()
        self.attribute_groups: dict[str, frozenset[str]] = {}
        self.label_places: dict[Label, Place] = {}
        self.blocks: dict[Function, dict[str, Block]] = {}
        self.subprograms: dict[Function, str] = {}  # the `!dbg` of each that has one
        self._debug_metadata: DebugMetadata | None = None

    def debug_metadata(self) -> "DebugMetadata":
        if self._debug_metadata is None:
            from lowtide.frontends.llvm.debug_metadata import DebugMetadata

            self._debug_metadata = DebugMetadata(self.metadata, self.module.layout.big_endian)
        return self._debug_metadata

    def no_builtins(self, attributes: frozenset[str]) -> list[str]:
        """Those of a function's attributes that forbid taking a call for the library's."""
        if attributes not in self._no_builtins:
            self._no_builtins[attributes] = [word for word in attributes if word.startswith("no-builtin")]
        return self._no_builtins[attributes]

    def intrinsic(self, name: str, notes: tuple[str, ...], attributes: frozenset[str]) -> Intrinsic:
        """Look an intrinsic up for a function. The tables are imported on first use, as many modules call none."""
        key = name, notes, attributes
        if key not in self._intrinsics:
            from lowtide.frontends.llvm.intrinsics import find

            if "strictfp" in attributes or any(setter in self.symbols for setter in _SET_THE_ROUNDING_MODE):
                attributes |= {CHANGES_ROUNDING}
            self._intrinsics[key] = self._target_intrinsics(name.removeprefix("llvm."), attributes) or find(name, notes)
        return self._intrinsics[key]
