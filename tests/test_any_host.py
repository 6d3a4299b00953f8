"""A little of everything that needs no toolchain, for a system on which the rest of the suite cannot run."""

import array
import subprocess
import sys
from pathlib import Path

import pytest

import lowtide
from lowtide import Array, Module, Signature, i64
from lowtide.cli.main import main
from tests.jit.traps.mistakes import NEVER, collected, interrupter, native
from tests.toolchain import ROOT, run_tool

HELLO = str(ROOT / "examples/hello.ll")


def test_one_of_each() -> None:
    """The README's first command, a callback, traps, Ctrl-C, an exception, a parallel loop and the collector."""
    assert run_tool(sys.executable, "-m", "lowtide", "run", HELLO) == "Hello from Lowtide\n"
    library = native(level=0)
    assert library.inverse(4) == 25
    pytest.raises(ZeroDivisionError, library.inverse, 0)
    pytest.raises(lowtide.Failure, library.peek, None)
    pytest.raises(RecursionError, library.deep, -1, library.nothing.address)
    with interrupter() as interrupt, pytest.raises(KeyboardInterrupt):
        interrupt(0.01)
        library.repeat(library.nothing.address, NEVER)

    module = Module()

    @module.function
    def apply(b, f: Signature(i64, [i64]), xs: Array[i64]):
        with b.parallel_range(xs.length) as i:
            with b.if_(xs[i] < 0):
                b.throw(xs[i])
            xs[i] = f(xs[i])

    xs, looping = array.array("q", range(100)), lowtide.jit(module)
    looping.apply(lambda x: x - 1, xs)
    assert list(xs) == list(range(-1, 99))
    assert pytest.raises(lowtide.Thrown, looping.apply, abs, xs).value.value == -1

    heap = collected()
    heap.churn(1 << 20)
    assert heap.total() == 4950


def test_the_commands(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    assert main(["compile", HELLO]) == main(["compile", HELLO, "--emit", "asm"]) == main(["explore", HELLO]) == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["hello.html", "hello.o", "hello.s"]
    assert b"puts" in Path("hello.o").read_bytes()


def test_a_whole_program_with_a_collector(tmp_path: Path) -> None:
    (path := tmp_path / "deep.stg").write_text(
        "main () = do put_double 1.0e20 in do put_int 5000000000 in eval n:int = depth 0 in put_int n;\n"
        "depth n:int = eval m:int = depth n in +# m 1;\n"
    )
    command = [sys.executable, "-m", "lowtide", "run", "--max-stack", "1000000", path]
    done = subprocess.run(command, input="", capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "1e+205000000000")
    assert done.stderr == "error: out of stack: the limit is 1000000 bytes (--max-stack)\n"
