"""Parse STG's text, which `docs/stg.md` describes, and leave its names for the reader to resolve.

Each use of a variable, a constructor or a type is a placeholder that has only a name.
"""

import math
import struct
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Final, TypeVar

from lowtide.frontends.stg import syntax as s
from lowtide.frontends.stg.spelling import DEFAULT_MODULE, ENTRY, INTEGER_BITS, POINTER, SYMBOL, default_symbol
from lowtide.frontends.stg.syntax import Atom, Constructor, DataType, Expression, Literal, Rep, Shape, Variable
from lowtide.frontends.stg.tokens import Tokens
from lowtide.frontends.stg.trampoline import Steps, run
from lowtide.support.errors import InputError, Place

Item = TypeVar("Item")

_REPS: Final = {rep.value: rep for rep in Rep}
_LITERALS: Final = ("integer", "float", "string", "character", "&")
_ATOMS: Final = ("name", "constructor", "(", *_LITERALS)
_BINDERS: Final = ("name", "(")
LARGEST_ARITY: Final = 0xFFFF


@dataclass(eq=False, repr=False)
class Unit:
    """One file's declarations."""

    name: str = DEFAULT_MODULE
    attributes: dict[str, Any] = field(default_factory=dict)
    types: list[DataType] = field(default_factory=list)
    imported_types: list[DataType] = field(default_factory=list)
    imports: list[Variable] = field(default_factory=list)
    bindings: list[tuple[Variable, s.TopLevelValue]] = field(default_factory=list)
    declared: list[tuple[str, DataType | Constructor, Place]] = field(default_factory=list)
    unshaped: set[Variable] = field(default_factory=set)  # their shapes were not written, and are only guesses
    partial: set[s.Case] = field(default_factory=set)  # they promise that no other alternative is needed


def parse(text: str, file: str) -> Unit:
    return _Parser(Tokens(text, file)).unit()


def _constructor_named(name: str) -> Constructor:
    return Constructor(name, "", DataType("", ""), 0, [])


class _Parser:
    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self._unit = Unit()

    # Declarations.

    def unit(self) -> Unit:
        t, unit = self._tokens, self._unit
        if t.accept("module"):
            unit.name = self._text() if t.kind == "string" else ".".join(self._qualified_name())
            unit.attributes = self._attributes("ghc", "static")
            t.expect(";")
        while t.kind != "end":
            if t.accept("import"):
                self._import()
            elif t.accept("data"):
                unit.types.append(self._data(is_imported=False))
            else:
                self._definition()
            t.expect(";")
        return unit

    def _qualified_name(self) -> list[str]:
        t, parts = self._tokens, []
        while True:
            parts.append(t.take() if t.kind == "constructor" else t.expect("name", "a name"))
            if not t.accept("."):
                return parts

    def _symbol(self, attributes: dict[str, Any], module: str, name: str, place: Place) -> str:
        if "symbol" not in attributes and not module:
            raise InputError(f"say where `{name}` is from, as `Module.{name}` or with `[symbol ...]`", place)
        return attributes.get("symbol") or default_symbol(module, name)

    def _data(self, is_imported: bool) -> DataType:
        t, place = self._tokens, self._tokens.place
        *path, name = self._qualified_name() if is_imported else [self._unit.name, t.expect("constructor", "a Type")]
        module = ".".join(path)
        type_ = DataType(name, self._symbol(self._attributes("symbol"), module, name, place))
        self._unit.declared.append((name, type_, place))
        while t.accept("|" if type_.constructors else "="):
            place, name = t.place, t.expect("constructor", "a Constructor")
            attributes = self._attributes("symbol", "description")
            symbol, index = self._symbol(attributes, module, name, place), len(type_.constructors)
            constructor = Constructor(attributes.get("description", name), symbol, type_, index, [])
            while t.kind not in ("|", ";", "end"):
                constructor.fields.append(self._shape())
            type_.constructors.append(constructor)
            self._unit.declared.append((name, constructor, place))
        return type_

    def _import(self) -> None:
        t = self._tokens
        if t.accept("data"):
            self._unit.imported_types.append(self._data(is_imported=True))
            return
        place = t.place
        *path, name = self._qualified_name()
        variable = self._annotated(Variable(name, POINTER, place=place))
        if variable.shape not in (POINTER, (Rep.WORD,)):
            raise InputError("an import is a closure, which is ptr, or the address of some bytes, which is int", place)
        attributes = self._attributes("symbol", "arity", "constructor", "no_cafs")
        variable.symbol = self._symbol(attributes, ".".join(path), name, place)
        constructor = _constructor_named(attributes["constructor"]) if "constructor" in attributes else None
        variable.imported = s.Import(attributes.get("arity", 0), constructor, "no_cafs" not in attributes)
        self._unit.imports.append(variable)

    def _definition(self) -> None:
        t = self._tokens
        is_exported = t.accept("export")
        if t.kind != "name":
            t.expected("a definition")
        variable, attributes = self._binder(), self._attributes("symbol", "thunk", "reentrant")
        variable.symbol = attributes.get("symbol") or default_symbol(self._unit.name, variable.name)
        variable.is_exported = is_exported or variable.symbol == ENTRY
        value = run(self._closure(attributes))
        if isinstance(value, s.Lambda) and not value.parameters and isinstance(value.body, s.Values):
            content = [atom.value for atom in value.body.arguments if isinstance(atom, Literal)]
            if len(content) == len(value.body.arguments) == 1 and isinstance(content[0], bytes):
                variable.shape = (Rep.WORD,)
                self._unit.bindings.append((variable, content[0]))
                return
        self._unit.bindings.append((variable, value))

    def _attributes(self, *allowed: str) -> dict[str, Any]:
        def read() -> tuple[str, object]:
            if t.text not in allowed:
                t.expected(" or ".join(f"`{name}`" for name in allowed))
            key, place = t.take(), t.place
            if key == "arity":
                arity = t.integer()
                if not 0 <= arity <= LARGEST_ARITY:
                    raise InputError(f"an arity is from 0 to {LARGEST_ARITY}", place)
                return key, arity
            if key in ("symbol", "description"):
                text = self._text()
                if key == "symbol" and not SYMBOL.fullmatch(text):
                    raise InputError("a symbol is an ASCII letter or `_`, and then those, digits, `.` or `$`", place)
                return key, text
            return key, t.expect("constructor", "a capitalised name") if key in ("constructor", "type") else True

        t = self._tokens
        return dict(self._listed(read, "]")) if t.accept("[") else {}

    def _listed(self, read: Callable[[], Item], closing: str = ")") -> list[Item]:
        t, items = self._tokens, []
        while not t.accept(closing):
            items.append(read())
            if t.kind != closing:
                t.expect(",", f"`,` or `{closing}`")
        return items

    def _text(self) -> str:
        place, content = self._tokens.place, self._tokens.string()
        text = content.decode(errors="replace")
        if not text or not text.isprintable() or text.encode() != content:
            raise InputError("this must be printable text", place)
        return text

    # Variables and atoms.

    def _rep(self) -> Rep:
        if self._tokens.text not in _REPS:
            self._tokens.expected(f"a representation ({', '.join(_REPS)})")
        return _REPS[self._tokens.take()]

    def _shape(self) -> Shape:
        return tuple(self._listed(self._rep)) if self._tokens.accept("(") else (self._rep(),)

    def _binder(self) -> Variable:
        t, place = self._tokens, self._tokens.place
        if t.accept("("):
            t.expect(")")
            return Variable("_", (), place=place)
        return self._annotated(Variable(t.expect("name", "a variable"), POINTER, place=place))

    def _annotated(self, variable: Variable) -> Variable:
        if not self._tokens.accept(":"):
            self._unit.unshaped.add(variable)
        elif self._tokens.accept("data"):
            variable.may_be_function = False
        else:
            variable.shape = self._shape()
        return variable

    def _binders(self) -> list[Variable]:
        binders = []
        while self._tokens.kind in _BINDERS:
            binders.append(self._binder())
        return binders

    def _atom(self) -> Atom:
        t, place = self._tokens, self._tokens.place
        if t.kind in ("name", "constructor"):
            return Variable(t.take(), POINTER, place=place)
        if t.accept("("):
            if not t.accept(")"):
                raise InputError("an argument is a variable or a literal: name this with `let` or `eval`", place)
            return Variable("()", (), place=place)
        if t.kind not in _LITERALS:
            t.expected("a variable or a literal")
        return self._literal()

    def _atoms(self) -> list[Atom]:
        atoms = []
        while self._tokens.kind in _ATOMS:
            atoms.append(self._atom())
        return atoms

    def _label(self) -> str:
        t = self._tokens
        if t.kind not in ("name", "constructor", "string"):
            t.expected("a symbol")
        return self._text() if t.kind == "string" else t.take()

    def _literal(self) -> Literal:
        t, place = self._tokens, self._tokens.place
        if t.kind == "string":
            return Literal(Rep.WORD, t.string())
        if t.accept("&"):
            return Literal(Rep.WORD, self._label())
        if t.kind == "float" and math.isinf(float(t.text)) and not t.text.endswith("inf"):
            t.fail(f"double cannot hold {t.text:.40}")
        value = float(t.take()) if t.kind == "float" else t.integer()
        rep = self._rep() if t.accept(":") else Rep.DOUBLE if isinstance(value, float) else Rep.WORD
        if rep is Rep.DOUBLE:
            return Literal(rep, float(value))
        if rep is Rep.FLOAT:
            try:
                return Literal(rep, struct.unpack("<f", struct.pack("<f", value))[0])
            except OverflowError:
                pass
        elif rep in INTEGER_BITS and isinstance(value, int):
            if -(1 << INTEGER_BITS[rep] - 1) <= value < 1 << INTEGER_BITS[rep]:
                return Literal(rep, value)
        raise InputError(f"{rep.value} cannot hold {value}", place)

    # Expressions.

    def _lambda(self, updatable: bool = True) -> Steps[s.Lambda]:
        parameters = self._binders()
        self._tokens.expect("=", "a parameter or `=`")
        return s.Lambda(parameters, (yield self._expression()), updatable)

    def _closure(self, attributes: dict[str, Any]) -> Steps[s.Lambda | s.Construct]:
        value: s.Lambda = yield self._lambda("reentrant" not in attributes)
        is_code = value.parameters or "thunk" in attributes or "reentrant" in attributes
        return value.body if isinstance(value.body, s.Construct) and not is_code else value

    def _expression(self) -> Steps[Expression]:
        t, place = self._tokens, self._tokens.place
        if t.kind in ("let", "join"):
            is_join, bindings = t.take() == "join", list[Any]()
            while not bindings or t.accept("and"):
                variable = self._binder()
                value = self._lambda() if is_join else self._closure(self._attributes("thunk", "reentrant"))
                bindings.append((variable, (yield value)))
            t.expect("in", "`in` or `and`")
            return (s.Join if is_join else s.Let)(bindings, (yield self._expression()))
        if t.kind in ("eval", "do"):
            binder, pattern, fields = self._evaluated(place)
            scrutinee = yield self._expression()
            t.expect("in")
            alternative = s.Alternative(pattern, fields, (yield self._expression()), place)
            return self._case(scrutinee, binder, [alternative], place)
        if t.accept("case"):
            scrutinee = yield self._expression()
            t.expect("of")
            binder = self._binder() if t.kind == "name" else None
            alternatives, is_partial = yield self._alternatives()
            case = self._case(scrutinee, binder, alternatives, place)
            if is_partial:
                self._unit.partial.add(case)
            return case
        return self._leaf(place)

    def _evaluated(self, place: Place) -> tuple[Variable | None, Constructor | Literal | None, list[Variable]]:
        """Read the binder or the pattern that comes between `eval` or `do` and the expression."""
        t = self._tokens
        if t.take() == "do":
            ignored = Variable("_", (), place=place)
            self._unit.unshaped.add(ignored)
            return ignored, None, []
        if t.kind == "name":
            binder = self._binder()
            t.expect("=")
            return binder, None, []
        pattern, fields = self._pattern()
        t.expect("=")
        return None if fields or pattern is not None else Variable("_", (), place=place), pattern, fields

    def _case(
        self, scrutinee: Expression, binder: Variable | None, alternatives: list[s.Alternative], place: Place
    ) -> s.Case:
        if binder is None:
            binder = Variable("_", POINTER, place=place)
            self._unit.unshaped.add(binder)
        if binder in self._unit.unshaped and alternatives:
            first = alternatives[0]
            if isinstance(first.pattern, Literal):
                binder.shape = (first.pattern.rep,)
            elif first.pattern is None and first.fields:
                binder.shape = tuple(rep for variable in first.fields for rep in variable.shape)
        return s.Case(scrutinee, binder, alternatives, place)

    def _pattern(self) -> tuple[Constructor | Literal | None, list[Variable]]:
        t = self._tokens
        if t.kind == "constructor":
            return _constructor_named(t.take()), self._binders()
        if t.kind in _LITERALS:
            return self._literal(), []
        if t.accept("("):
            return None, self._listed(self._binder)
        if t.text != "_":
            t.expected("a constructor, a literal, a tuple or `_`")
        t.take()
        return None, []

    def _alternatives(self) -> Steps[tuple[list[s.Alternative], bool]]:
        t, alternatives, is_partial = self._tokens, [], False
        t.expect("{")
        while t.kind != "}" and not is_partial:
            place, (pattern, fields) = t.place, self._pattern()
            t.expect("->")
            is_partial = pattern is None and not fields and t.accept("unreachable")
            if not is_partial:
                alternatives.append(s.Alternative(pattern, fields, (yield self._expression()), place))
            if t.kind != "}":
                t.expect(";", "`;` or `}`")
        t.expect("}")
        return alternatives, is_partial

    def _leaf(self, place: Place) -> Expression:
        t = self._tokens
        if t.kind == "name":
            return s.Apply(Variable(t.take(), POINTER, place=place), self._atoms(), place)
        if t.kind == "constructor":
            return s.Construct(_constructor_named(t.take()), self._atoms(), place)
        if t.kind == "primop":
            name, type_ = t.take(), self._attributes("type").get("type")
            return s.Primitive(name, self._atoms(), type_ and DataType(type_, ""), place)
        if t.kind in _LITERALS:
            return s.Values([self._literal()], place)
        if t.accept("("):
            return s.Values(self._listed(self._atom), place)
        if t.accept("cmm"):
            label = self._label()
            t.expect("(")
            return s.CmmCall(label, self._listed(self._atom), place)
        if not t.accept("ccall"):
            t.expected("an expression")
        return self._foreign_call(place)

    def _foreign_call(self, place: Place) -> s.ForeignCall:
        def argument() -> None:
            if call.fixed_count is None and t.accept("..."):
                call.fixed_count = len(call.arguments)
                return
            call.arguments.append(self._atom())
            if t.accept("+"):
                call.offsets[len(call.arguments) - 1] = t.integer()

        t = self._tokens
        safety = min(self._attributes("safe", "interruptible"), default="unsafe")  # the latter is both
        target = self._atom() if t.accept("*") else Literal(Rep.WORD, self._label())
        call = s.ForeignCall(target, [], (), {}, safety, place)
        t.expect("(")
        self._listed(argument)
        if t.accept(":"):
            call.result = self._shape()
        return call
