"""Compare `parallel_range` with `for_range` on the same loops. Each figure is the best of its rounds, by the clock."""

import argparse
import os
import timeit

import numpy

import lowtide
from lowtide import Array, f64


def escape_times(b, loop, xs):
    """Turns of very different lengths, each of which stores its own result."""
    with loop(xs.length) as i:
        re, im = (i % 1000).to(f64) / 400 - 2, (i // 1000).to(f64) / 800
        x, y, count = b.var(0.0), b.var(0.0), b.var(0)
        with b.while_(lambda: (x * x + y * y < 4) & (count < 200)):
            next_x = x * x - y * y + re
            y.set(2 * x * y + im)
            x.set(next_x)
            count += 1
        xs[i] = count.to(f64)
    return 0


def integral(b, loop, xs):
    """A reduction."""
    total = b.var(0.0)
    with loop(20 * xs.length, reduce={total: "+"}) as i:
        x = i.to(f64) * 1e-7
        total += b.exp(-x * x) * b.cos(x)
    return total


def short(b, loop, xs):
    """So little work that the time is that of starting and ending the loop."""
    with loop(xs.length // 1000) as i:
        xs[i] = 0
    return 0


def compile_both(kernel) -> lowtide.Library:
    module = lowtide.Module()
    for name in "serial", "parallel":
        with module.define(module.declare(name, f64, [Array[f64]])) as b:
            loop = b.parallel_range if name == "parallel" else lambda stop, reduce=None, b=b: b.for_range(stop)
            b.ret(kernel(b, loop, *b.parameters))
    return lowtide.jit(module)


def compare(rounds: int) -> None:
    xs = numpy.zeros(1_000_000)
    print(f"{f'{len(os.sched_getaffinity(0))} cores':16}{'serial':>13}{'parallel':>13}{'gain':>7}")
    for kernel in escape_times, integral, short:
        library = compile_both(kernel)
        functions = library.serial, library.parallel
        assert numpy.isclose(*(function(xs) + xs.sum() for function in functions))
        pairs = [[timeit.timeit(lambda f=f: f(xs), number=1) for f in functions] for _ in range(rounds)]
        serial, parallel = (1e3 * min(column) for column in zip(*pairs, strict=True))
        print(f"{kernel.__name__:16}{serial:10.3f} ms{parallel:10.3f} ms{serial / parallel:7.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    compare(parser.parse_args().rounds)
