"""The System V classification of C's structs: each eight bytes of a small one go in one kind of register."""

from typing import Final

from lowtide.codegen.c_abi import CAbi, Passing
from lowtide.ir.layout import DataLayout
from lowtide.ir.types import F64, I64, PTR, StructType, Type
from lowtide.targets.x86_64.registers import FLOAT_ARGUMENTS, INTEGER_ARGUMENTS


def _eightbytes(type_: Type, layout: DataLayout) -> list[Type]:
    """Empty if it goes in memory."""
    if layout.size(type_) > 16:
        return []
    members = layout.placed_units(type_)
    halves = [[unit for at, unit in members if start - layout.size(unit) < at < start + 8] for start in (0, 8)]
    return [_carrier(units) for units in halves if units]


def _carrier(units: list[Type]) -> Type:
    if len(units) == 1 and (units[0].is_float or units[0] is PTR):
        return units[0]
    return F64 if all(unit.is_float for unit in units) else I64


def _result(type_: Type, layout: DataLayout) -> Passing:
    if not type_.depth:
        return Passing()
    parts = _eightbytes(type_, layout)
    return Passing(StructType(parts)) if parts else Passing(in_memory=True)


def _arguments(types: list[Type], named: int, hidden_result: bool, layout: DataLayout) -> list[Passing]:
    integers, floats = len(INTEGER_ARGUMENTS) - hidden_result, len(FLOAT_ARGUMENTS)
    passings = []
    for type_ in types:
        parts = _eightbytes(type_, layout)
        float_parts = sum(part.is_float for part in parts)
        fits = bool(parts) and float_parts <= floats and len(parts) - float_parts <= integers
        if fits:
            integers, floats = integers - len(parts) + float_parts, floats - float_parts
        if not type_.depth:
            passings.append(Passing())
        else:  # a struct is never split between registers and the stack
            passings.append(Passing(StructType(parts)) if fits else Passing(in_memory=True, attribute="byval"))
    return passings


C_ABI: Final = CAbi(32, _result, _arguments)
