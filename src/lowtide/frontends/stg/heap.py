"""Allocate, with one heap check for each straight run of code.

The run at the start of a closure's code shares the stack check's way out, which starts the closure afresh and so
needs no frame. A later check goes back to that start too, or else to the last call's return point, if nothing since
has had an effect. Only the rest need return points of their own.

Note [Growing checks]
A check is made at a run's first allocation, before its size is known. The size is one `Literal`, which each later
allocation increases in place. So nothing may fold or copy that literal until the procedure is finished, and a run
must end wherever control may leave it, or the collector would find room that was taken and never filled.
"""

from collections.abc import Callable, Sequence
from typing import Final

from lowtide.frontends.cmm import program as p
from lowtide.frontends.cmm.builder import Builder
from lowtide.frontends.cmm.expressions import Address, Expression, Literal, Region, literal, offset
from lowtide.frontends.cmm.program import Block
from lowtide.frontends.stg.environment import Element
from lowtide.frontends.stg.layout import Layout

LARGEST_RUN: Final = 2048  # bytes; GHC's nursery comes in blocks of twice that

WayBack = Callable[[], Block]  # makes the block for a check that fails


class Heap:
    """Allocates for one procedure. See Note [Growing checks]."""

    def __init__(self, b: Builder, restart: Block) -> None:
        """Leave room, where the builder is, for a first check that goes to `restart` if it fails."""
        self._b = b
        self._restart = restart
        self.first_check = b.enter(Block())
        b.enter(Block())
        self._is_first_run = True
        self._run: tuple[Expression, Literal] | None = None  # its first address, and its size so far
        self._way_back: WayBack | None = None
        self._effects = 0  # the builder's count, when that was set

    def may_restart(self) -> None:
        """Say that nothing so far keeps the closure from being started afresh."""
        self._way_back, self._effects = lambda: self._restart, self._b.effects

    def way_back(self) -> WayBack | None:
        """The way for a check that fails here to collect and do some code again, if there is one."""
        return self._way_back if self._effects == self._b.effects else None

    def end_run(self, way_back: WayBack | None = None) -> None:
        """End the run of allocations that share a check, as a call or a branch must."""
        self._run, self._is_first_run = None, False
        self._way_back, self._effects = way_back, self._b.effects

    def allocate(self, size: int) -> Expression:
        if self._run is not None and self._run[1].value + size > LARGEST_RUN:
            self.end_run()
        if self._run is None:
            total = literal(0)
            self._run = self._check_at_entry(total) if self._is_first_run else self._check(total), total
        start, total = self._run
        total.value += size  # see Note [Growing checks]
        return offset(start, total.value - size)

    def _check(self, size: Literal) -> Expression:
        way_back = self.way_back()
        return self._b.allocate(size) if way_back is None else self._b.take_heap(size, way_back())

    def _check_at_entry(self, size: Literal) -> Expression:
        b, here, onwards = self._b, self._b.block, self.first_check.end
        b.block = self.first_check
        start = b.take_heap(size, self._restart)
        b.end(onwards, here)
        return start

    def fill(self, address: Expression, info: str, layout: Layout, fields: Sequence[Element]) -> None:
        stores = {0: Address(info)} | {at: field.location for at, field in zip(layout.offsets, fields, strict=True)}
        for at in sorted(stores):
            self._b.emit(p.Store(offset(address, at), stores[at], Region.FIELDS))
