"""The values of a small loop that change by the same amount on every trip.

The answers are nodes, which are built whether or not they come to be used.
"""

from lowtide.analysis.bits import possible_bits
from lowtide.ir import ops
from lowtide.ir.arithmetic import signed
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.types import I64, PTR
from lowtide.opt.loops.small_loop import SmallLoop


class Recurrence:
    """`start + step * trip`, so long as none of `extended` wraps."""

    def __init__(self, start: Node, step: Node, extended: list["Extension"]) -> None:
        self.start = start
        self.step = step
        self.extended = extended

    @property
    def stride(self) -> int | None:
        """The step, if it is a constant."""
        return signed(self.step.value, self.step.type.bits) if self.step.op == ops.CONST else None

    def at(self, b: Builder, trip: Node) -> Node:
        if self.stride == 0:
            return self.start
        return advanced(b, self.start, b.mul(b.resize(trip, self.step.type), self.step))


class Extension:
    """A recurrence of at most 32 bits, from which a wider one is made."""

    def __init__(self, narrow: Recurrence, is_signed: bool) -> None:
        self.narrow = narrow
        self.is_signed = is_signed

    def holds_for(self, b: Builder, trips: Node) -> Node:
        """The condition that it does not wrap in so many trips, which must be fewer than 2**31."""
        start, step = self.narrow.start, b.resize(self.narrow.step, I64, signed=True)
        last = advanced(b, b.resize(start, I64, self.is_signed), b.mul(b.add(trips, -1), step))
        return b.binary(ops.EQ, b.resize(b.resize(last, start.type), I64, self.is_signed), last)


def advanced(b: Builder, value: Node, distance: Node) -> Node:
    if distance.is_const(0):
        return value
    return b.offset(value, distance) if value.type is PTR else b.add(value, distance)


class Recurrences:
    def __init__(self, builder: Builder, loop: SmallLoop) -> None:
        self.loop = loop
        self._b = builder
        self._first_new = builder.graph.node_count
        self._varying = dict.fromkeys(loop.varying, True)
        self._known: dict[Node, Recurrence | None] = {}

    def varies(self, node: Node) -> bool:
        """It also answers for floating nodes that have been built since the loop was surveyed."""
        known = self._varying.get(node)
        if known is None and node.id >= self._first_new and not node.pinned:
            known = self._varying[node] = any(map(self.varies, node.inputs))
        return bool(known)

    def hold_still(self, node: Node, value: Node) -> None:
        """Take a node of the loop to have one value on every trip. Nothing that uses it may have been asked about."""
        self._known[node] = self._still(value, [])

    def of(self, node: Node) -> Recurrence | None:
        if node not in self._known:
            if not self.varies(node):
                self._known[node] = self._still(node, [])
            else:
                self._known[node] = self._of_counter(node) if node.pinned else self._of_operation(node)
        return self._known[node]

    def _still(self, value: Node, extended: list[Extension]) -> Recurrence:
        return Recurrence(value, self._no_step(value), extended)

    def _no_step(self, value: Node) -> Node:
        return self._b.const(value.type if value.type.is_integer else I64, 0)

    def _of_counter(self, phi: Node) -> Recurrence | None:
        """Follow the next value back to the phi, and sum what is added on the way."""
        if phi.op != ops.PHI or phi.block is not self.loop.header or not 1 < phi.type.bits <= 64:
            return None
        b, value, step = self._b, self.loop.next(phi), self._no_step(phi)
        while value is not phi:
            if value.op not in (ops.ADD, ops.SUB, ops.PTRADD):
                return None
            rest, amount = value.inputs
            if value.op == ops.ADD and self.varies(amount):
                rest, amount = amount, rest
            if self.varies(amount) or not self.varies(rest):
                return None
            value, step = rest, advanced(b, b.negate(amount) if value.op == ops.SUB else amount, step)
        return Recurrence(self.loop.first(phi), step, [])

    def _of_operation(self, node: Node) -> Recurrence | None:
        operands = [x for x in map(self.of, node.inputs) if x is not None]
        if len(operands) < len(node.inputs):
            return None
        is_still = all(x.stride == 0 for x in operands)
        step = self._no_step(node) if is_still else self._step(node, operands[0], operands[-1])
        if step is None:
            return None
        extended = list(dict.fromkeys([extension for x in operands for extension in x.extended]))
        if node.op in (ops.SEXT, ops.ZEXT) and not is_still:
            extended.append(Extension(operands[0], node.op == ops.SEXT))
        return Recurrence(self._b.graph.pure_like(node, [x.start for x in operands]), step, extended)

    def _step(self, node: Node, x: Recurrence, y: Recurrence) -> Node | None:
        """From the first and the last operand, of which one at least moves."""
        b, op = self._b, node.op
        if op in (ops.ADD, ops.PTRADD) or (op == ops.OR and _are_disjoint(node.inputs[0], node.inputs[1])):
            return y.step if x.stride == 0 else advanced(b, x.step, y.step)
        if op == ops.SUB:
            return x.step if y.stride == 0 else b.sub(x.step, y.step)
        if op == ops.MUL and (x.stride == 0 or y.stride == 0):
            moving, factor = (x, y.start) if y.stride == 0 else (y, x.start)
            return factor if moving.stride == 1 else b.mul(moving.step, factor)
        if op == ops.SHL and y.stride == 0:
            return b.shl(x.step, y.start)
        if op in (ops.TRUNC, ops.PTRTOINT) and node.type.bits > 1:
            return b.resize(x.step, node.type)
        if op in (ops.SEXT, ops.ZEXT) and x.stride is not None and x.start.type.bits <= 32:
            return b.resize(x.step, node.type, signed=True)
        return None


def _are_disjoint(x: Node, y: Node) -> bool:
    return not possible_bits(x) & possible_bits(y)
