"""A check or a sign is left out only where a number's interval shows that it cannot matter."""

import numpy
import pytest

from tests.builder.python.notebook import outcomes, run_cell

BYTES = numpy.arange(256, dtype="uint8")


def mapping(expression: str):
    lines = ["@native", "def f(a, out):", " for i in range(len(a)):", "  x = a[i]", f"  out[i] = {expression}"]
    return run_cell("\n".join(lines))["f"]


@pytest.mark.parametrize(
    ("expression", "is_checked"),
    [
        ("min(255, int(x * 1.2))", False),
        ("max(int(np.float32(x) / 3 - 40), 0)", False),
        ("int(x) * 3 >> 2", False),
        ("int(x * 1.004)", True),
        ("round(x + 0.6)", True),
        ("int(0.5 - x)", True),
        ("int(x / (x * 1.0))", True),
        ("max(255, int(x) + 1)", True),
    ],
)
def test_conversions_of_bytes(expression: str, is_checked: bool) -> None:
    function, out = mapping(expression), numpy.zeros(256, "uint8")
    ours, theirs = outcomes(function, BYTES, out)
    assert ours == theirs and (ours[0] is not None) == is_checked
    assert ("i32 3, ptr" in function.ir(BYTES, out)) == is_checked


@pytest.mark.parametrize(
    "expression",
    [
        "x // 10 if x > 0 else x % 7",
        "x % 7 if x > -3 else x // 3",
        "(i - 2) // 3 + i % 5",
        "(x + 9) // 2 if x >= 0 else 0",
    ],
)
def test_divisions_keep_their_signs(expression: str) -> None:
    numbers = numpy.array([-(2**63), -11, -2, -1, 0, 1, 25, 2**63 - 1])
    ours, theirs = outcomes(mapping(expression), numbers, numpy.zeros(8, int))
    assert ours == theirs


@pytest.mark.parametrize("shape", [(70, 3), (70, 4), (70, 2)])
def test_a_guess_at_the_size_of_a_pixel_may_be_wrong(shape: tuple[int, int]) -> None:
    pixels = numpy.random.default_rng(0).integers(0, 256, shape, "uint8")
    function = mapping("int(0.3 * x[0] + 0.6 * x[1] + 0.1 * x[2])")
    for out in numpy.zeros(70, "uint8"), numpy.zeros(140, "uint8")[::2], numpy.zeros(69, "uint8"):
        ours, theirs = outcomes(function, pixels, out)
        assert ours == theirs
