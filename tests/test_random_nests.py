"""Random loop nests leave the same bits as they do at -O0. Set LOWTIDE_SEEDS=FIRST:END to try more of them."""

import pytest

from tests.random_nests import check_nests, random_nests
from tests.toolchain import HOST, Toolchain, seeds

NESTS = 10


@pytest.mark.parametrize("seed", seeds(1))
@pytest.mark.parametrize(("target", "cpu"), [("x86_64", "baseline"), ("aarch64", "baseline"), (HOST, "native")])
def test_against_unoptimised_code(target: str, cpu: str, seed: int, host: Toolchain) -> None:
    toolchain = Toolchain(target, host.folder)
    toolchain.cpu = cpu
    check_nests(toolchain, random_nests(f"{seed} {target} {cpu}", NESTS))
