"""`lowtide run`, `build` and `compile` on STG and Cmm, as a user starts them."""

import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import pytest

from lowtide.cli.main import main
from lowtide.driver.compilation import Options
from lowtide.jit import runtime
from lowtide.jit.host import host
from lowtide.support.inputs import Input
from tests.toolchain import PATIENCE, Toolchain

FILES = {
    "sum.stg": "main () = let xs:data = range 0 100 in eval n:int = sum xs in print_int n;",
    "value.stg": "main = do print_int 1 in Unit;",
    "library.stg": "export answer n:int = let xs:data = range 0 n in length xs;",
    "hoard.stg": "main () = let xs:data = from 0 in eval n:int = length xs in eval _ = head xs in ();",
    "huge.stg": "main () = eval _:ref = newArray# -1 Unit in ();",
    "endless.stg": "f n:int = eval m:int = f n in +# m 1; main () = eval n:int = f 0 in print_int n;",
    "knot.stg": "main () = let x = add x x in eval Int n = x in print_int n;",
    "caf.stg": "x = add x x; main () = eval Int n = x in print_int n;",
    "error.stg": 'main () = do print_int 1 in error "café";',
    "raise.stg": "main () = let late = head Nil in let lazy = eval _ = Nil in Just late in raise# lazy;",
    "hello.cmm": '#include "greeting.h"\nmain() { foreign "C" printf(GREETING, TIMES); return (); }',
    "folder/greeting.h": '#define GREETING "hello %ld\\n"',
    "c.cmm": 'foreign "C" main(bits32 count) { (bits32 n) = foreign "C" twice(count); return (n); }',
    "twice.ll": "define i32 @twice(i32 %x) {\n  %y = add i32 %x, %x\n  ret i32 %y\n}\n",
    "wrong.cmm": "main()\n{\n\treturn (1 +);\n}",
}
USES_LIBRARY = """
    #include <stdio.h>
    #include "lowtide_runtime.h"
    extern char Main_answer_closure[];
    int main(void) {
        uint64_t word = 42, status = lowtide_apply(lowtide_create(0, 0, 1), Main_answer_closure, "n>n", &word);
        printf("%lu\\n", word);
        return status;
    }
"""

Run = Callable[[str], tuple[int, str, str]]


@pytest.fixture
def lowtide(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Run:
    """In a process of its own, with no other program to be found."""
    monkeypatch.chdir(tmp_path)
    Path("folder").mkdir()
    for name, text in FILES.items():
        Path(name).write_text(text)

    def run(line: str) -> tuple[int, str, str]:
        environment = {**os.environ, "PATH": ""}
        command = [sys.executable, "-m", "lowtide", *line.split()]
        done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=PATIENCE)
        return done.returncode, done.stdout, done.stderr

    return run


@pytest.mark.parametrize(
    ("line", "status", "output", "errors"),
    [
        ("sum.stg --gc-stress", 0, "4950\n", ""),
        ("value.stg -O0", 0, "1\n", ""),
        ("hello.cmm -I folder -DTIMES=3", 0, "hello 3\n", ""),
        ("c.cmm twice.ll -- a b", 6, "", ""),
        ("hoard.stg --max-heap 4m", 1, "", "error: out of heap: the limit is 4194304 bytes (--max-heap)\n"),
        ("huge.stg --max-heap 1G", 1, "", "error: out of heap: the limit is 1073741824 bytes (--max-heap)\n"),
        ("endless.stg --max-stack 1M", 1, "", "error: out of stack: the limit is 1048576 bytes (--max-stack)\n"),
        ("knot.stg --max-stack 1K", 1, "", "error: a value needs itself in order to be computed\n"),
        ("caf.stg", 1, "", "error: a value needs itself in order to be computed\n"),
        ("error.stg", 1, "1\n", "error: uncaught exception: café\n"),
        ("raise.stg", 1, "", "error: uncaught exception: Just _\n"),
    ],
)
def test_run(lowtide: Run, line: str, status: int, output: str, errors: str) -> None:
    assert lowtide(f"run {line}") == (status, output, errors)


@pytest.mark.parametrize(
    ("name", "script", "complaint"),
    [
        ("hoard", "ulimit -v 200000; ./program", "out of heap: the system has no more memory"),
        ("sum", "ulimit -v 20000; ./program", "no room for the heap and the stack"),
        ("sum", "./program > /dev/full", "the output could not be written"),
    ],
)
def test_the_system_says_no(lowtide: Run, name: str, script: str, complaint: str) -> None:
    assert main(f"build {name}.stg --max-stack 32M -o program".split()) == 0
    done = subprocess.run(["sh", "-c", script], capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 1 and complaint in done.stderr


def test_build_keeps_the_settings(lowtide: Run, toolchain: Toolchain) -> None:
    assert main(f"build sum.stg --target {toolchain.target} --gc-stress --max-heap 1M -o sum".split()) == 0
    assert toolchain.run(Path("sum").absolute()) == "4950\n"


@pytest.mark.parametrize(
    ("line", "status", "complaint"),
    [
        ("build library.stg -o out", 1, "no 'main'"),
        ("run library.stg", 1, "no function 'main'"),
        ("build c.cmm twice.ll --gc-stats -o out", 2, "whose 'main' is in STG or in Cmm"),
        ("run sum.stg --max-heap 0", 2, "not a size"),
        ("run sum.stg --max-stack lots", 2, "not a size"),
        ("compile wrong.cmm -o out", 1, "wrong.cmm:3:13: error: expected an expression, found ')'"),
        ("compile hello.cmm -o out", 1, "hello.cmm:1:1: error: cannot find 'greeting.h'"),
        ("compile hello.cmm -D =1 -o out", 1, "is not a definition"),
        ("compile twice.ll --emit cmm -o out", 2, "must be Cmm or STG"),
        ("compile twice.ll --cpu abacus -o out", 2, "is not known for"),
        ("compile c.cmm --emit stg -o out", 2, "must be STG"),
        ("compile c.cmm sum.stg --emit cmm -o out", 2, "one input"),
    ],
)
def test_refusals(lowtide: Run, capfd: pytest.CaptureFixture[str], line: str, status: int, complaint: str) -> None:
    try:
        assert main(line.split()) == status
    except SystemExit as stop:
        assert stop.code == status
    assert complaint in capfd.readouterr().err and not Path("out").exists()


def test_emitted_cmm_builds(lowtide: Run, host: Toolchain) -> None:
    assert main("compile sum.stg --emit cmm".split()) == main("build sum.opt.cmm -o sum".split()) == 0
    assert host.run(Path("sum").absolute()) == "4950\n"


def test_the_runtime_is_compiled_once(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    compiles = []

    def pretend(inputs: list[Input], options: Options) -> tuple[bytes, None]:
        compiles.append(options.target)
        return b"object", None

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(runtime, "compile_inputs", pretend)
    fetch = runtime.runtime_object.__wrapped__
    assert fetch(host()) == fetch(host()) == b"object" and len(compiles) == 1
    [entry] = tmp_path.glob("lowtide/runtime/*")
    entry.write_bytes(entry.read_bytes()[:-1])
    assert fetch(host()) == b"object" and len(compiles) == 2


def test_a_shared_library_has_its_own_runtime(lowtide: Run, toolchain: Toolchain) -> None:
    Path("use.c").write_text(USES_LIBRARY)
    assert main(f"build library.stg --target {toolchain.target} -shared -o libanswer.so".split()) == 0
    user = toolchain.gcc(Path("use.c").absolute(), "-fPIC", f"-I{runtime.SOURCES / 'include'}")
    assert toolchain.run(toolchain.link(user, Path("libanswer.so").absolute())) == "42\n"
