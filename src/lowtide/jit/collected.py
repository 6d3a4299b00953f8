"""What `jit` does beyond the usual for sources that need the runtime: STG, and the modules of `lowtide.cmm`."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn, Protocol

from lowtide.driver.compilation import THROUGH_CMM
from lowtide.driver.sources import Source
from lowtide.jit.failures import ArgumentError
from lowtide.jit.heap import Heap, Limits
from lowtide.jit.library import Function
from lowtide.jit.loader.image import Image
from lowtide.jit.program import Exports, Program
from lowtide.jit.runtime import runtime_symbols
from lowtide.support.errors import InputError


class HeapFunction(Function):
    """One that runs on the runtime's stack, and in its library's heap."""

    __slots__ = ("_shown",)

    def __init__(self, name: str, symbol: str, signature: str, call: Callable[..., Any], program: Program) -> None:
        super().__init__(program, name, symbol, call)
        self._shown = f"<lowtide.Function {name}{signature}>"

    def __repr__(self) -> str:
        return self._shown

    @property
    def address(self) -> NoReturn:
        raise ArgumentError(f"'{self.name}' needs its library's heap, so only Python and that library can call it")

    ctypes = address


class Face(Protocol):
    """What some sources show to Python."""

    def add(self, source: object, given: Source) -> Source:
        """Gives what is to be compiled."""

    def hides(self, symbol: str) -> bool:
        """Whether it is one that only generated code has any use for."""

    def start(self, heap: Heap) -> Exports: ...


def _new_face(name: str) -> Face:
    if name.endswith(".stg"):
        from lowtide.jit.terms.exports import TermFace

        return TermFace()
    if not name.endswith(".cmm"):
        raise InputError(f"{name} is for GHC's runtime, which `jit` does not have")
    from lowtide.jit.records.exports import RecordFace

    return RecordFace()


class CollectedSources:
    def __init__(
        self,
        sources: Sequence[object],
        inputs: Sequence[Source],
        max_heap: int | None,
        max_stack: int | None,
        gc_stress: bool,
    ) -> None:
        self._limits = Limits(_check_limit("max_heap", max_heap), _check_limit("max_stack", max_stack), gc_stress)
        self._faces: dict[str, Face] = {}
        self.inputs = [self._add(*pair) for pair in zip(sources, inputs, strict=True)]
        self.symbols = runtime_symbols()

    def _add(self, source: object, given: Source) -> Source:
        if not given.name.endswith(THROUGH_CMM):
            return given
        suffix = given.name.rpartition(".")[2]
        if suffix not in self._faces:
            self._faces[suffix] = _new_face(given.name)
        return self._faces[suffix].add(source, given)

    def start(self, image: Image, release_gil: bool) -> Exports:
        heap = Heap(image, self._limits, release_gil)
        return {name: export for face in self._faces.values() for name, export in face.start(heap).items()}

    def hides(self, symbol: str) -> bool:
        return any(face.hides(symbol) for face in self._faces.values())


def _check_limit(name: str, limit: int | None) -> int:
    if limit is not None and not (isinstance(limit, int) and 1 << 10 <= limit <= 1 << 46):
        raise ArgumentError(f"{name} must be a number of bytes from 2**10 to 2**46, not {limit!r}")
    return limit or 0
