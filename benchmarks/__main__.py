"""Compare Lowtide with clang -O2 on run time, compile time and code size.

Both compile one file of IR that no pass of LLVM's has touched, and the two builds must print the same.
Times are CPU times. The ratio of run times is the median over pairs of runs.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median

from benchmarks.programs import PROGRAMS, WORKLOADS, Program

CLANG = ["clang-19", "-w", "-fPIE", "-O2"]
COLUMNS = {"run time": "{:.2f} s", "compile time": "{:.1f} s", "code size": "{:.0f} KB"}


@dataclass(frozen=True)
class Comparison:
    ours: float
    theirs: float
    ratio: float


def run(*command: str | Path) -> tuple[bytes, float]:
    """What a command prints, and the CPU time that it takes."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode:
        raise RuntimeError(f"{command[0]} ended with status {done.returncode}\n{done.stderr.decode()[-2000:]}")
    return done.stdout, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def code_size(path: Path) -> float:
    rows = [line.split() for line in run("size", "-A", path)[0].splitlines()]
    return sum(int(row[1]) for row in rows if row and row[0].startswith(b".text")) / 1000


def measure(program: Program, level: int, repeats: int, folder: Path) -> list[Comparison]:
    """One comparison for each of COLUMNS."""
    source, ir, objects = WORKLOADS / program.workload, folder / "program.ll", [folder / "ours.o", folder / "theirs.o"]
    includes = [f"-I{program.find_sources()}", f"-I{WORKLOADS}"]
    run(*CLANG, "-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm", *includes, source, "-o", ir)
    _, our_time = run(sys.executable, "-m", "lowtide", "compile", f"-O{level}", ir, "-o", objects[0])
    _, their_time = run(*CLANG, "-c", ir, "-o", objects[1])
    for path in objects:
        run("cc" if source.suffix == ".c" else "c++", path, "-o", path.with_suffix(""), "-lm", "-pthread")

    arguments = [WORKLOADS / program.script] if program.script else []
    pairs = []
    for _ in range(repeats):
        outputs, times = zip(*(run(path.with_suffix(""), *arguments) for path in objects), strict=True)
        if outputs[0] != outputs[1]:
            raise RuntimeError("the two builds print different things")
        pairs.append(times)
    our_size, their_size = map(code_size, objects)
    return [
        Comparison(*map(median, zip(*pairs, strict=True)), median(ours / theirs for ours, theirs in pairs)),
        Comparison(our_time, their_time, our_time / their_time),
        Comparison(our_size, their_size, our_size / their_size),
    ]


def show(name: str, cells: list[str]) -> None:
    print(f"{name:<10}" + "".join(f"{cell:>30}" for cell in cells), flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="PROGRAM", help=f"{', '.join(PROGRAMS)} (default: all)")
    parser.add_argument("-O", dest="level", type=int, choices=[0, 1, 2], default=2, help="Lowtide's level")
    parser.add_argument("--repeats", type=int, default=5, metavar="N", help="pairs of runs (default: 5)")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in PROGRAMS]:
        parser.error(f"there is no program '{unknown[0]}'")
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")

    print(f"Lowtide -O{options.level} / clang -O2: lower is better")
    show("", list(COLUMNS))
    names, rows = options.names or list(PROGRAMS), []
    for name in names:
        try:
            with tempfile.TemporaryDirectory() as folder:
                rows.append(measure(PROGRAMS[name], options.level, options.repeats, Path(folder)))
        except (RuntimeError, OSError) as error:
            print(f"{name:<10}failed: {error}", flush=True)
            continue
        pairs = zip(COLUMNS.values(), rows[-1], strict=True)
        show(name, [f"{unit.format(x.ours)} / {unit.format(x.theirs)} = {x.ratio:.2f}" for unit, x in pairs])
    if len(rows) < len(names):
        return 1
    show("geomean", [f"{geometric_mean(x.ratio for x in column):.2f}" for column in zip(*rows, strict=True)])
    return 0


if __name__ == "__main__":
    sys.exit(main())
