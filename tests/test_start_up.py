"""A small compile imports nothing slow that it does not need."""

import sys
from pathlib import Path

import pytest

from tests.toolchain import ROOT, run_tool

SLOW = {"dataclasses", "inspect", "pathlib", "pickle", "platform", "subprocess", "tempfile", "threading"}
SLOW |= {"mmap", "numbers", "weakref"}
UNNEEDED = {f"lowtide.{name}" for name in "api.types cmm llvm.printer parallel stg targets.sparcv9".split()}
HELLO = str(ROOT / "examples/hello.ll")


@pytest.mark.parametrize(
    "action",
    [f"import lowtide; lowtide.jit({HELLO!r})", f"from lowtide.cli.main import main; main(['compile', {HELLO!r}])"],
    ids=["jit", "compile"],
)
def test_what_is_imported(action: str, tmp_path: Path) -> None:
    script = f"import sys; before = set(sys.modules); {action}; print(*sys.modules.keys() - before)"
    imported = set(run_tool(sys.executable, "-c", script, cwd=tmp_path).split())
    assert "lowtide.driver" in imported and not imported & (SLOW | UNNEEDED)
