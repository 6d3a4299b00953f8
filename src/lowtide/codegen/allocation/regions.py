"""Split a piece so that its hot part fits round what a register already holds.

The edges that meet at a block's start or end form a bundle, and in each bundle the value is either in
the register or at home. Each block has a cost for each of its four combinations. Starting with the
register in every bundle that it is free to spread to from a use, bundles move home for as long as that is no dearer.
"""

from bisect import bisect_left, bisect_right
from typing import Final

from lowtide.codegen.allocation.live_ranges import DEF, Numbering, Segments
from lowtide.codegen.allocation.pieces import Piece
from lowtide.codegen.machine import MachineBlock

IMPOSSIBLE: Final = 1e30
CANDIDATES: Final = 3  # how many registers get a full solution
NOT_LIVE: Final = -1


class Stay:
    """A piece's time in one block, from `low` to `high`, between two bundles or NOT_LIVE."""

    __slots__ = ("block", "costs", "entry", "exit", "first_clash", "high", "last_clash", "low", "points")

    def __init__(self, block: MachineBlock, low: int, high: int) -> None:
        self.block = block
        self.low = low
        self.high = high
        self.points: list[int] = []
        self.entry = self.exit = NOT_LIVE
        self.first_clash = self.last_clash = -1  # rounded outwards to whole instructions; -1 if there is none
        self.costs = (0.0, 0.0, 0.0, 0.0)  # by whether it enters in the register, times two, and leaves in it

    def find_clashes(self, taken: Segments) -> None:
        first = bisect_right(taken.ends, self.low)
        if first == len(taken.starts) or taken.starts[first] >= self.high:
            self.first_clash = self.last_clash = -1
        else:
            last = bisect_left(taken.starts, self.high, first) - 1
            self.first_clash = max(taken.starts[first], self.low) & ~3
            self.last_clash = (min(taken.ends[last], self.high) + 3) & ~3

    def is_taken_at(self, bundle: int) -> bool:
        at_entry = self.entry == bundle and self.first_clash <= self.block.start
        return at_entry or (self.exit == bundle and self.last_clash >= self.block.end)

    def price(self, store: float) -> None:
        """Work out `costs`, in loads. `store` is the price of a spill: nothing, if one at the definition serves."""
        points, frequency = self.points, self.block.frequency
        if not points and self.first_clash < 0:  # as most are
            self.costs = (0.0, frequency, store * frequency, 0.0)
            return
        load = float(bool(points) and points[0] & 3 != DEF)
        save = store if store and any(point & 3 == DEF for point in points) else 0.0
        if self.first_clash < 0:
            costs = (load + save, load if points else 1.0, store, 0.0)
        else:
            early = bool(points) and points[0] < self.first_clash
            late = bool(points) and points[-1] >= self.last_clash
            enter = IMPOSSIBLE if self.first_clash <= self.block.start else store - load * early
            leave = IMPOSSIBLE if self.last_clash >= self.block.end else -save if late else 1.0
            costs = (0.0, leave, enter, enter + leave)
        self.costs = (costs[0] * frequency, costs[1] * frequency, costs[2] * frequency, costs[3] * frequency)


class RegionSplitter:
    def __init__(self, numbering: Numbering) -> None:
        self._numbering = numbering
        self._bundles: list[int] = []  # for each block, that of its start and that of its end

    def split(
        self, piece: Piece, registers: list[tuple[int, Segments, float]]
    ) -> tuple[int, Segments, Segments] | None:
        """Choose the best register, and give it with the part of the piece that it holds and the rest.

        Each candidate comes with its occupied segments and the price of using it.
        """
        stays = self._stays(piece)
        used = [stay for stay in stays if stay.points]
        ranked = sorted(registers, key=lambda choice: choice[2] - self._promise(used, choice[1]))
        touching = _by_bundle(stays)
        store = 1.0 if piece.value.definitions > 1 else 0.0
        best: tuple[float, int, Segments, set[int]] | None = None
        for register, taken, price in ranked[:CANDIDATES]:
            reached, priced = _spread(used, touching, taken, store)
            if not reached:
                continue
            held = _solve(reached, touching, used)
            gain = sum(s.costs[0] - s.costs[2 * (s.entry in held) + (s.exit in held)] for s in priced) - price
            if gain > (1e-12 if best is None else best[0]):
                best = (gain, register, taken, held)
        if best is None:
            return None
        inside, outside = Segments(), Segments()
        for stay in stays:
            enters, leaves, at = stay.entry in best[3], stay.exit in best[3], stay.low
            if enters or leaves:
                stay.find_clashes(best[2])
            for low, high in _windows(stay, enters, leaves) if enters or leaves else []:
                outside.copy_window(piece.live, at, low)
                inside.copy_window(piece.live, low, high)
                at = high
            outside.copy_window(piece.live, at, stay.high)
        return best[1], inside, outside

    def _promise(self, used: list[Stay], taken: Segments) -> float:
        """A quick guess at a register's worth: the uses that it is free for, from their blocks' starts."""
        total = 0.0
        for stay in used:
            stay.find_clashes(taken)
            total += stay.block.frequency * (2 if stay.first_clash < 0 else stay.points[0] < stay.first_clash)
        return total

    def _stays(self, piece: Piece) -> list[Stay]:
        block_at, bundles = self._numbering.block_at, self._bundles or self._find_bundles()
        stays: dict[MachineBlock, Stay] = {}
        for start, end in zip(piece.live.starts, piece.live.ends, strict=True):
            while start < end:
                block = block_at[start >> 2]
                stay = stays.get(block)
                if stay is None:
                    stay = stays[block] = Stay(block, start, start)
                    if start == block.start:
                        stay.entry = bundles[2 * block.id]
                start = stay.high = min(end, block.end)
                if start == block.end:
                    stay.exit = bundles[2 * block.id + 1]
        for point in piece.points:
            stays[block_at[point >> 2]].points.append(point)
        return list(stays.values())

    def _find_bundles(self) -> list[int]:
        blocks = self._numbering.machine.blocks
        bundles = self._bundles = [NOT_LIVE] * (2 * len(blocks))
        for seed in range(len(bundles)):
            pending = [seed]
            for side in pending:
                if bundles[side] == NOT_LIVE:
                    bundles[side], block = seed, blocks[side >> 1]
                    pending += [2 * s.id for s in block.succs] if side & 1 else [2 * p.id + 1 for p in block.preds]
        return bundles


def _by_bundle(stays: list[Stay]) -> dict[int, list[Stay]]:
    touching: dict[int, list[Stay]] = {}
    for stay in stays:
        touching.setdefault(stay.entry, []).append(stay)
        if stay.exit != stay.entry:
            touching.setdefault(stay.exit, []).append(stay)
    touching.pop(NOT_LIVE, None)
    return touching


def _spread(
    used: list[Stay], touching: dict[int, list[Stay]], taken: Segments, store: float
) -> tuple[list[int], dict[Stay, None]]:
    """The bundles that are worth considering, and the stays that touch them, which it prices."""
    reached: list[int] = []
    priced: dict[Stay, None] = {}
    seen = {NOT_LIVE}
    pending = [side for stay in used for side in (stay.entry, stay.exit)]
    for bundle in pending:
        if bundle in seen:
            continue
        seen.add(bundle)
        for stay in touching[bundle]:
            if stay not in priced:
                priced[stay] = None
                stay.find_clashes(taken)
                stay.price(store)
            if stay.first_clash >= 0 and stay.is_taken_at(bundle):
                break
        else:
            reached.append(bundle)
            pending += [s.exit if s.entry == bundle else s.entry for s in touching[bundle] if s.first_clash < 0]
    return reached, priced


def _solve(reached: list[int], touching: dict[int, list[Stay]], used: list[Stay]) -> set[int]:
    """The bundles in which the value is in the register."""
    held, pending = set(reached), reached
    while pending:
        again: dict[int, None] = {}
        for bundle in pending:
            if bundle in held and not _pays(bundle, touching[bundle], held):
                held.remove(bundle)
                for stay in touching[bundle]:
                    again[stay.exit if stay.entry == bundle else stay.entry] = None
        pending = list(again)
    return _leading_to_points(used, touching, held)


def _pays(bundle: int, stays: list[Stay], held: set[int]) -> bool:
    kept = moved = 0.0
    for stay in stays:
        enters, leaves = stay.entry in held, stay.exit in held
        kept += stay.costs[2 * enters + leaves]
        moved += stay.costs[2 * (enters and stay.entry != bundle) + (leaves and stay.exit != bundle)]
    return kept < IMPOSSIBLE * 1e-12 and kept < moved - 1e-6 * abs(moved)


def _leading_to_points(used: list[Stay], touching: dict[int, list[Stay]], held: set[int]) -> set[int]:
    """Drop the islands, such as a loop that never names the value, that hold only each other in place."""
    kept: set[int] = set()
    pending = [side for stay in used for side in (stay.entry, stay.exit)]
    for bundle in pending:
        if bundle in held and bundle not in kept:
            kept.add(bundle)
            pending += [side for s in touching[bundle] if s.first_clash < 0 for side in (s.entry, s.exit)]
    return kept


def _windows(stay: Stay, enters: bool, leaves: bool) -> list[tuple[int, int]]:
    """The stretches of a block in which the value has the register. Each ends between instructions."""
    block, points, is_free = stay.block, stay.points, stay.first_clash < 0
    if is_free and enters and leaves:
        return [(stay.low, stay.high)]
    windows = []
    if enters:
        # Going home must happen before the terminator, so a value that lives on reads it from there.
        last = block.end if stay.exit == NOT_LIVE else block.end - 4
        early = [point for point in points if point < (last if is_free else stay.first_clash)]
        windows.append((stay.low, (early[-1] | 3) + 1 if early else block.start + 4))
    if leaves:
        late = points if is_free else [point for point in points if point >= stay.last_clash]
        windows.append((late[0] & ~3 if late else block.end - 4, stay.high))
    return windows
