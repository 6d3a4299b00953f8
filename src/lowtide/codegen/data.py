"""Write a module's variables, aliases and start-up lists into the object file, and declare its symbols."""

from typing import Final

from lowtide.codegen.pool import name_of
from lowtide.ir.module import Function, Module
from lowtide.ir.symbols import Alias, Data, Symbol, Variable
from lowtide.objects import model
from lowtide.objects.model import Item, ObjectFile, SectionKind, SymbolEntry
from lowtide.support.errors import InputError
from lowtide.support.version import PRODUCER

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
_PER_THREAD: Final = (SectionKind.THREAD_DATA, SectionKind.THREAD_ZEROS)


def emit_data(module: Module, file: ObjectFile) -> None:
    for symbol in module.symbols.values():
        entry = _entry(symbol)
        if symbol.is_defined or not entry.is_plain:
            file.symbols[name_of(symbol)] = entry
        takes_room = symbol.is_defined and symbol.linkage != "common"
        if takes_room and isinstance(symbol, Variable) and symbol.data is not None:
            section = _section_for(symbol, symbol.data, file)
            section.align(_placement(symbol))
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


def _placement(variable: Variable) -> int:
    """C programs point at the members of packed structs, and into arrays of bytes, as if those began on a word.

    Where an unaligned access traps, whether they run should not depend on what lies before. Literals stay packed,
    and so does a named section, which may be read as one array.
    """
    is_free = variable.section is None and variable.linkage != "private"
    return max(variable.alignment, 8) if is_free and variable.size >= 8 else variable.alignment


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
    name, kind = _usual_section(variable, data, is_zero and variable.section is None)
    if variable.section is not None:
        name = variable.section
        kind = _KINDS_BY_NAME.get("." + name[1:].partition(".")[0], kind)
    elif variable.comdat is not None:
        name += f".{variable.comdat}"
    if kind in (SectionKind.ZEROS, SectionKind.THREAD_ZEROS) and not is_zero:
        raise InputError(f"{variable} is not zero, so it cannot go in '{name}'", variable.place)
    section = file.section(name, kind, variable.comdat)
    if section.kind is SectionKind.READ_ONLY and kind is SectionKind.DATA:
        section.kind = kind  # one writable member makes it writable
    is_per_thread = section.kind in _PER_THREAD
    if is_per_thread != (variable.thread_local or kind in _PER_THREAD):
        raise InputError(
            f"'{name}' cannot hold both thread-local and other contents, as {variable} asks", variable.place
        )
    if section.kind is SectionKind.CODE and kind is not SectionKind.CODE and not variable.constant:
        raise InputError(f"{variable} is writable, so it cannot share '{name}' with code", variable.place)
    return section


def _usual_section(variable: Variable, data: Data, needs_no_bytes: bool) -> tuple[str, SectionKind]:
    if variable.thread_local:
        return (".tbss", SectionKind.THREAD_ZEROS) if needs_no_bytes else (".tdata", SectionKind.THREAD_DATA)
    if variable.constant:
        is_relocated = any(reference.base is None for reference in data.references.values())
        return (".data.rel.ro", SectionKind.DATA) if is_relocated else (".rodata", SectionKind.READ_ONLY)
    return (".bss", SectionKind.ZEROS) if needs_no_bytes else (".data", SectionKind.DATA)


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
