"""Compile and load the sources of one call of `jit`, and answer questions about their symbols."""

from collections.abc import Callable, Collection, Iterable, Sequence
from ctypes import CDLL
from typing import TYPE_CHECKING, Final

from lowtide.builder.compiling import BuiltModule
from lowtide.builder.failed_checks import CHECK_FAILED
from lowtide.builder.hooks import PRINT
from lowtide.codegen.transcript import Transcript
from lowtide.driver.compilation import Options, compile_inputs
from lowtide.driver.sources import Source
from lowtide.ir.module import Function, Module
from lowtide.ir.symbols import Alias
from lowtide.jit import host
from lowtide.jit.failures import ArgumentError
from lowtide.jit.hooks import HOOKS
from lowtide.jit.interface import Description, describe
from lowtide.jit.loader.allocators import check_allocator_is_private
from lowtide.jit.loader.image import Image
from lowtide.jit.loader.pages import Allocator, Pages
from lowtide.jit.loader.prepare import prepare
from lowtide.jit.loader.process import Resolver, SymbolError
from lowtide.jit.pointer_uses import Use, argument_uses
from lowtide.jit.traps import code_map
from lowtide.targets import for_cpu

if TYPE_CHECKING:
    from lowtide.builder.types import Signature, Type

_SIGNS_OF_THROWING: Final = ("__cxa_throw", "__cxa_rethrow", "__gxx_personality", "_Z")

Exports = dict[str, Callable[["Program"], object]]  # each gives an attribute of the library


def may_throw(imports: Iterable[str]) -> bool:
    return any(name.startswith(_SIGNS_OF_THROWING) for name in imports)


class Program:
    """The code and types that a library and its functions share. It refers to none, so it goes with the last."""

    image: Image

    def __init__(
        self, inputs: list[Source], modules: Sequence[BuiltModule], options: Options, release_gil: bool
    ) -> None:
        self.inputs = inputs
        self.sources = inputs  # as the user gave them, for errors
        self.options = options
        self.release_gil = release_gil
        self.throws = False
        self.given: dict[str, int] = {}  # addresses, for what the sources leave undefined
        self.given_names: Collection[str] = ()  # those that the user gives, which the compiler must know
        self.owners: list[object] = []  # of those addresses
        self.c_entries: dict[str, Image] = {}  # the code behind each function's `ctypes`
        self.names: dict[str, None] = {}  # that the library has
        self.exports: Exports = {}  # those among them whose code has a collector
        self.transcripts: dict[str, Transcript] = {}  # of its functions, unless the code came from a cache
        self._descriptions: dict[str, Description] = {}
        self.signatures: dict[str, Signature] = {}  # the builder's, which say more than IR can
        self.variables: dict[str, Type] = {}
        for module in modules:
            signatures, variables = module._types()
            self.signatures |= signatures
            self.variables |= variables

    def compile(self, cache: str | None) -> bytes:
        if cache is None:
            data, self._descriptions = self._compile()
        else:
            from lowtide.jit.cache import cached, identify

            target = for_cpu(host.host(), self.options.cpu)
            options = target.triple, sorted(target.features), self.options.level, sorted(self.given_names)
            data, self._descriptions = cached(cache, [options, identify(self.inputs)], self._compile)
        return data

    def _compile(self) -> tuple[bytes, dict[str, Description]]:
        descriptions: dict[str, Description] = {}
        uses: dict[str, list[Use]] = {}
        aliases: dict[str, str] = {}
        kept: dict[str, Transcript] = {}

        def on_linked(module: Module) -> None:
            self.prepare(module)
            uses.update(argument_uses(module))

        def on_optimised(module: Module) -> None:
            descriptions.update(describe(module, uses))
            aliases.update({name: x.target.name for name, x in module.symbols.items() if isinstance(x, Alias)})

        data, _ = compile_inputs(
            self.inputs, self.options, on_linked=on_linked, on_optimised=on_optimised, transcripts=kept
        )
        self.transcripts = kept | {name: kept[target] for name, target in aliases.items() if target in kept}
        return data, descriptions

    def prepare(self, module: Module) -> None:
        for default in map(module.symbols.get, (CHECK_FAILED, PRINT)):
            if isinstance(default, Function) and default.is_interposable:  # the builder's, for object files
                default.graph, default.linkage = None, "external"
        if not host.loading(host.host()).traps_on_division:
            from lowtide.jit.traps.divisions import check_divisions

            check_divisions(module)
        prepare(module, self.given_names)

    def load(self, data: bytes, libraries: Sequence[CDLL], perf_map: bool, allocate: Allocator = Pages) -> None:
        """Map and link the code. Its constructors have yet to run."""
        try:
            self._load(data, libraries, perf_map, allocate)
        except SymbolError as error:
            from lowtide.jit.undefined import located

            raise located(error, self.sources) from None

    def _load(self, data: bytes, libraries: Sequence[CDLL], perf_map: bool, allocate: Allocator) -> None:
        for name, find in HOOKS.items():
            if name not in self.given and self.mentions(name):
                self.given[name] = find()
        resolver = Resolver(self.given, libraries)
        image = self.image = Image(data, host.loading(host.host()), resolver, self.owners, allocate)
        check_allocator_is_private(image.addresses, (name for name in image.imports if name not in self.given))
        code_map.add(image)
        self.throws |= may_throw(image.imports)
        self.throws |= any(hasattr(library, "__cxa_throw") for library in libraries)
        self.names = dict.fromkeys(image.addresses)
        if perf_map:
            image.write_perf_map()

    def start(self) -> None:
        self.image.start(self._call_constructor)

    def _call_constructor(self, address: int) -> None:
        from lowtide.jit.calls import call_constructor

        call_constructor(address, self.throws)

    # Symbols. Their types are made only when they are wanted, since that takes imports.

    def declared(self) -> Iterable[str]:
        """The names of all its symbols that are not private, whether or not it defines them."""
        return self._descriptions

    def mentions(self, name: str) -> bool:
        return name in self._descriptions

    def is_variable(self, name: str) -> bool:
        return self.mentions(name) and self._descriptions[name][0] == "variable"

    def variable(self, name: str) -> "tuple[int, bool, Type | None]":
        """A variable's size, whether it is constant, and its type if that is known."""
        from lowtide.jit.ir_types import contents_of

        _, size, is_constant, _ = description = self._descriptions[name]
        return size, is_constant, self.variables.get(name) or contents_of(description)

    def signature(self, name: str) -> "Signature | None":
        from lowtide.jit.ir_types import signature_of

        description = self._descriptions.get(name, [""])
        return self.signatures.get(name) or (signature_of(description) if description[0] == "function" else None)

    def calling_signature(self, name: str) -> "Signature":
        """The signature with which Python calls a function, which also says what it only reads."""
        from lowtide.jit.ir_types import with_read_pointers

        signature = self.known_signature(name, f"'{name}' can be called only through its `address`")
        return with_read_pointers(signature, self._descriptions[name])

    def known_signature(self, name: str, otherwise: str) -> "Signature":
        """A function's signature. If it has none, the error opens with `otherwise`, which says what cannot be done."""
        signature = self.signature(name)
        if signature is None:
            why = "it is a variable" if self.is_variable(name) else self._descriptions[name][1]
            raise ArgumentError(f"{otherwise}: {why}")
        return signature
