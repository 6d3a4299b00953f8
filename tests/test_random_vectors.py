"""Random vector IR gives what it does from LLVM. Set LOWTIDE_SEEDS=FIRST:END to try more of it."""

from pathlib import Path

import pytest

from tests.frontends.llvm.oracle import llc
from tests.random_vectors import program
from tests.toolchain import HOST, Toolchain, seeds


def lines_from(toolchain: Toolchain, built: Path) -> dict[int, str]:
    """By the number of the function."""
    return dict(enumerate(toolchain.run(toolchain.link(built)).splitlines()))


@pytest.mark.parametrize("seed", seeds(1))
@pytest.mark.parametrize(("target", "cpu"), [("x86_64", "baseline"), ("aarch64", "baseline"), (HOST, "native")])
def test_against_llvm(target: str, cpu: str, seed: int, host: Toolchain) -> None:
    """The host is the oracle for both: LLVM 19 crashes on some of this for AArch64."""
    toolchain, text = Toolchain(target, host.folder), program(seed, 80)
    toolchain.cpu = cpu
    expected = lines_from(host, llc(host, text))
    for level in (0, 2):
        assert lines_from(toolchain, toolchain.compile(text, level=level)) == expected
    if target == HOST:
        assert lines_from(host, llc(host, toolchain.translate(text, emit="llvm").decode())) == expected


@pytest.mark.parametrize("seed", seeds(1))
def test_without_vector_registers(seed: int, tmp_path: Path) -> None:
    """SPARC is big-endian too, so its own LLVM is the oracle."""
    sparc, text = Toolchain("sparc64", tmp_path), program(seed, 20)
    assert lines_from(sparc, sparc.compile(text, level=2)) == lines_from(sparc, llc(sparc, text))
