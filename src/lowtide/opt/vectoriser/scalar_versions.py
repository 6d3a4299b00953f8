"""Give a version with no checks to a loop that carries a value through memory, as `y[i] = k * y[i - 1]` does.

Such a loop cannot have lanes, and its checks keep `strength` from carrying the value in a register, so each trip would
wait for the store of the one before. A loop whose strides are known only at run time is in the same case, with its
products. A loop's size is bounded, so the pass is linear.
"""

from functools import partial
from typing import Final

from lowtide.analysis.loops import Loop, Loops, loops_of
from lowtide.ir import ops
from lowtide.ir.module import Function
from lowtide.ir.queries import split_offset
from lowtide.opt.context import Context
from lowtide.opt.loops.small_loop import may_grow
from lowtide.opt.vectoriser.choice import version_loops
from lowtide.opt.vectoriser.glance import check_at_a_glance
from lowtide.opt.vectoriser.refusal import Refusal

NAME: Final = "version-checks"


def version_checked_recurrences(function: Function, context: Context) -> bool:
    graph = function.body
    if not may_grow(function) or not any(block.terminator.op == ops.UNREACHABLE for block in graph.blocks):
        return False
    loops = loops_of(graph)
    chosen = filter(_is_checked_recurrence, reversed(loops.inner_first))
    return version_loops(NAME, function, chosen, partial(_version, function, loops, context), context)


def _is_checked_recurrence(loop: Loop) -> bool:
    if loop.children or not _branches_only_to_check(loop):
        return False
    return _loads_beside_its_store(loop) or _stores_with_a_stride(loop)


def _branches_only_to_check(loop: Loop) -> bool:
    others = [block for block in loop.own_blocks if block not in loop.latches]
    return bool(others) and all(any(x.terminator.op == ops.UNREACHABLE for x in block.succs) for block in others)


def _loads_beside_its_store(loop: Loop) -> bool:
    """Whether a load's address and a store's differ by a constant that is not zero."""
    nodes = [node for block in loop.own_blocks for node in block.body]
    stored = dict([split_offset(node.inputs[0]) for node in nodes if node.op == ops.STORE])
    loaded = [split_offset(node.inputs[0]) for node in nodes if node.op == ops.LOAD]
    return any(stored.get(base, offset) != offset for base, offset in loaded)


def _stores_with_a_stride(loop: Loop) -> bool:
    """Whether a loop has a store, and a counter that is multiplied by what is no constant to make an address."""
    products = [x for phi in loop.header.phis for x in phi.uses if x.op == ops.MUL and x.inputs[1].op != ops.CONST]
    is_strided = any(user.op == ops.PTRADD for product in products for user in product.uses)
    return is_strided and any(node.op == ops.STORE for block in loop.own_blocks for node in block.body)


def _version(function: Function, loops: Loops, context: Context, loop: Loop) -> str:
    check_at_a_glance(loop)
    from lowtide.opt.vectoriser.emitter import FastVersion
    from lowtide.opt.vectoriser.lifting import lift
    from lowtide.opt.vectoriser.tree import Exit

    nest, version = lift(context.builder(function), loop, loops)
    if nest.held or any(isinstance(statement, Exit) for statement in nest.root.body):
        raise Refusal("not all that it needs can be tested ahead of it")
    reason, fast = f"checks at run time: {len(version.tests())}", FastVersion(nest, version, function.processor)
    fast.join(context.fuel)
    if not _loads_beside_its_store(loop):  # a recurrence would gain nothing from partial unrolling
        for block in fast.rounds[0].blocks:
            block.terminator.flags &= ~ops.KEEP_ROLLED
    return reason
