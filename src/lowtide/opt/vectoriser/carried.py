"""Sort out the values that a loop carries from one trip to the next."""

from typing import Final

from lowtide.analysis.loops import Loop
from lowtide.ir import ops
from lowtide.ir.graph import Node
from lowtide.opt.recurrences import Recurrences
from lowtide.opt.vectoriser.body import Body
from lowtide.opt.vectoriser.choice import FLOATS_IN_ORDER, Refusal

# The operations that may be taken in any order, with the name of their reduction.
_COMBINING: Final = {ops.BY_NAME[name]: name for name in "add mul and or xor fadd fmul".split()} | {
    ops.SUB: "add",
    ops.FSUB: "fadd",
}
_ORDERINGS: Final = {ops.SLT: "s", ops.SLE: "s", ops.ULT: "u", ops.ULE: "u"}


class Carried:
    """Each phi of the header is a counter, a value from the trip before, or a reduction."""

    def __init__(self, loop: Loop, recurrences: Recurrences, body: Body) -> None:
        self._header = loop.header
        self._recurrences = recurrences
        self._body = body
        self._sources: dict[Node, set[Node]] = {}
        self.counters = [phi for phi in loop.header.phis if recurrences.of(phi) is not None]
        others = [phi for phi in loop.header.phis if phi not in self.counters]
        self.delayed = [phi for phi in others if not self._sources_of(recurrences.next(phi))]
        self.reductions = {phi: self._reduction(phi) for phi in others if phi not in self.delayed}

    def is_partial(self, node: Node) -> bool:
        """Whether it is computed from a reduction, of which each lane has only a share."""
        return not self._sources_of(node).issubset(self.delayed)

    def _sources_of(self, node: Node) -> set[Node]:
        """The header's phis, other than counters, that a value is computed from."""
        node = self._body.plain(node)
        if node not in self._sources:
            found: set[Node] = set()
            if node.op == ops.PHI and node.block is self._header:
                found = set() if node in self.counters else {node}
            elif not node.pinned and self._recurrences.varies(node):
                for operand in node.inputs:
                    found |= self._sources_of(operand)
            self._sources[node] = found
        return self._sources[node]

    def _reduction(self, phi: Node) -> str:
        """Follow the next value back to the phi. Every step must be of one kind, or a choice between such."""
        plain, kinds = self._body.plain, set[str]()
        pending = [plain(self._recurrences.next(phi))]
        for node in pending:
            if node is phi:
                continue
            operands = [] if node.pinned else [plain(x) for x in node.inputs]
            partial = [x for x in operands if self.is_partial(x)]
            if node.op in _COMBINING and len(partial) == 1:
                if node.type.is_float and not node.flags & ops.REASSOC:
                    raise Refusal(FLOATS_IN_ORDER)
                kinds.add(
                    _COMBINING[node.op] if node.op not in (ops.SUB, ops.FSUB) or partial[0] is operands[0] else ""
                )
            elif node.op == ops.SELECT and len(partial) == 2 and partial[0] is operands[0]:
                kinds.add(self._extreme(operands[0], operands[1], operands[2]))
                del partial[0]
            elif node.op != ops.SELECT or partial != operands[1:]:
                kinds.add("")
            pending += [x for x in partial if x not in pending]
        if len(kinds) != 1 or "" in kinds or phi not in pending:
            raise Refusal("each trip needs a value from the one before")
        return kinds.pop()

    def _extreme(self, test: Node, if_true: Node, if_false: Node) -> str:
        compared = [self._body.plain(x) for x in test.inputs]
        if test.op not in _ORDERINGS or set(compared) != {if_true, if_false} or not if_true.type.is_integer:
            return ""
        return _ORDERINGS[test.op] + ("min" if compared[0] is if_true else "max")
