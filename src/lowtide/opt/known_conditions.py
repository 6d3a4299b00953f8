"""Use what a branch has shown about its condition in the values that follow it.

After a branch on `c`, a select by `c` has only one arm, and a flag that holds `c` is a constant. Pure nodes float, so
each pinned user that the branch decides gets its own copy of the few nodes between itself and `c`.
"""

from typing import Final

from lowtide.analysis.branch_facts import JOINS, BranchFact, BranchFacts, consequences, known_value
from lowtide.analysis.implication import decide
from lowtide.ir import ops
from lowtide.ir.fuel import Fuel
from lowtide.ir.graph import Block, Graph, Node

MOST_DEPENDANTS: Final = 16  # floating nodes, of one condition
MOST_USES: Final = 32


def use_known_conditions(graph: Graph, blocks: list[Block], facts: BranchFacts, fuel: Fuel) -> bool:
    conditions: dict[Node, None] = {}
    for block in blocks:
        if block.terminator.op == ops.BRANCH:
            _note_conditions(block.terminator.inputs[0], conditions)
    changed = False
    for condition in conditions:
        if len(condition.uses) <= MOST_USES and _is_a_value(condition):
            substitution = Substitution(graph, condition)
            for user, index in substitution.uses():
                block = user.block
                known = facts.on_edge(block.preds[index], block) if user.op == ops.PHI else facts.within(block)
                value = _value_of(condition, known)
                if value is not None and fuel.spend():
                    substitution.apply(user, index, value)
                    changed = True
    return changed


def _value_of(condition: Node, known: list[BranchFact]) -> int | None:
    value = known_value(condition, known)
    if value is None and ops.TRAITS[condition.op] & ops.COMPARES:
        return decide(condition, condition.inputs[0], condition.inputs[1], known)
    return value


def _note_conditions(tested: Node, found: dict[Node, None]) -> None:
    """Collect the conditions that a branch may decide: its own, those that it joins, and their like."""
    joined = [tested]
    if tested.op in JOINS:
        joined = [fact.condition for value in (0, 1) for fact in consequences(tested, value)]
    for condition in joined:
        found[condition] = None
        if ops.TRAITS[condition.op] & ops.COMPARES:
            left, right = condition.inputs
            users = right.uses if left.op == ops.CONST else left.uses
            for other in users if len(users) <= MOST_USES else users[:MOST_USES]:
                if other is not condition and ops.TRAITS[other.op] & ops.COMPARES:
                    if left in other.inputs and right in other.inputs:
                        found[other] = None


def _is_a_value(condition: Node) -> bool:
    """Whether anything but a branch uses a condition."""
    for user in condition.uses:
        if user.op != ops.BRANCH:
            return True
    return False


class Substitution:
    """Puts a constant in place of one condition, for those of its pinned users where it is known."""

    def __init__(self, graph: Graph, condition: Node) -> None:
        self._graph = graph
        self._condition = condition
        self._dependants = {condition: None}
        self._users: dict[Node, None] = {}
        pending = [condition]
        for node in pending:
            for user in node.uses[:MOST_USES]:
                if user.pinned:
                    self._users[user] = None
                elif user.op != ops.FREEZE and user not in self._dependants and len(pending) < MOST_DEPENDANTS:
                    self._dependants[user] = None
                    pending.append(user)

    def uses(self) -> list[tuple[Node, int]]:
        """Each pinned user, with the index of an input that depends on the condition."""
        users = [user for user in self._users if len(user.inputs) <= MOST_USES]
        return [(user, index) for user in users for index, x in enumerate(user.inputs) if x in self._dependants]

    def apply(self, user: Node, index: int, value: int) -> None:
        constant = self._graph.const(self._condition.type, value)
        self._graph.set_input(user, index, self._copy(user.inputs[index], {self._condition: constant}))

    def _copy(self, node: Node, copies: dict[Node, Node]) -> Node:
        if node in self._dependants and node not in copies:
            copies[node] = self._graph.pure_like(node, [self._copy(x, copies) for x in node.inputs], node.flags)
        return copies.get(node, node)
