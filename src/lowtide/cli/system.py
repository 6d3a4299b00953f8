"""Files, other programs and exit statuses: what all the commands share."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Final

from lowtide.codegen.target import Target
from lowtide.driver import Input
from lowtide.errors import Error, InternalError
from lowtide.targets import find_target

BAD_INPUT: Final = 1
OWN_FAULT: Final = 70
INTERRUPTED: Final = 130


def read_input(path: str) -> Input:
    data = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    return Input("<stdin>" if path == "-" else path, data.decode(errors="surrogateescape"))


def write_output(path: str, data: bytes) -> None:
    """A regular file is replaced whole, or not at all."""
    if path == "-":
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
        return
    destination = Path(os.path.realpath(path))
    if destination.exists() and not destination.is_file():
        Path(path).write_bytes(data)
        return
    with staged(destination) as scratch:
        scratch.write_bytes(data)


@contextmanager
def staged(destination: Path) -> Iterator[Path]:
    """A path to write to, which takes the destination's place if all goes well."""
    if not destination.parent.is_dir():
        raise Error(f"error: cannot write {destination}: there is no such folder")
    with tempfile.TemporaryDirectory(dir=destination.parent, prefix=".lowtide-") as folder:
        scratch = Path(folder, destination.name)
        yield scratch
        scratch.replace(destination)


def find_linker(target: Target, cxx: bool = False) -> str:
    """The system's compiler driver, which knows where the target's libraries are."""
    is_native = target is find_target("")
    name = ("c++" if cxx else "cc") if is_native else f"{target.name}-linux-gnu-{'g++' if cxx else 'gcc'}"
    found = shutil.which(name)
    if found is None:
        raise Error(f"error: linking for {target.name} needs '{name}', which is not on PATH")
    return found


def run_tool(command: Sequence[str | Path]) -> None:
    """Run another program, which explains its own failure."""
    if status := subprocess.run(command, check=False).returncode:
        raise Error(f"error: {Path(command[0]).name} failed with status {status}")


def exit_status(program: str, command: Callable[[], None]) -> int:
    """Run a command, and turn whatever stops it into a message and a status."""
    try:
        command()
    except InternalError as error:
        if os.environ.get("LOWTIDE_TRACEBACK"):
            raise
        print(f"{program}: {error}\nSet LOWTIDE_TRACEBACK=1 to see where.", file=sys.stderr)
        return OWN_FAULT
    except Error as error:
        message = f"{program}: {error}" if str(error).startswith("error:") else str(error)
        print(message, file=sys.stderr)
        return BAD_INPUT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BAD_INPUT
    except OSError as error:
        print(f"{program}: error: {error.filename or 'cannot go on'}: {error.strerror}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0
