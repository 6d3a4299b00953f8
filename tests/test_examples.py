"""Each example prints what its opening comment says."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.toolchain import ROOT, Toolchain


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.ll")), ids=lambda path: path.stem)
def test_example_prints_what_it_promises(toolchain: Toolchain, level: int, example: Path) -> None:
    text = example.read_text()
    promised = re.findall(r"(?m)^;   (.*)", text.partition("; Output:")[2].partition("\n\n")[0])
    assert toolchain.execute(text, level=level).splitlines() == promised


def test_the_repl_answers_as_it_promises() -> None:
    example = ROOT / "examples" / "repl.py"
    transcript = re.findall(r"(?m)^    (> )?([^$].*)", example.read_text().split('"""')[1])
    typed = "".join(f"{line}\n" for prompt, line in transcript if prompt) + "absent(1)\n"
    *answers, error = subprocess.check_output([sys.executable, example], input=typed, text=True).splitlines()
    assert answers == [line for prompt, line in transcript if not prompt] and "nothing defines 'absent'" in error
