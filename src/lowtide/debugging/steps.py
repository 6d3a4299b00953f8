"""Write the steps of DWARF's stack machine that lead from one value to another."""

from typing import Final

from lowtide.ir import ops
from lowtide.ir.arithmetic import signed
from lowtide.ir.graph import Node
from lowtide.objects.dwarf import sleb, uleb
from lowtide.objects.dwarf_names import OPERATIONS


def step(name: str, *operands: int) -> bytes:
    return bytes([OPERATIONS[name]]) + b"".join([uleb(operand) for operand in operands])


def push(value: int) -> bytes:
    return step("consts") + sleb(value) if value < 0 else step("constu", value)


def add(offset: int) -> bytes:
    return b"" if not offset else step("plus_uconst", offset) if offset > 0 else push(offset) + step("plus")


def extend(bits: int, is_signed: bool) -> bytes:
    """Fill the bits above a narrow value's own, which may hold anything."""
    if bits >= 64:
        return b""
    if is_signed:
        return push(64 - bits) + step("shl") + push(64 - bits) + step("shra")
    return push((1 << bits) - 1) + step("and")


DEREFERENCE: Final = step("deref")

_KEEP_LOW_BITS: Final = frozenset([ops.TRUNC, ops.FREEZE, ops.PTRTOINT, ops.INTTOPTR])
_WITH_A_CONSTANT: Final = {
    ops.ADD: "plus",
    ops.PTRADD: "plus",
    ops.SUB: "minus",
    ops.MUL: "mul",
    ops.AND: "and",
    ops.OR: "or",
    ops.XOR: "xor",
    ops.SHL: "shl",
    ops.LSHR: "shr",
    ops.ASHR: "shra",
}


def from_first_input(node: Node) -> bytes | None:
    """The steps by which a debugger can compute a node from its first input, if it can."""
    op = node.op
    if not node.inputs or node.pinned or node.type.is_vector or max(node.type.bits, node.inputs[0].type.bits) > 64:
        return None
    bits, last = node.inputs[0].type.bits, node.inputs[-1]
    if op in _KEEP_LOW_BITS:
        return b""
    if op in (ops.ZEXT, ops.SEXT):
        return extend(bits, op == ops.SEXT)
    if op not in _WITH_A_CONSTANT or last.op != ops.CONST:
        return None
    filling = extend(bits, op == ops.ASHR) if op in (ops.LSHR, ops.ASHR) else b""
    return filling + push(signed(last.value, last.type.bits)) + step(_WITH_A_CONSTANT[op])
