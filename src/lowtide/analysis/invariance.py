"""Which values stay the same throughout a loop."""

from lowtide.analysis.loops import Loop, Loops
from lowtide.ir.graph import Node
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
