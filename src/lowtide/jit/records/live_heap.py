"""A session's heap, into which modules of `lowtide.cmm` are loaded, each a part at a time as it grows."""

from collections.abc import Callable, Container
from functools import partial
from typing import NamedTuple

from lowtide.builder.records.module import Module, root_symbol
from lowtide.builder.records.unit import CollectedUnit
from lowtide.builder.types import Type
from lowtide.driver.compilation import Options
from lowtide.jit.heap import Heap, Limits
from lowtide.jit.program import Exports, Program
from lowtide.jit.records.exports import RecordExporter
from lowtide.jit.records.held import Marshaller
from lowtide.jit.runtime import runtime_symbols
from lowtide.support.errors import InputError


class _Loaded(NamedTuple):
    """What has been loaded of one module."""

    unit: CollectedUnit
    addresses: dict[str, int]  # of all its symbols, private ones too, for the parts that follow


class _Public(NamedTuple):
    """A function or a global that a module exports."""

    module: Module
    type: Type
    symbol: str
    address: int


class LiveHeap:
    """Each part defines what is new in its module. A type has one descriptor, whichever modules use it."""

    def __init__(
        self, limits: Limits, options: Options, release_gil: bool, load: Callable[..., None], callbacks: frozenset[str]
    ) -> None:
        """`load` is `load_program`, with the session's options. `callbacks` are the symbols that are Python's."""
        self._options = options
        self._release_gil = release_gil
        self._limits = limits
        self._load = load
        self._callbacks = callbacks
        self._types = CollectedUnit()  # which has only descriptors
        self._modules: dict[Module, _Loaded] = {}
        self._public: dict[str, _Public] = {}
        self._marshaller: Marshaller | None = None

    def add(self, module: Module, taken: Container[str]) -> Exports:
        """Load what a module has gained, and give its exports. `taken` are the names of the session's other code."""
        for name in [*module._unit.signatures, *module._unit.variables]:
            if name in taken:
                raise InputError(f"code with a collector cannot name '{name}', which the session's other code defines")
        earlier = self._modules.get(module) or _Loaded(CollectedUnit(), {})
        exporter, types = RecordExporter(self._callbacks), self._types.snapshot()
        imported = self._imports(module) | earlier.addresses
        source, unit = exporter.add_since(module, earlier.unit, types), module._snapshot()
        program = Program([source], [module], self._options, self._release_gil)
        self._load(program, in_heap=runtime_symbols() | imported)
        if self._marshaller is None:
            self._marshaller = Marshaller(Heap(program.image, self._limits, self._release_gil))
        heap, addresses = self._marshaller.heap, earlier.addresses | program.image.addresses
        with heap.lock:
            heap.add_image(program.image)
            functions = exporter.bind(self._marshaller)
        self._types, self._modules[module] = types, _Loaded(unit, addresses)
        for name, (type_, label) in module._definitions().items():
            self._public[name] = _Public(module, type_, root_symbol(name, type_), addresses[label])
        variables = [name for name, x in unit.variables.items() if x.exported and name not in earlier.unit.variables]
        exports: Exports = {name: partial(_function, export, program) for name, export in functions.items()}
        return exports | {name: partial(_variable, name, program) for name in variables}

    def _imports(self, module: Module) -> dict[str, int]:
        """Check a module's names against the other modules', and give the addresses that it may need of theirs."""
        for name in module._definitions():
            if name in self._public and self._public[name].module is not module:
                raise InputError(f"'{name}' is in another module of the session's heap, and cannot be defined again")
        addresses = {}
        for name, type_ in module._undefined().items():
            found = self._public.get(name)
            if found is None:
                raise InputError(f"'{name}' is declared, but no module of the session's heap exports it")
            if found.type != type_:
                raise InputError(f"'{name}' is {found.type} in the session, not {type_}")
            addresses[found.symbol] = found.address
        if self._marshaller is not None:
            tables = [each.name for each in self._types.descriptors.values() if each.needs_table]
            addresses |= {label: self._marshaller.heap.addresses[label] for label in tables}
        return addresses


def _function(export: Callable[[Program], object], own: Program, _: Program) -> object:
    return export(own)


def _variable(name: str, own: Program, _: Program) -> object:
    from lowtide.jit.ctypes_views import variable

    return variable(own, name)
