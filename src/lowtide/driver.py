"""One compile from end to end: read, link, optimise, generate code and write."""

import gc
from _thread import allocate_lock
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from lowtide.codegen.pipeline import CodeGenerator
from lowtide.codegen.target import BASELINE, NATIVE, Target
from lowtide.errors import InputError
from lowtide.ir.fuel import Fuel
from lowtide.ir.module import Module
from lowtide.ir.monitor import Monitor
from lowtide.llvm.reader import Reader
from lowtide.objects.elf import write_elf
from lowtide.objects.text import write_assembly
from lowtide.opt.pipeline import optimise
from lowtide.targets import choose_target, find_target, names_no_machine


class Input(NamedTuple):
    name: str
    text: str


class Options(NamedTuple):
    level: int = 2
    target: Target | None = None  # by default, the one that the first input names
    emit: Literal["obj", "asm", "llvm"] = "obj"
    fuel: int | None = None
    disabled_passes: frozenset[str] = frozenset()
    cpu: str = BASELINE


class _CollectorPause:
    """A compile makes few cycles and very many objects. The pause is process-wide, so its holders are counted."""

    def __init__(self) -> None:
        self._lock = allocate_lock()
        self._holders = 0
        self._was_enabled = False

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._was_enabled = gc.isenabled()
                gc.disable()
            self._holders += 1

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders and self._was_enabled:
                gc.enable()


_COLLECTOR_PAUSE = _CollectorPause()


def compile_inputs(
    inputs: Sequence[Input],
    options: Options,
    monitor: Monitor | None = None,
    *,
    on_linked: Callable[[Module], object] | None = None,
    on_optimised: Callable[[Module], object] | None = None,
) -> tuple[bytes, Target]:
    """The output's bytes, and the target that they are for."""
    monitor, fuel = monitor or Monitor(), Fuel(options.fuel)
    monitor.fuel = fuel
    with _COLLECTOR_PAUSE:
        module, target = _read(inputs, options, monitor)
        if on_linked is not None:
            on_linked(module)
        optimise(module, options.level, fuel, monitor, options.disabled_passes)
        if on_optimised is not None:
            on_optimised(module)
        if options.emit == "llvm":
            from lowtide.llvm.printer import print_module

            with monitor.stage("write"):
                return print_module(module).encode(), target
        file = CodeGenerator(module, target, options.level, fuel, monitor, options.emit == "asm").run()
        with monitor.stage("write"):
            return write_elf(file) if options.emit == "obj" else write_assembly(file).encode(
                errors="surrogateescape"
            ), target


def _read(inputs: Sequence[Input], options: Options, monitor: Monitor) -> tuple[Module, Target]:
    modules, target = [], options.target
    for source in inputs:
        with monitor.stage("read"):
            reader = Reader(source.text, source.name)
            target = for_cpu(_target_of(reader, target), options.cpu)
            modules.append(reader.read(target.triple, target.layout, target.intrinsics, target.processor))
    module = modules[0]
    if len(modules) > 1:
        from lowtide.ir.link import link

        with monitor.stage("link"):
            module = link(modules)
    for function in module.functions():
        with monitor.stage("read", function, on_graph=True):
            function.body.sweep()
    assert target is not None
    return module, target


def _target_of(reader: Reader, wanted: Target | None) -> Target:
    """IR has its target's ABI built into it, so a module that names one cannot be compiled for another."""
    if wanted is not None and names_no_machine(reader.triple):
        return wanted
    named = choose_target(reader.triple, reader.triple_place)
    if wanted is not None and named.triple != wanted.triple:
        raise InputError(f"this module is for {named.name}, not {wanted.name}", reader.triple_place)
    return named


def for_cpu(target: Target, cpu: str) -> Target:
    if cpu not in target.cpus:
        raise InputError(
            f"the processor '{cpu}' is not known for {target.name}: choose one of {', '.join(target.cpus)}"
        )
    if cpu == NATIVE and ((host := find_target("")) is None or host.triple != target.triple):
        raise InputError(f"the processor '{NATIVE}' is this machine's, which is not one for {target.name}")
    return target.for_cpu(cpu)
