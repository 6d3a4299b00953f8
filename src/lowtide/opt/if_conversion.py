"""Turn a branch into selects, where its arms only compute a few cheap values.

Pure values float, so such arms are empty blocks already. A branch with a strong hint is kept, since it
will be predicted. Linear in the graph.
"""

from typing import Final

from lowtide.analysis.costs import CostModel
from lowtide.ir import cfg, ops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Block, Node
from lowtide.ir.module import Function
from lowtide.ir.queries import is_floating
from lowtide.ir.types import Type
from lowtide.opt.context import Context
from lowtide.opt.control import is_forwarding_block
from lowtide.opt.empty_arms import empty_arms

BUDGET: Final = 7
LONGEST_LADDER: Final = 8  # of `else if`: selects climb all of it, where branches may leave at the first rung
NEW_BEST: Final = 0.04  # the chance that a trip of a search finds one


def convert_ifs(function: Function, context: Context) -> bool:
    graph, builder, changed = function.body, context.builder(function), False
    rungs: dict[Block, int] = {}  # for each converted block, how many branches it stands for
    for block in reversed(graph.blocks):
        end = block.terminator
        if end.op != ops.BRANCH or (end.probability is not None and not 0.05 < end.probability < 0.95):
            continue
        if block.succs[0].terminator.op != ops.JUMP and block.succs[1].terminator.op != ops.JUMP:
            continue
        changed |= empty_arms(graph, block, context.fuel)
        if_true, if_false = block.succs
        (left, merge), (right, other) = _arm(block, if_true), _arm(block, if_false)
        ladder = 1 + rungs.get(left, 0) + rungs.get(right, 0)
        is_wanted = ladder <= LONGEST_LADDER and not if_true.unlikely and not if_false.unlikely
        if merge is other and merge is not block and is_wanted:
            pairs = list(zip(cfg.incoming(merge, left), cfg.incoming(merge, right), strict=True))
            keeps_if = _keeps_best_index_if(end.inputs[0], merge, pairs)
            if (keeps_if is not None or _is_cheap(end.inputs[0], pairs, context.costs)) and context.fuel.spend():
                changed = True
                if keeps_if is None:
                    _convert(builder, block, merge, pairs)
                    rungs[block] = ladder
                else:
                    end.aux = 1 - NEW_BEST if keeps_if else NEW_BEST
    if changed:
        cfg.remove_unreachable(graph)
    return changed


def _arm(block: Block, succ: Block) -> tuple[Block, Block]:
    """The edge by which an arm leaves, looking through a block that only jumps."""
    return (succ, succ.succs[0]) if is_forwarding_block(succ) else (block, succ)


def _is_cheap(condition: Node, pairs: list[tuple[Node, Node]], costs: CostModel) -> bool:
    """Whether the selects, and the nodes that only one arm needs, are within the budget."""
    cost = 0
    for left, right in pairs:
        if left is right:
            continue
        if left.type.bits > 64 or (left.type.is_float and not _compares(condition, left.type)):
            return False
        cost += 2 if _common_term(left, right) is None else 1
        pending = [left, right]
        for node in pending:
            if is_floating(node) and len(node.uses) == 1:
                cost += costs.latency(node)
                pending += node.inputs
            if cost > BUDGET:
                return False
    return True


def _common_term(left: Node, right: Node) -> Node | None:
    """The value that both arms add to, or set bits of, if there is one. That need be done only once, after a select."""
    if left.op != right.op or left.op not in (ops.ADD, ops.OR, ops.XOR) or len(left.uses) + len(right.uses) > 2:
        return None
    return next((x for x in left.inputs if x in right.inputs and x.op != ops.CONST), None)


def _keeps_best_index_if(condition: Node, merge: Block, pairs: list[tuple[Node, Node]]) -> bool | None:
    """Recognise `if (a[i] < a[best]) best = i`, and give the condition's value for which `best` stays as it is.

    That is the usual one, and a select would make each trip wait for a load.
    """
    operands = [x.inputs[0] if x.op in (ops.ZEXT, ops.SEXT) else x for x in condition.inputs]
    addresses = [x.inputs[0] for x in operands if x.op == ops.LOAD]
    if not addresses:
        return None
    for phi, (left, right) in zip(merge.phis, pairs, strict=True):
        for kept, new in ((left, right), (right, left)):
            if kept.op == ops.PHI and (kept is phi or kept in phi.uses) and not _follows_from(new, kept):
                if any(_follows_from(address, kept) for address in addresses):
                    return kept is left
    return None


def _follows_from(node: Node, source: Node, depth: int = 5) -> bool:
    if node is source:
        return True
    return depth > 0 and is_floating(node) and any(_follows_from(x, source, depth - 1) for x in node.inputs)


def _compares(condition: Node, type_: Type) -> bool:
    """Whether a condition compares floats of this type, so that a select by it can stay in float registers."""
    return bool(ops.TRAITS[condition.op] & ops.COMPARES) and condition.inputs[0].type is type_ and type_.bits > 16


def _convert(builder: Builder, block: Block, merge: Block, pairs: list[tuple[Node, Node]]) -> None:
    condition = block.terminator.inputs[0]
    values = [left if left is right else _select(builder, condition, left, right) for left, right in pairs]
    cfg.reopen(builder.graph, block)
    builder.at_end(block).jump(merge)
    cfg.feed_phis(builder.graph, merge, values)


def _select(builder: Builder, condition: Node, left: Node, right: Node) -> Node:
    common = _common_term(left, right)
    if common is None:
        return builder.select(condition, left, right)
    if_true, if_false = [x.inputs[1] if x.inputs[0] is common else x.inputs[0] for x in (left, right)]
    return builder.binary(left.op, common, builder.select(condition, if_true, if_false), left.flags & right.flags)
