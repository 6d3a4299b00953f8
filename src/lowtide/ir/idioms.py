"""Build the operations that have no opcode from those that do."""

from collections.abc import Callable

from lowtide.ir import ops, vectors
from lowtide.ir.arithmetic import encode_float, signed, trailing_zeros
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.layout import next_power_of_two, store_size
from lowtide.ir.library import MATHS_SUFFIXES
from lowtide.ir.types import F32, F64, F80, I1, I8, I16, I32, I64, SHORT_FLOATS, Type, integer, vector


def maths(b: Builder, name: str, *operands: Node, may_approximate: bool = False) -> Node:
    """A function of the C library, of scalars or lane by lane: its opcode if there is one to use, and else calls."""
    type_ = operands[0].type
    op = ops.EXACT_MATHS.get(name) or (ops.APPROXIMATE_MATHS.get(name) if may_approximate else None)
    if op is not None and type_ in SHORT_FLOATS:
        widened = [b.convert(ops.FPEXT, x, F32) for x in operands]
        return b.convert(ops.FPTRUNC, b.graph.pure(op, F32, widened), type_)
    if op is not None and type_.lane in (F32, F64):
        return b.graph.pure(op, type_, list(operands))
    return call_maths_on_lanes(b, name, list(operands))


def call_maths_on_lanes(b: Builder, name: str, operands: list[Node]) -> Node:
    columns = [vectors.scalars(b.graph, [x]) for x in operands]
    results = [call_maths(b, name, *arguments) for arguments in zip(*columns, strict=True)]
    return vectors.assemble(b.graph, [operands[0].type], results)[0]


def call_maths(b: Builder, name: str, *operands: Node, result: Type | None = None) -> Node:
    """Call the C library's function for the first operand's type. Halves go through float."""
    type_ = operands[0].type
    if type_ in SHORT_FLOATS:
        widened = [b.convert(ops.FPEXT, x, F32) if x.type is type_ else x for x in operands]
        return b.convert(ops.FPTRUNC, call_maths(b, name, *widened, result=result), result or type_)
    return b.call_library(name + MATHS_SUFFIXES[type_], result or type_, operands, pure=True)[0]


def float_const(b: Builder, type_: Type, value: float) -> Node:
    return b.const(type_, encode_float(type_.lane, value))


def minimum(b: Builder, less: int, x: Node, y: Node) -> Node:
    return b.select(b.binary(less, x, y), x, y)


def maximum(b: Builder, less: int, x: Node, y: Node) -> Node:
    return b.select(b.binary(less, y, x), x, y)


def reduce_lanes(b: Builder, x: Node, combine: Callable[[Builder, Node, Node], Node]) -> Node:
    """Combine the lanes of a vector in any order, half of them with the other half at each step."""
    odd_ones = []
    while x.type.is_vector:
        half = x.type.lanes // 2
        if x.type.lanes == 2 and x.type.lane in (I8, I16, I32):  # so that only one lane leaves its register
            x = vectors.lane(b.graph, combine(b, x, vectors.rearrange(b.graph, x, [1, 0])), 0)
            break
        if x.type.lanes % 2:
            odd_ones.append(vectors.lane(b.graph, x, 2 * half))
        x = combine(b, vectors.extract(b.graph, x, 0, half), vectors.extract(b.graph, x, half, half))
    for odd in odd_ones:
        x = combine(b, x, odd)
    return x


def sum_lanes(b: Builder, x: Node) -> Node:
    """Add up integer lanes. A long sum goes through PARTIAL_SUMS, so that a target may widen and add at once."""
    if x.type.lanes >= 8 and not x.type.lanes % 4 and x.type.lane in (I16, I32, I64):
        x = b.graph.pure(ops.PARTIAL_SUMS, vector(x.type.lane, 4), [x])
    return reduce_lanes(b, x, lambda b, first, second: b.add(first, second))


def sum_slices(b: Builder, x: Node, count: int) -> Node:
    """One way to make PARTIAL_SUMS: add up the runs of `count` lanes."""
    while not x.type.lanes % (2 * count):
        half = x.type.lanes // 2
        x = b.add(vectors.extract(b.graph, x, 0, half), vectors.extract(b.graph, x, half, half))
    slices = [vectors.extract(b.graph, x, start, count) for start in range(0, x.type.lanes, count)]
    while len(slices) > 1:
        slices = [*slices[2:], b.add(slices[0], slices[1])]
    return slices[0]


def absolute(b: Builder, x: Node) -> Node:
    return b.select(b.is_negative(x), b.negate(x), x)


def divide_exactly(b: Builder, is_signed: bool, x: Node, divisor: int) -> Node:
    """Divide by a constant that leaves no remainder, as between pointers.

    An odd number has an inverse, modulo the width.
    """
    bits = x.type.lane.bits
    shift = trailing_zeros(divisor, bits)
    odd = (signed(divisor, bits) if is_signed else divisor) >> shift
    reduced = b.ashr(x, shift) if is_signed else b.lshr(x, shift)
    return reduced if odd == 1 else b.mul(reduced, pow(odd, -1, 1 << bits))


def compare_three_ways(b: Builder, less: int, x: Node, y: Node, result: Type) -> Node:
    return b.sub(b.resize(b.binary(less, y, x), result), b.resize(b.binary(less, x, y), result))


def overflowing(b: Builder, op: int, is_signed: bool, x: Node, y: Node) -> tuple[Node, Node]:
    """The wrapped result of an add, a subtract or a multiply, and whether it wrapped.

    A sum is tested by comparisons, which the optimiser can reason about and the targets' rules turn back into flags.
    """
    if op != ops.SUB and is_signed and x.op == ops.CONST:
        x, y = y, x
    result, bits = b.binary(op, x, y), x.type.lane.bits
    if op != ops.MUL:
        if not is_signed:
            return result, b.binary(ops.ULT, result, x) if op == ops.ADD else b.binary(ops.ULT, x, y)
        if x.type.is_vector:
            return result, _sign_is_wrong(b, op, x, y)
        should_fall = b.is_negative(y) if op == ops.ADD else b.binary(ops.SLT, b.const(y.type, 0), y)
        return result, b.xor(b.binary(ops.SLT, result, x), should_fall)
    if bits == 64:
        high = b.binary(ops.SMULH if is_signed else ops.UMULH, x, y)
        return result, b.binary(ops.NE, high, b.ashr(result, 63) if is_signed else 0)
    wide = integer(max(32, next_power_of_two(2 * bits)))
    exact = b.mul(b.resize(x, wide, is_signed), b.resize(y, wide, is_signed))
    result = b.resize(exact, x.type)
    return result, b.binary(ops.NE, b.resize(result, wide, is_signed), exact)


def _sign_is_wrong(b: Builder, op: int, x: Node, y: Node) -> Node:
    """Whether a signed sum or difference wraps, found from the sign bits alone, as suits vectors."""
    result = b.binary(op, x, y)
    other = b.xor(result, y) if op == ops.ADD else b.xor(x, y)
    return b.is_negative(b.and_(b.xor(result, x), other))


def saturating(b: Builder, op: int, is_signed: bool, x: Node, y: Node) -> Node:
    if op == ops.SHL:
        result = b.shl(x, y)
        wrapped = b.binary(ops.NE, b.binary(ops.ASHR if is_signed else ops.LSHR, result, y), x)
    elif is_signed:
        result, wrapped = b.binary(op, x, y), _sign_is_wrong(b, op, x, y)
    else:
        result, wrapped = overflowing(b, op, is_signed, x, y)
    if is_signed:
        limit = b.xor(b.ashr(x, x.type.lane.bits - 1), x.type.mask >> 1)
    else:
        limit = b.const(x.type, 0 if op == ops.SUB else -1)
    return b.select(wrapped, limit, result)


def funnel_shift(b: Builder, left: bool, high: Node, low: Node, count: Node) -> Node:
    bits = high.type.lane.bits
    if bits == 1:
        return high if left else low
    if high is low and bits in (8, 16, 32, 64):
        return b.binary(ops.ROTL, high, b.and_(count if left else b.negate(count), bits - 1))
    count = b.binary(ops.UREM, count, bits) if bits & (bits - 1) else b.and_(count, bits - 1)
    rest = b.sub(b.const(high.type, bits - 1), count)  # one short, so that a count of zero shifts all out
    if left:
        return b.or_(b.shl(high, count), b.lshr(b.lshr(low, 1), rest))
    return b.or_(b.shl(b.shl(high, 1), rest), b.lshr(low, count))


def reverse_bits(b: Builder, x: Node) -> Node:
    wide = integer(max(16, next_power_of_two(x.type.bits)))
    value = b.unary(ops.BSWAP, b.resize(x, wide))
    for distance, pattern in ((4, 0x0F), (2, 0x33), (1, 0x55)):
        mask = wide.mask // 0xFF * pattern
        value = b.or_(b.shl(b.and_(value, mask), distance), b.and_(b.lshr(value, distance), mask))
    return b.resize(b.lshr(value, wide.bits - x.type.bits), x.type)


def copy_sign(b: Builder, magnitude: Node, sign: Node) -> Node:
    bit = 1 << magnitude.type.lane.bits - 1
    return b.from_bits(b.or_(b.and_(b.to_bits(magnitude), ~bit), b.and_(b.to_bits(sign), bit)), magnitude.type)


def float_extreme(b: Builder, least: bool, x: Node, y: Node) -> Node:
    """C's `fmin` or `fmax`: a NaN loses to a number, and of two zeros either may win."""
    if y.op == ops.CONST:  # only `x` is tested for a NaN, and for a constant that test folds away
        x, y = y, x
    chosen = minimum(b, ops.FOLT, y, x) if least else maximum(b, ops.FOLT, y, x)
    return b.select(b.binary(ops.FUNO, x, x), y, chosen)


def _with_zeros_ordered(b: Builder, least: bool, x: Node, y: Node, chosen: Node) -> Node:
    """Correct a choice between two floats, so that -0 is less than +0."""
    if any(operand.op == ops.CONST and operand.value & operand.type.mask >> 1 for operand in (x, y)):
        return chosen
    merged = b.from_bits(b.binary(ops.OR if least else ops.AND, b.to_bits(x), b.to_bits(y)), x.type)
    return b.select(b.binary(ops.FOEQ, x, y), merged, chosen)


def extreme_number(b: Builder, least: bool, x: Node, y: Node) -> Node:
    """IEEE 754's minimumNumber or maximumNumber: a NaN loses to a number, and -0 is less than +0."""
    return _with_zeros_ordered(b, least, x, y, float_extreme(b, least, x, y))


def extreme_or_nan(b: Builder, least: bool, x: Node, y: Node) -> Node:
    """IEEE 754's minimum or maximum: a NaN wins, and -0 is less than +0."""
    chosen = minimum(b, ops.FOLT, x, y) if least else maximum(b, ops.FOLT, x, y)
    chosen = _with_zeros_ordered(b, least, x, y, chosen)
    return b.select(b.binary(ops.FUNO, x, y), b.binary(ops.FADD, x, y), chosen)


def saturating_to_integer(b: Builder, is_signed: bool, x: Node, result: Type) -> Node:
    if x.type in SHORT_FLOATS:
        x = b.convert(ops.FPEXT, x, F32)
    magnitude = result.bits - is_signed
    if result.bits <= (24 if x.type is F32 else 53 if x.type is F64 else 0):
        return _clamped_to_integer(b, x, -(1 << magnitude) if is_signed else 0, (1 << magnitude) - 1, result)
    bound = _power_of_two(x.type, magnitude)
    value = b.convert(ops.FPTOSI if is_signed else ops.FPTOUI, x, result)
    too_low = b.binary(ops.FOLE, x, b.const(x.type, bound | 1 << x.type.bits - 1 if is_signed else 0))
    value = b.select(too_low, b.const(result, -(1 << magnitude) if is_signed else 0), value)
    too_high = b.binary(ops.FOLE, b.const(x.type, bound), x)
    value = b.select(too_high, b.const(result, (1 << magnitude) - 1), value)
    return b.select(b.binary(ops.FUNO, x, x), b.const(result, 0), value)


def _clamped_to_integer(b: Builder, x: Node, least: int, greatest: int, result: Type) -> Node:
    """Saturate before converting, where the float's type holds both limits exactly. A NaN gives zero."""
    low, high = [b.const(x.type, encode_float(x.type, float(limit))) for limit in (least, greatest)]
    raised = b.select(b.binary(ops.FOLT, low, x), x, low)
    clamped = b.select(b.binary(ops.FOLT, raised, high), raised, high)
    value = b.convert(ops.FPTOSI if least else ops.FPTOUI, clamped, result)
    return b.select(b.binary(ops.FUNO, x, x), b.const(result, 0), value) if least else value


def _power_of_two(type_: Type, exponent: int) -> int:
    """The bits of a power of two, or of infinity if it is too large. The wide formats reach beyond Python's floats."""
    one, two = encode_float(type_, 1.0), encode_float(type_, 2.0)
    return min(one + exponent * (two - one), encode_float(type_, float("inf")))


def is_in_float_class(b: Builder, x: Node, classes: int) -> Node:
    """Test against LLVM's ten classes: two of NaN, then from -infinity up to +infinity."""
    bits = b.to_bits(x)
    magnitude = b.and_(bits, bits.type.mask >> 1)
    infinity = encode_float(x.type, float("inf"))
    least_normal = infinity & -infinity if x.type is not F80 else 1 << 64
    quiet = infinity | (infinity & -infinity) >> 1

    def between(low: int, high: int) -> Node:
        return b.binary(ops.ULT, b.sub(magnitude, low), high - low)

    sizes = [between(0, 1), between(1, least_normal), between(least_normal, infinity), between(infinity, infinity + 1)]
    negative = b.is_negative(bits)
    tests = [(classes & 1, between(infinity + 1, quiet)), (classes & 2, between(quiet, 1 << x.type.bits - 1))]
    for step, size in enumerate(sizes):
        wanted = classes >> 5 - step & 1, classes >> 6 + step & 1
        sign = b.const(I1, 1) if all(wanted) else negative if wanted[0] else b.xor(negative, 1)
        tests.append((any(wanted), b.and_(size, sign)))
    verdict = b.const(I1, 0)
    for chosen, test in tests:
        verdict = b.or_(verdict, test) if chosen else verdict
    return verdict


def lane_addresses(b: Builder, start: Node, mask: list[Node], element: Type, compressed: bool) -> list[Node]:
    """The addresses of lanes that lie side by side: all of them, or if `compressed` only the chosen."""
    addresses, size = [start], store_size(element)
    for index, chosen in enumerate(mask[:-1], 1):
        step = b.mul(b.resize(chosen, I64), size)
        addresses.append(b.offset(addresses[-1], step) if compressed else b.offset(start, index * size))
    return addresses


def store_where(b: Builder, mask: list[Node], addresses: list[Node], values: list[Node]) -> None:
    """Store the chosen lanes and touch no others. There is no branch: the rest go to a scratch slot."""
    scratch = b.graph.slot(store_size(values[0].type), 1)
    for chosen, address, value in zip(mask, addresses, values, strict=True):
        b.store(b.select(chosen, address, scratch), value, 1)


def load_where(b: Builder, mask: list[Node], addresses: list[Node], otherwise: list[Node]) -> list[Node]:
    """Load the chosen lanes and touch no others."""
    type_ = otherwise[0].type
    scratch = b.graph.slot(store_size(type_), 1)
    return [
        b.select(chosen, b.load(type_, b.select(chosen, address, scratch), 1), other)
        for chosen, address, other in zip(mask, addresses, otherwise, strict=True)
    ]


def hidden(b: Builder, x: Node) -> Node:
    """The same value, which the optimiser can neither see through nor move past an effect."""
    return b.pinned(ops.OPAQUE, x.type, [x])


def split_float(b: Builder, name: str, x: Node, second: Type) -> tuple[Node, Node]:
    """Call `frexp` or `modf`, which give their second result through a pointer."""
    if x.type in SHORT_FLOATS:
        first, other = split_float(b, name, b.convert(ops.FPEXT, x, F32), F32 if second is x.type else second)
        return b.convert(ops.FPTRUNC, first, x.type), b.convert(ops.FPTRUNC, other, second)
    cell = b.graph.slot(16, 16)
    [first] = b.call_library(name + MATHS_SUFFIXES[x.type], x.type, [x, cell])
    return first, b.load(second, cell, 16)
