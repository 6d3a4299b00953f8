"""Traps, failed checks, Ctrl-C and the exceptions of callbacks all reach the Python caller."""

import array
import ctypes
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import pytest

import lowtide
from lowtide import Array, Module, Pointer, Signature, cmm, f64, i32, i64, ptr, stg, u64
from tests.jit.traps.mistakes import NEVER, ON_WINDOWS, collected, interrupter, native
from tests.toolchain import PATIENCE, ROOT, run_tool, seeds

Interrupt = Callable[[float], object]


@pytest.fixture(scope="module", params=[False, True], ids=["with the GIL", "without"])
def library(request: pytest.FixtureRequest) -> lowtide.Library:
    return native(release_gil=request.param)


@pytest.fixture(params=["main thread", "other thread"])
def run(request: pytest.FixtureRequest) -> Iterator[Callable[..., object]]:
    with ThreadPoolExecutor(1) as pool:
        if request.param == "main thread":
            yield lambda function, *arguments: function(*arguments)
        else:
            yield lambda function, *arguments: pool.submit(function, *arguments).result()


@pytest.fixture
def interrupt() -> Iterator[Interrupt]:
    with interrupter() as ask:
        yield ask


def in_a_new_process(script: str) -> subprocess.CompletedProcess[str]:
    opening = "import ctypes, faulthandler, os, signal, lowtide\nfrom tests.jit.traps.mistakes import native\n"
    command = [sys.executable, "-c", f"{opening}library = native(level=0)\n{script}"]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=PATIENCE)


@pytest.mark.parametrize(
    ("name", "arguments", "kind", "message"),
    [
        ("peek", [None], lowtide.Failure, "null or invalid pointer"),
        ("peek", [0x7000], lowtide.Failure, "invalid pointer, 0x7000"),
        ("peek", [0x0BAD << 48], lowtide.Failure, "invalid pointer"),
        ("length", [None], lowtide.Failure, "null"),
        ("call", [None], lowtide.Failure, "null"),
        ("call", [id(None)], lowtide.Failure, "invalid pointer"),
        ("trap", [], lowtide.Failure, "reached a trap"),
        ("give_up", [], lowtide.Failure, "called `abort`"),
        ("assert", ["n % 2", "a.c"], lowtide.Failure, "a.c:7: the assertion `n % 2` failed"),
        ("huge_frame", [], RecursionError, "out of stack"),
        ("frame_of", [1 << 40], RecursionError, "out of stack"),
        ("check", [1], IndexError, f"^100% bad: -1 and {2**64 - 1}$"),
        ("check", [2], ZeroDivisionError, "bad"),
        ("check", [3], OverflowError, "bad"),
    ],
)
def test_a_trap_is_an_exception(library, run, name: str, arguments: list, kind: type, message: str) -> None:
    for _ in range(2):
        with pytest.raises(kind, match=message) as caught:
            run(library[name], *arguments)
        assert isinstance(caught.value, lowtide.Error)
    assert run(library.divide, 6, 3) == 2


def test_a_bad_division_of_ir_is_an_exception(library: lowtide.Library) -> None:
    for divide in (library.divide, library.divide_wide):
        with pytest.raises(ZeroDivisionError):
            divide(1, 0)
    with pytest.raises(OverflowError):
        library.divide(-1 << 63, -1)


@pytest.mark.parametrize("step", ["nothing", "allocate", "print"])
def test_the_stack_may_run_out_in_the_c_library(library: lowtide.Library, run, step: str) -> None:
    for _ in range(2):
        with pytest.raises(RecursionError):
            run(library.deep, -1, library[step].address)
    assert run(library.deep, 2, library[step].address) == 1  # which would hang if `malloc` had kept its lock


def test_the_stack_may_run_out_under_callbacks(library: lowtide.Library) -> None:
    earlier = threading.stack_size(1 << 18)
    try:
        with ThreadPoolExecutor(1) as pool, pytest.raises(RecursionError):
            pool.submit(library.deep, -1, library.call_back.address).result()
    finally:
        threading.stack_size(earlier)


def test_buffers_are_released(library: lowtide.Library) -> None:
    buffer = bytearray(8)
    count = sys.getrefcount(buffer)
    with pytest.raises(lowtide.Failure):
        library.poke(buffer, 8)
    buffer.append(1)
    assert sys.getrefcount(buffer) == count


def test_a_trap_in_a_constructor_is_raised_by_jit() -> None:
    text = """
        @llvm.global_ctors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 1, ptr @start, ptr null}]
        define void @start() {
          store volatile i8 1, ptr null
          ret void
        }"""
    with pytest.raises(lowtide.Failure, match="null"):
        lowtide.jit(text)


def test_a_trap_under_a_callback_stops_only_the_inner_call(library: lowtide.Library) -> None:
    def ask(x: int) -> int:
        with pytest.raises(lowtide.Failure):
            library.trap()
        return library.peek(x)

    outer, cell = native(symbols={"ask": ask}), ctypes.c_int64(7)
    assert outer.inverse(ctypes.addressof(cell)) == 7
    with pytest.raises(lowtide.Failure, match="null"):
        outer.inverse(0)


def test_a_callback_that_raises_stops_the_code(level: int) -> None:
    module = Module()

    @module.function
    def apply(b, f: Signature(f64, [f64]), xs: Array[f64]):
        with b.for_range(xs.length) as i:
            xs[i] = f(xs[i])

    xs = array.array("d", [4, 0, 8])
    with pytest.raises(ZeroDivisionError):
        lowtide.jit(module, level=level).apply(lambda x: 1 / x, xs)
    assert list(xs) == [0.25, 0, 8]


def test_the_c_library_finishes_after_a_callback_raises() -> None:
    module, calls = Module(), []

    @module.function
    def sort(b, xs: Array[i32], compare: Signature(i32, [ptr, ptr])):
        module.declare("qsort", None, [ptr, u64, u64, ptr])(xs.data, xs.length.to(u64), 4, compare)
        xs[0] = -1

    def compare(*_: int) -> int:
        calls.append(0)
        raise KeyError

    xs = array.array("i", range(1000))
    with pytest.raises(KeyError):
        lowtide.jit(module).sort(xs, compare)
    assert (sorted(xs), calls) == (list(range(1000)), [0])


def sorter(**options) -> lowtide.Library:
    """`sort` sorts for ever, with a compiled comparator that calls `ask` at its first comparison."""
    module = Module()
    ask, is_first = module.declare("ask", None, [i32]), module.variable("is_first", lowtide.boolean, initial=True)

    @module.function
    def compare(b, x: Pointer[i32], y: Pointer[i32]) -> i32:
        with b.if_(is_first):
            is_first.set(False)
            ask(x[0])
        with b.while_(lambda: x[0] == y[0]):
            pass
        b.ret(x[0] - y[0])

    @module.function
    def sort(b, xs: Array[i32]):
        with b.while_(True):
            module.declare("qsort", None, [ptr, u64, u64, ptr])(xs.data, xs.length.to(u64), 4, compare.to(ptr))
            xs[0], xs[xs.length - 1] = xs[xs.length - 1], xs[0]

    return lowtide.jit(module, **options)


def test_the_c_library_finishes_when_its_compiled_callback_is_stopped(interrupt: Interrupt) -> None:
    for kind, ask in (KeyboardInterrupt, lambda _: interrupt(0)), (KeyError, {}.__getitem__):
        xs = array.array("i", range(300_000, 0, -1))
        with pytest.raises(kind):
            sorter(symbols={"ask": ask}).sort(xs)
        assert list(xs[1:-1]) == list(range(2, 300_000))


def test_a_c_function_that_never_finishes_is_left(interrupt: Interrupt) -> None:
    with pytest.raises(KeyboardInterrupt):
        sorter(symbols={"ask": lambda _: interrupt(0.01)}).sort(array.array("i", [1, 1]))


def test_a_call_through_ctypes_is_guarded(library: lowtide.Library, run, interrupt: Interrupt) -> None:
    with pytest.raises(lowtide.Failure, match="null"):
        run(library.peek.ctypes, None)
    with pytest.raises(ZeroDivisionError):
        run(library.inverse.ctypes, 0)
    with pytest.raises(lowtide.Failure, match="trap"):
        run(library.repeat, library.trap.ctypes, NEVER)
    with pytest.raises(KeyboardInterrupt):
        interrupt(0.01)
        library.repeat.ctypes(library.nothing.address, NEVER)
    assert run(library.divide.ctypes, 6, 3) == 2


@pytest.mark.linux
def test_c_may_call_ctypes_without_the_gil_or_in_its_own_thread(library: lowtide.Library) -> None:
    with pytest.raises(SystemError) as caught:  # which is how Python reports an exception that C has ignored
        ctypes.CDLL(None).qsort(ctypes.create_string_buffer(9), 9, 1, library.trap.ctypes)
    assert isinstance(caught.value.__cause__, lowtide.Failure)
    libc, thread, result = ctypes.PyDLL(None), ctypes.c_ulong(), ctypes.c_int64()
    libc.pthread_create(ctypes.byref(thread), None, library.length.ctypes, b"four")
    libc.pthread_join(thread, ctypes.byref(result))
    assert result.value == 4


@pytest.mark.parametrize("name", ["SIGALRM", "SIGTERM"])
@pytest.mark.linux
def test_the_handler_of_a_time_limit_stops_the_code(name: str) -> None:
    number = signal.Signals[name]
    library = native(symbols={"ask": lambda _: threading.Timer(0.05, os.kill, [os.getpid(), number]).start() or 0})
    looping = native(release_gil=True)
    earlier = signal.signal(number, lambda *_: sys.exit(3))
    try:
        with pytest.raises(SystemExit):
            library.call_back()
            looping.repeat(looping.nothing.address, NEVER)
    finally:
        signal.signal(number, earlier)


def test_an_exception_may_be_thrown_into_collected_code() -> None:
    thrower, module = Module(), cmm.Module()
    with thrower.define(thrower.declare("check", None, [i64])) as b, b.if_(b.parameters[0] < 0):
        b.throw(b.parameters[0])

    @module.function
    def make(b, n: i64) -> cmm.Array[i64]:
        module.foreign("check", None, [i64])(n)
        b.ret(b.new(cmm.Array[i64], n))

    library = lowtide.jit([module, thrower])
    for n in 1, 2:
        assert pytest.raises(lowtide.Thrown, library.make, -n).value.value == -n
        assert len(library.make(n)) == n


@pytest.mark.parametrize("step", ["nothing", "allocate", "print", "sleep", "call_back"])
def test_ctrl_c_stops_a_loop(library: lowtide.Library, interrupt: Interrupt, step: str) -> None:
    library.repeat(library.nothing.address, b"1")
    for _ in range(3):
        signal.signal(signal.SIGINT, signal.default_int_handler)  # as Jupyter does before each cell
        with pytest.raises(KeyboardInterrupt):
            interrupt(0.01)
            library.repeat(library[step].address, NEVER)


@pytest.mark.parametrize("step", ["nothing", "print"])
def test_a_handler_that_does_not_raise_stops_nothing(library: lowtide.Library, interrupt: Interrupt, step: str) -> None:
    stop = bytearray(1)
    signal.signal(signal.SIGINT, lambda *_: stop.__setitem__(0, 1))
    try:
        before = library.count.value
        interrupt(0.05)
        library.repeat(library[step].address, stop)
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    assert library.count.value > before


def test_ctrl_c_leaves_other_threads_running(interrupt: Interrupt) -> None:
    library, stop = native(release_gil=True), bytearray(1)
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(library.repeat, library.nothing.address, stop)
        with pytest.raises(KeyboardInterrupt):
            interrupt(0.05)
            library.repeat(library.sleep.address, NEVER)
        assert not other.done()
        stop[0] = 1
    assert other.exception() is None


@pytest.mark.parametrize("gc_stress", [False, True])
def test_a_heap_survives_interrupts_and_traps(interrupt: Interrupt, gc_stress: bool) -> None:
    library = collected(gc_stress=gc_stress)
    for turn in range(20):
        with pytest.raises(KeyboardInterrupt):
            interrupt(0.002)
            library.churn(1 << 60) if turn % 4 else library.spin()
        with pytest.raises(lowtide.Failure, match="null"):
            library.length(None)
        library.churn(10)
        assert library.total() == 4950


def test_a_lazy_value_that_was_interrupted_is_not_wrong(interrupt: Interrupt) -> None:
    module, limit = stg.Module(lazy=True), [1 << 60]
    ask = module.foreign("ask", int, [int])
    module.value("kept", stg.prelude.sum(stg.prelude.range(0, ask(0))), int)
    module.value("pair", stg.cons(stg.prelude.length(stg.prelude.range(0, ask(0))), []))

    def answer(_: int) -> int:
        if limit[0] > 5:
            interrupt(0.1)  # by when the thunk will have been through a collection
        return limit[0]

    library = lowtide.jit(module, symbols={"ask": answer})
    pair = library.pair
    for need in (lambda: library.kept, lambda: pair[0]):
        with pytest.raises(KeyboardInterrupt):
            need()
    limit[0] = 5
    assert library.kept == 10
    with pytest.raises(lowtide.Failure, match="was lost"):
        pair[0]


@pytest.mark.linux
def test_a_child_that_is_forked_beside_a_running_heap_is_told() -> None:
    entered, finish = threading.Event(), threading.Event()
    module = cmm.Module()
    with module.define(module.declare("f", None)):
        module.foreign("wait", None)()
    busy = lowtide.jit(module, symbols={"wait": lambda: entered.set() or finish.wait()})
    idle, plain = collected(), native()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(busy.f)
        entered.wait()
        if not (child := os.fork()):
            status = 1
            try:
                signal.alarm(PATIENCE)
                pytest.raises(lowtide.Failure, busy.f).match("forked")
                pytest.raises(lowtide.Failure, plain.trap)
                status = idle.total() != 4950
            finally:
                os._exit(status)
        finish.set()
    assert os.waitpid(child, 0)[1] == 0


CATCH = "try:\n    library.peek(None)\nexcept lowtide.Failure:\n    print('caught', flush=True)\n"
MANY_CALLS = "for call in [library.nothing] * 100000: call()\n"
ENABLE = "faulthandler.enable()\n"


@pytest.mark.parametrize(
    "script",
    [
        ENABLE + CATCH + CATCH,
        CATCH + MANY_CALLS + ENABLE + CATCH,
        ENABLE + CATCH + "faulthandler.disable()\n" + CATCH + ENABLE,
    ],
    ids=["before", "after", "again"],
)
@pytest.mark.linux
def test_faulthandler_gets_only_its_own_signals(script: str) -> None:
    done = in_a_new_process(script + "ctypes.string_at(0)")
    assert (done.returncode, done.stdout) == (-signal.SIGSEGV, "caught\n" * 2)
    assert done.stderr.count("Fatal Python error") == 1 and "string_at" in done.stderr


@pytest.mark.parametrize(
    "script",
    [
        "library.date_to(8)",
        "native(symbols={'ask': ctypes.string_at}).inverse(8)",
        pytest.param("os.kill(os.getpid(), 11)", marks=pytest.mark.linux),
    ],
    ids=["in the C library", "in a callback", "sent"],
)
def test_a_fault_elsewhere_ends_the_process_as_ever(script: str) -> None:
    """On Windows, ctypes turns a fault under one of its own calls into an OSError."""
    done = in_a_new_process(CATCH + script)
    on_windows = 1 if "OSError: exception: access violation" in done.stderr else 0xC0000005
    assert (done.returncode, done.stdout) == (on_windows if ON_WINDOWS else -signal.SIGSEGV, "caught\n")


@pytest.mark.linux
def test_a_native_function_does_not_hide_that_a_handler_was_replaced() -> None:
    script = """source = "def same(x): return x"
exec(source)
same, trap = lowtide.native(same), library.trap
for _ in range(3):
    signal.signal(signal.SIGILL, signal.SIG_DFL), signal.signal(signal.SIGTRAP, signal.SIG_DFL)
    try:
        same(1), trap()
    except lowtide.Failure:
        print("caught")"""
    assert in_a_new_process(script).stdout == "caught\n" * 3


@pytest.mark.linux
def test_a_python_handler_gets_the_signals_that_are_sent(library: lowtide.Library) -> None:
    seen = []
    earlier = signal.signal(signal.SIGTRAP, lambda number, _: seen.append(number))
    try:
        pytest.raises(lowtide.Failure, library.trap)
        signal.raise_signal(signal.SIGTRAP)
    finally:
        signal.signal(signal.SIGTRAP, earlier)
    assert seen == [signal.SIGTRAP]


@pytest.mark.parametrize("seed", seeds(1))
def test_thousands_of_mistakes_in_several_threads(seed: int) -> None:
    growth = int(run_tool(sys.executable, "-m", "tests.jit.traps.mistakes", str(seed), "8", cwd=ROOT))
    assert growth < 1 << 16
