"""Describe each symbol's type to Python, as plain data that a cache can hold.

An IR pointer names no element type, so its uses stand in for one. If every access through a parameter has one type,
a buffer must have that type; if any is a store, the buffer must be writable.
"""

from typing import Any, Final

from lowtide.ir import types as ir
from lowtide.ir.attributes import Parameter
from lowtide.ir.module import Function, Module
from lowtide.ir.symbols import Alias, Symbol, Variable
from lowtide.jit.pointer_uses import Use

# A description is one of these lists, where `only_read` has a bool for each word of a function's arguments:
#     ["function", result, parameters, convention, only_read]
#     ["opaque", why it cannot be called, only_read]
#     ["variable", size, is constant, type]
Description = list[Any]

_INTEGERS: Final = ("i8", "i16", "i32", "i64", "i128")
_SCALARS: Final = (*_INTEGERS, "i1", "float", "double", "ptr")


class _Unsupported(Exception):
    pass


def describe(module: Module, uses: dict[str, list[Use]]) -> dict[str, Description]:
    return {name: _describe_symbol(symbol, uses) for name, symbol in module.symbols.items() if not symbol.is_local}


def _describe_symbol(symbol: Symbol, uses: dict[str, list[Use]]) -> Description:
    if isinstance(symbol, Alias):
        if symbol.indirect or symbol.offset:
            return ["opaque", "its type is not known", []]
        symbol = symbol.target
    if isinstance(symbol, Variable):
        return ["variable", symbol.size, symbol.constant, _describe_contents(symbol)]
    assert isinstance(symbol, Function)
    words = uses.get(symbol.name, [])
    only_read = [word.is_only_read for word in words]
    try:
        return ["function", *_describe_signature(symbol, words), only_read]
    except _Unsupported as why:
        return ["opaque", str(why), only_read]


def _describe_signature(function: Function, words: list[Use]) -> list[object]:
    signature = function.signature
    if function.place is None and not function.is_defined:  # a call in Cmm named it, or one that Lowtide itself made
        raise _Unsupported("no source declares its type")
    if any("nest" in parameter.attributes for parameter in signature.parameters):
        raise _Unsupported("it takes a static chain")
    if signature.variadic or signature.convention not in ("ccc", "tailcc"):
        raise _Unsupported("it is variadic" if signature.variadic else f"its convention is {signature.convention}")
    result = None if signature.result.type is ir.VOID else _describe_parameter(signature.result)
    parameters = list(map(_describe_parameter, signature.parameters))
    leaf = 0
    for index, parameter in enumerate(signature.parameters):
        if parameter.type is ir.PTR and words:
            parameters[index] = ["pointer", words[leaf].element, words[leaf].is_written]
        leaf += parameter.type.leaf_count
    return [result, parameters, "tail" if signature.convention == "tailcc" else "ir"]


def _describe_contents(variable: Variable) -> object:
    """The type of a scalar, or of an array of them. Anything else is just bytes."""
    type_ = variable.declared_type
    scalar = type_.element if isinstance(type_, ir.ArrayType) else type_
    if type_ is None or scalar is None or scalar.name not in _SCALARS or not 0 < variable.size < 1 << 31:
        return None
    return _describe_type(type_)


def _describe_parameter(parameter: Parameter) -> object:
    for attribute in ("byval", "sret", "inreg"):
        if attribute in parameter.attributes:
            raise _Unsupported(f"it has a parameter that is '{attribute}'")
    for attribute in ("signext", "zeroext"):
        if attribute in parameter.attributes and parameter.type.name in _INTEGERS:
            return f"{parameter.type} {attribute}"
    return _describe_type(parameter.type)


def _describe_type(type_: ir.Type) -> object:
    if isinstance(type_, ir.StructType) and type_.fields and not type_.packed:
        return ["struct", *map(_describe_type, type_.fields)]
    if isinstance(type_, ir.ArrayType) and type_.count:
        return ["array", _describe_type(type_.element), type_.count]
    if type_.name not in _SCALARS:
        raise _Unsupported(f"Python has nothing for its {type_}")
    return type_.name
