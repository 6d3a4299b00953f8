"""What an STG program means: the plainest evaluator, which shares nothing with the code generator.

A value is a list of elements. An environment is a dict, of which each closure has its own copy.
"""

import ctypes
import operator
from dataclasses import dataclass

from lowtide.frontends.stg import syntax as s
from lowtide.frontends.stg.syntax import Rep

VOID = object()  # an argument that counts towards the arity, and holds nothing
BITS = {Rep.WORD: 64, Rep.BITS8: 8, Rep.BITS16: 16, Rep.BITS32: 32}


class Diverges(Exception):
    """A value needs itself, or the program takes too long."""


class Raised(Exception):
    pass


@dataclass(eq=False)
class Data:
    constructor: s.Constructor
    fields: list


@dataclass(eq=False)
class Closure:
    code: s.Lambda
    environment: dict
    given: tuple = ()  # the arguments of a partial application
    is_running: bool = False
    outcome: object = None  # of a thunk: its value, or what it raised


def wrapped(number: int, bits: int = 64) -> int:
    return (number + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def single(number: float) -> float:
    return ctypes.c_float(number).value


def _write(array: list, at: int, value: object) -> list:
    array[at] = value
    return []


def _quotient(x: int, y: int) -> int:
    return abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)


ARITHMETIC = {
    "+#": lambda x, y: wrapped(x + y),
    "-#": lambda x, y: wrapped(x - y),
    "*#": lambda x, y: wrapped(x * y),
    "xorI#": operator.xor,
    "andI#": operator.and_,
    "<#": lambda x, y: int(x < y),
    "==#": lambda x, y: int(x == y),
    "quotInt#": _quotient,
    "narrowInt8#": lambda x: wrapped(x, 8),
    "narrowInt16#": lambda x: wrapped(x, 16),
    "plusInt8#": lambda x, y: wrapped(x + y, 8),
    "timesInt16#": lambda x, y: wrapped(x * y, 16),
    "extendInt8#": int,
    "extendInt16#": int,
    "+##": operator.add,
    "*##": operator.mul,
    "<##": lambda x, y: int(x < y),
    "minusFloat#": lambda x, y: single(x - y),
    "int2Double#": float,
    "float2Double#": float,
    "double2Float#": single,
}
MEMORY = {
    "newMutVar#": lambda x: [[x]],
    "readMutVar#": lambda cell: [cell[0]],
    "writeMutVar#": lambda cell, x: _write(cell, 0, x),
    **dict.fromkeys(["newArray#", "newSmallArray#"], lambda length, x: [[x] * length]),
    "newByteArray#": lambda size: [[None] * (size // 8)],
    **dict.fromkeys(["readArray#", "readSmallArray#", "readIntArray#"], lambda array, at: [array[at]]),
    **dict.fromkeys(["writeArray#", "writeSmallArray#", "writeIntArray#"], _write),
}
OUTPUT = {"lowtide_put_int": str, "lowtide_put_double": repr, "lowtide_put_char": chr}


class Evaluator:
    def __init__(self, program: s.Program, steps: int = 200_000) -> None:
        self.steps = steps
        self.output: list[str] = []
        self.top: dict = {}
        self.allocate(program.bindings, self.top, {})
        self.main = next(variable for variable, _ in program.bindings if variable.symbol == "main")

    def run(self) -> str:
        """What `main ()` prints."""
        self.apply(self.top[self.main][0], [VOID])
        return "".join(self.output)

    def allocate(self, bindings: list, environment: dict, captured: dict) -> None:
        for variable, made in bindings:
            environment[variable] = [
                Closure(made, captured) if isinstance(made, s.Lambda) else Data(made.constructor, [])
            ]
        for variable, made in bindings:
            if isinstance(made, s.Construct):
                environment[variable][0].fields = self.elements(made.arguments, environment)

    def elements(self, atoms: list, environment: dict) -> list:
        found = []
        for atom in atoms:
            if isinstance(atom, s.Literal):
                found.append(wrapped(atom.value, BITS[atom.rep]) if atom.rep in BITS else atom.value)
            elif atom.imported:
                found.append(Data(atom.imported.constructor, []))
            elif atom.shape:
                found += environment.get(atom) or self.top[atom]
        return found

    def arguments(self, atoms: list, environment: dict) -> list:
        return [element for atom in atoms for element in self.elements([atom], environment) or [VOID]]

    def bind(self, variables: list, elements: list, environment: dict) -> dict:
        rest = (element for element in elements if element is not VOID)
        environment.update({variable: [next(rest) for _ in variable.shape] for variable in variables})
        return environment

    def force(self, thunk: object) -> object:
        if not isinstance(thunk, Closure) or thunk.code.parameters:
            return thunk
        if thunk.is_running:
            raise Diverges
        has_failed_at_top = isinstance(thunk.outcome, Raised) and not thunk.environment  # a CAF starts afresh
        if thunk.outcome is None or not thunk.code.updatable or has_failed_at_top:
            thunk.is_running = True
            try:
                [thunk.outcome] = self.evaluate(thunk.code.body, dict(thunk.environment))
            except Raised as raised:
                thunk.outcome = raised
            thunk.is_running = False
        if isinstance(thunk.outcome, Raised):
            raise Raised(*thunk.outcome.args)
        return thunk.outcome

    def apply(self, function: object, arguments: list) -> list:
        function = self.force(function)
        if not arguments:
            return [function]
        given, arity = [*function.given, *arguments], s.arity_of(function.code.parameters)
        if len(given) < arity:
            return [Closure(function.code, function.environment, tuple(given))]
        environment = self.bind(function.code.parameters, given[:arity], dict(function.environment))
        result = self.evaluate(function.code.body, environment)
        return self.apply(result[0], given[arity:]) if len(given) > arity else result

    def evaluate(self, expression: s.Expression, environment: dict) -> list:
        while True:
            self.steps -= 1
            if self.steps < 0:
                raise Diverges
            match expression:
                case s.Let(bindings, expression):
                    captured: dict = {}
                    self.allocate(bindings, environment, captured)
                    captured.update(environment)
                case s.Join(bindings, expression):
                    environment.update(bindings)
                case s.Case(scrutinee, binder, alternatives):
                    value = environment[binder] = self.evaluate(scrutinee, environment)
                    chosen = next(each for each in alternatives if self.matches(each.pattern, value))
                    self.bind(
                        chosen.fields, value if chosen.pattern is None else getattr(value[0], "fields", []), environment
                    )
                    expression = chosen.body
                case s.Apply(function, atoms) if isinstance(environment.get(function), s.Lambda):
                    self.bind(environment[function].parameters, self.elements(atoms, environment), environment)
                    expression = environment[function].body
                case s.Apply(function, atoms) if function.shape == (Rep.LIFTED,):
                    return self.apply(self.elements([function], environment)[0], self.arguments(atoms, environment))
                case s.Apply(function):
                    return self.elements([function], environment)
                case s.Construct(constructor, atoms):
                    return [Data(constructor, self.elements(atoms, environment))]
                case s.Values(atoms):
                    return self.elements(atoms, environment)
                case s.Primitive(_, atoms):
                    return self.primitive(expression, self.elements(atoms, environment))
                case s.ForeignCall(target, atoms):
                    self.output.append(OUTPUT[target.value](*self.elements(atoms, environment)))
                    return []

    def matches(self, pattern: s.Constructor | s.Literal | None, value: list) -> bool:
        if isinstance(pattern, s.Literal):
            return self.elements([pattern], {}) == value
        return pattern is None or pattern is value[0].constructor

    def primitive(self, primitive: s.Primitive, operands: list) -> list:
        match primitive.name:
            case "raise#" | "raiseIO#":
                raise Raised(operands[0])
            case "catch#":
                try:
                    return self.apply(operands[0], [VOID])
                except Raised as raised:
                    return self.apply(operands[1], [raised.args[0], VOID])
            case "seq#":
                return [self.force(operands[0])]
            case "dataToTag#":
                return [self.force(operands[0]).constructor.index]
            case "tagToEnum#":
                return [Data(primitive.type.constructors[operands[0]], [])]
            case name if name in MEMORY:
                return MEMORY[name](*operands)
        return [ARITHMETIC[primitive.name](*operands)]
