"""The module of `lowtide.cmm`, which is lowered to Cmm's tree."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Final, overload

from lowtide.builder import values
from lowtide.builder.base_module import BaseModule
from lowtide.builder.compiling import Listing
from lowtide.builder.fingerprint import fingerprint
from lowtide.builder.instructions import Address, Constant, Operand, word
from lowtide.builder.mistakes import mistake, user_site
from lowtide.builder.recipes import Recipe
from lowtide.builder.records.builder import Builder, CollectedBody, check_results
from lowtide.builder.records.lowering import lower
from lowtide.builder.records.optimiser.pipeline import optimise
from lowtide.builder.records.places import Member
from lowtide.builder.records.procedures import static_value
from lowtide.builder.records.types import Array, Collected, Object, Record, check_member
from lowtide.builder.records.unit import CollectedUnit
from lowtide.builder.types import Pointer, Signature, Type, ptr
from lowtide.builder.unit import GlobalVariable
from lowtide.builder.values import FunctionValue, Reference, Value, Variable
from lowtide.codegen.target import Target
from lowtide.driver.compilation import Options, compile_inputs
from lowtide.driver.sources import InMemory, Optimising
from lowtide.frontends.cmm import program as p

_ROOT: Final = Record("Root", value=Object)


def root_symbol(name: str, type_: Type) -> str:
    """The symbol by which one module of a session names another's function or global."""
    return f"$root.{name}" if isinstance(type_, Collected) else name


class Module(BaseModule[Builder, CollectedUnit]):
    """A module whose functions run on the runtime's stack, where the collector finds their roots."""

    _suffix = ".cmm"
    _body_class, _builder_class = CollectedBody, Builder

    def __init__(self, name: str = "module", /, *, checks: bool = True) -> None:
        super().__init__(name, CollectedUnit(), checks)
        self._roots: set[str] = set()  # the names of the collected globals, which are no symbols
        self._shared_roots: dict[
            str, tuple[Type, str]
        ] = {}  # the type of each that is exported, and its holder's label
        self._externals: dict[str, Type] = {}  # the globals that another module of a session defines

    def __repr__(self) -> str:
        return f"<lowtide.cmm.Module {self.name}: {', '.join(self._unit.bodies) or 'empty'}>"

    def _check_name(self, name: str) -> None:
        super()._check_name(name)
        if name in self._roots or name in self._externals:
            raise mistake(f"this module already has something named '{name}'")
        if name.startswith(("$", "stg_", "lowtide_")):
            raise mistake(f"{name!r} cannot be a symbol's name here, since such names are the runtime's")

    def _check_types(self, *used: Type | None) -> None:
        result, *parameters = used
        check_results(Signature(result))
        for type_ in parameters:
            check_member(type_, "a parameter")

    def _declare(self, name: str, signature: Signature, export: bool = True) -> FunctionValue:
        if name == "main" and signature.parameters:
            raise mistake("'main' is where a program starts, so it takes no parameters")
        return super()._declare(name, signature, export)

    def declare(
        self, name: str, result: Type | None, parameters: Sequence[Type] = (), /, *, export: bool = True
    ) -> Value:
        """Declare a function, which may be called at once and is defined later. Its convention is "tail"."""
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
        """Decorate a Python function, which is run once with a Builder and a Value for each annotated parameter."""
        local_names = sys._getframe(1).f_locals
        follow = partial(
            self._define_from, local_names=local_names, name=name, convention="tail", export=export, checks=checks
        )
        return follow if recipe is None else follow(recipe)

    def foreign(self, name: str, result: Type | None, parameters: Sequence[Type] = (), /) -> Value:
        """Declare a C function. For an array of scalars it gets the elements' address, which it must not keep."""
        signature = Signature(result, parameters)
        if signature.result is not None:
            check_member(signature.result, "the result of a C function")
        if signature.variadic:
            raise mistake("a module with a collector cannot have a variadic function")
        for type_ in [*(x.element if isinstance(x, Array) else x for x in signature.parameters), result]:
            if isinstance(type_, Collected):
                raise mistake(f"C cannot take or give {type_}, which the collector may move")
        return self._declare(name, signature)

    def variable(
        self, name: str, type_: Type, /, *, initial: object = None, export: bool = True, external: bool = False
    ) -> Variable:
        """Define a global variable, which starts as zero or None by default. Python cannot see a collected one.

        One that is `external` is defined by an earlier module of a session.
        """
        self._check_name(name)
        check_member(type_, "a variable's type")
        if external:
            return self._external(name, type_, initial)
        if isinstance(type_, Collected):
            return self._root(name, type_, initial, export)
        start: Operand = Constant(type_._lowered, 0)
        if initial is not None:
            start = values.operand_of(self._unit, initial, type_, f"the start of '{name}'", is_static=True)
        self._unit.variables[name] = GlobalVariable(type_._lowered, start, bool(export))
        self._sites[name] = user_site()
        self._variables[name], self._is_exported[name] = type_, export
        return Reference(Value(self._unit, Pointer(type_), Address(name)))

    def _root(self, name: str, type_: Type, initial: object, export: bool) -> Variable:
        """A collected global is the field of a static object."""
        holder = self.static({"value": self.static(initial, type_)}, _ROOT)._read()
        assert isinstance(holder, Address)
        self._roots.add(name)
        if export:
            self._shared_roots[name] = type_, holder.name
        return Member(self._unit, type_, holder, _ROOT._field("value").offset, word(0))

    def _external(self, name: str, type_: Type, initial: object) -> Variable:
        if initial is not None:
            raise mistake(f"'{name}' is external, so it has no initial value here")
        self._externals[name], self._sites[name] = type_, user_site()
        if not isinstance(type_, Collected):
            return Reference(Value(self._unit, Pointer(type_), Address(name)))
        holder = Address(root_symbol(name, type_), _ROOT._lowered)
        return Member(self._unit, type_, holder, _ROOT._field("value").offset, word(0))

    def static(self, value: object, type_: Type, /) -> Value:
        """Make one object in the module's data from a Python constant, which may hold functions and static objects."""
        if not isinstance(check_member(type_, "a static object's type"), Collected):
            raise mistake(f"`static` makes a record, an array or an immediate, not {type_}")
        return Value(self._unit, type_, values.operand_of(self._unit, value, type_, "a static object", is_static=True))

    def text(self) -> Listing:
        """Print the module as Cmm's text, which `lowtide run` and `lowtide build` take."""
        text, _ = compile_inputs([self._source()], Options(emit="cmm"))
        return Listing(text.decode(errors="surrogateescape"))

    def _repr_html_(self) -> str:
        return self.text()._repr_html_()

    def _undefined(self) -> dict[str, Type]:
        """The types of the functions and globals that only another module of a session could define."""
        signatures, bodies = self._unit.signatures, self._unit.bodies
        return {
            name: x for name, x in signatures.items() if x.convention == "tail" and name not in bodies
        } | self._externals

    def _definitions(self) -> dict[str, tuple[Type, str]]:
        """The type and the label of each function and global that the module exports."""
        functions = {name: body.signature for name, body in self._unit.bodies.items() if body.exported}
        types: dict[str, Type] = {**functions, **self._exported(self._variables)}
        return {name: (type_, name) for name, type_ in types.items()} | self._shared_roots

    def _source(
        self,
        extend: Callable[[p.Module], None] = lambda _: None,
        adapt: Callable[[CollectedUnit], CollectedUnit] = lambda unit: unit,
    ) -> InMemory:
        """`adapt` may change a snapshot of the module's code, and `extend` may add to its Cmm each time it is made."""
        name, undefined = self._file_name(), list(self._undefined())

        def source_of(unit: CollectedUnit) -> InMemory:
            def to_cmm(_: Target) -> p.Module:
                for missing in [] if unit.is_open else undefined:
                    advice = "for C, use `foreign`" if missing in unit.signatures else "it needs a session"
                    raise mistake(f"'{missing}' is declared, but never defined: {advice}", self._sites[missing])
                extend(module := lower(unit, name))
                return module

            def optimised(how: Optimising) -> InMemory:
                return source_of(optimise(unit, how))

            return InMemory(name, to_cmm, lambda: _fingerprint(unit), self._locate, optimise=optimised)

        return source_of(adapt(self._snapshot()))

    def _types(self) -> tuple[dict[str, Signature], dict[str, Type]]:
        """Give the types that Python sees. If it stands in for a foreign function, each array is an address."""
        foreign = {
            name: Signature(each.result, [ptr if isinstance(x, Array) else x for x in each.parameters])
            for name, each in self._unit.signatures.items()
            if each.convention == "c"
        }
        return foreign, self._exported(self._variables)


def _fingerprint(unit: CollectedUnit) -> str:
    types = [(each.name, each.shown_name, each.number, each.shape) for each in unit.descriptors.values()]
    statics = [
        (each.descriptor.name, each.text, {at: static_value(field) for at, field in each.fields.items()})
        for each in unit.statics
    ]
    return repr([fingerprint(unit), types, statics, sorted(unit.callbacks.intersection(unit.signatures))])
