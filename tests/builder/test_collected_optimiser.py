"""The optimiser's first run over a module of `lowtide.cmm`: what it removes, and that random programs do the same."""

import itertools
import random
import re

import pytest

import lowtide
from lowtide import Signature, cmm, i64
from lowtide.builder.records.optimiser import pipeline
from lowtide.cmm import Array, Failure, Immediate, Object, Record, Tail, Weak
from lowtide.ir.fuel import Fuel
from tests.toolchain import seeds

Small, Box = Immediate("Small", value=i64), Record("Box", value=i64)
Letter = Immediate("Letter", value=lowtide.i32)
NUMBERS = (Small, Box, Letter)
Pair, Cell = Record("Pair", car=Object, cdr=Object), Record("Cell", count=i64, content=Object)
Closure = Record("Closure", code=lowtide.ptr, captured=Tail[Object])
CODE = Signature(Object, [Closure, Object], convention="tail")


def test_helpers_are_inlined_and_their_objects_are_not_made() -> None:
    module = cmm.Module()

    @module.function(export=False)
    def add(b, x: Object, y: Object) -> Object:
        with b.if_(b.is_(x, Pair)):
            b.throw("a pair")
        b.ret(b.new(Box, value=x.to(Box).value + y.to(Box).value))

    @module.function(export=False)
    def add_captured(b, closure: Closure, x: Object) -> Object:
        b.tail_call(add, closure.captured[0], x)

    @module.function
    def total(b, n: i64) -> i64:
        cell = b.new(Cell)
        with b.for_range(n) as i:
            closure = b.new(Closure, code=add_captured, captured=[b.new(Box, value=i)])
            cell.count = closure.code.to(CODE)(closure, b.new(Box, value=cell.count)).to(Box).value
        b.ret(cell.count)

    text = str(module.text())
    assert "Hp" not in text and "lowtide_raise" not in text
    assert lowtide.jit(module, max_heap=1 << 10).total(10**6) == sum(range(10**6))


def test_a_tail_call_stays_one_through_inlining() -> None:
    module = cmm.Module()
    result = tuple[Object, i64]
    even, odd = (module.declare(name, result, [i64, Object]) for name in ("even", "odd"))

    @module.function(export=False)
    def step(b, other: even.type, n: i64, x: Object) -> result:
        with b.if_(n == 0):
            b.ret(x, n)
        b.tail_call(other, n - 1, x)

    for function, other, name in (even, odd, "odd"), (odd, even, "even"):
        with module.define(function) as b:
            b.tail_call(step, other, b.parameters[0], module.static(name, Object))
    assert lowtide.jit(module, max_stack=1 << 12).even(10**6 + 1, None) == ("even", 0)


def test_a_tail_call_of_itself_is_a_loop() -> None:
    """Its failed checks pass more registers than it takes."""
    module = cmm.Module()

    @module.function
    def last(b, items: Object) -> Object:
        with b.if_(b.is_(items.to(Pair).cdr, Pair)):
            b.tail_call(b.function, items.to(Pair).cdr)
        b.ret(items.to(Pair).car)

    assert not re.search(r"(?m)^\s+(jmp|b|ba\S*)\s+last$", str(module.assembly()))


class Raised(Exception):
    pass


class Escape(Exception):
    """What a prompt's handler has thrown, which passes by the frames that were suspended."""


class RandomProgram:
    """Functions of a small dynamic language. Each form is made as a pair: how to record it, and how to evaluate it.

    To the evaluator a value is None, or a list of its type and its fields.
    """

    def __init__(self, seed: int) -> None:
        self.random, self.module = random.Random(seed), cmm.Module()
        self.root, self.held = self.module.variable("root", Object), None
        self.functions, self.handlers = [], []
        self.define_support()
        for number in range(7):
            record, evaluate = self.form(self.random.choice([1, 2, 3, 4]), 2, is_tail=True)
            function = self.module.declare(f"f{number}", Object, CODE.parameters, export=number % 2 == 0)
            with self.module.define(function) as b:
                closure, argument = b.parameters
                b.ret(record(b, [argument, closure.captured[0]]))
            self.functions.append((function, evaluate))

        @self.module.function
        def run(b, which: i64, n: i64) -> Object:
            for number, (function, _) in enumerate(self.functions):
                with b.if_(which == number):
                    b.ret(function(b.new(Closure, captured=[b.new(Small, value=n)]), b.new(Box, value=n + 1)))
            b.ret(None)

    def define_support(self) -> None:
        module, self.finalised = self.module, self.module.variable("finalised", Object)
        self.ask = module.foreign("ask", i64, [i64])

        @module.function
        def rotate(b, turns: i64, x: Object, y: Object) -> tuple[Object, i64, lowtide.f64, Object]:
            with b.if_(turns == 0):
                b.ret(x, 0, 0.5, y)
            first, count, part, second = b.function(turns - 1, y, x)
            b.ret(first, b.new(Box, value=count + 1).value, part * 2, second)

        @module.function
        def finalise(b, cell: Cell):
            self.finalised.set(cell.content)

        @module.function
        def start(b, call: Object) -> Object:
            closure = call.to(Pair).car.to(Closure)
            b.tail_call(closure.code.to(CODE), closure, call.to(Pair).cdr)

        self.rotate, self.finalise, self.start = rotate, finalise, start

    def form(self, depth: int, names: int, is_tail: bool = False):
        forms = [self.arithmetic, self.pair, self.field, self.choice, self.let, self.cell, self.loop, self.attempt]
        forms += [self.array, self.by_type, self.global_, self.results, self.weak, self.finaliser, self.callback]
        forms += [self.suspension] * 2 + ([self.call] * 4 + [self.prompt] * 4) * bool(self.functions)
        if depth == 0:
            return self.leaf(names)
        chosen = self.random.choice(forms)
        parts = [self.form(self.random.randrange(depth), names + more) for more in (0, 0, 1)]
        return chosen(*parts, is_tail) if chosen == self.call else chosen(*parts)

    def leaf(self, names: int):
        at, n, kind = self.random.randrange(names), self.random.randrange(-2, 5), self.random.choice(NUMBERS)
        return self.random.choice(
            [
                *[(lambda b, scope: scope[at], lambda scope: scope[at])] * 4,
                (lambda b, scope: b.new(kind, value=n).to(Object), lambda scope: [kind, n]),
                (lambda b, scope: self.module.static((n,), kind).to(Object), lambda scope: [kind, n]),
                (lambda b, scope: self.root.get(), lambda scope: self.held),
            ]
        )

    @staticmethod
    def number(b, x):
        result = b.var(1)
        for kind in NUMBERS:
            with b.if_(b.is_(x, kind)):
                result.set(x.to(kind).value.to(i64))
        return result.get()

    @staticmethod
    def number_of(x) -> int:
        return x[1] if x and x[0] in NUMBERS else 1

    def arithmetic(self, x, y, _):
        kind, combine = self.random.choice([Small, Box]), self.random.choice([lambda p, q: p - q, lambda p, q: p // q])

        def record(b, scope):
            first, second = x[0](b, scope), y[0](b, scope)
            return b.new(kind, value=combine(self.number(b, first), self.number(b, second)) % 1000).to(Object)

        def evaluate(scope):
            try:
                return [kind, combine(self.number_of(x[1](scope)), self.number_of(y[1](scope))) % 1000]
            except ZeroDivisionError:
                raise Raised([Failure]) from None

        return record, evaluate

    def pair(self, x, y, _):
        return (
            lambda b, scope: b.new(Pair, car=x[0](b, scope), cdr=y[0](b, scope)).to(Object),
            lambda scope: [Pair, x[1](scope), y[1](scope)],
        )

    def field(self, x, y, _):
        at, whole = self.random.randrange(2), self.random.choice([x, *[self.pair(x, y, None)] * 3])

        def evaluate(scope):
            pair = whole[1](scope)
            if not pair or pair[0] is not Pair:
                raise Raised([Failure])
            return pair[1 + at]

        return lambda b, scope: whole[0](b, scope).to(Pair)[["car", "cdr"][at]], evaluate

    def choice(self, x, y, z):
        def record(b, scope):
            result = b.var(x[0](b, scope))
            with b.if_(self.number(b, result.get()) % 2 == 0):
                result.set(y[0](b, scope))
            with b.elif_(lambda: b.is_(result, Pair)):
                b.throw(z[0](b, [*scope, result.get()]))
            return result.get()

        def evaluate(scope):
            value = x[1](scope)
            if self.number_of(value) % 2 == 0:
                return y[1](scope)
            if value and value[0] is Pair:
                raise Raised(z[1]([*scope, value]))
            return value

        return record, evaluate

    def let(self, x, _, z):
        return lambda b, scope: z[0](b, [*scope, x[0](b, scope)]), lambda scope: z[1]([*scope, x[1](scope)])

    def cell(self, x, y, z):
        def record(b, scope):
            cell = b.new(Cell, content=x[0](b, scope))
            with b.for_range(2):
                cell.content = z[0](b, [*scope, cell.content])
                cell.count += 1
            return b.new(Pair, car=cell.content, cdr=b.new(Small, value=cell.count)).to(Object)

        return record, lambda scope: [Pair, z[1]([*scope, z[1]([*scope, x[1](scope)])]), [Small, 2]]

    def loop(self, x, y, z):
        def record(b, scope):
            first, second = b.var(x[0](b, scope)), b.var(y[0](b, scope))
            with b.for_range(3):
                earlier = first.get()
                first.set(second)
                second.set(z[0](b, [*scope, earlier]))
            return first.get()

        def evaluate(scope):
            first, second = x[1](scope), y[1](scope)
            for _ in range(3):
                first, second = second, z[1]([*scope, first])
            return first

        return record, evaluate

    def attempt(self, x, y, z):
        kind, body = self.random.choice([Object, Object, Failure, Box]), self.random.choice([x, self.field(x, y, None)])

        def record(b, scope):
            result = b.var(Object)
            with b.try_():
                result.set(body[0](b, scope))
            with b.catch(kind) as thrown:
                result.set(z[0](b, [*scope, thrown.to(Object)]))
            return result.get()

        def evaluate(scope):
            try:
                return body[1](scope)
            except Raised as raised:
                [thrown] = raised.args
                if kind is not Object and not (thrown and thrown[0] is kind):
                    raise
            return z[1]([*scope, thrown])

        return record, evaluate

    def array(self, x, y, _):
        at = self.random.choice([0, 1, 1, None])

        def record(b, scope):
            array = b.const([x[0](b, scope), y[0](b, scope)], Array[Object])
            return array[self.number(b, array[0]) % 3 if at is None else at]

        def evaluate(scope):
            array = [x[1](scope), y[1](scope)]
            if at is None and self.number_of(array[0]) % 3 == 2:
                raise Raised([Failure])
            return array[self.number_of(array[0]) % 3 if at is None else at]

        return record, evaluate

    def by_type(self, x, y, z):
        def record(b, scope):
            result = b.var(x[0](b, scope))
            with b.switch(result):
                with b.case(Pair) as pair:
                    result.set(z[0](b, [*scope, pair.cdr]))
                with b.case(None, Small):
                    result.set(y[0](b, scope))
            return result.get()

        def evaluate(scope):
            value = x[1](scope)
            if not value or value[0] is Small:
                return y[1](scope)
            return z[1]([*scope, value[2]]) if value[0] is Pair else value

        return record, evaluate

    def global_(self, x, y, _):
        def record(b, scope):
            self.root.set(x[0](b, scope))
            return y[0](b, scope)

        def evaluate(scope):
            self.held = x[1](scope)
            return y[1](scope)

        return record, evaluate

    def results(self, x, y, _):
        turns = self.random.randrange(4)

        def record(b, scope):
            first, count, part, second = self.rotate(turns, x[0](b, scope), y[0](b, scope))
            number = b.new(Letter, value=(count + (2 * part).to(i64)).to(lowtide.i32))
            return b.new(Pair, car=first, cdr=b.new(Pair, car=number, cdr=second)).to(Object)

        def evaluate(scope):
            first, second = [x[1](scope), y[1](scope)][:: -1 if turns % 2 else 1]
            return [Pair, first, [Pair, [Letter, turns + 2**turns], second]]

        return record, evaluate

    def weak(self, x, y, _):
        """One target is still reached after a collection, and keeps its hash. The other is not."""

        def record(b, scope):
            kept = x[0](b, scope)
            alive, dead = (b.new(Weak[Object], target=each) for each in (kept, b.new(Cell, content=kept)))
            hashed, other = b.identity_hash(kept), y[0](b, scope)
            b.collect()
            is_right = b.all(b.identity_hash(kept) == hashed, dead.target == None, alive.target == kept)  # noqa: E711
            return b.select(is_right, b.new(Pair, car=kept, cdr=other).to(Object), None)

        return record, lambda scope: [Pair, x[1](scope), y[1](scope)]

    def finaliser(self, x, _, z):
        def record(b, scope):
            b.add_finaliser(b.new(Cell, content=x[0](b, scope)), self.finalise)
            b.collect()
            b.run_finalisers()
            return z[0](b, [*scope, self.finalised.get()])

        return record, lambda scope: z[1]([*scope, x[1](scope)])

    def callback(self, x, y, _):
        def record(b, scope):
            first, second = x[0](b, scope), y[0](b, scope)
            return b.new(Pair, car=first, cdr=b.new(Box, value=self.ask(self.number(b, second) % 4))).to(Object)

        return record, lambda scope: [Pair, x[1](scope), [Box, self.number_of(y[1](scope)) % 4]]

    def suspension(self, x, y, _):
        """Outside any prompt it fails, and then gives another value."""

        def record(b, scope):
            result = b.var(x[0](b, scope))
            with b.try_():
                result.set(b.suspend(result))
            with b.catch(Failure):
                result.set(y[0](b, scope))
            return result.get()

        def evaluate(scope):
            value = x[1](scope)
            if not self.handlers:
                return y[1](scope)
            handler = self.handlers.pop()
            try:
                return handler(value)
            except Raised as raised:
                raise Escape(handler, raised) from None
            finally:
                self.handlers.append(handler)

        return record, evaluate

    def prompt(self, x, y, z):
        """Call a function, and answer each of its suspensions."""
        function, body = self.random.choice(self.functions)

        def record(b, scope):
            argument, closure = x[0](b, scope), b.new(Closure, code=function, captured=[y[0](b, scope)])
            value, rest = map(b.var, b.prompt(self.start, b.new(Pair, car=closure, cdr=argument)))
            with b.while_(lambda: rest != None):  # noqa: E711
                for variable, new in zip((value, rest), b.resume(rest, z[0](b, [*scope, value.get()])), strict=True):
                    variable.set(new)
            return value.get()

        def evaluate(scope):
            arguments = [x[1](scope), y[1](scope)]
            self.handlers.append(handler := lambda value: z[1]([*scope, value]))
            try:
                return body(arguments)
            except Escape as escape:
                raise escape.args[1] if escape.args[0] is handler else escape from None
            finally:
                self.handlers.pop()

        return record, evaluate

    def call(self, x, y, _, is_tail: bool):
        function, body = self.random.choice(self.functions)

        def record(b, scope):
            argument, closure = x[0](b, scope), b.new(Closure, code=function, captured=[y[0](b, scope)])
            if is_tail:
                return b.tail_call(closure.code.to(CODE), closure, argument)
            return closure.code.to(CODE)(closure, argument)

        return record, lambda scope: body([x[1](scope), y[1](scope)])


def agrees(given, wanted, depth: int = 5) -> bool:
    if wanted is None or wanted[0] is Small:
        return given == (wanted and wanted[1])
    if repr(given) != f"<{wanted[0]}>":
        return False
    if wanted[0] is Pair:
        return not depth or all(agrees(*each, depth - 1) for each in zip(given, wanted[1:], strict=True))
    return wanted[0] is Failure or given.value == wanted[1]


@pytest.mark.parametrize("seed", seeds(6))
def test_random_programs(seed: int) -> None:
    program = RandomProgram(seed)
    symbols = {"ask": lambda turns: library.rotate(turns, "one", "other")[1]}
    library = lowtide.jit(program.module, level=[2, 2, 1, 2, 2, 0][seed % 6], gc_stress=True, symbols=symbols)
    for n, (which, (_, evaluate)) in itertools.product([0, 1, 4], enumerate(program.functions)):
        try:
            wanted = evaluate([[Box, n + 1], [Small, n]])
        except Raised as raised:
            [thrown] = raised.args
            is_failure = thrown and thrown[0] is Failure
            with pytest.raises(lowtide.Failure if is_failure else lowtide.Thrown) as caught:
                library.run(which, n)
            assert is_failure or agrees(caught.value.value, thrown)
        else:
            assert agrees(library.run(which, n), wanted), (which, n)


@pytest.mark.parametrize("fuel", [0, 25, 80, 200])
def test_a_program_is_right_wherever_the_fuel_runs_out(fuel: int, monkeypatch) -> None:
    early = pipeline.optimise
    monkeypatch.setattr(
        "lowtide.builder.records.module.optimise", lambda x, how: early(x, how._replace(fuel=Fuel(fuel)))
    )
    test_random_programs(1)
