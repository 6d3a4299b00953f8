"""Reorder a long block whose values would not fit in the registers, if another order keeps fewer of them live.

The scheduler takes a node's operands from left to right, and holds the first for as long as the second takes. Here the
deepest may go first, after Sethi and Ullman, and a node comes forward if it ends a life. Effects keep their order, and
a load stays between the same two. About linear in the block.
"""

from heapq import heappop, heappush
from typing import Final

from lowtide.codegen.abi import Registers
from lowtide.codegen.schedule import Schedule
from lowtide.ir import ops
from lowtide.ir.fuel import Fuel
from lowtide.ir.graph import Block, Node
from lowtide.ir.types import VOID

MOST_USERS: Final = 32  # a value with more is taken to be live to the block's end
FOR_ADDRESSES: Final = 3  # of the integer registers, which values from other blocks are taken to hold
WORTH_REORDERING: Final = 0.9  # of the excess that there was

# Nothing may come between a call and what belongs to it.
_CALLING: Final = frozenset([ops.CALL, ops.RESULT, ops.LANDING_PAD, ops.OUTGOING])


def relieve_pressure(schedule: Schedule, block: Block, registers: Registers, fuel: Fuel) -> None:
    order = schedule.order[block.id]
    if any(node.op in _CALLING for node in order):
        return
    excess = _excess(block, order, registers)
    if excess > len(order) // 4:
        orders = [_Lister(block, start).run() for start in (order, _deepest_first(order))]
        least, best = min([(_excess(block, each, registers), index) for index, each in enumerate(orders)])
        if least < WORTH_REORDERING * excess and fuel.spend():
            schedule.order[block.id] = orders[best]


def _is_value(node: Node) -> bool:
    """Whether a node takes a register of its own. A constant offset is part of an address."""
    is_offset = node.op == ops.PTRADD and node.inputs[1].op == ops.CONST
    return node.type is not VOID and not is_offset and node.op != ops.SLOT and not ops.TRAITS[node.op] & ops.CONSTANT


def _outlives(node: Node, block: Block) -> bool:
    """Whether a value is still wanted at the end of a block."""
    if len(node.uses) > MOST_USERS:
        return True
    return any(user.block is not block or user.op == ops.PHI or user is block.terminator for user in node.uses)


def _excess(block: Block, order: list[Node], registers: Registers) -> int:
    """How many of a block's own live values have no register, summed over the places in a block."""
    used = {x for node in order for x in (node, *node.inputs) if x.block is block and _is_value(x)}
    live = {x for x in used if _outlives(x, block)}
    floats = sum([x.type.is_float or x.type.is_vector for x in live])
    total, for_integers, for_floats = 0, len(registers.order[0]) - FOR_ADDRESSES, len(registers.order[1])
    for node in reversed(order):
        total += max(floats - for_floats, 0) + max(len(live) - floats - for_integers, 0)
        if node in live:
            live.remove(node)
            floats -= node.type.is_float or node.type.is_vector
        for x in node.inputs:
            if x in used and x not in live:
                live.add(x)
                floats += x.type.is_float or x.type.is_vector
    return total


class _Lister:
    """Lists nodes in their old order, but brings forward each that is ready and ends a life."""

    def __init__(self, block: Block, order: list[Node]) -> None:
        self._order = order
        self._places = {node: index for index, node in enumerate(order)}
        self._listed: dict[Node, None] = {}
        self._users: dict[Node, list[Node]] = {}  # those in the block that are still to be listed
        for node in order:
            for x in dict.fromkeys(node.inputs):
                if x in self._places or (x.op == ops.PHI and x.block is block):
                    self._users.setdefault(x, []).append(node)
        self._ending = {x for x in self._users if _is_value(x) and not _outlives(x, block)}

    def run(self) -> list[Node]:
        for node in self._order:
            pending = [(self._places[node], node)]
            while pending:
                _, node = heappop(pending)
                if node not in self._listed:
                    for user in self._list(node):
                        heappush(pending, (self._places[user], user))
        return list(self._listed)

    def _list(self, node: Node) -> list[Node]:
        """List a node, and give those that may now follow it at no cost in registers."""
        self._listed[node] = None
        candidates = list(self._users.get(node, []))
        for x in dict.fromkeys(node.inputs):
            if x in self._ending:
                self._users[x].remove(node)
                candidates += self._users[x] if len(self._users[x]) == 1 else []
        return [user for user in candidates if self._is_free(user)]

    def _is_free(self, node: Node) -> bool:
        if node.pinned or any(x in self._places and x not in self._listed for x in node.inputs):
            return False
        return any(x in self._ending and len(self._users[x]) == 1 for x in node.inputs)


def _deepest_first(order: list[Node]) -> list[Node]:
    """The same nodes, with the longest chain of each one's operands first."""
    heights: dict[Node, int] = {}
    for node in order:
        heights[node] = 1 + max([heights.get(x, 0) for x in node.inputs], default=0)
    listed: dict[Node, None] = {}
    loads: list[Node] = []  # which must come before the next effect
    for node in order:
        if node.pinned and ops.TRAITS[node.op] & ops.TRAPS:
            loads.append(node)
        elif node.pinned:
            _list([*_operands(node, heights), *loads, node], heights, listed)
            loads = []
    used = {x for node in order for x in node.inputs}
    _list([node for node in order if node not in used], heights, listed)
    return list(listed)


def _operands(node: Node, heights: dict[Node, int]) -> list[Node]:
    return sorted(node.inputs, key=lambda x: -heights.get(x, 0))


def _list(roots: list[Node], heights: dict[Node, int], listed: dict[Node, None]) -> None:
    """List each root in turn after its operands, as far as they are in the block and not listed yet."""
    stack = [(root, False) for root in reversed(roots)]
    while stack:
        node, is_ready = stack.pop()
        if is_ready:
            listed[node] = None
        elif node in heights and node not in listed:
            stack.append((node, True))
            stack += [(x, False) for x in reversed(_operands(node, heights))]
