"""Recognise the shuffles that instruction sets have special forms for."""

from collections.abc import Callable

from lowtide.ir.graph import Node

Source = tuple[Node, int]  # a vector, and which of its lanes


class Shuffle:
    """A shuffle of bytes: `bytes` says where each of the result's comes from, if that matters."""

    def __init__(self, bytes_: list[Source | None]) -> None:
        self.bytes = bytes_
        self.sources = list(dict.fromkeys([source[0] for source in bytes_ if source is not None]))

    def lanes(self, size: int) -> list[Source | None] | None:
        """The same in lanes of so many bytes, if they all move whole."""
        found: list[Source | None] = [None] * (len(self.bytes) // size)
        for index, source in enumerate(self.bytes):
            if source is not None:
                whole = (source[0], source[1] // size)
                if source[1] % size != index % size or found[index // size] not in (None, whole):
                    return None
                found[index // size] = whole
        return found

    def match(self, size: int, pick: Callable[[int], int]) -> tuple[Node, Node] | None:
        """The operands for an instruction that takes lane `pick(n)` of two vectors, side by side, to lane n."""
        lanes, operands = self.lanes(size), dict[int, Node]()
        if lanes is None:
            return None
        for index, source in enumerate(lanes):
            side, lane = divmod(pick(index), len(lanes))
            if source is not None and (source[1] != lane or operands.setdefault(side, source[0]) is not source[0]):
                return None
        return operands.get(0) or operands[1], operands.get(1) or operands[0]

    def interleaves(self, size: int, half: int) -> tuple[Node, Node] | None:
        count = len(self.bytes) // size
        return self.match(size, lambda n: n % 2 * count + half * count // 2 + n // 2)

    def alternates(self, size: int, start: int) -> tuple[Node, Node] | None:
        return self.match(size, lambda n: 2 * n + start)

    def transposes(self, size: int, start: int) -> tuple[Node, Node] | None:
        return self.match(size, lambda n: n % 2 * 16 // size + n // 2 * 2 + start)

    def mirrors(self, size: int, group: int) -> tuple[Node, Node] | None:
        """The lanes of one vector, reversed within each group of so many bytes."""
        return self.match(size, lambda n: n ^ group // size - 1)

    def slides(self, distance: int) -> tuple[Node, Node] | None:
        return self.match(1, lambda n: n + distance)

    def inserts(self, size: int) -> tuple[Node, int, Source] | None:
        """The vector that keeps all its lanes but one, which lane that is, and what replaces it."""
        lanes = self.lanes(size) or []
        for whole in self.sources:
            changed = [(n, source) for n, source in enumerate(lanes) if source is not None and source != (whole, n)]
            if len(changed) == 1:
                return whole, changed[0][0], changed[0][1]
        return None

    def repeats(self, size: int) -> Source | None:
        """The one lane that fills the result."""
        different = {source for source in self.lanes(size) or [] if source is not None}
        return different.pop() if len(different) == 1 else None

    def table(self, vector: Node) -> int:
        """The indices for a byte look-up in one source. Other bytes get one out of range, which gives zero."""
        numbers = [source[1] if source is not None and source[0] is vector else 0x80 for source in self.bytes]
        return int.from_bytes(bytes(numbers), "little")


def shuffle_of(node: Node) -> Shuffle:
    """The bytes of a legal SHUFFLE. Those that make a short one up to 16 do not matter."""
    count, size = node.type.lanes, node.type.lane.bits // 8
    bytes_ = [
        None if pick is None else (node.inputs[pick // count], pick % count * size + byte)
        for pick in node.picks
        for byte in range(size)
    ]
    return Shuffle(bytes_ + [None] * (16 - len(bytes_)))
