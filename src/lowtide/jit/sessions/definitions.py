"""What a session knows of each name, and the checks that a new source agrees with that."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from lowtide.ir.module import Function
from lowtide.ir.symbols import Alias, Symbol, Variable
from lowtide.jit.program import Program
from lowtide.jit.sessions.pieces import Pieces
from lowtide.jit.sessions.stubs import Stub
from lowtide.support.errors import InputError

if TYPE_CHECKING:
    from lowtide.builder.types import Signature, Type


class Addition:
    """One source that was added to a session."""

    def __init__(self, pieces: Pieces, signatures: "dict[str, Signature]", variables: "dict[str, Type]") -> None:
        self.pieces = pieces
        self.signatures = signatures  # the builder's, as are the variables' types
        self.variables = variables
        self.private: dict[str, int] = {}  # the addresses that only its own pieces may know


class Definition:
    """A function or a variable. A function has a stub, and has no program until it is compiled."""

    def __init__(self, symbol: Symbol, addition: Addition, stub: Stub | None) -> None:
        self.symbol = symbol
        self.addition = addition
        self.stub = stub
        self.program: Program | None = None
        self.location = 0  # of its code, or of its contents

    @property
    def address(self) -> int:
        return self.location if self.stub is None else self.stub.address


def is_function(symbol: Symbol) -> bool:
    return isinstance(_aliased(symbol), Function)


def _aliased(symbol: Symbol) -> Symbol:
    return symbol.target if isinstance(symbol, Alias) else symbol


def type_of(symbol: Symbol) -> str:
    """Spell what matters of a symbol's type to the machine."""
    symbol = _aliased(symbol)
    if isinstance(symbol, Variable):
        return f"a variable of {symbol.declared_type}"
    assert isinstance(symbol, Function)
    signature = symbol.signature
    parameters = [str(each.type) for each in signature.parameters] + (["..."] if signature.variadic else [])
    convention = "" if signature.convention == "ccc" else f"{signature.convention} "
    return f"a function {convention}({', '.join(parameters)}) -> {signature.result.type}"


def check_agreement(pieces: Pieces, known: Mapping[str, Definition]) -> None:
    """Refuse a source that gives one of the session's names another type, or that defines a variable again."""
    for symbol in pieces.symbols:
        if symbol.name in known and (symbol.name in pieces.exported or symbol.name not in pieces.defined):
            _check(symbol, pieces, known)


def check_use(name: str, pieces: Pieces, known: Mapping[str, Definition]) -> None:
    """Check a declaration when it is bound, since a lazy function's may be older than the definition."""
    if name in pieces.module.symbols and name not in pieces.defined:
        _check(pieces.module.symbols[name], pieces, known)


def _check(symbol: Symbol, pieces: Pieces, known: Mapping[str, Definition]) -> None:
    if cause := _disagreement(symbol, known[symbol.name], pieces, known):
        raise InputError(cause, pieces.locate(symbol.name))


def _disagreement(symbol: Symbol, old: Definition, pieces: Pieces, known: Mapping[str, Definition]) -> str:
    name, is_defined = symbol.name, symbol.name in pieces.exported
    if old.symbol.thread_local:
        return f"'{name}' is thread-local, so only the module that defines it can use it"
    if is_defined and old.stub is None and symbol.linkage == "external":
        return f"the variable '{name}' is already defined in this session: to share it, declare it as external"
    is_incomplete = isinstance(symbol, Variable) and not symbol.size and old.stub is None
    if is_incomplete or type_of(symbol) == type_of(old.symbol):
        return ""
    cause = f"'{name}' is {type_of(symbol)} here, but {type_of(old.symbol)} in this session"
    if not (is_defined and is_function(symbol) and old.stub is not None):
        return cause
    for user, definition in known.items():
        named = definition.addition.pieces.module.symbols.get(name)
        if user not in pieces.exported and named is not None and type_of(named) != type_of(symbol):
            return f"{cause}, where the module of '{user}' names it"
    return ""
