"""How SPARC V9 passes C's structs: a small one as it lies in memory, with its float members in float registers."""

from typing import Final

from lowtide.codegen.c_abi import CAbi, Passing
from lowtide.ir.layout import DataLayout
from lowtide.ir.types import F32, I32, I64, StructType, Type

LARGEST_ARGUMENT: Final = 16
LARGEST_RESULT: Final = 32


def _floats(type_: Type, start: int, layout: DataLayout) -> dict[int, Type]:
    """By offset. Those in an array travel as integers."""
    if not isinstance(type_, StructType):
        return {start: type_} if type_.is_float and not start % layout.size(type_) else {}
    members = zip(layout.field_offsets(type_), type_.fields, strict=True)
    return {at: found for offset, member in members for at, found in _floats(member, start + offset, layout).items()}


def _passing(type_: Type, largest: int, layout: DataLayout) -> Passing:
    if not type_.depth:
        return Passing()
    if layout.size(type_) > largest:
        return Passing(in_memory=True)
    floats, parts, offset = _floats(type_, 0, layout), [], 0
    while offset < layout.size(type_) or offset % 8:
        shares_its_slot = offset % 8 or floats.get(offset + 4) is F32
        parts.append(floats.get(offset, I32 if shares_its_slot else I64))
        offset += layout.size(parts[-1])
    return Passing(StructType(parts), attribute="inreg")


def _result(type_: Type, layout: DataLayout) -> Passing:
    return _passing(type_, LARGEST_RESULT, layout)


def _arguments(types: list[Type], named: int, hidden_result: bool, layout: DataLayout) -> list[Passing]:
    slot, passings = int(hidden_result), []
    for type_ in types:
        passing = _passing(type_, LARGEST_ARGUMENT, layout)
        padded = not passing.in_memory and layout.alignment(type_) > 8 and slot % 2 == 1
        slot += padded + (1 if passing.in_memory else -(-layout.size(type_) // 8))
        passings.append(passing._replace(padded=padded))
    return passings


C_ABI: Final = CAbi(64, _result, _arguments)
