"""Put new objects into a heap from Python. See Note [Pointers in Python]."""

import ctypes
from array import array
from collections.abc import Sequence

from lowtide.frontends.cmm.expressions import WORD_SIZE
from lowtide.jit.failures import ArgumentError
from lowtide.jit.heap import Handle, Heap


class ObjectBatch:
    """Holds a call's argument words and the new objects that they point at, until all go into the heap at once.

    A slot is an index among all these words. An object that is wanted twice is made once, so cycles are kept.
    """

    def __init__(self, heap: Heap, count: int) -> None:
        self._heap = heap
        self._count = max(count, 1)  # the first also takes the result
        self._relative: list[int] = []
        self._held: list[tuple[int, Handle]] = []
        self._made: dict[tuple[int, object], tuple[int, object]] = {}
        self.words = array("Q", bytes(WORD_SIZE * self._count))

    def add(self, slot: int, words: Sequence[int], tag: int = 0) -> int:
        """Point a slot at a new object, and give the slot of its first word."""
        start = len(self.words)
        self.words.extend(words)
        self.words[slot] = WORD_SIZE * (start - self._count) + tag
        self._relative.append(slot)
        return start

    def link(self, slots: range, first: int, stride: int, tag: int) -> None:
        """Point some slots at as many objects, which start at a slot and lie a stride apart."""
        start, step = WORD_SIZE * (first - self._count) + tag, WORD_SIZE * stride
        if slots:
            self.words[slots.start : slots.stop : slots.step] = array(
                "Q", range(start, start + step * len(slots), step)
            )
        self._relative += slots

    def add_held(self, slot: int, handle: Handle, what: str) -> None:
        """Point a slot at an object that is already in the heap."""
        if handle.heap is not self._heap:
            raise ArgumentError(f"{what} belongs to another library")
        self._held.append((slot, handle))

    def remember(self, slot: int, value: object, type_: object) -> None:
        self._made[id(value), type_] = slot, value

    def reuse(self, slot: int, value: object, type_: object) -> bool:
        """Point a slot at the object that `remember` has for this value, and give whether there was one."""
        known = self._made.get((id(value), type_))
        if known is not None:
            self.words[slot] = self.words[known[0]]
            self._relative.append(slot)
        return known is not None

    def commit(self) -> "array[int]":
        """Copy the objects into the heap, and give the argument words."""
        words, size = self.words, WORD_SIZE * (len(self.words) - self._count)
        start = self._heap.allocate(size) if size else 0
        for slot in self._relative:
            words[slot] += start
        for slot, handle in self._held:
            words[slot] = handle.pointer
        ctypes.memmove(start, words.buffer_info()[0] + WORD_SIZE * self._count, size)
        return words[: self._count]


def is_sequence(value: object) -> bool:
    """Whether a value is a sequence other than a str. NumPy's arrays count, though they are not registered as such."""
    return (isinstance(value, Sequence) and not isinstance(value, str)) or bool(getattr(value, "ndim", 0))
