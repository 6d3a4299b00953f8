"""Lowtide: an optimising native-code back end.

Every command imports this package, so each part of the API is imported only when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from lowtide.support.errors import Error
from lowtide.support.exports import export_lazily
from lowtide.support.version import VERSION as __version__

if TYPE_CHECKING:
    from lowtide.builder.array_types import Packed
    from lowtide.builder.arrays import NDArray
    from lowtide.builder.builder import Builder
    from lowtide.builder.compiling import compile
    from lowtide.builder.complex_numbers import complex64, complex128
    from lowtide.builder.module import Module
    from lowtide.builder.python.markers import parallel_range
    from lowtide.builder.statements import Block
    from lowtide.builder.types import (
        Array,
        Const,
        Pointer,
        Signature,
        Struct,
        Type,
        Union,
        Vector,
        boolean,
        f32,
        f64,
        i8,
        i16,
        i32,
        i64,
        i128,
        ptr,
        u8,
        u16,
        u32,
        u64,
        u128,
    )
    from lowtide.builder.values import Value, Variable
    from lowtide.jit.failures import Failure, Thrown
    from lowtide.jit.library import Function, Library
    from lowtide.jit.loading import jit
    from lowtide.jit.natives.dispatch import native
    from lowtide.jit.sessions.session import Session

__all__ = [
    "jit", "compile", "Session", "Library", "Function", "Error", "Failure", "Thrown", "__version__",
    "native", "parallel_range",
    "Module", "Builder", "Block", "Value", "Variable",
    "Type", "Array", "Const", "Pointer", "Signature", "Struct", "Union", "Vector", "NDArray", "Packed",
    "boolean", "i8", "i16", "i32", "i64", "i128", "u8", "u16", "u32", "u64", "u128", "f32", "f64", "ptr",
    "complex64", "complex128",
]  # fmt: skip

# `jit` names both a function and a package. Python binds a package's name only when it first imports it.
import_module("lowtide.jit")
del globals()["jit"]

export_lazily(
    globals(),
    {
        "jit.natives.dispatch": "native",
        "builder.python.markers": "parallel_range",
        "jit.loading": "jit",
        "jit.sessions.session": "Session",
        "jit.library": "Library Function",
        "builder.compiling": "compile",
        "jit.failures": "Failure Thrown",
        "builder.module": "Module",
        "builder.arrays": "NDArray",
        "builder.array_types": "Packed",
        "builder.complex_numbers": "complex64 complex128",
        "builder.builder": "Builder",
        "builder.statements": "Block",
        "builder.values": "Value Variable",
        "builder.types": "Type Array Const Pointer Signature Struct Union Vector boolean "
        "i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 ptr",
    },
)
