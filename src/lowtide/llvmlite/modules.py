"""Modules and their symbols. A module is kept as its text, and is read again for each compile."""

import re
from collections.abc import Iterator
from enum import IntEnum
from typing import Final

from lowtide.codegen.target import NATIVE
from lowtide.driver.compilation import Options, compile_inputs, read_inputs
from lowtide.frontends.llvm.printer import print_function
from lowtide.frontends.llvm.reader import Reader
from lowtide.frontends.llvm.spelling import quoted
from lowtide.ir.module import Function, Module
from lowtide.ir.monitor import Monitor
from lowtide.ir.symbols import Symbol, Variable
from lowtide.ir.types import PTR, StructType, Type
from lowtide.llvmlite.base import Handle, NotOffered, as_runtime_errors, checked
from lowtide.support.inputs import Input
from lowtide.targets import choose_target, is_this_machine

_STATEMENT: Final = r'(?m)^[ \t]*target[ \t]+{}[ \t]*=[ \t]*"([^"]*)"'


class Linkage(IntEnum):
    """The numbers are those of LLVM's C interface."""

    external = 0
    available_externally = 1
    linkonce_any = 2
    linkonce_odr = 3
    weak_any = 5
    weak_odr = 6
    appending = 7
    internal = 8
    private = 9
    external_weak = 12
    common = 14


_RENAMED_LINKAGES: Final = {"linkonce": "linkonce_any", "weak": "weak_any", "extern_weak": "external_weak"}


class ContextRef(Handle):
    """Modules share nothing, so a context holds nothing."""

    __slots__ = ()


class TypeRef(Handle):
    __slots__ = ("_type",)

    def __init__(self, type_: Type) -> None:
        super().__init__()
        self._type = type_

    def __str__(self) -> str:
        return str(self._type)

    @property
    def is_pointer(self) -> bool:
        return self._type is PTR

    @property
    def is_struct(self) -> bool:
        return isinstance(self._type, StructType)


class ValueRef(Handle):
    """A function or a global variable."""

    __slots__ = ("_module", "_symbol")

    def __init__(self, module: "ModuleRef", symbol: Symbol) -> None:
        super().__init__()
        self._module = module
        self._symbol = symbol

    def __str__(self) -> str:
        if not isinstance(self._symbol, Function):
            raise NotOffered("the text of one global variable")
        return print_function(self._symbol)

    @property
    def module(self) -> "ModuleRef":
        return self._module

    @property
    def name(self) -> str:
        return self._symbol.name

    @property
    def is_function(self) -> bool:
        return isinstance(self._symbol, Function)

    @property
    def is_global(self) -> bool:
        return isinstance(self._symbol, Variable)

    @property
    def is_declaration(self) -> bool:
        return not self._symbol.has_body

    @property
    def linkage(self) -> Linkage:
        return Linkage[_RENAMED_LINKAGES.get(self._symbol.linkage, self._symbol.linkage)]

    @property
    def type(self) -> TypeRef:
        return TypeRef(PTR)

    @property
    def global_value_type(self) -> TypeRef:
        if not isinstance(self._symbol, Variable) or self._symbol.declared_type is None:
            raise NotOffered("the type of a function")
        return TypeRef(self._symbol.declared_type)


class ModuleRef(Handle):
    __slots__ = ("_graph", "_inputs", "_level", "name")

    def __init__(self, inputs: list[Input], name: str = "<string>") -> None:
        super().__init__()
        self.name = name
        self._level = 0  # the highest that a pass manager has asked for
        self._read(inputs)

    def _read(self, inputs: list[Input]) -> None:
        """Make some texts the module's, if they are valid and link."""
        with as_runtime_errors():
            self._graph: Module = read_inputs(inputs, _options(inputs, 0), Monitor())[0]
        self._inputs = inputs

    def __str__(self) -> str:
        if len(self._inputs) == 1 and not self._level:
            return self._inputs[0].text
        with as_runtime_errors():
            return compile_inputs(self._inputs, _options(self._inputs, self._level))[0].decode(errors="surrogateescape")

    def verify(self) -> None:
        """There is nothing left to check, since reading a module checks it."""

    def clone(self) -> "ModuleRef":
        twin = ModuleRef(self._inputs, self.name)
        twin._level = self._level
        return twin

    def link_in(self, other: "ModuleRef", preserve: bool = False) -> None:
        self._read(self._inputs + parsed(other)._inputs)
        self._level = max(self._level, other._level)

    def _stated(self, kind: str) -> str:
        match = re.search(_STATEMENT.format(kind), self._inputs[0].text)
        return match[1] if match else ""

    def _state(self, kind: str, value: str) -> None:
        """The new statement goes last, so that no line's number changes."""
        line = f"\ntarget {kind} = {quoted(value)}\n"
        self._read([Input(each.name, re.sub(_STATEMENT.format(kind), "", each.text) + line) for each in self._inputs])

    @property
    def triple(self) -> str:
        return self._stated("triple")

    @triple.setter
    def triple(self, triple: str) -> None:
        self._state("triple", triple)

    @property
    def data_layout(self) -> str:
        return self._stated("datalayout")

    @data_layout.setter
    def data_layout(self, layout: str) -> None:
        self._state("datalayout", str(layout))

    @property
    def functions(self) -> Iterator[ValueRef]:
        return (ValueRef(self, symbol) for symbol in self._graph.symbols.values() if isinstance(symbol, Function))

    @property
    def global_variables(self) -> Iterator[ValueRef]:
        return (ValueRef(self, symbol) for symbol in self._graph.symbols.values() if isinstance(symbol, Variable))

    def get_function(self, name: str) -> ValueRef:
        return self._find(name, Function)

    def get_global_variable(self, name: str) -> ValueRef:
        return self._find(name, Variable)

    def _find(self, name: str, kind: type[Symbol]) -> ValueRef:
        if not isinstance(symbol := self._graph.symbols.get(name), kind):
            raise NameError(name)
        return ValueRef(self, symbol)


def parsed(module: object) -> ModuleRef:
    return checked(module, ModuleRef, "`parse_assembly(str(module))` gives one")


def _options(inputs: list[Input], level: int) -> Options:
    """Options for reading and printing. No machine has been chosen yet, so they allow all that this one has."""
    reader = Reader(inputs[0].text, inputs[0].name)
    target = choose_target(reader.triple, reader.triple_place)
    return Options(level, target, "llvm", cpu=NATIVE if is_this_machine(target) else Options().cpu)


def parse_assembly(llvmir: str, context: ContextRef | None = None) -> ModuleRef:
    return ModuleRef([Input("<string>", checked(llvmir, str, "pass `str(module)`"))])


def link_modules(dst: ModuleRef, src: ModuleRef) -> None:
    dst.link_in(src)
