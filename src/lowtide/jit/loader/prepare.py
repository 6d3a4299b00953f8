"""Fit a module for loading: withdraw what its front end assumed of the linker, and add what a linker would."""

from typing import Final

from lowtide.ir import ops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Graph
from lowtide.ir.module import Function, Module
from lowtide.ir.symbols import Variable
from lowtide.ir.types import I32, PTR

# The C library keeps these in a static archive, since each passes on its caller's `__dso_handle`.
# Here is what each calls, and how many null pointers go before the handle.
_WRAPPERS: Final = {
    "atexit": ("__cxa_atexit", 1),
    "at_quick_exit": ("__cxa_at_quick_exit", 0),
    "pthread_atfork": ("__register_atfork", 0),
}


def prepare(module: Module) -> None:
    module.for_executable = False
    for name, (callee, nulls) in _WRAPPERS.items():
        function = module.symbols.get(name)
        if isinstance(function, Function) and not function.has_body and function.signature.result.type is I32:
            _define_wrapper(module, function, callee, nulls)
    for symbol in module.symbols.values():
        if not symbol.is_defined:  # it may lie at any distance
            symbol.dso_local, symbol.visibility = False, "default"
        elif not symbol.is_interposable:  # nothing can take its place
            symbol.dso_local = True


def _define_wrapper(module: Module, function: Function, callee: str, nulls: int) -> None:
    graph = function.graph = Graph(function.signature, module.layout)
    function.linkage = "internal"
    b = Builder(module, graph)
    handle = graph.address(module.symbols.setdefault("__dso_handle", Variable("__dso_handle")))
    status = b.call_library(callee, I32, [*graph.params, *[b.const(PTR, 0)] * nulls, handle])
    b.terminate(ops.RETURN, status, [])
    graph.sweep()
