"""Compare Lowtide with rustc -O on Rust programs.

Lowtide compiles rustc's IR as it is before any pass of LLVM's. Both builds use the same prebuilt standard library, and
must print the same. The ratio of run times is the median over pairs of runs.
"""

import argparse
import tempfile
from pathlib import Path
from statistics import geometric_mean

from benchmarks.measuring import LOWTIDE, Comparison, parse_arguments, run, run_in_pairs
from benchmarks.programs import WORKLOADS

PROGRAMS = {path.stem: path for path in sorted(WORKLOADS.glob("rust/*.rs"))}
RUSTC = ["rustc", "--edition=2021", "-O", "-Ccodegen-units=1", "-Cprefer-dynamic", "-Crpath"]


def measure(source: Path, repeats: int, folder: Path) -> Comparison:
    ir, compiled, ours, theirs = (folder / name for name in ("program.ll", "program.o", "ours", "theirs"))
    libraries = Path(run("rustc", "--print", "target-libdir").output.decode().strip())
    run(*RUSTC, source, "-o", theirs)
    run(*RUSTC, source, "-Cno-prepopulate-passes", "--emit=llvm-ir", "-o", ir)
    run(*LOWTIDE, "compile", "-O2", ir, "-o", compiled)
    run("cc", compiled, *libraries.glob("libstd-*.so"), f"-Wl,-rpath,{libraries}", "-lm", "-o", ours)
    return run_in_pairs([ours], [theirs], repeats)[0]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.rust", description=__doc__)
    options = parse_arguments(parser, PROGRAMS, repeats=11)
    print("Run time from Lowtide -O2 / rustc -O: lower is better")
    ratios = []
    for name in options.names:
        with tempfile.TemporaryDirectory() as folder:
            comparison = measure(PROGRAMS[name], options.repeats, Path(folder))
        ratios.append(comparison.ratio)
        print(f"{name:<10}{comparison.show('{:.2f} s'):>27}", flush=True)
    print(f"{'geomean':<10}{geometric_mean(ratios):>27.2f}")


if __name__ == "__main__":
    main()
