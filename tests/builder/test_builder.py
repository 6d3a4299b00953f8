"""What the builder's code computes."""

import itertools
import math
import operator
import subprocess
import sys

import pytest

import lowtide
from lowtide import Array, Const, Module, Pointer, Signature, Struct, boolean, f32, f64, i8, i16, i32, i64, ptr, u8, u64
from tests.toolchain import Toolchain, run_tool


def jit(module: Module, **options) -> lowtide.Library:
    """LLVM's verifier checks the IR too."""
    if sys.platform == "linux":
        checked = subprocess.run(["llvm-as-19", "-o", "/dev/null"], input=module.ir(), capture_output=True, text=True)
        assert checked.stderr == ""
    return lowtide.jit(module, **options)


def tabulate(result, parameters, expressions) -> list[lowtide.Function]:
    module = Module()
    for index, expression in enumerate(expressions):
        with module.define(module.declare(f"f{index}", result, parameters)) as b:
            b.ret(expression(b, *b.parameters).to(result))
    library = jit(module)
    return [library[f"f{index}"] for index in range(len(expressions))]


@pytest.mark.parametrize("type_", [i8, u8, i64, u64], ids=str)
def test_integer_operators_mean_what_they_do_in_python_but_wrap(type_) -> None:
    binary = [getattr(operator, name) for name in "add sub mul floordiv mod and_ or_ xor lt le gt ge eq ne".split()]
    forms = binary + [
        lambda x, y: x << (y & 7),
        lambda x, y: x >> (y & 7),
        lambda x, y: x // 4 + x % 8 + 100 // y,
        lambda x, y: ~x - -y + abs(x),
    ]
    functions = tabulate(type_, [type_, type_], [lambda b, x, y, form=form: form(x, y) for form in forms])
    least = -(1 << type_.bits - 1) * type_.signed
    samples = [x for x in (least + 1, -7, -2, 0, 2, 7, least + (1 << type_.bits) - 1) if x >= least]
    for (form, function), x, y in itertools.product(zip(forms, functions, strict=True), samples, filter(None, samples)):
        assert function(x, y) == (form(x, y) - least) % (1 << type_.bits) + least


def test_the_other_operations() -> None:
    cases = {
        lambda b, x, n: b.quotient(n, 2): -3,
        lambda b, x, n: b.remainder(n, 2): -1,
        lambda b, x, n: b.remainder(x, 2): 0.25,
        lambda b, x, n: b.sqrt(x) / 3: 0.5,
        lambda b, x, n: b.min(x, 1) + abs(-x): 3.25,
        lambda b, x, n: b.max(n.to(u8), 9): 249,
        lambda b, x, n: b.select(n < 0, 1.5, 2): 1.5,
        lambda b, x, n: b.bitcast(x.to(f32), i32): 0x40100000,
        lambda b, x, n: (-x).to(i16): -2,
        lambda b, x, n: 1 << n: 1 << 25,
        lambda b, x, n: x.to(boolean) & ~(n == 0): 1,
        lambda b, x, n: b.const(math.inf, f32) > 0.1: 1,
    }
    assert [function(2.25, -7) for function in tabulate(f64, [f64, i32], list(cases))] == list(cases.values())


def test_conditions(level: int) -> None:
    module = Module()

    @module.function
    def classify(b, x: i64) -> i64:
        with b.if_(b.all(x != 0, lambda: 100 // x == 10)):
            b.ret(1)
        with b.elif_(lambda: b.any(x == 0, lambda: 100 // x == 5)):
            result = b.var(2)
            with b.if_(x == 0):
                result.set(3)
            b.ret(result)
        with b.else_():
            b.ret(4)

    assert list(map(jit(module, level=level).classify, [10, 20, 0, 7])) == [1, 2, 3, 4]


def test_loops_and_switches(level: int) -> None:
    module = Module()

    @module.function
    def run(b, code: Array[Const[u8]]) -> i64:
        value, at = b.var(0), b.var(0)
        with b.while_(lambda: at < code.length):
            at += 1
            with b.switch(code[at - 1]):
                with b.case(ord("+"), ord("p")):
                    value += 1
                with b.case(ord(" ")):
                    b.continue_()
                with b.default():
                    b.break_()
            value *= 10
        b.ret(value)

    assert jit(module, level=level).run(b"+ p+.+") == 1110


@pytest.mark.parametrize("step", [1, -1, 100, -3])
def test_for_range_is_pythons_range(step: int) -> None:
    module = Module()

    @module.function
    def total(b, start: i8, stop: i8) -> i64:
        s = b.var(i64)
        with b.for_range(start, stop, step) as i:
            s += i.to(i64) + 1000
        b.ret(s)

    function = jit(module).total
    for start, stop in itertools.product([-128, -1, 0, 100, 127], repeat=2):
        assert function(start, stop) == sum(i + 1000 for i in range(start, stop, step))


def test_plain_blocks() -> None:
    module = Module()
    with module.define(module.declare("a b", i64, [i64])) as b:
        n, steps = b.var(*b.parameters), b.var(0)
        test, halve, done = b.block(), b.block(), b.block()
        b.jump(test)
        b.enter(done)
        b.ret(steps)
        b.enter(test)
        half = n // 2
        b.branch(half > 0, halve, done)
        b.enter(halve)
        n.set(half)
        steps += 1
        b.jump(test)
    assert jit(module)["a b"](1024) == 10


def test_structs_arrays_and_globals(level: int) -> None:
    module = Module()
    Node = Struct("Node")
    Node.define(type=i8, value=i64, next=Pointer[Node])
    Pair = Struct("Pair", low=i32, rest=Array[i16, 3])
    tail = module.variable("tail", Node, initial=(0, 4, None), export=False)
    head = module.variable("head", Node, initial={"type": 1, "value": 30, "next": tail.address})
    calls = module.variable("calls", i32)
    limits = module.variable("limits", Array[i16, 2], initial=[5, 6], constant=True)

    @module.function(export=False)
    def last(b, xs: Array[Const[i16]]) -> i16:
        b.ret(xs[xs.length - 1])

    @module.function
    def walk(b) -> i64:
        calls.set(calls + 1)
        node, total = b.var(head.address), b.var(head["type"].to(i64))
        with b.while_(lambda: node.to(boolean)):
            total += node.value
            node.value *= 2
            node.set(node.next)
        b.ret(total)

    @module.function
    def shuffle(b, index: i64) -> Pair:
        pairs = b.var(Array[Pair, 2])
        pairs[0] = (7, [1, 2, last(limits)])
        before = pairs[0].get()
        pairs[1] = pairs[0]
        pairs[0].rest[index] = 0
        b.address_of(pairs[1], "low")[0] += (b.address_of(pairs, 1) - b.address_of(pairs, 0)).to(i32)
        low, rest = pairs[1]
        b.ret((low, (pairs[0].rest[index], before.rest[index], rest[2])))

    library = jit(module, level=level)
    assert (library.walk(), library.walk(), library.calls.value, library.head.value) == (35, 69, 2, 120)
    assert (library.shuffle(1), list(library.limits)) == ((8, (0, 2, 6)), [5, 6])
    assert "last" not in library and "tail" not in library


def test_a_struct_holds_an_array_of_its_own_kind() -> None:
    module, Tree = Module(), Struct("Tree")
    Tree.define(value=i64, children=Array[Tree])

    @module.function
    def total(b, tree: Pointer[Tree]) -> i64:
        s = b.var(tree.value)
        with b.for_range(tree.children.length) as i:
            s += b.function(b.address_of(tree.children, i))
        b.ret(s)

    leaves = module.variable("leaves", Array[Tree, 2], initial=[(1, (None, 0)), (20, (None, 0))])
    module.variable("root", Tree, initial=(300, leaves))
    library = jit(module)
    assert library.total(library.root) == 321


def test_a_table_of_functions() -> None:
    module, Step = Module(), Signature(i64, [i64])
    steps = [module.declare(name, i64, [i64]) for name in ("labs", "double")]
    table = module.variable("table", Array[Step, 2], initial=steps, constant=True)
    with module.define(steps[1]) as b:
        b.ret(b.parameters[0] * 2)

    @module.function
    def apply(b, which: u8, x: "i64") -> "i64":
        b.ret(table[which](x))

    library = jit(module)
    assert (library.apply(0, -4), library.apply(1, -4)) == (4, -8)


def test_a_program_with_variadic_calls_tail_calls_and_exceptions(toolchain: Toolchain, level: int) -> None:
    module = Module()
    Big = Struct("Big", items=Array[i64, 12])
    printf = module.declare("printf", i32, [ptr, ...])
    even = module.declare("even", boolean, [i64], convention="tail")
    depth = module.variable("depth", i32, thread_local=True)

    @module.function(convention="tail")
    def odd(b, n: i64, ballast: Big) -> boolean:
        with b.if_(n == 0):
            b.ret(ballast.items[11] == 0)
        b.tail_call(even, n - 1)

    with module.define(even) as b:
        [n] = b.parameters
        with b.if_(n == 0):
            b.ret(True)
        b.tail_call(odd, n - 1, ([n] * 12,))

    @module.function
    def count(b, n: i64) -> i64:
        with b.if_(n == 0):
            b.throw(-5)
        depth.set(depth + 1)
        b.tail_call(b.function, n - 1)

    @module.function
    def main(b) -> i32:
        stage = b.var(0)
        with b.try_():
            with b.try_():
                stage.set(1)
                count(1_000_000)
                stage.set(2)
            with b.catch() as value:
                b.throw(value * 10 - stage)
        with b.catch() as value:
            printf("%ld %d %.1f %d %s %d\n", value, depth, b.const(1.5, f32), b.const(-3, i8), "é", even(1_000_001))
        b.ret(0)

    compiled = toolchain.file(".o", lowtide.compile(module, target=toolchain.target, level=level))
    assert toolchain.run(toolchain.link(compiled, cxx=True)) == "-51 1000000 1.5 -3 é 0\n"
    run_tool("llvm-as-19", toolchain.file(".ll", module.ir(target=toolchain.target)))


@pytest.mark.parametrize("release_gil", [False, True])
def test_an_uncaught_throw_reaches_python(release_gil: bool) -> None:
    module = Module()
    Pair = Struct("Pair", a=i64, b=f64)

    @module.function
    def checked(b, x: i64) -> Pair:
        with b.if_(x < 0):
            b.throw(x)
        b.ret((x, 0.5))

    @module.function
    def first(b, x: i64) -> i64:
        with b.try_():
            b.ret(checked(x).a)
        with b.catch() as value:
            b.throw(value - 1)

    library = jit(module, release_gil=release_gil)
    for function, thrown in [(library.checked, -1), (library.first, -2)]:
        with pytest.raises(lowtide.Thrown) as caught:
            function(-1)
        assert caught.value.value == thrown
    assert library.first(3) == 3


def test_positions_become_line_tables(host: Toolchain) -> None:
    module = Module()
    puts = module.declare("puts", i32, [ptr])

    @module.function
    def greet(b):
        puts("before any position")
        b.at("first.toy", 11)
        puts("one")
        b.at("second.toy", 22, 3)
        puts("two")

    jit(module)
    table = run_tool("readelf", "--debug-dump=decodedline", host.file(".o", lowtide.compile(module)))
    assert {("first.toy", "11"), ("second.toy", "22")} <= {tuple(line.split()[:2]) for line in table.splitlines()}


def test_a_module_may_grow_after_it_is_compiled() -> None:
    module = Module()

    @module.function
    def one(b) -> i64:
        b.ret(1)

    earlier = lowtide.jit(module)

    @module.function
    def two(b) -> i64:
        b.ret(one() + one())

    assert (lowtide.jit(module).two(), "two" in earlier) == (2, False)
    assert "two:" in module.assembly() and "@two" in module._repr_html_()
