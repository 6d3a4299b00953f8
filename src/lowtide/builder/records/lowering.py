"""Lower a module with a collector to Cmm's tree: its data, its info tables and its procedures."""

from lowtide.builder.instructions import Operand
from lowtide.builder.records.procedures import lower_body, static_value
from lowtide.builder.records.stubs import Stubs
from lowtide.builder.records.unit import CollectedUnit, InfoTable
from lowtide.frontends.cmm import info_tables
from lowtide.frontends.cmm import program as p
from lowtide.frontends.cmm.expressions import POINTER, Address, Literal, tagged
from lowtide.frontends.cmm.info_tables import Kind


def lower(unit: CollectedUnit, name: str) -> p.Module:
    module = p.Module(name, written={*unit.signatures, *unit.variables})
    for label, variable in unit.variables.items():
        module.add_data(label, [_datum(variable.initial)])
    for content, address in unit.strings.items():
        module.add_data(address.name, [content + b"\0"], read_only=True, alignment=1)
    stubs = Stubs(module)
    for body in unit.bodies.values():
        module.procedures.append(lower_body(body, stubs))
    module.procedures += [_record_code(module, table) for table in unit.records.values()]
    module.exports = {label for label, symbol in (unit.variables | unit.bodies).items() if symbol.exported}
    return module


def _datum(initial: Operand | None) -> Literal | Address:
    assert initial is not None, "a module with a collector has no external variables"
    return static_value(initial)


def _record_code(module: p.Module, table: InfoTable) -> p.Procedure:
    """A record is a constructor to the runtime, and the code after its info table gives it back with its tag."""
    procedure = p.Procedure(table.label)
    procedure.parameters = [procedure.new_local(POINTER)]
    procedure.entry.end = p.Return([tagged(procedure.parameters[0], 1)])
    kind = info_tables.shaped(Kind.CONSTRUCTOR, table.pointers, table.others)
    description = module.string(table.name.encode(errors="replace"))
    procedure.info_table = info_tables.for_constructor(table.label, kind, table.pointers, table.others, 0, description)
    return procedure
