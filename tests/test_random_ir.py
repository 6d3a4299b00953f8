"""Random programs behave as they do from LLVM. Set LOWTIDE_SEEDS=FIRST:END to try more of them."""

import random

import pytest

from tests.random_ir import program
from tests.toolchain import run_tool, seeds

ONCE_FAILED = [34]  # a phi in an irreducible loop that is all one constant, which is then made again


@pytest.mark.parametrize("seed", [*seeds(4), *ONCE_FAILED])
def test_a_random_program_behaves_as_it_does_from_llvm(toolchain, seed):
    source, reference = toolchain.file(".ll", program(seed)), toolchain.file(".o")
    flags = [f"--target={toolchain.triple}", "-w", "-fPIE", "-fintegrated-as", "-O0", "-c"]
    run_tool("clang-19", *flags, source, "-o", reference)
    expected = toolchain.run(toolchain.link(reference, cxx=True))
    assert len(expected.split()) == 30
    promoted = run_tool("opt-19", "-S", f"-mtriple={toolchain.triple}", "-passes=mem2reg", source)
    fuel = random.Random(seed).randrange(3000)
    for text, options in [(source.read_text(), {}), (promoted, {"level": 0}), (promoted, {"fuel": fuel})]:
        assert toolchain.run(toolchain.link(toolchain.compile(text, **options), cxx=True)) == expected, options
