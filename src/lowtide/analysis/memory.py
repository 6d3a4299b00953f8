"""Thread the memory chain through a graph, and walk along it.

Note [The memory chain]
There is one chain for all of memory. An effect takes a state and is the next state; a load takes a
state and gives none; where paths with different states meet, a MERGE joins them. The chain follows wholly from
the order of the pinned nodes, so a load always sits where its own state is current. No pass keeps it
up to date: one that wants it calls `thread_memory`, which fills in `Node.state`.
"""

from typing import Final

from lowtide.analysis.aliasing import Aliasing, Location
from lowtide.analysis.dominators import Dominators
from lowtide.ir import ops
from lowtide.ir.graph import Block, Graph, Node
from lowtide.ir.types import VOID

LONGEST_WALK: Final = 100


def thread_memory(graph: Graph, dominators: Dominators) -> list[Node]:
    """Give each pinned node its state, and return the state at the end of each block, by block id.

    A MERGE has the states of its block's predecessors as `aux`, and the state at the end of its
    immediate dominator as `state`. The state at entry is a MERGE of nothing.
    """
    start = Node(-1, ops.MERGE, VOID, [], graph.entry)
    start.aux = []
    at_end = [start] * graph.block_count
    merges = []
    for block in dominators.order:
        state = at_end[block.preds[0].id] if block.preds else start
        if len(block.preds) > 1 and not _brings_one_state(block, at_end, dominators.rank):
            state = Node(-1, ops.MERGE, VOID, [], block)
            state.state = at_end[dominators.parent[block.id].id]
            merges.append(state)
        for node in block.body:
            node.state = state
            if ops.TRAITS[node.op] & ops.EFFECT:
                state = node
        end = block.terminator
        end.state = state
        at_end[block.id] = end if ops.TRAITS[end.op] & ops.EFFECT else state
    for merge in merges:
        merge.aux = [at_end[pred.id] for pred in merge.block.preds]
    return at_end


def _brings_one_state(block: Block, at_end: list[Node], rank: list[int]) -> bool:
    state = at_end[block.preds[0].id]
    for pred in block.preds:
        if at_end[pred.id] is not state or not 0 <= rank[pred.id] < rank[block.id]:
            return False
    return True


class Walker:
    """Finds last writes in a graph whose memory is threaded. Its user sets `steps_left` to bound the work.

    An effect that has been removed since was a call that wrote nothing.
    """

    def __init__(self, aliasing: Aliasing) -> None:
        self.steps_left = 0
        self._aliasing = aliasing
        self._clean: dict[tuple[object, ...], bool] = {}

    def last_write(self, state: Node, location: Location) -> Node:
        """A state since which the location is sure to be unchanged: the earliest, if the steps last."""
        aliasing = self._aliasing
        while self.steps_left and state.state is not None:
            self.steps_left -= 1
            if state.op == ops.STORE:  # the commonest by far, so it is asked about directly
                if aliasing.may_feed(aliasing.location(state), location):
                    break
            elif state.op == ops.MERGE:
                if not self._is_clean(state, location):
                    break
            elif state.op != ops.DEAD and aliasing.may_write(state, location):
                break
            state = state.state
        return state

    def _is_clean(self, merge: Node, location: Location) -> bool:
        """Whether no path to a merge from its dominator writes the location."""
        key = (merge, location.base, location.offset, location.size, location.tag)
        is_clean = self._clean.get(key)
        if is_clean is None:
            is_clean = self._clean[key] = self._search(merge, location)
        return is_clean

    def _search(self, merge: Node, location: Location) -> bool:
        seen = {merge, merge.state}
        pending = [merge]
        for state in pending:
            if state.op == ops.MERGE:
                before = state.merged_states
                if len(pending) + len(before) > LONGEST_WALK:
                    return False
                for earlier in before:
                    if earlier not in seen:
                        seen.add(earlier)
                        pending.append(earlier)
            elif len(pending) >= LONGEST_WALK or (state.op != ops.DEAD and self._aliasing.may_write(state, location)):
                return False
            elif state.state is not None and state.state not in seen:
                seen.add(state.state)
                pending.append(state.state)
        return True
