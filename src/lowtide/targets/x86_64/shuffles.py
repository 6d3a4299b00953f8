"""Choose instructions for a shuffle of 16 bytes. SSE2 has no general one, so the special forms are tried first.

In a longer register, the same instructions make the same shuffle in each block of 16 bytes.
"""

from typing import Final

from lowtide.codegen.select import Immediate
from lowtide.codegen.shuffles import Shuffle, Source
from lowtide.ir import ops
from lowtide.ir.graph import Node
from lowtide.targets.x86_64.operands import OperandSelector

Value = Node | int  # a node, or the register of an intermediate result

_EVERY_BIT: Final = (1 << 128) - 1
_EVEN_BYTES: Final = _EVERY_BIT // 0x101
_UNPACKS: Final = {1: "BW", 2: "WD", 4: "DQ", 8: "QDQ"}


def _immediate(numbers: list[int]) -> Immediate:
    return Immediate(sum(number << 2 * place for place, number in enumerate(numbers)))


def _numbers(sources: list[Source | None]) -> list[int]:
    """The index of each lane's source. A lane that does not matter stays where it is."""
    return [place if source is None else source[1] for place, source in enumerate(sources)]


class Shuffler:
    """Emits the instructions for shuffles, in registers of one size."""

    def __init__(self, selector: OperandSelector, size: int) -> None:
        self._selector = selector
        self._size = size
        self._has_ssse3 = "ssse3" in selector.features

    def _do(self, name: str, *operands: Value | Immediate) -> int:
        return self._selector.make(name, self._size, *operands)

    def _bytes(self, pattern: int) -> Node:
        """The constant with these 16 bytes in every block."""
        return self._selector.bytes_constant(sum(pattern << bit for bit in range(0, 8 * self._size, 128)), self._size)

    def in_one_instruction(self, shuffle: Shuffle) -> Value | None:
        """Make a shuffle, if a single instruction will do."""
        quarters, has_one_source = shuffle.lanes(4), len(shuffle.sources) == 1
        if quarters is not None and has_one_source:
            return self._quarters_of(shuffle.sources[0], _numbers(quarters))
        for size, letters in reversed(_UNPACKS.items()):
            for half, name in enumerate("LH"):
                if pair := shuffle.interleaves(size, half):
                    return self._do(f"PUNPCK{name}{letters}", *pair)
        for distance in range(1, 16):
            if (pair := shuffle.slides(distance)) and (slid := self._slid(*pair, distance)):
                return slid
        if quarters is not None and all(len({x[0] for x in half if x}) < 2 for half in (quarters[:2], quarters[2:])):
            return self._two_sources(shuffle, quarters)
        return self._by_table(shuffle) if self._has_ssse3 and has_one_source else None

    def in_several(self, shuffle: Shuffle) -> Value:
        if quarters := shuffle.lanes(4):
            return self._two_sources(shuffle, quarters)
        found = self._packed(shuffle) or self._within_one(shuffle)
        return found or (self._by_table(shuffle) if self._has_ssse3 else self._by_shifts(shuffle))

    def _slid(self, low: Node, high: Node, distance: int) -> int | None:
        """The 16 bytes that start so far into two vectors, side by side."""
        if high.is_const(0):
            return self._do("PSRLDQ_i", low, Immediate(distance))
        if low.is_const(0):
            return self._do("PSLLDQ_i", high, Immediate(16 - distance))
        return self._do("PALIGNR", high, low, Immediate(distance)) if self._has_ssse3 else None

    def _quarters_of(self, vector: Value, numbers: list[int]) -> Value:
        return vector if numbers == [0, 1, 2, 3] else self._do("SHUFFLE", vector, _immediate(numbers))

    def _two_sources(self, shuffle: Shuffle, quarters: list[Source | None]) -> int:
        """Shuffle quarters by `shufps`, which takes its lower half from one operand and its upper from the other."""
        if pair := shuffle.match(4, lambda n: n or 4):
            return self._do("MOVSS", *pair)
        halves: list[Value] = []
        numbers: list[int] = []
        for one, other in (quarters[:2], quarters[2:]):
            first, second = one or other or (shuffle.sources[0], 0), other or one or (shuffle.sources[0], 0)
            if first[0] is second[0]:
                halves.append(first[0])
                numbers += [first[1], second[1]]
            else:
                halves.append(self._do("SHUFPS", first[0], second[0], _immediate([first[1], 0, second[1], 0])))
                numbers += [0, 2]
        return self._do("SHUFPS", *halves, _immediate(numbers))

    def _packed(self, shuffle: Shuffle) -> int | None:
        """Take every other lane by a pack. That saturates, so each pair is first made to hold just its wanted lane."""
        for size in (2, 1):
            for start in (0, 1):
                if pair := shuffle.alternates(size, start):
                    alone = {vector: self.isolated(vector, size, start) for vector in dict.fromkeys(pair)}
                    return self._do("PACKSSDW" if size == 2 else "PACKUSWB", alone[pair[0]], alone[pair[1]])
        return None

    def isolated(self, vector: Node, size: int, start: int) -> int:
        """One lane of each pair, of so many bytes, extended to fill the pair in the way that a pack undoes."""
        if size == 2:
            return self._do("PSRAD_i", vector if start else self._do("PSLLD_i", vector, Immediate(16)), Immediate(16))
        if start:
            return self._do("PSRLW_i", vector, Immediate(8))
        return self._do("PAND", vector, self._bytes(_EVEN_BYTES))

    def _within_one(self, shuffle: Shuffle) -> Value | None:
        """Shuffle one vector's words, or bytes that can move as words: one repeated, or pairs that change places."""
        if len(shuffle.sources) > 1:
            return None
        [vector] = shuffle.sources
        if words := shuffle.lanes(2):
            return self._words(vector, _numbers(words))
        if byte := shuffle.repeats(1):
            return self._words(self._do("PUNPCKHBW" if byte[1] > 7 else "PUNPCKLBW", vector, vector), [byte[1] % 8] * 8)
        words = Shuffle([shuffle.bytes[place ^ 1] for place in range(16)]).lanes(2)
        moved = self._words(vector, _numbers(words)) if words else None
        if moved is None:
            return None
        return self._do("POR", self._do("PSLLW_i", moved, Immediate(8)), self._do("PSRLW_i", moved, Immediate(8)))

    def _words(self, vector: Value, numbers: list[int]) -> Value | None:
        """Shuffle words, if each half needs only two of the four pairs: bring those there, and then order the half."""
        halves, wanted = (numbers[:4], numbers[4:]), []
        for side, half in enumerate(halves):
            pairs, own = sorted({number // 2 for number in half}), [2 * side, 2 * side + 1]
            if len(pairs) > 2:
                return None
            wanted.append(own if set(pairs) <= set(own) else [pairs[0], pairs[-1]])
        result = self._quarters_of(vector, wanted[0] + wanted[1])
        for name, half, pairs in zip(("PSHUFLW", "PSHUFHW"), halves, wanted, strict=True):
            order = [2 * pairs.index(number // 2) + number % 2 for number in half]
            result = result if order == [0, 1, 2, 3] else self._do(name, result, _immediate(order))
        return result

    def _by_table(self, shuffle: Shuffle) -> Value:
        tables = {vector: self._bytes(shuffle.table(vector)) for vector in shuffle.sources}
        return self._merged([self._do("PSHUFB", vector, table) for vector, table in tables.items()])

    def _by_shifts(self, shuffle: Shuffle) -> Value:
        """Make any shuffle at all: the bytes that move by each distance are shifted together and masked."""
        groups: dict[tuple[Node, int], int] = {}
        cared_for = 0
        for place, source in enumerate(shuffle.bytes):
            if source is not None:
                cared_for |= 0xFF << 8 * place
                if not source[0].is_const(0) and source[0].op != ops.UNDEF:
                    key = source[0], place - source[1]
                    groups[key] = groups.get(key, 0) | 0xFF << 8 * place
        parts: list[Value] = []
        for (vector, distance), mask in groups.items():
            part: Value = vector
            if distance:
                part = self._do("PSLLDQ_i" if distance > 0 else "PSRLDQ_i", vector, Immediate(abs(distance)))
            reached = _EVERY_BIT << 8 * distance if distance > 0 else _EVERY_BIT >> -8 * distance
            is_clean = not reached & cared_for & ~mask
            parts.append(part if is_clean else self._do("PAND", part, self._bytes(mask)))
        return self._merged(parts) if parts else self._do("FZERO")

    def _merged(self, parts: list[Value]) -> Value:
        result = parts[0]
        for part in parts[1:]:
            result = self._do("POR", result, part)
        return result
