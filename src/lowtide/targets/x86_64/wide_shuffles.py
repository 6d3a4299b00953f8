"""Choose instructions for a shuffle of any length, from what SSE4.1, AVX2 and AVX-512 add.

Most shuffling instructions work on each block of 16 bytes apart. AVX2 can also permute lanes of four or eight
bytes across the blocks of one vector, and AVX-512 lanes of any size across two.
"""

from lowtide.codegen.select import Immediate
from lowtide.codegen.shuffles import Shuffle, Source
from lowtide.ir import ops
from lowtide.ir.graph import Node
from lowtide.targets.x86_64.operands import LETTERS, OperandSelector, lane_size
from lowtide.targets.x86_64.shuffles import Shuffler, Value


def select_shuffle(selector: OperandSelector, shuffle: Shuffle) -> Value:
    return _WideShuffler(selector, len(shuffle.bytes)).select(shuffle)


class _WideShuffler(Shuffler):
    def select(self, shuffle: Shuffle) -> Value:
        features, block = self._selector.features, _in_every_block(shuffle)
        if self._size == 16 and (inserted := self._inserted(shuffle)):
            return inserted
        if all(source is None or source[1] == place for place, source in enumerate(shuffle.bytes)):
            if len(shuffle.sources) == 1:
                return shuffle.sources[0]
            if "sse4.1" in features:
                return self._blend(shuffle, shuffle.sources[0], shuffle.sources[1])
        for size in (8, 4, 2, 1) if "avx2" in features else ():
            if (lane := shuffle.repeats(size)) and not lane[1]:
                return self._do("PBROADCAST" + LETTERS[size], lane[0])
        found = None if block is None else self.in_one_instruction(block)
        if found is None and self._selector.has_avx512:
            found = self._permuted(shuffle)
        if found is None and block is not None:
            found = self.in_several(block)
        return self._across_blocks(shuffle) if found is None else found

    def _inserted(self, shuffle: Shuffle) -> int | None:
        """Replace one lane by a scalar, if that is made a splat only for this."""
        selector, splat = self._selector, next((x for x in shuffle.sources if x.op == ops.SPLAT), None)
        if splat is None or len(shuffle.sources) != 2:
            return None
        [scalar], size = splat.inputs, lane_size(splat)
        [whole], lanes = [x for x in shuffle.sources if x is not splat], shuffle.lanes(size) or []
        changed = [n for n, source in enumerate(lanes) if source is not None and source != (whole, n)]
        if len(changed) != 1 or not selector.can_fold(splat):
            return None
        [lane] = changed
        if scalar.type.is_float and (size == 8 or not lane):
            return self._do("MOVSS" if size == 4 else "PUNPCKLQDQ" if lane else "MOVSD", whole, scalar)
        if size != 2 and "sse4.1" not in selector.features:
            return None
        if scalar.type.is_float:
            return self._do("INSERTPS", whole, scalar, Immediate(lane << 4))
        return self._do("PINSR" + LETTERS[size], whole, scalar, Immediate(lane))

    def _blend(self, shuffle: Shuffle, x: Value, y: Value) -> int:
        """Merge two vectors whose lanes are in place, and which stand for the shuffle's two sources."""
        second = shuffle.sources[1]
        size, lanes = _widest_lanes(shuffle, 4)
        chosen = sum(1 << index for index, source in enumerate(lanes) if source is not None and source[0] is second)
        is_same_in_each_block = self._size == 16 or chosen >> 8 == chosen & 0xFF
        if self._size < 64 and (size == 4 or (size == 2 and is_same_in_each_block)):
            return self._do("BLENDPS" if size == 4 else "PBLENDW", x, y, Immediate(chosen & 0xFF))
        if self._selector.has_avx512:
            return self._do("PBLENDM" + LETTERS[size], self._selector.mask_constant(chosen), x, y)
        marks = [0xFF if source is not None and source[0] is second else 0 for source in shuffle.bytes]
        return self._do("PBLENDVB", self._constant(marks, 1), x, y)

    def _constant(self, values: list[int], size: int) -> Node:
        """A vector with these values in lanes of so many bytes."""
        pattern = sum(value << 8 * size * index for index, value in enumerate(values))
        return self._selector.bytes_constant(pattern, self._size)

    def _permuted(self, shuffle: Shuffle) -> Value | None:
        """Make a shuffle by one instruction of AVX-512, unless it moves single bytes and there is no VBMI."""
        size, lanes = _widest_lanes(shuffle, 8 if self._size > 16 else 4)
        if size == 1 and "avx512vbmi" not in self._selector.features:
            return None
        for distance in range(1, len(lanes)) if size >= 4 else ():
            if pair := shuffle.slides(size * distance):
                return self._do("ALIGN" + LETTERS[size], pair[1], pair[0], Immediate(distance))
        first = shuffle.sources[0]
        numbers = [0 if x is None else x[1] + (0 if x[0] is first else len(lanes)) for x in lanes]
        if len(shuffle.sources) == 1 and (self._size > 16 or size < 4):
            return self._of_one(first, size, numbers)
        return self._do("PERMT2" + LETTERS[size], first, self._constant(numbers, size), shuffle.sources[-1])

    def _of_one(self, vector: Node, size: int, numbers: list[int]) -> Value:
        """Permute the lanes of one vector, across its blocks."""
        if numbers == list(range(len(numbers))):
            return vector
        if size == 8 and self._size == 32:
            return self._do("PERMQ_i", vector, Immediate(sum(lane << 2 * place for place, lane in enumerate(numbers))))
        return self._do("PERM" + LETTERS[size], self._constant(numbers, size), vector)

    def _across_blocks(self, shuffle: Shuffle) -> Value:
        """Make a shuffle that moves lanes between blocks, by what AVX2 has."""
        size, lanes = _widest_lanes(shuffle, 16)
        if size == 16 and self._size == 32:
            first, second = shuffle.sources[0], shuffle.sources[-1]
            low, high = [0 if x is None else x[1] + (0 if x[0] is first else 2) for x in lanes]
            return self._do("PERM2F128", first, second, Immediate(low | high << 4))
        if size < 4:
            return self._by_rounds(shuffle)
        moved = []
        for vector in shuffle.sources:
            numbers = [x[1] if x is not None and x[0] is vector else place for place, x in enumerate(lanes)]
            moved.append(self._of_one(vector, size, numbers))
        if len(moved) == 1:
            return moved[0]
        in_place = Shuffle([None if x is None else (x[0], place) for place, x in enumerate(shuffle.bytes)])
        return self._blend(in_place, moved[0], moved[1])

    def _by_rounds(self, shuffle: Shuffle) -> Value:
        """Make any shuffle at all. Each round brings every block one that it needs, and picks bytes from that."""
        blocks = [shuffle.bytes[start : start + 16] for start in range(0, self._size, 16)]
        needs = [_blocks_needed(block, index) for index, block in enumerate(blocks)]
        parts: list[Value] = []
        for round_ in range(max(map(len, needs))):
            brought = [own[round_] if round_ < len(own) else None for own in needs]
            moved = Shuffle([None if x is None else (x[0], 16 * x[1] + byte) for x in brought for byte in range(16)])
            table = [
                x[1] % 16 if x is not None and (x[0], x[1] // 16) == wanted else 0x80
                for block, wanted in zip(blocks, brought, strict=True)
                for x in block
            ]
            parts.append(self._do("PSHUFB", self.select(moved), self._constant(table, 1)))
        return self._merged(parts)


def _blocks_needed(block: list[Source | None], index: int) -> list[Source]:
    """The blocks that the bytes of one come from, with those first that are in its place already."""
    needed = dict.fromkeys([(source[0], source[1] // 16) for source in block if source is not None])
    return sorted(needed, key=lambda source: (source[1] != index, source[0].id))


def _widest_lanes(shuffle: Shuffle, size: int) -> tuple[int, list[Source | None]]:
    """The widest lanes of at most so many bytes that move whole, and where each comes from."""
    while (lanes := shuffle.lanes(size)) is None:
        size //= 2
    return size, lanes


def _in_every_block(shuffle: Shuffle) -> Shuffle | None:
    """The shuffle of 16 bytes that this one is in each of its blocks, if there is one."""
    common: list[Source | None] = [None] * 16
    for place, source in enumerate(shuffle.bytes):
        if source is not None:
            own = source[0], source[1] % 16
            if source[1] // 16 != place // 16 or common[place % 16] not in (None, own):
                return None
            common[place % 16] = own
    return Shuffle(common)
