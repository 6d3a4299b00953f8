"""Float arithmetic and conversions are correctly rounded, in hardware, in the library and when folded."""

import random

import pytest

from tests.differential import Expression, apply, argument, check, const
from tests.semantics import FLOAT_COMPARISONS, FLOATS, some_value, width
from tests.toolchain import Toolchain

ARITHMETIC = ["fadd", "fsub", "fmul", "fdiv", "copysign"]
INTEGERS = ["i1", "i8", "i24", "i32", "i33", "i64", "i65", "i128", "i256"]
# The C libraries of the other targets lack these formats.
FORMATS = {
    "x86_64": list(FLOATS),
    "aarch64": ["half", "float", "double", "fp128"],
    "sparc64": ["float", "double", "fp128"],
}


@pytest.fixture(params=FLOATS)
def type_(request: pytest.FixtureRequest, toolchain: Toolchain) -> str:
    if request.param not in FORMATS[toolchain.target]:
        pytest.skip(f"{toolchain.target} has no {request.param}")
    return request.param


def conversions(x: Expression, to: list[str]) -> list[Expression]:
    if x.type not in FLOATS:
        return [apply(op, x, to=result) for result in to for op in ("sitofp", "uitofp")]
    expressions = []
    for result in to:
        if result not in FLOATS:
            expressions += [apply(op + kind, x, to=result) for op in ("fptosi", "fptoui") for kind in ("", ".sat")]
        elif result != x.type:
            expressions.append(apply("fpext" if width(result) > width(x.type) else "fptrunc", x, to=result))
    return expressions


@pytest.mark.parametrize("level", [0, 2])
def test_arithmetic(toolchain: Toolchain, level: int, type_: str) -> None:
    x, y, z = (argument(type_, index) for index in range(3))
    expressions = [
        *(apply(op, x, y) for op in ARITHMETIC + FLOAT_COMPARISONS),
        *(apply(op, x) for op in ("fneg", "fabs")),
        *(apply(op, apply(test, x, y), z, x) for op in ("select", "branch") for test in FLOAT_COMPARISONS),
        *(apply("select", apply(test, x, y), *arms) for test in ("folt", "fult") for arms in [(x, y), (y, x)]),
    ]
    check(toolchain, level, expressions, trials=30)


@pytest.mark.parametrize("level", [0, 2])
def test_conversions(toolchain: Toolchain, level: int, type_: str) -> None:
    expressions = conversions(argument(type_), INTEGERS + FORMATS[toolchain.target])
    expressions += [x for source in INTEGERS for x in conversions(argument(source), [type_])]
    check(toolchain, level, expressions)


def test_constant_operands(toolchain: Toolchain, type_: str) -> None:
    rng = random.Random(1)

    def constant(of: str = type_) -> Expression:
        return const(of, some_value(of, rng))

    expressions = [apply(op, constant(), constant()) for op in 4 * ARITHMETIC + FLOAT_COMPARISONS]
    expressions += [apply(op, argument(type_), constant()) for op in 4 * ARITHMETIC + FLOAT_COMPARISONS]
    expressions += [
        x for result in ["i32", "i64", *FORMATS[toolchain.target]] for x in conversions(constant(), [result])
    ]
    expressions += [x for source in 2 * ["i32", "i64", "i128"] for x in conversions(constant(source), [type_])]
    check(toolchain, 2, expressions, trials=15)
