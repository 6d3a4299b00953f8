"""What `lowtide.Module` and `lowtide.cmm.Module` share: symbols, and functions that a builder fills in."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any, Generic, TypeVar

from lowtide.builder import types, values
from lowtide.builder.builder import Builder
from lowtide.builder.compiling import BuiltModule
from lowtide.builder.mistakes import mistake, user_site
from lowtide.builder.recipes import Recipe, recipe_types
from lowtide.builder.types import Signature, Type
from lowtide.builder.unit import Body, Unit
from lowtide.builder.values import FunctionValue, Value

_B = TypeVar("_B", bound=Builder)
_U = TypeVar("_U", bound=Unit)
_T = TypeVar("_T", bound=Type)


class BaseModule(BuiltModule, Generic[_B, _U]):
    _body_class: type[Body]
    _builder_class: type[_B]

    def __init__(self, name: str, unit: _U, checks: bool) -> None:
        if not isinstance(name, str):
            raise mistake(f"a module's name must be a str, not {name!r}")
        super().__init__(name)
        self._unit = unit
        self._has_checks = bool(checks)
        self._variables: dict[str, Type] = {}
        self._is_exported: dict[str, bool] = {}

    @abstractmethod
    def _check_types(self, *used: Type | None) -> None:
        """Refuse types that this kind of module has no values of."""

    def _check_name(self, name: str) -> None:
        if not isinstance(name, str) or not name or "\0" in name or name.startswith(("llvm.", ".", "\1")):
            raise mistake(f"{name!r} cannot be a symbol's name")
        if name in self._unit.signatures or name in self._unit.variables:
            raise mistake(f"this module already has something named '{name}'")

    def _snapshot(self) -> _U:
        """Check that the module is finished, and give its code as it now is."""
        if self._unit.open:
            raise mistake(f"'{self._unit.open[-1].name}' is still being built")
        for name in self._unit.signatures:
            if name not in self._unit.bodies and not self._is_exported.get(name, True):
                raise mistake(f"'{name}' is private, but is never defined", self._sites[name])
        return self._unit.snapshot()

    def _exported(self, symbols: Mapping[str, _T]) -> dict[str, _T]:
        return {name: type_ for name, type_ in symbols.items() if self._is_exported.get(name)}

    def _declare(self, name: str, signature: Signature, export: bool = True) -> FunctionValue:
        self._check_types(signature.result, *signature.parameters)
        known = self._unit.signatures.get(name) if isinstance(name, str) else None
        if known is None:
            self._check_name(name)
            self._unit.signatures[name], self._sites[name], self._is_exported[name] = signature, user_site(), export
        elif known != signature:
            raise mistake(f"'{name}' is already declared as {known}, not {signature}")
        return FunctionValue(self, self._unit, name, signature, export)

    @contextmanager
    def define(self, function: Value, /, *, checks: bool | None = None) -> Iterator[_B]:
        """Give a declared function its body. `checks` overrides the module's option."""
        unit, site = self._unit, user_site()
        if not isinstance(function, FunctionValue) or function._unit is not unit:
            raise mistake(f"`define` takes a function that this module's `declare` gave, not {function!r}")
        name, signature = function._name, function.type
        if name in unit.bodies or any(body.name == name for body in unit.open):
            raise mistake(f"'{name}' is already defined")
        if signature.variadic:
            raise mistake("a variadic function can be called, but not defined")
        body = self._body_class(
            name, signature, function._is_exported, self._has_checks if checks is None else bool(checks)
        )
        unit.open.append(body)
        try:
            builder = self._builder_class(unit, body, function)
            with closing(builder._watch):
                yield builder
                builder._watch.finish()
            builder._finish(site)
        finally:
            unit.open.pop()
        unit.bodies[name], self._is_exported[name] = body, body.exported

    def _define_from(
        self,
        recipe: Recipe,
        local_names: Mapping[str, Any],
        name: str,
        convention: str,
        export: bool,
        checks: bool | None,
    ) -> Value:
        """Declare and define the function that a decorated Python function describes."""
        wanted, result = recipe_types(recipe, local_names)
        signature = Signature(result, wanted, convention=convention)
        return self._follow(recipe, name or recipe.__name__, signature, export, checks)

    def _follow(
        self,
        recipe: Recipe,
        name: str,
        signature: Signature,
        export: bool,
        checks: bool | None,
        begin: Callable[[_B], None] | None = None,
    ) -> Value:
        """Declare a function, and record its body: first by `begin`, and then by the recipe."""
        is_new = name not in self._unit.signatures
        function = self._declare(name, signature, export)
        try:
            with self.define(function, checks=checks) as builder:
                if begin is not None:
                    begin(builder)
                builder._watch.follow(recipe.__code__)
                if recipe(builder, *builder.parameters) is not None:
                    raise mistake(f"'{name}' uses Python's `return`: generated code returns with `ret`")
        except BaseException:
            if is_new:  # so that a notebook's cell can be put right and run again
                del self._unit.signatures[name]
            raise
        return function

    def string(self, text: str | bytes, /) -> Value:
        """Give a pointer to constant text, in UTF-8 with a null byte after it."""
        return Value(self._unit, types.STRING, values.operand_of(self._unit, text, types.STRING, "a string"))
