"""The `lowtide` command: its flags, its exit statuses, and the files that it leaves."""

import inspect
import io
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

import lowtide
from lowtide.cli import system
from lowtide.cli.main import main
from lowtide.ir.module import Function
from lowtide.opt import pipeline
from lowtide.opt.context import Context
from lowtide.targets import NAMES
from tests.toolchain import ROOT, Toolchain, run_tool

HELLO = (ROOT / "examples/hello.ll").read_text()
SLOT = "define i32 @f(i32 %x) {\n  %p = alloca i32\n  store i32 %x, ptr %p\n  %y = load i32, ptr %p\n  ret i32 %y\n}\n"
BROKEN = "define i32 @f() {\n  ret i32 %missing\n}\n"
CALLER = "declare i32 @f(i32)\ndefine i32 @main() {\n  %r = call i32 @f(i32 0)\n  ret i32 %r\n}\n"


@dataclass
class Outcome:
    status: int
    output: str
    errors: str


Command = Callable[[str], Outcome]


@pytest.fixture
def command(tmp_path: Path, monkeypatch: pytest.MonkeyPatch, capfd: pytest.CaptureFixture[str]) -> Command:
    """Runs `lowtide` in this process, in a folder that has a few inputs."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("LOWTIDE_TRACEBACK", raising=False)
    for name, text in {"hello": HELLO, "slot": SLOT, "broken": BROKEN, "caller": CALLER}.items():
        Path(f"{name}.ll").write_text(text)

    def run(line: str) -> Outcome:
        try:
            status = main(line.split())
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capfd.readouterr())

    return run


@pytest.fixture
def faulty_pass(monkeypatch: pytest.MonkeyPatch, interpreted: None) -> None:
    def sabotage(function: Function, context: Context) -> bool:
        function.body.entry.preds.append(function.body.entry)
        return True

    monkeypatch.setattr(pipeline, "PASSES", [pipeline.Pass("sabotage", 0, sabotage)])


def files() -> dict[Path, bytes | None]:
    return {path: path.read_bytes() if path.is_file() else None for path in Path().rglob("*")}


QUIET_SUCCESS = Outcome(0, "", "")


def test_version(command: Command) -> None:
    build = "pure Python" if inspect.isfunction(pipeline.run_late_passes) else "compiled with mypyc"
    assert command("--version") == Outcome(0, f"lowtide {lowtide.__version__} ({build})\n", "")


@pytest.mark.parametrize(
    ("flags", "name", "content"),
    [("", "hello.o", b"\x7fELF"), ("--emit asm", "hello.s", b"main:"), ("--emit llvm", "hello.opt.ll", b"@main()")],
)
def test_the_output_is_named_after_the_input(command: Command, flags: str, name: str, content: bytes) -> None:
    assert command(f"compile hello.ll {flags}") == QUIET_SUCCESS
    assert content in Path(name).read_bytes()


def test_an_object_names_its_producer(command: Command) -> None:
    command("compile hello.ll")
    comment = ELFFile(io.BytesIO(Path("hello.o").read_bytes())).get_section_by_name(".comment")
    assert f"lowtide {lowtide.__version__}".encode() in comment.data()


def test_standard_input_and_output(command: Command) -> None:
    """In a process of its own, and with no other program on PATH."""
    line = [sys.executable, "-m", "lowtide", "compile", "-"]
    done = subprocess.run(line, input=HELLO.encode(), capture_output=True, env=os.environ | {"PATH": ""})
    assert (done.returncode, done.stdout[:4], done.stderr) == (0, b"\x7fELF", b"")


@pytest.mark.parametrize(
    ("flags", "optimised"), [("", True), ("-O2", True), ("-O1", True), ("-O0", False), ("--fuel 0", False)]
)
def test_levels_and_fuel(command: Command, flags: str, optimised: bool) -> None:
    outcome = command(f"compile slot.ll --verify --emit llvm -o - {flags}")
    assert outcome.status == 0 and ("alloca" not in outcome.output) == optimised


@pytest.mark.parametrize("target", NAMES)
def test_build_for_each_target(command: Command, target: str, tmp_path: Path) -> None:
    assert command(f"build hello.ll --target {target} -o hello") == QUIET_SUCCESS
    assert Toolchain(target, tmp_path).run(tmp_path / "hello") == "Hello from Lowtide\n"


def test_build_from_several_inputs(command: Command) -> None:
    assert command("compile slot.ll") == QUIET_SUCCESS
    for other in ("slot.ll", "slot.o"):
        assert command(f"build caller.ll -o program {other}") == QUIET_SUCCESS
        assert run_tool("./program") == ""


def test_build_writes_through_a_symbolic_link(command: Command) -> None:
    Path("link").symlink_to("program")
    assert command("build caller.ll slot.ll -o link") == QUIET_SUCCESS
    assert Path("link").is_symlink() and run_tool("./program") == ""


def test_build_and_use_a_shared_library(command: Command) -> None:
    assert command("build slot.ll -shared -o libslot.so") == QUIET_SUCCESS
    assert command("build caller.ll -L . -l slot -o program") == QUIET_SUCCESS
    assert run_tool("./program", env={"LD_LIBRARY_PATH": "."}) == ""


def test_time_passes(command: Command) -> None:
    names = [line.split()[0] for line in command("compile slot.ll --time-passes").errors.splitlines()]
    assert {"read", "promote", "allocate"} <= set(names) and names[-1] == "total"


def test_print_after(command: Command) -> None:
    dumps = command("compile slot.ll --print-after read --print-after promote").errors
    read, promoted, *_ = dumps.split("; @f after promote\n")
    assert read.startswith("; @f after read\n") and "alloca" in read
    assert "ret i32" in promoted and "alloca" not in promoted


def test_a_pass_can_be_left_out(command: Command) -> None:
    line = "compile slot.ll --emit llvm -o -"
    assert "alloca" not in command(line).output
    assert "alloca" in command(f"{line} --disable-pass promote --disable-pass dead-stores").output


def test_remarks_say_why_a_call_is_inlined_or_not(command: Command) -> None:
    Path("calls.ll").write_text("""
        define void @small(ptr %p) {
          store i8 0, ptr %p
          ret void
        }
        define weak void @replaceable() { ret void }
        define void @f(ptr %p) {
          call void @small(ptr %p)
          call void @replaceable()
          call void %p()
          ret void
        }""")
    remarks = command("compile calls.ll --remarks").errors
    assert "inline the call to @small in @f: yes, it adds" in remarks
    assert "inline the call to @replaceable in @f: no, the linker may choose another definition" in remarks
    assert remarks.count("inline an indirect call in @f: no, the callee is not known") == 1


def test_printing_changes_nothing(command: Command) -> None:
    plain, watched = (
        command(f"compile {ROOT}/examples/primes.ll --emit asm -o - {flags}")
        for flags in ("", "--print-after all --verify")
    )
    assert plain.output == watched.output and "after hoist" in watched.errors


def test_bad_input_gets_a_position_and_a_caret(command: Command) -> None:
    outcome = command("compile broken.ll")
    message, line, caret = outcome.errors.splitlines()
    assert outcome.status == 1 and message.startswith("broken.ll:2:11: error: ") and "%missing" in message
    assert (line, caret) == ("  ret i32 %missing", "          ^")


@pytest.mark.parametrize(
    ("line", "status", "complaint"),
    [
        ("compile broken.ll -o old", 1, "broken.ll:2"),
        ("compile absent.ll -o old", 1, "absent.ll: No such file"),
        ("compile . -o old", 1, "Is a directory"),
        ("compile hello.ll -o hello.ll", 2, "would overwrite the input"),
        ("compile hello.ll -o nowhere/hello.o", 1, "no such folder"),
        ("build broken.ll -o old", 1, "broken.ll:2"),
        ("build hello.ll -o ./hello.ll", 2, "would overwrite the input"),
        ("build caller.ll -o old", 1, "undefined reference"),
        ("build hello.ll -l absent -o old", 1, "absent"),
        ("build hello.o -o old", 2, "nothing to compile"),
        ("build hello.ll -o -", 2, "cannot go to standard output"),
        ("run hello.c", 1, "give it to `lowtide-cc`"),
        ("build hello.ll Main.hs -o old", 1, "Main.hs is not LLVM IR, Cmm or STG: give it to `lowtide-ghc`"),
        ("run hello.ll other.o", 1, "give it to `lowtide build`"),
        ("run libm.so.6", 2, "nothing to compile"),
        ("compile -o old -- -absent.ll", 1, "./-absent.ll: No such file"),
        ("", 2, "COMMAND"),
        ("compile", 2, "IN"),
        ("build hello.ll", 2, "-o"),
        ("compile hello.ll -o new/", 1, "no such folder"),
        ("compile hello.ll -o /dev/full", 1, "cannot write /dev/full: No space left"),
        ("build hello.ll -o old -s", 2, "unrecognized arguments: -s"),
        ("compile hello.ll -o old --verif", 2, "unrecognized arguments: --verif"),
        ("bisect hello.ll --check {} --remarks", 2, "unrecognized arguments: --remarks"),
        ("compile hello.ll -o old -O9", 2, "-O"),
        ("compile hello.ll -o old --target vax", 2, "vax"),
        ("compile hello.ll -o old --fuel -1", 2, "not a count"),
        ("compile hello.ll -o old --print-after lunch", 2, "lunch"),
    ],
)
def test_a_failed_run_harms_no_file(command: Command, line: str, status: int, complaint: str) -> None:
    Path("old").write_text("precious")
    before, outcome = files(), command(line)
    assert (outcome.status, outcome.output) == (status, "") and complaint in outcome.errors
    assert files() == before


@pytest.mark.usefixtures("faulty_pass")
def test_its_own_fault_names_the_pass_and_the_function(command: Command) -> None:
    before, outcome = files(), command("compile slot.ll -O0 --verify")
    assert outcome.status == 70 and "'sabotage', on @f" in outcome.errors and "Traceback" not in outcome.errors
    assert files() == before


def test_a_fault_outside_every_pass_is_its_own_too(command: Command, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(system, "stem", lambda path: 1 // 0)
    outcome = command("compile hello.ll")
    assert outcome.status == 70 and outcome.errors.startswith("lowtide: internal error: ZeroDivisionError")


@pytest.mark.parametrize("flags", ["", "--cpu native"])
def test_a_missing_linker_is_named(command: Command, flags: str, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("PATH", "")
    outcome = command(f"build hello.ll -o hello {flags}")
    assert outcome.status == 1 and "'cc', which is not on PATH" in outcome.errors


def test_output_goes_through_a_symbolic_link(command: Command) -> None:
    Path("link.o").symlink_to("real.o")
    assert command("compile hello.ll -o link.o") == QUIET_SUCCESS
    assert Path("link.o").is_symlink() and Path("real.o").read_bytes().startswith(b"\x7fELF")


@pytest.mark.usefixtures("command")  # for its working folder
def test_an_output_replaces_no_file_that_was_read(capfd: pytest.CaptureFixture[str]) -> None:
    Path("k.h").write_text("#define K 1\n")
    Path("uses.cmm").write_text('#include "k.h"\nf() { return (K); }\n')
    for verb in ("compile", "build", "explore"):
        assert main([verb, "uses.cmm", "-o", "k.h"]) == 2
        assert "would overwrite the input" in capfd.readouterr().err
    with pytest.raises(lowtide.Error, match="would overwrite the input"):
        lowtide.compile("uses.cmm", output="k.h")
    with open("k.h") as stream:
        done = subprocess.run([sys.executable, "-m", "lowtide", "compile", "-", "-o", "k.h"], stdin=stream)
    assert done.returncode == 2 and Path("k.h").read_text() == "#define K 1\n"
