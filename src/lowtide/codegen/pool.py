"""Names in the object file, and the data that code generation adds to it: pooled constants and pointers."""

from lowtide.ir.layout import DataLayout, next_power_of_two, store_size
from lowtide.ir.symbols import Label, Symbol
from lowtide.ir.types import Type
from lowtide.objects import model
from lowtide.objects.model import ObjectFile, SectionKind


def name_of(symbol: Symbol) -> str:
    if isinstance(symbol, Label):
        return f".LA{len(symbol.function.name)}.{symbol.function.name}.{symbol.name}"
    return f".LP{symbol.name}" if symbol.linkage == "private" else symbol.name


def section_suffix(symbol: Symbol) -> str:
    """The suffix that sets a definition's sections apart, so that the linker can drop them, if it needs one."""
    return symbol.comdat or (name_of(symbol) if symbol.has_own_section else "")


class Pool:
    """The pooled constants and pointers. Each is named after its contents, so that separate workers agree."""

    def __init__(self, layout: DataLayout) -> None:
        self._layout = layout
        self.entries: dict[str, model.Bytes | model.Word] = {}

    def constant(self, value: int, type_: Type) -> str:
        size = next_power_of_two(store_size(type_))
        label = f".LC{size}_{value:x}"
        self.entries[label] = model.Bytes(self._layout.to_bytes(value, size))
        return label

    def array(self, values: list[int], size: int) -> Symbol:
        """A symbol for read-only numbers of one size."""
        data = b"".join([self._layout.to_bytes(value, size) for value in values])
        symbol = Symbol(f"array.{data.hex()}")
        symbol.linkage = "private"
        self.entries[name_of(symbol)] = model.Bytes(data)
        return symbol

    def pointer(self, symbol: Symbol) -> str:
        """The label of a word that holds a symbol's address."""
        label = f".LD{name_of(symbol)}"
        self.entries[label] = model.Word(8, name_of(symbol))
        return label

    def offset_in_section(self, symbol: Symbol) -> str:
        """The label of 32 bits that hold a symbol's distance from the start of its section."""
        label = f".LS{name_of(symbol)}"
        self.entries[label] = model.Word(4, name_of(symbol), 0, model.SECTION_START)
        return label

    def write(self, file: ObjectFile) -> None:
        for label, item in self.entries.items():
            if isinstance(item, model.Bytes):
                section, alignment = file.section(SectionKind.READ_ONLY), len(item.data) & -len(item.data)
            else:
                section, alignment = file.section(SectionKind.RELOCATED), item.size
            section.align(alignment)
            section.items += [model.Label(label), item]
