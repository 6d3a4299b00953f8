"""Compare STG on Lowtide's runtime with the same programs in Haskell under `ghc -O2`, on run time and peak memory.

Each runtime has its default settings, and the two builds must print the same. Times are CPU times, and their ratio
is the median over pairs of runs. Memory is the peak resident size.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from typing import NamedTuple

PROGRAMS = Path(__file__).parent / "functional"


class Run(NamedTuple):
    output: str
    seconds: float
    megabytes: float


def run(program: Path) -> Run:
    """Under GNU time, since a child of this process would count this process's memory in its peak."""
    done = subprocess.run(["/usr/bin/time", "-f", "%U %S %M", program], capture_output=True, text=True, check=True)
    user, system, kilobytes = map(float, done.stderr.split())
    return Run(done.stdout, user + system, kilobytes / 1000)


def measure(name: str, repeats: int, folder: Path) -> str:
    ours, theirs = folder / "ours", folder / "theirs"
    subprocess.run([sys.executable, "-m", "lowtide", "build", PROGRAMS / f"{name}.stg", "-o", ours], check=True)
    subprocess.run(["ghc", "-v0", "-O2", "-outputdir", folder, PROGRAMS / f"{name}.hs", "-o", theirs], check=True)
    pairs = [(run(ours), run(theirs)) for _ in range(repeats)]
    if any(first.output != second.output for first, second in pairs):
        raise RuntimeError(f"the two builds of {name} print different things")
    seconds = [median(each.seconds for each in side) for side in zip(*pairs, strict=True)]
    memory = [max(each.megabytes for each in side) for side in zip(*pairs, strict=True)]
    time_ratio = median(first.seconds / second.seconds for first, second in pairs)
    time = f"{seconds[0]:.2f} s / {seconds[1]:.2f} s = {time_ratio:.2f}"
    return f"{time:>30}" + f"{memory[0]:.1f} MB / {memory[1]:.1f} MB = {memory[0] / memory[1]:.2f}".rjust(34)


def main() -> None:
    known = sorted(path.stem for path in PROGRAMS.glob("*.stg"))
    parser = argparse.ArgumentParser(prog="python -m benchmarks.runtime", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="PROGRAM", help=f"{', '.join(known)} (default: all)")
    parser.add_argument("--repeats", type=int, default=5, metavar="N", help="pairs of runs (default: 5)")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"there is no program '{unknown[0]}'")
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")
    print(f"Lowtide / ghc -O2: lower is better\n{'':<10}{'run time':>30}{'peak memory':>34}")
    for name in options.names or known:
        with tempfile.TemporaryDirectory() as folder:
            print(f"{name:<10}{measure(name, options.repeats, Path(folder))}", flush=True)


if __name__ == "__main__":
    main()
