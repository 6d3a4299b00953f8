"""Load the machine code that goes between Python and compiled functions, for each signature.

An *entry* is a built-in function of CPython's. It converts the usual arguments, calls, and converts the
result; at anything unusual it falls back, and hands its arguments to Python. An *invoker* then makes the
call from a frame: a struct of the callee, the arguments and the result. A *callback* goes the other way,
and fills in a frame for Python to read. A *C entry* has the function's own signature, and is what `ctypes` points at.

Each call goes through the guard: see Note [Leaving compiled code].
"""

from functools import cache, lru_cache
from typing import Final

from lowtide.builder import types
from lowtide.builder.array_types import Shaped
from lowtide.builder.types import Integer, Pointer, Signature, Span, Type
from lowtide.jit.buffers import letters_for, needs_writable_memory
from lowtide.jit.conversions import tuple_class
from lowtide.jit.frames import NONE, TARGET
from lowtide.jit.generated import generated, load
from lowtide.jit.loader.image import Image
from lowtide.jit.traps import code_map
from lowtide.jit.traps.process import guard_symbols

_MOST_SCALARS: Final = 64  # of an aggregate, since the entry has code for each


def has_entry(signature: Signature) -> bool:
    """Whether an entry can convert all that a function takes and gives."""

    def is_simple(type_: Type, is_result: bool) -> bool:
        if isinstance(type_, Shaped):
            return not is_result
        if types.is_aggregate(type_):
            members = types.members(type_) if type_._lowered.leaf_count <= _MOST_SCALARS else None
            return members is not None and all(is_simple(member, is_result) for _, member in members)
        return 0 < type_._lowered.bits <= 64

    result = signature.result
    return (result is None or is_simple(result, True)) and all(is_simple(x, False) for x in signature.parameters)


@lru_cache(256)
def entry(signature: Signature, release_gil: bool, catches: bool) -> Image:
    """The entry that all functions with one signature share. If it `catches`, what they throw is raised."""
    return _load_caller(_code("entry", signature, release_gil, catches))


@cache
def native_entry(catches: bool) -> Image:
    """The entry that all of `lowtide.native`'s functions share."""
    return _load_caller(generated("lowtide.jit.natives.entry_code", "entry", catches, key=catches))


@lru_cache(256)
def invoker(signature: Signature) -> Image:
    return _load_caller(_code("invoker", signature))


def c_entry(address: int, signature: Signature, release_gil: bool, catches: bool) -> Image:
    return _load_caller(_code("c_entry", signature, release_gil, catches), address)


def callback(signature: Signature, handler: object) -> Image:
    """Code that calls `handler` with the address of a frame."""
    return load(_code("callback", signature), {TARGET: id(handler), **guard_symbols()}, handler)


def _load_caller(data: bytes, target: int = 0) -> Image:
    """Load code that compiled code returns to. It counts as compiled code, for the sake of tail calls into C."""
    image = load(data, {TARGET: target, NONE: id(None), **guard_symbols()})
    code_map.add(image)
    return image


@lru_cache(256)
def _code(kind: str, signature: Signature, *options: bool) -> bytes:
    key = signature.convention, _describe(signature.result), list(map(_describe, signature.parameters)), options
    return generated("lowtide.jit.trampoline_code", kind, signature, *options, key=key)


def _describe(type_: Type | None) -> object:
    """All that a trampoline's code depends on in a type, as plain data."""
    if isinstance(type_, Shaped):
        return "shaped", type_.ndim, type_.order, type_._pointer.writable, letters_for(type_.element)
    if isinstance(type_, Span):
        return "span", type_.element.size, _describe(type_._pointer)
    if isinstance(type_, Pointer):
        return "pointer", letters_for(type_.element), needs_writable_memory(type_)
    if isinstance(type_, Integer):
        return type_.bits, type_.signed
    if type_ is not None and types.is_aggregate(type_):
        members = [_describe(member) for _, member in types.members(type_)]
        return type(type_).__name__, tuple_class(type_) is tuple, str(type_._lowered), members
    return "function" if isinstance(type_, Signature) else str(type_)
