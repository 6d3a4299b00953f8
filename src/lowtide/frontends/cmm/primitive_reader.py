"""Read what follows `prim`: one of the table of primitives, or a name that GHC gives to one at some width."""

import re
from typing import Final

from lowtide.frontends.cmm import program as p
from lowtide.frontends.cmm.builder import Builder
from lowtide.frontends.cmm.expression_reader import ExpressionReader
from lowtide.frontends.cmm.expressions import BITS, WORD, Address, Expression, Local, Type, plain, reinterpret, resize
from lowtide.frontends.cmm.operations import PRIMITIVES

ALIGNED_PRIMITIVES: Final = ("memcpy", "memmove", "memset", "memcmp")  # their last argument is an alignment
_SIZED: Final = re.compile(r"(popcnt|pdep|pext|cmpxchg|xchg)(8|16|32|64)")
_PREFETCH: Final = re.compile(r"prefetch[0-3]")


def read_primitive(read: ExpressionReader, b: Builder, result: Local | None) -> None:
    tokens = read.tokens
    tokens.expect("%")
    at, name, arguments = tokens.at, tokens.name(), read.arguments()
    if sized := _SIZED.fullmatch(name):
        value = _at_width(read, b, sized[1], BITS[int(sized[2])], arguments, at)
        if result is not None:
            b.assign(result, reinterpret(value, result.type))
    elif _PREFETCH.fullmatch(name) and result is None:
        read.check_count(name, arguments, 1, at)
    elif name in PRIMITIVES:
        b.emit(p.Primitive(result, name, _checked(read, name, arguments, result, at)))
    else:
        raise tokens.error(f"unknown primitive '%{name}'", at)


def _checked(
    read: ExpressionReader, name: str, values: list[Expression], result: Local | None, at: int
) -> list[Expression]:
    """Check a primitive's arguments, and give them at the types that it takes, without an alignment."""
    error, kinds = read.tokens.error, PRIMITIVES[name].operands
    read.check_count(name, values, len(kinds) + (name in ALIGNED_PRIMITIVES), at)
    if result is not None and (not PRIMITIVES[name].has_result or result.type.is_float):
        raise error(f"'%{name}' gives no {result.type}", at)
    if result is None and name in ("atomic_read", "memcmp"):
        raise error(f"the result of '%{name}' needs a local", at)
    for kind, value in zip(kinds, values, strict=False):
        if kind != "x" and (value.type.is_float or value.type.bits > WORD.bits):
            raise error(f"this primitive takes no {value.type}", at)
    read.check_passable([result] if result else [], at)
    types = {"p": WORD, "i": plain(result.type if result else values[-1].type if values else WORD)}
    return [read.fit(value, types.get(kind, value.type), at) for kind, value in zip(kinds, values, strict=False)]


def _at_width(
    read: ExpressionReader, b: Builder, name: str, type_: Type, arguments: list[Expression], at: int
) -> Expression:
    read.check_count(name, arguments, {"popcnt": 1, "cmpxchg": 3}.get(name, 2), at)
    narrowed = [reinterpret(argument, type_) for argument in arguments]
    if name == "popcnt":
        return read.operate(name, narrowed, at)
    if name in PRIMITIVES:
        return b.primitive(name, [read.fit(arguments[0], WORD, at), *narrowed[1:]], type_)[0]
    # GHC's libraries have these two, for processors that lack them.
    return b.call_c(Address(f"hs_{name}{type_.bits}"), [resize(x, WORD) for x in narrowed], WORD)[0]
