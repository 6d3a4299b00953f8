"""Read one body from its templates: survey its lines, choose its variables, and build its blocks."""

from lowtide.analysis.dominators import dominators_of
from lowtide.frontends.llvm.locals import Locals
from lowtide.frontends.llvm.scope import Scope
from lowtide.frontends.llvm.templates.library import Library
from lowtide.frontends.llvm.templates.lines import Lines
from lowtide.frontends.llvm.templates.outline import Outline, Stretch
from lowtide.frontends.llvm.templates.replay import Replayer
from lowtide.frontends.llvm.templates.tracing import decisive
from lowtide.frontends.llvm.templates.variables import Slot, affordable
from lowtide.frontends.llvm.tokens import Statement, Tokens
from lowtide.ir.module import Function
from lowtide.opt.ssa import Renamer
from lowtide.support.errors import InputError


class TemplateReader:
    """Reads the bodies of one module. If it `promotes`, it makes SSA variables of their simple slots."""

    def __init__(self, scope: Scope, promotes: bool) -> None:
        self._scope = scope
        self._promotes = promotes
        self._is_described = "!dbg" in scope.source.text
        self._libraries: dict[frozenset[str], Library] = {}  # by a function's attributes, and by the decisive ones

    def read(self, function: Function, statement: Statement, start: int, parameters: list[str | None]) -> Locals | None:
        """Give a function the body that starts after its brace, or give None if that is for the general parser."""
        source = self._scope.source
        end = source.text.rfind("\n}", start, statement.end)
        if end < 0 or Tokens(source, Statement("", end + 2, statement.end)).peek():
            return None
        try:
            return self._read(function, statement, Lines(source, start, end, self._is_described), parameters)
        except InputError:
            return None

    def _read(self, function: Function, statement: Statement, lines: Lines, parameters: list[str | None]) -> Locals:
        body = Replayer(self._scope, function, lines.names)
        body.begin(statement, parameters)
        outline = Outline(body, self._promotes and "optnone" not in function.attributes)
        self._library(function.attributes).survey(lines, function, outline)
        slots = _choose_variables(body, outline)
        stretches = _order_blocks(body, outline)
        names = body.locals
        if body.records is None:
            for stretch in stretches:
                _build(body, stretch)
            _finish(body)
            body.end()
        else:
            from lowtide.frontends.llvm.templates.debugging import DescribedBody

            described = DescribedBody(body, body.records, lines, slots)
            for stretch in stretches:
                described.build(stretch)
            _finish(body)
            described.end()
        for slot in outline.slots:
            slot.fields.clear()  # they name it too, and the cyclic collector is paused
        return names

    def _library(self, attributes: frozenset[str]) -> Library:
        if attributes not in self._libraries:
            key = decisive(attributes)
            self._libraries[attributes] = self._libraries[key] = self._libraries.get(key) or Library(self._scope, key)
        return self._libraries[attributes]


def _choose_variables(body: Replayer, outline: Outline) -> list[Slot]:
    """Choose the slots that are never to be made, and leave only their fields in the parser's table."""
    if not outline.slots:
        return []
    for name in body.fields.keys() & outline.other_names:
        body.fields[name].slot.stays = True
    slots = [slot for slot in outline.slots if not slot.stays and slot.has_separate_fields()]
    if slots and len(outline.stretches) > 1:
        slots = affordable(slots, dominators_of(body.graph))
    if len(slots) < len(outline.slots):
        chosen = set(slots)
        body.fields = {name: field for name, field in body.fields.items() if field.slot in chosen}
    return slots


def _order_blocks(body: Replayer, outline: Outline) -> list[Stretch]:
    """The order to build the blocks in. With variables, each must follow those that dominate it."""
    stretches = list(outline.stretches.values())
    if len(stretches) > 1 and body.fields:
        dominators = dominators_of(body.graph)
        outline.check_dominance(dominators)
        body.renamer = Renamer(body.graph, dominators)
        body.renamer.remember_edges()
        unreachable = [stretch for stretch in stretches if dominators.rank[stretch.block.id] < 0]
        stretches = [outline.stretches[block] for block in dominators.order] + unreachable
    outline.forget_edges()
    return stretches


def _build(body: Replayer, stretch: Stretch) -> None:
    body.builder.block, at = stretch.block, stretch.at
    for template in stretch.templates:
        template.build(body, at)
        at += template.hole_count


def _finish(body: Replayer) -> None:
    if body.fields and body.graph.calls_setjmp:
        body.fail("a second return must find variables as they were last left")
    if body.renamer is not None:
        body.renamer.finish(body.locals.written_as)
