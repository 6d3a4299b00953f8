"""Offsets and branches that are too far for the instruction's own field."""

from pathlib import Path

import pytest

from lowtide.targets import find_target, part_of
from tests.toolchain import Toolchain


@pytest.mark.parametrize("level", [0, 2])
def test_a_frame_of_many_megabytes(toolchain: Toolchain, level: int) -> None:
    compiled = toolchain.compile_source(Path(__file__).with_name("huge_frame.c"), level)
    assert toolchain.run(toolchain.link(compiled)) == "45\n"


@pytest.mark.usefixtures("interpreted")
def test_every_branch_in_its_far_form(toolchain: Toolchain, monkeypatch: pytest.MonkeyPatch) -> None:
    source = Path(__file__).with_name("branches.c")
    near = toolchain.compile_source(source, 2)
    monkeypatch.setattr(part_of(find_target(toolchain.target), "target"), "reach", lambda _: (0, -1))
    far = toolchain.compile_source(source, 2)
    assert far.stat().st_size > near.stat().st_size
    assert toolchain.run(toolchain.link(far)) == toolchain.run(toolchain.link(toolchain.gcc(source)))
