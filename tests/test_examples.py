"""Each example prints what its opening comment says."""

import re
from pathlib import Path

import pytest

from tests.toolchain import ROOT, Toolchain


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.ll")), ids=lambda path: path.stem)
def test_example_prints_what_it_promises(toolchain: Toolchain, level: int, example: Path) -> None:
    text = example.read_text()
    promised = re.findall(r"(?m)^;   (.*)", text.partition("; Output:")[2].partition("\n\n")[0])
    assert toolchain.execute(text, level=level).splitlines() == promised
