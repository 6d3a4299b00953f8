"""Choose the loops to vectorise, and say why each was or was not.

Most loops are refused here, at a glance, before the rest of the vectoriser is even imported. A loop's size is
bounded, so the pass is linear.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Final

from lowtide.analysis.aliasing import Aliasing
from lowtide.analysis.loops import Loop, Loops, loops_of
from lowtide.ir import cfg
from lowtide.ir.module import Function
from lowtide.opt.context import Context
from lowtide.opt.loops.remarks import remark_on_loop
from lowtide.opt.loops.small_loop import may_grow
from lowtide.opt.vectoriser.glance import check_at_a_glance, check_single_loop
from lowtide.opt.vectoriser.refusal import Refusal

NAME: Final = "vectorise"
LARGE_FUNCTION: Final = 100  # blocks. Few loops of such a function matter, and nothing says which
SMALL_LOOP: Final = 16  # accesses and blocks
FEW_TESTS: Final = 2  # ahead of a `memset` or a `memmove` in a large function


def vectorise_loops(function: Function, context: Context) -> bool:
    """Earlier loops go first, since the analysis of a loop looks only at what comes before it."""
    graph = function.body
    if len(graph.blocks) < 2 or not (function.processor.vector_costs or context.remark):
        return False
    aliasing, loops = Aliasing(graph), loops_of(graph)
    attempt = partial(_vectorise, function, loops, aliasing, context)
    return version_loops(NAME, function, reversed(loops.inner_first), attempt, context)


def version_loops(
    name: str, function: Function, loops: Iterable[Loop], attempt: Callable[[Loop], str], context: Context
) -> bool:
    """Try to give each loop a fast version, and remark on it. `attempt` says what it did, or raises Refusal."""
    graph = function.body
    count = len(graph.blocks)
    for loop in loops:
        try:
            done, reason = True, attempt(loop)
        except Refusal as refusal:
            done, reason = False, str(refusal)
        remark_on_loop(name, function, loop, done, reason, context)
    if len(graph.blocks) > count:
        cfg.remove_unreachable(graph)
        graph.sweep()
    return len(graph.blocks) > count


def _vectorise(function: Function, loops: Loops, aliasing: Aliasing, context: Context, loop: Loop) -> str:
    if loop.children:
        raise Refusal("it holds another loop")
    if not function.processor.vector_costs:
        raise Refusal("the target has no vectors")
    if not may_grow(function):
        raise Refusal("the function is to be small")
    if "strictfp" in function.attributes:
        raise Refusal("lanes could raise float exceptions that the source does not")
    check_at_a_glance(loop)
    is_large = len(loops.dominators.order) > LARGE_FUNCTION
    if is_large and sum(len(block.body) + 1 for block in loop.own_blocks) > SMALL_LOOP:
        raise Refusal("both it and its function are large")
    check_single_loop(loop, loops, context.costs, is_large)
    from lowtide.opt.vectoriser.bulk import as_bulk_operation
    from lowtide.opt.vectoriser.emitter import FastVersion
    from lowtide.opt.vectoriser.lifting import lift
    from lowtide.opt.vectoriser.single_loops import MOST_TESTS, SingleLoop

    nest, version = lift(context.builder(function), loop, loops)
    name = as_bulk_operation(function, nest, version, aliasing)
    if name is None:
        fast, reason = SingleLoop(nest, version, aliasing, context.costs, is_large).plan()
    else:
        tests = version.count_tests(FEW_TESTS if is_large else MOST_TESTS)
        reason = f"it is a {name}; checks at run time: {tests}"
        fast = FastVersion(nest, version, function.processor)
    fast.join(context.fuel)
    return reason
