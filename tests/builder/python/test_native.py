"""What `lowtide.native` takes, what it means, and what it refuses."""

import array
import inspect
import itertools
import math
import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pytest

import lowtide
from lowtide import Array, Const, NDArray, Struct, f64, i32, i64, native, parallel_range
from tests.builder.python.notebook import check, outcomes, run_cell
from tests.builder.test_arrays import python_calls

TABLE = np.array([[1, 2], [3, 4]], "int16").T
STEPS = ((0, 1), (1, 0), (-1, -1))


class Point(NamedTuple):
    x: float
    y: float


def expression(text: str, parameters: str = "x, y") -> Any:
    return run_cell(f"@native\ndef f({parameters}):\n    return {text}\n")["f"]


@native
def total(xs, start=0, *, scale=1):
    """Add up an array."""
    for x in xs:
        start += x * scale
    return start


def test_it_acts_as_the_function_does() -> None:
    xs = np.arange(5)
    assert (total(xs), total(xs, 0.5), total(scale=2, xs=xs), total(xs[::2], start=1)) == (10, 10.5, 20, 7)
    assert str(inspect.signature(total)) == "(xs, start=0, *, scale=1)" and total.__doc__ == "Add up an array."
    assert pickle.loads(pickle.dumps(total)) is total
    assert "define" in total.ir(xs) and "ret" in total.assembly(xs)
    with pytest.raises(TypeError, match=r"total\(\) takes from 1 to 2 positional"):
        total(xs, 0, 1)


@pytest.mark.parametrize("xs", [b"\xff\xff", bytearray(b"\xff\xff"), array.array("f", [0.1, 2]), np.full(2, 255, "u1")])
def test_only_numpys_elements_are_numpys_numbers(xs: Any) -> None:
    check(total, xs)


def test_each_set_of_types_has_a_version_that_python_takes_no_part_in() -> None:
    twice = expression("x[0] + x[0], y + y")
    cases = [(np.array([100], "i1"), 1), (np.array([100.5]), True), (np.ones(4)[::2], np.True_), ((1, 2.0), 1j)]
    for case in cases * 2:
        check(twice, *case)
    assert [python_calls(twice, *case) for case in cases] == [0] * len(cases)


@pytest.mark.parametrize(
    ("text", "xs", "ys"),
    [
        ("x // y, x % y, x / y", [-7, 7, 0], [2, -2, -1, 0]),
        ("x // y, x % y, divmod(x, y)", [-7.5, 6.0, -0.0, math.inf], [2.0, -2.0, 0.1, 0.0, math.inf]),
        ("x // y, x / y", [np.float32(1), np.float32(0)], [0.0, 0.1]),
        ("x // y, x % y, -x, abs(x)", [np.int64(-(2**63))], [-1]),
        ("x >> y, (x << y) & 255", [-5, 5], [1, 63, 64, 200, -1]),
        ("x >> y, x << y", [np.int8(-5)], [np.int8(n) for n in (1, 8, -1)]),
        ("x ** y, x ** 2, y ** -1", [-2, 3], [0, 5]),
        ("x ** y", [-8.0, 0.0, 1e200], [2.0, -1.0]),
        ("x + y, x < y, x == y", [np.uint8(200)], [100, 300, -1]),
        ("x < y, x + y", [np.uint64(2**63 + 1)], [np.int64(-1), np.int64(2**63 - 1)]),
        ("x + y, x * y, ~x, x & y", [np.True_], [np.True_, np.False_]),
        ("x * y, x == y, x + 1j", [np.float32(0.1)], [0.1, np.float64(0.1), np.int16(3), np.int32(3)]),
        ("min(x, y), max((x, y)), np.minimum(x, y), np.fmax(x, y)", [math.nan, 1.0], [math.nan, 2.0]),
        ("int(x), round(x), math.floor(x), math.ceil(y)", [2.5, -3.5, math.nan, math.inf], [-0.5]),
        ("math.sqrt(x), math.log2(y), math.log(y, 2), math.pow(x, 3)", [4.0, -1.0], [8, 0]),
        ("math.exp(x) > 1, math.sin(y) < 2", [709.7, 709.8, math.inf], [1.0, math.inf]),
        ("math.gcd(x, y), math.isqrt(x)", [0, 36, 2**62 - 1, 2**63 - 1, -4], [0, -24]),
        ("x * y, x / y, abs(x), x ** 2, x.conjugate(), y.imag", [3 + 4j], [2j, 0j]),
        ("x or y, x and y, not x, 0 < x < y, (x, 1) == (y, 1), x < 10**99", [0, 1], [0, 1, 2]),
        ("x if y else -1, (x if y > 1 else 0) ^ 1", [np.uint64(2**63 + 1)], [0, 1, 2]),
        ("(x if y > 0 else y) * 2", [np.int32(2**30)], [np.int64(1), np.int64(-(2**40))]),
        ("x + (y if y else 1)", [np.uint8(1)], [0, 300]),
        ("np.clip(x, 0, y)", [-1, 5, np.float32(0.1)], [2]),
        ("np.uint8(x), np.int8(np.int64(y))", [255, 256], [200]),
        ("x[y], x[-1], x[y:][::-1][0], len(x[:y])", [np.arange(3)], [-4, -3, 2, 3]),
        ("x // 10, x % 10, x // 7, x % 1", [-(2**63), -11, -10, -1, 0, 2**63 - 1, np.int8(-128), np.int32(-7)], [0]),
        ("x[-1 - abs(y)], x[~abs(y)], x[-abs(y)], x[-(abs(y) + 1) + 1]", [np.arange(3)], [0, 2, 3]),
        ("round(x, 2), round(x, ndigits=0), round(y, 1)", [2.675, 0.125, -0.005, 1e300, np.float64(2.675)], [7, 0.25]),
        ("pow(x, y, 2**61 - 1), pow(x, y, 1), x.bit_length(), x.bit_count()", [0, -3, 2**62], [0, 10**18]),
        ("math.comb(x, y), math.perm(x, y % 4), math.lcm(x, y, 4), math.factorial(x % 21)", [0, 20, 66, -1], [0, 33]),
        ("math.frexp(x), math.modf(x), x.is_integer(), math.nextafter(x, 0)", [-2.5, -3.0, 0.0, math.inf], [0]),
        ("math.ldexp(x, y), math.remainder(x, 2), math.dist((x, 0), (0, 0))", [-2.5, 3.0], [-(2**40), 3, 2**40]),
        ("math.isclose(x, y), math.isclose(x, y, rel_tol=0.1), np.isclose(x, y)", [1.0, math.inf], [1.05, math.inf]),
        ("np.fmod(x, y), np.gcd(x, y), np.lcm(x, y), np.divmod(x, y)", [np.int8(-12), np.uint8(200), 0], [8]),
        ("np.where(x, x, y), np.signbit(x), np.heaviside(x, y), np.round(x, 1)", [-0.0, np.float32(0.25)], [0.3]),
        ("np.ldexp(x, y), np.nextafter(x, y), np.reciprocal(x), x.item()", [np.float32(0.1), np.float64(0)], [3]),
        ("x ** y", [1j, 1 + 1j, 0j], [0, 3, -2, 2.0]),
        ("sum(x), sum(x, y), any(x), all(x), y in x", [np.full(3, 200, "u1"), np.ones(0), b"\2a", (2, 0.5)], [2]),
        (
            "min(x), max(x), math.prod(x)",
            [np.array([1, math.nan, 3], "f4"), np.ones(0, int), np.ones(2) > 0],
            [0],
        ),
        (
            "x[..., 1][0], x.transpose(1, 0)[2, 1], x.ravel()[4], np.iinfo(x.dtype).max",
            [np.eye(3, dtype="i2")],
            [0],
        ),
        ("x == None, y == None, x == ord('a'), len('ab') + int('3'), math.comb(5, 2)", [97], [None]),
        ("np.sqrt(x), np.round(y), np.arctan2(0, x), np.iinfo(np.int8).max", [np.int16(2)], [2.5]),
    ],
)
def test_operators_and_functions(text: str, xs: list[Any], ys: list[Any]) -> None:
    function = expression(text)
    for pair in itertools.product(xs, ys):
        check(function, *pair)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_remainders_of_floats_are_exact(dtype: str) -> None:
    @native
    def f(xs, ys):
        for i in range(len(xs)):
            xs[i] %= ys[i]

    random = np.random.default_rng(1)
    ys = (random.normal(size=2000) * 2.0 ** random.integers(-60, 60, 2000)).astype(dtype)
    multiples = ys * np.round(2.0 ** random.uniform(-1, 60, 2000)).astype(dtype)
    for xs in multiples, np.nextafter(multiples, 0), ys[::-1].copy():
        check(f, xs, ys)


def test_maths_functions_are_close_to_pythons() -> None:
    names = "exp expm1 log log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh atanh erf gamma cbrt radians"
    function = expression(", ".join(f"math.{name}(x)" for name in names.split()) + ", math.hypot(x, y, 1), x ** y")
    assert function(0.3, 1.7) == pytest.approx(function.__wrapped__(0.3, 1.7), rel=1e-15)


@pytest.mark.parametrize("z", [0.3 - 1.7j, np.complex64(-2 + 0.5j)])
def test_complex_functions_are_close_to_pythons(z: complex) -> None:
    calls = [f"cmath.{name}(x)" for name in "sqrt exp log sin tanh acos phase".split()]
    calls += [f"np.{name}(x)" for name in "sqrt exp log cos arcsinh angle".split()]
    function = expression(", ".join([*calls, "cmath.rect(*cmath.polar(x)), x ** y, np.logaddexp(y, 1)"]))
    assert function(z, 0.5) == pytest.approx(function.__wrapped__(z, 0.5), rel=1e-14 if type(z) is complex else 1e-6)
    for value in 0j, 1000 + 1j:
        check(expression("cmath.log(x) != 0, cmath.exp(x)", "x"), value)


def test_an_integer_that_is_too_large_for_a_count_raises() -> None:
    for text in "math.factorial(x)", "math.comb(4 * x, 2 * x)", "math.lcm(2**62, x)":
        with pytest.raises(OverflowError):
            expression(text, "x")(21)


@pytest.mark.parametrize(
    "statement",
    [
        *("a[0] = a[2]", "a[1:] = a[:-1]", "a[:, 0] = a[::-1, 1]", "a[:] = a.T", "a[...] = a[1]", "a[0] = a[1, :2]"),
        *("a[1] = 7, a[1, 0], 2.5", "a[:] = 1, 2", "a[:0] = a[3:]", "a[1].fill(2.5)", "a[:2, :2] = (1, 2), (3, 4)"),
    ],
)
def test_a_slice_is_assigned_as_if_its_source_were_copied_first(statement: str) -> None:
    check(run_cell(f"@native\ndef f(a):\n    {statement}\n")["f"], np.arange(9).reshape(3, 3))


def test_the_neighbours_on_a_periodic_grid_need_no_division() -> None:
    @native
    def f(xs, out):
        n = len(xs)
        for i in range(n):
            out[i] = xs[(i + 1) % n] - 2 * xs[(i - 1) % n]

    for length in 0, 1, 5:
        check(f, np.arange(length) ** 2, np.zeros(length))
    assert "rem " not in f.ir(np.arange(3), np.zeros(3))


def test_a_recurrence_stops_at_the_index_that_is_outside() -> None:
    @native
    def f(xs, ys, shift):
        for i in range(1, len(xs)):
            ys[i + shift] = xs[i] + 0.5 * ys[i + shift - 1]
        for i in range(len(xs) - 2, -1, -1):
            ys[i] -= xs[i] * ys[i + 1]

    for length, shift in itertools.product([0, 1, 2, 9, 10], [0, 1, -2]):
        check(f, np.arange(length) * 0.5, np.ones(9), shift)


def test_print(capsys: pytest.CaptureFixture[str]) -> None:
    function = expression("print(x, (y, 'a'), sep='|', end='.')")
    function(1, 0.1), function.__wrapped__(1, 0.1)
    assert capsys.readouterr().out == "1|(0.1, 'a')." * 2


def test_a_call_of_a_sessions_function_follows_a_change_of_its_type() -> None:
    session = lowtide.Session()
    names = run_cell("@native\ndef f(x):\n    return x + k()\n")
    for type_, value in ("i64", 1), ("i64", 5), ("double", 2.5):
        names["k"] = session.add(f"define {type_} @k() {{\n ret {type_} {value}\n}}").k
        assert names["f"](1) == 1 + value


def test_a_number_stays_pythons_until_it_meets_numpys() -> None:
    @native
    def largest_less_one(xs):
        best = 0
        for x in xs:
            best = max(best, x)
        return best - 1

    @native
    def mean(xs, low):
        s = low
        for x in xs:
            s += x
        return s, s / len(xs), max(np.sqrt(s * 3), 0.3) * xs[0]

    for xs in [0, 0], [0, 200]:
        check(largest_less_one, np.array(xs, "u1"))
    for xs in [], [0.1, 0.2]:
        check(mean, np.array(xs, "f4"), 0.1)


def test_control_flow() -> None:
    @native
    def search(grid, wanted):
        for i, row in enumerate(grid):
            for j in reversed(range(len(row))):
                if row[j] == wanted:
                    break
                if row[j] < 0:
                    return -1, -1
            else:
                continue
            found = i, j
            break
        while (wanted := wanted // 2) > 2:
            for di, dj in STEPS:
                grid[di, dj] += TABLE[di, dj]
        return found

    for wanted in 1, 7, 11, 99:
        check(search, np.arange(12).reshape(3, 4), wanted)
        check(search, np.arange(-1, 11).reshape(3, 4).T, wanted)


def test_a_loop_whose_indices_may_count_from_the_end_is_vectorised() -> None:
    @native
    def shift(xs, out, by):
        for i in range(len(out)):
            out[i] = xs[i + by] * 2

    xs = np.arange(200.0)
    for by in 0, 30, -1, -100, -200, 51, -201:
        check(shift, xs, np.zeros(150), by)
    assert " x double>" in shift.ir(xs, xs, 0)


@native
def is_even(n):
    return True if n == 0 else is_odd(n - 1)


@native
def is_odd(n):
    return n != 0 and is_even(n - 1)


def test_calls_and_recursion() -> None:
    module = lowtide.Module()

    @module.function
    def first_and(b, xs: Array[Const[f64]], n: i32) -> tuple[f64, i32]:
        b.ret(xs[0], n + 1)

    compiled = lowtide.jit(module).first_and

    @native
    def harmonic(n):
        return 1 / n + harmonic(n - 1) if n else 0

    @native
    def apply(f, xs, weights=None):
        x, n = first_and(xs[1:], 2)
        return f(n), x if weights is None else x * weights[0], compiled(xs, 7)[1], total(xs, scale=2), is_even(int(n))

    assert apply(harmonic, np.arange(3.0)) == (pytest.approx(11 / 6), 1, 8, 6, False)
    assert apply(abs, np.arange(3.0), (5,))[:2] == (3, 5)
    with pytest.raises(RecursionError):
        harmonic(-1.5)


def test_structs_records_and_times() -> None:
    @native
    def step(rows, origin):
        for row in rows:
            row["at"][0] += origin.x
            row["when"] += 1
        rows[0] = rows[-1]
        return Point(y=rows["at"][0, 0], x=len(rows[rows[0]["flag"] * 1 :]))

    rows = np.zeros(3, [("flag", "?"), ("name", "S3"), ("at", "f8", 2), ("when", "M8[s]")])
    rows["flag"][2] = True
    check(step, rows, Point(1.5, 2.0))
    assert type(step(rows, Point(1.5, 2.0))) is Point and python_calls(step, rows, Point(0.5, 0.5)) == 0
    assert expression("x['at'][0]", "x")(rows[0]) == rows[0]["at"][0]
    gap, days = expression("x[1] - y"), np.array(["2020-01-01", "2020-01-05"], "M8[D]")
    assert gap(days, days[0]) == 4
    with pytest.raises(TypeError, match="one unit"):
        gap(days, days[0].astype("M8[s]"))


def test_an_array_that_is_returned_is_a_view() -> None:
    xs = np.arange(6.0)
    same, part = expression("x, x.reshape(-1, y).T[1]")(xs, 2)
    part[0] = 9
    assert same is xs and part.tolist() == [9, 3, 5] and xs[1] == 9


def test_annotations_convert_and_refuse() -> None:
    Pair = Struct("Pair", a=i32, b=f64)

    @native
    def f(x: float, n: np.uint8, pair: Pair, xs: NDArray[i64, 1], other: np.ndarray) -> tuple[float, int]:
        return n + n, pair.a + xs[0] + len(other) + int(x / 2)

    result = f(3, 200, (1, 2), np.ones(1, int), np.ones(2))
    assert result == (144, 5) and list(map(type, result)) == [float, int]
    with pytest.raises(OverflowError):
        f(3, 300, (1, 2), np.ones(1, int), np.ones(2))
    with pytest.raises(TypeError, match="'xs' of f must be NDArray"):
        f(3, 3, (1, 2), np.ones(1), np.ones(2))


def test_raise_and_assert() -> None:
    class Custom(Exception):
        pass

    @native
    def f(x, y):
        assert x != 0, "zero"
        if x < 0:
            raise Custom(f"{x} and {y:.1f}", 7)
        raise KeyError

    for x, kind, arguments in (0, AssertionError, ("zero",)), (-3, Custom, ("-3 and 0.2", 7)), (1, KeyError, ()):
        with pytest.raises(kind) as caught:
            f(x, 0.25)
        assert caught.value.args == arguments and __file__ in caught.value.__notes__[0]
    with pytest.raises(IndexError, match=r":3: in 'f': the index -4 is outside an array of length 3"):
        expression("x[y]")(np.ones(3), -4)
    with pytest.raises(ZeroDivisionError):
        expression("x // y")(np.int32(1), 0)


def test_a_notebook_may_change_a_constant_or_a_callee() -> None:
    names = run_cell("N = 2\n@native\ndef g(x):\n    return x * N\n@native\ndef f(x):\n    return g(x) + 1\n")
    assert names["f"](5) == names["f"](5) == 11
    assert run_cell("N = 3", names)["f"](5) == 16
    assert run_cell("@native\ndef g(x):\n    return -x\n", names)["f"](5) == -4


def test_parallel_loops() -> None:
    @native
    def f(xs, out):
        count, least = 0, math.inf
        for i in parallel_range(len(xs)):
            x = xs[i] * 2
            out[i] = x
            count += x > 9
            least = min(least, x)
        return count, least

    xs = np.arange(3000.0)[::-1]
    check(f, xs, np.zeros(3000))
    check(f, xs[:0], np.zeros(3))
    assert outcomes(f, xs, np.zeros(2999))[0][0] is IndexError


@pytest.mark.parametrize(
    ("start", "update", "dtype"),
    [
        ("-1", "s = max(s, x)", "u1"),
        ("1000", "s = max(s, x)", "u1"),
        ("1 << 60", "s = min(s, x)", "i4"),
        ("0", "s = max(s, x if x > 99 else 300)", "u1"),
        ("0.1", "s = min(s, x)", "f4"),
        ("math.nan", "s = max(s, x)", "f8"),
        ("np.float32(1)", "s = x + s - 1", "f8"),
        ("0", "s = s + x * 1j", "c16"),
        ("np.False_", "s += x > 99", "i8"),
    ],
)
def test_a_parallel_loop_gives_what_a_serial_one_does(start: str, update: str, dtype: str) -> None:
    text = f"@native\ndef f(xs):\n s = {start}\n for i in parallel_range(len(xs)):\n  x = xs[i]\n  {update}\n return s"
    check(run_cell(f"from lowtide import parallel_range\n{text}")["f"], (np.arange(1000) % 101 + 5).astype(dtype))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return [x]", "a list is not supported"),
        ("return np.zeros(3)", "make the array outside"),
        ("return a + 1", "takes numbers, not a 1-dimensional array of float64"),
        ("return a.sum()", "method `sum`"),
        ("return a[0.5]", "an index must be an integer"),
        ("return a[0, 0]", "has 1 dimension"),
        ("a[:] = a.reshape(1, 2)", "cannot be assigned a 2-dimensional array"),
        ("return a.size()", "takes no parentheses"),
        ("return round(x, digits=2)", "the keyword `digits`"),
        ("for i in parallel_range(x): a[0] += i", "would lose updates"),
        ("return sum(v for v in a)", "a comprehension"),
        ("return missing", "'missing' is not defined"),
        ("return len(a, a)", "cannot take 2 arguments"),
        ("return x + 2**63", "this constant is too large"),
        ("return 1.0 + 2**2000", "this constant is too large"),
        ("return 'text'", "Python can be given numbers"),
        ("return a if x else 1", "on one path and int on another"),
        ("return (np.int32(x) if x else np.int16(x)) + 1", "numpy.int32 on one path and numpy.int16"),
        ("if x: return 1", "can reach its end"),
        ("if a: pass", "neither true nor false"),
        ("with a: pass", "`with` is not supported"),
        ("raise x", "an exception's class"),
        ("while x: x = (x,)", "on one path"),
        ("return f((x,), a)", "passes other types"),
        ("for i in __import__('lowtide').parallel_range(x): pass", "cannot be called"),
        ("for i in parallel_range(x): x += 1; a[i] = x", "outlasts a turn"),
        ("for i in parallel_range(x): break", "cannot leave a parallel loop"),
    ],
)
def test_the_rest_is_refused_at_its_line(body: str, message: str) -> None:
    function = run_cell(f"from lowtide import parallel_range\n@native\ndef f(x, a):\n    pass\n    {body}\n")["f"]
    with pytest.raises(lowtide.Error, match=f":5:.*{message}"):
        function(1, np.ones(2))


@pytest.mark.parametrize("value", [[1], {}, np.ones(1, "f2"), np.ones(1, ">i4"), np.ma.ones(1), np.array(1), 2**63])
def test_other_arguments_are_refused(value: Any) -> None:
    with pytest.raises(lowtide.Error, match="argument"):
        expression("0", "x")(value)


def test_a_read_only_array_is_never_written() -> None:
    function, xs = run_cell("@native\ndef f(a):\n    a[0] = 1\n")["f"], np.zeros(1)
    function(xs)
    xs.flags.writeable = False
    with pytest.raises(lowtide.Error, match="read-only"):
        function(xs)


@pytest.mark.parametrize("function", [len, lambda: 0, eval("lambda: 0")])
def test_only_a_def_with_source_is_taken(function: Callable[..., object]) -> None:
    with pytest.raises(lowtide.Error, match="`def` made"):
        native(function)


def test_a_function_is_read_to_its_end_however_it_is_laid_out() -> None:
    body = '  """a\nb"""\n  x += (\n1)\n# c\n\n  x += \\\n2\n  return x\n'
    assert run_cell(f"if True:\n @native(\n )\n def f(\n  x,\n ):\n{body} x = 9\n")["f"](1) == 4


def test_it_needs_neither_numpy_nor_a_file() -> None:
    script = (
        "import sys, lowtide\n@lowtide.native\ndef f(x: int) -> float:\n    print('half of', x)\n    return x / 2\n"
        "assert f(3) == 1.5 and 'numpy' not in sys.modules"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "half of 3\n"
    with pytest.raises(lowtide.Error, match="source of 'f' cannot be found"):
        exec(script.replace("half", "part"), {})
