"""Run a program that needs the runtime, with all of Lowtide's checks on."""

import sys
from pathlib import Path

from lowtide.cli.main import main
from tests.toolchain import Toolchain, run_tool


def by_jit(source: Path, *flags: str) -> str:
    return run_tool(sys.executable, "-m", "lowtide", "run", source, *flags)


def as_executable(toolchain: Toolchain, source: Path, *flags: str) -> str:
    output = toolchain.file("")
    assert main(["build", str(source), "-o", str(output), "--target", toolchain.target, "--verify", "-j1", *flags]) == 0
    return toolchain.run(output)
