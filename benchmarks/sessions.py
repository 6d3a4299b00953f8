"""Time a session's definitions, and compare loading many functions lazily with llvmlite at -O0.

Each figure is the median of its rounds, in CPU time.
"""

import argparse
import ctypes
from statistics import median

import llvmlite.binding as llvm
import numpy

import lowtide
from benchmarks.jit import SOURCE, cpu_time
from examples import repl

LINES = [
    "def area(r) = 3.14 * r * r",
    "def ring(a, b) = area(a) - area(b)",
    "def fib(n) = n if n < 2 else fib(n - 1) + fib(n - 2)",
    "def root(a, b, c) = (-b + sqrt(b * b - 4 * a * c)) / (2 * a) if b * b > 4 * a * c else 0",
]
XS = numpy.arange(9.0)


def with_lowtide(text: str, name: str) -> float:
    return lowtide.Session().add(text, lazy=True)[name](XS, len(XS))


def with_llvmlite(text: str, name: str) -> float:
    machine = llvm.Target.from_default_triple().create_target_machine(opt=0)
    with llvm.create_mcjit_compiler(llvm.parse_assembly(text), machine) as engine:
        engine.finalize_object()
        prototype = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p, ctypes.c_int64)
        return prototype(engine.get_function_address(name))(XS.ctypes.data, len(XS))


def time_definitions(rounds: int) -> None:
    session = lowtide.Session()
    for line in LINES:
        times = [cpu_time(lambda line=line: repl.run(session, line)) for _ in range(rounds)]
        print(f"{1e3 * median(times):7.2f} ms  {line}")


def time_loading(count: int, rounds: int) -> None:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    text = "".join(SOURCE.replace("@spread", f"@spread{n}").replace("1.0e6", f"{n + 5}.0") for n in range(count))
    loaders, name = (with_lowtide, with_llvmlite), f"spread{count // 2}"
    assert with_lowtide(text, name) == with_llvmlite(text, name)
    pairs = [[cpu_time(lambda load=load: load(text, name)) for load in loaders] for _ in range(rounds)]
    ours, theirs = (1e3 * median(column) for column in zip(*pairs, strict=True))
    print(f"load {count} functions and call one: Lowtide {ours:.1f} ms, llvmlite {theirs:.1f} ms, {ours / theirs:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--functions", type=int, default=300)
    options = parser.parse_args()
    time_definitions(options.rounds)
    time_loading(options.functions, options.rounds)
