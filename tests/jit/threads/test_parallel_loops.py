"""Parallel loops: their results, and what becomes of them after an error, Ctrl-C or a fork."""

import itertools
import math
import os
import subprocess
import sys
import textwrap
import threading

import numpy
import pytest

import lowtide
from lowtide import Array, Const, Signature, Struct, boolean, f64, i8, i64, u8

PRELUDE = """
import os, signal, threading, time, numpy, lowtide
from lowtide import *
module = Module()
arrived = module.variable("arrived", i64)
nap, own_id = ("Sleep", "GetCurrentThreadId") if os.name == "nt" else ("usleep", "pthread_self")

def meet(b):
    "Wait until four threads are in the loop, and give this one's rank."
    rank = b.atomic_update(arrived.address, "+", 1)
    with b.while_(lambda: b.atomic_load(arrived.address) < 4):
        module.declare(nap, i32, [i32])(1 if os.name == "nt" else 100)
    return rank

@module.function
def threads(b, ids: Array[u64]):
    arrived.set(0)
    with b.parallel_range(4):
        ids[meet(b)] = module.declare(own_id, u32)().to(u64)

def uses_all_threads():
    ids = numpy.zeros(4, "u8")
    library.threads(ids)
    return len(set(ids)) == 4
"""


def run(script: str) -> str:
    command = [sys.executable, "-W", "ignore", "-c", PRELUDE + textwrap.dedent(script)]
    return subprocess.check_output(command, env=os.environ | {"LOWTIDE_THREADS": "4"}, text=True, timeout=120)


@pytest.mark.parametrize("level", [0, 2])
def test_reductions_and_captured_values(level: int) -> None:
    module = lowtide.Module()

    @module.function
    def summary(b, xs: Array[Const[f64]], out: Array[f64], scale: f64) -> tuple[f64, f64, i64, boolean, i64]:
        total, least, count, any_large = b.var(100.0), b.var(math.inf), b.var(0), b.var(False)
        bias, shared = b.var(scale + 1), b.var(Struct("Shared", hits=i64))
        with b.parallel_range(xs.length, reduce={total: "+", least: "min", count: "+", any_large: "|"}) as i:
            x = b.var(xs[i] * scale)
            out[i] = x + bias
            total += x
            least.set(b.min(least, x))
            any_large |= x > 1000
            with b.if_(i % 3 == 0):
                b.continue_()
            with b.parallel_range(2, reduce={count: "+"}):
                count += 1
                b.atomic_update(b.address_of(shared, "hits"), "+", 1)
        b.ret(total, least, count, any_large, shared.hits)

    function = lowtide.jit(module, level=level).summary
    for n in 0, 1, 2, 255, 257, 10_000:
        xs, out, hits = numpy.arange(n) + 1.0, numpy.zeros(n), 2 * (n - -(-n // 3))
        assert function(xs, out, 2) == (100 + 2 * xs.sum(), 2 if n else math.inf, hits, n > 500, hits)
        assert (out == 2 * xs + 3).all()
    xs = numpy.random.default_rng(0).random(10_000)
    assert len({function(xs, out, 1) for _ in range(20)}) == 1


@pytest.mark.parametrize(("type_", "step"), [(i8, None), (i8, 1), (i8, -3), (u8, -1), (u8, 100)], ids=str)
def test_ranges(type_, step: int | None) -> None:
    module = lowtide.Module()
    with module.define(module.declare("f", None, [type_, type_, type_, Array[i64]])) as b:
        start, stop, stride, seen = b.parameters
        with b.parallel_range(start, stop, step or stride) as i:
            seen[i.to(u8)] += 1
    function, samples = lowtide.jit(module).f, [-128, -1, 0, 7, 127] if type_.signed else [0, 7, 200, 255]
    for start, stop, stride in itertools.product(samples, samples, filter(None, samples)):
        function(start, stop, stride, seen := numpy.zeros(256, "i8"))
        assert seen.tolist() == [int(any(i % 256 == n for i in range(start, stop, step or stride))) for n in range(256)]


def test_a_loop_is_vectorised_and_needs_no_check() -> None:
    module = lowtide.Module()

    @module.function
    def double(b, xs: Array[f64]):
        with b.parallel_range(xs.length) as i:
            xs[i] *= 2

    text = module.assembly(target="x86_64")
    assert "check_failed" not in text and ("addpd" in text or "mulpd" in text)
    pytest.raises(lowtide.Error, lowtide.compile, module).match("`parallel_range` needs the JIT's threads")


def test_callbacks_from_several_python_threads() -> None:
    module, totals = lowtide.Module(), []

    @module.function
    def total(b, term: Signature(i64, [i64])) -> i64:
        s = b.var(0)
        with b.parallel_range(50, reduce={s: "+"}) as i:
            s += term(i)
        b.ret(s)

    function = lowtide.jit(module).total
    threads = [threading.Thread(target=lambda: totals.extend(function(abs) for _ in range(5))) for _ in range(3)]
    for step in threading.Thread.start, threading.Thread.join:
        list(map(step, threads))
    assert totals == [1225] * 15


def test_an_error_in_any_thread_stops_the_others_and_reaches_the_caller() -> None:
    script = """
    ask = module.declare("ask", None)

    @module.function
    def recurse(b, n: i64) -> i64:
        b.ret(b.function(n + 1) * b.function(n + 2))

    @module.function
    def fail(b, kind: i64, culprit: i64, xs: Array[i64], null: Pointer[i64]):
        arrived.set(0)
        with b.parallel_range(4):
            with b.if_(meet(b) == culprit), b.switch(kind):
                faults = lambda: xs[9], lambda: b.atomic_load(null), ask, lambda: b.throw(5), lambda: recurse(0)
                for n, mistake in enumerate(faults):
                    with b.case(n):
                        mistake()
            with b.while_(True):
                b.atomic_update(xs.data, "+", 1)

    library, xs = jit(module, level=0, symbols={"ask": lambda: {}[0]}), numpy.zeros(1, "i8")
    for kind, error in enumerate([IndexError, Failure, KeyError, Thrown, RecursionError]):
        for culprit in 0, 3:
            try:
                library.fail(kind, culprit, xs, None)
            except error:
                before = xs[0]
                time.sleep(0.005)
                print(xs[0] == before and uses_all_threads())
    """
    assert run(script) == "True\n" * 10


@pytest.mark.skipif("LOWTIDE_UNDER_QEMU" in os.environ, reason="QEMU aborts if a forked child starts a thread")
def test_ctrl_c_and_a_fork() -> None:
    script = """
    @module.function
    def spin(b):
        arrived.set(0)
        with b.parallel_range(4):
            meet(b)
            with b.while_(True):
                b.atomic_load(arrived.address)

    def interrupt():
        while library.arrived.value < 4:
            time.sleep(0.001)
        signal.raise_signal(signal.SIGINT) if os.name == "nt" else os.kill(os.getpid(), signal.SIGINT)

    library = jit(module)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    try:
        library.spin()
    except KeyboardInterrupt:
        print(uses_all_threads(), flush=True)
    if os.name != "nt" and not (child := os.fork()):
        os._exit(not uses_all_threads())
    print(0 if os.name == "nt" else os.waitpid(child, 0)[1], uses_all_threads())
    """
    assert run(script) == "True\n0 True\n"


MISTAKES = {
    "s += 1": "cannot set a variable from outside it",
    "b.ret()": "`ret` cannot leave a parallel loop",
    "b.break_()": "`break_` cannot leave a parallel loop",
    "b.branch(i > 0, outside, inside := b.block()); b.enter(inside)": "a jump cannot enter or leave a parallel loop",
    "with b.parallel_range(2, reduce={i: '+'}): pass": "must be a variable that `var` made",
    "with b.parallel_range(2, reduce={b.var(0.0): '&'}): pass": "`&` cannot reduce f64",
    "with b.try_(), b.parallel_range(2): pass": "cannot be inside a `try_`",
}


@pytest.mark.parametrize(("code", "message"), MISTAKES.items())
def test_mistakes(code: str, message: str) -> None:
    module = lowtide.Module()
    with pytest.raises(lowtide.Error, match=message), module.define(module.declare("f", None)) as b:
        s, outside = b.var(0), b.block()
        with b.parallel_range(10) as i:
            exec(code, {"b": b, "s": s, "i": i, "outside": outside})
        b.jump(outside)
        b.enter(outside)
