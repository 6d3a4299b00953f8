"""At -O0, keep in the frame each pointer that a variable may be reached through, for a debugger to find.

Front ends give most variables a slot. But a large argument is behind its parameter, and an array of variable length is
behind its `alloca`, and a register holds those only until their last use. This is done with `-g` and without, since
that must not change the code.
"""

from lowtide.ir import ops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.types import PTR


def keep_addresses(builder: Builder) -> dict[Node, Node]:
    """Gives each pointer that it has stored, with its new slot."""
    graph, slots = builder.graph, {}
    parameters = [x for x in graph.params if x.type is PTR and "byval" not in x.parameter.attributes]
    for block in graph.blocks:
        places = {x: 0 for x in parameters if not _is_stored_in_a_slot(x)} if block is graph.entry else {}
        places |= {node: index + 1 for index, node in enumerate(block.body) if node.op == ops.ALLOCA}
        for pointer, place in places.items():
            builder.before(block.body[place] if place < len(block.body) else block.terminator).line = pointer.line
            slots[pointer] = graph.slot(8, 8)
            builder.store(slots[pointer], pointer, 8)
    graph.tidy()
    return slots


def _is_stored_in_a_slot(pointer: Node) -> bool:
    """Whether that is its only use, as when the pointer is itself the variable."""
    return len(pointer.uses) == 1 and pointer.uses[0].op == ops.STORE and pointer.uses[0].inputs[0].op == ops.SLOT
