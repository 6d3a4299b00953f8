"""What `lowtide.cmm` has for dynamic languages. Everything runs under collector stress."""

import re

import pytest

import lowtide
from lowtide import Signature, boolean, cmm, f32, f64, i8, i16, i64, u8, u32
from lowtide.cmm import Array, Failure, Immediate, Object, Record, String, Tail, Weak
from tests.runtime.building import Program

Small, Letter = Immediate("Small", value=i64), Immediate("Letter", code=u32)
Nil, Byte, Real = Immediate("Nil"), Immediate("Byte", value=i8), Immediate("Real", value=f32)
Pair = Record("Pair", car=Object, cdr=Object)
Closure = Record("Closure", arity=i16, name=String, captured=Tail[Object])
Digits = Record("Digits", owner=Object, is_negative=boolean, digits=Tail[i16])


def define_show(module: cmm.Module):
    @module.function
    def show(b, x: Object):
        with b.switch(x):
            with b.case(None):
                b.put("none")
            for number in (Small, Byte, Real):
                with b.case(number) as it:
                    b.put(it.value)
            with b.case(Letter) as letter:
                b.put("#", letter.code)
            with b.case(Nil, Array[f64]):
                b.put("()")
            with b.case(String) as text:
                b.put(text)
            with b.case(Failure) as failure:
                b.put(failure.kind, ":", failure.message)
            with b.case(Pair) as pair:
                b.put("(")
                b.function(pair.car)
                b.put(" . ")
                b.function(pair.cdr)
                b.put(")")
            with b.case(Closure) as closure:
                b.put(closure.name, closure.arity, "/", closure.captured.length, ":")
                b.function(closure.captured[closure.captured.length - 1])
            with b.case(Digits) as big:
                b.function(big.owner)
                b.put(big.digits[0], big.digits[big.digits.length - 1])
            with b.default():
                b.put("?")

    return show


def printed(toolchain, module: cmm.Module) -> list[str]:
    return Program(toolchain, "sample.cmm", module.text()).output(gc_stress=True).splitlines()


@pytest.fixture(scope="module")
def module() -> cmm.Module:
    module = cmm.Module()
    show = define_show(module)
    nil = module.static({}, Nil)
    quoted = module.static((module.static((-5,), Small), module.static(("text", nil), Pair)), Pair)
    fixed = module.static({"arity": 2, "name": "static", "captured": [None, quoted]}, Closure)

    @module.function
    def line(b, x: Object):
        show(x)
        b.put("\n")

    @module.function
    def same(b, x: Object) -> Object:
        b.ret(x)

    @module.function
    def scale(b, x: Object, by: i64) -> Small:
        b.ret(b.new(Small, value=x.to(Small).value * by))

    @module.function
    def split(b, pair: Pair, n: i64) -> tuple[Object, f64, Object, i8]:
        with b.if_(n > 0):
            b.tail_call(b.function, b.new(Pair, car=pair.cdr, cdr=pair.car), n - 1)
        b.ret(pair.car, 0.5, pair.cdr, -1)

    @module.function
    def stash(b, x: Object) -> Closure:
        quoted.car = x
        b.ret(fixed)

    @module.function
    def letters(b, letter: Letter, big: Digits) -> tuple[Letter, Digits]:
        b.ret(b.new(Letter, code=letter.code + 1), big)

    @module.function
    def values(b, n: i64):
        least = b.new(Small, value=n - 2**61 - 3)
        line(b.new(Pair, car=least, cdr=b.new(Small, value=2**61 + 2 - n)))
        line(b.new(Pair, car=b.new(Byte, value=-n.to(i8)), cdr=b.new(Real, value=n.to(f32) / -2)))
        line(b.new(Pair, car=b.new(Letter, code=-n.to(u32)), cdr=b.new(Array[f64], n)))
        line(b.new(Pair, car=b.new(Array[u8], 1), cdr=None))
        line(b.new(Closure, arity=1, name="f", captured=[nil, *["last"] * 17]))
        for length in (n, n * 1000):
            closure = b.new(Closure, arity=-1, name=b.const("g", String) + "h", captured=length)
            closure.captured[length - 1] = b.new(Pair, car=least)
            big = b.new(Digits, owner=closure, digits=length * 3)
            big.digits[0], big.digits[length * 3 - 1] = 7, -8
            line(big)
        first, half, second, byte = split(b.new(Pair, car="a", cdr="b"), n)
        b.put(first.to(String), half, second.to(String), byte, b.is_(first, Array[u8]).to(i64), "\n")

    @module.function
    def main(b):
        values(3)
        line(quoted)
        stash(b.new(Pair, car="moved"))
        b.collect()
        line(fixed)

    return module


def test_values_on_each_target(module, toolchain) -> None:
    least = -(2**61)
    assert printed(toolchain, module) == [
        f"({least} . {2**61 - 1})",
        "(-3 . -1.5)",
        f"(#{2**32 - 3} . ())",
        "(? . none)",
        "f1/18:last",
        f"gh-1/3:({least} . none)7-8",
        f"gh-1/3000:({least} . none)7-8",
        "b0.5a-10",
        "(-5 . (text . ()))",
        "static2/2:((moved . none) . (text . ()))",
    ]


def test_values_cross_to_python(module) -> None:
    library = lowtide.jit(module, gc_stress=True)
    assert [library.same(x) for x in (0, -(2**61), "é", None)] == [0, -(2**61), "é", None]
    assert library.scale(-21, 2) == -42 and library.split(("a", 1), 1) == (1, 0.5, "a", -1)
    letter, big = library.letters((96,), {"owner": 5, "digits": [1, -2, 3]})
    assert (letter.code, library.same(letter), big.owner, list(big.digits)) == (97, letter, 5, [1, -2, 3])
    quoted = library.stash(None).captured[1]
    quoted.cdr.car = big
    del quoted, big
    library.split((1, 2), 5)
    assert library.stash(None).captured[1].cdr.car.digits[-1] == 3
    for call, kind, cause in [
        (lambda: library.scale(2**60, 2), OverflowError, "does not fit the 62 bits of Small"),
        (lambda: library.scale(-(2**60) - 1, 2), OverflowError, "does not fit the 62 bits of Small"),
        (lambda: library.same(2**61), TypeError, "must fit the 62 bits"),
        (lambda: library.scale(letter, 1), lowtide.Failure, "this object is no Small"),
        (lambda: library.scale("a", 1), lowtide.Failure, "this object is no Small"),
        (lambda: library.scale(None, 1), lowtide.Failure, "the field 'value' of None"),
        (lambda: setattr(letter, "code", 1), TypeError, "cannot be changed"),
    ]:
        with pytest.raises(kind, match=cause):
            call()


def test_weak_references_finalisers_and_hashes(toolchain) -> None:
    module = cmm.Module()
    saved, fixed = module.variable("saved", Object), module.static("static", String)

    @module.function
    def finish(b, pair: Pair):
        b.put("finished ", pair.car.to(String), "\n")
        saved.set(pair)

    @module.function
    def watch(b, name: String) -> Weak[Pair]:
        pair = b.new(Pair, car=name)
        b.add_finaliser(pair, finish)
        b.ret(b.new(Weak[Pair], target=pair))

    @module.function
    def main(b):
        kept = b.const([b.new(Pair), b.new(Array[i64], 5000), fixed, b.new(Small, value=4)], Array[Object])
        weaks = [b.new(Weak[Object], target=kept[at]) for at in range(4)]
        hashes, lost = [b.identity_hash(kept[at]) for at in range(4)], watch("lost")
        b.add_finaliser(kept[0].to(Pair), finish)
        many, total = b.new(Array[Object], 40), b.var(0)
        with b.for_range(40) as at:
            many[at] = b.new(Pair)
            total += b.identity_hash(many[at]) % 1000
        with b.for_range(40) as at:
            total -= b.identity_hash(many[at]) % 1000
        b.put(total, (hashes[0] != hashes[1]).to(i64), "\n")
        for at in range(4):
            b.put((weaks[at].target == kept[at]).to(i64), (b.identity_hash(kept[at]) == hashes[at]).to(i64))
        b.put("\n")
        b.run_finalisers()
        b.collect()
        b.put((lost.target == saved).to(i64), "\n")
        saved.set(None)
        kept[0].to(Pair).car = "kept"
        b.collect()
        b.put(*(weak.target.to(boolean).to(i64) for weak in [lost, *weaks]), "\n")
        b.run_finalisers()

    assert printed(toolchain, module) == ["01", "11111111", "finished lost", "1", "01011", "finished kept"]


@pytest.fixture(scope="module")
def control() -> cmm.Module:
    module = cmm.Module()
    show = define_show(module)

    @module.function
    def deep(b, n: i64) -> i64:
        b.ret(b.function(n + 1) * 3 + 1)

    @module.function
    def misbehave(b, how: i64, x: Object) -> i64:
        for number, thrown in enumerate([b.new(Pair, car=x), b.new(Small, value=7), b.const("text", String), 42]):
            with b.if_(how == number):
                b.throw(thrown)
        with b.if_(how == 4):
            b.ret(deep(0))
        b.at("source", 1)
        b.ret(x.to(Small).value // (how - 5))

    @module.function
    def choosy(b, how: i64, x: Object) -> tuple[i64, String]:
        with b.try_():
            with b.try_():
                b.ret(misbehave(how, x) + x.to(Pair).car.to(Small).value, "")
            with b.catch(String) as text:
                b.ret(0, text)
        with b.catch() as number:
            b.ret(number, "number")

    @module.function
    def main(b):
        kept = b.new(Pair, car="kept")
        with b.for_range(8) as how:
            b.at("source", 2)
            with b.try_():
                with b.try_():
                    kept.to(Object).to(Pair).cdr = b.new(Small, value=b.select(how == 7, 2**61, 1))
                with b.catch():
                    b.put("never")
                number, text = choosy(how, kept.cdr)
                b.put(number, text)
            with b.catch(Object) as anything:
                show(b.new(Pair, car=anything, cdr=kept.car))
            b.put("\n")

    return module


def test_anything_is_thrown_and_failures_are_caught(control, toolchain) -> None:
    lines = Program(toolchain, "control.cmm", control.text()).output(gc_stress=True, max_stack=1 << 16).splitlines()
    assert lines[:5] == ["((1 . none) . kept)", "(7 . kept)", "0text", "42number", "(5:out of stack . kept)"]
    assert lines[5] == "(2:source:1: in 'misbehave': division by zero . kept)"
    assert lines[6].startswith("(0:in 'choosy': this object is no Pair")
    assert lines[-1] == "(3:source:2: this does not fit the 62 bits of Small . kept)"


def test_what_is_not_caught_reaches_python(control) -> None:
    library = lowtide.jit(control, level=1, max_stack=1 << 20)
    thrown = []
    for how in range(4):
        with pytest.raises(lowtide.Thrown) as caught:
            library.misbehave(how, "car")
        thrown.append(caught.value.value)
    assert [thrown[0].car, *thrown[1:]] == ["car", 7, "text", 42]
    for how, kind in (4, RecursionError), (5, ZeroDivisionError):
        with pytest.raises(kind):
            library.choosy(how, 1)


def test_continuations(toolchain) -> None:
    module = cmm.Module()
    show = define_show(module)

    @module.function
    def descend(b, n: Object) -> Object:
        """Suspend from a depth, with a young object in each frame. From 1000 on, the continuation is a large object."""
        depth = n.to(Small).value
        with b.if_(depth == 0):
            b.ret(b.suspend(b.suspend("bottom")))
        mine = b.new(Pair, car=n)
        mine.cdr = b.function(b.new(Small, value=depth - 1))
        b.ret(b.select(depth > 2, mine.cdr, mine))

    @module.function
    def guarded(b, _: Object) -> Object:
        with b.try_():
            inner, rest = b.prompt(descend, b.new(Small, value=1))
            b.throw(b.resume(rest, b.suspend(inner))[0])
        with b.catch(String) as text:
            b.throw(text + " and on")

    @module.function
    def main(b):
        for depth in 2, 1000:
            first, rest = b.prompt(descend, b.new(Small, value=depth))
            b.collect()
            second, last = b.resume(rest, b.const("se", String) + "nt")
            third, nothing = b.resume(last, b.new(Nil))
            show(b.const((first, b.new(Pair, car=second, cdr=b.new(Pair, car=third, cdr=nothing))), Pair))
            b.put("\n")
        for misuse in lambda: b.resume(b.prompt(guarded)[1], "up"), lambda: b.resume(rest), b.suspend:
            with b.try_():
                misuse()
            with b.catch(Object) as thrown:
                show(thrown)
            b.put("\n")

    assert printed(toolchain, module) == [
        *["(bottom . (sent . ((2 . (1 . ())) . none)))"] * 2,
        "up and on",
        "0:this continuation has already been resumed",
        "0:`suspend` is outside any `prompt`",
    ]


def test_a_failure_has_a_stack_trace(host) -> None:
    module = cmm.Module()

    @module.function
    def descend(b, n: i64) -> i64:
        b.at("deep.src", 3)
        quotient = 10 // n
        b.at("deep.src", 4)
        b.ret(b.function(n - 1) + quotient)

    @module.function
    def main(b):
        b.at("main.src", 9)
        b.put(b.stack_trace())
        with b.try_():
            descend(2)
        with b.catch():
            pass

    done = Program(host, "traced.cmm", module.text()).outcome(gc_stress=True)
    calls = ["called from deep.src:4"] * 2 + ["called from main.src:9"]
    assert done.stdout == "main.src:9\n" and [line.strip() for line in done.stderr.splitlines()[1:]] == calls
    with pytest.raises(ZeroDivisionError, match="deep.src:3") as caught:
        lowtide.jit(module).descend(1000)
    assert caught.value.__notes__ == calls[:1] * 16
    with pytest.raises(RecursionError) as overflow:
        lowtide.jit(module, max_stack=1 << 16, gc_stress=True).descend(-1)
    assert overflow.value.__notes__ == calls[:1] * 16


def test_a_program_shows_the_object_that_it_throws(host) -> None:
    module = cmm.Module()

    @module.function
    def main(b):
        inner = b.new(Record("Mixed", byte=i8, code=u32, real=f32), byte=-1, code=2**32 - 1, real=0.5)
        b.throw(b.new(Pair, car=b.new(Pair, car="text", cdr=b.new(Small, value=-3)), cdr=b.new(Digits, owner=inner)))

    shown = f'Pair (Pair "text" -3) (Digits (Mixed -1 {2**32 - 1} 0.5) 0)'
    assert Program(host, "thrown.cmm", module.text()).outcome().stderr == f"error: uncaught exception: {shown}\n"


MISTAKES = [
    ("at most one field", lambda m, b, x: Immediate("Two", a=u8, b=u8)),
    ("at most one field", lambda m, b, x: Immediate("Wide", a=f64)),
    ("only one immediate with an i64", lambda m, b, x: (b.new(Small), b.new(Immediate("Other", a=i64)))),
    ("holds 62 bits", lambda m, b, x: b.new(Small, value=2**61)),
    ("an immediate's field cannot be changed", lambda m, b, x: setattr(x.to(Small), "value", 1)),
    ("only for the last field", lambda m, b, x: Record("R", rest=Tail[i64], after=i64)),
    ("only for the last field", lambda m, b, x: m.declare("f", Tail[i64])),
    ("must be Object, not Tail[Object]", lambda m, b, x: b.new(Pair, car=x.to(Closure).captured)),
    ("a tail as a whole cannot be changed", lambda m, b, x: setattr(x.to(Closure), "captured", None)),
    ("must be a constant", lambda m, b, x: m.static((x, None), Pair)),
    ("a weak reference cannot be static", lambda m, b, x: m.static({}, Weak[Pair])),
    ("target cannot be changed", lambda m, b, x: setattr(b.new(Weak[Pair]), "target", None)),
    ("is needed here, not Object", lambda m, b, x: b.is_(x, Object)),
    ("at most 4 results", lambda m, b, x: m.declare("f", tuple[i64, i64, i64, i64, Pair])),
    ("a value is a scalar", lambda m, b, x: b.var(tuple[i64, Pair])),
    ("the finaliser must be", lambda m, b, x: b.add_finaliser(x, b.const(None, Signature(None, [i64])))),
]


@pytest.mark.parametrize(("cause", "build"), MISTAKES, ids=[cause for cause, _ in MISTAKES])
def test_a_mistake_is_named(cause: str, build) -> None:
    module = cmm.Module()
    with pytest.raises(lowtide.Error, match=re.escape(cause)):
        with module.define(module.declare("wrong", None, [Object])) as b:
            build(module, b, *b.parameters)
