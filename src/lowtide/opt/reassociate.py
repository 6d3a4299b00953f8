"""Reorder each chain of integer additions or exclusive ors so that the term which is ready last joins it last.

The rounds of a hash are bound by such chains. Terms that a loop does not change come first, and so leave the loop.
Runs late, since it drops the promises not to wrap. Linear in the graph.
"""

from typing import Final

from lowtide.analysis.loops import loops_of
from lowtide.ir import ops
from lowtide.ir.graph import Graph, Node
from lowtide.ir.module import Function
from lowtide.ir.types import I32, I64
from lowtide.opt.context import Context

LOAD_CYCLES: Final = 4
CARRIED_CYCLES: Final = 16  # how far a loop's other recurrences are taken to lag behind its counters
CYCLES_FOR_A_LOOP: Final = 1 << 20  # so that whatever a loop computes is later than all that it is given


def reassociate(function: Function, context: Context) -> bool:
    graph = function.body
    roots = [node for node in graph.nodes() if _is_root(node)]
    if not roots:
        return False
    clock, changed = _Clock(graph), False
    for root in sorted(roots, key=lambda node: node.id):
        terms = _terms(root) if _is_root(root) else []
        if sum([term.op != ops.CONST for term in terms]) < 3:
            continue
        terms.sort(key=clock.ready)
        if _finishing_time([clock.ready(term) for term in terms]) < clock.ready(root) and context.fuel.spend():
            chain = terms[0]
            for term in terms[1:]:
                chain = graph.pure(root.op, root.type, [chain, term])
            graph.replace(root, chain)
            changed = True
    return changed


def _is_link(node: Node) -> bool:
    """Whether a node's only use is in a like operation."""
    return len(node.uses) == 1 and node.uses[0].op == node.op


def _is_root(node: Node) -> bool:
    """Whether a node ends a chain of at least two operations."""
    op = node.op
    if (op != ops.ADD and op != ops.XOR) or (node.type is not I32 and node.type is not I64) or not node.uses:
        return False
    return not _is_link(node) and (_is_link(node.inputs[0]) or _is_link(node.inputs[1]))


def _terms(root: Node) -> list[Node]:
    terms, pending = [], [root]
    while pending:
        node = pending.pop()
        if node is root or _is_link(node):
            pending += reversed(node.inputs)
        else:
            terms.append(node)
    return terms


def _finishing_time(times: list[int]) -> int:
    """When a chain ends whose terms are ready at these times."""
    time = times[0]
    for later in times[1:]:
        time = max(time, later) + 1
    return time


class _Clock:
    """Estimates the cycle in which each value is ready, on a processor that waits only for operands."""

    def __init__(self, graph: Graph) -> None:
        self._loops = loops_of(graph)
        self._times: dict[Node, int] = {}

    def ready(self, root: Node) -> int:
        times, stack = self._times, [root]
        while root not in times:
            node = stack[-1]
            operands = node.inputs if not node.pinned or node.op == ops.LOAD else []
            if missing := [x for x in operands if x not in times]:
                stack += missing
            else:
                times[stack.pop()] = max([self._earliest(node), *[times[x] for x in operands]]) + _latency(node)
        return times[root]

    def _earliest(self, node: Node) -> int:
        loop = self._loops.innermost[node.block.id] if node.pinned else None
        return 0 if loop is None else CYCLES_FOR_A_LOOP * self._loops.dominators.rank[loop.header.id]


def _latency(node: Node) -> int:
    if node.op == ops.PHI:
        is_counter = any(
            len(x.inputs) == 2 and x.inputs[0] is node and x.inputs[1].op == ops.CONST for x in node.inputs
        )
        return 0 if is_counter else CARRIED_CYCLES
    if node.op == ops.LOAD:
        return LOAD_CYCLES
    return 0 if not node.inputs or node.op == ops.TRUNC or node.op == ops.PTRADD else 3 if node.op == ops.MUL else 1
