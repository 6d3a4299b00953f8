"""A switch that only chooses constants gives the right one for every value, and jumps through no table."""

import random

from tests.toolchain import Toolchain

ELSEWHERE = 777  # what a case gives that must stay in the switch
VALUES = range(-12, 70)


def switch(name: str, subject: str, result: str, results: dict[int, int | None], default: int | None) -> str:
    """A function of an i32 that gives an i64. None stands for a way that does more than choose a constant."""
    ways = {"default": default} | {f"case{index}": value for index, value in enumerate(results.values())}
    cases = " ".join(f"{subject} {value}, label %case{index}" for index, value in enumerate(results))
    spelt = {label: f"{x}.0" if result == "double" else x for label, x in ways.items() if x is not None}
    convert = {"double": "fptosi", "i64": "bitcast"}.get(result, "sext")
    return f"""define i64 @{name}(i32 %x) noinline {{
        %subject = {"bitcast" if subject == "i32" else "trunc"} i32 %x to {subject}
        switch {subject} %subject, label %default [{cases}]
        {" ".join(f"{label}: br label %{'done' if label in spelt else 'elsewhere'}" for label in ways)}
        elsewhere: %other = load volatile i64, ptr @elsewhere  ret i64 %other
        done: %chosen = phi {result} {", ".join(f"[{x}, %{label}]" for label, x in spelt.items())}
        %wide = {convert} {result} %chosen to i64  ret i64 %wide
        }}"""


def test_every_value_of_random_tables(toolchain: Toolchain) -> None:
    rng, module, lines, expected = random.Random(0), [f"@elsewhere = global i64 {ELSEWHERE}"], [], ""
    for number in range(40):
        result = rng.choice(["i8", "i32", "i64", "double"])
        low, count, most = rng.randrange(-10, 3), rng.choice([4, 9, 30, 66]), rng.choice([3, 100, 100_000])
        most = min(most, 100) if result == "i8" else most
        is_linear, least, holes = number % 5 == 0, rng.choice([0, -most]), rng.choice([0, 0.2])
        results = {
            x: None if rng.random() < holes else 7 - x if is_linear else rng.randint(least, most)
            for x in range(low, low + count)
            if rng.random() >= holes
        } | {low: 7 - low}
        default = rng.choice([None, 5])
        module.append(switch(f"f{number}", rng.choice(["i8", "i32"]), result, results, default))
        lines.append(
            f'long f{number}(int); for (int x = {VALUES[0]}; x <= {VALUES[-1]}; x++) printf("%ld ", f{number}(x));'
        )
        expected += "".join(f"{ELSEWHERE if y is None else y} " for y in [results.get(x, default) for x in VALUES])
    main = toolchain.gcc(toolchain.file(".c", "#include <stdio.h>\nint main(void) {" + "\n".join(lines) + "}"))
    assert toolchain.run(toolchain.link(toolchain.compile("\n".join(module)), main)) == expected


def test_no_jump_table_is_left(toolchain: Toolchain) -> None:
    text = "@elsewhere = global i64 0\n" + switch("f", "i32", "i32", {x: x * x * 1000 for x in range(9)}, 5)
    assembly = toolchain.translate(text, emit="asm").decode()
    assert ".LT" not in assembly and "array" in assembly
