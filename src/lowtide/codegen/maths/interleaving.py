"""Order a block so that the registers of each wide vector advance through a formula together.

A formula is one long chain of dependent steps, longer than a processor looks ahead. The scheduler would finish one
register's chain before it began the next; side by side, they hide each other's latency.
"""

from heapq import heappop, heappush
from typing import Final

from lowtide.ir import ops
from lowtide.ir.graph import Node
from lowtide.ir.queries import is_floating

# No vector stays in a register across a call, and nothing may come ahead of what arrives from one.
_CALLING: Final = frozenset([ops.CALL, ops.RESULT, ops.LANDING_PAD])


def interleaved(order: list[Node]) -> list[Node]:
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
