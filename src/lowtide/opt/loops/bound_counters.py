"""Mark the arithmetic on a counter with constant bounds as never wrapping.

C promises that only of signed counters, and with `-fwrapv` of none. With the mark, `a[2 * i + 1]` and `a[2 * i]` are
one address and two offsets, so that their accesses are seen to be apart. Needs rotated loops. Each walk is bounded.
"""

from typing import Final

from lowtide.analysis.loops import Loop, loops_of
from lowtide.ir import ops
from lowtide.ir.graph import Node
from lowtide.ir.module import Function
from lowtide.ir.types import I32
from lowtide.opt.context import Context

MOST_DERIVED: Final = 64

_NO_WRAP: Final = ops.NSW | ops.NUW
_LARGEST: Final = I32.mask >> 1


def bound_counters(function: Function, context: Context) -> bool:
    graph, changed = function.body, False
    for loop in loops_of(graph).inner_first:
        for phi in loop.header.phis:
            largest = _largest_value(phi, loop) if phi.type is I32 else None
            for node in [] if largest is None else _never_wrapping(phi, largest):
                if not node.flags & ops.NSW and context.fuel.spend():
                    node.flags |= _NO_WRAP
                    graph.touched += node.uses
                    changed = True
    return changed


def _largest_value(phi: Node, loop: Loop) -> int | None:
    """A bound on a phi that starts at a constant, and takes another value only if that is below a constant."""
    if len(loop.latches) != 1 or len(phi.inputs) != 2:
        return None
    [latch] = loop.latches
    back, branch = phi.block.place_of(latch), latch.terminator
    start, step = phi.inputs[1 - back], phi.inputs[back]
    if branch.op != ops.BRANCH or latch.succs[0] is not loop.header or start.op != ops.CONST:
        return None
    test = branch.inputs[0]
    if test.op not in (ops.ULT, ops.SLT) or test.inputs[0] is not step or test.inputs[1].op != ops.CONST:
        return None
    largest = max(start.value, test.inputs[1].value - 1)
    # A signed test lets a negative value through, so the step must be seen to make none.
    return largest if test.op == ops.ULT or step in _never_wrapping(phi, largest) else None


def _never_wrapping(phi: Node, largest: int) -> list[Node]:
    """What is computed from a counter and constants, and stays below the sign bit."""
    found, bounds = [phi], {phi: largest}
    for node in found:
        for user in node.uses[:MOST_DERIVED]:
            if user.op in (ops.ADD, ops.MUL, ops.SHL) and user.inputs[0] is node and user.inputs[1].op == ops.CONST:
                bound, constant = bounds[node], user.inputs[1].value
                factor = constant if user.op == ops.MUL else 1 << min(constant, 32)
                bounds[user] = bound + constant if user.op == ops.ADD else bound * factor
                if bounds[user] <= _LARGEST and len(found) <= MOST_DERIVED:
                    found.append(user)
    return found[1:] if largest <= _LARGEST else []
