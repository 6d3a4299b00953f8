"""Random loop nests leave the same bits as they do at -O0. Set LOWTIDE_SEEDS=FIRST:END to try more of them."""

import pytest

from tests.random_nests import DRIVER, program
from tests.toolchain import FRONT_END_FLAGS, HOST, Toolchain, seeds

FLAGS = ["-w", "-ffp-contract=off"]
NESTS = 12


@pytest.mark.parametrize("seed", seeds(1))
@pytest.mark.parametrize(("target", "cpu"), [("x86_64", "baseline"), ("aarch64", "baseline"), (HOST, "native")])
def test_against_unoptimised_code(target: str, cpu: str, seed: int, host: Toolchain) -> None:
    toolchain = Toolchain(target, host.folder)
    toolchain.cpu = cpu
    source = toolchain.file(".c", program(f"{seed} {target} {cpu}", NESTS))
    reference = toolchain.gcc(source, "-O0", "-DSIDE=reference", *FLAGS)
    probe = toolchain.gcc(source, "-O0", "-DSIDE=probe", "-DPROBE", *FLAGS)
    ours = toolchain.compile(toolchain.clang(source, *FRONT_END_FLAGS[2], "-DSIDE=ours", *FLAGS))
    driver = toolchain.gcc(toolchain.file(".c", DRIVER))
    assert toolchain.run(toolchain.link(ours, reference, probe, driver)) == "", source
