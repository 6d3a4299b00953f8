"""Plan the fast version of one nest: try a few arrangements of its loops, schedule each, and take the cheapest.

The nest is left to the vectoriser of innermost loops unless the plan is clearly better than that.
"""

from typing import Final

from lowtide.analysis.aliasing import Aliasing
from lowtide.analysis.costs import CostModel
from lowtide.analysis.forms import Form
from lowtide.opt.nests.dependences import Dependences, Path, inner_loops, is_affine, loops_in, require_separate_arrays
from lowtide.opt.nests.estimate import traffic
from lowtide.opt.nests.promotion import promote
from lowtide.opt.nests.rearrange import (
    assume_row_major,
    copied,
    distribute,
    expand_scalars,
    fuse,
    interchange,
    normalise,
    unswitch,
)
from lowtide.opt.nests.schedule import Schedule, Scheduler
from lowtide.opt.nests.skewing import Wavefront, find_wavefront
from lowtide.opt.nests.tiling import tile
from lowtide.opt.vectoriser.narrowing import narrow
from lowtide.opt.vectoriser.refusal import Refusal
from lowtide.opt.vectoriser.tree import For, Nest, Statement, accesses_in
from lowtide.opt.vectoriser.versioning import Version

WORTH_WHILE: Final = 0.88  # the plan's score, over that of vectorising only the innermost loops
LARGEST: Final = 1500  # instructions, by the estimate
MOST_TESTS: Final = 32


class _Arrangement:
    """One order for the loops of a nest, and the names of the steps that led to it."""

    def __init__(self, nest: Nest, dependences: Dependences) -> None:
        self._nest = nest
        self._dependences = dependences
        self.body = copied(nest.body)
        self.steps: list[str] = []

    def reorder(self, body: list[Statement], path: Path, takes_innermost: bool) -> list[Statement]:
        """Distribute loops, innermost first, and interchange the pieces where that is promising."""
        result: list[Statement] = []
        for loop in body:
            if not isinstance(loop, For):
                result.append(loop)
                continue
            loop.body, pieces = self.reorder(loop.body, [*path, loop], takes_innermost), [loop]
            if takes_innermost or inner_loops(loop):
                pieces = distribute(self._nest, loop, path, self._dependences)
                self.steps += ["distribution"] if len(pieces) > 1 else []
            result += [self._expanded(piece, path) or self._sunk(piece, path) for piece in pieces]
        return result

    def _expanded(self, loop: For, path: Path) -> For | None:
        """Distribute a loop that only scalars hold together, unless it is parallel as it is."""
        if len(inner_loops(loop)) < 2 or self._dependences.is_parallel(loop, path):
            return None
        strips = expand_scalars(self._nest, loop)
        if strips is None:
            return None
        pieces = distribute(self._nest, inner_loops(strips)[0], [*path, strips], self._dependences)
        if len(pieces) == 1:
            return None
        self.steps += ["scalar expansion", "distribution"]
        strips.body = [self._sunk(piece, [*path, strips]) for piece in pieces]
        return strips

    def _sunk(self, loop: For, path: Path) -> For:
        """Move a loop inwards for as long as that is promising. Gives the loop that takes its place."""
        inner = inner_loops(loop)
        if len(inner) != 1 or not _belongs_inside(loop, inner[0]):
            return loop
        outer = interchange(self._nest, loop, path, self._dependences)
        if outer is None:
            return loop
        self.steps.append("interchange")
        outer.body = [self._sunk(loop, [*path, outer])]
        return outer

    def combine(self, body: list[Statement], path: Path) -> list[Statement]:
        """Unswitch innermost loops, and fuse neighbouring loops that sweep the rows of the same array."""
        result: list[Statement] = []
        for loop in body:
            if not isinstance(loop, For):
                result.append(loop)
            elif not inner_loops(loop):
                pieces = unswitch(self._nest, loop, path)
                self.steps += [] if pieces == [loop] else ["unswitching"]
                result += pieces
            else:
                loop.body = self.combine(loop.body, [*path, loop])
                before = result[-1] if result else None
                fused = fuse(self._nest, before, loop, path, self._dependences) if isinstance(before, For) else None
                if before is not None and fused is not None and traffic([fused], path) < traffic([before, loop], path):
                    result[-1] = fused
                    self.steps.append("fusion")
                else:
                    result.append(loop)
        return result


def _belongs_inside(outer: For, inner: For) -> bool:
    """Whether the outer of two loops adds to one element again and again, or is the one that moves along rows."""
    accesses = accesses_in(inner.body)
    stays = [any(x.is_store and not x.address.has(loop.index) for x in accesses) for loop in (outer, inner)]
    if any(stays):
        return not stays[1]
    steps = [
        sum(x.address.coefficient(loop.index) in (Form(x.size), Form(-x.size)) for x in accesses)
        for loop in (outer, inner)
    ]
    return steps[0] > steps[1]


def _arrangements(nest: Nest, dependences: Dependences) -> list[_Arrangement]:
    """The arrangements that are worth scheduling, without repeats."""
    found = [_Arrangement(nest, dependences) for _ in range(4)]
    _, combined, outer, whole = found
    combined.body = combined.combine(combined.body, [])
    outer.body = outer.reorder(outer.body, [], False)
    whole.body = whole.reorder(whole.body, [], True)
    return list({tuple(arrangement.steps): arrangement for arrangement in found}.values())


def _wavefronts(nest: Nest, body: list[Statement], path: Path, dependences: Dependences) -> dict[For, Wavefront]:
    """The loops among some statements, at any depth, that can be jammed only if they are skewed."""
    found: dict[For, Wavefront] = {}
    for loop in loops_in(body):
        wavefront = find_wavefront(nest, loop, path, dependences)
        found |= _wavefronts(nest, loop.body, [*path, loop], dependences) if wavefront is None else {loop: wavefront}
    return found


def plan(nest: Nest, version: Version, aliasing: Aliasing, costs: CostModel, may_tile: bool) -> tuple[list[str], str]:
    """Transform a tree, or raise Refusal. Gives the steps that it took, and a word on their worth."""
    require_separate_arrays(nest, version, aliasing)
    _free_the_root(nest, version)
    assume_row_major(nest, version)
    normalise(nest)
    narrow(nest, loops_in(nest.body)[0])
    dependences = Dependences(nest, aliasing)
    simple = Scheduler(nest, dependences, costs, is_simple=True).best(nest.body, [], [])
    simple_traffic = traffic(nest.body, [])
    candidates: list[tuple[Schedule, Scheduler, _Arrangement]] = []
    for arrangement in _arrangements(nest, dependences):
        scheduler = Scheduler(nest, dependences, costs)
        scheduler.may_tile = may_tile
        scheduler.wavefronts = _wavefronts(nest, arrangement.body, [], dependences)
        body = arrangement.body = promote(nest, arrangement.body, [], dependences)
        schedule = scheduler.best(body, [], [])
        schedule.cost += max(traffic(body, []) - simple_traffic, -schedule.cost / 2)
        if schedule.size <= LARGEST:
            candidates.append((schedule, scheduler, arrangement))
    if not candidates:
        raise Refusal("it would grow too large")
    schedule, scheduler, arrangement = min(candidates, key=lambda candidate: candidate[0].score)
    worth = f"it costs {schedule.cost / simple.cost:.2f} of what vectorising its innermost loops would"
    if schedule.score > WORTH_WHILE * simple.score:
        raise Refusal(f"it would not pay: at best {worth}")
    nest.body = arrangement.body
    steps = list(dict.fromkeys(arrangement.steps)) + scheduler.apply(schedule, nest.body)
    steps += ["tiling, with a packed panel" if tiling.packed else "tiling" for tiling in schedule.tilings]
    tile(nest, schedule.tilings)
    if not version.require(dependences.assumptions):
        raise Refusal("its rows may run into each other")
    tests = version.count_tests(MOST_TESTS)
    return steps or ["scalar replacement"], f"{worth}; checks at run time: {tests}"


def _free_the_root(nest: Nest, version: Version) -> None:
    """If the plain version is to make the last trip, have it resume there whatever becomes of the outermost loop."""
    root = nest.root
    if nest.results is None:
        if root.stop is None or not is_affine(nest, root.stop) or not version.require([root.stop - 1]):
            raise Refusal("the number of its trips is not known when it starts")
        end = nest.expression(root.stop)
        nest.resumed = [nest.substituted(value, {root.reached: end}) for value in nest.resumed]
        nest.body, root.reached = copied(nest.body), end
