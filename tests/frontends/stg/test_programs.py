"""The examples that have a collector print what they promise, however they are run."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.runtime.building import Program
from tests.toolchain import ROOT, Toolchain, run_tool

EXAMPLES = sorted(path for pattern in ("*.stg", "*.cmm", "reef/*.reef") for path in ROOT.glob(f"examples/{pattern}"))


@pytest.fixture(scope="module", params=EXAMPLES, ids=lambda path: path.name)
def example(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> tuple[Path, str]:
    source = request.param
    promised = re.search(r"Output:\n((?:(?:--| \*|#)   .*\n)+)", source.read_text())[1]
    if source.suffix == ".reef":
        source, reef = tmp_path_factory.mktemp("reef") / "program.stg", source
        run_tool(sys.executable, "-m", "examples.reef", reef, "-o", source, cwd=ROOT)
    return source, re.sub(r"(?m)^.{1,2}?   (?! )", "", promised)


def test_by_jit(example: tuple[Path, str]) -> None:
    source, promised = example
    for flags in ([], ["--gc-stress"]):
        assert run_tool(sys.executable, "-m", "lowtide", "run", source, *flags) == promised


def test_as_an_executable(example: tuple[Path, str], toolchain: Toolchain) -> None:
    source, promised = example
    program = Program(toolchain, source.name, source.read_text())
    assert program.output() == program.output(gc_stress=True) == promised


@pytest.mark.parametrize(
    ("program", "output", "complaint"),
    [
        (
            """let count n k = if n == 0 then k 0 else count (n - 1) (fun m -> k (m + 1))
            let depth n = if n == 0 then 0 else 1 + depth (n - 1)
            let twice f x = f (f x)
            type Box a = Box (Int => a)
            let _ = print (show (count 1000000 (fun n -> n) + depth 1000000) ^ twice (fun s -> s ^ "!") "")
            let _ = match Box show with Box f -> print (f (0 - 7 / 2)) end; print (show (1 % 0))""",
            "2000000!!\n-3\n",
            ": division by zero\n",
        ),
        ('let f x =\n x + "one"', "", ":2: expected Int, not String\n"),
        ("let f x = x x", "", ":1: expected ?, not (Function ? ?)\n"),
        ("let f x = (x", "", ":1: expected ')', not ''\n"),
    ],
    ids=["runs", "types", "infinite type", "syntax"],
)
def test_reef_programs(tmp_path: Path, program: str, output: str, complaint: str) -> None:
    path = tmp_path / "program.reef"
    path.write_text(program)
    done = subprocess.run([sys.executable, "-m", "examples.reef", path], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.removeprefix(str(path))) == (1, output, complaint)
