"""A module of `lowtide.cmm` that grows in a session, under collector stress."""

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
        (cmm.Module(), "takes one module"),
        ("define void @fill() { ret void }", "cannot be defined again"),
        (module, "cannot name 'plain'"),
    ]:
        with pytest.raises(lowtide.Error, match=cause):
            session.add(source)
    assert session.library.fill(3) == 3
