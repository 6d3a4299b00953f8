"""Run source text as a notebook's cell does, and compare its native functions with the same in CPython."""

import cmath
import copy
import itertools
import linecache
import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy

import lowtide

_CELLS = itertools.count()


def run_cell(text: str, names: dict[str, Any] | None = None) -> dict[str, Any]:
    file = f"<cell {next(_CELLS)}>"
    linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
    names = {"np": numpy, "math": math, "cmath": cmath, "native": lowtide.native} if names is None else names
    exec(compile(text, file, "exec"), names)
    return names


def plain(value: Any) -> Any:
    """A form in which results compare equal if they are the same numbers, with NaNs and the signs of zeros."""
    if isinstance(value, (numpy.ndarray, numpy.generic)):
        value = value.tolist()
    if isinstance(value, (tuple, list)):
        return [plain(each) for each in value]
    if isinstance(value, complex):
        return [plain(value.real + 0.0), plain(value.imag + 0.0)]
    if isinstance(value, float) and (value != value or (value == 0 and math.copysign(1, value) < 0)):
        return repr(value)
    return value


def outcome(function: Callable[..., Any], *arguments: Any) -> Any:
    """A call's result, or the built-in class of its exception, with what it leaves in its arguments."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            result = function(*arguments)
        except (ArithmeticError, AssertionError, IndexError, NameError, ValueError) as error:
            result = next(each for each in type(error).__mro__ if each.__module__ == "builtins")
    return plain((result, arguments))


def _copied(value: Any) -> Any:
    """Copy an argument, and keep an array's strides."""
    if not isinstance(value, numpy.ndarray) or not isinstance(value.base, numpy.ndarray):
        return copy.deepcopy(value)
    base, offset = value.base.copy(), value.ctypes.data - value.base.ctypes.data
    return numpy.ndarray(value.shape, value.dtype, base, offset, value.strides)


def outcomes(function: Any, *arguments: Any) -> tuple[Any, Any]:
    """What a native function does, and what CPython does with its source."""
    native, python = (outcome(each, *map(_copied, arguments)) for each in (function, function.__wrapped__))
    return native, python


def check(function: Any, *arguments: Any) -> None:
    native, python = outcomes(function, *arguments)
    assert native == python, f"for {arguments}, {native} is not {python}"
