"""Random programs behave as they do from LLVM 19. Set LOWTIDE_SEEDS=FIRST:END to try more of them."""

import random
import re

import pytest

from tests.random_ir import program
from tests.toolchain import run_tool, seeds

OWN_COPY = """  %given = alloca [48 x i8], align 8
  call void @llvm.memcpy.p0.p0.i64(ptr %given, ptr %original, i64 48, i1 false)
"""


def output_from_llvm(toolchain, text):
    """LLVM cannot guarantee every tail call on every target, and these programs do not recurse deeply.

    On SPARC V9 it ignores `byval`, so there the callee makes the copy. On AArch64 its GlobalISel crashes on a few and
    its FastISel miscompiles others, which leaves SelectionDAG.
    """
    text = text.replace("musttail", "").replace("tailcc", "")
    if toolchain.target == "sparc64":
        text = re.sub(r"(?m)^(define .*byval.*?)%given(.*\n)", rf"\1%original\2{OWN_COPY}", text)
        text = text.replace("byval([48 x i8])", "")
    source, compiled = toolchain.file(".ll", text), toolchain.file(".o")
    flags = [f"--target={toolchain.triple}", "-w", "-fPIE", "-fintegrated-as", "-O0", "-c"]
    run_tool("clang-19", *flags, "-fno-global-isel", "-mllvm", "-fast-isel=false", source, "-o", compiled)
    return toolchain.run(toolchain.link(compiled, cxx=True))


@pytest.mark.parametrize("seed", seeds(3))
def test_a_random_program_behaves_as_it_does_from_llvm(toolchain, seed):
    source = toolchain.file(".ll", program(seed))
    expected = output_from_llvm(toolchain, source.read_text())
    assert len(expected.split()) == 30
    promoted = run_tool("opt-19", "-S", f"-mtriple={toolchain.triple}", "-passes=mem2reg", source)
    fuel = random.Random(seed).randrange(3000)
    for text, options in [(source.read_text(), {}), (promoted, {"level": 0}), (promoted, {"fuel": fuel})]:
        assert toolchain.run(toolchain.link(toolchain.compile(text, **options), cxx=True)) == expected, (
            source,
            options,
        )
