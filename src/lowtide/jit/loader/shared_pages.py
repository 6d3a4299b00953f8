"""Pack many small images into the same pages.

A page of code may be running while more is added to it, and no page is ever writable and executable at once. So the
pages are copied, the copy is changed and protected, and the system puts it in their place in one step. Linux never
merges such a mapping with its neighbours, so a whole window of pages is replaced each time. On a system that cannot
do this, each image has pages of its own.
"""

import ctypes
from typing import Final

from lowtide.ir.layout import align_up
from lowtide.jit.loader.pages import Extent, Memory, Pages, Part, map_pages
from lowtide.jit.loader.process import HOST, PAGE_SIZE, RECORDS_LOCK, LinkError

_WINDOW: Final = max(1 << 16, PAGE_SIZE)
_AREA: Final = 1 << 20  # for each kind of part; a multiple of a window


class _StagedPart:
    """Code or constants, which are written to a buffer first."""

    def __init__(self, area: int, start: int, size: int) -> None:
        self.start = start
        self.size = size
        self._area = area
        self._buffer = bytearray(size)

    def view(self) -> memoryview:
        return memoryview(self._buffer)

    def protect(self, access: int) -> None:
        if not self.size:
            return
        first = self.start - (self.start - self._area) % _WINDOW
        copy = map_pages(align_up(self.start + self.size - first, PAGE_SIZE))
        ctypes.memmove(copy.start, first, copy.size)
        copy.view()[self.start - first :][: self.size] = self._buffer
        copy.protect(access)
        assert HOST.replace_pages is not None
        try:
            HOST.replace_pages(copy.start, copy.size, first)
        except OSError as error:
            raise LinkError(f"error: cannot map the loaded code: {error.strerror}") from None


class _Arena:
    """Three areas, for code, constants and variables. It is unmapped once all that was taken from it is released."""

    def __init__(self) -> None:
        self._mapping = map_pages(3 * _AREA)
        self._used = [0, 0, 0]
        self._users = 0
        self._is_unmapped = False

    def take(self, sizes: list[int], alignment: int) -> "_Share | None":
        offsets = [align_up(used, alignment) for used in self._used]
        ends = [offset + max(size, 1) for offset, size in zip(offsets, sizes, strict=True)]
        fits = max(ends) <= _AREA
        with RECORDS_LOCK:
            if self._is_unmapped or not fits:
                return None
            self._used, self._users = ends, self._users + 1
        areas = range(self._mapping.start, self._mapping.start + self._mapping.size, _AREA)
        parts: list[Part] = [_StagedPart(areas[n], areas[n] + offsets[n], sizes[n]) for n in range(2)]
        return _Share(self, [*parts, Extent(areas[2] + offsets[2], sizes[2])])

    def release(self) -> None:
        with RECORDS_LOCK:
            self._users -= 1
            if not self._users:
                self._is_unmapped = True
                self._mapping.unmap()


class _Share:
    def __init__(self, arena: _Arena, parts: list[Part]) -> None:
        self.parts = parts
        self._arena = arena

    def release(self) -> None:
        self._arena.release()


class SharedPages:
    """An allocator for images. Each must be linked before the next is allocated."""

    def __init__(self) -> None:
        self._arena: _Arena | None = None

    def __call__(self, sizes: list[int], alignment: int) -> Memory:
        share = None
        if HOST.replace_pages is not None and alignment <= PAGE_SIZE and max(sizes) <= _AREA // 4:
            share = self._arena and self._arena.take(sizes, alignment)
            if share is None:
                self._arena = _Arena()
                share = self._arena.take(sizes, alignment)
        return share or Pages(sizes, alignment)
