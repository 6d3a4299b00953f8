"""How a command ends when it is told to.

A signal normally kills it at once, even in compiled code, which never stops to look for one. Its workers
follow by themselves. Only while there is a file to remove or a program to stop is the signal caught.
"""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Final

_STOPPING: Final = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]


def set_defaults() -> None:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    if hasattr(signal, "SIGCHLD"):  # if this one stayed ignored, a program that failed would seem to succeed
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)


@contextmanager
def tidying_up() -> Iterator[None]:
    """Make a fatal signal unwind the stack as far as the outermost of these, and only then kill the process."""
    fatal = [number for number in _STOPPING if signal.getsignal(number) is signal.SIG_DFL]
    received: list[int] = []

    def unwind(number: int, frame: object) -> None:
        received.append(number)
        if len(received) == 1:
            raise KeyboardInterrupt

    try:
        for number in fatal:
            signal.signal(number, unwind)
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])


@contextmanager
def postponed() -> Iterator[None]:
    """Hold back any signal that would unwind the stack, until the end. A mask would not do: children inherit it."""
    received: list[int] = []
    caught = [number for number in _STOPPING if callable(signal.getsignal(number))]
    handlers = {number: signal.signal(number, lambda which, _: received.append(which)) for number in caught}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])
