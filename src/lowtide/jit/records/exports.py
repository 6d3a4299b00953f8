"""Export a module of `lowtide.cmm` to Python, and add the entries through which Python calls it."""

from collections.abc import Callable, Container
from functools import partial

from lowtide.builder.records.module import Module
from lowtide.builder.records.procedures import STATIC_TABLE
from lowtide.builder.records.renumbering import renumber
from lowtide.builder.records.types import (
    Collected,
    Continuation,
    Elements,
    Failure,
    Object,
    Record,
    String,
    Tail,
    Thrown,
)
from lowtide.builder.records.unit import CMM_TYPES, CollectedUnit, Descriptor, Increment, results_of
from lowtide.builder.types import Signature, Type
from lowtide.driver.sources import Source
from lowtide.frontends.cmm import program as p
from lowtide.frontends.cmm.builder import Builder
from lowtide.frontends.cmm.expressions import WORD, Load, index
from lowtide.jit.heap import Heap
from lowtide.jit.heap_function import HeapFunction
from lowtide.jit.program import Exports
from lowtide.jit.records.held import Marshaller
from lowtide.support.errors import InputError


class RecordExporter:
    """Knows the exported functions of one module, and the records that Python may see through them."""

    def __init__(self, callbacks: frozenset[str]) -> None:
        self._callbacks = callbacks
        self._functions: dict[str, Signature] = {}
        self._descriptors: dict[Collected, Descriptor] = {}
        self._has_static_table = False

    def add(self, source: object, given: Source) -> Source:
        if not isinstance(source, Module):
            raise InputError(f"{given.name} does not say what types its procedures take: use `lowtide run`")
        if self._functions:
            raise InputError("`jit` takes only one module of `lowtide.cmm` at a time")
        self._note_exports(source._unit, CollectedUnit())
        return self._with_entries(source, source._unit, (), lambda unit: unit)

    def add_since(self, source: Module, earlier: CollectedUnit, shared: CollectedUnit) -> Source:
        """As `add`, but for a session, which has what was in the module earlier. Its heap's types are in `shared`."""
        known = set(shared.descriptors)

        def increment(unit: CollectedUnit) -> CollectedUnit:
            new = Increment.between(earlier, unit)
            new.descriptors = {type_: each for type_, each in shared.descriptors.items() if type_ not in known}
            renumber(new, {own: shared.descriptors[type_] for type_, own in unit.descriptors.items()})
            return new

        self._note_exports(source._unit, earlier)
        return self._with_entries(source, shared, known, increment)

    def _note_exports(self, unit: CollectedUnit, earlier: CollectedUnit) -> None:
        """Find the new functions, and give a descriptor to each type that Python may see through them."""
        bodies = unit.bodies.items()
        self._functions = {name: x.signature for name, x in bodies if x.exported and name not in earlier.bodies}
        self._has_static_table = any(static.has_pointers for static in unit.statics[len(earlier.statics) :])
        types: list[Type] = [*unit.descriptors, String, Thrown, Failure, Continuation]
        types += [x for each in self._functions.values() for x in (*results_of(each), *each.parameters)]
        seen = {Object}
        for type_ in types:
            if isinstance(type_, Collected) and type_ not in seen:
                seen.add(type_)
                if not isinstance(type_, Tail):
                    self._descriptors[type_] = type_._descriptor(unit)
                types += type_.fields.values() if isinstance(type_, Record) else []
                types += [type_.element] if isinstance(type_, Elements) else []

    def _with_entries(
        self,
        source: Module,
        shared: CollectedUnit,
        known: Container[Type],
        part: Callable[[CollectedUnit], CollectedUnit],
    ) -> Source:
        """Give the source of a part of the module. It exports the tables of the types that were not `known`."""
        self._descriptors = {type_: type_._descriptor(shared) for type_ in self._descriptors}
        infos = [each.name for type_, each in self._descriptors.items() if each.needs_table and type_ not in known]
        infos += [STATIC_TABLE] if self._has_static_table else []
        signatures = {_entry_name(signature): signature for signature in self._functions.values()}

        def add_entries(module: p.Module) -> None:
            module.procedures += map(_entry, signatures.values())
            module.exports.update(infos, signatures)

        def adapt(whole: CollectedUnit) -> CollectedUnit:
            unit = part(whole)
            unit.callbacks = self._callbacks
            return unit

        return source._source(add_entries, adapt)

    def hides(self, symbol: str) -> bool:
        return symbol.startswith("$")

    def start(self, heap: Heap) -> Exports:
        return self.bind(Marshaller(heap))

    def bind(self, marshaller: Marshaller) -> Exports:
        heap = marshaller.heap
        marshaller.add_types(self._descriptors)
        if self._has_static_table:  # since Python may store a pointer in one
            heap.hold_statics(heap.addresses[STATIC_TABLE])
        exports = Exports()
        for name, signature in self._functions.items():
            call = partial(
                marshaller.call, name, heap.addresses[name], heap.addresses[_entry_name(signature)], signature
            )
            exports[name] = partial(HeapFunction, name, name, str(signature).removeprefix("tail "), call)
        return exports


def _entry_name(signature: Signature) -> str:
    """Functions whose arguments and results travel alike share an entry."""
    parameters, results = (
        [CMM_TYPES[type_._lowered].name for type_ in side] for side in (signature.parameters, results_of(signature))
    )
    return ".".join(["$entry", *parameters, "to", *results])


def _entry(signature: Signature) -> p.Procedure:
    """Make the procedure that takes some code and its arguments from some words, and leaves the results there."""
    procedure = p.Procedure(_entry_name(signature))
    b, words = Builder(procedure), procedure.new_local(WORD)
    procedure.parameters = [words]
    types = [CMM_TYPES[type_._lowered] for type_ in signature.parameters]
    arguments = [b.hold(Load(type_, index(words, at))) for at, type_ in enumerate(types, 1)]
    results = [procedure.new_local(CMM_TYPES[type_._lowered]) for type_ in results_of(signature)]
    b.check_stack()
    b.call(results, Load(WORD, words), arguments)
    for at, result in enumerate(results):
        b.store(index(words, at), result)
    b.return_([])
    return procedure
