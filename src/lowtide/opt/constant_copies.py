"""Read a constant where it lies, if a slot only ever holds a copy of it.

Rust copies a whole `const` array each time that it is indexed, and C a local table each time that it is declared.
"""

from lowtide.analysis.variables import constant_at
from lowtide.ir import ops
from lowtide.ir.fuel import Fuel
from lowtide.ir.graph import Graph, Node
from lowtide.ir.layout import alignment_at
from lowtide.ir.queries import derived_uses


def drop_constant_copies(graph: Graph, fuel: Fuel) -> bool:
    changed = False
    for slot in graph.slots:
        copy = next((user for user in slot.uses if user.op == ops.MEMCPY and user.inputs[0] is slot), None)
        if copy is not None and _fills_from_a_constant(copy, slot):
            others = [user for user, pointer in derived_uses(slot) if not _only_reads(user, pointer)]
            is_all = all(user.op == ops.MEMCPY and user.inputs == copy.inputs and not user.aux for user in others)
            if is_all and fuel.spend():
                source = copy.inputs[1]
                for user in others:
                    graph.remove(user)
                graph.replace(slot, source)
                changed = True
    if changed:
        graph.slots = [slot for slot in graph.slots if slot.op == ops.SLOT]
        graph.tidy()
    return changed


def _fills_from_a_constant(copy: Node, slot: Node) -> bool:
    """Whether a copy's source could serve every read of the slot: it is as large, as aligned, and never changes."""
    place = constant_at(copy.inputs[1])
    if place is None or not copy.inputs[2].is_const(slot.value):
        return False
    variable, offset = place
    is_within = 0 <= offset <= variable.size - slot.value and not variable.thread_local
    return is_within and alignment_at(variable.alignment, offset) >= slot.slot_alignment


def _only_reads(user: Node, pointer: Node) -> bool:
    is_copy = user.op in (ops.MEMCPY, ops.MEMMOVE) and not user.aux
    return user.op == ops.LOAD or (is_copy and user.inputs[0] is not pointer)
