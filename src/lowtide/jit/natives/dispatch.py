"""Define `lowtide.native`: a Python function that is compiled for each set of types that it is called with.

A call goes to a chain of entries, the newest first, each of which takes the classes and dtypes that it was made
for and hands anything else on. Python is at the end of the chain. It fills in keywords and defaults, compiles what is
missing, and adds an entry.
"""

import functools
import inspect
import types
import weakref
from collections.abc import Callable, Sequence
from typing import Any, Final, Generic, ParamSpec, TypeVar, overload

from lowtide.builder.compiling import Listing
from lowtide.builder.python.kinds import Kind
from lowtide.builder.python.program import Translation
from lowtide.builder.python.source import Source, Translated
from lowtide.jit.calls import Caller, make_builtin
from lowtide.jit.frames import frame_type
from lowtide.jit.library import NativeFunction
from lowtide.jit.loading import jit
from lowtide.jit.natives.arguments import argument_kinds, pattern_of, with_arrays
from lowtide.jit.natives.plans import Plan, has_plan
from lowtide.jit.trampolines import native_entry
from lowtide.jit.traps.causes import RAISES
from lowtide.support.gc_pause import COLLECTOR_PAUSE
from lowtide.support.locks import ReentrantLock

_P = ParamSpec("_P")
_R = TypeVar("_R")

_MOST_ENTRIES: Final = 32  # in one chain; further patterns of arguments are converted in Python


class _Version(Caller):
    """The code for one set of kinds. To call this object is to convert the arguments in Python."""

    def __init__(self, source: Source, kinds: Sequence[Kind], release_gil: bool) -> None:
        with COLLECTOR_PAUSE:
            translation = Translation(source, kinds, frame_type)
            library = jit([translation.module, *translation.other_modules], release_gil=release_gil)
        self.function: NativeFunction = library[translation.name]
        self.constants, self.result = translation.constants, translation.result
        self.has_plan = has_plan(translation.signature)
        callees = translation.compiled_callees
        is_checked = all(body.has_checks for body in translation.module._unit.bodies.values())
        self._cannot_trap = is_checked and not (callees or translation.other_modules)
        throws = any(each._throws for each in (self.function, *callees))
        address = self.function._program.image.addresses[translation.name]  # its `address` would prepare for bare calls
        super().__init__(source.name, address, translation.signature, release_gil, throws, callees)
        RAISES.update(translation.exception_makers)
        weakref.finalize(self, _forget_raises, list(translation.exception_makers)).atexit = False

    def _frame_taker(self) -> tuple[int, object]:
        return self._address, None

    def entry(self, samples: Sequence[object], fallback: Callable[..., Any]) -> Callable[..., Any]:
        """An entry for arguments that are like these samples, for as long as the constants hold."""
        plan = Plan(self._address, self._signature, self._release_gil, self._cannot_trap, samples)
        image = native_entry(self._throws)
        constants = tuple(self.constants.items.values()), tuple(self.constants.attributes.values())
        return make_builtin(self._name, image, plan.data, fallback, *constants, plan, self)


def _forget_raises(kinds: list[int]) -> None:
    for kind in kinds:
        del RAISES[kind]


class NativeCallable(Translated, Generic[_P, _R]):
    """What `native` makes of a function. `__wrapped__` is the function itself."""

    # Calling an instance calls what its `__call__` slot holds, with no Python code in between.
    __slots__ = ("__call__", "__dict__", "__weakref__")
    __call__: Callable[_P, _R]
    __wrapped__: Callable[_P, _R]
    __qualname__: str

    def __init__(self, function: Callable[_P, _R], source: Source, release_gil: bool) -> None:
        functools.update_wrapper(self, function)
        self._source = source
        self._release_gil = release_gil
        self._lock = ReentrantLock()
        self._reset()

    def _reset(self) -> None:
        self._versions: dict[tuple[Kind, ...], _Version] = {}
        self._entries: dict[object, Callable[..., Any]] = {}  # by the version, and the pattern of the arguments
        self._set_chain(self._end_of_chain)

    def _set_chain(self, chain: Callable[..., Any]) -> None:
        self._chain = chain
        # An entry would take a keyword-only argument by position.
        self.__call__ = self._bind_and_call if self._source.code.co_kwonlyargcount else chain

    def __repr__(self) -> str:
        return f"<native function {self.__qualname__}>"

    def __reduce__(self) -> str:
        """Pickle by name, as a function does."""
        return self.__qualname__

    def __get__(self, instance: object, owner: object = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def ir(self, /, *arguments: _P.args, **keywords: _P.kwargs) -> Listing:
        """The optimised IR of the version for these arguments."""
        return self._version(self._bind(*arguments, **keywords)).function.ir()

    def assembly(self, /, *arguments: _P.args, **keywords: _P.kwargs) -> Listing:
        """The instructions of the version for these arguments."""
        return self._version(self._bind(*arguments, **keywords)).function.assembly()

    @functools.cached_property
    def _bind(self) -> Callable[..., tuple[Any, ...]]:
        """A function with the same parameters, which gives them as a tuple. It is far quicker than `inspect`."""
        source, scope = self._source, dict[str, Any]()
        bare = [x.replace(annotation=x.empty, default=x.empty) for x in source.signature.parameters.values()]
        exec(f"def bind{inspect.Signature(bare)}: return ({''.join(f'{x}, ' for x in source.parameters)})", scope)
        bind: types.FunctionType = scope["bind"]
        bind.__qualname__ = self.__qualname__
        bind.__defaults__, bind.__kwdefaults__ = source.function.__defaults__, source.function.__kwdefaults__
        return bind

    def _bind_and_call(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self._chain(*self._bind(*arguments, **keywords))

    def _end_of_chain(self, /, *arguments: Any, **keywords: Any) -> Any:
        if keywords or len(arguments) != len(self._source.parameters):
            return self._bind_and_call(*arguments, **keywords)
        with self._lock:
            version = self._version(arguments)
            call = self._entry(version, arguments) if version.has_plan else version
        result = call(*arguments)
        return (
            result if version.has_plan else with_arrays(result, version.result, [*arguments, *version.constants.arrays])
        )

    def _version(self, arguments: Sequence[object]) -> _Version:
        kinds = argument_kinds(self._source, arguments)
        with self._lock:
            if kinds in self._versions and not self._versions[kinds].constants.are_current():
                self._reset()
            if kinds not in self._versions:
                self._versions[kinds] = _Version(self._source, kinds, self._release_gil)
            return self._versions[kinds]

    def _entry(self, version: _Version, arguments: tuple[object, ...]) -> Callable[..., Any]:
        """Give an entry for these arguments that falls back on their conversion in Python. If it is new, chain one."""
        key = version, pattern_of(arguments)
        if key not in self._entries:
            if len(self._entries) == _MOST_ENTRIES:
                return version
            version.check(arguments)
            self._entries[key] = version.entry(arguments, version)
            self._set_chain(version.entry(arguments, self._chain))
        return self._entries[key]


@overload
def native(function: Callable[_P, _R], /) -> NativeCallable[_P, _R]: ...


@overload
def native(
    *, checks: bool = True, reassociate: bool = False, release_gil: bool = False
) -> Callable[[Callable[_P, _R]], NativeCallable[_P, _R]]: ...


def native(
    function: Callable[_P, _R] | None = None,
    /,
    *,
    checks: bool = True,
    reassociate: bool = False,
    release_gil: bool = False,
) -> NativeCallable[_P, _R] | Callable[[Callable[_P, _R]], NativeCallable[_P, _R]]:
    """Decorate a Python function of numbers, tuples and arrays, so that it is compiled when it is first called.

    `checks` is whether indices are checked. `reassociate` lets float sums and products be reordered and fused, and
    `release_gil` lets other Python threads run during each call.
    """

    def decorate(function: Callable[_P, _R]) -> NativeCallable[_P, _R]:
        return NativeCallable(function, Source(function, bool(checks), bool(reassociate)), bool(release_gil))

    return decorate if function is None else decorate(function)
