"""Workers change nothing in the output, and leave nothing behind however the run ends."""

import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import lowtide
from lowtide.codegen.pipeline import CodeGenerator
from lowtide.driver import compilation as driver
from lowtide.driver.compilation import Options, compile_inputs
from lowtide.driver.parallel import ParallelGenerator
from lowtide.support.errors import InputError
from lowtide.support.inputs import Input
from lowtide.targets import NAMES
from tests.toolchain import PATIENCE, ROOT, run_tool

# Each calls the one before and the one after, so some settle at once and others wait for a cycle to close.
CHAIN = "".join(
    f"""
    define double @f{n}(double %x, i32 %n) noinline {{
      %done = icmp eq i32 %n, {n}
      br i1 %done, label %up, label %down
    up:
      %a = call double @f{n + 1 if n % 4 < 3 else n}(double %x, i32 0)
      ret double %a
    down:
      %b = call double @f{max(n - 1, 0)}(double %x, i32 %n)
      %c = frem double %b, {n % 3}.5
      ret double %c
    }}"""
    for n in range(12)
)
IMPOSSIBLE = """
    define void @{name}(ptr %p) noinline {{
      %a = alloca [2000000000 x i8]
      %b = alloca [2000000000 x i8]
      call void %p(ptr %a, ptr %b)
      ret void
    }}"""
# The command, with workers that give their process numbers and then never finish.
STUCK = """
import os, signal, sys
from lowtide.cli.start import main
from lowtide.driver.parallel import ParallelGenerator

def stick(self, batch):
    os.write(1, b"%d\\n" % os.getpid())
    signal.pause()

ParallelGenerator._work = stick
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.argv[1:] = ["compile", "-j2", "chain.ll", "-o", "kept"]
sys.exit(main())
"""


def compiled(text: str, **options: object) -> bytes:
    return compile_inputs([Input("test.ll", text)], Options(**options))[0]


def from_clang(name: str, target: str) -> str:
    flags = f"--target={target}-linux-gnu -O2 -g -w -S -emit-llvm -Xclang -disable-llvm-passes -o -"
    return run_tool("clang-19", *flags.split(), ROOT / "tests/programs" / name)


@pytest.fixture
def forks(monkeypatch: pytest.MonkeyPatch) -> list[None]:
    """Grows by one with each."""
    made, fork = [], os.fork
    monkeypatch.setattr(os, "fork", lambda: made.append(None) or fork())
    return made


@pytest.mark.parametrize("target", NAMES)
@pytest.mark.parametrize(
    ("name", "level", "emit"), [("exceptions.cpp", 2, "obj"), ("switches.c", 0, "obj"), ("symbols.c", 2, "asm")]
)
def test_the_output_is_the_same(name: str, level: int, emit: str, target: str, forks: list[None]) -> None:
    text = from_clang(name, target)
    assert compiled(text, level=level, emit=emit, jobs=3) == compiled(text, level=level, emit=emit)
    assert len(forks) > 1


def test_the_output_is_the_same_for_any_hash_seed_and_any_number_of_jobs(tmp_path: Path) -> None:
    source = tmp_path / "classes.ll"
    source.write_text(from_clang("classes.cpp", NAMES[0]))
    for seed, jobs in enumerate([1, 2, 7]):
        command = [sys.executable, "-m", "lowtide", "compile", source, f"-j{jobs}", "-o", tmp_path / f"{jobs}.o"]
        run_tool(*command, env=os.environ | {"PYTHONHASHSEED": str(seed)})
    assert len({path.read_bytes() for path in tmp_path.glob("*.o")}) == 1


def test_the_workers_generate_all_the_code(monkeypatch: pytest.MonkeyPatch, interpreted: None) -> None:
    here, generate = [], CodeGenerator.generate
    monkeypatch.setattr(CodeGenerator, "generate", lambda *arguments: here.append(None) or generate(*arguments))
    compiled(from_clang("exceptions.cpp", NAMES[0]), jobs=3)
    assert not here, "this process compiles again whatever a worker fails on"
    compiled(CHAIN)
    assert here


def test_a_fault_in_a_worker_is_reported_as_itself(monkeypatch: pytest.MonkeyPatch, interpreted: None) -> None:
    monkeypatch.setattr(CodeGenerator, "generate", lambda *_: {}["planted"])
    with pytest.raises(KeyError, match="planted"):
        compiled(CHAIN, jobs=2)


def test_code_is_generated_while_the_optimiser_runs(monkeypatch: pytest.MonkeyPatch, forks: list[None]) -> None:
    early, finish = [], ParallelGenerator.finish
    monkeypatch.setattr(
        ParallelGenerator, "finish", lambda farm, progress: early.extend(forks) or finish(farm, progress)
    )
    assert compiled(CHAIN, jobs=2) == compiled(CHAIN)
    assert early


def test_who_forks(monkeypatch: pytest.MonkeyPatch, forks: list[None]) -> None:
    compiled(CHAIN, jobs=0)
    assert not forks, "a small module"
    monkeypatch.setattr(driver, "NODES_FOR_EACH_JOB", 1)
    monkeypatch.delenv("MAKEFLAGS", raising=False)
    monkeypatch.setattr(driver, "available_cores", lambda: 2)
    lowtide.compile(CHAIN)
    compiled(CHAIN, jobs=2, fuel=5)
    assert not forks, "the API, and a limit on fuel"
    compiled(CHAIN, jobs=0)
    assert forks


def test_the_compile_goes_on_when_no_process_can_be_made(monkeypatch: pytest.MonkeyPatch) -> None:
    def refuse() -> int:
        raise BlockingIOError

    monkeypatch.setattr(os, "fork", refuse)
    assert compiled(CHAIN, jobs=2) == compiled(CHAIN)


def test_the_first_error_is_the_one_reported() -> None:
    text = CHAIN + IMPOSSIBLE.format(name="first") + IMPOSSIBLE.format(name="second")
    with pytest.raises(InputError, match=r"(?s)test\.ll:\d+:\d+: error: the frame of @first is too large"):
        compiled(text, jobs=4)


@pytest.mark.parametrize(
    ("victim", "number", "status", "message"),
    [
        ("worker", signal.SIGKILL, 70, "a worker was ended by a signal"),
        ("group", signal.SIGINT, -signal.SIGINT, ""),
        ("parent", signal.SIGINT, -signal.SIGINT, ""),
        ("parent", signal.SIGTERM, -signal.SIGTERM, ""),
        ("parent", signal.SIGKILL, -signal.SIGKILL, ""),
    ],
)
def test_a_signal_ends_everything(victim: str, number: int, status: int, message: str, tmp_path: Path) -> None:
    (tmp_path / "chain.ll").write_text(CHAIN)
    (tmp_path / "kept").write_text("kept")
    environment = {name: value for name, value in os.environ.items() if name != "LOWTIDE_TRACEBACK"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    run = subprocess.Popen([sys.executable, "-c", STUCK], cwd=tmp_path, env=environment, process_group=0, **pipes)
    worker = int(run.stdout.readline())
    os.kill({"worker": worker, "parent": run.pid, "group": -run.pid}[victim], number)
    _, errors = run.communicate(timeout=PATIENCE)  # which waits for every worker too, since they hold the pipes
    assert run.returncode == status and message in errors and bool(errors) == bool(message)
    assert sorted(os.listdir(tmp_path)) == ["chain.ll", "kept"] and (tmp_path / "kept").read_text() == "kept"


@pytest.mark.parametrize("on_a_terminal", [True, False])
def test_progress_is_shown_on_a_terminal_and_then_rubbed_out(on_a_terminal: bool, tmp_path: Path) -> None:
    script = "from lowtide.cli import main, progress; progress.DELAY = 0; main.main(['compile', '-', '-o', 'x.o'])"
    environment = {name: value for name, value in os.environ.items() if name != "MAKELEVEL"} | {"TERM": "xterm"}
    ours, theirs = pty.openpty() if on_a_terminal else os.pipe()
    subprocess.run([sys.executable, "-c", script], input=CHAIN.encode(), stderr=theirs, cwd=tmp_path, env=environment)
    os.write(theirs, b"$")
    shown = b""
    while not shown.endswith(b"$"):
        shown += os.read(ours, 1 << 16)
    os.close(ours)
    os.close(theirs)
    assert (tmp_path / "x.o").exists()
    if on_a_terminal:
        assert b"optimising" in shown and b"1/12 functions" in shown and shown.endswith(b"\r\033[K$")
    else:
        assert shown == b"$"
