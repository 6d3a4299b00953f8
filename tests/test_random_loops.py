"""Random loops give what they do from clang at -O0. Set LOWTIDE_SEEDS=FIRST:END to try more of them."""

import pytest

from tests.random_loops import DRIVER, program
from tests.toolchain import FRONT_END_FLAGS, HOST, Toolchain, run_tool, seeds

FLAGS = ["-w", "-fno-strict-aliasing", "-ffp-contract=off"]
LOOPS = 80


@pytest.mark.parametrize("seed", seeds(1))
@pytest.mark.parametrize(("target", "cpu"), [("x86_64", "baseline"), ("aarch64", "baseline"), (HOST, "native")])
def test_against_clang(target: str, cpu: str, seed: int, host: Toolchain) -> None:
    toolchain = Toolchain(target, host.folder)
    toolchain.cpu = cpu
    source, driver = toolchain.file(".c", program(seed, LOOPS)), toolchain.gcc(toolchain.file(".c", DRIVER))
    reference = toolchain.file(".o")
    run_tool("clang-19", f"--target={toolchain.triple}", "-fPIE", "-c", *FLAGS, source, "-o", reference)
    expected = toolchain.run(toolchain.link(reference, driver)).splitlines()
    vectorised = set()

    def note(stage: str, function) -> None:
        if stage == "vectorise" and any(node.type.is_vector for node in function.body.sweep()):
            vectorised.add(function.name)

    built = toolchain.translate(toolchain.clang(source, *FRONT_END_FLAGS[2], *FLAGS), watch=note)
    assert toolchain.run(toolchain.link(toolchain.file(".o", built), driver)).splitlines() == expected
    assert len(vectorised) > LOOPS // 10
