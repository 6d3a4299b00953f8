"""Turn a module in the explicit style into one of the graph's: its symbols and its data."""

from collections.abc import Mapping

from lowtide.frontends.cmm import program as p
from lowtide.frontends.cmm.expressions import Address, Literal
from lowtide.frontends.cmm.lower_procedure import ProcedureLowering, Symbols
from lowtide.frontends.cmm.signatures import ProcedureSummary
from lowtide.ir.attributes import Signature
from lowtide.ir.layout import DataLayout, align_up
from lowtide.ir.module import Function, Module
from lowtide.ir.monitor import Naming
from lowtide.ir.symbols import Alias, Data, Label, Reference, Symbol, Variable
from lowtide.support.errors import InputError, Place


def lower(
    source: p.Module, triple: str, layout: DataLayout, prototypes: Mapping[str, Signature], naming: Naming | None
) -> Module:
    return _ModuleLowering(source, Module(source.name, triple, layout), prototypes).run(naming)


class _ModuleLowering:
    def __init__(self, source: p.Module, module: Module, prototypes: Mapping[str, Signature]) -> None:
        self._source = source
        self._module = module
        self._symbols = Symbols(module, source.nearby, prototypes)

    def run(self, naming: Naming | None) -> Module:
        source = self._source
        self._module.is_position_dependent = source.is_position_dependent
        variables = [self._declare_section(section) for section in source.sections]
        summaries = list(map(ProcedureSummary, source.procedures))
        functions = list(map(self._declare_procedure, summaries))
        for section, variable in zip(source.sections, variables, strict=True):
            variable.data = self._data(section.items)
            variable.size = len(variable.data.content)
        for summary, function in zip(summaries, functions, strict=True):
            table = summary.procedure.info_table
            function.prefix = self._data(table) if table else None
            for block in summary.blocks:
                if block.label is not None:
                    function.labels[block.label].prefix = self._data(block.info_table)
            ProcedureLowering(summary, function, self._symbols, naming).run()
        return self._module

    def _define(self, symbol: Symbol, place: Place | None) -> None:
        if earlier := self._symbols.known.get(symbol.name):
            raise InputError(f"'{symbol.name}' is defined twice", place or earlier.place)
        self._symbols.known[symbol.name], symbol.place = symbol, place
        if not isinstance(symbol, Label):
            symbol.linkage, symbol.dso_local = "external" if symbol.name in self._source.exports else "internal", True
            self._module.symbols[symbol.name] = symbol

    def _declare_section(self, section: p.Section) -> Variable:
        """Declare a section as one variable, so that its items stay together. The labels within it are aliases."""
        first = section.items[0] if section.items else None
        variable = Variable(first.name if isinstance(first, p.Label) else f"section${len(self._module.symbols)}")
        variable.constant, variable.alignment = section.read_only, section.alignment
        self._define(variable, section.place)
        at = 0
        for item in section.items:
            if isinstance(item, p.Align):
                variable.alignment = max(variable.alignment, item.alignment)
            elif isinstance(item, p.Label) and item is not first:
                alias = Alias(item.name)
                alias.target, alias.offset = variable, at
                self._define(alias, section.place)
            at = _end_of(item, at)
        return variable

    def _declare_procedure(self, summary: ProcedureSummary) -> Function:
        procedure = summary.procedure
        function = Function(procedure.label, summary.signature())
        self._define(function, procedure.place)
        for block in summary.blocks:
            if block.label is not None:
                function.labels[block.label] = Label(function, block.label)
                self._define(function.labels[block.label], procedure.place)
        return function

    def _data(self, items: "list[p.Datum] | list[p.Datum | p.Label | p.Align]") -> Data:
        data, find = Data(), self._symbols.find
        for item in items:
            at = len(data.content)
            if isinstance(item, Address):
                data.references[at] = Reference(item.type.size, find(item.label), item.offset)
            elif isinstance(item, p.Distance):
                target = item.target
                data.references[at] = Reference(item.type.size, find(target.label), target.offset, find(item.base))
            if isinstance(item, Literal):
                data.content += self._module.layout.to_bytes(item.value, item.type.size)
            else:
                data.content += item if isinstance(item, bytes) else bytes(_end_of(item, at) - at)
        return data


def _end_of(item: p.Datum | p.Label | p.Align, start: int) -> int:
    if isinstance(item, p.Align):
        return align_up(start, item.alignment)
    return start if isinstance(item, p.Label) else start + (len(item) if isinstance(item, bytes) else item.type.size)
