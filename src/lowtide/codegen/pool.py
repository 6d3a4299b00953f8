"""Names in the object file, and the data that code generation adds to it: pooled constants and pointers."""

from lowtide.ir.layout import DataLayout, next_power_of_two, store_size
from lowtide.ir.module import Label, Symbol
from lowtide.ir.types import Type
from lowtide.objects import model
from lowtide.objects.model import ObjectFile, SectionKind


def name_of(symbol: Symbol) -> str:
    if isinstance(symbol, Label):
        return f".LA{len(symbol.function.name)}.{symbol.function.name}.{symbol.name}"
    return f".LP{symbol.name}" if symbol.linkage == "private" else symbol.name


class Pool:
    def __init__(self, file: ObjectFile, layout: DataLayout) -> None:
        self._file = file
        self._layout = layout
        self._labels: dict[bytes | Symbol, str] = {}

    def constant(self, value: int, type_: Type) -> str:
        data = self._layout.to_bytes(value, next_power_of_two(store_size(type_)))
        return self._add(data, ".rodata", SectionKind.READ_ONLY, len(data), model.Bytes(data))

    def pointer(self, symbol: Symbol) -> str:
        """A word that holds a symbol's address, for read-only tables to point at."""
        return self._add(symbol, ".data.rel.ro", SectionKind.DATA, 8, model.Word(8, name_of(symbol)))

    def _add(self, key: bytes | Symbol, name: str, kind: SectionKind, alignment: int, item: model.Item) -> str:
        if key not in self._labels:
            self._labels[key] = f".LC{len(self._labels)}"
            section = self._file.section(name, kind)
            section.align(alignment)
            section.items += [model.Label(self._labels[key]), item]
        return self._labels[key]
