"""Split a piece so that its hot part fits round what a register already holds.

The edges that meet at a block's start or end form a bundle, and in each bundle the value is either in the register or
at home. Holding it at one side of a block has a price: a load at the end, or a store at the start, less what the
block's own points are spared. A block in which the register is free links its two bundles, and refunds its loads and
stores if both hold the value. Starting with the register in every bundle that it is free to spread to from a use,
bundles move home for as long as that is no dearer.

A side is twice a block's id, plus one for its end. Prices count loads, in one run of the function.
"""

from bisect import bisect_left, bisect_right
from typing import Final

from lowtide.codegen.allocation.live_ranges import DEF, Numbering, Segments
from lowtide.codegen.allocation.pieces import Occupancy, Piece
from lowtide.codegen.machine import MachineBlock

CANDIDATES: Final = 3  # how many registers get a full solution
RANKING_STAYS: Final = 8  # how many of the hottest blocks choose those
BUDGET: Final = 40  # blocks that the pieces may span, for each block of the function
LARGEST_BUDGET: Final = 120_000  # but for one more for each block
SIDES_FOR_A_BLOCK: Final = 32  # of that budget: a wide bundle has many sides at which a piece is absent
BLOCKS_FOR_A_LOAD: Final = 250  # that a piece may span, for each load a call that it might save
LEAST_GAIN: Final = 0.015  # in runs of an average instruction, that a piece must promise for each block that it spans
WORTH_TRYING: Final = 1.25  # times the best gain so far, that the next register must promise
IMPOSSIBLE: Final = 1e300  # the price of a side at which the register is taken
ROUNDING: Final = 1e-6  # of a bundle's refunds: a smaller gain is none

# What a piece does at a side.
ABSENT: Final = 0
PASSES: Final = 1  # through the whole block, with no points there
STAYS: Final = 2


class Stay:
    """A piece's time in a block in which it has points, starts or ends: from `low` to `high`."""

    __slots__ = ("block", "first_clash", "high", "is_defined", "last_clash", "low", "points")

    def __init__(self, block: MachineBlock, low: int) -> None:
        self.block = block
        self.low = low
        self.high = block.end
        self.points: list[int] = []
        self.is_defined = False
        self.first_clash = self.last_clash = -1  # rounded outwards to whole instructions; -1 if there is none

    def find_clashes(self, taken: Occupancy) -> None:
        first = bisect_right(taken.ends, self.low)
        if taken.starts[first] >= self.high:
            self.first_clash = self.last_clash = -1
        else:
            last = bisect_left(taken.starts, self.high, first) - 1
            self.first_clash = max(taken.starts[first], self.low) & ~3
            self.last_clash = (min(taken.ends[last], self.high) + 3) & ~3

    def price(self, is_end: int, store: float) -> float:
        """The price of one side, for each run of the block."""
        points, is_free = self.points, self.first_clash < 0
        save = store if self.is_defined else 0.0
        if is_end:
            if self.last_clash >= self.block.end:
                return IMPOSSIBLE
            return -save if points and points[-1] >= self.last_clash else 1.0
        if not is_free and self.first_clash <= self.low:
            return IMPOSSIBLE
        spares_load = bool(points) and points[0] & 3 != DEF and (is_free or points[0] < self.first_clash)
        return store - spares_load - (save if is_free else 0.0)

    def refund(self, store: float) -> float:
        """What holding the value at both sides gives back, for each run of the block, if the register is free."""
        return 0.0 if self.is_defined else store if self.points else 1.0 + store

    def window(self, is_end: int) -> tuple[int, int]:
        """The stretch at one side in which the value has the register, if it does not keep it throughout."""
        block, is_free = self.block, self.first_clash < 0
        if is_end:
            late = [point for point in self.points if point >= self.last_clash]
            return late[0] & ~3 if late else block.end - 4, block.end
        # Going home must happen before the terminator, so a value that lives on reads it from there.
        last = block.end - 4 if self.high == block.end else block.end
        early = [point for point in self.points if point < (last if is_free else self.first_clash)]
        return block.start, (early[-1] | 3) + 1 if early else block.start + 4


class RegionSplitter:
    def __init__(self, numbering: Numbering) -> None:
        blocks = numbering.machine.blocks
        self.numbering = numbering
        self.bundles = [-1] * (2 * len(blocks))  # by side
        self.sides: list[list[int]] = []  # by bundle
        self._budget = min(BUDGET * len(blocks) + 2000, LARGEST_BUDGET + len(blocks))
        runs = sum([block.frequency * len(block.instrs) for block in blocks])
        self._least_gain = LEAST_GAIN * runs / len(numbering.code)
        for seed in range(len(self.bundles)):
            if self.bundles[seed] < 0:
                self._add_bundle(seed)

    def _add_bundle(self, seed: int) -> None:
        blocks, bundles, sides = self.numbering.machine.blocks, self.bundles, [seed]
        bundles[seed] = len(self.sides)
        for side in sides:
            for neighbour in blocks[side >> 1].succs if side & 1 else blocks[side >> 1].preds:
                facing = 2 * neighbour.id + (1 - (side & 1))
                if bundles[facing] < 0:
                    bundles[facing] = len(self.sides)
                    sides.append(facing)
        self.sides.append(sides)

    def split(
        self, piece: Piece, candidates: list[tuple[int, Occupancy, float]], store: float
    ) -> tuple[int, Segments, Piece] | None:
        """Choose the best register, and give it with the part of the piece that it holds and the rest.

        Each candidate comes with what it holds and the price of using it. `store` is the price of a spill: nothing, if
        one at the definition serves.
        """
        block_at, span = self.numbering.block_at, 0
        for start, end in zip(piece.starts, piece.ends, strict=True):
            span += block_at[(end - 1) >> 2].id - block_at[start >> 2].id + 1
        least = self._least_gain * span
        if span < 2 or span > min(self._budget, BLOCKS_FOR_A_LOAD * max(piece.cost, 1.0)) or piece.cost <= least:
            return None
        self._budget -= span
        life = _Life(self, piece, store)
        ranked = sorted([(price - life.promise(taken), at) for at, (_, taken, price) in enumerate(candidates)])
        best, chosen, most = None, 0, 1e-12
        for _, index in ranked[:CANDIDATES]:
            register, taken, price = candidates[index]
            if life.most_gain(taken) - price > WORTH_TRYING * most + least:
                region = _Region(life, taken)
                self._budget -= region.visits // SIDES_FOR_A_BLOCK
                if region.gain - price > most:
                    best, chosen, most = region, register, region.gain - price
        if best is None:
            return None
        windows, inside, rest, low = best.windows(), Segments(), Piece(piece.name, [], piece.stage + 1), 0
        for start, end in zip(windows.starts, windows.ends, strict=True):
            rest.copy_window(piece, low, start)
            inside.copy_window(piece, start, end)
            low = end
        rest.copy_window(piece, low, piece.ends[-1])
        rest.points = [point for point in piece.points if not inside.covers(point)]
        return chosen, inside, rest


class _Life:
    """A piece as it looks from the blocks, whichever register is tried."""

    def __init__(self, splitter: RegionSplitter, piece: Piece, store: float) -> None:
        self.splitter = splitter
        self.store = store
        self.presence = bytearray(len(splitter.bundles))  # by side
        self.stays: dict[int, Stay] = {}  # by block id
        block_at = splitter.numbering.block_at
        for start, end in zip(piece.starts, piece.ends, strict=True):
            first, last = block_at[start >> 2], block_at[(end - 1) >> 2]
            low, high = 2 * first.id + (start > first.start), 2 * last.id + 1 + (end == last.end)
            self.presence[low:high] = bytes([PASSES]) * (high - low)
            if start > first.start:
                self._stay_in(first, start).high = first.end
            if end < last.end:
                self._stay_in(last, last.start).high = end
        for point in piece.points:
            stay = self._stay_in(block_at[point >> 2], block_at[point >> 2].start)
            stay.points.append(point)
            stay.is_defined |= point & 3 == DEF
        for id_ in self.stays:
            for side in (2 * id_, 2 * id_ + 1):
                self.presence[side] = STAYS if self.presence[side] else ABSENT
        used = [stay for stay in self.stays.values() if stay.points]
        self.used = sorted(used, key=lambda stay: -stay.block.frequency)
        self.seeds = [  # the bundles beside those
            splitter.bundles[side]
            for stay in self.used
            for side in (2 * stay.block.id, 2 * stay.block.id + 1)
            if self.presence[side]
        ]

    def _stay_in(self, block: MachineBlock, low: int) -> Stay:
        if block.id not in self.stays:
            self.stays[block.id] = Stay(block, low)
        return self.stays[block.id]

    def promise(self, taken: Occupancy) -> float:
        """A quick guess at a register's worth: the uses that it is free for, from their blocks' starts."""
        total = 0.0
        for stay in self.used[:RANKING_STAYS]:
            clash = taken.starts[bisect_right(taken.ends, stay.low)]
            if clash >= stay.high:
                total += 2 * stay.block.frequency
            elif clash & ~3 > stay.points[0]:
                total += stay.block.frequency
        return total

    def most_gain(self, taken: Occupancy) -> float:
        """A bound on what a register can gain, which it does if it needs no loads or stores on the way."""
        total = 0.0
        for stay in self.used:
            stay.find_clashes(taken)
            enter = stay.price(0, self.store) if self.presence[2 * stay.block.id] else IMPOSSIBLE
            leave = stay.price(1, self.store) if self.presence[2 * stay.block.id + 1] else IMPOSSIBLE
            both = enter + leave - (stay.refund(self.store) if stay.first_clash < 0 else 0.0)
            total -= min(0.0, enter, leave, both) * stay.block.frequency
        return total


class _Bundle:
    """A bundle in which the register is free."""

    __slots__ = ("links", "price", "refunds", "worth")

    def __init__(self) -> None:
        self.price = 0.0
        self.links: list[int] = []  # the bundles beyond the blocks in which the register is free
        self.refunds: list[float] = []  # of each of those
        self.worth = 0.0  # the refunds from the bundles that still hold the value, less the price


class _Region:
    """The bundles in which a piece is best held in one register, and what that gains."""

    def __init__(self, life: _Life, taken: Occupancy) -> None:
        self._life = life
        self._taken = taken
        self._bundles = life.splitter.bundles
        self._blocks = life.splitter.numbering.machine.blocks
        self._held: dict[int, _Bundle] = {}
        self.visits = 0
        for stay in life.stays.values():
            stay.find_clashes(taken)
        blocked = self._spread()
        if self._move_home(blocked):
            self._drop_islands()
        self.gain = 0.0
        for bundle in self._held.values():
            self.gain += (bundle.worth - bundle.price) / 2  # each refund has been counted at both of its ends

    def _spread(self) -> set[int]:
        """Hold the value in every bundle that the register is free to reach. Gives those in which it is taken."""
        pending, blocked = list(self._life.seeds), set()
        for number in pending:
            if number not in self._held and number not in blocked:
                bundle = self._priced(number)
                if bundle is None:
                    blocked.add(number)
                else:
                    self._held[number] = bundle
                    pending += bundle.links
        return blocked

    def _priced(self, number: int) -> _Bundle | None:
        """A bundle, unless the register is taken there."""
        life, starts, ends = self._life, self._taken.starts, self._taken.ends
        presence, store, sides = life.presence, life.store, life.splitter.sides[number]
        bundle, price, refunds = _Bundle(), 0.0, 0.0
        self.visits += len(sides)
        for side in sides:
            if presence[side] == PASSES:
                block = self._blocks[side >> 1]
                price += block.frequency if side & 1 else store * block.frequency
                clash, refund = starts[bisect_right(ends, block.start)], (1.0 + store) * block.frequency
                if clash < block.end:
                    if starts[bisect_right(ends, block.end - 4)] < block.end if side & 1 else clash < block.start + 4:
                        return None
                    continue
            elif presence[side] == STAYS:
                stay = life.stays[side >> 1]
                own, refund = stay.price(side & 1, store), stay.refund(store) * stay.block.frequency
                if own == IMPOSSIBLE:
                    return None
                price += own * stay.block.frequency
                if stay.first_clash >= 0 or not presence[side ^ 1]:
                    continue
            else:
                continue
            if self._bundles[side ^ 1] == number:  # a loop of one block, which is here at both its ends
                price -= refund / 2
            else:
                bundle.links.append(self._bundles[side ^ 1])
                bundle.refunds.append(refund)
                refunds += refund
        bundle.price, bundle.worth = price, refunds - price
        return bundle

    def _move_home(self, blocked: set[int]) -> bool:
        """Drop the bundles that do not pay, until all do. Says whether there were any."""
        held, losing = self._held, []
        for number, bundle in held.items():
            if not blocked.isdisjoint(bundle.links):
                for index, link in enumerate(bundle.links):
                    bundle.worth -= bundle.refunds[index] if link in blocked else 0.0
            if bundle.worth <= ROUNDING * abs(bundle.price):
                losing.append(number)
        for number in losing:
            if number not in held:
                continue
            lost, index = held.pop(number), 0
            for link in lost.links:
                neighbour = held.get(link)
                if neighbour is not None:
                    neighbour.worth -= lost.refunds[index]
                    if neighbour.worth <= ROUNDING * abs(neighbour.price):
                        losing.append(link)
                index += 1
        return bool(losing)

    def _drop_islands(self) -> None:
        """Drop the bundles, such as those of a loop that never names the value, that hold only each other in place."""
        unreached, self._held = self._held, {}
        pending = list(self._life.seeds)
        for number in pending:
            if number in unreached:
                bundle = self._held[number] = unreached.pop(number)
                pending += bundle.links

    def windows(self) -> Segments:
        """The stretches in which the value has the register, if it is live. Each ends between instructions."""
        life, taken, windows, reach = self._life, self._taken, Segments(), 0
        for side in sorted([side for number in self._held for side in life.splitter.sides[number]]):
            block = self._blocks[side >> 1]
            if not life.presence[side] or reach == block.end:
                continue
            stay = life.stays.get(block.id)
            if stay is None:
                is_free = taken.starts[bisect_right(taken.ends, block.start)] >= block.end
            else:
                stay.find_clashes(taken)
                is_free = stay.first_clash < 0
            if is_free and life.presence[side ^ 1] and self._bundles[side ^ 1] in self._held:
                start, reach = block.start, block.end
            else:
                start, reach = (stay or Stay(block, block.start)).window(side & 1)
            windows.append(start, reach)
        return windows
