"""AAPCS64's classification of C's structs: alike floats, small, or passed by reference."""

from typing import Final

from lowtide.codegen.c_abi import CAbi, Passing
from lowtide.ir.layout import DataLayout, align_up
from lowtide.ir.types import I64, I128, ArrayType, Type


def _classify(type_: Type, layout: DataLayout) -> Passing:
    """Each becomes an array, which the code generator keeps wholly in registers or wholly on the stack."""
    if not type_.depth:
        return Passing()
    leaves = type_.leaves() if type_.leaf_count <= 4 else []
    if len(set(leaves)) == 1 and leaves[0].is_float:
        return Passing(ArrayType(leaves[0], len(leaves)))
    size = layout.size(type_)
    if size > 16:
        return Passing(in_memory=True)
    return Passing(I128 if layout.alignment(type_) == 16 else ArrayType(I64, align_up(size, 8) // 8))


def _arguments(types: list[Type], named: int, hidden_result: bool, layout: DataLayout) -> list[Passing]:
    return [_classify(type_, layout) for type_ in types]


C_ABI: Final = CAbi(0, _classify, _arguments)
