"""A section that a variable names has the type and the flags that its name implies."""

import re

import pytest

from lowtide.support.errors import InputError
from tests.toolchain import Toolchain, run_tool


@pytest.mark.parametrize(
    ("definition", "section", "expected"),
    [
        ("constant i32 1", ".data", ("PROGBITS", "WA")),
        ("global [4096 x i8] zeroinitializer", ".bss.mine", ("NOBITS", "WA")),
        ("global ptr null", ".preinit_array", ("PREINIT_ARRAY", "WA")),
        ("constant i32 1", "mine", ("PROGBITS", "A")),
    ],
)
def test_named_sections(host: Toolchain, definition: str, section: str, expected: tuple[str, str]) -> None:
    headers = run_tool("readelf", "-SW", host.compile(f'@x = {definition}, section "{section}"'))
    assert re.findall(rf" {re.escape(section)} +(\w+)(?: +[0-9a-f]+){{4}} +(\w+)", headers) == [expected]


@pytest.mark.parametrize(("section", "offset"), [("", 16), (', section "mine"', 9)])
def test_a_packed_variable_starts_on_a_word_unless_it_names_a_section(host: Toolchain, section, offset) -> None:
    text = "".join(f"@{name} = global <{{ i64, i8 }}> <{{ i64 1, i8 1 }}>{section}, align 1\n" for name in "xy")
    assert f"{offset:016x} D y" in run_tool("nm", host.compile(text))


def test_a_section_of_zeros_takes_nothing_else(host: Toolchain) -> None:
    with pytest.raises(InputError, match="not zero"):
        host.compile('@x = global i32 1, section ".bss"')


def test_the_linker_keeps_what_is_used(toolchain: Toolchain) -> None:
    compiled = toolchain.compile("""
        @kept = internal constant [9 x i8] c"keep this", section "first"
        @lost = constant [9 x i8] c"lose this", section "second"
        @llvm.used = appending global [1 x ptr] [ptr @kept], section "llvm.metadata"
        define i32 @main() {
          ret i32 0
        }""")
    program = toolchain.link(compiled, "-Wl,--gc-sections").read_bytes()
    assert b"keep this" in program and b"lose this" not in program


def test_a_distance_follows_a_weak_symbol_that_is_replaced(toolchain: Toolchain) -> None:
    first = toolchain.compile(
        """
        @status = weak hidden constant i32 1
        @distance = constant i32 trunc (i64 sub (i64 ptrtoint (ptr @status to i64),
                                                 i64 ptrtoint (ptr @distance to i64)) to i32)
        define i32 @main() {
          %distance = load volatile i32, ptr @distance
          %at = getelementptr i8, ptr @distance, i32 %distance
          %status = load volatile i32, ptr %at
          %letter = add i32 %status, 48
          call i32 @putchar(i32 %letter)
          ret i32 0
        }
        declare i32 @putchar(i32)""",
        level=0,
    )
    assert toolchain.run(toolchain.link(first, toolchain.compile("@status = hidden constant i32 2"))) == "2"
