"""Give compiled code a copy of a read-only buffer, where it cannot be known that the code only reads it.

The code may keep the address, so a copy lasts as long as the object that owns the memory. That object has one copy,
however many calls and slices there are, and each call brings only its own slice up to date.
"""

import ctypes
import sys
from _weakref import ref
from typing import Any, Final, NamedTuple

from lowtide.jit.buffers import buffer_address
from lowtide.jit.loader.process import HOST, c_function

_ALIGNMENT: Final = 64  # which the copy shares with the original
_LEAST_MAPPED: Final = 1 << 16  # a larger copy is mapped, so that only the slices in use take memory
_COST_OF_A_CHECK: Final = 64  # of whether one owner is still in use, in bytes copied
_compare: Final = c_function("memcmp", ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)


class _Copy:
    """Memory that stands for all of an owner's. It ends with a null byte, as a `bytes` does."""

    def __init__(self, start: int, size: int) -> None:
        padded = size + _ALIGNMENT
        self._memory = bytearray(padded) if size < _LEAST_MAPPED else HOST.zeroed_buffer(padded)
        address = buffer_address(memoryview(self._memory))
        self.distance = address + (start - address) % _ALIGNMENT - start
        self.extent = start, size
        self.owner: object = None  # a weak reference, which drops this copy


class _Copies:
    """The copy of each owner that is still in use."""

    def __init__(self) -> None:
        self._by_id: dict[int, _Copy] = {}
        self._held: dict[int, object] = {}  # the owners that cannot be weakly referred to, such as `bytes`
        self._credit = 0  # the bytes copied since the owners were last checked

    def of(self, owner: object, start: int, size: int) -> _Copy:
        known = self._by_id.get(id(owner))
        if known is not None and known.extent == (start, size):
            return known
        self._credit += size + 2 * _COST_OF_A_CHECK
        if self._credit >= _COST_OF_A_CHECK * len(self._held):
            self._drop_unused()
        key = id(owner)
        copy = self._by_id[key] = _Copy(start, size)
        try:
            copy.owner = ref(owner, lambda _: self._by_id.pop(key, None))
        except TypeError:
            self._held[key] = owner
        return copy

    def _drop_unused(self) -> None:
        self._credit = 0
        for key in list(self._held):
            if sys.getrefcount(self._held.get(key)) <= 2:  # the table's, and the argument's
                self._by_id.pop(key, None)
                self._held.pop(key, None)


_COPIES: Final = _Copies()


class Shadow(NamedTuple):
    """The copy of one buffer."""

    address: int
    original: int
    size: int
    copy: _Copy  # which this keeps in memory

    def was_written(self) -> bool:
        return bool(_compare(self.address, self.original, self.size))


def shadow_of(view: memoryview) -> Shadow:
    """The view must be contiguous, and be kept for as long as the result is."""
    owner, whole = _owner(view)
    copy, original = _COPIES.of(owner, buffer_address(whole), whole.nbytes), buffer_address(view)
    ctypes.memmove(original + copy.distance, original, view.nbytes)
    return Shadow(original + copy.distance, original, view.nbytes, copy)


def _owner(view: memoryview) -> tuple[object, memoryview]:
    """The outermost object that a view is a slice of, with a view of all of it."""
    owner: Any = view.obj
    found = owner, view
    while owner is not None:
        try:
            whole = memoryview(owner)
        except (TypeError, ValueError, BufferError):
            break
        if whole.c_contiguous and 0 <= buffer_address(view) - buffer_address(whole) <= whole.nbytes - view.nbytes:
            found = owner, whole
        owner = owner.obj if isinstance(owner, memoryview) else getattr(owner, "base", None)
    return found
