"""Terms: nested expressions, which only record what was written and where. A module gives them meaning."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NoReturn

from lowtide.builder.mistakes import NO_KEYWORDS, mistake, user_site
from lowtide.builder.operators import Operators
from lowtide.builder.terms.emitter import Callee, Operand
from lowtide.builder.terms.types import Type, read_type
from lowtide.frontends.stg.reader import constant
from lowtide.frontends.stg.syntax import Construct, Constructor


class Term(Operators["Term"]):
    """An expression. Where one is wanted, a Python number, string, list, tuple or None will do too.

    It is not a value: a term that is used twice is computed twice, unless `let` names it.
    """

    __slots__ = ("_form", "_parts", "_site")

    def __init__(self, form: str, *parts: Any) -> None:
        self._form = form
        self._parts = parts
        self._site = user_site()

    def __repr__(self) -> str:
        return f"<{self._form} term>"

    def __call__(self, /, *arguments: object, **keywords: NoReturn) -> "Term":
        if keywords:
            raise mistake(NO_KEYWORDS)
        return Term("call", self, arguments)

    def to(self, type_: object, /) -> "Term":
        """Convert between int, float and bool, or from a number to str."""
        return Term("conversion", self, read_type(type_, "what a term is converted to"))

    def as_(self, type_: object, /) -> "Term":
        """Say what type an `object` has, which nothing checks; or, with `object`, forget a type."""
        return Term("claim", self, read_type(type_, "a term's type"))

    def _operate(self, symbol: str, x: object, y: object) -> "Term":
        return Term("operator", symbol, x, y)

    def __neg__(self) -> "Term":
        return Term("operator", "-", self)

    def __invert__(self) -> "Term":
        return Term("operator", "~", self)

    def __bool__(self) -> NoReturn:
        raise mistake("a term is known only when the code runs: for `if`, `and` and `or` use `if_`, and for `not`, `~`")

    def __iter__(self) -> Iterator["Term"]:
        raise mistake("a term is known only when the code runs: take it apart with `match`")


class Var(Term):
    """A variable, which `let`, `letrec`, `lambda_` or a pattern binds. It may be bound any number of times."""

    __slots__ = ("_type", "name")

    def __init__(self, name: str, type_: object = object, /) -> None:
        super().__init__("variable")
        if not isinstance(name, str):
            raise mistake(f"a variable's name must be a str, not {name!r}")
        self.name = name
        self._type = read_type(type_, "a variable's type")

    def __repr__(self) -> str:
        return f"<variable {self.name}>"


class Global(Term):
    """A function, a value or a constructor that a module has defined."""

    __slots__ = ("_meaning", "_name", "_owner")

    def __init__(self, owner: object, name: str, meaning: Operand | Callee) -> None:
        super().__init__("global")
        self._owner = owner
        self._name = name
        self._meaning = meaning

    def __repr__(self) -> str:
        return f"<term {self._name}>"


class ConstructorTerm(Global):
    __slots__ = ("_fields", "_made", "_type")

    def __init__(self, owner: object, made: Constructor, type_: Type, fields: list[Type]) -> None:
        function = Callee(made.name, fields, type_, lambda atoms: Construct(made, atoms))
        super().__init__(owner, made.name, function if fields else Operand(constant(made), type_))
        self._made = made
        self._type = type_
        self._fields = fields


def construction(value: object) -> tuple[ConstructorTerm | None, Sequence[object]]:
    """Split a constructor, or a call of one, into the constructor and its arguments. Anything else gives None."""
    head, parts = value._parts if isinstance(value, Term) and value._form == "call" else (value, ())
    return head if isinstance(head, ConstructorTerm) else None, parts


def check_variables(variables: object, what: str) -> list[Var]:
    if not isinstance(variables, (list, tuple)):
        raise mistake(f"{what} must be a list of `Var`, not {variables!r:.40}")
    seen: set[Var] = set()
    for variable in variables:
        if not isinstance(variable, Var):
            raise mistake(f"{what} must be made with `Var`, and {variable!r:.40} was not")
        if variable in seen:
            raise mistake(f"'{variable.name}' is bound twice here")
        seen.add(variable)
    return list(variables)


def lambda_(parameters: Sequence[Var], body: object, /, *, result: object = object) -> Term:
    """Make a function. With too few arguments it waits for the rest, and with too many its result takes them."""
    return Term("lambda", check_variables(parameters, "the parameters"), body, read_type(result, "a result's type"))


def let(variable: Var, value: object, body: object, /) -> Term:
    """Name a value, which is then computed at most once. The variable is in scope in the body alone."""
    return Term("let", check_variables([variable], "what `let` binds")[0], value, body)


def letrec(bindings: Mapping[Var, object], body: object, /) -> Term:
    """Name values that may use each other. One that is not a function is computed only when it is needed."""
    if not isinstance(bindings, Mapping):
        raise mistake("`letrec` takes a dict from variables to terms")
    return Term("letrec", check_variables(list(bindings), "what `letrec` binds"), list(bindings.values()), body)


def if_(condition: object, if_true: object, if_false: object, /) -> Term:
    return Term("if", condition, if_true, if_false)


def match(subject: object, /, *cases: tuple[object, ...]) -> Term:
    """Take a value apart. Each case is `(pattern, body)` or `(pattern, guard, body)`.

    The first that fits is taken. A pattern is a variable, `...`, a constant, or a constructor, `cons`, list or
    tuple of patterns.
    """
    if not cases or not all(isinstance(case, tuple) and len(case) in (2, 3) for case in cases):
        raise mistake("`match` takes a subject, and then cases, each `(pattern, body)` or `(pattern, guard, body)`")
    return Term("match", subject, cases)


def cons(first: object, rest: object, /) -> Term:
    """Make a list that is not empty, or a pattern for one."""
    return Term("cons", first, rest)


def do(first: object, /, *rest: object) -> Term:
    """Evaluate each in turn, and give the last."""
    return Term("do", first, *rest)


def lazy(term: object, /) -> Term:
    """Put an argument or the value of a `let` off until it is needed, even in a strict module."""
    return Term("lazy", term)


def strict(term: object, /) -> Term:
    """Evaluate an argument or the value of a `let` at once, even in a lazy module."""
    return Term("strict", term)


def throw(value: object, /) -> Term:
    return Term("throw", value)


def try_(body: object, thrown: Var, handler: object, /) -> Term:
    """Evaluate the body. If that throws, give the handler instead, with the variable bound to what was thrown."""
    return Term("try", body, check_variables([thrown], "what `try_` binds")[0], handler)


def primitive(name: str, /, *arguments: object) -> Term:
    """Apply one of STG's primops, such as "sqrtDouble#" or "newMutVar#". Several results make a tuple."""
    return Term("primitive", name, arguments)
