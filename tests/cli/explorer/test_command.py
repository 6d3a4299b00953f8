"""`lowtide explore`: its flags, and what it says when something is wrong."""

import subprocess
import sys
from pathlib import Path

import pytest

from lowtide.cli.explorer import page
from lowtide.cli.main import main
from tests.toolchain import ROOT

PRIMES = str(ROOT / "examples/primes.ll")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def test_the_page_is_named_after_the_input_and_is_always_the_same(capsys: pytest.CaptureFixture[str]) -> None:
    assert main(["explore", PRIMES]) == main(["explore", PRIMES, "-o", "again.html", "--verify"]) == 0
    assert Path("primes.html").read_bytes() == Path("again.html").read_bytes()
    assert capsys.readouterr() == ("", "")


def test_an_unknown_function_is_bad_usage(capsys: pytest.CaptureFixture[str]) -> None:
    assert main(["explore", PRIMES, "--function", "strike"]) == 2
    assert (
        capsys.readouterr().err == "lowtide: error: no function is called 'strike': did you mean 'strike_multiples'?\n"
    )
    assert main(["explore", PRIMES, "--function", "strike*", "-o", "found.html"]) == 0
    assert [path.name for path in Path().iterdir()] == ["found.html"]


@pytest.mark.parametrize(("text", "cause"), [("define", "bad.ll:1:"), ("declare void @f()", "there is no function")])
def test_bad_input_leaves_no_page(text: str, cause: str, capsys: pytest.CaptureFixture[str]) -> None:
    Path("bad.ll").write_text(text)
    assert main(["explore", "bad.ll"]) == 1
    assert cause in capsys.readouterr().err
    assert not Path("bad.html").exists()


@pytest.mark.parametrize(
    ("script", "cause"), [(None, "apt install graphviz"), ("echo broken >&2; exit 3", "3: broken")]
)
def test_the_page_does_without_graphviz(
    script: str | None, cause: str, monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture[str]
) -> None:
    if script is not None:
        Path("dot").write_text(f"#!/bin/sh\n{script}\n")
        Path("dot").chmod(0o755)
    monkeypatch.setenv("PATH", str(Path.cwd()))
    assert main(["explore", PRIMES]) == 0
    assert cause in capsys.readouterr().err
    assert Path("primes.html").exists()


def test_only_so_much_is_drawn(monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture[str]) -> None:
    monkeypatch.setattr(page, "MOST_BOXES", 1)
    assert main(["explore", PRIMES]) == 0
    assert "the largest 1 of the 2 functions" in capsys.readouterr().err


def test_an_ordinary_compile_imports_none_of_the_explorer() -> None:
    command = [sys.executable, "-X", "importtime", "-m", "lowtide", "compile", PRIMES]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "lowtide.driver.compilation" in imported and "lowtide.cli.explorer" not in imported
