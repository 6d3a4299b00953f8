"""The source stays fit for mypyc. `make test-compiled` builds it, and runs all the tests against the result."""

import ast
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from lowtide.version import is_compiled
from setup import HOT_PACKAGES
from tests.toolchain import ROOT, run_tool


def test_no_lambda_has_parameters_that_mypyc_loses() -> None:
    """It silently ignores `*rest` and default values there."""
    faults = [
        f"{path}:{node.lineno}"
        for package in HOT_PACKAGES
        for path in (ROOT / "src/lowtide" / package).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Lambda) and (node.args.vararg or node.args.kwarg or node.args.defaults)
    ]
    assert not faults


@pytest.mark.skipif(is_compiled(), reason="the build has shown it")
def test_mypyc_accepts_the_source(tmp_path: Path) -> None:
    shutil.copytree(ROOT / "src", tmp_path / "src", ignore=shutil.ignore_patterns("__pycache__", "*.egg-info"))
    for name in ("pyproject.toml", "setup.py"):
        shutil.copy(ROOT / name, tmp_path)
    command = [sys.executable, "-c", "import setup; setup.compiled_extensions()"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "Unsupported" not in done.stdout + done.stderr, done.stdout + done.stderr
    # Once a field has been tested for None, mypy takes it to stay so across calls, and compiled code insists.
    insisting = re.compile(r'CPy_TypeError\("None".*\n(?:.*\n){1,4}?\s*CPy_AddTraceback\("([^"]+)", "\w+", (\d+)')
    sources = list(tmp_path.glob("build/*.c"))
    assert sources and not [place for path in sources for place in insisting.findall(path.read_text())]


@pytest.mark.skipif(not is_compiled(), reason="needs the compiled build")
@pytest.mark.parametrize("target", ["x86_64", "aarch64", "sparc64"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_both_builds_make_the_same_object(target: str, level: str, tmp_path: Path) -> None:
    source = tmp_path / "classes.ll"
    flags = f"--target={target}-linux-gnu -O2 -g -w -S -emit-llvm -Xclang -disable-llvm-passes"
    run_tool("clang-19", *flags.split(), ROOT / "tests/programs/classes.cpp", "-o", source)
    # `python -m` looks in the current folder first.
    for name, folder, kind in [("pure.o", ROOT / "src", "pure Python"), ("compiled.o", tmp_path, "mypyc")]:
        assert kind in run_tool(sys.executable, "-m", "lowtide", "--version", cwd=folder)
        run_tool(sys.executable, "-m", "lowtide", "compile", level, source, "-o", tmp_path / name, cwd=folder)
    assert (tmp_path / "pure.o").read_bytes() == (tmp_path / "compiled.o").read_bytes()
