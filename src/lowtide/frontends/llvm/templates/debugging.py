"""Build the blocks of a body that has debugging information, and tell its table what becomes of the variables.

The nodes are those that it would have without. See Note [Variables beside the graph].
"""

import re
from typing import Final

from lowtide.debugging.promotion import PromotedPart, note_promotion
from lowtide.frontends.llvm.debug_records import DebugRecords
from lowtide.frontends.llvm.templates.kinds import Label, Load, Parsed, Store
from lowtide.frontends.llvm.templates.lines import Lines
from lowtide.frontends.llvm.templates.outline import Stretch, Template
from lowtide.frontends.llvm.templates.replay import Replayer
from lowtide.frontends.llvm.templates.variables import Field, Slot
from lowtide.ir import ops
from lowtide.ir.graph import Node
from lowtide.ir.layout import store_size
from lowtide.ir.types import PTR, VOID

_LOCATION: Final = re.compile(r", !dbg (!\d++)")


class DescribedBody:
    """Each store to a variable leaves a stand-in for a while, to mark where the variable takes its value."""

    def __init__(self, body: Replayer, records: DebugRecords, lines: Lines, slots: list[Slot]) -> None:
        self._body = body
        self._records = records
        self._lines = lines
        self._texts = lines.texts()
        self._slots = slots
        self._stores: dict[Field, list[Node]] = {}
        self._stored: dict[Node, Node] = {}

    def build(self, stretch: Stretch) -> None:
        self._body.builder.block, at = stretch.block, stretch.at
        for index, template in enumerate(stretch.templates, stretch.first_line):
            if type(template) is Template:
                self._records.add(self._texts[index], stretch.block)
            elif isinstance(template, (Label, Parsed)):  # the parser itself tells the records
                template.build(self._body, at)
            else:
                self._instruction(template, index, at)
            at += template.hole_count

    def end(self) -> None:
        graph = self._body.graph
        made = {slot: graph.slot(slot.size, slot.alignment) for slot in self._slots}  # only for the records to name
        for name, field in self._body.fields.items():
            pointer = graph.new_node(ops.FORWARD, PTR, []) if field.offset else made[field.slot]
            self._body.locals.define(name, PTR, [pointer], graph.entry, 0)
        self._body.end()
        for store in self._stored:
            if store.op != ops.DEAD:
                graph.remove(store)
        if self._slots:
            del graph.slots[-len(self._slots) :]
            fields = [field for slot in self._slots for field in slot.fields if field.type is not VOID]
            note_promotion(graph, [self._part(field, made[field.slot]) for field in fields], self._stored)

    def _instruction(self, template: Template, index: int, at: int) -> None:
        body, records, block = self._body, self._records, self._body.builder.block
        first_new = len(block.body)
        records.before_instruction(0, block)
        template.build(body, at)
        if isinstance(template, Store) and (field := body.fields.get(body.names[at + template.address.hole])):
            store = body.builder.pinned(ops.STORE, VOID, [body.graph.new_node(ops.FORWARD, PTR, [])] * 2)
            self._stores.setdefault(field, []).append(store)
            self._stored[store] = field.at_end[block]
        if location := _LOCATION.search(self._texts[index]):
            records.locate(location[1])
        computes = self._lines.shapes[index].lstrip().startswith("%") and not isinstance(template, Load)
        records.after_instruction(block, first_new, body.locals.leaves_of(body.names[at]) if computes else [])

    def _part(self, field: Field, slot: Node) -> PromotedPart:
        end = field.offset + store_size(field.type)
        return PromotedPart(slot, field.offset, end, self._stores.get(field, []), field.at_entry)
