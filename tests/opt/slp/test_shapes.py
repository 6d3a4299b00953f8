"""Which straight-line code is vectorised. `test_random_blocks` checks what it computes."""

import re
from pathlib import Path

import pytest

from tests.toolchain import FRONT_END_FLAGS, Toolchain


@pytest.mark.parametrize("target", ["x86_64", "aarch64"])
def test_what_is_vectorised(target: str, tmp_path: Path) -> None:
    toolchain = Toolchain(target, tmp_path)
    text = toolchain.clang(Path(__file__).with_name("shapes.c"), *FRONT_END_FLAGS[2])
    bodies = dict(re.findall(r"(?ms)^define [^\n]*@(\w+)(.*?)^}", toolchain.translate(text, emit="llvm").decode()))
    assert {name: "load <" in body for name, body in bodies.items()} == {
        name: name.startswith("yes") for name in bodies
    }
