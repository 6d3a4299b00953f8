"""Answer questions about the dependences in a loop tree, as it stands when they are asked.

Accesses through different pointers are taken not to overlap, and `require_separate_arrays` has that tested. The
answers may also rest on the sizes of dimensions, and those conditions collect in `Dependences.assumptions`.
"""

from typing import Final

from lowtide.analysis.aliasing import Aliasing
from lowtide.analysis.dependence import EARLIER, LATER, Dependence, Distance, Reference, dependence
from lowtide.analysis.forms import Form
from lowtide.opt.vectoriser.refusal import Refusal
from lowtide.opt.vectoriser.tree import Access, For, Nest, Source, Statement, accesses_in, walk
from lowtide.opt.vectoriser.versioning import Version

MOST_QUESTIONS: Final = 150  # pairs of accesses that are analysed, for one nest

Path = list[For]  # the loops around a statement, outermost first


class Placed:
    """An access, and the loops around it."""

    def __init__(self, access: Access, path: Path) -> None:
        self.access = access
        self.path = path


def placed_in(body: list[Statement], path: Path) -> list[Placed]:
    """The accesses of some statements, in the order in which they are written."""
    found: list[Placed] = []
    for statement in body:
        if isinstance(statement, For):
            found += placed_in(statement.body, [*path, statement])
        elif isinstance(statement, Access):
            found.append(Placed(statement, path))
    return found


def loops_in(body: list[Statement]) -> list[For]:
    """The loops among some statements, without those further in."""
    return [statement for statement in body if isinstance(statement, For)]


def inner_loops(loop: For) -> list[For]:
    """The loops that are directly inside a loop."""
    return loops_in(loop.body)


def sources_of(nest: Nest, body: list[Statement]) -> set[Source]:
    """The leaves and indices that some statements, or those inside them, use."""
    return {source for statement in walk(body) for item in statement.reads() for source in nest.sources(item)}


def is_affine(nest: Nest, form: Form) -> bool:
    """Whether a form has only indices and values from outside the nest."""
    return all(map(nest.is_outside, form.symbols()))


def _may_overlap(first: Access, second: Access, aliasing: Aliasing) -> bool:
    x, y = first.region, second.region
    return x is None or y is None or aliasing.may_overlap(x, y)


def _are_separate(first: Access, second: Access) -> bool:
    """Whether two accesses are known to be through different pointers."""
    x, y = first.region, second.region
    return x is not None and y is not None and x.base is not y.base


def require_separate_arrays(nest: Nest, version: Version, aliasing: Aliasing) -> None:
    """Have the version test that no store overlaps an access through another pointer, or a load that is held."""
    accesses = accesses_in(nest.body)
    extents: dict[Access, tuple[Form, Form]] = {}
    for store in [access for access in accesses if access.is_store]:
        for other in accesses + nest.held:
            if other in nest.held:
                x, y = store.region, other.region
                needs_test = x is None or y is None or aliasing.may_feed(x, y)
            else:
                needs_test = _are_separate(store, other) and _may_overlap(store, other, aliasing)
            if needs_test:
                for access in (store, other):
                    extent = extents.get(access) or version.extent(access)
                    if extent is None:
                        raise Refusal("its arrays may overlap, and an index has no known range")
                    extents[access] = extent
                version.require_apart(extents[store], extents[other])


class Dependences:
    """The dependences of one nest. Each pair of addresses is analysed once, however the tree is rearranged."""

    def __init__(self, nest: Nest, aliasing: Aliasing) -> None:
        self._nest = nest
        self._aliasing = aliasing
        self._known: dict[tuple[object, ...], Dependence] = {}
        self.assumptions: list[Form] = []

    def may_meet(self, first: Placed, second: Placed, fixed: int, distances: list[Distance]) -> bool:
        """Whether two accesses, of which one stores, may touch the same byte.

        They are on one trip of their `fixed` outermost loops, and at these distances in the next ones.
        """
        x, y = first.access, second.access
        if not (x.is_store or y.is_store) or _are_separate(x, y) or not _may_overlap(x, y, self._aliasing):
            return False
        if not is_affine(self._nest, x.address) or not is_affine(self._nest, y.address):
            return True
        key = _key(first), _key(second), fixed
        if key not in self._known:
            if len(self._known) == MOST_QUESTIONS:
                raise Refusal("it has too many accesses to analyse")
            self._known[key] = dependence(self._nest.evolution, self._reference(first), self._reference(second), fixed)
        found = self._known[key]
        if found.may_have(distances):
            return True
        self.assumptions += [x for x in found.assumptions if x not in self.assumptions]
        return False

    def _reference(self, placed: Placed) -> Reference:
        """An access as dependence analysis takes it, with the ranges that its loops now have."""
        nest = self._nest
        facts = nest.evolution.facts_ahead()
        for loop in placed.path:
            last = loop.stop - 1 if loop.stop is not None and is_affine(nest, loop.stop) else None
            facts = facts.inside(loop.index, last, loop.start)
        return Reference(placed.access.address, placed.access.size, [loop.index for loop in placed.path], facts)

    def carried_by(self, loop: For, path: Path) -> list[tuple[Access, Access]]:
        """The pairs of accesses that keep a loop's trips from being made in step, each as it is written.

        In an innermost loop, what an earlier statement does on an earlier trip still comes first, and is left out.
        """
        accesses, found = placed_in([loop], path), []
        ways = [EARLIER, LATER] if inner_loops(loop) else [EARLIER]
        for place, second in enumerate(accesses):
            for first in accesses[: place + 1]:
                if any(self.may_meet(first, second, len(path), [way]) for way in ways):
                    found.append((first.access, second.access))
        return found

    def is_parallel(self, loop: For, path: Path) -> bool:
        """Whether a counted loop's statements may run for its trips in any order, and so in lanes or jammed.

        It may carry values that no statement uses, such as a total of the results of an inner loop.
        """
        used = sources_of(self._nest, loop.body)
        if loop.stop is None or any(carried.phi in used for carried in loop.carried):
            return False
        accesses = placed_in([loop], path)
        for place, second in enumerate(accesses):
            for first in accesses[: place + 1]:
                if any(self.may_meet(first, second, len(path), [way]) for way in (LATER, EARLIER)):
                    return False
        return True

    def is_read_only(self, load: Placed, loop: For, path: Path) -> bool:
        """Whether nothing in a loop, which is inside those of `path`, writes what a load reads."""
        return not any(self.may_meet(load, other, len(path), []) for other in placed_in([loop], path))


def _key(placed: Placed) -> tuple[object, ...]:
    return placed.access.address, placed.access.size, *[(loop.index, loop.start, loop.stop) for loop in placed.path]
