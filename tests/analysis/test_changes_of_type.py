"""Type-based aliasing allows for allocated memory that changes its type, and still optimises."""

import re
from pathlib import Path

from tests.toolchain import FRONT_END_FLAGS, ROOT, Toolchain

SOURCE = Path(__file__).with_name("reused_memory.c")
INCLUDES = f"-I{ROOT / 'tests/programs'}"


def test_the_last_store_wins(toolchain: Toolchain) -> None:
    """Only with LLVM's own passes off, since they get this wrong."""
    assert toolchain.run(toolchain.link(toolchain.compile_source(SOURCE, 2, INCLUDES))) == "ok\n"


def test_stores_of_two_types_still_leave_the_loop(host: Toolchain) -> None:
    text = host.translate(host.clang(SOURCE, *FRONT_END_FLAGS[2], INCLUDES), emit="llvm").decode()
    for name in ("fixed_first", "fixed_last"):
        body = re.search(rf"(?ms)^define [^\n]*@{name}\(.*?^}}", text)[0]
        blocks = re.findall(r"(?m)^(\w+):\n((?:  .*\n)+)", body)
        loops = "".join(code for label, code in blocks if re.search(rf"label %{label}\b", code))
        assert "store" in loops and "store float" not in loops
