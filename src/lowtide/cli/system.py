"""Files, other programs and exit statuses: what all the commands share.

What only linking needs is imported where it is used, so that `lowtide compile` starts sooner.
"""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Final

from lowtide.api.compiling import replace_file
from lowtide.codegen.target import Target
from lowtide.errors import Error, InternalError
from lowtide.inputs import Input, read_file
from lowtide.targets import find_target

Command = Sequence[str | os.PathLike[str]]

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
    return Input("<stdin>", sys.stdin.buffer.read()) if path == "-" else read_file(path)


def write_output(path: str, data: bytes) -> None:
    """A regular file is replaced whole, or not at all."""
    if path == "-":
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    elif _is_special(path):
        with open(path, "wb") as stream:
            stream.write(data)
    else:
        replace_file(_destination(path), data)


def stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def refuse_to_overwrite(output: str, inputs: Sequence[str]) -> None:
    for path in inputs:
        if "-" not in (path, output) and os.path.isfile(output) and os.path.samefile(path, output):
            raise UsageError(f"error: the output would overwrite the input {path}")


@contextmanager
def replacing(path: str) -> Iterator[str]:
    """Where another program is to write an output, which takes the place of a regular file only if all goes well."""
    import tempfile

    if _is_special(path):
        yield path
        return
    destination = _destination(path)
    with tempfile.TemporaryDirectory(dir=os.path.dirname(destination), prefix=".lowtide-") as folder:
        scratch = os.path.join(folder, os.path.basename(destination))
        yield scratch
        if os.path.exists(scratch):  # a linker that is only asked for its version writes nothing
            os.replace(scratch, destination)


def _is_special(path: str) -> bool:
    """Whether it is a device or a pipe, which is written in place."""
    return os.path.exists(path) and not os.path.isfile(path)


def _destination(path: str) -> str:
    destination = os.path.realpath(path)
    if not os.path.isdir(os.path.dirname(destination)):
        raise Error(f"error: cannot write {destination}: there is no such folder")
    return destination


def find_linker(target: Target, cxx: bool = False) -> str:
    """The system's compiler driver, which knows where the target's libraries are."""
    import shutil

    is_native = target is find_target("")
    name = ("c++" if cxx else "cc") if is_native else f"{target.name}-linux-gnu-{'g++' if cxx else 'gcc'}"
    found = shutil.which(name)
    if found is None:
        raise Error(f"error: linking for {target.name} needs '{name}', which is not on PATH")
    return found


def run_tool(command: Command) -> None:
    """Run another program, which explains its own failure."""
    import subprocess

    _check(command, subprocess.run(command, check=False).returncode)


def tool_output(command: Command) -> bytes:
    """The same, giving what it writes to standard output."""
    import subprocess

    done = subprocess.run(command, check=False, stdout=subprocess.PIPE)
    _check(command, done.returncode)
    return done.stdout


def _check(command: Command, status: int) -> None:
    if status:
        raise Error(f"error: {os.path.basename(command[0])} failed with status {status}")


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
