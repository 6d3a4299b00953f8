"""Write a module's variables, aliases and start-up lists into the object file, and declare its symbols."""

from typing import Final

from lowtide.codegen.pool import name_of
from lowtide.errors import InputError
from lowtide.ir.module import Alias, Data, Function, Module, Symbol, Variable
from lowtide.objects import model
from lowtide.objects.model import Item, ObjectFile, SectionKind, SymbolEntry
from lowtide.version import PRODUCER

DEFAULT_PRIORITY: Final = 65535

_KINDS_BY_NAME: Final = {
    ".text": SectionKind.CODE,
    ".data": SectionKind.DATA,
    ".bss": SectionKind.ZEROS,
    ".tdata": SectionKind.THREAD_DATA,
    ".tbss": SectionKind.THREAD_ZEROS,
    ".note": SectionKind.NOTES,
    ".preinit_array": SectionKind.FIRST_CONSTRUCTORS,
    ".init_array": SectionKind.CONSTRUCTORS,
    ".fini_array": SectionKind.DESTRUCTORS,
}


def emit_data(module: Module, file: ObjectFile) -> None:
    for symbol in module.symbols.values():
        entry = _entry(symbol)
        if symbol.is_defined or not entry.is_plain:
            file.symbols[name_of(symbol)] = entry
        if (
            isinstance(symbol, Variable)
            and symbol.data is not None
            and symbol.is_defined
            and symbol.linkage != "common"
        ):
            section = _section_for(symbol, symbol.data, file)
            section.align(symbol.alignment)
            section.items += [model.Label(name_of(symbol)), *data_items(symbol.data, max(symbol.size, 1))]
    for startup in module.startups:
        name = ".fini_array" if startup.at_exit else ".init_array"
        suffix = "" if startup.priority == DEFAULT_PRIORITY else f".{startup.priority:05}"
        section = file.section(name + suffix, _KINDS_BY_NAME[name], startup.function.comdat)
        section.align(8)
        section.items.append(model.Word(8, name_of(startup.function)))
    _retain_sections(module, file)
    file.section(".comment", SectionKind.STRINGS).items.append(model.Bytes(b"\0" + PRODUCER.encode() + b"\0"))
    file.section(".note.GNU-stack", SectionKind.UNLOADED)


def _retain_sections(module: Module, file: ObjectFile) -> None:
    names = {name_of(symbol) for symbol in module.symbols.values() if symbol.retained}
    for section in file.sections.values() if names else []:
        section.retained = any(isinstance(item, model.Label) and item.name in names for item in section.items)


def _entry(symbol: Symbol) -> SymbolEntry:
    is_weak = symbol.linkage.startswith(("weak", "linkonce", "extern_weak"))
    entry = SymbolEntry("local" if symbol.is_local else "weak" if is_weak else "global", visibility=symbol.visibility)
    named = symbol.target if isinstance(symbol, Alias) else symbol
    if symbol.thread_local:
        entry.kind = "tls_object"
    elif symbol.is_defined:
        entry.kind = "function" if isinstance(named, Function) else "object"
    if isinstance(named, Variable) and symbol.is_defined:
        entry.size = named.size
        entry.common_alignment = symbol.alignment if symbol.linkage == "common" else 0
    if isinstance(symbol, Alias):
        entry.alias_of = (name_of(symbol.target), symbol.offset)
        entry.kind = "gnu_indirect_function" if symbol.indirect else entry.kind
    return entry


def _section_for(variable: Variable, data: Data, file: ObjectFile) -> model.Section:
    is_zero = not data.references and not data.content.strip(b"\0")
    is_fixed = variable.constant and all(reference.base for reference in data.references.values())
    if variable.section is not None:
        kind = _KINDS_BY_NAME.get("." + variable.section[1:].partition(".")[0])
        if kind in (SectionKind.ZEROS, SectionKind.THREAD_ZEROS) and not is_zero:
            raise InputError(f"{variable} is not zero, so it cannot go in '{variable.section}'", variable.place)
        usual = (
            SectionKind.THREAD_DATA
            if variable.thread_local
            else SectionKind.READ_ONLY
            if is_fixed
            else SectionKind.DATA
        )
        section = file.section(variable.section, kind or usual, variable.comdat)
        if section.kind is SectionKind.READ_ONLY:
            section.kind = kind or usual  # one writable member makes it writable
        return section
    if variable.thread_local:
        name, kind = (".tbss", SectionKind.THREAD_ZEROS) if is_zero else (".tdata", SectionKind.THREAD_DATA)
    elif variable.constant:
        name, kind = (".rodata", SectionKind.READ_ONLY) if is_fixed else (".data.rel.ro", SectionKind.DATA)
    else:
        name, kind = (".bss", SectionKind.ZEROS) if is_zero else (".data", SectionKind.DATA)
    return file.section(name if variable.comdat is None else f"{name}.{variable.comdat}", kind, variable.comdat)


def data_items(data: Data, size: int) -> list[Item]:
    items: list[Item] = []
    at = 0
    for offset, reference in sorted(data.references.items()):
        base = None if reference.base is None else name_of(reference.base)
        items += [
            *_plain(data, at, offset),
            model.Word(reference.size, name_of(reference.symbol), reference.addend, base),
        ]
        at = offset + reference.size
    return items + _plain(data, at, size)


def _plain(data: Data, start: int, end: int) -> list[Item]:
    content = bytes(data.content[start:end]).rstrip(b"\0")
    zeros = end - start - len(content)
    return [*([model.Bytes(content)] if content else []), *([model.Zeros(zeros)] if zeros else [])]
