"""`lowtide bisect` finds a fault that is planted in a rule, in a pass or in the code generator."""

from collections.abc import Callable
from pathlib import Path

import pytest

from lowtide.cli.main import main
from lowtide.ir import ops
from lowtide.ir.module import Function
from lowtide.opt import pipeline, simplify
from lowtide.opt.context import Context
from lowtide.rules.matching import RuleTable
from tests.toolchain import ROOT

WRONG_RULE = "(sdiv x (const c)) => (ashr x (log2 c)) if (power_of_two c)"
PROGRAM = """
@dividend = global i32 -7

define i32 @half(i32 %x) noinline {
  %slot = alloca i32
  store i32 %x, ptr %slot
  %y = load i32, ptr %slot
  %same = add i32 %y, 0
  %quotient = sdiv i32 %same, 2
  ret i32 %quotient
}

define i32 @main() {
  %x = load i32, ptr @dividend
  %same = or i32 %x, 0
  %half = call i32 @half(i32 %same)
  %status = add i32 %half, 3
  ret i32 %status
}
"""
RUNS = "cc {} -o program && ./program"

Bisect = Callable[..., tuple[int, str, str]]


@pytest.fixture
def bisect(tmp_path: Path, monkeypatch: pytest.MonkeyPatch, capfd: pytest.CaptureFixture[str]) -> Bisect:
    monkeypatch.chdir(tmp_path)
    Path("program.ll").write_text(PROGRAM)
    return lambda *arguments, source="program.ll": (main(["bisect", str(source), *arguments]), *capfd.readouterr())


@pytest.mark.usefixtures("interpreted")
def test_it_finds_a_wrong_rule(bisect: Bisect, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(simplify, "REWRITES", RuleTable(f"({{add or}} x 0) => x\n{WRONG_RULE}"))
    status, report, _ = bisect("--check", RUNS)
    assert status == 0 and f"on: @half\nrule: {WRONG_RULE}\n" in report
    [removed], [added] = ([line for line in report.splitlines() if line.startswith(f"{sign}  %")] for sign in "-+")
    assert "sdiv i32" in removed and "ashr i32" in added


@pytest.mark.usefixtures("interpreted")
def test_it_finds_a_pass_that_breaks_the_graph(bisect: Bisect, monkeypatch: pytest.MonkeyPatch) -> None:
    def sabotage(function: Function, context: Context) -> bool:
        end = function.body.entry.terminator
        if function.name == "main" and context.fuel.spend():
            function.body.entry.body.append(
                function.body.new_node(ops.LOAD, end.inputs[0].type, end.inputs[:], end.block)
            )
            return True
        return False

    monkeypatch.setattr(pipeline, "PASSES", [*pipeline.PASSES, pipeline.Pass("sabotage", 0, sabotage)])
    status, report, progress = bisect("--check", "true {}", "--verify")
    assert status == 0 and "pass: sabotage\non: @main\n" in report and "ill-typed" in progress


def test_it_shows_a_change_to_the_whole_module(bisect: Bisect) -> None:
    source = ROOT / "tests/opt/passes/liveness.ll"
    status, report, _ = bisect("--check", "grep -q 'store.*@calls' {}", "--emit", "llvm", source=source)
    assert (
        status == 0 and "pass: liveness\non: the whole module\n" in report and "+define internal void @walk" in report
    )


def test_it_shows_the_code_generators_work_as_assembly(bisect: Bisect) -> None:
    Path("program.ll").write_text("declare void @g()\ndefine void @f() {\n  call void @g()\n  ret void\n}")
    status, report, _ = bisect("--check", "grep -q call {}", "--emit", "asm", "--target", "x86_64")
    assert status == 0 and "pass: lower-calls\n" in report and "+\tjmp" in report


@pytest.mark.parametrize(
    ("flags", "status", "complaint"),
    [
        (["--check", RUNS], 1, "passes with every rewrite"),
        (["--check", "echo oops >&2; false {}"], 1, "fails with status 1: oops"),
        (["--check", "sleep 100; true {}", "--timeout", "0.1"], 1, "fails even with no optional rewrite"),
        (["--check", "true"], 2, "must have {}"),
    ],
)
def test_it_says_when_there_is_nothing_to_find(bisect: Bisect, flags: list[str], status: int, complaint: str) -> None:
    found, report, errors = bisect(*flags)
    assert (found, report) == (status, "") and complaint in errors
