"""The values of Cmm's constant expressions, which the reader and the printer must agree on."""

import operator
import struct
from collections.abc import Callable
from typing import Final

from lowtide.frontends.cmm.expressions import FLOAT, Expression, Literal, Operation, Type, literal

_FOLDS: Final[dict[str, Callable[..., int]]] = {
    "add": operator.add, "sub": operator.sub, "mul": operator.mul, "divu": operator.floordiv, "modu": operator.mod,
    "and": operator.and_, "or": operator.or_, "xor": operator.xor, "shl": operator.lshift, "shrl": operator.rshift,
    "neg": operator.neg, "com": operator.invert,
}  # fmt: skip


def fold(expression: Expression) -> int | None:
    """The bits of an integer expression that is made of literals alone, or else None."""
    if isinstance(expression, Literal):
        return None if expression.type.is_float else expression.value
    if not isinstance(expression, Operation) or expression.name not in _FOLDS:
        return None
    values = []
    for operand in reversed(expression.operands):  # a long sum leans left, so this gives up soonest
        if (value := fold(operand)) is None:
            return None
        values.append(value)
    if expression.name in ("divu", "modu") and not values[0]:
        return None
    if expression.name in ("shl", "shrl"):
        values[0] %= expression.type.bits
    return literal(_FOLDS[expression.name](*reversed(values)), expression.type).value


def float_of(number: Literal) -> float:
    return float(
        struct.unpack("<f" if number.type is FLOAT else "<d", number.value.to_bytes(number.type.size, "little"))[0]
    )


def float_literal(value: float, type_: Type) -> Literal:
    return Literal(type_, int.from_bytes(struct.pack("<f" if type_ is FLOAT else "<d", value), "little"))
