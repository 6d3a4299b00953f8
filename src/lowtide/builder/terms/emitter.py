"""Put STG together in the order that it runs, and box and unbox values on the way."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Final, NoReturn

from lowtide.builder.mistakes import Site, mistake
from lowtide.builder.terms import types
from lowtide.builder.terms.types import ANY, BOOL, BOXES, FUNCTION, NEVER, NONE, Type
from lowtide.frontends.stg import syntax as s
from lowtide.frontends.stg.reader import Prelude, constant
from lowtide.frontends.stg.spelling import POINTER, mangle
from lowtide.frontends.stg.syntax import Atom, Constructor, Expression, Literal, Rep, Shape, Variable

VOID: Final = Variable("void", ())


@dataclass(frozen=True)
class Callee:
    """A function whose code is known, and which may take and give bare values."""

    name: str
    parameters: list[Type]
    result: Type
    call: Callable[[list[Atom]], Expression]
    closure: Variable | None = None


def known_function(name: str, closure: Variable, parameters: list[Type], result: Type) -> Callee:
    return Callee(name, parameters, result, lambda atoms: s.Apply(closure, atoms or [VOID]), closure)


@dataclass(frozen=True)
class Operand:
    """A value that has a name, or needs none. If it is boxed, it may not have been evaluated."""

    atom: Atom
    type: Type


@dataclass(frozen=True)
class Pending:
    """An expression that has not been given a place yet. It is cheap if it surely ends at once, with no effect."""

    expression: Expression
    type: Type
    shape: Shape
    is_cheap: bool = False


Result = Operand | Pending | Callee


def type_of(result: Result) -> Type:
    return FUNCTION if isinstance(result, Callee) else result.type


def shape_of(result: Result) -> Shape:
    return s.shape_of(result.atom) if isinstance(result, Operand) else getattr(result, "shape", POINTER)


def integer(value: int) -> Literal:
    return Literal(Rep.WORD, value)


def new_variable(name: str, type_: Type, shape: Shape) -> Variable:
    return Variable(name, shape, may_be_function=type_ in (ANY, FUNCTION, NEVER) or shape != POINTER)


class Builtins:
    """What a module's terms may use beside its own definitions: the prelude, and tuples of each size."""

    def __init__(self, program: s.Program) -> None:
        self._program = program
        self.tuples: dict[int, Constructor] = {}
        self.used = s.Program(f"{program.name} prelude")  # so that its symbols differ from any that the user may define
        self.prelude = Prelude(self.used)

    def variable(self, name: str) -> Variable:
        found = self.prelude.variable(name)
        assert found is not None, name
        return found

    def constructor(self, name: str) -> Constructor:
        found = self.prelude.constructor(name)
        assert found is not None, name
        return found

    def tuple(self, size: int) -> Constructor:
        if size == 2:
            return self.constructor("Pair")
        if size not in self.tuples:
            name, symbol = f"Tuple{size}", f"{mangle(self._program.name)}_tuple_{size}"
            type_ = s.DataType(name, symbol)
            self.tuples[size] = Constructor(name, symbol, type_, 0, [POINTER] * size)
            type_.constructors.append(self.tuples[size])
            self._program.types.append(type_)
        return self.tuples[size]


Mark = tuple[int, int]  # how many bindings there were at some point, and how many of them were not cheap


class Emitter:
    """Keeps the bindings that come before the expression in hand, each as a function from what follows it."""

    def __init__(self, builtins: Builtins, site: Site) -> None:
        self.builtins = builtins
        self.site = site
        self._bindings: list[Callable[[Expression], Expression]] = []
        self._costly = 0  # how many of them are not cheap

    def fail(self, cause: str) -> NoReturn:
        raise mistake(cause, self.site)

    # Runs of bindings.

    def mark(self) -> Mark:
        return len(self._bindings), self._costly

    def is_cheap_since(self, mark: Mark) -> bool:
        return self._costly == mark[1]

    def close(self, mark: Mark, expression: Expression) -> Expression:
        """Take the bindings since a mark away, and put them round an expression."""
        while len(self._bindings) > mark[0]:
            expression = self._bindings.pop()(expression)
        self._costly = mark[1]
        return expression

    def let(self, bindings: list[tuple[Variable, s.Lambda | s.Construct]]) -> None:
        self._bindings.append(lambda body: s.Let(bindings, body))

    def take_apart(
        self, result: Result, pattern: Constructor | None, fields: list[Variable], name: str = ""
    ) -> Variable:
        """Evaluate a result that can have only one form, and bind its fields."""
        binder, scrutinee = new_variable(name or "v", type_of(result), shape_of(result)), self.expression(result)
        self._bindings.append(lambda body: s.Case(scrutinee, binder, [s.Alternative(pattern, fields, body)]))
        self._costly += not (isinstance(result, Pending) and result.is_cheap)
        return binder

    def name(self, result: Result, name: str = "") -> Operand:
        """Bind a result to a variable, unless it is an atom already. This evaluates what is pending."""
        if isinstance(result, Callee):
            return Operand(self._closure(result), FUNCTION)
        if isinstance(result, Operand):
            return result
        made = result.expression
        if not isinstance(made, s.Construct):
            return Operand(self.take_apart(result, None, [], name), result.type)
        if not made.arguments:
            return Operand(constant(made.constructor), result.type)
        variable = Variable(name or made.constructor.name.lower(), POINTER, may_be_function=False)
        self.let([(variable, made)])
        return Operand(variable, result.type)

    def force(self, result: Result, name: str = "") -> Result:
        """Evaluate a result that is pending, or that may be a thunk."""
        if isinstance(result, Operand) and shape_of(result) == POINTER:
            return Operand(self.take_apart(result, None, [], name), result.type)
        return self.name(result, name) if isinstance(result, Pending) else result

    def expression(self, result: Result) -> Expression:
        if isinstance(result, Pending):
            return result.expression
        atom = self.name(result).atom
        return s.Values([atom]) if isinstance(atom, Literal) else s.Apply(atom, []) if atom.shape else s.Values([])

    def construct(self, constructor: Constructor, atoms: list[Atom], type_: Type) -> Pending:
        return Pending(s.Construct(constructor, atoms), type_, POINTER, is_cheap=True)

    def primitive(self, name: str, atoms: list[Atom], type_: Type) -> Operand:
        """Apply a primop that cannot fail and has no effect."""
        return self.name(Pending(s.Primitive(name, atoms), type_, type_.shape, is_cheap=True))

    def call(self, name: str, atoms: list[Atom], type_: Type) -> Pending:
        return Pending(s.Apply(self.builtins.variable(name), atoms), type_, type_.shape)

    # Changing form.

    def check(self, result: Result, wanted: Type, what: str) -> None:
        given = type_of(result)
        if not types.agree(given, wanted):
            hint = f": use `.to({wanted})`" if {given, wanted} <= {types.INT, types.FLOAT, BOOL} else ""
            self.fail(f"{what} must be {wanted}, not {given}{hint}")

    def coerce(self, result: Result, wanted: Type, shape: Shape, what: str) -> Result:
        """Check a result's type, and box or unbox it to a shape, which is either the type's own or a pointer."""
        self.check(result, wanted, what)
        if isinstance(result, Callee):
            return result
        if isinstance(result, Pending) and result.type == NEVER:
            return replace(result, type=wanted, shape=shape)
        if shape_of(result) != shape:
            result = self.box(result) if shape == POINTER else self._unbox(result, wanted)
        return result if wanted == ANY or isinstance(result, Callee) else replace(result, type=wanted)

    def atom(self, result: Result, wanted: Type, what: str) -> Atom:
        return self.name(self.coerce(result, wanted, wanted.shape, what)).atom

    def box(self, result: Result) -> Result:
        if shape_of(result) == POINTER:
            return result
        type_, atom = type_of(result), self.name(result).atom
        if type_ == NONE:
            return self.construct(self.builtins.constructor("Unit"), [], type_)
        if type_ != BOOL:
            return self.construct(self.builtins.constructor(BOXES[type_]), [atom], type_)
        truth = self.builtins.constructor("True" if atom == integer(1) else "False")
        if isinstance(atom, Literal):
            return self.construct(truth, [], type_)
        return Pending(s.Primitive("tagToEnum#", [atom], truth.type), type_, POINTER, is_cheap=True)

    def _unbox(self, result: Result, wanted: Type) -> Result:
        if wanted == NONE:
            self.force(result)
            return Operand(VOID, NONE)
        if wanted == BOOL:
            truths = self.builtins.constructor("False").type.constructors
            alternatives = [s.Alternative(truth, [], s.Values([integer(truth.index)])) for truth in truths]
            case = s.Case(self.expression(result), new_variable("truth", BOOL, POINTER), alternatives)
            return Pending(case, BOOL, BOOL.shape)
        inside = Variable("n", wanted.shape)
        self.take_apart(result, self.builtins.constructor(BOXES[wanted]), [inside])
        return Operand(inside, wanted)

    def _closure(self, callee: Callee) -> Variable:
        """Make a known function into a value, which takes and gives boxed values so that any code can call it."""
        if callee.closure and all(type_.shape == POINTER for type_ in (*callee.parameters, callee.result)):
            return callee.closure
        mark, parameters = self.mark(), [Variable("x", POINTER) for _ in callee.parameters]
        atoms = [self.atom(Operand(x, ANY), type_, "") for x, type_ in zip(parameters, callee.parameters, strict=True)]
        result = self.box(Pending(callee.call(atoms), callee.result, callee.result.shape))
        wrapper, body = Variable(f"boxed_{callee.name}", POINTER), self.close(mark, self.expression(result))
        self.let([(wrapper, s.Lambda(parameters or [Variable("_", ())], body))])
        return wrapper
