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
BAD_USAGE: Final = 2
OWN_FAULT: Final = 70
INTERRUPTED: Final = 130


class UsageError(Error):
    """The command line makes no sense."""


def default_jobs() -> int:
    """As `Options.jobs` counts them."""
    text = os.environ.get("LOWTIDE_JOBS") or "0"
    if not text.isdecimal():
        raise UsageError(f"error: LOWTIDE_JOBS is '{text}', which is not a count")
    return int(text)


def read_input(path: str) -> Input:
    data = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    return Input("<stdin>" if path == "-" else path, data.decode(errors="surrogateescape"))


def write_output(path: str, data: bytes) -> None:
    """A regular file is replaced whole, or not at all."""
    if path == "-":
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
        return
    with replacing(path) as scratch:
        scratch.write_bytes(data)


def refuse_to_overwrite(output: str, inputs: Sequence[str]) -> None:
    for path in inputs:
        if "-" not in (path, output) and os.path.isfile(output) and os.path.samefile(path, output):
            raise UsageError(f"error: the output would overwrite the input {path}")


@contextmanager
def replacing(path: str) -> Iterator[Path]:
    """Where to write an output: a staged file, unless it is a device or a pipe."""
    if os.path.exists(path) and not os.path.isfile(path):
        yield Path(path)
    else:
        with staged(Path(os.path.realpath(path))) as scratch:
            yield scratch


@contextmanager
def staged(destination: Path) -> Iterator[Path]:
    """A path to write to, which takes the destination's place if all goes well."""
    if not destination.parent.is_dir():
        raise Error(f"error: cannot write {destination}: there is no such folder")
    with tempfile.TemporaryDirectory(dir=destination.parent, prefix=".lowtide-") as folder:
        scratch = Path(folder, destination.name)
        yield scratch
        if scratch.exists():  # a linker that is only asked for its version writes nothing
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
    _check(command, subprocess.run(command, check=False).returncode)


def tool_output(command: Sequence[str | Path]) -> bytes:
    """The same, giving what it writes to standard output."""
    done = subprocess.run(command, check=False, stdout=subprocess.PIPE)
    _check(command, done.returncode)
    return done.stdout


def _check(command: Sequence[str | Path], status: int) -> None:
    if status:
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
        return BAD_USAGE if isinstance(error, UsageError) else BAD_INPUT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BAD_INPUT
    except OSError as error:
        print(f"{program}: error: {error.filename or 'cannot go on'}: {error.strerror}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0
