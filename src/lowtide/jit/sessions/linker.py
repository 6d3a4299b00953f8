"""Add sources to a session: compile their pieces, bind their names, and aim the stubs. See Note [Stubs]."""

from collections import ChainMap
from collections.abc import Mapping
from ctypes import CDLL
from typing import Any

from lowtide.driver.compilation import Options
from lowtide.driver.sources import InMemory
from lowtide.jit import host, hosts
from lowtide.jit.loader.shared_pages import SharedPages
from lowtide.jit.native import Native
from lowtide.jit.program import Program, may_throw
from lowtide.jit.sessions.definitions import Addition, Definition, check_agreement, check_use, is_function, type_of
from lowtide.jit.sessions.pieces import STUB_PREFIX
from lowtide.jit.sessions.stubs import LAZY_ENTRY_SIZE, Stubs
from lowtide.support.locks import ReentrantLock


class Linker:
    """All that a session has loaded. Each program keeps it alive, and it keeps them."""

    def __init__(
        self, options: Options, symbols: Mapping[str, object], libraries: list[CDLL], release_gil: bool, perf_map: bool
    ) -> None:
        self.definitions: dict[str, Definition] = {}
        self.throws = False
        self._options = options
        self._symbols = symbols
        self._libraries = libraries
        self._release_gil = release_gil
        self._perf_map = perf_map
        self._loading = host.loading(host.host())
        self._pages = SharedPages()
        self._stubs = Stubs(self._loading, self._pages)
        self._programs: list[Program] = []
        self._waiting: dict[int, Definition] = {}  # by its lazy entry
        self._resolver: Native | None = None
        self._lock = ReentrantLock()

    def add(self, addition: Addition) -> Program | None:
        """Load a source, and give its core, whose constructors have yet to run. If this raises, no name has changed."""
        pieces = addition.pieces
        with self._lock:
            check_agreement(pieces, self.definitions)
            shared = {name for name, x in pieces.exported.items() if name in self.definitions and not is_function(x)}
            new = self._new_definitions(addition, shared)
            addition.private |= {name: new[name].address for name in pieces.later if name not in pieces.exported}
            needs_core = len(pieces.later) < len(pieces.defined) or pieces.module.startups
            core = self._load(pieces.core(shared), addition, ChainMap(new, self.definitions)) if needs_core else None
            if core is not None:
                for name in pieces.defined.keys() & core.image.addresses.keys():
                    if name in new:
                        self._settle(new[name], core)
                    elif pieces.later:
                        addition.private[name] = core.image.addresses[name]
                if pieces.runs_at_exit:  # the collector would free the session's parts in no order
                    core.image.keep_for_good()
            self._postpone([new[name] for name in pieces.later])
            self.definitions |= {name: definition for name, definition in new.items() if name in pieces.exported}
            self.throws |= may_throw(pieces.module.symbols)
            return core

    def _new_definitions(self, addition: Addition, shared: set[str]) -> dict[str, Definition]:
        """A function that keeps its type keeps its stub."""
        symbols = addition.pieces.exported | addition.pieces.later
        new = {name: Definition(symbol, addition, None) for name, symbol in symbols.items() if name not in shared}
        for name in addition.pieces.exported.keys() & new.keys() & self.definitions.keys():
            if type_of(self.definitions[name].symbol) == type_of(symbols[name]):
                new[name].stub = self.definitions[name].stub
        lacking = [each for each in new.values() if each.stub is None and is_function(each.symbol)]
        for definition, stub in zip(lacking, self._stubs.new_stubs(len(lacking)), strict=True):
            definition.stub = stub
        return new

    def _load(self, piece: InMemory, addition: Addition, definitions: Mapping[str, Definition]) -> Program:
        program = Program([piece], [], self._options, self._release_gil)
        program.signatures, program.variables = addition.signatures, addition.variables
        tables: list[Any] = [addition.private, definitions, self._symbols]
        program.given_names = ChainMap(*tables)
        data = program.compile(None)
        given = {}
        for name in program.declared():
            known = name.removeprefix(STUB_PREFIX)
            if known in addition.private:
                program.given[name] = addition.private[known]
            elif known in definitions:
                check_use(known, addition.pieces, definitions)
                program.given[name] = definitions[known].address
            elif name in self._symbols:
                given[name] = self._symbols[name]
        if given:
            from lowtide.jit.given_symbols import supply

            supply(program, given)
        program.owners.append(self)
        program.load(data, self._libraries, self._perf_map, self._pages)
        if debugger := hosts.optional_part("debugger"):
            debugger.register(program.image, data, self._loading)
        self._programs.append(program)
        if program.throws:
            from lowtide.jit.traps.process import catch_what_cannot_unwind

            self.throws = True
            catch_what_cannot_unwind()  # for the calls that are under way, whose entries catch nothing
        return program

    def _settle(self, definition: Definition, program: Program) -> None:
        """Note where a definition was loaded. From here on its program knows a function by its stub."""
        name, addresses = definition.symbol.name, program.image.addresses
        definition.location, definition.program = addresses[name], program
        addresses[name] = definition.address
        latest = self.definitions.get(name, definition)
        is_replaced = (
            name in definition.addition.pieces.later and latest.stub is definition.stub and latest is not definition
        )
        if definition.stub is not None and not is_replaced:
            definition.stub.aim_at(definition.location)

    # Compiling at the first call.

    def _postpone(self, definitions: list[Definition]) -> None:
        if not definitions:
            return
        if self._resolver is None:
            from lowtide.builder.types import Signature, u64
            from lowtide.jit.calls import Callback

            self._resolver = Callback(self._resolve, Signature(u64, [u64]), "a lazy function")
        entries = self._stubs.new_lazy_entries(len(definitions), self._resolver.address)
        for entry, definition in zip(entries, definitions, strict=True):
            assert definition.stub is not None
            self._waiting[entry] = definition
            definition.stub.aim_at(entry)

    def _resolve(self, within_entry: int) -> int:
        definition = self._waiting[within_entry - within_entry % LAZY_ENTRY_SIZE]
        self.compiled(definition)
        return definition.location

    def compiled(self, definition: Definition) -> Program:
        """Give a definition's program, and compile that if no one has yet."""
        with self._lock:
            program, addition = definition.program, definition.addition
            if program is None:
                program = self._load(addition.pieces.function(definition.symbol.name), addition, self.definitions)
                self._settle(definition, program)
            return program
