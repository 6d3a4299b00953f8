"""Lowtide: an optimising native-code back end.

Every command imports this package, so each part of the API is imported only when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from lowtide.collector import COLLECTOR_PAUSE
from lowtide.errors import Error
from lowtide.version import VERSION as __version__

if TYPE_CHECKING:
    from lowtide.api.builder import Builder
    from lowtide.api.calls import Thrown
    from lowtide.api.compiling import compile
    from lowtide.api.library import Function, Library, jit
    from lowtide.api.module import Module
    from lowtide.api.types import (
        Array,
        Const,
        Pointer,
        Signature,
        Struct,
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
    from lowtide.api.values import Value

__all__ = [
    "jit", "compile", "Library", "Function", "Error", "Thrown", "__version__",
    "Module", "Builder", "Value",
    "Array", "Const", "Pointer", "Signature", "Struct",
    "boolean", "i8", "i16", "i32", "i64", "i128", "u8", "u16", "u32", "u64", "u128", "f32", "f64", "ptr",
]  # fmt: skip

# The rest are in `types`.
_HOMES = {
    "jit": "library",
    "Library": "library",
    "Function": "library",
    "compile": "compiling",
    "Thrown": "calls",
    "Module": "module",
    "Builder": "builder",
    "Value": "values",
}

if not TYPE_CHECKING:  # a type checker that saw this would accept any misspelt name

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'lowtide' has no attribute '{name}'")
        with COLLECTOR_PAUSE:
            value = globals()[name] = getattr(import_module(f"lowtide.api.{_HOMES.get(name, 'types')}"), name)
        return value

    def __dir__() -> list[str]:
        return list(__all__)
