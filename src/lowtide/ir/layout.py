"""Data layout: the size and alignment of each type, and the offset of each field."""

from lowtide.ir.types import I1, PTR, ArrayType, StructType, Type, VectorType, integer, units


def align_up(value: int, alignment: int) -> int:
    return -(-value // alignment) * alignment


def next_power_of_two(value: int) -> int:
    return 1 << max(value - 1, 0).bit_length()


class DataLayout:
    """What an LLVM `target datalayout` string says. Pointers are 64 bits wide."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.big_endian = "E" in text.split("-")
        self._alignments = {"i": {1: 1, 8: 1, 16: 2, 32: 4, 64: 4}, "f": {}, "v": {}}
        for part in text.split("-"):
            if part[:1] in self._alignments:
                bits, alignment, *_ = f"{part[1:]}:".split(":")
                if bits.isdecimal() and alignment.isdecimal() and len(part) < 30:
                    self._alignments[part[0]][int(bits)] = next_power_of_two(int(alignment) // 8)
        self._measured: dict[Type, tuple[int, int]] = {}
        self._offsets: dict[Type, list[int]] = {}

    def size(self, type_: Type) -> int:
        """The distance between neighbours in an array."""
        return self._measure(type_)[0]

    def alignment(self, type_: Type) -> int:
        return self._measure(type_)[1]

    def field_offsets(self, struct: StructType) -> list[int]:
        self._measure(struct)
        return self._offsets[struct]

    def placed_units(self, type_: Type, start: int = 0) -> list[tuple[int, Type]]:
        """The scalars and whole vectors of a type, each with its offset in bytes."""
        if isinstance(type_, StructType):
            members = list(zip(self.field_offsets(type_), type_.fields, strict=True))
        elif isinstance(type_, ArrayType) and type_.leaf_count:
            stride = self.size(type_.element)
            members = [(index * stride, type_.element) for index in range(type_.count)]
        else:
            return [(start, unit) for unit in units(type_)]
        return [
            unit
            for offset, member in members
            if member.leaf_count
            for unit in self.placed_units(member, start + offset)
        ]

    def pieces(self, type_: Type) -> list[tuple[int, Type, list[Type]]]:
        """The accesses that cover a type: an offset, what is accessed there, and the leaves that it holds.

        A vector's elements lie side by side with no padding, so those that are not whole bytes are
        accessed together, as one integer.
        """
        pieces = []
        for offset, unit in self.placed_units(type_):
            if not isinstance(unit, VectorType) or (unit.is_vector and unit.lane is not I1):
                pieces.append((offset, unit, [unit]))
            elif unit.element.bits % 8:
                pieces.append((offset, integer(unit.element.bits * unit.count), unit.leaves()))
            else:
                stride = unit.element.bits // 8
                pieces += [(offset + lane * stride, unit.element, [unit.element]) for lane in range(unit.count)]
        return pieces

    def to_bytes(self, value: int, size: int) -> bytes:
        return value.to_bytes(size, "big" if self.big_endian else "little")

    def from_bytes(self, data: bytes | bytearray) -> int:
        return int.from_bytes(data, "big" if self.big_endian else "little")

    def _measure(self, type_: Type) -> tuple[int, int]:
        known = self._measured.get(type_)
        if known is None:
            size, alignment = self._unpadded(type_)
            known = self._measured[type_] = (align_up(size, alignment), alignment)
        return known

    def _unpadded(self, type_: Type) -> tuple[int, int]:
        if isinstance(type_, StructType):
            return self._lay_out(type_)
        if isinstance(type_, ArrayType):
            return self.size(type_.element) * type_.count, self.alignment(type_.element)
        bits = type_.element.bits * type_.count if isinstance(type_, VectorType) else type_.bits
        size = (bits + 7) // 8
        if type_ is PTR:
            return size, size
        if type_.is_integer:
            listed = self._alignments["i"]
            return size, listed[min((width for width in listed if width >= bits), default=max(listed))]
        return size, self._alignments["f" if type_.is_float else "v"].get(bits, next_power_of_two(size))

    def _lay_out(self, struct: StructType) -> tuple[int, int]:
        offsets: list[int] = []
        end, strictest = 0, 1
        for field in struct.fields:
            alignment = 1 if struct.packed else self.alignment(field)
            offsets.append(align_up(end, alignment))
            end = offsets[-1] + self.size(field)
            strictest = max(strictest, alignment)
        self._offsets[struct] = offsets
        return end, strictest


def store_size(leaf: Type) -> int:
    """How many bytes a load or a store touches."""
    return (leaf.bits + 7) >> 3


def alignment_at(alignment: int, offset: int) -> int:
    """The alignment that is left `offset` bytes past an aligned address."""
    return min(alignment, offset & -offset) if offset else alignment
