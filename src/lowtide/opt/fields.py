"""Find the field that a truncation takes out of a word, where that word was packed from several.

Front ends pass a small struct as one integer. Once the call is inlined, the shifts that pack it meet those that unpack
it, at a depth that no rule of fixed shape can follow.
"""

from typing import Final

from lowtide.analysis.bits import possible_bits
from lowtide.ir import ops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node

MOST_STEPS: Final = 24


def packed_field(b: Builder, truncation: Node) -> Node | None:
    """A truncation's value, from the one field that holds its bits, if other fields are passed over on the way."""
    type_, word, start, has_passed = truncation.type, truncation.inputs[0], 0, False
    for _ in range(0 if type_.is_vector else MOST_STEPS):
        step = _step_inwards(word, start, type_.bits)
        if step is None:
            break
        has_passed |= word.op == ops.OR
        word, start = step
    return b.resize(b.lshr(word, start), type_) if has_passed else None


def field_of_frozen(b: Builder, freeze: Node) -> Node | None:
    """Freeze the word that a field is cut from, in place of the field, so that its pieces may be put together again."""
    field = freeze.inputs[0]
    is_shift = field.op == ops.LSHR and field.inputs[1].op == ops.CONST and field.inputs[1].value < field.type.lane.bits
    if freeze.flags & ops.DEFINED or field.type.is_vector or not (is_shift or field.op in (ops.TRUNC, ops.ZEXT)):
        return None
    return b.graph.pure_like(field, [b.unary(ops.FREEZE, field.inputs[0]), *field.inputs[1:]])


def _step_inwards(word: Node, start: int, width: int) -> tuple[Node, int] | None:
    """The operand that has the same `width` bits as a word has from `start`, and where they start in it."""
    op, inputs, wanted = word.op, word.inputs, (1 << width) - 1 << start
    if op == ops.TRUNC or (op == ops.ZEXT and start + width <= inputs[0].type.bits):
        return inputs[0], start
    if op == ops.OR:
        sides = [x for x in inputs if possible_bits(x) & wanted]
        return (sides[0], start) if len(sides) == 1 else None
    if op not in (ops.AND, ops.SHL, ops.LSHR) or inputs[1].op != ops.CONST:
        return None
    constant = inputs[1].value
    if op == ops.AND:
        return (inputs[0], start) if constant & wanted == wanted else None
    moved = start - constant if op == ops.SHL else start + constant
    return (inputs[0], moved) if 0 <= moved <= word.type.bits - width else None
