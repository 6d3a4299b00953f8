"""Read, print and lower the languages that go through Cmm.

An input's name says which language it is in. The driver imports this only if it has such an input, and this imports
only the reader that is needed.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from lowtide.codegen.target import Target
from lowtide.driver.sources import InMemory
from lowtide.frontends.cmm import program as cmm
from lowtide.frontends.cmm.lower import lower
from lowtide.ir.layout import DataLayout
from lowtide.ir.module import Function, Module
from lowtide.ir.monitor import Monitor

if TYPE_CHECKING:
    from lowtide.frontends.stg import syntax as stg


def read_stg(text: str, name: str) -> "stg.Program":
    """Read a program from its text, or from what `lowtide-ghc` has GHC export."""
    if name.endswith(".json"):
        from lowtide.frontends.stg.from_ghc import read_export

        return read_export(text, name)
    from lowtide.frontends.stg.reader import read_program

    return read_program(text, name)


def open_stg(text: str, name: str, is_static: bool) -> InMemory:
    from lowtide.driver.stg_source import stg_source

    program = read_stg(text, name)
    program.is_static |= is_static
    return stg_source(name, program, lambda: text)


def read_cmm(text: str, name: str, folders: Sequence[str], definitions: Sequence[str]) -> cmm.Module:
    from lowtide.frontends.cmm.reader import read_module

    return read_module(text, name, folders, definitions)


def to_graph(module: cmm.Module, target: Target, monitor: Monitor, others: Sequence[Module]) -> Module:
    """`others` are the modules that have been read already, whose prototypes say which functions are variadic."""
    with monitor.stage("read"):
        symbols = [symbol for other in others for symbol in other.symbols.values() if not symbol.is_local]
        prototypes = {x.name: x.signature for x in symbols if isinstance(x, Function) and x.signature.parameters}
        return lower(module, target.triple, DataLayout(target.layout), prototypes, monitor.naming)


def print_stg(text: str, name: str) -> str:
    from lowtide.frontends.stg.printer import print_program

    return print_program(read_stg(text, name))


def print_cmm(module: cmm.Module) -> str:
    from lowtide.frontends.cmm.printer import print_module

    return print_module(module)
