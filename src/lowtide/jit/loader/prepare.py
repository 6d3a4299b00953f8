"""Prepare a module for loading: drop its front end's assumptions about linking, and add what a linker would."""

from collections.abc import Container
from typing import Final

from lowtide.ir import ops
from lowtide.ir.attributes import CallSite, Signature
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Graph
from lowtide.ir.library import CALLED_LATE, LIBRARY_PREFIX
from lowtide.ir.module import Function, Module
from lowtide.ir.requests import KEEPS_CALLER
from lowtide.ir.symbols import Symbol, Variable
from lowtide.ir.types import I32, PTR
from lowtide.jit.loader.process import Resolver
from lowtide.jit.traps.rescue import ROUTINES

# The C library keeps these in a static archive, since each passes on its caller's `__dso_handle`.
# Here is what each calls, and how many null pointers go before the handle.
_WRAPPERS: Final = {
    "atexit": ("__cxa_atexit", 1),
    "at_quick_exit": ("__cxa_at_quick_exit", 0),
    "pthread_atfork": ("__register_atfork", 0),
}
# By default each of these forms of C++'s operators calls another, which may be the module's own.
_FORWARDED: Final = {"_Znam": "_Znwm", "_ZdlPvm": "_ZdlPv", "_ZdaPv": "_ZdlPv", "_ZdaPvm": "_ZdaPv"}


def prepare(module: Module, given: Container[str] = ()) -> None:
    """Change a module in place. `given` has the names that the user supplies, which are then not the C library's."""
    module.for_executable = False
    _keep_library_apart(module, given)
    for name in "memcpy", "memmove", "memset":
        module.library_function(name).attributes |= {KEEPS_CALLER}
    for name, (callee, nulls) in _WRAPPERS.items():
        function = module.symbols.get(name)
        if isinstance(function, Function) and not function.has_body and function.signature.result.type is I32:
            if name not in given:
                _define_wrapper(module, function, callee, nulls)
    for name in _FORWARDED:
        function, replacement = module.symbols.get(name), _replacement(module, name)
        if isinstance(function, Function) and not function.has_body and replacement is not None:
            _define_forwarder(module, function, replacement)
    for symbol in module.symbols.values():
        symbol.has_static_tls = False  # the loader makes room for thread-local variables as `dlopen` does
        if not symbol.is_defined:  # it may lie at any distance
            symbol.dso_local, symbol.visibility = False, "default"
            if isinstance(symbol, Function) and symbol.name in ROUTINES:  # so that a fault there shows who called
                symbol.attributes |= {KEEPS_CALLER}
        elif not symbol.is_interposable:  # nothing can take its place
            symbol.dso_local = True
        if isinstance(symbol, Function) and symbol.has_body:  # so that a huge frame cannot jump the stack's end
            symbol.attributes |= {"probe-stack"}


def _keep_library_apart(module: Module, given: Container[str]) -> None:
    """See Note [Library calls]. A reserved name, such as `__divti3`, is only defined in order to replace it."""
    for name, symbol in module.symbols.items():
        if name in given and isinstance(symbol, Function) and not symbol.has_body:
            symbol.attributes |= {"nobuiltin"}
    for name in CALLED_LATE.union(module.library):
        is_taken = name in given or (name in module.symbols and module.symbols[name].is_defined)
        if is_taken and not name.startswith("_") and Resolver({}, []).find(name):
            module.library_function(name).name = LIBRARY_PREFIX + name


def _replacement(module: Module, name: str) -> Symbol | None:
    """The module's own operator that the default form of this one would reach, if there is one."""
    while name in _FORWARDED:
        name = _FORWARDED[name]
        if name in module.symbols and module.symbols[name].is_defined:
            return module.symbols[name]
    return None


def _start_body(module: Module, function: Function) -> Builder:
    function.graph, function.linkage = Graph(function.signature, module.layout), "internal"
    return Builder(module, function.graph)


def _define_forwarder(module: Module, function: Function, callee: Symbol) -> None:
    b, graph = _start_body(module, function), function.body
    signature = Signature(function.signature.result, function.signature.parameters[:1])
    b.terminate(ops.RETURN, b.call(CallSite(signature), graph.address(callee), graph.params[:1]), [])
    graph.sweep()


def _define_wrapper(module: Module, function: Function, callee: str, nulls: int) -> None:
    b, graph = _start_body(module, function), function.body
    handle = graph.address(module.symbols.setdefault("__dso_handle", Variable("__dso_handle")))
    status = b.call_library(callee, I32, [*graph.params, *[b.const(PTR, 0)] * nulls, handle])
    b.terminate(ops.RETURN, status, [])
    graph.sweep()
