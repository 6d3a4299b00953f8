"""What the benchmarks share: their arguments, and running a command to see what it takes."""

import argparse
import resource
import subprocess
import sys
import time
from collections.abc import Collection, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

LOWTIDE = [sys.executable, "-m", "lowtide"]
Command = Sequence[str | Path]


class Run(NamedTuple):
    output: bytes
    messages: list[str]  # on standard error
    seconds: float  # of CPU time
    wall_seconds: float
    megabytes: float  # the peak resident size


class Comparison(NamedTuple):
    ours: float
    theirs: float
    ratio: float

    @staticmethod
    def of(*pairs: tuple[float, float]) -> "Comparison":
        """The ratio is the median of each pair's, which cancels slow changes in the machine's speed."""
        return Comparison(*map(median, zip(*pairs, strict=True)), median(ours / theirs for ours, theirs in pairs))

    def show(self, unit: str) -> str:
        return f"{unit.format(self.ours)} / {unit.format(self.theirs)} = {self.ratio:.2f}"


def run(*command: str | Path) -> Run:
    """Under GNU time, since a child of this process would count this process's memory in its peak."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(["/usr/bin/time", "-f", "\n%M", *command], stdin=subprocess.DEVNULL, capture_output=True)
    after, wall = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter() - start
    *messages, kilobytes = done.stderr.decode().splitlines()
    if done.returncode:
        sys.exit("\n".join([f"{command[0]} failed:", *messages[-20:]]))
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return Run(done.stdout, messages, cpu, wall, int(kilobytes) / 1000)


def run_in_pairs(ours: Command, theirs: Command, repeats: int) -> tuple[Comparison, Comparison]:
    """The run times and the peak memory of two builds of one program, which must print the same."""
    pairs = [(run(*ours), run(*theirs)) for _ in range(repeats)]
    if any(first.output != second.output for first, second in pairs):
        sys.exit(f"{ours[0]} and {theirs[0]} print different things")
    times = Comparison.of(*[(first.seconds, second.seconds) for first, second in pairs])
    return times, Comparison.of(*[(first.megabytes, second.megabytes) for first, second in pairs])


def code_size(path: Path) -> float:
    """In kilobytes."""
    rows = [line.split() for line in run("size", "-A", path).output.splitlines()]
    return sum(int(row[1]) for row in rows if row and row[0].startswith(b".text")) / 1000


def parse_arguments(
    parser: argparse.ArgumentParser, programs: Collection[str], repeats: int, default: Collection[str] = ()
) -> argparse.Namespace:
    """Besides the parser's own: `names`, which is never empty, and `repeats`."""
    choices = f"{', '.join(programs)} (default: {', '.join(default) or 'all'})"
    parser.add_argument("names", nargs="*", metavar="PROGRAM", help=choices)
    parser.add_argument(
        "--repeats", type=int, default=repeats, metavar="N", help="pairs of runs (default: %(default)s)"
    )
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in programs]:
        parser.error(f"there is no program '{unknown[0]}'")
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")
    options.names = options.names or list(default or programs)
    return options
