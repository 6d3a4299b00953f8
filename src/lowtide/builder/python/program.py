"""Translate a native function and all that it calls into one module, with a version for each set of kinds."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Final, NamedTuple

from lowtide.builder.builder import Builder
from lowtide.builder.compiling import BuiltModule
from lowtide.builder.module import Module
from lowtide.builder.python.annotations import as_annotated, builder_argument, for_python
from lowtide.builder.python.constants import Constants
from lowtide.builder.python.expressions import Linker, bind
from lowtide.builder.python.flow import PathEnds
from lowtide.builder.python.items import Item, kind_of
from lowtide.builder.python.kinds import NONE, Kind, Known, check_size, general
from lowtide.builder.python.objects import kind_of_type
from lowtide.builder.python.source import Refused, Source, Translated
from lowtide.builder.python.statements import Assumptions, Statements
from lowtide.builder.python.storage import pack, passed_type, unpack
from lowtide.builder.types import Pointer, Signature, Span, Struct, Type
from lowtide.builder.values import FunctionValue, Reference, Value, member
from lowtide.support.debugger import is_debugged
from lowtide.support.errors import InputError

_MOST_NESTED_VERSIONS: Final = 8  # of one function, in a recursion whose kinds keep changing


class _Key(NamedTuple):
    source: Source
    kinds: tuple[Kind, ...]
    is_entry: bool  # whether Python calls it


class _Version(NamedTuple):
    function: Value
    result: Kind | None  # None if it has not been seen to return


class _Dropped(Exception):
    """A walk has found wider kinds, so its code is not worth finishing."""


class _Entry(Statements):
    """Translates the version that Python calls, which leaves its result in the frame that has its arguments."""

    linker: "Translation"

    def returned(self, item: Item) -> Item:
        return item if kind_of(item) == NONE else for_python(self.b, super().returned(item))

    def result_kind(self, found: Kind) -> Kind | None:
        """No code depends on the kind until the first `return`, so finding it costs no second walk."""
        self._result_kind = self._result_kind or found
        return self._result_kind

    def leave_with(self, result: Value) -> None:
        self.b.parameters[0].to(Pointer(self.linker.frame(result.type)))["result"] = result
        self.b.ret()


def _signature(key: _Key, result: Kind | None) -> Signature:
    returned = None if result is None or result == NONE else passed_type(result)
    return Signature(returned, list(map(passed_type, key.kinds)), convention="tail")


def _fields(frame: Value, count: int) -> list[Value]:
    """Read the first few fields of a struct in memory."""
    whole = Reference(frame)
    assert isinstance(whole.type, Struct)
    return [member(whole, name).get() for name in list(whole.type.fields)[:count]]


class Translation(Linker):
    """The module for one call from Python.

    The function `name` takes a pointer to a frame, which `frame_type` lays out for `signature`: its fields are the
    arguments, and then `result`. The attribute `result` is the kind of that.
    """

    def __init__(self, source: Source, kinds: Sequence[Kind], frame_type: Callable[[Signature], Struct]) -> None:
        self._frame_type, self._parameters = frame_type, list(map(passed_type, kinds))
        self.names_variables = is_debugged()
        self.module = Module(source.name)
        self.other_modules: list[BuiltModule] = []  # of the builder's functions that it calls
        self.compiled_callees: list[Any] = []
        self.constants = Constants()
        self.exception_makers = {}
        self._versions: dict[_Key, _Version] = {}
        self._assumptions: dict[_Key, Assumptions] = {}
        self._open: dict[_Key, bool] = {}  # those that are being translated, and whether each has called itself
        key = _Key(source, tuple(kinds), is_entry=True)
        try:
            self.result = self._version(key).result
        except RecursionError:
            raise source.refusal("this function's expressions or calls are nested too deeply") from None
        self.name, self.signature = self._symbol(key), _signature(key, self.result)

    def frame(self, result: Type | None) -> Struct:
        """The frame for a result of some type. The arguments' places do not depend on that."""
        return self._frame_type(Signature(result, self._parameters, convention="tail"))

    def _version(self, key: _Key) -> _Version:
        if key in self._open:
            self._open[key] = True
        if key in self._versions:
            return self._versions[key]
        if sum(each.source is key.source for each in self._open) > _MOST_NESTED_VERSIONS:
            raise InputError(f"each recursive call of '{key.source.name}' passes other types")
        assumptions, earlier = self._assumptions.setdefault(key, Assumptions()), len(self._versions)
        while True:
            self._open[key] = assumptions.were_widened = False
            assumed = assumptions.result
            try:
                self._walk(key, assumptions)
            except Refused:
                if not assumptions.were_widened:  # or else the kinds that were too narrow may be to blame
                    self._forget(list(self._versions)[earlier:])
                    raise
            finally:
                is_recursive = self._open.pop(key)
            if not (assumptions.were_widened or (is_recursive and assumptions.result != assumed)):
                self._versions[key] = self._versions[key]._replace(result=assumptions.result)
                return self._versions[key]
            self._forget(list(self._versions)[earlier:] if is_recursive else [key])

    def _forget(self, keys: list[_Key]) -> None:
        """Drop the code of some versions, with that of their parallel loops."""
        unit = self.module._unit
        for key in keys:
            name = self._symbol(key)
            for each in [name, *(loop for loop in unit.parallel_loops if loop.startswith(f".{name}."))]:
                for table in unit.signatures, unit.bodies, unit.parallel_loops:
                    table.pop(each, None)
            del self._versions[key]

    def _symbol(self, key: _Key) -> str:
        """A version's name, which has a dot so that it cannot be that of a C function."""
        return f"{key.source.name}.{list(self._assumptions).index(key)}"

    def _walk(self, key: _Key, assumptions: Assumptions) -> None:
        source, result, name = key.source, assumptions.result, self._symbol(key)
        signature = Signature(None, [Pointer(self.frame(None))]) if key.is_entry else _signature(key, result)
        function = self.module._declare(name, signature, export=key.is_entry)
        self._versions[key] = _Version(function, result)
        with suppress(_Dropped), self.module.define(function, checks=source.has_checks) as b:
            b._body.shown_name, b._body.may_reassociate, b._body.checks_uses = source.name, source.reassociates, False
            b.at(source.code.co_filename, source.tree.lineno)
            arguments = _fields(b.parameters[0], len(key.kinds)) if key.is_entry else b.parameters
            names = dict(zip(source.parameters, map(unpack, arguments, key.kinds), strict=True))
            (_Entry if key.is_entry else Statements)(b, source, self, names, assumptions).translate()
            if assumptions.were_widened:
                raise _Dropped

    def call(self, b: Builder, callee: Any, arguments: list[Item], keywords: dict[str, Item]) -> Item | None:
        if isinstance(callee, Translated):
            return self._call_native(b, callee, arguments, keywords)
        if isinstance(callee, FunctionValue):
            name, function = callee._name, self._link(callee)
        elif isinstance(getattr(type(callee), "_signature", None), property) and callee._signature is not None:
            address = self.constants.watch(callee, "address")  # which a session changes if the function's type does
            name, function = callee.name, b.const(address, callee._signature)
            self.compiled_callees.append(callee)
        else:
            return None
        signature = function.type
        assert isinstance(signature, Signature)
        if keywords or signature.variadic or len(arguments) != len(signature.parameters):
            raise InputError(f"'{name}' is {signature}, and a native function gives one argument for each, by position")
        if isinstance(signature.result, Span):
            raise InputError(f"'{name}' gives an Array, which a native function cannot take: give an NDArray")
        passed = enumerate(zip(arguments, signature.parameters, strict=True), 1)
        result = function(*(builder_argument(b, *pair, f"argument {n} of '{name}'") for n, pair in passed))
        return NONE if signature.result is None else unpack(result, kind_of_type(signature.result))

    def _link(self, callee: FunctionValue) -> Value:
        if not callee._is_exported or not isinstance(callee._module, Module):
            raise InputError(
                f"'{callee._name}' must be exported by a `lowtide.Module`, for a native function to call it"
            )
        if callee._module not in self.other_modules:
            self.other_modules.append(callee._module)
        return self.module._declare(callee._name, callee.type)

    def _call_native(self, b: Builder, callee: Translated, arguments: list[Item], keywords: dict[str, Item]) -> Item:
        source = callee._source
        given = bind(b, self.constants, Known(callee), source.signature, arguments, keywords)
        items = [
            as_annotated(b, item, source.annotations.get(name), f"the argument '{name}'")
            for name, item in zip(source.parameters, given, strict=True)
        ]
        kinds = tuple(general(kind_of(item)) for item in items)
        for kind in kinds:
            check_size(kind)
        function, result = self._version(_Key(source, kinds, is_entry=False))
        value = function(*(pack(b, *pair) for pair in zip(items, kinds, strict=True)))
        if result is None:
            b.unreachable()
            raise PathEnds
        return NONE if result == NONE else unpack(value, result)
