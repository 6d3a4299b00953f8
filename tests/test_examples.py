"""Each example prints what its opening comment says."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.runtime.building import Program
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


def run_scheme(*arguments: object, typed: str = "") -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-m", "examples.scheme", *arguments]
    return subprocess.run(command, input=typed, text=True, capture_output=True, cwd=ROOT)


def test_the_scheme_answers_as_it_promises() -> None:
    transcript = re.findall(
        r"(?m)^    (> )?([^$].*)", (ROOT / "examples/scheme/__main__.py").read_text().split('"""')[1]
    )
    typed = "".join(f"{line}\n" for prompt, line in transcript if prompt) + '(if)\n(map car\n\'((1) ("s")))\n'
    wanted = [line for prompt, line in transcript if not prompt] + [
        "error: line 1: this `if` is malformed or misplaced"
    ]
    assert run_scheme(typed=typed).stdout.splitlines() == [*wanted, "(1 s)"]


def test_the_scheme_runs_on_each_target(toolchain, tmp_path) -> None:
    (tmp_path / "sums.scm").write_text("""
        (define (walk tree) (cond ((pair? tree) (walk (car tree)) (walk (cdr tree))) ((number? tree) (yield tree))))
        (define total 0)
        (define next (make-generator (lambda () (walk '(1 (2 x (3)) 4)))))
        (let loop ((n (next))) (when n (set! total (+ total (* n n))) (loop (next))))
        (display (list total (vector-ref (make-vector 3 'fill) 2) (let* ((a 1) (b (or #f a))) (cons a b))))
    """)
    text = run_scheme(tmp_path / "sums.scm", "--cmm").stdout
    assert Program(toolchain, "sums.cmm", text, level=0).output(gc_stress=True) == "(30 fill (1 . 1))"
