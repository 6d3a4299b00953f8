"""Order a block so that the registers of each wide vector advance through their chain of operations together.

The scheduler would finish one register's chain before it began the next. Side by side, they hide each other's latency.
A maths function's chain is longer than a processor looks ahead, so it is worth some spills. A shorter one is not.
"""

from heapq import heappop, heappush
from typing import Final

from lowtide.codegen.schedule import Schedule
from lowtide.ir import ops
from lowtide.ir.graph import Node
from lowtide.ir.queries import is_floating

LEAST_STEPS: Final = 16
SPARE_REGISTERS: Final = 8  # beside a loop's constants; AVX-512 has twice as many

_CHAINED: Final = frozenset([ops.FADD, ops.FSUB, ops.FMUL, ops.FMA])
_MIXING: Final = frozenset([ops.MUL, ops.XOR, ops.ROTL])
# No vector stays in a register across a call, and nothing may come ahead of what arrives from one.
_CALLING: Final = frozenset([ops.CALL, ops.RESULT, ops.LANDING_PAD])


def interleave(schedule: Schedule, has_maths: bool) -> None:
    """Reorder every block if the function has vector maths, and else the loops that have long chains."""
    for block in schedule.graph.blocks:
        order = schedule.order[block.id]
        if has_maths:
            schedule.order[block.id] = _interleaved(order)
        elif schedule.loops.depth(block) and not any(phi.type.is_vector for phi in block.phis):
            steps = [node.type.bits for node in order if node.type.is_vector and _is_step(node)]
            if len(steps) >= LEAST_STEPS:
                better = _interleaved(order)
                if _most_live(better) <= (2 * SPARE_REGISTERS if max(steps) == 512 else SPARE_REGISTERS):
                    schedule.order[block.id] = better


def _is_step(node: Node) -> bool:
    """Whether an operation on vectors counts. Those on integers are quick, so they need AVX-512's spare registers."""
    return node.op in _CHAINED or (node.op in _MIXING and node.type.bits == 512)


def _most_live(order: list[Node]) -> int:
    """The most of a block's own vectors that are live at once."""
    members, most = set(order), 0
    live: set[Node] = set()
    for node in reversed(order):
        live.discard(node)
        live.update([x for x in node.inputs if x in members and x.type.is_vector])
        most = max(most, len(live))
    return most


def _interleaved(order: list[Node]) -> list[Node]:
    """The same nodes, with the oldest vector that is ready first: legalisation numbers one node's parts in a row.

    The other nodes keep their order. Loads go as early as that allows, and the rest as late.
    """
    if any(node.op in _CALLING for node in order):
        return order
    members = set(order)
    missing = {node: sum([x in members for x in node.inputs]) for node in order}
    ready = sorted([(node.id, node) for node in order if _may_move(node) and not missing[node]])
    others = [node for node in reversed(order) if not _may_move(node)]
    loads_left, result = sum([node.op == ops.LOAD for node in others]), []
    while ready or others:
        is_urgent = loads_left > 0 and not missing[others[-1]]
        node = heappop(ready)[1] if ready and not is_urgent else others.pop()
        loads_left -= node.op == ops.LOAD
        result.append(node)
        for user in node.uses:
            if user in members:
                missing[user] -= 1
                if not missing[user] and _may_move(user):
                    heappush(ready, (user.id, user))
    return result


def _may_move(node: Node) -> bool:
    return node.type.is_vector and is_floating(node)
