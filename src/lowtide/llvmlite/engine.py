"""MCJIT, and the symbols of the process. The modules that are finalised together are linked and compiled as one."""

import ctypes
from collections import ChainMap
from typing import Final

from lowtide.jit.host import host
from lowtide.jit.loader.process import Resolver
from lowtide.jit.program import Program
from lowtide.jit.traps.process import before_bare_calls
from lowtide.llvmlite.base import Handle, Refused, as_runtime_errors, checked
from lowtide.llvmlite.machines import TargetData, TargetMachine
from lowtide.llvmlite.modules import ModuleRef, ValueRef, parsed
from lowtide.targets import is_this_machine

_ADDED: Final[dict[str, int]] = {}  # by `add_symbol`, for the whole process


def add_symbol(name: str, address: int) -> None:
    _ADDED[name] = _as_address(address)


def _as_address(address: int | ctypes.c_void_p) -> int:
    return (address.value or 0) if isinstance(address, ctypes.c_void_p) else ctypes.c_size_t(address).value


def address_of_symbol(name: str) -> int | None:
    return Resolver(_ADDED, []).find(name)


def load_library_permanently(filename: str) -> None:
    try:
        ctypes.CDLL(filename, ctypes.RTLD_GLOBAL)
    except OSError as error:
        raise Refused(str(error)) from None


def check_jit_execution() -> None:
    """A system that forbids executable memory is reported when code is loaded."""


class ExecutionEngine(Handle):
    """Its code lasts as long as it does, even that of a module which has been removed."""

    __slots__ = ("_addresses", "_machine", "_mapped", "_modules", "_pending", "_programs", "_started")

    def __init__(self, module: ModuleRef, target_machine: TargetMachine, use_lmm: bool | None = None) -> None:
        super().__init__()
        checked(target_machine, TargetMachine, "a target's `create_target_machine` gives one")
        if not is_this_machine(target_machine._target):
            raise Refused(f"code for {target_machine.triple} cannot run on this machine")
        self._machine = target_machine
        self._modules: dict[ModuleRef, dict[str, int]] = {}  # each with the addresses that it defines
        self._pending: list[ModuleRef] = []
        self._addresses: dict[str, int] = {}
        self._mapped: dict[str, int] = {}
        self._programs: list[Program] = []
        self._started = 0  # how many of the programs have run their constructors
        self.add_module(module)

    @property
    def target_data(self) -> TargetData:
        return self._machine.target_data

    def add_module(self, module: ModuleRef) -> None:
        if parsed(module) in self._modules:
            raise KeyError("this module is already in the engine")
        self._modules[module] = {}
        self._pending.append(module)

    def remove_module(self, module: ModuleRef) -> None:
        if module not in self._modules:
            raise Refused("this module is not in the engine")
        for name, address in self._modules.pop(module).items():
            if self._addresses.get(name) == address:
                del self._addresses[name]
        if module in self._pending:
            self._pending.remove(module)

    def add_global_mapping(self, gv: ValueRef, addr: int) -> None:
        self._mapped[gv.name] = _as_address(addr)

    def finalize_object(self) -> None:
        modules = [module for module in self._pending if module._graph.symbols]
        if modules:
            addresses = self._load(modules).image.addresses
            for module in modules:
                own = [x.name for x in module._graph.symbols.values() if x.is_defined and not x.is_local]
                self._modules[module] = {name: addresses[name] for name in own if name in addresses}
            self._addresses |= addresses
        self._pending = []

    def _load(self, modules: list[ModuleRef]) -> Program:
        inputs = [each for module in modules for each in module._inputs]
        program = Program([*inputs], [], self._machine._options_for(modules)._replace(target=host()), release_gil=False)
        known = program.given_names = ChainMap(self._mapped, self._addresses, _ADDED)
        with as_runtime_errors():
            data = program.compile(None)
            program.given = {name: known[name] for name in program.declared() if name in known}
            program.load(data, [], perf_map=False)
        self._programs.append(program)
        before_bare_calls(program.throws, program.image)
        return program

    def get_function_address(self, name: str) -> int:
        """Give zero if no module defines the name."""
        if any(name in module._graph.symbols for module in self._pending):
            self.finalize_object()
        before_bare_calls()
        return self._addresses.get(name) or self._mapped.get(name, 0)

    get_global_value_address = get_function_address

    def run_static_constructors(self) -> None:
        self.finalize_object()
        for program in self._programs[self._started :]:
            self._started += 1
            program.start()

    def run_static_destructors(self) -> None:
        self.finalize_object()
        for program in reversed(self._programs):
            program.image.run_destructors()

    def close(self) -> None:
        super().close()
        self._addresses.clear()
        self._programs.clear()
