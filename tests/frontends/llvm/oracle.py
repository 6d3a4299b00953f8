"""LLVM's own code generator, to compare with."""

from pathlib import Path

from tests.toolchain import Toolchain, run_tool

SAMPLES = Path(__file__).parent / "samples"


def llc(toolchain: Toolchain, text: str, *more_flags: str) -> Path:
    """An object file. Anything that LLVM's verifier objects to fails the test."""
    output = toolchain.file(".o")
    flags = ["-O0", "-relocation-model=pic", "-filetype=obj", f"-mtriple={toolchain.triple}"]
    run_tool("llc-19", *flags, *more_flags, toolchain.file(".ll", text), "-o", output)
    return output


def clang_output(toolchain: Toolchain, source: Path, *flags: str) -> str:
    """What a program prints when clang alone compiles it."""
    output = toolchain.file(".o")
    run_tool("clang-19", "-fPIE", "-c", *flags, source, "-o", output)
    return toolchain.run(toolchain.link(output, cxx=source.suffix == ".cpp"))
