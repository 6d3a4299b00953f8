"""Follow the values of a function's variables from the graph to registers and spill slots.

The allocated code is run symbolically, so a value is found wherever it is on every path, even after its last use.
"""

from typing import Final, NamedTuple

from lowtide.analysis.dataflow import solve
from lowtide.codegen import machine as m
from lowtide.codegen.allocation.checker import State, Where
from lowtide.codegen.convention import place_of_parameter
from lowtide.codegen.machine import FIRST_VIRTUAL, FrameObject, Instr, MachineBlock, MachineFunction
from lowtide.codegen.pool import name_of
from lowtide.codegen.schedule import Schedule
from lowtide.codegen.select import Selector
from lowtide.debugging.table import Binding, Bindings, LexicalScope, Piece, Point, scope_of, table_of
from lowtide.ir import ops
from lowtide.ir.attributes import SourceLine
from lowtide.ir.graph import Block, Graph, Node, latest
from lowtide.ir.module import Function
from lowtide.ir.symbols import Variable
from lowtide.ir.types import Type

NOWHERE: Final[frozenset[int]] = frozenset()


class Source(NamedTuple):
    """One way to a piece's contents: some steps from a virtual register, a constant, a symbol or part of the frame."""

    register: int | None
    constant: int
    frame: FrameObject | None
    type: Type
    steps: bytes
    in_memory: bool
    symbol: str = ""


Place = tuple[Source, frozenset[int]]  # with the registers and spill slots that hold its virtual register


class Snapshot:
    """The variables at one instruction. See Note [Snapshots]."""

    __slots__ = ("is_out_of_order", "places", "scope", "state")

    def __init__(self, scope: LexicalScope, state: tuple[Bindings, ...], places: dict[Piece, Place]) -> None:
        self.scope = scope
        self.state = state
        self.places = places
        self.is_out_of_order = False  # memory may not be as it is at its line in the source


def snapshot_of(line: SourceLine | None) -> Snapshot | None:
    context = None if line is None else line.context
    return context if isinstance(context, Snapshot) else None


def _with(line: SourceLine, snapshot: Snapshot) -> SourceLine:
    return SourceLine(line.file, line.line, line.column, snapshot)


def forget_places(block: MachineBlock) -> None:
    """Say of no variable where it is in a block that now stands for another too."""
    for instr in block.instrs:
        if instr.line is not None and (snapshot := snapshot_of(instr.line)) is not None:
            instr.line = _with(instr.line, Snapshot(snapshot.scope, (), {}))


class ValueTracker:
    """Goes with one function through the code generator, whose stages call its methods in turn."""

    def __init__(self, graph: Graph, machine: MachineFunction, is_optimised: bool) -> None:
        self.table = table_of(graph)
        self.homes: dict[Piece, Source] = {}  # those that lie in the frame, and can be shown at every instruction
        self._machine = machine
        self._is_optimised = is_optimised
        self._has_moved_lines = False
        self._registers: dict[Node, list[int]] = {}
        self._frame_objects: dict[Node, FrameObject] = {}
        self._zero_register = -1
        self._phis: dict[MachineBlock, set[int]] = {}  # for a block, those whose next values it makes
        self._unused_parameters: Where = {}
        self._wanted: dict[Snapshot, list[tuple[Piece, list[Source]]]] = {}
        self._sources: dict[Binding, list[Source]] = {}
        self._followed: set[int] = set()
        self._before: dict[Instr, tuple[list[int], list[int]]] = {}
        for block in graph.blocks:
            for node in (*block.body, block.terminator):
                node.line = self._stamp(node.line, self.table.points.get(node))

    def _stamp(self, line: SourceLine | None, point: Point | None) -> SourceLine | None:
        if line is None:
            return None
        state = () if point is None else point.state
        return _with(line, Snapshot(scope_of(line) or self.table.scope, state, {}))

    def stamp_floating_nodes(self, schedule: Schedule) -> None:
        """Give each floating node its own line. On the line of the node that it leads up to, it is part of that one.

        So is one that has been hoisted out of a loop, which might never have reached it.
        """
        for block in schedule.graph.blocks:
            following, next_effect, hoisted = block.terminator.line, block.terminator, set[Node]()
            for node in reversed(schedule.order[block.id]):
                point = None if node.pinned else self.table.points.get(schedule.originals.get(node, node))
                if not node.pinned and all(x in hoisted or _is_deeper(x, block, schedule) for x in node.uses):
                    hoisted.add(node)
                    point = None if point is None or point.in_loop else point
                line = node.line if node.pinned else None if point is None else self._stamp(point.line, point)
                if not node.pinned and (line is None or _is_same_line(line, following)):
                    line = following
                elif point is not None and point.follower is not next_effect and self._is_optimised:
                    self._note_moved(line)
                node.line = following = line
                next_effect = node if ops.TRAITS[node.op] & ops.EFFECT else next_effect

    def _note_moved(self, line: SourceLine | None) -> None:
        if (snapshot := snapshot_of(line)) is not None:
            snapshot.is_out_of_order = self._has_moved_lines = True

    def note_selection(self, selector: Selector, aliases: dict[int, int]) -> None:
        """Find the virtual register of each value. An unused parameter gets a name, which is negative."""
        schedule, self._zero_register = selector.schedule, selector.zero_register
        graph, self._frame_objects = schedule.graph, dict(selector.frame_objects)
        self._frame_objects |= {slot: self._machine.incoming for slot in graph.slots if slot.flags & ops.INCOMING}
        nodes = [node for block in graph.blocks for node in (*block.phis, *schedule.order[block.id])]
        for node in (*graph.params, *nodes):
            if register := selector.registers[node.id]:
                name = aliases.get(register, register)
                self._registers.setdefault(schedule.originals.get(node, node), []).append(name)
            elif node.op == ops.PARAM:
                self._registers[node] = [~node.id]
                self._unused_parameters[~node.id] = frozenset([place_of_parameter(node).register])
        for block, new in zip(schedule.dominators.order, self._machine.blocks, strict=True):
            if phis := {selector.registers[phi.id] for succ in block.succs for phi in succ.phis}:
                self._phis[new] = phis

    def before_allocation(self) -> None:
        """Note the virtual registers that matter, before they are renamed: the variables', and those copied to them."""
        for piece, home in [] if self._has_moved_lines else self.table.homes.items():
            for source in [source for source in self._sources_of(home) if source.frame is not None]:
                self.homes.setdefault(piece, source)
        elsewhere = Bindings({piece: home for piece, home in self.table.homes.items() if piece not in self.homes})
        shared: dict[tuple[object, ...], list[tuple[Piece, list[Source]]]] = {}
        copied_from: dict[int, list[int]] = {}
        for instr in [instr for block in self._machine.blocks for instr in block.instrs]:
            self._before[instr] = list(instr.defs), list(instr.uses) if instr.form is m.PARALLEL else []
            for to, source_name in zip(*self._before[instr], strict=False):
                copied_from.setdefault(to, []).append(source_name)
            if (snapshot := snapshot_of(instr.line)) is not None and snapshot not in self._wanted:
                key = snapshot.scope, snapshot.is_out_of_order, *snapshot.state
                if key not in shared:
                    shared[key] = self._visible(snapshot, elsewhere)
                self._wanted[snapshot] = shared[key]
        names = [x.register for sources in self._sources.values() for x in sources if x.register is not None]
        for name in names:  # which grows
            if name not in self._followed:
                self._followed.add(name)
                names += copied_from.get(name, []) if name >= FIRST_VIRTUAL else []

    def _visible(self, snapshot: Snapshot, homes: Bindings) -> list[tuple[Piece, list[Source]]]:
        scopes, state = set(snapshot.scope.outwards()), (homes, *snapshot.state)
        pieces = {piece: binding for each in state for piece, binding in each.of.items() if piece.scope in scopes}
        if snapshot.is_out_of_order:
            pieces = {piece: binding for piece, binding in pieces.items() if not binding.in_memory}
        return [(piece, sources) for piece, binding in pieces.items() if (sources := self._sources_of(binding))]

    def _sources_of(self, binding: Binding) -> list[Source]:
        """The ways to what a binding gives, the most direct first."""
        if binding in self._sources:
            return self._sources[binding]
        sources = self._sources[binding] = []
        steps, in_memory = binding.steps, binding.in_memory
        for value in [] if in_memory and binding.value.is_stale else binding.value.derivation():
            node = None if value.node is None else latest(value.node)
            if node is not None and (node.op == ops.CONST or node in self._frame_objects):
                sources.append(Source(None, node.value, self._frame_objects.get(node), node.type, steps, in_memory))
            elif node is not None and node.op == ops.ADDRESS:
                if (
                    isinstance(node.symbol, (Variable, Function))
                    and node.symbol.is_defined
                    and not node.symbol.thread_local
                ):
                    sources.append(Source(None, 0, None, node.type, steps, in_memory, name_of(node.symbol)))
            elif node is not None:
                sources += [
                    Source(name, 0, None, node.type, steps, in_memory) for name in self._registers.get(node, [])
                ]
            steps = value.steps + steps
        return sources

    def after_allocation(self) -> None:
        """Give each instruction a snapshot of where the variables are. The parallel moves must still be there."""
        blocks, first_line = self._machine.blocks, self._machine.function.source_line
        at_start = solve(blocks, {blocks[0]: self._unused_parameters}, self._flow, _meet) if self._followed else {}
        for block in blocks:
            self._stamp_block(block, State(at_start.get(block, {})), first_line if block is blocks[0] else None)

    def _flow(self, block: MachineBlock, where: Where) -> list[tuple[MachineBlock, Where]]:
        state = State(where)
        for instr in block.instrs:
            self._run(instr, state)
        at_end = {name: held for name, held in state.where.items() if held and not 0 <= name < FIRST_VIRTUAL}
        return [(succ, at_end) for succ in block.succs]

    def _run(self, instr: Instr, state: State) -> None:
        defs, uses = self._before.get(instr) or ([], [])
        if instr.form is m.COPY:
            state.overwrite(instr.defs[0], self._copied(instr, state))
            for location in instr.clobbers:
                state.overwrite(location, [])
            return
        if instr.form is m.PARALLEL:  # its copies came just before it
            held = [state.where.get(use, NOWHERE) for use in uses]
        else:
            for location in (*instr.clobbers, *instr.defs):
                state.overwrite(location, [])
            held = [frozenset(instr.defs[index : index + 1]) for index in range(len(defs))]
        for name, locations in zip(defs, held, strict=True):
            if name in self._followed:
                state.define(name, locations)

    def _copied(self, copy: Instr, state: State) -> list[int]:
        """The values that a copy carries whole."""
        source, classes = copy.uses[0], self._machine.classes
        size = min([copy.size, *[classes[end].size for end in (source, copy.defs[0]) if end >= FIRST_VIRTUAL]])
        names = [name for name in state.names_in(source) if name < 0 or classes[name].size <= size]
        return [*names, source] if source == self._zero_register else names

    def _stamp_block(self, block: MachineBlock, state: State, line: SourceLine | None) -> None:
        """An instruction with no line, as spill code has none, is part of the one before, or else of the one after."""
        line = line or next((instr.line for instr in block.instrs if instr.line is not None), None)
        phis, ahead = self._phis.get(block, set()), set[int]()  # the latter already hold the next trip's values
        places: dict[Piece, Place] = {}
        for instr in block.instrs:
            line = instr.line or line
            if line is not None and (snapshot := snapshot_of(line)) is not None:
                found = _places(self._wanted.get(snapshot, []), state.where, ahead)
                places = places if found == places else found
                instr.line = _with(line, Snapshot(snapshot.scope, (), places))
            if self._followed:
                self._run(instr, state)
                ahead |= phis.intersection(self._before[instr][0]) if instr in self._before else NOWHERE


def _is_deeper(user: Node, block: Block, schedule: Schedule) -> bool:
    return schedule.loops.depth(user.block) > schedule.loops.depth(block)


def _is_same_line(line: SourceLine, other: SourceLine | None) -> bool:
    mine, theirs = snapshot_of(line), snapshot_of(other)
    if other is None or mine is None or theirs is None:
        return False
    return line[:2] == other[:2] and mine.scope is theirs.scope


def _meet(first: Where, second: Where) -> Where:
    return {name: both for name, held in first.items() if (both := held & second.get(name, NOWHERE))}


def _places(wanted: list[tuple[Piece, list[Source]]], where: Where, ahead: set[int]) -> dict[Piece, Place]:
    places: dict[Piece, Place] = {}
    for piece, sources in wanted:
        for source in sources:
            name = source.register
            held = NOWHERE if name is None or name in ahead else where.get(name, NOWHERE)
            if held or name is None:
                places[piece] = source, held
                break
    return places
