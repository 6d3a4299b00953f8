"""Time small kernels, compiled for this processor, against the faster of clang -O3 and Polly.

Each C file in `workloads/kernels/` is a set of kernels. Lowtide is given clang's IR, before any of LLVM's passes.
"""

import argparse
import math
import re
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from benchmarks.measuring import LOWTIDE, parse_arguments, run
from benchmarks.programs import WORKLOADS

FOLDER = WORKLOADS / "kernels"
SETS = {path.stem: path for path in sorted(FOLDER.glob("*.c")) if path.stem != "timer"}
FLAGS = ["-w", "-fPIC", "-fno-math-errno", "-fapprox-func"]
PEERS = {
    "clang": ["clang-22", "-O3", "-fveclib=libmvec"],
    "polly": ["clang-19", "-O3", "-fveclib=libmvec", "-mllvm", "-polly", "-mllvm", "-polly-vectorizer=stripmine"],
}
SIZES = {"line": (20_000, 70), "square": (500, 37)}  # the usual, and a small one
TOLERANCES = {"f32": 1e-4, "f64": 1e-5}  # since the compilers fuse different products and sums


class Kernel(NamedTuple):
    name: str
    element: str
    shape: str


def build(source: Path, cpu: str, folder: Path) -> dict[str, Path]:
    """A shared library of the kernels from each compiler."""
    ir = folder / "kernels.ll"
    run("clang-19", "-O2", "-Xclang", "-disable-llvm-passes", *FLAGS, "-S", "-emit-llvm", source, "-o", ir)
    run(*LOWTIDE, "compile", "--cpu", cpu, ir, "-o", folder / "lowtide.o")
    for name, command in PEERS.items():
        run(*command, *FLAGS, f"-march={cpu}", "-c", source, "-o", folder / f"{name}.o")
    libraries = {name: folder / f"{name}.so" for name in ("lowtide", *PEERS)}
    for library in libraries.values():
        run("cc", "-shared", library.with_suffix(".o"), "-o", library, "-lmvec", "-lm")
    return libraries


def ratio(kernel: Kernel, size: int, timer: Path, libraries: dict[str, Path], repeats: int) -> float:
    """Lowtide's least time over the faster peer's. Their results must agree."""
    elements = 4 * size if kernel.shape == "line" else size * size
    seconds, answers = dict.fromkeys(libraries, math.inf), {}
    for _ in range(repeats):
        for name, library in libraries.items():
            printed = run(timer, library, kernel.name, kernel.element, str(size), str(elements)).output
            *answers[name], taken = map(float, printed.split())
            seconds[name] = min(seconds[name], taken)
    tolerance = TOLERANCES.get(kernel.element, 0)
    for ours, theirs in zip(answers["lowtide"], answers["clang"], strict=True):
        if not math.isclose(ours, theirs, rel_tol=tolerance, abs_tol=tolerance):
            sys.exit(f"{kernel.name} gives {ours} at size {size}, and clang's gives {theirs}")
    return seconds["lowtide"] / min(seconds[name] for name in PEERS)


def print_set(source: Path, options: argparse.Namespace, timer: Path) -> None:
    kernels = [Kernel(*found) for found in re.findall(r"(?m)^KERNEL\((\w+), (\w+), (\w+)\)", source.read_text())]
    libraries, rows = build(source, options.cpu, timer.parent), []
    print(f"| `{source.stem}` | Time over the faster peer's | At the small size |\n|---|---|---|")
    for kernel in kernels:
        usual, small = SIZES[kernel.shape]
        rows.append([ratio(kernel, size, timer, libraries, options.repeats) for size in (options.size or usual, small)])
        print(f"| `{kernel.name}` | {rows[-1][0]:.2f} | {rows[-1][1]:.2f} |", flush=True)
    print("| geometric mean | {:.2f} | {:.2f} |\n".format(*map(geometric_mean, zip(*rows, strict=True))))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.kernels", description=__doc__)
    parser.add_argument("--cpu", default="native", help="the processor to compile for (default: %(default)s)")
    parser.add_argument("--size", type=int, metavar="N", help="in place of the usual size")
    options = parse_arguments(parser, SETS, repeats=3)
    with tempfile.TemporaryDirectory() as folder:
        timer = Path(folder, "timer")
        run("cc", "-O1", FOLDER / "timer.c", "-o", timer, "-ldl", "-lm")
        for name in options.names:
            print_set(SETS[name], options, timer)


if __name__ == "__main__":
    main()
