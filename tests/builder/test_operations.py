"""The builder's maths, bits, vectors, atomics, unions and tuples, against Python's own answers."""

import array
import itertools
import math
import operator
import random
import threading

import numpy
import pytest

import lowtide
import lowtide.cmm
from lowtide import Array, Pointer, Struct, Union, Vector, boolean, f32, f64, i8, i32, i64, i128, u8, u16, u32, u64
from tests.toolchain import Toolchain, run_tool

LEVELS = pytest.mark.parametrize("level", [0, 2])
FUNCTIONS = """floor ceil trunc exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh
atanh erf erfc cbrt gamma lgamma sqrt isnan isinf isfinite""".split()


def define(module: lowtide.Module, name: str, result, parameters, compute) -> None:
    with module.define(module.declare(name, result, parameters)) as b:
        b.ret(compute(b, *b.parameters))


def compiled(result, parameters, compute, level: int = 2):
    define(module := lowtide.Module(), "f", result, parameters, compute)
    return lowtide.jit(module, level=level).f


def test_maths() -> None:
    module = lowtide.Module()
    for name in FUNCTIONS:
        define(module, f"my {name}", f64, [f64], lambda b, x, name=name: getattr(b, name)(x).to(f64))
    for name in "pow", "atan2", "hypot", "copysign":
        define(module, f"my {name}", f32, [f32, f32], lambda b, x, y, name=name: getattr(b, name)(x, y))
    define(module, "rounded", f64, [f64], lambda b, x: b.round(x))
    define(module, "error", f64, [f64], lambda b, x: b.fma(x, x, -(x * x)))
    library = lowtide.jit(module)
    for name, x in itertools.product(FUNCTIONS, [0.125, 0.7]):
        assert library[f"my {name}"](x) == pytest.approx(float(getattr(math, name)(x)), rel=1e-14), name
    for name in "pow", "atan2", "hypot", "copysign":
        assert library[f"my {name}"](1.5, -2.25) == pytest.approx(getattr(math, name)(1.5, -2.25), rel=1e-6)
    assert [library.rounded(x) for x in (0.5, 1.5, -2.5, 2.6)] == [0, 2, -2, 3]
    assert library.error(1 + 2**-30) == 2**-60
    assert [library[f"my is{kind}"](x) for kind in ("nan", "inf", "finite") for x in (math.nan, -math.inf)] == [
        *(1, 0, 0, 1, 0, 0)
    ]


@pytest.mark.parametrize("type_", [i8, u16, i32, i64, u64, i128], ids=str)
def test_integers(type_) -> None:
    bits, module = type_.bits, lowtide.Module()
    least = -(1 << bits - 1) if type_.signed else 0
    most = least + (1 << bits) - 1

    def wrap(x: int) -> int:
        return (x - least) % (1 << bits) + least

    def pattern(x: int) -> str:
        return f"{x % (1 << bits):0{bits}b}"

    expected = {
        "popcount": lambda x: pattern(x).count("1"),
        "leading_zeros": lambda x: bits - len(pattern(x).lstrip("0")),
        "trailing_zeros": lambda x: bits - len(pattern(x).rstrip("0")),
        "swap_bytes": lambda x: wrap(int.from_bytes(int(pattern(x), 2).to_bytes(bits // 8), "little")),
        "rotate_left": lambda x, n: wrap(int(pattern(x)[n % bits :] + pattern(x)[: n % bits], 2)),
        "rotate_right": lambda x, n: expected["rotate_left"](x, -n),
    }
    for name, model in expected.items():
        define(module, name, type_, [type_] * model.__code__.co_argcount, lambda b, *x, name=name: getattr(b, name)(*x))
    for kind, manner in itertools.product(("add", "sub", "mul"), ("overflowing", "checked", "saturating")):
        name, result = f"{manner}_{kind}", tuple[type_, boolean] if manner == "overflowing" else type_
        define(module, name, result, [type_, type_], lambda b, x, y, name=name: getattr(b, name)(x, y))
    library, samples = lowtide.jit(module), [least, most, 0, 1, 3, wrap(-1), wrap(-2), 1 << bits // 2]
    for name, model in expected.items():
        for arguments in itertools.product(samples, repeat=model.__code__.co_argcount):
            assert library[name](*arguments) == model(*arguments), (name, arguments)
    for kind, x, y in itertools.product(("add", "sub", "mul"), samples, samples):
        exact = getattr(operator, kind)(x, y)
        assert library[f"overflowing_{kind}"](x, y) == (wrap(exact), wrap(exact) != exact)
        assert library[f"saturating_{kind}"](x, y) == max(least, min(exact, most))
        if wrap(exact) == exact:
            assert library[f"checked_{kind}"](x, y) == exact
        else:
            pytest.raises(OverflowError, library[f"checked_{kind}"], x, y).match(f"overflows {type_}")


@LEVELS
@pytest.mark.parametrize("type_", [i8, u8], ids=str)
def test_a_step_that_is_known_at_run_time(type_, level: int) -> None:
    def indices(b, start, stop, step, out):
        count = b.var(0)
        with b.for_range(start, stop, step) as i:
            out[count] = i.to(i64)
            count += 1
        return count

    function, out = compiled(i64, [type_] * 3 + [Array[i64]], indices, level), numpy.zeros(256, "i8")
    samples = [-128, -127, -1, 0, 1, 5, 127] if type_.signed else [0, 1, 5, 128, 255]
    for start, stop, step in itertools.product(samples, samples, filter(None, samples)):
        assert out[: function(start, stop, step, out)].tolist() == list(range(start, stop, step))
    pytest.raises(ValueError, function, 0, 1, 0, out).match("the step of a range is zero")


def test_several_results() -> None:
    module = lowtide.Module()

    @module.function
    def split(b, x: i64) -> tuple[i64, tuple[f64, boolean]]:
        b.ret(x // 2, (x.to(f64), x % 2 == 1))

    @module.function
    def join(b, x: i64) -> i64:
        cell = b.var(split.type.result)
        cell.address.to(Pointer[tuple[i64, tuple[f64, boolean]]])[0] = split(x)
        half, rest = cell
        b.ret(2 * half + rest[-1].to(i64))

    library = lowtide.jit(module)
    assert (library.split(7), library.join(7)) == ((3, (7.0, True)), 7)


def test_print(capsys: pytest.CaptureFixture[str]) -> None:
    point, rng = Struct("Point", x=i32, y=f32), random.Random(1)

    def show(b, x, n):
        b.print("100%", x, n, n > 0, b.const((1, 0.1), point), b.const((1, 2), Vector[u8, 2]), (n, 5), sep="|", end="!")

    function = compiled(None, [f64, i64], show)
    numbers = [0.0, -0.0, 1e15, 1e16, 1e-4, 1e-5, 5e-324, math.inf, -math.inf, math.nan, 0.1 + 0.2, 1e23]
    for x in numbers + [rng.random() * 10 ** rng.randrange(-8, 20) for _ in range(100)]:
        function(x, -3)
        assert capsys.readouterr().out == f"100%|{x}|-3|False|Point(x=1, y=0.1)|[1, 2]|(-3, 5)!"


@LEVELS
def test_vectors(level: int) -> None:
    def compute(b, xs, out, scale):
        x = b.load(Vector[i32, 8], xs, 1)
        y = b.var(b.select(x > 2, x * scale, -x) // 3 + (x << 1) % 5)
        y[0], is_large = 99, b.var(x > 2)
        y.set(b.select(is_large, y, y))
        b.store(out, 0, b.shuffle(y, x, [8, *range(7)]))
        roots = b.floor(b.sqrt(abs(x).to(Vector[f64, 8])) + b.sin(x.to(Vector[f64, 8]) * 0))
        counts = b.popcount(b.saturating_add(x, 1))
        return b.reduce("+", roots), b.reduce("max", counts), b.mask_bits(x < 0), b.any(x == 7), b.all(x != 7)

    function = compiled(tuple[f64, i32, u64, boolean, boolean], [Array[i32], Array[i32], i32], compute, level)
    xs, out = numpy.array([0, 1, -9, 7, 16, -2, 3, 25, 2], "i4"), numpy.zeros(8, "i4")
    assert function(xs, out, -5) == (18.0, 32, 0b10010, True, False)
    x = xs[1:]
    assert out.tolist() == [1, 99, *(numpy.where(x > 2, x * -5, -x) // 3 + (x << 1) % 5)[1:7]]
    pytest.raises(IndexError, function, xs[:8], out, 1).match("the index 8 is outside")


def test_reassociation_lets_a_sum_use_vectors() -> None:
    def total(b, xs):
        s = b.var(0.0)
        with b.reassociate(), b.for_range(xs.length) as i:
            s += xs[i]
        return s

    function = compiled(f64, [Array[f64]], total)
    assert function(numpy.arange(1000.0)) == 499500
    assert " x double>" in function.ir()


def test_atomics() -> None:
    module = lowtide.Module()

    @module.function
    def count(b, cells: Pointer[i64], total: Pointer[f64]):
        with b.for_range(20_000) as i:
            b.atomic_update(cells, "+", 1)
            b.atomic_update(cells + 1, "max", i)
            b.atomic_update(total, "+", 0.5)
            with b.while_(lambda: ~b.compare_exchange(cells + 2, 0, 1)[1]):
                b.fence(order="acquire")
            cells[3] += b.atomic_exchange(cells + 2, 2) + b.atomic_load(cells + 2, order="relaxed")
            b.atomic_store(cells + 2, 0, order="release")

    function, cells, total = lowtide.jit(module, release_gil=True).count, numpy.zeros(4, "i8"), array.array("d", [0])
    threads = [threading.Thread(target=function, args=(cells, total)) for _ in range(2)]
    for step in threading.Thread.start, threading.Thread.join:
        list(map(step, threads))
    assert (cells.tolist(), total[0]) == ([40_000, 19_999, 0, 120_000], 20_000)


@LEVELS
def test_unions(level: int) -> None:
    module, bits = lowtide.Module(), Union("Bits", number=f64, word=u64, halves=Array[u32, 2])
    tagged = module.variable("tagged", Struct("Tagged", tag=u8, payload=bits), initial=(1, {"number": 2.0}))

    @module.function
    def f(b, x: f64) -> tuple[u64, u32, u64]:
        cell = b.var({"number": x}, bits)
        b.ret(cell.get().word, cell.halves[1], tagged.payload.word)

    library = lowtide.jit(module, level=level)
    assert library.f(1.0) == (0x3FF << 52, 0x3FF << 20, 1 << 62)
    assert library.tagged.payload.word == 1 << 62
    assert (bits.size, bits.offset("word")) == (8, 0)


MISTAKES = {
    "b.sin(n)": "the operand of `sin` must be f64, not i64",
    "b.popcount(x)": "`popcount` takes integers, not f64",
    "b.checked_add(n, x)": "must be i64, not f64",
    "b.atomic_load(n)": "takes a pointer to a number",
    "b.atomic_load(p, order='release')": "the order of `atomic_load` is one of",
    "b.atomic_update(p, '*', 1)": "`atomic_update` takes one of",
    "b.load(Vector[f32, 4], p, 0)": "`load` cannot take",
    "b.const(1, Vector[i64, 4])[n]": "is chosen by a Python int",
    "b.const(1, Vector[i64, 4]) // n": "only by a positive Python int",
    "b.const(1, Vector[i64, 4]) + x": "must be Vector[i64, 4], not f64",
    "b.reduce('-', b.const(1, Vector[i64, 4]))": "a reduction's operator is one of",
    "b.print(n.to(i128))": "`print` cannot take i128",
    "Vector[f32, 3]": "a power of two",
    "Struct('S', v=Vector[f32, 4])": "cannot be Vector[f32, 4]",
    "lowtide.Signature(None, [Struct('S', u=Union('U', x=i64))])": "pass a pointer",
    "b.const({}, Union('U', x=i64))": "a dict of one field",
}


@pytest.mark.parametrize(("code", "message"), MISTAKES.items())
def test_mistakes(code: str, message: str) -> None:
    with pytest.raises(lowtide.Error) as caught:
        compiled(None, [i64, f64, Pointer[i64]], lambda b, n, x, p: eval(code, globals() | locals()))
    assert message in str(caught.value)


@LEVELS
def test_local_arrays(level: int) -> None:
    def total(b, turns, n):
        result = b.var(0)
        with b.for_range(turns) as turn, b.local_array(i64, n) as xs:
            xs[n - 1] += turn
            result += xs[n - 1] + xs[0]
            with b.if_(turn % 2 == 0):
                b.continue_()
        return result

    function = compiled(i64, [i64, i64], total, level)
    assert function(1000, 10_000) == 499_500  # more than the stack holds, unless each is freed
    pytest.raises(ValueError, function, 1, -1).match("a local array cannot have the length -1")
    pytest.raises(RecursionError, function, 1, 1 << 33)


def test_a_local_array_ends_with_its_statement() -> None:
    def escape(b):
        with b.local_array(i64, 2) as xs:
            pass
        return xs[0]

    pytest.raises(lowtide.Error, compiled, i64, [], escape).match("not computed on every path")


@pytest.mark.parametrize("new_module", [lowtide.Module, lowtide.cmm.Module])
@pytest.mark.parametrize("hint", ["likely", "unlikely"])
def test_a_hint_puts_the_usual_path_first(new_module, hint: str) -> None:
    module = new_module()
    declare = getattr(module, "foreign", module.declare)
    first, second = declare("getpid", i32), declare("getppid", i32)
    with module.define(module.declare("f", i32, [i64])) as b:
        with b.if_(getattr(b, hint)(b.parameters[0] > 5)):
            b.ret(first() + 1)
        b.ret(second() + 2)
    text = module.assembly()
    assert (text.index("getpid") < text.index("getppid")) == (hint == "likely")


ON_ANY_LANES = ["x + y", "x * y", "-x", "abs(x)", "b.min(x, y)", "b.select(x < y, x, y)", "b.select(~(x == y), 1, x)"]
ON_FLOATS = ["x / y", "b.fma(x, y, x)", "b.round(x / 4)", "b.copysign(x, y)", "b.exp(x / 64)", "b.hypot(x, y)"]
ON_INTEGERS = [
    *("x >> y", "~x // 7", "x % 8", "b.rotate_right(x, y)", "b.swap_bytes(x)", "b.leading_zeros(x)"),
    *("b.saturating_sub(x, y)", "b.saturating_mul(x, y)", "b.select(b.overflowing_mul(x, y)[1], x, y)"),
]


@pytest.mark.parametrize("type_", [Vector[i8, 8], Vector[u64, 2], Vector[f32, 4]], ids=str)
def test_vectors_agree_with_their_lanes_on_each_target(toolchain: Toolchain, type_) -> None:
    module, lane, rng = lowtide.Module(), type_.element, random.Random(0)
    samples = [-99, -2.5, 1, 77] if lane is f32 else [lane._least, lane._most, 0, 1, 3, 100]
    inputs = [module.variable(name, Array[lane, 16], initial=rng.choices(samples, k=16)) for name in "xy"]
    with module.define(module.declare("main", i32, [i32])) as b, b.local_array(lane, 16 * b.parameters[0]) as out:
        for formula in ON_ANY_LANES + (ON_FLOATS if lane is f32 else ON_INTEGERS):
            compute = eval(f"lambda b, x, y: {formula}")
            b.store(out, 0, compute(b, *(b.load(type_, each, 0) for each in inputs)))
            with b.for_range(type_.length) as i, b.if_(out[i] != compute(b, *(each[i] for each in inputs))):
                b.print(formula, "differs in lane", i)
        b.atomic_store(out.data, 5)
        b.print(b.atomic_update(out.data, "max", 7).to(i64), out[0].to(i64), b.const(0.5, f64))
        b.ret(0)
    code = toolchain.file(".o", lowtide.compile(module, target=toolchain.target))
    assert toolchain.run(toolchain.link(code)) == "5 7 0.5\n"
    run_tool("llvm-as-19", toolchain.file(".ll", module.ir(target=toolchain.target)))
