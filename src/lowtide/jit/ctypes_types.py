"""Translate the builder's types to those of ctypes."""

import ctypes
from functools import lru_cache
from typing import Any, Final

from lowtide.builder.array_types import Packed
from lowtide.builder.types import Compound, FixedArray, Float, Integer, Pointer, Type, Union, boolean, f32, f64
from lowtide.jit.failures import ArgumentError

_PLAIN: Final[dict[Type, Any]] = {f32: ctypes.c_float, f64: ctypes.c_double, boolean: ctypes.c_bool}


@lru_cache(256)
def ctypes_type(type_: Type | None) -> Any:
    """The ctypes type for one of the builder's. It is cached, since ctypes tells structs apart by identity."""
    if type_ is None:
        return None
    if isinstance(type_, Compound):
        fields = [(name, ctypes_type(field.type)) for name, field in type_._fields.items()]
        packing = {"_pack_": 1, "_layout_": "ms"} if isinstance(type_, Packed) else {}
        base = ctypes.Union if isinstance(type_, Union) else ctypes.Structure
        return type(str(type_), (base,), {**packing, "_fields_": fields})
    if isinstance(type_, FixedArray):
        return ctypes_type(type_.element) * type_.length
    if isinstance(type_, Integer):
        if type_.bits > 64:
            raise ArgumentError(f"ctypes has nothing for {type_}")
        return getattr(ctypes, f"c_uint{type_.bits}" if type_.signed is False else f"c_int{type_.bits}")
    if type(type_) is Pointer and isinstance(type_.element, (Integer, Float)) and type_.element.size <= 8:
        return ctypes.POINTER(ctypes_type(type_.element))
    return _PLAIN.get(type_, ctypes.c_void_p)
