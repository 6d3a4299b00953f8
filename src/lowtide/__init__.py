"""Lowtide: an optimising native-code back end.

Every command imports this package, so each part of the API is imported only when it is first used.
"""

from typing import TYPE_CHECKING

from lowtide.errors import Error
from lowtide.exports import export_lazily
from lowtide.version import VERSION as __version__

if TYPE_CHECKING:
    from lowtide.api.builder import Block, Builder
    from lowtide.api.compiling import compile
    from lowtide.api.failures import Failure, Thrown
    from lowtide.api.jit import jit
    from lowtide.api.library import Function, Library
    from lowtide.api.module import Module
    from lowtide.api.types import (
        Array,
        Const,
        Pointer,
        Signature,
        Struct,
        Type,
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
    from lowtide.api.values import Value, Variable

__all__ = [
    "jit", "compile", "Library", "Function", "Error", "Failure", "Thrown", "__version__",
    "Module", "Builder", "Block", "Value", "Variable",
    "Type", "Array", "Const", "Pointer", "Signature", "Struct",
    "boolean", "i8", "i16", "i32", "i64", "i128", "u8", "u16", "u32", "u64", "u128", "f32", "f64", "ptr",
]  # fmt: skip

export_lazily(
    globals(),
    {
        "jit": "jit",
        "library": "Library Function",
        "compiling": "compile",
        "failures": "Failure Thrown",
        "module": "Module",
        "builder": "Builder Block",
        "values": "Value Variable",
        "types": "Type Array Const Pointer Signature Struct boolean "
        "i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 ptr",
    },
)
