"""Read the JSON that Lowtide's plugin writes for GHC. `LowtidePlugin.hs` defines it.

GHC has checked the program and has split its unboxed tuples and sums, so this only changes the notation.
"""

import json
from collections.abc import Callable
from typing import Any, Final

from lowtide.frontends.stg import syntax as s
from lowtide.frontends.stg.layout import ARRAY_START, BYTES_START, SMALL_ARRAY_START
from lowtide.frontends.stg.primops import PRIMOPS
from lowtide.frontends.stg.syntax import Rep
from lowtide.support.errors import InputError

FORMAT: Final = 1

_PAYLOADS: Final = {"bytes": BYTES_START, "small": SMALL_ARRAY_START, "array": ARRAY_START, "": 0}


def read_export(text: str, name: str) -> s.Program:
    """Read the text of a file that the plugin has written."""
    try:
        document = json.loads(text)
        if document["format"] != FORMAT:
            raise InputError(f"{name} is in format {document['format']!r}, and this version of Lowtide reads {FORMAT}")
        return _Reader(document).program()
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as fault:
        raise InputError(f"{name} is not STG as Lowtide's plugin writes it: {type(fault).__name__}: {fault}") from None


def _shape(names: list[str]) -> s.Shape:
    if "vector" in names:
        raise InputError("SIMD vectors are not supported")
    return tuple(map(Rep, names))


def _data_type(name: str, symbol: str, constructors: list[Any]) -> s.DataType:
    type_ = s.DataType(name, symbol)
    for index, (description, stem, fields) in enumerate(constructors):
        type_.constructors.append(s.Constructor(description, stem, type_, index, list(map(_shape, fields))))
    return type_


def _literal(kind: str, value: Any) -> s.Literal:
    if kind in ("bytes", "label"):
        return s.Literal(Rep.WORD, value.encode("latin-1") if kind == "bytes" else str(value))
    return s.Literal(Rep(kind), int(value) if kind == "int" else float(value))


class _Reader:
    def __init__(self, document: dict[str, Any]) -> None:
        self._document = document
        for kind, name, *_ in document["expressions"]:  # first, since it says more than the types that go with it
            if kind == "primop" and name not in PRIMOPS:
                raise InputError(f"the primop '{name}' is not supported")
        self._types = {key: _data_type(*fields) for key, fields in document["types"].items()}
        self._variables = {key: self._variable(fields) for key, fields in document["variables"].items()}
        self._expressions: dict[int, s.Expression] = {}

    def program(self) -> s.Program:
        document = self._document
        readers: dict[str, Callable[..., s.Expression]] = {
            "apply": self._read_apply,
            "values": self._read_values,
            "construct": self._read_construct,
            "enumeration": self._read_enumeration,
            "primop": self._read_primop,
            "cmm": self._read_cmm,
            "foreign": self._read_foreign,
            "let": self._read_let,
            "join": self._read_join,
            "case": self._read_case,
        }
        for position, (kind, *parts) in enumerate(document["expressions"]):
            self._expressions[position] = readers[kind](*parts)
        program = s.Program(document["module"], [self._types[key] for key in document["own_types"]])
        program.is_for_ghc, program.is_static = True, bool(document["static"])
        for key, made in document["bindings"]:
            program.bindings.append(
                (self._variables[key], made[1].encode("latin-1") if made[0] == "bytes" else self._closure(*made))
            )
        return program

    def _variable(self, fields: dict[str, Any]) -> s.Variable:
        variable = s.Variable(fields["name"], _shape(fields["shape"]), fields["function"])
        variable.symbol, variable.is_exported = fields.get("symbol", ""), fields.get("exported", False)
        if known := fields.get("import"):
            constructor = self._constructor(known["constructor"]) if "constructor" in known else None
            variable.imported = s.Import(known.get("arity", 0), constructor, known["cafs"])
        return variable

    def _constructor(self, which: list[Any]) -> s.Constructor:
        key, index = which
        return self._types[str(key)].constructors[int(index)]

    def _atoms(self, atoms: list[Any]) -> list[s.Atom]:
        return [self._variables[atom] if isinstance(atom, str) else _literal(*atom) for atom in atoms]

    def _take(self, position: int) -> s.Expression:
        """Remove an expression from the table. Each is part of one other, so the program is a tree."""
        return self._expressions.pop(position)

    def _closure(self, kind: str, *parts: Any) -> s.Lambda | s.Construct:
        if kind == "construct":
            return self._read_construct(*parts)
        parameters, body, updatable = parts
        return s.Lambda([self._variables[key] for key in parameters], self._take(body), updatable)

    # Expressions, by their kinds.

    def _read_apply(self, function: str, arguments: list[Any]) -> s.Expression:
        return s.Apply(self._variables[function], self._atoms(arguments))

    def _read_values(self, arguments: list[Any]) -> s.Expression:
        return s.Values(self._atoms(arguments))

    def _read_construct(self, which: list[Any], arguments: list[Any]) -> s.Construct:
        return s.Construct(self._constructor(which), self._atoms(arguments))

    def _read_enumeration(self, type_: str, arguments: list[Any]) -> s.Expression:
        return s.Primitive("tagToEnum#", self._atoms(arguments), self._types[type_])

    def _read_primop(self, name: str, arguments: list[Any]) -> s.Expression:
        return s.Primitive(name, self._atoms(arguments))

    def _read_cmm(self, label: str, arguments: list[Any]) -> s.Expression:
        return s.CmmCall(label, self._atoms(arguments))

    def _read_foreign(
        self, arguments: list[Any], name: str | None, payloads: list[str], result: list[str], safety: str
    ) -> s.Expression:
        """Read a call to C. If it has no name, its first argument is the function."""
        atoms, offsets = self._atoms(arguments), [_PAYLOADS[kind] for kind in payloads]
        target = atoms.pop(0) if name is None else s.Literal(Rep.WORD, name)
        offsets = offsets[1:] if name is None else offsets
        return s.ForeignCall(target, atoms, _shape(result), {n: at for n, at in enumerate(offsets) if at}, safety)

    def _read_let(self, bindings: list[Any], body: int) -> s.Expression:
        return s.Let([(self._variables[key], self._closure(*made)) for key, made in bindings], self._take(body))

    def _read_join(self, bindings: list[Any], body: int) -> s.Expression:
        closures = [(self._variables[key], self._closure(*made)) for key, made in bindings]
        points = [(x, made if isinstance(made, s.Lambda) else s.Lambda([], made)) for x, made in closures]
        return s.Join(points, self._take(body))

    def _read_case(self, position: int, key: str, rows: list[Any]) -> s.Expression:
        scrutinee, binder, alternatives = self._take(position), self._variables[key], []
        for (kind, *what), fields, body in sorted(rows, key=lambda row: row[0] == ["default"]):
            pattern = self._constructor(what[0]) if kind == "constructor" else _literal(kind, *what) if what else None
            alternatives.append(s.Alternative(pattern, [self._variables[x] for x in fields], self._take(body)))
            if kind == "tuple":
                binder.shape = tuple(rep for field in alternatives[-1].fields for rep in field.shape)
        if isinstance(scrutinee, s.Apply) and not scrutinee.arguments and binder.shape == (Rep.UNLIFTED,):
            scrutinee = s.Values([scrutinee.function])  # a coercion, which evaluates nothing
        return s.Case(scrutinee, binder, alternatives)
