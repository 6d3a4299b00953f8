"""Define `lowtide.Session`, and the functions of its library."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from lowtide.builder import compiling
from lowtide.builder.compiling import Listing
from lowtide.codegen.target import NATIVE
from lowtide.driver.compilation import THROUGH_CMM, Options
from lowtide.jit import host
from lowtide.jit.failures import ArgumentError
from lowtide.jit.library import Function, Library, NativeFunction, Uncopied, entry_of
from lowtide.jit.loading import Path, load_program, open_libraries
from lowtide.jit.native import Native
from lowtide.jit.program import Program
from lowtide.jit.sessions.definitions import Addition
from lowtide.jit.sessions.linker import Linker
from lowtide.jit.sessions.pieces import Pieces
from lowtide.support.errors import InputError
from lowtide.targets import for_cpu

if TYPE_CHECKING:
    from lowtide.builder.types import Signature
    from lowtide.jit.records.live_heap import LiveHeap


class SessionFunction(Function, Native):
    """A function of a session. It stands for whichever definition of its name is the latest."""

    __slots__ = ("_linker",)

    def __init__(self, linker: Linker, name: str, library: Program) -> None:
        super().__init__(library, name, name, self._first_call)
        self._linker = linker

    def __repr__(self) -> str:
        return f"<lowtide.Function {self.name}>"

    def _latest(self) -> NativeFunction:
        program = self._linker.compiled(self._linker.definitions[self.name])
        program.throws |= self._linker.throws
        return NativeFunction(program, self.name)

    def _first_call(self, /, *arguments: object, **keywords: object) -> Any:
        call = self.__call__ = entry_of(self._latest()._program, self.name)
        return call(*arguments, **keywords)

    def _forget_entry(self) -> None:
        self.__call__ = self._first_call

    @property
    def address(self) -> int:
        from lowtide.jit.traps.process import before_bare_calls

        before_bare_calls(self._throws)
        return self._linker.definitions[self.name].address

    @property
    def ctypes(self) -> Any:
        return self._latest().ctypes

    def ir(self) -> Listing:
        return self._latest().ir()

    def assembly(self) -> Listing:
        return self._latest().assembly()

    @property
    def _signature(self) -> "Signature | None":
        return self._latest()._signature

    @property
    def _throws(self) -> bool:
        return self._linker.throws


class Session(Uncopied):
    """A library that sources can be added to while it is in use. The options are those of `jit`."""

    def __init__(
        self,
        /,
        *,
        level: int = 2,
        cpu: str = NATIVE,
        symbols: Mapping[str, object] | None = None,
        libraries: Sequence[Path] = (),
        release_gil: bool = False,
        perf_map: bool = False,
        max_heap: int | None = None,
        max_stack: int | None = None,
        gc_stress: bool = False,
    ) -> None:
        if not isinstance(symbols, Mapping | None):
            raise ArgumentError(f"`symbols` must be a dict by name, not {type(symbols).__name__}")
        for_cpu(host.host(), cpu)
        self._options = Options(compiling.check_level(level), host.host(), cpu=cpu)
        given, opened = dict(symbols or {}), open_libraries(libraries)
        self._linker = Linker(self._options, given, opened, release_gil, perf_map)
        self._load = partial(load_program, symbols=given, libraries=opened, perf_map=perf_map, cache=None)
        self._given = given
        self._limits = max_heap, max_stack, gc_stress
        self._heap: LiveHeap | None = None
        self._functions: dict[str, SessionFunction] = {}
        self._contents = Program([], [], self._options, release_gil)  # which has no code, but only names
        self.library = Library(self._contents)

    def __repr__(self) -> str:
        return f"<lowtide.Session: {', '.join(self.library) or 'empty'}>"

    def add(self, source: object, /, *, lazy: bool = False) -> Library:
        """Add one source, and give `library`. A function that is already defined is replaced, for its callers too.

        If `lazy`, each function is compiled only when it is first called.
        """
        inputs = compiling.read_sources(source)
        if len(inputs) > 1:
            raise InputError("a session takes one source at a time")
        if inputs[0].name.endswith(THROUGH_CMM):
            return self._add_collected(source)
        types = source._types() if isinstance(source, compiling.BuiltModule) else ({}, {})
        linker, addition = self._linker, Addition(Pieces(inputs[0], self._options, bool(lazy)), *types)
        for name in addition.pieces.exported:
            if name in self._contents.names and name not in linker.definitions:
                raise InputError(f"'{name}' is in a module of `lowtide.cmm`, and cannot be defined again")
        did_throw, core = linker.throws, linker.add(addition)
        for name, symbol in addition.pieces.exported.items():
            if not symbol.thread_local:
                self._export(name)
        if linker.throws and not did_throw:
            for function in self._functions.values():
                function._forget_entry()
        if core is not None:
            core.throws |= linker.throws
            core.start()
        return self.library

    def _add_collected(self, source: object) -> Library:
        from lowtide.builder.records.module import Module
        from lowtide.jit.collected import callbacks_among, check_limits
        from lowtide.jit.records.live_heap import LiveHeap

        if not isinstance(source, Module):
            raise InputError("the only code with a collector that a session takes is a module of `lowtide.cmm`")
        heap = self._heap or LiveHeap(
            check_limits(*self._limits),
            self._options,
            self._contents.release_gil,
            self._load,
            callbacks_among(self._given),
        )
        exports = heap.add(source, self._linker.definitions)
        self._heap = heap
        self._contents.exports |= exports
        self._contents.names |= dict.fromkeys(exports)
        return self.library

    def _export(self, name: str) -> None:
        contents, definition = self._contents, self._linker.definitions[name]
        contents.names[name] = None
        if name in self._functions:
            self._functions[name]._forget_entry()
        elif definition.stub is None:
            contents.exports[name] = partial(_variable, self._linker, name)
        else:
            function = self._functions[name] = SessionFunction(self._linker, name, contents)
            contents.exports[name] = lambda _: function


def _variable(linker: Linker, name: str, _: Program) -> object:
    from lowtide.jit.ctypes_views import variable

    return variable(linker.compiled(linker.definitions[name]), name)
