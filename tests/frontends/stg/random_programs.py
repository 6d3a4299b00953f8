"""Random STG programs, in all its forms. They are typed here, so that none goes wrong, and print as they go.

Nothing here stops a value from needing itself. The evaluator finds the few programs that do not end.
"""

import itertools
import random
from collections.abc import Callable
from dataclasses import dataclass, field

from lowtide.frontends.stg import syntax as s
from lowtide.frontends.stg.reader import constant
from lowtide.frontends.stg.syntax import Literal, Rep, Variable
from tests.frontends.stg.evaluator import BITS, Diverges, Evaluator

INT, VOID = Rep.WORD, None
NUMBERS = [INT, INT, INT, Rep.DOUBLE, Rep.DOUBLE, Rep.FLOAT, Rep.BITS8, Rep.BITS16, Rep.BITS32]
OPERATIONS = {
    INT: [*((name, INT, INT) for name in ("+#", "-#", "*#", "xorI#", "<#", "==#")), ("<##", Rep.DOUBLE, Rep.DOUBLE)],
    Rep.DOUBLE: [("+##", Rep.DOUBLE, Rep.DOUBLE), ("*##", Rep.DOUBLE, Rep.DOUBLE), ("int2Double#", INT)],
    Rep.FLOAT: [("minusFloat#", Rep.FLOAT, Rep.FLOAT), ("double2Float#", Rep.DOUBLE)],
    Rep.BITS8: [("narrowInt8#", INT), ("plusInt8#", Rep.BITS8, Rep.BITS8)],
    Rep.BITS16: [("narrowInt16#", INT), ("timesInt16#", Rep.BITS16, Rep.BITS16)],
}
WIDENED = {Rep.BITS8: ("extendInt8#", INT), Rep.BITS16: ("extendInt16#", INT), Rep.FLOAT: ("float2Double#", Rep.DOUBLE)}


@dataclass(frozen=True)
class Function:
    """Curried: the result is never a function, and a closure may take any number of the parameters at once."""

    parameters: tuple
    result: object

    def after(self, count: int) -> object:
        return Function(self.parameters[count:], self.result) if count < len(self.parameters) else self.result


@dataclass(frozen=True)
class Store:
    kind: str  # as in the names of its primops
    element: object
    length: int


def function(parameters: list, result: object) -> Function:
    if isinstance(result, Function):
        return Function((*parameters, *result.parameters), result.result)
    return Function(tuple(parameters), result)


def is_lifted(type_: object) -> bool:
    return isinstance(type_, (s.DataType, Function))


def shape(type_: object) -> s.Shape:
    if isinstance(type_, tuple):
        return tuple(rep for part in type_ for rep in shape(part))
    if isinstance(type_, Store):
        return (Rep.UNLIFTED,)
    return () if type_ is VOID else (Rep.LIFTED,) if is_lifted(type_) else (type_,)


def number(value: int) -> Literal:
    return Literal(INT, value)


@dataclass
class Code:
    """A point in a run of bindings, with what is in scope there."""

    variables: list = field(default_factory=list)  # with their types
    callable: list = field(default_factory=list)  # each a variable, the arguments to start with, and the type then
    jumps: list = field(default_factory=list)  # the same, with the types of the other parameters
    wrappers: list = field(default_factory=list)

    def inner(self, variables: list = (), is_tail: bool = False) -> "Code":
        return Code([*self.variables, *variables], list(self.callable), list(self.jumps) * is_tail)

    def around(self, expression: s.Expression) -> s.Expression:
        for wrap in reversed(self.wrappers):
            expression = wrap(expression)
        return expression


def program_and_output(seed: int) -> tuple[s.Program, str]:
    for attempt in itertools.count():
        program = Generator(random.Random(f"{seed}.{attempt}")).program()
        try:
            return program, Evaluator(program, steps=20_000).run()
        except (Diverges, RecursionError):
            continue


class Generator:
    def __init__(self, chance: random.Random) -> None:
        self.chance = chance
        self.numbers = itertools.count()
        self.budget = 0  # of statements; once it is spent, everything is as plain as it can be
        self.box, self.record = s.DataType("Box", "Main_Box"), s.DataType("Record", "Main_Record")
        self.churn = Variable("churn", (Rep.LIFTED,))
        self.data: list[s.DataType] = []
        self.fields: dict[s.Constructor, list] = {}
        self.types: list = [VOID, *NUMBERS]
        self.printers: dict[s.DataType, Variable] = {}
        self.bindings: list = []

    def maybe(self, probability: float) -> bool:
        return self.chance.random() < probability

    # Types.

    def some_types(self, *counts: int) -> list:
        mixed, lifted = self.types, [type_ for type_ in self.types if is_lifted(type_)]
        return self.chance.choices(mixed if self.maybe(0.7) else lifted, k=self.chance.choice(counts))

    def lifted_type(self) -> object:
        return self.chance.choice([type_ for type_ in self.types if is_lifted(type_)])

    def add_data(self, type_: s.DataType, constructors: list[list]) -> None:
        for index, fields in enumerate(constructors):
            name = f"{type_.name}c{index}"
            type_.constructors.append(s.Constructor(name, f"Main_{name}", type_, index, list(map(shape, fields))))
            self.fields[type_.constructors[-1]] = fields
        self.data.append(type_)

    def make_types(self) -> None:
        self.add_data(self.box, [[INT]])
        self.add_data(s.DataType("Enum", "Main_Enum"), [[]] * self.chance.choice([2, 4, 8, 16]))
        self.types += [self.box, *self.data]
        for index in range(2):
            type_, family = s.DataType(f"T{index}", f"Main_T{index}"), self.chance.choice([1, 1, 2, 2, 3, 7, 8, 11])
            first = self.some_types(0, 1, 2, 3, 3, 18 if family == 1 else 2)  # it has no recursion, so values can end
            self.types += [type_, type_]
            self.add_data(type_, [first, *(self.some_types(0, 0, 1, 2, 3) for _ in range(family - 1))])
            parts = [part for part in self.some_types(2, 3, 9) if not isinstance(part, tuple)]
            self.types += [tuple(parts)] * (len(shape(tuple(parts))) > 1)
            self.types += [function(self.some_types(1, 1, 2, 3, 5), self.chance.choice(self.types))] * 2
            kind = self.chance.choice(["MutVar", "MutVar", "Array", "SmallArray", "IntArray"])
            length = self.chance.choice([1, 3] if kind == "IntArray" else [1, 3, 300, 600])
            self.types.append(Store(kind, INT if kind == "IntArray" else self.lifted_type(), length))

        fields = [*self.some_types(1, 2, 20), self.box, self.lifted_type()]
        self.add_data(self.record, [self.chance.sample(fields, len(fields))])
        self.types.append(self.record)

    def make_churn(self) -> None:
        count, code = self.variable(INT), Code()
        self.evaluate(code, s.Primitive("newByteArray#", [count]), Store("IntArray", INT, 0))
        again = code.around(s.Apply(self.churn, [self.evaluate(code, s.Primitive("-#", [count, number(1)]), INT)]))
        alternatives = [s.Alternative(number(0), [], s.Values([])), s.Alternative(None, [], again)]
        self.bindings.append(
            (self.churn, s.Lambda([count], s.Case(s.Apply(count, []), self.variable(INT), alternatives)))
        )

    # Variables and atoms.

    def variable(self, type_: object, name: str = "v") -> Variable:
        may_be_function = not isinstance(type_, s.DataType) or self.maybe(0.5)
        return Variable(f"{name}{next(self.numbers)}", shape(type_), may_be_function)

    def variables(self, types: list) -> list:
        return [(self.variable(type_), type_) for type_ in types]

    def recent(self, items: list) -> object:
        return self.chance.choice(items[-4:] if self.maybe(0.5) else items)

    def evaluate(self, code: Code, expression: s.Expression, type_: object) -> Variable:
        binder = self.variable(type_)
        code.wrappers.append(lambda body: s.Case(expression, binder, [s.Alternative(None, [], body)]))
        code.variables.append((binder, type_))
        return binder

    def literal(self, rep: Rep) -> Literal:
        if rep not in BITS:
            return Literal(rep, self.chance.randrange(-40, 40) / 4)
        half = 1 << BITS[rep] - 1
        return Literal(rep, self.chance.randrange(-2, 6) if self.maybe(0.7) else self.chance.randrange(-half, 2 * half))

    def atom(self, code: Code, type_: object) -> s.Atom:
        known = [variable for variable, other in code.variables if other == type_]
        if known and (self.budget <= 0 or self.maybe(0.8)):
            return self.recent(known)
        if isinstance(type_, Rep):
            return self.literal(type_)
        if type_ is VOID:
            return Variable("void", ())
        if isinstance(type_, s.DataType) and self.maybe(0.3):
            if plain := [constructor for constructor in type_.constructors if not constructor.fields]:
                return constant(self.chance.choice(plain))
        self.budget -= 1
        return self.let(code, [type_])[0] if is_lifted(type_) else self.evaluate(code, self.plain(code, type_), type_)

    def atoms(self, code: Code, types: list) -> list:
        return [self.atom(code, type_) for type_ in types]

    # Closures.

    def body(self, code: Code, type_: object, variables: list = (), is_tail: bool = False) -> s.Expression:
        inner = code.inner(variables, is_tail)
        for _ in range(self.chance.choice([0, 0, 1, 1, 2])):
            if self.budget > 0:
                self.budget -= 1
                self.statement(inner)
        if variables and self.maybe(0.6):
            for variable, other in self.chance.sample(variables, min(len(variables), 3)):
                self.show(inner, variable, other)
        return inner.around(self.ending(inner, type_))

    def construct(self, code: Code, type_: s.DataType) -> s.Construct:
        constructor = self.chance.choice(type_.constructors) if self.budget > 0 else type_.constructors[0]
        return s.Construct(constructor, self.atoms(code, self.fields[constructor]))

    def closure(self, code: Code, type_: object) -> s.Lambda | s.Construct:
        if self.budget > -6 and self.maybe(0.5):
            self.budget -= 1
            return (self.maybe(0.3) and self.selector(code, type_)) or s.Lambda([], self.body(code, type_))
        if isinstance(type_, s.DataType):
            return self.construct(code, type_)
        count = len(type_.parameters) if self.maybe(0.6) else self.chance.randint(1, len(type_.parameters))
        parameters = self.variables(type_.parameters[:count])
        return s.Lambda([variable for variable, _ in parameters], self.body(code, type_.after(count), parameters))

    def selector(self, code: Code, type_: object) -> s.Lambda | None:
        records = [x for x, other in code.variables if other in self.data and len(other.constructors) == 1]
        choices = [(x, other.constructors[0]) for x, other in code.variables if x in records]
        choices = [(x, constructor) for x, constructor in choices if type_ in self.fields[constructor]]
        if not choices:
            return None
        record, constructor = self.recent(choices)
        fields = self.variables(self.fields[constructor])
        chosen = self.chance.choice([variable for variable, other in fields if other == type_])
        alternative = s.Alternative(constructor, [variable for variable, _ in fields], s.Apply(chosen, []))
        return s.Lambda(
            [], s.Case(s.Apply(record, []), self.variable(constructor.type), [alternative]), self.maybe(0.9)
        )

    def let(self, code: Code, types: list) -> list[Variable]:
        """The constructors of a group may hold any of it."""
        group = self.variables(types)
        bindings = [(variable, self.closure(code, type_)) for variable, type_ in group]
        for _, made in bindings:
            if isinstance(made, s.Construct):
                for position, type_ in enumerate(self.fields[made.constructor]):
                    if (own := [variable for variable, other in group if other == type_]) and self.maybe(0.5):
                        made.arguments[position] = self.chance.choice(own)
        code.wrappers.append(lambda body: s.Let(bindings, body))
        code.variables += group
        return [variable for variable, _ in group]

    def counted(self, code: Code, types: list, result: object, offer: Callable, is_tail: bool = False) -> s.Lambda:
        """Its first parameter counts down, and above zero `offer` lets its code call it and its companions."""
        counter, parameters, turning = self.variable(INT, "n"), self.variables(types), code.inner(is_tail=is_tail)
        offer(turning, self.evaluate(turning, s.Primitive("-#", [counter, number(1)]), INT))
        self.budget += 2
        turn = turning.around(self.body(turning, result, parameters, is_tail=True))
        last = self.body(code, result, parameters, is_tail)
        alternatives = [s.Alternative(number(0), [], last), s.Alternative(None, [], turn)]
        case = s.Case(s.Apply(counter, []), self.variable(INT), alternatives)
        return s.Lambda([counter, *(variable for variable, _ in parameters)], case)

    def recursive_group(self, code: Code) -> list:
        def offer(inner: Code, count: s.Atom) -> None:
            inner.callable += [(variable, [count], function(types, result)) for variable, types in group] * 3

        result = self.chance.choice(self.types)
        group = [
            (self.variable(Function((), 0), "f"), self.some_types(1, 2, 3, 8)) for _ in range(self.chance.randint(1, 2))
        ]
        bindings = [(variable, self.counted(code, types, result, offer)) for variable, types in group]
        offer(code, number(self.chance.randint(1, 4)))
        return bindings

    # Statements.

    def put(self, code: Code, what: str, atom: s.Atom) -> None:
        self.evaluate(code, s.ForeignCall(Literal(INT, f"lowtide_put_{what}"), [atom], ()), VOID)

    def show(self, code: Code, variable: Variable, type_: object, depth: s.Atom | None = None) -> None:
        if type_ in WIDENED:
            name, type_ = WIDENED[type_]
            variable = self.evaluate(code, s.Primitive(name, [variable]), type_)
        elif type_ is Rep.BITS32:
            patterns = [*(Literal(type_, value) for value in range(-2, 6)), None]
            alternatives = [s.Alternative(x, [], s.Values([number(at)])) for at, x in enumerate(patterns)]
            variable, type_ = (
                self.evaluate(code, s.Case(s.Apply(variable, []), self.variable(type_), alternatives), INT),
                INT,
            )
        if isinstance(type_, Rep):
            self.put(code, "int" if type_ is INT else "double", variable)
            self.put(code, "char", number(10))
        elif isinstance(type_, s.DataType):
            self.evaluate(code, s.Apply(self.printer(type_), [depth or number(2), variable]), VOID)
        elif isinstance(type_, tuple):
            self.show(code, *self.chance.choice(self.take_apart(code, s.Apply(variable, []), type_)), depth)
        elif isinstance(type_, Store):
            self.show(code, self.access(code, variable, type_, type_.length - 1), type_.element, depth)

    def printer(self, type_: s.DataType) -> Variable:
        if type_ not in self.printers:
            self.printers[type_] = Variable(f"show{type_.name}", (Rep.LIFTED,))
            depth, value, alternatives = self.variable(INT), self.variable(type_), []
            for constructor in type_.constructors:
                code, fields = Code(), self.variables(self.fields[constructor])
                self.put(code, "char", number(ord("A") + constructor.index))
                less = self.evaluate(code, s.Primitive("-#", [depth, number(1)]), INT)
                for variable, other in self.chance.sample(fields, min(len(fields), 2)):
                    self.show(code, variable, other, less)
                alternatives.append(s.Alternative(constructor, [x for x, _ in fields], code.around(s.Values([]))))
            whole = s.Case(s.Apply(value, []), self.variable(type_), alternatives)
            limit = [s.Alternative(number(0), [], s.Values([])), s.Alternative(None, [], whole)]
            body = s.Case(s.Apply(depth, []), self.variable(INT), limit)
            self.bindings.append((self.printers[type_], s.Lambda([depth, value], body)))
        return self.printers[type_]

    def take_apart(self, code: Code, expression: s.Expression, type_: tuple) -> list:
        binder, parts = self.variable(type_), self.variables(type_)
        code.wrappers.append(
            lambda body: s.Case(expression, binder, [s.Alternative(None, [x for x, _ in parts], body)])
        )
        code.variables += [(binder, type_), *parts]
        return parts

    def access(self, code: Code, store: Variable, type_: Store, at: int, *value: s.Atom) -> Variable:
        where = [store] if type_.kind == "MutVar" else [store, number(at)]
        primitive = s.Primitive(f"{'write' if value else 'read'}{type_.kind}#", [*where, *value])
        return self.evaluate(code, primitive, VOID if value else type_.element)

    def statement(self, code: Code) -> None:
        kinds = {self.allocation: 14, self.recursion: 4, self.mutation: 12, self.selection: 8, self.staged_call: 8}
        kinds |= {self.any_call: 10, self.evaluation: 20, self.failure: 4, self.big_frame: 1}
        self.chance.choices(list(kinds), list(kinds.values()))[0](code)

    def allocation(self, code: Code) -> None:
        self.let(code, [self.lifted_type() for _ in range(self.chance.choice([1, 1, 2, 3]))])
        self.show(code, *self.recent(code.variables))

    def recursion(self, code: Code) -> None:
        bindings = self.recursive_group(code)
        code.wrappers.append(lambda body: s.Let(bindings, body))
        self.any_call(code)

    def evaluation(self, code: Code) -> None:
        type_ = self.chance.choice(self.types)
        expression = self.body(code, type_)
        if isinstance(type_, tuple) and self.maybe(0.5):
            self.take_apart(code, expression, type_)
        else:
            self.show(code, self.evaluate(code, expression, type_), type_)

    def age(self, code: Code) -> None:
        """Under stress this collects a few times, so that what exists becomes old."""
        self.evaluate(code, s.Apply(self.churn, [number(self.chance.randint(1, 4))]), VOID)

    def mutation(self, code: Code) -> None:
        type_ = self.chance.choice([type_ for type_ in self.types if isinstance(type_, Store)])
        store, at = self.atom(code, type_), self.chance.choice([0, type_.length // 2, type_.length - 1])
        self.age(code)
        value = self.let(code, [type_.element])[0] if is_lifted(type_.element) else self.atom(code, INT)
        self.access(code, store, type_, at, value)
        self.age(code)
        self.show(code, self.access(code, store, type_, at), type_.element)

    def selection(self, code: Code) -> None:
        self.atom(code, self.record)
        type_ = self.chance.choice([type_ for type_ in self.fields[self.record.constructors[0]] if is_lifted(type_)])
        variable, made = self.variable(type_), self.selector(code, type_)
        code.wrappers.append(lambda body: s.Let([(variable, made)], body))
        code.variables.append((variable, type_))
        self.age(code)
        self.show(code, variable, type_)

    def staged_call(self, code: Code) -> None:
        type_ = self.chance.choice([type_ for type_ in self.types if isinstance(type_, Function)])
        value = self.atom(code, type_)
        while isinstance(type_, Function):
            count = self.chance.randint(1, len(type_.parameters))
            call, type_ = s.Apply(value, self.atoms(code, type_.parameters[:count])), type_.after(count)
            value = self.evaluate(code, call, type_)
        self.show(code, value, type_)

    def failure(self, code: Code) -> None:
        """A thunk that is interrupted by an exception, and is then needed again."""
        type_, inner = self.chance.choice(self.data), code.inner()
        self.show(inner, self.atom(inner, INT), INT)
        thunk, made = self.variable(type_), inner.around(s.Primitive("raise#", [self.atom(inner, self.box)]))
        code.wrappers.append(lambda body: s.Let([(thunk, s.Lambda([], made))], body))
        for _ in range(2):
            self.show(code, self.catch(code, type_, s.Apply(thunk, [])), type_)

    def big_frame(self, code: Code) -> None:
        """More words than a small bitmap has, all live across a call, or passed to one."""
        kept, start, total = [], self.atom(code, INT), number(0)
        for index in range(self.chance.choice([20, 57, 58, 59, 70])):
            value, type_ = self.evaluate(code, s.Primitive("*#", [start, number(index)]), INT), INT
            if self.maybe(0.3):
                value, type_ = self.evaluate(code, s.Construct(self.box.constructors[0], [value]), self.box), self.box
            kept.append((value, type_))
        is_passed = self.maybe(0.5)
        parameters = self.variables([type_ for _, type_ in kept]) if is_passed else kept
        inner = Code() if is_passed else code
        self.evaluate(inner, s.Apply(self.printer(self.box), [number(1), self.let(inner, [self.box])[0]]), VOID)
        for value, type_ in parameters:
            if type_ is self.box:
                value = self.evaluate(inner, self.unbox(value), INT)
            total = self.evaluate(inner, s.Primitive("-#", [value, total]), INT)
        if is_passed:
            type_ = function([type_ for _, type_ in kept], INT)
            callee, made = self.variable(type_), s.Lambda([x for x, _ in parameters], inner.around(s.Apply(total, [])))
            code.wrappers.append(lambda body: s.Let([(callee, made)], body))
            arguments, split = [value for value, _ in kept], self.chance.choice([0, 0, 30 % len(kept)])
            partial = self.evaluate(code, s.Apply(callee, arguments[:split]), type_.after(split))
            total = self.evaluate(code, s.Apply(partial, arguments[split:]), INT)
        self.show(code, total, INT)
        code.variables = [pair for pair in code.variables if len(getattr(pair[1], "parameters", ())) < 20]

    def unbox(self, boxed: Variable) -> s.Case:
        inside = self.variable(INT)
        alternative = s.Alternative(self.box.constructors[0], [inside], s.Apply(inside, []))
        return s.Case(s.Apply(boxed, []), self.variable(self.box), [alternative])

    def calls(self, code: Code) -> list:
        """Each way to call something: the variable, its first arguments, the types of the rest, and of the result."""
        callees = [*((x, [], type_) for x, type_ in code.variables if isinstance(type_, Function)), *code.callable]
        return [
            (variable, first, type_.parameters[:count], type_.after(count))
            for variable, first, type_ in callees
            for count in (*range(1, len(type_.parameters) + 1), *[len(type_.parameters)] * 2)
        ]

    def any_call(self, code: Code) -> None:
        if calls := self.calls(code):
            variable, first, types, result = self.recent(calls)
            self.show(code, self.evaluate(code, s.Apply(variable, first + self.atoms(code, types)), result), result)

    # Endings.

    def ending(self, code: Code, type_: object) -> s.Expression:
        roll, calls = self.chance.random(), [call for call in self.calls(code) if call[3] == type_]
        if code.jumps and self.maybe(0.5):
            variable, first, types = self.recent(code.jumps)
            return s.Apply(variable, first + self.atoms(code, types))
        if self.budget <= 0:
            return self.plain(code, type_)
        self.budget -= 1
        if calls and self.maybe(0.5):
            variable, first, types, _ = self.recent(calls)
            return s.Apply(variable, first + self.atoms(code, types))
        if roll < 0.3:
            return self.choice(code, type_)
        if roll < 0.42:
            return self.join(code, type_)
        if roll < 0.44:
            return s.Primitive(self.chance.choice(["raise#", "raiseIO#"]), [self.atom(code, self.box)])
        if roll < 0.52 and is_lifted(type_):
            return s.Apply(self.catch(code, type_, self.body(code, type_)), [])
        return self.plain(code, type_)

    def catch(self, code: Code, type_: object, attempt: s.Expression) -> Variable:
        action, handler = self.variable(Function((), 0)), self.variable(Function((), 0))
        [exception] = self.variables([self.box])
        bindings = [(action, s.Lambda([self.variable(VOID)], attempt))]
        bindings += [(handler, s.Lambda([exception[0], self.variable(VOID)], self.body(code, type_, [exception])))]
        code.wrappers.append(lambda body: s.Let(bindings, body))
        return self.evaluate(code, s.Primitive("catch#", [action, handler, Variable("void", ())]), type_)

    def join(self, code: Code, type_: object) -> s.Join:
        def offer(inner: Code, count: s.Atom) -> None:
            inner.jumps += [(variable, [count], types) for variable, types in group]

        group = [
            (self.variable(Function((), 0), "j"), self.some_types(0, 1, 2, 4)) for _ in range(self.chance.randint(1, 2))
        ]
        inner, bindings = code.inner(is_tail=True), []
        if self.maybe(0.5):
            bindings = [(variable, self.counted(code, types, type_, offer, is_tail=True)) for variable, types in group]
            offer(inner, number(self.chance.randint(1, 5)))
        else:
            for variable, types in group:
                parameters = self.variables(types)
                bindings.append(
                    (variable, s.Lambda([x for x, _ in parameters], self.body(code, type_, parameters, True)))
                )
                inner.jumps.append((variable, [], types))
        return s.Join(bindings, inner.around(self.choice(inner, type_)))

    def choice(self, code: Code, type_: object) -> s.Case:
        subject = self.chance.choice([*self.data, INT, self.chance.choice(NUMBERS)])
        scrutinee, binder = self.body(code, subject), self.variable(subject)
        if isinstance(subject, Rep):
            values = self.chance.sample(range(-2, 6), self.chance.randint(1, 4))
            patterns = [*(Literal(subject, value if subject in BITS else float(value)) for value in values), None]
        else:
            patterns = self.chance.sample(
                subject.constructors, min(len(subject.constructors), self.chance.randint(1, 4))
            )
            patterns += [None] * (len(patterns) < len(subject.constructors))
        alternatives = []
        for pattern in patterns:
            fields = self.variables(self.fields[pattern] if isinstance(pattern, s.Constructor) else [])
            body = self.body(code, type_, [(binder, subject), *fields], is_tail=True)
            alternatives.append(s.Alternative(pattern, [variable for variable, _ in fields], body))
        return s.Case(scrutinee, binder, alternatives)

    def plain(self, code: Code, type_: object) -> s.Expression:
        known = [variable for variable, other in code.variables if other == type_]
        if known and self.maybe(0.5):
            return (
                s.Primitive("seq#", [self.recent(known)])
                if is_lifted(type_) and self.maybe(0.1)
                else s.Apply(self.recent(known), [])
            )
        if type_ is self.data[1] and self.maybe(0.5):
            mask = s.Primitive("andI#", [self.atom(code, INT), number(len(type_.constructors) - 1)])
            return s.Primitive("tagToEnum#", [self.evaluate(code, mask, INT)], type_)
        if type_ is INT and self.maybe(0.15):
            return s.Primitive("dataToTag#", [self.atom(code, self.chance.choice(self.data))])
        if type_ in OPERATIONS and self.maybe(0.8):
            name, *operands = self.chance.choice(OPERATIONS[type_])
            return s.Primitive(name, self.atoms(code, operands))
        if isinstance(type_, s.DataType):
            return self.construct(code, type_)
        if isinstance(type_, Function):
            return s.Apply(self.let(code, [type_])[0], [])
        if isinstance(type_, Store):
            return self.new_store(code, type_)
        return s.Values(self.atoms(code, type_ if isinstance(type_, tuple) else [type_]))

    def new_store(self, code: Code, type_: Store) -> s.Expression:
        if type_.kind != "IntArray":
            length = [number(type_.length)] * (type_.kind != "MutVar")
            return s.Primitive(f"new{type_.kind}#", [*length, self.atom(code, type_.element)])
        array = self.evaluate(code, s.Primitive("newByteArray#", [number(8 * type_.length)]), type_)
        for at in range(type_.length):
            self.evaluate(code, s.Primitive("writeIntArray#", [array, number(at), self.atom(code, INT)]), VOID)
        return s.Apply(array, [])

    # The top level.

    def program(self) -> s.Program:
        self.make_types()
        self.make_churn()
        top = Code()
        for _ in range(6):
            self.budget, type_, code = 4, self.lifted_type(), top.inner()
            if self.maybe(0.2):
                self.bindings += self.recursive_group(top)
                continue
            made, variable = self.closure(code, type_), self.variable(type_, "top")
            self.bindings.append((variable, s.Lambda([], code.around(made)) if code.wrappers else made))
            top.variables.append((variable, type_))
        main = top.inner()
        for _ in range(5):
            self.budget = 12
            self.guarded(main)
        self.bindings.append(
            (Variable("main", (Rep.LIFTED,)), s.Lambda([self.variable(VOID)], main.around(s.Values([]))))
        )
        for variable, _ in self.bindings:
            variable.symbol = variable.name if variable.name == "main" else f"Main_{variable.name}"
            variable.is_exported = variable.name == "main"
        return s.Program("Main", self.data, self.bindings)

    def guarded(self, code: Code) -> None:
        """Statements, after which the program goes on even if they raise an exception."""
        inner, unit = code.inner(), s.Construct(self.data[1].constructors[0], [])
        while self.budget > 0:
            self.budget -= 1
            self.statement(inner)
        for variable, type_ in self.chance.sample(inner.variables, min(len(inner.variables), 9)):
            if isinstance(type_, Function):
                call = s.Apply(variable, self.atoms(inner, type_.parameters))
                variable, type_ = self.evaluate(inner, call, type_.result), type_.result
            self.show(inner, variable, type_)
        action, handler, caught = self.variable(Function((), 0)), self.variable(Function((), 0)), Code()
        self.put(caught, "char", number(ord("!")))
        bindings = [(action, s.Lambda([self.variable(VOID)], inner.around(unit)))]
        bindings += [(handler, s.Lambda([self.variable(self.box), self.variable(VOID)], caught.around(unit)))]
        code.wrappers.append(lambda body: s.Let(bindings, body))
        self.evaluate(code, s.Primitive("catch#", [action, handler]), self.data[1])
