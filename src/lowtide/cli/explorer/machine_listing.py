"""List machine code, from selection to assembly, with the nodes that each instruction came from.

Note [Stamps]
Every stage of the code generator hands an instruction's source line on to whatever replaces it, and none lets
it affect the code. So a watched function's lines are replaced by stamps: first each node's number, and after
selection each instruction's own. The compiler thus keeps no record for the explorer's sake.
"""

from collections import Counter
from typing import Final, NamedTuple

from lowtide.cli.explorer.graph_listing import is_constant, name_of
from lowtide.cli.explorer.listing import Column, Kind, Line, Range, label_line, origin_of
from lowtide.cli.explorer.locations import LiveLocations, Operands, Selected
from lowtide.codegen import machine as m
from lowtide.codegen.machine import FIRST_VIRTUAL, Address, Instr, MachineBlock
from lowtide.codegen.pipeline import Job
from lowtide.frontends.llvm.spelling import named, words
from lowtide.ir import ops
from lowtide.ir.attributes import SourceLine
from lowtide.ir.graph import Node
from lowtide.objects import model

_STAMP: Final = "\0"  # the file of a stamp


class _Facts(NamedTuple):
    """What is known of a stamped instruction."""

    form: m.Form
    operands: Operands
    nodes: tuple[str, ...] = ()  # the one that it was selected for, and those that were folded into that
    origin: str = ""
    kind: Kind = ""


class MachineLister:
    """Lists one function's machine code after each stage. Make it between scheduling and selection."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._machine = job.machine
        schedule, job.values, job.graph.debug = job.schedule, None, None  # the lines are about to be stamps
        self._nodes = {node.id: node for node in job.graph.params}
        for block in schedule.dominators.order:
            self._nodes |= {node.id: node for node in (*block.phis, *schedule.order[block.id], block.terminator)}
        self._origins = {node: origin_of(node.line) for node in self._nodes.values()}
        for node in self._origins:
            node.line = SourceLine(_STAMP, node.id, 0)
        self._labels: dict[MachineBlock, str] = {}
        self._slots: dict[int, int] = {}  # their numbers in the listings
        self._facts: list[_Facts] = []
        self._selected = Selected()
        self._repeats: Counter[str] = Counter()

    def column(self, stage: str) -> Column:
        self._repeats.clear()
        if stage == "encode":
            return Column("assembly", "assembly", self._assembly(), self._successors())
        column = Column(stage, "machine", [])
        if stage == "select":
            self._note_selection()
        elif stage == "allocate":
            self._note_allocation(column)
        for block in self._machine.blocks:
            column.lines.append(label_line(self._label(block), _weight(block)))
            column.lines += [self._line(instr, block, stage == "select") for instr in block.instrs]
        column.successors = self._successors()
        if stage == "layout":  # encoding says an instruction's line only if it differs from the last
            for instr in [instr for block in self._machine.blocks for instr in block.instrs]:
                self._stamp(instr, self._facts[_number(instr)])
        return column

    def _label(self, block: MachineBlock) -> str:
        return self._labels.get(block) or repr(block)

    def _successors(self) -> dict[str, list[str]]:
        return {self._label(block): list(map(self._label, block.succs)) for block in self._machine.blocks}

    def _stamp(self, instr: Instr, facts: _Facts) -> None:
        instr.line = SourceLine(_STAMP, len(self._facts), 0)
        self._facts.append(facts)

    # What the instructions stand for.

    def _note_selection(self) -> None:
        blocks, registers = self._machine.blocks, self._job.registers
        self._labels = dict(zip(blocks, map(name_of, self._job.schedule.dominators.order), strict=True))
        roots = {i: self._nodes[i.line.line] for block in blocks for i in block.instrs if i.line is not None}
        written = {register for block in blocks for instr in block.instrs for register in instr.defs}
        held = {node: registers[id_] for id_, node in self._nodes.items() if registers[id_] >= FIRST_VIRTUAL}
        computed = {node for node, register in held.items() if register in written}
        results = {root: instr.defs[0] for instr, root in roots.items() if instr.defs and root in held}
        names = {register: name_of(node) for node, register in (results | {n: held[n] for n in computed}).items()}
        computed.update(roots.values())
        for block in blocks:
            for instr, operands in zip(block.instrs, self._selected.note(block, names), strict=True):
                root = roots.get(instr)
                nodes, origin = ((), "") if root is None else (_with_folded(root, computed), self._origins[root])
                self._stamp(instr, _Facts(instr.form, operands, nodes, origin))

    def _note_allocation(self, column: Column) -> None:
        known = {
            instr: facts.operands
            for block in self._machine.blocks
            for instr in block.instrs
            if instr.line is not None and (facts := self._facts[instr.line.line]).form is instr.form
        }
        registers = self._job.target.registers
        order = [register for bank in (*registers.order, registers.spare) for register in bank]
        locations = LiveLocations(self._machine, self._selected, known, set(order))
        for instr, operands in locations.inferred.items():
            origin = "" if instr.line is None else self._facts[instr.line.line].origin
            self._stamp(instr, _Facts(instr.form, operands, (), origin))
        defined = {name for operands in (*known.values(), *locations.inferred.values()) for name in operands.defs}
        coalesced = self._selected.coalesced(defined)
        for instr in (*known, *locations.inferred):
            facts = self._facts[_number(instr)]
            phis = [phi for name in facts.operands.defs for phi in coalesced.get(name, [])]
            self._facts[_number(instr)] = facts._replace(nodes=(*facts.nodes, *phis), kind=_traffic(instr))
        used = {stretch.location for stretch in locations.stretches}
        lanes = {x: n for n, x in enumerate([r for r in order if r in used] + sorted(used.difference(order)))}
        column.lanes = list(map(self._location, lanes))
        column.ranges = [Range(lanes[at], first, last, name) for at, first, last, name in locations.stretches]

    # Lines.

    def _stamped(self, text: str, number: int, targets: list[str], form: str = "") -> Line:
        facts, key = self._facts[number], f"{form}{number}"
        self._repeats[key] += 1
        defines = tuple(dict.fromkeys(filter(None, (*facts.operands.defs, *facts.nodes))))
        uses = tuple(dict.fromkeys(filter(None, (*facts.operands.uses, *targets))))
        return Line(text, f"{key}.{self._repeats[key]}", defines, uses, facts.kind, facts.origin)

    def _line(self, instr: Instr, block: MachineBlock, is_virtual: bool) -> Line:
        if instr.line is None:
            self._stamp(instr, _Facts(instr.form, Operands((), ())))
        facts = self._facts[_number(instr)]
        has_lost_its_slot = bool(facts.kind) and not _traffic(instr)
        if has_lost_its_slot and instr.address is None:  # a later stage has made it a plain move
            self._stamp(instr, facts._replace(kind=""))
        is_same = facts.form is instr.form and not has_lost_its_slot
        defs = self._operands(instr.defs, facts.operands.defs if is_same else (), is_virtual)
        uses = self._operands(instr.uses, facts.operands.uses if is_same else (), is_virtual)
        if instr.address is not None:
            uses = _with_address(uses, instr.address)
        if instr.immediate or (instr.form.is_constant and not uses):
            uses.append(str(instr.immediate))
        if instr.unwind is not None:
            uses += [instr.unwind.directive, *map(str, instr.unwind.operands)]
        targets = list(map(self._label, block.succs)) if instr is block.instrs[-1] else []
        name = instr.form.name + (f".{8 * instr.size}" if instr.size != 8 else "")
        text = words(", ".join(defs), "=" if defs else "", name, instr.condition, ", ".join(uses + targets))
        return self._stamped(text, _number(instr), targets, f"{instr.form} ")

    def _operands(self, locations: list[int], names: tuple[str, ...], is_virtual: bool) -> list[str]:
        pairs = zip(locations, names if len(names) == len(locations) else [""] * len(locations), strict=True)
        return [
            name if is_virtual and at >= FIRST_VIRTUAL else (f"{name}:" if name else "") + self._location(at)
            for at, name in pairs
        ]

    def _location(self, location: int) -> str:
        if location >= FIRST_VIRTUAL:
            return f"slot{self._slots.setdefault(location, len(self._slots))}"
        return self._job.target.register_name(location)

    def _assembly(self) -> list[Line]:
        """List the labels and instructions of the assembly text, without directives or data."""
        blocks = {f".LB{self._machine.number}_{block.id}": self._label(block) for block in self._machine.blocks}
        lines: list[Line] = []
        stamp = None
        for section in self._job.file.sections.values():
            for item in section.items if section.kind is model.SectionKind.CODE else []:
                if isinstance(item, model.Line) and item.source.file == _STAMP:
                    stamp = item.source.line
                elif isinstance(item, model.Label) and (item.name in blocks or not lines):
                    label = blocks.get(item.name) or self._label(self._machine.blocks[0])
                    lines.append(label_line(label)._replace(text=f"{item.name}:  ; {label}"))
                elif isinstance(item, model.Code):
                    for text in item.lines:
                        targets = [blocks[word] for word in text.split()[-1:] if word in blocks]
                        unstamped = Line(text, f"a{len(lines)}", (), tuple(targets))
                        lines.append(unstamped if stamp is None else self._stamped(text, stamp, targets))
                    stamp = None
        return lines


def _number(instr: Instr) -> int:
    assert instr.line is not None and instr.line.file == _STAMP
    return instr.line.line


def _with_folded(root: Node, computed: set[Node]) -> tuple[str, ...]:
    nodes = {root: None}
    pending = [root]
    for node in pending:
        for operand in node.inputs:
            if operand not in computed and operand not in nodes and not is_constant(operand) and operand.op != ops.PHI:
                nodes[operand] = None
                pending.append(operand)
    return tuple(map(name_of, nodes))


def _traffic(instr: Instr) -> Kind:
    if any(location >= FIRST_VIRTUAL for location in instr.defs):
        return "spill"
    return "reload" if any(location >= FIRST_VIRTUAL for location in instr.uses) else ""


def _weight(block: MachineBlock) -> str:
    return f"runs {block.frequency:.3g}×" + (f", in loop {block.loop_depth} deep" if block.loop_depth else "")


def _with_address(uses: list[str], address: Address) -> list[str]:
    """Replace the last operands, which are an address's registers, with the text of that address."""
    split = len(uses) - address.has_base - bool(address.scale)
    terms = [] if address.frame is None else ["frame"]
    if address.symbol:
        terms.append(named("@", address.symbol))
    terms += uses[split:]
    if address.scale > 1:
        terms[-1] += f"*{address.scale}"
    offset = f" {'-' if address.offset < 0 else '+'} {abs(address.offset)}" if address.offset else ""
    return [*uses[:split], f"[{' + '.join(terms) or 0}{offset}]"]
