"""`lowtide.stg`: what terms mean, what is made of them, and how Python calls them."""

import copy
import gc
import itertools
import operator
import re
import subprocess
import sys
import threading
import weakref

import numpy
import pytest

import lowtide
from lowtide import stg
from lowtide.stg import Var, cons, do, if_, lambda_, let, letrec, match, prelude, primitive
from tests.runtime.building import Program

x, y, z, f, g = (Var(name) for name in "xyzfg")
i, j = Var("i", int), Var("j", int)


def define(module: stg.Module, name: str, parameters: list[Var], body: object, result: object = object) -> stg.Term:
    function = module.declare(name, result, [parameter._type for parameter in parameters])
    module.define(function, parameters, body)
    return function


def expressions(module: stg.Module) -> list[tuple[object, object]]:
    """Terms that mean the same whether they are strict or lazy, and their values."""
    Shape = module.data("Shape", Dot=[], Line=[float, bool], Group=[list["Shape"], None, str])
    Many = module.data("Many", **{f"C{n}": [int] * (n % 2) for n in range(12)})
    add3 = lambda_([i, j, x], i + j + x, result=int)
    even = {f: lambda_([i], if_(i == 0, True, g(i - 1))), g: lambda_([i], if_(i == 0, False, f(i - 1)))}
    cell = let(x, primitive("newMutVar#", 1), do(x, primitive("writeMutVar#", x, "two"), primitive("readMutVar#", x)))
    return [
        (let(x, 6, x * 7), 42),
        (prelude.sum(numpy.arange(4)).to(float) + numpy.float32(0.5), 6.5),
        (let(x, 1, let(x, x + 1, let(x, x * 10, x))), 20),
        (let(f, add3, [f(1, 2, 3), f(1)(2)(3), f(1, 2)(3), let(g, f, g(4, 5, 6))]), [6, 6, 6, 15]),
        (lambda_([x], lambda_([y], x.as_(int) - y))(5, 3), 2),
        (let(f, lambda_([], 7), prelude.map(lambda_([g], g()), [f, f])).as_(list[int]), [7, 7]),
        (letrec(even, (f(10), f(7))).as_(tuple[bool, bool]), (True, False)),
        (letrec({x: cons(1, y), y: cons(2, x)}, prelude.take(5, x)).as_(list[int]), [1, 2, 1, 2, 1]),
        (prelude.map(Shape.Line(1.5), [True]), None),
        (match(Shape.Line(2, False), (Shape.Line(x, True), x), (Shape.Line(x, ...), -x / 4), (..., 0.0)), -0.5),
        (match(Shape.Group([Shape.Dot], None, "ab"), (Shape.Group([Shape.Dot], None, cons(x, "b")), x), (x, 0)), 97),
        (match(Many.C11(4), (Many.C9(x), x), (Many.C10, 0), (Many.C11(3), 3), (Many.C11(x), x > 3, -x), (..., 1)), -4),
        (match((1, "a"), ((0, ...), 0), ((..., "b"), 1), ((1, x), x == "a", 2), (..., 3)), 2),
        (match(prelude.range(0, 3), ([x], 0), ([x, y], 1), ([x, y, z], x + y + z), (..., 9)), 3),
        (match(1.5, (1, "one"), (1.5, "more"), (..., "other")), "more"),
        (if_(stg.strict(3).to(bool), 1, 0) + if_(True, 2, prelude.head([3])), 3),
        (stg.strict(-7).to(str) + "\0é" + stg.strict(2.5).to(str), "-7\0é2.5"),
        (stg.strict(7).to(float).to(int) + stg.strict(True).to(int), 8),
        (stg.try_(1 + stg.throw((1, 2)), x, match(x, ((i, j), i + j))), 3),
        (stg.try_(stg.try_(stg.throw(1), x, stg.throw(x + 1)), i, i * 10), 20),
        (stg.try_(5, x, 6) + 1, 6),
        (cell.as_(str), "two"),
        (primitive("quotRemInt#", 17, 5), (3, 2)),
        (do(if_(True, 1, "unused"), None), None),
        (prelude.fold_right(lambda_([i, j], i - j), 0, prelude.reverse([1, 2, 4])), 3),
        (prelude.sum(prelude.filter(lambda_([i], ~(i % 2 == 0) & (i > 1)), prelude.range(0, 8))), 15),
    ]


@pytest.mark.parametrize("lazy", [False, True], ids=["strict", "lazy"])
def test_terms_have_their_values(lazy: bool) -> None:
    module = stg.Module(lazy=lazy)
    cases = expressions(module)
    for number, (term, value) in enumerate(cases):
        wanted = type(value) if isinstance(value, (int, float)) and number % 2 else object
        define(module, f"case {number}", [], term, wanted)
    library = lowtide.jit(module, gc_stress=True, level=1 + lazy)
    for number, (_, value) in enumerate(cases):
        result = library[f"case {number}"]()
        if isinstance(value, (str, list, tuple)):
            result = result.to(str) if isinstance(value, str) else type(value)(result)
        elif isinstance(result, stg.Held):
            assert [list(each) for each in result] == [[1.5, True]]
            continue
        assert (result, type(result)) == (value, type(value)), number


def test_operators_are_pythons() -> None:
    module, a, b = stg.Module(), Var("a", float), Var("b", float)
    on_both = [operator.add, operator.sub, operator.mul, operator.eq, operator.ne]
    on_both += [operator.lt, operator.le, operator.gt, operator.ge, lambda p, q: -p, lambda p, q: 3 - q]
    on_ints = [*on_both, operator.floordiv, operator.mod, operator.and_, operator.or_, operator.xor]
    on_ints += [lambda p, q: p // 4, lambda p, q: p % 3, lambda p, q: ~p << 2, lambda p, q: p >> 1]
    on_floats = [*on_both, operator.truediv]
    define(module, "ints", [i, j], [each(i, j) for each in on_ints], list)
    define(module, "floats", [a, b], [each(a, b) for each in on_floats], list)
    define(module, "shifts", [i, j], [i << j, i >> j, i << 64, i >> 64], list[int])
    library = lowtide.jit(module)
    for p, count in itertools.product([-9, 7], [0, 5, 63, 64, 65, 1000]):
        assert library.shifts(p, count) == [((p << count) + 2**63) % 2**64 - 2**63, p >> count, 0, p >> 64]
    for p, q in itertools.product([-9, -4, 0, 4, 7], [-3, 4]):
        assert library.ints(p, q) == [each(p, q) for each in on_ints]
        assert library.floats(p / 2, q / 2) == [each(p / 2, q / 2) for each in on_floats]


@pytest.mark.parametrize(("lazy", "printed"), [(False, "1\n2\n4\n5\n3\n"), (True, "4\n5\n3\n1\n")])
def test_what_is_evaluated_and_when(lazy: bool, printed: str, capfd) -> None:
    def noisy(number: int) -> stg.Term:
        return do(prelude.put_line(str(number)), number)

    module = stg.Module(lazy=lazy)
    use = lambda_([x, y, z, f], do(prelude.put_line("5"), z, x, x, z, None))
    define(module, "main", [], use(noisy(1), noisy(2), stg.lazy(noisy(3)), stg.strict(noisy(4))))
    lowtide.jit(module).main()
    assert capfd.readouterr().out == printed


def test_closures_are_made_only_where_they_are_needed() -> None:
    module = stg.Module(lazy=True)
    loop = lambda_([j, x], if_(j == i, x, f(j + 1, x + 1)))
    define(module, "looping", [i], 1 + letrec({f: loop}, f(0, 0)), int)
    define(module, "shared", [i, y], let(x, y(i), if_(i == 0, x, if_(i == 1, 0, x))))
    define(module, "closed", [y], y(lambda_([x], [x, 1]), [1, 2], let(z, y(1), y)))
    define(module, "cheap", [i, y], [i + 1, (i, y), i // 2])
    texts = dict(re.findall(r"(?ms)^export (\w+)(.*?;)\n\n?(?=\w|\Z)", module.text()))
    assert "join f" in texts["looping"] and "let f" not in texts["looping"]
    assert "join x" in texts["shared"] and "let x" not in texts["shared"]
    assert "let" not in texts["closed"]
    assert "thunk" not in texts["cheap"] and texts["cheap"].count("let") == 6


def test_a_thunk_that_a_function_uses_is_still_computed_once(capfd) -> None:
    module = stg.Module(lazy=True)
    twice = let(x, prelude.put_line("once"), let(f, lambda_([y], x), do(f(1), f(2), None)))
    define(module, "main", [], twice)
    lowtide.jit(module).main()
    assert capfd.readouterr().out == "once\n"


def test_terms_nest_without_limit() -> None:
    module, total, chain, nest = stg.Module(lazy=True), i, i, []
    for number in range(1050):
        total, chain, nest = total + number, let(i, i + 1, chain), [nest]
    define(module, "deep", [i], total + chain + prelude.length(nest), int)
    assert lowtide.jit(module, level=0).deep(1) == 1 + sum(range(1050)) + 1051 + 1


@pytest.fixture(scope="module")
def sample() -> tuple[stg.Module, object]:
    module = stg.Module("Sample é")
    Tree = module.data("Tree", Leaf=[], Node=["Tree", float, object], Cons=[int])
    for name, type_ in {
        "ints": list[int],
        "text": str,
        "nested": list[tuple[str, list[float], bool]],
        "tree": Tree,
    }.items():
        define(module, name, [same := Var("same", type_)], same, type_)
    define(module, "anything", [x], x)
    define(module, "count", [i], prelude.range(0, i))
    define(module, "length", [x], prelude.length(x), int)
    define(module, "inverse", [i], 100 // i, int)
    define(module, "partial", [i], match(i, (0, 0)), int)
    define(module, "caught", [i], stg.try_(100 // i, x, 0), int)
    define(module, "raising", [x], stg.throw(x))
    define(module, "knot", [], letrec({x: x + 1}, x))
    define(module, "rethrown", [], letrec({x: stg.throw(x)}, x))
    define(module, "endless", [], letrec({f: lambda_([j], stg.throw(stg.lazy(f(j + 1))))}, f(0)))
    define(module, "deep", [i], letrec({f: lambda_([j], if_(j == 0, 0, 1 + f(j - 1)), result=int)}, f(i)), int)
    define(module, "hoard", [i], prelude.length(prelude.reverse(prelude.range(0, i))), int)
    define(module, "stream", [i], prelude.sum(prelude.range(0, i)), int)
    define(
        module,
        "ask",
        [i],
        module.foreign("oracle", int, [int])(module.foreign("abs", lowtide.i32, [lowtide.i32])(i)),
        int,
    )
    counter = module.value("counter", primitive("newMutVar#", 0), export=False)
    step = let(i, primitive("readMutVar#", counter) + 1, do(primitive("writeMutVar#", counter, i), i))
    define(module, "tick", [], step, int)
    return module, Tree


@pytest.fixture(scope="module")
def load(sample, tmp_path_factory: pytest.TempPathFactory):
    cache = tmp_path_factory.mktemp("cache")
    return lambda oracle=abs, **options: lowtide.jit(sample[0], cache=cache, symbols={"oracle": oracle}, **options)


def test_values_go_in_and_come_back(sample, load) -> None:
    library, Tree = load(gc_stress=True), sample[1]
    assert library.ints(range(3)) == library.ints(numpy.arange(3)) == library.ints((0, 1, 2)) == [0, 1, 2]
    assert library.ints([-(2**63)] * 2000) == [-(2**63)] * 2000 and library.ints([]) == []
    assert library.text("a\0é🌊") == "a\0é🌊" and library.text("") == ""
    nested = [("ab", [1.5, 2.0], True), ("", [], False)]
    assert library.nested(nested) == nested
    assert [library.anything(value) for value in (1, 1.5, True, None)] == [1, 1.5, True, None]
    tree = library.tree(Tree.Node(Tree.Cons(7), 2, ["x", Tree.Leaf]))
    assert (tree.constructor, tree[0][0], tree[1], tree[2][0].to(str), repr(tree[2][1][0])) == (
        "Node",
        7,
        2,
        "x",
        "<Leaf>",
    )
    ring = [1]
    ring.append(ring)
    assert library.anything(ring)[1][0][1][0][0] == 1
    assert dir(library) == sorted(set(library)) and "counter" not in library and "tick" in library
    assert not [name for name in library if name.startswith("Sample")]


def test_a_held_value_survives_collections_and_its_library(load) -> None:
    library = load(gc_stress=True)
    held = [library.count(n) for n in range(8)]
    assert [library.tick() for _ in range(3)] == [1, 2, 3] and library.hoard(200) == 200 and library.tick() == 4
    assert [library.length(each) for each in held] == list(range(8))
    cycle = [library, held[-1]]
    cycle.append(cycle)
    survivor = held[5]
    del library, held, cycle
    gc.collect()
    assert survivor.to(list[int]) == list(survivor) == [0, 1, 2, 3, 4]


def test_wrong_arguments_are_refused(sample, load) -> None:
    library, other, Tree = load(), load(), sample[1]
    leaf = library.tree(Tree.Leaf)
    for call, cause in [
        (lambda: library.ints("abc"), r"argument 1 of ints must be list\[int\], not str"),
        (lambda: library.ints([1.5]), "an element of argument 1 of ints must be an integer"),
        (lambda: library.ints([2**63]), "must be from"),
        (lambda: library.ints(leaf), r"must be list\[int\], not <Leaf>"),
        (lambda: library.ints(), "ints takes 1 argument, not 0"),
        (lambda: library.text(b"abc"), "must be str, not bytes"),
        (lambda: library.nested([("a", [])]), "must be tuple"),
        (lambda: library.tree(None), "must be Tree, not NoneType"),
        (lambda: library.tree(Tree.Node(1)), "'Node' needs 3 fields, not 1"),
        (lambda: library.tree(Tree.Cons(x + 1)), "must be an integer"),
        (lambda: library.inverse(leaf), "must be int"),
        (lambda: library.anything({}), "cannot be a Python dict"),
        (lambda: library.anything((1, 2, 3, 4)), "this library has none of that size"),
        (lambda: other.tree(leaf), "belongs to another library"),
        (lambda: leaf.to(str), "this value is Tree, not str"),
        (lambda: library.anything([1, "a"]).to(list[int]), "not int"),
        (lambda: library.anything([-1]).to(str), "not all code points"),
        (lambda: leaf(1), "is not a function"),
        (lambda: leaf[0], "has no field 0"),
        (lambda: copy.deepcopy(leaf), "cannot be copied"),
        (lambda: load(max_heap=-1), "max_heap must be a number of bytes"),
    ]:
        with pytest.raises(lowtide.Error, match=cause):
            call()


def test_each_failure_is_an_error_and_the_library_goes_on(load) -> None:
    library = load(max_heap=1 << 22, max_stack=1 << 20)
    for call, kind, cause in [
        (lambda: library.inverse(0), lowtide.Error, "^division by zero$"),
        (lambda: library.caught(0), lowtide.Error, "^division by zero$"),
        (lambda: library.partial(1), lowtide.Error, r"^test_terms.py:\d+: no case matches$"),
        (lambda: library.raising(5), lowtide.Thrown, "threw 5,"),
        (library.knot, lowtide.Error, "needs itself"),
        (library.rethrown, lowtide.Error, "itself throws"),
        (library.endless, lowtide.Error, "itself throws"),
        (lambda: library.deep(10**6), RecursionError, "out of stack"),
        (lambda: library.hoard(10**6), MemoryError, "out of heap"),
        (lambda: library.ints([0] * 200_000), MemoryError, "out of heap"),
    ]:
        with pytest.raises(kind, match=cause) as caught:
            call()
        assert isinstance(caught.value, lowtide.Error)
        assert library.deep(1000) == library.hoard(1000) == 1000
    assert library.stream(3_000_000) == sum(range(3_000_000))
    assert load().deep(10**6) == 10**6


def test_python_may_stand_for_a_foreign_function(load) -> None:
    library = load(oracle=lambda n: library.tick() if n == 1 else 100 // n)
    assert library.ask(-4) == 25
    with pytest.raises(ZeroDivisionError):
        library.ask(0)
    with pytest.raises(lowtide.Error, match="cannot use the library"):
        library.ask(1)
    assert library.tick() == 1


def test_nothing_is_computed_from_a_callback_that_raised(capfd) -> None:
    module, answers = stg.Module(lazy=True), {}
    ask = module.foreign("ask", int, [int])
    define(module, "later", [i], [let(j, ask(i) + 1, do(prelude.put_line("on"), j))])
    define(module, "guarded", [i], stg.try_(100 // ask(i), x, 0), int)
    module.value("kept", ask(2) + 1, int)
    library = lowtide.jit(module, symbols={"ask": answers.__getitem__}, gc_stress=True)
    held = library.later(1)
    for call in (lambda: held[0], lambda: library.guarded(1), lambda: library.kept):
        with pytest.raises(KeyError):
            call()
    answers[1] = None
    with pytest.raises(lowtide.Error, match="the result of 'ask'"):
        library.guarded(1)
    answers.update({1: 10, 2: 20})
    with pytest.raises(lowtide.Error, match="was lost when a Python function raised"):
        held[0]
    assert capfd.readouterr().out == ""
    assert (library.later(1)[0], library.guarded(1), library.kept) == (11, 10, 21)


def test_an_exception_that_a_callback_catches_stops_nothing(load) -> None:
    text = "declare i64 @g()\ndefine i64 @f() {\n %x = call i64 @g()\n ret i64 %x\n}"
    failing = lowtide.jit(text, symbols={"g": lambda: 1 // 0}).f

    def oracle(n: int) -> int:
        with pytest.raises(ZeroDivisionError):
            failing()
        return n + 1

    assert load(oracle=oracle).ask(4) == 5


def test_a_library_is_freed_with_the_owner_of_its_callback(load) -> None:
    class Owner:
        def answer(self, n: int) -> int:
            return n

    owner = Owner()
    owner.library = load(oracle=owner.answer)
    assert owner.library.tick() == 1  # so that the runtime has a CAF to put back
    owner = weakref.ref(owner)
    gc.collect()
    assert owner() is None


def test_threads_take_turns(load) -> None:
    library, results = load(release_gil=True), []

    def work() -> None:
        results.extend(list(library.count(20)) == list(range(20)) and library.hoard(50_000) for _ in range(10))

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == [50_000] * 40


def test_a_module_becomes_an_object_or_an_executable(toolchain) -> None:
    module = stg.Module()
    odd = module.declare("is odd", bool, [int])

    @module.function
    def even(n: int) -> bool:
        return if_(n == 0, True, odd(n - 1))

    @module.function(name="is odd")
    def _(n: int) -> bool:
        return if_(n == 0, False, even(n - 1))

    @module.function
    def main() -> None:
        return prelude.put_line(if_(even(1_000_001), "even", "odd"))

    assert lowtide.compile(module, target=toolchain.target).startswith(b"\x7fELF")
    assert "Main_even_info" in module.assembly(target=toolchain.target)
    assert Program(toolchain, "parity.stg", module.text()).output(max_stack=4096) == "odd\n"


MISTAKES = [
    ("the variable 'y' is not bound here", lambda m, T: x + y.as_(int)),
    ("`+` does not know the type", lambda m, T: x + x),
    ("`+` cannot mix int and float", lambda m, T: i + 1.5 * i.to(float)),
    ("`/` cannot take int: use `//`", lambda m, T: i / 2),
    ("`-` cannot take str", lambda m, T: -stg.strict("a")),
    ("a condition must be bool, not int", lambda m, T: if_(i, 1, 2)),
    ("this branch must be int, not str", lambda m, T: let(y, if_(True, 1, "a"), y)),
    ("known only when the code runs", lambda m, T: 1 if i > 0 else 2),
    ("argument 1 of 'B' must be int, not str", lambda m, T: T.B("a")),
    ("'B' takes 1 argument, not 2", lambda m, T: T.B(1, 2)),
    ("'B' takes arguments, and is given none", lambda m, T: T.B()),
    ("by position, not by keyword", lambda m, T: T.B(field=1)),
    ("what is called must be a function, not int", lambda m, T: i(1)),
    ("T has no constructor 'C', only A, B", lambda m, T: T.C),
    ("'B' has 1 field, not 0", lambda m, T: match(x, (T.B, 0))),
    ("a pattern for int cannot match T", lambda m, T: match(x, (T.A, 0), (1, 1))),
    ("'y' is bound twice in one pattern", lambda m, T: match(x, ([y, y], 0))),
    ("a pattern is a variable", lambda m, T: match(x, (i + 1, 0))),
    ("`match` takes a subject, and then cases", lambda m, T: match(x, {T.A: 0})),
    ("must be made with `Var`", lambda m, T: lambda_(["a"], 1)),
    ("make a function with `lambda_`", lambda m, T: prelude.map(lambda a: a, x)),
    ("cannot hold this constant", lambda m, T: i + 2**63),
    ("a tuple needs two parts", lambda m, T: x((1,))),
    ("the rest of a list must be list[object], not int", lambda m, T: cons(1, 2)),
    ("must be int, float, bool", lambda m, T: Var("v", dict)),
    ("there is no primop 'nothing#'", lambda m, T: primitive("nothing#")),
    ("belongs to another module", lambda m, T: x(stg.Module().declare("other", int))),
    ("already has something named 'A'", lambda m, T: m.declare("A", int)),
    ("there is no data type 'Tee'", lambda m, T: m.data("U", C=["Tee"]) and m.text()),
    ("'later' is declared, but never defined", lambda m, T: [m.declare("later", int), m.text()]),
]


@pytest.mark.parametrize(("cause", "build"), MISTAKES, ids=[cause for cause, _ in MISTAKES])
def test_a_mistake_shows_the_users_line(cause: str, build) -> None:
    module = stg.Module()
    T = module.data("T", A=[], B=[int])
    with pytest.raises(lowtide.Error, match=re.escape(cause)) as caught:
        body = build(module, T)
        define(module, "wrong", [x, i], body)
    assert caught.value.place[:2] == (__file__, build.__code__.co_firstlineno)


def test_a_function_that_failed_can_be_put_right() -> None:
    module = stg.Module()
    with pytest.raises(lowtide.Error, match="the result of 'answer' must be int, not str"):

        @module.function
        def answer() -> int:
            return "no"

    @module.function
    def answer() -> int:
        return 42

    assert lowtide.jit(module).answer() == 42


def test_the_packages_export_lazily_and_the_compiler_never_needs_the_exports(tmp_path) -> None:
    (tmp_path / "a.stg").write_text("main () = print_int 1;")
    script = """if True:
        import sys, lowtide.cli.main, lowtide.cmm, lowtide.stg
        assert lowtide.cli.main.main(["compile", "a.stg"]) == 0
        assert not [name for name in sys.modules if name.endswith((".terms", ".records", "api.builder"))]
        for package in (lowtide, lowtide.cmm, lowtide.stg):
            assert all(getattr(package, name) is not None for name in package.__all__)
            assert dir(package) == sorted(package.__all__) and not hasattr(package, "nothing")"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
