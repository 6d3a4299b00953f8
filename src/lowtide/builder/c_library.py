"""Call the functions of the C library that the builder's own code needs."""

from typing import Any, Final

from lowtide.builder import types
from lowtide.builder.instructions import Address
from lowtide.builder.statements import Statements
from lowtide.builder.types import Signature, f64, i32, i64, ptr
from lowtide.builder.values import Value

_SIGNATURES: Final = {
    "asprintf": Signature(i32, [ptr, ptr, ...]),
    "atoi": Signature(i32, [ptr]),
    "fflush": Signature(i32, [ptr]),
    "free": Signature(None, [ptr]),
    "malloc": Signature(ptr, [i64]),
    "printf": Signature(i32, [ptr, ...]),
    "sprintf": Signature(i32, [ptr, ptr, ...]),
    "strchr": Signature(types.STRING, [ptr, i32]),
    "strtod": Signature(f64, [ptr, ptr]),
}


def call_c(b: Statements, name: str, *arguments: object) -> Any:
    return Value(b._unit, _SIGNATURES[name], Address(name))(*arguments)
