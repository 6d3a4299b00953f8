"""A view of an innermost loop that has one entry edge, one back edge and few nodes.

The bound on its size is what keeps linear the passes that use it, and what lets them recurse on its expressions.
Finding the nodes is the first costly step, so a pass asks its own cheap questions before it calls `small_loop`.
"""

from typing import Final

from lowtide.analysis.invariance import needed_by, varying_in
from lowtide.analysis.loops import Loop
from lowtide.ir import cfg
from lowtide.ir.graph import Node
from lowtide.ir.module import Function

MOST_NODES: Final = 160

_FOR_SIZE: Final = frozenset(["optsize", "minsize", "cold"])


class SmallLoop:
    def __init__(self, loop: Loop, varying: dict[Node, None]) -> None:
        self.header = loop.header
        self.latch = loop.latches[0]
        self.blocks = loop.own_blocks
        self.varying = varying  # its pinned nodes, and all that floats on them, whether used in it or after it
        self.way_in = 1 - self.header.preds.index(self.latch)  # among the header's predecessors

    @property
    def goes_on_if(self) -> bool:
        """The value of the latch's test on which the back edge is taken."""
        return self.latch.succs[0] is self.header

    def first(self, phi: Node) -> Node:
        """What a phi of the header is on the first trip."""
        return phi.inputs[self.way_in]

    def next(self, phi: Node) -> Node:
        """What a phi of the header takes along the back edge."""
        return phi.inputs[1 - self.way_in]

    def phi_inputs(self, first: Node, next_: Node) -> list[Node]:
        """The inputs for a new phi of the header, in the order of its predecessors."""
        return [next_, first] if self.way_in else [first, next_]

    def computed(self) -> list[Node]:
        """The nodes that a trip computes."""
        return needed_by([node for block in self.blocks for node in block.nodes()], self.varying)


def small_loop(loop: Loop) -> SmallLoop | None:
    """The view of an innermost loop, if it has the shape and is small enough."""
    varying = varying_in(loop.own_blocks, MOST_NODES) if has_one_way_in(loop) else None
    return None if varying is None else SmallLoop(loop, varying)


def has_one_way_in(loop: Loop) -> bool:
    """Whether the loop has one entry edge, which can be split, and one back edge."""
    return len(loop.header.preds) == 2 and cfg.can_redirect(loop.entries()[0])


def has_one_cycle(loop: Loop) -> bool:
    """Whether an innermost loop holds no irreducible cycle, which would not count as a loop of its own."""
    earlier = {loop.header}
    for block in loop.own_blocks[1:]:
        if not earlier.issuperset(block.preds):
            return False
        earlier.add(block)
    return True


def may_grow(function: Function) -> bool:
    """Whether a function's loops may be copied for speed."""
    return _FOR_SIZE.isdisjoint(function.attributes)
