"""Compile for Windows, link with mingw-w64, and run under Wine."""

from pathlib import Path

from tests.toolchain import Toolchain, run_tool


class WindowsToolchain(Toolchain):
    def __init__(self, folder: Path) -> None:
        super().__init__("x86_64-w64-windows-gnu", folder)
        self.triple = "x86_64-w64-mingw32"

    def link(self, *inputs: Path | str, cxx: bool = False, suffix: str = ".exe") -> Path:
        output = self.file(suffix)
        run_tool(f"{self.triple}-{'g++' if cxx else 'gcc'}", *inputs, "-o", output, "-static", "-latomic", "-pthread")
        return output

    @property
    def emulator(self) -> list[str]:
        return ["wine"]
