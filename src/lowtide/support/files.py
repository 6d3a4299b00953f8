"""Write an output whole or not at all, and say why a file cannot be had."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Final

from lowtide.support.errors import InputError, UsageError

_NAMES_FOR_STREAMS: Final = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/")
_OUTPUT: Final[ContextVar[str | None]] = ContextVar("output", default=None)


@contextmanager
def trying_to(action: str) -> Iterator[None]:
    """Turn an OSError into an InputError that says which action failed."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot {action}: {error.strerror}") from error


def check_output(path: str, inputs: Iterable[str] = ()) -> None:
    """Refuse an output that has no folder to go in, or that is one of the inputs."""
    if not os.path.isdir(os.path.dirname(path) or "."):
        raise InputError(f"cannot write {path}: there is no such folder")
    for source in filter(os.path.isfile, inputs):
        _refuse_to_overwrite(path, source, os.stat(source))


@contextmanager
def producing(path: str | None) -> Iterator[None]:
    """Name the file that the work in hand will replace, so that `check_input` refuses to read it.

    This covers the files that only come to light on the way, such as included ones.
    """
    token = _OUTPUT.set(None if path == "-" else path)
    try:
        yield
    finally:
        _OUTPUT.reset(token)


def check_input(name: str, descriptor: int) -> None:
    """Refuse an open file that is about to be read, if it is the output that is being produced."""
    if (output := _OUTPUT.get()) is not None:
        _refuse_to_overwrite(output, name, os.fstat(descriptor))


def _refuse_to_overwrite(output: str, name: str, status: os.stat_result) -> None:
    if os.path.isfile(output) and os.path.samestat(status, os.stat(output)):
        raise UsageError(f"the output would overwrite the input {name}")


def write_file(path: str, data: bytes) -> None:
    with replacing(path) as scratch, open(scratch, "ab") as stream:
        stream.write(data)


@contextmanager
def replacing(path: str) -> Iterator[str]:
    """Give a path to write an output to, which replaces `path` only if all goes well, whoever else is writing it.

    It has the same name, in a folder of its own, since a linker may put that name into what it writes.
    """
    with trying_to(f"write {path}"):
        if _is_stream(path):
            yield path
            return
        parent, name = os.path.split(os.path.realpath(path))
        folder = os.path.join(parent, f".lowtide-{os.urandom(8).hex()}")
        os.mkdir(folder)
        try:
            yield os.path.join(folder, name)
            for made in os.listdir(folder):  # nothing, from a linker that is only asked for its version
                os.replace(os.path.join(folder, made), os.path.join(parent, made))
        finally:
            for made in os.listdir(folder):
                os.unlink(os.path.join(folder, made))
            os.rmdir(folder)


def _is_stream(path: str) -> bool:
    """Whether a path is a device, a pipe, or a file that is already open. Those are written in place."""
    return os.path.abspath(path).startswith(_NAMES_FOR_STREAMS) or (os.path.exists(path) and not os.path.isfile(path))
