"""What each operation means, in Python's exact arithmetic. It shares no code with the compiler.

A type is its name in LLVM IR, a value is its bit pattern, and None is poison.
"""

import math
import operator
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction

Real = Fraction | float  # a float is one of the zeros, the infinities or NaN


class UndefinedBehaviour(Exception):
    pass


@dataclass(frozen=True)
class FloatFormat:
    exponent_bits: int
    precision: int
    shows_leading_bit: bool = False

    @property
    def fraction_bits(self) -> int:
        return self.precision - 1 + self.shows_leading_bit

    @property
    def bits(self) -> int:
        return 1 + self.exponent_bits + self.fraction_bits

    @property
    def bias(self) -> int:
        return (1 << self.exponent_bits - 1) - 1

    def decode(self, pattern: int) -> Real:
        sign = -1 if pattern >> self.bits - 1 else 1
        exponent = pattern >> self.fraction_bits & ones(self.exponent_bits)
        fraction = pattern & ones(self.precision - 1)
        if exponent == ones(self.exponent_bits):
            return math.nan if fraction else sign * math.inf
        significand = fraction | bool(exponent) << self.precision - 1
        return sign * significand * Fraction(2) ** (max(exponent, 1) - self.bias - self.precision + 1) or sign * 0.0

    def encode(self, value: Real | int) -> int:
        """The nearest number, with ties to even."""
        leading, top = 1 << self.precision - 1, ones(self.exponent_bits)
        if isinstance(value, float) and not (value and math.isfinite(value)):
            negative, exponent = math.copysign(1, value) < 0, top if value else 0
            significand = leading | leading >> 1 if math.isnan(value) else leading if value else 0
        else:
            negative, size = value < 0, abs(Fraction(value))
            power = size.numerator.bit_length() - size.denominator.bit_length()
            power = max(power - (size < Fraction(2) ** power), 1 - self.bias)
            significand = round(size / Fraction(2) ** (power - self.precision + 1))
            if significand == 2 * leading:
                power, significand = power + 1, leading
            exponent = power + self.bias if significand >= leading else 0
            if exponent >= top:
                exponent, significand = top, leading
        return negative << self.bits - 1 | exponent << self.fraction_bits | significand & ones(self.fraction_bits)


FLOATS = {
    "half": FloatFormat(5, 11),
    "float": FloatFormat(8, 24),
    "double": FloatFormat(11, 53),
    "x86_fp80": FloatFormat(15, 64, shows_leading_bit=True),
    "fp128": FloatFormat(15, 113),
}


def ones(bits: int) -> int:
    return (1 << bits) - 1


def signed(value: int, bits: int) -> int:
    return value - (value >> bits - 1 << bits)


def width(type_: str) -> int:
    return FLOATS[type_].bits if type_ in FLOATS else 64 if type_ == "ptr" else int(type_[1:])


def is_nan(value: Real) -> bool:
    return isinstance(value, float) and math.isnan(value)


def agree(type_: str, wanted: int, found: int | None) -> bool:
    """Any NaN will do for another."""
    if type_ in FLOATS and found is not None and is_nan(FLOATS[type_].decode(wanted)):
        return is_nan(FLOATS[type_].decode(found))
    return wanted == found


def edge_values(type_: str) -> list[int]:
    bits = width(type_)
    if type_ in FLOATS:
        form = FLOATS[type_]
        sizes = [0.0, 1.0, 0.5, 2.0, 2.5, 0.1, 255.5, 2**31, 2**32 - 1, 2**63, 2**64 - 2**40, math.inf]
        sizes += [form.decode(1), (2 - Fraction(2) ** (1 - form.precision)) * 2**form.bias]
        return [form.encode(math.nan), *(form.encode(sign * size) for size in sizes for sign in (1, -1))]
    near = [0, 2, bits, *(1 << n for n in (7, 8, 16, 31, 32, 63, 64, 128) if n < bits), 1 << bits - 1]
    return sorted({(value + step) & ones(bits) for value in near for step in (-1, 0, 1)})


def some_value(type_: str, rng: random.Random) -> int:
    """Edges, short numbers and counts for shifts are each far more likely than chance would make them."""
    bits, kind = width(type_), rng.randrange(5)
    if kind < 2:
        return rng.choice(_EDGES.get(type_) or _EDGES.setdefault(type_, edge_values(type_)))
    if type_ in FLOATS:
        digits = rng.getrandbits(rng.randint(1, FLOATS[type_].precision)) | 1
        scale = Fraction(2) ** (rng.randint(-8, 260 if kind == 2 else 16) - digits.bit_length())
        return FLOATS[type_].encode(rng.choice([1, -1]) * digits * scale)
    if kind == 2:
        return rng.randrange(bits)
    return rng.choice([1, -1]) * rng.getrandbits(bits if kind == 3 else rng.randint(1, bits)) & ones(bits)


_EDGES: dict[str, list[int]] = {}


def _quotient(x: int, y: int) -> int:
    return abs(x) // abs(y) * (-1 if (x < 0) != (y < 0) else 1)


def _clamp(value: int, bits: int, is_signed: bool) -> int:
    lowest = -is_signed << bits - 1
    return min(max(value, lowest), lowest + ones(bits))


_ORDERINGS = {"lt": operator.lt, "le": operator.le, "gt": operator.gt, "ge": operator.ge}
_WRAPPING = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}

# Each takes the width and then the operands, which are signed in the second table.
_UNSIGNED: dict[str, Callable[..., int | None]] = {
    **{name: lambda n, x, y, f=f: f(x, y) for name, f in _WRAPPING.items()},
    **{f"u{name}": lambda n, x, y, f=f: f(x, y) for name, f in _ORDERINGS.items()},
    **{f"u{name}.with.overflow": lambda n, x, y, f=f: f(x, y) >> n != 0 for name, f in _WRAPPING.items()},
    **{f"u{name}.sat": lambda n, x, y, f=f: _clamp(f(x, y), n, False) for name, f in _WRAPPING.items()},
    **dict.fromkeys(["zext", "trunc", "bitcast", "ptrtoint", "inttoptr", "freeze"], lambda n, x: x),
    "ptradd": lambda n, x, y: x + y,
    "and": lambda n, x, y: x & y,
    "or": lambda n, x, y: x | y,
    "xor": lambda n, x, y: x ^ y,
    "eq": lambda n, x, y: x == y,
    "ne": lambda n, x, y: x != y,
    "udiv": lambda n, x, y: x // y,
    "urem": lambda n, x, y: x % y,
    "umulh": lambda n, x, y: x * y >> n,
    "uavg": lambda n, x, y: x + y + 1 >> 1,
    "umin": lambda n, x, y: min(x, y),
    "umax": lambda n, x, y: max(x, y),
    "shl": lambda n, x, y: x << y if y < n else None,
    "lshr": lambda n, x, y: x >> y if y < n else None,
    "ashr": lambda n, x, y: signed(x, n) >> y if y < n else None,
    "rotl": lambda n, x, y: (x << n | x) << y % n >> n,
    "fshl": lambda n, x, y, z: (x << n | y) << z % n >> n,
    "fshr": lambda n, x, y, z: (x << n | y) >> z % n,
    "ctpop": lambda n, x: x.bit_count(),
    "ctlz": lambda n, x: n - x.bit_length(),
    "cttz": lambda n, x: (x & -x).bit_length() - 1 if x else n,
    "bswap": lambda n, x: int.from_bytes(x.to_bytes(n // 8, "big"), "little"),
    "bitreverse": lambda n, x: int(f"{x:0{n}b}"[::-1], 2),
    "fneg": lambda n, x: x ^ 1 << n - 1,
    "fabs": lambda n, x: x & ones(n - 1),
    "copysign": lambda n, x, y: x & ones(n - 1) | y & 1 << n - 1,
    "join": lambda n, x, y: x | y << 64,
    "low_half": lambda n, x: x,
    "high_half": lambda n, x: x >> 64,
}
_SIGNED: dict[str, Callable[..., int]] = {
    **{f"s{name}": lambda n, x, y, f=f: f(x, y) for name, f in _ORDERINGS.items()},
    **{
        f"s{name}.with.overflow": lambda n, x, y, f=f: _clamp(f(x, y), n, True) != f(x, y)
        for name, f in _WRAPPING.items()
    },
    **{f"s{name}.sat": lambda n, x, y, f=f: _clamp(f(x, y), n, True) for name, f in _WRAPPING.items()},
    "sext": lambda n, x: x,
    "abs": lambda n, x: abs(x),
    "sdiv": lambda n, x, y: _quotient(x, y),
    "srem": lambda n, x, y: x - y * _quotient(x, y),
    "smulh": lambda n, x, y: x * y >> n,
    "smin": lambda n, x, y: min(x, y),
    "smax": lambda n, x, y: max(x, y),
}

DIVISIONS = ["udiv", "sdiv", "urem", "srem"]
INTEGER_COMPARISONS = ["eq", "ne", *(sign + name for sign in "us" for name in _ORDERINGS)]
_RELATIONS = {**_ORDERINGS, "eq": operator.eq, "ne": operator.ne}
FLOAT_COMPARISONS = ["ford", "funo", *(f"f{kind}{name}" for kind in "ou" for name in _RELATIONS)]


def evaluate(
    op: str, result: str, source: str, operands: Sequence[int | None], flags: Sequence[str] = ()
) -> int | None:
    """`source` is the type of the first operand."""
    op, bits, first, last = op.replace("_sat", ".sat"), width(source), operands[0], operands[-1]
    if op == "select":
        return None if first is None else operands[2 - first]
    if op in DIVISIONS and (not last or (op[0] == "s" and last == ones(bits) and first in (None, 1 << bits - 1))):
        raise UndefinedBehaviour
    if op == "freeze":
        return first
    if None in operands or any(_breaks(flag, op, bits, first, last) for flag in flags):
        return None
    if op in ("fmin", "fmax"):
        return first if evaluate("folt", "i1", source, operands if op == "fmin" else operands[::-1]) else last
    if op in _UNSIGNED:
        value = _UNSIGNED[op](bits, *operands)
    elif op in _SIGNED:
        value = _SIGNED[op](bits, *(signed(x, bits) for x in operands))
    elif op in ("sitofp", "uitofp"):
        value = FLOATS[result].encode(signed(first, bits) if op == "sitofp" else first)
    else:
        value = _evaluate_float(op, result, FLOATS[source].decode(first), FLOATS[source].decode(last))
    return None if value is None else value & ones(width(result))


def _breaks(flag: str, op: str, bits: int, x: int, y: int) -> bool:
    if flag == "exact":
        return bool(signed(x, bits) % signed(y, bits) if op == "sdiv" else x % y) if y else False
    if flag == "nonzero":
        return x == 0
    if op == "shl":
        return (
            y >= bits or _clamp(exact := (signed(x, bits) if flag == "nsw" else x) << y, bits, flag == "nsw") != exact
        )
    return bool(evaluate(f"{flag[1]}{op}.with.overflow", "i1", f"i{bits}", [x, y]))


def _evaluate_float(op: str, result: str, x: Real, y: Real) -> int | None:
    unordered = is_nan(x) or is_nan(y)
    if op in ("ford", "funo"):
        return unordered == (op == "funo")
    if op in FLOAT_COMPARISONS:
        return op[1] == "u" if unordered else _RELATIONS[op[2:]](x, y)
    if op.startswith("fpto"):
        whole = 0 if unordered else (-1 if x < 0 else 1) << 999 if x in (math.inf, -math.inf) else math.trunc(x)
        nearest = _clamp(whole, width(result), op.startswith("fptosi"))
        return nearest if op.endswith(".sat") or (nearest == whole and not unordered) else None
    return FLOATS[result].encode(x if op in ("fpext", "fptrunc") else _float_arithmetic(op, x, y))


def _float_arithmetic(op: str, x: Real, y: Real) -> Real:
    if op == "fsub":
        op, y = "fadd", -y
    exact = {"fadd": operator.add, "fmul": operator.mul, "fdiv": operator.truediv}[op]
    if isinstance(x, Fraction) and isinstance(y, Fraction):
        return exact(x, y) or 0.0
    if op == "fadd" and (x == 0) != (y == 0):
        return x or y
    x, y = (z if isinstance(z, float) else 1.0 if z > 0 else -1.0 for z in (x, y))  # now only the sign matters
    return x * math.copysign(math.inf, y) if op == "fdiv" and y == 0 else exact(x, y)
