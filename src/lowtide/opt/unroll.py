"""Unroll small loops that make a few trips, known in advance. Their indices become constants.

The trips are counted by running the loop's test on constants. Each is then peeled off, and the clean-up finds
that what is left of the loop is never reached: a wrong count could cost space, but not change the program.
"""

from typing import Final

from lowtide.analysis.invariance import computed_in, varying_in
from lowtide.analysis.loops import Loop, innermost_loops
from lowtide.ir import cfg, ops
from lowtide.ir.graph import Block, Node
from lowtide.ir.module import Function
from lowtide.ir.queries import split_offset
from lowtide.ir.types import I1, I64
from lowtide.opt.context import Context
from lowtide.opt.control import clean_up
from lowtide.opt.duplicate import Duplicator, can_duplicate

MOST_TRIPS: Final = 16
LARGEST: Final = 160  # nodes in all the copies, less those that become constants
MOST_BLOCKS: Final = 8
DEEPEST_NEST: Final = 2
CALL_SIZE: Final = 16

Known = tuple[Node | None, int]  # a constant, or an offset from a pointer that the loop does not change


def unroll_loops(function: Function, context: Context) -> None:
    graph = function.body
    for _ in range(0 if function.attributes & {"optsize", "minsize", "cold"} else DEEPEST_NEST):
        chosen = [(loop, trips) for loop in innermost_loops(graph) if (trips := _trips(loop)) and context.fuel.spend()]
        if not chosen:
            return
        duplicator = Duplicator(graph)
        for loop, trips in chosen:
            for _ in range(trips):
                _peel(loop, duplicator)
        duplicator.repair()
        clean_up(context.builder(function), context.fuel)


def _peel(loop: Loop, duplicator: Duplicator) -> None:
    inside = set(loop.own_blocks)
    for block in loop.own_blocks:
        duplicator.copy(block, [pred for pred in block.preds if pred not in inside])


def _trips(loop: Loop) -> int:
    """How many there are, if the loop is worth unrolling."""
    blocks, header, latch = loop.own_blocks, loop.header, loop.latches[0]
    if len(header.preds) != 2 or len(blocks) > MOST_BLOCKS or latch.terminator.op != ops.BRANCH:
        return 0
    back = header.preds.index(latch)
    if not any(phi.inputs[1 - back].op == ops.CONST or phi.inputs[back].op == ops.PTRADD for phi in header.phis):
        return 0
    varying = varying_in(blocks, LARGEST)
    if varying is None or latch.terminator.flags & ops.KEEP_ROLLED or not _can_peel(blocks, header.preds[1 - back]):
        return 0
    nodes, size = computed_in(blocks, varying), 0
    values: dict[Node, Known | None] = {phi: _fixed(phi.inputs[1 - back]) for phi in header.phis}
    for trips in range(1, MOST_TRIPS + 1):
        verdict = _value(latch.terminator.inputs[0], values, varying)
        size += sum(_size(node) for node in nodes if _value(node, values, varying) is None) if verdict else 0
        if verdict is None or size > LARGEST:
            return 0
        if latch.succs[1 - verdict[1]] is not header:
            return trips
        values = {phi: _value(phi.inputs[back], values, varying) for phi in header.phis}
    return 0


def _can_peel(blocks: list[Block], entry: Block) -> bool:
    is_acyclic = all(set(block.preds) <= set(blocks[:index]) for index, block in enumerate(blocks) if index)
    return is_acyclic and cfg.can_redirect(entry) and all(map(can_duplicate, blocks))


def _size(node: Node) -> int:
    if node.op == ops.BRANCH:
        return 0 if node.block.succs[0] is node.block or node.block.succs[1] is node.block else 2
    return CALL_SIZE if node.op == ops.CALL else node.op not in (ops.PHI, ops.JUMP, ops.PTRADD, ops.RESULT)


def _fixed(node: Node) -> Known | None:
    if node.op == ops.CONST:
        return None, node.value
    base, offset = split_offset(node)
    return None if node.type.is_integer or node.type.is_float else (base, offset & I64.mask)


def _value(node: Node, values: dict[Node, Known | None], varying: dict[Node, None]) -> Known | None:
    if node not in values:
        values[node] = _fixed(node) if node not in varying else None if node.pinned else _folded(node, values, varying)
    return values[node]


def _folded(node: Node, values: dict[Node, Known | None], varying: dict[Node, None]) -> Known | None:
    fold = ops.FOLDS[node.op]
    first = _value(node.inputs[0], values, varying) if fold else None
    last = _value(node.inputs[-1], values, varying) if first else None
    if fold is None or first is None or last is None:
        return None
    if node.op != ops.PTRADD and (
        first[0] is not last[0] or (first[0] is not None and node.op not in (ops.EQ, ops.NE))
    ):
        return None
    result = fold(node.type, node.inputs[0].type, first[1], last[1])
    return None if result is None else (None if node.type is I1 else first[0], result)
