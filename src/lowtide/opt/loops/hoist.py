"""Hoist loads and divisions that do not change out of loops. Pure nodes need no help: the scheduler moves them.

A node moves only if the loop is sure to reach it, or it cannot fault, or can be kept from faulting. A loop with
very many blocks or writes is left alone, which keeps the pass linear in the size of the nest.
"""

from typing import Final

from lowtide.analysis.aliasing import Aliasing, is_always_readable
from lowtide.analysis.invariance import Invariance
from lowtide.analysis.loops import Loop, Loops
from lowtide.analysis.orderings import Orderings
from lowtide.ir import ops
from lowtide.ir.builder import Builder
from lowtide.ir.fuel import Fuel
from lowtide.ir.graph import Block, Node
from lowtide.ir.module import Function
from lowtide.ir.queries import suspends
from lowtide.opt.context import Context
from lowtide.opt.loops.preheaders import loops_with_preheaders, preheader

MOST_EFFECTS: Final = 64
LARGEST_LOOP: Final = 200


def hoist_invariants(function: Function, context: Context) -> bool:
    loops = loops_with_preheaders(function.body)
    if loops is None:
        return False
    hoister = _Hoister(context.builder(function), loops, context.fuel)
    too_large: set[Loop | None] = set()  # the loops around one that is too large
    for loop in loops.inner_first:
        blocks = [] if loop in too_large else loop.blocks()
        effects = [node for block in blocks for node in block.nodes() if ops.TRAITS[node.op] & ops.EFFECT]
        entry = preheader(loop)
        if not blocks or len(blocks) > LARGEST_LOOP or len(effects) > MOST_EFFECTS:
            too_large.add(loop.parent)
        elif entry is not None:
            hoister.hoist(loop, blocks, effects, entry)
    return hoister.changed


class _Hoister:
    """One run of the pass over one function."""

    def __init__(self, builder: Builder, loops: Loops, fuel: Fuel) -> None:
        self._builder = builder
        self._loops = loops
        self._fuel = fuel
        self._aliasing = Aliasing(builder.graph)
        self._orderings: Orderings | None = None  # which few functions need
        self.changed = False

    def hoist(self, loop: Loop, blocks: list[Block], effects: list[Node], entry: Block) -> None:
        """Move to the preheader, `entry`, whatever may trap but is invariant and safe to move."""
        invariance, certain = Invariance(loop, self._loops), _certain_nodes(loop, self._loops, blocks)
        for block in loop.own_blocks:
            for node in block.body:
                if ops.TRAITS[node.op] & ops.TRAPS and all(map(invariance.holds, node.inputs)):
                    is_safe = _may_move(node, node in certain, effects, self._aliasing)
                    if (is_safe or self._is_checked_division(node, loop, effects)) and self._fuel.spend():
                        if not is_safe:
                            _make_safe(self._builder, node)
                        node.block, self.changed = entry, True
                        entry.body.append(node)
            block.body = [node for node in block.body if node.block is block]

    def _is_checked_division(self, node: Node, loop: Loop, effects: list[Node]) -> bool:
        """Whether a node is an unsigned division that every whole trip makes, by what is known there not to be zero."""
        dominators = self._loops.dominators
        if node.op not in (ops.UDIV, ops.UREM) or node.type.is_vector or any(map(suspends, effects)):
            return False
        if not all(dominators.dominates(node.block, latch) for latch in loop.latches):
            return False
        self._orderings = self._orderings or Orderings(dominators, null_faults=False)
        return self._orderings.holds((ops.NE, node.inputs[1], self._builder.const(node.type, 0)), node.block)


def _make_safe(b: Builder, division: Node) -> None:
    """Divide by one in place of zero, so that a division cannot trap where it would not have been reached."""
    divisor = b.unary(ops.FREEZE, division.inputs[1])
    b.graph.set_input(division, 1, b.select(b.binary(ops.EQ, divisor, 0), b.const(divisor.type, 1), divisor))


def _may_move(node: Node, is_certain: bool, effects: list[Node], aliasing: Aliasing) -> bool:
    """Whether an invariant load or division gives the same value in the preheader, and adds no fault there."""
    if node.op != ops.LOAD:
        return is_certain and not any(map(suspends, effects))  # see Note [Return points]
    location = aliasing.location(node)
    if not is_certain and not is_always_readable(location, node.value):
        return False
    return not any(aliasing.may_write(effect, location) for effect in effects)


def _certain_nodes(loop: Loop, loops: Loops, blocks: list[Block]) -> set[Node]:
    """The nodes that are guaranteed to execute on the first trip: those before any exit, call or inner cycle."""
    dominators = loops.dominators
    certain: set[Node] = set()
    furthest = 0  # the highest rank that the blocks so far can jump to
    for block in sorted(blocks, key=lambda block: dominators.rank[block.id]):
        rank = dominators.rank[block.id]
        for node in block.body:
            if ops.TRAITS[node.op] & ops.EFFECT and node.op != ops.STORE:
                return certain
            if furthest <= rank:
                certain.add(node)
        for succ in block.succs:
            if not loops.contains(loop, succ) or dominators.rank[succ.id] <= rank or block.terminator.op == ops.INVOKE:
                return certain
            furthest = max(furthest, dominators.rank[succ.id])
    return certain
