"""The functions that guards and computed constants may call."""

import operator
from collections.abc import Callable
from typing import Final

from lowtide.analysis.bits import is_non_negative, possible_bits
from lowtide.ir import ops
from lowtide.ir.arithmetic import decode_float, encode_float, fits_signed, is_power_of_two, signed, trailing_zeros
from lowtide.ir.graph import Node
from lowtide.ir.queries import is_never_null
from lowtide.rules.syntax import Term


def _exact_reciprocal(node: Node) -> int:
    """The bits of 1/x if x is a modest power of two, and otherwise zero."""
    value = decode_float(node.type.lane, node.value)
    exact = value is not None and 1 <= abs(value) <= 1 << 13 and value.is_integer() and is_power_of_two(int(abs(value)))
    return encode_float(node.type.lane, 1 / value) if value and exact else 0


OF_NODES: Final[dict[str, Callable[[Node], int]]] = {
    "signed": lambda node: signed(node.value, node.type.lane.bits),
    "width": lambda node: node.type.lane.bits,
    "lanes": lambda node: node.type.lanes,
    "size": lambda node: node.type.bits // 8,
    "index": lambda node: node.index,
    "ones": lambda node: node.type.mask,
    "sign_bit": lambda node: 1 << node.type.lane.bits - 1,
    "possible": possible_bits,
    "non_negative": is_non_negative,
    "never_null": is_never_null,
    "is_const": lambda node: node.op == ops.CONST,
    "is_integer": lambda node: node.type.lane.is_integer,
    "used_once": lambda node: len(node.uses) == 1,
    "value": lambda node: node.value,
    "reciprocal": _exact_reciprocal,
    "one": lambda node: encode_float(node.type.lane, 1.0),
}
OF_NUMBERS: Final[dict[str, Callable[..., int]]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.floordiv,
    "%": operator.mod,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "~": operator.invert,
    "<<": lambda value, count: value << min(count, 1 << 13),
    ">>": operator.rshift,
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    "not": operator.not_,
    "min": min,
    "fits": fits_signed,
    "power_of_two": is_power_of_two,
    "log2": lambda value: value.bit_length() - 1,
    "trailing_zeros": lambda value: trailing_zeros(value, 0),
}


def is_computation(term: Term) -> bool:
    return term.number is not None or (term.is_call and (term.head in OF_NODES or term.head in OF_NUMBERS))


def evaluate(term: Term, bindings: list[Node]) -> int:
    if not term.is_call:
        return bindings[term.slot].value if term.number is None else term.number
    head, arguments = term.head, term.arguments
    if head == "all":
        for argument in arguments:
            if not evaluate(argument, bindings):
                return 0
        return 1
    if head in OF_NODES:
        return OF_NODES[head](bindings[arguments[0].slot])
    if len(arguments) == 1:
        return OF_NUMBERS[head](evaluate(arguments[0], bindings))
    return OF_NUMBERS[head](evaluate(arguments[0], bindings), evaluate(arguments[1], bindings))
