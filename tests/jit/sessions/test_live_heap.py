"""Modules of `lowtide.cmm` in a session, and callbacks that use the heap, under collector stress."""

import array
import gc

import pytest

import lowtide
from lowtide import Signature, cmm, i64

Box = cmm.Record("Box", content=cmm.Object)
CHANGE = Signature(None, [Box], convention="tail")


def test_later_code_shares_all_that_earlier_code_has() -> None:
    module, session = cmm.Module(), lowtide.Session(gc_stress=True, symbols={"ask": lambda: 5})
    hook, calls = module.variable("hook", CHANGE, export=False), module.variable("calls", i64)
    fixed, ask = module.static({}, Box), module.foreign("ask", i64)

    @module.function(export=False)
    def wrap(b, content: cmm.Object) -> Box:
        calls.set(calls + ask())
        b.ret(b.new(Box, content=content))

    @module.function
    def first(b) -> Box:
        """Nothing stores to a box's content yet, but the hook will."""
        box = b.new(Box, content="unchanged")
        with b.if_(hook != None):  # noqa: E711
            hook.get()(box)
        b.ret(wrap(box.content))

    held = session.add(module).first()
    Letter = cmm.Immediate("Letter", code=lowtide.u32)

    @module.function
    def change(b, box: Box):
        box.content = b.new(Letter, code=97)

    @module.function
    def second(b, box: Box) -> Box:
        hook.set(change)
        fixed.content = wrap(box)
        b.collect()
        b.ret(fixed.content.to(Box))

    library = session.add(module)
    again, function = library.second(held), library.first
    assert again.content == held and held.content == "unchanged" and library.calls.value == 10
    assert sorted(session.add(module)) == ["calls", "change", "first", "second"]
    del session, library
    gc.collect()
    assert function().content.code == 97


def test_what_a_live_heap_refuses() -> None:
    module, session = cmm.Module(), lowtide.Session(max_heap=1 << 20)

    @module.function
    def fill(b, n: i64) -> i64:
        b.ret(b.new(cmm.Array[i64], n).length)

    session.add(module)
    session.add("define void @plain() { ret void }")
    with pytest.raises(MemoryError):
        session.library.fill(1 << 20)
    module.foreign("plain", None)
    for source, cause in [
        ("define void @fill() { ret void }", "cannot be defined again"),
        (module, "cannot name 'plain'"),
    ]:
        with pytest.raises(lowtide.Error, match=cause):
            session.add(source)
    assert session.library.fill(3) == 3


Small, Letter, Nil = cmm.Immediate("Small", value=i64), cmm.Immediate("Letter", code=lowtide.u32), cmm.Immediate("Nil")
Pair = cmm.Record("Pair", car=cmm.Object, cdr=cmm.Object)


def module_of_types(suffix: str, order: list) -> cmm.Module:
    """Each such module numbers the types in its own order."""
    module = cmm.Module()

    @module.function(export=False)
    def helper(b, x: cmm.Object) -> i64:
        with b.switch(x):
            for type_ in order:
                with b.case(type_):
                    b.ret([Small, Letter, Nil, Pair, Box].index(type_))
        b.ret(-1)

    constant = module.static((module.static({}, Nil), module.static((98,), Letter)), Pair)
    with module.define(module.declare(f"make_{suffix}", cmm.Array[cmm.Object], [lowtide.u32])) as b:
        made = [b.new(Small, value=1), b.new(Letter, code=b.parameters[0]), constant.car, constant, b.new(Box)]
        b.ret(b.const([*made, constant.cdr], cmm.Array[cmm.Object]))
    with module.define(module.declare(f"kind_{suffix}", i64, [cmm.Object])) as b:
        b.ret(helper(b.parameters[0]) + 10 * b.is_(b.parameters[0], Letter).to(i64))
    return module


@pytest.mark.parametrize("level", [0, 2])
def test_modules_that_number_their_types_differently_share_values(level: int) -> None:
    session, order = lowtide.Session(level=level, gc_stress=True), [Small, Letter, Nil, Pair, Box]
    session.add(module_of_types("a", order[:4]))
    library = session.add(module_of_types("b", order[::-1]))
    for make in library.make_a, library.make_b:
        values = list(make(97))
        assert list(map(library.kind_a, values)) == [0, 11, 2, 3, -1, 11]
        assert list(map(library.kind_b, values)) == [0, 11, 2, 3, 4, 11]
        assert [values[1].code, values[5].code] == [97, 98]


def test_a_later_module_uses_an_earlier_ones_functions_and_globals() -> None:
    first, second, session = cmm.Module(), cmm.Module(), lowtide.Session(gc_stress=True)
    kept, count = first.variable("kept", Box), first.variable("count", i64, initial=4)
    first.variable("hidden", Box, export=False)

    @first.function
    def peek(b) -> tuple[cmm.Object, i64]:
        b.collect()
        b.ret(kept.content, count)

    session.add(first)
    same_kept, same_count = second.variable("kept", Box, external=True), second.variable("count", i64, external=True)
    same_peek = second.declare("peek", tuple[cmm.Object, i64])

    @second.function
    def keep(b, x: cmm.Object) -> tuple[cmm.Object, i64]:
        same_kept.set(b.new(Box, content=x))
        same_count.set(same_count + 1)
        b.tail_call(same_peek)

    assert session.add(second).keep("text") == session.library.peek() == ("text", 5)
    for declare, cause in [
        (lambda module: module.variable("kept", Pair, external=True), "is Box in the session, not Pair"),
        (lambda module: module.variable("hidden", Box, external=True), "no module of the session's heap exports it"),
        (lambda module: module.declare("peek", i64), "in the session, not"),
        (lambda module: module.variable("count", i64), "cannot be defined again"),
    ]:
        declare(wrong := cmm.Module())
        with pytest.raises(lowtide.Error, match=cause):
            session.add(wrong)
    with pytest.raises(lowtide.Error, match="'peek' is declared, but never defined"):
        lowtide.jit(second)


@pytest.mark.parametrize("in_session", [False, True])
def test_a_callback_calls_back(in_session: bool) -> None:
    module = cmm.Module()
    ask, show = module.foreign("ask", i64, [i64]), module.foreign("show", None, [cmm.String])
    latest = module.variable("latest", Box)

    @module.function
    def nest(b, n: i64) -> Pair:
        box = b.new(Box, content=b.new(Small, value=n))
        latest.set(box)
        answer = ask(n)
        b.ret(b.new(Pair, car=box.content, cdr=b.new(Small, value=answer)))

    @module.function
    def newest(b) -> Box:
        b.ret(latest)

    @module.function
    def through(b, function: Signature(i64, [i64]), address: lowtide.Pointer[i64]) -> i64:
        box = b.new(Box, content=b.new(Small, value=address[0]))
        b.ret(function(2) + box.content.to(Small).value)

    @module.function
    def pass_array(b):
        show("text")

    def answer(n: int) -> int:
        if n == -1:
            raise KeyError(n)
        if n == -2:  # the run within is lost at any instruction, or stopped in good order
            with pytest.raises(lowtide.Error):
                library.through(abs, None)
            with pytest.raises(KeyError):
                library.nest(-1)
            return library.nest(1).cdr
        library.newest().content = 10 * n
        return n and sum(library.nest(n - 1))

    options = {"gc_stress": True, "symbols": {"ask": answer, "show": lambda _: library.newest()}}
    library = lowtide.Session(**options).add(module) if in_session else lowtide.jit(module, **options)
    assert list(library.nest(4)) == [40, 60]
    assert list(library.nest(-2)) == [-2, 0]
    assert library.through(lambda n: library.nest(n).car, array.array("q", [1])) == 21
    with pytest.raises(lowtide.Failure, match="cannot use the library"):
        library.pass_array()
    assert list(library.nest(2)) == [20, 10]
