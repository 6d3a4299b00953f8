"""Compare `lowtide-ghc -O2` with `ghc -O2` on the run time of small Haskell programs.

The two builds must print the same. A ratio is the median of CPU times over pairs of runs.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

from benchmarks.measuring import parse_arguments, run, run_in_pairs
from benchmarks.programs import WORKLOADS

FOLDER = WORKLOADS / "haskell"


def measure(name: str, repeats: int, folder: Path) -> float:
    ours, theirs = folder / "ours", folder / "theirs"
    for command, program in ((Path(sys.executable).with_name("lowtide-ghc"), ours), ("ghc", theirs)):
        run(command, "-O2", FOLDER / f"{name}.hs", "-outputdir", program.with_suffix(".objects"), "-o", program)
    return run_in_pairs([ours], [theirs], repeats)[0].ratio


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.haskell", description=__doc__)
    options, ratios = parse_arguments(parser, sorted(path.stem for path in FOLDER.glob("*.hs")), repeats=11), []
    for name in options.names:
        with tempfile.TemporaryDirectory() as folder:
            ratios.append(measure(name, options.repeats, Path(folder)))
        print(f"{name:<12}{ratios[-1]:.2f}", flush=True)
    print(f"{'geomean':<12}{geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main()
