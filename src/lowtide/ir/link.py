"""Link several modules into one, so that they are optimised together.

Names are resolved as an ELF linker resolves them: a strong definition beats a common one, which beats
a weak one; of equals, and of comdats with one name, the first is kept. Linear in the modules.
"""

import re
from typing import Final

from lowtide.ir import ops
from lowtide.ir.attributes import Clauses
from lowtide.ir.graph import Node
from lowtide.ir.module import Function, Module, Startup
from lowtide.ir.queries import all_assembly
from lowtide.ir.symbols import Alias, Data, Symbol, Variable
from lowtide.support.errors import InputError

_DECLARED, _INLINE_ONLY, _IN_DROPPED_COMDAT, _WEAK, _COMMON, _STRONG = range(6)
_STRENGTHS: Final = {"available_externally": _INLINE_ONLY, "common": _COMMON, "external": _STRONG}
_VISIBILITIES: Final = ("hidden", "protected", "default")  # the strictest first

Winners = dict[Symbol, Symbol]  # for each symbol that lost its name, the one that has it


def link(modules: list[Module]) -> Module:
    """Link modules into one. They cannot be used afterwards."""
    first = modules[0]
    if len(modules) == 1:
        return first
    linked = Module(first.name, first.triple, first.layout)
    linked.processor = first.processor
    linked.for_executable = all(module.for_executable for module in modules)
    linked.protections = first.protections.intersection(*[module.protections for module in modules])
    linked.assembly = [template for module in modules for template in module.assembly]
    linked.linker_options = [option for module in modules for option in module.linker_options]
    dropped = _in_dropped_comdats(modules)
    symbols = [symbol for module in modules for symbol in module.symbols.values()]
    namesakes: dict[str, list[Symbol]] = {}
    for symbol in symbols:
        if not symbol.is_local:
            namesakes.setdefault(symbol.name, []).append(symbol)
    linked.symbols = {name: _resolve(candidates, dropped) for name, candidates in namesakes.items()}
    winners = {s: winner for name, winner in linked.symbols.items() for s in namesakes[name] if s is not winner}
    for module in modules:
        winners |= {function: linked.library_function(name) for name, function in module.library.items()}

    # An alias names a place in its own module, so a loser that has one lives on without its name.
    aliased = {s.target for s in symbols if isinstance(s, Alias) and s not in winners}
    for symbol in symbols:
        if symbol in dropped:
            symbol.comdat = None
        if symbol in winners and symbol in aliased:
            symbol.linkage, symbol.visibility, symbol.comdat = "internal", "default", None
        if symbol.is_local:
            if symbol.retained and symbol.name in linked.symbols:
                _check_renaming(symbol, modules)
            linked.add_private(symbol)
        elif symbol in winners and isinstance(symbol, Function) and symbol.graph is not None:
            symbol.graph.unlink()
    for symbol in linked.symbols.values():
        redirect(symbol, winners)
    linked.startups = [
        Startup(winners.get(startup.function, startup.function), startup.priority, startup.at_exit)
        for module in modules
        for startup in module.startups
        if startup.function not in dropped
    ]
    return linked


def _check_renaming(symbol: Symbol, modules: list[Module]) -> None:
    """Refuse to rename a local symbol that its module's assembly may know by name."""
    [home] = [module for module in modules if module.symbols.get(symbol.name) is symbol]
    inline = [node.assembly.template for function in home.functions() for node in all_assembly(function.body)]
    if any(symbol.name in re.findall(r"[\w.$]+", template.text) for template in home.assembly + inline):
        raise InputError(f"assembly names {symbol}, and another module has that name: compile them apart", symbol.place)


def _in_dropped_comdats(modules: list[Module]) -> set[Symbol]:
    """The members of each comdat that an earlier module has too. One with only private members is never shared."""
    seen: set[str] = set()
    dropped: set[Symbol] = set()
    for module in modules:
        groups: dict[str, list[Symbol]] = {}
        for symbol in module.symbols.values():
            comdat = symbol.target.comdat if isinstance(symbol, Alias) else symbol.comdat
            if comdat is not None and symbol.is_defined:
                groups.setdefault(comdat, []).append(symbol)
        for name, members in groups.items():
            if all(member.is_local for member in members):
                for member in members:
                    member.comdat = None
            elif name in seen:
                dropped.update(members)
            else:
                seen.add(name)
    return dropped


def _strength(symbol: Symbol, dropped: set[Symbol]) -> int:
    if not symbol.has_body:
        return _DECLARED
    return _IN_DROPPED_COMDAT if symbol in dropped else _STRENGTHS.get(symbol.linkage, _WEAK)


def _resolve(candidates: list[Symbol], dropped: set[Symbol]) -> Symbol:
    """Choose among the symbols of one name, and give the winner whatever the others ask of it."""
    winner = max(candidates, key=lambda symbol: _strength(symbol, dropped))
    for other in candidates:
        if other is winner:
            continue
        if _strength(other, dropped) == _STRONG:
            raise InputError(f"{other} is already defined{_where(winner)}", other.place)
        if other.thread_local != winner.thread_local:
            is_, is_not = ("is", "is not") if other.thread_local else ("is not", "is")
            raise InputError(f"{other} {is_} thread-local here, but {is_not}{_where(winner)}", other.place)
        _merge(winner, other)
    return winner


def _merge(winner: Symbol, loser: Symbol) -> None:
    winner.visibility = min(winner.visibility, loser.visibility, key=_VISIBILITIES.index)
    winner.unnamed_address &= loser.unnamed_address
    winner.retained |= loser.retained
    winner.has_static_tls |= loser.has_static_tls
    winner.alignment = max(winner.alignment, loser.alignment)
    if not winner.has_body:
        winner.dso_local &= loser.dso_local
        winner.linkage = loser.linkage if winner.linkage == "extern_weak" else winner.linkage
    elif winner.linkage.startswith("linkonce") and loser.linkage.startswith("weak"):
        winner.linkage = winner.linkage.replace("linkonce", "weak")  # the loser had to be emitted
    elif winner.linkage == loser.linkage == "common" and isinstance(winner, Variable) and isinstance(loser, Variable):
        winner.size = max(winner.size, loser.size)


def _where(symbol: Symbol) -> str:
    return " in another module" if symbol.place is None else f" at {symbol.place.file}:{symbol.place.line}"


def redirect(symbol: Symbol, winners: Winners) -> None:
    """Make a definition name the winners."""
    if isinstance(symbol, Variable) and symbol.data is not None:
        _redirect_data(symbol.data, winners)
    elif isinstance(symbol, Function) and symbol.graph is not None:
        symbol.personality = _winner(symbol.personality, winners)
        for prefix in symbol.prefixes():
            _redirect_data(prefix, winners)
        graph = symbol.graph
        users: dict[Node, list[Node]] = {}  # the graph does not record the uses of a constant
        for node in graph.sweep():
            if node.op == ops.LANDING_PAD:
                node.aux = _redirected_clauses(node.clauses, winners)
            for operand in node.inputs:
                if operand.op in (ops.ADDRESS, ops.TYPE_ID) and operand.aux in winners:
                    users.setdefault(operand, []).append(node)
        for constant, nodes in users.items():
            constant.uses = nodes
        for constant in users:
            op, loser = constant.op, constant.symbol
            graph.replace(constant, graph.constant(op, constant.type, 0, winners[loser]))
            constant.op, constant.aux = op, loser  # it is still interned, and an alias may lead back to the loser


def _redirect_data(data: Data, winners: Winners) -> None:
    data.references = {
        offset: old._replace(symbol=winners.get(old.symbol, old.symbol), base=_winner(old.base, winners))
        for offset, old in data.references.items()
    }


def _winner(symbol: Symbol | None, winners: Winners) -> Symbol | None:
    return None if symbol is None else winners.get(symbol, symbol)


def _redirected_clauses(clauses: Clauses, winners: Winners) -> Clauses:
    handlers = [
        tuple(_winner(type_, winners) for type_ in handler) if isinstance(handler, tuple) else _winner(handler, winners)
        for handler in clauses.handlers
    ]
    return Clauses(tuple(handlers), clauses.cleanup)
