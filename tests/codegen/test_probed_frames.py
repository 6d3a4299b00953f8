"""A function with "probe-stack" touches each page of a large frame, so that it cannot skip a guard page."""

from pathlib import Path

import pytest

from tests.toolchain import Toolchain


@pytest.mark.parametrize("size", ["524288", "%size"], ids=["fixed", "dynamic"])
def test_only_a_probed_frame_meets_the_guard(toolchain: Toolchain, size: str) -> None:
    driver = toolchain.gcc(Path(__file__).with_name("probed_frames.c"))

    def run(attributes: str) -> str:
        text = f"""
        define void @overflow(i64 %size) {attributes} {{
          %block = alloca i8, i64 {size}
          store volatile i8 1, ptr %block
          ret void
        }}"""
        return toolchain.run(toolchain.link(toolchain.compile(text), driver))

    assert run('"probe-stack"="inline-asm"') == "stopped at the guard\n"
    assert run("") == "jumped over the guard\n"
