"""Cut a source into the modules that a session compiles: a core, and one for each function that is left until later.

The core has the variables. In each piece, a call of an exported function goes to a declaration, which the loader binds
to a stub: see Note [Stubs].
"""

from collections.abc import Callable, Container
from typing import Final

from lowtide.analysis.call_graph import mentions
from lowtide.driver.compilation import Options, read_outline
from lowtide.driver.sources import InMemory, Source
from lowtide.ir import ops
from lowtide.ir.attributes import CXX_FAST_TLS, PRESERVE_MOST, PRESERVE_NONE, WIN64
from lowtide.ir.link import redirect
from lowtide.ir.module import Function, LibraryFunction, Module
from lowtide.ir.symbols import Symbol, Variable
from lowtide.jit.hooks import HOOKS
from lowtide.support.errors import Place

STUB_PREFIX: Final = "lowtide.stub."  # before the name that a piece calls a function by, if the piece also defines it

_WIDEST_ARGUMENT: Final = 128  # the bits of a register that a lazy entry saves


class Pieces:
    """The outline of one source. `later` has the functions that are not in the core."""

    def __init__(self, source: Source, options: Options, is_lazy: bool) -> None:
        self._source = source
        self._options = options
        self.module, self._bodies = read_outline(source, options)
        self.symbols = list(self.module.symbols.values())
        self.defined = {x.name: x for x in self.symbols if x in self._bodies or x.has_body}
        self.exported = {name: x for name, x in self.defined.items() if _is_exported(x)}
        self.runs_at_exit = any(x.at_exit for x in self.module.startups) or any(
            "atexit" in x.name for x in self.symbols
        )
        is_lazy = is_lazy and not self.runs_at_exit and not self.module.assembly and all(map(_may_wait, self.symbols))
        self.later = {x.name: x for x in self._bodies if is_lazy and x.name not in HOOKS}

    def core(self, shared: Container[str]) -> InMemory:
        """The piece with all that is not left until later. The session already has the variables in `shared`."""
        return self._as_source(lambda: self._make_core(shared))

    def function(self, name: str) -> InMemory:
        return self._as_source(lambda: self._make_function(self.later[name]))

    def _as_source(self, make: Callable[[], Module]) -> InMemory:
        return InMemory(self._source.name, lambda _: make(), str, self.locate)

    def locate(self, name: str) -> Place | None:
        if isinstance(self._source, InMemory):
            return self._source.locate(name)
        return self.module.symbols[name].place if name in self.module.symbols else None

    def _make_core(self, shared: Container[str]) -> Module:
        module, bodies = read_outline(self._source, self._options)
        for function, read_body in bodies.items():
            if not self.later:
                read_body()
            else:
                _declare(function)
        stubs: dict[Symbol, Symbol] = {}
        for name, symbol in list(module.symbols.items()):
            if name in shared:
                _declare(symbol)
            elif isinstance(symbol, Variable) and symbol.has_body and self.later:
                _export(symbol)
            elif isinstance(symbol, Function) and symbol.has_body and name in self.exported:
                stubs[symbol] = _add_stub(module, symbol)
        for symbol in module.symbols.values():
            _call_stubs(symbol, stubs)
        return module

    def _make_function(self, original: Function) -> Module:
        """The outline's symbols are left as they were, so that this can be done again."""
        whole = self.module
        module = Module(whole.name, whole.triple, whole.layout)
        module.processor, module.protections = whole.processor, whole.protections
        self._bodies[original]()
        function = module.symbols[original.name] = _take_body(original)
        copies: dict[Symbol, Symbol] = {}
        for symbol in dict.fromkeys(mentions(function)):
            if symbol is original:
                copies[symbol] = function if _only_calls(function, original) else _add_stub(module, function)
            elif isinstance(symbol, LibraryFunction):
                copies[symbol] = routine = module.library_function(symbol.routine)
                routine.signature = symbol.signature
            elif isinstance(symbol, Function) and symbol.name in self.exported:  # whose attributes may not last
                copies[symbol] = _add_stub(module, symbol)
            else:
                copies[symbol] = module.symbols[symbol.name] = _declaration_of(symbol)
        redirect(function, copies)
        return module


def _is_exported(symbol: Symbol) -> bool:
    """An inline function is not, since each module that calls one has a copy to inline."""
    is_inline = isinstance(symbol, Function) and symbol.linkage.startswith("linkonce")
    return not (symbol.is_local or is_inline or symbol.linkage == "available_externally")


def _may_wait(symbol: Symbol) -> bool:
    """Whether a module with this symbol can be compiled a function at a time."""
    if isinstance(symbol, Function):
        leaves = [leaf for parameter in symbol.signature.parameters for leaf in parameter.type.leaves()]
        is_usual = symbol.signature.convention not in (WIN64, PRESERVE_MOST, PRESERVE_NONE, CXX_FAST_TLS)
        if not is_usual or any("nest" in parameter.attributes for parameter in symbol.signature.parameters):
            return False  # a lazy entry saves only the usual argument registers
        return symbol.prefix is None and all(leaf.bits <= _WIDEST_ARGUMENT for leaf in leaves if leaf.is_vector)
    return not (symbol.thread_local and symbol.has_body)


def _export(symbol: Symbol) -> None:
    symbol.linkage, symbol.visibility, symbol.comdat = "external", "default", None


def _declare(symbol: Symbol) -> None:
    """Turn a symbol into a declaration, of something that another piece defines."""
    if isinstance(symbol, Function):
        symbol.graph, symbol.personality = None, None
    elif isinstance(symbol, Variable):
        symbol.data = None
    _export(symbol)


def _declaration_of(symbol: Symbol) -> Symbol:
    """Make a new symbol that stands for one of another piece."""
    new: Symbol
    if isinstance(symbol, Function):
        new = Function(symbol.name, symbol.signature)
        new.attributes = symbol.attributes
    else:
        assert isinstance(symbol, Variable), "a module with an alias is compiled whole"
        new = Variable(symbol.name)
        new.size, new.declared_type, new.constant = symbol.size, symbol.declared_type, symbol.constant
    new.thread_local, new.alignment, new.place = symbol.thread_local, symbol.alignment, symbol.place
    new.linkage = "extern_weak" if symbol.linkage == "extern_weak" else "external"
    return new


def _take_body(original: Function) -> Function:
    function = _declaration_of(original)
    assert isinstance(function, Function)
    function.graph, original.graph = original.graph, None
    function.personality, function.source_line = original.personality, original.source_line
    return function


def _add_stub(module: Module, function: Function) -> Function:
    stub = Function(STUB_PREFIX + function.name, function.signature)
    module.symbols[stub.name] = stub
    return stub


def _call_stubs(symbol: Symbol, stubs: dict[Symbol, Symbol]) -> None:
    """Make a definition name stubs. A function still calls itself directly, so that recursion can become a loop."""
    if isinstance(symbol, Function) and symbol in stubs and _only_calls(symbol, symbol):
        stub = stubs.pop(symbol)
        redirect(symbol, stubs)
        stubs[symbol] = stub
    else:
        redirect(symbol, stubs)


def _only_calls(function: Function, callee: Symbol) -> bool:
    """Whether a function uses a symbol for nothing but to call it."""
    return not any(
        operand.op == ops.ADDRESS and operand.aux is callee and (index or node.op not in (ops.CALL, ops.INVOKE))
        for node in function.body.sweep()
        for index, operand in enumerate(node.inputs)
    )
