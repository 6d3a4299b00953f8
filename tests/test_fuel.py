"""Every rewrite is optional: wherever the fuel runs out, the program is still right."""

import random
from pathlib import Path

import pytest

from tests.expectations import PASS_FILES, with_main
from tests.toolchain import FRONT_END_FLAGS, ROOT, Toolchain


def enough_fuel(toolchain: Toolchain, text: str) -> int:
    """An amount that is as good as no limit, and less than twice what is needed."""
    unlimited, amount = toolchain.translate(text), 16
    while toolchain.translate(text, fuel=amount) != unlimited:
        amount *= 2
    return amount


@pytest.mark.parametrize("path", PASS_FILES, ids=lambda path: path.stem)
def test_some_amounts_in_each_pass(toolchain: Toolchain, path: Path) -> None:
    program, expected = with_main(path.read_text())
    for fuel in [0, *random.Random(toolchain.target).sample(range(enough_fuel(toolchain, program)), 5)]:
        assert toolchain.execute(program, fuel=fuel) == expected, f"with --fuel {fuel}"


def test_every_amount_in_one_program(host: Toolchain) -> None:
    text = (ROOT / "examples/primes.ll").read_text()
    objects = {host.translate(text, fuel=fuel): fuel for fuel in range(enough_fuel(host, text))}
    assert len(objects) > 10
    for data, fuel in objects.items():
        assert host.run(host.link(host.file(".o", data))) == "78498 primes below 1000000\n", f"with --fuel {fuel}"


@pytest.mark.parametrize("name", ["computed_goto.c", "pressure.c", "classes.cpp"])
def test_some_amounts_in_larger_programs(host: Toolchain, name: str) -> None:
    text = host.clang(ROOT / "tests/programs" / name, *FRONT_END_FLAGS[2])
    for fuel in random.Random(0).sample(range(enough_fuel(host, text)), 6):
        program = host.link(host.compile(text, fuel=fuel), cxx=name.endswith(".cpp"))
        assert host.run(program) == "ok\n", f"with --fuel {fuel}"
