"""Estimate what inlining a function would cost and save, once it has been optimised.

Sizes are roughly in machine instructions. All but the size is found only for small functions, when a call
first asks, so the work is linear.
"""

from typing import Final

from lowtide.analysis.aliasing import escapes
from lowtide.analysis.costs import CostModel
from lowtide.analysis.dominators import dominators_of
from lowtide.analysis.frequencies import Frequencies
from lowtide.analysis.loops import loops_of
from lowtide.analysis.tail_calls import is_guaranteed
from lowtide.ir import ops
from lowtide.ir.assembly import DEFINES_NAME, InlineAssembly
from lowtide.ir.graph import Graph, Node
from lowtide.ir.module import Function
from lowtide.ir.queries import all_calls, derived_uses, split_offset
from lowtide.ir.types import Type

DIRECT_CALL: Final = 20  # the worth of learning where a call goes
MOST_FOLDED: Final = 32
FEW_CALLS: Final = 0.45  # in one run of a function
COLD_BLOCK: Final = 0.02  # likewise: such a block reports an error, or cleans up after one
MOST_PROMOTED: Final = 8  # accesses through one argument

_ONLY_MOVE_BITS: Final = frozenset([ops.BITCAST, ops.FNEG, ops.FABS, ops.SELECT, ops.FREEZE, ops.LANE, ops.SHUFFLE])
_TIED_TO_THE_FRAME: Final = frozenset([ops.VA_START, ops.FRAME_ADDRESS, ops.RETURN_ADDRESS, ops.INDIRECT])


def frequencies_in(graph: Graph) -> list[float]:
    return Frequencies(loops_of(graph)).of if len(graph.blocks) > 1 else [1.0] * graph.block_count


class Summary:
    """What the inliner knows of an optimised function."""

    def __init__(self, function: Function, depth: int, costs: CostModel) -> None:
        self._costs = costs
        self._graph = graph = function.body
        nodes = graph.sweep()
        self.size = sum(map(costs.size, nodes))
        self.frame_size = sum([slot.value for slot in graph.slots])
        self.depth = depth  # of the inlining that has gone into it
        self.obstacle = _obstacle_in(function, nodes)  # why it can never be inlined, or nothing
        self.added = 0  # by its copies so far
        self._is_weighed = False
        self._calls_made = 0.0
        self._cold_size = 0
        self._computes_floats: bool | None = None
        self._savings: dict[tuple[Node, bool], int] = {}

    def seldom_calls(self) -> bool:
        """Whether the function seldom makes calls. If it does, being called is a small part of what it costs."""
        self._weigh_blocks()
        return self._calls_made < FEW_CALLS

    def _weigh_blocks(self) -> None:
        if not self._is_weighed:
            self._is_weighed, frequencies = True, frequencies_in(self._graph)
            self._calls_made = sum([frequencies[call.block.id] for call in all_calls(self._graph)])
            cold = [block for block in self._graph.blocks if frequencies[block.id] < COLD_BLOCK]
            self._cold_size = sum([self._costs.size(node) for block in cold for node in block.nodes()])

    def computes_floats(self) -> bool:
        """Whether the function has arithmetic that may round, or raise a float exception."""
        if self._computes_floats is None:
            self._computes_floats = any(map(_computes_floats, self._graph.nodes()))
        return self._computes_floats

    def savings(self, arguments: list[Node]) -> int:
        """How much smaller a copy would be for these arguments, by folding constants and promoting slots."""
        total = 0
        for index, param in enumerate(self._graph.params):
            is_constant = arguments[index].op == ops.CONST or arguments[index].op == ops.ADDRESS
            if is_constant or split_offset(arguments[index])[0].op == ops.SLOT:
                if (param, is_constant) not in self._savings:
                    self._savings[param, is_constant] = self._folded(param) if is_constant else _promoted(param)
                total += self._savings[param, is_constant]
        return total

    def likely_savings(self, arguments: list[Node]) -> int:
        """What else may be discounted: most of its cold blocks, and tests of a slot that is known to hold constants."""
        self._weigh_blocks()
        total = 3 * self._cold_size // 4
        for param, argument in zip(self._graph.params, arguments, strict=False):
            base = split_offset(argument)[0]
            if base.op == ops.SLOT and _holds_a_constant(base):
                total += 3 * self._savings[param, False]
        return total

    def _folded(self, param: Node) -> int:
        """The size that a constant argument saves.

        That is what depends only on constants, and a fair share of the arms of each branch that does.
        """
        known, saved = [param], 0
        for node in known:
            for user in node.uses:
                if user.op == ops.BRANCH or user.op == ops.SWITCH:
                    ways = len(user.block.succs)
                    saved += self._costs.size(user) + self._arms(user) * (ways - 1) // ways
                elif (user.op == ops.CALL or user.op == ops.INVOKE) and user.inputs[0] is node:
                    saved += DIRECT_CALL
                elif user.op == ops.SELECT and user.inputs[0] is node:
                    saved += 2
                elif ops.TRAITS[user.op] & ops.PURE and user not in known and len(known) < MOST_FOLDED:
                    if all(x.op == ops.CONST or x in known for x in user.inputs):
                        known.append(user)
                        saved += self._costs.size(user)
                    elif user.pinned and user.inputs[1] is node:  # a division, which needs no divide instruction now
                        saved += 5
        return min(saved, self.size)

    def _arms(self, end: Node) -> int:
        dominators = dominators_of(self._graph)
        arms = [succ for succ in end.block.succs if len(succ.preds) == 1]
        blocks = [block for block in self._graph.blocks if any(dominators.dominates(arm, block) for arm in arms)]
        return sum([self._costs.size(node) for block in blocks for node in block.nodes()])


def _holds_a_constant(slot: Node) -> bool:
    """Whether a constant is stored in a slot, as in a new iterator or hasher. A callee's tests of it may then fold."""
    fields = [slot, *[user for user in slot.uses[:MOST_FOLDED] if user.op == ops.PTRADD]]
    return any(user.op == ops.STORE and user.inputs[1].op == ops.CONST for x in fields for user in x.uses[:MOST_FOLDED])


def _computes_floats(node: Node) -> bool:
    if not ops.TRAITS[node.op] & ops.PURE or node.op in _ONLY_MOVE_BITS:
        return False
    return _holds_floats(node.type) or _holds_floats(node.inputs[0].type)


def _holds_floats(type_: Type) -> bool:
    return type_.is_float or (type_.is_vector and type_.lane.is_float)


def _promoted(param: Node) -> int:
    """The size that is saved when an argument is the address of a caller's slot.

    The accesses to a caller's slot may become uses of registers, unless the address goes further.
    """
    return 0 if escapes(param) else 2 * min(len(derived_uses(param)), MOST_PROMOTED)


def _obstacle_in(callee: Function, nodes: list[Node]) -> str:
    if callee.is_interposable:
        return "the linker may choose another definition"
    if callee.labels:
        return "the address of one of its blocks is taken"
    if callee.body.calls_setjmp:
        return "it calls setjmp"
    if "naked" in callee.attributes:
        return "it is naked"
    for node in nodes:
        if isinstance(node.aux, InlineAssembly) and DEFINES_NAME in node.aux.attributes:
            if "alwaysinline" not in callee.attributes:
                return "its assembly defines a name"
        if node.op in _TIED_TO_THE_FRAME:
            return "it looks at its own frame"
        if node.op == ops.CALL and is_guaranteed(node):
            return "it makes a guaranteed tail call"
        if node.op == ops.ALLOCA and "alwaysinline" not in callee.attributes:
            return "its frame has no fixed size"
    return ""
