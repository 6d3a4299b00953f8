"""Compare STG on Lowtide's runtime with the same programs in Haskell under `ghc -O2`, on run time and peak memory.

Each runtime has its default settings, and the two builds must print the same. Times are CPU times, and each ratio
is the median over pairs of runs. Memory is the peak resident size.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.measuring import LOWTIDE, Comparison, parse_arguments, run, run_in_pairs

FOLDER = Path(__file__).parent / "functional"


def measure(name: str, repeats: int, folder: Path) -> tuple[Comparison, Comparison]:
    ours, theirs = folder / "ours", folder / "theirs"
    run(*LOWTIDE, "build", FOLDER / f"{name}.stg", "-o", ours)
    run("ghc", "-O2", "-outputdir", folder, FOLDER / f"{name}.hs", "-o", theirs)
    return run_in_pairs([ours], [theirs], repeats)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.runtime", description=__doc__)
    options = parse_arguments(parser, sorted(path.stem for path in FOLDER.glob("*.stg")), repeats=5)
    print(f"Lowtide / ghc -O2: lower is better\n{'':<10}{'run time':>30}{'peak memory':>34}")
    for name in options.names:
        with tempfile.TemporaryDirectory() as folder:
            time, memory = measure(name, options.repeats, Path(folder))
        print(f"{name:<10}{time.show('{:.2f} s'):>30}{memory.show('{:.1f} MB'):>34}", flush=True)


if __name__ == "__main__":
    main()
