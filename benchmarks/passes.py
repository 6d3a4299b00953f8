"""What each optional pass is worth: how much slower a program runs without it, and how much sooner it compiles.

Each figure is that of a build without one pass, over that of the usual build at -O2. Times are CPU times, and
the ratio of run times is the median over pairs of runs. A pass that does not change a program is not timed on it.
"""

import argparse
import sys
import tempfile
from functools import cache
from pathlib import Path
from statistics import geometric_mean, median

from benchmarks.__main__ import CLANG, code_size, run
from benchmarks.programs import PROGRAMS, WORKLOADS, Program
from lowtide.opt.pipeline import OPTIONAL_PASSES

Ratios = tuple[float, float, float]  # run time, compile time and code size


class Build:
    def __init__(self, program: Program, ir: Path, name: str, flags: list[str]) -> None:
        self.object = ir.with_name(f"{name}.o")
        _, self.compile_time = run(sys.executable, "-m", "lowtide", "compile", "-j1", *flags, ir, "-o", self.object)
        self.command = [ir.with_name(name), *([WORKLOADS / program.script] if program.script else [])]
        run("cc" if program.workload.endswith(".c") else "c++", self.object, "-o", self.command[0], "-lm", "-pthread")


@cache
def instructions(build: Build) -> tuple[bytes, float]:
    """What the program prints, and how many instructions it runs."""
    counts = build.object.with_suffix(".counts")
    flags = ["--tool=cachegrind", "--cache-sim=no", f"--cachegrind-out-file={counts}"]
    output, _ = run("valgrind", *flags, *build.command)
    [total] = [line.split()[1] for line in counts.read_text().splitlines() if line.startswith("summary:")]
    return output, float(total)


def slowdown(usual: Build, without: Build, repeats: int | None) -> float:
    """With no `repeats`, by counting instructions."""
    if usual.object.read_bytes() == without.object.read_bytes():
        return 1.0
    ratios = []
    for _ in range(repeats or 1):
        (expected, before), (output, after) = (
            run(*x.command) if repeats else instructions(x) for x in (usual, without)
        )
        if output != expected:
            raise RuntimeError("the two builds print different things")
        ratios.append(after / before)
    return median(ratios)


def measure(program: Program, passes: list[str], repeats: int | None, folder: Path) -> dict[str, Ratios]:
    ir, includes = folder / "program.ll", [f"-I{program.find_sources()}", f"-I{WORKLOADS}"]
    run(
        *CLANG, "-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm", *includes, WORKLOADS / program.workload, "-o", ir
    )
    builds = [Build(program, ir, "usual", []) for _ in range(3)]  # every figure rests on this one's compile time
    usual, compile_time = builds[-1], median(build.compile_time for build in builds)
    found = {}
    for name in passes:
        without = Build(program, ir, name, ["--disable-pass", name])
        sizes = code_size(without.object), code_size(usual.object)
        found[name] = slowdown(usual, without, repeats), without.compile_time / compile_time, sizes[0] / sizes[1]
        print(f"  {name}:", *(f"{ratio:.3f}" for ratio in found[name]), file=sys.stderr, flush=True)
    return found


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.passes", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="PROGRAM", help=f"{', '.join(PROGRAMS)} (default: all)")
    parser.add_argument("--pass", dest="passes", action="append", choices=OPTIONAL_PASSES, help="only this pass")
    parser.add_argument("--repeats", type=int, default=5, metavar="N", help="pairs of runs (default: 5)")
    parser.add_argument("--count", action="store_true", help="count instructions with valgrind in place of run time")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in PROGRAMS]:
        parser.error(f"there is no program '{unknown[0]}'")
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")

    passes, results = options.passes or OPTIONAL_PASSES, {}
    for name in options.names or PROGRAMS:
        print(f"measuring {name}", file=sys.stderr, flush=True)
        try:
            with tempfile.TemporaryDirectory() as folder:
                results[name] = measure(
                    PROGRAMS[name], passes, None if options.count else options.repeats, Path(folder)
                )
        except (RuntimeError, OSError) as error:
            print(f"{name} failed: {error}", file=sys.stderr)
            return 1
    speed = "Instructions" if options.count else "Run time"
    print(f"| Without | {speed} | Compile time | Code size | Slowest program |\n|---|---|---|---|---|")
    for pass_name in passes:
        rows = {name: found[pass_name] for name, found in results.items()}
        means = " | ".join(f"{geometric_mean(column):.3f}" for column in zip(*rows.values(), strict=True))
        worst = max(rows, key=lambda name: rows[name][0])
        print(f"| `{pass_name}` | {means} | {worst}, {rows[worst][0]:.3f} |")
    return 0


if __name__ == "__main__":
    sys.exit(main())
