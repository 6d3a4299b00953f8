"""Compare Lowtide with clang -O2 on run time, compile time, the compiler's peak memory, and code size.

Both compile one file of IR that no pass of LLVM's has touched, and the two builds must print the same.
Times are CPU times. The ratio of run times is the median over pairs of runs.
"""

import argparse
import tempfile
from pathlib import Path
from statistics import geometric_mean

from benchmarks.measuring import LOWTIDE, Comparison, code_size, parse_arguments, run, run_in_pairs
from benchmarks.programs import CLANG, PROGRAMS, Program

COLUMNS = {"run time": "{:.2f} s", "compile time": "{:.1f} s", "peak memory": "{:.0f} MB", "code size": "{:.0f} KB"}


def measure(program: Program, level: int, repeats: int, folder: Path) -> list[Comparison]:
    """One comparison for each of COLUMNS."""
    ir, objects = program.emit_ir(folder), [folder / "ours.o", folder / "theirs.o"]
    ours, theirs = run(*LOWTIDE, "compile", f"-O{level}", ir, "-o", objects[0]), run(*CLANG, "-c", ir, "-o", objects[1])
    run_time, _ = run_in_pairs(*map(program.link, objects), repeats)
    return [
        run_time,
        Comparison.of((ours.seconds, theirs.seconds)),
        Comparison.of((ours.megabytes, theirs.megabytes)),
        Comparison.of(tuple(map(code_size, objects))),
    ]


def show(name: str, cells: list[str]) -> None:
    print(f"{name:<10}" + "".join(f"{cell:>27}" for cell in cells), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("-O", dest="level", type=int, choices=[0, 1, 2], default=2, help="Lowtide's level")
    options = parse_arguments(parser, PROGRAMS, repeats=11)
    print(f"Lowtide -O{options.level} / clang -O2: lower is better")
    show("", list(COLUMNS))
    rows = []
    for name in options.names:
        with tempfile.TemporaryDirectory() as folder:
            rows.append(measure(PROGRAMS[name], options.level, options.repeats, Path(folder)))
        show(name, list(map(Comparison.show, rows[-1], COLUMNS.values())))
    show("geomean", [f"{geometric_mean(x.ratio for x in column):.2f}" for column in zip(*rows, strict=True)])


if __name__ == "__main__":
    main()
