"""Write a module's variables, aliases and start-up lists into the object file, and declare its symbols."""

from typing import Final

from lowtide.codegen.pool import name_of, section_suffix
from lowtide.ir.module import Function, Module
from lowtide.ir.symbols import Alias, Data, Symbol, Variable
from lowtide.objects import model
from lowtide.objects.model import Item, ObjectFile, SectionKind, SymbolEntry
from lowtide.support.errors import InputError

DEFAULT_PRIORITY: Final = 65535

_LARGE_KINDS: Final = {
    SectionKind.READ_ONLY: SectionKind.LARGE_READ_ONLY,
    SectionKind.RELOCATED: SectionKind.LARGE_DATA,
    SectionKind.DATA: SectionKind.LARGE_DATA,
    SectionKind.ZEROS: SectionKind.LARGE_ZEROS,
}
_PER_THREAD: Final = (SectionKind.THREAD_DATA, SectionKind.THREAD_ZEROS)


def emit_data(module: Module, file: ObjectFile) -> None:
    for symbol in module.symbols.values():
        entry = _entry(symbol)
        if symbol.is_defined or not entry.is_plain:
            file.symbols[name_of(symbol)] = entry
        if symbol.is_defined and symbol.dll_storage == "dllexport":
            file.exports.append(name_of(symbol))
        takes_room = symbol.is_defined and symbol.linkage != "common"
        if takes_room and isinstance(symbol, Variable) and symbol.data is not None:
            section = _section_for(symbol, symbol.data, file)
            section.align(_alignment_for(symbol))
            # An empty variable gets a byte, and so its own address, unless its section may be read as one array.
            size = max(symbol.size, 1) if symbol.section is None else symbol.size
            section.items += [model.Label(name_of(symbol)), *data_items(symbol.data, size)]
    for startup in module.startups:
        kind = SectionKind.DESTRUCTORS if startup.at_exit else SectionKind.CONSTRUCTORS
        suffix = "" if startup.priority == DEFAULT_PRIORITY else f"{startup.priority:05}"
        section = file.section(kind, suffix, startup.function.comdat)
        section.align(8)
        section.items.append(model.Word(8, name_of(startup.function)))
    file.linker_options = module.linker_options
    _retain_sections(module, file)


def _alignment_for(variable: Variable) -> int:
    """The alignment to give a variable, which may be more than it asks for.

    C programs point at the members of packed structs, and into arrays of bytes, as if those began on a word.

    Where an unaligned access traps, whether they run should not depend on what lies before. Literals stay packed, and
    so does a named section, which may be read as one array.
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
    entry.retained, entry.place = symbol.retained, symbol.place
    named = symbol.target if isinstance(symbol, Alias) else symbol
    if symbol.thread_local:
        entry.kind = "thread_object"
    elif symbol.is_defined:
        entry.kind = "function" if isinstance(named, Function) else "object"
    if isinstance(named, Variable) and symbol.is_defined:
        entry.size = named.size
        entry.common_alignment = symbol.alignment if symbol.linkage == "common" else 0
    if isinstance(symbol, Alias):
        entry.alias_of = (name_of(symbol.target), symbol.offset)
        entry.kind = "indirect_function" if symbol.indirect else entry.kind
    return entry


def _section_for(variable: Variable, data: Data, file: ObjectFile) -> model.Section:
    is_zero = not data.references and not data.content.strip(b"\0")
    kind = _usual_kind(variable, data, is_zero and variable.section is None)
    if variable.is_far and variable.section is None and file.format.has_large_sections:
        kind = _LARGE_KINDS.get(kind, kind)
    name = variable.section or file.format.section_name(kind, section_suffix(variable))
    if variable.section is not None:
        kind = file.format.section_kind(name) or kind
    if kind in model.ONLY_ZEROS and not is_zero:
        raise InputError(f"{variable} is not zero, so it cannot go in '{name}'", variable.place)
    section = file.named_section(name, kind, variable.comdat)
    if section.kind is SectionKind.READ_ONLY and kind in (SectionKind.DATA, SectionKind.RELOCATED):
        section.kind = kind  # one writable member makes it writable
    is_per_thread = section.kind in _PER_THREAD
    if is_per_thread != (variable.thread_local or kind in _PER_THREAD):
        raise InputError(
            f"'{name}' cannot hold both thread-local and other contents, as {variable} asks", variable.place
        )
    if section.kind is SectionKind.CODE and kind is not SectionKind.CODE and not variable.constant:
        raise InputError(f"{variable} is writable, so it cannot share '{name}' with code", variable.place)
    return section


def _usual_kind(variable: Variable, data: Data, needs_no_bytes: bool) -> SectionKind:
    if variable.thread_local:
        return SectionKind.THREAD_ZEROS if needs_no_bytes else SectionKind.THREAD_DATA
    if variable.constant:
        is_relocated = any(reference.base is None for reference in data.references.values())
        return SectionKind.RELOCATED if is_relocated else SectionKind.READ_ONLY
    return SectionKind.ZEROS if needs_no_bytes else SectionKind.DATA


def data_items(data: Data, size: int) -> list[Item]:
    items: list[Item] = []
    at = 0
    for offset, reference in sorted(data.references.items()):
        base = None if reference.base is None else name_of(reference.base)
        items += [
            *_bytes_between(data, at, offset),
            model.Word(reference.size, name_of(reference.symbol), reference.addend, base),
        ]
        at = offset + reference.size
    return items + _bytes_between(data, at, size)


def _bytes_between(data: Data, start: int, end: int) -> list[Item]:
    content = bytes(data.content[start:end]).rstrip(b"\0")
    zeros = end - start - len(content)
    items: list[Item] = [model.Bytes(content)] if content else []
    if zeros:
        items.append(model.Zeros(zeros))
    return items
