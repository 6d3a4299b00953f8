"""Compare Lowtide's JIT with llvmlite at -O2: compiling small functions, starting up, and calling.

The two take turns, and each figure is the median of its rounds, in CPU time. With --cycles, it instead
compiles and drops that many functions, and reports the process's memory as it goes.
"""

import argparse
import ctypes
import gc
import inspect
import re
import resource
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

import numpy

SMALL_FUNCTIONS = Path(__file__).parent / "workloads/small.c"  # with an empty line between each two

# Thirty instructions: the spread of the positive elements, each clamped.
SOURCE = """
define double @spread(ptr %xs, i64 %n) {
entry:
  %empty = icmp slt i64 %n, 1
  br i1 %empty, label %none, label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %latch]
  %sum = phi double [0.0, %entry], [%sum.2, %latch]
  %squares = phi double [0.0, %entry], [%squares.2, %latch]
  %count = phi i64 [0, %entry], [%count.2, %latch]
  %p = getelementptr double, ptr %xs, i64 %i
  %raw = load double, ptr %p
  %positive = fcmp ogt double %raw, 0.0
  br i1 %positive, label %take, label %latch
take:
  %large = fcmp ogt double %raw, 1.0e6
  %x = select i1 %large, double 1.0e6, double %raw
  %sum.1 = fadd double %sum, %x
  %square = fmul double %x, %x
  %squares.1 = fadd double %squares, %square
  %count.1 = add i64 %count, 1
  br label %latch
latch:
  %sum.2 = phi double [%sum, %loop], [%sum.1, %take]
  %squares.2 = phi double [%squares, %loop], [%squares.1, %take]
  %count.2 = phi i64 [%count, %loop], [%count.1, %take]
  %next = add i64 %i, 1
  %again = icmp slt i64 %next, %n
  br i1 %again, label %loop, label %done
done:
  %size = sitofp i64 %count.2 to double
  %mean = fdiv double %sum.2, %size
  %expected = fmul double %mean, %sum.2
  %excess = fsub double %squares.2, %expected
  %result = fdiv double %excess, %size
  ret double %result
none:
  ret double 0.0
}
"""


# The text of each of these is also run alone, in a new process, so each imports what it needs.


def with_lowtide(source: str, name: str = "spread"):
    import lowtide

    return lowtide.jit(source)[name]


def with_llvmlite(source: str, name: str = "spread"):
    import ctypes

    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine(opt=2)
    module = llvm.parse_assembly(source)
    module.verify()
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=2))
    passes.getModulePassManager().run(module, passes)
    engine = llvm.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    prototype = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p, ctypes.c_int64)
    function = prototype(engine.get_function_address(name))
    function.engine = engine
    return function


def cpu_time(action: Callable[[], object], repeats: int = 1) -> float:
    return timeit.timeit(action, "gc.enable()", time.process_time, repeats, {"gc": gc}) / repeats


def process_time(script: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-c", script], check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def start_up(compiler: Callable, then: str = "") -> float:
    """Less the start of Python itself."""
    return process_time(f"{inspect.getsource(compiler)}\n{compiler.__name__}({SOURCE!r}){then}") - process_time("")


def plain_ir(c_source: str) -> str:
    """IR as a simple front end would write it: a slot for each variable, and no attributes or metadata."""
    command = "clang-19 -O0 -fPIC -ffp-contract=off -S -emit-llvm -xc - -o -".split()
    text = subprocess.run(command, input=c_source, capture_output=True, text=True, check=True).stdout
    return re.sub(r"(?m)^(attributes |!).*| #\d+|, !llvm.loop.*", "", text)


def compare_compiles(rounds: int) -> None:
    ratios = []
    for source in map(plain_ir, SMALL_FUNCTIONS.read_text().split("\n\n")):
        [name] = re.findall(r"(?m)^define .*@(\w+)", source)
        compiles = [partial(compiler, source, name) for compiler in (with_lowtide, with_llvmlite)]
        ratios.append(show(f"compile {name}", "ms", [partial(cpu_time, each, 3) for each in compiles], rounds))
    print(f"{'their geometric mean':52}{geometric_mean(ratios):8.2f}")


def show(name: str, unit: str, measures: list[Callable[[], float]], rounds: int) -> float:
    """Print a row of the table, and give its ratio."""
    pairs = [[measure() for measure in measures] for _ in range(rounds)]
    ours, theirs = (median(column) * {"ms": 1e3, "µs": 1e6}[unit] for column in zip(*pairs, strict=True))
    print(f"{name:28}{ours:9.2f} {unit}{theirs:9.2f} {unit}{ours / theirs:8.2f}")
    return ours / theirs


def compare(rounds: int) -> None:
    xs = numpy.arange(9.0)
    ours, theirs = with_lowtide(SOURCE), with_llvmlite(SOURCE)
    checked = ctypes.CFUNCTYPE(ctypes.c_double, numpy.ctypeslib.ndpointer(float, flags="C"), ctypes.c_int64)
    theirs_checked = ctypes.cast(theirs, checked)
    assert ours(xs, 9) == theirs(xs.ctypes.data, 9) == theirs_checked(xs, 9)
    rows = {
        "import and compile": ("ms", lambda: start_up(with_lowtide), lambda: start_up(with_llvmlite)),
        "import, compile and call": (
            "ms",
            lambda: start_up(with_lowtide, "(0, 0)"),
            lambda: start_up(with_llvmlite, "(0, 0)"),
        ),
        "call; ctypes unchecked": (
            "µs",
            lambda: cpu_time(lambda: ours(xs, 9), 5000),
            lambda: cpu_time(lambda: theirs(xs.ctypes.data, 9), 5000),
        ),
        "call; ctypes with ndpointer": (
            "µs",
            lambda: cpu_time(lambda: ours(xs, 9), 5000),
            lambda: cpu_time(lambda: theirs_checked(xs, 9), 5000),
        ),
    }
    print(f"{'':28}{'Lowtide':>12}{'llvmlite':>12}{'ratio':>8}")
    compare_compiles(rounds)
    for name, (unit, *measures) in rows.items():
        show(name, unit, measures, rounds)


def churn(cycles: int) -> None:
    import lowtide

    for cycle in range(1, cycles + 1):
        assert lowtide.jit(f"define i64 @f(i64 %x) {{\n %y = mul i64 %x, {cycle}\n ret i64 %y\n}}").f(3) == 3 * cycle
        if cycle % max(cycles // 10, 1) == 0:
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            print(f"{cycle:8} cycles {pages * resource.getpagesize() / 2**20:8.1f} MiB resident")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--cycles", type=int)
    options = parser.parse_args()
    churn(options.cycles) if options.cycles else compare(options.rounds)
