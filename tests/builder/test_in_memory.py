"""A built module goes to the driver in memory: no text is read, it never changes, and its cache key is sound."""

import sys

import pytest

import lowtide
from benchmarks import scheme
from lowtide import Array, Struct, cmm, f64, i8, i32, i64, stg, u8
from tests.toolchain import run_tool


def test_no_text_is_read() -> None:
    script = """
import sys, lowtide
from lowtide import cmm, i64
for module in lowtide.Module(), cmm.Module():
    with module.define(module.declare("f", i64, [i64])) as b:
        b.ret(1 // b.parameters[0])
    lowtide.compile(module)
print(*[name for name in sys.modules if name.startswith("lowtide") and name.endswith(("reader", "printer"))])
"""
    assert run_tool(sys.executable, "-c", script) == "\n"


def test_a_library_keeps_its_module_as_it_was() -> None:
    module = lowtide.Module()
    absolute = module.declare("labs", i64, [i64])
    with module.define(module.declare("f", i64, [i64])) as b:
        b.ret(absolute(*b.parameters))
    library = lowtide.jit(module, level=0)
    before = lowtide.compile(module)
    assert lowtide.compile(module) == before
    module.declare("never defined", None, export=False)
    assert "@labs" in library.f.ir()


def plain(constant=1, type_=i8, field=i32, initial=1, text="a", swap=False, line=1, case=1, export=True, checks=True):
    module, Pair = lowtide.Module(checks=checks), Struct("Pair", x=field, y=f64)
    variable = module.variable("v", Array[i64, 2], initial=[0, initial], export=export)
    callee = module.declare("g", None, [type_, lowtide.ptr, Pair])
    with module.define(module.declare("f", i64, [i64, i64])) as b:
        x, y = b.parameters[::-1] if swap else b.parameters
        b.at("file", line)
        with b.switch(x), b.case(case):
            callee(1, text, (1, 2))
        b.ret(variable[y] + constant)
    return module


def collected(name="Box", field=i64):
    module, Box = cmm.Module(), cmm.Record(name, content=field)
    with module.define(module.declare("f", Box)) as b:
        b.ret(b.new(Box))
    return module


def terms(constant=1):
    module = stg.Module()
    module.value("v", [constant])
    return module


def test_modules_that_differ_have_different_fingerprints() -> None:
    changes = [{"constant": 2}, {"type_": u8}, {"field": f64}, {"initial": 2}, {"text": "b"}, {"swap": True}]
    changes += [{"line": 2}, {"case": 2}, {"export": False}, {"checks": False}]
    modules = [plain(), *(plain(**change) for change in changes)]
    modules += [collected(), collected(name="Cell"), collected(field=cmm.String), terms(), terms(constant=2)]
    assert len({module._source().fingerprint() for module in modules}) == len(modules)
    for make in plain, collected, terms:
        assert make()._source().fingerprint() == make()._source().fingerprint()


def test_a_module_of_terms_may_define_a_name_that_it_has_used_from_the_prelude() -> None:
    module = stg.Module()
    module.value("first", [1, 2])
    mine = module.data("Mine", Cons=[int], Nil=[], Int=[])
    module.value("second", stg.match(mine.Cons(5), (mine.Cons(n := stg.Var("n")), n), (stg.Var("_"), 0)), int)
    library = lowtide.jit(module)
    assert (list(library.first), library.second) == ([1, 2], 5)


def test_a_symbol_that_two_modules_define_is_blamed_on_the_users_line() -> None:
    with pytest.raises(lowtide.Error, match="defined") as caught:
        lowtide.compile([plain(), plain()])
    assert caught.value.place.file == __file__


def test_a_value_that_is_too_large_is_blamed_on_the_users_line() -> None:
    module = lowtide.Module()
    with pytest.raises(lowtide.Error, match="more than 65536 scalars") as caught:
        with module.define(module.declare("f", None)) as b:
            b.var(Array[u8, 100_000]).get()
    assert caught.value.place.file == __file__


def test_merged_heap_checks_cover_every_path() -> None:
    """Under stress the heap has exactly the room that was asked for, and each collection checks it."""
    module, Link = cmm.Module(), cmm.Record("Link")
    Link.define(next=Link, value=i64)
    Wide = cmm.Record("Wide", link=Link, **{f"f{n}": i64 for n in range(40)})

    @module.function
    def grow(b, n: i64, rest: Link) -> Link:
        head = b.var(b.new(Link, next=rest, value=1))
        with b.for_range(n) as i:
            with b.if_(i % 2 == 0):
                head.set(b.new(Link, next=b.new(Link, next=head, value=10), value=100))
            with b.elif_(lambda: i == 3):
                head.set(b.function(0, head))
            for _ in range(12):
                head.set(b.new(Link, next=head, value=1000))
        b.ret(b.new(Link, next=b.new(Wide, link=head).link))

    link, total = lowtide.jit(module, gc_stress=True).grow(5, None), 0
    while link is not None:
        link, total = link.next, total + link.value
    assert total == 1 + 3 * 110 + 1 + 60 * 1000


@pytest.mark.parametrize(("depth", "stress"), [(300_000, False), (30, True)])
def test_a_collection_where_a_call_returns_keeps_the_result_and_the_frame(depth: int, stress: bool) -> None:
    module, Link = cmm.Module(), cmm.Record("Link")
    Link.define(next=Link, own=Link, value=f64)

    @module.function
    def half(b, n: i64) -> f64:
        b.ret(n.to(f64) / 2)

    @module.function
    def chain(b, n: i64) -> Link:
        with b.if_(n == 0):
            b.ret(None)
        own = b.new(Link, value=half(n))
        b.ret(b.new(Link, next=b.function(n - 1), own=own))

    @module.function
    def total(b, n: i64) -> f64:
        link, so_far = b.var(chain(n)), b.var(0.0)
        with b.while_(lambda: link.to(lowtide.boolean)):
            so_far += link.own.value
            link.set(link.next)
        b.ret(so_far)

    assert lowtide.jit(module, gc_stress=stress).total(depth) == depth * (depth + 1) / 4


def test_a_record_that_is_only_read_is_not_allocated() -> None:
    module, Box, Other = cmm.Module(), cmm.Record("Box", value=i64, flag=lowtide.boolean), cmm.Record("Other")

    @module.function
    def read(b, n: i64) -> i64:
        box = b.new(Box, value=n, flag=n > 0).to(cmm.Object)
        b.ret(b.select(box.to(Box).flag, box.to(Box).value, 0))

    assert "Hp" not in module.text()

    @module.function
    def written(b, n: i64) -> i64:
        box = b.new(Box, value=1)
        with b.for_range(n):
            box.value += box.value
        b.ret(box.value)

    @module.function
    def miscast(b):
        b.new(Box).to(cmm.Object).to(Other)

    library = lowtide.jit(module)
    assert (library.read(5), library.read(-5), library.written(3)) == (5, 0, 8)
    with pytest.raises(lowtide.Failure, match="this object is no Other"):
        library.miscast()


def test_the_scheme_benchmark_gives_its_answer() -> None:
    module = scheme.Compiler(scheme.parse(scheme.SOURCE.read_text())).module
    assert lowtide.jit(module, level=1).run() == scheme.ANSWER
