"""Random loops give what they do from clang at -O0. Set LOWTIDE_SEEDS=FIRST:END to try more of them."""

import pytest

from lowtide.opt.vectoriser import single_loops
from tests.random_loops import DRIVER, program
from tests.toolchain import FRONT_END_FLAGS, HOST, Toolchain, run_tool, seeds

FLAGS = ["-w", "-fno-strict-aliasing", "-ffp-contract=off"]
LOOPS = 50
PROCESSORS = [("x86_64", "baseline"), ("x86_64", "x86-64-v3"), ("aarch64", "baseline"), (HOST, "native")]


@pytest.mark.parametrize("seed", seeds(1))
@pytest.mark.parametrize(("target", "cpu"), PROCESSORS)
def test_against_clang(target: str, cpu: str, seed: int, host: Toolchain, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(single_loops, "LONG_ENOUGH_TO_ALIGN", 2)
    if seed % 2:  # vectorise whatever can be
        monkeypatch.setattr(single_loops, "WORTH_WHILE", 9)
    toolchain = Toolchain(target, host.folder)
    toolchain.use_cpu(cpu)
    source, reference = toolchain.file(".c", program(f"{seed} {target} {cpu}", LOOPS)), toolchain.file(".o")
    flags = [f"--target={toolchain.triple}", "-fPIE", "-DSIDE=reference", *FLAGS]
    run_tool("clang-19", *flags, "-c", source, "-o", reference)
    vectorised = set()

    def note(stage: str, function) -> None:
        if stage == "vectorise" and any(node.type.is_vector for node in function.body.sweep()):
            vectorised.add(function.name)

    built = toolchain.translate(toolchain.clang(source, *FRONT_END_FLAGS[2], "-DSIDE=ours", *FLAGS), watch=note)
    driver = toolchain.gcc(toolchain.file(".c", DRIVER))
    assert toolchain.run(toolchain.link(toolchain.file(".o", built), reference, driver)) == "", source
    assert len(vectorised) > LOOPS // 10
