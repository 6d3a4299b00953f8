"""Read just enough of LLVM's bitstream format to find a module's triple."""

import string
from typing import Final

_END_BLOCK, _ENTER_BLOCK, _DEFINE_ABBREVIATION, _UNABBREVIATED = range(4)
_LITERAL, _FIXED, _VARIABLE, _ARRAY, _CHARACTER = range(5)
_MODULE_BLOCK: Final = 8
_TRIPLE_RECORD: Final = 2
_CHARACTERS: Final = string.ascii_letters + string.digits + "._"
_LONGEST_RECORD: Final = 1 << 12  # of those that may come before the triple

Operand = tuple[int, int]  # of an abbreviation: its encoding, and a width or a literal


def triple_of(bitcode: bytes) -> str:
    """The triple, or an empty string if there is none or the stream is damaged."""
    start = 0 if bitcode.startswith(b"BC") else int.from_bytes(bitcode[8:12], "little")  # past any wrapper
    try:
        return _Bitstream(bitcode, 8 * (start + 4)).find_triple()
    except (LookupError, ValueError, OverflowError):
        return ""


class _Bitstream:
    def __init__(self, data: bytes, position: int) -> None:
        self._data = data
        self._position = position

    def find_triple(self) -> str:
        """Enter the module's block, step over all others, and read records up to the triple's."""
        width = 2
        abbreviations: list[list[Operand]] = []
        while (kind := self._fixed(width)) != _END_BLOCK:
            if kind == _ENTER_BLOCK:
                block, inner_width = self._variable(8), self._variable(4)
                self._position += -self._position % 32
                words = self._fixed(32)
                if block == _MODULE_BLOCK:
                    width = inner_width
                else:
                    self._position += 32 * words
            elif kind == _DEFINE_ABBREVIATION:
                abbreviations.append([self._operand() for _ in range(self._count(5))])
            else:
                code, *fields = self._plain() if kind == _UNABBREVIATED else self._abbreviated(abbreviations[kind - 4])
                if code == _TRIPLE_RECORD:
                    return "".join(map(chr, fields))
        return ""

    def _plain(self) -> list[int]:
        code = self._variable(6)
        return [code, *[self._variable(6) for _ in range(self._count(6))]]

    def _abbreviated(self, operands: list[Operand]) -> list[int]:
        fields: list[int] = []
        for operand in operands:
            if operand[0] == _ARRAY:  # whose element is the last operand
                return fields + [self._scalar(operands[-1]) for _ in range(self._count(6))]
            fields.append(self._scalar(operand))
        return fields

    def _operand(self) -> Operand:
        if self._fixed(1):
            return _LITERAL, self._variable(8)
        encoding = self._fixed(3)
        return encoding, self._variable(5) if encoding in (_FIXED, _VARIABLE) else 0

    def _scalar(self, operand: Operand) -> int:
        encoding, number = operand
        if encoding == _CHARACTER:
            return ord(_CHARACTERS[self._fixed(6)])
        return number if encoding == _LITERAL else self._fixed(number) if encoding == _FIXED else self._variable(number)

    def _count(self, width: int) -> int:
        count = self._variable(width)
        if count > _LONGEST_RECORD:
            raise ValueError(count)
        return count

    def _fixed(self, width: int) -> int:
        first, skipped = divmod(self._position, 8)
        self._position += width
        if width > 64 or self._position > 8 * len(self._data):
            raise IndexError(width)
        return int.from_bytes(self._data[first : first + 9], "little") >> skipped & (1 << width) - 1

    def _variable(self, width: int) -> int:
        """Read a number in chunks, each of whose top bit says whether another follows."""
        value, more = 0, 1 << width - 1
        for shift in range(0, 64, width - 1):
            chunk = self._fixed(width)
            value |= chunk % more << shift
            if chunk < more:
                break
        return value
