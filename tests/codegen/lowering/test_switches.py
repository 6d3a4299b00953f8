"""A switch goes to the right place whatever its weights, and its likeliest case is tested first."""

import random
import re

from tests.toolchain import Toolchain


def switch(name: str, weights: dict[int, int], number: int) -> str:
    """It gives one more than its argument for a case, and otherwise zero."""
    cases = " ".join(f"i32 {value}, label %case{index}" for index, value in enumerate(weights))
    blocks = [f"case{index}:\n  ret i32 {value + 1}" for index, value in enumerate(weights)]
    counts = "".join(f", i32 {weight}" for weight in weights.values())
    return "\n".join(
        [
            f"define i32 @{name}(i32 %x) noinline {{\n  switch i32 %x, label %other [{cases}], !prof !{number}",
            *blocks,
            f'other:\n  ret i32 0\n}}\n!{number} = !{{!"branch_weights", i32 3{counts}}}',
        ]
    )


def test_every_value_under_random_weights(toolchain: Toolchain) -> None:
    rng, module, lines, expected = random.Random(0), [], [], ""
    for number in range(12):
        values = rng.sample(range(-20, 20), 8) + [rng.randrange(20, 300) * 1000 + n for n in range(number)]
        module.append(switch(f"f{number}", {value: rng.choice([0, 1, 9, 4000]) for value in values}, number))
        for value in [*range(-21, 21), *values]:
            lines.append(f'printf("%d ", ({{ int f{number}(int); f{number}({value}); }}));')
            expected += f"{value + 1 if value in values else 0} "
    main = toolchain.gcc(toolchain.file(".c", "#include <stdio.h>\nint main(void) {" + "\n".join(lines) + "}"))
    assert toolchain.run(toolchain.link(toolchain.compile("\n".join(module)), main)) == expected


def test_a_dominant_case_comes_first(toolchain: Toolchain) -> None:
    text = switch("f", {value: 5000 if value == 77 else 1 for value in range(70, 90)}, 0)
    assert re.findall(r"\b(?:77|70|19)\b", toolchain.translate(text, emit="asm").decode())[0] == "77"
    assert "i32 5000" in toolchain.translate(text, emit="llvm").decode()
