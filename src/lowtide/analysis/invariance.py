"""Find which values stay the same throughout a loop."""

from typing import Final

from lowtide.analysis.loops import Loop, Loops
from lowtide.ir.graph import Block, Node

LONGEST_WALK: Final = 400  # or many loops that share one long expression would cost the product


class Invariance:
    """Answers, and remembers, whether values are invariant in one loop. The nodes in `held` are taken to be."""

    def __init__(self, loop: Loop, loops: Loops, held: list[Node] | None = None) -> None:
        self.loop = loop
        self.loops = loops
        self._known: dict[Node, bool] = dict.fromkeys(held or [], True)

    def holds(self, root: Node) -> bool:
        """Whether a value is the same on every trip.

        An expression that is too large to look through is taken to vary.
        """
        known = self._known
        if root in known:
            return known[root]
        if root.pinned:
            return not self.loops.contains(self.loop, root.block)
        stack = [root]
        for _ in range(LONGEST_WALK):
            node = stack[-1]
            if node in known:
                pass
            elif node.pinned or not node.inputs:
                known[node] = not node.pinned or not self.loops.contains(self.loop, node.block)
            else:
                height, is_invariant = len(stack), True
                for operand in node.inputs:
                    if operand not in known:
                        stack.append(operand)
                    elif not known[operand]:
                        is_invariant = False
                if len(stack) > height:
                    continue
                known[node] = is_invariant
            stack.pop()
            if not stack:
                break
        return known.setdefault(root, False)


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


def needed_by(roots: list[Node], varying: dict[Node, None]) -> list[Node]:
    """The roots, and those of `varying` that they are computed from."""
    found, seen = list(roots), set(roots)
    for node in found:
        for operand in node.inputs:
            if operand in varying and operand not in seen:
                seen.add(operand)
                found.append(operand)
    return found
