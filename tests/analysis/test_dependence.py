"""Dependence analysis misses nothing that enumeration finds, and is exact on the textbook's subscripts."""

import itertools
import math
import random

import pytest

from lowtide.analysis.dependence import EARLIER, LATER, SAME, Reference, dependence
from lowtide.analysis.evolution import ScalarEvolution
from lowtide.analysis.forms import Form
from lowtide.analysis.inequalities import Facts
from lowtide.analysis.loops import loops_of
from tests.reading import read_graph

FUNCTION = "define void @f(i64 %n, i64 %m) {\nentry:\n br label %loop\nloop:\n br label %loop\n}"
SIGNS = {LATER: "<", SAME: "=", EARLIER: ">"}


class Nest:
    """Three loops, whose counts and subscripts are written in Python, in the indices i, j, k and the sizes n, m."""

    def __init__(self, counts: list[str]) -> None:
        graph = read_graph(FUNCTION)
        self.evolution = ScalarEvolution(loops_of(graph).inner_first[0], loops_of(graph))
        self.indices = [self.evolution.new_index(depth + 1) for depth in range(len(counts))]
        self.variables = [*graph.params, *self.indices]
        self.lasts = [self.form(count) - 1 for count in counts]

    def form(self, text: str) -> Form:
        return Form() + eval(text, dict(zip("nmijk", map(Form.of, self.variables), strict=False)))

    def reference(self, subscript: str, depth: int = 3, size: int = 8) -> Reference:
        facts = Facts()
        for index, last in zip(self.indices[:depth], self.lasts, strict=False):
            facts = facts.given([last]).inside(index, last)
        return Reference(self.form(subscript) * 8, size, self.indices[:depth], facts)

    def value(self, form: Form, values: tuple[int, ...]) -> int:
        known = dict(zip(self.variables, values, strict=False))
        return form.constant + sum(factor * math.prod(map(known.get, x)) for x, factor in form.terms.items())

    def touches(self, reference: Reference, sizes: tuple[int, int]) -> list[tuple[int, tuple[int, ...]]]:
        points = [sizes]
        for last in self.lasts[: len(reference.indices)]:
            points = [(*point, trip) for point in points for trip in range(self.value(last, point) + 1)]
        return [(self.value(reference.address, point), point[2:]) for point in points]


@pytest.mark.parametrize(
    ("counts", "first", "second", "expected"),
    [
        ("n n n", "i*n + j", "i*n + j", "==< === ==>"),
        ("n m", "i*n + j", "i*n + j", "=="),
        ("n n-1", "i*n + j + 1", "i*n + j", "=<"),
        ("n n", "i*n + j + 1", "i*n + j", "<> =<"),
        ("n n", "i*n + j", "j*n + i", "<> == ><"),
        ("n n", "i*n + n - j - 1", "i*n + j", "=< == =>"),
        ("m n", "(i+1)*(n+1) + j + 1", "i*(n+1) + j", "<<"),
        ("n m", "i*100 + j", "i*100 + j + 100", ">="),
        ("n n m", "(i*n + j)*m + k", "(i*n + j)*m + k", "==="),
        ("n n-i-1", "(i+j+1)*n + i", "i*n + i + j + 1", ""),
        ("n", "i*2", "i*2 + 1", ""),
    ],
)
def test_directions(counts: str, first: str, second: str, expected: str) -> None:
    nest = Nest(counts.split())
    found = dependence(nest.evolution, nest.reference(first), nest.reference(second))
    assert " ".join("".join(map(SIGNS.get, vector)) for vector in found.directions()) == expected
    assert all(nest.value(condition, (50, 50)) >= 0 for condition in found.assumptions)


def random_subscript(rng: random.Random, width: str, depth: int) -> str:
    def part() -> str:
        index, other = rng.choice("ijk"[:depth]), rng.choice("ijk"[:depth])
        return rng.choice(
            [index, index, f"{index}+1", f"{index}-1", f"{index}+{other}", f"n-{index}-1", f"{index}*2", "m"]
        )

    return f"({part()})*({width}) + {part()}"


def test_against_enumeration(seeds: range = range(60)) -> None:
    met = independent = 0
    for seed in seeds:
        rng = random.Random(seed)
        nest = Nest([rng.choice(["n", "m"]), rng.choice(["n", "m", "i+1", "n-i-1"]), rng.choice(["n", "3", "j"])])
        width, depths = rng.choice(["n", "n", "m", "n+1", "8", "n*m", "1"]), [rng.choice([2, 3]) for _ in range(2)]
        first, second = [nest.reference(random_subscript(rng, width, x), x, rng.choice([8, 8, 4, 12])) for x in depths]
        fixed = rng.choice([0, 0, 1])
        found = dependence(nest.evolution, first, second, fixed)
        independent += len(found.directions()) < 3 ** len(found.indices)
        for sizes in [(1, 2), (3, 3), (4, 2), (3, 4)]:
            if all(nest.value(condition, sizes) >= 0 for condition in found.assumptions):
                pairs = itertools.product(nest.touches(first, sizes), nest.touches(second, sizes))
                meetings = [(x, y) for (a, x), (b, y) in pairs if -first.size < a - b < second.size]
                for gaps in {tuple(q - p for p, q in zip(x, y, strict=False)) for x, y in meetings}:
                    if not any(gaps[:fixed]):
                        assert found.may_have([(gap, gap) for gap in gaps[fixed:]]), (seed, sizes, gaps)
                        met += 1
    assert met > 3 * len(seeds) and independent > len(seeds) // 2
