"""A line on the terminal that says how far a long compile has got."""

import os
import sys
import time
from typing import Final

DELAY: Final = 1.0  # seconds before anything is shown
_INTERVAL: Final = 0.1
_BAR_WIDTH: Final = 20
_CLEAR_LINE: Final = "\r\033[K"


class ProgressLine:
    """A context manager that shows a progress bar, and erases it however the compile ends."""

    def __init__(self, wanted: bool = True) -> None:
        self._is_on = wanted and _has_terminal()
        self._next_time = time.monotonic() + DELAY
        self._is_shown = False

    def __enter__(self) -> "ProgressLine":
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if self._is_shown:
            print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)

    def show(self, work: str, done: int, total: int) -> None:
        if self._is_on and (now := time.monotonic()) >= self._next_time:
            self._next_time, self._is_shown = now + _INTERVAL, True
            bar = "#" * (_BAR_WIDTH * min(done, total) // max(total, 1))
            line = f"{work:<16}[{bar:<{_BAR_WIDTH}}] {done}/{total} functions"
            print(_CLEAR_LINE + line, end="", file=sys.stderr, flush=True)


def _has_terminal() -> bool:
    """Whether standard error is a terminal that no other compile is writing to, as one may under `make`."""
    is_plain = os.environ.get("TERM") == "dumb" or "MAKELEVEL" in os.environ
    return sys.stderr is not None and sys.stderr.isatty() and not is_plain
