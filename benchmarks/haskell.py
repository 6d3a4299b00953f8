"""Compare `lowtide-ghc -O2` with `ghc -O2` on run time, code size and compile time.

The programs are Debian's sources of four Haskell tools; the six small ones of `workloads/haskell` may be named too.
The two builds must print the same. Times are CPU times, and a run time is the median ratio over pairs of runs.
Both compilers use one core. GHC's build and its compile time are kept for the next measurement.
"""

import argparse
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from benchmarks.measuring import Command, Comparison, code_size, parse_arguments, run, run_in_pairs
from benchmarks.programs import CACHE, WORKLOADS, debian_source

BUILDS = CACHE / "haskell"
LOWTIDE_GHC = Path(sys.executable).with_name("lowtide-ghc")
SMALL = {path.stem: path for path in sorted((WORKLOADS / "haskell").glob("*.hs"))}

# The module that Cabal would make for a package.
PATHS = """module Paths_{package} where
import Data.Version
version = makeVersion [1]
getDataDir = return "{data}" :: IO FilePath
"""


class Program(NamedTuple):
    sources: Command  # GHC's arguments
    work: Command = ()  # its own


def _generator(package: str, main: str) -> Command:
    """GHC's arguments for alex or happy, which must be told where their templates are."""
    tree = debian_source(package)
    (BUILDS / f"Paths_{package}.hs").write_text(PATHS.format(package=package, data=tree / "data"))
    extensions = ["-XHaskell98", "-XCPP", "-XMagicHash", "-XFlexibleContexts"]
    return [*extensions, f"-i{tree / 'src'}:{BUILDS}", tree / "src" / main]


def _long_source(copies: int) -> Path:
    """Haskell that has directives: some copies of a third of a megabyte."""
    text = b"".join(path.read_bytes() for path in sorted((debian_source("alex") / "src").glob("*.hs")))
    path = BUILDS / f"{copies}_copies.hs"
    path.write_bytes(text.decode("ascii", "ignore").replace("#include", "-- include").encode() * copies)
    return path


def alex() -> Program:
    lexer = debian_source("alex") / "examples" / "haskell.x"
    return Program(_generator("alex", "Main.hs"), [lexer, "-o", "/dev/stdout"])


def happy() -> Program:
    grammar = debian_source("happy") / "examples" / "glr" / "bio-eg" / "Bio.y"
    return Program(_generator("happy", "Main.lhs"), ["-agc", grammar, "-o", "/dev/stdout"])


def hscolour() -> Program:
    tree = debian_source("hscolour")
    sources = ["-XCPP", "-DMAJOR=1", "-DMINOR=24", f"-i{tree}", tree / "HsColour.hs"]
    return Program(sources, ["-css", _long_source(1)])


def cpphs() -> Program:
    tree = debian_source("cpphs")
    parsers = shutil.copytree(debian_source("haskell-polyparse") / "src", BUILDS / "polyparse", dirs_exist_ok=True)
    for path in parsers.rglob("*.hs"):  # these need the preprocessor, which cpphs's own comments would upset
        path.write_bytes(b"{-# LANGUAGE CPP #-}\n" + path.read_bytes())
    return Program([f"-i{tree}:{tree / 'new'}:{parsers}", tree / "cpphs.hs"], [_long_source(4)])


TOOLS: dict[str, Callable[[], Program]] = {tool.__name__: tool for tool in (alex, happy, hscolour, cpphs)}


class Build(NamedTuple):
    folder: Path

    def make(self, compiler: str | Path, program: Program) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        done = run(compiler, "-O2", "-w", *program.sources, "-outputdir", self.folder, "-o", self.executable)
        self.time_file.write_text(str(done.seconds))

    @property
    def executable(self) -> Path:
        return self.folder / "program"

    @property
    def time_file(self) -> Path:
        return self.folder / "seconds"

    def size(self) -> float:
        """The size of the program's own code, which includes its info tables."""
        return sum(map(code_size, self.folder.rglob("*.o")))


def measure(name: str, repeats: int, afresh: bool) -> list[Comparison]:
    program = TOOLS[name]() if name in TOOLS else Program([SMALL[name]])
    ours, theirs = Build(BUILDS / name / "lowtide"), Build(BUILDS / name / "ghc")
    if afresh or not theirs.time_file.exists():
        theirs.make("ghc", program)
    ours.make(LOWTIDE_GHC, program)
    times, _ = run_in_pairs([ours.executable, *program.work], [theirs.executable, *program.work], repeats)
    compiling = float(ours.time_file.read_text()), float(theirs.time_file.read_text())
    return [times, Comparison.of((ours.size(), theirs.size())), Comparison.of(compiling)]


def _print_row(name: str, cells: list[str]) -> None:
    print(f"{name:<12}" + "".join(f"{cell:>28}" for cell in cells), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.haskell", description=__doc__)
    parser.add_argument("--afresh", action="store_true", help="build with GHC again too")
    options, rows = parse_arguments(parser, [*TOOLS, *SMALL], repeats=11, default=TOOLS), []
    BUILDS.mkdir(parents=True, exist_ok=True)
    os.environ["LOWTIDE_JOBS"] = "1"
    run(LOWTIDE_GHC, "--version")  # which builds the plugin, so that no timed compile has to
    _print_row("", ["run time", "code size", "compile time"])
    for name in options.names:
        rows.append(measure(name, options.repeats, options.afresh))
        _print_row(name, list(map(Comparison.show, rows[-1], ["{:.2f} s", "{:.0f} kB", "{:.1f} s"])))
    _print_row("geomean", [f"{geometric_mean(x.ratio for x in column):.2f}" for column in zip(*rows, strict=True)])


if __name__ == "__main__":
    main()
