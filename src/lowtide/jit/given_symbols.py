"""Check each value in the `symbols` of `jit` against its declaration, and find its address."""

import ctypes
from collections.abc import Mapping
from numbers import Integral
from typing import Any

from lowtide.builder.types import FixedArray, Float, Integer, Pointer
from lowtide.jit.buffers import buffer_address, check_elements
from lowtide.jit.conversions import CTYPES_FUNCTION, check_agreement, pointer_address
from lowtide.jit.failures import ArgumentError
from lowtide.jit.loader.process import PAGE_SIZE
from lowtide.jit.native import Native
from lowtide.jit.program import Program
from lowtide.jit.shadows import shadow_of


def supply(program: Program, symbols: Mapping[str, object]) -> None:
    if not isinstance(symbols, Mapping):
        raise ArgumentError(f"`symbols` must be a dict by name, not {type(symbols).__name__}")
    for name, value in symbols.items():
        program.owners.append(value)
        is_python_function = callable(value) and not isinstance(value, (Native, CTYPES_FUNCTION))
        if program.mentions(name) or not is_python_function:  # a callback needs a declaration
            program.given[name] = _address(program, name, value)


def _address(program: Program, name: str, value: Any) -> int:
    if isinstance(value, Integral) and 0 <= int(value) < 1 << 64:
        return _number(program, name, int(value))
    if isinstance(value, (CTYPES_FUNCTION, ctypes.c_void_p)):
        return pointer_address(value)
    if callable(value):
        return _function(program, name, value)
    try:
        view = memoryview(value)
    except (TypeError, ValueError):
        view = None
    if view is None or not view.c_contiguous or isinstance(value, Integral):
        raise ArgumentError(f"the symbol '{name}' must be an address, a function or a contiguous buffer")
    if program.mentions(name):
        _check_buffer(program, name, view)
    program.owners.append(view)  # which keeps the buffer from being moved
    return shadow_of(view).address if isinstance(view.obj, bytes) else buffer_address(view)


def _number(program: Program, name: str, address: int) -> int:
    if address < PAGE_SIZE and program.is_variable(name):
        raise ArgumentError(
            f"the symbol '{name}' is a variable, and {address} is no address: give a buffer that holds its value"
        )
    if 0 < address < PAGE_SIZE and program.mentions(name):  # zero will do for a function that is never called
        raise ArgumentError(f"the symbol '{name}' is a function, and {address} is no address")
    return address


def _function(program: Program, name: str, function: Any) -> int:
    if not isinstance(function, Native):
        from lowtide.jit.calls import Callback

        signature = program.known_signature(name, f"a Python function cannot stand for '{name}'")
        function = Callback(function, signature, f"'{name}'")
        program.owners.append(function)
    elif (declared := program.signature(name)) is not None:
        check_agreement(function, declared, f"the symbol '{name}'")
    program.throws |= function._throws
    return int(function.address)


def _check_buffer(program: Program, name: str, view: memoryview) -> None:
    what = f"the symbol '{name}'"
    if not program.is_variable(name):
        raise ArgumentError(f"{what} is a function, which a buffer cannot stand for")
    size, is_constant, type_ = program.variable(name)
    if view.nbytes < size:
        raise ArgumentError(f"{what} needs {size} bytes, and this buffer has {view.nbytes}")
    if view.readonly and not is_constant:
        raise ArgumentError(f"{what} is not constant, and this buffer is read-only")
    while isinstance(type_, FixedArray):
        type_ = type_.element
    if isinstance(type_, (Integer, Float)) and 1 < type_.size <= 8 and view.itemsize > 1:
        check_elements(type_, Pointer(type_), view, what)
