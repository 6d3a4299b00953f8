"""Write stubs and lazy entries into a session's pages. See Note [Stubs]."""

import sys
from collections.abc import Callable
from ctypes import c_size_t
from functools import partial
from typing import Final, NamedTuple

from lowtide.jit.loader import pages
from lowtide.jit.traps import code_map
from lowtide.objects.loading import Loading

LAZY_ENTRY_SIZE: Final = 8


class Stub(NamedTuple):
    address: int
    slot: int

    def aim_at(self, code: int) -> None:
        c_size_t.from_address(self.slot).value = code


class Stubs:
    """Makes stubs and lazy entries, which last as long as it does."""

    def __init__(self, loading: Loading, allocate: pages.Allocator) -> None:
        self._loading = loading
        self._allocate = allocate
        self._undo: list[Callable[[], object]] = []

    def new_stubs(self, count: int) -> list[Stub]:
        if not count:
            return []
        size = self._loading.stub_size
        code, slots = self._reserve(size * count, 8 * count)
        stubs = [Stub(code.start + size * index, slots.start + 8 * index) for index in range(count)]
        self._write(code, [self._loading.stub(*stub) for stub in stubs])
        return stubs

    def new_lazy_entries(self, count: int, resolve: int) -> range:
        """Give the addresses of entries that each call `resolve` with an address within itself."""
        resolver = self._loading.resolver(resolve)
        code, _ = self._reserve(LAZY_ENTRY_SIZE * count + len(resolver), 0)
        entries = range(code.start, code.start + LAZY_ENTRY_SIZE * count, LAZY_ENTRY_SIZE)
        self._write(code, [*(self._loading.lazy_entry(entry, entries.stop) for entry in entries), resolver])
        return entries

    def _reserve(self, code_size: int, data_size: int) -> tuple[pages.Part, pages.Part]:
        memory = self._allocate([code_size, 0, data_size], 16)
        self._undo.append(memory.release)
        code, _, data = memory.parts
        return code, data

    def _write(self, code: pages.Part, pieces: list[bytes]) -> None:
        whole = b"".join(pieces)
        code.view()[: len(whole)] = whole
        pages.make_executable(code)
        self._undo.append(partial(code_map.remove, code_map.add_range(code.start, code.size, is_support=False)))

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        while self._undo and not is_finalizing():
            self._undo.pop()()
