"""Remove stores that nothing can read.

Those are the stores that a later one in the same block overwrites, those to the frame just before a
return, and all those to a slot that is never read. A bounded window keeps the pass linear.
"""

from typing import Final

from lowtide.analysis.aliasing import UNBOUNDED, Aliasing, Location, is_plain_write
from lowtide.ir import ops
from lowtide.ir.graph import Block, Node
from lowtide.ir.module import Function
from lowtide.ir.queries import derived_uses
from lowtide.opt.context import Context

WINDOW: Final = 16


def remove_dead_stores(function: Function, context: Context) -> None:
    graph = function.body
    aliasing = Aliasing(graph)
    dead = [store for slot in graph.slots for store in _stores_if_never_read(slot)]
    dead += [store for block in graph.blocks for store in _overwritten(block, aliasing)]
    for store in dict.fromkeys(dead):
        if context.fuel.spend():
            graph.remove(store)


def _stores_if_never_read(slot: Node) -> list[Node]:
    uses = derived_uses(slot)
    is_only_written = all(is_plain_write(user) and user.inputs[1] is not pointer for user, pointer in uses)
    return [user for user, _ in uses] if is_only_written else []


def _overwritten(block: Block, aliasing: Aliasing) -> list[Node]:
    dead = []
    later: list[Location] = []  # what is written further on, and not read before that
    frame_is_dead = block.terminator.op == ops.RETURN
    for node in reversed(block.body):
        read = None
        if is_plain_write(node):
            location = aliasing.location(node)
            if (frame_is_dead and location.root.op == ops.SLOT) or any(other.covers(location) for other in later):
                dead.append(node)
                continue
            # With no tag: the bytes may have had another type when they were read.
            later = [Location(node.inputs[0], location.size), *later[: WINDOW - 1]]
            if node.op in (ops.MEMCPY, ops.MEMMOVE):
                read = Location(node.inputs[1], UNBOUNDED)
        elif node.op == ops.LOAD:
            read = aliasing.location(node)
        elif ops.TRAITS[node.op] & ops.EFFECT:
            later, frame_is_dead = [], False
        if read is not None:
            later, frame_is_dead = [other for other in later if not aliasing.may_overlap(other, read)], False
    return dead
