"""Export a module of `lowtide.cmm` to Python, and add the entries through which Python calls it."""

from functools import partial

from lowtide.builder.records.module import Module
from lowtide.builder.records.types import Array, Record
from lowtide.builder.records.unit import CMM_TYPES
from lowtide.builder.types import Signature
from lowtide.codegen.target import Target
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

    def __init__(self) -> None:
        self._functions: dict[str, Signature] = {}
        self._records: dict[Record, str] = {}

    def add(self, source: object, given: Source) -> Source:
        if not isinstance(source, Module):
            raise InputError(f"{given.name} does not say what types its procedures take: use `lowtide run`")
        if self._functions:
            raise InputError("`jit` takes only one module of `lowtide.cmm` at a time")
        unit = source._unit
        self._functions = {name: body.signature for name, body in unit.bodies.items() if body.exported}
        types = [*unit.records, *(x for each in self._functions.values() for x in (each.result, *each.parameters))]
        seen = set[object]()
        for type_ in types:
            if isinstance(type_, Record) and type_ not in seen:
                seen.add(type_)
                self._records[type_] = type_._info(unit).name
                types += [field.type for field in type_._fields.values()]
            types += [type_.element] if isinstance(type_, Array) else []
        whole, infos = source._source(), list(self._records.values())
        signatures = {_entry_name(signature): signature for signature in self._functions.values()}

        def with_entries(target: Target) -> p.Module:
            module = whole.lower(target)
            assert isinstance(module, p.Module)
            module.procedures += map(_entry, signatures.values())
            module.exports.update(infos, signatures)
            return module

        return whole._replace(lower=with_entries)

    def hides(self, symbol: str) -> bool:
        return symbol.startswith("$")

    def start(self, heap: Heap) -> Exports:
        marshaller = Marshaller(heap, {record: heap.addresses[info] for record, info in self._records.items()})
        exports = Exports()
        for name, signature in self._functions.items():
            call = partial(marshaller.call, name, _entry_name(signature), signature)
            exports[name] = partial(HeapFunction, name, name, str(signature).removeprefix("tail "), call)
        return exports


def _entry_name(signature: Signature) -> str:
    """Functions whose arguments and results travel alike share an entry."""
    types = [signature.result, *signature.parameters]
    return "$entry." + ".".join("void" if type_ is None else CMM_TYPES[type_._lowered].name for type_ in types)


def _entry(signature: Signature) -> p.Procedure:
    """Make the procedure that takes some code and its arguments from some words, and leaves the result in the first."""
    procedure = p.Procedure(_entry_name(signature))
    b, words = Builder(procedure), procedure.new_local(WORD)
    procedure.parameters = [words]
    types = [CMM_TYPES[type_._lowered] for type_ in signature.parameters]
    arguments = [b.hold(Load(type_, index(words, at))) for at, type_ in enumerate(types, 1)]
    results = [] if signature.result is None else [procedure.new_local(CMM_TYPES[signature.result._lowered])]
    b.check_stack()
    b.call(results, Load(WORD, words), arguments)
    for result in results:
        b.store(words, result)
    b.return_([])
    return procedure
