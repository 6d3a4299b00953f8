"""Compare `lowtide-ghc -O2` with `ghc -O2` on the run time of small Haskell programs.

The two builds must print the same. A ratio is the median of CPU times over pairs of runs.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean, median

from benchmarks.__main__ import run
from benchmarks.programs import WORKLOADS


def measure(source: Path, repeats: int, folder: Path) -> float:
    programs = [folder / "ours", folder / "theirs"]
    for command, program in zip((Path(sys.executable).with_name("lowtide-ghc"), "ghc"), programs, strict=True):
        run(command, "-O2", source, "-outputdir", program.with_suffix(".objects"), "-o", program)
    ratios = []
    for _ in range(repeats):
        (our_output, our_time), (their_output, their_time) = map(run, programs)
        if our_output != their_output:
            raise SystemExit(f"the two builds of {source.name} print different things")
        ratios.append(our_time / their_time)
    return median(ratios)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.haskell", description=__doc__)
    parser.add_argument("--repeats", type=int, default=11, metavar="N", help="pairs of runs (default: 11)")
    repeats, ratios = parser.parse_args().repeats, []
    for source in sorted((WORKLOADS / "haskell").glob("*.hs")):
        with tempfile.TemporaryDirectory() as folder:
            ratios.append(measure(source, repeats, Path(folder)))
        print(f"{source.stem:<12}{ratios[-1]:.2f}", flush=True)
    print(f"{'geomean':<12}{geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main()
