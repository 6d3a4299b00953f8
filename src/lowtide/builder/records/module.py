"""A module whose functions may use the collector."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import overload

from lowtide.builder import values
from lowtide.builder.base_module import BaseModule
from lowtide.builder.compiling import Listing
from lowtide.builder.draft import GlobalVariable
from lowtide.builder.fingerprint import fingerprint
from lowtide.builder.instructions import Address, Constant, Operand
from lowtide.builder.mistakes import mistake, user_site
from lowtide.builder.recipes import Recipe
from lowtide.builder.records.builder import Builder, CmmBody
from lowtide.builder.records.draft import CmmDraft
from lowtide.builder.records.lowering import lower
from lowtide.builder.records.types import Array, Collected, Root, check_member
from lowtide.builder.types import Pointer, Signature, Type, ptr
from lowtide.builder.values import Reference, Routine, Value, Variable
from lowtide.driver.compilation import Options, compile_inputs
from lowtide.driver.sources import InMemory


class Module(BaseModule[Builder, CmmDraft]):
    """As `lowtide.Module`, but its functions run on the runtime's stack, where the collector finds their roots."""

    _suffix = ".cmm"
    _body_class, _builder_class = CmmBody, Builder

    def __init__(self, name: str = "module", /, *, checks: bool = True) -> None:
        super().__init__(name, CmmDraft(), checks)

    def __repr__(self) -> str:
        return f"<lowtide.cmm.Module {self.name}: {', '.join(self._draft.bodies) or 'empty'}>"

    def _check_name(self, name: str) -> None:
        super()._check_name(name)
        if name.startswith(("$", "stg_", "lowtide_")):
            raise mistake(f"{name!r} cannot be a symbol's name here, since such names are the runtime's")

    def _check_types(self, *used: Type | None) -> None:
        for type_ in filter(None, used):
            check_member(type_, "a parameter or a result")

    def _declare(self, name: str, signature: Signature, export: bool = True) -> Routine:
        if name == "main" and signature.parameters:
            raise mistake("'main' is where a program starts, so it takes no parameters")
        return super()._declare(name, signature, export)

    def declare(
        self, name: str, result: Type | None, parameters: Sequence[Type] = (), /, *, export: bool = True
    ) -> Value:
        """A function that may be called at once, and is defined later. Every one has the convention "tail"."""
        return self._declare(name, Signature(result, parameters, convention="tail"), export)

    @overload
    def function(self, recipe: Recipe, /) -> Value: ...

    @overload
    def function(
        self, /, *, name: str = "", export: bool = True, checks: bool | None = None
    ) -> Callable[[Recipe], Value]: ...

    def function(
        self, recipe: Recipe | None = None, /, *, name: str = "", export: bool = True, checks: bool | None = None
    ) -> Value | Callable[[Recipe], Value]:
        """A decorator. The Python function is run once, with a Builder and a Value for each annotated parameter."""
        local_names = sys._getframe(1).f_locals
        follow = partial(
            self._follow, local_names=local_names, name=name, convention="tail", export=export, checks=checks
        )
        return follow if recipe is None else follow(recipe)

    def foreign(self, name: str, result: Type | None, parameters: Sequence[Type] = (), /) -> Value:
        """A C function. For an array of scalars it is given the address of the elements, which it must not keep."""
        signature = Signature(result, parameters)
        if signature.variadic:
            raise mistake("a module with a collector cannot have a variadic function")
        for type_ in [*(x.element if isinstance(x, Array) else x for x in signature.parameters), result]:
            if isinstance(type_, Collected):
                raise mistake(f"C cannot take or give {type_}, which the collector may move")
        return self._declare(name, signature)

    def variable(self, name: str, type_: Type, /, *, initial: object = None, export: bool = True) -> Variable:
        """A global variable, which starts as zero by default. One that is collected starts as None, and is private."""
        self._check_name(name)
        is_root = isinstance(check_member(type_, "a variable's type"), Collected)
        if is_root and initial is not None:
            raise mistake("a global record or array starts as None: set it in a function")
        start: Operand = Constant(type_._lowered, 0)
        if initial is not None:
            start = values.operand_of(self._draft, initial, type_, f"the start of '{name}'", is_static=True)
        self._draft.variables[name] = GlobalVariable(type_._lowered, start, bool(export) and not is_root)
        self._sites[name] = user_site()
        if is_root:
            return Root(self._draft, type_, Address(name))
        self._variables[name], self._is_exported[name] = type_, export
        return Reference(Value(self._draft, Pointer(type_), Address(name)))

    def text(self) -> Listing:
        """As Cmm's text, which `lowtide run` and `lowtide build` take."""
        text, _ = compile_inputs([self._source()], Options(emit="cmm"))
        return Listing(text.decode(errors="surrogateescape"))

    def _repr_html_(self) -> str:
        return self.text()._repr_html_()

    def _snapshot(self) -> CmmDraft:
        draft = super()._snapshot()
        for name, signature in draft.signatures.items():
            if signature.convention == "tail" and name not in draft.bodies:
                raise mistake(f"'{name}' is declared, but never defined: for C, use `foreign`", self._sites[name])
        return draft

    def _source(self) -> InMemory:
        draft, name = self._snapshot(), self._file_name()
        return InMemory(name, lambda _: lower(draft, name), lambda: _fingerprint(draft), self._locate)

    def _types(self) -> tuple[dict[str, Signature], dict[str, Type]]:
        """Python may stand in for a foreign function, and then sees each array as an address."""
        foreign = {
            name: Signature(each.result, [ptr if isinstance(x, Array) else x for x in each.parameters])
            for name, each in self._draft.signatures.items()
            if each.convention == "c"
        }
        return foreign, self._exported(self._variables)


def _fingerprint(draft: CmmDraft) -> str:
    return repr([fingerprint(draft), *draft.records.values()])
