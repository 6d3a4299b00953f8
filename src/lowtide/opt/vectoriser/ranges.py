"""The ranges of a loop's integers, from their expressions alone, by the transfer functions of propagation."""

from typing import Final

from lowtide.analysis.lattice import Number, any_number, exactly, meet_numbers
from lowtide.analysis.transfer import transfer
from lowtide.ir import ops
from lowtide.ir.graph import NOWHERE, Node
from lowtide.ir.queries import is_floating
from lowtide.ir.types import Type
from lowtide.opt.vectoriser.tree import Nest

DEEPEST_INVARIANT: Final = 4  # the loop's own expressions are bounded already


class Ranges:
    def __init__(self, nest: Nest) -> None:
        self._nest = nest
        self._known: dict[Node, Number] = {}

    def interval(self, node: Node) -> tuple[int, int]:
        """The least and the greatest that it may be, read as signed."""
        return self._fact(node, DEEPEST_INVARIANT)[:2] if node.type.is_integer else (-(1 << 63), 1 << 63)

    def fits(self, node: Node, type_: Type, is_signed: bool) -> bool:
        """Whether truncating it to the type, and extending that again, gives the same value."""
        low, high = self.interval(node)
        least = -(1 << type_.bits - 1) if is_signed else 0
        return least <= low and high <= least + type_.mask

    def _fact(self, node: Node, depth: int) -> Number:
        if node not in self._known:
            depth = depth - 1 if self._nest.is_outside(node) else depth
            self._known[node] = self._work_out(node, depth) or any_number(node.type)
        return self._known[node]

    def _work_out(self, node: Node, depth: int) -> Number | None:
        if node.op == ops.CONST:
            return exactly(node.type, node.value)
        if depth < 0 or not is_floating(node) or not node.inputs[0].type.is_integer:
            return None
        last = self._fact(node.inputs[-1], depth)
        if node.op == ops.SELECT:
            return meet_numbers(self._fact(node.inputs[1], depth), last)
        # Without its flags: narrowing may build this very node again, for a use in which it does wrap.
        fact = transfer(Node(-1, node.op, node.type, node.inputs, NOWHERE), self._fact(node.inputs[0], depth), last)
        return fact if isinstance(fact, tuple) else None
