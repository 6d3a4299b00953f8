"""What a module that was read from IR shows to Python: each symbol's type, as plain data that a cache can hold.

An IR pointer names no element type, so the function's body is asked instead. If every access through a
parameter has one type, a buffer must have that type; if any is a store, the buffer must be writable.
"""

from typing import Any, Final

from lowtide.ir import ops
from lowtide.ir import types as ir
from lowtide.ir.attributes import Parameter
from lowtide.ir.graph import Node
from lowtide.ir.module import Function, Module
from lowtide.ir.symbols import Alias, Symbol, Variable

# One of ["function", result, parameters, convention], ["variable", size, is constant, type] and ["opaque", why].
Description = list[Any]

_INTEGERS: Final = ("i8", "i16", "i32", "i64", "i128")
_SCALARS: Final = (*_INTEGERS, "i1", "float", "double", "ptr")
_ELEMENTS: Final = (ir.I16, ir.I32, ir.I64, ir.F32, ir.F64)  # bytes may be read from anything
_LOADS: Final = (ops.LOAD, ops.ORDERED_LOAD)
_STORES: Final = (ops.STORE, ops.ORDERED_STORE, ops.ATOMIC_UPDATE, ops.COMPARE_EXCHANGE)
_BULK_WRITES: Final = (ops.MEMCPY, ops.MEMMOVE, ops.MEMSET)


class _Unsupported(Exception):
    pass


def describe(module: Module) -> dict[str, Description]:
    return {name: _describe_symbol(symbol) for name, symbol in module.symbols.items() if not symbol.is_local}


def _describe_symbol(symbol: Symbol) -> Description:
    if isinstance(symbol, Alias):
        if symbol.indirect or symbol.offset:
            return ["opaque", "its type is not known"]
        symbol = symbol.target
    if not isinstance(symbol, Function):
        assert isinstance(symbol, Variable)
        return ["variable", symbol.size, symbol.constant, _describe_contents(symbol)]
    if symbol.place is None and not symbol.is_defined:  # a call in Cmm named it, or one that Lowtide itself made
        return ["opaque", "no source declares its type"]
    signature = symbol.signature
    try:
        if signature.variadic or signature.convention not in ("ccc", "tailcc"):
            raise _Unsupported("it is variadic" if signature.variadic else f"its convention is {signature.convention}")
        result = None if signature.result.type is ir.VOID else _describe_parameter(signature.result)
        parameters = list(map(_describe_parameter, signature.parameters))
    except _Unsupported as why:
        return ["opaque", str(why)]
    leaf = 0
    for index, parameter in enumerate(signature.parameters):
        if parameter.type is ir.PTR and symbol.graph is not None:
            parameters[index] = ["pointer", *_accesses(symbol.graph.params[leaf])]
        leaf += parameter.type.leaf_count
    return ["function", result, parameters, "tail" if signature.convention == "tailcc" else "ir"]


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


def _accesses(parameter: Node) -> tuple[str | None, bool]:
    """The one type that is accessed through a pointer, if there is just one, and whether it is ever written."""
    accessed: set[ir.Type] = set()
    written = False
    pending, seen = [parameter], {parameter}
    while pending:
        pointer = pending.pop()
        for user in pointer.uses:
            derived = [user] if user.op in (ops.PTRADD, ops.PHI, ops.SELECT, ops.FREEZE) else _receivers(user, pointer)
            pending += [node for node in derived if node not in seen]
            seen.update(derived)
            if user.op in _LOADS:
                accessed.add(user.type)
            elif user.inputs[0] is pointer and user.op in _STORES + _BULK_WRITES:
                written = True
                if user.op in _STORES:
                    accessed.add(user.inputs[1].type)
    only = accessed.pop() if len(accessed) == 1 else None
    return only.name if only is not None and only in _ELEMENTS else None, written


def _receivers(call: Node, pointer: Node) -> list[Node]:
    """The parameters that a pointer becomes, if this is a call to a function of the module."""
    callee = call.inputs[0].aux if call.op in (ops.CALL, ops.INVOKE) and call.inputs[0].op == ops.ADDRESS else None
    if not isinstance(callee, Function) or callee.graph is None:
        return []
    return [param for param, argument in zip(callee.graph.params, call.inputs[1:], strict=False) if argument is pointer]
