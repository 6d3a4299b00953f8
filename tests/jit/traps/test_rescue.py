"""Mistakes in code that C enters by its address, and in the C library, are exceptions too."""

import ctypes
import gc
import threading
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_double, c_int64, c_void_p
from itertools import product

import pytest

import lowtide
from lowtide import Array, Module, Pointer, f64, i32, i64, ptr
from tests.jit.traps.mistakes import native
from tests.toolchain import PATIENCE

pytestmark = pytest.mark.linux

WILD = 0x7000


@pytest.fixture(scope="module")
def library() -> lowtide.Library:
    return native()


@pytest.mark.parametrize("prototype", [ctypes.CFUNCTYPE, ctypes.PYFUNCTYPE])
@pytest.mark.parametrize(
    ("name", "arguments", "kind", "message"),
    [
        ("divide", [1, 0], ZeroDivisionError, "zero"),
        ("peek", [WILD], lowtide.Failure, "invalid pointer, 0x7000"),
        ("length", [0], lowtide.Failure, "null"),
        ("trap", [], lowtide.Failure, "reached a trap"),
        ("give_up", [], lowtide.Failure, "called `abort`"),
        ("check", [1], IndexError, "100% bad: -1"),
        ("huge_frame", [], RecursionError, "out of stack"),
    ],
)
def test_a_bare_call_raises(library, prototype, name: str, arguments: list, kind: type, message: str) -> None:
    def attempt() -> None:
        function = prototype(c_int64, *[c_int64] * len(arguments))(library[name].address)
        for _ in range(2):
            with pytest.raises(kind, match=message):
                function(*arguments)

    attempt()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(attempt).result()


@pytest.mark.parametrize("step", ["nothing", "null"])
def test_a_bare_recursion_raises(library: lowtide.Library, step: str) -> None:
    deep = ctypes.CFUNCTYPE(c_int64, c_int64, c_void_p)(library.deep.address)
    for _ in range(2):
        with pytest.raises(RecursionError if step == "nothing" else lowtide.Failure):
            deep(-1, library.nothing.address if step == "nothing" else None)
    assert deep(2, library.nothing.address) == 1


def test_a_bare_call_raises_what_it_throws() -> None:
    module = Module()

    @module.function
    def throw(b, x: i64) -> i64:
        with b.if_(x < 0):
            b.throw(x)
        b.ret(x)

    function = lowtide.jit(module).throw
    bare = ctypes.CFUNCTYPE(c_int64, c_int64)(function.address)
    for value in -1, -2:
        with pytest.raises(lowtide.Thrown) as caught:
            bare(value)
        assert caught.value.value == value
    assert bare(3) == 3


@pytest.mark.parametrize("prototype", [ctypes.CFUNCTYPE, ctypes.PYFUNCTYPE])
def test_a_callback_that_raises_stops_a_bare_call(prototype) -> None:
    module, numbers = Module(), (c_int64 * 3)(4, 0, 5)
    ask = module.declare("ask", i64, [i64])

    @module.function
    def apply(b, xs: Pointer[i64]) -> None:
        with b.for_range(3) as i:
            xs[i] = ask(xs[i])

    function = lowtide.jit(module, symbols={"ask": lambda x: 100 // x}).apply
    with pytest.raises((SystemError, ZeroDivisionError)) as caught:
        prototype(None, c_void_p)(function.address)(numbers)
    assert isinstance(caught.value.__cause__ or caught.value, ZeroDivisionError)
    assert list(numbers) == [25, 0, 5]


def test_an_address_that_outlives_its_library_calls_nothing_else() -> None:
    def answer(number: int) -> lowtide.Function:
        return lowtide.jit(f"define i64 @answer() {{\n ret i64 {number}\n}}").answer

    addresses = [answer(number).address for number in range(3)]
    gc.collect()
    later = [answer(7) for _ in addresses]
    call = lowtide.jit("define i64 @call(ptr %f) {\n %x = call i64 %f()\n %y = add i64 %x, 1\n ret i64 %y\n}").call
    bare = ctypes.CFUNCTYPE(c_int64, c_void_p)(call.address)
    for caller, address in product([lambda address: ctypes.CFUNCTYPE(c_int64)(address)(), call, bare], addresses):
        with pytest.raises(lowtide.Failure, match="its library was freed"):
            caller(address)
    assert [call(function.address) for function in later] == [8, 8, 8]


def test_a_throw_in_a_thread_of_cs_reaches_the_call_that_waits_for_it() -> None:
    module = Module()
    create, join = module.declare("pthread_create", i32, [ptr] * 4), module.declare("pthread_join", i32, [i64, ptr])

    @module.function
    def work(b, p: ptr) -> i64:
        b.throw(4)

    @module.function
    def start(b) -> None:
        thread = b.var(i64)
        create(thread.address, None, work, None)
        join(thread, None)

    with pytest.raises(lowtide.Thrown, match="threw 4"):
        lowtide.jit(module).start()


def test_a_library_that_calls_an_address_keeps_its_registers() -> None:
    module = Module()

    @module.function
    def compare(b, x: Pointer[i64], y: Pointer[i64]) -> i32:
        b.ret(((x[0] - y[0]) // x[0] * x[0]).to(i32))

    function, numbers = lowtide.jit(module).compare, (c_int64 * 40)(*range(40))
    with pytest.raises(ZeroDivisionError, match="in 'compare': division by zero"):
        ctypes.CDLL(None).qsort(numbers, c_int64(40), c_int64(8), c_void_p(function.address))
    assert sorted(numbers) == list(range(40))


def test_scipy_raises_what_its_integrand_does() -> None:
    scipy, integrate, module = pytest.importorskip("scipy"), pytest.importorskip("scipy.integrate"), Module()

    @module.function
    def steps(b, x: f64) -> f64:
        b.ret(b.var((1.0, 2.0), Array[f64, 2])[x.to(i64)])

    function = lowtide.jit(module).steps
    integrand = scipy.LowLevelCallable(ctypes.CFUNCTYPE(c_double, c_double)(function.address))
    with pytest.raises(IndexError, match="outside an array of length 2"):
        integrate.quad(integrand, 0, 3)
    assert integrate.quad(integrand, 0, 1)[0] == pytest.approx(1)


def test_a_mistake_in_a_thread_of_cs_reaches_the_call_that_waits_for_it() -> None:
    module = Module()
    create, join = module.declare("pthread_create", i32, [ptr] * 4), module.declare("pthread_join", i32, [i64, ptr])

    @module.function
    def work(b, p: Pointer[i64]) -> i64:
        b.ret(100 // p[0])

    @module.function
    def start(b, p: ptr) -> i64:
        thread, result = b.var(i64), b.var(i64)
        create(thread.address, None, work, p)
        join(thread, result.address)
        b.ret(result)

    in_thread = lowtide.jit(module).start
    with pytest.raises(lowtide.Failure, match="null"):
        in_thread(None)
    with pytest.raises(ZeroDivisionError):
        in_thread(bytearray(8))
    assert in_thread((4).to_bytes(8, "little")) == 25


def calling(name: str, *arguments: object) -> lowtide.Function:
    """A function that gives a routine its one argument wherever these have `...`."""
    module = Module()
    is_variadic = name.endswith("printf")
    routine = module.declare(name, i64, [ptr] * (len(arguments) - is_variadic) + [...] * is_variadic)

    @module.function
    def call(b, p: ptr) -> i64:
        b.ret(routine(*(p if each is ... else b.const(each, ptr) for each in arguments)))

    return lowtide.jit(module, level=0).call


@pytest.mark.parametrize(
    "call",
    [
        *[(name, ...) for name in "strlen atoi atol atof strdup puts getenv free fclose".split()],
        ("memset", ..., 0, 64),
        ("memcpy", ..., "text", 5),
        ("strcpy", ..., "text"),
        ("strstr", ..., "text"),
        ("strtol", ..., None, 10),
        ("strtod", ..., None),
        ("snprintf", None, 0, "%s", ...),
        ("qsort", ..., 4, 4, None),
        ("realloc", ..., 64),
        ("fwrite", "text", 1, 4, ...),
        ("printf", "%s", ...),
    ],
    ids=lambda call: call[0],
)
def test_a_bad_pointer_in_the_c_library_raises(call: tuple) -> None:
    function = calling(*call)
    for _ in range(2):
        with pytest.raises(lowtide.Failure, match="invalid pointer"):
            function(WILD)
    flush = threading.Thread(target=ctypes.CDLL(None).fflush, args=[None], daemon=True)  # which locks every stream
    flush.start()
    flush.join(PATIENCE)
    assert not flush.is_alive()


def test_a_bare_call_that_ends_with_a_copy_raises() -> None:
    text = """declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
    define void @clear(ptr %p, i64 %n) {
      call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 %n, i1 false)
      ret void
    }"""
    clear = lowtide.jit(text).clear
    with pytest.raises(lowtide.Failure, match="null"):
        ctypes.CFUNCTYPE(None, c_void_p, c_int64)(clear.address)(None, 5000)


def test_the_stand_in_for_llvmlite_raises() -> None:
    from lowtide.llvmlite import binding

    module = binding.parse_assembly("define i64 @f(i64 %x) {\n %y = sdiv i64 1, %x\n ret i64 %y\n}")
    engine = binding.create_mcjit_compiler(module, binding.Target.from_default_triple().create_target_machine())
    with pytest.raises(ZeroDivisionError):
        ctypes.CFUNCTYPE(c_int64, c_int64)(engine.get_function_address("f"))(0)
