"""Random unrolled code gives the same bytes when it is vectorised. Set LOWTIDE_SEEDS=FIRST:END to try more of it."""

import random
from collections.abc import Callable
from pathlib import Path

import pytest

from tests.toolchain import Toolchain, seeds

FUNCTIONS = 30
ELEMENTS = 128  # in each array
INTEGER_OPERATIONS = ["add", "sub", "mul", "and", "or", "xor"]
FLOAT_OPERATIONS = ["fadd", "fsub", "fmul"]
ALTERNATES = {"add": "sub", "sub": "add", "fadd": "fsub", "fsub": "fadd"}

Lanes = Callable[[int], str]  # writes the code for one lane of an expression, and gives its value


class Writer:
    """Writes one function, whose lanes are nearly alike."""

    def __init__(self, rng: random.Random, type_: str, lanes: int) -> None:
        self.rng, self.type, self.lanes = rng, type_, lanes
        self.is_float = not type_.startswith("i")
        self.lines: list[str] = []

    def emit(self, text: str) -> str:
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def address(self, array: str, index: int) -> str:
        return self.emit(f"getelementptr {self.type}, ptr %{array}, i64 {index}")

    def load(self) -> Lanes:
        array, start = self.rng.choice("aabc"), self.rng.choice([0, 0, 1, 4])
        orders = [lambda n: n ^ 1, lambda n: n & -2, lambda n: n | 1, lambda n: self.lanes - 1 - n, lambda n: 2 * n]
        order = self.rng.choice([*orders, lambda n: 0, *[lambda n: n] * 12])
        return lambda lane: self.emit(f"load {self.type}, ptr {self.address(array, start + order(lane))}")

    def constant(self) -> Lanes:
        start, step = self.rng.randrange(4), self.rng.randrange(2)
        return lambda lane: f"{(start + step * lane) % 7}{'.0' if self.is_float else ''}"

    def expression(self, depth: int) -> Lanes:
        if not depth:
            return self.load()
        rng, x = self.rng, self.expression(depth - 1)
        y = self.constant() if rng.random() < 0.3 else self.expression(rng.randrange(depth))
        if rng.random() < 0.15:
            return lambda lane: self.least(x(lane), y(lane))
        if rng.random() < 0.2 and not self.is_float:
            shift, amount = rng.choice(["shl", "lshr", "ashr"]), self.constant()
            return lambda lane: self.emit(f"{shift} {self.type} {x(lane)}, {amount(lane)}")
        name, alternates = rng.choice(FLOAT_OPERATIONS if self.is_float else INTEGER_OPERATIONS), rng.random() < 0.3

        def operation(lane: int) -> str:
            word = ALTERNATES.get(name, name) if alternates and lane % 2 else name
            first, second = (y, x) if rng.random() < 0.5 and not name.endswith("sub") and word == name else (x, y)
            return self.emit(f"{word} {self.type} {first(lane)}, {second(lane)}")

        return operation

    def least(self, x: str, y: str) -> str:
        is_less = self.emit(f"{'fcmp olt' if self.is_float else 'icmp slt'} {self.type} {x}, {y}")
        return self.emit(f"select i1 {is_less}, {self.type} {x}, {self.type} {y}")

    def store(self, array: str, index: int, value: str) -> None:
        self.lines.append(f"store {self.type} {value}, ptr {self.address(array, index)}")

    def statement(self) -> None:
        rng, value, start = self.rng, self.expression(self.rng.randint(0, 3)), self.rng.choice([0, 0, 1, 4])
        order = rng.sample(range(self.lanes), self.lanes) if rng.random() < 0.3 else range(self.lanes)
        if rng.random() < 0.15 and not self.is_float:
            name, total = rng.choice(["add", "xor", "or"]), "1"
            for lane in order:
                total = self.emit(f"{name} {self.type} {total}, {value(lane)}")
            self.store("c", start, total)
            return
        early = {lane: value(lane) for lane in order} if rng.random() < 0.5 else {}
        for lane in order:
            self.store("c", start + lane, early.get(lane) or value(lane))
            if rng.random() < 0.03:
                self.store(rng.choice("ac"), rng.randrange(8), self.load()(lane))


def driver(name: str, type_: str, overlap: int | None) -> str:
    """C that calls a function on arrays of small numbers, and prints a hash of all three."""
    c_type = f"int{type_[1:]}_t" if type_.startswith("i") else type_
    arguments = f"m, m + {ELEMENTS}, m + {2 * ELEMENTS if overlap is None else overlap}"
    return f"""{{
        {c_type} m[{3 * ELEMENTS}]; void {name}(); unsigned hash = 0;
        for (int i = 0; i < {3 * ELEMENTS}; i++) m[i] = i * 37 % 11 - 4;
        {name}({arguments});
        for (int i = 0; i < sizeof m; i++) hash = hash * 31 + ((unsigned char *)m)[i];
        printf("{name} %u\\n", hash);
    }}"""


def program(seed: str) -> tuple[str, str]:
    """LLVM IR of some functions, and C for a `main` that calls them."""
    rng, functions, calls = random.Random(seed), [], []
    for index in range(FUNCTIONS):
        type_ = rng.choice(["i8", "i16", "i32", "i64", "float", "double"])
        writer, overlap = Writer(rng, type_, rng.choice([2, 3, 4, 4, 6, 8, 16])), rng.choice([None, None, None, 0, 1])
        for _ in range(rng.randint(1, 2)):
            writer.statement()
        parameters = ", ".join(f"ptr {'noalias' if overlap is None else ''} %{array}" for array in "abc")
        functions += [f"define void @f{index}({parameters}) {{", *writer.lines, "ret void", "}"]
        calls.append(driver(f"f{index}", type_, overlap))
    return "\n".join(functions), "\n".join(["#include <stdint.h>", "#include <stdio.h>", "int main() {", *calls, "}"])


@pytest.mark.parametrize("seed", seeds(1))
@pytest.mark.parametrize(("target", "cpu"), [("aarch64", "baseline"), ("x86_64", "baseline"), ("x86_64", "x86-64-v4")])
def test_against_unoptimised_code(target: str, cpu: str, seed: int, tmp_path: Path) -> None:
    toolchain, (text, main) = Toolchain(target, tmp_path), program(f"{seed} {target} {cpu}")
    toolchain.use_cpu(cpu)
    vectorised = set()

    def watch(stage, function):
        if stage == "slp" and any(type_.is_vector for type_ in function.body.types()):
            vectorised.add(function)

    harness = toolchain.gcc(toolchain.file(".c", main), "-O0")
    plain, packed = toolchain.compile(text, level=0), toolchain.file(".o", toolchain.translate(text, watch=watch))
    assert toolchain.run(toolchain.link(harness, packed)) == toolchain.run(toolchain.link(harness, plain))
    assert len(vectorised) >= FUNCTIONS // 5
