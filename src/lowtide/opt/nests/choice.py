"""Choose the loop nests to transform, outermost first, and say why each was or was not.

Most are refused at a glance, before the planner is even imported. A nest's size and depth are bounded, and so each
loop is looked at a bounded number of times, and the pass is linear.
"""

from itertools import filterfalse
from typing import Final

from lowtide.analysis.aliasing import UNBOUNDED, Aliasing, Location, root_of
from lowtide.analysis.invariance import Invariance
from lowtide.analysis.loops import Loop, Loops, loops_of
from lowtide.ir import ops
from lowtide.ir.module import Function
from lowtide.opt.context import Context
from lowtide.opt.loops.small_loop import may_grow
from lowtide.opt.vectoriser.choice import version_loops
from lowtide.opt.vectoriser.glance import check_at_a_glance
from lowtide.opt.vectoriser.refusal import Refusal

NAME: Final = "nests"
MOST_LOOPS: Final = 12  # in one nest
DEEPEST: Final = 6
LONGEST_GLANCE: Final = 200  # nodes of the addresses


def transform_nests(function: Function, context: Context) -> bool:
    loops, transformed = loops_of(function.body), set[Loop]()
    nests = sorted([x for x in loops.inner_first if x.children], key=lambda x: loops.dominators.rank[x.header.id])

    def attempt(root: Loop) -> str:
        reason = _transform(function, root, loops, context)
        transformed.update(root.nest())
        return reason

    return version_loops(NAME, function, filterfalse(transformed.__contains__, nests), attempt, context)


def _transform(function: Function, root: Loop, loops: Loops, context: Context) -> str:
    """Give a nest a fast version and say how, or raise Refusal."""
    if not may_grow(function):
        raise Refusal("the function is to be small")
    _check_size(root)
    check_at_a_glance(root)
    aliasing = Aliasing(function.body)
    _check_accesses(root, loops, aliasing)
    from lowtide.opt.nests.frame import adapt_frame, may_take_stack
    from lowtide.opt.nests.planner import plan
    from lowtide.opt.vectoriser.emitter import FastVersion
    from lowtide.opt.vectoriser.lifting import lift

    nest, version = lift(context.builder(function), root, loops)
    steps, worth = plan(nest, version, aliasing, context.costs, may_take_stack(function))
    FastVersion(nest, version, function.processor).join(context.fuel, len(steps))
    adapt_frame(function, nest)
    return f"{'; '.join(steps)}; {worth}"


def _check_size(root: Loop) -> None:
    """Refuse a nest that has too many loops, or is too deep."""
    nest = [root]
    for loop in nest:
        nest += loop.children[:MOST_LOOPS]
        if len(nest) > MOST_LOOPS or loop.depth - root.depth >= DEEPEST:
            raise Refusal("it has too many loops")


def _check_accesses(root: Loop, loops: Loops, aliasing: Aliasing) -> None:
    """Refuse a nest that only searches or counts, or that indexes by what it loads where a store may interfere."""
    accesses = [node for block in root.blocks() for node in block.body if node.op in (ops.LOAD, ops.STORE)]
    written = [Location(root_of(node.inputs[0]), UNBOUNDED) for node in accesses if node.op == ops.STORE]
    if not written and not any(phi.type.is_float for loop in root.children for phi in loop.header.phis):
        raise Refusal("it stores nothing, and its inner loops carry no floats")
    invariance, pending = Invariance(root, loops), []
    for address in dict.fromkeys([node.inputs[0] for node in accesses]):
        if any(aliasing.may_overlap(Location(root_of(address), UNBOUNDED), other) for other in written):
            pending.append(address)
    seen = set(pending)
    for node in pending:
        if node.op == ops.LOAD and loops.contains(root, node.block) and not invariance.holds(node.inputs[0]):
            raise Refusal("an address depends on what it loads")
        if not node.pinned and len(pending) < LONGEST_GLANCE:
            pending += [x for x in node.inputs if x not in seen]
            seen.update(node.inputs)
