"""Drive gdb over a program for any target. One for another machine runs in QEMU, which gdb joins by a socket file."""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from tests.toolchain import PATIENCE, Toolchain, run_tool

SAMPLES = Path(__file__).parent / "samples"

# In a container gdb may be unable to turn address randomisation off, and would warn of it.
_SETTINGS = ["set disable-randomization off", "set debuginfod enabled off", "set backtrace past-main on"]
_QUICK_START = ["-iex", "set auto-load off", "-iex", "set debug-file-directory"]  # the C library's is large


def gdb(program: str | Path, commands: list[str], *arguments: str | Path, tool: str = "gdb", **variables: str) -> str:
    script = [word for line in [*_SETTINGS, *commands] for word in ("-ex", line)]
    command = [tool, "-nx", "-batch", *_QUICK_START, *script, "--args", program, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, env=os.environ | variables)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr
    return done.stdout


def stopped_at(toolchain: Toolchain, program: Path, place: str, *commands: str, **variables: str) -> str:
    """What some commands print, once the program has stopped at a breakpoint."""
    opening = [f"break {place}", "run" if not toolchain.emulator else "continue", "echo ---\\n"]
    if not toolchain.emulator:
        return gdb(program, [*opening, *commands], **variables).partition("---\n")[2]
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short
        socket = Path(folder, "gdb")
        with subprocess.Popen([*toolchain.emulator, "-g", socket, program]) as emulator:
            try:
                while not socket.exists() and emulator.poll() is None:
                    time.sleep(0.02)
                joining = [f"set sysroot /usr/{toolchain.triple}", f"target remote {socket}"]
                shown = gdb(program, [*joining, *opening, *commands], tool="gdb-multiarch", **variables)
            finally:
                emulator.kill()
    return shown.partition("---\n")[2]


def printed(toolchain: Toolchain, program: Path, place: str, expressions: list[str], up: int = 0) -> dict[str, str]:
    """The value of each expression at a breakpoint, in a frame that is so many up."""
    commands = [line for expression in expressions for line in ("echo @", f"output {expression}", "echo @\\n")]
    shown = stopped_at(toolchain, program, place, f"up-silently {up}", *commands)
    return dict(zip(expressions, [line.strip("@") for line in shown.splitlines() if line[:1] == "@"], strict=True))


def trace(toolchain: Toolchain, program: Path) -> list[tuple[str, int, dict[str, str]]]:
    """For each frame at each instruction that the program runs: its function, its line and its variables' numbers."""
    path = toolchain.file(".json")
    frames = "1" if toolchain.target == "sparc64" else "4"  # QEMU shows gdb no register window but the current one
    stopped_at(toolchain, program, "main", f"source {SAMPLES / 'trace.py'}", TRACE=str(path), FRAMES=frames)
    return json.loads(path.read_text())


def verify(*files: Path) -> None:
    assert run_tool("llvm-dwarfdump-19", "--verify", *files).count("No errors.") == len(files)
