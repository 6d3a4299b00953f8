"""Compare the Scheme in `examples/` with Chez Scheme at its safe level, on six classic programs.

Each is compiled beforehand, as a whole program, and the two builds must print the same. Times are CPU times, less
what Chez takes to run an empty program, and each ratio is of the medians.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.measuring import LOWTIDE, Command, parse_arguments, run, run_in_pairs

FOLDER = Path(__file__).parent / "classics"


def build_with_chez(text: str, folder: Path) -> Command:
    source, script = folder / "program.ss", folder / "compile.ss"
    source.write_text(f"(import (chezscheme))\n{text}")
    script.write_text("(compile-program (cadr (command-line)))")
    run("chezscheme", "--optimize-level", "2", "--script", script, source)
    return ["chezscheme", "--program", source.with_suffix(".so")]


def build_with_lowtide(path: Path, folder: Path) -> Command:
    (folder / "program.cmm").write_bytes(run(sys.executable, "-m", "examples.scheme", path, "--cmm").output)
    run(*LOWTIDE, "build", folder / "program.cmm", "-o", folder / "program")
    return [folder / "program"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chez", description=__doc__)
    options = parse_arguments(parser, sorted(path.stem for path in FOLDER.glob("*.scm")), repeats=5)
    print("Lowtide / Chez Scheme: lower is better")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        empty = build_with_chez("", folder)
        start_up = min(run(*empty).seconds for _ in range(options.repeats))
        for path in (FOLDER / f"{each}.scm" for each in options.names):
            builds = build_with_lowtide(path, folder), build_with_chez(path.read_text(), folder)
            (ours, theirs, _), _ = run_in_pairs(*builds, options.repeats)
            theirs -= start_up
            print(f"{path.stem:<10}{ours:.2f} s / {theirs:.2f} s = {ours / theirs:.2f}", flush=True)


if __name__ == "__main__":
    main()
