"""The kinds of template. `Expansion` serves for most lines. The others concern blocks or slots, or are only quicker.

A model is a node that the general parser made, when it read the shape with placeholders.
"""

from lowtide.frontends.llvm.call_parser import finish_call, start_invoke
from lowtide.frontends.llvm.templates.outline import Outline, Template
from lowtide.frontends.llvm.templates.replay import Named, Operand, Replayer, fetch_all
from lowtide.frontends.llvm.templates.variables import Slot
from lowtide.frontends.llvm.tokens import Statement
from lowtide.ir import ops
from lowtide.ir.graph import OPEN, Block, Node
from lowtide.ir.types import I64, PTR, VOID, Type


class Label(Template):
    def __init__(self) -> None:
        super().__init__()
        self.heads_block = True

    def survey(self, outline: Outline, at: int) -> None:
        outline.open(outline.names[at], at)


class Parsed(Template):
    """One line that is left to the general parser. If it is a terminator, it has `targets`."""

    def __init__(self, statement: Statement, targets: list[str] | None) -> None:
        super().__init__()
        self._statement = statement
        self._targets = targets

    def survey(self, outline: Outline, at: int) -> None:
        if self._targets is not None:
            outline.close(self._targets)
        elif self.heads_block:
            outline.check_at_head()

    def build(self, body: Replayer, at: int) -> None:
        block = body.builder.block
        body.turn_to(self._statement)
        if '"' in body.tokens:
            body.fail("a string has a line break in it")
        body.instruction(block)
        body.expect_end()
        if self._targets is None and block.terminator is not OPEN:
            body.fail("a terminator is oddly written")


# Values.


class Step:
    """One node of an expansion. Its inputs are indices among the expansion's operands and its earlier steps."""

    def __init__(self, model: Node, inputs: list[int]) -> None:
        self.model = model
        self.inputs = inputs


class Expansion(Template):
    """Any number of nodes, and a value whose leaves are some of those or of the operands."""

    def __init__(self, operands: list[Operand], steps: list[Step], type_: Type, leaves: list[int]) -> None:
        super().__init__()
        self._operands = operands
        self._steps = steps
        self._type = type_
        self._leaves = leaves

    def build(self, body: Replayer, at: int) -> None:
        nodes, builder = fetch_all(self._operands, body, at), body.builder
        for step in self._steps:
            model, inputs = step.model, _pick(nodes, step.inputs)
            if model.pinned:
                node = builder.pinned(model.op, model.type, inputs, model.value, model.aux)
                node.flags = model.flags
            else:
                node = body.graph.pure(model.op, model.type, inputs, model.flags, model.aux)
            nodes.append(node)
        if self._type is not VOID:
            body.locals.define(body.names[at], self._type, _pick(nodes, self._leaves), builder.block, 0)


def _pick(nodes: list[Node], indices: list[int]) -> list[Node]:
    picked = []
    for index in indices:
        picked.append(nodes[index])
    return picked


class Operation(Template):
    """One floating node."""

    def __init__(self, model: Node, operands: list[Operand]) -> None:
        super().__init__()
        self._model = model
        self._operands = operands

    def build(self, body: Replayer, at: int) -> None:
        model = self._model
        node = body.graph.pure(model.op, model.type, fetch_all(self._operands, body, at), model.flags, model.aux)
        body.locals.define(body.names[at], model.type, [node], body.builder.block, 0)


class Expectation(Template):
    """A call of `llvm.expect`."""

    def __init__(self, subject: Operand, expected: Operand) -> None:
        super().__init__()
        self._subject = subject
        self._expected = expected

    def build(self, body: Replayer, at: int) -> None:
        subject = self._subject.fetch(body, at)
        body.note_expectation(subject, self._expected.fetch(body, at))
        body.locals.define(body.names[at], subject.type, [subject], body.builder.block, 0)


# Memory. Each of these makes no node if its pointer names a variable's field: see Note [Variables while reading].


class Alloca(Template):
    def __init__(self, model: Node) -> None:
        super().__init__()
        self._size = model.value
        self._alignment = model.slot_alignment
        self._flags = model.flags

    def survey(self, outline: Outline, at: int) -> None:
        if outline.finds_slots:
            slot = Slot(self._size, self._alignment)
            outline.slots.append(slot)
            outline.name_field(at, slot.fields[0])

    def build(self, body: Replayer, at: int) -> None:
        name, builder = body.names[at], body.builder
        if name in body.fields:
            return
        if builder.block is body.graph.entry:
            node = body.graph.slot(self._size, self._alignment)
            node.flags = self._flags
        else:
            node = builder.pinned(ops.ALLOCA, PTR, [builder.const(I64, self._size)], self._alignment)
        body.locals.define(name, PTR, [node], builder.block, 0)


class Offset(Template):
    """A pointer at a constant distance from another."""

    def __init__(self, base: Named, distance: int) -> None:
        super().__init__()
        self._base = base
        self._distance = distance

    def survey(self, outline: Outline, at: int) -> None:
        base = outline.field_named(at + self._base.hole)
        if base is not None:
            outline.name_field(at, base.slot.field_at(base.offset + self._distance))

    def build(self, body: Replayer, at: int) -> None:
        name, builder = body.names[at], body.builder
        if name not in body.fields:
            body.locals.define(
                name, PTR, [builder.offset(self._base.fetch(body, at), self._distance)], builder.block, 0
            )


class Load(Template):
    def __init__(self, model: Node, address: Named) -> None:
        super().__init__()
        self._model = model
        self._address = address

    def survey(self, outline: Outline, at: int) -> None:
        field = outline.field_named(at + self._address.hole)
        if field is not None:
            field.note_load(self._model.type, outline.stretch.block)

    def build(self, body: Replayer, at: int) -> None:
        model, block = self._model, body.builder.block
        field = body.fields.get(body.names[at + self._address.hole])
        if field is None:
            node = body.builder.pinned(ops.LOAD, model.type, [self._address.fetch(body, at)], model.value, model.aux)
        elif body.renamer is None:
            node = field.at_end.get(block) or body.graph.undef(model.type)
        else:
            node = field.at_end.get(block) or body.renamer.read(field, block)
        body.locals.define(body.names[at], model.type, [node], block, 0)


class Store(Template):
    def __init__(self, model: Node, address: Named, value: Operand) -> None:
        super().__init__()
        self._model = model
        self.address = address
        self._value = value

    def survey(self, outline: Outline, at: int) -> None:
        field = outline.field_named(at + self.address.hole)
        if field is not None:
            field.note_store(self._model.inputs[1].type, outline.stretch.block)

    def build(self, body: Replayer, at: int) -> None:
        model, value = self._model, self._value.fetch(body, at)
        field = body.fields.get(body.names[at + self.address.hole])
        if field is None:
            body.builder.pinned(ops.STORE, VOID, [self.address.fetch(body, at), value], model.value, model.aux)
        else:
            field.at_end[body.builder.block] = value


class LifetimeMarker(Template):
    def __init__(self, address: Named, starts: bool) -> None:
        super().__init__()
        self._address = address
        self._starts = starts

    def survey(self, outline: Outline, at: int) -> None:
        outline.field_named(at + self._address.hole)

    def build(self, body: Replayer, at: int) -> None:
        if body.names[at + self._address.hole] not in body.fields:
            body.graph.lifetime_markers.append((body.builder.block, self._address.fetch(body, at), self._starts))


# Calls and terminators.


class Call(Template):
    def __init__(self, model: Node, operands: list[Operand]) -> None:
        super().__init__()
        self._model = model
        self._operands = operands

    def build(self, body: Replayer, at: int) -> None:
        call = body.builder.pinned(ops.CALL, VOID, fetch_all(self._operands, body, at))
        _give_results(body, at, call, self._model)


def _give_results(body: Replayer, at: int, call: Node, model: Node) -> None:
    site = model.site
    leaves = finish_call(body, call, site, model.flags)
    if site.signature.result.type is not VOID:
        body.locals.define(body.names[at], site.signature.result.type, leaves, body.builder.block, 0)


class Terminator(Template):
    """A terminator whose successors are named in the holes `labels`."""

    def __init__(self, model: Node, operands: list[Operand], labels: list[int]) -> None:
        super().__init__()
        self._model = model
        self._operands = operands
        self._labels = labels

    def survey(self, outline: Outline, at: int) -> None:
        targets = []
        for hole in self._labels:
            targets.append(outline.names[at + hole])
        outline.close(targets)

    def build(self, body: Replayer, at: int) -> None:
        model, block, inputs = self._model, body.builder.block, fetch_all(self._operands, body, at)
        succs: list[Block] = []
        for hole in self._labels:
            succs.append(body.locals.blocks[body.names[at + hole]])
        if model.op == ops.INVOKE:
            _give_results(body, at, start_invoke(body, inputs, succs[0], succs[1]), model)
        elif model.op == ops.BRANCH:
            body.branch_on(inputs[0], succs[0], succs[1])
            if model.aux is not None and block.terminator.op == ops.BRANCH:
                block.terminator.aux = model.aux
        else:
            body.graph.terminate(block, model.op, inputs, succs)
        block.terminator.flags = model.flags


class Return(Terminator):
    def __init__(self, model: Node, operands: list[Operand], type_: Type) -> None:
        super().__init__(model, operands, [])
        self._type = type_

    def build(self, body: Replayer, at: int) -> None:
        if self._type is not body.function.signature.result.type:
            body.fail("the function gives another type")
        super().build(body, at)
