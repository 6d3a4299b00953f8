"""Sort out the values that a loop carries from one trip to the next. Each phi of its header must be one of these:

a counter          `i += 2`                     a recurrence
a delayed value    `previous = x`               its next value needs no phi but the counters
a reduction        `total += x`                 each lane has a share of it, and the shares are combined at the end
a flag             `if (x < 0) is_valid = 0`    it keeps its first value, unless some trip gives it one other
"""

from typing import Final

from lowtide.ir import ops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.types import I1
from lowtide.opt.loops.recurrences import Recurrences
from lowtide.opt.vectoriser.body import Body
from lowtide.opt.vectoriser.refusal import FLOATS_IN_ORDER, NEEDS_THE_TRIP_BEFORE, Refusal

# The operations that may be taken in any order, with the name of their reduction.
_DIFFERENCES: Final = {ops.SUB: "add", ops.FSUB: "fadd"}
_COMBINING: Final = {ops.BY_NAME[name]: name for name in "add mul and or xor fadd fmul".split()} | _DIFFERENCES
_ORDERINGS: Final = {ops.SLT: "s", ops.SLE: "s", ops.ULT: "u", ops.ULE: "u"}


class Flag:
    def __init__(self, condition: Node, value: Node) -> None:
        self.condition = condition  # under which a trip sets it
        self.value = value


class Carried:
    def __init__(self, builder: Builder, recurrences: Recurrences, body: Body) -> None:
        self._b = builder
        self._loop = loop = recurrences.loop
        self._recurrences = recurrences
        self._body = body
        self._sources: dict[Node, set[Node]] = {}
        self.counters = [phi for phi in loop.header.phis if recurrences.of(phi) is not None]
        others = [phi for phi in loop.header.phis if phi not in self.counters]
        self.delayed = [phi for phi in others if not self._sources_of(loop.next(phi))]
        self.flags: dict[Node, Flag] = {}
        self.reductions: dict[Node, str] = {}  # with an opcode's name, or smin, smax, umin or umax
        for phi in others:
            if phi not in self.delayed:
                flag = self._flag(phi)
                if flag is None:
                    self.reductions[phi] = self._reduction(phi)
                else:
                    self.flags[phi] = flag

    def is_partial(self, node: Node) -> bool:
        """Whether it is computed from a reduction or a flag, of which each lane has only a share."""
        return not self._sources_of(node).issubset(self.delayed)

    def _sources_of(self, node: Node) -> set[Node]:
        """The header's phis, other than counters, that a value is computed from."""
        node = self._body.plain(node)
        if node not in self._sources:
            found: set[Node] = set()
            if node.op == ops.PHI and node.block is self._loop.header:
                found = set() if node in self.counters else {node}
            elif not node.pinned and self._recurrences.varies(node):
                for operand in node.inputs:
                    found |= self._sources_of(operand)
            self._sources[node] = found
        return self._sources[node]

    def _flag(self, phi: Node) -> Flag | None:
        values: list[Node] = []
        condition = self._is_set(self._loop.next(phi), values, {phi: self._b.const(I1, 0)})
        return Flag(condition, values[0]) if condition is not None and len(values) == 1 else None

    def _is_set(self, node: Node, values: list[Node], known: dict[Node, Node | None]) -> Node | None:
        """The condition on which a tree of selects gives an invariant, and not the phi. It lists those in `values`."""
        b, node = self._b, self._body.plain(node)
        if node not in known:
            known[node] = None
            if not self._recurrences.varies(node):
                values.append(node)
                known[node] = b.const(I1, 1)
            elif node.op == ops.SELECT and not self.is_partial(test := node.inputs[0]):
                x, y = self._is_set(node.inputs[1], values, known), self._is_set(node.inputs[2], values, known)
                if x is not None and y is not None:
                    known[node] = test if x.is_const(1) and y.is_const(0) else b.select(test, x, y)
        return known[node]

    def _reduction(self, phi: Node) -> str:
        """Follow the next value back to the phi. Every step must be of one kind, or a choice between such."""
        kinds: set[str] = set()
        pending = [self._body.plain(self._loop.next(phi))]
        for node in pending:
            if node is not phi:
                pending += [x for x in self._step(node, kinds) if x not in pending]
        if len(kinds) != 1 or phi not in pending:
            raise Refusal(NEEDS_THE_TRIP_BEFORE)
        return kinds.pop()

    def _step(self, node: Node, kinds: set[str]) -> list[Node]:
        """Note the kind of one step of a reduction, and give the operands through which it goes on."""
        op, operands = node.op, [] if node.pinned else [self._body.plain(x) for x in node.inputs]
        partial = [x for x in operands if self.is_partial(x)]
        if op in _COMBINING and len(partial) == 1 and (op not in _DIFFERENCES or partial[0] is operands[0]):
            if node.type.is_float and not node.flags & ops.REASSOC:
                raise Refusal(FLOATS_IN_ORDER)
            kinds.add(_COMBINING[op])
            return partial
        if op == ops.SELECT and partial == operands[1:]:
            return partial
        if op == ops.SELECT and len(partial) == 2 and partial[0] is operands[0]:
            kinds.add(self._extreme(operands[0], operands[1], operands[2]))
            return partial[1:]
        raise Refusal(NEEDS_THE_TRIP_BEFORE)

    def _extreme(self, test: Node, if_true: Node, if_false: Node) -> str:
        compared = [self._body.plain(x) for x in test.inputs]
        if test.op not in _ORDERINGS or set(compared) != {if_true, if_false} or not if_true.type.is_integer:
            raise Refusal(NEEDS_THE_TRIP_BEFORE)
        return _ORDERINGS[test.op] + ("min" if compared[0] is if_true else "max")
