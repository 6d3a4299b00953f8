"""Record where generated code lies, in a list that a signal handler can walk at any moment.

A node is never freed, and its whole range is one word, so a reader needs no lock and never sees half a change.
"""

import ctypes
from ctypes import c_size_t, c_uint64, c_void_p
from functools import partial
from typing import Final

from lowtide.jit.loader.image import Image
from lowtide.jit.loader.pages import Pages
from lowtide.jit.loader.process import HOST, RECORDS_LOCK, c_function
from lowtide.jit.traps import rescue

FOREIGN, COMPILED, SUPPORT = range(3)  # the kinds of code

# A range's word has, from the top: its first unit, its length in units, and whether it is support code.
UNIT_BITS: Final = 12
LENGTH_BITS: Final = 26

_calloc: Final = c_function("calloc", c_void_p, c_size_t, c_size_t)


def allocate(size: int) -> int:
    """Zeroed memory that outlives Python, as whatever a signal handler reads must."""
    address: int | None = _calloc(1, size)
    if address is None:
        raise MemoryError
    return address


class _Node(ctypes.Structure):
    _fields_ = (("range", c_uint64), ("next", c_uint64))


HEAD: Final = allocate(ctypes.sizeof(_Node))  # of the list; its own `range` is nonzero while pages are being protected
_head: Final = _Node.from_address(HEAD)
_vacant: Final[list[_Node]] = []
_retired: Final[dict[int, tuple[int, _Node]]] = {}  # the start and the node of each run of freed code, by its end


def add_range(start: int, size: int, *, is_support: bool) -> _Node:
    """Support code, such as the collector's, may be left when it traps, but is never interrupted."""
    try:
        node = _vacant.pop()
    except IndexError:
        address = allocate(ctypes.sizeof(_Node))
        node = _Node.from_address(address)
        with RECORDS_LOCK:
            node.next, _head.next = _head.next, address
    node.range = _range(start, size, is_support)
    return node


def _range(start: int, size: int, is_support: bool) -> int:
    first, end = start >> UNIT_BITS, -(-(start + size) >> UNIT_BITS)
    return (first << LENGTH_BITS | end - first) << 1 | is_support


def add(image: Image, *, is_support: bool = False) -> None:
    """Record an image's code until the image is dropped."""
    image.when_dropped(partial(remove, add_range(*image.code, is_support=is_support)))
    rescue.note_imports(image.imports)


def retire_when_dropped(image: Image) -> None:
    """Keep an image's addresses from any later one. See Note [Addresses that outlive their code]."""
    if isinstance(image.memory, Pages) and image.memory.is_reusable:
        image.memory.is_reusable = False
        image.when_dropped(partial(_retire, add_range(0, 0, is_support=True), *image.code))


def _retire(node: _Node, start: int, size: int) -> None:
    """Give freed code a node, which was made earlier as this may take no lock. It replaces that of the code before."""
    first, earlier = _retired.pop(start, (start, None))
    node.range = _range(first, start + size - first, is_support=True)
    _retired[start + size] = first, node
    if earlier is not None:
        remove(earlier)


def remove(node: _Node) -> None:
    node.range = 0
    while True:  # a handler that has already read the range must finish before the pages have another use
        HOST.yield_processor()
        if not _head.range:
            break
    _vacant.append(node)


HOST.at_fork(after_in_child=partial(setattr, _head, "range", 0))
