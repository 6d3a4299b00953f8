"""Hold what all the statements of one file share."""

from collections.abc import Mapping

from lowtide.frontends.llvm.arrays import Arrays
from lowtide.frontends.llvm.flatten import Members
from lowtide.frontends.llvm.metadata import Metadata
from lowtide.frontends.llvm.tokens import Source, Statement
from lowtide.ir.attributes import Parameter
from lowtide.ir.graph import Block
from lowtide.ir.intrinsic import Intrinsic
from lowtide.ir.module import Function, Module
from lowtide.ir.symbols import Label, Symbol
from lowtide.ir.types import Type
from lowtide.support.errors import Place


class Scope:
    """The symbols, types, attribute groups and metadata of one file."""

    def __init__(self, source: Source, module: Module, intrinsics: Mapping[str, Intrinsic]) -> None:
        self.source = source
        self.module = module
        self._target_intrinsics = intrinsics
        self._intrinsics: dict[tuple[str, tuple[str, ...]], Intrinsic] = {}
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

    def intrinsic(self, name: str, notes: tuple[str, ...]) -> Intrinsic:
        """Look an intrinsic up. The tables are imported on first use, as many small modules call none."""
        if (name, notes) not in self._intrinsics:
            from lowtide.frontends.llvm.intrinsics import find

            self._intrinsics[name, notes] = find(name, self._target_intrinsics, notes)
        return self._intrinsics[name, notes]
