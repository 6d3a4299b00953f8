"""Give a heap and exports to the sources that need the runtime: STG, and the modules of `lowtide.cmm`."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from lowtide.driver.compilation import THROUGH_CMM
from lowtide.driver.sources import Source
from lowtide.jit.failures import ArgumentError
from lowtide.jit.heap import Heap, Limits
from lowtide.jit.loader.image import Image
from lowtide.jit.program import Exports
from lowtide.jit.runtime import runtime_symbols
from lowtide.support.errors import InputError


class Exporter(Protocol):
    """Makes the exports of the sources in one language into attributes of a library."""

    def add(self, source: object, given: Source) -> Source:
        """Note what a source exports, and give what is to be compiled in its place."""

    def hides(self, symbol: str) -> bool:
        """Whether a symbol is one that only generated code has any use for."""

    def start(self, heap: Heap) -> Exports: ...


def _new_exporter(name: str, callbacks: frozenset[str]) -> Exporter:
    if name.endswith(".stg"):
        from lowtide.jit.terms.exports import TermExporter

        return TermExporter()
    if not name.endswith(".cmm"):
        raise InputError(f"{name} is for GHC's runtime, which `jit` does not have")
    from lowtide.jit.records.exports import RecordExporter

    return RecordExporter(callbacks)


class CollectedSources:
    """The sources of one call of `jit`, at least one of which needs the collector."""

    def __init__(
        self,
        sources: Sequence[object],
        inputs: Sequence[Source],
        symbols: object,
        max_heap: int | None,
        max_stack: int | None,
        gc_stress: bool,
    ) -> None:
        self._callbacks = callbacks_among(symbols)
        self._limits = check_limits(max_heap, max_stack, gc_stress)
        self._exporters: dict[str, Exporter] = {}
        self.inputs = [self._add(*pair) for pair in zip(sources, inputs, strict=True)]
        self.symbols = runtime_symbols()

    def _add(self, source: object, given: Source) -> Source:
        if not given.name.endswith(THROUGH_CMM):
            return given
        suffix = given.name.rpartition(".")[2]
        if suffix not in self._exporters:
            self._exporters[suffix] = _new_exporter(given.name, self._callbacks)
        return self._exporters[suffix].add(source, given)

    def start(self, image: Image, release_gil: bool) -> Exports:
        heap = Heap(image, self._limits, release_gil)
        return {name: export for exporter in self._exporters.values() for name, export in exporter.start(heap).items()}

    def hides(self, symbol: str) -> bool:
        return any(exporter.hides(symbol) for exporter in self._exporters.values())


def callbacks_among(symbols: object) -> frozenset[str]:
    """The names of the functions among the `symbols` of `jit`, which may call back into the heap."""
    return frozenset([name for name, x in symbols.items() if callable(x)] if isinstance(symbols, Mapping) else [])


def check_limits(max_heap: int | None, max_stack: int | None, gc_stress: bool) -> Limits:
    return Limits(_check_limit("max_heap", max_heap), _check_limit("max_stack", max_stack), gc_stress)


def _check_limit(name: str, limit: int | None) -> int:
    if limit is not None and not (isinstance(limit, int) and 1 << 10 <= limit <= 1 << 46):
        raise ArgumentError(f"{name} must be a number of bytes from 2**10 to 2**46, not {limit!r}")
    return limit or 0
