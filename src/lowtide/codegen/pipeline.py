"""The table of code generation's stages, and the driver that takes each function through it.

Note [After lowering]
Once calls are lowered, each parameter, argument and result is one register's value: a call's site is a
LoweredCall, and a parameter a RegisterParameter. The clean-up that follows is the optimiser's own, so it
may still make any operation of the types that are left, narrow comparisons among them; but it no longer
drops a pure call, whose result may now come through memory.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Final, NamedTuple

from lowtide.codegen import shrink_wrap
from lowtide.codegen.allocation.allocate import allocate_registers
from lowtide.codegen.data import emit_data
from lowtide.codegen.emit import Emitter
from lowtide.codegen.frame import Frame
from lowtide.codegen.layout import lay_out
from lowtide.codegen.lowering import stack_protector
from lowtide.codegen.lowering.addresses import keep_addresses
from lowtide.codegen.lowering.calls import CallLowering, CallPlans
from lowtide.codegen.lowering.expand import Expander, is_illegal_integer
from lowtide.codegen.lowering.prepare import prepare_for_selection
from lowtide.codegen.machine import MachineFunction
from lowtide.codegen.pool import Pool
from lowtide.codegen.schedule import Schedule, split_critical_edges
from lowtide.codegen.select import Selection
from lowtide.codegen.target import Target
from lowtide.codegen.transcript import Transcript
from lowtide.codegen.translate import Translator
from lowtide.ir import cfg, ops
from lowtide.ir.builder import Builder
from lowtide.ir.fuel import Fuel
from lowtide.ir.library import WRITE_TRAMPOLINE
from lowtide.ir.module import Function, Module
from lowtide.ir.monitor import Monitor
from lowtide.ir.queries import all_assembly
from lowtide.ir.symbols import Variable
from lowtide.ir.types import Type
from lowtide.objects.model import Bytes, ObjectFile, Section, SymbolEntry, Word
from lowtide.opt.control import clean_up
from lowtide.support.errors import InputError

if TYPE_CHECKING:
    from lowtide.codegen.debugging.values import ValueTracker
    from lowtide.objects.debug_entries import Entry, Unit

LONG_BLOCK: Final = 48  # nodes; a shorter one seldom has more live values than registers

# One function's part of the object file, the entries that it needs in the pool, and its own for a debugger.
Fragment = tuple[list[Section], dict[str, SymbolEntry], dict[str, Bytes | Word], "Entry | None"]


class CodeGenerator:
    """What a function becomes does not depend on which others have been compiled."""

    def __init__(
        self, module: Module, target: Target, level: int, fuel: Fuel, monitor: Monitor, with_text: bool
    ) -> None:
        self.module = module
        self.target = target
        self.level = level
        self.fuel = fuel
        self.monitor = monitor
        self.with_text = with_text
        self.transcripts: dict[str, Transcript] | None = None  # by function, if they are to be kept
        self._plans: dict[Target, CallPlans] = {}
        self._file = target.new_file(module.name)
        for symbol in module.symbols.values() if with_text and self._file.format.keeps_weak_text_apart else []:
            symbol.has_own_section |= symbol.linkage.startswith(("weak", "linkonce"))
        self._file.protections = module.protections
        self._file.executes_stack = WRITE_TRAMPOLINE in module.library
        self._pool = Pool(module.layout)
        self._described: list[Entry] = []
        self._units = _debug_units(module)
        for routine, name in target.abi.renamed_routines:
            module.library_function(routine).name = name

    def generate(self, function: Function, number: int) -> Fragment:
        """Lowers the function's graph in place. The number makes its labels unique in the file."""
        job = Job(self, MachineFunction(function, number))
        for stage in STAGES:
            with self.monitor.stage(stage.name, function, stage.on_graph):
                try:
                    stage.run(job)
                except InputError as error:  # an ABI knows only signatures, and not where they are
                    raise error if error.place else InputError(error.cause, function.place) from None
                if job.values is not None and stage.on_graph:
                    job.values.table.follow_replacements()
                if self.monitor.show is not None and not stage.on_graph:
                    self.monitor.show(stage.name, job)
        job.machine.unlink()
        return list(job.file.sections.values()), job.file.symbols, job.pool.entries, job.entry

    def plans_for(self, target: Target) -> CallPlans:
        return self._plans.get(target) or self._plans.setdefault(target, CallPlans(target, self.module.layout))

    def add(self, fragment: Fragment) -> None:
        sections, symbols, pooled, entry = fragment
        for part in sections:
            section = self._file.named_section(part.name, part.kind, part.group)
            section.alignment = max(section.alignment, part.alignment)
            section.items += part.items
        self._file.symbols.update(symbols)
        self._pool.entries.update(pooled)
        if entry is not None:
            self._described.append(entry)

    def finish(self) -> ObjectFile:
        """Once every function has been added."""
        with self.monitor.stage("data"):
            self._pool.write(self._file)
            emit_data(self.module, self._file)
        if self._units or self._described:
            from lowtide.codegen.debugging.module import describe_module

            with self.monitor.stage("debug-info"):
                describe_module(self.module, self._file, self._units, self._described)
        if self.module.assembly:
            from lowtide.codegen.assembly.template import module_text

            self._file.preface = [module_text(self.module.assembly, self.target.assembly_syntax())]
        return self._file


def _debug_units(module: Module) -> "list[Unit]":
    """The sources that describe a module's symbols. They must be found before any function is inlined and freed."""
    described = [x for x in module.symbols.values() if isinstance(x, Variable) and x.described_as]
    if not described and all(function.body.debug is None for function in module.functions()):
        return []
    from lowtide.codegen.debugging.module import units_of

    return units_of(module)


class Job:
    """The state of one function in the code generator. Each stage leaves what it makes here for the next."""

    schedule: Schedule
    registers: list[int]  # by node id: the virtual register that selection gave it, or zero
    frame: Frame

    def __init__(self, generator: CodeGenerator, machine: MachineFunction) -> None:
        function = machine.function
        self.generator = generator
        self.target = generator.target.for_function(function.attributes)
        self.machine = machine
        self.graph = function.body
        self.builder = Builder(generator.module, self.graph)
        self.file = self.target.new_file(generator.module.name)
        self.pool = Pool(generator.module.layout)
        self.had_wide_integers = False
        self._types: set[Type] = set()
        self._typed_nodes = -1
        # All that is optional finds no fuel at -O0, apart from division by a constant and a target's last touches.
        self.expander = Expander(function, self.builder, self.target, generator.fuel)
        self.fuel = generator.fuel if generator.level and "optnone" not in function.attributes else Fuel(0)
        machine.needs_frame_pointer = "frame-pointer" in function.attributes
        machine.calls_setjmp = self.graph.calls_setjmp
        self.entry: Entry | None = None
        self.values: ValueTracker | None = None
        if self.graph.debug is not None:
            from lowtide.codegen.debugging import values

            self.values = values.ValueTracker(
                self.graph, machine, generator.level > 0 and "optnone" not in function.attributes
            )

    def types(self) -> set[Type]:
        """The types of the graph's nodes. They are found again only if it has new ones."""
        if self._typed_nodes != self.graph.node_count:
            self._types, self._typed_nodes = self.graph.types(), self.graph.node_count
        return self._types


class Stage(NamedTuple):
    name: str
    run: Callable[[Job], None]
    on_graph: bool = False  # whether it leaves a graph that the verifier can check


def _lower_switches(job: Job) -> None:
    if any(block.terminator.op == ops.SWITCH for block in job.graph.blocks):
        from lowtide.codegen.lowering.switches import lower_switches

        lower_switches(job.builder, job.pool, "no-jump-tables" not in job.machine.function.attributes, job.fuel)
    cfg.remove_unreachable(job.graph)


def _lower_assembly(job: Job) -> None:
    if nodes := all_assembly(job.graph):
        from lowtide.codegen.assembly.lowering import lower_assembly

        job.machine.has_assembly = True
        lower_assembly(job.builder, job.target, nodes)


def _lower_calls(job: Job) -> None:
    if job.graph.keeps_variables:
        slots = keep_addresses(job.builder)
        if job.values is not None:
            job.values.table.note_copies(slots)
    calls = CallLowering(job.machine.function, job.builder, job.target, job.generator.plans_for(job.target), job.fuel)
    is_protected = stack_protector.is_needed(job.machine.function)
    calls.run()
    if is_protected:
        stack_protector.protect(job.machine.function, job.builder, job.target.abi, calls)
    job.graph.calls_are_lowered = True
    job.machine.stack_arguments_size, job.machine.pops_arguments = calls.plan.stack_size, calls.plan.callee_pops
    job.machine.result_places = calls.result_places
    job.machine.preserved = job.target.registers.preserved if calls.plan.preserved is None else calls.plan.preserved


def _expand(job: Job) -> None:
    job.expander.run()


def _legalise_vectors(job: Job) -> None:
    if any(type_.is_vector for type_ in job.types()):
        from lowtide.codegen.legalise.operations import legalise_operations
        from lowtide.codegen.legalise.splitting import split_vectors

        legalise_operations(job.builder, job.target)
        split_vectors(
            job.builder,
            job.target.processor,
            job.target.abilities.unaligned_access,
        )


def _split_integers(job: Job) -> None:
    if any(map(is_illegal_integer, job.types())):
        from lowtide.codegen.lowering.wide_integers import split_wide_integers

        split_wide_integers(job.builder)
        job.had_wide_integers = True


def _clean_up(job: Job) -> None:
    if not job.fuel.is_spent:
        clean_up(job.builder, job.fuel)
        prepare_for_selection(job.builder, job.fuel)


def _schedule(job: Job) -> None:
    split_critical_edges(job.graph)
    job.schedule = Schedule(job.graph)
    for block in [] if job.fuel.is_spent else job.graph.blocks:
        if len(job.schedule.order[block.id]) >= LONG_BLOCK:
            from lowtide.codegen.pressure import relieve_pressure

            relieve_pressure(job.schedule, block, job.target.registers, job.fuel)
    if job.had_wide_integers:
        from lowtide.codegen.carries import follow_carries

        follow_carries(job.schedule)
    if job.graph.vectors_are_legal:
        from lowtide.codegen.interleaving import interleave

        interleave(job.schedule, job.expander.has_expanded_vector_maths)


def _select(job: Job) -> None:
    if job.values is not None:
        job.values.stamp_floating_nodes(job.schedule)
    selection = Selection(job.generator.module, job.machine, job.schedule, job.pool, job.target.abi)
    selector = job.target.selector(selection)
    translator = Translator(selector, job.target)
    translator.run()
    for slot in job.graph.slots if job.graph.keeps_variables else []:
        if slot.op == ops.SLOT:
            selector.frame_object(slot)
    if job.values is not None:
        job.values.note_selection(selector, translator.names)
    job.registers = selector.registers


def _allocate(job: Job) -> None:
    shrink_wrap.separate_quick_exits(job.machine, job.fuel)
    registers = job.target.registers.left_by(job.machine.function.attributes)
    if registers.preserved is not job.machine.preserved:
        registers = registers._replace(preserved=job.machine.preserved)
    if job.values is not None:
        job.values.before_allocation()
    observer = None if job.values is None else job.values.after_allocation
    allocate_registers(job.machine, registers, job.fuel, job.generator.monitor.verify, observer)


def _build_frame(job: Job) -> None:
    if job.machine.has_assembly:
        from lowtide.codegen.assembly.selection import copy_staged_registers

        copy_staged_registers(job.machine)
    shrink_wrap.mark_frameless_blocks(job.machine, job.machine.preserved, job.fuel)
    job.frame = job.target.frame(job.machine, job.generator.fuel)
    job.frame.build()


def _encode(job: Job) -> None:
    generator, transcript = job.generator, None
    if generator.transcripts is not None:
        transcript = generator.transcripts[job.machine.function.name] = Transcript(job.target)
    job.entry = Emitter(job.frame, job.target, job.file, job.pool, generator.with_text, transcript).emit(job.values)


# Lowering calls, legalising vectors and splitting integers may each build something that the target lacks.
STAGES: Final = [
    Stage("lower-switches", _lower_switches, on_graph=True),
    Stage("lower-assembly", _lower_assembly, on_graph=True),
    Stage("expand", _expand, on_graph=True),
    Stage("lower-calls", _lower_calls, on_graph=True),
    Stage("legalise-vectors", _legalise_vectors, on_graph=True),
    Stage("expand", _expand, on_graph=True),
    Stage("split-integers", _split_integers, on_graph=True),
    Stage("expand", _expand, on_graph=True),
    Stage("clean-up", _clean_up, on_graph=True),
    Stage("schedule", _schedule),
    Stage("select", _select),
    Stage("allocate", _allocate),
    Stage("frame", _build_frame),
    Stage("layout", lambda job: lay_out(job.machine, job.fuel)),
    Stage("encode", _encode),
]
