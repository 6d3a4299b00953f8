"""The ranges of a loop's integers, from their expressions alone, by the transfer functions of propagation."""

from typing import Final

from lowtide.analysis.lattice import Number, any_number, exactly, meet_numbers
from lowtide.analysis.transfer import transfer
from lowtide.ir import ops
from lowtide.ir.arithmetic import signed
from lowtide.ir.graph import NOWHERE, Node
from lowtide.ir.queries import is_floating
from lowtide.ir.types import Type
from lowtide.ir.walks import reachable
from lowtide.opt.vectoriser.tree import Nest

DEEPEST_INVARIANT: Final = 4  # the loop's own expressions are bounded already


_CLAMPING: Final = frozenset([ops.SELECT, ops.SLT, ops.SLE, ops.ULT, ops.ULE])


def _clamp_parts(node: Node) -> dict[Node, None]:
    return reachable([node], lambda x: x.inputs if x.op in _CLAMPING else [])


def clamped_value(node: Node) -> Node | None:
    """The one value, besides constants, that some selects compare and choose among."""
    leaves = [x for x in _clamp_parts(node) if x.op not in _CLAMPING and x.op != ops.CONST]
    return leaves[0] if len(leaves) == 1 and leaves[0].type is node.type else None


def _is_magnitude(select: Node) -> bool:
    """Whether it is `x < 0 ? -x : x`."""
    test, negated, x = select.inputs
    is_negation = negated.op == ops.SUB and negated.inputs[0].is_const(0) and negated.inputs[1] is x
    is_of_x = test.op == ops.SLT and (test.inputs[0] is x or (x.op == ops.SEXT and test.inputs[0] is x.inputs[0]))
    return is_negation and is_of_x and test.inputs[1].is_const(0)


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

    def is_clamp(self, node: Node, value: Node, least: int, greatest: int) -> bool:
        """Whether a node keeps its `clamped_value` within these limits, and otherwise leaves it as it is.

        It is the value or a constant on each stretch between its constants, so it is enough to try their ends.
        """
        (low, high), bits = self.interval(value), value.type.bits
        constants = [signed(x.value, bits) for x in _clamp_parts(node) if x.op == ops.CONST]
        tried = {x + step for x in (*constants, least, greatest, 0, low, high) for step in (-1, 0, 1)}
        for x in [x for x in tried if low <= x <= high]:
            result = self._nest.substituted(node, {value: self._nest.builder.const(value.type, x)})
            if not result.is_const(min(max(x, least), greatest)):
                return False
        return True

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
        if node.op == ops.SELECT and _is_magnitude(node) and last[0] > ~(node.type.mask >> 1):
            most = max(-last[0], last[1])
            return 0, most, *any_number(node.type)[2:]
        if node.op == ops.SELECT:
            return meet_numbers(self._fact(node.inputs[1], depth), last)
        # Without its flags: narrowing may build this very node again, for a use in which it does wrap.
        fact = transfer(Node(-1, node.op, node.type, node.inputs, NOWHERE), self._fact(node.inputs[0], depth), last)
        return fact if isinstance(fact, tuple) else None
