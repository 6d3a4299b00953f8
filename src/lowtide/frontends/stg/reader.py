"""Read STG's text: parse it, resolve its names, fill in the shapes that it leaves out, and check it.

A name that the file does not define is sought in the prelude. What is used of that is copied into the
program, so a program is whole by itself, and pays only for what it uses.
"""

from collections.abc import Iterable
from importlib.resources import files
from typing import Final, NoReturn

from lowtide.frontends.stg import syntax as s
from lowtide.frontends.stg.checker import check, evident_shape
from lowtide.frontends.stg.parser import Unit, parse
from lowtide.frontends.stg.spelling import POINTER, default_symbol, names_constructor, suggestion
from lowtide.frontends.stg.syntax import Atom, Constructor, DataType, Expression, Program, Shape, Variable
from lowtide.frontends.stg.trampoline import Steps, run
from lowtide.support.errors import InputError, Place

Owner = Variable | Constructor | DataType

PRELUDE: Final = "<prelude>"  # the file that its places name
_SUFFIXES: Final = {Variable: "info", Constructor: "con_info", DataType: "closure_tbl"}


def read_program(text: str, file: str) -> Program:
    return Reader(text, file).program


def prelude_text() -> str:
    return files("lowtide.frontends.stg").joinpath("prelude.stg").read_text("utf-8")


class Reader:
    def __init__(self, text: str, file: str) -> None:
        unit = parse(text, file)
        is_for_ghc, is_static = "ghc" in unit.attributes, "static" in unit.attributes
        self.program = Program(unit.name, unit.types, list(unit.bindings), is_for_ghc, is_static)
        self.prelude = Prelude(self.program)
        resolver = _Resolver(unit, self.prelude)
        self.prelude.taken |= resolver.symbols
        for _, value in unit.bindings:
            run(resolver.closure(value))
        self.results = check(self.program, unit.partial)  # the shape that each function gives, where that is known


def constant(constructor: Constructor) -> Variable:
    """The one value of a constructor that has no fields."""
    return Variable(constructor.name, POINTER, False, constructor.symbol, imported=s.Import(0, constructor, False))


class Prelude:
    """Copies each part of the prelude into a program when it is first asked for, with all that it needs."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._resolver: _Resolver | None = None
        self._unused: dict[Variable, s.TopLevelValue] = {}
        self._unused_types: set[DataType] = set()
        self.taken: set[str] = set()  # the program's own symbols

    @property
    def names(self) -> "_Resolver":
        if self._resolver is None:
            unit = parse(prelude_text(), PRELUDE)
            self._resolver = _Resolver(unit, self)
            self._unused, self._unused_types = dict(unit.bindings), set(unit.types)
        return self._resolver

    def variable(self, name: str) -> Variable | None:
        found = self.names.variables.get(name)
        return None if not found else self.use(found[0])

    def constructor(self, name: str) -> Constructor | None:
        found = self.names.constructors.get(name)
        if found is not None:
            self.use_type(found.type)
        return found

    def use(self, variable: Variable) -> Variable:
        value = self._unused.pop(variable, None)
        if value is not None:
            self._rename(variable)
            self._program.bindings.append((variable, value))
            self.names.resolve_top_level(value)
        return variable

    def use_type(self, type_: DataType) -> DataType:
        if type_ in self._unused_types:
            self._unused_types.remove(type_)
            self._program.types.append(type_)
            self._rename(type_)
            for constructor in type_.constructors:
                self._rename(constructor)
        return type_

    def _rename(self, part: Owner) -> None:
        name = part.name
        while default_symbol(self._program.name, name) in self.taken:
            name += "'"
        part.symbol = default_symbol(self._program.name, name)


def _check_labels(owners: list[tuple[Owner, Place | None]]) -> None:
    """Refuse two definitions of one label. A symbol may be shared, as a constructor's is with its function."""
    taken: set[str] = set()
    for owner, place in owners:
        label = f"{owner.symbol}_{_SUFFIXES[type(owner)]}"
        if label in taken:
            raise InputError(f"the symbol {owner.symbol} is already taken", place)
        taken.add(label)


class _Resolver:
    """Resolves the names of one file. Walking an expression gives its shape, if that is evident."""

    def __init__(self, unit: Unit, prelude: Prelude) -> None:
        self._unshaped = unit.unshaped
        self._prelude = prelude
        self._joins: set[Variable] = set()
        self._waiting: list[s.TopLevelValue] = []
        self._constants: dict[Constructor, Variable] = {}
        self.variables: dict[str, list[Variable]] = {}  # for each name, the outermost first
        self.constructors: dict[str, Constructor] = {}
        self.types: dict[str, DataType] = {}
        self.symbols: set[str] = set()
        self._declare(unit)

    def _declare(self, unit: Unit) -> None:
        variables = [*unit.imports, *(variable for variable, _ in unit.bindings)]
        self._bind(sorted(variables, key=lambda variable: variable.place or ()))
        owners: list[tuple[Owner, Place | None]] = [(x, x.place) for x in variables if not x.imported]
        for name, part, place in unit.declared:
            if name in (self.types if isinstance(part, DataType) else self.constructors):
                raise InputError(f"`{name}` is already defined", place)
            if isinstance(part, DataType):
                self.types[name] = part
            else:
                self.constructors[name] = part
            owners.append((part, place))
        _check_labels(owners)
        self.symbols = {owner.symbol for owner, _ in owners} | {variable.symbol for variable in unit.imports}
        for variable in unit.imports:
            if variable.imported is not None and variable.imported.constructor is not None:
                variable.imported.constructor = self._constructor(variable.imported.constructor.name, variable.place)

    def resolve_top_level(self, value: s.TopLevelValue) -> None:
        """Resolve a top-level binding. If it was asked for from within another, it waits until that is done."""
        self._waiting.append(value)
        if len(self._waiting) == 1:
            for waiting in self._waiting:
                run(self.closure(waiting))
            self._waiting.clear()

    # Names.

    def _bind(self, variables: list[Variable]) -> None:
        seen: set[str] = set()
        for variable in variables:
            if variable.name in seen and variable.name != "_":
                raise InputError(f"`{variable.name}` is already defined", variable.place)
            seen.add(variable.name)
            self.variables.setdefault(variable.name, []).append(variable)

    def _unbind(self, variables: list[Variable]) -> None:
        for variable in variables:
            self.variables[variable.name].pop()

    def _unknown(self, name: str, known: Iterable[str], place: Place | None) -> NoReturn:
        raise InputError(f"`{name}` is not in scope{suggestion(name, known)}", place)

    def _variable(self, use: Variable) -> Variable:
        if not use.shape:
            return use
        if names_constructor(use.name):
            constructor = self._constructor(use.name, use.place)
            if constructor.fields:
                raise InputError(f"`{use.name}` has fields, so build it with `let` and pass that", use.place)
            return self._constants.setdefault(constructor, constant(constructor))
        if use.name == "_":
            raise InputError("`_` names nothing, and so cannot be used", use.place)
        own = self.variables.get(use.name)
        found = self._prelude.use(own[-1]) if own else self._prelude.variable(use.name)
        if found is None:
            known = [name for names in (self, self._prelude.names) for name, bound in names.variables.items() if bound]
            self._unknown(use.name, known, use.place)
        return found

    def _constructor(self, name: str, place: Place | None) -> Constructor:
        found = self.constructors.get(name) or self._prelude.names.constructors.get(name)
        if found is None:
            self._unknown(name, [*self.constructors, *self._prelude.names.constructors], place)
        self._prelude.use_type(found.type)
        return found

    def _type(self, name: str, place: Place | None) -> DataType:
        found = self.types.get(name) or self._prelude.names.types.get(name)
        if found is None:
            self._unknown(name, self.types, place)
        return self._prelude.use_type(found)

    def _atom(self, atom: Atom) -> Atom:
        return self._variable(atom) if isinstance(atom, Variable) else atom

    # Expressions.

    def closure(self, value: s.TopLevelValue) -> Steps[Shape | None]:
        if isinstance(value, s.Lambda):
            shape: Shape | None = yield self._within(value.parameters, value.body)
            return shape
        return self._leaf(value) if isinstance(value, s.Construct) else None

    def _within(self, variables: list[Variable], body: Expression) -> Steps[Shape | None]:
        self._bind(variables)
        shape: Shape | None = yield self._expression(body)
        self._unbind(variables)
        return shape

    def _expression(self, expression: Expression) -> Steps[Shape | None]:
        if isinstance(expression, s.Case):
            shapes = yield self._case(expression)
        elif isinstance(expression, (s.Let, s.Join)):
            variables, shapes = [variable for variable, _ in expression.bindings], []
            self._bind(variables)
            if isinstance(expression, s.Join):
                self._joins.update(variables)
            for _, value in expression.bindings:
                shape = yield self.closure(value)
                if isinstance(expression, s.Join):
                    shapes.append(shape)
            shapes.append((yield self._expression(expression.body)))
            self._unbind(variables)
        else:
            return self._leaf(expression)
        return next((shape for shape in shapes if shape is not None), None)

    def _leaf(self, leaf: s.Leaf) -> Shape | None:
        if isinstance(leaf, s.Apply):
            leaf.function = self._variable(leaf.function)
        elif isinstance(leaf, s.Construct):
            leaf.constructor = self._constructor(leaf.constructor.name, leaf.place)
        elif isinstance(leaf, s.ForeignCall):
            leaf.target = self._atom(leaf.target)
        elif isinstance(leaf, s.Primitive) and leaf.type is not None:
            leaf.type = self._type(leaf.type.name, leaf.place)
        leaf.arguments = [self._atom(argument) for argument in leaf.arguments]
        return None if isinstance(leaf, s.Apply) and leaf.function in self._joins else evident_shape(leaf)

    def _case(self, case: s.Case) -> Steps[list[Shape | None]]:
        shape, shapes = (yield self._expression(case.scrutinee)), []
        if shape is not None and case.binder in self._unshaped:
            case.binder.shape = shape
        self._bind([case.binder])
        for alternative in case.alternatives:
            if isinstance(alternative.pattern, Constructor):
                alternative.pattern = self._constructor(alternative.pattern.name, alternative.place)
                for variable, declared in zip(alternative.fields, alternative.pattern.fields, strict=False):
                    if variable in self._unshaped:
                        variable.shape = declared
            else:
                position = 0
                for variable in alternative.fields:
                    if variable in self._unshaped and position < len(case.binder.shape):
                        variable.shape = (case.binder.shape[position],)
                    position += len(variable.shape)
            shapes.append((yield self._within(alternative.fields, alternative.body)))
        self._unbind([case.binder])
        return shapes
