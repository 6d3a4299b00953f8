"""A module that is built from Python, and lowered straight to the graph."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from types import EllipsisType
from typing import overload

from lowtide.builder import generators, types, values
from lowtide.builder.base_module import BaseModule
from lowtide.builder.builder import Builder
from lowtide.builder.compiling import Listing
from lowtide.builder.fingerprint import fingerprint
from lowtide.builder.generators import Generator
from lowtide.builder.instructions import Address, Constant, Operand
from lowtide.builder.lowering import lower
from lowtide.builder.mistakes import mistake, user_site
from lowtide.builder.recipes import Recipe, recipe_types
from lowtide.builder.types import Signature, Type
from lowtide.builder.unit import Body, GlobalVariable, Unit
from lowtide.builder.values import Reference, Value, Variable
from lowtide.driver.sources import InMemory
from lowtide.targets import choose_target


class Module(BaseModule[Builder, Unit]):
    """Functions and variables, for `jit` or `compile`. It belongs to no target, and compiling leaves it as it was."""

    _body_class, _builder_class = Body, Builder

    def __init__(self, name: str = "module", /, *, checks: bool = True) -> None:
        super().__init__(name, Unit(), checks)

    def __repr__(self) -> str:
        return f"<lowtide.Module {self.name}: {', '.join(self._unit.bodies) or 'empty'}>"

    def declare(
        self,
        name: str,
        result: Type | None,
        parameters: Sequence[Type | EllipsisType] = (),
        /,
        *,
        convention: str = "c",
        export: bool = True,
    ) -> Value:
        """Declare a function, which may be called at once. It is external, as `printf` is, unless it is defined."""
        return self._declare(name, Signature(result, parameters, convention=convention), export)

    @overload
    def function(self, recipe: Recipe, /) -> Value: ...

    @overload
    def function(
        self, /, *, name: str = "", convention: str = "c", export: bool = True, checks: bool | None = None
    ) -> Callable[[Recipe], Value]: ...

    def function(
        self,
        recipe: Recipe | None = None,
        /,
        *,
        name: str = "",
        convention: str = "c",
        export: bool = True,
        checks: bool | None = None,
    ) -> Value | Callable[[Recipe], Value]:
        """Decorate a Python function, which is run once with a Builder and a Value for each annotated parameter."""
        local_names = sys._getframe(1).f_locals
        follow = partial(
            self._define_from, local_names=local_names, name=name, convention=convention, export=export, checks=checks
        )
        return follow if recipe is None else follow(recipe)

    def generator(self, recipe: Recipe, /) -> Generator:
        """Decorate a Python function as `function` does. Its result's annotation is the type that it yields."""
        wanted, element = recipe_types(recipe, sys._getframe(1).f_locals)
        if element is None:
            raise mistake(f"'{recipe.__name__}' needs an annotation for the type that it yields, such as `-> i64`")
        self._check_name(recipe.__name__)
        self._check_types(element := types.check_stored(element, "what a generator yields"))
        generator = Generator(self._unit, recipe.__name__, wanted, element)

        def begin(builder: Builder) -> None:
            builder._promise = generators.begin(builder, generator)

        self._follow(recipe, recipe.__name__, generator._ramp, False, None, begin)
        return generator

    def variable(
        self,
        name: str,
        type_: Type,
        /,
        *,
        initial: object = None,
        constant: bool = False,
        thread_local: bool = False,
        external: bool = False,
        export: bool = True,
    ) -> Variable:
        """Define a global variable, which starts as zero by default. An external one is defined elsewhere."""
        self._check_name(name)
        self._check_types(type_ := types.check_type(type_, "a variable's type"))
        types.check_stored(type_, "a global variable")
        if external and initial is not None:
            raise mistake("an external variable cannot have an initial value")
        value: Operand | None = None if external else Constant(type_._lowered, 0)
        if initial is not None:
            value = values.operand_of(self._unit, initial, type_, f"the initial value of '{name}'", is_static=True)
        exported = bool(export or external)
        self._unit.variables[name] = GlobalVariable(type_._lowered, value, exported, bool(constant), bool(thread_local))
        self._variables[name], self._sites[name], self._is_exported[name] = type_, user_site(), exported
        return Reference(Value(self._unit, types.pointer_to(type_, not constant), Address(name)))

    def _check_types(self, *used: Type | None) -> None:
        if any(type_ is not None and type_._is_collected for type_ in used):
            raise mistake(types.NEEDS_COLLECTOR)

    def _check_stands_alone(self) -> None:
        for site in self._unit.parallel_loops.values():
            raise mistake("`parallel_range` needs the JIT's threads, so it cannot be compiled to a file", site)

    def ir(self, *, target: str | None = None) -> Listing:
        """Print the module as LLVM IR, as it was built, before any optimisation."""
        from lowtide.frontends.llvm.printer import print_module

        return Listing(print_module(lower(self._snapshot(), self.name, choose_target(str(target or "")))))

    def _repr_html_(self) -> str:
        return self.ir()._repr_html_()

    def _source(self) -> InMemory:
        unit, name = self._snapshot(), self._file_name()
        make = partial(lower, unit, name)
        return InMemory(name, make, partial(fingerprint, unit), self._locate, make)

    def _types(self) -> tuple[dict[str, Signature], dict[str, Type]]:
        return self._exported(self._unit.signatures), self._exported(self._variables)
