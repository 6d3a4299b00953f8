"""The transfer functions of propagation: the fact of a pure operation, from those of its operands.

Each is monotonic. None means that the result can only be poison.
"""

from collections.abc import Callable
from typing import Final

from lowtide.analysis.lattice import (
    ELSEWHERE,
    HIGH,
    LOW,
    MAY,
    MUST,
    NULL,
    ONLY_NULL,
    Fact,
    Number,
    Pointer,
    constant,
    everything,
    is_single,
    number,
    unknown_bits,
    unsigned_range,
)
from lowtide.ir import ops
from lowtide.ir.arithmetic import signed, trailing_zeros
from lowtide.ir.graph import Node
from lowtide.ir.symbols import Symbol, Variable

TRUE: Final[Number] = -1, -1, 1, 1
FALSE: Final[Number] = 0, 0, 0, 0
EITHER: Final[Number] = -1, 0, 1, 0


def transfer(node: Node, first: Fact, last: Fact) -> Fact | None:
    """The fact of any pure operation but `select`. One with a single operand has it as both `first` and `last`."""
    op, source = node.op, node.inputs[0].type
    if not isinstance(first, tuple) or not isinstance(last, tuple):
        if (op == ops.EQ or op == ops.NE) and not isinstance(first, tuple) and not isinstance(last, tuple):
            return _negated_if(op == ops.NE, _same_pointer(first, last))
        return everything(node.type)
    if op == ops.FREEZE:  # it may make anything of poison, of which a fact says nothing
        return everything(node.type)
    function = _TRANSFERS.get(op) if source.is_integer and node.type.is_integer else None
    if first[LOW] == first[HIGH] and is_single(last) and (function is None or op not in _MAY_MAKE_POISON):
        folded = _fold(node, first[MUST], last[MUST])
        if folded is not None:
            return folded
    return everything(node.type) if function is None else function(node, first, last)


def _fold(node: Node, first: int, last: int) -> Fact | None:
    fold, source = ops.FOLDS[node.op], node.inputs[0].type
    value = None if fold is None or source.is_vector or node.type.is_vector else fold(node.type, source, first, last)
    return None if value is None else constant(node.type, value)


# Arithmetic.


def _bounded(node: Node, low: int, high: int, may: int, must: int) -> Number | None:
    """The fact of a result that may wrap, from the range and the bits of the exact results."""
    mask = node.type.mask
    if node.flags & ops.NSW:
        low, high = max(low, ~(mask >> 1)), min(high, mask >> 1)
    return None if low > high else number(node.type, low, high, may & mask, must & mask)


def _add(node: Node, x: Number, y: Number) -> Number | None:
    """The fact of a sum.

    A bit is known if it is known in both operands, and the least and the greatest sums carry alike into it.
    """
    least = x[MUST] + y[MUST]
    unknown = least ^ (x[MAY] + y[MAY]) | unknown_bits(x) | unknown_bits(y)
    return _bounded(node, x[LOW] + y[LOW], x[HIGH] + y[HIGH], least | unknown, least & ~unknown)


def _subtract(node: Node, x: Number, y: Number) -> Number | None:
    least = x[MUST] - y[MAY]
    unknown = least ^ (x[MAY] - y[MUST]) | unknown_bits(x) | unknown_bits(y)
    return _bounded(node, x[LOW] - y[HIGH], x[HIGH] - y[LOW], least | unknown, least & ~unknown)


def _multiply(node: Node, x: Number, y: Number) -> Number | None:
    """The fact of a product, whose low bits depend only on the low bits of its operands."""
    bits, corners = node.type.bits, (x[LOW] * y[LOW], x[LOW] * y[HIGH], x[HIGH] * y[LOW], x[HIGH] * y[HIGH])
    known = trailing_zeros(unknown_bits(x) | unknown_bits(y), bits)
    unknown = -1 << max(known, trailing_zeros(x[MAY], bits) + trailing_zeros(y[MAY], bits))
    product = x[MUST] * y[MUST]
    return _bounded(node, min(corners), max(corners), product | unknown, product & ~unknown)


def _within(node: Node, low: int, high: int) -> Number | None:
    return number(node.type, low, high, node.type.mask, 0)


def _unsigned_quotient(node: Node, x: Number, y: Number) -> Number | None:
    least_divisor = max(1, unsigned_range(node.type, y)[LOW])
    return _within(node, 0, unsigned_range(node.type, x)[HIGH] // least_divisor) if y[MAY] else None


def _unsigned_remainder(node: Node, x: Number, y: Number) -> Number | None:
    return _within(node, 0, min(unsigned_range(node.type, x)[HIGH], unsigned_range(node.type, y)[HIGH] - 1))


def _signed_quotient(node: Node, x: Number, y: Number) -> Fact | None:
    if y[LOW] <= 0:
        return everything(node.type)
    return _within(node, -(max(-x[LOW], 0) // y[LOW]), max(x[HIGH], 0) // y[LOW])


def _signed_remainder(node: Node, x: Number, y: Number) -> Number | None:
    most = max(-y[LOW], y[HIGH]) - 1
    return _within(node, max(min(x[LOW], 0), -most), min(max(x[HIGH], 0), most))


# Bits.


def _and(node: Node, x: Number, y: Number) -> Number | None:
    greatest = node.type.mask >> 1
    high = min(x[HIGH] if x[LOW] >= 0 else greatest, y[HIGH] if y[LOW] >= 0 else greatest)
    return number(node.type, ~greatest, high, x[MAY] & y[MAY], x[MUST] & y[MUST])


def _only_bits(node: Node, may: int, must: int) -> Number | None:
    greatest = node.type.mask >> 1
    return number(node.type, ~greatest, greatest, may, must)


def _or(node: Node, x: Number, y: Number) -> Number | None:
    return _only_bits(node, x[MAY] | y[MAY], x[MUST] | y[MUST])


def _xor(node: Node, x: Number, y: Number) -> Number | None:
    unknown = unknown_bits(x) | unknown_bits(y)
    return _only_bits(node, x[MUST] ^ y[MUST] | unknown, (x[MUST] ^ y[MUST]) & ~unknown)


def _shift_left(node: Node, x: Number, y: Number) -> Number | None:
    bits, count = node.type.bits, y[MUST]
    if count >= bits:
        return None
    if not is_single(y):
        return _only_bits(node, -1 << trailing_zeros(x[MAY], bits) & node.type.mask, 0)
    return _bounded(node, x[LOW] << count, x[HIGH] << count, x[MAY] << count, x[MUST] << count)


def _shift_right(node: Node, x: Number, y: Number) -> Number | None:
    if y[MUST] >= node.type.bits:
        return None
    low, high = unsigned_range(node.type, x)
    if not is_single(y):
        return _within(node, 0, high >> y[MUST])
    return number(node.type, low >> y[MUST], high >> y[MUST], x[MAY] >> y[MUST], x[MUST] >> y[MUST])


def _shift_right_signed(node: Node, x: Number, y: Number) -> Number | None:
    bits, count = node.type.bits, y[MUST]
    if count >= bits:
        return None
    if not is_single(y):
        return _within(node, min(x[LOW] >> count, 0), max(x[HIGH] >> count, -1))
    may, must = signed(x[MAY], bits), signed(x[MUST], bits)
    return _bounded(node, x[LOW] >> count, x[HIGH] >> count, may >> count, must >> count)


def _count(node: Node, x: Number, _: Number) -> Number | None:
    return _within(node, 0, node.type.bits)


# Conversions.


def _zero_extend(node: Node, x: Number, _: Number) -> Number | None:
    low, high = unsigned_range(node.inputs[0].type, x)
    return number(node.type, low, high, x[MAY], x[MUST])


def _resize(node: Node, x: Number, _: Number) -> Number | None:
    bits = node.inputs[0].type.bits
    return _bounded(node, x[LOW], x[HIGH], signed(x[MAY], bits), signed(x[MUST], bits))


# Comparisons.


def _negated_if(negate: bool, truth: Number) -> Number:
    if not negate or truth == EITHER:
        return truth
    return FALSE if truth == TRUE else TRUE


def _equal(node: Node, x: Number, y: Number) -> Number:
    differ = x[HIGH] < y[LOW] or y[HIGH] < x[LOW] or x[MUST] & ~y[MAY] or y[MUST] & ~x[MAY]
    return _negated_if(node.op == ops.NE, FALSE if differ else EITHER)


def _ordered(node: Node, x: Number, y: Number) -> Number:
    op, type_ = node.op, node.inputs[0].type
    is_unsigned, slack = op == ops.ULT or op == ops.ULE, op == ops.ULE or op == ops.SLE
    low, high = unsigned_range(type_, x) if is_unsigned else (x[LOW], x[HIGH])
    other_low, other_high = unsigned_range(type_, y) if is_unsigned else (y[LOW], y[HIGH])
    if high < other_low + slack:
        return TRUE
    return FALSE if low >= other_high + slack else EITHER


def _same_pointer(x: Pointer, y: Pointer) -> Number:
    if x == y and len(x) == 1 and ELSEWHERE not in x:
        return TRUE
    if NULL in x and NULL in y:
        return EITHER
    if x == ONLY_NULL or y == ONLY_NULL or (x.isdisjoint(y) and all(map(_has_own_address, x | y))):
        return FALSE
    return EITHER


def _has_own_address(symbol: Symbol) -> bool:
    if symbol is NULL or symbol is ELSEWHERE:
        return symbol is NULL
    is_empty = isinstance(symbol, Variable) and not symbol.size
    return symbol.is_defined and not (symbol.is_interposable or symbol.unnamed_address or is_empty)


_MAY_MAKE_POISON: Final = frozenset([ops.ADD, ops.SUB, ops.MUL, ops.SHL, ops.LSHR, ops.ASHR])
_TRANSFERS: Final[dict[int, Callable[[Node, Number, Number], Fact | None]]] = {
    ops.ADD: _add,
    ops.SUB: _subtract,
    ops.MUL: _multiply,
    ops.UDIV: _unsigned_quotient,
    ops.UREM: _unsigned_remainder,
    ops.SDIV: _signed_quotient,
    ops.SREM: _signed_remainder,
    ops.AND: _and,
    ops.OR: _or,
    ops.XOR: _xor,
    ops.SHL: _shift_left,
    ops.LSHR: _shift_right,
    ops.ASHR: _shift_right_signed,
    ops.CTPOP: _count,
    ops.CTLZ: _count,
    ops.CTTZ: _count,
    ops.ZEXT: _zero_extend,
    ops.SEXT: _resize,
    ops.TRUNC: _resize,
    ops.EQ: _equal,
    ops.NE: _equal,
    ops.ULT: _ordered,
    ops.ULE: _ordered,
    ops.SLT: _ordered,
    ops.SLE: _ordered,
}
