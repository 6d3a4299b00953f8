"""The Python examples, and every code block in the pages on the API.

A `text` block is what the block before it prints. A `python excerpt` is quoted from a tutorial's code. An `stg`
block is a program, and one of `sh` is left out on Windows.
Whatever has a collector is run again under collector stress.
"""

import os
import re
import shutil
import subprocess
import sys
import textwrap
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import pytest

import lowtide
from tests.toolchain import ROOT, run_tool


def unindented(text: str) -> str:
    return re.sub(r"(?m)^ +", "", text)


@pytest.mark.parametrize(
    ("page", "stress"),
    [(f"{page}.md", False) for page in "jit native sessions llvmlite builder tutorial functional-tutorial".split()]
    + [(page, stress) for page in ("stg.md", "terms.md", "records.md") for stress in (False, True)],
)
def test_code_blocks_do_what_the_page_says(
    page: str, stress: bool, tmp_path: Path, monkeypatch: pytest.MonkeyPatch, capfd: pytest.CaptureFixture[str]
) -> None:
    monkeypatch.setattr(lowtide, "jit", partial(lowtide.jit, gc_stress=stress))
    text = (ROOT / "docs" / page).read_text("utf-8")
    for package in "scipy", "llvmlite":
        if re.search(rf"(import|from) {package}", text):
            pytest.importorskip(package)
    shutil.copytree(ROOT / "examples", tmp_path / "examples", copy_function=shutil.copyfile)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(ROOT)
    quotable = unindented("".join(path.read_text("utf-8") for path in ROOT.glob("examples/*/*.py")))
    commands = 'python() { "$PYTHON" "$@"; }; lowtide() { python -m lowtide "$@"; }\n'
    names: dict[str, object] = {}
    printed: str | None = ""
    for kind, block in re.findall(r"(?ms)^```(.*?)\n(.*?)^```$", text):
        if kind == "text":
            assert printed in (block, None)
        elif kind == "python excerpt":
            assert unindented(block) in quotable
        elif kind == "sh" and sys.platform == "win32":
            printed = None
        elif kind == "sh":
            printed = run_tool("sh", "-ec", commands + block, env=os.environ | {"PYTHON": sys.executable})
        elif kind.startswith("stg"):
            Path("example.stg").write_text(block, "utf-8")
            with pytest.raises(lowtide.Error) if kind == "stg mistake" else nullcontext() as caught:
                lowtide.jit("example.stg").main()
            printed = f"{caught.value}\n" if caught else capfd.readouterr().out
        else:
            assert kind == "python"
            exec(compile(block, page, "exec"), names)
            printed = capfd.readouterr().out


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_example_prints_what_it_promises(example: Path) -> None:
    promised = example.read_text("utf-8").partition("Output:\n")[2].partition('"""')[0]
    assert run_tool(sys.executable, example) == textwrap.dedent(promised)


@pytest.mark.parametrize(
    ("program", "status", "output", "complaint"),
    [
        ("fn main() { print -7 / 2; print 7 / -1; print 0 and 1 / 0 or 5; return 3; }", 3, "-4\n-7\n1\n", ""),
        ("fn main() {\n print 1;\n print 1 % 0;\n}", 1, "1\n", ":3: division by zero\n"),
        ("fn main() {\n print x;\n}", 1, "", ":2: there is no variable 'x'\n"),
        ("fn f() { }", 1, "", ": this library exports no 'main'\n"),
        ("fn main() { print 1", 1, "", ":1: expected ';', not ''\n"),
    ],
)
def test_shore_programs(tmp_path: Path, program: str, status: int, output: str, complaint: str) -> None:
    path = tmp_path / "program.shore"
    path.write_text(program)
    done = subprocess.run([sys.executable, "-m", "examples.shore", path], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.removeprefix(str(path))) == (status, output, complaint)
