"""Write a module as the text that LLVM 19 reads. Printing leaves the module exactly as it was."""

import re
from typing import Final

from lowtide.frontends.llvm.body_printer import BodyPrinter
from lowtide.frontends.llvm.metadata_printer import MetadataPrinter
from lowtide.frontends.llvm.spelling import Spelling, function_attributes, named, quoted, words
from lowtide.ir.attributes import STG
from lowtide.ir.module import Function, Module
from lowtide.ir.symbols import Alias, Data, Reference, Symbol, Variable
from lowtide.support.errors import InputError

_LONG_RUN_OF_ZEROS: Final = re.compile(rb"(\0{64,})")

Typed = tuple[str, str]  # the text of a type, and of a constant of that type


def print_module(module: Module) -> str:
    for function in module.functions():
        if function.signature.convention == STG or any(label.prefix for label in function.labels.values()):
            cause = "which has no form for return points and their convention"
            raise InputError(f"{function} cannot be written as LLVM IR, {cause}", function.place)
    spelling, metadata = Spelling(), MetadataPrinter()
    symbols = [*module.symbols.values(), *(x for x in module.library.values() if x.name not in module.symbols)]
    comdats = dict.fromkeys(s.comdat for s in symbols if s.comdat is not None and s.is_defined)
    variables = [_variable(symbol, spelling) for symbol in symbols if isinstance(symbol, Variable)]
    aliases = [_alias(symbol, spelling) for symbol in symbols if isinstance(symbol, Alias)]
    functions = [_function(symbol, spelling, metadata) for symbol in symbols if isinstance(symbol, Function)]
    paragraphs = [
        [
            f"source_filename = {quoted(module.name)}",
            f"target datalayout = {quoted(module.layout.text)}",
            f"target triple = {quoted(module.triple)}",
        ],
        [f"module asm {quoted(template.text)}" for template in module.assembly],
        spelling.type_definitions,
        [f"{named('$', comdat)} = comdat any" for comdat in comdats],
        [*variables, *_special_variables(module, spelling)],
        aliases,
        *([function] for function in functions),
        [text for name, text in spelling.library_declarations.items() if all(name != x.name for x in symbols)],
        list(spelling.intrinsic_declarations.values()),
        metadata.definitions(module),
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines) + "\n"


def print_function(function: Function) -> str:
    """Print one function for people to read, without metadata or the declarations of what it uses."""
    return _function(function, Spelling(), None)


def _linkage(symbol: Symbol) -> str:
    """Spell a symbol's linkage, visibility and thread model. Only a variable needs a word to say it is declared."""
    unsaid = symbol.linkage == "external" and (symbol.has_body or not isinstance(symbol, Variable))
    if symbol.is_local:
        return words(symbol.linkage, _thread_model(symbol))
    return words(
        "" if unsaid else symbol.linkage,
        "dso_local" if symbol.dso_local else "",
        "" if symbol.visibility == "default" else symbol.visibility,
        symbol.dll_storage,
        _thread_model(symbol),
    )


def _thread_model(symbol: Symbol) -> str:
    if not symbol.thread_local:
        return ""
    return "thread_local(initialexec)" if symbol.has_static_tls else "thread_local"


def _placement(symbol: Symbol) -> list[str]:
    parts = [] if symbol.section is None else [f"section {quoted(symbol.section)}"]
    if symbol.is_far and isinstance(symbol, Variable):
        parts.append('code_model "large"')
    if symbol.comdat is not None and symbol.is_defined:
        parts.append(f"comdat({named('$', symbol.comdat)})")
    return [*parts, f"align {symbol.alignment}"] if symbol.alignment > 1 or isinstance(symbol, Variable) else parts


def _function(function: Function, spelling: Spelling, metadata: MetadataPrinter | None) -> str:
    signature = function.signature
    parameters = [spelling.parameter(parameter) for parameter in signature.parameters]
    body = BodyPrinter(function, spelling, metadata) if function.has_body else None
    if body is not None:
        parameters = [f"{text} {name}" for text, name in zip(parameters, body.parameter_names, strict=True)]
    header = words(
        _linkage(function),
        spelling.result(signature),
        f"{spelling.address(function)}({', '.join([*parameters, '...'] if signature.variadic else parameters)})",
        "unnamed_addr" if function.unnamed_address else "",
        function_attributes(function.attributes),
    )
    if body is None:
        return f"declare {header}"
    personality = "" if function.personality is None else f"personality ptr {spelling.address(function.personality)}"
    description = "" if metadata is None else metadata.of_function(function)
    data = function.prefix
    prefix = "" if data is None else f"prefix {_constant(data, len(data.content), spelling)}"
    opening = words("define", header, "uwtable", *_placement(function), prefix, personality, description, "{")
    return "\n".join([opening, *body.lines(), "}"])


def _alias(alias: Alias, spelling: Spelling) -> str:
    target = alias.target
    type_ = f"[{max(target.size - alias.offset, 0)} x i8]" if isinstance(target, Variable) else "void ()"
    kind = words(_linkage(alias), "ifunc" if alias.indirect else "alias")
    return f"{spelling.address(alias)} = {kind} {type_}, ptr {spelling.address(target, alias.offset)}"


def _variable(variable: Variable, spelling: Spelling) -> str:
    value = f"[{variable.size} x i8]" if variable.data is None else _constant(variable.data, variable.size, spelling)
    kind = words("unnamed_addr" if variable.unnamed_address else "", "constant" if variable.constant else "global")
    return ", ".join(
        [f"{spelling.address(variable)} = {words(_linkage(variable), kind, value)}", *_placement(variable)]
    )


def _constant(data: Data, size: int, spelling: Spelling) -> str:
    pieces = _pieces(data, size, spelling) or [_zeros(0)]
    types, values = ", ".join(type_ for type_, _ in pieces), ", ".join(map(" ".join, pieces))
    return values if len(pieces) == 1 else f"<{{ {types} }}> <{{ {values} }}>"


def _pieces(data: Data, size: int, spelling: Spelling) -> list[Typed]:
    """Spell an initial value as runs of bytes between its references, since its types are gone."""
    pieces: list[Typed] = []
    at = 0
    for offset, reference in sorted(data.references.items()):
        pieces += [*_bytes(data, at, offset), _reference(reference, spelling)]
        at = offset + reference.size
    return pieces + _bytes(data, at, size)


def _bytes(data: Data, start: int, end: int) -> list[Typed]:
    content = bytes(data.content[start:end])
    if not any(content):
        return [_zeros(end - start)] if end > start else []
    runs = filter(None, _LONG_RUN_OF_ZEROS.split(content))
    pieces = [(f"[{len(run)} x i8]", "c" + quoted(run)) if any(run) else _zeros(len(run)) for run in runs]
    return pieces + _bytes(data, start + len(content), end)


def _zeros(count: int) -> Typed:
    return f"[{count} x i8]", "zeroinitializer"


def _reference(reference: Reference, spelling: Spelling) -> Typed:
    address = spelling.address(reference.symbol, reference.addend)
    if reference.base is None:
        return "ptr", address
    base = spelling.address(reference.base)
    distance = f"sub (i64 ptrtoint (ptr {address} to i64), i64 ptrtoint (ptr {base} to i64))"
    return ("i64", distance) if reference.size == 8 else ("i32", f"trunc (i64 {distance} to i32)")


def _special_variables(module: Module, spelling: Spelling) -> list[str]:
    retained = [spelling.address(symbol) for symbol in module.symbols.values() if symbol.retained]
    lists = [("used", "ptr", retained, ', section "llvm.metadata"')]
    for name, at_exit in (("global_ctors", False), ("global_dtors", True)):
        entries = []
        for startup in module.startups:
            if startup.at_exit == at_exit:
                leader = module.symbols.get(startup.function.comdat or "")  # the entry is dropped with its comdat
                key = "null" if leader is None else spelling.address(leader)
                entries.append(f"{{ i32 {startup.priority}, ptr {spelling.address(startup.function)}, ptr {key} }}")
        lists.append((name, "{ i32, ptr, ptr }", entries, ""))
    return [
        f"@llvm.{name} = appending global [{len(items)} x {type_}] [{', '.join(f'{type_} {x}' for x in items)}]{suffix}"
        for name, type_, items, suffix in lists
        if items
    ]
