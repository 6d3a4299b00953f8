"""What each optional pass is worth, and what it costs.

Its worth is how many instructions a program runs without it, and how large it is, over the same of the usual build at
-O2. Its cost is its share of the usual build's compile time. The table gives the means over the programs.
A pass for a kind of code that these programs spend little time in also has an idiom: a small program of that kind.
"""

import argparse
import sys
import tempfile
from functools import cached_property
from pathlib import Path
from statistics import fmean, geometric_mean

from benchmarks.measuring import LOWTIDE, code_size, parse_arguments, run, run_in_pairs
from benchmarks.programs import PROGRAMS, WORKLOADS, Program
from lowtide.opt.pipeline import OPTIONAL_PASSES

Figures = tuple[float, float, float]  # the slowdown, the growth in size, and the share of compile time


class Build:
    def __init__(self, program: Program, ir: Path, name: str, *flags: str) -> None:
        self.object = ir.with_name(f"{name}.o")
        self.messages = run(*LOWTIDE, "compile", "-j1", *flags, ir, "-o", self.object).messages
        self.command = program.link(self.object)

    @cached_property
    def counted(self) -> tuple[bytes, int]:
        """What the program prints, and how many instructions it runs."""
        counts = self.object.with_suffix(".counts")
        done = run("valgrind", "--tool=cachegrind", "--cache-sim=no", f"--cachegrind-out-file={counts}", *self.command)
        return done.output, int(counts.read_text().rpartition("summary:")[2].split()[0])


def slowdown(usual: Build, without: Build, repeats: int | None) -> float:
    """With no `repeats`, by counting instructions."""
    if usual.object.read_bytes() == without.object.read_bytes():
        return 1.0
    if repeats:
        return run_in_pairs(without.command, usual.command, repeats)[0].ratio
    if without.counted[0] != usual.counted[0]:
        sys.exit(f"{without.command[0]} and {usual.command[0]} print different things")
    return without.counted[1] / usual.counted[1]


def measure(program: Program, passes: list[str], repeats: int | None, folder: Path) -> dict[str, Figures]:
    ir = program.emit_ir(folder)
    usual = Build(program, ir, "usual", "--time-passes")
    seconds = {words[0]: float(words[1]) for words in map(str.split, usual.messages) if words}
    found = {}
    for name in passes:
        without = Build(program, ir, name, "--disable-pass", name)
        growth = code_size(without.object) / code_size(usual.object)
        found[name] = slowdown(usual, without, repeats), growth, seconds.get(name, 0.0) / seconds["total"]
        print(f"  {name}:", *(f"{figure:.3f}" for figure in found[name]), file=sys.stderr, flush=True)
    return found


def print_idioms(passes: list[str], repeats: int) -> None:
    print("| Without | Idiom | Run time |\n|---|---|---|")
    for name in passes:
        if (source := WORKLOADS / f"idioms/{name}.c").exists():
            with tempfile.TemporaryDirectory() as folder:
                time = measure(Program(f"idioms/{source.name}"), [name], repeats, Path(folder))[name][0]
            description = source.read_text().splitlines()[0].strip("/* ")
            print(f"| `{name}` | {description} | {time:.1f} |", flush=True)


def print_programs(names: list[str], passes: list[str], repeats: int | None) -> None:
    results = {}
    for name in names:
        print(f"measuring {name}", file=sys.stderr, flush=True)
        with tempfile.TemporaryDirectory() as folder:
            results[name] = measure(PROGRAMS[name], passes, repeats, Path(folder))
    speed = "Run time" if repeats else "Instructions"
    print(f"| Without | {speed} | At worst | Code size | Its share of compile time |\n|---|---|---|---|---|")
    for pass_name in passes:
        slowdowns, growths, shares = zip(*(found[pass_name] for found in results.values()), strict=True)
        worst, program = max(zip(slowdowns, results, strict=True))
        speeds = f"{geometric_mean(slowdowns):.3f} | {worst:.3f}, {program}"
        print(f"| `{pass_name}` | {speeds} | {geometric_mean(growths):.3f} | {fmean(shares):.1%} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.passes", description=__doc__)
    parser.add_argument("--pass", dest="passes", action="append", choices=OPTIONAL_PASSES, help="only this pass")
    parser.add_argument("--time", action="store_true", help="time pairs of runs, in place of counting instructions")
    parser.add_argument("--idioms", action="store_true", help="time the idioms, in place of the programs")
    options = parse_arguments(parser, PROGRAMS, repeats=11)
    passes = options.passes or OPTIONAL_PASSES
    if options.idioms:
        print_idioms(passes, options.repeats)
    else:
        print_programs(options.names, passes, options.repeats if options.time else None)


if __name__ == "__main__":
    main()
