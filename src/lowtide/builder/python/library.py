"""Translate a call of one of Python's or NumPy's own functions."""

import cmath
import inspect
import math
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, Final

from lowtide.builder.builder import Builder
from lowtide.builder.mistakes import counted
from lowtide.builder.python import objects
from lowtide.builder.python.built_ins import BUILT_IN, Function
from lowtide.builder.python.items import Group, Item, is_constant_number
from lowtide.builder.python.kinds import Known
from lowtide.builder.python.markers import parallel_range
from lowtide.builder.python.math_module import MATH
from lowtide.builder.python.numpy_scalars import NUMPY, construct, with_origins_known
from lowtide.support.errors import InputError

_PYTHONS: Final = BUILT_IN | MATH
_FOLDED: Final = frozenset([*_PYTHONS, ord, *filter(callable, [*vars(math).values(), *vars(cmath).values()])])
_ALLOCATORS: Final = ("zeros", "ones", "empty", "full", "array", "arange", "linspace", "copy")


def call(b: Builder, callee: Known, arguments: list[Item], keywords: dict[str, Item]) -> Item:
    function: Any = callee.value
    name = getattr(callee.value, "__name__", None)
    if not (isinstance(callee.value, Hashable) and isinstance(name, str)):
        raise InputError(f"{callee} cannot be called from a native function")
    if not keywords and (result := _computed_now(function, arguments)) is not None:
        return result
    found = _find(function)
    if found is None:
        raise InputError(f"{callee} cannot be called from a native function{_advice(function)}")
    translation, signature = found
    for keyword in keywords:
        if keyword not in signature.parameters or signature.parameters[keyword].default is signature.empty:
            raise InputError(f"{callee} cannot take the keyword `{keyword}` in a native function")
    try:
        signature.bind(b, *arguments, **keywords)
    except TypeError:
        raise InputError(f"{callee} cannot take {counted(len(arguments), 'argument')} in a native function") from None
    if translation is NUMPY.get(name):
        return with_origins_known(partial(translation, **keywords), b, *arguments)
    return translation(b, *arguments, **keywords)


def _computed_now(function: Callable[..., Any], arguments: list[Item]) -> Item | None:
    """The result of a pure function of constants. If it has none, the code raises that, or is refused."""
    given = [each.value for each in arguments if isinstance(each, Known)]
    if len(given) < len(arguments):
        return None
    is_limits = any(function is getattr(objects.numpy(), name, None) for name in ("iinfo", "finfo"))
    is_pure = function in _FOLDED and function not in (print, pow)  # a power may be too large to compute
    if is_limits or (is_pure and all(isinstance(x, str) or is_constant_number(Known(x)) for x in given)):
        with suppress(ArithmeticError, TypeError, ValueError):
            result = function(*given)
            return Group(tuple(map(Known, result))) if isinstance(result, tuple) else Known(result)
    return None


@lru_cache(256)
def _find(function: Any) -> tuple[Function, inspect.Signature] | None:
    translation, name = _PYTHONS.get(function), function.__name__
    if (type_ := objects.number_type_named(function)) is not None:
        translation = partial(construct, type_)
    elif getattr(objects.numpy(), name, None) is function:
        translation = NUMPY.get(name)
    return None if translation is None else (translation, inspect.signature(translation))


def _advice(function: Any) -> str:
    if function is parallel_range:
        return ", except as all that a `for` loops over"
    if function in (range, enumerate, zip, reversed):
        return ", except as what a `for` loops over"
    if (getattr(function, "__module__", None) or "").startswith("numpy"):
        is_allocator = function.__name__.partition("_")[0] in _ALLOCATORS
        return ": make the array outside, and pass it" if is_allocator else ""
    return ": decorate it with `native`" if inspect.isfunction(function) else ""
