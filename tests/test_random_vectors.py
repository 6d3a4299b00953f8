"""Random vector IR gives what it does from LLVM. Set LOWTIDE_SEEDS=FIRST:END to try more of it."""

from pathlib import Path

import pytest

from tests.frontends.llvm.oracle import llc
from tests.random_vectors import program
from tests.toolchain import HOST, Toolchain, seeds

X86_CPUS = ["baseline", "core2", "x86-64-v2", "sandybridge", "x86-64-v3", "alderlake", "x86-64-v4", "znver5"]
PROCESSORS = [("aarch64", "baseline"), *[("x86_64", cpu) for cpu in X86_CPUS]]


def lines_from(toolchain: Toolchain, built: Path) -> dict[int, str]:
    """By the number of the function."""
    return dict(enumerate(toolchain.run(toolchain.link(built)).splitlines()))


@pytest.mark.parametrize("seed", seeds(1))
@pytest.mark.parametrize(("target", "cpu"), PROCESSORS)
def test_against_llvm(target: str, cpu: str, seed: int, host: Toolchain) -> None:
    """The host is the oracle for all: LLVM 19 crashes on some of this for AArch64."""
    toolchain, text = Toolchain(target, host.folder), program(f"{seed} {target} {cpu}", 40)
    toolchain.use_cpu(cpu)
    expected = lines_from(host, llc(host, text))
    for level in (0, 2):
        assert lines_from(toolchain, toolchain.compile(text, level=level)) == expected
    if target == HOST and cpu == "baseline":
        assert lines_from(host, llc(host, toolchain.translate(text, emit="llvm").decode())) == expected
