"""A loop that is given an interior computes, and fails, just as Python does."""

import random

import pytest

import lowtide
from lowtide import Array, i64
from tests.toolchain import seeds

numpy = pytest.importorskip("numpy")


def is_split(function, *arguments) -> bool:
    """Whether the function's code is another once it has been given no interior."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("lowtide.builder.unit.Body.may_split_loops", False)
        whole = lowtide.native(function).ir(*arguments)
    return lowtide.native(function).ir(*arguments) != whole


def random_stencil(seed: int) -> str:
    r = random.Random(seed)
    window = r.choice(["", "", "range(-1, 2)", "(2, -1, 0)", "range(-k, k + 1)", "range(k, -1, -1)"])

    def place(index: str) -> str:
        return index + r.choice(["", " + 1", " - 1", " - 2", " + 3", " + k", *[" + d", " - d"] * 2 * bool(window)])

    def element() -> str:
        x, y = place("j"), r.choice(["i", "i", "i - 1", f"({place('i')}) % n", f"max({place('i')}, 0)"])
        tests = [f"0 <= {x} < m", f"{x} >= 0 and {x} < k", f"{x} > 0 and j != m - 1", f"not ({x} < 0 or {x} >= m)"]
        columns = [f"({x}) % m", f"({x} + m) % m", f"min(max({x}, 0), m - 1)", f"abs({x}) % m", x, f"({x}) % k"]
        return r.choice([f"a[{y}, {r.choice(columns)}]", f"(a[{y}, {x}] if {r.choice(tests)} else 7)"])

    steps = [f"s += {element()} * {r.randint(1, 9)}" for _ in range(r.randint(1, 2))]
    if r.random() < 0.4:
        below, above = r.choice([("0", "m - 1"), ("x + m", "x - m"), ("-x", "2 * m - 2 - x")])
        steps += [f"x = {place('j')}", f"if x < 0: x = {below}", f"{r.choice(['if', 'elif'])} x >= m: x = {above}"]
        steps.append("s += a[i, x] + x")
    steps.append(r.choice(["pass", "if j == 0: continue", "if s == 40: break", "if j == m - 2 and s > 50: return -j"]))
    body = [f"for d in {window}:", *(f" {step}" for step in steps)] if window else steps
    lines = ["for i in range(n):", f" for j in range({r.choice(['m', 'm', '1, m', 'k, m', 'o.shape[1]'])}):", "  s = 0"]
    lines += [*(f"  {line}" for line in body), "  o[i, j] = s", "  t += s"]
    return "\n ".join(["def f(a, o, k):", "n, m = a.shape", "t = 0", *lines, "return t"])


def outcome(function, a, width: int, k: int) -> object:
    out = numpy.zeros((len(a), width), int)
    try:
        result = function(a, out, k)
    except (IndexError, ZeroDivisionError) as error:
        result = isinstance(error, IndexError)
    return result, out.tolist()


@pytest.mark.parametrize("seed", seeds(10))
def test_random_stencils_agree_with_python(seed: int) -> None:
    source, scope = random_stencil(seed), {}
    exec(source, scope)
    native, numbers = lowtide.native(scope["f"]), numpy.random.default_rng(seed)
    for rows, columns, spare in (1, 1, 0), (2, 2, 0), (3, 5, 0), (4, 41, 0), (4, 41, -1), (3, 19, 2):
        a = numbers.integers(0, 9, (rows, columns))
        for k in -1, 0, 1, 2, 19, 41, *([] if "range(k" in source or "-k" in source else [1 << 41, -1 << 62]):
            assert outcome(native, a, columns + spare, k) == outcome(scope["f"], a, columns + spare, k), source


def periodic(a, out):
    for i in lowtide.parallel_range(len(a)):
        out[i] = a[i - 1] + a[(i + 2) % len(a)]


def rows(a, out):
    for i in lowtide.parallel_range(len(a)):
        for j in range(a.shape[1]):
            out[i, j] = a[i - 1, max(j - 1, 0)]


@pytest.mark.parametrize(("function", "shape"), [(periodic, 3000), (rows, (9, 50))])
def test_parallel_loops_have_interiors(function, shape) -> None:
    a = numpy.random.default_rng(0).random(shape)
    out, expected = numpy.zeros(shape), numpy.zeros(shape)
    lowtide.native(function)(a, out)
    function(a, expected)
    assert (out == expected).all() and is_split(function, a, out)


def pairs(a):
    for i in range(len(a)):
        for j in range(len(a)):
            if i != j and j > i - 1:
                a[i] += a[j]


def cyclic(a):
    for i in range(1, len(a)):
        a[i] = a[i % 3] + a[i - 1] * (i < len(a) // 2)


@pytest.mark.parametrize("function", [pairs, cyclic])
def test_tests_that_are_not_for_an_edge_are_left(function) -> None:
    assert not is_split(function, numpy.ones(3))


def test_the_builders_loops_have_interiors() -> None:
    module = lowtide.Module()

    @module.function
    def smooth(b, xs: Array[i64], out: Array[i64]):
        with b.for_range(xs.length) as i:
            s = b.var(xs[(i + 1) % xs.length] + xs[b.max(i - 2, 0)])
            with b.if_(b.all(i > 0, lambda: i < xs.length - 1)):
                s += xs[i - 1]
            out[i] = s

    xs, out = numpy.arange(70) ** 2, numpy.zeros(70, int)
    lowtide.jit(module).smooth(xs, out)
    assert out.tolist() == [xs[(i + 1) % 70] + xs[max(i - 2, 0)] + xs[i - 1] * (0 < i < 69) for i in range(70)]
    assert module.ir().count("srem") == 1 and module.ir().count("store i64") > 8
