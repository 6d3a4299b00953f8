"""Write a finished function into the object file, with its jump tables, unwind directives and source lines."""

from typing import TYPE_CHECKING, Final

from lowtide.codegen import machine as m
from lowtide.codegen.data import data_items
from lowtide.codegen.exception_table import ExceptionTable
from lowtide.codegen.frame import Frame
from lowtide.codegen.machine import Instr, JumpTable, MachineBlock
from lowtide.codegen.pool import Pool, name_of, section_suffix
from lowtide.codegen.target import Target
from lowtide.codegen.transcript import Transcript
from lowtide.ir.attributes import SourceLine
from lowtide.ir.requests import BRANCH_TARGETS
from lowtide.ir.symbols import Data
from lowtide.objects import model
from lowtide.objects.dwarf import start_label
from lowtide.objects.model import Code, Item, Label, ObjectFile, SectionKind
from lowtide.objects.relax import BranchLabel, joined, relax, with_chosen_forms

if TYPE_CHECKING:
    from lowtide.codegen.debugging.description import Description
    from lowtide.codegen.debugging.values import ValueTracker
    from lowtide.objects.debug_entries import Entry

PREFIX_ALIGNMENT: Final = 8


def is_inverted(block: MachineBlock, following: MachineBlock | None) -> bool:
    """Whether the branch that ends a block is taken to its second successor."""
    return block.succs[0] is following or (block.succs[1] is not following and block.chances[0] < 0.5)


def _indirect_targets(blocks: list[MachineBlock]) -> set[MachineBlock]:
    """The blocks that a jump table, a computed goto or the unwinder may enter."""
    targets = set()
    for block in blocks:
        if block.labels or block.clauses is not None:
            targets.add(block)
        if block.instrs[-1].table is not None:
            targets.update(block.succs)
    return targets


def _prefix_items(prefix: Data | None, is_aligned: bool = True) -> list[Item]:
    if prefix is None:
        return []
    if not is_aligned:
        return data_items(prefix, len(prefix.content))
    padding = -len(prefix.content) % PREFIX_ALIGNMENT  # so that the code after it is aligned
    return [
        model.Align(PREFIX_ALIGNMENT),
        *([model.Zeros(padding)] if padding else []),
        *data_items(prefix, len(prefix.content)),
    ]


class Emitter:
    def __init__(
        self, frame: Frame, target: Target, file: ObjectFile, pool: Pool, with_text: bool, transcript: Transcript | None
    ) -> None:
        self._transcript = transcript
        self._frame = frame
        self._machine = frame.machine
        self._function = frame.machine.function
        self._target = target
        self._file = file
        self._pool = pool
        self._with_text = with_text
        self._marks_targets = BRANCH_TARGETS in self._function.attributes
        self._items: list[Item] = []
        self._code = Code()  # the latest run
        self._label_stem = self._local("B")
        self._statements = 0  # of inline assembly, so far
        self._line = self._function.source_line
        self._is_in_prologue = True
        self._description: Description | None = None
        self._name = name_of(self._function)
        self._exceptions = ExceptionTable(frame.machine, start_label(self._name))

    def emit(self, values: "ValueTracker | None") -> "Entry | None":
        """Write the function, and give its entry for a debugger if it has source lines."""
        self._frame.after_layout()
        if self._line is not None:
            from lowtide.codegen.debugging.description import Description

            self._description = Description(values, self._frame, self._items, start_label(self._name))
        function, blocks, items = self._function, self._machine.blocks, self._items
        start = model.ProcedureStart(self._name)
        placed = {label for block in blocks for label in block.labels} if function.labels else set()
        items += [*_prefix_items(function.prefix), Label(self._name), Label(start_label(self._name)), start]
        items += [Label(name_of(label)) for label in function.labels.values() if label not in placed]
        if self._line is not None:
            items.append(model.Line(self._line))
        if self._frame.uses_spill_area:  # STG code is jumped to, so an unwinder must not look for its caller
            items.append(model.Unwind("undefined", (self._file.machine.return_address,)))
        if "nocf_check" not in function.attributes:
            self._mark_branch_target(of_call=True)
        has_frame = False
        indirect_targets = _indirect_targets(blocks)
        for block, following in zip(blocks, [*blocks[1:], None], strict=True):
            if block.labels and block.prefix is not None:
                items += _prefix_items(block.prefix, is_aligned=self._file.machine.code_unit > 1)
            elif block.aligned:
                items.append(model.Align(self._target.loop_alignment))
            if block in indirect_targets:
                items += [Label(self._label(block)), *[Label(name_of(label)) for label in block.labels]]
            elif block.preds:
                items.append(BranchLabel(self._label(block)))
            if block.entered_with_frame != has_frame:
                items += self._frame.unwind_state(block.entered_with_frame)
            if self._marks_targets and block in indirect_targets:
                self._mark_branch_target(of_call=False)
            self._block(block, following)
            has_frame = block.has_frame
        if function.personality is not None and any(block.clauses for block in blocks):
            label_of = self._pool.pointer if self._file.format.points_at_personality else name_of
            start.personality, start.exception_table = label_of(function.personality), self._local("X")
            items.append(Label(self._local("E")))
            table = self._exceptions.items(self._local("E"), self._pool)
            self._section(SectionKind.EXCEPTION_TABLES).items += [Label(self._local("X")), *table]
        entry = None if self._description is None else self._description.finish()
        items.append(model.ProcedureEnd(self._name))
        section = self._section(SectionKind.CODE, function.section)
        loops = self._target.loop_alignment if any(block.aligned for block in blocks) else 1
        aligned_data = PREFIX_ALIGNMENT if function.prefix is not None or function.labels else 1
        entry_alignment = self._target.function_alignment if function.prefix is None else 1  # which data would undo
        section.align(max(function.alignment, entry_alignment, loops, aligned_data))
        relax(items)
        section.items += with_chosen_forms(items) if self._with_text else joined(items, self._file.machine)
        if self._transcript is not None:
            self._transcript.items = items
        return entry

    def _section(self, kind: SectionKind, named: str | None = None) -> model.Section:
        """The section for part of this function. If the linker can drop the function, it drops that too."""
        group = self._function.comdat
        return (
            self._file.named_section(named, kind, group)
            if named
            else self._file.section(kind, section_suffix(self._function), group)
        )

    def _local(self, kind: str) -> str:
        return f".L{kind}{self._machine.number}"

    def _label(self, block: MachineBlock) -> str:
        return f"{self._label_stem}_{block.id}"

    def _block(self, block: MachineBlock, following: MachineBlock | None) -> None:
        last = block.instrs[-1]
        if self._description is not None:
            self._description.enter(block)
        self._instructions(block.instrs[:-1])
        if last.form.is_branch:
            if last.line is not None or self._description is not None:
                self._mark_line(last)
            inverted = is_inverted(block, following)
            self._branch(last, inverted, block.succs[inverted])
            self._go_to(block.succs[not inverted], following)
        elif last.form is m.JUMP:
            if self._description is not None and block.succs[0] is not following:
                self._mark_line(last)
            self._go_to(block.succs[0], following)
        elif last.form.is_call:
            self._invoke(block, last)
            self._go_to(block.succs[0], following)
        elif isinstance(last.form, m.TextForm):
            self._assembly(last.form, last, block.succs)
            self._go_to(block.succs[0], following)
        elif last.form is m.STOP:
            if following is None or block.clauses is not None:  # a return address must lie within its function
                self._instructions([self._target.trap()])
        else:
            self._instructions([last])
            if last.table is not None:
                self._jump_table(last.table, block)
        if block.restores_unwind_state:
            self._items.append(model.Unwind("restore_state"))

    def _go_to(self, succ: MachineBlock, following: MachineBlock | None) -> None:
        if succ is following:
            return
        is_never_taken = following is not None and succ.instrs[0].form is m.STOP  # as after a call that only throws
        if not is_never_taken:
            self._branch(None, False, succ)

    def _branch(self, test: Instr | None, inverted: bool, succ: MachineBlock) -> None:
        self._items.append(self._target.branch(test, inverted, self._label(succ), self._with_text))
        if self._transcript is not None:
            self._transcript.tests[self._items[-1]] = test, inverted

    def _invoke(self, block: MachineBlock, call: Instr) -> None:
        begin, end, pad = f"{self._label(block)}_call", f"{self._label(block)}_return", block.succs[1]
        self._items.append(Label(begin))
        self._instructions([call])
        self._items.append(Label(end))
        assert pad.clauses is not None
        self._exceptions.add_invoke(begin, end, self._label(pad), pad.clauses)

    def _jump_table(self, table: JumpTable, block: MachineBlock) -> None:
        section = self._section(SectionKind.READ_ONLY)
        section.align(4)
        section.items.append(Label(table.name))
        section.items += [model.Word(4, self._label(block.succs[index]), 0, table.name) for index in table.entries]

    def _mark_branch_target(self, of_call: bool) -> None:
        if self._marks_targets:
            self._instructions(self._target.branch_target(of_call))

    def _mark_line(self, instr: Instr) -> None:
        if self._description is not None:
            self._description.before(instr)
        line = instr.line
        if line is None:
            return
        ends_prologue = self._is_in_prologue and line != self._function.source_line
        if ends_prologue or self._line is None or line[:3] != self._line[:3]:
            self._line, self._is_in_prologue = SourceLine(line.file, line.line, line.column), False
            self._items.append(model.Line(self._line, ends_prologue))

    def _assembly(self, form: m.TextForm, instr: Instr, succs: list[MachineBlock]) -> None:
        self._mark_line(instr)
        self._statements += 1
        number, labels = f"{self._machine.number + 1}{self._statements:07}", list(map(self._label, succs))
        self._items.append(form.fill(instr, self._frame.locate, labels, number, self._function.attributes))

    def _instructions(self, instrs: list[Instr]) -> None:
        items, has_assembly = self._items, self._machine.has_assembly
        is_watched = self._with_text or self._transcript is not None or self._machine.calls_setjmp
        for instr in instrs:
            if instr.unwind is not None:
                items.append(instr.unwind)
            elif has_assembly and isinstance(instr.form, m.TextForm):
                self._assembly(instr.form, instr, [])
            else:
                if instr.line is not None or self._description is not None:
                    self._mark_line(instr)
                if items[-1] is not self._code:
                    self._code = Code()
                    items.append(self._code)
                self._target.encode(instr, self._code)
                if is_watched:
                    self._after(instr)

    def _after(self, instr: Instr) -> None:
        if self._with_text:
            self._code.lines += self._target.text(instr)
        if self._transcript is not None:
            self._transcript.instructions.setdefault(self._code, []).append(instr)
        if instr.form.is_call and self._machine.calls_setjmp:  # `longjmp` comes back by an indirect jump
            self._mark_branch_target(of_call=False)
