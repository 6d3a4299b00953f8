"""What every target does once its registers are known."""

from tests.toolchain import Toolchain

STORES_TWO = """
define i64 @f(ptr %p, i64 %x, i64 %y) {
  %q = getelementptr i64, ptr %p, i64 1
  store i64 %x, ptr %p
  store i64 %y, ptr %q
  ret i64 0
}
"""


def test_they_spend_fuel(toolchain: Toolchain) -> None:
    """Here a zero by `xor`, a pair of stores, or a delay slot."""
    assert toolchain.translate(STORES_TWO, level=0, fuel=0) != toolchain.translate(STORES_TWO, level=0)


def test_a_name_with_a_semicolon_stays_on_its_line(toolchain: Toolchain) -> None:
    module = 'declare void @"a; b"()\ndefine void @f() {\n  call void @"a; b"()\n  ret void\n}'
    assert b"a; b\0" in toolchain.gcc(toolchain.file(".s", toolchain.translate(module, emit="asm"))).read_bytes()
