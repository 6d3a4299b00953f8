"""A loop's body as straight-line expressions, in the narrowest types that give the same values.

Where its paths meet, a phi becomes a select. C computes on bytes at 32 bits, which would take four times the
registers, so an operation whose result is truncated, or is known to be small, is done at less.
"""

from typing import Final

from lowtide.analysis.loops import Loop
from lowtide.ir import ops
from lowtide.ir.arithmetic import signed
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Block, Node
from lowtide.ir.types import I1, I8, I16, I32, Type
from lowtide.opt.recurrences import Recurrences

_NEED_ONLY_LOW_BITS: Final = frozenset([ops.ADD, ops.SUB, ops.MUL, ops.AND, ops.OR, ops.XOR])
_SIGNED_TESTS: Final = frozenset([ops.EQ, ops.NE, ops.SLT, ops.SLE])
_UNSIGNED_DIVISIONS: Final = {ops.UDIV: ops.UDIV, ops.SDIV: ops.UDIV, ops.UREM: ops.UREM, ops.SREM: ops.UREM}
_NARROW: Final = (I8, I16, I32)


class Body:
    def __init__(self, builder: Builder, loop: Loop, recurrences: Recurrences) -> None:
        self._b = builder
        self._header = loop.header
        self._recurrences = recurrences
        self._plain: dict[Node, Node] = {}
        self._narrowed: dict[tuple[Node, Type], Node] = {}
        self._ranges: dict[Node, tuple[int, int]] = {}
        self.conditions: dict[Block, Node | None] = {}  # under which each block runs; None if it always does
        open_edges = 0
        for block in loop.own_blocks:
            open_edges -= len(block.preds) if self.conditions else 0
            self.conditions[block] = self._any_edge_to(block) if open_edges else None
            open_edges += len(block.succs)

    def _any_edge_to(self, block: Block) -> Node:
        condition = self._edge(block.preds[0], block)
        for pred in block.preds[1:]:
            condition = self._b.or_(condition, self._edge(pred, block))
        return condition

    def _edge(self, pred: Block, succ: Block) -> Node:
        b, before = self._b, self.conditions[pred]
        if len(pred.succs) == 1:
            return before or b.const(I1, 1)
        test = pred.terminator.inputs[0]
        test = test if succ is pred.succs[0] else b.xor(test, 1)
        return test if before is None else b.select(before, test, b.const(I1, 0))

    def plain(self, node: Node) -> Node:
        """An equal node that is better to vectorise, or else the node itself. Its operands may need the same."""
        known = self._plain.get(node)
        if known is None:
            known = self._plain[node] = self._improved(node) if self._recurrences.varies(node) else node
            self._plain.setdefault(known, known)
        return known

    def _improved(self, node: Node) -> Node:
        b, op = self._b, node.op
        if op == ops.PHI and node.block is not self._header:
            return self.plain(self._chosen(node))
        if op == ops.TRUNC and node.type in _NARROW:
            return self._low_bits(node.inputs[0], node.type)
        if op in _SIGNED_TESTS and node.inputs[0].type.is_integer and (type_ := self._fitting(node.inputs, True)):
            return b.binary(op, self._low_bits(node.inputs[0], type_), self._low_bits(node.inputs[1], type_))
        if op in _UNSIGNED_DIVISIONS and node.inputs[1].op == ops.CONST and node.type.bits > 16:
            if all(self._fits(operand, I16, False) for operand in node.inputs):
                x, y = self._low_bits(node.inputs[0], I16), self._low_bits(node.inputs[1], I16)
                return b.resize(b.binary(_UNSIGNED_DIVISIONS[op], x, y), node.type)
        if op == ops.MUL or (op == ops.SELECT and node.type.is_integer):
            for is_signed in (False, True):
                if (type_ := self._fitting([node], is_signed)) and (type_ is not I8 or op != ops.MUL):
                    narrow = self._low_bits(node, type_)
                    if narrow.inputs != [node]:
                        return b.resize(narrow, node.type, is_signed)
        return node

    def _chosen(self, phi: Node) -> Node:
        b, value = self._b, phi.inputs[-1]
        for pred, operand in zip(phi.block.preds[:-1], phi.inputs, strict=False):
            edge = self._edge(pred, phi.block)
            is_negated = edge.op == ops.XOR and edge.inputs[1].is_const(1)
            value = b.select(edge.inputs[0], value, operand) if is_negated else b.select(edge, operand, value)
        return value

    def _looked_through(self, node: Node) -> Node:
        is_merge = node.op == ops.PHI and node.block is not self._header and self._recurrences.varies(node)
        return self._chosen(node) if is_merge else node

    def _low_bits(self, node: Node, type_: Type) -> Node:
        key = node, type_
        if key not in self._narrowed:
            narrowed = self._computed_at(self._looked_through(node), type_) if self._recurrences.varies(node) else None
            self._narrowed[key] = narrowed or self._b.resize(node, type_)
        return self._narrowed[key]

    def _computed_at(self, node: Node, type_: Type) -> Node | None:
        b, op, inputs = self._b, node.op, node.inputs
        if node.type is type_:
            return node
        if op in (ops.ZEXT, ops.SEXT, ops.TRUNC):
            is_wider = inputs[0].type.bits > type_.bits
            return self._low_bits(inputs[0], type_) if is_wider else b.resize(inputs[0], type_, op == ops.SEXT)
        if op in _UNSIGNED_DIVISIONS and (narrow := self.plain(node)) is not node:
            return self._low_bits(narrow, type_)
        if op in _NEED_ONLY_LOW_BITS:
            at = I16 if op == ops.MUL and type_ is I8 else type_  # since bytes may have no product of their own
            return self._final(b.binary(op, self._low_bits(inputs[0], at), self._low_bits(inputs[1], at)), type_)
        if op == ops.SELECT:
            at = self._compared_at(inputs[0], node.type, type_)
            if at is node.type:
                return None
            return self._final(b.select(inputs[0], self._low_bits(inputs[1], at), self._low_bits(inputs[2], at)), type_)
        if op not in (ops.SHL, ops.LSHR, ops.ASHR) or inputs[1].op != ops.CONST:
            return None
        count = inputs[1].value
        for at in _NARROW:
            if type_.bits <= at.bits < node.type.bits and count < at.bits:
                if op == ops.SHL or type_.bits + count <= at.bits or self._fits(inputs[0], at, False):
                    return self._final(
                        b.binary(ops.SHL if op == ops.SHL else ops.LSHR, self._low_bits(inputs[0], at), count), type_
                    )
                if op == ops.ASHR and self._fits(inputs[0], at, True):
                    return self._final(b.ashr(self._low_bits(inputs[0], at), count), type_)
        return None

    def _compared_at(self, condition: Node, widest: Type, narrowest: Type) -> Type:
        """A select is best done at its comparison's width, where it may be a minimum or a maximum."""
        test = self.plain(condition)
        compared = test.inputs[0].type if test.op in _SIGNED_TESTS else narrowest
        return compared if compared.is_integer and narrowest.bits <= compared.bits <= widest.bits else narrowest

    def _final(self, node: Node, type_: Type) -> Node:
        """Truncate a node that has been narrowed as far as is worth while."""
        result = self._b.resize(node, type_)
        if result is not node:
            self._plain.setdefault(result, result)
        return result

    def _fitting(self, nodes: list[Node], is_signed: bool) -> Type | None:
        for type_ in _NARROW:
            if type_.bits < nodes[0].type.bits and all(self._fits(node, type_, is_signed) for node in nodes):
                return type_
        return None

    def _fits(self, node: Node, type_: Type, is_signed: bool) -> bool:
        low, high = self._range(node)
        least = -(1 << type_.bits - 1) if is_signed else 0
        return least <= low and high <= least + type_.mask

    def _range(self, node: Node) -> tuple[int, int]:
        """The least and the greatest signed value."""
        if node not in self._ranges:
            limit, found = 1 << node.type.bits - 1, self._unwrapped_range(self._looked_through(node))
            is_exact = found is not None and -limit <= found[0] and found[1] < limit
            self._ranges[node] = found if found is not None and is_exact else (-limit, limit - 1)
        return self._ranges[node]

    def _unwrapped_range(self, node: Node) -> tuple[int, int] | None:
        op = node.op
        if op == ops.CONST:
            return signed(node.value, node.type.bits), signed(node.value, node.type.bits)
        if op in (ops.ZEXT, ops.SEXT):
            low, high = self._range(node.inputs[0])
            return (low, high) if op == ops.SEXT or low >= 0 else (0, node.inputs[0].type.mask)
        if op not in _RANGED or not self._recurrences.varies(node):
            return None
        (a, b), (c, d) = self._range(node.inputs[-2]), self._range(node.inputs[-1])
        if op in (ops.SHL, ops.ASHR, ops.LSHR):
            if c != d or not 0 <= c < node.type.bits:
                return None
            if op == ops.LSHR and a < 0:
                return 0, node.type.mask >> c
            return (a << c, b << c) if op == ops.SHL else (a >> c, b >> c)
        if op in _UNSIGNED_DIVISIONS:
            return None if a < 0 or c <= 0 else (0, b // c if _UNSIGNED_DIVISIONS[op] == ops.UDIV else d - 1)
        if op == ops.AND:
            return (0, min(high for low, high in ((a, b), (c, d)) if low >= 0)) if max(a, c) >= 0 else None
        ends = {ops.ADD: [a + c, b + d], ops.SUB: [a - d, b - c], ops.SELECT: [a, b, c, d]}.get(op)
        ends = ends or [a * c, a * d, b * c, b * d]
        return min(ends), max(ends)


_RANGED: Final = frozenset(
    [ops.ADD, ops.SUB, ops.MUL, ops.AND, ops.SHL, ops.LSHR, ops.ASHR, ops.SELECT, *_UNSIGNED_DIVISIONS]
)
