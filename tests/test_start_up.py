"""A small compile imports nothing slow that it does not need."""

import runpy
import sys
from pathlib import Path

import pytest

from tests.toolchain import ROOT, run_tool

SLOW = {"dataclasses", "inspect", "pathlib", "pickle", "platform", "subprocess", "tempfile", "threading", "weakref"}
FOR_CALLS = {"mmap", "numbers"}
UNNEEDED = {
    "lowtide.builder.types",
    "lowtide.driver.parallel",
    "lowtide.frontends.cmm",
    "lowtide.frontends.llvm.printer",
    "lowtide.frontends.stg",
    "lowtide.targets.sparcv9",
}
FOR_VECTORISING = {
    "lowtide.analysis.dependence",
    "lowtide.opt.nests.planner",
    "lowtide.opt.slp.packing",
    "lowtide.opt.vectoriser.tree",
}
HELLO = str(ROOT / "examples/hello.ll")


def imported_by(action: str, folder: Path) -> set[str]:
    script = f"import sys; before = set(sys.modules); {action}; print(*sys.modules.keys() - before)"
    return set(run_tool(sys.executable, "-c", script, cwd=folder).split())


@pytest.mark.parametrize(
    "action",
    [f"import lowtide; lowtide.jit({HELLO!r})", f"from lowtide.cli.main import main; main(['compile', {HELLO!r}])"],
    ids=["jit", "compile"],
)
def test_what_is_imported(action: str, tmp_path: Path) -> None:
    imported = imported_by(action, tmp_path)
    assert "lowtide.driver.compilation" in imported and not imported & (SLOW | FOR_CALLS | UNNEEDED)


def test_a_float_sum_in_order_is_refused_before_the_vectorisers_load(tmp_path: Path) -> None:
    source = runpy.run_path(str(ROOT / "benchmarks/jit.py"))["SOURCE"]
    imported = imported_by(f"import lowtide; lowtide.jit({source!r})", tmp_path)
    assert "lowtide.opt.vectoriser.glance" in imported and not imported & FOR_VECTORISING


def test_a_first_call_imports_nothing_slow(tmp_path: Path) -> None:
    def first_call(cache: str) -> set[str]:
        setting = f"import os; os.environ['XDG_CACHE_HOME'] = {cache!r}"
        return imported_by(f"{setting}; import lowtide; assert lowtide.jit({HELLO!r}).main() == 0", tmp_path)

    for cache in str(tmp_path), "/dev/null/unwritable":
        imported = first_call(cache)
        assert "lowtide.builder.builder" in imported and not imported & SLOW
    assert "lowtide.builder.builder" not in first_call(str(tmp_path))
