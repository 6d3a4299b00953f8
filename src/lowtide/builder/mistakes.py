"""Blame a mistake in the use of the builder on the user's own line."""

import sys
from itertools import islice
from types import CodeType, FrameType
from typing import Final

from lowtide.support.errors import InputError, Place

Site = tuple[CodeType, int]  # an instruction of the user's: cheap to note, and a Place only if something is wrong

NO_KEYWORDS: Final = "a function takes its arguments by position, not by keyword"


def user_frame() -> FrameType:
    """The frame of the innermost caller outside Lowtide."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in ("lowtide", "contextlib"):
        frame = frame.f_back
    return frame


def user_site() -> Site:
    """Where the innermost caller outside Lowtide is."""
    frame = user_frame()
    return frame.f_code, frame.f_lasti


def user_line() -> tuple[str, int]:
    """The file and the line of `user_site`, without reading the file."""
    frame = user_frame()
    return frame.f_code.co_filename, frame.f_lineno


def mistake(cause: str, site: Site | None = None) -> InputError:
    return InputError(cause, place_of(site or user_site()))


def place_of(site: Site) -> Place:
    import linecache

    code, offset = site
    line, _, column, _ = next(islice(code.co_positions(), offset // 2, None))
    line = line or code.co_firstlineno
    text = linecache.getline(code.co_filename, line).rstrip("\n")
    column = len(text.encode()[: column or 0].decode(errors="ignore"))
    return Place(code.co_filename, line, column + 1, text)


def counted(number: int, noun: str) -> str:
    """Word a count for a message, as in "1 field" or "2 fields"."""
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"
