"""Compare Lowtide with LLVM on Numba's unoptimised IR: `python -m benchmarks.numba_ir [KERNEL...]`.

Two processes compile the same Python functions with Numba, and in one of them Lowtide takes LLVM's place. They must
give the same results. They take turns to run, and a kernel's time is the least CPU time of several rounds.
"""

import argparse
import multiprocessing
import statistics
from concurrent.futures import ProcessPoolExecutor
from functools import cache

import numba
import numpy as np

from benchmarks import numba_backend, python_kernels
from benchmarks.measuring import parse_arguments
from benchmarks.native import timed


def expression(xs):
    return (np.sqrt(xs * xs + 1) - xs).sum()


def sort(xs):
    return np.sort(xs)[xs.size // 2]


def squares(n):
    found = []
    for i in range(n):
        found.append(i * i)
    return sum(found)


def remainders(n):
    last = {}
    for i in range(n):
        last[i % 97] = i
    return len(last)


def find_words(text):
    return sum([text.find(word) for word in ("tide", "low", "water", "mark")])


@numba.njit
def signed_item(xs, i):
    return xs[i] if i % 3 else -xs[i]


def small_calls(xs):
    total = 0.0
    for i in range(xs.size):
        total += signed_item(xs, i)
    return total


# Besides the loops of `lowtide.native`'s benchmark, some that lean on Numba's library and on its reference counts.
KERNELS = python_kernels.KERNELS | {
    "expression": (expression, lambda rng: (rng.random(20_000),)),
    "sort": (sort, lambda rng: (rng.random(20_000),)),
    "squares": (squares, lambda _: (20_000,)),
    "remainders": (remainders, lambda _: (20_000,)),
    "find_words": (find_words, lambda _: ("the sea goes out, " * 1000 + "to the low water mark",)),
    "small_calls": (small_calls, lambda rng: (rng.random(20_000),)),
}


@cache
def prepared(name: str) -> tuple:
    source, make_arguments = KERNELS[name]
    return numba.njit(source), make_arguments(np.random.default_rng(1))


def run(name: str) -> tuple[float, list[object]]:
    return timed(*prepared(name))


def best_of_few(name: str) -> float:
    return min(run(name)[0] for _ in range(5))


def main() -> None:
    options = parse_arguments(argparse.ArgumentParser(description=__doc__), KERNELS, repeats=10)
    fresh, ratios = multiprocessing.get_context("spawn"), []
    print("| Kernel | Lowtide, µs | LLVM, µs | Ratio |\n|---|---|---|---|")
    with ProcessPoolExecutor(1, fresh, numba_backend.install) as lowtide, ProcessPoolExecutor(1, fresh) as llvm:
        for name in options.names:
            for x, y in zip(*[each.submit(run, name).result()[1] for each in (lowtide, llvm)], strict=True):
                if not isinstance(x, str):
                    np.testing.assert_allclose(x, y, rtol=1e-9, atol=1e-12, err_msg=name)
            rounds = [[x.submit(best_of_few, name).result() for x in (lowtide, llvm)] for _ in range(options.repeats)]
            ours, theirs = map(min, zip(*rounds, strict=True))
            ratios.append(ours / theirs)
            print(f"| `{name}` | {ours * 1e6:.1f} | {theirs * 1e6:.1f} | {ratios[-1]:.2f} |", flush=True)
    print(f"| geometric mean | | | **{statistics.geometric_mean(ratios):.2f}** |")


if __name__ == "__main__":
    main()
