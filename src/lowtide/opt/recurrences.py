"""The values of a loop that change by the same amount on every trip, and the number of its trips.

The answers are nodes, which are built whether or not they come to be used. The loop has one way in and one
way back, and few enough nodes to recurse on.
"""

from typing import Final

from lowtide.analysis.aliasing import UNBOUNDED, Location, root_of
from lowtide.analysis.bits import possible_bits
from lowtide.analysis.loops import Loop
from lowtide.ir import ops
from lowtide.ir.arithmetic import signed
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.layout import store_size
from lowtide.ir.types import I64, PTR

_ORDERINGS: Final = {ops.SLT: ops.SLT, ops.SLE: ops.SLT, ops.ULT: ops.ULT, ops.ULE: ops.ULT}


class Recurrence:
    """`start + step * trip`, so long as none of `extended` wraps: each is a narrower one, and whether it is signed."""

    def __init__(self, start: Node, step: Node, extended: tuple[tuple["Recurrence", bool], ...] = ()) -> None:
        self.start = start
        self.step = step
        self.extended = extended

    @property
    def stride(self) -> int | None:
        return signed(self.step.value, self.step.type.bits) if self.step.op == ops.CONST else None

    def at(self, b: Builder, trip: Node) -> Node:
        if self.stride == 0:
            return self.start
        return advanced(b, self.start, b.mul(b.resize(trip, self.step.type), self.step))


def advanced(b: Builder, value: Node, distance: Node) -> Node:
    if distance.is_const(0):
        return value
    return b.offset(value, distance) if value.type is PTR else b.add(value, distance)


class Recurrences:
    def __init__(self, builder: Builder, loop: Loop, varying: dict[Node, None]) -> None:
        self._b = builder
        self._header = loop.header
        self._back = loop.header.preds.index(loop.latches[0])
        self._first_new = builder.graph.node_count
        self._varying = dict.fromkeys(varying, True)
        self._known: dict[Node, Recurrence | None] = {}

    def first(self, phi: Node) -> Node:
        return phi.inputs[1 - self._back]

    def next(self, phi: Node) -> Node:
        return phi.inputs[self._back]

    def varies(self, node: Node) -> bool:
        known = self._varying.get(node)
        if known is None and node.id >= self._first_new and not node.pinned:
            known = self._varying[node] = any(map(self.varies, node.inputs))
        return bool(known)

    def hold_still(self, node: Node, value: Node) -> None:
        """Take a node of the loop to have one value on every trip. Nothing that uses it may have been asked about."""
        self._known[node] = self._still(value)

    def of(self, node: Node) -> Recurrence | None:
        if node not in self._known:
            self._known[node] = self._work_out(node) if self.varies(node) else self._still(node)
        return self._known[node]

    def _still(self, value: Node) -> Recurrence:
        return Recurrence(value, self._b.const(value.type if value.type.is_integer else I64, 0))

    def _work_out(self, node: Node) -> Recurrence | None:
        b, op = self._b, node.op
        if node.pinned:
            step = self._step(node, self.next(node)) if op == ops.PHI and node.block is self._header else None
            return None if step is None else Recurrence(self.first(node), step)
        operands = [x for x in map(self.of, node.inputs) if x is not None]
        if len(operands) < len(node.inputs):
            return None
        x, y = operands[0], operands[-1]
        extended = tuple(dict.fromkeys([narrow for each in operands for narrow in each.extended]))
        if all(each.stride == 0 for each in operands):
            step = self._still(node).step
        elif op in (ops.ADD, ops.PTRADD) or (
            op == ops.OR and not possible_bits(node.inputs[0]) & possible_bits(node.inputs[1])
        ):
            step = y.step if x.stride == 0 else advanced(b, x.step, y.step)
        elif op == ops.SUB:
            step = x.step if y.stride == 0 else b.sub(x.step, y.step)
        elif op in (ops.MUL, ops.SHL) and y.stride == 0:
            step = y.start if op == ops.MUL and x.stride == 1 else b.binary(op, x.step, y.start)
        elif op == ops.MUL and x.stride == 0:
            step = x.start if y.stride == 1 else b.mul(y.step, x.start)
        elif op in (ops.TRUNC, ops.PTRTOINT) and node.type.bits > 1:
            step = b.resize(x.step, node.type)
        elif op in (ops.SEXT, ops.ZEXT) and x.stride is not None and x.start.type.bits <= 32:
            step, extended = b.const(node.type, x.stride), (*extended, (x, op == ops.SEXT))
        else:
            return None
        return Recurrence(b.graph.pure(op, node.type, [each.start for each in operands]), step, extended)

    def _step(self, phi: Node, value: Node) -> Node | None:
        """What the value adds to the phi."""
        b, total = self._b, self._still(phi).step
        while value is not phi:
            if value.op not in (ops.ADD, ops.SUB, ops.PTRADD):
                return None
            rest, amount = value.inputs[::-1] if value.op == ops.ADD and self.varies(value.inputs[1]) else value.inputs
            if self.varies(amount) or not self.varies(rest):
                return None
            amount = b.negate(amount) if value.op == ops.SUB else amount
            value, total = rest, amount if total.is_const(0) else b.add(total, amount)
        return total if 1 < phi.type.bits <= 64 else None

    def least_trips(self, test: Node, goes_on_if: bool) -> tuple[Node, Recurrence] | None:
        """An i64 that the loop makes at least so many trips as, if it ends with this test; and what it counts with."""
        if test.op not in _ORDERINGS and test.op not in (ops.EQ, ops.NE):
            return None
        op, operands = (test.op, test.inputs) if goes_on_if else (ops.NEGATED[test.op], test.inputs[::-1])
        b, left, right = self._b, self.of(operands[0]), self.of(operands[1])
        if left is None or right is None or op == ops.EQ or left.start.type.bits > 64:
            return None
        if left.stride is None or right.stride is None or (left.stride == 0) == (right.stride == 0):
            return None
        closing = left.stride - right.stride
        if op == ops.NE and closing < 0:
            left, right, closing = right, left, -closing
        if closing < 0:
            return None
        gap = b.resize(b.sub(b.to_bits(right.start), b.to_bits(left.start)), I64)
        if op in (ops.SLT, ops.ULT):
            gap = b.add(gap, -1) if closing > 1 else gap
        repeats = b.binary(ops.UDIV, gap, closing)
        if op != ops.NE:
            repeats = repeats if closing == 1 and op == _ORDERINGS[op] else b.add(repeats, 1)
            repeats = b.select(b.binary(op, left.start, right.start), repeats, b.const(I64, 0))
        return b.add(repeats, 1), Recurrence(left.start, left.step, left.extended + right.extended)


class Access:
    """A load or a store whose address moves by `stride` bytes on each trip."""

    def __init__(self, node: Node, start: Node, stride: int) -> None:
        self.node = node
        self.start = start
        self.stride = stride
        self.type = node.type if node.op == ops.LOAD else node.inputs[1].type
        self.size = store_size(self.type)
        self.region = Location(root_of(start), UNBOUNDED, node.aux)
        terms: dict[Node | None, int] = {}
        _linear_terms(start, 1, terms)
        self.offset = signed(terms.pop(None, 0), 64)
        self.base = frozenset([term for term in terms.items() if term[1]])


def _linear_terms(value: Node, factor: int, terms: dict[Node | None, int], depth: int = 8) -> None:
    """Add a multiple of a 64-bit value to a sum, in which None stands for one."""
    op = value.op if depth else ops.UNDEF
    if value.op == ops.CONST:
        terms[None] = (terms.get(None, 0) + factor * value.value) & I64.mask
    elif op in (ops.ADD, ops.SUB, ops.PTRADD):
        _linear_terms(value.inputs[0], factor, terms, depth - 1)
        _linear_terms(value.inputs[1], -factor if op == ops.SUB else factor, terms, depth - 1)
    elif op in (ops.MUL, ops.SHL) and value.inputs[1].op == ops.CONST:
        amount = value.inputs[1].value
        _linear_terms(value.inputs[0], factor * amount if op == ops.MUL else factor << amount % 64, terms, depth - 1)
    else:
        terms[value] = (terms.get(value, 0) + factor) & I64.mask
