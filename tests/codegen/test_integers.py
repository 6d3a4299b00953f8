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


@pytest.mark.parametrize("level", [0, 2])
def test_conversions(toolchain: Toolchain, level: int) -> None:
    widths = [1, 7, 8, 16, 32, 33, 64, 65, 256]
    pairs = [(f"i{narrow}", f"i{wide}") for narrow in widths for wide in widths if narrow < wide]
    expressions = [apply(op, argument(narrow), to=wide) for narrow, wide in pairs for op in ("zext", "sext")]
    expressions += [apply("trunc", argument(wide), to=narrow) for narrow, wide in pairs]
    check(toolchain, level, expressions, trials=20)
