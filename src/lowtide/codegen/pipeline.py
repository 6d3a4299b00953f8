"""The stages of code generation, in order."""

from lowtide.codegen import shrink_wrap
from lowtide.codegen.allocation.allocate import allocate_registers
from lowtide.codegen.data import emit_data
from lowtide.codegen.emit import Emitter
from lowtide.codegen.layout import lay_out
from lowtide.codegen.lowering.calls import CallLowering
from lowtide.codegen.lowering.expand import Expander
from lowtide.codegen.lowering.stack_alignment import align_stack_for_calls
from lowtide.codegen.lowering.switches import lower_switches
from lowtide.codegen.lowering.wide_integers import split_wide_integers
from lowtide.codegen.machine import MachineFunction
from lowtide.codegen.pool import Pool
from lowtide.codegen.schedule import Schedule, split_critical_edges
from lowtide.codegen.select import Selection
from lowtide.codegen.target import Target
from lowtide.codegen.translate import Translator
from lowtide.ir.builder import Builder
from lowtide.ir.fuel import Fuel
from lowtide.ir.module import Function, Module
from lowtide.ir.monitor import Monitor
from lowtide.objects.model import ObjectFile
from lowtide.opt.control import clean_up


class CodeGenerator:
    def __init__(
        self, module: Module, target: Target, level: int, fuel: Fuel, monitor: Monitor, with_text: bool
    ) -> None:
        self._module = module
        self._target = target
        self._level = level
        self._fuel = fuel
        self._monitor = monitor
        self._with_text = with_text
        self._file = ObjectFile(target.machine, module.name)
        self._pool = Pool(self._file, module.layout)

    def run(self) -> ObjectFile:
        """Uses the module up: each function's graph is freed once it has been compiled."""
        for number, function in enumerate(self._module.functions()):
            if function.is_defined:
                optional = self._fuel if self._level and "optnone" not in function.attributes else None
                machine = MachineFunction(function, number)
                self._lower(machine, optional)
                self._compile(machine, optional)
            function.body.unlink()
        with self._monitor.stage("data"):
            emit_data(self._module, self._file)
        return self._file

    def _lower(self, machine: MachineFunction, optional: Fuel | None) -> None:
        function: Function = machine.function
        builder, stage = Builder(self._module, function.body), self._monitor.stage
        expander = Expander(function, builder, self._target, self._fuel)
        with stage("lower-switches", function, on_graph=True):
            lower_switches(builder)
        with stage("expand", function, on_graph=True):
            expander.run()
        with stage("lower-calls", function, on_graph=True):
            calls = CallLowering(function, builder, self._target, optional)
            align_stack_for_calls(builder, self._target.abilities.stack_alignment)
            calls.run()
            function.body.calls_are_lowered = True
            expander.run()
        with stage("split-integers", function, on_graph=True):
            if split_wide_integers(builder):
                expander.run()
        if optional is not None:
            with stage("clean-up", function, on_graph=True):
                clean_up(builder, optional)
        machine.stack_arguments_size, machine.pops_arguments = calls.plan.stack_size, calls.plan.callee_pops
        machine.needs_frame_pointer = "frame-pointer" in function.attributes
        machine.calls_setjmp = function.body.calls_setjmp

    def _compile(self, machine: MachineFunction, optional: Fuel | None) -> None:
        function, target, stage = machine.function, self._target, self._monitor.stage
        with stage("schedule", function):
            split_critical_edges(function.body)
            schedule = Schedule(function.body)
        with stage("select", function):
            Translator(target.selector(Selection(self._module, machine, schedule, self._pool)), target).run()
        with stage("allocate", function):
            if optional is not None:
                shrink_wrap.separate_quick_exits(machine, optional)
            allocate_registers(machine, target.registers, optional, self._monitor.verify)
        with stage("frame", function):
            if optional is not None:
                shrink_wrap.mark_frameless_blocks(machine, target.registers.preserved, optional)
            frame = target.frame(machine)
            frame.build()
        with stage("layout", function):
            lay_out(machine, optional)
        with stage("encode", function):
            Emitter(frame, target, self._file, self._pool, self._with_text).emit()
        machine.unlink()
