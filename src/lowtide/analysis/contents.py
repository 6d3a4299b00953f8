"""Take stock of the kinds of thing that a function holds, so that a pass with nothing to work on need not run."""

from typing import Final

from lowtide.analysis.loops import loops_of
from lowtide.ir import ops
from lowtide.ir.graph import Graph

# The members of a set of kinds.
LOOPS: Final = 1
BRANCHES: Final = 2  # and switches
PHIS: Final = 4
SLOTS: Final = 8
LOADS: Final = 16  # and the divisions that may trap
STORES: Final = 32
BULK: Final = 64  # copies and fills
CALLS: Final = 128
ANYTHING: Final = 256  # every function has this

FEW_BLOCKS: Final = 8

_BY_OPCODE: Final = {
    **dict.fromkeys([ops.BRANCH, ops.SWITCH], BRANCHES),
    **dict.fromkeys([ops.LOAD, ops.UDIV, ops.SDIV, ops.UREM, ops.SREM], LOADS),
    ops.STORE: STORES,
    **dict.fromkeys(ops.BULK, BULK),
    **dict.fromkeys([ops.CALL, ops.INVOKE], CALLS),
}
_KINDS: Final = [_BY_OPCODE.get(op, 0) for op in range(len(ops.NAMES))]


class Contents:
    """What a graph holds. It is found when first asked for, and errs only towards "it may"."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._present = ANYTHING
        self._known = ANYTHING

    def note_change(self, graph: Graph) -> None:
        """A large graph seldom loses the last of a kind, so it is searched again only for what it lacked."""
        if len(graph.blocks) <= FEW_BLOCKS:
            self._present = ANYTHING
        self._graph, self._known = graph, self._present

    def has_any(self, kinds: int) -> bool:
        if kinds & self._present:
            return True
        if kinds & ~self._known & ~LOOPS:
            self._present |= _kinds_in(self._graph)
            self._known |= ~LOOPS
        if kinds & ~self._known and not kinds & self._present:
            self._present |= LOOPS if len(self._graph.blocks) > 1 and loops_of(self._graph).inner_first else 0
            self._known |= LOOPS
        return bool(kinds & self._present)


def _kinds_in(graph: Graph) -> int:
    """All the kinds that a graph holds, apart from loops."""
    kinds = SLOTS if graph.slots else 0
    for block in graph.blocks:
        kinds |= _KINDS[block.terminator.op]
        if block.phis:
            kinds |= PHIS
        for node in block.body:
            kinds |= _KINDS[node.op]
    return kinds
