"""Read debug metadata: lines and scopes as each function is read, and entries when the object file needs them."""

from typing import Final

from lowtide.debugging.table import LexicalScope
from lowtide.frontends.llvm.debug_entries import Describer
from lowtide.frontends.llvm.debug_expressions import read_expression
from lowtide.frontends.llvm.metadata import Metadata, small_number
from lowtide.ir.attributes import SourceLine
from lowtide.objects.debug_entries import GlobalVariable, Ref, Unit

DEEPEST_SCOPE: Final = 1000


class DebugMetadata:
    """The debug metadata of one file."""

    def __init__(self, metadata: Metadata, big_endian: bool) -> None:
        self.metadata = metadata
        self.describer = Describer(metadata, big_endian)
        self.unit: Unit = self.describer.unit

    def global_variables(self, name: str) -> list[GlobalVariable]:
        """What a `DIGlobalVariableExpression` says, or nothing if it is of only a part of the variable."""
        fields = self.metadata.fields(name)
        expression = read_expression(self.metadata.text(fields.get("expr", "")))
        variable = fields.get("var", "")
        if expression.steps is None or expression.fragment or expression.is_value:
            return []
        return (
            [GlobalVariable(self.unit, variable, expression.steps)] if "name" in self.metadata.fields(variable) else []
        )


class Scopes:
    """The scopes of one function, and its lines, which name them. A scope is known by its node and its `inlinedAt`."""

    def __init__(self, debug: DebugMetadata, subprogram: str) -> None:
        self._metadata = debug.metadata
        self._unit = debug.unit
        self._lines: dict[str, SourceLine | None] = {}
        self._scopes: dict[tuple[str, str], LexicalScope] = {}
        self._variables: dict[str, dict[Ref, int]] = {}  # by the node of their scope
        self._retained: set[str] = set()
        self.body = self._new_scope((subprogram, ""), None)

    def line(self, location: str) -> SourceLine | None:
        if location not in self._lines:
            place, scope = self._metadata.source_line(location), self.at(location)
            self._lines[location] = None if place is None else SourceLine(place.file, place.line, place.column, scope)
        return self._lines[location]

    def at(self, location: str) -> LexicalScope:
        fields = self._metadata.fields(location)
        return self._scope((fields.get("scope", ""), fields.get("inlinedAt", "")))

    def declare(self, variable: str, location: str) -> LexicalScope:
        """Note a variable in its scope, in the inlined copy that a location is in, and give that scope."""
        return self._scope((self._note(variable), self._metadata.fields(location).get("inlinedAt", "")))

    def _note(self, variable: str) -> str:
        fields = self._metadata.fields(variable)
        scope = self._without_files(fields.get("scope", ""))
        self._variables.setdefault(scope, {})[self._unit.ref(variable)] = small_number(fields.get("arg", ""))
        return scope

    def _without_files(self, scope: str) -> str:
        """Look through the scopes that only name another file."""
        for _ in range(DEEPEST_SCOPE):
            if self._metadata.kind(scope) != "LexicalBlockFile":
                break
            scope = self._metadata.fields(scope).get("scope", "")
        return scope

    def _scope(self, key: tuple[str, str]) -> LexicalScope:
        """Find or make a scope. One that does not lead out to this function is taken to be in its body."""
        missing: dict[tuple[str, str], None] = {}
        while key not in self._scopes and key[0] and key not in missing and len(missing) < DEEPEST_SCOPE:
            missing[key] = None
            if self._metadata.kind(key[0]) == "Subprogram":
                call = self._metadata.fields(key[1])
                key = call.get("scope", ""), call.get("inlinedAt", "")
            else:
                key = self._metadata.fields(key[0]).get("scope", ""), key[1]
        scope = self._scopes.get(key, self.body)
        for inner in reversed(missing):
            kind = self._metadata.kind(inner[0])
            if kind == "LexicalBlock" or (kind == "Subprogram" and inner[1]):
                scope = self._new_scope(inner, scope)
            self._scopes[inner] = scope
        return scope

    def _new_scope(self, key: tuple[str, str], parent: LexicalScope | None) -> LexicalScope:
        metadata, (name, inlined_at) = self._metadata, key
        is_function = parent is None or metadata.kind(name) == "Subprogram"
        if is_function and name not in self._retained:  # these are wanted even if no record names them
            self._retained.add(name)
            for node in metadata.members(metadata.fields(name).get("retainedNodes", "")):
                if metadata.kind(node) == "LocalVariable":
                    self._note(node)
        function, call = (self._unit.ref(name), metadata.source_line(inlined_at)) if is_function else (None, None)
        scope = self._scopes[key] = LexicalScope(function, parent, call, self._variables.setdefault(name, {}))
        return scope
