"""Define `lowtide.jit`. Given only IR, it imports none of the builder, the types or the conversions."""

import os
from collections.abc import Mapping, Sequence
from ctypes import CDLL
from itertools import filterfalse

from lowtide.builder import compiling
from lowtide.codegen.target import NATIVE
from lowtide.driver.compilation import THROUGH_CMM, Options
from lowtide.jit import host, hosts
from lowtide.jit.library import Library
from lowtide.jit.loader.process import open_library
from lowtide.jit.program import Program
from lowtide.support.debugger import is_debugged

Path = str | os.PathLike[str]


def open_libraries(libraries: Sequence[Path]) -> list[CDLL]:
    names = libraries if isinstance(libraries, (list, tuple)) else [libraries]
    return [open_library(compiling.check_path(name, "a library")) for name in names]


def jit(
    source: object,
    /,
    *,
    level: int = 2,
    cpu: str = NATIVE,
    symbols: Mapping[str, object] | None = None,
    libraries: Sequence[Path] = (),
    release_gil: bool = False,
    cache: Path | None = None,
    perf_map: bool = False,
    max_heap: int | None = None,
    max_stack: int | None = None,
    gc_stress: bool = False,
) -> Library:
    """Compile for this machine, and load the code into this process.

    The source is IR text, a path, a Module, an llvmlite module, or a list of these. What it leaves
    undefined is sought in `symbols`, then in `libraries`, then in this process. `cache` is a folder to
    keep compiled code in, and `perf_map` names the functions for `perf`. The last three are for code that
    has a collector: two limits in bytes, and whether to collect at every allocation.
    """
    target, sources = host.host(), source if isinstance(source, (list, tuple)) else [source]
    inputs, collected = compiling.read_sources(source), None
    options = Options(compiling.check_level(level), target, cpu=cpu)
    opened = open_libraries(libraries)
    if any(each.name.endswith(THROUGH_CMM) for each in inputs):
        from lowtide.jit.collected import CollectedSources

        collected = CollectedSources(sources, inputs, symbols, max_heap, max_stack, gc_stress)
    modules = [each for each in sources if isinstance(each, compiling.BuiltModule)]
    program = Program(collected.inputs if collected else inputs, modules, options, release_gil)
    program.sources = inputs
    folder = None if cache is None else compiling.check_path(cache, "`cache`")
    load_program(program, symbols, opened, perf_map, folder, collected.symbols if collected else None)
    if collected:
        program.exports = collected.start(program.image, release_gil)
        program.names = dict.fromkeys([*program.exports, *filterfalse(collected.hides, program.names)])
    return Library(program)


def load_program(
    program: Program,
    symbols: Mapping[str, object] | None,
    libraries: list[CDLL],
    perf_map: bool,
    cache: str | None,
    in_heap: dict[str, int] | None,
) -> None:
    """Compile, link and start a program. `in_heap` has the runtime's addresses, if its code has a collector."""
    if isinstance(symbols, Mapping):
        program.given_names = frozenset(map(str, symbols))
    data = program.compile(cache)
    if symbols is not None:
        from lowtide.jit.given_symbols import supply

        supply(program, symbols)
    program.given |= in_heap or {}
    program.load(data, libraries, perf_map)
    if is_debugged() and (debugger := hosts.optional_part("debugger")):
        debugger.register(program.image, data, host.loading(host.host()))
    program.start()
    if program.throws and (in_heap or "pthread_create" in program.image.imports):
        from lowtide.jit.traps.process import catch_what_cannot_unwind

        catch_what_cannot_unwind()
