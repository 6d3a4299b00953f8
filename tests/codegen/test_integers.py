"""Every integer operation, at legal and illegal widths, against Python's arithmetic."""

import random

import pytest

from tests.differential import Expression, apply, argument, check, const
from tests.semantics import DIVISIONS, INTEGER_COMPARISONS, some_value
from tests.toolchain import Toolchain

WIDTHS = [1, 2, 7, 8, 16, 24, 32, 33, 48, 64, 65, 128, 129, 256]
PLAIN = ["add", "sub", "mul", "and", "or", "xor", "shl", "lshr", "ashr", *DIVISIONS, *INTEGER_COMPARISONS]
INTRINSICS = [
    *(f"{sign}{name}" for sign in "su" for name in ("min", "max", "add.sat", "sub.sat")),
    *(f"{sign}{name}.with.overflow" for sign in "su" for name in ("add", "sub", "mul")),
]


@pytest.mark.parametrize("level", [0, 2])
@pytest.mark.parametrize("bits", WIDTHS)
def test_operations(toolchain: Toolchain, level: int, bits: int) -> None:
    x, y, z = (argument(f"i{bits}", index) for index in range(3))
    expressions = [
        *(apply(op, x, y) for op in PLAIN + INTRINSICS),
        *(apply(op, x) for op in ["abs", "ctpop", "ctlz", "cttz", "bitreverse"] + ["bswap"] * (bits % 16 == 0)),
        *(apply(op, x, second, z) for op in ("fshl", "fshr") for second in (x, y)),
        *(apply(op, apply(test, x, y), z, x) for op in ("select", "branch") for test in ("eq", "ult", "sle")),
    ]
    check(toolchain, level, expressions)


@pytest.mark.parametrize("level", [0, 2])
@pytest.mark.parametrize("bits", [1, 8, 16, 24, 32, 64, 128])
def test_constant_operands(toolchain: Toolchain, level: int, bits: int) -> None:
    """On either side, which calls for immediates, and on both, which the compiler works out itself."""
    rng, x = random.Random(bits + level), argument(f"i{bits}")

    def constant() -> Expression:
        return const(x.type, some_value(x.type, rng))

    pairs = [(op, pair) for op in PLAIN for pair in [(x, constant()), (x, constant()), (constant(), x)]]
    pairs += [(op, (constant(), constant())) for op in PLAIN]
    check(toolchain, level, [apply(op, *pair) for op, pair in pairs], trials=20)


def test_two_words_divided_by_one(toolchain: Toolchain) -> None:
    x = argument("i128")
    narrow = apply("lshr", x, const("i128", 40))
    divisors = [3, 10, 2**32 + 1, 2**61 - 1, 2**63 + 1, 10**19, 2**64 - 1]
    pairs = [(value, const("i128", divisor)) for divisor in divisors for value in (x, narrow)]
    check(toolchain, 2, [apply(op, *pair) for op in ("udiv", "urem") for pair in pairs], trials=60)


@pytest.mark.parametrize("bits", [32, 64])
def test_overflows_and_carries(toolchain: Toolchain, bits: int) -> None:
    """With constants, and where the sum or its carry goes on into another."""
    x, y, z = (argument(f"i{bits}", index) for index in range(3))
    constants = [const(x.type, value % 2**bits) for value in (1, -3, 8, 2**31, 2 ** (bits - 1), 2 ** (bits - 2) + 5)]
    expressions = [apply(op, x, c) for op in INTRINSICS if "overflow" in op for c in constants]
    total = apply("add", x, y)
    for test in (apply("ult", total, x), apply("ult", x, y), apply("ult", constants[2], y)):
        carry = apply("zext", test, to=x.type)
        expressions += [apply(op, first, carry) for op in ("add", "sub") for first in (z, total, apply("sub", z, x))]
        expressions += [apply("select", test, z, apply("xor", total, z)), apply("branch", test, total, z)]
    check(toolchain, 2, expressions, trials=30)


@pytest.mark.parametrize("level", [0, 2])
def test_conversions(toolchain: Toolchain, level: int) -> None:
    widths = [1, 7, 8, 16, 32, 33, 64, 65, 256]
    pairs = [(f"i{narrow}", f"i{wide}") for narrow in widths for wide in widths if narrow < wide]
    expressions = [apply(op, argument(narrow), to=wide) for narrow, wide in pairs for op in ("zext", "sext")]
    expressions += [apply("trunc", argument(wide), to=narrow) for narrow, wide in pairs]
    check(toolchain, level, expressions, trials=20)
