"""Describe a whole module to a debugger: its functions, which have been emitted, and its global variables."""

from lowtide.codegen.pool import name_of
from lowtide.debugging.table import table_of
from lowtide.ir.module import Module
from lowtide.ir.symbols import Variable
from lowtide.objects.debug_entries import Attribute, Entry, GlobalVariable, Ref, Unit, address_of
from lowtide.objects.debug_info import write_debug_info
from lowtide.objects.model import ObjectFile


def _globals(module: Module) -> list[tuple[Variable, GlobalVariable]]:
    variables = [symbol for symbol in module.symbols.values() if isinstance(symbol, Variable) and symbol.is_defined]
    return [(x, each) for x in variables for each in x.described_as if isinstance(each, GlobalVariable)]


def units_of(module: Module) -> list[Unit]:
    graphs = [function.body for function in module.functions() if function.body.debug is not None]
    units = [unit for graph in graphs for unit in table_of(graph).units]
    return list(dict.fromkeys(units + [described.unit for _, described in _globals(module)]))


def describe_module(module: Module, file: ObjectFile, units: list[Unit], functions: list[Entry]) -> None:
    """A thread-local variable is left for the debugger to find by its symbol, as not every assembler can locate one."""
    addresses: dict[Ref, dict[str, Attribute]] = {}
    for variable, described in _globals(module):
        by_symbol: dict[str, Attribute] = {"external": True, "linkage_name": variable.name}
        by_address: dict[str, Attribute] = {"location": address_of(name_of(variable), described.steps)}
        addresses[described.unit.ref(described.name)] = by_symbol if variable.thread_local else by_address
    write_debug_info(file, units, functions, addresses)
