"""The library that `jit` gives, and its functions. To keep start-up short, each feature imports what only it needs."""

from _weakref import ref
from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NoReturn, Self

from lowtide.builder.compiling import Listing
from lowtide.jit.failures import ArgumentError, UnknownName
from lowtide.jit.native import Native
from lowtide.jit.program import Program
from lowtide.support.gc_pause import importing

if TYPE_CHECKING:
    from lowtide.builder.types import Signature
    from lowtide.jit.calls import Caller


class Uncopied:
    """A base for what cannot be pickled, and is its own copy, as Python's functions and modules are."""

    __slots__ = ()

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, _: object) -> Self:
        return self

    def __reduce__(self) -> NoReturn:
        raise ArgumentError("loaded code cannot be pickled: call `jit` in each process, perhaps with `cache`")


class Function(Uncopied):
    """A compiled function. Its code stays in memory for as long as it, or its `ctypes` pointer, is kept."""

    # Calling an instance calls what its `__call__` slot holds, with no Python code in between.
    __slots__ = ("__call__", "__weakref__", "_name", "_program", "_symbol")
    __call__: Callable[..., Any]

    def __init__(self, program: Program, name: str, symbol: str, call: Callable[..., Any]) -> None:
        self._program = program
        self._name = name
        self._symbol = symbol  # of its code
        self.__call__ = call

    @property
    def name(self) -> str:
        return self._name

    @property
    @abstractmethod
    def address(self) -> int: ...

    @property
    @abstractmethod
    def ctypes(self) -> Any:
        """A ctypes function pointer, such as `scipy.LowLevelCallable` takes. Its arguments are not checked."""

    def ir(self) -> Listing:
        """The function's IR, after optimisation. This compiles the module again."""
        from lowtide.jit.listings import optimised_ir

        return optimised_ir(self._program, self._symbol)

    def assembly(self) -> Listing:
        """The function's instructions."""
        from lowtide.jit.listings import assembly

        return assembly(self._program, self._symbol)


class NativeFunction(Function, Native):
    """A function that runs on the machine's own stack, and so has an address that C can call."""

    __slots__ = ()

    def __init__(self, program: Program, name: str) -> None:
        super().__init__(program, name, name, partial(_first_call, ref(self), program, name))

    def __repr__(self) -> str:
        return f"<lowtide.Function {self.name}{self._signature or ''}>"

    @property
    def address(self) -> int:
        from lowtide.jit.traps.process import before_bare_calls

        before_bare_calls(self._throws, self._program.image)
        return self._program.image.addresses[self._symbol]

    @property
    def ctypes(self) -> Any:
        from lowtide.jit.ctypes_views import function_pointer

        return function_pointer(self._program, self.name)

    @property
    def _signature(self) -> "Signature | None":
        return self._program.signature(self._symbol)

    @property
    def _throws(self) -> bool:
        return self._program.throws


@cache
def _caller_class() -> "type[Caller]":
    with importing():
        from lowtide.jit.calls import Caller
    return Caller


def entry_of(program: Program, name: str) -> Callable[..., Any]:
    """Load what Python calls a function through."""
    address, signature = program.image.addresses[name], program.calling_signature(name)
    return _caller_class()(name, address, signature, program.release_gil, program.throws, program).with_entry()


def _first_call(
    owner: Callable[[], Function | None], program: Program, name: str, /, *arguments: object, **keywords: object
) -> Any:
    """Install a function's entry for later calls, and call it."""
    call = entry_of(program, name)
    if (function := owner()) is not None:
        function.__call__ = call
    return call(*arguments, **keywords)


class Library(Uncopied):
    """A loaded module. Its attributes and its items are its functions, and its variables as ctypes objects."""

    def __init__(self, program: Program) -> None:
        self.__program = program

    def __repr__(self) -> str:
        return f"<lowtide.Library: {', '.join(self.__program.names)}>"

    def __dir__(self) -> list[str]:
        return list(self.__program.names)

    def __iter__(self) -> Iterator[str]:
        return iter(self.__program.names)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name in self.__program.names

    def __getattr__(self, name: str) -> Any:
        return self[name]

    def __setattr__(self, name: str, value: object) -> None:
        if name != "_Library__program":
            raise ArgumentError(f"a library cannot be assigned to: for a variable, set `{name}.value`")
        vars(self)[name] = value

    def __getitem__(self, name: str) -> Any:
        program, known = self.__program, vars(self)
        if name not in self:
            from difflib import get_close_matches

            likely = get_close_matches(str(name), dir(self), 1)
            hint = f": did you mean '{likely[0]}'?" if likely else ""
            raise UnknownName(f"this library exports no {name!r}" + hint)
        if name in known:
            return known[name]
        if name in program.exports:
            export = program.exports[name](program)
            return known.setdefault(name, export) if isinstance(export, Function) else export
        if program.is_variable(name):
            from lowtide.jit.ctypes_views import variable

            return known.setdefault(name, variable(program, name))
        return known.setdefault(name, NativeFunction(program, name))
