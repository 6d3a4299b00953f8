"""Random functions full of checks on bytes, which wrap and change sign often, against their unoptimised selves.

Set LOWTIDE_SEEDS=FIRST:END to try more of them.
"""

import itertools
import random

import lowtide
from tests.toolchain import seeds

VARIABLES = ["%x", "%y", "%z"]
ORDERINGS = ["ult", "ule", "slt", "sle", "ugt", "sge", "ne", "eq"]
CONSTANTS = [0, 0, 1, 1, -1, -1, 2, 4, -3, 7, 100, 126, 127, -128]
ARGUMENTS = [-128, -127, -100, -4, -2, -1, 0, 1, 2, 3, 5, 8, 99, 124, 126, 127]


class Generator:
    """Writes one function. It tests the same few values again and again, so that many checks follow from others."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.numbers = itertools.count()
        self.lines: list[str] = []
        self.orderings = self.random.sample(ORDERINGS, 4)

    def function(self) -> str:
        for name in VARIABLES:
            self.lines += [f"{name} = alloca i8", f"store i8 {name}.first, ptr {name}"]
        self.lines += ["%trips = alloca i32", "store i32 0, ptr %trips"]
        self.statements(3)
        self.leave()
        parameters = ", ".join(f"i8 {name}.first" for name in VARIABLES)
        return "\n".join(
            [f"define i32 @f({parameters}) {{", *self.lines, "}", '!0 = !{!"branch_weights", i32 999, i32 1}']
        )

    def emit(self, text: str) -> str:
        name = f"%v{next(self.numbers)}"
        self.lines.append(f"{name} = {text}")
        return name

    def value(self, depth: int = 1) -> str:
        choose, kind = self.random.choice, self.random.random()
        if kind < 0.55 or not depth:
            return self.load(choose(VARIABLES))
        x = self.value(depth - 1)
        if kind < 0.75:
            return self.emit(f"add i8 {x}, {choose(CONSTANTS)}")
        if kind < 0.83:
            return self.emit(f"{choose(['add', 'sub', 'and'])} i8 {x}, {self.value(0)}")
        if kind < 0.85:
            divisor = self.emit(f"or i8 {self.value(0)}, 1")
            after = self.emit(f"add i8 {self.emit(f'urem i8 {x}, {divisor}')}, {choose([0, 1, 2])}")
            return self.emit(f"urem i8 {after}, {divisor}")
        if kind < 0.9:
            return self.emit(f"{choose(['lshr', 'ashr', 'urem', 'srem', 'and'])} i8 {x}, {choose([1, 3, 7])}")
        test = self.emit(f"icmp slt i8 {x}, {choose([0, 1])}") if kind < 0.96 else self.test(0)
        return self.emit(f"select i1 {test}, i8 {self.value(depth - 1)}, i8 {x}")

    def test(self, depth: int = 1) -> str:
        choose, type_ = self.random.choice, "i8"
        x, y = self.value(depth), self.value(0) if self.random.random() < 0.7 else choose(CONSTANTS)
        if self.random.random() < 0.1:
            type_, x, y = "i16", *(self.emit(f"{choose(['zext', 'sext'])} i8 {each} to i16") for each in (x, y))
        return self.emit(f"icmp {choose(self.orderings)} {type_} {x}, {y}")

    def leave(self) -> None:
        """Return a digest of the place and of the variables."""
        digest = str(next(self.numbers))
        for name in VARIABLES:
            wide = self.emit(f"zext i8 {self.load(name)} to i32")
            digest = self.emit(f"add i32 {self.emit(f'mul i32 {digest}, 257')}, {wide}")
        self.lines.append(f"ret i32 {digest}")

    def step(self, name: str, amount: int) -> None:
        self.lines.append(f"store i8 {self.emit(f'add i8 {self.load(name)}, {amount}')}, ptr {name}")

    def load(self, name: str) -> str:
        return self.emit(f"load i8, ptr {name}")

    def check(self, test: str) -> None:
        n = next(self.numbers)
        self.lines += [f"br i1 {test}, label %fine{n}, label %fail{n}, !prof !0", f"fail{n}:"]
        self.leave()
        self.lines.append(f"fine{n}:")

    def statements(self, depth: int) -> None:
        for _ in range(self.random.randint(2, 4)):
            kind, n = self.random.random(), next(self.numbers)
            if kind < 0.15:
                self.lines.append(f"store i8 {self.value()}, ptr {self.random.choice(VARIABLES)}")
            elif kind < 0.6 or not depth:
                self.check(self.test())
            elif kind < 0.75:
                self.lines += [f"br i1 {self.test()}, label %then{n}, label %end{n}", f"then{n}:"]
                self.statements(depth - 1)
                self.lines += [f"br label %end{n}", f"end{n}:"]
            else:
                self.loop(n, depth)

    def loop(self, n: int, depth: int) -> None:
        self.lines += [f"br label %loop{n}", f"loop{n}:"]
        self.lines += [f"br i1 {self.test()}, label %body{n}, label %end{n}", f"body{n}:"]
        self.statements(depth // 2)
        for name in self.random.sample(VARIABLES, self.random.randint(1, 2)):
            self.step(name, self.random.choice([1, 1, -1, -1, 2, -4]))
        trips = self.emit(f"add i32 {self.emit('load i32, ptr %trips')}, 1")
        self.lines.append(f"store i32 {trips}, ptr %trips")
        self.check(self.emit(f"icmp ult i32 {trips}, 600"))
        self.lines += [f"br label %loop{n}", f"end{n}:"]


def test_checks_that_may_fail_are_kept() -> None:
    for seed in seeds(20):
        text = Generator(seed).function()
        plain, optimised = (lowtide.jit(text, level=level)["f"] for level in (0, 2))
        for arguments in itertools.product(ARGUMENTS, repeat=3):
            assert plain(*arguments) == optimised(*arguments), f"seed {seed}, at {arguments}:\n{text}"
