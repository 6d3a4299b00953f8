"""Make Lowtide do all of Numba's optimising and code generation. LLVM then only parses and links Numba's IR.

This replaces methods of Numba's own classes, for the whole process. It is a measuring device, not a product.
"""

import ctypes
from collections import defaultdict

import llvmlite.binding as llvm
from numba.core import codegen

import lowtide

UNRESOLVED = codegen.RuntimeLinker.PREFIX  # of a variable that is to hold a function's address, once that has one
ENVIRONMENT = "_ZN08NumbaEnv"
C_MATHS = ctypes.CDLL("libm.so.6")


class Linker:
    """What has been compiled so far. Most of Numba's libraries are only ever linked into others, and never are."""

    def __init__(self) -> None:
        self.compiled: dict[codegen.CodeLibrary, lowtide.Library] = {}
        self.addresses: dict[str, int] = {}
        self.cells: dict[str, ctypes.c_void_p] = defaultdict(ctypes.c_void_p)
        self.environments: dict[str, int] = {}
        self.environment_copies: dict[str, list[int]] = defaultdict(list)

    def address(self, library: codegen.CodeLibrary, name: str) -> int:
        library._ensure_finalized()
        self.compile(library)
        return self.addresses.get(name, 0)

    def compile(self, library: codegen.CodeLibrary) -> None:
        if library in self.compiled:
            return
        module = library._final_module
        wanted = [x.name for x in (*module.functions, *module.global_variables) if x.is_declaration]
        symbols = {name: address for name in wanted if (address := self._find(name))}
        code = self.compiled[library] = lowtide.jit(str(module), symbols=symbols)
        for name in code:
            symbol = code[name]
            address = symbol.address if isinstance(symbol, lowtide.Function) else ctypes.addressof(symbol)
            self.addresses.setdefault(name, address)
            if name.startswith(ENVIRONMENT):
                self.environment_copies[name].append(address)
                self._fill(name)
        for name, cell in self.cells.items():
            cell.value = self.addresses.get(name)

    def set_environment(self, name: str, environment: object) -> None:
        self.environments[name] = id(environment)
        self._fill(name)

    def _fill(self, name: str) -> None:
        for address in self.environment_copies[name]:
            ctypes.c_void_p.from_address(address).value = self.environments.get(name)

    def _find(self, name: str) -> int | None:
        if name.startswith(UNRESOLVED):
            return ctypes.addressof(self.cells[name.removeprefix(UNRESOLVED)])
        if hasattr(C_MATHS, name):
            return None  # Numba's would only call the library's, and Lowtide assumes nothing of one that it is given
        return self.addresses.get(name) or llvm.address_of_symbol(name)


def install() -> None:
    linker, library, generator = Linker(), codegen.JITCodeLibrary, codegen.JITCPUCodegen
    library._optimize_functions = lambda self, module: setattr(module, "data_layout", self._codegen._data_layout)
    library._optimize_final_module = lambda _: None
    library._finalize_specific = lambda self: linker.compile(self) if self.name == "nrt" else None
    library.get_pointer_to_function = lambda self, name: linker.address(self, name)
    generator._add_module = lambda *_: None
    generator.set_env = lambda _, name, environment: linker.set_environment(name, environment)
