"""Which symbols mention which, and the order in which to visit functions."""

from lowtide.ir import ops
from lowtide.ir.graph import Node
from lowtide.ir.module import Alias, Function, Label, Module, Symbol, Variable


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
    found = [function.personality]
    seen: set[Node] = set()
    nodes: list[Node] = []
    for block in function.body.blocks:
        nodes += block.nodes()
    for node in nodes:
        if node.op == ops.LANDING_PAD:
            for handler in node.aux.handlers:
                found += handler if isinstance(handler, tuple) else [handler]
        for operand in node.inputs:
            if operand.pinned:
                continue
            if operand.op == ops.ADDRESS or operand.op == ops.TYPE_ID:
                found.append(operand.aux)
            elif operand.inputs and operand not in seen:
                seen.add(operand)
                nodes.append(operand)
    return found


def needed_symbols(module: Module) -> dict[Symbol, list[Symbol]]:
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
            needed[symbol] = mentions(symbol)
            pending += needed[symbol]
            if symbol.comdat is not None:
                pending += groups.pop(symbol.comdat, [])
    return needed


def callees_first(edges: dict[Symbol, list[Symbol]]) -> list[Function]:
    """The functions with bodies, each after those that it mentions, except round a cycle."""
    order = []
    seen: set[Symbol] = set()
    stack: list[tuple[Function | None, list[Symbol]]] = [(None, list(reversed(edges)))]
    while stack:
        function, waiting = stack[-1]
        if not waiting:
            stack.pop()
            if function is not None:
                order.append(function)
            continue
        symbol = waiting.pop()
        symbol = symbol.target if isinstance(symbol, Alias) else symbol
        if symbol not in seen and isinstance(symbol, Function) and symbol.has_body:
            seen.add(symbol)
            stack.append((symbol, edges[symbol][::-1]))
    return order
