"""Check a node against its opcode's schema, whose notation `lowtide.ir.ops` describes."""

from collections.abc import Callable
from functools import cache
from typing import Final

from lowtide.ir import ops
from lowtide.ir.graph import Node
from lowtide.ir.types import I1, PTR, VOID, Type
from lowtide.ir.vectors import works_lane_by_lane

_CLASSES: Final[dict[str, Callable[[Type], bool]]] = {
    "I": lambda type_: type_.is_integer,
    "J": lambda type_: type_.is_integer,
    "F": lambda type_: type_.is_float,
    "G": lambda type_: type_.is_float,
    "W": lambda type_: type_.is_integer or type_ is PTR,
    "V": lambda type_: type_.is_vector,
    "X": lambda type_: type_.is_vector,
    "T": lambda type_: type_ is not VOID,
    "U": lambda type_: type_ is not VOID,
}


def carries_what_it_should(node: Node) -> bool:
    return isinstance(node.aux, ops.CARRIES[node.op])


def is_well_typed(node: Node, has_integer_masks: bool) -> bool:
    """Whether a node's types fit its schema. After legalisation, a vector of integers may stand for a mask."""
    op, result, operands = node.op, node.type, [operand.type for operand in node.inputs]
    if not _meets_side_condition(node, operands):
        return False
    if not result.is_vector or not works_lane_by_lane(op):
        return _fits(op, operands, result)
    lanes, lane = [type_.lane for type_ in operands], result.lane
    if has_integer_masks and op == ops.SELECT and lanes[0].bits == lane.bits:
        lanes[0] = I1
    elif has_integer_masks and ops.TRAITS[op] & ops.COMPARES and lanes[0].bits == lane.bits:
        lane = I1
    return all(type_.lanes == result.lanes for type_ in operands) and _fits(op, lanes, lane)


@cache
def _words(op: int) -> tuple[list[str], str]:
    operands, result = ops.TYPES[op].split("->")
    return operands.split(), result.strip()


def _fits(op: int, operands: list[Type], result: Type) -> bool:
    words, result_word = _words(op)
    if words and words[-1].endswith("*"):
        words = words[:-1] + [words[-1].removesuffix("*")] * (len(operands) - len(words) + 1)
    if len(words) != len(operands):
        return False
    pairs = [*zip(words, operands, strict=True), (result_word, result)]
    bound = dict(pairs)
    return all(_is_instance(type_, word, bound) for word, type_ in pairs)


def _is_instance(type_: Type, word: str, bound: dict[str, Type]) -> bool:
    if word in _CLASSES:
        return type_ is bound[word] and _CLASSES[word](type_)
    if word == "lane":
        return type_ is bound["V"].lane
    if word == "mask":
        return type_.is_vector and type_.lane.is_integer and type_.lanes == bound["V"].lanes
    return word == "any" or word == type_.name


def _meets_side_condition(node: Node, operands: list[Type]) -> bool:
    """What the notation cannot say: how sizes relate, and what a call takes."""
    op, result = node.op, node.type
    if op in (ops.ZEXT, ops.SEXT, ops.FPEXT):
        return operands[0].bits < result.bits
    if op in (ops.TRUNC, ops.FPTRUNC):
        return operands[0].bits > result.bits
    if op == ops.BITCAST:
        return operands[0].bits == result.bits and PTR not in (operands[0].lane, result.lane)
    if op == ops.SHUFFLE:
        return len(node.picks) == result.lanes and result.lane is operands[0].lane
    if op == ops.PARTIAL_SUMS:
        return result.lane is operands[0].lane and not operands[0].lanes % result.lanes
    if op == ops.BUILD:
        return len(operands) == result.lanes
    if op in (ops.CALL, ops.INVOKE, ops.TAIL_CALL):
        return operands[1:] == node.site.argument_types()
    return True
