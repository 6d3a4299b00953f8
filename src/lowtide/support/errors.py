"""What can go wrong, and where."""

from typing import NamedTuple


class Place(NamedTuple):
    """A point in an input file. Lines and columns count from one."""

    file: str
    line: int
    column: int
    text: str

    def excerpt(self, width: int = 120) -> str:
        """The line with a caret under the column, cut to `width` around it."""
        start = max(0, min(self.column - width // 2, len(self.text) - width))
        shown = "".join(c if c.isprintable() else " " for c in self.text[start : start + width])
        return f"{shown}\n{' ' * (self.column - 1 - start)}^"


class Error(Exception):
    """The base of all of Lowtide's errors."""


class InputError(Error):
    """The input is wrong, or uses something that Lowtide does not support."""

    def __init__(self, cause: str, place: Place | None = None) -> None:
        super().__init__(cause, place)
        self.cause = cause
        self.place = place

    def __str__(self) -> str:
        place = self.place
        if place is None:
            return f"error: {self.cause}"
        return f"{place.file}:{place.line}:{place.column}: error: {self.cause}\n{place.excerpt()}"


class UsageError(InputError):
    """What is asked for makes no sense, whatever the input holds."""


class InternalError(Error):
    """A fault of Lowtide's own."""
