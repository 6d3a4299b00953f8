"""Which values stay the same throughout a loop."""

from lowtide.analysis.loops import Loop, Loops
from lowtide.ir.graph import Block, Node
from lowtide.ir.queries import is_floating


class Invariance:
    def __init__(self, loop: Loop, loops: Loops) -> None:
        self.loop = loop
        self.loops = loops
        self._known: dict[Node, bool] = {}

    def holds(self, root: Node) -> bool:
        known, stack = self._known, [root]
        while stack:
            node = stack[-1]
            if not is_floating(node):
                known[node] = not node.pinned or not self.loops.contains(self.loop, node.block)
            elif node not in known:
                waiting = [operand for operand in node.inputs if operand not in known]
                if waiting:
                    stack += waiting
                    continue
                known[node] = all(known[operand] for operand in node.inputs)
            stack.pop()
        return known[root]


def varying_in(blocks: list[Block], most: int) -> dict[Node, None] | None:
    """The pinned nodes of some blocks, and all that floats on them, unless that is more than `most` nodes."""
    found = dict.fromkeys([node for block in blocks for node in block.nodes()])
    pending = list(found)
    for node in pending:
        if len(pending) > most:
            return None
        for user in node.uses:
            if not user.pinned and user not in found:
                found[user] = None
                pending.append(user)
    return found


def computed_in(blocks: list[Block], varying: dict[Node, None]) -> list[Node]:
    """Those of `varying` that the blocks themselves need."""
    found = [node for block in blocks for node in block.nodes()]
    seen = set(found)
    for node in found:
        for operand in node.inputs:
            if operand in varying and operand not in seen:
                seen.add(operand)
                found.append(operand)
    return found
