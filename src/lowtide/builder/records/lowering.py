"""Lower a module with a collector to Cmm's tree: its data, its info tables and its procedures.

Note [Static objects]
The collector traces a static object that it reaches, but code may name one that nothing else does. That matters only
once the object points into the heap. So before a pointer is first stored in any object, a handle is made for a table of
the static objects that have pointers.
"""

from lowtide.builder.instructions import Operand, word
from lowtide.builder.records.procedures import STATIC_TABLE, lower_body, static_value
from lowtide.builder.records.unit import ELEMENTS_START, LENGTH_OFFSET, CollectedUnit, Descriptor, Fields, Static
from lowtide.frontends.cmm import info_tables
from lowtide.frontends.cmm import program as p
from lowtide.frontends.cmm.expressions import POINTER, WORD_SIZE, Address, Literal, literal
from lowtide.frontends.cmm.info_tables import Kind
from lowtide.frontends.cmm.stubs import Stubs


def lower(unit: CollectedUnit, name: str) -> p.Module:
    module = p.Module(name, written={*unit.signatures, *unit.variables})
    for label, variable in unit.variables.items():
        module.add_data(label, [_datum(variable.initial)])
    for content, address in unit.strings.items():
        module.add_data(address.name, [content + b"\0"], read_only=True, alignment=1)
    module.sections += map(_static_object, unit.statics)
    traced = [static for static in unit.statics if static.has_pointers]
    if traced:
        module.sections.append(_static_table(traced))
    stubs = Stubs(module)
    for body in unit.bodies.values():
        module.procedures.append(lower_body(unit, body, stubs, has_static_table=bool(traced)))
    module.procedures += [_type_code(module, each) for each in unit.descriptors.values() if each.needs_table]
    module.exports = {label for label, symbol in (unit.variables | unit.bodies).items() if symbol.exported}
    if unit.is_open:
        module.exports |= {*unit.variables, *unit.bodies, *(x.name for x in (*unit.statics, *unit.strings.values()))}
    return module


def _datum(initial: Operand | None) -> Literal | Address:
    assert initial is not None, "a module with a collector has no external variables"
    return static_value(initial)


def _static_object(static: Static) -> p.Section:
    words = _words(static.descriptor.name, static.fields, static.text, static.size)
    if static.descriptor.has_tail:
        return _with_large_header(static.name, words)
    return p.Section([p.Label(static.name), *words, literal(0)])  # the last is the collector's link


def _static_table(traced: list[Static]) -> p.Section:
    """See Note [Static objects]. The word before the table, which a large object would use, is for its handle."""
    fields: Fields = {ELEMENTS_START + WORD_SIZE * at: static for at, static in enumerate(traced)}
    size = ELEMENTS_START + WORD_SIZE * len(traced)
    words = _words("stg_SMALL_MUT_ARR_PTRS_FROZEN_CLEAN_info", {LENGTH_OFFSET: word(len(traced)), **fields}, b"", size)
    return _with_large_header(STATIC_TABLE, words)


def _with_large_header(label: str, words: list[p.Datum]) -> p.Section:
    """The collector takes an array outside its spaces for a large object, and for a static one if its size is zero."""
    return p.Section([p.Label(f"{label}.header"), bytes(4 * WORD_SIZE), p.Label(label), *words])


def _words(info: str, fields: Fields, text: bytes, size: int) -> list[p.Datum]:
    items: list[p.Datum] = [Address(info)]
    end = WORD_SIZE
    for offset, field in sorted(fields.items(), key=lambda item: item[0]):
        value = static_value(field)
        items += [bytes(offset - end), value] if offset > end else [value]
        end = offset + value.type.size
    return [*items, text.ljust(size - end, b"\0")] if size > end else items


def _type_code(module: p.Module, descriptor: Descriptor) -> p.Procedure:
    """Make an info table, and the code after it. To evaluate an object is to give it back."""
    label, (form, pointers, others, formats) = descriptor.name, descriptor.shape
    procedure = p.Procedure(label)
    procedure.parameters = [procedure.new_local(POINTER)]
    procedure.entry.end = p.Return([procedure.parameters[0]])
    if descriptor.has_tail:
        kind: int = Kind.TAIL_OF_POINTERS if form == "tail of pointers" else Kind.TAIL_OF_BYTES
    else:
        kind = info_tables.shaped(Kind.CONSTRUCTOR, pointers, others)
    name = module.string(descriptor.shown_name.encode(errors="replace"))
    procedure.info_table = info_tables.for_constructor(label, kind, pointers, others, descriptor.number, name)
    info_tables.set_field_formats(module, procedure.info_table, label, formats)
    return procedure
