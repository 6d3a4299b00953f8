"""Compare `lowtide.native`, with its checks on, with Numba at its defaults: `python -m benchmarks.native [KERNEL...]`.

Both compile the same Python functions, and must give the same results. Times are CPU times. A kernel's time is the
least of several rounds, each on fresh copies of its arguments. Its first call is timed after both compilers have
compiled some other function, so that neither's start-up counts; that is timed by itself, in new processes.
"""

import argparse
import copy
import gc
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numba
import numpy as np

import lowtide
from benchmarks.python_kernels import KERNELS

COMPILERS = lowtide.native, numba.njit
START_UP = """
import time, numpy
start = time.process_time()
from {} import {} as decorate
@decorate
def total(xs):
    s = 0.0
    for x in xs:
        s += x
    return s
total(numpy.ones(3))
print(time.process_time() - start)
"""


def timed(function: Callable[..., object], arguments: tuple[object, ...]) -> tuple[float, list[object]]:
    """The seconds that one call takes, and its result with its arguments as it leaves them."""
    fresh = copy.deepcopy(arguments)
    start = time.thread_time()
    result = function(*fresh)
    return time.thread_time() - start, [result or 0, *fresh]


def measure(name: str, rounds: int) -> tuple[list[float], list[float]]:
    """For each compiler, the time of the first call, and the least of the others."""
    source, make_arguments = KERNELS[name]
    arguments, functions = make_arguments(np.random.default_rng(1)), [each(source) for each in COMPILERS]
    gc.collect()
    gc.freeze()  # or a full collection would fall in some first calls and not in others
    firsts, (ours, theirs) = zip(*(timed(function, arguments) for function in functions), strict=True)
    for x, y in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(x, y, rtol=1e-9, atol=1e-12, err_msg=name)
    times = [[timed(function, arguments)[0] for function in functions] for _ in range(rounds)]
    return list(firsts), list(map(min, zip(*times, strict=True)))


def warm_up(xs):
    for j in range(xs.shape[1]):
        for i in range(xs.shape[0]):
            xs[i, j] = np.sqrt(xs[i, j]) + 1


def start_up(package: str, decorator: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "script.py")
        script.write_text(START_UP.format(package, decorator))
        return min(float(subprocess.check_output([sys.executable, script])) for _ in range(3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", metavar="KERNEL", help=", ".join(KERNELS))
    parser.add_argument("--rounds", type=int, default=50)
    options = parser.parse_args()
    if unknown := set(options.kernels) - set(KERNELS):
        parser.error(f"no such kernel: {', '.join(sorted(unknown))}")
    for compiler in COMPILERS:
        compiler(warm_up)(np.ones((3, 3)))
    print("| Kernel | Lowtide, µs | Numba, µs | Ratio | First call: Lowtide, ms | Numba, ms | Times sooner |")
    print("|---|---|---|---|---|---|---|")
    ratios, leads = [], []
    for name in options.kernels or KERNELS:
        firsts, (ours, theirs) = measure(name, options.rounds)
        ratios.append(ours / theirs)
        leads.append(firsts[1] / firsts[0])
        running = f"{ours * 1e6:.1f} | {theirs * 1e6:.1f} | {ratios[-1]:.2f}"
        print(f"| `{name}` | {running} | {firsts[0] * 1e3:.0f} | {firsts[1] * 1e3:.0f} | {leads[-1]:.1f} |", flush=True)
    mean = statistics.geometric_mean
    print(f"| geometric mean | | | **{mean(ratios):.2f}** | | | **{mean(leads):.1f}** |")
    if not options.kernels:
        ours, theirs = start_up("lowtide", "native"), start_up("numba", "njit")
        print(f"\nImport and a first call in a new process: {ours * 1e3:.0f} ms, against {theirs * 1e3:.0f} ms.")


if __name__ == "__main__":
    main()
