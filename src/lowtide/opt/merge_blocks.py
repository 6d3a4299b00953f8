"""Keep one of each set of blocks that do the same and then go the same way.

Inlining repeats a callee's failure paths and clean-ups at every call. Blocks are taken successors first,
so whole equal tails are merged. It must wait until inlining is over, since a merged call would belong to
two scopes at once: see Note [Scopes]. Linear in the graph.
"""

from typing import Final

from lowtide.analysis.dominators import dominators_of
from lowtide.ir import cfg, ops
from lowtide.ir.graph import Block, Graph
from lowtide.ir.module import Function
from lowtide.opt.context import Context

LONGEST_BLOCK: Final = 24

_COMPARABLE: Final = frozenset([ops.CALL, ops.RESULT, ops.LANDING_PAD, ops.LOAD, ops.STORE, ops.TRAP])
_ENDINGS: Final = frozenset([ops.JUMP, ops.UNREACHABLE, ops.RESUME])


def merge_equal_blocks(function: Function, context: Context) -> None:
    graph = function.body
    if len(graph.blocks) < 4 or graph.calls_setjmp:
        return
    first: dict[tuple[object, ...], Block] = {}
    before = context.fuel.spent
    for block in reversed(dominators_of(graph).order):
        key = _description(block)
        if key is not None and (twin := first.setdefault(key, block)) is not block:
            if not any(pred.leads_to(twin) for pred in block.preds) and context.fuel.spend():
                _merge(graph, block, twin)
    if context.fuel.spent > before:
        cfg.remove_unreachable(graph)


def _description(block: Block) -> tuple[object, ...] | None:
    """Equal for blocks that can stand for each other. A value of the block's own is named by its position."""
    end = block.terminator
    if end.op not in _ENDINGS or not 0 < len(block.body) <= LONGEST_BLOCK or block.phis or block.label is not None:
        return None
    if not block.preds or not (block.is_landing_pad or all(map(cfg.can_redirect, block.preds))):
        return None
    passed = cfg.incoming(block.succs[0], block) if block.succs else []
    positions = {node: index for index, node in enumerate(block.body)}
    parts: list[object] = [end.op, block.unlikely, *block.succs, *[positions.get(x, x) for x in end.inputs + passed]]
    for node in block.body:
        if node.op not in _COMPARABLE:
            return None
        if sum(user.block is block for user in node.uses) + passed.count(node) != len(node.uses):
            return None
        detail = (node.aux.signature, node.aux.attributes) if node.op == ops.CALL else node.aux
        parts.append((node.op, node.type, node.value, detail, *[positions.get(x, x) for x in node.inputs]))
    return tuple(parts)


def _merge(graph: Graph, block: Block, twin: Block) -> None:
    for pred in list(block.preds):
        cfg.redirect(graph, pred, block, twin, [])
    for kept, lost in zip(twin.body, block.body, strict=True):
        if kept.line != lost.line:
            kept.line = None
