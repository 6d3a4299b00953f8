"""Streams, other programs and exit statuses: what all the commands share.

What only running a program needs is imported where it is used, so that `lowtide compile` starts sooner.
"""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, Final

from lowtide.cli.signals import postponed, tidying_up
from lowtide.codegen.target import Target
from lowtide.support.errors import Error, InputError, InternalError, UsageError
from lowtide.support.files import check_input, trying_to, write_file
from lowtide.targets import is_this_machine, tool_prefix

if TYPE_CHECKING:
    from subprocess import Popen

Command = Sequence[str | os.PathLike[str]]

STANDARD_INPUT: Final = 0
STANDARD_OUTPUT: Final = 1

BAD_INPUT: Final = 1
BAD_USAGE: Final = 2
OWN_FAULT: Final = 70
INTERRUPTED: Final = 130


def default_jobs() -> int:
    """The number of processes that LOWTIDE_JOBS asks for, or zero for as many as will help."""
    text = os.environ.get("LOWTIDE_JOBS") or "0"
    if not text.isdecimal():
        raise UsageError(f"LOWTIDE_JOBS is '{text}', which is not a count")
    return int(text)


def stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def read_standard_input() -> bytes:
    with trying_to("read standard input"), open(STANDARD_INPUT, "rb", closefd=False) as stream:
        check_input("<stdin>", STANDARD_INPUT)
        return stream.read()


def write_output(path: str, data: bytes) -> None:
    if path == "-":
        with trying_to("write standard output"), open(STANDARD_OUTPUT, "wb", closefd=False) as stream:
            stream.write(data)
    else:
        with tidying_up():
            write_file(path, data)


def find_program(name: str) -> str | None:
    """Find a program on PATH, passing over `lowtide-cc` itself, which may be linked there as `cc` or `clang`."""
    import shutil

    for folder in os.get_exec_path():
        found = shutil.which(name, path=folder)
        if found and os.path.basename(os.path.realpath(found)) not in ("lowtide-cc", "lowtide-c++"):
            return found
    return None


def find_linker(target: Target, cxx: bool = False) -> str:
    """Find the system's compiler driver, which knows where the target's libraries are."""
    if target.abi.system != "linux" and not (target.abi.tool_prefix or is_this_machine(target)):
        raise InputError(f"linking for {target.triple} is not supported on this machine: make an object file")
    own, cross = ("c++", "g++") if cxx else ("cc", "gcc")
    name = own if is_this_machine(target) else f"{tool_prefix(target)}-{cross}"
    found = find_program(name) or (find_program(cross) if name == own else None)
    if found is None:
        other = f", and nor is '{cross}'" if name == own else ""
        raise InputError(f"linking for {target.name} needs '{name}', which is not on PATH{other}")
    return found


def run_tool(command: Command, given: bytes | None = None) -> None:
    """Run another program, which explains its own failure. `given` takes the place of standard input."""
    _run(command, given, captures=False)


def tool_output(command: Command, given: bytes | None = None) -> bytes:
    """Run another program as `run_tool` does, and return what it writes to standard output."""
    return _run(command, given, captures=True)


def _run(command: Command, given: bytes | None, captures: bool) -> bytes:
    from subprocess import PIPE, Popen

    name = os.path.basename(command[0])
    streams = {"stdin": None if given is None else PIPE, "stdout": PIPE if captures else None}
    with trying_to(f"run {name}"), running(command, Popen.terminate, **streams) as tool:
        output = tool.communicate(given)[0]
    if tool.returncode:
        raise InputError(f"{name} failed with {ending(tool.returncode)}")
    return output


def ask_tool(command: Command, given: bytes = b"") -> str:
    """Return all that a program prints on both streams, whether or not it succeeds."""
    from subprocess import PIPE, STDOUT, Popen

    with trying_to(f"run {os.path.basename(command[0])}"):
        with running(command, Popen.terminate, stdin=PIPE, stdout=PIPE, stderr=STDOUT) as tool:
            return os.fsdecode(tool.communicate(given)[0])


@contextmanager
def running(command: Command, stop: "Callable[[Popen[bytes]], None]", **options: Any) -> "Iterator[Popen[bytes]]":
    """Start a program, and stop it and wait for it on leaving, even if a signal comes while it starts."""
    from subprocess import Popen

    with tidying_up(), ExitStack() as at_the_end:
        with postponed():
            program = at_the_end.enter_context(Popen(command, **options))
            at_the_end.callback(program.wait)
            at_the_end.callback(stop, program)
        yield program


def ending(status: int) -> str:
    """Describe how a program ended, given its return code from `subprocess`."""
    return f"status {status}" if status >= 0 else f"signal {-status}"


def exit_status(program: str, command: Callable[[], None]) -> int:
    """Run a command, and turn whatever stops it into a message and a status."""
    try:
        command()
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception as error:
        if isinstance(error.__cause__, BrokenPipeError):  # whoever was reading has seen enough
            return BAD_INPUT
        status, message = _status_and_message(error)
        if status == OWN_FAULT and os.environ.get("LOWTIDE_TRACEBACK"):
            raise
        has_place = status != OWN_FAULT and not message.startswith("error:")
        print(message if has_place else f"{program}: {message}", file=sys.stderr)
        return status
    return 0


def _status_and_message(error: Exception) -> tuple[int, str]:
    if isinstance(error, OSError):
        return BAD_INPUT, f"error: {error.filename or 'cannot go on'}: {error.strerror}"
    if isinstance(error, Error) and not isinstance(error, InternalError):
        return BAD_USAGE if isinstance(error, UsageError) else BAD_INPUT, str(error)
    cause = error if isinstance(error, InternalError) else f"internal error: {type(error).__name__}: {error}"
    return OWN_FAULT, f"{cause}\nSet LOWTIDE_TRACEBACK=1 to see where."
