"""Rewrite a loop's expressions in the forms that suit vectors.

C computes on bytes at 32 bits, which would take four times the registers. So an operation whose result is truncated,
or is known to be small, is done at less. Selects, which may take three instructions each, are merged or made masks.
"""

from typing import Final

from lowtide.ir import idioms, ops
from lowtide.ir.arithmetic import is_power_of_two, signed
from lowtide.ir.graph import Node
from lowtide.ir.queries import is_floating
from lowtide.ir.types import F32, I1, I8, I16, I32, I64, Type
from lowtide.opt.vectoriser.ranges import Ranges, clamped_value
from lowtide.opt.vectoriser.tree import For, Nest, Source, rebuilt, tallied, walk

_NEED_ONLY_LOW_BITS: Final = frozenset([ops.ADD, ops.SUB, ops.MUL, ops.AND, ops.OR, ops.XOR])
_KEEP_WITH_ZERO: Final = frozenset([ops.ADD, ops.SUB, ops.OR, ops.XOR])
# Each comparison, and the same for operands that are not negative.
_UNSIGNED_TESTS: Final = {ops.SLT: ops.ULT, ops.SLE: ops.ULE} | {op: op for op in (ops.EQ, ops.NE, ops.ULT, ops.ULE)}
_UNSIGNED_DIVISIONS: Final = {ops.UDIV: ops.UDIV, ops.SDIV: ops.UDIV, ops.UREM: ops.UREM, ops.SREM: ops.UREM}
_NARROW: Final = (I8, I16, I32)


def narrow(nest: Nest, loop: For) -> None:
    """Rewrite the statements of a loop that is to have lanes, and its carried values."""
    added = [x for carried in loop.carried if carried.next.op == ops.ADD for x in carried.next.inputs]
    terms = {x.inputs[0] if x.op in (ops.ZEXT, ops.SEXT) else x for x in added}
    narrowing = _Narrowing(nest, terms)
    for statement in walk(loop.body):
        statement.rewrite(narrowing.whole)
    for carried in loop.carried:
        carried.next = narrowing.whole(carried.next)


class _Narrowing:
    def __init__(self, nest: Nest, terms: set[Node]) -> None:
        self._nest = nest
        self._terms = terms  # of sums over the trips
        self._b = nest.builder
        self._ranges = Ranges(nest)
        self._whole: dict[Node, Node] = {}
        self._plain: dict[Node, Node] = {}
        self._narrowed: dict[tuple[Node, Type], Node] = {}

    def whole(self, node: Node) -> Node:
        """An equal expression that is better to vectorise throughout."""
        if node not in self._whole:
            better = self.plain(node)
            if self._varies(better):
                better = rebuilt(self._b, better, [self.whole(x) for x in better.inputs])
            self._whole[node] = better
        return self._whole[node]

    def _varies(self, node: Node) -> bool:
        """Whether it is an operation on values of the nest."""
        return is_floating(node) and bool(self._nest.sources(node))

    def plain(self, node: Node) -> Node:
        """An equal node that is better to vectorise, or else the node itself. Its operands may need the same."""
        known = self._plain.get(node)
        if known is None:
            better = self._improved(node) if self._varies(node) else None
            known = self._plain[node] = better or node
            self._plain.setdefault(known, known)
        return known

    def _improved(self, node: Node) -> Node | None:
        op = node.op
        if op == ops.TRUNC and node.type in _NARROW:
            narrow = self._low_bits(node.inputs[0], node.type)
            return self.plain(narrow) if narrow.op == ops.SELECT else narrow
        if op in _UNSIGNED_TESTS and node.inputs[0].type.is_integer:
            return self._narrow_test(node)
        if op in _UNSIGNED_DIVISIONS:
            return self._division_in_floats(node) or self._unsigned_division(node)
        if op == ops.SELECT:
            better = self._idiom(node) or self._narrow_and_extended(node)
            return better or self._one_select_for_two(node) or self._masked_operand(node)
        if op == ops.MUL and node.type is I64 and (summed := self._shift_and_add(node)) is not None:
            return summed
        if op == ops.MUL:
            better = None if node in self._terms else self._narrow_and_extended(node)
            return better or self._product_of_words(node) or self._narrow_and_extended(node)
        return None

    # What a processor may have one instruction for. Each is left in the form that legalisation knows.

    def _idiom(self, select: Node) -> Node | None:
        condition = None if select.type is I1 else tallied(self._b, select)
        if condition is not None:
            return self._b.resize(self.plain(condition), select.type)
        return self._saturated(select) or self._distance(select) or self._clamp(select)

    def _finished(self, node: Node, operands: list[Node]) -> Node:
        """Mark an expression as needing no more rewriting, down to its operands."""
        if node not in operands and is_floating(node):
            self._plain[node] = node
            for x in node.inputs:
                self._finished(x, operands)
        return node

    def _narrow_pair(self, node: Node, is_signed: bool) -> list[Node] | None:
        """A node's two operands at 8 or 16 bits, if they fit."""
        type_ = self._fitting(node.inputs, is_signed)
        return None if type_ is None or type_ is I32 else [self._low_bits(x, type_) for x in node.inputs]

    def _saturated(self, node: Node) -> Node | None:
        """A sum or a difference that is kept within the range of its operands' type."""
        exact = clamped_value(node)
        if exact is None or exact.op not in (ops.ADD, ops.SUB):
            return None
        for is_signed in (False, True):
            pair = self._narrow_pair(exact, is_signed)
            if pair is not None:
                least = -(1 << pair[0].type.bits - 1) if is_signed else 0
                if self._ranges.is_clamp(node, exact, least, least + pair[0].type.mask):
                    narrow = idioms.saturating(self._b, exact.op, is_signed, pair[0], pair[1])
                    return self._finished(self._b.resize(narrow, node.type, is_signed), pair)
        return None

    def _clamp(self, node: Node) -> Node | None:
        """`x > high ? high : x < low ? low : x` is a minimum of a maximum."""
        b, value = self._b, clamped_value(node)
        arms = [arm for x in node.inputs[1:] for arm in (x.inputs[1:] if x.op == ops.SELECT else [x])]
        limits = sorted([signed(x.value, x.type.bits) for x in arms if x.op == ops.CONST])
        if value is None or value not in node.inputs[0].inputs or len(limits) != 2 or len(arms) != 3:
            return None
        if not self._ranges.is_clamp(node, value, limits[0], limits[1]):
            return None
        low, high = [b.const(node.type, limit) for limit in limits]
        return self.plain(idioms.minimum(b, ops.SLT, idioms.maximum(b, ops.SLT, value, low), high))

    def _distance(self, node: Node) -> Node | None:
        """The size of a difference is the greater less the lesser."""
        b, (test, if_true, if_false) = self._b, node.inputs
        if test.op not in (ops.SLT, ops.SLE, ops.ULT, ops.ULE) or if_true.op != ops.SUB or if_false.op != ops.SUB:
            return None
        is_opposite = (
            if_true.inputs == if_false.inputs[::-1] or _negates(if_true, if_false) or _negates(if_false, if_true)
        )
        difference = if_false if _negates(if_true, if_false) else if_true
        if not is_opposite:
            return None
        for is_signed in (False, True):
            pair = self._narrow_pair(difference, is_signed)
            if pair is not None and self._says_not_negative(test, if_true, if_false, is_signed, pair):
                less = ops.SLT if is_signed else ops.ULT
                narrow = b.sub(idioms.maximum(b, less, pair[0], pair[1]), idioms.minimum(b, less, pair[0], pair[1]))
                return self._finished(b.resize(narrow, node.type), pair)
        return None

    def _says_not_negative(self, test: Node, chosen: Node, other: Node, is_signed: bool, pair: list[Node]) -> bool:
        """Whether a test picks one of two opposite differences just where that is not negative."""
        low, high = test.inputs
        is_signed_test = test.op in (ops.SLT, ops.SLE)
        if low.type is chosen.type and is_signed_test:
            if (high is chosen and (low.is_const(0) or low.is_const(-1))) or (low is other and high.is_const(0)):
                return not low.is_const(-1) or test.op == ops.SLT
        if _negates(chosen, other):  # a test of the difference at fewer bits does not tell its sign
            return False
        if low.type is chosen.type:
            return (is_signed_test or not is_signed) and chosen.inputs == [high, low]
        return is_signed_test == is_signed and pair == [high, low]

    def _product_of_words(self, node: Node) -> Node | None:
        """A product of words may be one instruction, which also adds the terms of a dot product in pairs."""
        if node.type is not I32 or not all(self._ranges.fits(x, I16, True) for x in node.inputs):
            return None
        words = [self._low_bits(x, I16) for x in node.inputs]
        if all(
            x.op == ops.CONST or (x.op in (ops.ZEXT, ops.SEXT) and x.inputs[0].type.bits <= 16) for x in node.inputs
        ):
            return node
        return self._finished(self._b.mul(*[self._b.resize(x, I32, signed=True) for x in words]), words)

    def _shift_and_add(self, product: Node) -> Node | None:
        """A product of 64-bit lanes takes several instructions, but two if one factor is next to a power of two."""
        x, factor = product.inputs
        if factor.op != ops.CONST or x.op in (ops.ZEXT, ops.SEXT) or not any(map(_is_wide, self._nest.sources(x))):
            return None
        for op, power in ((ops.ADD, factor.value - 1), (ops.SUB, factor.value + 1)):
            if 1 < power <= I32.mask and is_power_of_two(power):
                return self._b.binary(op, self._b.shl(x, power.bit_length() - 1), x)
        return None

    # Selects, each of which may take three instructions.

    def _one_select_for_two(self, node: Node) -> Node | None:
        """`a ? (b ? x : y) : y` is `a && b ? x : y`."""
        b, (outer, inner, otherwise) = self._b, node.inputs
        if node.type is I1 or inner.op != ops.SELECT or not self._varies(inner):
            return None
        test, chosen, other = inner.inputs
        if other is not otherwise or _compares(test, chosen, other):
            return None
        return self.plain(b.select(b.select(outer, test, b.const(I1, 0)), chosen, otherwise))

    def _masked_operand(self, node: Node) -> Node | None:
        """`c ? x + y : x` is `x + (c ? y : 0)`, where a mask does the selecting."""
        b, (condition, if_true, if_false) = self._b, node.inputs
        for changed, kept in ((if_true, if_false), (if_false, if_true)):
            change = _change_to(kept, changed)
            if change is not None and not _compares(condition, changed, kept):
                zero = b.const(node.type, 0)
                masked = b.select(condition, change, zero) if changed is if_true else b.select(condition, zero, change)
                return b.binary(changed.op, kept, masked)
        return None

    # Values that are known to be small.

    def _fitting(self, nodes: list[Node], is_signed: bool) -> Type | None:
        for type_ in _NARROW:
            if type_.bits < nodes[0].type.bits and all(self._ranges.fits(node, type_, is_signed) for node in nodes):
                return type_
        return None

    def _narrow_test(self, node: Node) -> Node | None:
        if node.inputs[0].type is I64 and any(map(_is_wide, self._nest.sources(node))):
            return None  # packing those lanes, and widening the mask again, would cost more than the test
        type_, unsigned = self._fitting(node.inputs, True), self._fitting(node.inputs, False)
        if unsigned is not None and (type_ is None or unsigned.bits < type_.bits):
            return self._at(unsigned, _UNSIGNED_TESTS[node.op], node)
        return None if type_ is None else self._at(type_, node.op, node)

    def _unsigned_division(self, node: Node) -> Node | None:
        """Its divisor is a constant, or it would be pinned."""
        for type_ in (I16, node.type):
            if type_.bits <= node.type.bits and all(self._ranges.fits(x, type_, False) for x in node.inputs):
                return self._b.resize(self._at(type_, _UNSIGNED_DIVISIONS[node.op], node), node.type)
        return None

    def _division_in_floats(self, node: Node) -> Node | None:
        """A numerator that is too large for 16 bits may still leave a float the precision to spare."""
        b, (x, divisor) = self._b, node.inputs
        least, greatest = self._ranges.interval(x)
        if node.type is not I32 or node.op not in (ops.UDIV, ops.SDIV) or divisor.op != ops.CONST:
            return None
        if least < 0 or not 1 << 16 <= greatest < 1 << 20 or divisor.value >> 20 or is_power_of_two(divisor.value):
            return None
        middle = b.binary(ops.FADD, b.convert(ops.SITOFP, x, F32), idioms.float_const(b, F32, 0.5))
        return b.convert(ops.FPTOSI, b.binary(ops.FMUL, middle, idioms.float_const(b, F32, 1 / divisor.value)), I32)

    def _narrow_and_extended(self, node: Node) -> Node | None:
        for is_signed in (False, True) if node.type.is_integer else ():
            type_ = self._fitting([node], is_signed)
            if type_ is not None and (type_ is not I8 or node.op != ops.MUL):
                narrow = self._low_bits(node, type_)
                if narrow.inputs != [node]:
                    return self._b.resize(narrow, node.type, is_signed)
        return None

    # Values of which only the low bits are wanted.

    def _low_bits(self, node: Node, type_: Type) -> Node:
        key = node, type_
        if key not in self._narrowed:
            is_worked_out = node.type is not type_ and self._varies(node)
            narrowed = self._computed_at(node, type_) if is_worked_out else None
            self._narrowed[key] = narrowed or self._b.resize(node, type_)
        return self._narrowed[key]

    def _at(self, type_: Type, op: int, node: Node) -> Node:
        """An operation on the low bits of a node's two operands."""
        return self._b.binary(op, self._low_bits(node.inputs[0], type_), self._low_bits(node.inputs[1], type_))

    def _computed_at(self, node: Node, type_: Type) -> Node | None:
        op = node.op
        if op in (ops.ZEXT, ops.SEXT, ops.TRUNC):
            [x] = node.inputs
            return self._low_bits(x, type_) if x.type.bits > type_.bits else self._b.resize(x, type_, op == ops.SEXT)
        if op in _UNSIGNED_DIVISIONS and (better := self.plain(node)).op == ops.ZEXT:
            return self._low_bits(better, type_)
        if op in _NEED_ONLY_LOW_BITS:
            at = I16 if op == ops.MUL and type_ is I8 else type_  # since bytes may have no product of their own
            return self._truncated(self._at(at, op, node), type_)
        if op == ops.SELECT:
            idiom = self._idiom(node)
            return self._select_at(node, type_) if idiom is None else self._low_bits(idiom, type_)
        if op in (ops.SHL, ops.LSHR, ops.ASHR) and node.inputs[1].op == ops.CONST:
            return self._shift_at(node, type_)
        return None

    def _select_at(self, node: Node, type_: Type) -> Node | None:
        """A select is best done at its comparison's width, where it may be a minimum or a maximum."""
        condition, if_true, if_false = node.inputs
        test = self.plain(condition)
        at = test.inputs[0].type if test.op in _UNSIGNED_TESTS else type_
        at = at if at.is_integer and type_.bits <= at.bits <= node.type.bits else type_
        if at is node.type:
            return None
        select = self._b.select(condition, self._low_bits(if_true, at), self._low_bits(if_false, at))
        return self._truncated(select, type_)

    def _shift_at(self, node: Node, type_: Type) -> Node | None:
        """At the least width that holds every bit that the shift brings into the low ones."""
        x, count = node.inputs[0], node.inputs[1].value
        for at in _NARROW:
            if not type_.bits <= at.bits < node.type.bits or count >= at.bits:
                continue
            op = node.op
            if op != ops.SHL and (type_.bits + count <= at.bits or self._ranges.fits(x, at, False)):
                op = ops.LSHR
            elif op == ops.LSHR or (op == ops.ASHR and not self._ranges.fits(x, at, True)):
                continue
            return self._truncated(self._b.binary(op, self._low_bits(x, at), count), type_)
        return None

    def _truncated(self, node: Node, type_: Type) -> Node:
        """Of a node that has been narrowed as far as is worth while, so `plain` is to leave the truncation."""
        result = self._b.resize(node, type_)
        if result is not node:
            self._plain.setdefault(result, result)
        return result


def _negates(node: Node, other: Node) -> bool:
    return node.inputs[0].is_const(0) and node.inputs[1] is other


def _change_to(kept: Node, changed: Node) -> Node | None:
    """The operand that makes one value of the other, if zero in its place would change nothing."""
    if changed.op not in _KEEP_WITH_ZERO:
        return None
    x, y = changed.inputs
    return y if x is kept else x if y is kept and changed.op != ops.SUB else None


def _compares(test: Node, x: Node, y: Node) -> bool:
    """A select between such values may be a minimum or a maximum, and is best left whole."""
    return x in test.inputs and y in test.inputs


def _is_wide(source: Source) -> bool:
    """Whether a leaf of the nest is a 64-bit value that is loaded or carried, and not just a loop's index."""
    return isinstance(source, Node) and source.type is I64
