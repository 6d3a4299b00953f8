"""Find the scalars of one item of a buffer: where each lies, and its letter in the `struct` module's notation."""

import ctypes
import math
import re
import struct
import sys
from collections.abc import Iterator
from typing import Any, Final

from lowtide.ir.layout import align_up

Scalars = list[tuple[int, str]]

_CTYPES_DATA: Final[Any] = ctypes.Structure.__base__
_TOKEN: Final = r"[@=<^}&]|T\{|X\{[^}]*\}|:[^:]*:|\([\d, ]+\)|\d+|\S"
_POINTERS: Final = ("&", "X", "z")  # as ctypes writes them


def scalars_of(view: memoryview) -> Scalars:
    """The format must be in this machine's byte order. The list is empty if it is not understood."""
    dtype = getattr(view.obj, "dtype", None)
    if view.format.startswith("T{") and getattr(dtype, "fields", None):
        return _numpy_scalars(dtype)  # since NumPy's format leaves out the padding that ends a nested record
    # Before Python 3.12, the format of a ctypes structure leaves out all its padding.
    parser = _Parser(view.format, always_aligns=isinstance(view.obj, _CTYPES_DATA) and sys.version_info < (3, 12))
    try:
        return parser.record().scalars
    except struct.error:
        return []


def _repeated(scalars: Scalars, start: int, stride: int, count: int) -> Scalars:
    return [(start + index * stride + offset, letter) for index in range(count) for offset, letter in scalars]


def _numpy_scalars(dtype: Any) -> Scalars:
    if dtype.subdtype is not None:
        element, shape = dtype.subdtype
        return _repeated(_numpy_scalars(element), 0, element.itemsize, math.prod(shape))
    if dtype.fields is not None:
        fields = [dtype.fields[name][:2] for name in dtype.names]
        return [(start + offset, letter) for type_, start in fields for offset, letter in _numpy_scalars(type_)]
    if dtype.kind == "c":
        return _repeated([(0, dtype.char.lower())], 0, dtype.itemsize // 2, 2)
    return [] if dtype.kind == "V" else [(0, dtype.char)]


class _Layout:
    def __init__(self, scalars: Scalars, size: int, alignment: int) -> None:
        self.scalars = scalars
        self.size = size
        self.alignment = alignment


class _Parser:
    """Reads a format of PEP 3118's."""

    def __init__(self, format_: str, always_aligns: bool) -> None:
        self._tokens: Iterator[str] = iter(re.findall(_TOKEN, format_))
        self._always_aligns = always_aligns
        self._mode = "@"

    def record(self) -> _Layout:
        """The items up to a closing brace, or to the end."""
        whole = _Layout([], 0, 1)
        while (item := self._item()) is not None:
            start = align_up(whole.size, item.alignment)
            whole.scalars += _repeated(item.scalars, start, 0, 1)
            whole.size, whole.alignment = start + item.size, max(whole.alignment, item.alignment)
        whole.size = align_up(whole.size, whole.alignment)
        return whole

    def _item(self) -> _Layout | None:
        count = 1
        for token in self._tokens:
            if token == "}":
                break
            if token in ("@", "=", "<", "^"):
                self._mode = token
            elif token[0] == "(" or token.isdecimal():
                count *= math.prod(map(int, re.findall(r"\d+", token)))
            elif token[0] != ":":  # which would be a field's name
                one = self.record() if token == "T{" else self._scalar(token[0])
                return _Layout(_repeated(one.scalars, 0, one.size, count), one.size * count, one.alignment)
        return None

    def _scalar(self, letter: str) -> _Layout:
        if letter == "x":
            return _Layout([], 1, 1)
        if letter == "Z":  # a complex number, of the floats that follow
            part = self._scalar(next(self._tokens, "x")[0])
            return _Layout(_repeated(part.scalars, 0, part.size, 2), 2 * part.size, part.alignment)
        if letter == "&":
            self._item()  # what it points at
        if letter in _POINTERS:
            letter = "P"
        elif letter in "lL" and self._mode in "=<":
            letter = "i" if letter == "l" else "I"
        size = struct.calcsize(letter)
        return _Layout([(0, letter)], size, size if self._mode == "@" or self._always_aligns else 1)
