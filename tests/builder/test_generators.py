"""Generators, and the loops over them."""

import array

import pytest

import lowtide
from lowtide import Array, Struct, f64, i64

Pair = Struct("Pair", index=i64, value=f64)


def with_upto():
    module = lowtide.Module()

    @module.generator
    def upto(b, n: i64) -> i64:
        with b.for_range(n) as i:
            b.yield_(i)

    return module, upto


@pytest.mark.parametrize("level", [0, 2])
def test_generators_nest_and_run_side_by_side(level: int) -> None:
    module, upto = with_upto()

    @module.generator
    def positive(b, xs: Array[f64]) -> Pair:
        with b.for_each(upto(xs.length)) as i:
            with b.if_(xs[i] == 99):
                b.ret()
            with b.if_(xs[i] > 0):
                b.yield_((i, xs[i]))

    @module.function
    def weigh(b, xs: Array[f64], most: i64) -> f64:
        total, ranks = b.var(0.0), upto(most)
        with b.for_each(positive(xs)) as pair:
            rank, found = b.next(ranks)
            with b.if_(~found):
                b.break_()
            total += pair.value * (10 * pair.index + rank).to(f64)
        b.ret(total)

    library, xs = lowtide.jit(module, level=level), array.array("d", [-1, 2, 0, 3, 99, 5])
    assert [library.weigh(xs, most) for most in (0, 1, 9)] == [0, 20, 20 + 3 * 31]


def test_one_that_has_thrown_or_finished_gives_nothing_more() -> None:
    module = lowtide.Module()

    @module.generator
    def once(b, fails: i64) -> i64:
        kept = b.var(Array[i64, 4])
        kept[fails] = 5
        b.yield_(1)
        with b.if_(fails != 0):
            b.throw(kept[fails] * 10)

    @module.function
    def drain(b, fails: i64) -> i64:
        total, values = b.var(0), once(fails)
        with b.for_range(5):
            with b.try_():
                total += b.next(values)[1].to(i64)
            with b.catch() as thrown:
                total += thrown
        b.ret(total)

    for library in lowtide.jit(module, level=0), lowtide.Session().add(module, lazy=True):
        assert [library.drain(0), library.drain(2)] == [1, 51]


def test_a_small_generator_leaves_no_call_and_no_frame() -> None:
    module, upto = with_upto()

    @module.function
    def total(b, n: i64) -> i64:
        s = b.var(1)
        with b.for_each(upto(n)) as i:
            s.set(s * 3 + i)
        b.ret(s)

    text = module.assembly(target="x86_64")
    assert "call" not in text
    assert "rsp" not in text
    assert lowtide.jit(module).total(3) == 32


def yields_in_a_local_array(b, n: i64) -> i64:
    with b.local_array(i64, n):
        b.yield_(1)


def yields_another_type(b, x: f64) -> i64:
    b.yield_(x)


def has_no_annotation(b):
    b.yield_(1)


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        (yields_in_a_local_array, "cannot be inside a `local_array`"),
        (yields_another_type, "f64"),
        (has_no_annotation, "the type that it yields"),
    ],
)
def test_mistakes_in_a_generator(recipe, message: str) -> None:
    with pytest.raises(lowtide.Error, match=message):
        lowtide.Module().generator(recipe)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda b, upto: b.yield_(1), "'f' is a function"),
        (lambda b, upto: b.next(upto), "takes what calling a generator gives"),
        (lambda b, upto: upto(), "takes 1 argument, not 0"),
        (lambda b, upto: list(upto(3)), "use `for_each`"),
        (lambda b, upto: with_upto()[1](3), "no function of its module is being built"),
    ],
)
def test_mistakes_in_using_one(use, message: str) -> None:
    module, upto = with_upto()
    with pytest.raises(lowtide.Error, match=message), module.define(module.declare("f", None)) as b:
        use(b, upto)
