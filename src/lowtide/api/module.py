"""A module that is built from Python."""

import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import EllipsisType
from typing import Any, overload

from lowtide.api import compiling, types, values
from lowtide.api.builder import Builder
from lowtide.api.compiling import Listing
from lowtide.api.draft import Body, Draft, global_name
from lowtide.api.mistakes import mistake, user_site
from lowtide.api.render import render
from lowtide.api.types import Pointer, Signature, Type
from lowtide.api.values import Reference, Routine, Value
from lowtide.codegen.target import Target
from lowtide.targets import choose_target

Recipe = Callable[..., object]


class Module(compiling.Built):
    """Functions and variables, for `jit` or `compile`. It belongs to no target, and compiling leaves it as it was."""

    _body_class, _builder_class = Body, Builder

    def __init__(self, name: str = "module") -> None:
        self.name = name
        self._draft = Draft()
        self._variables: dict[str, Type] = {}

    def __repr__(self) -> str:
        return f"<lowtide.Module {self.name}: {', '.join(self._draft.bodies) or 'empty'}>"

    def declare(
        self,
        name: str,
        result: Type | None,
        parameters: Sequence[Type | EllipsisType] = (),
        *,
        convention: str = "c",
        export: bool = True,
    ) -> Routine:
        """A function that may be called at once. It is external, such as C's `printf`, unless it is later defined."""
        signature = Signature(result, parameters, convention)
        self._check_types(signature.result, *signature.parameters)
        known = self._draft.signatures.get(name)
        if known is None:
            self._check_name(name)
        elif known != signature:
            raise mistake(f"'{name}' is already declared as {known}, not {signature}")
        self._draft.signatures[name] = signature
        return Routine(self._draft, name, signature, export)

    @contextmanager
    def define(self, function: Routine) -> Iterator[Builder]:
        """Give a declared function its body."""
        draft, site = self._draft, user_site()
        if not isinstance(function, Routine) or function._draft is not draft:
            raise mistake(f"`define` takes a function that this module's `declare` gave, not {function!r}")
        name, signature = function.name, function.type
        if name in draft.bodies or any(body.name == name for body in draft.open):
            raise mistake(f"'{name}' is already defined")
        if signature.variadic:
            raise mistake("a variadic function can be called, but not defined")
        body = self._body_class(name, signature, function.exported)
        draft.open.append(body)
        try:
            builder = self._builder_class(draft, body, function)
            yield builder
            builder._finish(site)
        finally:
            draft.open.pop()
        draft.bodies[name] = body

    @overload
    def function(self, recipe: Recipe, /) -> Routine: ...

    @overload
    def function(
        self, /, *, name: str = "", convention: str = "c", export: bool = True
    ) -> Callable[[Recipe], Routine]: ...

    def function(
        self, recipe: Recipe | None = None, /, *, name: str = "", convention: str = "c", export: bool = True
    ) -> Routine | Callable[[Recipe], Routine]:
        """A decorator. The Python function is run once, with a Builder and a Value for each annotated parameter."""
        local_names = sys._getframe(1).f_locals

        def build(recipe: Recipe) -> Routine:
            result, parameters = _annotations(recipe, local_names)
            symbol = name or recipe.__name__
            is_new = symbol not in self._draft.signatures
            function = self.declare(symbol, result, parameters, convention=convention, export=export)
            try:
                with self.define(function) as builder:
                    if recipe(builder, *builder.parameters) is not None:
                        raise mistake(f"'{function.name}' uses Python's `return`: generated code returns with `ret`")
            except BaseException:
                if is_new:  # so that a notebook's cell can be put right and run again
                    del self._draft.signatures[function.name]
                raise
            return function

        return build if recipe is None else build(recipe)

    def variable(
        self,
        name: str,
        type_: Type,
        /,
        initial: object = None,
        *,
        constant: bool = False,
        thread_local: bool = False,
        external: bool = False,
        export: bool = True,
    ) -> Reference:
        """A global variable, which starts as zero by default. An external one is defined elsewhere."""
        self._check_name(name)
        self._check_types(types.check_type(type_, "a variable's type"))
        if external and initial is not None:
            raise mistake("an external variable cannot have an initial value")
        value = "zeroinitializer"
        if initial is not None:
            value = values.text_of(self._draft, initial, type_, f"the initial value of '{name}'", constant=True)
        words = ["external" if external else "" if export else "internal", "thread_local" * thread_local]
        words += ["constant" if constant else "global", str(type_.lowered), "" if external else value]
        self._draft.variables[name] = f"{global_name(name)} = {' '.join(filter(None, words))}, align {type_.alignment}"
        self._variables[name] = type_
        return Reference(Value(self._draft, Pointer(type_, not constant), global_name(name)))

    def string(self, text: str | bytes) -> Value:
        """A pointer to constant text, in UTF-8 with a null byte after it."""
        return Value(self._draft, types.STRING, values.text_of(self._draft, text, types.STRING, "a string"))

    def _check_types(self, *used: Type | None) -> None:
        if any(isinstance(type_, types.Managed) for type_ in used):
            raise mistake(types.NEEDS_COLLECTOR)

    def _check_name(self, name: str) -> None:
        if not isinstance(name, str) or not name or "\0" in name or name.startswith(("llvm.", ".", "\1")):
            raise mistake(f"{name!r} cannot be a symbol's name")
        if name in self._draft.signatures or name in self._draft.variables:
            raise mistake(f"this module already has something named '{name}'")

    def ir(self, target: str | None = None) -> Listing:
        """The LLVM IR as it was built, before any optimisation."""
        return Listing(self._text(choose_target(target or "")))

    def _repr_html_(self) -> str:
        return self.ir()._repr_html_()

    def _text(self, target: Target) -> str:
        if self._draft.open:
            raise mistake(f"'{self._draft.open[-1].name}' is still being built")
        return render(self._draft, target)

    def _types(self) -> tuple[dict[str, Signature], dict[str, Type]]:
        return self._draft.signatures, self._variables


def _annotations(recipe: Recipe, local_names: dict[str, Any]) -> tuple[Type | None, list[Type]]:
    if not inspect.isfunction(recipe):
        raise mistake(f"`function` decorates a Python function, not {recipe!r}: give a name as `name=`")
    annotations = inspect.get_annotations(recipe, locals=local_names, eval_str=True)
    code = recipe.__code__
    if (
        not code.co_argcount
        or code.co_varnames[0] in annotations
        and isinstance(annotations[code.co_varnames[0]], Type)
    ):
        raise mistake(f"the first parameter of '{recipe.__name__}' must be for the builder")
    if code.co_kwonlyargcount or code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS):
        raise mistake(f"'{recipe.__name__}' may have only plain parameters: for a computed list, use `declare`")
    names = code.co_varnames[1 : code.co_argcount]
    parameters = [types.check_type(annotations.get(name), f"the annotation of '{name}'") for name in names]
    return annotations.get("return"), parameters
