"""A session's heap, into which a module of `lowtide.cmm` is loaded a part at a time as it grows."""

from collections.abc import Callable, Container
from functools import partial

from lowtide.builder.records.module import Module
from lowtide.builder.records.unit import CollectedUnit
from lowtide.driver.compilation import Options
from lowtide.jit.heap import Heap, Limits
from lowtide.jit.program import Exports, Program
from lowtide.jit.records.exports import RecordExporter
from lowtide.jit.records.held import Marshaller
from lowtide.jit.runtime import runtime_symbols
from lowtide.support.errors import InputError


class LiveHeap:
    """Each part defines what is new in the module and exports all of that, for the parts that follow."""

    def __init__(
        self, module: Module, limits: Limits, options: Options, release_gil: bool, load: Callable[..., None]
    ) -> None:
        """`load` is `load_program`, with the session's options."""
        self._options = options
        self._release_gil = release_gil
        self._module = module
        self._limits = limits
        self._load = load
        self._loaded = CollectedUnit()
        self._marshaller: Marshaller | None = None

    def add(self, module: Module, taken: Container[str]) -> Exports:
        """Load what the module has gained, and give its exports. `taken` are the names of the session's other code."""
        if module is not self._module:
            raise InputError("a session takes one module of `lowtide.cmm`: add to that one, and give it again")
        for name in [*module._unit.signatures, *module._unit.variables]:
            if name in taken:
                raise InputError(f"code with a collector cannot name '{name}', which the session's other code defines")
        exporter, marshaller = RecordExporter(), self._marshaller
        source, unit = exporter.add_since(module, self._loaded), module._snapshot()
        program = Program([source], [module], self._options, self._release_gil)
        self._load(program, in_heap=runtime_symbols() | ({} if marshaller is None else marshaller.heap.addresses))
        if marshaller is None:
            marshaller = self._marshaller = Marshaller(Heap(program.image, self._limits, self._release_gil))
        with marshaller.heap.lock:
            marshaller.heap.add_image(program.image)
            functions = exporter.bind(marshaller)
        variables = [name for name, x in unit.variables.items() if x.exported and name not in self._loaded.variables]
        self._loaded = unit
        exports: Exports = {name: partial(_function, export, program) for name, export in functions.items()}
        return exports | {name: partial(_variable, name, program) for name in variables}


def _function(export: Callable[[Program], object], own: Program, _: Program) -> object:
    return export(own)


def _variable(name: str, own: Program, _: Program) -> object:
    from lowtide.jit.ctypes_views import variable

    return variable(own, name)
