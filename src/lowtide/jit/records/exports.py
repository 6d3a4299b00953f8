"""What a module of `lowtide.cmm` shows to Python, and the entries through which Python calls it."""

from functools import partial

from lowtide.builder.records.module import Module
from lowtide.builder.records.text import label, type_name
from lowtide.builder.records.types import Array, Record
from lowtide.builder.types import Signature
from lowtide.frontends.cmm.expressions import WORD_SIZE
from lowtide.jit.collected import HeapFunction
from lowtide.jit.heap import Heap
from lowtide.jit.program import Exports
from lowtide.jit.records.held import Session
from lowtide.support.errors import InputError
from lowtide.support.inputs import Input


class RecordFace:
    def __init__(self) -> None:
        self._functions: dict[str, Signature] = {}
        self._records: dict[Record, str] = {}

    def add(self, source: object, text: Input) -> Input:
        if not isinstance(source, Module):
            raise InputError(f"{text.name} does not say what types its procedures take: use `lowtide run`")
        if self._functions:
            raise InputError("`jit` takes only one module of `lowtide.cmm` at a time")
        draft = source._draft
        self._functions = {name: body.signature for name, body in draft.bodies.items() if body.exported}
        types = [*draft.records, *(x for each in self._functions.values() for x in (each.result, *each.parameters))]
        seen = set[object]()
        for type_ in types:
            if isinstance(type_, Record) and type_ not in seen:
                seen.add(type_)
                self._records[type_] = draft.info(type_)
                types += [field.type for field in type_._fields.values()]
            types += [type_.element] if isinstance(type_, Array) else []
        entries = [_entry(name, signature) for name, signature in self._functions.items()]
        return Input(text.name, "\n".join([source._write(privacy=""), *entries]))

    def hides(self, symbol: str) -> bool:
        return symbol.startswith("$")

    def start(self, heap: Heap) -> Exports:
        session = Session(heap, {record: heap.addresses[info] for record, info in self._records.items()})
        return {
            name: partial(HeapFunction, name, name, str(each).removeprefix("tail "), partial(session.call, name, each))
            for name, each in self._functions.items()
        }


def _entry(name: str, signature: Signature) -> str:
    """It takes the arguments from some words, and leaves the result in the first."""
    types = [type_name(type_._lowered) for type_ in signature.parameters]
    loads = [f"{type_} p{at}; p{at} = {type_}[$words + {WORD_SIZE * at}];" for at, type_ in enumerate(types)]
    call = f"call {label(name)}({', '.join(f'p{at}' for at in range(len(types)))});"
    if signature.result is not None:
        result = type_name(signature.result._lowered)
        call = f"({result} v0) = {call} {result}[$words] = v0;"
    return f"{label(f'${name}$entry')}(bits64 $words) {{ {' '.join(loads)} STK_CHK_GEN(); {call} return (); }}"
