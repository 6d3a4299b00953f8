"""Search for the cheapest schedule of a tree: which loops give lanes, which are unrolled and jammed, and by how much.

On each path from the root, one loop may give lanes and one other may be jammed. Each lane and each copy runs the
inner loops in their written order, so no sum of floats is reordered.
"""

import math
from typing import Final

from lowtide.analysis.costs import CostModel
from lowtide.analysis.forms import Form
from lowtide.ir import ops
from lowtide.ir.processor import held_lane
from lowtide.opt.nests.dependences import Dependences, Path, inner_loops, loops_in, sources_of
from lowtide.opt.nests.estimate import ENTRY_COST, Estimator, Mark, is_long, is_transposable, trips_of
from lowtide.opt.nests.rearrange import loads_first, replace, split, split_point
from lowtide.opt.nests.skewing import Wavefront
from lowtide.opt.nests.tiling import Tiling, find_tiling
from lowtide.opt.vectoriser.recurrences import step_of
from lowtide.opt.vectoriser.tree import Access, For, Nest, Stage, Statement, accesses_in, walk

INTERLEAVINGS: Final = (1, 2, 4)  # the vectors that one round of a loop with lanes may take
JAM_FACTORS: Final = (2, 4, 8)
FEW_TRIPS: Final = 4  # what a round of so many leaves is not worth a narrower loop
LARGEST_ROUND: Final = 200  # instructions
DIVERGENCE: Final = 1.5  # how much longer the slowest lane of an inner loop runs than the average
REDUCTION_COST: Final = 16  # of combining the lanes of a sum
GROWTH_COST: Final = 0.001  # the share of the time that one more instruction of code must save
TILING_SIZE: Final = 250  # instructions, for the loops over tiles and blocks and those that fill the buffers


class Schedule:
    """The marks on some loops, with what they then cost to run and how many instructions they take."""

    def __init__(self, cost: float = 0.0, size: int = 0) -> None:
        self.cost = cost
        self.size = size
        self.marks: list[Mark] = []
        self.tilings: list[Tiling] = []

    @property
    def score(self) -> float:
        """The cost, with a charge for the size of the code."""
        return self.cost * (1 + GROWTH_COST * (self.size + TILING_SIZE * len(self.tilings)))

    def add(self, other: "Schedule", times: float) -> None:
        """Include the schedule of some statements that run so many times."""
        self.cost += other.cost * times
        self.size += other.size
        self.marks += other.marks
        self.tilings += other.tilings


class Scheduler:
    """The search over one arrangement of a nest. With `is_simple`, it does only what the vectoriser would."""

    def __init__(self, nest: Nest, dependences: Dependences, costs: CostModel, is_simple: bool = False) -> None:
        self._nest = nest
        self._dependences = dependences
        self._processor = costs.processor
        self._estimator = Estimator(nest, costs)
        self._is_simple = is_simple
        self._options: dict[For, list[Mark]] = {}
        self._conflicts: dict[For, list[tuple[Access, Access]]] = {}
        self._tilings: dict[tuple[For | None, For], Tiling | None] = {}
        self._splits: dict[For, Form] = {}
        self._reordered: dict[For, list[Statement]] = {}
        self.may_tile = False
        self.wavefronts: dict[For, Wavefront] = {}

    def best(self, body: list[Statement], path: Path, around: list[Mark], tiling: Tiling | None = None) -> Schedule:
        """The schedule for some statements, given the marks on the loops around them."""
        total = Schedule()
        for loop in loops_in(body):
            marks = [mark for mark in self._options_for(loop, path) if self._goes_with(mark, around)]
            schedules = [self._with_mark(mark, path, around, tiling) for mark in marks]
            total.add(min(schedules, key=lambda schedule: schedule.score), 1)
        return total

    # What may be done to one loop.

    def _options_for(self, loop: For, path: Path) -> list[Mark]:
        """The marks that a loop's dependences and its count allow. The first leaves it as it is."""
        if loop not in self._options:
            marks = self._outer_options(loop, path) if inner_loops(loop) else self._innermost_options(loop, path)
            count = None if loop.stop is None else loop.stop - loop.start
            most = count.constant if count is not None and count.is_constant else math.inf
            self._options[loop] = [Mark(loop, 1, 1), *[mark for mark in marks if mark.lanes * mark.copies <= most]]
        return self._options[loop]

    def _outer_options(self, loop: For, path: Path) -> list[Mark]:
        if loop in self.wavefronts:
            return [Mark(loop, 1, factor) for factor in JAM_FACTORS[:2]]
        if self._is_simple or loop.index.loop is None or not self._dependences.is_parallel(loop, path):
            return []
        marks = [Mark(loop, 1, factor) for factor in JAM_FACTORS] if self._gains_by_jamming(loop) else []
        lanes = self._estimator.lanes_for(loop)
        if lanes > 1 and any(isinstance(x, For) and self._diverges(x, loop) for x in walk(loop.body)):
            return marks + [Mark(loop, lanes * count, 1) for count in INTERLEAVINGS]  # copies would go one by one
        return marks + [Mark(loop, lanes, count) for count in INTERLEAVINGS if lanes > 1]

    def _gains_by_jamming(self, outer: For) -> bool:
        """Whether the copies would share loads or cache lines, or have chains of their own to overlap."""
        for loop in [x for x in walk(outer.body) if isinstance(x, For) and not inner_loops(x)]:
            if loop.carried or self._estimator.distinct_share(loop, outer, 2) < 1:
                return True
            for access in accesses_in(loop.body):
                stride, outer_stride = (access.address.coefficient(x.index) for x in (loop, outer))
                if not stride.is_zero and (outer_stride.is_zero or (is_long(stride) and not is_long(outer_stride))):
                    return True
        return False

    def _innermost_options(self, loop: For, path: Path) -> list[Mark]:
        conflicts = self._conflicts[loop] = self._dependences.carried_by(loop, path)
        lanes, point = self._estimator.lanes_for(loop), split_point(self._nest, loop, conflicts)
        if loop.stop is None or (conflicts and (point is None or self._is_simple or loop.carried)):
            return []
        marks = []
        if lanes > 1 and _carries_only_reductions(self._nest, loop):
            marks += [Mark(loop, lanes, count) for count in INTERLEAVINGS]
            if point is not None:
                self._splits[loop] = point
        if not conflicts and any(is_transposable(access, loop) for access in accesses_in(loop.body)):
            reordered = loads_first(loop, path, self._dependences)
            if reordered is not None:
                self._reordered[loop] = reordered
                marks += [Mark(loop, 1, lanes) for lanes in dict.fromkeys(map(self._estimator.lanes_for, path))]
        return [mark for mark in marks if mark.lanes * mark.copies > 1]

    def _goes_with(self, mark: Mark, around: list[Mark]) -> bool:
        """Whether a mark can be combined with those on the loops around it."""
        if mark.lanes > 1:
            return all(other.lanes == 1 and other.loop not in self.wavefronts for other in around)
        if mark.copies > 1 and mark.loop in self.wavefronts:
            return not around
        if mark.copies > 1 and not inner_loops(mark.loop):  # it is unrolled so that its accesses can be transposed
            return [(other.lanes, other.copies) for other in around] == [(mark.copies, 1)]
        return mark.copies == 1 or all(other.lanes > 1 for other in around)

    def _diverges(self, loop: For, outer: For) -> bool:
        """Whether an inner loop makes different trips for different trips of an outer one."""
        return any(self._estimator.varies(x, outer) for x in (loop.start, loop.stop, loop.goes_on, loop.guard))

    # What it then costs.

    def _with_mark(self, mark: Mark, path: Path, around: list[Mark], tiling: Tiling | None) -> Schedule:
        """The best schedule for a loop that has this mark. `tiling` is that of the loop around it, if it has one."""
        loop, step, estimator = mark.loop, mark.lanes * mark.copies, self._estimator
        marks, inside = [*around, mark] if step > 1 else around, [*path, loop]
        own_tiling = self._tiling_for(mark, path, around)
        slowdown = self._slowdown(mark, around, own_tiling)
        size = estimator.size(loop, marks)
        if slowdown is None or (size > LARGEST_ROUND and (step > 1 or any(other.copies > 1 for other in around))):
            return Schedule(math.inf)
        is_tiled = tiling is not None and loop in tiling.blocked
        packed = [] if tiling is None else tiling.packed
        cost = estimator.round_cost(inside, marks, is_tiled, packed, bool(self._conflicts.get(loop)) and step == 1)
        rounds = slowdown * math.ceil(trips_of(loop, path) / step)
        schedule = Schedule(ENTRY_COST + rounds * cost + REDUCTION_COST * len(loop.carried) * (mark.lanes > 1), size)
        schedule.add(self.best(loop.body, inside, marks, own_tiling), rounds)
        if step > 1:
            schedule.marks.append(mark)
            schedule.size += schedule.size // mark.copies  # for the trips that are left over
        schedule.tilings += [] if own_tiling is None else [own_tiling]
        return schedule

    def _slowdown(self, mark: Mark, around: list[Mark], tiling: Tiling | None) -> float | None:
        """How much a loop loses by not making the same trips for all the lanes and copies around it, if it can run."""
        loop, slowdown = mark.loop, 1.0
        for outer in around:
            if tiling is not None and tiling.rows is outer.loop:
                continue
            if self._diverges(loop, outer.loop):
                if self._estimator.varies(loop.start, outer.loop) or mark.lanes * mark.copies > 1:
                    return None
                if outer.lanes == 1 and (inner_loops(loop) or len(around) > 1):
                    return None
                slowdown *= DIVERGENCE if outer.lanes > 1 else 1
        return None if loop.stop is None and any(outer.copies > 1 for outer in around) else slowdown

    def _tiling_for(self, mark: Mark, path: Path, around: list[Mark]) -> Tiling | None:
        """The tiling of a loop with lanes, together with the loop around it if that is jammed."""
        if mark.lanes == 1 or not self.may_tile or not inner_loops(mark.loop):
            return None
        if around and around[-1].loop is not path[-1]:
            return None
        key = path[-1] if around else None, mark.loop
        if key not in self._tilings:
            self._tilings[key] = find_tiling(self._nest, key[0], mark.loop, path, self._dependences)
        return self._tilings[key]

    # Applying it.

    def apply(self, schedule: Schedule, body: list[Statement]) -> list[str]:
        """Give the loops their stages, and split those that need it. Says what it did."""
        steps = []
        for mark in schedule.marks:
            loop, packed = mark.loop, [access for tiling in schedule.tilings for access in tiling.packed]
            loop.stages = self._stages(mark, packed)
            name = f"the loop at {loop.index.loop.header}" if loop.index.loop is not None else "a loop"
            step = mark.lanes * mark.copies
            steps.append(f"{name} gives {step} lanes" if mark.lanes > 1 else f"{name} is jammed by {step}")
            if mark.lanes > 1 and loop in self._splits:
                replace(body, loop, split(self._nest, loop, self._splits[loop]))
                steps.append(f"{name} is split")
            elif loop in self.wavefronts:
                replace(body, loop, self.wavefronts[loop].skewed(self._nest, mark.copies, self._dependences))
                steps.append(f"{name} is skewed")
            elif mark.lanes == 1:
                loop.body = self._reordered.get(loop, loop.body)
        return steps[::-1]

    def _stages(self, mark: Mark, packed: list[Access]) -> list[Stage]:
        """The main stage, and then those for the trips that it leaves: under a mask, where that is cheap."""
        main = Stage(mark.lanes, mark.copies)
        if mark.lanes == 1:
            return [main, Stage()]
        lanes = self._estimator.lanes_for(mark.loop)
        innermost = [x for x in walk([mark.loop]) if isinstance(x, For) and not inner_loops(x)]
        hot = [access for loop in innermost for access in accesses_in(loop.body) if access not in packed]
        is_cheap = self._processor.has_mask_registers and all(
            (ops.MASKED_LOAD, held_lane(access.value.type), "") in self._processor.vector_costs
            and not is_long(access.address.coefficient(mark.loop.index))
            for access in hot
        )
        if is_cheap and not (mark.loop.carried and inner_loops(mark.loop)):
            return [main, Stage(lanes, is_masked=True)]
        return [main, *([Stage(lanes)] if main.step > max(lanes, FEW_TRIPS) else []), Stage()]


def _carries_only_reductions(nest: Nest, loop: For) -> bool:
    """Whether a loop's carried values are all reductions, whose terms may be taken in any order."""
    used = sources_of(nest, loop.body)
    phis = {carried.phi for carried in loop.carried}
    are_apart = used.isdisjoint(phis) and all(nest.sources(x.next) & phis == {x.phi} for x in loop.carried)
    return are_apart and all(step_of(nest, carried) is not None for carried in loop.carried)
