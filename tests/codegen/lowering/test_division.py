"""Division by a constant is exact, and does not divide."""

import random
import re

import pytest

from tests.differential import apply, argument, check, const
from tests.semantics import DIVISIONS, ones
from tests.toolchain import Toolchain


@pytest.mark.parametrize("bits", [8, 16, 32, 47, 64, 128])
def test_quotients_and_remainders(toolchain: Toolchain, bits: int) -> None:
    rng, x, half = random.Random(bits), argument(f"i{bits}"), 1 << bits - 1
    divisors = [1, 2, 3, 7, 10, 14, 64, 641, -1, -2, -7, half - 1, half, half + 1, half // 2 + 1]
    divisors += [rng.getrandbits(rng.randint(2, bits)) | 2 for _ in range(5)]
    expressions = []
    for divisor in divisors:
        by = const(x.type, divisor)
        # A wrong multiplier shows first just below the largest multiples of the divisor.
        near_a_multiple = apply("sub", apply("mul", x, by), apply("and", argument(x.type, 1), const(x.type, 1)))
        largest = const(x.type, ones(bits) // by.value * by.value)
        near_the_last = apply("sub", largest, apply("and", x, const(x.type, 3)))
        expressions += [apply(op, x, by) for op in DIVISIONS]
        small = apply("ashr", x, const(x.type, min(bits - 1, abs(divisor).bit_length() + 1)))
        expressions += [apply(op, apply("mul", small, by), by, flags=["exact"]) for op in ("sdiv", "udiv")]
        expressions += [apply("sdiv", near_a_multiple, by), apply("udiv", near_the_last, by)]
    check(toolchain, 2, expressions)


@pytest.mark.parametrize("op", DIVISIONS)
@pytest.mark.parametrize("type_", ["i32", "i64", "i128"])
def test_only_a_variable_divisor_needs_the_instruction(toolchain: Toolchain, op: str, type_: str) -> None:
    if toolchain.target == "sparc64":
        pytest.skip("SPARC V9 has no high product to divide with")

    def divides(divisor: str) -> bool:
        text = f"define {type_} @f({type_} %x, {type_} %y) {{\n %r = {op} {type_} %x, {divisor}\n ret {type_} %r\n}}"
        return bool(re.search(r"(?m)^\s+[isu]?div|__u?(div|mod)ti3", toolchain.translate(text, emit="asm").decode()))

    assert divides("%y")
    assert not divides("7")
