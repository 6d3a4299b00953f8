"""Compile, link and run for one target. Lowtide runs in this process, with all of its checks on."""

import itertools
import os
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest

from lowtide.analysis.verifier import verify
from lowtide.driver.compilation import Options, compile_inputs
from lowtide.ir.module import Function
from lowtide.ir.monitor import Monitor, Remark
from lowtide.support.host import machine
from lowtide.support.inputs import Input
from lowtide.targets import find_target
from lowtide.targets.x86_64.cpus import SYSTEM_FEATURES

HOST = machine()
ROOT = Path(__file__).parent.parent
PATIENCE = 300  # seconds, after which a program is taken to have hung

# A level of Lowtide's, and the flags with which clang prints the IR for it.
FRONT_END_FLAGS = {0: ["-O0"], 1: ["-O2"], 2: ["-O2", "-Xclang", "-disable-llvm-passes"]}


def seeds(count: int) -> range:
    """The first few, unless LOWTIDE_SEEDS gives a range."""
    return range(*map(int, os.environ.get("LOWTIDE_SEEDS", f"0:{count}").split(":")))


def run_tool(*command: str | Path, cwd: Path | None = None, env: dict[str, str] | None = None) -> str:
    """What a command prints. It must succeed, and warn of nothing."""
    done = subprocess.run(command, cwd=cwd, env=env, input="", capture_output=True, errors="replace", timeout=PATIENCE)
    assert (done.returncode, done.stderr) == (0, ""), f"{' '.join(map(str, command))}\n{done.stdout[-2000:]}"
    return done.stdout


class Toolchain:
    def __init__(self, target: str, folder: Path) -> None:
        self.target = target
        self.triple = f"{target}-linux-gnu"
        self.folder = folder
        self.cpu = "baseline"
        self._numbers = itertools.count()

    def use_cpu(self, cpu: str) -> None:
        """Compile for a processor, or skip the test if its code cannot be run here."""
        target = find_target(self.target)
        available = target.for_cpu("native" if self.target == HOST else "baseline").processor.features
        if not target.for_cpu(cpu).processor.features <= available.union(SYSTEM_FEATURES):
            pytest.skip(f"this machine cannot run code for {cpu}")
        self.cpu = cpu

    def file(self, suffix: str, contents: str | bytes | None = None) -> Path:
        """A new name in the test's folder."""
        path = self.folder / f"{self.target}-{next(self._numbers)}{suffix}"
        if contents is not None:
            path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path

    def translate(
        self,
        *modules: str,
        level: int = 2,
        emit: str = "obj",
        fuel: int | None = None,
        watch: Callable[[str, Function], None] | None = None,
        remark: Callable[[Remark], None] | None = None,
    ) -> bytes:
        """Lowtide's output for modules of LLVM IR. `watch` is shown each function after each pass."""

        def after(stage: str, function: Function) -> None:
            verify(function.body)
            if watch is not None:
                watch(stage, function)

        inputs = [Input(f"module{index}.ll", text) for index, text in enumerate(modules)]
        options = Options(level=level, target=find_target(self.target), emit=emit, fuel=fuel, cpu=self.cpu)
        return compile_inputs(inputs, options, Monitor(verify=True, after=after, remark=remark))[0]

    def compile(self, *modules: str, level: int = 2, fuel: int | None = None) -> Path:
        """An object file, from Lowtide."""
        return self.file(".o", self.translate(*modules, level=level, fuel=fuel))

    def clang(self, source: Path, *flags: str) -> str:
        """LLVM IR for a C or C++ file."""
        return run_tool("clang-19", f"--target={self.triple}", "-fPIE", "-S", "-emit-llvm", *flags, source, "-o", "-")

    def compile_source(self, source: Path, level: int, *flags: str) -> Path:
        """An object file, from clang and Lowtide. Each level gets a different kind of clang's output."""
        return self.compile(self.clang(source, *FRONT_END_FLAGS[level], *flags), level=level)

    def gcc(self, source: Path, *flags: str) -> Path:
        """An object file, from GCC: for C, C++ or assembly."""
        output = self.file(".o")
        run_tool(f"{self.triple}-gcc", "-O1", "-Wno-psabi", "-c", *flags, source, "-o", output)
        return output

    def link(self, *inputs: Path | str, cxx: bool = False, suffix: str = "") -> Path:
        output = self.file(suffix)
        run_tool(f"{self.triple}-{'g++' if cxx else 'gcc'}", *inputs, "-o", output, "-lm", "-latomic", "-pthread")
        return output

    @property
    def emulator(self) -> list[str]:
        is_native = self.target == HOST and "LOWTIDE_UNDER_QEMU" not in os.environ
        return [] if is_native else [f"qemu-{self.target}", "-L", f"/usr/{self.triple}"]

    def run(self, program: Path, *arguments: str) -> str:
        """What a program prints. It must exit with status 0."""
        return run_tool(*self.emulator, program, *arguments, cwd=self.folder)

    def execute(self, *modules: str, level: int = 2, fuel: int | None = None) -> str:
        """Compile, link and run modules of LLVM IR."""
        return self.run(self.link(self.compile(*modules, level=level, fuel=fuel)))
