"""Break integers of illegal widths into legal parts.

An integer of up to 32 bits becomes one i32, and any other as many i64s as it needs, the least
significant first. The spare bits of the top part hold garbage, and are cleaned where they would matter.
Needs expansion and call lowering done: they leave no access, call or division of an illegal type.
"""

from collections.abc import Callable
from functools import reduce
from typing import Final

from lowtide.codegen.lowering.expand import is_illegal_integer
from lowtide.ir import cfg, ops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Graph, Node, latest
from lowtide.ir.layout import align_up
from lowtide.ir.queries import floating_inputs_first
from lowtide.ir.types import I32, I64, Type

Parts = list[Node]


def _part_types(type_: Type) -> list[Type]:
    if not is_illegal_integer(type_):
        return [type_]
    return [I32] if type_.bits < 32 else [I64] * (align_up(type_.bits, 64) // 64)


def _is_affected(node: Node) -> bool:
    return is_illegal_integer(node.type) or any(is_illegal_integer(operand.type) for operand in node.inputs)


def split_wide_integers(builder: Builder) -> None:
    graph = builder.graph
    if any(map(_is_affected, graph.sweep())):
        _Splitter(builder).run([node for node in _inputs_first(graph) if _is_affected(node)])


def _inputs_first(graph: Graph) -> list[Node]:
    """The graph's nodes, each after its inputs unless it is a phi."""
    order: list[Node] = []
    done: dict[Node, Node] = {}
    for block in cfg.reverse_post_order(graph):
        leaving = [value for succ in block.succs for value in cfg.incoming(succ, block)]
        for node in (*block.phis, *block.body, block.terminator):
            operands = [] if node.op == ops.PHI else node.inputs
            for root in operands + leaving if node is block.terminator else operands:
                fresh = floating_inputs_first(root, done)
                done.update(zip(fresh, fresh, strict=True))
                order += fresh
            order.append(node)
    return order


class _Splitter:
    """Splits nodes. Each of the public methods gives the legal parts of one kind of node."""

    def __init__(self, builder: Builder) -> None:
        self.b = builder
        self._parts: dict[Node, Parts] = {}

    def run(self, nodes: list[Node]) -> None:
        graph = self.b.graph
        for node in nodes:
            self._parts[node] = _SPLITTERS[node.op](self, node)
        for node in nodes:
            if node.op == ops.PHI:
                for operand in node.inputs:
                    for phi, part in zip(self._parts[node], self.parts(operand), strict=True):
                        graph.add_input(phi, part)
        for node in nodes:
            if node.op == ops.DEAD:
                continue
            if node.op in (ops.OPAQUE, ops.BARRIER):
                graph.remove(node)
            elif not is_illegal_integer(node.type):
                graph.replace(node, latest(self._parts[node][0]))
        graph.sweep()

    def parts(self, node: Node) -> Parts:
        if not is_illegal_integer(node.type):
            return [node]
        if node.op in (ops.CONST, ops.UNDEF):
            return [self.b.const(type_, node.value >> 64 * index) for index, type_ in enumerate(_part_types(node.type))]
        return self._parts[node]

    def clean(self, node: Node, signed: bool = False) -> Parts:
        """A value's parts, with the spare bits of the top one filled with zeros or, if `signed`, with the sign."""
        b, (*low, top) = self.b, self.parts(node)
        spare = 64 * len(low) + top.type.bits - node.type.bits
        if spare:
            top = b.ashr(b.shl(top, spare), spare) if signed else b.and_(top, top.type.mask >> spare)
        return [*low, top]

    def _operands(self, node: Node) -> list[tuple[Node, Node]]:
        return list(zip(self.parts(node.inputs[-2]), self.parts(node.inputs[-1]), strict=True))

    def phi(self, node: Node) -> Parts:
        return [self.b.graph.phi(node.block, type_, []) for type_ in _part_types(node.type)]

    def opaque(self, node: Node) -> Parts:
        return [self.b.before(node).pinned(ops.OPAQUE, part.type, [part]) for part in self.parts(node.inputs[0])]

    def barrier(self, node: Node) -> Parts:
        self.b.before(node).pinned(ops.BARRIER, node.type, [part for x in node.inputs for part in self.parts(x)])
        return []

    def freeze(self, node: Node) -> Parts:
        return [self.b.unary(ops.FREEZE, part) for part in self.parts(node.inputs[0])]

    def bitwise(self, node: Node) -> Parts:
        return [self.b.binary(node.op, x, y) for x, y in self._operands(node)]

    def select(self, node: Node) -> Parts:
        return [self.b.select(node.inputs[0], x, y) for x, y in self._operands(node)]

    def sum(self, node: Node) -> Parts:
        return self._carry_chain(node.op, self._operands(node))

    def _carry_chain(self, op: int, pairs: list[tuple[Node, Node]]) -> Parts:
        b, results = self.b, []
        carry: Node | None = None
        for x, y in pairs:
            plain = b.binary(op, x, y)
            total = plain if carry is None else b.binary(op, plain, b.resize(carry, x.type))
            out = b.binary(ops.ULT, plain, x) if op == ops.ADD else b.binary(ops.ULT, x, y)
            if carry is not None:
                out = b.or_(out, b.binary(ops.ULT, total, plain) if op == ops.ADD else b.binary(ops.ULT, plain, total))
            results.append(total)
            carry = out
        return results

    def product(self, node: Node) -> Parts:
        b, (left, right) = self.b, map(self.parts, node.inputs)
        total = [b.mul(x, right[0]) for x in left]
        for shift, y in enumerate(right):
            rows = [(shift, ops.MUL), (shift + 1, ops.UMULH)] if shift else [(1, ops.UMULH)]
            for start, op in rows:
                row = [b.binary(op, x, y) for x in left[: len(left) - start]]
                total[start:] = self._carry_chain(ops.ADD, list(zip(total[start:], row, strict=True)))
        return total

    def shift(self, node: Node) -> Parts:
        """Shift by whole parts, a power of two at a time, and then by bits. Right shifts have no spare bits."""
        b, parts = self.b, self.parts(node.inputs[0])
        count = self.clean(node.inputs[1])[0]
        if len(parts) == 1:
            return [b.binary(node.op, parts[0], count)]
        is_left = node.op == ops.SHL
        fill = b.ashr(parts[-1], 63) if node.op == ops.ASHR else b.const(I64, 0)
        parts = parts[::-1] if is_left else parts
        for step in range((len(parts) - 1).bit_length()):
            moved = parts[1 << step :] + [fill] * (1 << step)
            wanted = b.binary(ops.NE, b.and_(count, 64 << step), 0)
            parts = [b.select(wanted, new, old) for new, old in zip(moved, parts, strict=True)]
        towards, away = (b.shl, b.lshr) if is_left else (b.lshr, b.shl)
        bits = b.and_(count, 63)
        if not bits.is_const(0):
            pairs = zip(parts, [*parts[1:], fill], strict=True)
            parts = [b.or_(towards(own, bits), away(away(next_, 1), b.xor(bits, 63))) for own, next_ in pairs]
        return parts[::-1] if is_left else parts

    def comparison(self, node: Node) -> Parts:
        b, op = self.b, node.op
        signed = op in (ops.SLT, ops.SLE)
        pairs = list(zip(self.clean(node.inputs[0], signed), self.clean(node.inputs[1], signed), strict=True))
        if len(pairs) == 1:
            return [b.binary(op, *pairs[0])]
        if op in (ops.EQ, ops.NE):
            return [b.binary(op, reduce(b.or_, [b.xor(x, y) for x, y in pairs]), 0)]
        verdict = b.binary(ops.ULT if op in (ops.ULT, ops.SLT) else ops.ULE, *pairs[0])
        for index, (x, y) in enumerate(pairs[1:], 2):
            less = b.binary(ops.SLT if signed and index == len(pairs) else ops.ULT, x, y)
            verdict = b.select(b.binary(ops.EQ, x, y), verdict, less)
        return [verdict]

    def resize(self, node: Node) -> Parts:
        b, signed, types = self.b, node.op == ops.SEXT, _part_types(node.type)
        parts = self.parts(node.inputs[0]) if node.op == ops.TRUNC else self.clean(node.inputs[0], signed)
        parts = [b.resize(part, type_, signed) for part, type_ in zip(parts, types, strict=False)]
        if len(parts) < len(types):
            parts += [b.ashr(parts[-1], 63) if signed else b.const(I64, 0)] * (len(types) - len(parts))
        return parts

    def bitcast(self, node: Node) -> Parts:
        graph = self.b.graph
        if not node.type.is_integer:
            return [graph.pure(ops.JOIN, node.type, self.clean(node.inputs[0]))]
        return [graph.pure(op, I64, [node.inputs[0]]) for op in (ops.LOW_HALF, ops.HIGH_HALF)]

    def count(self, node: Node) -> Parts:
        b, parts = self.b, self.parts(node.inputs[0])
        if node.op == ops.CTPOP:
            total = reduce(b.add, [b.unary(ops.CTPOP, part) for part in parts])
        else:
            total = b.const(I64, node.type.bits)
            for index, part in reversed(list(enumerate(parts[::-1] if node.op == ops.CTLZ else parts))):
                here = b.add(b.unary(node.op, part, ops.NONZERO), 64 * index)
                total = b.select(b.binary(ops.NE, part, 0), here, total)
        return [total] + [b.const(I64, 0)] * (len(parts) - 1)

    def swap_bytes(self, node: Node) -> Parts:
        return [self.b.unary(ops.BSWAP, part) for part in reversed(self.parts(node.inputs[0]))]


_SPLITTERS: Final[dict[int, Callable[[_Splitter, Node], Parts]]] = {
    ops.PHI: _Splitter.phi,
    ops.OPAQUE: _Splitter.opaque,
    ops.BARRIER: _Splitter.barrier,
    ops.FREEZE: _Splitter.freeze,
    ops.SELECT: _Splitter.select,
    ops.MUL: _Splitter.product,
    ops.BITCAST: _Splitter.bitcast,
    ops.BSWAP: _Splitter.swap_bytes,
    **dict.fromkeys([ops.AND, ops.OR, ops.XOR], _Splitter.bitwise),
    **dict.fromkeys([ops.ADD, ops.SUB], _Splitter.sum),
    **dict.fromkeys([ops.SHL, ops.LSHR, ops.ASHR], _Splitter.shift),
    **dict.fromkeys([ops.EQ, ops.NE, ops.ULT, ops.ULE, ops.SLT, ops.SLE], _Splitter.comparison),
    **dict.fromkeys([ops.TRUNC, ops.ZEXT, ops.SEXT], _Splitter.resize),
    **dict.fromkeys([ops.CTPOP, ops.CTLZ, ops.CTTZ], _Splitter.count),
}
