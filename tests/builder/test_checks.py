"""The checks that both builders make by default: of indices, and of divisors."""

import array
import itertools
import random
import re
import signal
import subprocess

import pytest

import lowtide
from lowtide import Array, Const, Pointer, Struct, cmm, f64, i8, i32, i64, i128, u8, u32, u64

BOTH = pytest.mark.parametrize("new_module", [lowtide.Module, cmm.Module], ids=["plain", "collected"])
DIVISIONS = {
    "floor": lambda b, x, y: x // y,
    "modulo": lambda b, x, y: x % y,
    "quotient": lambda b, x, y: b.quotient(x, y),
    "remainder": lambda b, x, y: b.remainder(x, y),
}


def failure(kind: type, function, *arguments: object) -> lowtide.Failure:
    with pytest.raises(kind) as caught:
        function(*arguments)
    assert isinstance(caught.value, lowtide.Failure)
    return caught.value


@BOTH
@pytest.mark.parametrize("level", [0, 2])
def test_division(new_module, level: int) -> None:
    module, types = new_module(), [i8, i64, u32, *([i128] if new_module is lowtide.Module else [])]
    for type_ in types:
        for name, divide in DIVISIONS.items():
            with module.define(module.declare(f"{name} 100% {type_}", type_, [type_, type_])) as b:
                b.ret(divide(b, *b.parameters))
    library = lowtide.jit(module, level=level)
    for type_ in types:
        for name, divide in DIVISIONS.items():
            function, least = library[f"{name} 100% {type_}"], -(1 << type_.bits - 1)
            where = f"test_checks.py:{divide.__code__.co_firstlineno}: in '{function.name}'"
            assert str(failure(ZeroDivisionError, function, 7, 0)) == f"{where}: division by zero"
            assert function(7, 2) == (3 if name in ("floor", "quotient") else 1)
            if type_.signed and name in ("floor", "quotient"):
                assert str(failure(OverflowError, function, least, -1)).startswith(f"{where}: the least {type_}")
                assert function(least + 1, -1) == -least - 1 and function(least, 1) == least
            elif type_.signed:
                assert function(least, -1) == function(5, -1) == 0


@BOTH
def test_a_constant_divisor_is_checked_only_if_it_may_fail(new_module) -> None:
    module = new_module()

    @module.function
    def negate(b, x: i64) -> i64:
        b.at("sums.calc", 12)
        b.ret(x // -1)

    @module.function
    def never(b, x: i64) -> i64:
        b.ret(x % b.const(0, i64))

    @module.function
    def safe(b, x: i64, y: f64) -> f64:
        b.ret((x // 7 + x % -3).to(f64) / y)

    library = lowtide.jit(module)
    assert str(failure(OverflowError, library.negate, -(2**63))).startswith("sums.calc:12: in 'negate'")
    failure(ZeroDivisionError, library.never, 1)
    assert library.negate(5) == -5 and library.safe(21, 0.0) == float("inf") and "fail" not in library.safe.assembly()


def test_every_kind_of_array_is_checked() -> None:
    module, Row = lowtide.Module(), Struct("Row", cells=Array[i64, 3], after=i64)
    table, view = module.variable("table", Row, initial=((1, 2, 3), 4)), Struct("View", items=Array[i64])
    readers = {
        "parameter": lambda b, xs, i: xs[i],
        "variable": lambda b, xs, i: b.var(xs)[i],
        "field": lambda b, xs, i: b.var((xs,), view).items[i],
        "local": lambda b, xs, i: b.var((1, 2, 3), Array[i64, 3])[i],
        "value": lambda b, xs, i: b.const((1, 2, 3), Array[i64, 3])[i],
        "global": lambda b, xs, i: table.cells[i],
        "nested": lambda b, xs, i: b.var([(1, 2, 3), (4, 5, 6)], Array[Array[i64, 3], 2])[0][i],
        "narrow": lambda b, xs, i: xs[i.to(i8)],
    }
    for name, read in readers.items():
        with module.define(module.declare(name, i64, [Array[i64], i64])) as b:
            b.ret(read(b, *b.parameters))
    library, xs = lowtide.jit(module), array.array("q", [1, 2, 3])
    for name, read in readers.items():
        assert library[name](xs, 2) == 3
        for index in 3, -1:
            assert str(failure(IndexError, library[name], xs, index)) == (
                f"test_checks.py:{read.__code__.co_firstlineno}: in '{name}': "
                f"the index {index} is outside an array of length 3"
            )


def test_indices_of_any_type_and_the_address_of_the_end() -> None:
    module = lowtide.Module()

    @module.function
    def put(b, xs: Array[u8], unsigned: u64, wide: i128):
        xs[unsigned] = xs[wide] + xs[1]

    @module.function
    def distance(b, xs: Array[u8], i: i64) -> i64:
        b.ret(b.address_of(xs, i) - xs.data)

    library, memory = lowtide.jit(module), bytearray(b"\1\2\3\4")
    assert str(2**64 - 1) in str(failure(IndexError, library.put, memory, 2**64 - 1, 0))
    failure(IndexError, library.put, memory, 0, 2**64)
    failure(IndexError, library.put, memoryview(memory)[:1], 0, 0)
    failure(IndexError, library.put, memoryview(memory)[:3], 3, 0)
    failure(IndexError, library.distance, memory, 5)
    assert memory == b"\1\2\3\4" and library.distance(memory, 4) == 4


def test_a_collected_array_and_one_behind_a_pointer() -> None:
    module = cmm.Module()

    @module.function
    def read(b, xs: cmm.Array[i64], plain: Pointer[Array[i64, 2]], i: i64, j: i64) -> i64:
        with b.try_():
            b.ret(xs[i] + plain[0][j])
        with b.catch():
            b.ret(0)

    library, plain = lowtide.jit(module, gc_stress=True), array.array("q", [10, 20])
    address = plain.buffer_info()[0]
    error = failure(IndexError, library.read, [1], address, 1, 0)
    assert str(error) == "in 'read': an index is outside its array"
    assert re.fullmatch(r"at test_checks\.py:\d+", *error.__notes__)
    assert str(failure(IndexError, library.read, [1], address, 0, -7)).endswith("-7 is outside an array of length 2")
    assert library.read([1], address, 0, 1) == 21


def test_checks_can_be_turned_off_for_a_module_or_a_function() -> None:
    def read(b, xs: Array[i64], i: i64) -> i64:
        b.ret(xs[i] // i)

    module, unchecked = lowtide.Module(), lowtide.Module(checks=False)
    module.function(name="off", checks=False)(read)
    unchecked.function(name="inherited")(read)
    unchecked.function(name="on", checks=True)(read)
    library, xs = lowtide.jit([module, unchecked]), memoryview(array.array("q", [0, 0, 8]))[:1]
    assert library.off(xs, 2) == library.inherited(xs, 2) == 4
    failure(IndexError, library.on, xs, 2)
    collected = cmm.Module(checks=False)

    @collected.function
    def first(b, xs: cmm.Array[cmm.Object], i: i64) -> i64:
        b.ret(xs[i].to(cmm.Record("Box", value=i64)).value // i)

    assert "fail" not in collected.text()


@BOTH
def test_a_trap_is_a_failure(new_module) -> None:
    module = new_module(checks=False)
    with module.define(module.declare("stop", None)) as b:
        b.trap()
    assert "reached a trap" in str(failure(lowtide.Failure, lowtide.jit(module).stop))


def test_the_text_of_a_module_raises_too() -> None:
    module = lowtide.Module()

    @module.function
    def divide(b, x: i64, y: i64) -> i64:
        b.ret(x // y)

    library = lowtide.jit(str(module.ir()))
    failure(ZeroDivisionError, library.divide, 1, 0)
    assert list(library) == ["divide"]


LOOPS = {
    "up": lambda b, xs: (b.for_range(xs.length), lambda i: xs[i]),
    "from_one": lambda b, xs: (b.for_range(1, xs.length), lambda i: xs[i] - xs[i - 1]),
    "short_of_the_end": lambda b, xs: (b.for_range(xs.length - 1), lambda i: xs[i + 1] - xs[i]),
    "down": lambda b, xs: (b.for_range(xs.length - 1, -1, -1), lambda i: xs[i]),
    "in_steps": lambda b, xs: (b.for_range(0, xs.length, 3), lambda i: xs[i]),
    "mirrored": lambda b, xs: (b.for_range(xs.length), lambda i: xs[xs.length - 1 - i]),
    "at_most": lambda b, xs: (b.for_range(b.min(xs.length, 100)), lambda i: xs[i]),
    "narrow": lambda b, xs: (b.for_range(xs.length.to(i32)), lambda i: xs[i]),
    "half": lambda b, xs: (b.for_range(xs.length // 2), lambda i: xs[i] * xs[xs.length - 1 - i]),
    "dividing": lambda b, xs: (b.for_range(1, xs.length), lambda i: xs[i] // i),
    "variable": lambda b, xs: (b.for_range(b.var(xs).length), lambda i: b.var(xs)[i]),
    "unsigned": lambda b, xs: (b.for_range(xs.length.to(u64)), lambda i: xs[i]),
}


@pytest.mark.parametrize("loop", LOOPS)
@BOTH
def test_a_check_that_a_loops_bounds_imply_costs_nothing(new_module, loop: str) -> None:
    module = new_module()
    kind = Array[Const[i64]] if new_module is lowtide.Module else cmm.Array[i64]
    with module.define(module.declare("total", i64, [kind])) as b:
        total, (statement, term) = b.var(0), LOOPS[loop](b, *b.parameters)
        with statement as i:
            total += term(i)
        b.ret(total)
    optimised = lowtide.compile(module, emit="llvm" if new_module is lowtide.Module else "asm")
    assert not re.search(b"check_failed|fail_check", optimised)


def test_only_what_is_implied_is_removed() -> None:
    """Random nests, whose bounds and indices are near the ends of their arrays, against Python's own loops."""
    rng, module, nests = random.Random(0), lowtide.Module(), []
    ends = ["0", "0", "1", "-1", "n", "n", "n - 1", "n + 1", "m", "n // 2", "least(n, m)", "most(k, 0)", "n - k", "k"]
    for number in range(150):
        outer = [rng.choice(ends), rng.choice(ends), rng.choice(["1", "1", "-1", "2"])]
        inner = [rng.choice(["0", "i", "i + 1"]), rng.choice(["n", "i", "n - i", "-1"]), rng.choice(["1", "1", "-1"])]
        index = rng.choice(["i", "j", "j", "j + 1", "j - 1", "i + j", "i - j", "n - 1 - j", "n - i", "j + k"])
        nests.append((", ".join(outer), ", ".join(inner), index))
        with module.define(module.declare(f"f{number}", i64, [Array[i64], Array[i64], i64])) as b:
            (xs, ys, k), total = b.parameters, b.var(0)
            names = {"n": xs.length, "m": ys.length, "k": k, "least": b.min, "most": b.max}
            with b.for_range(*eval(nests[-1][0], names)) as names["i"]:
                with b.for_range(*eval(nests[-1][1], names)) as names["j"]:
                    total += xs[eval(index, names)]
            b.ret(total)
    library, memory = lowtide.jit(module, level=0), memoryview(array.array("q", [1] * 40))
    for (number, (outer, inner, index)), n, m, k in itertools.product(enumerate(nests), (0, 1, 4), (0, 6), (-1, 2)):
        names = {"n": n, "m": m, "k": k, "least": min, "most": max}
        indices = eval(f"[{index} for i in range({outer}) for j in range({inner})]", names)
        arguments = memory[20 : 20 + n], memory[:m], k
        if all(0 <= each < n for each in indices):
            assert library[f"f{number}"](*arguments) == len(indices)
        else:
            failure(IndexError, library[f"f{number}"], *arguments)


def test_a_loops_index_is_still_checked_after_the_loop() -> None:
    module = lowtide.Module()
    with module.define(module.declare("past", i64, [Array[i64]])) as b:
        [xs] = b.parameters
        with b.for_range(xs.length) as i, b.if_(xs[i] < 0):
            b.break_()
        b.ret(xs[i])
    past = lowtide.jit(module).past
    assert past(array.array("q", [1, -2])) == -2
    failure(IndexError, past, array.array("q", [1, 2]))


def test_an_object_file_prints_the_failure_and_aborts(toolchain) -> None:
    module = lowtide.Module()

    @module.function
    def main(b, count: i32) -> i32:
        b.at("50%.src", 3)
        b.ret(b.var((1, 2), Array[i32, 2])[count + 4])

    program = toolchain.link(toolchain.file(".o", lowtide.compile(module, target=toolchain.target)))
    result = subprocess.run([*toolchain.emulator, program], cwd=toolchain.folder, capture_output=True, text=True)
    assert result.returncode == -signal.SIGABRT
    assert result.stderr.startswith("50%.src:3: in 'main': the index 5 is outside an array of length 2\n")
