"""The words of a wide sum are added one after the other."""

import lowtide
from tests.differential import apply, argument, check, const
from tests.toolchain import Toolchain

LOWER_WORD_FIRST = """
define void @f(i128 %x, i128 %y, ptr %lower, ptr %upper) {
  %sum = add i128 %x, %y
  %low = trunc i128 %sum to i64
  %masked = and i64 %low, 255
  store volatile i64 %masked, ptr %lower
  %shifted = lshr i128 %sum, 64
  %high = trunc i128 %shifted to i64
  store volatile i64 %high, ptr %upper
  ret void
}"""


def test_one_addition_gives_the_lower_word_and_the_carry() -> None:
    text = lowtide.compile(LOWER_WORD_FIRST, target="x86_64", emit="asm").decode()
    mnemonics = [line.split()[0][:3] for line in text.splitlines() if line.strip()]
    assert [name for name in mnemonics if name in ("add", "adc", "lea")] == ["add", "adc"]


def test_sums_that_carry_into_each_other(toolchain: Toolchain) -> None:
    x, y = argument("i128"), argument("i128", 1)
    total, sums = apply("mul", x, y), []
    for term in (x, y, apply("udiv", x, const("i128", 7))):
        lower = apply("and", total, const("i128", 2**51 - 1))
        total = apply("add", apply("add", term, lower), apply("lshr", total, const("i128", 51)))
        sums.append(total)
    check(toolchain, 2, sums)
