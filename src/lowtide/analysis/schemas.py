"""Check a node against its opcode's schema, whose notation `lowtide.ir.ops` describes."""

from collections.abc import Callable
from functools import cache
from typing import Final

from lowtide.ir import ops
from lowtide.ir.graph import Node
from lowtide.ir.types import PTR, VOID, Type

_CLASSES: Final[dict[str, Callable[[Type], bool]]] = {
    "I": lambda type_: type_.is_integer,
    "J": lambda type_: type_.is_integer,
    "F": lambda type_: type_.is_float,
    "G": lambda type_: type_.is_float,
    "W": lambda type_: type_.is_integer or type_ is PTR,
    "V": lambda type_: type_.is_packed,
    "X": lambda type_: type_.is_packed,
    "T": lambda type_: type_ is not VOID,
    "U": lambda type_: type_ is not VOID,
}


def carries_what_it_should(node: Node) -> bool:
    return isinstance(node.aux, ops.CARRIES[node.op])


def is_well_typed(node: Node) -> bool:
    operands = [operand.type for operand in node.inputs]
    return _fits(node.op, operands, node.type) and _meets_side_condition(node, operands)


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
        return type_.is_packed and type_.lane.is_integer and type_.lanes == bound["V"].lanes
    return word == "any" or word == type_.name


def _meets_side_condition(node: Node, operands: list[Type]) -> bool:
    """What the notation cannot say: how sizes relate, and what a call takes."""
    op, result = node.op, node.type
    if op in (ops.ZEXT, ops.SEXT, ops.FPEXT):
        return operands[0].bits < result.bits
    if op in (ops.TRUNC, ops.FPTRUNC):
        return operands[0].bits > result.bits
    if op == ops.BITCAST:
        return operands[0].bits == result.bits and PTR not in (operands[0], result)
    if op == ops.BUILD:
        return len(operands) == result.lanes
    if op in (ops.CALL, ops.INVOKE, ops.TAIL_CALL):
        return operands[1:] == node.site.argument_types()
    return True
