"""Give each image its pages, in a way that takes few of the process's mappings.

Linux allows a process about 65,000 mappings, and merges neighbours that have the same access. So small images
are cut from slabs: a slab has the code of many images side by side, then their constants, then their variables.
A dropped image's memory goes back to the system, but its pages keep their access, so as not to split a mapping.

There is no lock, since the collector may drop an image in the middle of any function here.
"""

import ctypes
from collections.abc import Callable, Sequence
from typing import Final, NamedTuple, Protocol

from lowtide.ir.layout import align_up
from lowtide.jit.hosts.interface import EXECUTABLE, READ_ONLY, WRITABLE
from lowtide.jit.loader.process import HOST, PAGE_SIZE, LinkError

_NOTHING: Final = memoryview(bytearray())
_ANY_BYTES: Final = ctypes.c_char * (1 << 47)  # since a class for each length would be slow to make
_SLAB_SIZE: Final = 8 << 20
_LARGEST_IN_A_SLAB: Final = _SLAB_SIZE // 8


class Part(Protocol):
    """Where an image's code, its constants or its variables lie."""

    @property
    def start(self) -> int: ...

    @property
    def size(self) -> int: ...

    def view(self) -> memoryview:
        """The bytes to write the part's contents to."""

    def protect(self, access: int) -> None:
        """Make what has been written ready for use."""


class Memory(Protocol):
    """Zeroed memory for the three parts of one image, which all lie within reach of each other."""

    @property
    def parts(self) -> Sequence[Part]: ...

    def release(self) -> None: ...


Allocator = Callable[[list[int], int], Memory]  # it takes the parts' sizes, and their alignment


class Extent(NamedTuple):
    """A run of whole pages."""

    start: int
    size: int

    def view(self) -> memoryview:
        return memoryview(_ANY_BYTES.from_address(self.start)).cast("B")[: self.size] if self.size else _NOTHING

    def unmap(self) -> None:
        HOST.unmap(self.start, self.size)

    def protect(self, access: int) -> None:
        try:
            if self.size:
                HOST.protect(self.start, self.size, access)
        except OSError as error:
            raise LinkError(f"error: cannot protect the loaded code: {error.strerror}") from None


_Place = tuple[int, int, int]  # a mapping's start, an image's index in it, and how many it holds
_VACANT: Final[dict[tuple[int, ...], list[_Place]]] = {}  # the slabs' unused places, by their parts' sizes


class Pages:
    """Memory for an image that has its pages to itself."""

    def __init__(self, sizes: list[int], alignment: int) -> None:
        self.is_reusable = True  # see Note [Addresses that outlive their code]
        self._mapping: Extent | None = None  # set if the image has one to itself
        if alignment > PAGE_SIZE or sum(sizes) > _LARGEST_IN_A_SLAB:
            alignment = max(alignment, PAGE_SIZE)
            shape = tuple(align_up(size, alignment) for size in sizes)
            self._mapping = map_pages(sum(shape) + alignment)
            self._place = align_up(self._mapping.start, alignment), 0, 1
        else:
            shape = tuple(map(_size_class, sizes))
            self._place = _take_from_slab(shape)
        self.parts = _parts(self._place, shape)
        for part in self.parts:
            part.protect(WRITABLE)

    def release(self) -> None:
        if not self.is_reusable:
            for part in [part for part in self.parts if part.size]:
                HOST.discard(*part)
            self.parts[0].protect(READ_ONLY)
        elif self._mapping is not None:
            self._mapping.unmap()
        elif all(HOST.discard(*part) for part in self.parts):
            _VACANT[tuple(part.size for part in self.parts)].append(self._place)


def make_executable(code: Part) -> None:
    code.protect(EXECUTABLE)
    HOST.flush_instructions(code.start, code.size)


def _size_class(size: int) -> int:
    """The least power of two that holds a size and is at least a page."""
    return max(PAGE_SIZE, 1 << (size - 1).bit_length())


def _take_from_slab(shape: tuple[int, ...]) -> _Place:
    vacant = _VACANT.setdefault(shape, [])
    try:
        return vacant.pop()
    except IndexError:
        slab = map_pages(_SLAB_SIZE, HOST.map_slab)
        count = _SLAB_SIZE // sum(shape)
        vacant += [(slab.start, index, count) for index in range(count - 1, 0, -1)]
        return slab.start, 0, count


def _parts(place: _Place, shape: tuple[int, ...]) -> list[Extent]:
    """The parts of one image. Like parts of the images that share a mapping lie side by side."""
    (start, index, count), parts = place, []
    for size in shape:
        parts.append(Extent(start + index * size, size))
        start += count * size
    return parts


def map_pages(size: int, map_: Callable[[int], int] = HOST.map) -> Extent:
    try:
        return Extent(map_(size), size)
    except OSError as error:
        raise LinkError(f"error: cannot map {size} bytes: {error.strerror}") from None
