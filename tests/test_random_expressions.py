"""Random expressions, which put the rewrite rules and the selection rules together as nobody thought to.

Set LOWTIDE_SEEDS to a range such as 100:200 to search further.
"""

import random

import pytest

from tests.differential import ARGUMENTS, Expression, apply, argument, check, const
from tests.semantics import DIVISIONS, INTEGER_COMPARISONS, some_value, width
from tests.toolchain import Toolchain, seeds

USUAL_TYPES = ["i1", "i8", "i16", "i32", "i32", "i64", "i64"]
ODD_TYPES = ["i3", "i24", "i40", "i96", "i128"]


class Generator:
    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.types = rng.sample(USUAL_TYPES, 2) + rng.sample(ODD_TYPES, rng.random() < 0.2)
        self.made = [argument(rng.choice(self.types), index) for index in range(ARGUMENTS)]

    def expression(self, type_: str, depth: int) -> Expression:
        """Reusing parts makes the coincidences that rules look for."""
        if not depth or self.rng.random() < 0.2:
            return self.resized(self.rng.choice([x for x in self.made if x.type == type_] or self.made), type_)
        self.made.append(self.operation(type_, depth - 1))
        return self.made[-1]

    def operand(self, type_: str, depth: int) -> Expression:
        return const(type_, some_value(type_, self.rng)) if self.rng.random() < 0.5 else self.expression(type_, depth)

    def resized(self, x: Expression, type_: str) -> Expression:
        op = "trunc" if width(type_) < width(x.type) else self.rng.choice(["zext", "sext"])
        return x if x.type == type_ else apply(op, x, to=type_)

    def operation(self, type_: str, depth: int) -> Expression:
        rng, other = self.rng, self.rng.choice(self.types)
        kinds = {"sum": 4, "bits": 4, "shift": 3, "resize": 3, "choose": 3, "compare": 1, "divide": 1, "other": 1}
        [kind] = ["compare"] if type_ == "i1" and rng.random() < 0.6 else rng.choices(list(kinds), list(kinds.values()))
        if kind == "resize":
            return self.resized(self.expression(other, depth), type_)
        if kind == "compare":
            return self.resized(apply(rng.choice(INTEGER_COMPARISONS), *self.pair(other, depth)), type_)
        if kind == "choose":
            arms = [self.operand(type_, depth) for _ in range(2)]
            return apply(rng.choice(["select", "branch"]), self.expression("i1", depth), *arms)
        if kind == "shift":
            count = const(type_, rng.randrange(width(type_)))
            if rng.random() < 0.3:
                count = apply("and", self.expression(type_, depth), rng.choice([count, const(type_, width(type_) - 1)]))
            return apply(rng.choice(["shl", "lshr", "ashr"]), self.expression(type_, depth), count)
        if kind == "sum":
            flags = [flag for flag in ("nsw", "nuw") if rng.random() < 0.15]
            return apply(rng.choice(["add", "add", "sub", "mul"]), *self.pair(type_, depth), flags=flags)
        if kind == "other" and rng.random() < 0.5:
            return apply(rng.choice(["abs", "ctpop", "ctlz", "cttz"]), self.expression(type_, depth))
        names = {"bits": ["and", "or", "xor"], "divide": DIVISIONS, "other": ["smin", "umax", "uadd.sat"]}[kind]
        return apply(rng.choice(names), *self.pair(type_, depth))

    def pair(self, type_: str, depth: int) -> list[Expression]:
        return [self.expression(type_, depth), self.operand(type_, depth)][:: self.rng.choice([1, 1, 1, -1])]


@pytest.mark.parametrize("seed", seeds(6))
def test_random_expressions(toolchain: Toolchain, seed: int) -> None:
    rng = random.Random(seed)
    generators = [Generator(rng) for _ in range(120)]
    expressions = [each.operation(rng.choice(each.types), rng.randint(1, 3)) for each in generators]
    check(toolchain, 0 if seed % 3 == 0 else 2, expressions, trials=20)
