"""`lowtide.jit`, and the library of functions that it gives."""

import contextlib
import ctypes
import os
import re
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import filterfalse
from numbers import Integral
from typing import Any

from lowtide.api import compiling, host, interface
from lowtide.api.compiling import Listing
from lowtide.api.conversions import CTYPES_FUNCTION, ArgumentError, Native, buffer_address, check_agreement, ctypes_type
from lowtide.api.interface import Description
from lowtide.api.types import FixedArray, Signature, Type, is_aggregate
from lowtide.codegen.target import NATIVE
from lowtide.driver import THROUGH_CMM, Options, compile_inputs
from lowtide.errors import Error
from lowtide.inputs import Input
from lowtide.ir import module as ir
from lowtide.loader.image import Image
from lowtide.loader.prepare import prepare
from lowtide.loader.process import Resolver, open_library
from lowtide.objects.text import quote
from lowtide.targets import for_cpu

_SIGNS_OF_THROWING = ("__cxa_throw", "__cxa_rethrow", "__gxx_personality", "_Z")

Path = str | os.PathLike[str]


class UnknownName(Error, AttributeError, KeyError):
    def __str__(self) -> str:
        return str(self.args[0])


def jit(
    source: object,
    *,
    level: int = 2,
    cpu: str = NATIVE,
    symbols: Mapping[str, object] | None = None,
    libraries: Sequence[Path] = (),
    release_gil: bool = False,
    cache: Path | None = None,
    perf_map: bool = False,
    max_heap: int | None = None,
    max_stack: int | None = None,
    gc_stress: bool = False,
) -> "Library":
    """Compile for this machine, and load the code into this process.

    The source is IR text, a path, a Module, an llvmlite module, or a list of these. What it leaves
    undefined is sought in `symbols`, then in `libraries`, then in this process. `cache` is a folder to
    keep compiled code in, and `perf_map` names the functions for `perf`. The last three are for code that
    has a collector: two limits in bytes, and whether to collect at every allocation.
    """
    target, sources = host.host(), source if isinstance(source, (list, tuple)) else [source]
    inputs, collected = compiling.read_sources(source, target), None
    if any(each.name.endswith(THROUGH_CMM) for each in inputs):
        from lowtide.api.collected import Collected

        collected = Collected(sources, inputs, max_heap, max_stack, gc_stress)
        inputs = collected.inputs
    program = _Program(inputs, Options(compiling.check_level(level), target, cpu=cpu), release_gil)
    for module in sources:
        if isinstance(module, compiling.Built):
            signatures, variables = module._types()
            program.signatures |= signatures
            program.variables |= variables
    if not isinstance(symbols, Mapping | None):
        raise ArgumentError(f"`symbols` must be a dict by name, not {type(symbols).__name__}")
    names = libraries if isinstance(libraries, (list, tuple)) else [libraries]
    opened = [open_library(compiling.check_path(name, "a library")) for name in names]
    data = program.compile(None if cache is None else compiling.check_path(cache, "`cache`"))
    given = {name: program.native_form(name, value) for name, value in (symbols or {}).items()}
    for name, value in given.items():
        program.check_stand_in(name, value)
    addresses = {name: _address_of(name, value) for name, value in given.items()}
    resolver = Resolver(addresses | collected.symbols if collected else addresses, opened)
    program.image = Image(data, host.loading(target), resolver, keep=given)
    program.throws = any(name.startswith(_SIGNS_OF_THROWING) for name in program.image.imports) or any(
        isinstance(value, Native) and value._throws for value in given.values()
    )
    if perf_map:
        program.image.write_perf_map()
    program.image.start()
    program.names = dict.fromkeys(program.image.addresses)
    if collected:
        program.entries = collected.start(program.image, release_gil)
        program.names = dict.fromkeys([*program.entries, *filterfalse(collected.hides, program.names)])
    return Library(program)


def _address_of(name: str, value: Any) -> int:
    if isinstance(value, Native):
        return value.address
    if isinstance(value, Integral) and 0 <= int(value) < 1 << 64:
        return int(value)
    if isinstance(value, (CTYPES_FUNCTION, ctypes.c_void_p)):
        return ctypes.cast(value, ctypes.c_void_p).value or 0
    if isinstance(value, memoryview) and value.c_contiguous:
        return buffer_address(value)
    raise ArgumentError(f"the symbol '{name}' must be an address, a function or a contiguous buffer")


class _Program:
    """What a library and its functions share. It refers to none of them, so that it goes with the last."""

    image: Image

    def __init__(self, inputs: list[Input], options: Options, release_gil: bool) -> None:
        self._inputs = inputs
        self._options = options
        self.release_gil = release_gil
        self.throws = False
        self.descriptions: dict[str, Description] = {}
        self.signatures: dict[str, Signature] = {}  # the builder's, which say more than IR can
        self.variables: dict[str, Type] = {}
        self.names: dict[str, None] = {}  # that the library has
        self.entries: dict[str, Callable[[], object]] = {}  # for those whose code has a collector

    def compile(self, folder: Path | None) -> bytes:
        if folder is None:
            return self._compile()
        from lowtide.api.cache import Entry

        target = for_cpu(host.host(), self._options.cpu)
        entry = Entry(folder, self._inputs, "+".join([target.name, *sorted(target.features)]), self._options.level)
        if found := entry.read():
            data, self.descriptions = found
        else:
            data = self._compile()
            entry.write((data, self.descriptions))
        return data

    def _compile(self) -> bytes:
        options, note = self._options, self.descriptions.update
        return compile_inputs(
            self._inputs, options, on_linked=prepare, on_optimised=lambda m: note(interface.describe(m))
        )[0]

    def signature(self, name: str) -> Signature | None:
        description = self.descriptions.get(name, [""])
        return self.signatures.get(name) or (
            interface.signature_of(description) if description[0] == "function" else None
        )

    def native_form(self, name: str, value: Any) -> object:
        """Check a function against its declaration, or make a callback of one that is Python's."""
        signature = self.signature(name)
        if isinstance(value, Native):
            if signature is not None:
                check_agreement(value, signature, f"the symbol '{name}'")
        elif callable(value) and not isinstance(value, CTYPES_FUNCTION):
            if signature is not None:
                from lowtide.api.calls import Callback

                return Callback(value, signature, f"'{name}'")
            if name not in self.descriptions:  # nothing uses it
                return 0
            raise ArgumentError(f"a Python function cannot stand for '{name}': {self.obstacle(name)}")
        elif not isinstance(value, (Integral, CTYPES_FUNCTION, ctypes.c_void_p)):
            with contextlib.suppress(TypeError, ValueError):
                return memoryview(value)  # which keeps a buffer from being moved
        return value

    def variable(self, name: str) -> Any:
        from lowtide.api.variables import view

        _, size, constant, _ = self.descriptions[name]
        return view(self.image.addresses[name], size, self._contents(name), constant, self)

    def check_stand_in(self, name: str, given: object) -> None:
        description = self.descriptions.get(name, [""])
        if description[0] == "variable":
            from lowtide.api.variables import check_stand_in

            check_stand_in(name, given, description[1], self._contents(name))

    def _contents(self, name: str) -> Type | None:
        return self.variables.get(name) or interface.contents_of(self.descriptions[name])

    def obstacle(self, name: str) -> str:
        kind, why, *_ = self.descriptions[name]
        return str(why) if kind == "opaque" else "it is a variable"

    def ir(self, name: str) -> str:
        from lowtide.llvm.printer import print_function

        found = []

        def show(module: ir.Module) -> None:
            found.append(print_function(_definition(module, name)))

        compile_inputs(self._inputs, self._options._replace(emit="llvm"), on_linked=prepare, on_optimised=show)
        return found[0]

    def assembly(self, name: str) -> str:
        labels = []

        def find(module: ir.Module) -> None:
            labels.append(re.escape(quote(_definition(module, name).name)))

        options = self._options._replace(emit="asm")
        text = compile_inputs(self._inputs, options, on_linked=prepare, on_optimised=find)[0].decode(errors="replace")
        [code] = re.findall(rf"(?ms)^{labels[0]}:\n.*?(?=^\t\.size {labels[0]},)", text)
        return re.sub(r"(?m)^(\t\.(cfi_|loc |file )|\.LF).*\n", "", code)


def _definition(module: ir.Module, name: str) -> ir.Function:
    symbol = module.symbols[name]
    function = symbol.target if isinstance(symbol, ir.Alias) else symbol
    if not isinstance(function, ir.Function):
        raise ArgumentError(f"'{name}' is not a function")
    return function


class Function(Native):
    """A compiled function. Its code stays in memory for as long as it, or its `ctypes` pointer, is kept."""

    # Calling an instance calls what its `__call__` slot holds, with no Python code in between.
    __slots__ = ("__call__", "__weakref__", "_program", "name")
    __call__: Callable[..., Any]

    def __init__(self, program: _Program, name: str) -> None:
        self._program = program
        self.name = name
        self.address = program.image.addresses[name]
        self._signature, self._throws = program.signature(name), program.throws
        self.__call__ = partial(_first_call, weakref.ref(self), program, name)

    def __repr__(self) -> str:
        return f"<lowtide.Function {self.name}{self._signature or ''}>"

    @property
    def ctypes(self) -> Any:
        """A ctypes function pointer, such as `scipy.LowLevelCallable` takes. Calls through it are not checked."""
        signature = _known_signature(self._program, self.name)
        all_types = signature.result, *signature.parameters
        if signature.convention == "tail" or (signature.convention != "c" and any(map(is_aggregate, all_types))):
            raise ArgumentError(f"'{self.name}' does not follow C's convention, which is all that ctypes knows")
        if any(isinstance(type_, FixedArray) for type_ in all_types):
            raise ArgumentError(f"'{self.name}' passes an array by value, which ctypes cannot")
        prototype = ctypes.CFUNCTYPE if self._program.release_gil else ctypes.PYFUNCTYPE
        pointer: Any = prototype(*map(ctypes_type, all_types))(self.address)
        pointer.owner = self._program
        return pointer

    def ir(self) -> Listing:
        """Its LLVM IR, after optimisation. This compiles the module again."""
        return Listing(self._program.ir(self.name))

    def assembly(self) -> Listing:
        """Its instructions. This compiles the module again."""
        return Listing(self._program.assembly(self.name))


def _known_signature(program: _Program, name: str) -> Signature:
    signature = program.signature(name)
    if signature is None:
        raise ArgumentError(f"'{name}' can be called only through its `address`: {program.obstacle(name)}")
    return signature


def _first_call(owner: Callable[[], Function | None], program: _Program, name: str, *arguments: object) -> Any:
    """An entry is compiled only once it is needed, and the builder that makes it is imported only then."""
    from lowtide.api.calls import Caller

    signature, address = _known_signature(program, name), program.image.addresses[name]
    call = Caller(name, address, signature, program.release_gil, program.throws, program).quickest()
    if (function := owner()) is not None:
        function.__call__ = call
    return call(*arguments)


class Library:
    """Its attributes, which are also its items, are a module's functions, and its variables as ctypes objects."""

    def __init__(self, program: _Program) -> None:
        self.__program = program

    def __repr__(self) -> str:
        return f"<lowtide.Library: {', '.join(self.__program.names)}>"

    def __dir__(self) -> list[str]:
        return list(self.__program.names)

    def __iter__(self) -> Iterator[str]:
        return iter(self.__program.names)

    def __contains__(self, name: str) -> bool:
        return name in self.__program.names

    def __getattr__(self, name: str) -> Any:
        if name == "_Library__program":  # while it is being copied
            raise AttributeError(name)
        return self[name]

    def __setattr__(self, name: str, value: object) -> None:
        if name != "_Library__program":
            raise ArgumentError(f"a library cannot be assigned to: for a variable, set `{name}.value`")
        vars(self)[name] = value

    def __getitem__(self, name: str) -> Any:
        program, known = self.__program, vars(self)
        if name in known:
            return known[name]
        if name not in self:
            from difflib import get_close_matches

            likely = get_close_matches(str(name), dir(self), 1)
            raise UnknownName(f"this library exports no {name!r}" + "".join(f": did you mean '{x}'?" for x in likely))
        if name in program.entries:
            return program.entries[name]()
        is_variable = program.descriptions[name][0] == "variable"
        return known.setdefault(name, program.variable(name) if is_variable else Function(program, name))
