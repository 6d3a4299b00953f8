"""Write formulae on floats with Python's operators. Each operation builds a node, of a scalar or of a vector."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Final

from lowtide.ir import cfg, idioms, ops
from lowtide.ir.arithmetic import encode_float
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.processor import Processor, has_instruction
from lowtide.ir.types import F32, F64, I1, Type

RARELY: Final = 0.0005
_LONGEST_CHAIN: Final = 7  # of coefficients by Horner's rule; a longer polynomial is two chains, which overlap


class Site:
    """Where a formula is being built: ahead of a pinned node, for one processor."""

    def __init__(self, builder: Builder, processor: Processor, anchor: Node) -> None:
        self.builder: Final = builder
        self.processor: Final = processor
        self.anchor = anchor


class Real:
    """A float or a double, or a vector of them. A Python number beside it stands for a constant of the same type."""

    __slots__ = ("b", "node", "site")

    def __init__(self, site: Site, node: Node) -> None:
        self.site = site
        self.b = site.builder
        self.node = node

    @property
    def is_double(self) -> bool:
        return self.node.type.lane is F64

    @property
    def fraction_bits(self) -> int:
        return 52 if self.is_double else 23

    @property
    def bias(self) -> int:
        return 1023 if self.is_double else 127

    @property
    def sign_bit(self) -> int:
        return 1 << self.node.type.lane.bits - 1

    @property
    def can_fuse(self) -> bool:
        return has_instruction(self.site.processor, ops.FMA, self.node.type)

    def has_on_vectors(self, op: int) -> bool:
        return self.node.type.is_vector and has_instruction(self.site.processor, op, self.node.type)

    def like(self, value: "Real | float") -> "Real":
        return value if isinstance(value, Real) else Real(self.site, idioms.float_const(self.b, self.node.type, value))

    def apply(self, op: int, *others: "Real | float") -> "Real":
        inputs = [self.node, *[self.like(other).node for other in others]]
        return Real(self.site, self.b.graph.pure(op, self.node.type, inputs))

    def converted(self, lane: Type) -> "Real":
        return Real(self.site, self.b.convert(ops.FPTRUNC if lane is F32 else ops.FPEXT, self.node, lane))

    # Arithmetic.

    def __add__(self, other: "Real | float") -> "Real":
        return self.apply(ops.FADD, other)

    def __sub__(self, other: "Real | float") -> "Real":
        return self.apply(ops.FSUB, other)

    def __mul__(self, other: "Real | float") -> "Real":
        return self.apply(ops.FMUL, other)

    def __truediv__(self, other: "Real | float") -> "Real":
        return self.apply(ops.FDIV, other)

    def __rsub__(self, other: float) -> "Real":
        return self.like(other).apply(ops.FSUB, self)

    def __neg__(self) -> "Real":
        return self.apply(ops.FNEG)

    def __abs__(self) -> "Real":
        return self.apply(ops.FABS)

    # Comparisons give an i1, or a mask.

    def compare(self, op: int, other: "Real | float") -> Node:
        return self.b.binary(op, self.node, self.like(other).node)

    def below(self, other: "Real | float") -> Node:
        return self.compare(ops.FOLT, other)

    def above(self, other: "Real | float") -> Node:
        return self.like(other).below(self)

    def equals(self, other: "Real | float") -> Node:
        return self.compare(ops.FOEQ, other)

    def unless(self, condition: Node, other: "Real | float") -> "Real":
        """This value, but the other where a condition holds."""
        return Real(self.site, self.b.select(condition, self.like(other).node, self.node))

    def at_most(self, limit: "Real | float") -> "Real":
        """The lesser of the two. A NaN stays."""
        return self.unless(self.above(limit), limit)

    def at_least(self, limit: "Real | float") -> "Real":
        """The greater of the two. A NaN stays."""
        return self.unless(self.below(limit), limit)

    # Bits.

    def bits(self) -> Node:
        return self.b.to_bits(self.node)

    def from_bits(self, bits: Node) -> "Real":
        return Real(self.site, self.b.from_bits(bits, self.node.type))

    def pattern(self, value: float) -> int:
        """The bits of a number in this type."""
        return encode_float(self.node.type.lane, value)

    def times_sign(self, bits: Node) -> "Real":
        """This value, negated where the top one of some bits is set."""
        return self.from_bits(self.b.xor(self.bits(), self.b.and_(bits, self.sign_bit)))

    def with_sign_of(self, other: "Real") -> "Real":
        return Real(self.site, idioms.copy_sign(self.b, self.node, other.node))


def mul_add(x: Real, y: Real | float, z: Real | float) -> Real:
    """`x * y + z`, rounded once if the processor can."""
    return x.apply(ops.FMA, y, z) if x.can_fuse else x * y + z


def polynomial(x: Real, coefficients: Sequence[float]) -> Real:
    """Evaluate a polynomial, whose lowest power comes first. The last steps, which decide the error, are Horner's."""
    if len(coefficients) <= _LONGEST_CHAIN:
        return horner(x, coefficients)
    square = x * x
    rest = mul_add(horner(square, coefficients[3::2]), x, horner(square, coefficients[2::2]))
    return mul_add(mul_add(rest, x, coefficients[1]), x, coefficients[0])


def horner(x: Real, coefficients: Sequence[float]) -> Real:
    total = mul_add(x, coefficients[-1], coefficients[-2])
    for coefficient in coefficients[-3::-1]:
        total = mul_add(total, x, coefficient)
    return total


def nearest_whole(x: Real, factor: float) -> tuple[Real, Node]:
    """Round `x * factor` to a whole number: as a float, and in the low bits of an integer.

    A sum with a large enough number has no bits left for a fraction.
    """
    large = 1.5 * 2.0**x.fraction_bits
    shifted = x + large if factor == 1 else mul_add(x, factor, large)
    return shifted - large, shifted.bits()


# More than one float's precision.


def in_parts(value: Fraction, *widths: int) -> list[float]:
    """Floats that add up to a constant, of so many significant bits each. None is negative."""
    parts = []
    for width in widths:
        unit = Fraction(2) ** (math.frexp(value)[1] - width)
        parts.append(float(value // unit * unit))
        value %= unit
    return parts


def exact_sum(larger: Real, smaller: Real) -> tuple[Real, Real]:
    """A sum, and what rounding took from it."""
    total = larger + smaller
    return total, (larger - total) + smaller


def exact_product(x: Real, y: Real | float) -> tuple[Real, Real]:
    """A product, and what rounding took from it. Without fusing, the halves of the factors are multiplied."""
    product = x * y
    if x.can_fuse:
        return product, mul_add(x, y, -product)
    (x_high, x_low), (y_high, y_low) = _halves(x), _halves(x.like(y))
    return product, (x_high * y_high - product) + x_high * y_low + x_low * y_high + x_low * y_low


def _halves(x: Real) -> tuple[Real, Real]:
    high = x.from_bits(x.b.and_(x.bits(), -1 << x.fraction_bits // 2 + 1))
    return high, x - high


# Control.


def rarely(site: Site, condition: Node, usual: list[Node], compute: Callable[[], list[Node]]) -> list[Node]:
    """The usual values, but others in the lanes where a condition holds. Those are computed only if there are any."""
    b, graph, start = site.builder, site.builder.graph, site.anchor.block
    rest, rare = cfg.split_before(graph, site.anchor), graph.new_block()
    is_needed = graph.pure(ops.ANY, I1, [condition]) if condition.type.is_vector else condition
    b.at_end(start).branch(is_needed, rare, rest, RARELY)
    b.at_end(rare)
    mended = [b.select(condition, new, old) for new, old in zip(compute(), usual, strict=True)]
    b.jump(rest)
    return [graph.phi(rest, old.type, [old, new]) for old, new in zip(usual, mended, strict=True)]
