"""`lowtide.cmm`: the builder with a collector. Whatever allocates runs under collector stress."""

import itertools
import math
import operator
import re

import numpy
import pytest

import lowtide
from lowtide import Pointer, Signature, Struct, boolean, cmm, f32, f64, i8, i16, i32, i64, u8, u32, u64
from lowtide.cmm import Array, Object, Record, String
from tests.runtime.building import Program

Node = Record("Node")
Node.define(small=i8, next=Node, real=f64, flag=boolean, name=String, half=i16, single=f32)
Leaf = Record("Leaf", value=i64)


def arithmetic(module: lowtide.Module) -> None:
    """Every form of line that the builder makes of scalars. It suits both kinds of module."""
    signs = [operator.add, operator.sub, operator.mul, operator.lt, operator.le, operator.gt, operator.ge, operator.ne]
    for type_ in (i8, u32, i64, u64, f32, f64):

        @module.function(name=f"on {type_}")
        def _(b, x: type_, y: type_, out: Pointer[f64]):
            results = [each(x, y) for each in signs] + [x == y, -x, abs(x), b.min(x, y), b.max(x, 3), b.remainder(x, y)]
            if x.type in (f32, f64):
                results += [x / y, b.sqrt(abs(x)), b.bitcast(x, i32 if x.type is f32 else i64), x.to(i16), x.to(f32)]
                results += [(abs(x) * 1.25e18).to(u64)]
            else:
                results += [x // y, x % y, x % 4, b.quotient(x, y), x & y | 8, ~x ^ y, x << y, x >> 1, x.to(u8)]
            results += [b.select(b.any(x < y, lambda: x == 7), x, y), x.to(boolean), (out + 3 - out), out.to(u64) != 0]
            with b.for_range(1, 9, 3) as turn, b.switch(turn):
                with b.case(1, 4):
                    out[0] += 1
                with b.default():
                    out[0] *= 10
            for position, result in enumerate(results, 1):
                out[position] = result.to(f64)


def test_scalars_behave_as_they_do_without_a_collector() -> None:
    modules = lowtide.Module(), cmm.Module()
    for module in modules:
        arithmetic(module)
    libraries = [lowtide.jit(module, level=1) for module in modules]
    for name, x, y in itertools.product(libraries[0], (7, -9, 0), (2, -5, 7)):
        if "u" not in name or min(x, y) >= 0:
            plain, collected = outputs = numpy.zeros((2, 40))
            for library, out in zip(libraries, outputs, strict=True):
                library[name](x, y, out)
            assert plain[0] == 20 and list(collected) == list(plain), (name, x, y)


@pytest.fixture(scope="module")
def module() -> cmm.Module:
    module = cmm.Module()
    latest, calls = module.variable("latest", Node), module.variable("n_bytes", f64, initial=0.5)
    step = Signature(i64, [Node, i64], convention="tail")
    Closure = Record("Closure", code=step, held=Node)

    @module.function
    def chain(b, n: i64) -> Node:
        """From the front, so that old records are made to point at young ones."""
        first = b.new(Node, name="0")
        last = b.var(first)
        with b.for_range(1, n) as i:
            last.next = b.new(Node, small=i.to(i8), real=i.to(f64) / 2, flag=i % 2 == 1, name=last.name + "é")
            last.set(last.next)
        latest.set(last)
        calls.set(calls + 1)
        b.ret(first)

    @module.function
    def depth(b, node: Node, total: i64) -> i64:
        with b.if_(node == None):  # noqa: E711
            b.ret(total)
        b.tail_call(b.function, node.next, total + 1)

    @module.function
    def recurse(b, n: i64) -> i64:
        with b.if_(n == 0):
            b.ret(0)
        mine = b.new(Leaf, value=n)
        b.ret(b.function(n - 1) + mine.value)

    @module.function
    def table(b, rows: i64, columns: i64) -> Array[Array[i16]]:
        whole = b.new(Array[Array[i16]], rows)
        with b.for_range(rows) as row:
            whole[row] = b.new(Array[i16], columns)
            whole[row][columns - 1] = -row.to(i16)
        b.ret(whole)

    @module.function
    def last(b) -> Node:
        b.ret(latest)

    @module.function
    def same(b, node: Node, others: Array[Node]) -> Array[Node]:
        others[0] = node
        b.ret(others)

    @module.function
    def total(b, xs: Array[f64]) -> f64:
        s = b.var(0.0)
        with b.for_range(xs.length) as i:
            s += xs[i]
        b.ret(s)

    @module.function
    def order(b, x: String, y: String) -> Array[boolean]:
        b.ret([x < y, x == y, x >= y, x != "a"])

    @module.function
    def value(b, anything: Object) -> i64:
        b.ret(anything.to(Leaf).value)

    @module.function
    def risky(b, n: i64, x: f64, node: Node) -> f64:
        with b.if_(n < 0):
            b.throw(n + recurse(3))
        b.ret(x + node.real)

    @module.function
    def careful(b, n: i64, node: Node) -> f64:
        kept = b.new(Leaf, value=100)
        with b.try_():
            with b.if_(n == 1):
                b.throw(1000)
            b.ret(risky(n, 0.25, node))
        with b.catch() as thrown:
            b.ret((thrown + kept.value).to(f64))

    measure = module.foreign("strnlen", u64, [String, u64])
    hypotenuse = module.foreign("hypotf", f32, [f32, f32])

    @module.function
    def main(b):
        closure = b.new(Closure, code=depth, held=chain(5))
        text = last().name + "\0!"
        b.put(closure.code(closure.held, 0), " ", recurse(50), " ", table(3, 2)[2][1], " ", last().name, "\n")
        b.put(careful(-7, None), " ", careful(0, {"real": 1.0}), " ", measure(text, text.length.to(u64)).to(i64))
        b.put(" ", hypotenuse(3, 4), " ", total([1, 2.5]), " ", calls, "\n")

    return module


@pytest.fixture(scope="module")
def load(module, tmp_path_factory: pytest.TempPathFactory):
    cache = tmp_path_factory.mktemp("cache")
    return lambda **options: lowtide.jit(module, cache=cache, **options)


def test_a_program_runs_on_each_target(module, toolchain) -> None:
    printed = Program(toolchain, "sample.cmm", module.text()).output(gc_stress=True)
    assert printed == "5 1275 -2 0éééé\n99.0 1.25 9 5.0 3.5 1.5\n"


def test_objects_survive_collections_and_python_can_hold_them(load) -> None:
    library = load(gc_stress=True)
    first, grid = library.chain(20), library.table(600, 3)
    third = first.next.next.next
    assert library.recurse(100) == 5050 and library.depth(first, 0) == 20 and library.n_bytes.value == 1.5
    assert list(third)[2:] == [1.5, True, "0ééé", 0, 0.0] and third["small"] == 3
    assert library.last().name == "0" + "é" * 19 and library.last() == library.last() != first
    assert len(grid) == 600 and list(grid[-1]) == [0, 0, -599]
    third.next, third.half, grid[0] = {"name": "end", "small": -1}, -2, [1, 2]
    library.recurse(10)
    assert (library.depth(first, 0), third.next.name, third.next.small, third.half, third.single) == (
        5,
        "end",
        -1,
        -2,
        0,
    )
    assert list(grid[0]) == [1, 2]


def test_arguments_are_copied_in(load) -> None:
    library = load(gc_stress=True)
    assert library.total([1, 2.5]) == library.total(numpy.array([3.5])) == 3.5 and library.total([]) == 0
    assert library.total(range(5000)) == math.fsum(range(5000))
    ring = {"name": b"ring"}
    ring["next"] = ring
    nodes = library.same((1, None, 2, True, "t", 3, 4), [None, ring, ring, None])
    assert (
        list(nodes[0]) == [1, None, 2, True, "t", 3, 4] and nodes[1] == nodes[2] == nodes[1].next and nodes[3] is None
    )
    for x, y in itertools.product(["", "a", "ab", "b"], repeat=2):
        assert list(library.order(x, y)) == [x < y, x == y, x >= y, x != "a"]
    assert list(library.order(None, "")) == [True, False, False, True]


def test_failures_and_refusals_are_errors(load) -> None:
    library = load(max_heap=1 << 22, max_stack=1 << 20)
    node = library.chain(1)
    assert (library.careful(-7, node), library.careful(1, node), library.careful(2, node)) == (99, 1100, 0.25)
    for call, kind, cause in [
        (lambda: library.table(1, 0), lowtide.Error, "in 'table': an index is outside its array"),
        (lambda: library.table(-1, 0), lowtide.Error, "cannot be negative"),
        (lambda: library.table(1, 2**62), MemoryError, "out of heap"),
        (lambda: library.table(2**62, 1), MemoryError, "out of heap"),
        (lambda: library.table(10**4, 1000), MemoryError, "out of heap"),
        (lambda: library.recurse(10**6), RecursionError, "out of stack"),
        (lambda: library.careful(0, None), lowtide.Error, "in 'risky': the field 'real' of None"),
        (lambda: library.total(None), lowtide.Error, "the length of None"),
        (lambda: library.value(node), lowtide.Error, "this object is no Leaf"),
        (lambda: library.risky(-7, 0, None), lowtide.Thrown, "threw -1,"),
        (lambda: library.total(node), TypeError, r"must be Array\[f64\], not Node"),
        (lambda: library.total(["a"]), TypeError, "must be a real number"),
        (lambda: library.depth({"nest": None}, 0), TypeError, "a tuple or a dict of small, next"),
        (lambda: library.depth({"small": 128}, 0), OverflowError, "must be from -128 to 127"),
        (lambda: library.value((1,)), TypeError, "must be a held Object"),
        (lambda: load().depth(node, 0), TypeError, "belongs to another library"),
        (lambda: node.nest, AttributeError, "Node has no field 'nest'"),
        (lambda: library.table(2, 1)[2], IndexError, "outside this array of 2"),
    ]:
        with pytest.raises(kind, match=cause) as caught:
            call()
        assert isinstance(caught.value, lowtide.Error) and library.recurse(10) == 55


def test_an_exception_leaves_an_unset_global_as_none(load) -> None:
    library = load()
    with pytest.raises(lowtide.Thrown):
        library.risky(-7, 0, None)
    assert library.last() is None


def test_what_crosses_to_c_never_dangles() -> None:
    module, Hook = cmm.Module(), Record("Hook", code=Signature(i64, [i64]), data=lowtide.ptr)

    @module.function
    def hook(b, name: String) -> Hook:
        b.ret(b.new(Hook, data=module.foreign("echo", lowtide.ptr, [String])(name)))

    held = lowtide.jit(module, level=0, symbols={"echo": lambda address: address}).hook(None)
    assert held.data == 0
    for field, value in ("code", abs), ("data", "text"):
        with pytest.raises(TypeError, match="assign an address"):
            held[field] = value


def test_it_links_with_other_sources_and_calls_python() -> None:
    plain, module = lowtide.Module(), cmm.Module()

    @plain.function
    def triple(b, x: i32) -> i32:
        b.ret(3 * x)

    @module.function
    def both(b, x: i32) -> i32:
        b.ret(module.foreign("ask", i32, [Array[u8], i32])(b"abc", module.foreign("triple", i32, [i32])(x)))

    library = lowtide.jit([module, plain], symbols={"ask": lambda address, x: x - 1})
    assert (library.both(-2), library.triple(1), sorted(library)) == (-7, 3, ["both", "triple"])


def test_code_stops_where_a_callback_raises() -> None:
    module = cmm.Module()
    share = module.variable("share", i64)

    @module.function
    def divide(b, ask: Signature(i64, [])):
        with b.try_():
            share.set(100 // ask())
        with b.catch():
            share.set(-1)

    library = lowtide.jit(module)
    library.divide(lambda: 4)
    with pytest.raises(KeyError):
        library.divide({}.popitem)
    assert library.share.value == 25


MISTAKES = [
    ("the field 'x' cannot be Leaf", lambda m, b, leaf: Struct("S", x=Leaf)),
    ("Leaf has no field 'values', only value", lambda m, b, leaf: leaf.values),
    ("the field 'value' must be i64, not the Python str", lambda m, b, leaf: b.new(Leaf, value="a")),
    ("`new` takes a Record and its fields by name", lambda m, b, leaf: b.new(Array[i64])),
    ("must be Node, not Leaf", lambda m, b, leaf: b.new(Node, next=leaf)),
    ("`<` cannot take Leaf", lambda m, b, leaf: leaf < leaf),
    ("Leaf cannot be converted to i64", lambda m, b, leaf: leaf.to(i64)),
    ("i64 cannot be converted to Leaf", lambda m, b, leaf: leaf.value.to(Leaf)),
    ("this has no address", lambda m, b, leaf: b.address_of(leaf, "value")),
    ("this has no address", lambda m, b, leaf: b.var(0).address),
    ("what a pointer points at cannot be Leaf", lambda m, b, leaf: b.const(8, Pointer[Leaf])[0]),
    ("an array's length cannot be changed", lambda m, b, leaf: setattr(b.new(String, 1), "length", 2)),
    ("Object has no fields", lambda m, b, leaf: leaf.to(Object).value),
    ("a value is a scalar of up to 64 bits", lambda m, b, leaf: b.var(Struct("S", x=i64))),
    ("a value is a scalar of up to 64 bits", lambda m, b, leaf: leaf.value.to(lowtide.i128)),
    ("a value is a scalar of up to 64 bits", lambda m, b, leaf: b.const((1,), Struct("S", x=i64))),
    ("C cannot take or give Leaf", lambda m, b, leaf: m.foreign("f", None, [Leaf])),
    ("cannot have a variadic function", lambda m, b, leaf: m.foreign("printf", i32, [lowtide.ptr, ...])),
    ("`put` takes a String", lambda m, b, leaf: b.put(leaf)),
    ("Leaf already has its fields", lambda m, b, leaf: Leaf.define(x=i64)),
    ("`var` takes the value first", lambda m, b, leaf: b.var(Leaf, leaf)),
    ("is declared, but never defined", lambda m, b, leaf: m.declare("later", None)),
]


@pytest.mark.parametrize(("cause", "build"), MISTAKES, ids=[cause for cause, _ in MISTAKES])
def test_a_mistake_shows_the_users_line(cause: str, build) -> None:
    module = cmm.Module()
    with pytest.raises(lowtide.Error, match=re.escape(cause)) as caught:
        with module.define(module.declare("wrong", None, [Leaf])) as b:
            build(module, b, *b.parameters)
        module.text()
    assert caught.value.place[:2] == (__file__, build.__code__.co_firstlineno)


def test_a_variable_that_is_made_on_only_one_path_is_refused() -> None:
    with pytest.raises(lowtide.Error, match="every path"):

        @cmm.Module().function
        def wrong(b, leaf: Leaf) -> Leaf:
            with b.if_(leaf.value > 0):
                inner = b.var(leaf)
            b.ret(inner)


def test_a_module_with_no_collector_refuses_records() -> None:
    for build in (
        lambda m: m.declare("f", Leaf),
        lambda m: m.variable("v", Leaf),
        lambda m: m.declare("f", None, [String]),
    ):
        with pytest.raises(lowtide.Error, match="only a module of `lowtide.cmm`"):
            build(lowtide.Module())
