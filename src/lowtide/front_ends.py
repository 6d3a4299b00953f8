"""The ways in that go through Cmm. The driver picks them by the suffix of an input's name."""

from collections.abc import Sequence

from lowtide.cmm.lower import lower
from lowtide.cmm.pipeline import lay_out
from lowtide.cmm.program import Module as CmmModule
from lowtide.codegen.target import Target
from lowtide.ir.fuel import Fuel
from lowtide.ir.layout import DataLayout
from lowtide.ir.module import Module
from lowtide.ir.monitor import Monitor


def read_cmm(text: str, name: str, folders: Sequence[str], definitions: Sequence[str], is_static: bool) -> CmmModule:
    """From Cmm, from STG's text, or from the STG that `lowtide-ghc` has GHC export."""
    if name.endswith(".cmm"):
        from lowtide.cmm.reader import read_module

        return read_module(text, name, folders, definitions)
    from lowtide.stg.generate import generate

    if name.endswith(".json"):
        from lowtide.stg.from_ghc import read_export

        return generate(read_export(text, name))
    from lowtide.stg.reader import read_program

    program = read_program(text, name)
    program.is_static = is_static
    return generate(program)


def to_text(module: CmmModule, fuel: Fuel, monitor: Monitor) -> str:
    from lowtide.cmm.printer import print_module

    lay_out(module, fuel, monitor)
    with monitor.stage("write"):
        return print_module(module)


def to_graph(module: CmmModule, target: Target, fuel: Fuel, monitor: Monitor) -> Module:
    lay_out(module, fuel, monitor)
    with monitor.stage("read"):
        return lower(module, target.triple, DataLayout(target.layout))
