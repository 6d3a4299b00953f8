"""Recognise the loop that counts a number's bits by clearing the lowest, `x &= x - 1`, until none is left."""

from lowtide.analysis.loops import Loop
from lowtide.ir import idioms, ops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node


def cleared_number(loop: Loop) -> Node | None:
    """The phi for `x`, if a loop only clears its bits and steps counters."""
    header, end = loop.header, loop.header.terminator
    if header.body or len(header.preds) != 2 or header not in header.succs or end.op != ops.BRANCH:
        return None
    test, back = end.inputs[0], header.place_of(header)
    if test.op != (ops.NE if header.succs[0] is header else ops.EQ) or not test.inputs[1].is_const(0):
        return None
    others = [phi for phi in header.phis if _step(phi, phi.inputs[back]) is None]
    if len(others) != 1 or not others[0].type.is_integer or others[0].type.bits == 1:
        return None
    x, rest = others[0], others[0].inputs[back]
    if rest.op != ops.AND or x not in rest.inputs or test.inputs[0] not in (x, rest):
        return None
    less = rest.inputs[rest.inputs[0] is x]
    is_decrement = _step(x, less) == x.type.mask and not less.flags & ops.NUW and len(less.uses) == 1
    return x if is_decrement and all(user in (less, rest, test) for user in x.uses) else None


def _step(phi: Node, following: Node) -> int | None:
    is_counter = following.op == ops.ADD and following.inputs[0] is phi and following.inputs[1].op == ops.CONST
    return following.inputs[1].value if is_counter and phi.type.is_integer else None


def start_at_last_trip(b: Builder, loop: Loop, x: Node) -> None:
    """Give the phis of such a loop first values with which one trip leaves what all of them did."""
    header = loop.header
    back, zero = header.place_of(header), b.const(x.type, 0)
    skipped = b.unary(ops.CTPOP, x.inputs[1 - back])
    if header.terminator.inputs[0].inputs[0] is not x:  # it tests what is left, so the last bit's trip is the last
        skipped = b.add(idioms.maximum(b, ops.ULT, skipped, b.const(x.type, 1)), -1)
    for phi in header.phis:
        step = _step(phi, phi.inputs[back])
        gain = None if step is None else b.mul(b.resize(skipped, phi.type, signed=False), step)
        b.graph.set_input(phi, 1 - back, zero if gain is None else b.add(phi.inputs[1 - back], gain))
