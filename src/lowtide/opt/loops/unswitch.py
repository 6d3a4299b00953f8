"""Make two versions of a short loop that tests a condition which never changes, and choose between them once.

It comes after the vectoriser, so only loops that stay scalar are copied. The test is of the frozen condition, since the
loop might never have looked at it. Only a few loops of a function are taken, which keeps the pass linear.
"""

from typing import Final

from lowtide.analysis.invariance import Invariance
from lowtide.analysis.loops import Loop, innermost_loops, loops_of
from lowtide.ir import cfg, ops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Block, Graph, Node
from lowtide.ir.module import Function
from lowtide.ir.queries import is_failure
from lowtide.opt.context import Context
from lowtide.opt.control import clean_up
from lowtide.opt.duplicate import Duplicator, can_duplicate
from lowtide.opt.known_conditions import Substitution
from lowtide.opt.loops.remarks import remark_on_loop
from lowtide.opt.loops.small_loop import has_one_cycle, has_one_way_in, may_grow, small_loop

MOST_LOOPS: Final = 4
MOST_BLOCKS: Final = 6
LARGEST: Final = 40  # nodes


def unswitch_loops(function: Function, context: Context) -> bool:
    graph, builder = function.body, context.builder(function)
    for count in range(MOST_LOOPS if may_grow(function) else 0):
        found = _first_choice(graph)
        if found is None or not context.fuel.spend():
            return count > 0
        remark_on_loop("unswitch", function, found[0], True, "one of its conditions never changes", context)
        _unswitch(builder, found[0], found[1])
        clean_up(builder, context.fuel)
    return may_grow(function)


def _first_choice(graph: Graph) -> tuple[Loop, Node] | None:
    """A loop that is worth two versions, and the condition that tells them apart."""
    for loop in innermost_loops(graph):
        condition = _invariant_condition(loop, Invariance(loop, loops_of(graph))) if _is_plain(loop) else None
        small = None if condition is None else small_loop(loop)
        if condition is not None and small is not None and len(small.computed()) <= LARGEST:
            return loop, condition
    return None


def _is_plain(loop: Loop) -> bool:
    """Whether a loop is short, can be copied, and calls nothing, beside which a test would cost little."""
    blocks = loop.own_blocks
    if len(blocks) > MOST_BLOCKS or not has_one_way_in(loop) or loop.latches[0].terminator.flags & ops.KEEP_ROLLED:
        return False
    only_accesses = all(node.op == ops.LOAD or node.op == ops.STORE for block in blocks for node in block.body)
    return only_accesses and has_one_cycle(loop) and all(map(can_duplicate, blocks))


def _invariant_condition(loop: Loop, invariance: Invariance) -> Node | None:
    """A condition that never changes: of a branch that is no check, or of a select that is carried or stored."""
    ends = [block.terminator for block in loop.own_blocks if block.terminator.op == ops.BRANCH]
    found = [end.inputs[0] for end in ends if not is_failure(end.block, 0) and not is_failure(end.block, 1)]
    back = loop.header.preds.index(loop.latches[0])
    results = [phi.inputs[back] for phi in loop.header.phis]
    results += [node.inputs[1] for block in loop.own_blocks for node in block.body if node.op == ops.STORE]
    found += [x.inputs[0] for x in results if x.op == ops.SELECT and not x.type.is_vector and not invariance.holds(x)]
    return next((x for x in found if x.op != ops.CONST and invariance.holds(x)), None)


def _unswitch(b: Builder, loop: Loop, condition: Node) -> None:
    graph, header = b.graph, loop.header
    if_true = cfg.split_edge(graph, header, header.place_of(loop.entries()[0]))
    test, if_false = cfg.split_edge(graph, if_true, 0), graph.new_block()
    b.at_end(if_false).jump(header)
    cfg.feed_phis(graph, header, cfg.incoming(header, if_true))
    cfg.reopen(graph, test)
    b.at_end(test).branch(b.unary(ops.FREEZE, condition), if_true, if_false)
    copies = _copy_loop(graph, loop, if_false)
    values = dict.fromkeys(loop.own_blocks, 1) | dict.fromkeys(copies, 0)
    substitution = Substitution(graph, condition)
    for user, index in substitution.uses():
        block = user.block.preds[index] if user.op == ops.PHI else user.block
        if block in values:
            substitution.apply(user, index, values[block])


def _copy_loop(graph: Graph, loop: Loop, entry: Block) -> list[Block]:
    """Give one of a loop's entries a whole copy of it, and give the new blocks."""
    duplicator, header, inside = Duplicator(graph), loop.header, set(loop.own_blocks)
    copies = {header: duplicator.copy(header, [entry])}
    for block in loop.own_blocks[1:]:
        copies[block] = duplicator.copy(block, [pred for pred in block.preds if pred not in inside])
    latch = copies[loop.latches[0]]
    cfg.redirect(graph, latch, header, copies[header], cfg.incoming(header, latch))
    duplicator.repair()
    return list(copies.values())
