"""The commands in hard circumstances: signals, closed streams, and no room for the output."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from select import select

import pytest

from tests.toolchain import PATIENCE, ROOT

LOWTIDE = f"{sys.executable} -m lowtide"
CC = f"{sys.executable} -c 'from lowtide.cli.start import main_c; raise SystemExit(main_c())'"
# It stands for a linker, for clang and for a check. Whoever reads the pipe `alive` knows when it starts and ends.
STUCK = "#!/bin/sh\nexec 3> alive\necho >&3\nexec sleep 1000\n"


@pytest.fixture(autouse=True)
def project(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    Path("hello.ll").write_text((ROOT / "examples/hello.ll").read_text())
    Path("wrong.c").write_text("int f(void) { return ] }")
    Path("kept").write_text("kept\n")


def shell(line: str) -> tuple[int, str]:
    done = subprocess.run(["bash", "-c", line], capture_output=True, text=True, timeout=PATIENCE)
    return done.returncode, done.stderr


def is_unharmed(*others: str) -> bool:
    return {*os.listdir()} == {"hello.ll", "wrong.c", "kept", *others} and Path("kept").read_text() == "kept\n"


@pytest.mark.parametrize(
    ("line", "number"),
    [
        (f"{LOWTIDE} build hello.ll -o kept", signal.SIGTERM),
        (f"{LOWTIDE} build hello.ll -o kept", signal.SIGINT),
        (f"{LOWTIDE} bisect hello.ll --check 'cc {{}}'", signal.SIGHUP),
        (f"{CC} wrong.c -o kept", signal.SIGTERM),
    ],
    ids=["build-TERM", "build-INT", "bisect-HUP", "cc-TERM"],
)
def test_a_signal_leaves_no_file_and_no_process(line: str, number: int, tmp_path: Path) -> None:
    Path("cc").write_text(STUCK)
    Path("cc").chmod(0o755)
    os.mkfifo("alive")
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "LOWTIDE_CLANG": "cc"}
    run = subprocess.Popen(["env", "--default-signal", "sh", "-c", f"exec {line}"], env=environment)
    with open("alive") as alive:
        alive.readline()
        run.send_signal(number)
        assert run.wait(PATIENCE) == -number and select([alive], [], [], PATIENCE)[0]
    assert is_unharmed("cc", "alive")


def test_a_signal_that_comes_as_a_program_starts_stops_it_too() -> None:
    script = """
import signal, subprocess
from lowtide.cli.system import run_tool

class Interrupted(subprocess.Popen):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        print(self.pid, flush=True)
        signal.raise_signal(signal.SIGTERM)

subprocess.Popen = Interrupted
run_tool(["sh", "-c", "exec sleep 100 >&-"])
"""
    done = subprocess.run([sys.executable, "-c", script], stdout=subprocess.PIPE, timeout=PATIENCE)
    assert done.returncode == -signal.SIGTERM and not Path(f"/proc/{int(done.stdout)}").exists()


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        (f"ulimit -f 0; {LOWTIDE} compile hello.ll -o kept", "cannot write kept: File too large"),
        (f"{LOWTIDE} compile hello.ll -o - > /dev/full", "cannot write standard output: No space left on device"),
        (f"{LOWTIDE} compile hello.ll -o - >&-", "cannot write standard output: Bad file descriptor"),
        (f"{LOWTIDE} compile - -o kept <&-", "cannot read standard input: Bad file descriptor"),
    ],
    ids=["no room", "full", "closed output", "closed input"],
)
def test_a_refusal_of_the_systems_is_named(line: str, complaint: str) -> None:
    assert shell(line) == (1, f"lowtide: error: {complaint}\n") and is_unharmed()


def test_a_reader_that_has_gone_is_not_remarked_on() -> None:
    assert shell(f"exec > >(true); wait $!; {LOWTIDE} compile hello.ll -o -") == (1, "")


def test_a_file_that_is_already_open_is_not_replaced() -> None:
    assert shell(f"{LOWTIDE} compile hello.ll --emit llvm -o /dev/stdout >> kept") == (0, "")
    assert Path("kept").read_text().startswith("kept\nsource_filename")


def test_children_are_waited_for_though_the_parent_ignored_them() -> None:
    assert shell(f"trap '' CHLD; exec {CC} -c wrong.c -o kept")[0] == 1 and is_unharmed()
    assert shell(f"trap '' CHLD; exec {LOWTIDE} compile -j2 hello.ll") == (0, "")
