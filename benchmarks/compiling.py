"""Measure the `lowtide compile` command itself: how soon it starts, what -O0 saves, and what a second core gains.

Run it on an idle machine, since two of the three are wall times. Each ratio is the median over rounds.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean, median

from benchmarks.measuring import LOWTIDE, parse_arguments, run
from benchmarks.programs import PROGRAMS

HELLO = Path(__file__).parent.parent / "examples/hello.ll"
START_UPS = 31


def start_up(folder: Path) -> float:
    commands = [*LOWTIDE, "compile", HELLO, "-o", folder / "hello.o"], [sys.executable, "-c", "pass"]
    return median(run(*commands[0]).wall_seconds - run(*commands[1]).wall_seconds for _ in range(START_UPS))


def one_round(ir: Path, jobs: int) -> tuple[float, float, float]:
    settings = {"one.o": ["-O2", "-j1"], "several.o": ["-O2", f"-j{jobs}"], "quick.o": ["-O0", "-j1"]}
    one, several, quick = (run(*LOWTIDE, "compile", *flags, ir, "-o", ir.with_name(o)) for o, flags in settings.items())
    if ir.with_name("one.o").read_bytes() != ir.with_name("several.o").read_bytes():
        sys.exit(f"-j1 and -j{jobs} made different objects")
    return quick.seconds / one.seconds, one.wall_seconds / several.wall_seconds, several.seconds / one.seconds


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.compiling", description=__doc__)
    parser.add_argument("--jobs", type=int, default=2)
    options = parse_arguments(parser, PROGRAMS, repeats=1)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    print(run(*LOWTIDE, "--version").output.decode(), end="")
    with tempfile.TemporaryDirectory() as folder:
        print(f"{HELLO.name} takes {start_up(Path(folder)):.3f} s more than `python -c pass`")
        print(f"{'':<10}{'CPU time of -O0':>18}{f'speed of -j{options.jobs}':>18}{'its CPU time':>18}   over -O2 -j1")
        rows = []
        for name in options.names:
            ir = PROGRAMS[name].emit_ir(Path(folder))
            rows.append(
                list(map(median, zip(*[one_round(ir, options.jobs) for _ in range(options.repeats)], strict=True)))
            )
            print(f"{name:<10}" + "".join(f"{ratio:18.2f}" for ratio in rows[-1]), flush=True)
    print(f"{'geomean':<10}" + "".join(f"{geometric_mean(column):18.2f}" for column in zip(*rows, strict=True)))


if __name__ == "__main__":
    main()
