"""Give gathers and scatters the operands that an instruction can take: a base, short indices and a small scale."""

from typing import Final

from lowtide.ir import ops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.types import I32, I64

_SCALES: Final = (1, 2, 4, 8)


def legalise_indices(b: Builder) -> None:
    for block in b.graph.blocks:
        for access in block.body:
            if access.op == ops.GATHER or access.op == ops.SCATTER:
                base, index = _with_base(b, access.inputs[0], access.inputs[1], access.index)
                index, access.aux = _with_scale(b, index, access.index)
                b.graph.set_inputs(access, [base, _shortest(b, index), *access.inputs[2:]])


def _with_base(b: Builder, base: Node, index: Node, scale: int) -> tuple[Node, Node]:
    """Where the indices are whole addresses, take out what they all have in common."""
    if not base.is_const(0) or scale != 1 or index.op != ops.PTRTOINT:
        return base, index
    pointers, offset = index.inputs[0], b.const(I64, 0)
    while pointers.op == ops.PTRADD and pointers.inputs[1].op in (ops.CONST, ops.SPLAT):
        step = pointers.inputs[1]
        offset = b.add(offset, b.const(I64, step.value) if step.op == ops.CONST else step.inputs[0])
        pointers = pointers.inputs[0]
    if pointers.op != ops.PTRADD or pointers.inputs[0].op != ops.SPLAT:
        return base, index
    return b.offset(pointers.inputs[0].inputs[0], offset), pointers.inputs[1]


def _with_scale(b: Builder, index: Node, scale: int) -> tuple[Node, int]:
    if scale not in _SCALES:
        return b.mul(b.resize(index, I64, signed=True), scale), 1
    if index.type.lane is I64 and index.op in (ops.SHL, ops.MUL) and index.inputs[1].op == ops.CONST:
        amount = index.inputs[1].value
        factor = amount if index.op == ops.MUL else 1 << min(amount, 4)
        if scale * factor in _SCALES:
            return index.inputs[0], scale * factor
    return index, scale


def _shortest(b: Builder, index: Node) -> Node:
    """Indices of 32 bits, if they were extended from no more than that."""
    if index.op == ops.SEXT or index.op == ops.ZEXT:
        [narrow] = index.inputs
        if narrow.type.lane.bits + (index.op == ops.ZEXT) <= 32:
            return b.resize(narrow, I32, signed=index.op == ops.SEXT)
    return index
