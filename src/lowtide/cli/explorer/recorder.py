"""Listen to a compile, and keep a history of each function that is wanted."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Final

from lowtide.cli.explorer.graph_listing import GraphLister, is_constant, name_of
from lowtide.cli.explorer.listing import Column, History, Language, ShownRemark, origin_of
from lowtide.cli.explorer.machine_listing import MachineLister
from lowtide.cli.explorer.source_listing import Definitions, llvm_effects, llvm_names, stg_bindings, text_column
from lowtide.codegen.pipeline import Job
from lowtide.driver.compilation import STG_SUFFIXES
from lowtide.frontends.cmm import program as cmm
from lowtide.frontends.cmm.expressions import Global, Local
from lowtide.frontends.cmm.printer import print_procedure
from lowtide.frontends.cmm.registers import ALWAYS_PASSED, WORDS
from lowtide.ir.graph import Block, Node, latest
from lowtide.ir.module import Function, Module
from lowtide.ir.monitor import Monitor, Remark
from lowtide.support.errors import Place
from lowtide.support.inputs import Input

_NOT_FOR_ASSEMBLY: Final = re.compile(r'["\\\x00-\x1f]')
_STG_REGISTERS: Final = [register.name for register in (*ALWAYS_PASSED, *WORDS)]


class _Recording:
    """One function's history, and what is needed to add to it."""

    def __init__(self, name: str) -> None:
        self.history = History(name)
        self.locals: dict[Local, str] = {}  # as the last column of Cmm has them
        self.effects: dict[cmm.Statement, str] = {}
        self.made: list[tuple[object, Node | Block]] = []  # by the reader, for each variable
        self.graph: GraphLister | None = None
        self.machine: MachineLister | None = None


class Recorder:
    def __init__(self, inputs: Sequence[Input], is_wanted: Callable[[str], bool], monitor: Monitor) -> None:
        self._inputs = {source.name: source for source in inputs}
        self._is_wanted = is_wanted
        self._recordings: dict[Function, _Recording] = {}
        self._procedures: dict[tuple[str, Place | None], _Recording] = {}  # until each has a function
        self._definitions = Definitions(inputs)
        self._bindings = cache(lambda name: stg_bindings(self._inputs[name]))
        self._also_after, self._also_remark = monitor.after, monitor.remark  # --verify and the like still work
        monitor.after, monitor.idle, monitor.remark = self._after, self._idle, self._remark
        monitor.show, monitor.naming = self._show, self._naming

    def histories(self) -> list[History]:
        return [recording.history for recording in self._recordings.values() if recording.history.columns]

    def on_linked(self, module: Module) -> None:
        """Spell as in a URL, from here on, each name that assembly text cannot hold."""
        for symbol in [*module.symbols.values(), *(x for f in module.functions() for x in f.labels.values())]:
            symbol.name = _spelt_for_assembly(symbol.name)
        for symbol in module.symbols.values():
            symbol.comdat = symbol.comdat and _spelt_for_assembly(symbol.comdat)

    def _recording(self, function: Function) -> _Recording | None:
        if function not in self._recordings and self._is_wanted(function.name):
            self._recordings[function] = self._procedures.get((function.name, function.place)) or _Recording(
                function.name
            )
        return self._recordings.get(function)

    # What the monitor tells.

    def _naming(self, function: Function, variable: object, made: Node | Block) -> None:
        if recording := self._recording(function):
            recording.made.append((variable, made))

    def _after(self, stage: str, function: Function) -> None:
        if self._also_after is not None:
            self._also_after(stage, function)
        recording = self._recording(function) if stage == "read" else self._recordings.get(function)
        if recording is None:
            return
        graph = function.body
        if recording.graph is None:
            recording.graph = GraphLister(graph)
            self._begin_graph(recording, function, recording.graph.unscheduled(stage))
        elif recording.graph.graph is not graph:  # the pass has put a new body in the old one's place
            recording.graph = GraphLister(graph)
            recording.history.add(replace(recording.graph.unscheduled(stage), renames=True))
        else:
            recording.history.add(recording.graph.unscheduled(stage))

    def _idle(self, stage: str, function: Function) -> None:
        if self._also_after is not None:
            self._also_after(stage, function)
        if recording := self._recordings.get(function):
            recording.history.idle.append(stage)

    def _remark(self, remark: Remark) -> None:
        if self._also_remark is not None:
            self._also_remark(remark)
        if recording := self._recordings.get(remark.function):
            name, column = "" if remark.at is None else name_of(remark.at), len(recording.history.columns) - 1
            recording.history.remarks.append(
                ShownRemark(
                    remark.pass_name, remark.subject, remark.done, remark.reason, origin_of(remark.line), name, column
                )
            )

    def _show(self, stage: str, made: object) -> None:
        if isinstance(made, cmm.Module):
            for procedure in made.procedures:
                if self._is_wanted(procedure.label):
                    self._add_cmm(stage, procedure, made)
        elif isinstance(made, Job) and (recording := self._recordings.get(made.machine.function)):
            if recording.machine is not None:
                recording.history.add(recording.machine.column(stage))
            elif recording.graph is not None:
                recording.history.add(recording.graph.scheduled(stage, made.schedule))
                recording.machine = MachineLister(made)

    # Before the graph.

    def _add_cmm(self, stage: str, procedure: cmm.Procedure, module: cmm.Module) -> None:
        recording = self._procedures.setdefault((procedure.label, procedure.place), _Recording(procedure.label))
        places = {statement: place for statement, origin in procedure.origins.items() if (place := origin())}
        recording.effects = {statement: _effect_name(place.line) for statement, place in places.items()}
        text, locals_, statements = print_procedure(procedure, module)
        lines = text.rstrip("\n").split("\n")
        labels = [line[:-1] for line in lines if line.endswith(":")]
        effects = {
            index: recording.effects[statement] for index, statement in statements.items() if statement in places
        }
        column = text_column(stage, "cmm", lines, {*locals_.values(), *labels, *_STG_REGISTERS}, effects)
        column.became = {name: [name] for name in (*_STG_REGISTERS, *effects.values())}
        earlier = [(name, local) for local, name in recording.locals.items()]
        if not recording.history.columns:
            earlier = [*((local.name, local) for local in procedure.locals), *procedure.aliases]
            self._add_cmm_source(recording, procedure, {name for name, _ in earlier}, set(effects.values()))
        for name, local in earlier:
            if name and local in locals_:
                column.became.setdefault(name, []).append(locals_[local])
        recording.history.add(column)
        recording.locals = locals_

    def _add_cmm_source(
        self, recording: _Recording, procedure: cmm.Procedure, names: set[str], effects: set[str]
    ) -> None:
        language: Language = "cmm"
        place = procedure.place
        text = [] if place is None or place.file.endswith(STG_SUFFIXES) else self._definitions.at(place)
        if text:
            names = {*names, *_STG_REGISTERS}
        else:
            language, (text, place) = "stg", self._stg_binding(re.sub(r"(\$\d+)?_info$", "", procedure.label))
        numbered = {} if place is None else {index: _effect_name(place.line + index) for index in range(len(text))}
        tied = {index: name for index, name in numbered.items() if name in effects}
        if text:
            recording.history.add(text_column("input", language, text, names - {"_"}, tied))

    def _stg_binding(self, symbol: str) -> tuple[list[str], Place | None]:
        for file in self._inputs:
            if file.endswith(STG_SUFFIXES) and symbol in self._bindings(file):
                return self._bindings(file)[symbol]
        return [], None

    def _begin_graph(self, recording: _Recording, function: Function, column: Column) -> None:
        text = [] if recording.history.columns or function.place is None else self._definitions.at(function.place)
        spellings: dict[object, str] = dict(
            (*llvm_names(text).items(), *recording.locals.items(), *recording.effects.items())
        )
        blocks: dict[str, Block] = {}
        for variable, made in recording.made:
            made = latest(made) if isinstance(made, Node) else made
            name = variable.name if isinstance(variable, Global) else spellings.get(variable)
            if name is not None:
                heirs = column.became.setdefault(name, [])
                if isinstance(made, Block):
                    blocks[name] = made
                if isinstance(made, Block) or not is_constant(made):
                    heirs.append(name_of(made))
        recording.made, column.renames = [], True
        if text and function.place is not None:
            nodes = llvm_effects(text, function.body.entry, blocks)
            named = {heir for heirs in column.became.values() for heir in heirs}
            effects = {n: _effect_name(function.place.line + n) for n, x in nodes.items() if name_of(x) not in named}
            column.became |= {name: [name_of(nodes[index])] for index, name in effects.items()}
            recording.history.add(text_column("input", "llvm", text, column.became, effects))
        recording.history.add(column)


def _effect_name(line: int) -> str:
    """The name of the calls, stores and branches on a line of the input. No value can have it."""
    return f"line {line}"


def _spelt_for_assembly(name: str) -> str:
    return _NOT_FOR_ASSEMBLY.sub(lambda match: f"%{ord(match[0]):02X}", name)
