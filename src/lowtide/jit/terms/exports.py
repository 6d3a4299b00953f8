"""Export the functions, values and constructors of STG to Python."""

import re
from functools import partial
from typing import Final

from lowtide.builder.terms.emitter import Callee
from lowtide.builder.terms.module import Module
from lowtide.builder.terms.terms import ConstructorTerm
from lowtide.builder.terms.types import ANY, BOOL, BY_REP, FLOAT, INT, LIST, NONE, REFERENCE, Type
from lowtide.driver.sources import Source
from lowtide.driver.stg_source import stg_source
from lowtide.frontends.cmm import program as cmm
from lowtide.frontends.stg import syntax as s
from lowtide.frontends.stg.generate import generate
from lowtide.frontends.stg.reader import Prelude, Reader
from lowtide.frontends.stg.spelling import ENTRY, POINTER
from lowtide.jit.heap import Handle, Heap
from lowtide.jit.heap_function import HeapFunction
from lowtide.jit.program import Exports, Program
from lowtide.jit.terms.held import EXCEPTION, OPAQUE, Marshaller
from lowtide.support.inputs import Input

_BUILT_IN: Final = {
    **{"Int": INT, "Double": FLOAT, "False": BOOL, "True": BOOL, "Unit": NONE, "Nil": LIST, "Cons": LIST},
    **{"Pair": Type("tuple", (ANY, ANY)), "Failure": EXCEPTION, "Thrown": EXCEPTION},
}


def _type_of_shape(shape: s.Shape) -> Type:
    type_ = BY_REP.get(shape[0], OPAQUE) if len(shape) == 1 else OPAQUE if shape else NONE
    return OPAQUE if type_ == REFERENCE else type_


def _is_box(made: s.Constructor) -> bool:
    return len(made.type.constructors) == 1 and made.fields in ([(s.Rep.WORD,)], [(s.Rep.DOUBLE,)])


def _meaning(made: s.Constructor) -> object:
    """What a constructor shares with those of other modules that may take its place."""
    return "" if _is_box(made) else made.name, made.index, *made.fields


def _use_built_in_types(prelude: Prelude) -> dict[str, Type]:
    """Add the constructors that Python's values need to a program, and give the type of each by its symbol."""
    return {made.symbol: type_ for name, type_ in _BUILT_IN.items() if (made := prelude.constructor(name))}


class TermExporter:
    """Collects the constructors and exports of STG modules. Those of text have the types that their shapes imply."""

    def __init__(self) -> None:
        self._constructors: list[tuple[s.Constructor, Type, list[Type]]] = []
        self._stems: set[str] = set()
        self._exports: dict[str, tuple[str, list[Type] | None, Type]] = {}  # each symbol, and its types

    def add(self, source: object, given: Source) -> Source:
        return self._add_terms(source) if isinstance(source, Module) else self._add_text(given)

    def _add_terms(self, module: Module) -> Source:
        known = _use_built_in_types(module._builtins.prelude)
        known |= {made.symbol: Type("tuple", (ANY,) * size) for size, made in module._builtins.tuples.items()}
        declared = {x._made.symbol: x for x in module._globals.values() if isinstance(x, ConstructorTerm)}
        self._export_terms(module)
        self._note_symbols(module._snapshot(), known, declared)
        return module._source(partial(self._generate, checks_all=True))

    def _add_text(self, text: Source) -> Source:
        assert isinstance(text, Input)
        reader = Reader(text.text, text.name)
        known = _use_built_in_types(reader.prelude)
        self._export_text(reader)
        self._note_symbols(reader.program, known, {})
        to_cmm = partial(self._generate, checks_all=False)  # text may rely on two types being alike
        return stg_source(text.name, reader.program, lambda: text.text, to_cmm=to_cmm)

    def _generate(self, program: s.Program, checks_all: bool) -> cmm.Module:
        """Generate code that checks the constructors it matches, or only the numbers: an `object` may be anything.

        Each module has its own copy of the prelude's constructors, so any that stands for the same will do.
        """
        alike: dict[object, list[s.Constructor]] = {}
        for made, _, _ in self._constructors:
            alike.setdefault(_meaning(made), []).append(made)
        own = [made for family in program.types for made in family.constructors]
        checked = [made for made in own if checks_all or (made.name in ("Int", "Double") and _is_box(made))]
        return generate(program, {made: alike[_meaning(made)] for made in checked})

    def _note_symbols(self, program: s.Program, known: dict[str, Type], declared: dict[str, ConstructorTerm]) -> None:
        for family in program.types:
            for made in family.constructors:
                term, implied = declared.get(made.symbol), known.get(made.symbol, Type(family.name, is_data=True))
                fields = list(map(_type_of_shape, made.fields)) if term is None else term._fields
                self._constructors.append((made, implied if term is None else term._type, fields))
        self._stems |= {x.symbol for x, _ in program.bindings} | {x.symbol for x in program.types}
        self._stems |= {made.symbol for made, _, _ in self._constructors}

    def _export_terms(self, module: Module) -> None:
        for name, term in module._globals.items():
            meaning = term._meaning
            variable = meaning.closure if isinstance(meaning, Callee) else meaning.atom
            if isinstance(variable, s.Variable) and variable.is_exported:
                if isinstance(meaning, Callee):
                    self._exports[name] = variable.symbol, meaning.parameters, meaning.result
                else:
                    self._exports[name] = variable.symbol, None, meaning.type

    def _export_text(self, reader: Reader) -> None:
        for variable, code in reader.program.bindings:
            if variable.is_exported and not isinstance(code, bytes):
                shapes = [parameter.shape for parameter in code.parameters] if isinstance(code, s.Lambda) else []
                parameters = None if not shapes else [] if shapes == [()] else list(map(_type_of_shape, shapes))
                result = _type_of_shape(
                    reader.results.get(variable, () if shapes and variable.symbol == ENTRY else POINTER)
                )
                self._exports[variable.name] = variable.symbol, parameters, result

    def hides(self, symbol: str) -> bool:
        return re.sub(r"_(closure|closure_tbl|con_info|info|bytes)$", "", symbol) in self._stems

    def start(self, heap: Heap) -> Exports:
        marshaller, exports = Marshaller(heap, self._constructors), Exports()
        for name, (symbol, parameters, result) in self._exports.items():
            closure = heap.hold(heap.addresses[f"{symbol}_closure"])  # so that its CAFs keep their values
            marshaller.roots.append(closure)
            if parameters is None:
                exports[name] = partial(_value, marshaller, closure, result)
            else:
                signature = f"({', '.join(map(str, parameters))}) -> {result}"
                exports[name] = partial(
                    HeapFunction,
                    name,
                    f"{symbol}_info",
                    signature,
                    partial(marshaller.call, name, closure, parameters, result),
                )
        return exports


def _value(marshaller: Marshaller, closure: Handle, type_: Type, _: Program) -> object:
    return marshaller.convert(closure, type_)
