"""A section that a variable names has the type and the flags that its name implies."""

import re

import pytest

from lowtide.errors import InputError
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


def test_a_section_of_zeros_takes_nothing_else(host: Toolchain) -> None:
    with pytest.raises(InputError, match="not zero"):
        host.compile('@x = global i32 1, section ".bss"')
