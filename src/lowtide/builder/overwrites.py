"""Notice when a struct in memory is copied after it has been overwritten, as in `p[i], p[j] = p[j], p[i]`.

Python's `p[i]` would be the old struct, but the builder's refers to the place, and so would give the new one.
"""

from collections import deque
from typing import Final

from lowtide.builder.instructions import Constant, Instruction, Operand

_REMEMBERED: Final = 8  # overwrites, which is more than any swap or rotation makes
_DEEPEST: Final = 8  # of the two expressions that are compared


class Overwrites:
    """The latest assignments of whole structs and arrays. `count` serves as a clock."""

    def __init__(self) -> None:
        self.count = 0
        self._latest: deque[tuple[int, Operand]] = deque(maxlen=_REMEMBERED)

    def note(self, address: Operand) -> None:
        self._latest.append((self.count, address))
        self.count += 1

    def hit(self, address: Operand, since: int) -> bool:
        """Whether an element or a field has been assigned to since some time, by naming it again in the same way."""
        return any(time >= since and other is not address and _alike(other, address) for time, other in self._latest)


def _alike(x: Operand, y: Operand, depth: int = _DEEPEST) -> bool:
    if isinstance(x, Constant) and isinstance(y, Constant):
        return x.bits == y.bits
    if x is y or not (depth and isinstance(x, Instruction) and isinstance(y, Instruction)):
        return x is y
    if x.opcode is not y.opcode or len(x.operands) != len(y.operands):
        return False
    return all(_alike(left, right, depth - 1) for left, right in zip(x.operands, y.operands, strict=True))
