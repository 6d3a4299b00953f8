"""What is printed reads back as the same text, and runs as the original does."""

from pathlib import Path

import pytest

from lowtide.driver.compilation import Options, compile_inputs
from lowtide.frontends.cmm.printer import print_module
from lowtide.frontends.cmm.reader import read_module
from lowtide.jit.runtime import SOURCES
from lowtide.support.inputs import Input
from tests.runtime.building import Program
from tests.toolchain import ROOT, Toolchain

FORMS = Path(__file__).parent / "forms.cmm"
PROGRAMS = sorted(ROOT.glob("tests/runtime/programs/*"))


def printed(path: Path, level: int = 2) -> str:
    return compile_inputs([Input(str(path), path.read_text())], Options(level, emit="cmm"))[0].decode()


@pytest.mark.parametrize(
    "path",
    [FORMS, SOURCES / "runtime.cmm", ROOT / "tests/frontends/stg/forms.stg", *PROGRAMS],
    ids=lambda path: path.name,
)
def test_round_trip(path: Path) -> None:
    text = printed(path)
    assert print_module(read_module(text, "printed.cmm")) == text


def test_each_form_runs_before_and_after(toolchain: Toolchain) -> None:
    promised = FORMS.read_text().splitlines()[1].removeprefix("// ") + "\n"
    assert Program(toolchain, FORMS.name, FORMS.read_text()).output() == promised
    assert Program(toolchain, FORMS.name, printed(FORMS, level=0), level=0).output() == promised


def test_printed_stg_runs_under_stress(host: Toolchain) -> None:
    path = ROOT / "tests/runtime/programs/laziness.stg"
    original, copy = Program(host, path.name, path.read_text(), 0), Program(host, "printed.cmm", printed(path), 0)
    assert copy.output(gc_stress=True) == original.output()
