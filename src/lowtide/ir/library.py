"""Keep the calls that Lowtide makes to the libraries apart from a module's own names.

Note [Library calls]
An intrinsic or a lowering calls a `LibraryFunction`, which no pass can confuse with a symbol of the module. But an
object file has one symbol for each name. So a module's local namesake is renamed before anything is generated.
An exported one keeps its name: to a linker it is the library's function, which is how a C library gets compiled.
The JIT is its own linker, and is asked for the library's under a prefixed name.

In the other direction, a call that the module makes is taken for the library's only if its callee is merely
declared, and neither that nor the call is marked `nobuiltin`.
"""

from typing import Final

from lowtide.ir import ops
from lowtide.ir.graph import Node
from lowtide.ir.module import Function, LibraryFunction, Module
from lowtide.ir.queries import call_is, suspends
from lowtide.ir.types import F32, F64, F80, F128

MATHS_SUFFIXES: Final = {F32: "f", F64: "", F80: "l", F128: "f128"}
WRITE_TRAMPOLINE: Final = "llvm.init.trampoline"  # no library has this: the ABI expands a call of it
LIBRARY_PREFIX: Final = "library."  # which the JIT's loader takes off

# What the code generator may come to call, besides what a reader has: in the C library, and in the support libraries.
CALLED_LATE: Final = frozenset(
    "memcpy memmove memset sqrtf sqrt sqrtl sqrtf128 ldexpf ldexp ldexpl ldexpf128".split()
    + [name + suffix for name in ops.EXACT_MATHS for suffix in ("f", "")]
)
_SUPPORT_PREFIXES: Final = ("__atomic_", "__fix", "__float", "__stack_chk_", "__tls_get_addr", "_Qp_", "_Unwind_")
_SUPPORT_SUFFIXES: Final = ("f2", "f3", "ti3")  # a machine mode and a count of operands, as in `__addtf3`


def rename_namesakes(module: Module) -> None:
    """Rename each definition that has a library function's name, unless other object files may count on it."""
    for name in [name for name in module.symbols if name in module.library or _is_called_late(name)]:
        symbol = module.symbols[name]
        if isinstance(symbol, Function) and symbol.linkage.startswith("linkonce"):  # other files have their own copies
            symbol.linkage, symbol.visibility, symbol.comdat = "internal", "default", None
        if symbol.is_local:
            module.add_private(symbol)
            del module.symbols[name]


def _is_called_late(name: str) -> bool:
    is_support = name.startswith(_SUPPORT_PREFIXES) or (name.startswith("__") and name.endswith(_SUPPORT_SUFFIXES))
    return is_support or name in CALLED_LATE


def routine_called(call: Node) -> str:
    """The name of the library function that a call is sure to mean, if that is a library function's name at all."""
    callee = call.inputs[0].aux
    if not isinstance(callee, Function) or callee.graph is not None or suspends(call) or call_is(call, "nobuiltin"):
        return ""
    return callee.routine if isinstance(callee, LibraryFunction) else callee.name
