"""The module of `lowtide.stg`: its data types, functions and values, each elaborated as it is defined."""

import itertools
import sys
from collections.abc import Callable, Sequence
from types import CellType, FunctionType
from typing import Any, Final, overload

from lowtide.builder import compiling
from lowtide.builder import types as c
from lowtide.builder.compiling import Listing
from lowtide.builder.mistakes import Site, mistake, user_site
from lowtide.builder.recipes import Recipe, read_recipe
from lowtide.builder.terms.context import Goal
from lowtide.builder.terms.elaborate import Elaborator
from lowtide.builder.terms.emitter import Builtins, Callee, Operand, known_function, new_variable
from lowtide.builder.terms.terms import ConstructorTerm, Global, Term, Var, check_variables
from lowtide.builder.terms.types import FLOAT, INT, NONE, Type, UserType, agree, read_type
from lowtide.driver.sources import InMemory
from lowtide.driver.stg_source import stg_source
from lowtide.frontends.cmm import program as cmm
from lowtide.frontends.stg import syntax as s
from lowtide.frontends.stg.generate import generate
from lowtide.frontends.stg.printer import print_program
from lowtide.frontends.stg.spelling import DEFAULT_MODULE, ENTRY, POINTER, default_symbol, mangle
from lowtide.frontends.stg.tidy import tidy
from lowtide.frontends.stg.trampoline import run

_IN_C: Final[dict[object, c.Type]] = {int: c.i64, float: c.f64}


class Data(UserType):
    """A type that `Module.data` made. Its attributes, which are also its items, are its constructors."""

    def __init__(self, type_: Type, constructors: dict[str, Term]) -> None:
        self._type = type_
        self._constructors = constructors

    def __repr__(self) -> str:
        return self._type.name

    def __getitem__(self, name: str) -> Term:
        if name not in self._constructors:
            raise mistake(f"{self} has no constructor {name!r}, only {', '.join(self._constructors)}")
        return self._constructors[name]

    def __getattr__(self, name: str) -> Term:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]


class Module(compiling.BuiltModule):
    """Functions, values and data types, for `lowtide.jit` or `lowtide.compile`.

    If it is `lazy`, arguments, fields and the values of `let` are computed only when they are needed.
    """

    _suffix = ".stg"

    def __init__(self, name: str = DEFAULT_MODULE, /, *, lazy: bool = False) -> None:
        super().__init__(_printable(name))
        self._is_lazy = lazy
        self._program = s.Program(name)
        self._builtins = Builtins(self._program)
        self._numbers = itertools.count()
        self._globals: dict[str, Global] = {}
        self._undefined: dict[str, Callee] = {}
        self._data: dict[str, Data] = {}
        self._mentioned: dict[str, Site] = {}
        self._foreign: dict[str, c.Signature] = {}

    def __repr__(self) -> str:
        return f"<lowtide.stg.Module {self.name}: {', '.join(self._globals) or 'empty'}>"

    def _check_name(self, name: str) -> None:
        if _printable(name) in self._globals:
            raise mistake(f"this module already has something named '{name}'")

    def _add(self, term: Global) -> Term:
        self._globals[term._name] = term
        return term

    def _read_types(self, written: object, what: str) -> list[Type]:
        if not isinstance(written, (list, tuple)):
            raise mistake(f"{what} must be a list of types, not {written!r}")
        return [self._read_type(each, f"each of {what}") for each in written]

    def _read_type(self, written: object, what: str) -> Type:
        """Read an annotation. It may name a data type that is made later, which `_check_finished` looks for."""
        parts = [read_type(written, what)]
        for part in parts:
            parts += part.parts
            if part.is_data:
                self._mentioned.setdefault(part.name, user_site())
            elif part.name == "tuple":
                self._builtins.tuple(len(part.parts))  # so that Python can pass one
        return parts[0]

    # Data.

    def data(self, name: str, /, **constructors: Sequence[object]) -> Data:
        """Define a data type. Each constructor has a list of its fields' types, in which a str names a data type."""
        if _printable(name) in self._data or not constructors:
            raise mistake(f"this module already has a type '{name}'" if constructors else f"{name} needs a constructor")
        fields = {key: self._read_types(written, f"the fields of '{key}'") for key, written in constructors.items()}
        for key in fields:
            self._check_name(key)
        type_, family = Type(name, is_data=True), s.DataType(name, f"{mangle(self.name)}_{mangle(name)}")
        self._data[name] = Data(type_, {key: self._constructor(key, family, type_, fields[key]) for key in fields})
        self._program.types.append(family)
        return self._data[name]

    def _constructor(self, name: str, family: s.DataType, type_: Type, fields: list[Type]) -> Term:
        symbol = f"{mangle(self.name)}_{mangle(name)}"
        made = s.Constructor(name, symbol, family, len(family.constructors), [field.shape for field in fields])
        family.constructors.append(made)
        return self._add(ConstructorTerm(self, made, type_, fields))

    # Functions and values.

    def _top_level(self, name: str, variable: s.Variable, export: bool) -> s.Variable:
        self._check_name(name)
        variable.symbol, variable.is_exported = default_symbol(self.name, name), export or name == ENTRY
        return variable

    def declare(self, name: str, result: object, parameters: Sequence[object] = (), /, *, export: bool = True) -> Term:
        """Declare a function, which may be used at once. `define` or `function` later gives it a body."""
        closure = self._top_level(name, s.Variable(name, POINTER), export)
        types = self._read_types(parameters, "the parameters")
        if name == ENTRY and types:
            raise mistake(f"'{ENTRY}' is where a program starts, so it takes no parameters")
        self._undefined[name] = known_function(name, closure, types, self._read_type(result, "the result"))
        return self._add(Global(self, name, self._undefined[name]))

    def define(self, function: Term, parameters: Sequence[Var], body: object, /) -> None:
        """Give a declared function its parameters and its body."""
        callee = (
            self._undefined.get(function._name) if isinstance(function, Global) and function._owner is self else None
        )
        if callee is None or callee.closure is None:
            raise mistake("`define` takes a function that this module's `declare` gave, and that has no body yet")
        variables, count = check_variables(parameters, "the parameters"), len(callee.parameters)
        if len(variables) != count:
            raise mistake(f"'{callee.name}' was declared with {count} parameters, not {len(variables)}")
        self._bind(callee.closure, run(self._elaborator().function(variables, callee, body)))
        del self._undefined[callee.name]

    def _elaborator(self) -> Elaborator:
        return Elaborator(self, self._is_lazy, self._builtins, user_site())

    def _bind(self, variable: s.Variable, code: s.Lambda) -> None:
        floated = tidy(code, lambda: f"{mangle(self.name)}_{next(self._numbers)}")
        self._program.bindings += [(variable, code), *floated]

    @overload
    def function(self, recipe: Recipe, /) -> Term: ...

    @overload
    def function(self, /, *, name: str = "", export: bool = True) -> Callable[[Recipe], Term]: ...

    def function(
        self, recipe: Recipe | None = None, /, *, name: str = "", export: bool = True
    ) -> Term | Callable[[Recipe], Term]:
        """Decorate a Python function, which is run once with a variable for each parameter, and returns the body."""
        local_names = sys._getframe(1).f_locals

        def build(recipe: Recipe) -> Term:
            names, annotations = read_recipe(recipe, local_names)
            parameters = [Var(each, annotations.get(each, object)) for each in names]
            result = read_type(annotations.get("return", object), "the result")
            key, types = name or recipe.__name__, [parameter._type for parameter in parameters]
            is_new = key not in self._undefined
            function = self.declare(key, result, types, export=export) if is_new else self._globals[key]
            try:
                if not agree(result, self._undefined[key].result):
                    raise mistake(f"'{key}' was declared to give {self._undefined[key].result}, not {result}")
                self.define(function, parameters, _seeing_itself(recipe, function)(*parameters))
            except BaseException:
                if is_new:  # so that a notebook's cell can be put right and run again
                    del self._globals[key], self._undefined[key]
                raise
            return function

        return build if recipe is None else build(recipe)

    def value(self, name: str, term: object, type_: object = object, /, *, export: bool = True) -> Term:
        """Define a value that is computed when it is first needed, and then kept."""
        wanted = self._read_type(type_, "a value's type")
        variable = self._top_level(name, new_variable(name, wanted, POINTER), export)
        self._bind(variable, s.Lambda([], run(self._elaborator().body(term, Goal(wanted, True, f"'{name}'")))))
        return self._add(Global(self, name, Operand(variable, wanted)))

    def foreign(self, name: str, result: object, parameters: Sequence[object] = (), /) -> Term:
        """Declare a C function of numbers. `int` is 64 bits wide, and `lowtide.i32` and the like are narrower."""
        self._check_name(name)
        if not isinstance(parameters, (list, tuple)):
            raise mistake(f"the parameters must be a list of types, not {parameters!r}")
        signature = c.Signature(None if result is None else _number(result), [_number(x) for x in parameters])
        given = _term_type(signature.result)

        def call(atoms: list[s.Atom]) -> s.Expression:
            expression, type_ = s.ForeignCall(s.Literal(s.Rep.WORD, name), atoms, given.shape), signature.result
            if not isinstance(type_, c.Integer) or type_.bits == 64:
                return expression
            word = s.Variable("word", INT.shape)
            narrowed = s.Primitive(f"narrow{type_.bits}{'Int' if type_.signed else 'Word'}#", [word])
            return s.Case(expression, word, [s.Alternative(None, [], narrowed)])

        self._foreign[name], self._sites[name] = signature, user_site()
        return self._add(Global(self, name, Callee(name, [_term_type(x) for x in signature.parameters], given, call)))

    # Output.

    def text(self) -> Listing:
        """Print the module as STG's text, which `lowtide run` and `lowtide build` take."""
        self._check_finished()
        return Listing(print_program(self._program, self._builtins.used))

    def _repr_html_(self) -> str:
        return self.text()._repr_html_()

    def _check_finished(self) -> None:
        for name in self._undefined:
            raise mistake(f"'{name}' is declared, but never defined", self._globals[name]._site)
        for name, site in self._mentioned.items():
            if name not in self._data:
                raise mistake(f"there is no data type '{name}' in this module", site)

    def _snapshot(self) -> s.Program:
        """The whole program as it now is, with what it uses of the prelude."""
        self._check_finished()
        own, used = self._program, self._builtins.used
        return s.Program(own.name, own.types + used.types, own.bindings + used.bindings)

    def _source(self, to_cmm: Callable[[s.Program], cmm.Module] = generate) -> InMemory:
        program = self._snapshot()
        return stg_source(self._file_name(), program, lambda: print_program(program), self._locate, to_cmm)

    def _types(self) -> tuple[dict[str, c.Signature], dict[str, c.Type]]:
        return self._foreign, {}


def _printable(name: str) -> str:
    if not isinstance(name, str) or not name or not name.isprintable():
        raise mistake(f"{name!r} cannot be a name")
    return name


def _number(written: object) -> c.Type:
    type_ = _IN_C.get(written, written) if isinstance(written, type) else written
    if not isinstance(type_, c.Type) or not (type_ is c.f64 or (isinstance(type_, c.Integer) and type_.bits <= 64)):
        raise mistake(f"a foreign function takes and gives int, float and Lowtide's integer types, not {written!r}")
    return type_


def _term_type(type_: c.Type | None) -> Type:
    return NONE if type_ is None else FLOAT if type_ is c.f64 else INT


def _seeing_itself(recipe: Any, function: Term) -> Recipe:
    """Copy a Python function with its own name already bound, which a decorator does too late for the body."""
    code, name = recipe.__code__, recipe.__name__
    cells = zip(code.co_freevars, recipe.__closure__ or (), strict=True)
    closure = tuple(CellType(function) if free == name else cell for free, cell in cells)
    copy = FunctionType(code, recipe.__globals__ | {name: function}, name, recipe.__defaults__, closure)
    copy.__kwdefaults__ = recipe.__kwdefaults__
    return copy
