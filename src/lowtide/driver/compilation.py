"""One compile from end to end: read, link, optimise, generate code and write."""

import re
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Final, Literal, NamedTuple

from lowtide.codegen.pipeline import CodeGenerator, Fragment
from lowtide.codegen.target import BASELINE, Target
from lowtide.codegen.transcript import Transcript
from lowtide.driver.forbidden_calls import has_forbidden_callees, report_forbidden_calls
from lowtide.driver.sources import InMemory, Optimising, Source
from lowtide.ir.fuel import Fuel
from lowtide.ir.library import rename_namesakes
from lowtide.ir.module import Deferred, Function, Module
from lowtide.ir.monitor import Monitor
from lowtide.ir.queries import all_assembly
from lowtide.objects.text import UNQUOTABLE
from lowtide.opt.context import Context
from lowtide.opt.pipeline import run_late_passes, run_main_passes
from lowtide.support.cores import available_cores, job_slots
from lowtide.support.errors import InputError, UsageError
from lowtide.support.gc_pause import COLLECTOR_PAUSE
from lowtide.support.host import CAN_FORK
from lowtide.support.inputs import Input
from lowtide.targets import are_alike, choose_target, for_cpu, names_no_machine

if TYPE_CHECKING:
    from lowtide.frontends.cmm import program as cmm
    from lowtide.frontends.llvm.reader import Reader

NODES_FOR_EACH_JOB: Final = 50_000  # some seconds of work; on less, forking costs as much time as it saves
STG_SUFFIXES: Final = (".stg", ".json")
THROUGH_CMM: Final = (".cmm", *STG_SUFFIXES)  # an input with any other name is LLVM IR


class Options(NamedTuple):
    level: int = 2
    target: Target | None = None  # by default, the one that the first input names
    emit: Literal["obj", "asm", "llvm", "cmm", "stg"] = "obj"
    fuel: int | None = None
    disabled_passes: frozenset[str] = frozenset()
    cpu: str = BASELINE
    jobs: int = 1  # how many processes may work at once, or 0 for as many as will help
    include_folders: Sequence[str] = ()  # for Cmm's preprocessor, as are the definitions
    definitions: Sequence[str] = ()
    is_static: bool = False  # whether STG's code is sure to be linked into one file with the runtime


def compile_inputs(
    inputs: Sequence[Source],
    options: Options,
    monitor: Monitor | None = None,
    *,
    on_linked: Callable[[Module], object] | None = None,
    on_optimised: Callable[[Module], object] | None = None,
    transcripts: dict[str, Transcript] | None = None,
) -> tuple[bytes, Target]:
    """Compile and link some sources. Gives the output's bytes, and the target that they are for.

    If `transcripts` is given, each function's is put in it.
    """
    for source in inputs:
        if isinstance(source, Input):
            _check_suffix(source.name)
    monitor = monitor or Monitor()
    monitor.fuel = Fuel(options.fuel)
    with COLLECTOR_PAUSE:
        if options.emit in ("cmm", "stg"):
            target = options.target or choose_target("")
            return _show(inputs, target, options, monitor).encode(errors="surrogateescape"), target
        module, target = read_inputs(inputs, options, monitor)
        rename_namesakes(module)
        if on_linked is not None:
            on_linked(module)
        compilation = _Compilation(module, target, options, monitor)
        compilation.generator.transcripts = transcripts
        jobs = 1 if on_optimised is not None or transcripts is not None else compilation.useful_jobs()
        with nullcontext(jobs) if options.jobs or jobs == 1 else job_slots(min(jobs, available_cores())) as granted:
            fragment_of = compilation.optimise_in_parallel(granted) if granted > 1 else None
        if fragment_of is not None:
            return compilation.write(fragment_of), target
        compilation.optimise()
        if on_optimised is not None:
            on_optimised(module)
        return compilation.write(compilation.generate), target


class _Compilation:
    def __init__(self, module: Module, target: Target, options: Options, monitor: Monitor) -> None:
        self._module = module
        self._options = options
        self._monitor = monitor
        for function in module.functions():
            function.processor = target.for_function(function.attributes).processor
        self._context = Context(module, options.level, monitor.fuel, monitor, options.disabled_passes)
        self._may_need_assembler = options.emit == "obj" and _has_assembly_text(module, target)
        with_text = options.emit == "asm" or self._may_need_assembler
        if with_text:
            _rename_unquotable(module)
        self.generator = CodeGenerator(module, target, options.level, monitor.fuel, monitor, with_text)
        self._forbids_calls = has_forbidden_callees(module)  # this process must then see the finished graphs
        self._numbers: dict[Function, int] = {}  # in the order that they are optimised

    def useful_jobs(self) -> int:
        options = self._options
        if options.jobs == 1 or options.fuel is not None or options.emit == "llvm" or self._forbids_calls:
            return 1
        if not CAN_FORK:  # workers are forked
            return 1
        nodes = sum(function.body.node_count for function in self._module.functions())
        return options.jobs or max(nodes // NODES_FOR_EACH_JOB, 1)

    def optimise(self) -> None:
        self._run_main_passes(None)
        functions = self._module.functions()
        for done, function in enumerate(functions):
            self._monitor.progress("finishing", done, len(functions))
            run_late_passes(function, self._context, self._monitor)

    def generate(self, function: Function) -> Fragment:
        return self.generator.generate(function, self._numbers[function])

    def optimise_in_parallel(self, jobs: int) -> Callable[[Function], Fragment]:
        """Optimise, with workers that also generate the code. The result stands in for `generate`."""
        from lowtide.driver.parallel import ParallelGenerator

        def finish(function: Function) -> Fragment:
            run_late_passes(function, self._context, self._monitor)
            return self.generate(function)

        with ParallelGenerator(self._module, jobs, finish) as workers:
            self._run_main_passes(lambda function: workers.note_optimised(function, self._context.mentions[function]))
            workers.finish(self._monitor.progress)
        return lambda function: workers.fragments.pop(function, None) or finish(function)

    def write(self, fragment_of: Callable[[Function], Fragment]) -> bytes:
        """Write the output, with each function's code from `fragment_of`. This uses the module up."""
        monitor, functions = self._monitor, self._module.functions()
        if self._options.emit == "llvm":
            from lowtide.frontends.llvm.printer import print_module

            with monitor.stage("write"):
                return print_module(self._module).encode()
        if self._forbids_calls:
            report_forbidden_calls(self._module, monitor)
        for done, function in enumerate(functions):
            monitor.progress("generating code", done, len(functions))
            if function.is_defined:
                self.generator.add(fragment_of(function))
            function.body.unlink()
        file = self.generator.finish()
        with monitor.stage("write"):
            if self._may_need_assembler and any(text.size for text in file.texts()):
                from lowtide.driver.assembler import assemble

                return assemble(file, self.generator.target, monitor.warn_of_assembly)
            if self._options.emit == "obj":
                return file.format.write_object(file)
            return file.format.write_assembly(file).encode(errors="surrogateescape")

    def _run_main_passes(self, after_each: Callable[[Function], None] | None) -> None:
        total = len(self._module.functions())
        for done, function in enumerate(run_main_passes(self._context, self._monitor)):
            self._monitor.progress("optimising", done + 1, total)
            self._numbers[function] = done
            if after_each is not None:
                after_each(function)


def _rename_unquotable(module: Module) -> None:
    """Rename the local symbols that assembly text cannot spell. Zig and Crystal put quotes and strings in names."""
    for name in [name for name, symbol in module.symbols.items() if symbol.is_local and re.search(UNQUOTABLE, name)]:
        symbol = module.symbols.pop(name)
        symbol.name = re.sub(UNQUOTABLE, "_", name)
        module.add_private(symbol)


def _has_assembly_text(module: Module, target: Target) -> bool:
    """Whether a module has assembly that is more than comments."""
    inline = [node.assembly.template for function in module.functions() for node in all_assembly(function.body)]
    templates = module.assembly + inline
    return bool(templates) and not all(map(target.assembly_syntax().is_blank, templates))


def _check_suffix(name: str) -> None:
    if name.lower().endswith(THROUGH_CMM) and not name.endswith(THROUGH_CMM):
        raise InputError(f"the suffix of {name} chooses its language, and must be in lower case")


def read_inputs(inputs: Sequence[Source], options: Options, monitor: Monitor) -> tuple[Module, Target]:
    """Read some sources and link them into one module."""
    modules: list[Module] = []
    target = options.target
    for source in sorted(inputs, key=lambda source: not _is_llvm_text(source)):  # only that can name a target
        if isinstance(source, Input) and _is_llvm_text(source):
            module, target = _read_llvm(source, target, options, monitor)
        else:
            target = for_cpu(target or choose_target(""), options.cpu)
            module = _lower(source, target, options, monitor, modules)
        if isinstance(source, InMemory) and len(inputs) > 1:  # for the linker's errors
            for symbol in module.symbols.values():
                symbol.place = source.locate(symbol.name)
        modules.append(module)
    if len(modules) > 1:
        from lowtide.ir.link import link

        with monitor.stage("link"):
            module = link(modules)
    for function in module.functions():
        with monitor.stage("read", function, on_graph=True):
            if options.level and "optnone" not in function.attributes:  # what is dead would hinder the optimiser
                function.body.sweep()
    assert target is not None
    return module, target


def read_outline(source: Source, options: Options) -> tuple[Module, Deferred]:
    """Read the symbols of IR text or of a built module, and leave as many bodies as may be for later."""
    deferred: Deferred = {}
    with COLLECTOR_PAUSE:
        if isinstance(source, Input):
            return _read_llvm(source, options.target, options, Monitor(), deferred)[0], deferred
        assert source.lower_lazily is not None
        return source.lower_lazily(for_cpu(options.target or choose_target(""), options.cpu), deferred), deferred


def _is_llvm_text(source: Source) -> bool:
    return isinstance(source, Input) and not source.name.endswith(THROUGH_CMM)


def _read_llvm(
    source: Input, wanted: Target | None, options: Options, monitor: Monitor, deferred: Deferred | None = None
) -> tuple[Module, Target]:
    from lowtide.frontends.llvm.reader import Reader

    with monitor.stage("read"):
        reader = Reader(source.text, source.name)
        target = for_cpu(_target_of(reader, wanted), options.cpu)
        promotes = options.level > 0 and "promote" not in options.disabled_passes
        return reader.read(
            target.triple, target.layout, target.intrinsic, target.processor, monitor.naming, deferred, promotes
        ), target


def _lower(source: Source, target: Target, options: Options, monitor: Monitor, others: list[Module]) -> Module:
    """Make the graph of a module in memory, or of text that goes through Cmm."""
    module = _open(source, target, options, monitor)
    if isinstance(module, Module):
        return module
    from lowtide.driver.through_cmm import to_graph

    return to_graph(module, target, monitor, others)


def _open(source: Source, target: Target, options: Options, monitor: Monitor) -> "Module | cmm.Module":
    """Make a source's graph, or else its Cmm with the stack laid out."""
    if isinstance(source, Input) and source.name.endswith(STG_SUFFIXES):
        from lowtide.driver.through_cmm import open_stg

        with monitor.stage("read"):
            source = open_stg(source.text, source.name, options.is_static)
    if isinstance(source, InMemory) and source.optimise is not None and options.level:
        with monitor.stage("optimise-early"):
            source = source.optimise(Optimising(target, options.level, monitor.fuel, options.disabled_passes))
    with monitor.stage("read"):
        if isinstance(source, InMemory):
            module = source.lower(target)
        else:
            from lowtide.driver.through_cmm import read_cmm

            module = read_cmm(source.text, source.name, options.include_folders, options.definitions)
    if not isinstance(module, Module):
        from lowtide.frontends.cmm.pipeline import lay_out

        lay_out(module, monitor.fuel if options.level else Fuel(0), monitor)
    return module


def _show(inputs: Sequence[Source], target: Target, options: Options, monitor: Monitor) -> str:
    """Print one of the forms that come before the graph."""
    from lowtide.driver.through_cmm import print_cmm, print_stg

    source = inputs[0]
    if len(inputs) > 1 or not source.name.endswith(THROUGH_CMM if options.emit == "cmm" else STG_SUFFIXES):
        kinds = "Cmm or STG" if options.emit == "cmm" else "STG"
        raise UsageError(f"to emit {options.emit} there must be one input, and it must be {kinds}")
    if options.emit == "stg":
        assert isinstance(source, Input), "a module of terms prints itself"
        return print_stg(source.text, source.name)
    module = _open(source, target, options, monitor)
    assert not isinstance(module, Module)
    return print_cmm(module)


def _target_of(reader: "Reader", wanted: Target | None) -> Target:
    """Choose the target for some IR. That has its ABI built in, so IR that names one target cannot have another."""
    if wanted is not None and names_no_machine(reader.triple):
        return wanted
    named = choose_target(reader.triple, reader.triple_place)
    if wanted is not None and not are_alike(named, wanted):
        own, other = (named.triple, wanted.triple) if named.name == wanted.name else (named.name, wanted.name)
        raise InputError(f"this module is for {own}, not {other}", reader.triple_place)
    return wanted or named
