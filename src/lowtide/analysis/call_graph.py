"""Find which symbols mention which, which are needed, and the order in which to visit functions."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Final

from lowtide.ir import ops
from lowtide.ir.graph import Node
from lowtide.ir.module import Function, Module
from lowtide.ir.queries import all_calls, callee_of, results_of
from lowtide.ir.symbols import Alias, Label, Symbol, Variable
from lowtide.ir.walks import post_order

LARGE: Final = 60  # pinned nodes
MOST_METHODS: Final = 8


def mentions(symbol: Symbol) -> list[Symbol]:
    """The symbols that a definition names, once for each time that it does."""
    found: list[Symbol | None] = []
    if isinstance(symbol, Alias):
        found.append(symbol.target)
    elif isinstance(symbol, Variable) and symbol.data is not None:
        for reference in symbol.data.references.values():
            found += [reference.symbol, reference.base]
    elif isinstance(symbol, Function) and symbol.graph is not None:
        found = _mentions_in_body(symbol)
    return [other.function if isinstance(other, Label) else other for other in found if other is not None]


def _mentions_in_body(function: Function) -> list[Symbol | None]:
    found: list[Symbol | None] = [*_implicit_mentions(function)]
    seen: set[Node] = set()
    nodes: list[Node] = []
    for block in function.body.blocks:
        nodes += block.nodes()
    for node in nodes:
        for operand in node.inputs:
            if operand.pinned:
                continue
            if operand.op == ops.ADDRESS or operand.op == ops.TYPE_ID:
                found.append(operand.caught_type if operand.op == ops.TYPE_ID else operand.symbol)
            elif operand.inputs and operand not in seen:
                seen.add(operand)
                nodes.append(operand)
    return found


def _implicit_mentions(function: Function) -> list[Symbol]:
    """The symbols that a function names in its prefix data, as its personality, or in its landing pads."""
    found: list[Symbol | None] = [function.personality]
    for prefix in function.prefixes():
        found += [reference.symbol for reference in prefix.references.values()]
    if function.personality is not None:
        for pad in [block for block in function.body.blocks if block.is_landing_pad]:
            for handler in pad.body[0].clauses.handlers:
                found += handler if isinstance(handler, tuple) else [handler]
    return [symbol for symbol in found if symbol is not None]


def is_exact(function: Function) -> bool:
    """Whether the body that runs is this very one, and not merely one that means the same."""
    return function.linkage in ("external", "internal", "private") and not function.may_be_replaced


def is_plain(function: Function) -> bool:
    """Whether a function has C's convention, a prologue and no prefix data. Any other keeps its signature and body."""
    return function.signature.convention == "ccc" and function.prefix is None and "naked" not in function.attributes


def is_closable(symbol: Symbol) -> bool:
    """Whether a symbol is free to change, and nothing outside the module can reach it unless given its address."""
    if not symbol.is_local or symbol.retained or symbol.comdat is not None or symbol.section is not None:
        return False
    if isinstance(symbol, Function):
        return symbol.has_body and is_plain(symbol) and not symbol.labels and "optnone" not in symbol.attributes
    return isinstance(symbol, Variable) and symbol.has_body and not symbol.constant


def tests_own_result(symbol: Symbol, named: list[Symbol]) -> bool:
    """Whether a function compares what a call to itself gives, such as a status that may prove to be constant."""
    if not isinstance(symbol, Function) or symbol not in named or not symbol.has_body or not is_exact(symbol):
        return False
    results = [x for call in all_calls(symbol.body) if callee_of(call) is symbol for x in results_of(call)]
    return any(user.op == ops.EQ or user.op == ops.NE for result in results for user in result.uses)


def closed_part(module: Module, edges: dict[Symbol, list[Symbol]]) -> tuple[list[Function], set[Symbol]]:
    """The functions and the symbols that an analysis of the whole module works on.

    First, the functions that are closable, mention anything that is, or test their own results. Second, the closable
    symbols that are named only in data, or as operands in those functions.
    """
    closable = {symbol for symbol in edges if is_closable(symbol)}
    functions, exposed = [], [startup.function for startup in module.startups]
    for symbol, named in edges.items():
        if isinstance(symbol, Function) and symbol.has_body:
            if "optnone" in symbol.attributes:
                exposed += named
            elif symbol in closable or not closable.isdisjoint(named) or tests_own_result(symbol, named):
                functions.append(symbol)
                exposed += _implicit_mentions(symbol)
    return functions, closable.difference(exposed)


def needed_symbols(
    module: Module, mentions_of: Callable[[Symbol], list[Symbol]] = mentions
) -> dict[Symbol, list[Symbol]]:
    """The symbols that must stay, each with its mentions. A comdat stays or goes as a whole."""
    groups: dict[str, list[Symbol]] = {}
    for symbol in module.symbols.values():
        if symbol.comdat is not None:
            groups.setdefault(symbol.comdat, []).append(symbol)
    pending = [symbol for symbol in module.symbols.values() if not symbol.is_discardable]
    pending += [startup.function for startup in module.startups]
    needed: dict[Symbol, list[Symbol]] = {}
    for symbol in pending:
        if symbol not in needed:
            needed[symbol] = mentions_of(symbol)
            pending += needed[symbol]
            if symbol.comdat is not None:
                pending += groups.pop(symbol.comdat, [])
    return needed


def callees_first(edges: dict[Symbol, list[Symbol]]) -> list[Function]:
    """The functions with bodies, each after those that it mentions, except round a cycle.

    A cycle is broken at a function that is too large to be inlined, if it has one.
    """
    order = _callees_first(_bodies(edges), edges, set())
    if not has_cycle(order, edges):
        return order
    counts = mention_counts(edges)
    return _callees_first(order, edges, {x for x in order if counts[x] > 1 and _is_large(x)})


def has_cycle(order: list[Function], edges: dict[Symbol, list[Symbol]]) -> bool:
    """Whether two or more functions call each other, given an order that has callees first wherever it can."""
    later = set(order)
    for function in order:
        later.remove(function)
        if not later.isdisjoint(edges[function]):
            return True
    return False


def mention_counts(edges: dict[Symbol, list[Symbol]]) -> Counter[Symbol]:
    return Counter([symbol for named in edges.values() for symbol in named])


def _is_large(function: Function) -> bool:
    return sum([len(block.body) + 1 for block in function.body.blocks]) > LARGE


def _callees_first(
    roots: list[Function], edges: dict[Symbol, list[Symbol]], only_as_roots: set[Function]
) -> list[Function]:
    def callees(caller: Function) -> list[Function]:
        named = edges[caller] + [x for table in edges[caller] if _is_small_table(table, edges) for x in edges[table]]
        return [x for x in reversed(_bodies(named)) if x not in only_as_roots]

    return post_order(roots, callees)


def _is_small_table(symbol: Symbol, edges: dict[Symbol, list[Symbol]]) -> bool:
    """Whether a symbol may be a table of methods, whose calls become direct once a load from it is folded."""
    return isinstance(symbol, Variable) and symbol.constant and 0 < len(edges[symbol]) <= MOST_METHODS


def _bodies(symbols: Iterable[Symbol]) -> list[Function]:
    """The functions with bodies that the symbols name, directly or through an alias."""
    targets = [symbol.target if isinstance(symbol, Alias) else symbol for symbol in symbols]
    return [target for target in targets if isinstance(target, Function) and target.has_body]
