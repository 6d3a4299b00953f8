"""Measure the `lowtide compile` command itself: what a second core gains, what -O0 saves, and how soon it starts.

Run it on an idle machine, since two of the three are wall times. Each figure is the median of its rounds.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.__main__ import CLANG, run
from benchmarks.programs import PROGRAMS, WORKLOADS

LOWTIDE = [sys.executable, "-m", "lowtide"]
HELLO = Path(__file__).parent.parent / "examples/hello.ll"


def timed(*command: str | Path) -> tuple[float, float]:
    """The wall time, and the CPU time."""
    start = time.perf_counter()
    _, cpu = run(*command)
    return time.perf_counter() - start, cpu


def start_up(folder: Path, rounds: int) -> None:
    command = [*LOWTIDE, "compile", HELLO, "-o", folder / "hello.o"]
    run(*command)  # which caches the bytecode
    extra = median(timed(*command)[0] - timed(sys.executable, "-c", "pass")[0] for _ in range(rounds))
    print(f"{HELLO.name} takes {extra:.3f} s more than `python -c pass`", flush=True)


def large_module(source: Path, folder: Path, jobs: int, rounds: int) -> None:
    settings = {"one.o": ["-O2", "-j1"], "several.o": ["-O2", f"-j{jobs}"], "quick.o": ["-O0", "-j1"]}
    rows = [
        [timed(*LOWTIDE, "compile", *flags, source, "-o", folder / name) for name, flags in settings.items()]
        for _ in range(rounds)
    ]
    if (folder / "one.o").read_bytes() != (folder / "several.o").read_bytes():
        sys.exit(f"-j1 and -j{jobs} made different objects")
    one, several, quick = (tuple(map(median, zip(*column, strict=True))) for column in zip(*rows, strict=True))
    print(f"-j1 takes {one[0]:.1f} s and -j{jobs} {several[0]:.1f} s, for the same object")
    print(f"-j{jobs} is {one[0] / several[0]:.2f} times as fast, for {several[1] / one[1]:.2f} times the CPU time")
    print(f"-O0 takes {quick[1] / one[1]:.2f} of the CPU time of -O2")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", nargs="?", default="sqlite", help=f"{', '.join(PROGRAMS)}, or a file of IR")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    print(run(*LOWTIDE, "--version")[0].decode(), end="")
    with tempfile.TemporaryDirectory() as name:
        folder, source = Path(name), Path(options.program)
        start_up(folder, 15 * options.rounds)
        if options.program in PROGRAMS:
            program, source = PROGRAMS[options.program], folder / "program.ll"
            flags = ["-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm", f"-I{program.find_sources()}"]
            run(*CLANG, *flags, f"-I{WORKLOADS}", WORKLOADS / program.workload, "-o", source)
        large_module(source, folder, options.jobs, options.rounds)


if __name__ == "__main__":
    main()
