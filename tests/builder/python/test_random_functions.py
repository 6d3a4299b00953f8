"""Random functions must do under `native` what CPython does with the same source, unless they are refused.

Set LOWTIDE_SEEDS=FIRST:END to try more of them.
"""

import random

import numpy

from lowtide.support.errors import InputError
from tests.builder.python.notebook import outcomes, run_cell
from tests.toolchain import seeds

SEEDS = seeds(24)
INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "int64"]
FLOATS = ["float32", "float64", "float64"]


class Generator:
    """Writes one function. Python's own ints are kept small, since they have no fixed width in CPython."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.integer_type, self.float_type = self.pick(*INTEGERS), self.pick(*FLOATS)
        self.counters = ["n"]
        self.lines = ["@native", "def f(a, x, m, n, r):", "    p, q, k, s, t = n, 1, 0, 0.0, r"]
        self.block(1, 4, in_loop=False)
        self.lines.append("    return p, q, k, s, t")

    def pick(self, *choices: str) -> str:
        return self.random.choice(choices)

    def expand(self, *templates: str, depth: int) -> str:
        """Fill in a template, in which each capital letter after a `$` stands for a kind of expression."""
        makers = {"P": self.small, "I": self.integer, "F": self.real, "B": self.condition, "X": self.index}
        first, *rest = self.pick(*templates).split("$")
        return first + "".join(makers[part[0]](depth - 1) + part[1:] for part in rest)

    def small(self, depth: int) -> str:
        """A Python int."""
        if depth <= 0 or self.random.random() < 0.3:
            return self.pick(*self.counters, "p", "q", "len(a)", "m.shape[1]", str(self.random.randint(0, 9)), "(-2)")
        return self.expand(
            *("($P + $P)", "($P - $P)", "($P * $P % 50)", "($P // ($P | 1))", "($P % ($P * 2 + 1))", "abs($P)"),
            *("min($P, $P)", "max($P, 2, $P)", "(int($I) % 11)", "($P if $B else $P)", "($P and $P)", "($P or $P)"),
            *("($P >> ($P & 7))", "(($P & 7) ** 2)", "(3, 1, 4)[$P % 3]", "divmod($P, 3)[1]", "(~$P)", "int($B)"),
            depth=depth,
        )

    def index(self, depth: int) -> str:
        return self.expand("$P % 7 - 3", "$P % 4", "-1", *[f"{each} % 5" for each in self.counters], depth=depth)

    def integer(self, depth: int) -> str:
        """One of NumPy's integers, or one that may be."""
        if depth <= 0 or self.random.random() < 0.25:
            return self.expand("k", "a[$X]", "a[$X]", "a[1:][$P % 3]", "a[::-1][$X]", depth=min(depth, 1))
        return self.expand(
            *(
                "($I + $I)",
                "($I - $I)",
                "($I * a[$X])",
                "($I & $I)",
                "($I ^ ($P & 63))",
                "($I + ($P & 31))",
                "($I - ($P if $B else 200))",
                "(~$I)",
                *("($I // 7)", "($I % 10)", "(a[$X] if $B else -1)", "max(a[$P:])", "sum(a[$P:])", "a[-1 - abs($P)]"),
            ),
            *("($I // ($I | 1))", "($I % ($I | 1))", "(a[$X] << ($P & 63))", "($I >> ($P & 63))", "abs($I)", "(-$I)"),
            *("np.maximum($I, $I)", f"np.{self.pick(*INTEGERS)}(np.int64($I))", "(a[$X] ** ($P & 3))", "($I + $B)"),
            depth=depth,
        )

    def real(self, depth: int) -> str:
        if depth <= 0 or self.random.random() < 0.25:
            return self.expand("s", "t", "x[$X]", "m[$X, $X]", "m.T[$X][$X]", "0.1", "(-2.5)", depth=min(depth, 1))
        return self.expand(
            *("($F + $F)", "($F - $F)", "($F * $F)", "($F / $F)", "($F // $F)", "($F % $F)", "(-$F)", "abs($F)"),
            *("($F + $I)", "($P * $F)", "($I / ($P | 1))", "float($I)", "math.sqrt(abs($F))", "np.sqrt($F)"),
            *("np.floor($F)", "np.float32($F)", "min(x[$X], t)", "math.copysign($F, $F)", "np.sign($F)"),
            *("round($F, 2)", "(x[$X] if $B else 0.5)", "(x[$X] if $B else 0.1)", "sum(x[$P:])"),
            depth=depth,
        )

    def condition(self, depth: int) -> str:
        if depth <= 0:
            return self.pick("(p < q)", "(n > 2)", "(r > 0)")
        order = self.pick("<", "<=", "==", "!=", ">", ">=")
        return self.expand(
            *(f"(${x} {order} ${y})" for x, y in ("PP", "II", "IP", "FF", "FI", "FP")),
            *("(not $B)", "($B and $B)", "($B or $B)", "($P < $I <= $I)", "($P in (1, 2, q))", "bool($F)"),
            "math.isnan($F)",
            depth=depth,
        )

    def block(self, indent: int, size: int, in_loop: bool) -> None:
        for _ in range(self.random.randint(max(1, size - 2), size + 1)):
            self.statement(indent, size - 1, in_loop)

    def add(self, indent: int, *templates: str) -> None:
        self.lines.append("    " * indent + self.expand(*templates, depth=3))

    def statement(self, indent: int, size: int, in_loop: bool) -> None:
        choice, name = self.random.random() if size > 0 else 1, f"i{indent}"
        if choice < 0.2:
            self.add(indent, "if $B:")
            self.block(indent + 1, size, in_loop)
            self.add(indent + 1, "pass", "pass", "return q, p, k, s, t", *(["break", "continue"] if in_loop else []))
            self.add(indent, "elif $B:", "else:")
            self.block(indent + 1, size - 1, in_loop)
        elif choice < 0.4:
            if choice < 0.25:
                self.add(indent, f"{name} = 0")
                self.add(indent, f"while ({name} := {name} + 1) < 5 and $B:")
            else:
                self.add(
                    indent,
                    *(f"for {name} in {each}:" for each in ("range($P % 6)", "range(4, $P % 5 - 2, -1)")),
                    *(f"for {name} in {each}:" for each in ("range($P % 5, 6, $P % 3 + 1)", "reversed(range(3))")),
                    f"for {name}, k in enumerate(a[$P:$P]):",
                    f"for {name}, (k, s) in enumerate(zip(a, x[::2]), 1):",
                )
            self.counters.append(name)
            self.block(indent + 1, size, True)
            self.counters.pop()
            if self.random.random() < 0.2:
                self.add(indent, "else:")
                self.block(indent + 1, 1, in_loop)
        else:
            self.add(
                indent,
                *("p = $P % 13", "q = $P % 7 - 3", "p, q = q, $P % 9", f"k = np.{self.integer_type}(np.int64($I))"),
                *(
                    "k += a[$X]",
                    "k = $I",
                    "s = $F",
                    "k = max(k, a[$X])",
                    "s += x[$X] * t",
                    f"s = np.{self.float_type}($F)",
                    "t = float($F)",
                ),
                *("a[$X] = a[$X] + ($P & 7)", "a[$X] ^= 1", "x[$X] = $F", "m[$X, $X] -= $F", "x[$P:$P:2] = $I"),
                *("a[$X], a[$X] = a[$X], a[$X]", "t = float(x[$P])", "assert $B or n < 5"),
            )

    def arguments(self) -> tuple[object, ...]:
        numbers = numpy.random.default_rng(self.random.getrandbits(32))
        a = (numbers.integers(-(2**40), 2**40, 7) >> numbers.integers(0, 44, 7)).astype(self.integer_type)
        x = numbers.normal(0, 9, 8).round(1).astype(self.float_type)
        return a, x, numbers.normal(0, 9, (10, 10))[::2, 9:3:-1], self.random.randint(0, 5), self.random.uniform(-3, 3)


def test_random_functions_agree_with_python() -> None:
    refused = 0
    for seed in SEEDS:
        generator = Generator(seed)
        text = "\n".join(generator.lines) + "\n"
        function = run_cell(text)["f"]
        try:
            for _ in range(8):
                native, python = outcomes(function, *generator.arguments())
                assert native == python, f"seed {seed}:\n{text}\n{native}\n{python}"
        except InputError as error:
            assert "on one path and" in error.cause, f"seed {seed}:\n{text}\n{error}"
            refused += 1
    assert refused <= 1 + len(SEEDS) / 10, f"{refused} were refused"
