"""Order a block so that each word of a wide sum directly follows the word whose carry it takes.

One addition then gives both the lower word and the carry. The scheduler would compute the lower word for its first
user, and the selector would have to add again for the carry. Linear in the blocks.
"""

from typing import Final

from lowtide.codegen.schedule import Schedule
from lowtide.ir import ops
from lowtide.ir.graph import Node

MOST_MOVED: Final = 16  # for one carry


def follow_carries(schedule: Schedule) -> None:
    for block in schedule.graph.blocks:
        order = schedule.order[block.id]
        uppers = {lower: node for node in order if node.op == ops.ADD and (lower := _carried_from(node)) is not None}
        if uppers:
            schedule.order[block.id] = _reordered(order, uppers)


def _carried_from(upper: Node) -> Node | None:
    """The sum whose carry another adds, if there is one."""
    for term in upper.inputs:
        if term.op == ops.ZEXT and term.inputs[0].op == ops.ULT:
            lower, addend = term.inputs[0].inputs
            if lower.op == ops.ADD and addend in lower.inputs:
                return lower
    return None


def _reordered(order: list[Node], uppers: dict[Node, Node]) -> list[Node]:
    waiting, result = set(order), []
    for node in order:
        if node not in waiting:
            continue
        waiting.remove(node)
        result.append(node)
        if node in uppers and uppers[node] in waiting:
            moved = _with_inputs(uppers[node], waiting)
            waiting.difference_update(moved)
            result += moved
    return result


def _with_inputs(root: Node, waiting: set[Node]) -> list[Node]:
    """A node after those of its inputs that are waiting, or nothing if they are many or one cannot move."""
    listed: list[Node] = []
    stack = [root]
    while stack:
        node = stack[-1]
        if node.pinned or len(listed) + len(stack) > MOST_MOVED:
            return []
        missing = [operand for operand in node.inputs if operand in waiting and operand not in listed]
        if missing:
            stack.append(missing[0])
        else:
            listed.append(stack.pop())
    return listed
