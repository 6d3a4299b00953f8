"""An innermost loop with one way in, one way back and few nodes.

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
        """The verdict of the latch's test for which there is another trip."""
        return self.latch.succs[0] is self.header

    def first(self, phi: Node) -> Node:
        return phi.inputs[self.way_in]

    def next(self, phi: Node) -> Node:
        return phi.inputs[1 - self.way_in]

    def phi_inputs(self, first: Node, next_: Node) -> list[Node]:
        return [next_, first] if self.way_in else [first, next_]

    def computed(self) -> list[Node]:
        """The nodes that a trip computes."""
        return needed_by([node for block in self.blocks for node in block.nodes()], self.varying)


def small_loop(loop: Loop) -> SmallLoop | None:
    varying = varying_in(loop.own_blocks, MOST_NODES) if has_one_way_in(loop) else None
    return None if varying is None else SmallLoop(loop, varying)


def has_one_way_in(loop: Loop) -> bool:
    """And one way back. A block can be put on the way in."""
    return len(loop.header.preds) == 2 and cfg.can_redirect(loop.entries()[0])


def has_one_cycle(loop: Loop) -> bool:
    """A cycle with several entries is no loop, so it may hide in an innermost one."""
    earlier = {loop.header}
    for block in loop.own_blocks[1:]:
        if not earlier.issuperset(block.preds):
            return False
        earlier.add(block)
    return True


def may_grow(function: Function) -> bool:
    """Whether its loops may be copied for speed."""
    return _FOR_SIZE.isdisjoint(function.attributes)
