"""The intrinsics that are ordinary operations: accesses to whole registers or to lanes, and two lanes combined."""

import re
from collections.abc import Callable
from typing import Final

from lowtide.ir import idioms, ops, vectors
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.intrinsic import Leaves, wrong_types
from lowtide.ir.layout import store_size
from lowtide.ir.types import PTR, VOID, Type
from lowtide.support.errors import InputError

_ACCESS: Final = re.compile(r"(ld|st)(?:1x([234])|([234])(lane|r|))")
_OF_TWO_LANES: Final[dict[str, Callable[[Builder, Node, Node], Node]]] = {
    "saddv": lambda b, x, y: b.add(x, y),
    "uaddv": lambda b, x, y: b.add(x, y),
    "saddlv": lambda b, x, y: b.add(x, y),
    "uaddlv": lambda b, x, y: b.add(x, y),
    "smaxv": lambda b, x, y: idioms.maximum(b, ops.SLT, x, y),
    "umaxv": lambda b, x, y: idioms.maximum(b, ops.ULT, x, y),
    "sminv": lambda b, x, y: idioms.minimum(b, ops.SLT, x, y),
    "uminv": lambda b, x, y: idioms.minimum(b, ops.ULT, x, y),
}


def has_expansion(stem: str) -> bool:
    return _ACCESS.fullmatch(stem) is not None


def expand(stem: str, b: Builder, arguments: Leaves, result: Type) -> list[Node]:
    """Build a call that fits no row of the table."""
    operands = [operand for [operand] in arguments]
    if access := _ACCESS.fullmatch(stem):
        return _access(b, access[1] == "ld", int(access[2] or access[3]), access[4], operands, result)
    if stem in _OF_TWO_LANES and [x.type.lanes for x in operands] == [2] and operands[0].type.lane.is_integer:
        if result.is_integer and result.bits >= operands[0].type.lane.bits:
            x, y = [b.resize(lane, result, signed=stem[0] == "s") for lane in vectors.scalars(b.graph, operands)]
            return [_OF_TWO_LANES[stem](b, x, y)]
    raise wrong_types()


def _access(b: Builder, loads: bool, count: int, kind: str | None, operands: list[Node], result: Type) -> list[Node]:
    """Load or store some registers: whole and in order, or one lane of each, or with `r` a scalar into every lane."""
    given = count if kind == "lane" or not loads else 0
    values, rest = operands[:given], operands[given:]
    types = result.leaves() if loads else [x.type for x in values]
    if len(rest) != 1 + (kind == "lane") or rest[-1].type is not PTR or (not loads and result is not VOID):
        raise wrong_types()
    if len(types) != count or len({*types, *[x.type for x in values]}) > 1 or types[0].bits not in (64, 128):
        raise wrong_types()
    type_, lane = types[0], rest[0].value
    if type_.lane.bits < 8 or (kind == "" and type_.is_vector):  # which the table has, if it is a type of NEON's
        raise wrong_types()
    if kind == "lane" and (rest[0].op != ops.CONST or lane >= type_.lanes):
        raise InputError(f"the lane must be a constant that is less than {type_.lanes}")
    unit = type_.lane if kind else type_
    addresses = [b.offset(rest[-1], index * store_size(unit)) for index in range(count)]
    if not loads:
        for address, x in zip(addresses, values, strict=True):
            b.store(address, x if unit is type_ else vectors.lane(b.graph, x, lane), 1)
        return []
    loaded = [b.load(unit, address, 1) for address in addresses]
    if unit is type_ or kind == "r":
        return [b.broadcast(x, type_) for x in loaded]
    return [vectors.insert(b.graph, whole, lane, x) for whole, x in zip(values, loaded, strict=True)]
